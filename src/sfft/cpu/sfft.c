/* The sparse FFT's local steps. */
#include "base/cpu/blas.h"
#include "base/cpu/loops.h"
#include "sfft/decoder.h"
#include "sfft/probes.h"
#include "sfft/signal_steps.h"

static void fold(ar_device *device, const ar_segment *segment, const ar_hashes *h, double *window,
                 ar_complex *buckets) {
    const int entries = AR_HASHES * h->shifts * h->buckets;
#pragma omp parallel num_threads(threads_for(device, 16L * entries))
    {
#pragma omp for simd
        for (int tap = 0; tap < 4 * h->buckets; tap++)
            window[tap] = ar_kaiser_tap(tap, h->buckets);
#pragma omp for
        for (int entry = 0; entry < entries; entry++)
            buckets[entry] = ar_folded(segment, h, window, entry);
    }
}

#if AR_REAL_BITS == 64
static void decode(ar_device *device, const ar_decoder *decoder) {
    (void)device;
    ar_column scratch = {0};
    ar_decode(decoder, &scratch);
}
#endif

enum { PROBE_LANES = 16, PROBE_RUN = AR_PROBE_STEPS * PROBE_LANES };

typedef struct {
    ar_real_pair steps[AR_PROBE_STEPS];  /* the chirp at each */
    ar_complex lanes[PROBE_LANES];       /* likewise */
    ar_complex lane_ratios[PROBE_LANES]; /* over the first lane's */
} probe_tables;

typedef struct {
    real re[AR_PROBES][PROBE_LANES], im[AR_PROBES][PROBE_LANES];
} real_lanes;

typedef struct {
    double re[AR_PROBES][PROBE_LANES], im[AR_PROBES][PROBE_LANES];
} double_lanes;

AR_INLINE real_lanes probe_batch(const real *x, const ar_real_pair *chirp, const real_lanes *ratios,
                                 double *energy, bool is_complex) {
    real_lanes sums = {0};
    real squares[PROBE_LANES] = {0};
    for (int64_t step = AR_PROBE_BATCH - 1; step >= 0; step--) {
        const real *row = x + step * PROBE_LANES * (1 + is_complex);
        const real c_re = chirp[step].re, c_im = chirp[step].im;
#pragma omp simd
        for (int64_t lane = 0; lane < PROBE_LANES; lane++) {
            const real x_re = row[lane * (1 + is_complex)],
                       x_im = is_complex ? row[2 * lane + 1] : 0;
            const real y_re = ar_fma(x_re, c_re, -x_im * c_im),
                       y_im = ar_fma(x_re, c_im, x_im * c_re);
            squares[lane] = ar_fma(x_re, x_re, ar_fma(x_im, x_im, squares[lane]));
            AR_UNROLL
            for (int p = 0; p < AR_PROBES; p++) {
                const real re = sums.re[p][lane], im = sums.im[p][lane];
                sums.re[p][lane] =
                    ar_fma(re, ratios->re[p][lane], ar_fma(-im, ratios->im[p][lane], y_re));
                sums.im[p][lane] =
                    ar_fma(re, ratios->im[p][lane], ar_fma(im, ratios->re[p][lane], y_im));
            }
        }
    }
    for (int lane = 0; lane < PROBE_LANES; lane++)
        energy[lane] += squares[lane];
    return sums;
}

/* Horner's rule down each lane, over a run short enough that the ratio's rounding does not grow;
 * then across the lanes. */
AR_INLINE void probe_run(const ar_segment *s, const ar_chirp *chirp, const probe_tables *t,
                         int64_t start, ar_probing *total, bool is_complex) {
    enum { SAMPLES = AR_PROBE_BATCH * PROBE_LANES };
    const int64_t parts = 1 + is_complex, time = s->first + start;
    real_lanes ratios;
    double_lanes batch_ratios, sums = {0};
    for (int p = 0; p < AR_PROBES; p++) {
        const ar_complex first = ar_probe_ratio(chirp, p, time, PROBE_LANES, s->length);
        for (int lane = 0; lane < PROBE_LANES; lane++) {
            const ar_complex ratio = ar_product(first, t->lane_ratios[lane]),
                             power = ar_batch_ratio(ratio);
            ratios.re[p][lane] = (real)ratio.re, ratios.im[p][lane] = (real)ratio.im;
            batch_ratios.re[p][lane] = power.re, batch_ratios.im[p][lane] = power.im;
        }
    }
    double energy[PROBE_LANES] = {0};
    for (int64_t batch = ar_ceil_div(ar_min(PROBE_RUN, s->count - start), SAMPLES) - 1; batch >= 0;
         batch--) {
        const int64_t at = start + batch * SAMPLES;
        const real *x = (const real *)s->data + at * parts;
        real padded[2 * SAMPLES];
        if (at + SAMPLES > s->count)
            x = memcpy(memset(padded, 0, sizeof padded), x, (s->count - at) * parts * sizeof *x);
        const real_lanes part =
            probe_batch(x, t->steps + batch * AR_PROBE_BATCH, &ratios, energy, is_complex);
        for (int p = 0; p < AR_PROBES; p++)
#pragma omp simd
            for (int lane = 0; lane < PROBE_LANES; lane++) {
                const double re = sums.re[p][lane], im = sums.im[p][lane];
                const double w_re = batch_ratios.re[p][lane], w_im = batch_ratios.im[p][lane];
                sums.re[p][lane] = fma(re, w_re, fma(-im, w_im, part.re[p][lane]));
                sums.im[p][lane] = fma(re, w_im, fma(im, w_re, part.im[p][lane]));
            }
    }
    for (int p = 0; p < AR_PROBES; p++) {
        const ar_complex across = ar_probe_ratio(chirp, p, time, 1, s->length);
        ar_complex sum = {0, 0};
        for (int lane = PROBE_LANES - 1; lane >= 0; lane--)
            sum = ar_add_product(
                ar_product((ar_complex){sums.re[p][lane], sums.im[p][lane]}, t->lanes[lane]), sum,
                across);
        total->sums[p] =
            ar_add_product(total->sums[p], sum, ar_probe_factor(chirp, p, time, s->length));
    }
    double run_energy = 0;
    for (int lane = 0; lane < PROBE_LANES; lane++)
        run_energy += energy[lane];
    const ar_pair sum = ar_two_sum(total->energy, run_energy);
    total->energy = sum.high;
    total->energy_rest += sum.low;
}

static void probe(ar_device *device, const ar_segment *s, const ar_chirp *chirp, ar_probing *all) {
    const int64_t n = s->length;
    probe_tables tables;
    for (int64_t step = 0; step < AR_PROBE_STEPS; step++)
        tables.steps[step] = ar_rounded(ar_chirp_at(chirp, step * PROBE_LANES % n, n));
    for (int64_t lane = 0; lane < PROBE_LANES; lane++) {
        tables.lanes[lane] = ar_chirp_at(chirp, lane % n, n);
        tables.lane_ratios[lane] = ar_conjugate(ar_root(chirp->rate, lane * PROBE_LANES, n));
    }
#pragma omp parallel num_threads(threads_for(device, s->count))
    {
        ar_probing mine = {0};
        const ar_range runs = thread_share(ar_ceil_div(s->count, PROBE_RUN));
        for (int64_t run = runs.end - 1; run >= runs.begin; run--) {
            if (s->is_complex)
                probe_run(s, chirp, &tables, run * PROBE_RUN, &mine, true);
            else
                probe_run(s, chirp, &tables, run * PROBE_RUN, &mine, false);
        }
#pragma omp critical(anyrank_merge)
        {
            all->energy += mine.energy + mine.energy_rest;
            for (int p = 0; p < AR_PROBES; p++)
                ar_accumulate(&all->sums[p], mine.sums[p]);
        }
    }
}

static void multiply_rows(ar_device *device, const ar_band_sums *b) {
    enum { ROWS = 128 };
    const ar_segment *s = &b->segment;
    const int parts = 1 + s->is_complex, pitch = parts * AR_ROW_SAMPLES,
              columns = 2 * b->bands * b->terms;
    const int64_t whole_rows = s->count / AR_ROW_SAMPLES, batches = ar_ceil_div(whole_rows, ROWS);
    if (ar_failed(device)) return;
    const int blas_threads = limit_blas_threads(1);
#pragma omp parallel for num_threads(blas_callers(threads_for(device, s->count)))
    for (int64_t batch = 0; batch <= batches; batch++) {
        /* The last batch is the short row at the end. */
        const int64_t first = ar_min(batch * ROWS, whole_rows);
        const int rows = batch < batches ? (int)ar_min(ROWS, whole_rows - first) : 1;
        const int width = batch < batches ? pitch : parts * (int)(s->count % AR_ROW_SAMPLES);
        if (width > 0)
            gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, width, 1,
                 (const real *)s->data + first * pitch, pitch, b->roots, columns, 0,
                 (real *)b->moments + first * columns, columns);
    }
    limit_blas_threads(blas_threads);
}

AR_BAND_STEPS(DEFINE_LONG_STEP)

const ar_sfft_kernels AR_VARIANT(ar_sfft_kernels) = {
    .fold = fold,
#if AR_REAL_BITS == 64
    .decode = decode,
#endif
    .probe = probe,
    .multiply_rows = multiply_rows,
    .make_band_root = make_band_root,
    .sum_band = sum_band,
};
