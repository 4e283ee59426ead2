/* The local steps of k-means|| and of greedy k-means++. */
#include "gpu/kernels.cuh"
#include "numerics/seeding_steps.h"

namespace {

void gather(ar_device *device, const ar_points *points, const int64_t *rows, const int64_t *slots,
            int64_t count, void *out) {
    for_each(device, count * points->columns, [=, p = *points] __device__(int64_t i) {
        const int64_t entry = i / p.columns, column = i % p.columns;
        static_cast<real *>(out)[slots[entry] * p.columns + column] =
            ar_point(&p, rows[entry])[column];
    });
}

ar_sum keep_nearer(ar_device *device, const ar_points *points, ar_nearest fresh, int offset,
                   ar_nearest nearest) {
    return sum_each(device, points->rows, [=, p = *points] __device__(int64_t row) {
        return ar_keep_nearer(&p, row, fresh, offset, nearest);
    });
}

int64_t draw(ar_device *device, const ar_points *points, const void *squares, ar_sampling sampling,
             int64_t *rows, int64_t room) {
    auto *drawn = begin_result<unsigned long long>(device);
    for_each(device, points->rows, [=, p = *points] __device__(int64_t row) {
        if (!ar_is_drawn(&p, row, static_cast<const real *>(squares), sampling)) return;
        const int64_t slot = int64_t(atomicAdd(drawn, 1));
        if (slot < room) rows[slot] = row;
    });
    return int64_t(end_result(device, drawn));
}

void tally(ar_device *device, const ar_points *points, const int32_t *labels, double unit,
           int64_t *tallies) {
    for_each(device, points->rows, [=, p = *points] __device__(int64_t row) {
        ar_add_atomically(tallies + labels[row], ar_weight_in_units(&p, row, unit));
    });
}

/* A block takes one chunk of the sample, and a thread one row under two trials. Columns pass
 * through shared memory in tiles. */
constexpr int TILE = 32, MOST_THREADS = AR_SEED_CHUNK * AR_MAX_TRIALS / 2;

__global__ __launch_bounds__(MOST_THREADS) void try_kernel(ar_greedy g, int step, int trials) {
    __shared__ real tile[AR_SEED_CHUNK + AR_MAX_TRIALS][TILE + 1];
    __shared__ double terms[AR_MAX_TRIALS][AR_SEED_CHUNK + 1];
    __shared__ int rows[AR_SEED_CHUNK + AR_MAX_TRIALS];
    const int first = blockIdx.x * AR_SEED_CHUNK, count = min(int(AR_SEED_CHUNK), g.rows - first);
    const int own = threadIdx.x % AR_SEED_CHUNK, trial = threadIdx.x / AR_SEED_CHUNK * 2;
    const int other = min(trial + 1, trials - 1), listed = AR_SEED_CHUNK + trials;
    for (int i = threadIdx.x; i < listed; i += blockDim.x)
        rows[i] = i < AR_SEED_CHUNK ? first + min(i, count - 1) : g.picks[i - AR_SEED_CHUNK];

    real squares[2] = {0, 0};
    for (int start = 0; start < g.columns; start += TILE) {
        const int lane = threadIdx.x % WARP, width = min(TILE, g.columns - start);
        __syncthreads();
#pragma unroll 8
        for (int i = threadIdx.x / WARP; i < listed; i += blockDim.x / WARP)
            tile[i][lane] = __ldg(ar_sample_row(&g, rows[i]) + start + min(lane, width - 1));
        __syncthreads();
#pragma unroll 8
        for (int c = 0; c < width; c++) {
            squares[0] = ar_distance_step(squares[0], tile[own][c], tile[AR_SEED_CHUNK + trial][c]);
            squares[1] = ar_distance_step(squares[1], tile[own][c], tile[AR_SEED_CHUNK + other][c]);
        }
    }
    if (own < count) terms[trial][own] = ar_try_row(&g, step, trial, first + own, squares[0]);
    if (own < count && other > trial)
        terms[other][own] = ar_try_row(&g, step, other, first + own, squares[1]);
    __syncthreads();
    if (int(threadIdx.x) < trials)
        g.potentials[threadIdx.x * gridDim.x + blockIdx.x] =
            ar_sum_in_order(terms[threadIdx.x], count);
}

/* One block: the first threads each follow a trial, and all copy the winner. */
__global__ __launch_bounds__(1024) void choose_kernel(ar_greedy g, int step, int trials) {
    __shared__ double totals[AR_MAX_TRIALS];
    const int chunks = ar_seed_chunks(&g), trial = threadIdx.x;
    /* The sums must run in order, so all threads first draw their terms into the cache. */
    for (int i = 4 * threadIdx.x; i < trials * chunks; i += 4 * blockDim.x)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(g.potentials + i));
    if (trial < trials) totals[trial] = ar_sum_in_order(g.potentials + trial * chunks, chunks);
    __syncthreads();
    const int best = ar_best_trial(&g, step, totals);
    const real *winner = ar_sample_row(&g, g.picks[best]);
    __syncthreads();
    if (threadIdx.x < WARP) {
        if (trial < g.trials)
            g.picks[trial] =
                ar_pick_row(&g, step, trial, best, g.potentials + best * chunks, totals[best]);
        return;
    }
#pragma unroll 8
    for (int row = threadIdx.x - WARP; row < g.rows; row += blockDim.x - WARP)
        static_cast<real *>(g.squares)[row] = __ldg(ar_tried(&g, best) + row);
    for (int c = threadIdx.x - WARP; step >= 0 && c < g.columns; c += blockDim.x - WARP)
        static_cast<real *>(g.centroids)[int64_t(step) * g.columns + c] = winner[c];
}

void greedy(ar_device *device, const ar_greedy *g) {
    for (int step = -1; step < g->clusters; step++) {
        const int trials = step > 0 ? g->trials : 1;
        const unsigned threads = AR_SEED_CHUNK * unsigned(ar_ceil_div(trials, 2));
        launch(device, try_kernel, {unsigned(ar_ceil_div(g->rows, AR_SEED_CHUNK)), threads}, *g,
               step, trials);
        launch(device, choose_kernel, {1, 1024}, *g, step, trials);
    }
}

} // namespace

const ar_seeding_kernels AR_VARIANT(ar_seeding_kernels) = {
    .gather = gather,
    .keep_nearer = keep_nearer,
    .draw = draw,
    .tally = tally,
    .greedy = greedy,
};
