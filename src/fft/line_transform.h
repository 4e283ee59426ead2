/* The transforms that diagonalise a second difference.
 *
 * With m = `period`, the eigenvectors are the sines (if the lower end is fixed) or cosines of
 * pi (j + a) (k + b) / m. Here a is 1/2 for cells and 0 for nodes, and b is 1/2 if just one end is
 * fixed. So both ways the transform of x is the real or imaginary part of a turned
 *
 *     G(kappa) = the sum over j of x_j exp(-i pi j kappa / m),
 *
 * which one complex FFT of length m gives: for whole kappa with neighbouring x as its real and
 * imaginary parts, and else with x turned first. A periodic axis takes Hartley's transform,
 * with m half its length if that is even. */
#ifndef AR_FFT_LINE_TRANSFORM_H
#define AR_FFT_LINE_TRANSFORM_H

#include "fft/fft.h"

/* A result is factors[0] . Z[at[0]] + factors[1] . Z[at[1]]. `stores` has a table for each part, so
 * that a GPU's threads read neighbouring entries. */
typedef struct __attribute__((aligned(8))) {
    int32_t at[2];
} ar_two_places;

AR_INLINE ar_twiddle *ar_factor_of(const ar_line_transform *t, int term, int64_t q) {
    return (ar_twiddle *)t->stores + term * t->ends.n + q;
}

AR_INLINE ar_two_places *ar_places_of(const ar_line_transform *t, int64_t q) {
    return (ar_two_places *)ar_factor_of(t, 2, 0) + q;
}

/* Twice the offset of the indices of the positions, or of the modes. */
AR_INLINE int ar_twice_offset(const ar_axis_ends *e, bool of_modes) {
    return !of_modes ? e->cells : e->fixed[0] != e->fixed[1] ? 1 : 2 * (e->cells && e->fixed[0]);
}

AR_INLINE ar_complex ar_chirp(const ar_line_transform *t, int64_t s) {
    return ar_portable_root(t->spectrum ? -s * s : 0, 2L * t->period);
}

/* It also divides by the length, as the way back needs. */
AR_INLINE void ar_make_chirp(const ar_line_transform *t, int64_t s) {
    const int64_t distance = ar_smaller(s, t->fft.length - s);
    ((ar_twiddle *)t->spectrum)[s] = ar_twiddle_from(ar_scaled(
        ar_conjugate(ar_chirp(t, distance)), distance < t->period ? 1.0 / t->fft.length : 0));
}

AR_INLINE void ar_make_load(const ar_line_transform *t, int64_t s) {
    ((ar_twiddle *)t->loads)[s] = ar_twiddle_from(
        ar_product(ar_chirp(t, s), ar_portable_root(t->paired ? 0 : -s, 4L * t->period)));
}

/* Going forward, 1 over a mode's square. It is 0 for a fixed node, and for the mode that it costs.
 */
AR_INLINE double ar_result_weight(const ar_line_transform *t, int64_t q, int64_t twice_kappa) {
    const ar_axis_ends *e = &t->ends;
    const int64_t m = t->period;
    if (e->periodic) return t->inverse ? 1 : 1.0 / (double)e->n;
    if (t->inverse) return e->cells || !((q == 0 && e->fixed[0]) || (q == m && e->fixed[1]));
    const bool extreme = twice_kappa == 0 || twice_kappa == 2 * m;
    if (twice_kappa > 2 * m || (extreme && e->fixed[0] && !e->cells)) return 0;
    return (extreme ? 1.0 : 2.0) / (double)m;
}

/* The factors of the stored parts of Z[s] in the real part of `a` Z[s]. After a convolution the
 * buffer holds the conjugate of Z over the chirp. */
AR_INLINE ar_complex ar_real_factors(const ar_line_transform *t, ar_complex a, int64_t s) {
    return t->spectrum ? ar_product(a, ar_chirp(t, s)) : ar_conjugate(a);
}

/* G(kappa) = u Z[s] + v conj Z[mirror]. It also makes the eigenvalue. */
AR_INLINE void ar_make_store(const ar_line_transform *t, int64_t q) {
    const ar_axis_ends *e = &t->ends;
    const int64_t m = t->period, twice_kappa = e->periodic
                                                   ? 4 * q * m / e->n
                                                   : 2 * q + ar_twice_offset(e, !t->inverse);
    ar_complex turn = {1, 1}, u = {0, 0}, v = {0, 0};
    int64_t s, mirror;
    if (!e->periodic)
        turn = ar_portable_root(2 * m * e->fixed[0] - ar_twice_offset(e, t->inverse) * twice_kappa,
                                8 * m);
    if (t->paired) {
        const ar_complex odd = ar_portable_root(m - twice_kappa, 4 * m);
        s = twice_kappa / 2 % m, mirror = (m - s) % m;
        u = ar_complex_from((1 - odd.re) / 2, -odd.im / 2),
        v = ar_complex_from((1 + odd.re) / 2, odd.im / 2);
    } else {
        s = mirror = q % 2 ? m - (q + 1) / 2 : q / 2;
        v.re = (double)(q % 2), u.re = 1 - v.re;
    }
    turn = ar_scaled(turn, ar_result_weight(t, q, twice_kappa));
    *ar_factor_of(t, 0, q) = ar_twiddle_from(ar_real_factors(t, ar_product(turn, u), s));
    *ar_factor_of(t, 1, q) =
        ar_twiddle_from(ar_real_factors(t, ar_conjugate(ar_product(turn, v)), mirror));
    ar_places_of(t, q)->at[0] = t->spectrum ? (int32_t)s : ar_scrambled(&t->fft, (int32_t)s);
    ar_places_of(t, q)->at[1] =
        t->spectrum ? (int32_t)mirror : ar_scrambled(&t->fft, (int32_t)mirror);
    const double sine = ar_portable_root(twice_kappa, 8 * m).im;
    if (t->eigenvalues) t->eigenvalues[q] = 4 * sine * sine;
}

AR_INLINE ar_fft_input ar_fft_input_of(const ar_line_transform *t, const ar_lanes *values,
                                       int32_t stride) {
    const ar_fft_input in = {values,    stride,    (int32_t)t->ends.n,
                             t->period, t->paired, (const ar_twiddle *)t->loads};
    return in;
}

/* The conjugate lets the same passes go back. */
AR_INLINE void ar_convolve_point(const ar_line_transform *t, ar_fft_buffer b, int32_t s) {
    const ar_point product = ar_turned(*ar_point_at(b, s), ((const ar_twiddle *)t->spectrum)[s]);
    *ar_point_at(b, s) = ar_point_from(product.re, -product.im);
}

AR_INLINE ar_lanes ar_result_at(const ar_line_transform *t, ar_fft_buffer b, int32_t q) {
    const ar_two_places places = *ar_places_of(t, q);
    const ar_twiddle c = *ar_factor_of(t, 0, q), d = *ar_factor_of(t, 1, q);
    const ar_point y = *ar_point_at(b, places.at[0]), z = *ar_point_at(b, places.at[1]);
    return ar_lanes_fma(y.re, c.re, y.im * c.im) + ar_lanes_fma(z.re, d.re, z.im * d.im);
}

AR_INLINE real *ar_line_start(const ar_lines *l, int64_t line) {
    return (real *)l->field + line / l->stride * l->stride * l->t.ends.n + line % l->stride;
}

#endif
