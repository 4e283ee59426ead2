/* Products of a matrix's rows with a multivector. A thread makes one quad, so that neighbours read
 * whole rows of x together. */
#include "gpu/base/loops.cuh"
#include "sparse/multivector_steps.h"

namespace {

AR_MULTIVECTOR_STEPS(DEFINE_STEP)

constexpr int BATCH = 4, THREADS = 4 * WARP;

/* A warp takes one quad of a segment. */
template <int WIDTH> __global__ void segment_kernel(const ar_matrix m, const void *x) {
    for (int64_t quad = thread_index() / WARP; quad < m.segment_count * ar_row_quads(WIDTH);
         quad += thread_count() / WARP) {
        const ar_row_segment segment = m.segments[ar_row_of_quad(WIDTH, quad)];
        const int64_t end = ar_segment_end(&m, segment);
        ar_quad sum = {};
#pragma unroll BATCH
        for (int64_t entry = segment.start + threadIdx.x % WARP; entry < end; entry += WARP)
            ar_add_to_quad(
                &sum, ar_value_of(&m.csr, entry),
                ar_load_quad(x, WIDTH,
                             ar_column_of(&m.csr, segment.row, entry) * ar_row_quads(WIDTH) +
                                 ar_part_of_row(WIDTH, quad)));
        for (real &item : sum.items)
            for (int apart = WARP / 2; apart; apart /= 2)
                item += __shfl_down_sync(ALL_LANES, item, apart);
        if (threadIdx.x % WARP == 0) ar_store_quad(m.segment_sums, WIDTH, quad, sum);
    }
}

/* All of a warp's rows lie in one slice. Its threads also stand for that slice's lanes, to count
 * those that have an entry at each place. */
template <int WIDTH>
__device__ __forceinline__ ar_quad row_sum(const ar_matrix &m, int64_t row, const real *x) {
    const int64_t slice = row / WARP;
    const int lane = __ldg(m.lanes + row),
              counted_length = __ldg(m.lengths + slice * WARP + threadIdx.x % WARP);
    const bool irregular = __ldg(m.is_irregular + slice);
    const real *values = static_cast<const real *>(m.values) + __ldg(m.value_starts + slice) + lane;
    const int32_t *columns = m.columns + __ldg(m.column_starts + slice) + (irregular ? lane : 0);
    const int length = __shfl_sync(ALL_LANES, counted_length, lane);
    ar_quad sum = {};
    for (int done = 0; __any_sync(ALL_LANES, done < length); done += BATCH) {
        real factors[BATCH];
        int places[BATCH];
        ar_quad items[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            places[i] = done + i < length ? __ldg(columns) + (irregular ? 0 : lane) : 0;
            factors[i] = done + i < length ? __ldg(values) : 0;
            const int active = __popc(__ballot_sync(ALL_LANES, done + i < counted_length));
            values += active, columns += irregular ? active : 1;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            items[i] = done + i < length ? ar_load_quad(x + int64_t(places[i]) * WIDTH, WIDTH, 0)
                                         : ar_quad{};
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (done + i < length) ar_add_to_quad(&sum, factors[i], items[i]);
    }
    return sum;
}

template <ar_row_step STEP, int WIDTH>
__global__ __launch_bounds__(THREADS) void rows_kernel(const ar_matrix m, const ar_row_pass p) {
    const int64_t quad = thread_index(), row = ar_row_of_quad(WIDTH, quad);
    if (row / WARP >= m.slices || !ar_pass_takes(&m, &p, row / WARP)) return;
    const ar_quad_terms terms = ar_terms_of_quad(&p, STEP, WIDTH, row < m.csr.rows ? quad : 0);
    const ar_quad sum = row_sum<WIDTH>(
        m, row, static_cast<const real *>(p.x) + AR_QUAD * ar_part_of_row(WIDTH, quad));
    if (row < m.csr.rows) ar_finish_quad(&m, &p, STEP, WIDTH, quad, terms, sum);
}

template <int WIDTH> void launch_pass(ar_device *device, const ar_matrix &m, const ar_row_pass &p) {
    const int quads = ar_row_quads(WIDTH);
    if (p.rows != AR_INTERIOR_ROWS && m.segment_count)
        launch_strided(device, segment_kernel<WIDTH>,
                       ar_ceil_div(m.segment_count * quads, BLOCK / WARP), BLOCK, 0, m, p.x);
    with_constant<AR_MULTIPLY, AR_ADD, AR_SUBTRACT, AR_RELAX>(p.step, [&](auto step) {
        launch(device, rows_kernel<ar_row_step(step()), WIDTH>,
               {unsigned(ar_ceil_div(m.slices * WARP * quads, THREADS)), THREADS}, m, p);
    });
}

void multiply(ar_device *device, const ar_matrix *m, const ar_row_pass *pass) {
    with_constant<2, AR_QUAD, AR_GROUP_SIZE>(
        pass->width, [&](auto width) { launch_pass<width()>(device, *m, *pass); });
}

} // namespace

const ar_multivector_kernels AR_VARIANT(ar_multivector_kernels) = {
    AR_MULTIVECTOR_STEPS(AR_NAME_STEP) multiply};
