/* Which lengths an FFT takes, and in which passes. */
#include "fft/kernels.h"

#include "base/array.h"

/* The twos are shared evenly among the fewest passes, the larger ones first. */
bool ar_factorise(ar_fft *f, int64_t length, int largest_prime) {
    *f = (ar_fft){.length = (int32_t)length};
    if (length == 1) f->radices[f->pass_count++] = 1;
    uint8_t odd[AR_MOST_FFT_PASSES];
    int count = 0;
    for (int radix = 3; radix <= largest_prime; radix += 2)
        for (; length % radix == 0; length /= radix)
            odd[count++] = (uint8_t)radix;
    while (count)
        f->radices[f->pass_count++] = odd[--count];
    for (int64_t twos = __builtin_ctzll(length), bits; twos; twos -= bits, length >>= bits) {
        bits = ar_ceil_div(twos, ar_ceil_div(twos, __builtin_ctz(AR_MOST_RADIX)));
        f->radices[f->pass_count++] = (uint8_t)(1 << bits);
    }
    return length == 1;
}

int64_t ar_quick_length(int64_t least) {
    int64_t best = INT64_MAX;
    for (int64_t odd = 1, length; odd <= 5; odd += 2, best = ar_min(best, length))
        for (length = odd; length < least;)
            length *= 2;
    return best;
}
