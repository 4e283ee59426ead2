/* Half-precision products on tensor cores, for the k-means filter.
 *
 * Both operands are stored in tiles, as [tile][8 columns][row][8 halves]. Eight rows of such a
 * group are the 128-byte block that tensor cores read, so tiles are copied as they lie. A group of
 * four warps multiplies one tile of 64 points by one tile of 128 centroids at a time.
 *
 * Thread (warp w, lane 4g + q) gets, in scores[4j + 2h + e], the product of point 16w + 8h + g and
 * centroid 8j + 2q + e. Hopper's wgmma and the older mma agree on this. */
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
constexpr int CENTROID_SLOT_BYTES = SLAB_STEPS * CENTROID_STEP_BYTES;
constexpr int RING_BYTES = POINT_SLOTS * POINT_SLOT_BYTES + CENTROID_SLOTS * CENTROID_SLOT_BYTES;

/* Block b takes blocks of points b, b + gridDim.x, ..., and meets each with every centroid tile. */
struct Operands {
    const char *points, *centroids;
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
        for (uint32_t done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                         "selp.u32 %0, 1, 0, p; }"
                         : "=r"(done)
                         : "r"(barrier), "r"(parity)
                         : "memory");
    }

    /* Copies `pieces` runs, `apart` bytes apart at the source, evenly into the next slot. */
    __device__ void fill(const char *from, int bytes, int pieces, int64_t apart) {
        await(vacant(turn), (turn / SLOTS + 1) % 2);
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full(turn)),
                     "r"(bytes * pieces)
                     : "memory");
        for (int i = 0; i < pieces; i++)
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
                         "[%1], %2, [%3];" ::"r"(slot(turn) + i * (BYTES / pieces)),
                         "l"(from + i * apart), "r"(bytes), "r"(full(turn))
                         : "memory");
        turn++;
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

class Multiplier {
    const Operands &in;
    Ring<POINT_SLOTS, POINT_SLOT_BYTES> points;
    Ring<CENTROID_SLOTS, CENTROID_SLOT_BYTES> centroids;

    /* Short rows stay in their slots while all the centroids pass. */
    __device__ bool points_stay() const {
        return in.steps <= POINT_SLOTS / 2 * SLAB_STEPS;
    }

    /* Unswizzled: the address, then the bytes to the next 8 columns and to the next 8 rows. */
    __device__ static uint64_t describe(uint32_t address, int rows) {
        return uint64_t(address >> 4 & 0x3fff) | uint64_t(rows) << 16 | uint64_t(8) << 32;
    }

#define AR_8_SCORES(i)                                                                             \
    "+f"(s[i]), "+f"(s[i + 1]), "+f"(s[i + 2]), "+f"(s[i + 3]), "+f"(s[i + 4]), "+f"(s[i + 5]),    \
        "+f"(s[i + 6]), "+f"(s[i + 7])
#define AR_ALL_SCORES                                                                              \
    AR_8_SCORES(0), AR_8_SCORES(8), AR_8_SCORES(16), AR_8_SCORES(24), AR_8_SCORES(32),             \
        AR_8_SCORES(40), AR_8_SCORES(48), AR_8_SCORES(56)

    template <int STEPS>
    __device__ static void multiply_slab(float (&s)[SCORES], uint32_t a, uint32_t b) {
        asm volatile("wgmma.fence.sync.aligned;" : AR_ALL_SCORES::"memory");
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            asm volatile(
                "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
                "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"
                "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,"
                "%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,"
                "%62,%63}, %64, %65, 1, 1, 1, 0, 0;"
                : AR_ALL_SCORES
                : "l"(describe(a + step * POINT_STEP_BYTES, POINT_TILE)),
                  "l"(describe(b + step * CENTROID_STEP_BYTES, CENTROID_TILE)));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                     : AR_ALL_SCORES::"memory");
    }

  public:
    __device__ Multiplier(const Operands &operands, void *shared) : in(operands) {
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
            for (int tile = 0; tile < in.centroid_tiles; tile++)
                for (int step = 0; step < in.steps; step += SLAB_STEPS) {
                    const int steps = min(SLAB_STEPS, in.steps - step);
                    if (tile == 0 || !points_stay())
                        points.fill(in.point_tile(block, 0) + step * POINT_STEP_BYTES,
                                    steps * POINT_STEP_BYTES, GROUPS,
                                    int64_t(in.steps) * POINT_STEP_BYTES);
                    centroids.fill(in.centroid_tile(tile) + step * CENTROID_STEP_BYTES,
                                   steps * CENTROID_STEP_BYTES, 1, 0);
                }
    }

    /* One group's wait for its products is filled by the others' work. */
    __device__ void add_products(float (&scores)[SCORES], int, int tile) {
        const bool last_use = tile == in.centroid_tiles - 1 || !points_stay();
        const uint32_t group = __shfl_sync(ALL_LANES, threadIdx.x / GROUP_THREADS, 0);
        uint32_t at = points.turn;
        for (int left = in.steps; left > 0; left -= SLAB_STEPS, at++) {
            const uint32_t a = points.acquire(at) + group * (POINT_SLOT_BYTES / GROUPS);
            const uint32_t b = centroids.acquire(centroids.turn);
            switch (left) {
            case 1: multiply_slab<1>(scores, a, b); break;
            case 2: multiply_slab<2>(scores, a, b); break;
            case 3: multiply_slab<3>(scores, a, b); break;
            default: multiply_slab<SLAB_STEPS>(scores, a, b);
            }
            centroids.release(centroids.turn++);
            if (last_use) points.release(at);
        }
        if (last_use) points.turn = at;
    }
};

#else

/* Every other card: a 128-byte block is one register of each lane, read through the cache. */
class Multiplier {
    const Operands &in;

  public:
    __device__ Multiplier(const Operands &operands, void *) : in(operands) {}

    __device__ void feed() {}

    __device__ void add_products(float (&s)[SCORES], int block, int tile) {
        const int lane = threadIdx.x % WARP, warp = threadIdx.x % GROUP_THREADS / WARP;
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
