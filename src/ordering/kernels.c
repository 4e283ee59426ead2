/* The steps of finding an ordering, each for one node or entry. */
#include "ordering/kernels.h"
#include "base/hash.h"
#include "base/loops.h"
#include "sparse/csr_rows.h"

AR_INLINE void ar_set_to_one(const ar_csr *m, int64_t entry) {
    ((real *)m->values)[entry] = 1;
}

AR_INLINE void ar_start_selection(const ar_csr *m, int64_t row) {
    m->starts[row] = row;
}

AR_INLINE void ar_list_column(const ar_column_list *t, int64_t entry) {
    t->columns[entry] = ar_global_index(&t->m.numbering, t->m.columns[entry]);
}

AR_INLINE int64_t ar_count_distant(const ar_cells *t, int64_t i) {
    const ar_csr *g = &t->graph;
    int64_t count = 0;
    for (int64_t entry = g->starts[i]; entry < g->starts[i + 1]; entry++) {
        const int64_t apart = ar_global_index(&g->numbering, g->columns[entry]) - g->first_row - i;
        count += (apart < 0 ? -apart : apart) > t->nodes / AR_DISTANT;
    }
    return count;
}

/* Each run of `cell_size` nodes has one seed, so a cell's number needs no counting. */
AR_INLINE void ar_seed_cell(const ar_cells *t, int64_t i) {
    const int64_t node = t->graph.first_row + i, run = node / t->cell_size;
    const bool seed = (uint64_t)(node % t->cell_size) == ar_mix(run + 1) % t->cell_size;
    t->cells[i] = seed ? run : AR_NO_CELL;
}

/* A node joins the cell to which its heaviest edge leads. Gives whether it has just done so. */
AR_INLINE int64_t ar_join_cell(const ar_cells *t, int64_t i) {
    const ar_csr *g = &t->graph;
    int64_t cell = t->next_cells[i] = t->cells[i];
    if (cell != AR_NO_CELL) return 0;
    real heaviest = 0;
    for (int64_t entry = g->starts[i]; entry < g->starts[i + 1]; entry++) {
        const real weight = ar_value_of(g, entry);
        if (weight > heaviest && t->cells[g->columns[entry]] != AR_NO_CELL)
            heaviest = weight, cell = t->cells[g->columns[entry]];
    }
    t->next_cells[i] = cell;
    return cell != AR_NO_CELL;
}

AR_INLINE int64_t ar_count_inner(const ar_cells *t, int64_t i) {
    const ar_csr *g = &t->graph;
    int64_t count = 0;
    for (int64_t entry = g->starts[i]; entry < g->starts[i + 1]; entry++)
        count += g->columns[entry] != i && t->cells[g->columns[entry]] == t->cells[i];
    return t->cells[i] == AR_NO_CELL ? 0 : count;
}

/* A node that no cell has reached goes with its run's. Its edges get no weight, since they would be
 * short cuts across the graph. */
AR_INLINE void ar_settle_cell(const ar_cells *t, int64_t i) {
    ((real *)t->reached)[i] = (real)(t->cells[i] != AR_NO_CELL);
    if (t->cells[i] == AR_NO_CELL) t->cells[i] = (t->graph.first_row + i) / t->cell_size;
}

AR_ORDERING_STEPS(DEFINE_STEP)
AR_ORDERING_COUNTS(DEFINE_COUNT)

const ar_ordering_kernels AR_VARIANT(ar_ordering_kernels) = {AR_ORDERING_STEPS(AR_NAME_STEP)
                                                                 AR_ORDERING_COUNTS(AR_NAME_STEP)};
