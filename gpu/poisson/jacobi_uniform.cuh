/* Jacobi sweeps of a uniform operator, blocked in time in registers.
 *
 * A tile streams along axis 2. Each sweep trails the one before by a plane, and keeps its last two
 * planes in registers, so a plane is read once and written once for the whole block of sweeps.
 * Neighbours along axis 0 come by shuffle. In 2-D a warp is a tile by itself. In 3-D the warps of a
 * block lie side by side along axis 1, and pass their outer rows through shared memory.
 *
 * Each sweep spoils one more node at the tile's edges, so tiles overlap by the number of sweeps. */
#pragma once

#include "gpu/poisson/staged_rows.cuh"
#include "grid/stencil.h"
#include "poisson/jacobi_kernels.h"

namespace {

constexpr bool SINGLE = sizeof(real) == 4;

/* A thread holds ROWS x COLUMNS nodes of each plane. */
template <bool IS_2D, bool SOURCES> struct Tiling {
    static constexpr bool FEW_WARPS = !IS_2D && !SINGLE && !SOURCES; /* with twice the registers */
    static constexpr int COLUMNS = IS_2D ? 4 : 2, ROWS = IS_2D ? 1 : SINGLE || FEW_WARPS ? 4 : 2;
    static constexpr int WARPS = IS_2D ? 4 : FEW_WARPS ? 8 : 16, RESIDENT = IS_2D && SINGLE ? 3 : 1;
    static constexpr int WIDTH = WARP * COLUMNS, HEIGHT = IS_2D ? 1 : WARPS * ROWS;
    /* So few warps fit that their loads would leave the memory idle, so they also ask for the plane
     * this far ahead. In 3-D with sources that costs more registers than it is worth. */
    static constexpr int AHEAD = IS_2D ? StagedRows::AHEAD : SOURCES ? 0 : 2;
};

struct Task {
    ar_subdomain subdomain;
    ar_uniform_weights weights;
    real feed, constant;
    ar_ghosted_array sources;
    const real *in;
    real *out;
    int depth;          /* the planes that a tile delivers */
    ar_range stored[2]; /* the nodes on axes 0 and 1 that may be read */
    int64_t tiles;
    struct {
        ar_box box;
        int across, down; /* tiles on axes 0 and 1 */
        int64_t first_tile;
    } boxes[AR_SIDES];
    int box_count;
};

template <bool IS_2D, bool SOURCES, bool DAMPED, int SWEEPS> class Tile {
    using T = Tiling<IS_2D, SOURCES>;
    static constexpr int COLUMNS = T::COLUMNS, ROWS = T::ROWS, NODES = ROWS * COLUMNS;
    /* A multiple of three lets the compiler rename the planes' registers instead of moving them. */
    static constexpr int UNROLLED = SOURCES && SWEEPS == 6 ? 6 : 3;

    struct Plane {
        real at[ROWS][COLUMNS];
    };
    using Row = Pack<real, COLUMNS>;
    /* [turn][sweep][first or last row][warp, with a spare at each end][lane] */
    using Boundaries = Row[2][SWEEPS][2][T::WARPS + 2][WARP];

    struct Staging {
        StagedRows::Ring rings[1 + SOURCES];
        StagedRows::Row leaving;
    };

    /* With few warps, a long block of sweeps has several planes on their way into shared memory,
     * where each thread finds its own nodes. */
    static constexpr int STAGES = T::FEW_WARPS && SWEEPS > 2 ? 4 : 0;
    using Stage = Row[ROWS][T::WARPS * WARP];

    /* Each sweep's last two planes, and the sources that go with them. */
    struct Window {
        Plane below[SWEEPS], centre[SWEEPS], fed[SWEEPS];
    };

    const Task &t;
    int origin;                                     /* of the thread's first node within a plane */
    unsigned inside = 0, moving = 0, delivered = 0; /* a bit for each of its nodes */
    int64_t first; /* the first plane to deliver, within a field; others count from it */
    int count, lowest, highest; /* planes to deliver; the two walls, if within reach */

    /* The compiler would rather work out an address or a mask again, bit by bit, at each use. */
    template <typename Item> __device__ static Item *row_of(Item *plane, int offset) {
        plane += offset;
        asm("" : "+l"(plane));
        __builtin_assume(__isGlobal(plane));
        return plane;
    }

    __device__ static unsigned opaque(unsigned mask) {
        asm("" : "+r"(mask));
        return mask;
    }

    __device__ int row_offset(int r) const {
        return origin + r * int(t.subdomain.storage.row);
    }

    __device__ Plane load(const real *plane, bool walls) const {
        Plane s;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const real *row = row_of(plane, row_offset(r));
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                s.at[r][c] = !walls || inside >> (r * COLUMNS + c) & 1 ? row[c] : 0;
        }
        return s;
    }

    __device__ void request(Stage &stage, const real *plane, bool walls) const {
        const unsigned wanted = walls ? opaque(inside) : ~0u;
#pragma unroll
        for (int i = 0; i < NODES; i++)
            if (wanted >> i & 1)
                __pipeline_memcpy_async(&stage[i / COLUMNS][threadIdx.x].item[i % COLUMNS],
                                        row_of(plane, row_offset(i / COLUMNS)) + i % COLUMNS,
                                        sizeof(real));
        __pipeline_commit();
    }

    __device__ static Plane take(const Stage &stage) {
        __pipeline_wait_prior(STAGES - 1);
        Plane s;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const Row row = stage[r][threadIdx.x];
            memcpy(s.at[r], &row, sizeof row);
        }
        return s;
    }

    __device__ void store(real *plane, const Plane &s, unsigned stored) const {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            real *row = row_of(plane, row_offset(r));
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                if (stored >> (r * COLUMNS + c) & 1) row[c] = s.at[r][c];
        }
    }

    __device__ void prefetch(const real *plane, bool walls) const {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const real *row = row_of(plane, row_offset(r));
            if (T::AHEAD && (!walls || inside >> r * COLUMNS & 1)) prefetch_to_l2(row);
        }
    }

    __device__ Plane relax(const Plane &below, const Plane &u, const Plane &above, const Plane &fed,
                           Row south, Row north, unsigned free) const {
        Plane out;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const real west = __shfl_up_sync(ALL_LANES, u.at[r][COLUMNS - 1], 1);
            const real east = __shfl_down_sync(ALL_LANES, u.at[r][0], 1);
#pragma unroll
            for (int c = 0; c < COLUMNS; c++) {
                const real x = (c ? u.at[r][max(c - 1, 0)] : west) +
                               (c < COLUMNS - 1 ? u.at[r][min(c + 1, COLUMNS - 1)] : east);
                const real y = (r ? u.at[max(r - 1, 0)][c] : south.item[c]) +
                               (r < ROWS - 1 ? u.at[min(r + 1, ROWS - 1)][c] : north.item[c]);
                const real next =
                    ar_relax_uniform(t.weights, u.at[r][c], x, y, below.at[r][c] + above.at[r][c],
                                     SOURCES ? fed.at[r][c] : t.constant, IS_2D, DAMPED);
                out.at[r][c] = free >> (r * COLUMNS + c) & 1 ? next : u.at[r][c];
            }
        }
        return out;
    }

    /* Within a field. Planes beyond the walls or the tile's needs are never used. */
    __device__ int64_t readable(int z) const {
        return first + max(min(z, min(highest, count + SWEEPS - 1)), max(lowest, -SWEEPS));
    }

    __device__ const real *field_plane(int z) const {
        return t.in + readable(z) * t.subdomain.storage.plane;
    }

    __device__ const real *source_plane(int z) const {
        return ar_ghosted_plane(t.sources, &t.subdomain,
                                t.subdomain.storage.origin[2] + readable(z));
    }

    __device__ real *result_plane(int z) const {
        return t.out + (first + z) * t.subdomain.storage.plane;
    }

    __device__ void take_source(Window &w, const Plane &source) const {
#pragma unroll
        for (int sweep = SWEEPS - 1; sweep > 0; sweep--)
            w.fed[sweep] = w.fed[sweep - 1];
#pragma unroll
        for (int i = 0; i < NODES; i++)
            w.fed[0].at[i / COLUMNS][i % COLUMNS] = t.feed * source.at[i / COLUMNS][i % COLUMNS];
    }

    /* Takes in plane z, and gives plane z - SWEEPS. Only the first `live` sweeps have their planes
     * yet. */
    template <bool WALLS>
    __device__ Plane advance(Window &w, Plane newest, int z, int live,
                             Boundaries *boundaries) const {
        const int warp = threadIdx.x / WARP + 1, lane = threadIdx.x % WARP;
#pragma unroll
        for (int sweep = 0; sweep < SWEEPS; sweep++) {
            Row south = {}, north = {};
            if constexpr (!IS_2D) {
                south = (*boundaries)[z & 1][sweep][1][warp - 1][lane];
                north = (*boundaries)[z & 1][sweep][0][warp + 1][lane];
                Row boundary;
                memcpy(&boundary, newest.at[0], sizeof boundary);
                (*boundaries)[~z & 1][sweep][0][warp][lane] = boundary;
                memcpy(&boundary, newest.at[ROWS - 1], sizeof boundary);
                (*boundaries)[~z & 1][sweep][1][warp][lane] = boundary;
            }
            const bool between = unsigned(z - 2 - sweep - lowest) < unsigned(highest - lowest - 1);
            const Plane next = sweep < live
                                   ? relax(w.below[sweep], w.centre[sweep], newest, w.fed[sweep],
                                           south, north, WALLS ? opaque(between ? moving : 0) : ~0u)
                                   : Plane{};
            w.below[sweep] = w.centre[sweep];
            w.centre[sweep] = newest;
            newest = next;
        }
        return newest;
    }

    template <bool WALLS> __device__ void stream_rows(Staging &staging) const {
        const auto request = [&](int z) {
            StagedRows::request(staging.rings[0], z, row_of(field_plane(z), origin),
                                WALLS ? inside : ~0u);
            if constexpr (SOURCES)
                StagedRows::request(staging.rings[1], z, row_of(source_plane(z - 1), origin),
                                    WALLS ? inside : ~0u);
            StagedRows::commit();
        };
        Window w = {};
        const auto step = [&](int z, int live) {
            Plane newest, source;
            StagedRows::await();
            StagedRows::take(staging.rings[0], z, newest.at[0]);
            if constexpr (SOURCES)
                StagedRows::take(staging.rings[1], z, source.at[0]), take_source(w, source);
            request(z + T::AHEAD);
            return advance<WALLS>(w, newest, z, live, nullptr);
        };
#pragma unroll
        for (int i = 0; i < T::AHEAD; i++)
            request(i - SWEEPS);
            /* In the thin tiles of a small grid, sweeps that only wait for their planes would be a
             * third of the work. */
#pragma unroll
        for (int i = 0; i < 2 * SWEEPS; i++)
            step(i - SWEEPS, i / 2);
        for (int start = 0; start < count; start += UNROLLED) {
#pragma unroll
            for (int z = start; z < start + UNROLLED; z++)
                StagedRows::store(staging.leaving, step(z + SWEEPS, SWEEPS).at[0],
                                  row_of(result_plane(z), origin),
                                  opaque(z < count ? delivered : 0));
        }
    }

    template <bool WALLS> __device__ void stream_planes(Boundaries &boundaries) const {
        Window w = {};
        Stage *stages = reinterpret_cast<Stage *>(&boundaries + 1);
        Plane coming = STAGES ? Plane{} : load(field_plane(-SWEEPS), WALLS), source = {};
#pragma unroll
        for (int z = -SWEEPS; z < STAGES - 1 - SWEEPS; z++)
            request(stages[z & (STAGES - 1)], field_plane(z), WALLS);
        for (int start = -SWEEPS; start < count + SWEEPS; start += UNROLLED) {
#pragma unroll
            for (int z = start; z < start + UNROLLED; z++) {
                Plane newest = coming;
                if constexpr (STAGES > 0) {
                    request(stages[(z - 1) & (STAGES - 1)], field_plane(z + STAGES - 1), WALLS);
                    newest = take(stages[z & (STAGES - 1)]);
                } else {
                    coming = load(field_plane(z + 1), WALLS);
                    prefetch(field_plane(z + T::AHEAD), WALLS);
                }
                if (SOURCES) take_source(w, source), source = load(source_plane(z), WALLS);
                store(result_plane(z - SWEEPS), advance<WALLS>(w, newest, z, SWEEPS, &boundaries),
                      opaque(unsigned(z - SWEEPS) < unsigned(count) ? delivered : 0));
                __syncthreads();
            }
        }
        if (STAGES) __pipeline_wait_prior(0);
    }

  public:
    static constexpr int SHARED_BYTES =
        IS_2D ? T::WARPS * sizeof(Staging) : sizeof(Boundaries) + STAGES * sizeof(Stage);
    bool touches_walls;

    __device__ Tile(const Task &task, int64_t number) : t(task) {
        int which = 0;
        while (which + 1 < t.box_count && number >= t.boxes[which + 1].first_tile)
            which++;
        const ar_range *box = t.boxes[which].box.along;
        const int across = t.boxes[which].across, down = t.boxes[which].down;
        number -= t.boxes[which].first_tile;
        const ar_storage &storage = t.subdomain.storage;
        const int width = int(t.subdomain.n[0]), height = int(t.subdomain.n[1]);
        const int left =
            int(box[0].begin) + int(number % across) * (T::WIDTH - 2 * SWEEPS) - SWEEPS;
        const int front = IS_2D
                              ? 0
                              : int(box[1].begin) +
                                    int(number / across % down) * (T::HEIGHT - 2 * SWEEPS) - SWEEPS;
        const int x = threadIdx.x % WARP * COLUMNS, y = IS_2D ? 0 : threadIdx.x / WARP * ROWS;
        const int first_moved = IS_2D ? x / COLUMNS : x;
        origin = int(ar_item_at(&storage, left + first_moved, front + y, storage.origin[2]));
#pragma unroll
        for (int i = 0; i < NODES; i++) {
            /* In 2-D a lane loads and stores other nodes than it relaxes. */
            const int tx = first_moved + i % COLUMNS * (IS_2D ? WARP : 1), ty = y + i / COLUMNS,
                      gx = left + tx, gy = front + ty, own = left + x + i % COLUMNS;
            inside |= (gx >= int(t.stored[0].begin) && gx < int(t.stored[0].end) &&
                       gy >= int(t.stored[1].begin) && gy < int(t.stored[1].end))
                      << i;
            moving |= (own > 0 && own < width - 1 && (IS_2D || (gy > 0 && gy < height - 1))) << i;
            delivered |=
                (gx < int(box[0].end) && tx >= SWEEPS && tx < T::WIDTH - SWEEPS &&
                 (IS_2D || (gy < int(box[1].end) && ty >= SWEEPS && ty < T::HEIGHT - SWEEPS)))
                << i;
        }
        const int64_t plane = box[2].begin + number / (int64_t(across) * down) * t.depth;
        first = plane - storage.origin[2];
        count = int(min(int64_t(t.depth), box[2].end - plane));
        lowest = int(max(-plane, int64_t(-SWEEPS - 1)));
        highest = int(min(t.subdomain.n[2] - 1 - plane, int64_t(count + SWEEPS)));
        const auto is_clear = [&](int axis, int begin, int size) {
            return begin > 0 && begin + size < t.subdomain.n[axis] &&
                   begin >= t.stored[axis].begin && begin + size <= t.stored[axis].end;
        };
        touches_walls = lowest >= -SWEEPS || highest < count + SWEEPS ||
                        !is_clear(0, left, T::WIDTH) || !(IS_2D || is_clear(1, front, T::HEIGHT));
    }

    template <bool WALLS> __device__ void stream(void *shared) const {
        if constexpr (IS_2D)
            stream_rows<WALLS>(static_cast<Staging *>(shared)[threadIdx.x / WARP]);
        else
            stream_planes<WALLS>(*static_cast<Boundaries *>(shared));
    }
};

template <bool IS_2D, bool SOURCES, bool DAMPED, int SWEEPS>
__global__ __launch_bounds__(
    Tiling<IS_2D, SOURCES>::WARPS *WARP,
    Tiling<IS_2D, SOURCES>::RESIDENT) void sweep_kernel(const __grid_constant__ Task task) {
    extern __shared__ __align__(16) char boundaries[];
    const int64_t number = IS_2D ? __shfl_sync(ALL_LANES, thread_index() / WARP, 0) : blockIdx.x;
    if (number >= task.tiles) return;
    const Tile<IS_2D, SOURCES, DAMPED, SWEEPS> tile(task, number);
    if (tile.touches_walls)
        tile.template stream<true>(boundaries);
    else
        tile.template stream<false>(boundaries);
}

} // namespace
