/* What the GPU's k-means files share. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "kmeans/points.h"

/* moves.cu. Makes the labels of these rows equal `fresh`, which starts at the first of them,
 * and moves the points between the sums. `room` has 16 bytes for each row, and 4 for each cluster
 * and one more. */
void AR_VARIANT(ar_move_sorted)(ar_device *, const ar_points *, ar_range rows, const int32_t *fresh,
                                int32_t *labels, const ar_cluster_sums *, void *room);

/* filter.cu. After `begin`, the points are labelled a batch at a time. With `sums`, the
 * labels are the points' own, which bounds need, and a batch's new ones come back in a list. */
inline int64_t ar_filter_batch(const ar_search *search) {
    return search->bounded ? 384 << 14 : 384 << 15; /* bounds need room for a copy of a batch */
}

struct ar_labelled_batch {
    const int32_t *fresh;
    void *room; /* for ar_move_sorted */
};
double AR_VARIANT(ar_filter_bytes)(const ar_search *);
void AR_VARIANT(ar_open_filter)(ar_device *, ar_search *);
void AR_VARIANT(ar_load_filter)(ar_device *, const ar_search *);
void AR_VARIANT(ar_begin_filtering)(ar_device *, const ar_search *, const real *centroids,
                                    int count, const int32_t *labels, const ar_cluster_sums *sums);
ar_labelled_batch AR_VARIANT(ar_label_batch)(ar_device *, const ar_search *, ar_range rows,
                                             int32_t *labels);
void AR_VARIANT(ar_forget_bounds)(ar_device *, const ar_search *, int64_t row);

namespace {

/* The stored numbers at these items. The choice of type stands outside the loops, so that all the
 * loads are in flight together. */
template <int N> __device__ void fetch(const ar_points &p, const int64_t (&item)[N], real (&x)[N]) {
    const auto as = [&](auto code) {
#pragma unroll
        for (int i = 0; i < N; i++)
            x[i] = ar_widened(code(), p.data, item[i]);
    };
    switch (p.encoding.code) {
    case AR_U8: return as(std::integral_constant<ar_code, AR_U8>());
    case AR_I8: return as(std::integral_constant<ar_code, AR_I8>());
    case AR_F16: return as(std::integral_constant<ar_code, AR_F16>());
    case AR_BF16: return as(std::integral_constant<ar_code, AR_BF16>());
    default: return as(std::integral_constant<ar_code, AR_NO_CODE>());
    }
}

/* Out of line, since its divisions would swell every kernel that reads points. */
[[maybe_unused]] __device__ __noinline__ real mapped(const ar_encoding &e, int64_t row, int column,
                                                     real x) {
    return ar_mapped(&e, row, column, x);
}

/* Squares are not negative, so a float's bits order as an integer. */
__device__ inline ar_entrant least_in_warp(ar_entrant own) {
#if __CUDA_ARCH__ >= 800 && AR_REAL_BITS == 32
    const real least = __int_as_float(__reduce_min_sync(ALL_LANES, __float_as_int(own.square)));
    return {least, __reduce_min_sync(ALL_LANES, own.square == least ? own.column : INT32_MAX)};
#else
    for (int apart = WARP / 2; apart; apart /= 2) {
        const ar_entrant e = {__shfl_xor_sync(ALL_LANES, own.square, apart),
                              __shfl_xor_sync(ALL_LANES, own.column, apart)};
        if (ar_comes_before(e, own)) own = e;
    }
    return own;
#endif
}

/* A warp writes a row's neighbours, each as the least that follows the one before. Every lane has
 * `count` entrants. */
template <typename Entrant>
__device__ void write_least(const ar_neighbours &out, int64_t row, int count, Entrant entrant) {
    ar_entrant last = {-1, 0};
    for (int64_t place = row * out.width; place < (row + 1) * out.width; place++) {
        ar_entrant next = {INFINITY, INT32_MAX};
        for (int i = 0; i < count; i++)
            if (const ar_entrant e = entrant(i);
                ar_comes_before(last, e) && ar_comes_before(e, next))
                next = e;
        next = least_in_warp(next);
        last = next;
        if (threadIdx.x % WARP == 0)
            static_cast<real *>(out.squares)[place] = last.square, out.labels[place] = last.column;
    }
}

/* The threads in a block that walks rows, and its shared memory. */
constexpr int WALKERS = 128;

/* A warp's rows pass through one of these, which are padded against bank conflicts. */
constexpr int WIDE_LANES = 8;
using WideLoad = Pack<real, 16 / sizeof(real)>;
union Tile {
    real items[WARP][WARP + 1];
    WideLoad wides[WARP][WIDE_LANES + 1];
};

__device__ inline Tile &own_tile() {
    __shared__ Tile tiles[WALKERS / WARP];
    return tiles[threadIdx.x / WARP];
}

/* Each lane of a warp sees its own row's terms in the order of the columns. They pass through
 * shared memory, so that the loads are still contiguous. term(i, column, x) is that of lane i's
 * row. Past the last column it is 0. */
template <typename Term, typename Step>
__device__ void walk_rows(const ar_points &p, int64_t own_row, Term term, Step step) {
    constexpr int TOGETHER = 8;
    auto &tile = own_tile().items;
    const int lane = threadIdx.x % WARP;
    const int64_t own = ar_first_item(&p, own_row);
    for (int start = 0; start < p.columns; start += WARP) {
        const int column = min(start + lane, p.columns - 1);
#pragma unroll 2
        for (int row = 0; row < WARP; row += TOGETHER) {
            int64_t item[TOGETHER];
            real x[TOGETHER];
#pragma unroll
            for (int i = 0; i < TOGETHER; i++)
                item[i] = __shfl_sync(ALL_LANES, own, row + i) + column;
            fetch(p, item, x);
            if (AR_CHANGES_VALUES(p.encoding))
#pragma unroll
                for (int i = 0; i < TOGETHER; i++)
                    x[i] =
                        mapped(p.encoding, __shfl_sync(ALL_LANES, own_row, row + i), column, x[i]);
#pragma unroll
            for (int i = 0; i < TOGETHER; i++) {
                const real value = term(row + i, column, x[i]);
                tile[row + i][lane] = start + lane < p.columns ? value : 0;
            }
        }
        __syncwarp();
#pragma unroll
        for (int c = 0; c < WARP; c++)
            step(tile[lane][c]);
        __syncwarp();
    }
}

/* For plain rows of whole wide loads, four of which a warp then reads at once. */
__device__ inline real walk_wide(const real *point, const real *centroid, int wides) {
    constexpr int ROWS = WARP / WIDE_LANES, ITEMS = sizeof(WideLoad) / sizeof(real);
    auto &tile = own_tile().wides;
    const int lane = threadIdx.x % WARP;
    const auto wide_of = [](const real *own, int holder, int place) {
        return reinterpret_cast<const WideLoad *>(
            __shfl_sync(ALL_LANES, uintptr_t(own), holder))[place];
    };
    real square = 0;
    for (int start = 0; start < wides; start += WIDE_LANES) {
        const int place = min(start + lane % WIDE_LANES, wides - 1);
#pragma unroll 1
        for (int first = lane / WIDE_LANES; first < WARP; first += 4 * ROWS) {
            WideLoad x[4], c[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                x[i] = wide_of(point, first + i * ROWS, place),
                c[i] = wide_of(centroid, first + i * ROWS, place);
#pragma unroll
            for (int i = 0; i < 4 * ITEMS; i++)
                x[i / ITEMS].item[i % ITEMS] -= c[i / ITEMS].item[i % ITEMS];
#pragma unroll
            for (int i = 0; i < 4; i++)
                tile[first + i * ROWS][lane % WIDE_LANES] = x[i];
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < WIDE_LANES; i++)
            if (start + i < wides)
                for (const real difference : WideLoad(tile[lane][i]).item)
                    square = ar_distance_step(square, difference, 0);
        __syncwarp();
    }
    return square;
}

/* The squared distance from each lane's row to its centroid. */
__device__ inline real walk_square(const ar_points &p, int64_t row, const real *centroids,
                                   int label) {
    if (const size_t bytes = p.columns * sizeof(real);
        !AR_IS_ENCODED(p.encoding) && bytes % sizeof(WideLoad) == 0)
        return walk_wide(ar_point(&p, row), centroids + int64_t(label) * p.columns,
                         int(bytes / sizeof(WideLoad)));
    real square = 0;
    walk_rows(
        p, row,
        [&](int i, int column, real x) {
            return x - centroids[int64_t(__shfl_sync(ALL_LANES, label, i)) * p.columns + column];
        },
        [&](real difference) { square = ar_distance_step(square, difference, 0); });
    return square;
}

} // namespace
