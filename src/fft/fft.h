/* A complex FFT with one order of operations, so that it gives the same bits on the CPU and the
 * GPU, as two libraries would not. It works in place, a butterfly at a time.
 *
 * A GPU thread works on one line. On the CPU a vector unit works on a line in each lane. */
#ifndef AR_FFT_FFT_H
#define AR_FFT_FFT_H

#include "base/phase.h"
#include "base/real.h"
#include "fft/kernels.h"

#ifdef __CUDACC__
typedef real ar_lanes;
#else
typedef real ar_lanes __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
#endif

typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    real re, im;
} ar_twiddle;

typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    ar_lanes re, im;
} ar_point;

/* One line of a batch of 2^shift, whose points alternate. */
typedef struct {
    ar_point *points;
    int shift, line;
} ar_fft_buffer;

/* Shared memory has eight banks for points. Mixing in the higher digits spreads any stride over
 * them. A buffer's size is a multiple of eight. */
AR_INLINE uint32_t ar_place_of(int shift, int line, int32_t point) {
#ifdef __CUDACC__
    const uint32_t at = point << shift | line, folded = at >> 3 ^ at >> 9;
    return at ^ ((folded ^ folded >> 3) & 7);
#else
    return (void)shift, (void)line, point;
#endif
}

AR_INLINE ar_point *ar_point_at(ar_fft_buffer b, int32_t point) {
    return b.points + ar_place_of(b.shift, b.line, point);
}

AR_CONSTANT int ar_highest_bit(int r) {
    return r >= 8 ? 8 : r >= 4 ? 4 : r >= 2 ? 2 : 1;
}

/* Even radices come last, so their points differ in a few bits, which mix independently. */
AR_INLINE void ar_find_places(ar_fft_buffer b, int32_t first, int32_t apart, int radix,
                              uint32_t *places) {
    AR_UNROLL
    for (int r = 0; r < radix; r++)
        places[r] = radix % 2 || r == 0 ? ar_place_of(b.shift, b.line, first + r * apart)
                                        : places[r - ar_highest_bit(r)] ^
                                              ar_place_of(b.shift, 0, ar_highest_bit(r) * apart);
}

/* exp(2 pi i k / n), by Taylor's series within an eighth of a turn. */
AR_INLINE ar_complex ar_portable_root(int64_t k, int64_t n) {
    k = (k % n + n) % n;
    const int64_t quarters = (8 * k + n) / (2 * n);
    const double x = (double)(4 * k - quarters * n) / (double)n * (M_PI / 2), square = x * x;
    double cosine = 1, sine = 1;
    AR_UNROLL
    for (int term = 18; term > 0; term -= 2) {
        cosine = fma(-square * (1.0 / (term * (term - 1))), cosine, 1);
        sine = fma(-square * (1.0 / (term * (term + 1))), sine, 1);
    }
    const ar_complex near =
        quarters % 2 ? ar_complex_from(-x * sine, cosine) : ar_complex_from(cosine, x * sine);
    return quarters % 4 >= 2 ? ar_scaled(near, -1) : near;
}

AR_INLINE ar_twiddle ar_twiddle_from(ar_complex z) {
    const ar_twiddle rounded = {(real)z.re, (real)z.im};
    return rounded;
}

AR_INLINE void ar_make_root(const ar_fft *f, int64_t k) {
    ((ar_twiddle *)f->roots)[k] = ar_twiddle_from(ar_portable_root(-k, f->length));
}

/* Where the FFT leaves frequency k. */
AR_INLINE int32_t ar_scrambled(const ar_fft *f, int32_t k) {
    int32_t place = 0;
    for (int pass = 0; pass < f->pass_count; k /= f->radices[pass++])
        place = place * f->radices[pass] + k % f->radices[pass];
    return place;
}

AR_INLINE ar_point ar_point_from(ar_lanes re, ar_lanes im) {
    const ar_point z = {re, im};
    return z;
}

/* x factor + y, rounded once. */
AR_INLINE ar_lanes ar_lanes_fma(ar_lanes x, real factor, ar_lanes y) {
#ifdef __CUDACC__
    return ar_fma(x, factor, y);
#else
    for (int lane = 0; lane < (int)(sizeof x / sizeof(real)); lane++)
        y[lane] = ar_fma(x[lane], factor, y[lane]);
    return y;
#endif
}

AR_INLINE ar_point ar_turned(ar_point z, ar_twiddle w) {
    return ar_point_from(ar_lanes_fma(z.im, -w.im, z.re * w.re),
                         ar_lanes_fma(z.im, w.re, z.re * w.im));
}

/* a, b = a + b, a - b */
AR_INLINE void ar_dft_2(ar_point *a, ar_point *b) {
    const ar_point sum = {a->re + b->re, a->im + b->im};
    *b = ar_point_from(a->re - b->re, a->im - b->im), *a = sum;
}

AR_INLINE void ar_dft_4(ar_point *a, ar_point *b, ar_point *c, ar_point *d) {
    ar_dft_2(a, c), ar_dft_2(b, d);
    *d = ar_point_from(d->im, -d->re);
    ar_dft_2(a, b), ar_dft_2(c, d);
    const ar_point second = *b;
    *b = *c, *c = second;
}

/* z exp(-2 pi i k / 16), for a constant k below 12. */
AR_INLINE ar_point ar_turned_by_sixteenths(ar_point z, int k) {
    const real half_root = (real)M_SQRT1_2, cosine = (real)0.92387953251128675613,
               sine = (real)0.38268343236508977173;
    const ar_twiddle odd = {k % 4 == 1 ? cosine : sine, k % 4 == 1 ? -sine : -cosine};
    if (k % 2) z = ar_turned(z, odd);
    if (k % 4 == 2) z = ar_point_from((z.re + z.im) * half_root, (z.im - z.re) * half_root);
    return k >= 8 ? ar_point_from(-z.re, -z.im) : k >= 4 ? ar_point_from(z.im, -z.re) : z;
}

/* Of 8 or 16 points, as a table with four columns. */
AR_INLINE void ar_table_dft(ar_point *x, int rows) {
    ar_point y[AR_MOST_RADIX];
    AR_UNROLL
    for (int i = 0; i < 4 * rows; i++)
        y[i] = x[i];
    AR_UNROLL
    for (int i = 0; i < 4; i++)
        rows == 2 ? ar_dft_2(y + i, y + i + 4) : ar_dft_4(y + i, y + i + 4, y + i + 8, y + i + 12);
    AR_UNROLL
    for (int row = 0; row < rows; row++) {
        ar_point *z = x + row;
        AR_UNROLL
        for (int i = 0; i < 4; i++)
            z[(int64_t)i * rows] = ar_turned_by_sixteenths(y[4 * row + i], i * row * 4 / rows);
        ar_dft_4(z, z + rows, z + 2L * rows, z + 3L * rows);
    }
}

/* Points that lie opposite each other share a cosine and a sine. */
AR_INLINE void ar_odd_dft(const ar_fft *f, ar_point *x, int radix) {
    ar_point y[8] = {x[0]};
    AR_UNROLL
    for (int j = 1; 2 * j < radix; j++) {
        ar_dft_2(x + j, x + radix - j);
        y[0].re += x[j].re, y[0].im += x[j].im;
    }
    AR_UNROLL
    for (int k = 1; 2 * k < radix; k++) {
        y[k] = x[0];
        AR_UNROLL
        for (int j = 1; 2 * j < radix; j++) {
            const ar_twiddle w =
                ((const ar_twiddle *)f->roots)[(int64_t)(f->length / radix) * (j * k % radix)];
            y[k].re += x[j].re * w.re, y[k].im += x[j].im * w.re;
            y[radix - k].re -= x[radix - j].im * w.im, y[radix - k].im += x[radix - j].re * w.im;
        }
        ar_dft_2(y + k, y + radix - k);
    }
    AR_UNROLL
    for (int k = 0; k < radix; k++)
        x[k] = y[k];
}

/* The powers of two come from the table, and the others are their products. */
AR_INLINE void ar_apply_twiddles(const ar_fft *f, ar_point *x, int radix, int32_t step) {
    ar_twiddle w[AR_MOST_RADIX];
    AR_UNROLL
    for (int r = 1; r < radix; r++) {
        const int high = ar_highest_bit(r);
        if (r == high) {
            w[r] = ((const ar_twiddle *)f->roots)[(int64_t)r * step];
        } else {
            const ar_twiddle a = w[high], b = w[r - high];
            w[r].re = ar_fma(a.im, -b.im, a.re * b.re), w[r].im = ar_fma(a.im, b.re, a.re * b.im);
        }
        x[r] = ar_turned(x[r], w[r]);
    }
}

/* A pass works within `runs` runs of points, each of `radix` times `apart`. */
typedef struct {
    int32_t radix, runs, apart;
    bool unscrambling; /* the passes then come in reverse, and take a scrambled input */
} ar_fft_pass;

static inline ar_fft_pass ar_pass_number(const ar_fft *f, int number, bool unscrambling) {
    if (unscrambling) number = f->pass_count - 1 - number;
    ar_fft_pass pass = {f->radices[number], 1, 1, unscrambling};
    for (int i = 0; i < f->pass_count; i++)
        if (i != number) *(i < number ? &pass.runs : &pass.apart) *= f->radices[i];
    return pass;
}

/* Real values that the first pass reads in place of the buffer. A point is two neighbours if they
 * are `paired`. Otherwise it is one value, and a value past the period joins the first. */
typedef struct {
    const ar_lanes *values; /* NULL if the points are in the buffer */
    int32_t stride, count, period;
    bool paired;
    const ar_twiddle *turns; /* of each point, or NULL */
} ar_fft_input;

/* All loads come first, so that a GPU has them in flight together. */
AR_INLINE void ar_read_points(const ar_fft_input *in, int32_t first, int32_t apart, int radix,
                              ar_point *x) {
    const ar_lanes zero = {0};
    const uint32_t stride = in->stride, step = (apart << in->paired) * stride;
    uint32_t at = (first << in->paired) * stride;
    const int32_t real_parts = in->paired ? (in->count + 1) / 2 : in->period,
                  imaginary_parts = in->paired ? in->count / 2 : 0;
    AR_UNROLL
    for (int r = 0; r < radix; r++, at += step) {
        x[r].re = first + r * apart < real_parts ? in->values[at] : zero;
        x[r].im = first + r * apart < imaginary_parts ? in->values[at + stride] : zero;
    }
    if (!in->paired && first == 0 && in->count > in->period)
        x[0].im = -in->values[(int64_t)in->period * stride];
    if (!in->turns) return;
    AR_UNROLL
    for (int r = 0; r < radix; r++)
        x[r] = ar_turned(x[r], in->turns[first + r * apart]);
}

AR_INLINE void ar_butterflies_of(const ar_fft *f, const ar_fft_input *in, ar_fft_buffer b,
                                 ar_fft_pass pass, int radix, int32_t first, int32_t step) {
    for (int32_t i = first; i < pass.runs * pass.apart; i += step) {
        const int32_t within = (int32_t)((uint32_t)i % (uint32_t)pass.apart),
                      start = (i - within) * radix + within;
        ar_point x[AR_MOST_RADIX];
        uint32_t places[AR_MOST_RADIX];
        ar_find_places(b, start, pass.apart, radix, places);
        if (in->values) {
            ar_read_points(in, start, pass.apart, radix, x);
        } else {
            AR_UNROLL
            for (int r = 0; r < radix; r++)
                x[r] = b.points[places[r]];
        }
        if (pass.unscrambling && pass.apart > 1) ar_apply_twiddles(f, x, radix, within * pass.runs);
        if (radix == 2) ar_dft_2(x, x + 1);
        if (radix == 4) ar_dft_4(x, x + 1, x + 2, x + 3);
        if (radix >= 8) ar_table_dft(x, radix / 4);
        if (radix % 2) ar_odd_dft(f, x, radix);
        if (!pass.unscrambling && pass.apart > 1)
            ar_apply_twiddles(f, x, radix, within * pass.runs);
        AR_UNROLL
        for (int r = 0; r < radix; r++)
            b.points[places[r]] = x[r];
    }
}

/* Every `step`-th butterfly of a pass, from number `first` on. */
AR_INLINE void ar_butterflies(const ar_fft *f, const ar_fft_input *in, ar_fft_buffer b,
                              ar_fft_pass pass, int32_t first, int32_t step) {
    switch (pass.radix) {
    case 1: ar_butterflies_of(f, in, b, pass, 1, first, step); break;
    case 2: ar_butterflies_of(f, in, b, pass, 2, first, step); break;
    case 3: ar_butterflies_of(f, in, b, pass, 3, first, step); break;
    case 4: ar_butterflies_of(f, in, b, pass, 4, first, step); break;
    case 5: ar_butterflies_of(f, in, b, pass, 5, first, step); break;
    case 7: ar_butterflies_of(f, in, b, pass, 7, first, step); break;
    case 8: ar_butterflies_of(f, in, b, pass, 8, first, step); break;
    default: ar_butterflies_of(f, in, b, pass, AR_MOST_RADIX, first, step);
    }
}

#endif
