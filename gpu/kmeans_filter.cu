/* Nearest centroids through tensor cores, with the same labels as direct differences.
 *
 * Half-precision copies of the centred points and centroids give every pair a score. Only scores
 * within the limit of numerics/filter_bound.h can belong to the nearest centroid. Usually there is
 * one; otherwise a second kernel settles the label by direct differences.
 *
 * No n x k matrix exists, and tracking the best indices would cost more than the products. Instead,
 * a thread sees its scores as a table of 16 slots by "bands" of 64 centroids, and keeps the least
 * of each slot and the three least bands. Every candidate lies in a slot and a band within the
 * limit. */
#include "gpu/kmeans.cuh"
#include "gpu/kmeans_tiles.cuh"
#include "numerics/filter_bound.h"

#include <cuda_fp16.h>

namespace {

constexpr int SLOTS = 16, BAND = 64;
/* A band's number rides in the low bits of its score, so bands this far apart are told apart only
 * by the second kernel. */
constexpr int BAND_MASK = 255;
/* Points for each launch, which bounds the list of doubts. */
constexpr int64_t BATCH = BLOCK_POINTS << 14;

struct alignas(8) Length {
    float squared, error; /* of the copy, and its distance from the original */
};

/* What one of a point's four threads leaves for the second kernel. Equal bands stand for one band;
 * falling ones, for all. */
struct alignas(4) Doubt {
    uint16_t slots;
    uint8_t bands[2];
};

struct Filter {
    int steps;
    real scale, *centre;
    ar_filter_errors errors;
    char *points, *centroids;
    Length *point_lengths;
    float *half_squares; /* of the centroids */
    float *centroid_error;
    Doubt *doubts;
    int32_t *labels;
};

int steps_for(int columns) {
    return int(ar_ceil_div(columns, STEP_COLUMNS));
}

/* A warp copies 8 rows into tiles of TILE rows, padding with zeros, and reports each row's length.
 */
template <int TILE, typename Report>
__global__ void copy_kernel(const real *rows, int64_t count, int64_t padded, int columns, Filter f,
                            real scale, char *tiles, Report report) {
    const int lane = threadIdx.x % WARP;
    for (int64_t row = thread_index() / WARP * 8 + lane % 8; row < padded;
         row += thread_count() / 4) {
        auto *out = reinterpret_cast<Pack<__half, 8> *>(tiles) + row / TILE * 2 * f.steps * TILE +
                    row % TILE;
        float squared = 0, error = 0;
        for (int group = lane / 8; group < 2 * f.steps; group += 4) {
            Pack<__half, 8> copy;
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const int c = 8 * group + i;
                const real exact = row < count && c < columns
                                       ? (rows[row * columns + c] - f.centre[c]) * scale
                                       : 0;
                copy.item[i] = __float2half_rn(float(exact));
                const float kept = __half2float(copy.item[i]), lost = float(exact - kept);
                squared = fmaf(kept, kept, squared);
                error = fmaf(lost, lost, error);
            }
            out[group * TILE] = copy;
        }
        for (int apart = 8; apart < WARP; apart *= 2) {
            squared += __shfl_xor_sync(ALL_LANES, squared, apart);
            error += __shfl_xor_sync(ALL_LANES, error, apart);
        }
        /* The centring rounded too, and the smallest squares above may have vanished. */
        error = sqrtf(error) * (1 + f.errors.product) + float(AR_EPSILON) * sqrtf(squared) + 1e-15f;
        if (lane < 8) report(row, Length{squared, error});
    }
}

template <int TILE, typename Report>
void copy_rows(ar_device *device, const real *rows, int64_t count, int64_t padded, int columns,
               const Filter &f, real scale, char *tiles, Report report) {
    launch_strided(device, copy_kernel<TILE, Report>, ar_ceil_div(4 * padded, BLOCK), BLOCK, 0,
                   rows, count, padded, columns, f, scale, tiles, report);
}

/* One thread's view of one point's scores. They are not negative, so their bits order as integers,
 * of which Hopper compares three at once. */
struct Standings {
    int slots[SLOTS], bands[3];

    __device__ Standings() {
#pragma unroll
        for (int &slot : slots)
            slot = INT32_MAX;
        bands[0] = bands[1] = bands[2] = INT32_MAX;
    }

    __device__ void see(const float (&scores)[SCORES], int half, int tile) {
        const auto score = [&](int band, int slot) {
            return __float_as_int(scores[4 * (8 * band + slot / 2) + 2 * half + slot % 2]);
        };
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            slots[slot] = __vimin3_s32(slots[slot], score(0, slot), score(1, slot));
#pragma unroll
        for (int band = 0; band < 2; band++) {
            int key = min(score(band, 0), score(band, 1));
#pragma unroll
            for (int slot = 2; slot < SLOTS; slot += 2)
                key = __vimin3_s32(key, score(band, slot), score(band, slot + 1));
            key = (key & ~BAND_MASK) | ((2 * tile + band) & BAND_MASK);
            bands[2] = min(bands[2], max(bands[1], key));
            bands[1] = min(bands[1], max(bands[0], key));
            bands[0] = min(bands[0], key);
        }
    }

    /* No less than the best score of the point's four threads. */
    __device__ float best() const {
        const int pair = min(bands[0], __shfl_xor_sync(ALL_LANES, bands[0], 1));
        return __int_as_float(min(pair, __shfl_xor_sync(ALL_LANES, pair, 2)) | BAND_MASK);
    }

    /* Stores the label, or -1 and the doubts. All lanes call this; `label` is null past the end. */
    __device__ void decide(float limit, bool bands_are_unique, int32_t *label,
                           Doubt *doubts) const {
        const int lane = threadIdx.x % WARP, quarter = lane % 4;
        /* Comparisons are scarce and multiply-adds idle, so the mask is built in a float's low
         * bits. */
        float mask = 0x1p23f;
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            mask = fmaf(__saturatef(fmaf(__int_as_float(slots[slot]), -0x1p70f, limit * 0x1p70f)),
                        1 << slot, mask);
        const unsigned within = __float_as_uint(mask) & 0xffff;
        const int last = __float_as_int(limit) | BAND_MASK;
        const bool second = bands[1] <= last, third = bands[2] <= last;
        const unsigned any = __ballot_sync(ALL_LANES, within) >> (lane - quarter) & 15;
        const unsigned several =
            __ballot_sync(ALL_LANES, second || (within & (within - 1))) >> (lane - quarter) & 15;
        const int band = bands[0] & BAND_MASK, other = second ? bands[1] & BAND_MASK : band;
        if (!label) return;
        if (bands_are_unique && !several && __popc(any) == 1) {
            const int slot = __ffs(within) - 1;
            if (within) *label = BAND * band + 8 * (slot / 2) + 2 * quarter + slot % 2;
            return;
        }
        if (quarter == 0) *label = -1;
        doubts[quarter] =
            third ? Doubt{uint16_t(within), {1, 0}}
                  : Doubt{uint16_t(within), {uint8_t(min(band, other)), uint8_t(max(band, other))}};
    }
};

__global__ __launch_bounds__(PRODUCT_THREADS,
                             1) void score_kernel(const __grid_constant__ Operands in, Filter f,
                                                  int count) {
    extern __shared__ __align__(128) char rings[];
    Multiplier multiplier(in, rings);
    if (threadIdx.x >= GROUPS * GROUP_THREADS) {
        if (threadIdx.x % WARP == 0) multiplier.feed();
        return;
    }

    const int lane = threadIdx.x % WARP;
    const float centroid_error = *f.centroid_error;
    const int place = threadIdx.x / WARP * 16 + lane / 4;
    /* Even lanes look after the first of a thread's two points, and odd lanes after the second. */
    const Length *lengths = f.point_lengths + place + lane % 2 * 8;
    for (int block = blockIdx.x; block < in.point_blocks; block += gridDim.x) {
        const int row = block * BLOCK_POINTS + place,
                  next = min(int(block + gridDim.x), in.point_blocks - 1);
        const Length length = lengths[block * BLOCK_POINTS];
        asm volatile("prefetch.global.L1 [%0];" ::"l"(lengths + next * BLOCK_POINTS));
        const float terms = length.squared / 2 + ar_score_bias(&f.errors, length.squared);
        const float own[2] = {__shfl_sync(ALL_LANES, terms, 0, 4),
                              __shfl_sync(ALL_LANES, terms, 1, 4)};
        Standings standings[2];
        for (int tile = 0; tile < in.centroid_tiles; tile++) {
            const auto *half_squares =
                reinterpret_cast<const float2 *>(f.half_squares + tile * CENTROID_TILE) + lane % 4;
            float scores[SCORES];
#pragma unroll
            for (int j = 0; j < SCORES / 4; j++) {
                const float2 theirs = __ldg(half_squares + 4 * j);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    scores[4 * j + i] = own[i / 2] + (i % 2 ? theirs.y : theirs.x);
            }
            multiplier.add_products(scores, block, tile);
            standings[0].see(scores, 0, tile);
            standings[1].see(scores, 1, tile);
        }

        const float best[2] = {standings[0].best(), standings[1].best()};

        const float limit = ar_score_limit(&f.errors, lane % 2 ? best[1] : best[0], length.squared,
                                           length.error, centroid_error);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int at = row + 8 * half;
            standings[half].decide(__shfl_sync(ALL_LANES, limit, half, 4),
                                   2 * in.centroid_tiles <= BAND_MASK + 1,
                                   at < count ? f.labels + at : nullptr, f.doubts + 4 * at);
        }
    }
}

struct Nearest {
    real square;
    int label;

    __device__ void consider(Nearest other) {
        if (other.square < square || (other.square == square && other.label < label)) *this = other;
    }
};

__device__ Nearest resolve(Doubt doubt, int quarter, const real *point, const real *centroids,
                           int count, int columns) {
    const bool all = doubt.bands[0] > doubt.bands[1];
    Nearest nearest = {INFINITY, INT32_MAX};
    for (int pick = 0; pick <= (doubt.bands[0] < doubt.bands[1]); pick++) {
        const int first = all ? 0 : BAND * (pick ? doubt.bands[1] : doubt.bands[0]);
        for (int base = first; base < count; base += all ? BAND : BAND * (BAND_MASK + 1))
            for (unsigned left = doubt.slots; left; left &= left - 1) {
                const int slot = __ffs(left) - 1,
                          j = base + 8 * (slot / 2) + 2 * quarter + slot % 2;
                if (j < count)
                    nearest.consider(
                        {ar_distance(point, centroids + int64_t(j) * columns, columns), j});
            }
    }
    return nearest;
}

/* A warp lists the undecided points of a run, and gives four lanes to each. */
constexpr int SETTLED_RUN = 4 * WARP;

__global__ void settle_kernel(const real *points, int rows, int columns, const real *centroids,
                              int count, const Doubt *doubts, int32_t *labels) {
    __shared__ int lists[BLOCK / WARP][SETTLED_RUN];
    int *list = lists[threadIdx.x / WARP], listed = 0;
    const int lane = threadIdx.x % WARP, first = int(thread_index() / WARP) * SETTLED_RUN;
#pragma unroll
    for (int i = 0; i < SETTLED_RUN; i += WARP) {
        const int row = first + i + lane;
        const bool undecided = row < rows && labels[row] < 0;
        const unsigned found = __ballot_sync(ALL_LANES, undecided);
        if (undecided) list[listed + __popc(found & ((1u << lane) - 1))] = row;
        listed += __popc(found);
    }
    __syncwarp();
    for (int done = 0; done < listed; done += WARP / 4) {
        const int row = done + lane / 4 < listed ? list[done + lane / 4] : -1;
        Nearest nearest =
            resolve(row < 0 ? Doubt{} : doubts[4 * row + lane % 4], lane % 4,
                    points + int64_t(row) * columns, centroids, row < 0 ? 0 : count, columns);
        for (int apart = 1; apart < 4; apart *= 2)
            nearest.consider({__shfl_xor_sync(ALL_LANES, nearest.square, apart),
                              __shfl_xor_sync(ALL_LANES, nearest.label, apart)});
        if (row >= 0 && lane % 4 == 0) labels[row] = nearest.label;
    }
}

template <typename T> T *allocate(ar_device *device, int64_t count) {
    return static_cast<T *>(ar_allocate(device, AR_BACKEND, count, sizeof(T)));
}

int64_t round_up(int64_t count, int unit) {
    return ar_ceil_div(count, unit) * unit;
}

/* Only Hopper's kernel uses the rings; elsewhere the same memory is better spent as cache. */
int ring_bytes(ar_device *device) {
    cudaFuncAttributes attributes = {};
    check(device, cudaFuncGetAttributes(&attributes, score_kernel));
    return attributes.sharedSizeBytes ? RING_BYTES : 0;
}

} // namespace

double AR_VARIANT(ar_filter_bytes)(int columns) {
    return 2.0 * STEP_COLUMNS * steps_for(columns) + sizeof(Length) + sizeof(int32_t);
}

void AR_VARIANT(ar_open_filter)(ar_device *device, ar_search *search) {
    Filter *f = static_cast<Filter *>(ar_allocate(device, AR_HOST, 1, sizeof(Filter)));
    if (!(search->state = f)) return;
    const ar_points &points = search->points;
    const int64_t rows = round_up(points.rows, BLOCK_POINTS),
                  count = round_up(search->most_centroids, CENTROID_TILE);
    const int steps = steps_for(points.columns);
    /* The farthest coordinate goes near the top of half precision, which leaves the most below it.
     */
    const double scale = ldexp(1, 13 - ilogb(std::max(search->reach, 0x1p13 * sqrt(AR_SMALLEST))));
    *f = {.steps = steps,
          .scale = real(scale),
          .centre = allocate<real>(device, points.columns),
          .errors = ar_errors_of_filter(steps * STEP_COLUMNS, scale, 0x1p-10, 0x1p-24, FLT_EPSILON),
          .points = allocate<char>(device, rows * steps * 32),
          .centroids = allocate<char>(device, count * steps * 32),
          .point_lengths = allocate<Length>(device, rows),
          .half_squares = allocate<float>(device, count),
          .centroid_error = allocate<float>(device, 1),
          .doubts = allocate<Doubt>(device, 4 * std::min(rows, BATCH)),
          .labels = allocate<int32_t>(device, points.rows)};
    for_each(device, points.columns, [to = f->centre, from = search->centre] __device__(int64_t c) {
        to[c] = real(from[c]);
    });
    copy_rows<POINT_TILE>(device, static_cast<const real *>(points.data), points.rows, rows,
                          points.columns, *f, f->scale, f->points,
                          [lengths = f->point_lengths] __device__(int64_t row, Length length) {
                              lengths[row] = length;
                          });
}

const int32_t *AR_VARIANT(ar_label_filtered)(ar_device *device, const ar_search *search,
                                             const real *centroids, int count, int32_t *labels) {
    const Filter f = *static_cast<const Filter *>(search->state);
    const ar_points &points = search->points;
    const int padded = int(round_up(count, CENTROID_TILE)), shared_bytes = ring_bytes(device);
    if (!labels) labels = f.labels;

    /* Negated, so that the products subtract. Padding scores infinity. */
    ar_fill(device, f.centroid_error, 0, sizeof(float));
    copy_rows<CENTROID_TILE>(device, centroids, count, padded, points.columns, f, -f.scale,
                             f.centroids, [=] __device__(int64_t row, Length length) {
                                 f.half_squares[row] = row < count ? length.squared / 2 : INFINITY;
                                 atomicMax(reinterpret_cast<int *>(f.centroid_error),
                                           __float_as_int(length.error));
                             });
    for (int64_t first = 0; first < points.rows; first += BATCH) {
        const int rows = int(std::min(BATCH, points.rows - first));
        const Operands in = {f.points + first * f.steps * 32, f.centroids, f.steps,
                             padded / CENTROID_TILE, int(ar_ceil_div(rows, BLOCK_POINTS))};
        Filter batch = f;
        batch.point_lengths += first;
        batch.labels = labels + first;
        launch_strided(device, score_kernel, in.point_blocks, PRODUCT_THREADS, shared_bytes, in,
                       batch, rows);
        launch(device, settle_kernel,
               {unsigned(ar_ceil_div(rows, SETTLED_RUN * BLOCK / WARP)), BLOCK},
               static_cast<const real *>(points.data) + first * points.columns, rows,
               points.columns, centroids, count, f.doubts, batch.labels);
    }
    return labels;
}
