/* The sparse FFT's local steps. */
#include "gpu/base/libraries.cuh"
#include "gpu/base/loops.cuh"
#include "sfft/decoder.h"
#include "sfft/probes.h"
#include "sfft/signal_steps.h"

namespace {

__global__ void fold_kernel(const ar_segment segment, const __grid_constant__ ar_hashes h,
                            const double *window, ar_complex *buckets) {
    buckets[thread_index()] = ar_folded(&segment, &h, window, int(thread_index()));
}

void fold(ar_device *device, const ar_segment *segment, const ar_hashes *h, double *window,
          ar_complex *buckets) {
    for_each(device, 4L * h->buckets, [=, count = h->buckets] __device__(int64_t tap) {
        window[tap] = ar_kaiser_tap(int(tap), count);
    });
    launch(device, fold_kernel, {unsigned(AR_HASHES * h->shifts * h->buckets / BLOCK), BLOCK},
           *segment, *h, window, buckets);
}

#if AR_REAL_BITS == 64
constexpr int DECODING_THREADS = 384;

__global__ __launch_bounds__(DECODING_THREADS,
                             1) void decode_kernel(const __grid_constant__ ar_decoder decoder) {
    __shared__ ar_column scratch[DECODING_THREADS / WARP];
    ar_decode(&decoder, &scratch[threadIdx.x / WARP]);
}

/* Barriers cost more the more blocks take part, so there is about a warp for each expected tone. */
void decode(ar_device *device, const ar_decoder *decoder) {
    launch_cooperative(device, decode_kernel, decoder->hashes.buckets / 16, DECODING_THREADS,
                       *decoder);
}
#endif

/* Horner's rule down each lane, over a run short enough that the ratio's rounding does not grow. */
template <bool COMPLEX>
__global__ __launch_bounds__(BLOCK, 2) void probe_kernel(const ar_segment s, const ar_chirp chirp,
                                                         ar_probing *all) {
    using Sample = Pack<real, 1 + COMPLEX>;
    constexpr int RUN = AR_PROBE_STEPS * WARP, BATCH = AR_PROBE_BATCH;
    __shared__ alignas(16) ar_real_pair table[AR_PROBE_STEPS];
    for (int step = threadIdx.x; step < AR_PROBE_STEPS; step += BLOCK)
        table[step] = ar_rounded(ar_chirp_at(&chirp, step * WARP % s.length, s.length));
    __syncthreads();
    ar_probing mine = {};
    for (int64_t run = thread_index() / WARP * RUN; run < s.count;
         run += thread_count() * AR_PROBE_STEPS) {
        const int64_t start = run + threadIdx.x % WARP, time = min(s.first + start, s.length - 1);
        const int left = int(min(s.count - start, int64_t(RUN)));
        const Sample *samples = static_cast<const Sample *>(s.data) + start;
        ar_complex sums[AR_PROBES] = {}, batch_ratios[AR_PROBES];
        ar_real_pair ratios[AR_PROBES];
#pragma unroll
        for (int p = 0; p < AR_PROBES; p++) {
            const ar_complex ratio = ar_probe_ratio(&chirp, p, time, WARP, s.length);
            ratios[p] = ar_rounded(ratio), batch_ratios[p] = ar_batch_ratio(ratio);
        }
        double energy = 0;
#pragma unroll 1
        for (int batch = AR_PROBE_STEPS - BATCH; batch >= 0; batch -= BATCH) {
            Sample x[BATCH] = {};
#pragma unroll
            for (int i = BATCH - 1; i >= 0; i--)
                if ((batch + i) * WARP < left) x[i] = samples[(batch + i) * WARP];
            __syncwarp(); /* keeps all the loads ahead of the arithmetic */
            ar_real_pair parts[AR_PROBES] = {};
            real squares = 0;
#pragma unroll
            for (int i = BATCH - 1; i >= 0; i--) {
                const ar_real_pair sample = {x[i].item[0], COMPLEX ? x[i].item[COMPLEX] : 0};
                const ar_real_pair chirped = ar_add_real_product({}, sample, table[batch + i]);
                squares = ar_fma(sample.re, sample.re, ar_fma(sample.im, sample.im, squares));
#pragma unroll
                for (int p = 0; p < AR_PROBES; p++)
                    parts[p] = ar_add_real_product(chirped, parts[p], ratios[p]);
            }
            energy += squares;
#pragma unroll
            for (int p = 0; p < AR_PROBES; p++)
                sums[p] = ar_add_product({parts[p].re, parts[p].im}, sums[p], batch_ratios[p]);
        }
        mine.energy += energy;
#pragma unroll
        for (int p = 0; p < AR_PROBES; p++)
            mine.sums[p] =
                ar_add_product(mine.sums[p], sums[p], ar_probe_factor(&chirp, p, time, s.length));
    }
    add_across_warp(&all->energy, mine.energy);
#pragma unroll
    for (int p = 0; p < AR_PROBES; p++) {
        add_across_warp(&all->sums[p].re, mine.sums[p].re);
        add_across_warp(&all->sums[p].im, mine.sums[p].im);
    }
}

void probe(ar_device *device, const ar_segment *s, const ar_chirp *chirp, ar_probing *total) {
    launch_strided(device, s->is_complex ? probe_kernel<true> : probe_kernel<false>,
                   ar_ceil_div(s->count, AR_PROBE_STEPS * BLOCK), BLOCK, 0, *s, *chirp, total);
}

/* Row-major products = samples x roots. */
void multiply(ar_device *device, const real *samples, int rows, int width, int pitch,
              const real *roots, int columns, real *products) {
    const real one = 1, zero = 0;
    const cublasHandle_t blas = blas_of(device);
    if (!blas) return;
#if AR_REAL_BITS == 32
    const auto gemm = CUBLAS(Sgemm_v2);
#else
    const auto gemm = CUBLAS(Dgemm_v2);
#endif
    check(device, gemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, width, &one, roots, columns,
                       samples, pitch, &zero, products, columns));
}

void multiply_rows(ar_device *device, const ar_band_sums *b) {
    const ar_segment &s = b->segment;
    const int parts = 1 + s.is_complex, pitch = parts * AR_ROW_SAMPLES,
              columns = 2 * b->bands * b->terms;
    const int64_t rows = s.count / AR_ROW_SAMPLES, rest = s.count % AR_ROW_SAMPLES;
    const real *samples = static_cast<const real *>(s.data), *roots = static_cast<real *>(b->roots);
    real *moments = static_cast<real *>(b->moments);
    if (rows) multiply(device, samples, int(rows), pitch, pitch, roots, columns, moments);
    if (rest)
        multiply(device, samples + rows * pitch, 1, parts * int(rest), pitch, roots, columns,
                 moments + rows * columns);
}

AR_BAND_STEPS(DEFINE_STEP)

} // namespace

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
