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
    const int32_t column = t->m.columns[entry];
    t->columns[entry] = t->names ? t->names[column] : ar_global_index(&t->m.numbering, column);
}

AR_INLINE void ar_measure_selected_row(const ar_row_selection *t, int64_t row) {
    t->to.starts[row] = ar_ghosted_row(&t->from, t->origins[row]).length;
}

AR_INLINE void ar_copy_selected_run(const ar_row_selection *t, int64_t run) {
    for (ar_run at = ar_begin_run(&t->to, run); ar_in_run(&t->to, &at); ar_advance(&at)) {
        const ar_row row = ar_ghosted_row(&t->from, t->origins[at.row]);
        const int64_t start = t->to.starts[at.row];
        const int32_t column = row.columns[at.entry - start];
        int32_t place = 0;
        for (int32_t k = 0; k < row.length; k++)
            place += row.columns[k] < column;
        t->columns[start + place] = ar_global_index(&t->from.own.numbering, column);
        ((real *)t->to.values)[start + place] = row.values[at.entry - start];
    }
}

AR_INLINE int64_t ar_count_distant(const ar_band *t, int64_t i) {
    const ar_csr *g = &t->m;
    int64_t count = 0;
    for (int64_t entry = g->starts[i]; entry < g->starts[i + 1]; entry++) {
        const int64_t apart = ar_global_index(&g->numbering, g->columns[entry]) - g->first_row - i;
        count += (apart < 0 ? -apart : apart) > t->distance;
    }
    return count;
}

/* Halves the table's longer side, in layers or lines, down to the leaf that holds this place. The
 * last layer may be short. Cuts within a layer keep the slices of products whole. */
AR_INLINE void ar_find_in_tiles(const ar_tiling *t, int64_t i) {
    int64_t place = t->first_row + i, first = 0, width = t->layer;
    int64_t layers = (t->order + width - 1) / width;
    while (layers * width > t->leaf) {
        const bool across = layers * t->line > width;
        const int64_t part_layers = across ? layers / 2 : layers,
                      part_width = across ? width : (width / 64 + 1) / 2 * 64;
        const int64_t last_line = t->order - first - (part_layers - 1) * t->layer;
        const int64_t count =
            (part_layers - 1) * part_width + ar_smaller(ar_larger(last_line, 0), part_width);
        if (place < count)
            layers = part_layers, width = part_width;
        else if (place -= count, across)
            first += part_layers * t->layer, layers -= part_layers;
        else
            first += part_width, width -= part_width;
    }
    t->origins[i] = first + place / width * t->layer + place % width;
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
