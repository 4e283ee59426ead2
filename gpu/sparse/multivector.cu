/* Products of a matrix's rows with a multivector. A thread makes one quad, so that neighbours read
 * whole rows of x together. */
#include "gpu/base/loops.cuh"
#include "sparse/multivector_steps.h"

namespace {

AR_MULTIVECTOR_STEPS(DEFINE_STEP)

constexpr int BATCH = 4, THREADS = 4 * WARP;

/* A warp takes one quad of a segment. */
__global__ void segment_kernel(const ar_matrix m, const ar_quad *x) {
    for (int64_t quad = thread_index() / WARP; quad < m.segment_count * AR_ROW_QUADS;
         quad += thread_count() / WARP) {
        const ar_row_segment segment = m.segments[quad / AR_ROW_QUADS];
        const int64_t end = ar_segment_end(&m, segment);
        ar_quad sum = {};
#pragma unroll BATCH
        for (int64_t entry = segment.start + threadIdx.x % WARP; entry < end; entry += WARP)
            ar_add_to_quad(&sum, ar_value_of(&m.csr, entry),
                           x[int64_t(ar_column_of(&m.csr, segment.row, entry)) * AR_ROW_QUADS +
                             quad % AR_ROW_QUADS]);
        for (real &item : sum.items)
            for (int apart = WARP / 2; apart; apart /= 2)
                item += __shfl_down_sync(ALL_LANES, item, apart);
        if (threadIdx.x % WARP == 0) static_cast<ar_quad *>(m.segment_sums)[quad] = sum;
    }
}

/* All of a warp's rows lie in one slice. Its threads also stand for that slice's lanes, to count
 * those that have an entry at each place. */
__device__ __forceinline__ ar_quad row_sum(const ar_matrix &m, int64_t row, const ar_quad *x) {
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
            items[i] = done + i < length ? x[int64_t(places[i]) * AR_ROW_QUADS] : ar_quad{};
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (done + i < length) ar_add_to_quad(&sum, factors[i], items[i]);
    }
    return sum;
}

template <ar_row_step STEP>
__global__ __launch_bounds__(THREADS) void rows_kernel(const ar_matrix m, const ar_row_pass p) {
    const int64_t quad = thread_index(), row = quad / AR_ROW_QUADS;
    if (row / WARP >= m.slices || !ar_pass_takes(&m, &p, row / WARP)) return;
    const ar_quad_terms terms = ar_terms_of_quad(&p, STEP, row < m.csr.rows ? quad : 0);
    const ar_quad sum = row_sum(m, row, static_cast<const ar_quad *>(p.x) + quad % AR_ROW_QUADS);
    if (row < m.csr.rows) ar_finish_quad(&m, &p, STEP, quad, terms, sum);
}

void multiply(ar_device *device, const ar_matrix *m, const ar_row_pass *pass) {
    if (pass->rows != AR_INTERIOR_ROWS && m->segment_count)
        launch_strided(device, segment_kernel,
                       ar_ceil_div(m->segment_count * AR_ROW_QUADS, BLOCK / WARP), BLOCK, 0, *m,
                       static_cast<const ar_quad *>(pass->x));
    with_constant<AR_MULTIPLY, AR_ADD, AR_SUBTRACT, AR_RELAX>(pass->step, [&](auto step) {
        launch(device, rows_kernel<ar_row_step(step())>,
               {unsigned(ar_ceil_div(m->slices * WARP * AR_ROW_QUADS, THREADS)), THREADS}, *m,
               *pass);
    });
}

} // namespace

const ar_multivector_kernels AR_VARIANT(ar_multivector_kernels) = {
    AR_MULTIVECTOR_STEPS(AR_NAME_STEP) multiply};
