/* How many Jacobi sweeps a block has, and how its tiles share out the grid and the device. */
#include "gpu/poisson/jacobi_nodal.cuh"
#include "gpu/poisson/jacobi_uniform.cuh"

namespace {

/* While halos travel, NCCL's kernel takes about one multiprocessor in this many. */
constexpr int LEFT_FOR_HALOS = 16;
constexpr int64_t DEEP_GRID = 384, LARGE_GRID = 1 << 27;

/* Numbers the tiles of all boxes, for tiles of this depth. */
int64_t lay_out_tiles(Task &task, int64_t depth) {
    task.depth = int(depth);
    task.tiles = 0;
    for (auto *b = task.boxes; b < task.boxes + task.box_count; b++) {
        b->first_tile = task.tiles;
        task.tiles += int64_t(b->across) * b->down * ar_ceil_div(ar_length(b->box.along[2]), depth);
    }
    return task.tiles;
}

/* Deep tiles repeat the least work, but there must be enough of them to fill the device, and a few
 * waves of them to even out those at the walls, which take one part in `evenness` longer. A tile
 * costs as much as `lead_in` planes before it delivers any. */
int64_t choose_depth(Task task, int64_t at_once, int lead_in, int evenness) {
    int64_t best = 1, least = INT64_MAX, depth = 1;
    for (int i = 0; i < task.box_count; i++)
        depth = std::clamp<int64_t>(ar_length(task.boxes[i].box.along[2]), depth, 1 << 20);
    for (int64_t waves = 1; waves <= 16; waves++) {
        for (int64_t too_thin = 0; too_thin + 1 < depth;) {
            const int64_t trial = (too_thin + depth) / 2;
            (lay_out_tiles(task, trial) <= waves * at_once ? depth : too_thin) = trial;
        }
        const int64_t cost =
            (evenness * ar_ceil_div(lay_out_tiles(task, depth), at_once) + 1) * (depth + lead_in);
        if (cost < least) least = cost, best = depth;
    }
    return best;
}

template <bool IS_2D, bool SOURCES, bool DAMPED, int SWEEPS>
void launch_sweeps(ar_device *device, Task task, ar_block_part part, int ghosts, ar_box plain) {
    using T = Tiling<IS_2D, SOURCES>;
    constexpr int THREADS = T::WARPS * WARP, IN_A_BLOCK = IS_2D ? T::WARPS : 1;
    constexpr int SHARED_BYTES = Tile<IS_2D, SOURCES, DAMPED, SWEEPS>::SHARED_BYTES;
    const auto kernel = sweep_kernel<IS_2D, SOURCES, DAMPED, SWEEPS>;
    const int64_t thickness[] = {T::WIDTH - 2 * SWEEPS, IS_2D ? 1 : T::HEIGHT - 2 * SWEEPS, ghosts};
    const ar_box_parts parts = ar_shell_and_interior(&task.subdomain, thickness);
    const ar_box *boxes = part == AR_SHELL ? parts.shell : &parts.interior;
    for (int i = 0; i < (part == AR_SHELL ? parts.shell_count : 1); i++)
        if (const ar_box box = ar_common_box(boxes[i], plain); ar_box_nodes(box))
            task.boxes[task.box_count++] = {
                box, int(ar_ceil_div(ar_length(box.along[0]), thickness[0])),
                int(ar_ceil_div(ar_length(box.along[1]), thickness[1])), 0};
    if (task.box_count == 0) return;
    const int all = gpu_of(device).multiprocessors;
    const int ours = part == AR_INTERIOR && parts.shell_count ? all - all / LEFT_FOR_HALOS : all;
    const int64_t each = resident_blocks(device, kernel, THREADS, SHARED_BYTES) / all;
    lay_out_tiles(task,
                  choose_depth(task, IN_A_BLOCK * each * ours, IS_2D ? SWEEPS + 4 : 2 * SWEEPS + 2,
                               IS_2D && !SINGLE ? 16 : 1));
    launch(device, kernel, {unsigned(ar_ceil_div(task.tiles, IN_A_BLOCK)), THREADS, SHARED_BYTES},
           task);
}

/* Registers set the most sweeps. A remainder takes a middle block, then single sweeps. */
constexpr int most_sweeps(bool is_2d, bool sources) {
    return is_2d      ? (sources  ? (SINGLE ? 8 : 6)
                         : SINGLE ? AR_MOST_SWEEPS_2D
                                  : 8)
           : !sources ? AR_MOST_SWEEPS_3D
                      : 3;
}

constexpr int middle_sweeps(bool is_2d) {
    return is_2d ? 4 : 2;
}

/* In 3-D so does shared memory. */
int block(const ar_device *device, const ar_jacobi *j, int64_t wanted) {
    const bool is_2d = j->subdomain.n[1] == 1;
    const int64_t *n = j->subdomain.n;
    /* In a small or thin 3-D grid, too many nodes lie near a face. */
    if (!j->uniform && !is_2d &&
        (n[0] * n[1] * n[2] < 1 << 21 || std::min({n[0], n[1], n[2]}) < 48))
        return 1;
    if (!j->uniform)
        return int(std::min<int64_t>(wanted, n[0] == 1 ? AR_MOST_SWEEPS_1D
                                                       : nodal_sweeps(is_2d, is_loaded(*j))));
    int count = 1;
    with_constant<0, 1, 2, 3>(2 * is_2d + (j->sources.own != nullptr), [&](auto kind) {
        constexpr bool IS_2D = kind() & 2, SOURCES = kind() & 1;
        constexpr int MIDDLE = middle_sweeps(IS_2D), MOST = most_sweeps(IS_2D, SOURCES);
        if (wanted >= MIDDLE &&
            Tile<IS_2D, SOURCES, false, MIDDLE>::SHARED_BYTES <= device->shared_bytes)
            count = MIDDLE;
        if (wanted >= MOST &&
            Tile<IS_2D, SOURCES, false, MOST>::SHARED_BYTES <= device->shared_bytes)
            count = MOST;
    });
    return count;
}

void sweep(ar_device *device, const ar_jacobi *j, const void *in, void *out, ar_block_part part,
           int count) {
    const ar_subdomain &sub = j->subdomain;
    const auto stored = [&](int axis) {
        const int64_t margin = sub.own.along[axis].begin - sub.storage.origin[axis];
        return ar_common_range({sub.storage.origin[axis], sub.own.along[axis].end + margin},
                               {0, sub.n[axis]});
    };
    const Task task = {
        .subdomain = j->subdomain,
        .weights = {real(j->weights[0]), real(j->weights[1]), real(j->weights[2]), real(j->keep)},
        .feed = real(j->feed),
        .constant = real(j->feed) * real(j->source),
        .sources = j->sources,
        .in = static_cast<const real *>(in),
        .out = static_cast<real *>(out),
        .stored = {stored(0), stored(1)}};
    /* A tile that meets a wall is slower throughout. In 3-D tiles are so deep that most would, so
     * in a large grid the planes at both ends get tiles of their own. */
    ar_box middle = j->plain;
    if (sub.n[1] > 1 && ar_length(sub.own.along[2]) >= DEEP_GRID &&
        ar_box_nodes(sub.own) >= LARGE_GRID)
        middle.along[2] = {count + 1, sub.n[2] - count - 1};
    const ar_box_parts ends = ar_split_around(j->plain, middle);
    const int kind =
        4 * (j->subdomain.n[1] == 1) + 2 * (j->sources.own != nullptr) + (j->keep != 0);
    with_constant<0, 1, 2, 3, 4, 5, 6, 7>(kind, [&](auto constant) {
        constexpr bool IS_2D = constant() & 4, SOURCES = constant() & 2, DAMPED = constant() & 1;
        with_constant<most_sweeps(IS_2D, SOURCES), middle_sweeps(IS_2D), 1>(
            count, [&](auto sweeps) {
                for (int i = 0; i <= ends.shell_count; i++)
                    launch_sweeps<IS_2D, SOURCES, DAMPED, sweeps>(
                        device, task, part, j->depth, i ? ends.shell[i - 1] : ends.interior);
            });
    });
}

} // namespace

const ar_jacobi_kernels AR_VARIANT(ar_jacobi_kernels) = {
    .block = block, .sweep = sweep, .sweep_any = sweep_any};
