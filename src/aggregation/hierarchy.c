/* Builds the networks, each from the one above. */
#include "aggregation/aggregation.h"

#include "base/array_kernels.h"
#include "base/portable.h"
#include "grid/fields.h"
#include "mpi/collective.h"
#include "mpi/partition.h"

/* An image of five phases, or of more that meet in few places, has fewer distinct rows. */
enum { MOST_CODES = 1 << 15 };
/* Rounding to f32 leaves a net flow of 1e-7 of a vector's own on an island. It must stay well below
 * the flows through the weakest links. */
static const double MOST_SPREAD_IN_F32 = 1e9;
/* On a larger grid, classical multigrid would take too much of the time and the traffic. */
static const int64_t MOST_FOR_FEW_LEVELS = 1 << 23;

static int aggregations_for(const int64_t n[3]) {
    return (n[1] > 1 ? 2 : 3) + (n[0] * n[1] * n[2] > MOST_FOR_FEW_LEVELS);
}

int64_t ar_tile_side(const int64_t n[3]) {
    return INT64_C(1) << aggregations_for(n);
}

static void *new_field(const ar_aggregation *m, const ar_subdomain *grid, int depth, int64_t size) {
    void *field = ar_new_field(m->comm->device, grid, depth, size);
    if (field) ar_fill(m->comm->device, field, 0, ar_field_items(grid) * size);
    return field;
}

/* Whether a rank has codes changes no bit. */
static bool describe_grid(ar_aggregation *m, const ar_operator *a, anyrank_type type) {
    ar_device *device = m->comm->device;
    const ar_aggregation_kernels *kernels = AR_KERNELS(aggregation, device, type);
    const ar_subdomain *grid = &a->subdomain;
    ar_network *n = &m->levels->network;
    *n = (ar_network){ar_field_items(grid), .strides = {1, grid->storage.row, grid->storage.plane}};
    for (int axis = 0; axis < 3; axis++)
        n->laps[axis] = (grid->n[axis] - 1) * n->strides[axis];

    const int slots = 1 << ar_bits_below(ar_min(2 * n->count, MOST_CODES));
    const int64_t numbers = (slots + 1L) * AR_ROW_NUMBERS;
    ar_row_coding task = {*a,
                          grid->own,
                          .keys = ar_zeroed(device, AR_BACKEND, slots + 2, 8),
                          slots,
                          new_field(m, grid, 0, sizeof *task.codes),
                          ar_zeroed(device, AR_BACKEND, numbers, sizeof(double))};
    if (!ar_agree(m->comm)) return false;
    int64_t found[2]; /* whether the table was full, and the peak */
    task.peak = task.keys + slots + 1;
    kernels->encode_row(device, &task);
    ar_fetch(device, found, task.keys + slots, sizeof found);
    const double spread = ar_largest(m->comm, ar_from_bits(found[1]));
    m->type = spread > MOST_SPREAD_IN_F32 ? type : ANYRANK_F32;
    task.wide = m->type == ANYRANK_F64;
    n->rows = task.rows, n->codes = task.codes;
    if (found[0]) {
        ar_free(device, task.codes), ar_free(device, task.rows);
        n->codes = NULL;
        n->rows = task.rows = new_field(m, grid, 0, AR_ROW_NUMBERS * ar_type_bytes(m->type));
        kernels->store_row(device, &task);
    } else if (!task.wide) {
        n->rows = ar_allocate(device, AR_BACKEND, numbers, sizeof(float));
        AR_KERNELS(array, device, ANYRANK_F32)
            ->convert(device, task.rows, numbers, (void *)n->rows);
    }
    return ar_agree(m->comm);
}

/* Gives each fine node the number of its aggregate, in `t->ids`. */
static bool form_aggregates(ar_aggregation *m, ar_network_level *level, ar_aggregating *t,
                            int64_t blocks, int64_t *partition) {
    ar_device *device = m->comm->device;
    const ar_aggregation_kernels *kernels = AR_KERNELS(aggregation, device, m->type);
    t->starts = ar_allocate(device, AR_BACKEND, blocks + 1, sizeof *t->starts);
    if (!ar_agree(m->comm)) return false;
    kernels->group_block(device, t, blocks);
    const int64_t count = AR_KERNELS(index, device, ANYRANK_F32)->scan(device, t->starts, blocks);
    if (count > INT32_MAX) ar_refuse(device, "a rank's share of the grid is too large; take more");
    t->aggregates = level->aggregates = (ar_aggregates){
        ar_allocate(device, AR_BACKEND, count, sizeof *t->aggregates.members),
        level == m->levels ? NULL
                           : ar_allocate(device, AR_BACKEND, t->fine.count, sizeof(int32_t))};
    if (!ar_agree(m->comm)) return false;
    ar_gather_partition(m->comm, count, partition);
    t->first = partition[m->comm->rank];
    kernels->number_block(device, t, blocks);
    return ar_agree(m->comm);
}

static void link_aggregates(ar_aggregation *m, ar_network_level *next, ar_aggregating *t,
                            const int64_t *partition) {
    ar_device *device = m->comm->device;
    const ar_aggregation_kernels *kernels = AR_KERNELS(aggregation, device, m->type);
    const int64_t size = ar_type_bytes(m->type);
    ar_sparse *links = &next->links;
    *links = ar_new_sparse(m->comm, m->type, partition, partition);
    const int64_t count = links->csr.rows;
    ar_allocate_starts(links, &links->csr);
    t->coarse =
        (ar_network){count, .links = links->csr, ar_allocate(device, AR_BACKEND, count, size),
                     ar_allocate(device, AR_BACKEND, count, size)};
    kernels->count_links(device, t, count);
    ar_lay_out_rows(links, &links->csr);
    t->coarse.links = links->csr;
    t->columns = ar_allocate(device, AR_BACKEND, links->csr.entries, sizeof *t->columns);
    kernels->merge_links(device, t, count);
    ar_free(device, t->ids);
    ar_number_columns(
        links, &(ar_renumbering){links->csr.entries, t->columns, 1, .local = links->csr.columns},
        1);
    ar_free(device, t->columns);
    next->network = t->coarse;
}

static bool coarsen(ar_aggregation *m, ar_network_level *level, const ar_blocks *split,
                    ar_aggregating *t, int64_t blocks) {
    ar_comm *comm = m->comm;
    const bool on_grid = level == m->levels;
    int64_t *partition = ar_zeroed(comm->device, AR_HOST, comm->ranks + 1, sizeof *partition);
    ar_exchange halo = {0};
    ar_ghost_exchange ghosts = {0};
    if (on_grid) {
        t->ids = ar_new_field(comm->device, &t->grid, 1, sizeof *t->ids);
        halo = ar_plan_halo(comm, split, t->grid.storage, sizeof *t->ids, (ar_halo){.depth = 1});
    } else {
        ar_ask_for_ghosts(&level->links);
        t->ids = ar_new_ghosted(&level->links, NULL, sizeof *t->ids);
        ghosts = ar_new_ghost_exchange(&level->links, sizeof *t->ids);
    }
    t->fine = level->network, t->fine_starts = t->starts;
    if (!form_aggregates(m, level, t, blocks, partition)) return false;
    ar_free(comm->device, t->fine_starts);
    if (on_grid) ar_exchange_run(comm, &halo, t->ids, t->ids);
    if (!on_grid) ar_fill_ghosts(&level->links, &ghosts, t->ids);
    link_aggregates(m, level + 1, t, partition);
    return ar_agree(comm);
}

static ar_blocks tiles_of(ar_device *device, const ar_blocks *split, int64_t side) {
    ar_blocks tiles = *split;
    for (int axis = 0; axis < 3; axis++) {
        int64_t *cuts = ar_allocate(device, AR_HOST, split->parts[axis] + 1, sizeof *cuts);
        for (int part = 0; cuts && part <= split->parts[axis]; part++)
            cuts[part] = ar_ceil_div(split->cuts[axis][part], side);
        tiles.cuts[axis] = cuts;
    }
    return tiles;
}

static void add_vectors(ar_aggregation *m, const ar_subdomain *grid, const ar_blocks *split) {
    const int size = (int)ar_type_bytes(m->type);
    m->grid_ghosts = ar_plan_halo(m->comm, split, grid->storage, size, (ar_halo){.depth = 1});
    m->levels->spare = new_field(m, grid, 1, size);
    for (int i = 1; i <= m->aggregations; i++) {
        ar_network_level *level = &m->levels[i];
        level->b = ar_allocate(m->comm->device, AR_BACKEND, level->network.count, size);
        level->x = ar_new_ghosted(&level->links, NULL, size);
        if (i == m->aggregations) break;
        level->spare = ar_new_ghosted(&level->links, NULL, size);
        level->links.exchange = ar_new_ghost_exchange(&level->links, size);
    }
}

bool ar_build_aggregation(ar_aggregation *m, ar_comm *comm, const ar_operator *a, anyrank_type type,
                          const ar_blocks *split, bool singular) {
    const ar_subdomain *grid = &a->subdomain;
    *m = (ar_aggregation){comm, .aggregations = aggregations_for(grid->n), singular};
    ar_begin_phase(comm->device, AR_PHASE_COARSEN);
    const ar_blocks tiles = tiles_of(comm->device, split, ar_tile_side(grid->n));
    if (!describe_grid(m, a, type)) return false;
    const ar_box own = ar_block_of(&tiles, comm->rank);
    ar_aggregating t = {.grid = *grid, .halvings = m->aggregations - 1};
    for (int axis = 0; axis < 3; axis++)
        t.tiles[axis] = ar_length(own.along[axis]), t.axes += grid->n[axis] > 1;
    for (int i = 0; i < m->aggregations; i++)
        if (!coarsen(m, &m->levels[i], split, &t, ar_box_nodes(own) << t.axes * (t.halvings - i)))
            return false;
    if (!ar_build_last_level(m, &tiles, t.starts)) return false;
    add_vectors(m, grid, split);
    return ar_agree(comm);
}
