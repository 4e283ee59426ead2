/* The stored form of an exact sum. base/exact_sum.h adds to it and rounds it. */
#ifndef AR_BASE_SUM_H
#define AR_BASE_SUM_H

#include <stdint.h>

enum {
    /* Three limbs hold any double's 53 bits, and a 64-bit word has room for 2^36 terms. */
    AR_LIMB_BITS = 27,
    AR_TERM_BITS = 36,
    AR_LOWEST_BIT = -1074,
    AR_SUM_LIMBS = 78
};

/* Sums of more terms must carry before the ranks add them up. */
#define AR_UNCARRIED_TERMS (INT64_C(1) << AR_TERM_BITS)
/* The limit on a problem's nodes, rows or samples. */
#define AR_MOST_ITEMS (INT64_C(1) << 44)

/* A fixed-point number as wide as the range of double. Two sums add word by word, so threads and
 * ranks combine them as plain integers, in any order. */
typedef struct {
    int64_t limbs[AR_SUM_LIMBS];
    int64_t upward, downward; /* terms of +inf and of -inf; a NaN counts as both */
} ar_sum;

enum { AR_SUM_WORDS = sizeof(ar_sum) / sizeof(int64_t) };

#endif
