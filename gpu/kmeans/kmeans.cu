/* The choice of a search, the means and the inertia. */
#include "gpu/kmeans/kmeans.cuh"

namespace {

/* Adds up the shift and what the centroids explain, after making the means unless they are made.
 * The last block to finish ends the iteration. */
template <bool MEANS> __global__ void shift_kernel(const __grid_constant__ ar_update u) {
    __shared__ ar_sum limbs[2];
    __shared__ double totals[2];
    __shared__ bool is_last;
    ar_lloyd_scalars *s = u.scalars;
    if (s->halted) return;
    BlockSum shift(&limbs[0]), explained(&limbs[1]);
    for (int64_t i = thread_index(); i < int64_t(u.sums.clusters) * u.columns;
         i += thread_count()) {
        const ar_cluster_mean mean = ar_mean_at(&u, i);
        if (MEANS) ar_update_coordinate(&u, i, mean);
        shift.add(ar_squared_shift(&u, i));
        explained.add(ar_explained(&u, i, mean));
    }
    shift.finish(&s->sums[0]);
    explained.finish(&s->sums[1]);
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = ar_add_atomically(&s->blocks_done, 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    int64_t *words = reinterpret_cast<int64_t *>(s->sums);
    for (int i = threadIdx.x; i < 2 * AR_SUM_WORDS; i += blockDim.x)
        reinterpret_cast<int64_t *>(limbs)[i] = __ldcg(words + i), words[i] = 0;
    __syncthreads();
    if (const int which = threadIdx.x / WARP; which < 2) {
        const double total = warp_sum_value(limbs[which]);
        if (threadIdx.x % WARP == 0) totals[which] = total;
    }
    __syncthreads();
    if (threadIdx.x > 0) return;
    s->blocks_done = 0;
    ar_end_lloyd_iteration(&u, totals[0], totals[1], __ldcg(&s->empty_clusters));
}

__global__ void measure_kernel(const __grid_constant__ ar_points p, const real *centroids,
                               const int32_t *labels, real *squares, ar_sum *total) {
    __shared__ ar_sum limbs;
    BlockSum sum(&limbs);
    for (int64_t first = thread_index() / WARP * WARP; first < p.rows; first += thread_count()) {
        const int64_t row = first + threadIdx.x % WARP;
        const int64_t own = min(row, p.rows - 1);
        const real square = walk_square(p, own, centroids, labels[own]);
        if (row >= p.rows) continue;
        if (squares) squares[row] = square;
        sum.add(ar_weight(&p, row) * square);
    }
    sum.finish(total);
}

} // namespace

/* A direct score costs 2d + 3 instructions and a filtered one about two, but the filter has its
 * own passes, and in one or two columns it leaves too many points in doubt. */
bool AR_VARIANT(ar_filter_pays)(int columns, int clusters) {
    return columns > 8 ? int64_t(columns) * clusters >= 128
                       : columns > 2 && (2L * columns + 3) * clusters >= 1536;
}

/* A pass with bounds has a dozen more launches, which a small pass would not earn back. Keeping a
 * point's bounds costs more than scoring a short row against a few hundred centroids. */
bool AR_VARIANT(ar_bounds_pay)(int64_t rows, int columns, int clusters) {
    const double each = double(columns) * std::max(clusters, 256);
    return each >= 0x1p14 && double(rows) * each >= 0x1p34;
}

double AR_VARIANT(ar_search_bytes)(const ar_search *search) {
    return search->filtered ? AR_VARIANT(ar_filter_bytes)(search) : 0;
}

void AR_VARIANT(ar_open_search)(ar_device *device, ar_search *search) {
    if (search->filtered) AR_VARIANT(ar_open_filter)(device, search);
}

void AR_VARIANT(ar_load_search)(ar_device *device, const ar_search *search) {
    if (search->filtered) AR_VARIANT(ar_load_filter)(device, search);
}

void AR_VARIANT(ar_update)(ar_device *device, const ar_update *given) {
    const ar_update u = *given;
    const int64_t count = int64_t(u.sums.clusters) * u.columns;
    if (u.spherical) {
        for_each(device, count, [=] __device__(int64_t i) {
            if (!u.scalars->halted) ar_update_coordinate(&u, i, ar_mean_at(&u, i));
        });
        for_each(device, u.sums.clusters, [=] __device__(int64_t cluster) {
            if (!u.scalars->halted) ar_project_centroid(&u, cluster);
        });
    }
    launch_strided(device, u.spherical ? shift_kernel<false> : shift_kernel<true>,
                   ar_ceil_div(count, BLOCK), BLOCK, 0, u);
}

ar_sum AR_VARIANT(ar_measure)(ar_device *device, const ar_points *points, const void *centroids,
                              const int32_t *labels, void *squares) {
    if (points->columns > WARP * 3 / 4 || AR_IS_ENCODED(points->encoding)) {
        ar_sum *total = begin_result<ar_sum>(device);
        launch_strided(device, measure_kernel, ar_ceil_div(points->rows, WALKERS), WALKERS, 0,
                       *points, static_cast<const real *>(centroids), labels,
                       static_cast<real *>(squares), total);
        return end_result(device, total);
    }
    return sum_each(device, points->rows, [=, p = *points] __device__(int64_t row) {
        const real *centroid =
            static_cast<const real *>(centroids) + int64_t(labels[row]) * p.columns;
        const real square = ar_distance(ar_point(&p, row), centroid, p.columns);
        if (squares) static_cast<real *>(squares)[row] = square;
        return ar_weight(&p, row) * square;
    });
}
