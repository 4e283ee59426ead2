/* Builds the levels, each from the one above: A_coarse = P^T A P. */
#include "amg/amg.h"

#include "base/portable.h"
#include "mpi/collective.h"
#include "mpi/partition.h"

#include <math.h>

enum { LARGEST_INVERTED = 100 }; /* rows */
/* A message to one more neighbour takes about as long as this many entries of a product. */
enum { ENTRIES_A_MESSAGE = 1 << 13 };
/* No rank takes over from more ranks at once. The finest level moves only if it is this small. */
enum { MOST_MERGED = 16, LARGEST_MOVED_WHOLE = 1 << 15 };
/* Coarsening stops where it keeps more than this share of the nodes, or has added so many entries.
 */
static const double POOREST_COARSENING = 0.9, MOST_COMPLEXITY = 12;

typedef struct {
    ar_amg *amg;
    ar_sparse *finest;
    ar_comm *comm;
    int32_t *kinds; /* of the level in hand, */
    int holders;    /* and the ranks that share it */
    int64_t finest_order, finest_entries;
    int64_t entries, neighbours; /* the latter of the rank that had most, before any move */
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

static void plan_moves(ar_amg_level *level, const int64_t *fewer) {
    const ar_sparse *a = level->a;
    level->to_fewer =
        ar_plan_repartition(a->comm, AR_BACKEND, a->row_partition, fewer, ar_item_bytes(a));
    level->back =
        ar_plan_repartition(a->comm, AR_BACKEND, fewer, a->row_partition, ar_item_bytes(a));
}

/* One rank that holds it all goes on without the others. */
static bool agglomerate(builder *b, ar_amg_level *level, int holders) {
    ar_sparse *a = level->a;
    ar_comm *comm = a->comm;
    const int64_t *from = a->row_partition,
                  *to = ar_partition_among(comm, ar_global_rows(a), b->holders = holders);
    int64_t count;
    const ar_entry *entries = ar_move_entries(a, to, &count);
    level->role = AR_AGGLOMERATE;
    plan_moves(level, to);
    anyrank_array kinds = {
        .type = ANYRANK_I32, .memory = comm->device->backend->memory, .axes = 1, .data = b->kinds};
    if ((holders == 1 && !ar_agree_now(comm)) ||
        (b->amg->block_size > 1 && !ar_move_rows(comm, &kinds, from, to)))
        return false;
    if (level != b->amg->levels) ar_free_csr(comm->device, &a->csr);
    ar_amg_level *next = add_level(b->amg);
    const bool alone = holders == 1 && comm->rank == 0;
    *next->a = ar_sparse_from(alone ? &b->amg->alone : comm, a->type, to, entries, count);
    if (holders == 1 && !alone) next->role = AR_ELSEWHERE;
    ar_free(comm->device, entries);
    if (b->kinds) take_kinds(b, next->a, kinds.data);
    return true;
}

/* Rounding in the sums that made the matrix grows as the root of the number of their terms. */
static void invert(const builder *b, ar_amg_level *level) {
    const double noise = 8 * ar_epsilon(level->a->type) * sqrt((double)b->finest_order);
    level->role = AR_INVERT;
    b->amg->singular = !ar_invert(level->a, noise, &level->p);
    ar_prepare_products(&level->p, AR_LONGEST_SHORT_ROW);
}

static void prepare(ar_sparse *m, int short_row) {
    ar_prepare_products(m, short_row);
    ar_keep_for_products(m);
}

/* Each matrix goes as soon as it has served, since the product A P is the peak of memory. */
static ar_sparse form_coarse_matrix(const builder *b, ar_amg_level *level) {
    ar_device *device = level->a->comm->device;
    ar_begin_phase(device, AR_PHASE_GALERKIN);
    level->r = ar_transpose(&level->p);
    ar_ghosted_csr p = ar_fetch_ghost_rows(&level->p, level->a);
    ar_sparse ap = ar_product_with_rows(level->a, &level->p, p, false);
    /* The finest level hides its exchange behind its work, and may get another matrix. */
    level->p_has_ghost_rows = level != b->amg->levels && level->a->comm->ranks > 1;
    if (level->p_has_ghost_rows) ar_interpolate_ghosts_too(&level->p, p);
    ar_free_csr(device, &p.ghosts);
    if (level == b->amg->levels && !b->finest->sliced.segment_count) {
        ar_free(device, b->finest->csr.columns);
        b->finest->csr.columns = NULL;
    }
    ar_trim_ghosts(&level->p);
    prepare(&level->p, AR_LONGEST_SHORT_ROW);
    const ar_sparse coarse = ar_product_of(&level->r, &ap, true);
    ar_free_csr(device, &ap.csr);
    prepare(&level->r, AR_LONGEST_SHORT_ROW);
    return coarse;
}

/* Adds the next level, unless this one turns out to be the last. */
static bool descend(builder *b, ar_amg_level *level) {
    ar_amg *amg = b->amg;
    ar_sparse *a = level->a;
    ar_device *device = b->comm->device;
    level->smoother = ar_allocate(device, AR_BACKEND, a->csr.rows, ar_type_bytes(a->type));
    ar_coarsening c = {.kinds = b->kinds, .smoother = level->smoother};
    const int64_t *partition = ar_coarsen(a, &c);
    if (!partition) return false;
    const int64_t order = ar_global_rows(a), coarse_order = partition[a->comm->ranks];
    if ((double)coarse_order > POOREST_COARSENING * (double)order ||
        amg->complexity > MOST_COMPLEXITY || amg->grids == AR_MOST_GRIDS)
        amg->stalled = order;
    amg->smooths_last = amg->stalled || coarse_order == 0;
    level->role = amg->smooths_last ? AR_ONLY_SMOOTH : AR_SMOOTH_AND_DESCEND;
    if (!amg->smooths_last) level->p = ar_interpolate(a, &c, partition);
    ar_free(device, c.flags), ar_free(device, c.states), ar_free(device, c.coarse_indices);
    if (!amg->smooths_last) {
        ar_sparse *coarse = add_level(amg)->a;
        *coarse = form_coarse_matrix(b, level);
        if (b->kinds) take_kinds(b, coarse, c.coarse_kinds);
    }
    /* A copy of the finest matrix must sum its rows as that does. */
    if (level != amg->levels)
        prepare(a, amg->grids == 1 ? (int)b->finest->sliced.short_row : AR_LONGEST_SHORT_ROW);
    return true;
}

/* A move costs messages too, so it must at least halve the ranks. */
static int choose_holders(const builder *b, const ar_sparse *a) {
    const bool small = ar_global_rows(a) <= LARGEST_INVERTED;
    if (!small && !b->amg->grids && b->entries > LARGEST_MOVED_WHOLE) return b->holders;
    const int64_t busy = small ? 1 : b->entries / (ENTRIES_A_MESSAGE * ar_max(b->neighbours, 1));
    return 2 * busy > b->holders ? b->holders
                                 : (int)ar_max(busy, ar_ceil_div(b->holders, MOST_MERGED));
}

static bool build_level(builder *b, ar_amg_level *level) {
    const ar_sparse *a = level->a;
    if (level->role == AR_ELSEWHERE) return true;
    if (level == b->amg->levels || level[-1].role != AR_AGGLOMERATE) {
        b->entries = a->csr.entries, b->neighbours = ar_count_neighbours(a);
        if (!ar_max_and_add(a->comm, &b->neighbours, 1, &b->entries, 1)) return false;
    }
    if (level == b->amg->levels) b->finest_entries = b->entries;
    const int holders = choose_holders(b, a);
    if (holders < b->holders) return agglomerate(b, level, holders);
    b->amg->grids++;
    b->amg->complexity += (double)b->entries / (double)b->finest_entries;
    if (ar_global_rows(a) > LARGEST_INVERTED) return descend(b, level);
    invert(b, level);
    return true;
}

static void add_vectors(ar_amg *amg, ar_amg_level *level) {
    const int bytes = ar_item_bytes(level->a);
    const bool descends = level->role == AR_SMOOTH_AND_DESCEND;
    if (descends || level->role == AR_ONLY_SMOOTH)
        level->spare = ar_new_ghosted(level->a, descends ? &level->r : NULL, bytes);
    if (level == amg->levels) return;
    const ar_amg_level *above = level - 1;
    level->b = ar_allocate(level->a->comm->device, AR_BACKEND, level->a->csr.rows, bytes);
    level->x = ar_new_ghosted(level->a, above->role == AR_AGGLOMERATE ? NULL : &above->p, bytes);
}

/* The first rank knows the most. */
static bool share_findings(ar_comm *comm, ar_amg *amg) {
    int64_t words[] = {amg->grids, ar_magnitude_key(amg->complexity), amg->stalled,
                       amg->smooths_last, amg->singular};
    const bool agreed = ar_max_words(comm, words, AR_COUNT(words));
    amg->grids = (int)words[0], amg->complexity = ar_from_bits(words[1]), amg->stalled = words[2];
    amg->smooths_last = words[3], amg->singular = words[4];
    return agreed;
}

/* Products with a dense matrix need all of a vector, while coarsening lists what it needs. So the
 * finest level works on a copy of the caller's description. */
bool ar_build_amg(ar_amg *amg, ar_sparse *a) {
    ar_comm *comm = a->comm;
    builder b = {amg, a, comm, .holders = comm->ranks, ar_global_rows(a)};
    amg->alone =
        (ar_comm){comm->device, AR_ALONE, AR_ALONE, AR_ALONE, .ranks = 1, .give_up = comm->give_up};
    ar_sparse *finest = add_level(amg)->a;
    *finest = *a;
    ar_list_columns(finest);
    if (amg->block_size > 1) {
        b.kinds = ar_new_ghosted(finest, NULL, sizeof *b.kinds);
        AR_KERNELS_OF(amg, a)->find_kind(
            comm->device, &(ar_coarsening){a->csr, amg->block_size, amg->origins, .kinds = b.kinds},
            a->csr.rows);
    }
    bool built = true;
    for (int i = 0; built && i < amg->level_count; i++)
        built = build_level(&b, &amg->levels[i]);
    if (a->is_full) ar_free(comm->device, finest->csr.columns);
    ar_free(comm->device, b.kinds);
    amg->levels->a = a;
    for (int i = 0; built && i < amg->level_count; i++)
        add_vectors(amg, &amg->levels[i]);
    return share_findings(comm, amg);
}

bool ar_can_refresh_amg(const ar_amg *amg, int64_t entries) {
    return entries > LARGEST_MOVED_WHOLE && amg->levels->role == AR_SMOOTH_AND_DESCEND &&
           !amg->singular;
}

void ar_refresh_amg(ar_amg *amg, ar_sparse *a) {
    ar_device *device = a->comm->device;
    ar_amg_level *level = amg->levels;
    const ar_coarsening c = {a->csr, .smoother = level->smoother};
    AR_KERNELS_OF(amg, a)->find_smoother(device, &c, a->csr.rows);
    level->a = a;
    level->p.row_partition = level->r.column_partition = a->row_partition;
    ar_free(device, level->spare);
    add_vectors(amg, level);
}

ar_amg *ar_widen_amg(const ar_amg *amg, int width) {
    ar_amg *wide = ar_allocate(amg->alone.device, AR_HOST, 1, sizeof *wide);
    if (!wide) return NULL;
    *wide = *amg;
    for (ar_amg_level *level = wide->levels; level < wide->levels + wide->level_count; level++) {
        const bool descends = level->role == AR_SMOOTH_AND_DESCEND;
        level->own_a =
            descends || level->role == AR_ONLY_SMOOTH ? ar_widen(level->a, width) : *level->a;
        level->a = &level->own_a, level->a->width = width;
        if (descends) level->r = ar_widen(&level->r, width);
        if (descends || level->role == AR_INVERT) level->p = ar_widen(&level->p, width);
        if (level->role == AR_AGGLOMERATE) plan_moves(level, level[1].a->row_partition);
        add_vectors(wide, level);
    }
    return wide;
}
