/* The last network goes to classical algebraic multigrid, whose bits follow its matrix's order. So
 * the nodes are numbered again: tile by tile, as the tiles of the whole grid lie in rows. */
#include "aggregation/aggregation.h"

#include "base/array_kernels.h"
#include "mpi/collective.h"

/* The tiles' counts are added up in slabs, in which they lie in that order. */
static bool number_by_tiles(ar_aggregation *m, const ar_blocks *tiles, ar_handing_over *t) {
    ar_comm *comm = m->comm;
    ar_device *device = comm->device;
    const ar_aggregation_kernels *kernels = AR_KERNELS(aggregation, device, m->type);
    const ar_scope scope = ar_scope_begin(device);
    int64_t n[3];
    for (int axis = 0; axis < 3; axis++)
        n[axis] = tiles->cuts[axis][tiles->parts[axis]];
    const ar_blocks slabs = ar_cut_blocks(device, n, (int[]){1, 1, comm->ranks}, n[2], 1);
    if (!ar_agree(comm)) return false;
    const ar_box own = ar_block_of(tiles, comm->rank), slab = ar_block_of(&slabs, comm->rank);
    ar_handing_over in_slab = {.by_tile =
                                   ar_allocate(device, AR_BACKEND, ar_box_nodes(slab) + 1, 8)};
    t->by_tile = ar_allocate(device, AR_BACKEND, ar_box_nodes(own), 8);
    ar_exchange there =
                    ar_plan_move(comm, tiles, ar_storage_of(own), &slabs, ar_storage_of(slab), 8),
                back =
                    ar_plan_move(comm, &slabs, ar_storage_of(slab), tiles, ar_storage_of(own), 8);
    if (!ar_agree(comm)) return false;
    kernels->count_tile(device, t, ar_box_nodes(own));
    ar_exchange_run(comm, &there, t->by_tile, in_slab.by_tile);
    in_slab.first = ar_count_before(
        comm,
        AR_KERNELS(index, device, ANYRANK_F32)->scan(device, in_slab.by_tile, ar_box_nodes(slab)));
    kernels->shift_tile(device, &in_slab, ar_box_nodes(slab));
    ar_exchange_run(comm, &back, in_slab.by_tile, t->by_tile);
    kernels->number_tile(device, t, ar_box_nodes(own));
    ar_wait(device);
    ar_scope_end(device, scope);
    return true;
}

/* Rounding would leave a singular matrix a tiny pivot of either sign, so it is grounded. */
static bool make_matrix(ar_aggregation *m, const ar_blocks *tiles, const int64_t *starts) {
    ar_device *device = m->comm->device;
    ar_network_level *level = &m->levels[m->aggregations];
    ar_last_level *last = &m->last;
    ar_sparse given = level->links;
    given.type = ANYRANK_F64;
    const int64_t count = given.csr.rows;
    ar_allocate_starts(&given, &given.csr);
    ar_handing_over t = {level->network, given.csr, starts,
                         .destinations = ar_allocate(device, AR_BACKEND, count, sizeof(int64_t)),
                         m->singular};
    if (!number_by_tiles(m, tiles, &t)) return false;
    AR_KERNELS(aggregation, device, m->type)->measure_matrix_row(device, &t, count);
    ar_lay_out_rows(&given, &given.csr);
    t.matrix = given.csr;
    AR_KERNELS(aggregation, device, m->type)->write_matrix_row(device, &t, count);
    ar_free_csr(device, &level->links.csr);
    anyrank_array rows = {
        .type = ANYRANK_F64, .memory = device->backend->memory, .axes = 2, .rows = count};
    last->permutation.destinations = t.destinations;
    if (!ar_permute_matrix(&given, &last->permutation, &rows)) return false;
    ar_free_csr(device, &given.csr), ar_free(device, t.destinations);
    last->matrix = ar_new_sparse(m->comm, ANYRANK_F64, given.row_partition, given.row_partition);
    ar_adopt_rows(&last->matrix, &rows);
    ar_adopt_columns(&last->matrix, &rows);
    ar_free(device, rows.columns);
    ar_prepare_products(&last->matrix, AR_SHORT_ROW);
    return ar_agree(m->comm);
}

bool ar_build_last_level(ar_aggregation *m, const ar_blocks *tiles, const int64_t *starts) {
    ar_last_level *last = &m->last;
    if (!ar_global_rows(&m->levels[m->aggregations].links)) return true;
    last->amg.symmetric = true;
    if (!make_matrix(m, tiles, starts) || !ar_build_amg(&last->amg, &last->matrix)) return false;
    ar_keep_for_products(&last->matrix);
    last->given = ar_new_ghosted(&last->permutation.to_new, NULL, sizeof(double));
    last->b = ar_allocate(m->comm->device, AR_BACKEND, last->matrix.csr.rows, sizeof(double));
    last->x = ar_new_ghosted(&last->matrix, &last->permutation.to_old, sizeof(double));
    return ar_agree(m->comm);
}

static void copy_as(const ar_aggregation *m, anyrank_type type, void *to, const void *from) {
    ar_device *device = m->comm->device;
    const int64_t count = m->last.matrix.csr.rows;
    if (m->type == ANYRANK_F64)
        ar_copy(device, to, from, count * (int64_t)sizeof(double));
    else
        AR_KERNELS(array, device, type)->convert(device, from, count, to);
}

void ar_solve_last_level(ar_aggregation *m) {
    ar_network_level *level = &m->levels[m->aggregations];
    ar_last_level *last = &m->last;
    if (!last->x) return;
    copy_as(m, ANYRANK_F64, last->given, level->b);
    ar_select(&last->permutation.to_new, last->given, last->b);
    ar_amg_cycle(&last->amg, last->b, last->x);
    ar_select(&last->permutation.to_old, last->x, last->given);
    copy_as(m, m->type, level->x, last->given);
}
