/* Two steps of multigrid on a 3-D level, with a transfer along axis 2, in one trip to memory.
 *
 * A block streams a tile along axis 2. The first step follows one plane behind the loads, and the
 * second one plane behind that. A thread holds a few rows of one column in registers, and the other
 * columns come through shared memory. Each step spoils one node at the tile's edges, so tiles
 * overlap. Nodes beyond the grid or its ghosts read as the nearest within, and are never used. */
#include "gpu/base/kernels.cuh"

#include "gpu/grid/division.cuh"
#include "multigrid/fused.h"

namespace {

constexpr int WIDTH = 64, ROWS = 4, HALO = 2;

enum { CORRECTS = 1, SUMS = 2, RESTRICTS = 4 };

struct Task {
    ar_fused_smoothing pair;
    unsigned across, down; /* tiles on axes 0 and 1 */
    int depth;             /* the planes that each delivers */
};

template <ar_operator_form FORM, int DUTIES> class Tile {
    static constexpr int BEYOND = DUTIES == RESTRICTS; /* restriction reads a plane further */

    /* A step's input in three planes. */
    struct Column {
        float below[ROWS], centre[ROWS], above[ROWS];

        __device__ void advance() {
#pragma unroll
            for (int k = 0; k < ROWS; k++)
                below[k] = centre[k], centre[k] = above[k];
        }

        /* At a wall, a node stands in for the neighbour that it lacks. */
        __device__ void mirror(int plane, int64_t count) {
            if (__builtin_expect(plane > 0 && plane < int(count) - 1, true)) return;
#pragma unroll
            for (int k = 0; k < ROWS; k++) {
                if (plane == 0) below[k] = centre[k];
                if (plane > 0) above[k] = centre[k];
            }
        }
    };

    /* What else a step needs. Separable couplings serve both steps, and stored ones move on. */
    struct Stencils {
        ar_couplings c[ROWS];
        float b[ROWS], relaxations[ROWS];
    };

  public:
    /* A stored operator is bound by its loads, of which a taller tile wastes fewer. */
    static constexpr int THREADS = FORM == AR_STORED ? 512 : 256, HEIGHT = THREADS / WIDTH * ROWS;
    static constexpr int RESIDENT = 512 / THREADS; /* blocks on a multiprocessor */
    static constexpr bool SUMMING = DUTIES & SUMS;
    using Plane = float[HEIGHT][WIDTH];

  private:
    const ar_fused_smoothing &s;
    const ar_subdomain &sub;
    const int x = threadIdx.x % WIDTH, y = threadIdx.x / WIDTH * ROWS; /* the thread's first node */
    int column, top, last_row;          /* `top` is the global index of row y */
    int west, east, south, north;       /* the tile's columns and rows around the thread's nodes */
    int begin, end;                     /* of the planes that it delivers */
    int lowest, highest;                /* the planes that may be read */
    unsigned offsets[ROWS];             /* of the thread's nodes within a plane */
    unsigned delivers = 0;              /* a bit for each row */
    Stencils stencils[2] = {};          /* by step */
    int equal_begin = 0, equal_end = 0; /* the planes that have the separable couplings */

    __device__ int row(int k) const {
        return min(max(top + k, 0), last_row);
    }

    __device__ int readable(int plane) const {
        return min(max(plane, lowest), highest);
    }

    __device__ bool crosses_wall() const {
        return top < 0 || top + ROWS > last_row + 1;
    }

    /* Where a field's plane begins. Hidden from the optimiser, it leaves a node one addition. */
    template <typename T>
    __device__ static T *in_plane(T *field, const ar_subdomain &level, int64_t plane) {
        T *start = field + (plane - level.storage.origin[2]) * level.storage.plane;
        asm("" : "+l"(start));
        return start;
    }

    __device__ ar_interpolation weights_at(int k, int plane) const {
        const auto *all = reinterpret_cast<const float2 *>(s.transfer.weights);
        const float2 pair = __ldg(
            FORM == AR_STORED ? in_plane(all, s.transfer.coarse, plane) + offsets[k] : all + plane);
        return {pair.x, pair.y};
    }

    __device__ void load_x(int plane, float *u) const {
        const ar_subdomain &coarse = s.transfer.coarse;
        const int doubled = int(ar_doubled_index(s.transfer.kept, plane)),
                  next = min((doubled + 1) >> 1, int(coarse.n[2]) - 1);
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            u[k] = __ldg(in_plane(s.x, sub, plane) + offsets[k]);
            if (DUTIES & CORRECTS)
                u[k] += ar_interpolated(
                    weights_at(k, doubled >> 1), doubled & 1,
                    __ldg(in_plane(s.correction, coarse, doubled >> 1) + offsets[k]),
                    __ldg(in_plane(s.correction, coarse, next) + offsets[k]));
        }
    }

    /* Neighbours share the edge between them, and so a register. */
    __device__ void load_stencils(int plane) {
        const Stencils below = stencils[0];
        Stencils &r = stencils[0];
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            const auto load = [&](const float *field, int shift = 0) {
                return __ldg(in_plane(field, sub, plane) + offsets[k] + shift);
            };
            stencils[1].b[k] = below.b[k], r.b[k] = load(s.b);
            if (FORM == AR_SEPARABLE) continue;
            float *const *edges = s.a.face_coefficients;
            stencils[1].c[k] = below.c[k], stencils[1].relaxations[k] = below.relaxations[k];
            r.c[k] = {{west < x ? load(edges[0], -1) : 0,
                       !k && south < y ? load(edges[1], -int(sub.storage.row)) : 0},
                      {load(edges[0]), load(edges[1]), load(edges[2])},
                      load(s.a.reaction[0]),
                      .free = true};
        }
    }

    /* A separable operator has too few loads to keep the memory busy. A lane asks for one row. */
    __device__ void prefetch(int plane) const {
        const unsigned offset = offsets[0] + (row(x % ROWS) - row(0)) * unsigned(sub.storage.row);
        prefetch_to_l2(in_plane(s.x, sub, plane) + offset);
        prefetch_to_l2(in_plane(s.b, sub, max(plane - 1, lowest)) + offset);
        const int doubled = int(ar_doubled_index(s.transfer.kept, plane));
        if (DUTIES & CORRECTS && doubled & 1)
            prefetch_to_l2(in_plane(s.correction, s.transfer.coarse, (doubled + 1) >> 1) + offset);
    }

    /* Fills in the shared edges. Those that would lead through a wall conduct nothing. */
    __device__ void complete_stored_stencils(int plane) {
        ar_couplings *c = stencils[0].c, *below = stencils[1].c;
        if (__builtin_expect(plane == 0 || top < 0, false))
#pragma unroll
            for (int k = 0; k < ROWS; k++) {
                if (plane == 0) below[k].upper[2] = 0;
                if (top + k < 0) c[k].upper[1] = 0;
            }
        float diagonals[ROWS];
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            if (k) c[k].lower[1] = c[max(k - 1, 0)].upper[1];
            c[k].lower[2] = below[k].upper[2];
            diagonals[k] = ar_diagonal(&c[k], false);
        }
        find_relaxations(1, diagonals, stencils[0].relaxations);
    }

    __device__ void look_up_couplings(int plane) {
        if (__builtin_expect(plane >= equal_begin && plane < equal_end, true)) return;
        equal_begin = plane, equal_end = plane + int(ar_equal_run(&s.a, 2, plane));
        float diagonals[ROWS];
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            int i = column, j = row(k);
            asm volatile("" : "+r"(i), "+r"(j)); /* or the tables' addresses stay in registers */
            const ar_site site = ar_fused_site(&sub, i, j, plane);
            stencils[0].c[k] = ar_couplings_at(&s.a, &site, FORM, false);
            diagonals[k] = ar_diagonal(&stencils[0].c[k], false);
        }
#pragma unroll
        for (int i = 0; i < 2 - BEYOND; i++)
            find_relaxations(s.weights[i], diagonals, stencils[i].relaxations);
    }

    template <int NUMBER, ar_step STEP>
    __device__ void step(int plane, const Column &u, const Plane &beside, float *out) {
        if (FORM == AR_SEPARABLE) look_up_couplings(readable(plane));
        const Stencils &r = stencils[NUMBER];
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            const float star[] = {u.centre[k],
                                  beside[y + k][west],
                                  beside[y + k][east],
                                  u.below[k],
                                  u.above[k],
                                  k ? u.centre[max(k - 1, 0)] : beside[south][x],
                                  k + 1 < ROWS ? u.centre[min(k + 1, ROWS - 1)] : beside[north][x]};
            out[k] = ar_star_step(FORM == AR_STORED ? &r.c[k] : &stencils[0].c[k],
                                  FORM == AR_STORED ? s.weights[NUMBER] * r.relaxations[k]
                                                    : r.relaxations[k],
                                  STEP, star, r.b[k], false);
        }
    }

    /* What was loaded beyond a wall is a copy of the node at it, and must be so after a step. */
    __device__ void mirror_rows(float *u) const {
        if (__builtin_expect(!crosses_wall(), true)) return;
#pragma unroll
        for (int k = 0; k + 1 < ROWS; k++) {
            if (top + k == -1) u[k] = u[k + 1];
            if (top + k == last_row) u[k + 1] = u[k];
        }
    }

    __device__ void deliver(int plane, const float *u, BlockSum &sum) const {
        const unsigned wanted = plane >= begin && plane < end ? delivers : 0;
#pragma unroll
        for (int k = 0; k < ROWS; k++)
            if (wanted >> k & 1) __stwb(in_plane(s.out, sub, plane) + offsets[k], u[k]);
#pragma unroll
        for (int k = 0; SUMMING && k < ROWS; k++)
            sum.add(wanted >> k & 1 ? double(u[k]) * stencils[1].b[k] : 0);
    }

    __device__ void restrict_from(int plane, Column &defect) const {
        const int doubled = int(ar_doubled_index(s.transfer.kept, plane)), own = doubled >> 1;
        if (plane < begin || plane >= end || doubled & 1) return;
        defect.mirror(plane, sub.n[2]);
        float restricted[ROWS];
#pragma unroll
        for (int k = 0; k < ROWS; k++)
            restricted[k] = ar_restriction(
                {weights_at(k, max(own - 1, 0)).after * float(own > 0), weights_at(k, own).before},
                defect.below[k], defect.centre[k], defect.above[k]);
#pragma unroll
        for (int k = 0; k < ROWS; k++)
            if (delivers >> k & 1)
                __stwb(in_plane(s.restricted, s.transfer.coarse, own) + offsets[k], restricted[k]);
    }

  public:
    __device__ Tile(const Task &t, unsigned number) : s(t.pair), sub(s.a.subdomain) {
        const ar_range *box = s.box.along;
        const int i = int(box[0].begin) + number % t.across * (WIDTH - 2 * HALO) - HALO + x;
        column = min(max(i, 0), int(min(box[0].end + HALO, sub.n[0])) - 1);
        top = int(box[1].begin) + number / t.across % t.down * (HEIGHT - 2 * HALO) - HALO + y;
        last_row = int(min(box[1].end + HALO, sub.n[1])) - 1;
        west = x - (x > 0 && column > 0), east = x + (x < WIDTH - 1 && column < sub.n[0] - 1);
        south = y - (y > 0 && top > 0 && top <= last_row);
        north = y + ROWS - (y + ROWS == HEIGHT || top + ROWS > last_row);
        begin = int(box[2].begin) + number / t.across / t.down * t.depth;
        end = min(begin + t.depth, int(box[2].end));
        lowest = max(begin - HALO - BEYOND, 0);
        highest = min(end + HALO + BEYOND, int(sub.n[2])) - 1;
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            offsets[k] = unsigned(ar_item_at(&sub.storage, column, row(k), sub.storage.origin[2]));
            delivers |= unsigned(x >= HALO && x < WIDTH - HALO && i < box[0].end && y + k >= HALO &&
                                 y + k < HEIGHT - HALO && top + k < box[1].end)
                        << k;
        }
    }

    /* `planes` is by turn and by step. The turns alternate, so one barrier a plane is enough. */
    __device__ void stream(Plane (*planes)[2], BlockSum &sum) {
        Column loaded = {}, swept = {}, last = {};
        for (int first = begin - HALO - BEYOND; first < end + HALO + BEYOND; first += 2) {
#pragma unroll
            for (int turn = 0; turn < 2; turn++) {
                const int plane = first + turn;
                loaded.advance(), swept.advance(), last.advance();
                load_x(readable(plane), loaded.above);
                load_stencils(readable(plane - 1));
                if (FORM == AR_SEPARABLE) prefetch(readable(plane + 1));
                __syncthreads();
                if (FORM == AR_STORED) complete_stored_stencils(plane - 1);
                step<0, AR_SMOOTH>(plane - 1, loaded, planes[turn][0], swept.above);
                mirror_rows(swept.above);
                swept.mirror(plane - 2, sub.n[2]);
                step<1, BEYOND ? AR_DEFECT : AR_SMOOTH>(plane - 2, swept, planes[turn][1],
                                                        last.above);
#pragma unroll
                for (int k = 0; k < ROWS; k++) {
                    planes[!turn][0][y + k][x] = loaded.above[k];
                    planes[!turn][1][y + k][x] = swept.above[k];
                }
                deliver(plane - 2, BEYOND ? swept.centre : last.above, sum);
                if (BEYOND) restrict_from(plane - 3, last);
            }
        }
    }
};

template <typename T>
__global__ __launch_bounds__(T::THREADS,
                             T::RESIDENT) void pair_kernel(const __grid_constant__ Task t) {
    __shared__ typename T::Plane planes[2][2];
    __shared__ ar_sum limbs;
    BlockSum sum(&limbs);
    T(t, blockIdx.x).stream(planes, sum);
    if (T::SUMMING) sum.finish(t.pair.product);
}

/* Tiles fill the device a whole number of times, and are not much deeper than DEEP. */
template <typename T> void launch_tiles(ar_device *device, Task t) {
    constexpr int DEEP = 128;
    const ar_range *box = t.pair.box.along;
    t.across = unsigned(ar_ceil_div(ar_length(box[0]), WIDTH - 2 * HALO));
    t.down = unsigned(ar_ceil_div(ar_length(box[1]), T::HEIGHT - 2 * HALO));
    const int64_t planes = ar_length(box[2]), layer = int64_t(t.across) * t.down,
                  at_once = resident_blocks(device, pair_kernel<T>, T::THREADS),
                  waves = ar_ceil_div(layer * planes, at_once * DEEP);
    t.depth = int(ar_ceil_div(planes, ar_max(waves * at_once / layer, 1)));
    launch(device, pair_kernel<T>, {unsigned(layer * ar_ceil_div(planes, t.depth)), T::THREADS}, t);
}

} // namespace

void AR_VARIANT(ar_fused_smoothing)(ar_device *device, const ar_fused_smoothing *pair) {
    const int duties = (pair->correction ? CORRECTS : 0) | (pair->product ? SUMS : 0) |
                       (pair->restricted ? RESTRICTS : 0);
    with_constant<0, CORRECTS, SUMS, CORRECTS | SUMS, RESTRICTS>(duties, [&](auto kind) {
        pair->a.form == AR_STORED ? launch_tiles<Tile<AR_STORED, kind>>(device, {*pair})
                                  : launch_tiles<Tile<AR_SEPARABLE, kind>>(device, {*pair});
    });
}
