/* The steps that renumber, list and reorder a matrix's entries. */
#ifndef AR_SPARSE_STEPS_H
#define AR_SPARSE_STEPS_H

#include "sparse/csr_rows.h"

AR_INLINE int64_t ar_listed_index(const ar_renumbering *t, int64_t i) {
    return t->global ? t->global[i * t->stride] : ar_global_index(&t->from, t->local[i]);
}

AR_INLINE int64_t ar_count_foreign(const ar_renumbering *t, int64_t i) {
    return ar_is_ghost(&t->to, ar_listed_index(t, i) - t->to.first);
}

AR_INLINE void ar_list_foreign(const ar_renumbering *t, int64_t i) {
    if (ar_count_foreign(t, i)) t->foreign[ar_add_atomically(t->listed, 1)] = ar_listed_index(t, i);
}

AR_INLINE void ar_renumber(const ar_renumbering *t, int64_t i) {
    t->local[i] = ar_local_index(&t->to, ar_listed_index(t, i));
}

/* These two spell out a dense matrix's starts and columns. */
AR_INLINE void ar_start_full_row(const ar_csr *m, int64_t row) {
    m->starts[row] = row * (m->numbering.own + m->numbering.ghost_count);
}

AR_INLINE void ar_number_full_entry(const ar_csr *m, int64_t entry) {
    const ar_numbering *n = &m->numbering;
    m->columns[entry] = (int32_t)(entry % (n->own + n->ghost_count) - n->below);
}

AR_INLINE ar_entry ar_global_entry(const ar_csr *m, int64_t row, int64_t entry) {
    const ar_entry global = {m->first_row + row,
                             ar_global_index(&m->numbering, ar_column_of(m, row, entry)),
                             ar_value_of(m, entry)};
    return global;
}

AR_INLINE void ar_measure_listed_row(const ar_listing *t, int64_t i) {
    t->starts[i] = ar_row_length(&t->m, t->rows[i]);
}

AR_INLINE void ar_export_entry(const ar_listing *t, int64_t place) {
    const int64_t i = ar_row_of(t->starts, t->row_count, place), row = t->rows ? t->rows[i] : i;
    t->entries[place] = ar_global_entry(&t->m, row, t->m.starts[row] + place - t->starts[i]);
}

/* The entries whose column is another rank's, in any order. */
AR_INLINE void ar_export_foreign_run(const ar_listing *t, int64_t run) {
    for (ar_run at = ar_begin_run(&t->m, run); ar_in_run(&t->m, &at); ar_advance(&at))
        if (ar_is_ghost(&t->m.numbering, t->m.columns[at.entry]))
            t->entries[ar_add_atomically(t->listed, 1)] = ar_global_entry(&t->m, at.row, at.entry);
}

/* Finds a row's start in a list that is in order of rows. */
AR_INLINE void ar_import_row(const ar_listing *t, int64_t i) {
    const int64_t row = i == t->m.rows   ? INT64_MAX
                        : t->row_indices ? t->row_indices[i]
                                         : t->m.first_row + i;
    t->m.starts[i] = ar_count_below(&t->entries->row, sizeof(ar_entry) / 8, t->m.entries, row);
}

AR_INLINE void ar_import_value(const ar_listing *t, int64_t entry) {
    ((real *)t->m.values)[entry] = (real)t->entries[entry].value;
}

AR_INLINE int64_t ar_entry_key(const ar_csr *to, int64_t row, int64_t column) {
    return row << 32 | (column + to->numbering.below);
}

/* An entry that belongs to another rank's part of the transpose goes behind the last row. */
AR_INLINE void ar_key_run(const ar_reordering *t, int64_t run) {
    for (ar_run at = ar_begin_run(&t->from, run); ar_in_run(&t->from, &at); ar_advance(&at)) {
        const int64_t column = t->from.columns[at.entry];
        const int64_t new_row = ar_is_ghost(&t->from.numbering, column) ? t->to.rows : column;
        t->keys[at.entry] = t->transposing ? ar_entry_key(&t->to, new_row, at.row)
                                           : ar_entry_key(&t->to, at.row, column);
        t->values[at.entry] = ar_value_of(&t->from, at.entry);
    }
}

AR_INLINE void ar_key_arrival(const ar_reordering *t, int64_t i) {
    const ar_entry entry = t->arrivals[i];
    t->keys[t->from.entries + i] = ar_entry_key(&t->to, entry.column - t->to.first_row,
                                                ar_local_index(&t->to.numbering, entry.row));
    t->values[t->from.entries + i] = entry.value;
}

AR_INLINE void ar_unkey_row(const ar_reordering *t, int64_t row) {
    t->to.starts[row] = ar_count_below(t->keys, 1, t->count, row << 32);
}

AR_INLINE void ar_unkey_entry(const ar_reordering *t, int64_t entry) {
    t->to.columns[entry] = (int32_t)((t->keys[entry] & UINT32_MAX) - t->to.numbering.below);
    ((real *)t->to.values)[entry] = (real)t->values[entry];
}

AR_INLINE void ar_copy_strided(const ar_strided_copy *t, int64_t i) {
    ((real *)t->to)[i * t->to_stride] = ((const real *)t->from)[i * t->from_stride];
}

#endif
