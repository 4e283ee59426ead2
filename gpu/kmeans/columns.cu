/* Column statistics.
 *
 * The threads at work are a multiple of the columns, so each strides through the flat array with
 * coalesced loads and yet stays in one column. */
#include "gpu/kmeans/kmeans.cuh"

namespace {

/* A thread takes WIDE adjacent columns. Narrow tables are first joined in shared memory. */
template <int WIDE>
__global__ void range_kernel(ar_points points, int64_t workers, ar_column_range *ranges) {
    __shared__ ar_column_range joined[BLOCK];
    const bool joining = points.columns <= BLOCK;
    joined[threadIdx.x] = ar_range_keys(AR_EMPTY_VALUE_RANGE);
    __syncthreads();

    const auto raise = [](ar_column_range *all, ar_column_range mine) {
        atomicMax((long long *)&all->most, mine.most);
        atomicMax((long long *)&all->negated_least, mine.negated_least);
        atomicMax((long long *)&all->negated_lowest_bit, mine.negated_lowest_bit);
    };
    if (thread_index() < workers) {
        ar_value_range seen[WIDE];
        for (ar_value_range &s : seen)
            s = AR_EMPTY_VALUE_RANGE;
        const int64_t count = points.rows * points.columns / WIDE;
#pragma unroll 4
        for (int64_t i = thread_index(); i < count; i += workers) {
            const auto values = static_cast<const Pack<real, WIDE> *>(points.data)[i];
#pragma unroll
            for (int j = 0; j < WIDE; j++)
                ar_widen_range(&seen[j].most, &seen[j].least, &seen[j].lowest_bit, values.item[j]);
        }
        const int first = int(thread_index() * WIDE % points.columns);
#pragma unroll
        for (int j = 0; j < WIDE; j++)
            raise((joining ? joined : ranges) + first + j, ar_range_keys(seen[j]));
    }
    __syncthreads();
    if (joining && int(threadIdx.x) < points.columns)
        raise(ranges + threadIdx.x, joined[threadIdx.x]);
}

__global__ void moments_kernel(ar_points points, int64_t workers, const double *shifts,
                               const double *factors, bool squared, ar_sum *sums) {
    if (thread_index() >= workers) return;
    const int column = int(thread_index() % points.columns);
    const double shift = shifts[column], factor = factors[column];
    const real *values = static_cast<const real *>(points.data);
    const int64_t count = points.rows * points.columns;
    constexpr int IN_FLIGHT = 8;
    ar_pair pair = {0, 0};
    for (int64_t i = thread_index(); i < count; i += IN_FLIGHT * workers) {
        real x[IN_FLIGHT];
#pragma unroll
        for (int j = 0; j < IN_FLIGHT; j++)
            x[j] = i + j * workers < count ? values[i + j * workers] : 0;
#pragma unroll
        for (int j = 0; j < IN_FLIGHT; j++)
            if (i + j * workers < count)
                ar_pair_add(&pair, ar_moment(x[j], shift, factor, squared), sums + column);
    }
    ar_pair_flush(pair, sums + column);
}

/* `period` threads cover one row. */
template <typename... Parameters, typename... Arguments>
void launch_by_columns(ar_device *device, void (*kernel)(Parameters...), const ar_points &points,
                       int period, Arguments... arguments) {
    const int64_t rows_at_once =
        std::max(1, resident_blocks(device, kernel, BLOCK) * BLOCK / period);
    const int64_t workers = period * std::min(ar_ceil_div(points.rows, 16), rows_at_once);
    launch(device, kernel, {unsigned(ar_ceil_div(workers, BLOCK)), BLOCK}, points, workers,
           arguments...);
}

} // namespace

void AR_VARIANT(ar_find_ranges)(ar_device *device, const ar_points *points,
                                ar_column_range *ranges) {
    constexpr int WIDE = 16 / sizeof(real);
    if (points->columns % WIDE == 0)
        launch_by_columns(device, range_kernel<WIDE>, *points, points->columns / WIDE, ranges);
    else
        launch_by_columns(device, range_kernel<1>, *points, points->columns, ranges);
}

void AR_VARIANT(ar_add_moments)(ar_device *device, const ar_points *points, const double *shift,
                                const double *factor, bool squared, ar_sum *sums) {
    launch_by_columns(device, moments_kernel, *points, points->columns, shift, factor, squared,
                      sums);
}
