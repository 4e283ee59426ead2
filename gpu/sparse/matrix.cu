/* Products with a matrix's rows.
 * A slice of short rows takes a warp, and so does each segment of a long one. */
#include "gpu/krylov/dots.cuh"
#include "gpu/sparse/persistent_krylov.cuh"
#include "gpu/sparse/slices.cuh"

namespace {

template <bool RUNS>
__global__ void inspect_kernel(const ar_given_rows given, int64_t count, ar_inspection *all) {
    ar_inspection mine = {};
    for (int64_t i = thread_index(); i < count; i += thread_count())
        RUNS ? ar_inspect_run(&given, i, &mine) : ar_inspect_row(&given, i, &mine);
#pragma unroll
    for (int i = 0; i < AR_INSPECTION_WORDS; i++) {
        int64_t *total = reinterpret_cast<int64_t *>(all) + i,
                word = reinterpret_cast<int64_t *>(&mine)[i];
        i < AR_INSPECTION_MAXIMA ? raise_word(total, word) : add_to_word(total, word);
    }
}

ar_inspection inspect(ar_device *device, const ar_given_rows *given) {
    ar_inspection *all = begin_result<ar_inspection>(device);
    const auto inspect_each = [&](auto kernel, int64_t count) {
        launch_strided(device, kernel, ar_ceil_div(count, BLOCK), BLOCK, 0, *given, count, all);
        return end_result(device, all);
    };
    const ar_inspection seen = inspect_each(inspect_kernel<false>, given->csr.rows);
    if (seen.longest_row <= AR_INSPECTED_WHOLE) return seen;
    return inspect_each(inspect_kernel<true>, ar_count_runs(given->csr.entries));
}

void pack(ar_device *device, const void *x, const int32_t *indices, int64_t count, int bytes,
          void *out) {
    for_each(device, count, [=] __device__(int64_t i) { ar_pack_item(x, indices, bytes, out, i); });
}

__global__ void segment_kernel(const ar_matrix m, const real *x, const int64_t *halted) {
    if (is_set(halted)) return;
    for (int64_t i = thread_index() / WARP; i < m.segment_count; i += thread_count() / WARP) {
        const ar_row_segment segment = m.segments[i];
        const int length = int(ar_segment_end(&m, segment) - segment.start);
        real sum = 0;
#pragma unroll 8
        for (int at = threadIdx.x % WARP; at < length; at += WARP)
            sum = ar_add_entry(&m.csr, segment.row, segment.start + at, x, sum);
        for (int apart = WARP / 2; apart; apart /= 2)
            sum += __shfl_down_sync(ALL_LANES, sum, apart);
        if (threadIdx.x % WARP == 0) static_cast<real *>(m.segment_sums)[i] = sum;
    }
}

/* A long row's segments take a warp each. The bits of magnitudes rise with them. */
void weigh_rows(ar_device *device, const ar_matrix *matrix, void *weights) {
    using Bits = std::conditional_t<sizeof(real) == 4, unsigned, unsigned long long>;
    real *largest = static_cast<real *>(weights);
    for_each(device, matrix->segment_count * WARP, [=, m = *matrix] __device__(int64_t i) {
        const ar_row_segment segment = m.segments[i / WARP];
        const int64_t end = ar_segment_end(&m, segment);
        real mine = 0;
        for (int64_t entry = segment.start + i % WARP; entry < end; entry += WARP)
            mine = max(mine, ar_largest_entry(&m.csr, entry, entry + 1));
        Bits bits;
        memcpy(&bits, &mine, sizeof bits);
        atomicMax(reinterpret_cast<Bits *>(largest + segment.row), bits);
    });
    for_each(device, matrix->csr.rows, [=, m = *matrix] __device__(int64_t row) {
        const int64_t start = m.csr.starts[row], end = m.csr.starts[row + 1];
        largest[row] = ar_weight_of_row(
            end - start > m.short_row ? largest[row] : ar_largest_entry(&m.csr, start, end));
    });
}

template <ar_row_step STEP> struct RowPass {
    ar_matrix m;
    ar_row_pass p;

    __device__ auto operator()() const {
        return [this](int64_t row) {
            ar_dot_item item = {};
            if (!ar_pass_takes(&m, &p, row / WARP)) return item;
            const int64_t present = min(row, m.csr.rows - 1);
            const ar_row_terms terms = ar_terms_of(&p, STEP, present);
            const real partner = ar_item_or_zero(p.request.partner, present);
            real sum = slice_sum(m, row, static_cast<const real *>(p.x));
            if (row != present) return item;
            if (m.first_segments) sum = ar_add_segments(&m, row, sum);
            item = {ar_row_result(STEP, terms, real(p.weight), sum), partner};
            static_cast<real *>(p.out)[row] = item.value;
            return item;
        };
    }
};

/* Slices take unequal times, and a small block makes way for the next one sooner. */
void multiply(ar_device *device, const ar_matrix *matrix, const ar_row_pass *pass) {
    if (pass->rows != AR_INTERIOR_ROWS && matrix->segment_count)
        launch_strided(device, segment_kernel, ar_ceil_div(matrix->segment_count, BLOCK / WARP),
                       BLOCK, 0, *matrix, static_cast<const real *>(pass->x), pass->request.halted);
    with_constant<AR_MULTIPLY, AR_ADD, AR_SUBTRACT, AR_RELAX>(pass->step, [&](auto step) {
        for_items<4, 2 * WARP>(device, matrix->csr.rows, pass->request,
                               RowPass<ar_row_step(step())>{*matrix, *pass});
    });
}

/* Many sweeps in one launch, for a matrix that is small or has a narrow band. A block keeps a
 * window of x in shared memory, a row to a thread. Each sweep spoils a bandwidth more of the
 * window's ends, so windows overlap by that margin. */
constexpr int WINDOW = 1024, WIDEST_MARGIN = WINDOW / 4, HELD = 4;

__global__ __launch_bounds__(WINDOW) void window_kernel(const ar_csr m, const ar_row_pass p,
                                                        int margin, int sweeps) {
    __shared__ real windows[2][WINDOW];
    const int own = threadIdx.x;
    const int64_t first = int64_t(blockIdx.x) * (WINDOW - 2 * margin) - margin, row = first + own;
    const bool exists = row >= 0 && row < m.rows;
    const int64_t start = exists ? m.starts[row] : 0;
    const int length = exists ? int(m.starts[row + 1] - start) : 0;
    const auto column = [&](int i) {
        return min(max(int(m.columns[start + i] - first), 0), WINDOW - 1);
    };
    const real *values = static_cast<const real *>(m.values) + start;
    const real b = exists ? static_cast<const real *>(p.b)[row] : 0;
    const real inverse = exists ? static_cast<const real *>(p.inverse_diagonal)[row] : 0;
    real x = exists ? static_cast<const real *>(p.x)[row] : 0, held[HELD] = {};
    int local_columns[HELD] = {};
#pragma unroll
    for (int i = 0; i < HELD; i++)
        if (i < length) held[i] = values[i], local_columns[i] = column(i);

    for (int sweep = 0; sweep < sweeps; sweep++) {
        real *window = windows[sweep % 2], sum = 0;
        window[own] = x;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < HELD; i++)
            if (i < length) sum = ar_fma(held[i], window[local_columns[i]], sum);
        for (int i = HELD; i < length; i++)
            sum = ar_fma(values[i], window[column(i)], sum);
        x = ar_row_result(AR_RELAX, {x, b, inverse}, real(p.weight), sum);
    }
    if (exists && own >= margin && own < WINDOW - margin) static_cast<real *>(p.out)[row] = x;
}

int64_t relax(ar_device *device, const ar_matrix *m, const ar_row_pass *pass, int64_t bandwidth,
              int64_t most) {
    const bool one_window = m->csr.rows <= WINDOW;
    const int64_t sweeps = std::min<int64_t>(
        most, one_window ? 1 << 16 : WIDEST_MARGIN / std::max<int64_t>(bandwidth, 1));
    if (sweeps < 4 || m->segment_count) return multiply(device, m, pass), 1;
    const int margin = one_window ? 0 : int(sweeps * bandwidth);
    launch(device, window_kernel, {unsigned(ar_ceil_div(m->csr.rows, WINDOW - 2 * margin)), WINDOW},
           m->csr, *pass, margin, int(sweeps));
    return sweeps;
}

} // namespace

const ar_matrix_kernels AR_VARIANT(ar_matrix_kernels) = {
    .inspect = inspect,
    .pack = pack,
    .weigh_rows = weigh_rows,
    .multiply = multiply,
    .relax = relax,
    .repeat_iteration = repeat_iteration,
};
