/* Whether a signal is the sum of some tones, tested in one pass.
 *
 * A random chirp spreads the energy of whatever the tones leave over evenly across all bins, even
 * that of one short event or of one narrow band. So any bin of the chirped signal measures it. And
 * the same bin of a chirped tone is known in closed form, by completing the square. */
#ifndef AR_SFFT_PROBES_H
#define AR_SFFT_PROBES_H

#include "sfft/kernels.h"
#include "sfft/signal_steps.h"

AR_INLINE int64_t ar_add_mod(int64_t a, int64_t b, int64_t n) {
    return a + b < n ? a + b : a + b - n;
}

/* exp(-pi i rate t^2 / n), which has period n; t is in [0, n). */
AR_INLINE ar_complex ar_chirp_at(const ar_chirp *c, int64_t t, int64_t n) {
    return ar_conjugate(ar_root(c->rate, ar_multiply_mod(t, t, 2 * n), 2 * n));
}

/* A few steps at a time are summed in the samples' precision, where rounding is little worse than
 * theirs. Those sums are joined in double. */
enum { AR_PROBE_BATCH = 64 / sizeof(real) };

/* sum + a b */
AR_INLINE ar_real_pair ar_add_real_product(ar_real_pair sum, ar_real_pair a, ar_real_pair b) {
    const ar_real_pair total = {ar_fma(a.re, b.re, ar_fma(-a.im, b.im, sum.re)),
                                ar_fma(a.re, b.im, ar_fma(a.im, b.re, sum.im))};
    return total;
}

AR_INLINE ar_complex ar_batch_ratio(ar_complex ratio) {
    for (int steps = 1; steps < AR_PROBE_BATCH; steps *= 2)
        ratio = ar_product(ratio, ratio);
    return ratio;
}

/* A lane takes the samples start + j stride. Their factors are the chirp at j stride, which is the
 * same for all lanes, times a geometric series in j. This is that series' ratio, */
AR_INLINE ar_complex ar_probe_ratio(const ar_chirp *c, int probe, int64_t start, int64_t stride,
                                    int64_t n) {
    const int64_t bin = ar_add_mod(c->bins[probe], ar_multiply_mod(c->rate, start, n), n);
    return ar_conjugate(ar_root(bin, stride, n));
}

/* and this its first term. */
AR_INLINE ar_complex ar_probe_factor(const ar_chirp *c, int probe, int64_t start, int64_t n) {
    const int64_t square = ar_multiply_mod(c->rate, ar_multiply_mod(start, start, 2 * n), 2 * n);
    const int64_t turn = ar_add_mod(square, 2 * ar_multiply_mod(c->bins[probe], start, n), 2 * n);
    return ar_conjugate(ar_turn((double)turn / (double)(2 * n)));
}

#endif
