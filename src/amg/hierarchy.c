/* Builds the levels, each from the one above: A_coarse = P^T A P. */
#include "amg/amg.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

#include <math.h>

enum {
    LARGEST_INVERTED = 100, /* rows */
    /* Entries. A level this small costs less to repeat on every rank than to exchange ghosts for.
     */
    LARGEST_REPLICATED = 1 << 15
};
/* Coarsening stops where it keeps more than this share of the nodes, or has added so many entries.
 */
static const double POOREST_COARSENING = 0.9, MOST_COMPLEXITY = 12;

typedef struct {
    ar_amg *amg;
    ar_sparse *finest;
    ar_comm *comm;
    int32_t *kinds; /* of the level in hand */
    int64_t finest_order, finest_entries;
} builder;

static ar_amg_level *add_level(ar_amg *amg) {
    ar_amg_level *level = &amg->levels[amg->level_count++];
    *level = (ar_amg_level){.a = &level->own_a};
    return level;
}

/* Gives the kinds of a matrix's rows the room for its ghosts. */
static void take_kinds(builder *b, const ar_sparse *a, const int32_t *kinds) {
    ar_device *device = b->comm->device;
    ar_free(device, b->kinds);
    b->kinds = ar_new_ghosted(a, NULL, sizeof *kinds);
    if (b->kinds) ar_copy(device, b->kinds, kinds, a->csr.rows * (int64_t)sizeof *kinds);
    ar_free(device, kinds);
}

static bool replicate(builder *b, ar_amg_level *level) {
    const ar_sparse *a = level->a;
    ar_entry *entries;
    int64_t count;
    anyrank_array kinds = {.type = ANYRANK_I32,
                           .memory = b->comm->device->backend->memory,
                           .axes = 1,
                           .shape = {ar_global_rows(a)},
                           .data = b->kinds};
    level->role = AR_REPLICATE;
    level->replication =
        ar_new_full_exchange(a->comm, a->row_partition, (int)ar_type_bytes(a->type));
    if (!ar_gather_entries(a, true, &entries, &count) ||
        (b->kinds && !ar_move_rows(a->comm, &kinds, a->row_partition, NULL)))
        return false;
    ar_sparse *whole = add_level(b->amg)->a;
    *whole = ar_sparse_from(&b->amg->alone, a->type, ar_global_rows(a), entries, count);
    ar_free(b->comm->device, entries);
    if (b->kinds) take_kinds(b, whole, kinds.data);
    return ar_agree(b->comm);
}

/* Rounding in the sums that made the matrix grows as the root of the number of their terms. */
static bool invert(const builder *b, ar_amg_level *level) {
    const double noise = 8 * ar_epsilon(level->a->type) * sqrt((double)b->finest_order);
    level->role = AR_INVERT;
    b->amg->singular = !ar_invert(level->a, noise, &level->p);
    return ar_agree(level->a->comm) && ar_prepare_products(&level->p, AR_LONGEST_SHORT_ROW);
}

static bool prepare(ar_sparse *m, int short_row) {
    if (!ar_prepare_products(m, short_row)) return false;
    ar_keep_for_products(m);
    return true;
}

/* Each matrix goes as soon as it has served, since the product A P is the peak of memory. */
static bool form_coarse_matrix(const builder *b, ar_amg_level *level, ar_sparse *coarse) {
    ar_device *device = level->a->comm->device;
    ar_sparse ap;
    ar_begin_phase(device, AR_PHASE_GALERKIN);
    if (!ar_transpose(&level->p, &level->r) || !ar_ask_for_ghosts(&level->r) ||
        !ar_product_of(level->a, &level->p, false, &ap))
        return false;
    if (level == b->amg->levels && !b->finest->sliced.segment_count) {
        ar_free(device, b->finest->csr.columns);
        b->finest->csr.columns = NULL;
    }
    ar_trim_ghosts(&level->p);
    if (!prepare(&level->p, AR_LONGEST_SHORT_ROW) || !ar_product_of(&level->r, &ap, true, coarse))
        return false;
    ar_free_csr(device, &ap.csr);
    return prepare(&level->r, AR_LONGEST_SHORT_ROW);
}

/* Adds the next level, unless this one turns out to be the last. */
static bool descend(builder *b, ar_amg_level *level) {
    ar_amg *amg = b->amg;
    ar_sparse *a = level->a;
    ar_device *device = b->comm->device;
    level->smoother = ar_allocate(device, AR_BACKEND, a->csr.rows, ar_type_bytes(a->type));
    ar_coarsening c = {.kinds = b->kinds, .smoother = level->smoother};
    const int64_t *partition;
    if (!ar_coarsen(a, &c, &partition)) return false;
    const int64_t order = ar_global_rows(a), coarse_order = partition[a->comm->ranks];
    if ((double)coarse_order > POOREST_COARSENING * (double)order ||
        amg->complexity > MOST_COMPLEXITY || amg->level_count + 2 > AR_MOST_LEVELS)
        amg->stalled = order;
    amg->smooths_last = amg->stalled || coarse_order == 0;
    level->role = amg->smooths_last ? AR_ONLY_SMOOTH : AR_SMOOTH_AND_DESCEND;
    if (level->role == AR_SMOOTH_AND_DESCEND && !ar_interpolate(a, &c, partition, &level->p))
        return false;
    ar_free(device, c.flags), ar_free(device, c.states), ar_free(device, c.coarse_indices);
    if (level->role == AR_SMOOTH_AND_DESCEND) {
        ar_sparse *coarse = add_level(amg)->a;
        if (!form_coarse_matrix(b, level, coarse)) return false;
        if (b->kinds) take_kinds(b, coarse, c.coarse_kinds);
    }
    /* A replica of the finest matrix must sum its rows as that does. */
    return level == amg->levels ||
           prepare(a, amg->grids == 1 ? (int)b->finest->sliced.short_row : AR_LONGEST_SHORT_ROW);
}

static bool build_level(builder *b, ar_amg_level *level) {
    const ar_sparse *a = level->a;
    const int64_t entries = ar_count(a->comm, a->csr.entries);
    const bool small = ar_global_rows(a) <= LARGEST_INVERTED;
    if (a->comm->ranks > 1 && (small || entries <= LARGEST_REPLICATED)) return replicate(b, level);
    b->amg->grids++;
    b->amg->complexity += (double)entries / (double)b->finest_entries;
    return small ? invert(b, level) : descend(b, level);
}

static void add_vectors(ar_amg *amg, ar_amg_level *level) {
    const int bytes = (int)ar_type_bytes(level->a->type);
    const bool descends = level->role == AR_SMOOTH_AND_DESCEND;
    if (descends || level->role == AR_ONLY_SMOOTH)
        level->spare = ar_new_ghosted(level->a, descends ? &level->r : NULL, bytes);
    if (level == amg->levels) return;
    const ar_amg_level *above = level - 1;
    level->b = ar_allocate(level->a->comm->device, AR_BACKEND, level->a->csr.rows, bytes);
    level->x = ar_new_ghosted(level->a, above->role == AR_REPLICATE ? NULL : &above->p, bytes);
}

/* Products with a dense matrix need all of a vector, while coarsening lists what it needs. So the
 * finest level works on a copy of the caller's description. */
bool ar_build_amg(ar_amg *amg, ar_sparse *a) {
    ar_comm *comm = a->comm;
    builder b = {amg, a, comm, NULL, ar_global_rows(a), ar_count(comm, a->csr.entries)};
    amg->alone =
        (ar_comm){comm->device, AR_ALONE, AR_ALONE, AR_ALONE, .ranks = 1, .give_up = comm->give_up};
    ar_sparse *finest = add_level(amg)->a;
    const bool dense = !a->csr.columns;
    *finest = *a;
    ar_list_columns(finest);
    if (amg->block_size > 1) {
        b.kinds = ar_new_ghosted(finest, NULL, sizeof *b.kinds);
        AR_KERNELS_OF(amg, a)->find_kind(
            comm->device, &(ar_coarsening){a->csr, amg->block_size, .kinds = b.kinds}, a->csr.rows);
    }
    bool built = ar_agree(comm);
    for (int i = 0; built && i < amg->level_count; i++)
        built = build_level(&b, &amg->levels[i]);
    if (dense) ar_free(comm->device, finest->csr.columns);
    ar_free(comm->device, b.kinds);
    amg->levels->a = a;
    for (int i = 0; built && i < amg->level_count; i++)
        add_vectors(amg, &amg->levels[i]);
    return ar_agree(comm);
}
