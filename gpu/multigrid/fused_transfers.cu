/* Fused restriction and prolongation: a 2-D level's sweeps and transfers in one trip to memory.
 *
 * A block takes a tile, and each thread holds part of one column in registers. The other columns
 * come through shared memory. Every step spoils one more node at the tile's edges, so tiles
 * overlap. Nodes beyond the grid or its ghosts read as the nearest within, and are never used. */
#include "gpu/base/kernels.cuh"

#include "gpu/grid/division.cuh"
#include "multigrid/fused.h"

namespace {

constexpr int WIDTH = 64, STACKED = BLOCK / WIDTH;

/* A stored operator's couplings leave registers for fewer rows and blocks. */
template <ar_operator_form FORM> struct Layout {
    static constexpr int ROWS = FORM == AR_STORED ? 12 : 16, HEIGHT = ROWS * STACKED;
    static constexpr int RESIDENT = FORM == AR_STORED ? 2 : 3; /* blocks on a multiprocessor */

    static __device__ int sweeps(const ar_fused_transfer &s) {
        return FORM == AR_STORED ? s.sweeps : 2;
    }
};

/* Two buffers take turns, so that one barrier a step is enough. */
template <ar_operator_form FORM> struct Buffers {
    using Buffer = float[Layout<FORM>::HEIGHT][WIDTH];
    Buffer *both;
    int turn = 0;

    __device__ Buffer &next() {
        return both[turn ^= 1];
    }
};

/* Where a tile lies in the whole grid. */
template <ar_operator_form FORM> struct Corner {
    static constexpr int HEIGHT = Layout<FORM>::HEIGHT;
    int halo;
    int64_t left, top;

    static __host__ __device__ unsigned covering(ar_range range, int side, int halo) {
        return unsigned(range.end - range.begin + side - 2 * halo - 1) / unsigned(side - 2 * halo);
    }

    static __host__ __device__ unsigned count(const ar_box &box, int halo) {
        return covering(box.along[0], WIDTH, halo) * covering(box.along[2], HEIGHT, halo);
    }

    __device__ Corner(const ar_box &box, int halo, unsigned number) : halo(halo) {
        const unsigned across = covering(box.along[0], WIDTH, halo);
        left = box.along[0].begin + int64_t(number % across) * (WIDTH - 2 * halo) - halo;
        top = box.along[2].begin + int64_t(number / across) * (HEIGHT - 2 * halo) - halo;
    }

    /* Whether all the tile's rows exist and have the same tables, as nearly every tile's do. */
    __device__ bool is_uniform(const ar_fused_transfer &s) const {
        return top > 0 && top + HEIGHT < s.a.subdomain.n[2] &&
               top + HEIGHT - halo <= s.box.along[2].end &&
               (FORM == AR_STORED || ar_equal_run(&s.a, 2, top) >= HEIGHT);
    }
};

template <ar_operator_form FORM, bool UNIFORM> class Tile {
    static constexpr int ROWS = Layout<FORM>::ROWS, HEIGHT = Layout<FORM>::HEIGHT;
    using Buffer = typename Buffers<FORM>::Buffer;

    const ar_fused_transfer &s;
    const ar_subdomain &subdomain;
    Buffers<FORM> &buffers;
    const int x = threadIdx.x % WIDTH, y = threadIdx.x / WIDTH * ROWS; /* the thread's first node */
    const int halo;
    const int64_t left, top, column;
    int lowest = 0, highest = HEIGHT - 1; /* the tile's rows that may be read */
    int right, bottom = HEIGHT - halo;    /* the ends of what it delivers */
    float u[ROWS] = {}, b[ROWS];
    ar_couplings stored[ROWS];
    float unit_relaxations[ROWS]; /* of the stored operator, for a weight of 1 */

    __device__ int readable_row(int k) const {
        return UNIFORM ? y + k : min(max(y + k, lowest), highest);
    }

    /* Calls body(k, the site of the thread's kth node). */
    template <typename Body> __device__ void walk(Body body) const {
        ar_site site = ar_fused_site(&subdomain, column, 0, top + readable_row(0));
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            body(k, site);
            site.at += readable_row(k + 1) > readable_row(k) ? subdomain.storage.plane : 0;
        }
    }

    /* A node shares an edge, and so a register, with the one before it. */
    __device__ ar_couplings couplings(int k) const {
        const ar_site site = ar_fused_site(&subdomain, column, 0, top + readable_row(k));
        if (FORM == AR_SEPARABLE) return ar_couplings_at(&s.a, &site, FORM, true);
        ar_couplings c = stored[k];
        if (k) c.lower[2] = UNIFORM || site.plane > 0 ? stored[max(k - 1, 0)].upper[2] : 0;
        return c;
    }

    __device__ const Buffer &publish() {
        Buffer &buffer = buffers.next();
#pragma unroll
        for (int k = 0; k < ROWS; k++)
            buffer[y + k][x] = u[k];
        __syncthreads();
        return buffer;
    }

  public:
    __device__ Tile(const ar_fused_transfer &task, Buffers<FORM> &shared, Corner<FORM> corner)
        : s(task), subdomain(task.a.subdomain), buffers(shared), halo(corner.halo),
          left(corner.left), top(corner.top),
          column(
              min(max(left + x, int64_t(0)), min(s.box.along[0].end + halo, subdomain.n[0]) - 1)) {
        right = int(min(s.box.along[0].end - left, int64_t(WIDTH - halo)));
        if (!UNIFORM) {
            const int64_t end = s.box.along[2].end;
            lowest = int(max(-top, int64_t(0)));
            highest = int(min(min(end + halo, subdomain.n[2]) - top, int64_t(HEIGHT))) - 1;
            bottom = int(min(end - top, int64_t(bottom)));
        }
        walk([&](int k, const ar_site &site) {
            b[k] = __ldg(s.b + site.at);
            if (FORM == AR_STORED) stored[k] = ar_couplings_at(&s.a, &site, FORM, true);
        });
        if (s.x) walk([&](int k, const ar_site &site) { u[k] = __ldg(s.x + site.at); });
    }

    /* This comes after all loads, since none can be moved ahead of a division. */
    __device__ void divide_by_diagonals() {
        if constexpr (FORM == AR_STORED) {
            float diagonals[ROWS];
#pragma unroll
            for (int k = 0; k < ROWS; k++) {
                const ar_couplings c = couplings(k);
                diagonals[k] = ar_diagonal(&c, true);
            }
            find_relaxations(1, diagonals, unit_relaxations);
        }
    }

    template <ar_step STEP> __device__ void step(float weight) {
        const auto *buffer = STEP == AR_SMOOTH_FROM_ZERO ? *buffers.both : publish();
        const int west = x - (x > 0 && column > 0);
        const int east = x + (x < WIDTH - 1 && column < subdomain.n[0] - 1);
        ar_couplings c;
        float relaxation = 0, below = buffer[max(y - 1, 0)][x];
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            const int64_t row = top + readable_row(k);
            if (k == 0 || !UNIFORM || FORM == AR_STORED) {
                c = couplings(k);
                relaxation = FORM == AR_STORED ? weight * unit_relaxations[k]
                                               : ar_relaxation(weight, ar_diagonal(&c, true));
            }
            const float above =
                k + 1 < ROWS ? u[min(k + 1, ROWS - 1)] : buffer[min(y + ROWS, HEIGHT - 1)][x];
            const float star[AR_STAR] = {u[k], buffer[y + k][west], buffer[y + k][east],
                                         UNIFORM || row > 0 ? below : u[k],
                                         UNIFORM || row < subdomain.n[2] - 1 ? above : u[k]};
            below = u[k];
            u[k] = ar_star_step(&c, relaxation, STEP, star, b[k], true);
        }
    }

    /* Stores the delivered nodes, and calls also(value, right-hand side) on each. */
    template <typename Also> __device__ void deliver(Also also) const {
        if (x < halo || x >= right) return;
        walk([&](int k, const ar_site &site) {
            if (y + k >= halo && y + k < bottom) s.out[site.at] = u[k], also(u[k], b[k]);
        });
    }

    /* A lane takes a coarse column, and the warps share out the coarse rows. */
    __device__ void restrict_to_coarse() {
        constexpr int WARPS = BLOCK / WARP, TURNS = HEIGHT / 2 / WARPS;
        const Buffer &defect = publish();
        const ar_transfer &rows = s.transfers[0], &columns = s.transfers[1];
        const int64_t i = ar_coarse_before(columns.kept, left + halo) + threadIdx.x % WARP,
                      first = ar_coarse_before(rows.kept, top + halo) + threadIdx.x / WARP,
                      end = ar_coarse_before(rows.kept, top + bottom);
        if (i >= ar_coarse_before(columns.kept, left + right) || first >= end) return;
        const int64_t fine_column = ar_fine_index(columns.kept, i);
        const int middle = int(fine_column - left), west = middle - (fine_column > 0),
                  east = middle + (fine_column < subdomain.n[0] - 1);
        float restricted[TURNS];
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            const int64_t k = min(first + turn * WARPS, end - 1);
            const int row = int(ar_fine_index(rows.kept, k) - top);
            const auto halved = [&](int at) {
                return ar_restriction(ar_fused_weights_around(&rows, FORM, 2, left + at, 0, k),
                                      defect[max(row - 1, lowest)][at], defect[row][at],
                                      defect[min(row + 1, highest)][at]);
            };
            restricted[turn] = ar_restriction(ar_fused_weights_around(&columns, FORM, 0, i, 0, k),
                                              halved(west), halved(middle), halved(east));
        }
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++)
            if (const int64_t k = first + turn * WARPS; k < end)
                s.coarse[ar_item_at(&columns.coarse.storage, i, 0, k)] = restricted[turn];
    }

    /* The coarse rows around the tile are widened in shared memory, and interpolated from there. */
    __device__ void add_correction() {
        const ar_transfer &rows = s.transfers[0], &columns = s.transfers[1];
        const int64_t first = ar_doubled_index(rows.kept, top + lowest) >> 1;
        const int64_t past = (ar_doubled_index(rows.kept, top + highest) >> 1) + 1;
        const int last = int(min(past, rows.coarse.n[2] - 1) - first);
        const int64_t doubled_column = ar_doubled_index(columns.kept, column);
        const int64_t i = doubled_column >> 1, width = columns.coarse.storage.plane;
        const int between = doubled_column & 1, east = between && i < columns.coarse.n[0] - 1;
        const float *coarse = s.coarse + ar_item_at(&columns.coarse.storage, i, 0, first);
        Buffer &widened = buffers.next();
#pragma unroll
        for (int k = 0; k <= ROWS / 2; k++) {
            const int row = k * STACKED + y / ROWS;
            const float *at = coarse + min(row, last) * width;
            widened[row][x] = ar_interpolated(
                *ar_fused_weights_after(&columns, FORM, 0, i, 0, first + min(row, last)), between,
                __ldg(at), __ldg(at + east));
        }
        __syncthreads();
        const int shift = int(top - 2 * first);
        const int kept = int(min(max(rows.kept, top - 1), top + HEIGHT) - top);
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            const int doubled = shift + readable_row(k) + (readable_row(k) > kept);
            const int row = doubled >> 1, next = (doubled + 1) >> 1;
            u[k] += ar_interpolated(*ar_fused_weights_after(&rows, FORM, 2, column, 0, first + row),
                                    doubled & 1, widened[row][x],
                                    widened[UNIFORM ? next : min(next, last)][x]);
        }
    }
};

template <ar_operator_form FORM, bool UNIFORM>
__device__ void go_down(const ar_fused_transfer &s, Buffers<FORM> &buffers, Corner<FORM> corner) {
    Tile<FORM, UNIFORM> tile(s, buffers, corner);
    tile.divide_by_diagonals();
    if (!s.x) tile.template step<AR_SMOOTH_FROM_ZERO>(s.weights[0]);
#pragma unroll 1
    for (int i = 1; i < Layout<FORM>::sweeps(s); i++)
        tile.template step<AR_SMOOTH>(s.weights[i]);
    tile.deliver([](float, float) {});
    tile.template step<AR_DEFECT>(0);
    tile.restrict_to_coarse();
}

template <ar_operator_form FORM, bool UNIFORM>
__device__ void go_up(const ar_fused_transfer &s, Buffers<FORM> &buffers, Corner<FORM> corner,
                      BlockSum *sum) {
    Tile<FORM, UNIFORM> tile(s, buffers, corner);
    tile.add_correction();
    tile.divide_by_diagonals();
#pragma unroll 1
    for (int i = Layout<FORM>::sweeps(s) - 1; i > 0; i -= 2) {
        tile.template step<AR_SMOOTH>(s.weights[i]);
        tile.template step<AR_SMOOTH>(s.weights[i - 1]);
    }
    tile.deliver([&](float value, float b) {
        if (sum) sum->add(double(value) * b);
    });
}

template <ar_operator_form FORM>
__global__ __launch_bounds__(BLOCK, Layout<FORM>::RESIDENT) void down_kernel(
    const __grid_constant__ ar_fused_transfer s) {
    __shared__ float both[2][Layout<FORM>::HEIGHT][WIDTH];
    Buffers<FORM> buffers = {both};
    const int halo = Layout<FORM>::sweeps(s) + 1;
    for (unsigned i = blockIdx.x; i < Corner<FORM>::count(s.box, halo); i += gridDim.x) {
        const Corner<FORM> corner(s.box, halo, i);
        corner.is_uniform(s) ? go_down<FORM, true>(s, buffers, corner)
                             : go_down<FORM, false>(s, buffers, corner);
    }
}

template <ar_operator_form FORM, bool SUMS>
__global__ __launch_bounds__(BLOCK, Layout<FORM>::RESIDENT) void up_kernel(
    const __grid_constant__ ar_fused_transfer s, ar_sum *product) {
    __shared__ float both[2][Layout<FORM>::HEIGHT][WIDTH];
    __shared__ ar_sum limbs;
    Buffers<FORM> buffers = {both};
    BlockSum sum(&limbs), *wanted = SUMS ? &sum : nullptr;
    for (unsigned i = blockIdx.x; i < Corner<FORM>::count(s.box, Layout<FORM>::sweeps(s));
         i += gridDim.x) {
        const Corner<FORM> corner(s.box, Layout<FORM>::sweeps(s), i);
        corner.is_uniform(s) ? go_up<FORM, true>(s, buffers, corner, wanted)
                             : go_up<FORM, false>(s, buffers, corner, wanted);
    }
    if (SUMS) sum.finish(product);
}

} // namespace

void AR_VARIANT(ar_fused_restriction)(ar_device *device, const ar_fused_transfer *s) {
    with_constant<AR_SEPARABLE, AR_STORED>(s->a.form, [&](auto form) {
        constexpr auto FORM = ar_operator_form(form());
        launch_strided(device, down_kernel<FORM>, Corner<FORM>::count(s->box, s->sweeps + 1), BLOCK,
                       0, *s);
    });
}

void AR_VARIANT(ar_fused_prolongation)(ar_device *device, const ar_fused_transfer *s,
                                       ar_sum *product) {
    with_constant<AR_SEPARABLE, AR_STORED>(s->a.form, [&](auto form) {
        constexpr auto FORM = ar_operator_form(form());
        launch_strided(device, product ? up_kernel<FORM, true> : up_kernel<FORM, false>,
                       Corner<FORM>::count(s->box, s->sweeps), BLOCK, 0, *s, product);
    });
}
