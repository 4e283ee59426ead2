/* The working precision. Each kernel file is compiled once for each value of AR_REAL_BITS. */
#ifndef AR_BASE_REAL_H
#define AR_BASE_REAL_H

#include "base/portable.h"

#if AR_REAL_BITS == 32
typedef float real;
typedef double other_real;
typedef uint32_t ar_real_bits;
#define AR_EXPONENT_BITS 8
#define AR_EPSILON FLT_EPSILON
#define AR_SMALLEST FLT_MIN
#define ar_fma fmaf
#define ar_sqrt sqrtf
#else
typedef double real;
typedef float other_real;
typedef uint64_t ar_real_bits;
#define AR_EXPONENT_BITS 11
#define AR_EPSILON DBL_EPSILON
#define AR_SMALLEST DBL_MIN
#define ar_fma fma
#define ar_sqrt sqrt
#endif

#endif
