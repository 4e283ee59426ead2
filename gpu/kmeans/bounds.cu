/* Carrying the bounds of kmeans/bounds.h from one iteration to the next. */
#include "gpu/kmeans/filter.cuh"

namespace {

constexpr int PLANNERS = 1024, RUN = 8 * BLOCK;

/* A warp for each centroid. */
__global__ void drift_kernel(const __grid_constant__ ar_filter f, int columns) {
    const int64_t j = thread_index() / WARP;
    if (is_set(f.halted) || j >= f.count) return;
    const real *now = static_cast<const real *>(f.centroids) + j * columns;
    real *previous = static_cast<real *>(f.previous) + j * columns, square = 0;
#pragma unroll 4
    for (int c = threadIdx.x % WARP; c < columns; c += WARP) {
        square = ar_distance_step(square, now[c], previous[c]);
        previous[c] = now[c];
    }
    for (int apart = 1; apart < WARP; apart *= 2)
        square += __shfl_xor_sync(ALL_LANES, square, apart);
    if (threadIdx.x % WARP == 0)
        f.drifts[j] = ar_widened_distance(&f.errors, float(ar_sqrt(square) * real(f.scale)), 1);
}

/* One block. The bits of costs and of drifts rise with them. */
__global__ __launch_bounds__(PLANNERS) void plan_kernel(const __grid_constant__ ar_filter f,
                                                        int64_t rows, ar_scoring_costs costs) {
    __shared__ ar_drift_counts counts;
    __shared__ unsigned cheapest;
    __shared__ int movers, charge;
    if (is_set(f.halted)) return;
    const int own = threadIdx.x;
    if (own < AR_DRIFT_BINS) counts.drifts[own] = counts.spares[own] = 0;
    if (own == 0) cheapest = UINT32_MAX, movers = charge = 0;
    __syncthreads();
    for (int j = own; j < f.count; j += PLANNERS)
        atomicAdd(&counts.drifts[ar_drift_bin(f.drifts[j])], 1);
#pragma unroll
    for (int64_t i = own; i < AR_PLAN_SAMPLE; i += PLANNERS) {
        const int64_t row = i * rows / AR_PLAN_SAMPLE;
        const int label = f.labels[row];
        atomicAdd(
            &counts
                 .spares[label < 0 ? 0
                                   : ar_drift_bin(ar_spare_drift(f.bounds[row], f.drifts[label]))],
            1);
    }
    __syncthreads();
    static_assert(AR_DRIFT_BINS == 256);
    if (own < AR_DRIFT_BINS)
        atomicMin(&cheapest, (__float_as_uint(ar_plan_cost(&costs, &counts, own)) & ~0xffu) | own);
    __syncthreads();
    const int bin = cheapest & 0xff;
    for (int j = own; bin && j < f.count; j += PLANNERS)
        if (ar_drift_bin(f.drifts[j]) >= bin)
            f.mover_labels[atomicAdd(&movers, 1)] = j;
        else
            atomicMax(&charge, __float_as_int(f.drifts[j]));
    __syncthreads();
    if (own == 0) f.counts->movers = bin ? movers : -1, f.counts->charge = __int_as_float(charge);
}

/* A block lists a run's stale points, and then claims room for them all at once. */
__global__ __launch_bounds__(BLOCK) void carry_kernel(const __grid_constant__ ar_filter f) {
    __shared__ int stale[RUN], listed, start;
    const ar_pass_counts counts = {0, f.counts->charge, f.counts->movers, 0};
    if (counts.movers < 0 && thread_index() == 0) f.counts->stale = INT32_MAX;
    if (is_set(f.halted) || counts.movers < 0) return;
    if (threadIdx.x == 0) listed = 0;
    __syncthreads();
    int labels[RUN / BLOCK];
    ar_bounds bounds[RUN / BLOCK], scored[RUN / BLOCK];
#pragma unroll
    for (int i = 0; i < RUN / BLOCK; i++) {
        const int row = min(int(blockIdx.x * RUN + i * BLOCK + threadIdx.x), f.rows - 1);
        labels[i] = f.labels[row], bounds[i] = f.bounds[row];
        scored[i] = counts.movers ? f.against_movers[row] : ar_bounds{INFINITY, INFINITY};
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < RUN / BLOCK; i++) {
        const int row = blockIdx.x * RUN + i * BLOCK + threadIdx.x;
        if (row >= f.rows) break;
        const ar_bounds joined = ar_joined(
            ar_drifted(bounds[i], __ldg(f.drifts + max(labels[i], 0)), counts.charge), scored[i]);
        f.bounds[row] = joined, f.fresh[row] = labels[i];
        if (labels[i] < 0 || !ar_keeps_its_label(&f.errors, joined))
            stale[atomicAdd(&listed, 1)] = row;
    }
    __syncthreads();
    if (threadIdx.x == 0) start = atomicAdd(&f.counts->stale, listed);
    __syncthreads();
    for (int i = threadIdx.x; i < listed && start + i < f.most_stale; i += BLOCK)
        f.stale[start + i] = stale[i];
}

} // namespace

void AR_VARIANT(ar_plan_pass)(ar_device *device, const ar_filter &f, const ar_points &points) {
    /* Reading a copy takes as long as scoring 150 centroids, and gathering it three times that.
     * What is done once for each point counts for more where the rows are short. */
    const ar_scoring_costs costs = {f.tile, 150, 800 / f.steps, 450, AR_MOST_STALE};
    launch(device, drift_kernel, {unsigned(ar_ceil_div(f.count, BLOCK / WARP)), BLOCK}, f,
           points.columns);
    launch(device, plan_kernel, {1, PLANNERS}, f, points.rows, costs);
}

void AR_VARIANT(ar_carry_bounds)(ar_device *device, const ar_filter &f) {
    ar_fill(device, &f.counts->stale, 0, sizeof(int));
    launch(device, carry_kernel, {unsigned(ar_ceil_div(f.rows, RUN)), BLOCK}, f);
}
