/* Half-precision products on tensor cores, for the k-means filter.
 *
 * Both operands are stored in tiles, as [tile][8 columns][row][8 halves]. Eight rows of such a
 * group are the 128-byte block that tensor cores read, so tiles are copied as they lie. A group of
 * four warps multiplies one tile of 64 points by one tile of 128 centroids at a time.
 *
 * Thread (warp w, lane 4g + q) gets, in scores[4j + 2h + e], the product of point 16w + 8h + g and
 * centroid 8j + 2q + e, plus a term of each. Hopper's wgmma and the older mma agree on this.
 *
 * Adding the terms would cost as many instructions as all else that is done with a score. So they
 * are one more product, in bfloat16, which has the range of a float and holds one in three pieces:
 * (1, p0, 1, p1, 1, p2) for a point, and (c0, 1, c1, 1, c2, 1) for a centroid. */
#pragma once

#include "gpu/kernels.cuh"

namespace {

constexpr int POINT_TILE = 64, CENTROID_TILE = 128, SCORES = 64;
constexpr int GROUP_THREADS = 128, GROUPS = 3, BLOCK_POINTS = GROUPS * POINT_TILE;
constexpr int PRODUCT_THREADS = GROUPS * GROUP_THREADS + WARP; /* the last warp only copies */

/* A step is 16 columns; a slab, the unit of copying, is up to four steps. */
constexpr int STEP_COLUMNS = 16, SLAB_STEPS = 4;
constexpr int POINT_STEP_BYTES = POINT_TILE * 32, CENTROID_STEP_BYTES = CENTROID_TILE * 32;
constexpr int POINT_SLOTS = 4, CENTROID_SLOTS = 4;
constexpr int POINT_SLOT_BYTES = GROUPS * SLAB_STEPS * POINT_STEP_BYTES;
constexpr int TERM_BYTES = CENTROID_TILE * 16;
constexpr int CENTROID_SLOT_BYTES = SLAB_STEPS * CENTROID_STEP_BYTES + TERM_BYTES;
constexpr int RING_BYTES = POINT_SLOTS * POINT_SLOT_BYTES + CENTROID_SLOTS * CENTROID_SLOT_BYTES;

constexpr uint32_t BFLOAT_ONE = 0x3f80;

/* Piece 0, 1 or 2 of a float, in the upper half of the result. Piece 3 is 0. */
__device__ inline uint32_t piece_of(float term, int piece) {
    const auto leading = [=](int pieces) {
        const uint32_t kept = pieces == 0 ? 0 : pieces >= 3 ? ~0u : ~0u << (24 - 8 * pieces);
        return __uint_as_float(__float_as_uint(term) & kept);
    };
    return __float_as_uint(leading(piece + 1) - leading(piece));
}

__device__ inline uint4 centroid_term(float term) {
    const auto pair = [=](int piece) { return piece_of(term, piece) >> 16 | BFLOAT_ONE << 16; };
    return {pair(0), pair(1), pair(2), 0};
}

/* Block b takes blocks of points b, b + gridDim.x, ..., and meets each with every centroid tile. */
struct Operands {
    const char *points, *centroids;
    const uint4 *centroid_terms;
    int steps, centroid_tiles, point_blocks;

    __device__ const char *point_tile(int block, int group) const {
        return points + (int64_t(block) * GROUPS + group) * steps * POINT_STEP_BYTES;
    }
    __device__ const char *centroid_tile(int tile) const {
        return centroids + int64_t(tile) * steps * CENTROID_STEP_BYTES;
    }
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* Slots of shared memory that one thread fills by bulk copies and the groups' warps use in turn. */
template <int SLOTS, int BYTES> struct Ring {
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
#define AR_SCORES(mode)                                                                            \
    AR_8_SCORES(mode, 0), AR_8_SCORES(mode, 8), AR_8_SCORES(mode, 16), AR_8_SCORES(mode, 24),      \
        AR_8_SCORES(mode, 32), AR_8_SCORES(mode, 40), AR_8_SCORES(mode, 48), AR_8_SCORES(mode, 56)
#define AR_WGMMA(type)                                                                             \
    "wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type " {"                              \
    "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"               \
    "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,"             \
    "%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, "

/* A row is LEAD steps, from 1 to 4, and then whole slabs. */
template <int LEAD> class Multiplier {
    const Operands &in;
    Ring<POINT_SLOTS, POINT_SLOT_BYTES> points;
    Ring<CENTROID_SLOTS, CENTROID_SLOT_BYTES> centroids;
    uint32_t group, terms[2];

    /* Short rows stay in their slots while all the centroids pass. */
    __device__ bool points_stay() const {
        return in.steps <= POINT_SLOTS / 2 * SLAB_STEPS;
    }

    /* Unswizzled: the address, then the bytes to the next 8 columns and to the next 8 rows. */
    __device__ static uint64_t describe(uint32_t address, int offset, int rows) {
        return uint64_t(8) << 32 | ((address >> 4 & 0x3fff) + (offset >> 4) + (rows << 16));
    }

    template <bool FIRST>
    __device__ void multiply_slab(float (&s)[SCORES], uint32_t at, bool last_use) {
        const uint32_t a = points.acquire(at) + group * (POINT_SLOT_BYTES / GROUPS);
        const uint32_t b = centroids.acquire(centroids.turn);
        if constexpr (FIRST) /* columns 8 to 15 are 0 for the points, so any may stand there */
            asm volatile(
                "wgmma.fence.sync.aligned;" AR_WGMMA("bf16") "{%64,%65,%66,%66}, %67, 0, 1, 1, 0;"
                : AR_SCORES("=f")
                : "r"(terms[0]), "r"(terms[1]), "r"(0), "l"(describe(b, 0, 0))
                : "memory");
        else
            asm volatile("wgmma.fence.sync.aligned;" : AR_SCORES("+f")::"memory");
#pragma unroll
        for (int step = 0; step < (FIRST ? LEAD : SLAB_STEPS); step++)
            asm volatile(
                AR_WGMMA("f16") "%64, %65, 1, 1, 1, 0, 0;"
                : AR_SCORES("+f")
                : "l"(describe(a, step * POINT_STEP_BYTES, POINT_TILE)),
                  "l"(describe(b, TERM_BYTES + step * CENTROID_STEP_BYTES, CENTROID_TILE)));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                     : AR_SCORES("+f")::"memory");
        centroids.release(centroids.turn++);
        if (last_use) points.release(at);
    }

    __device__ void feed_slab(int block, int tile, int step, int steps) {
        if (tile == 0 || !points_stay()) {
            points.claim(GROUPS * steps * POINT_STEP_BYTES);
            for (int g = 0; g < GROUPS; g++)
                points.copy(g * (POINT_SLOT_BYTES / GROUPS),
                            in.point_tile(block, g) + step * POINT_STEP_BYTES,
                            steps * POINT_STEP_BYTES);
        }
        centroids.claim(steps * CENTROID_STEP_BYTES + (step ? 0 : TERM_BYTES));
        if (step == 0) centroids.copy(0, in.centroid_terms + tile * CENTROID_TILE, TERM_BYTES);
        centroids.copy(TERM_BYTES, in.centroid_tile(tile) + step * CENTROID_STEP_BYTES,
                       steps * CENTROID_STEP_BYTES);
    }

  public:
    __device__ Multiplier(const Operands &operands, void *shared, int own_group)
        : in(operands), group(own_group) {
        __shared__ uint64_t barriers[2 * (POINT_SLOTS + CENTROID_SLOTS)];
        points.slots = uint32_t(__cvta_generic_to_shared(shared));
        points.barriers = uint32_t(__cvta_generic_to_shared(barriers));
        /* Hidden from the compiler, which would rather recompute them, slowly, at every use. */
        asm volatile("" : "+r"(points.slots), "+r"(points.barriers));
        centroids.slots = points.slots + POINT_SLOTS * POINT_SLOT_BYTES;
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
        terms[half] = piece_of(term, threadIdx.x % 4) | BFLOAT_ONE;
    }

    /* One group's wait for its products is filled by the others' work. */
    __device__ void multiply(float (&scores)[SCORES], int, int tile) {
        const bool last_use = tile == in.centroid_tiles - 1 || !points_stay();
        uint32_t at = points.turn;
        multiply_slab<true>(scores, at++, last_use);
#pragma unroll 1
        for (int step = LEAD; step < in.steps; step += SLAB_STEPS)
            multiply_slab<false>(scores, at++, last_use);
        if (last_use) points.turn = at;
    }
};

#else

/* Every other device: a 128-byte block is one register of each lane, read through the cache. */
template <int> class Multiplier {
    const Operands &in;
    float terms[2];

  public:
    __device__ Multiplier(const Operands &operands, void *, int) : in(operands) {}

    __device__ void feed() {}

    __device__ void set_term(int half, float term) {
        terms[half] = term;
    }

    __device__ void multiply(float (&s)[SCORES], int block, int tile) {
        const int lane = threadIdx.x % WARP, warp = threadIdx.x % GROUP_THREADS / WARP;
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            const uint4 pieces =
                __ldg(in.centroid_terms + tile * CENTROID_TILE + i / 4 * 8 + lane % 4 * 2 + i % 2);
            s[i] = __uint_as_float(pieces.x << 16) + __uint_as_float(pieces.y << 16) +
                   __uint_as_float(pieces.z << 16) + terms[i / 2 % 2];
        }
        const uint32_t *a =
            reinterpret_cast<const uint32_t *>(in.point_tile(block, threadIdx.x / GROUP_THREADS)) +
            2 * WARP * warp + lane;
        const uint32_t *b = reinterpret_cast<const uint32_t *>(in.centroid_tile(tile)) + lane;
        for (int group = 0; group < 2 * in.steps;
             group++, a += 4 * POINT_TILE, b += 4 * CENTROID_TILE) {
            const uint32_t upper = __ldg(a), lower = __ldg(a + WARP);
#pragma unroll
            for (int j = 0; j < SCORES / 4; j++)
                asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, "
                    "{%6}, {%0,%1,%2,%3};"
                    : "+f"(s[4 * j]), "+f"(s[4 * j + 1]), "+f"(s[4 * j + 2]), "+f"(s[4 * j + 3])
                    : "r"(upper), "r"(lower), "r"(__ldg(b + j * WARP)));
        }
    }
};

#endif

} // namespace
