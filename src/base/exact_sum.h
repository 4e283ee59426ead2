/* Sums that do not depend on order, because nothing is rounded until the end.
 *
 * A number is spread over integer limbs: limb i counts units of 2^(lowest + 27 i). Limbs add and
 * subtract exactly and never carry while they accumulate. A pair of doubles in front of the limbs
 * absorbs nearly every term by error-free additions, so the limbs are seldom touched. */
#ifndef AR_BASE_EXACT_SUM_H
#define AR_BASE_EXACT_SUM_H

#include "base/portable.h"
#include "base/sum.h"

#define AR_LIMB_MASK ((INT64_C(1) << AR_LIMB_BITS) - 1)
/* Terms this large bypass the pair, which they could overflow. */
#define AR_PAIR_LIMIT 0x1p960

typedef struct {
    double high, low;
} ar_pair;

/* a + b, exactly (Knuth). */
AR_INLINE ar_pair ar_two_sum(double a, double b) {
    const double sum = a + b, from_b = sum - a;
    const ar_pair exact = {sum, (a - (sum - from_b)) + (b - from_b)};
    return exact;
}

/* sum + a b, as if in twice the precision (Ogita, Rump and Oishi). */
AR_INLINE ar_pair ar_pair_fma(ar_pair sum, double a, double b) {
    const double product = a * b;
    const ar_pair added = ar_two_sum(sum.high, product);
    const ar_pair next = {added.high, sum.low + (added.low + fma(a, b, -product))};
    return next;
}

/* What a number adds to limbs `first`, `first` + 1 and `first` + 2. */
typedef struct {
    int first;
    int32_t amounts[3];
} ar_limb_split;

/* x is finite and a whole multiple of 2^lowest. */
AR_INLINE ar_limb_split ar_split_into_limbs(double x, int lowest) {
    const int64_t bits = ar_bits(x);
    const int biased = (int)(bits >> 52) & 0x7ff;
    uint64_t digits = (bits & ((INT64_C(1) << 52) - 1)) | (biased ? INT64_C(1) << 52 : 0);
    int position = (biased ? biased - 1 : 0) + AR_LOWEST_BIT - lowest;
    if (position < 0) {
        digits = position > -53 ? digits >> -position : 0;
        position = 0;
    }
    const int shift = position % AR_LIMB_BITS, sign = bits < 0 ? -1 : 1;
    const uint64_t upper = digits >> (AR_LIMB_BITS - shift);
    const ar_limb_split split = {position / AR_LIMB_BITS,
                                 {sign * (int32_t)((digits << shift) & AR_LIMB_MASK),
                                  sign * (int32_t)(upper & AR_LIMB_MASK),
                                  sign * (int32_t)(upper >> AR_LIMB_BITS)}};
    return split;
}

/* The exponent of the lowest set bit of x, which is finite and not 0. */
AR_INLINE int ar_lowest_bit(double x) {
    const int64_t bits = ar_magnitude_key(x);
    const int biased = (int)(bits >> 52);
#ifdef __CUDACC__
    const int zeros = __ffsll(bits | INT64_C(1) << 52) - 1;
#else
    const int zeros = __builtin_ctzll(bits | INT64_C(1) << 52);
#endif
    return (biased ? biased - 1 : 0) + AR_LOWEST_BIT + zeros;
}

/* (digits.high + digits.low) 2^exponent, to about 100 bits, beyond the range of double. */
typedef struct {
    ar_pair digits;
    int exponent;
} ar_wide;

/* Carries are resolved first, so the result depends on the total alone. */
AR_INLINE ar_wide ar_limbs_value(const int64_t *limbs, int count, int lowest) {
    int64_t carry = 0;
    for (int i = 0; i < count; i++)
        carry = (limbs[i] + carry) >> AR_LIMB_BITS;
    const int sign = carry < 0 ? -1 : 1;

    ar_wide value = {{0, 0}, lowest};
    carry = 0;
    for (int i = 0; i < count || carry; i++) {
        const int64_t word = (i < count ? sign * limbs[i] : 0) + carry;
        carry = word >> AR_LIMB_BITS;
        if (!(word & AR_LIMB_MASK)) continue;
        const int exponent = lowest + i * AR_LIMB_BITS, drop = value.exponent - exponent;
        const double shrink = drop > -900 ? ar_from_bits((int64_t)(1023 + drop) << 52) : 0;
        const ar_pair top =
            ar_two_sum((double)(sign * (word & AR_LIMB_MASK)), value.digits.high * shrink);
        value.digits = ar_two_sum(top.high, top.low + value.digits.low * shrink);
        value.exponent = exponent;
    }
    return value;
}

/* Adds a number whose digits count `from_bits` apart to one whose digits count `to_bits` apart.
 * Digits may have any size, and all of the second's but the last gain less than one of the next. */
AR_INLINE void ar_add_digits(int64_t *to, int to_count, int to_bits, const int64_t *from,
                             int from_count, int from_bits) {
    __int128 rest = 0;
    for (int i = 0, taken = 0; i < to_count; i++, rest >>= to_bits) {
        const bool last = i + 1 == to_count;
        for (int shift; shift = taken * from_bits - i * to_bits,
                        taken < from_count && shift < (last ? 64 : to_bits);)
            rest += from[taken++] * ((__int128)1 << shift);
        to[i] += (int64_t)(last ? rest : rest & ((INT64_C(1) << to_bits) - 1));
    }
}

/* Leaves each limb small enough that any number of ranks can add theirs. */
AR_INLINE void ar_carry(ar_sum *sum) {
    for (int i = AR_SUM_LIMBS - 1; i > 0; i--) {
        const int64_t carry = sum->limbs[i - 1] / (AR_LIMB_MASK + 1);
        sum->limbs[i] += carry, sum->limbs[i - 1] -= carry * (AR_LIMB_MASK + 1);
    }
}

/* a / b, within a little over half an ulp. */
AR_INLINE double ar_wide_quotient(ar_wide a, ar_wide b) {
    const double first = a.digits.high / b.digits.high;
    const double rest =
        fma(-first, b.digits.high, a.digits.high) + fma(-first, b.digits.low, a.digits.low);
    return ldexp(first + rest / b.digits.high, a.exponent - b.exponent);
}

AR_OUTLINE void ar_sum_add(ar_sum *sum, double term) {
    if (!(fabs(term) <= DBL_MAX)) {
        if (!(term < 0)) ar_add_word(&sum->upward, 1);
        if (!(term > 0)) ar_add_word(&sum->downward, 1);
        return;
    }
    const ar_limb_split split = ar_split_into_limbs(term, AR_LOWEST_BIT);
    AR_UNROLL
    for (int i = 0; i < 3; i++)
        if (split.amounts[i]) ar_add_word(&sum->limbs[split.first + i], split.amounts[i]);
}

/* All other limbs are 0. */
AR_INLINE double ar_sum_value_within(const ar_sum *sum, int first, int end) {
    if (sum->upward || sum->downward)
        return !sum->downward ? INFINITY : !sum->upward ? -INFINITY : NAN;
    const ar_wide value =
        ar_limbs_value(sum->limbs + first, end - first, AR_LOWEST_BIT + first * AR_LIMB_BITS);
    return ldexp(value.digits.high, value.exponent);
}

/* Dividing before rounding gives a constant field its own value as its mean. */
AR_INLINE double ar_mean_within(const ar_sum *sum, int first, int end, double count) {
    const ar_wide divisor = {{count, 0}, 0};
    return sum->upward || sum->downward
               ? ar_sum_value_within(sum, first, end)
               : ar_wide_quotient(ar_limbs_value(sum->limbs + first, end - first,
                                                 AR_LOWEST_BIT + first * AR_LIMB_BITS),
                                  divisor);
}

AR_INLINE double ar_sum_value(const ar_sum *sum) {
    return ar_sum_value_within(sum, 0, AR_SUM_LIMBS);
}

/* Adds a term to a pair, and returns the part of it that the pair could not hold. */
AR_INLINE double ar_pair_absorb(double *high, double *low, double term) {
    const bool fits = fabs(term) < AR_PAIR_LIMIT;
    const ar_pair first = ar_two_sum(*high, fits ? term : 0);
    const ar_pair second = ar_two_sum(*low, first.low);
    *high = first.high;
    *low = second.high;
    return fits ? second.low : term;
}

AR_INLINE void ar_pair_add(ar_pair *pair, double term, ar_sum *overflow) {
    const double rest = ar_pair_absorb(&pair->high, &pair->low, term);
    if (rest != 0) ar_sum_add(overflow, rest);
}

AR_INLINE void ar_pair_flush(ar_pair pair, ar_sum *sum) {
    if (pair.high != 0) ar_sum_add(sum, pair.high);
    if (pair.low != 0) ar_sum_add(sum, pair.low);
}

#endif
