/* Order-free sums of many magnitudes side by side, at four floating-point operations a term.
 *
 * A term in [0, 1) is rounded to a multiple of 2^-102 and held as two 51-bit integers. Adding a
 * constant to a double leaves its low bits counting a fixed unit, so the integers come straight
 * from the bits of two sums. The rounding depends on the term alone, hence the total on the set of
 * terms alone. With the largest term above 2^-7, 2^36 terms or their squares sum to within 1e-16.
 */
#ifndef AR_NORM_FIXED_POINT_H
#define AR_NORM_FIXED_POINT_H

#include "base/portable.h"
#include "norm/kernels.h"

#define AR_HIGH_ANCHOR 2.0
#define AR_LOW_ANCHOR 0x1.8p-50

/* How many terms an ar_fixed can hold. */
enum { AR_FIXED_TERMS = 4096 };

/* Two's complement, but unsigned: a pass with a wrongly guessed scale must be free to wrap. */
typedef struct {
    uint64_t high, low;
} ar_fixed;

AR_INLINE ar_fixed ar_fixed_from_sums(double high, double low) {
    const ar_fixed fixed = {(uint64_t)ar_bits(high) - (uint64_t)ar_bits(AR_HIGH_ANCHOR),
                            (uint64_t)ar_bits(low) - (uint64_t)ar_bits(AR_LOW_ANCHOR)};
    return fixed;
}

AR_INLINE ar_fixed ar_fixed_term(double x) {
    const double high = x + AR_HIGH_ANCHOR;
    return ar_fixed_from_sums(high, (x + (AR_HIGH_ANCHOR - high)) + AR_LOW_ANCHOR);
}

AR_INLINE ar_fixed ar_fixed_square(double x) {
    const double high = fma(x, x, AR_HIGH_ANCHOR);
    return ar_fixed_from_sums(high, fma(x, x, AR_HIGH_ANCHOR - high) + AR_LOW_ANCHOR);
}

AR_INLINE void ar_fixed_add(ar_fixed *sum, ar_fixed term) {
    sum->high += term.high;
    sum->low += term.low;
}

/* The words count units of 2^-102, 2^-76, 2^-51 and 2^-25. */
AR_INLINE ar_fixed_total ar_widen(ar_fixed sum) {
    const int64_t mask = (1 << 26) - 1, low = (int64_t)sum.low, high = (int64_t)sum.high;
    const ar_fixed_total total = {{low & mask, low >> 26, high & mask, high >> 26}};
    return total;
}

AR_INLINE void ar_total_add(ar_fixed_total *total, ar_fixed sum) {
    const ar_fixed_total wide = ar_widen(sum);
    AR_UNROLL
    for (int i = 0; i < AR_TOTAL_WORDS; i++)
        total->words[i] = (int64_t)((uint64_t)total->words[i] + (uint64_t)wide.words[i]);
}

AR_INLINE void ar_total_add_atomically(ar_fixed_total *total, ar_fixed_total part) {
    AR_UNROLL
    for (int i = 0; i < AR_TOTAL_WORDS; i++)
        if (part.words[i]) ar_add_atomically(&total->words[i], part.words[i]);
}

/* The same total, with all words but the last as small as they can be. */
AR_INLINE ar_fixed_total ar_carried(ar_fixed_total total) {
    AR_UNROLL
    for (int i = 0; i + 1 < AR_TOTAL_WORDS; i++) {
        const int bits = i == 1 ? 25 : 26;
        total.words[i + 1] =
            (int64_t)((uint64_t)total.words[i + 1] + (uint64_t)(total.words[i] >> bits));
        total.words[i] &= (1 << bits) - 1;
    }
    return total;
}

/* Carries are resolved first, so the result does not depend on how the terms were grouped. */
AR_INLINE double ar_total_value(ar_fixed_total total) {
    const ar_fixed_total t = ar_carried(total);
    const double rest =
        fma((double)(t.words[1] << 26 | t.words[0]), 0x1p-102, (double)(int)t.words[2] * 0x1p-51);
    return fma((double)t.words[3], 0x1p-25, rest);
}

/* The largest of many sums. */
typedef struct {
    int64_t key;
    int64_t high; /* of the maximum: most sums lose on this alone, without being converted */
} ar_fixed_maximum;

AR_INLINE void ar_raise_maximum(ar_fixed_maximum *maximum, ar_fixed sum) {
    if ((int64_t)(sum.high + AR_FIXED_TERMS) < maximum->high) return;
    maximum->high = ar_larger(maximum->high, (int64_t)sum.high);
    maximum->key = ar_larger(maximum->key, ar_magnitude_key(ar_total_value(ar_widen(sum))));
}

#endif
