/* The ways in which a number may be stored. */
#ifndef AR_BASE_CODES_H
#define AR_BASE_CODES_H

#include "anyrank/types.h"

/* In the machine's byte order. */
typedef enum {
    AR_NO_CODE,
    AR_U8,
    AR_I8,
    AR_U16,
    AR_I16,
    AR_U32,
    AR_I32,
    AR_U64,
    AR_I64,
    AR_F16,
    AR_BF16,
    AR_F32,
    AR_F64
} ar_code;

/* AR_NO_CODE unless the type is narrow. */
static inline ar_code ar_narrow_code(anyrank_type type) {
    return type == ANYRANK_F16    ? AR_F16
           : type == ANYRANK_BF16 ? AR_BF16
           : type == ANYRANK_U8   ? AR_U8
           : type == ANYRANK_I8   ? AR_I8
                                  : AR_NO_CODE;
}

/* Of a number of any type, or of each part of a complex one. */
static inline ar_code ar_code_of(anyrank_type type) {
    switch (type) {
    case ANYRANK_F32:
    case ANYRANK_C64: return AR_F32;
    case ANYRANK_F64:
    case ANYRANK_C128: return AR_F64;
    case ANYRANK_I16: return AR_I16;
    case ANYRANK_U16: return AR_U16;
    case ANYRANK_I32: return AR_I32;
    case ANYRANK_I64: return AR_I64;
    default: return ar_narrow_code(type);
    }
}

#endif
