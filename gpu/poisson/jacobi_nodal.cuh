/* Jacobi sweeps blocked in time, for an operator that varies from node to node.
 *
 * A tile streams along axis 2, as in jacobi_uniform.cuh, and each plane's stencils travel through
 * the sweeps with it. A warp holds one row of it. Away from the faces the tables are constant, and
 * neighbours in a row or a column share an edge's conductance. Nodes near a face are left to
 * jacobi_tiles.cuh. */
#pragma once

#include "gpu/grid/division.cuh"
#include "gpu/poisson/jacobi_tiles.cuh"

namespace {

/* A shift, or a source that varies, takes registers, and so sweeps. */
bool is_loaded(const ar_jacobi &j) {
    return j.sources.own || j.a.shift != 0;
}

constexpr __host__ __device__ int nodal_sweeps(bool is_2d, bool loaded) {
    return !is_2d ? 2 : loaded ? 4 : 6;
}

constexpr __host__ __device__ int nodal_warps(bool is_2d) {
    return is_2d ? 1 : 16;
}

/* It reads only the rank's own planes. */
struct NodalTask {
    ar_jacobi j;
    const real *in;
    real *out;
    ar_box box;
    int across, down, depth; /* tiles on axes 0 and 1, and the planes that each delivers */
};

/* Without VARYING there are no coefficients, and the mask alone varies. */
template <bool IS_2D, bool VARYING, bool LOADED> class NodalTile {
    static constexpr int SWEEPS = nodal_sweeps(IS_2D, LOADED), WARPS = nodal_warps(IS_2D);
    static constexpr int COLUMNS = 2, AHEAD = IS_2D ? 6 : 2;
    using Row = Pack<real, COLUMNS>;
    using Masks = Pack<int, COLUMNS>;

    /* What a step reads of its newest plane, and then of the one before. */
    struct Inputs {
        Row u, along;
        Masks mask;
        Row across, source, shift;
        Row down[3]; /* of the row before, the row itself, and the next */
        Masks beside[2];
    };

    struct Stencils {
        real edges[COLUMNS + 1], beside[2][COLUMNS], upper[COLUMNS]; /* conductances */
        real reaction[COLUMNS], inflow[COLUMNS], relaxation[COLUMNS];
    };

    const NodalTask &t;
    const ar_operator &a;
    int64_t origin; /* of the thread's first node in the first plane that is read */
    int planes;     /* that are read */
    int beside[2];  /* offsets to the neighbouring rows, or 0 beyond the tile's needs */
    bool delivers[COLUMNS];
    real conductance[3], volume; /* of any node away from the faces, for a coefficient of 1 */

    __device__ static Row read(const void *array, int64_t at, real otherwise) {
        const real *first = static_cast<const real *>(array) + at;
        return {array ? __ldg(first) : otherwise, array ? __ldg(first + 1) : otherwise};
    }

    __device__ Masks read_masks(int64_t at) const {
        return {__ldg(a.fixed + at), __ldg(a.fixed + at + 1)};
    }

    __device__ const void *coefficients(int axis) const {
        return VARYING ? a.coefficients[axis].own : nullptr;
    }

    __device__ Inputs load(int64_t newest, int64_t before) const {
        const void *sources = LOADED ? t.j.sources.own : nullptr;
        Inputs in = {read(t.in, newest, 0),
                     read(coefficients(2), newest, 1),
                     read_masks(newest),
                     read(coefficients(0), before, 1),
                     read(sources, before, real(t.j.source_term.constant)),
                     read(LOADED ? a.shifts.own : nullptr, before, 1)};
        if constexpr (!IS_2D) {
            in.down[1] = read(coefficients(1), before, 1);
#pragma unroll
            for (int side = 0; side < 2; side++) {
                in.down[2 * side] = read(coefficients(1), before + beside[side], 1);
                in.beside[side] = read_masks(before + beside[side]);
            }
        }
        const int64_t ahead = newest + AHEAD * a.subdomain.storage.plane;
        prefetch_to_l2(t.in + ahead), prefetch_to_l2(a.fixed + ahead);
        if (coefficients(2)) prefetch_to_l2(static_cast<const real *>(coefficients(2)) + ahead);
        if (sources) prefetch_to_l2(static_cast<const real *>(sources) + ahead);
        return in;
    }

    /* One end of an edge for each column. */
    struct Ends {
        Row coefficient;
        Masks mask;
    };

    __device__ void find_conductances(int axis, Ends near, Ends far, real *conductances) const {
        const real scale = coefficients(axis) ? real(a.coefficient_scale) : 1;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            const ar_fraction mean =
                ar_edge_coefficient(scale * near.coefficient.item[c], near.mask.item[c],
                                    scale * far.coefficient.item[c], far.mask.item[c]);
            conductances[c] = conductance[axis] * (VARYING ? moderate_quotient(mean) : 1);
        }
    }

    template <typename T> __device__ static Pack<T, COLUMNS> to_the_east(Pack<T, COLUMNS> row) {
        return {row.item[1], __shfl_down_sync(ALL_LANES, row.item[0], 1)};
    }

    /* For the plane before the newest, with the bits of ar_stencil_at. */
    __device__ Stencils make_stencils(const Inputs &own, const Inputs &newest,
                                      const Stencils &below) const {
        Stencils r = {};
        find_conductances(0, {newest.across, own.mask},
                          {to_the_east(newest.across), to_the_east(own.mask)}, r.edges + 1);
#pragma unroll
        for (int side = 0; !IS_2D && side < 2; side++)
            find_conductances(1, {newest.down[1], own.mask},
                              {newest.down[2 * side], newest.beside[side]}, r.beside[side]);
        find_conductances(2, {own.along, own.mask}, {newest.along, newest.mask}, r.upper);
        r.edges[0] = VARYING ? __shfl_up_sync(ALL_LANES, r.edges[COLUMNS], 1) : conductance[0];
        const ar_source_term &source = t.j.source_term;
        real diagonals[COLUMNS];
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            r.reaction[c] = LOADED ? volume * (real(a.shift) * newest.shift.item[c]) : 0;
            r.inflow[c] =
                (newest.source.item[c] - real(source.shift)) * real(source.factor) * volume + 0;
            const ar_couplings couplings = {
                {r.edges[c], r.beside[0][c], (VARYING ? below : r).upper[c]},
                {r.edges[c + 1], r.beside[1][c], r.upper[c]},
                r.reaction[c]};
            diagonals[c] = own.mask.item[c] == AR_FREE_NODE ? ar_diagonal(&couplings, IS_2D) : 0;
        }
        find_relaxations(real(t.j.omega), diagonals, r.relaxation);
        return r;
    }

    /* `stencils` begins with the plane's own. Without LOADED, any has the same inflow. Neighbours
     * share their differences: `rise` comes from the plane below, and is replaced by that to the
     * next. */
    __device__ Row relax(const Stencils *stencils, const Stencils &newest, Row &rise, Row u,
                         Row above, Row south, Row north) const {
        const Stencils &r = VARYING ? stencils[0] : newest, &loads = LOADED ? stencils[0] : newest;
        const real steps[] = {u.item[0] - __shfl_up_sync(ALL_LANES, u.item[1], 1),
                              u.item[1] - u.item[0],
                              __shfl_down_sync(ALL_LANES, u.item[0], 1) - u.item[1]};
        Row next;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            const ar_stencil stencil = {{r.edges[c], r.edges[c + 1], r.beside[0][c], r.beside[1][c],
                                         (VARYING ? stencils[1] : newest).upper[c], r.upper[c]},
                                        loads.reaction[c],
                                        loads.inflow[c],
                                        stencils[0].relaxation[c]};
            const real own = u.item[c], to_above = above.item[c] - own;
            const real excess[] = {
                steps[c],     -steps[c + 1], own - south.item[c], own - north.item[c],
                rise.item[c], -to_above};
            rise.item[c] = to_above;
            next.item[c] = ar_apply_stencil(&stencil, own, excess, LOADED, IS_2D);
        }
        return next;
    }

  public:
    static constexpr int WIDTH = WARP * COLUMNS - 2 * SWEEPS,
                         HEIGHT = IS_2D ? 1 : WARPS - 2 * SWEEPS;
    static constexpr int LEAD_IN = 2 * SWEEPS;
    /* [turn][sweep][warp, with a spare at each end][lane] */
    using Rows = Row[2][SWEEPS][WARPS + 2][WARP];

    __device__ NodalTile(const NodalTask &task, unsigned number) : t(task), a(task.j.a) {
        const ar_range *box = t.box.along;
        const ar_storage &storage = a.subdomain.storage;
        const int x = threadIdx.x % WARP * COLUMNS - SWEEPS,
                  y = IS_2D ? 0 : int(threadIdx.x / WARP) - SWEEPS;
        const int64_t column = box[0].begin + number % t.across * WIDTH + x,
                      row = box[1].begin + number / t.across % t.down * HEIGHT + y,
                      plane = box[2].begin + int64_t(number / t.across / t.down) * t.depth,
                      last_row = IS_2D ? 0 : box[1].end + SWEEPS - 1;
        origin = ar_item_at(&storage, min(column, box[0].end + SWEEPS - 1), min(row, last_row),
                            plane - SWEEPS);
        planes = int(min(int64_t(t.depth), box[2].end - plane)) + LEAD_IN;
        beside[0] = y > -SWEEPS ? -int(storage.row) : 0;
        beside[1] = row < last_row ? int(storage.row) : 0;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            delivers[c] = unsigned(x + c) < WIDTH && column + c < box[0].end &&
                          unsigned(y) < HEIGHT && row < box[1].end;
        const ar_site site = ar_site_at(&a.subdomain, box[0].begin, box[1].begin, box[2].begin);
        const ar_couplings c = ar_couplings_at(&a, &site, AR_SEPARABLE, IS_2D);
#pragma unroll
        for (int axis = 0; axis < 3; axis++)
            conductance[axis] = c.upper[axis];
        volume = ar_free_volume(&a, &c, &site);
    }

    __device__ void stream(Rows &rows) const {
        const int warp = threadIdx.x / WARP + 1, lane = threadIdx.x % WARP;
        const int64_t pitch = a.subdomain.storage.plane;
        Stencils stencils[SWEEPS + 1] = {};
        Row rises[SWEEPS] = {}, centre[SWEEPS] = {};
        int64_t at = origin;
        Inputs newest = load(at, at), coming = newest;
        real *out = t.out + origin - SWEEPS * pitch;
        for (int start = 0; start < planes; start += SWEEPS) {
#pragma unroll
            for (int step = 0; step < SWEEPS; step++, out += pitch) {
                const int plane = start + step;
                const Inputs own = newest;
                /* In 3-D there are no registers for a plane that is on its way. */
                const int64_t before = at;
                if (plane + IS_2D < planes && plane + IS_2D > 0) at += pitch;
                newest = IS_2D ? coming : load(at, before);
                if (IS_2D) coming = load(at, before);
#pragma unroll
                for (int sweep = SWEEPS; sweep > 0; sweep--)
                    stencils[sweep] = stencils[sweep - 1];
                stencils[0] = make_stencils(own, newest, stencils[1]);

                Row above = newest.u;
                if (!IS_2D) __syncthreads();
#pragma unroll
                for (int sweep = 0; sweep < SWEEPS; sweep++) {
                    Row south = {}, north = {};
                    if constexpr (!IS_2D) {
                        south = rows[step % 2][sweep][warp - 1][lane];
                        north = rows[step % 2][sweep][warp + 1][lane];
                        rows[1 - step % 2][sweep][warp][lane] = above;
                    }
                    const Row next = relax(stencils + sweep, stencils[0], rises[sweep],
                                           centre[sweep], above, south, north);
                    centre[sweep] = above, above = next;
                }
#pragma unroll
                for (int c = 0; c < COLUMNS; c++)
                    if (delivers[c] && plane >= LEAD_IN && plane < planes) out[c] = above.item[c];
            }
        }
    }
};

template <typename Tile, int THREADS>
__global__ __launch_bounds__(THREADS) void nodal_kernel(const __grid_constant__ NodalTask task) {
    extern __shared__ __align__(16) char nodal_rows[];
    Tile(task, blockIdx.x).stream(*reinterpret_cast<typename Tile::Rows *>(nodal_rows));
}

/* Tiles fill the device a whole number of times, and are not much deeper than DEEP. */
template <bool IS_2D, bool VARYING, bool LOADED>
void stream_nodal(ar_device *device, NodalTask task) {
    using Tile = NodalTile<IS_2D, VARYING, LOADED>;
    constexpr int DEEP = IS_2D ? 1024 : 64, THREADS = nodal_warps(IS_2D) * WARP;
    constexpr int BYTES = IS_2D ? 0 : sizeof(typename Tile::Rows);
    const auto kernel = nodal_kernel<Tile, THREADS>;
    task.across = int(ar_ceil_div(ar_length(task.box.along[0]), Tile::WIDTH));
    task.down = int(ar_ceil_div(ar_length(task.box.along[1]), Tile::HEIGHT));
    const int64_t planes = ar_length(task.box.along[2]), layer = int64_t(task.across) * task.down,
                  at_once = resident_blocks(device, kernel, THREADS, BYTES),
                  waves = ar_ceil_div(layer * planes, at_once * DEEP);
    task.depth =
        int(ar_max(ar_ceil_div(planes, ar_max(waves * at_once / layer, 1)), Tile::LEAD_IN));
    launch(device, kernel, {unsigned(layer * ar_ceil_div(planes, task.depth)), THREADS, BYTES},
           task);
}

/* A small or narrow box is not worth the launches for its boundary layer. */
void sweep_any(ar_device *device, const ar_jacobi *j, const void *in, void *out, ar_box box,
               int count) {
    constexpr int64_t FEWEST_NODES = 1 << 16, NARROWEST = 16;
    const ar_subdomain &sub = j->subdomain;
    const bool is_2d = sub.n[1] == 1;
    const ar_range planes = ar_common_range({1, sub.n[2] - 1}, sub.own.along[2]);
    const int64_t rows = is_2d ? 0 : count + 1;
    const ar_box_parts parts = ar_split_around(box, {{{count + 1, sub.n[0] - count - 1},
                                                      {rows, sub.n[1] - rows},
                                                      {planes.begin + count, planes.end - count}}});
    if (j->a.form != AR_NODAL || count != nodal_sweeps(is_2d, is_loaded(*j)) ||
        ar_box_nodes(parts.interior) < FEWEST_NODES ||
        ar_length(parts.interior.along[0]) < NARROWEST)
        return sweep_tiles(device, j, in, out, &box, 1, count);
    const bool varying = ar_has_coefficients(&j->a);
    with_constant<0, 1, 2, 3, 4, 5, 6, 7>(4 * is_2d + 2 * varying + is_loaded(*j), [&](auto kind) {
        stream_nodal<(kind() & 4) != 0, (kind() & 2) != 0, (kind() & 1) != 0>(
            device, {*j, static_cast<const real *>(in), static_cast<real *>(out), parts.interior});
    });
    sweep_tiles(device, j, in, out, parts.shell, parts.shell_count, count);
}

} // namespace
