/* Half-precision products on tensor cores, for the k-means filter.
 *
 * Eight rows of eight columns of a copy are the 128-byte block that tensor cores read, so tiles are
 * copied as they lie. A group of four warps multiplies one tile of points by one of centroids.
 *
 * Thread (warp w, lane 4g + q) gets, in scores[4j + 2h + e], the product of point 16w + 8h + g and
 * centroid 8j + 2q + e, plus a term of each. Hopper's wgmma and the older mma agree on this. */
#pragma once

#include "gpu/kmeans/filter.cuh"

#include <cuda_pipeline.h>

namespace {

constexpr int GROUP_THREADS = 128, POINT_STEP_BYTES = AR_POINT_TILE * 32;
/* A slab, the unit of copying, is up to four steps. */
constexpr int SLAB_STEPS = 4, POINT_SLOTS = 4, CENTROID_SLOTS = 4;

/* Long rows cannot stay in shared memory while the centroids pass, and so are read again for each
 * tile of them. A wide tile halves that traffic, and leaves registers for only two groups. */
template <bool WIDE> struct Tiles {
    static constexpr int CENTROIDS = (WIDE ? 2 : 1) * AR_CENTROID_TILE, SCORES = CENTROIDS / 2;
    static constexpr int GROUPS = WIDE ? 2 : 3, BLOCK_POINTS = GROUPS * AR_POINT_TILE;
    static constexpr int WORKERS = GROUPS * GROUP_THREADS;
    static constexpr int CENTROID_STEP_BYTES = CENTROIDS * 32, TERM_BYTES = CENTROIDS * 16;
    static constexpr int POINT_SLOT_BYTES = GROUPS * SLAB_STEPS * POINT_STEP_BYTES;
    static constexpr int SLAB_BYTES = SLAB_STEPS * CENTROID_STEP_BYTES;
    static constexpr int CENTROID_SLOT_BYTES = SLAB_BYTES + TERM_BYTES;
    static constexpr int RING_BYTES =
        POINT_SLOTS * POINT_SLOT_BYTES + CENTROID_SLOTS * CENTROID_SLOT_BYTES;
};

/* Block b takes blocks of points b, b + gridDim.x, ..., and meets each with every centroid tile. */
template <typename T> struct Operands {
    const char *points;
    ar_centroid_copies centroids;
    int steps, centroid_tiles, point_blocks;
    int distinct_tiles; /* if the centroids pass twice; else INT_MAX */

    __device__ int place_of(int tile) const {
        return distinct_tiles == INT_MAX || tile < distinct_tiles ? tile : tile - distinct_tiles;
    }
    __device__ const char *point_tile(int block, int group) const {
        return points + (int64_t(block) * T::GROUPS + group) * steps * POINT_STEP_BYTES;
    }
    __device__ const char *centroid_tile(int tile) const {
        return centroids.tiles + int64_t(place_of(tile)) * steps * T::CENTROID_STEP_BYTES;
    }
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

constexpr int FEEDING_THREADS = WARP; /* a last warp only copies */

/* Slots of shared memory that one thread fills by bulk copies and the groups' warps use in turn. */
template <int SLOTS, int BYTES, int GROUPS> struct Ring {
    uint32_t slots, barriers; /* shared addresses; a slot has a "full" and a "free" barrier */
    uint32_t turn = 0;

    __device__ uint32_t slot(uint32_t at) const {
        return slots + at % SLOTS * BYTES;
    }
    __device__ uint32_t full(uint32_t at) const {
        return barriers + at % SLOTS * 16;
    }
    __device__ uint32_t vacant(uint32_t at) const {
        return full(at) + 8;
    }

    __device__ void initialise() const {
        for (int i = 0; i < SLOTS; i++) {
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(full(i)) : "memory");
            asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(vacant(i)), "n"(4 * GROUPS)
                         : "memory");
        }
    }

    __device__ static void await(uint32_t barrier, uint32_t parity) {
        asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
                     "@!p bra.uni again; }" ::"r"(barrier),
                     "r"(parity)
                     : "memory");
    }

    /* Takes the next slot, for copies of this many bytes in all. */
    __device__ void claim(int bytes) {
        await(vacant(turn), (turn / SLOTS + 1) % 2);
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full(turn++)),
                     "r"(bytes)
                     : "memory");
    }

    __device__ void copy(int offset, const void *from, int bytes) const {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
                     "[%1], %2, [%3];" ::"r"(slot(turn - 1) + offset),
                     "l"(from), "r"(bytes), "r"(full(turn - 1))
                     : "memory");
    }

    __device__ uint32_t acquire(uint32_t at) const {
        await(full(at), at / SLOTS % 2);
        return slot(at);
    }

    __device__ void release(uint32_t at) const {
        if (threadIdx.x % WARP == 0)
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(vacant(at)) : "memory");
    }
};

#define AR_8_SCORES(mode, i)                                                                       \
    mode(s[i]), mode(s[i + 1]), mode(s[i + 2]), mode(s[i + 3]), mode(s[i + 4]), mode(s[i + 5]),    \
        mode(s[i + 6]), mode(s[i + 7])
#define AR_64_SCORES(mode, i)                                                                      \
    AR_8_SCORES(mode, i), AR_8_SCORES(mode, i + 8), AR_8_SCORES(mode, i + 16),                     \
        AR_8_SCORES(mode, i + 24), AR_8_SCORES(mode, i + 32), AR_8_SCORES(mode, i + 40),           \
        AR_8_SCORES(mode, i + 48), AR_8_SCORES(mode, i + 56)
#define AR_128_SCORES(mode) AR_64_SCORES(mode, 0), AR_64_SCORES(mode, 64)
#define AR_TEN(tens)                                                                               \
    "%" #tens "0,%" #tens "1,%" #tens "2,%" #tens "3,%" #tens "4,%" #tens "5,%" #tens "6,%" #tens  \
    "7,%" #tens "8,%" #tens "9,"
#define AR_SIXTY AR_TEN() AR_TEN(1) AR_TEN(2) AR_TEN(3) AR_TEN(4) AR_TEN(5)
#define AR_WGMMA(n, type) "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {"
#define AR_WGMMA_128(type) AR_WGMMA(128, type) AR_SIXTY "%60,%61,%62,%63}, "
#define AR_WGMMA_256(type)                                                                         \
    AR_WGMMA(256, type)                                                                            \
    AR_SIXTY AR_TEN(6) AR_TEN(7) AR_TEN(8) AR_TEN(9) AR_TEN(10)                                    \
        AR_TEN(11) "%120,%121,%122,%123,%124,%125,%126,%127}, "
#define AR_FENCE "wgmma.fence.sync.aligned;"

/* These start the scores from the terms. Columns 8 to 15 are 0 for the points, so any may stand
 * there for the centroids. */
__device__ inline void begin_scores(float (&s)[64], const uint32_t (&a)[2], uint64_t b) {
    asm volatile(AR_FENCE AR_WGMMA_128("bf16") "{%64,%65,%66,%66}, %67, 0, 1, 1, 0;"
                 : AR_64_SCORES("=f", 0)
                 : "r"(a[0]), "r"(a[1]), "r"(0), "l"(b)
                 : "memory");
}

__device__ inline void begin_scores(float (&s)[128], const uint32_t (&a)[2], uint64_t b) {
    asm volatile(AR_FENCE AR_WGMMA_256("bf16") "{%128,%129,%130,%130}, %131, 0, 1, 1, 0;"
                 : AR_128_SCORES("=f")
                 : "r"(a[0]), "r"(a[1]), "r"(0), "l"(b)
                 : "memory");
}

__device__ inline void add_product(float (&s)[64], uint64_t a, uint64_t b) {
    asm volatile(AR_WGMMA_128("f16") "%64, %65, 1, 1, 1, 0, 0;"
                 : AR_64_SCORES("+f", 0)
                 : "l"(a), "l"(b));
}

__device__ inline void add_product(float (&s)[128], uint64_t a, uint64_t b) {
    asm volatile(AR_WGMMA_256("f16") "%128, %129, 1, 1, 1, 0, 0;"
                 : AR_128_SCORES("+f")
                 : "l"(a), "l"(b));
}

/* Until at most PENDING slabs are under way. No use of a score may move ahead of this. */
template <int PENDING, int N> __device__ void await_products(float (&s)[N]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
#pragma unroll
    for (float &score : s)
        asm volatile("" : "+f"(score)::"memory");
}

/* A row is LEAD steps, from 1 to 4, and then whole slabs. */
template <bool WIDE, int LEAD> class Multiplier {
    using T = Tiles<WIDE>;
    const Operands<T> &in;
    Ring<POINT_SLOTS, T::POINT_SLOT_BYTES, T::GROUPS> points;
    Ring<CENTROID_SLOTS, T::CENTROID_SLOT_BYTES, T::GROUPS> centroids;
    uint32_t group, terms[2];

    /* Short rows stay in their slots while all the centroids pass. */
    __device__ bool points_stay() const {
        static_assert(AR_SHORT_STEPS == POINT_SLOTS / 2 * SLAB_STEPS);
        return !WIDE && in.steps <= AR_SHORT_STEPS;
    }

    /* Unswizzled: the address, then the bytes to the next 8 columns and to the next 8 rows. */
    __device__ static uint64_t describe(uint32_t address, int offset, int rows) {
        return uint64_t(8) << 32 | ((address >> 4 & 0x3fff) + (offset >> 4) + (rows << 16));
    }

    /* With three groups, the others' work fills one's wait for its products. With two, each keeps a
     * slab under way while it starts the next. */
    template <bool FIRST>
    __device__ void multiply_slab(float (&s)[T::SCORES], uint32_t at, bool last_use) {
        const uint32_t a = points.acquire(at) + group * (T::POINT_SLOT_BYTES / T::GROUPS);
        const uint32_t b = centroids.acquire(centroids.turn++);
        if constexpr (FIRST)
            begin_scores(s, terms, describe(b, 0, 0));
        else
            asm volatile(AR_FENCE ::: "memory");
#pragma unroll
        for (int step = 0; step < (FIRST ? LEAD : SLAB_STEPS); step++)
            add_product(s, describe(a, step * POINT_STEP_BYTES, AR_POINT_TILE),
                        describe(b, T::TERM_BYTES + step * T::CENTROID_STEP_BYTES, T::CENTROIDS));
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        if (WIDE && FIRST) return;
        await_products<WIDE>(s);
        centroids.release(centroids.turn - 1 - WIDE);
        if (last_use) points.release(at - WIDE);
    }

    __device__ void feed_slab(int block, int tile, int step, int steps) {
        if (tile == 0 || !points_stay()) {
            points.claim(T::GROUPS * steps * POINT_STEP_BYTES);
            for (int g = 0; g < T::GROUPS; g++)
                points.copy(g * (T::POINT_SLOT_BYTES / T::GROUPS),
                            in.point_tile(block, g) + step * POINT_STEP_BYTES,
                            steps * POINT_STEP_BYTES);
        }
        centroids.claim(steps * T::CENTROID_STEP_BYTES + (step ? 0 : T::TERM_BYTES));
        if (step == 0)
            centroids.copy(0, in.centroids.terms + in.place_of(tile) * T::CENTROIDS, T::TERM_BYTES);
        centroids.copy(T::TERM_BYTES, in.centroid_tile(tile) + step * T::CENTROID_STEP_BYTES,
                       steps * T::CENTROID_STEP_BYTES);
    }

  public:
    static constexpr bool EXISTS = true;

    __device__ Multiplier(const Operands<T> &operands, void *shared, int own_group)
        : in(operands), group(own_group) {
        __shared__ uint64_t barriers[2 * (POINT_SLOTS + CENTROID_SLOTS)];
        points.slots = uint32_t(__cvta_generic_to_shared(shared));
        points.barriers = uint32_t(__cvta_generic_to_shared(barriers));
        /* Hidden from the compiler, which would rather recompute them, slowly, at every use. */
        asm volatile("" : "+r"(points.slots), "+r"(points.barriers));
        centroids.slots = points.slots + POINT_SLOTS * T::POINT_SLOT_BYTES;
        centroids.barriers = points.barriers + POINT_SLOTS * 16;
        if (threadIdx.x == 0) {
            points.initialise();
            centroids.initialise();
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        }
        __syncthreads();
    }

    __device__ void feed() {
        for (int block = blockIdx.x; block < in.point_blocks; block += gridDim.x)
            for (int tile = 0; tile < in.centroid_tiles; tile++) {
                feed_slab(block, tile, 0, LEAD);
                for (int step = LEAD; step < in.steps; step += SLAB_STEPS)
                    feed_slab(block, tile, step, SLAB_STEPS);
            }
    }

    __device__ void set_term(int half, float term) {
        terms[half] = ar_bfloat_part(term, threadIdx.x % 4) | AR_BFLOAT_ONE;
    }

    __device__ void multiply(float (&scores)[T::SCORES], int, int tile) {
        const bool last_use = tile == in.centroid_tiles - 1 || !points_stay();
        uint32_t at = points.turn;
        multiply_slab<true>(scores, at++, last_use);
#pragma unroll 1
        for (int step = LEAD; step < in.steps; step += SLAB_STEPS)
            multiply_slab<false>(scores, at++, last_use);
        if (last_use) points.turn = at;
        if (!WIDE) return;
        await_products<0>(scores);
        centroids.release(centroids.turn - 1);
        points.release(at - 1);
    }
};

#else

constexpr int FEEDING_THREADS = 0;

/* 16 points, the upper and the lower eight, by 8 centroids over one step. */
__device__ inline void add_product(float *s, uint2 upper, uint2 lower, uint2 b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(b.x), "r"(b.y));
#elif __CUDA_ARCH__ >= 750
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, "
        "{%0,%1,%2,%3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(b.x), "r"(b.y));
#else
    /* Volta's tensor cores share out a tile in another way, so it multiplies in floats. */
    const auto dot = [](uint32_t x, uint32_t y, float sum) {
        return fmaf(ar_from_half(x >> 16), ar_from_half(y >> 16),
                    fmaf(ar_from_half(x), ar_from_half(y), sum));
    };
    const int quad = threadIdx.x % WARP / 4 * 4, pair = threadIdx.x % 4 * 8;
    const auto of = [](uint2 v, int lane) {
        return uint2{__shfl_sync(ALL_LANES, v.x, lane), __shfl_sync(ALL_LANES, v.y, lane)};
    };
#pragma unroll
    for (int i = 0; i < 16; i++) {
        const uint2 x = of(i / 2 % 2 ? lower : upper, quad + i / 4),
                    y = of(b, pair + i % 2 * 4 + i / 4);
        s[i % 4] = dot(x.y, y.y, dot(x.x, y.x, s[i % 4]));
    }
#endif
}

/* Two blocks of eight centroids over one step, from shared memory. */
template <int GROUP_BYTES> __device__ void load_centroids(uint2 (&b)[2], const char *first) {
    const int lane = threadIdx.x % WARP;
#if __CUDA_ARCH__ >= 750
    const char *row = first + lane / 8 % 2 * GROUP_BYTES + (lane / 16 * 8 + lane % 8) * 16;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(b[0].x), "=r"(b[0].y), "=r"(b[1].x), "=r"(b[1].y)
                 : "r"(uint32_t(__cvta_generic_to_shared(row))));
#else
    const uint32_t *own = reinterpret_cast<const uint32_t *>(first) + lane;
    b[0] = {own[0], own[GROUP_BYTES / 4]}, b[1] = {own[WARP], own[WARP + GROUP_BYTES / 4]};
#endif
}

/* On every other device the groups copy the next slab of centroids to shared memory while they
 * multiply the last, and keep the next slab of their points in registers. The centroids' terms are
 * plain floats. */
template <bool WIDE, int LEAD> class Multiplier {
    using T = Tiles<WIDE>;
    const Operands<T> &in;
    char *slabs;
    int group, turn = 0;
    float terms[2];
    uint2 upper[SLAB_STEPS], lower[SLAB_STEPS];

    __device__ void request_centroids(int tile, int step) {
        const char *from = in.centroid_tile(tile) + step * T::CENTROID_STEP_BYTES;
        const int bytes = (step ? SLAB_STEPS : LEAD) * T::CENTROID_STEP_BYTES;
#pragma unroll
        for (int done = 0; done < T::SLAB_BYTES; done += 16 * T::WORKERS)
            if (const int at = done + 16 * threadIdx.x; at < bytes)
                __pipeline_memcpy_async(slabs + turn * T::SLAB_BYTES + at, from + at, 16);
        __pipeline_commit();
    }

    __device__ void request_points(int block, int step, int place) {
        const char *tile =
            in.point_tile(block, group) + min(step + place, in.steps - 1) * POINT_STEP_BYTES;
        const uint32_t *own = reinterpret_cast<const uint32_t *>(tile) +
                              threadIdx.x % GROUP_THREADS / WARP * 2 * WARP + threadIdx.x % WARP;
        upper[place] = {__ldg(own), __ldg(own + POINT_STEP_BYTES / 8)};
        lower[place] = {__ldg(own + WARP), __ldg(own + WARP + POINT_STEP_BYTES / 8)};
    }

    /* The slab ends before step `end`. */
    template <int STEPS>
    __device__ void multiply_slab(float (&s)[T::SCORES], int block, int tile, int end) {
        if (end == in.steps) end = 0, tile++;
        if (tile == in.centroid_tiles)
            tile = 0, block = min(block + int(gridDim.x), in.point_blocks - 1);
        const char *slab = slabs + turn * T::SLAB_BYTES;
        __pipeline_wait_prior(0);
        __syncthreads();
        turn ^= 1;
        request_centroids(tile, end);
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++) {
#pragma unroll
            for (int j = 0; step < STEPS && j < T::SCORES / 4; j += 2) {
                uint2 b[2];
                load_centroids<T::CENTROID_STEP_BYTES / 2>(b, slab + step * T::CENTROID_STEP_BYTES +
                                                                  128 * j);
                add_product(s + 4 * j, upper[step], lower[step], b[0]);
                add_product(s + 4 * j + 4, upper[step], lower[step], b[1]);
            }
            request_points(block, end, step);
        }
    }

  public:
    static constexpr bool EXISTS = !WIDE;

    __device__ Multiplier(const Operands<T> &operands, void *shared, int own_group)
        : in(operands), slabs(static_cast<char *>(shared)), group(own_group) {
        request_centroids(0, 0);
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++)
            request_points(blockIdx.x, 0, step);
    }

    __device__ ~Multiplier() {
        __pipeline_wait_prior(0);
    }

    __device__ void feed() {}

    __device__ void set_term(int half, float term) {
        terms[half] = term;
    }

    __device__ void multiply(float (&s)[T::SCORES], int block, int tile) {
        const float2 *pairs = reinterpret_cast<const float2 *>(in.centroids.terms) +
                              in.place_of(tile) * T::SCORES + threadIdx.x % 4;
#pragma unroll
        for (int i = 0; i < T::SCORES; i += 2) {
            const float2 pair = __ldg(pairs + i / 4 * 4);
            s[i] = pair.x + terms[i / 2 % 2], s[i + 1] = pair.y + terms[i / 2 % 2];
        }
        multiply_slab<LEAD>(s, block, tile, LEAD);
#pragma unroll 1
        for (int step = LEAD; step < in.steps; step += SLAB_STEPS)
            multiply_slab<SLAB_STEPS>(s, block, tile, step + SLAB_STEPS);
    }
};

#endif

} // namespace
