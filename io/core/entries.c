/* From a list of entries to rows. Each entry goes to the rank of its row, and all sorts are stable,
 * so duplicates add up in the file's order. */
#include "io/core/parsed.h"

#include "mpi/all_to_all.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <stdlib.h>

static bool pick(const ar_source *source, ar_parsed *m) {
    int64_t *shape = m->array.shape;
    if (m->array.axes == 1) shape[1] = 1;
    const bool by_columns = source->options.columns || source->options.exclude;
    if (by_columns && shape[1] > 1 << 24)
        return ar_refuse_source(source, "columns are picked from up to 2^24 only");
    ar_row_picks rows;
    ar_column_picks columns;
    if (!ar_pick_rows(source, shape[0], &rows) ||
        !ar_pick_columns(source, shape[1], NULL, &columns))
        return false;
    const int64_t *slots = by_columns ? ar_column_slots(source, shape[1], columns) : NULL;
    shape[0] = rows.count, shape[1] = columns.count, m->picked = rows;
    if (!ar_selects(source)) return true;
    int64_t kept = 0;
    for (int64_t i = 0; i < m->entry_count; i++) {
        ar_entry e = m->entries[i];
        const int64_t from_first = e.row - rows.first;
        e.row = from_first / rows.step;
        if (slots) e.column = slots[e.column];
        if (from_first % rows.step == 0 && e.row >= 0 && e.row < rows.count && e.column >= 0)
            m->entries[kept++] = e;
    }
    m->entry_count = kept;
    return true;
}

/* A counting sort. The rows' bounds are left in `starts`, which is all 0 before. */
static void group_by_row(ar_device *device, ar_parsed *m, int64_t *starts) {
    const int64_t first_row = m->array.first_row, rows = m->array.rows;
    bool in_order = true;
    for (int64_t i = 0; i < m->entry_count; i++) {
        in_order &= i == 0 || m->entries[i].row >= m->entries[i - 1].row;
        starts[m->entries[i].row - first_row + 1]++;
    }
    for (int64_t row = 0; row < rows; row++)
        starts[row + 1] += starts[row];
    ar_entry *sorted =
        in_order ? NULL : ar_allocate(device, AR_HOST, m->entry_count, sizeof *sorted);
    if (!sorted) return;
    for (int64_t i = 0; i < m->entry_count; i++)
        sorted[starts[m->entries[i].row - first_row]++] = m->entries[i];
    memmove(starts + 1, starts, rows * sizeof *starts);
    starts[0] = 0;
    ar_free(device, m->entries);
    m->entries = sorted;
}

static bool redistribute(anyrank_context *ctx, ar_parsed *m, const int64_t *starts) {
    if (ctx->comm.ranks == 1) return true;
    ar_entry *mine =
        ar_send_to_owners(&ctx->comm, m->entries, &m->entry_count, sizeof *mine, 0, starts);
    ar_free(&ctx->device, m->entries);
    m->entries = mine;
    return ar_agree(&ctx->comm);
}

static int by_column(const void *first, const void *second) {
    const ar_entry *a = first, *b = second;
    return a->column != b->column ? ar_compare_integers(&a->column, &b->column)
                                  : ar_compare_integers(&a->row, &b->row);
}

/* An entry's `row` is reused for its place in the file, which orders duplicates. */
static void sort_row(ar_entry *entries, int64_t count) {
    bool in_order = true;
    for (int64_t i = 0; i < count; i++) {
        in_order &= i == 0 || entries[i - 1].column <= entries[i].column;
        entries[i].row = i;
    }
    if (!in_order) qsort(entries, count, sizeof *entries, by_column);
}

static void compress(ar_device *device, ar_parsed *m, int parts) {
    anyrank_array *out = &m->array;
    int64_t *starts = out->row_starts = ar_zeroed(device, AR_HOST, out->rows + 1, sizeof *starts),
            kept = 0;
    if (starts) group_by_row(device, m, starts);
    out->columns = ar_allocate(device, AR_HOST, m->entry_count, sizeof *out->columns);
    double *values = out->data = ar_zeroed(device, AR_HOST, m->entry_count * parts, sizeof *values);
    if (!starts || !values) return;
#pragma omp parallel for schedule(guided) num_threads(device->threads) if (m->entry_count > 1 << 16)
    for (int64_t row = 0; row < out->rows; row++)
        sort_row(m->entries + starts[row], starts[row + 1] - starts[row]);
    for (int64_t row = 0, i = 0; row < out->rows; starts[++row] = kept)
        for (; i < starts[row + 1]; i++) {
            if (kept == starts[row] || out->columns[kept - 1] != m->entries[i].column)
                out->columns[kept++] = m->entries[i].column;
            for (int part = 0; part < parts; part++)
                values[(kept - 1) * parts + part] += m->entries[i].parts[part];
        }
}

static void expand(ar_device *device, ar_parsed *m, int parts) {
    anyrank_array *out = &m->array;
    double *values = out->data = ar_zeroed(device, AR_HOST, out->rows, ar_row_bytes(out));
    for (const ar_entry *e = m->entries; values && e < m->entries + m->entry_count; e++)
        for (int part = 0; part < parts; part++)
            values[((e->row - out->first_row) * out->shape[1] + e->column) * parts + part] +=
                e->parts[part];
}

bool ar_assemble(const ar_source *source, ar_parsed *m) {
    anyrank_context *ctx = source->ctx;
    const int64_t *starts =
        pick(source, m) ? ar_even_partition(&ctx->comm, m->array.shape[0]) : NULL;
    if (!ar_agree(&ctx->comm) || !starts) return false;
    m->array =
        ar_with_rows(&m->array, (ar_range){starts[ctx->comm.rank], starts[ctx->comm.rank + 1]});
    const bool sparse = m->sparse && source->options.keep_sparse;
    const double bytes = (double)m->entry_count * sizeof(ar_entry) +
                         (double)m->array.rows * (sparse ? 16 : (double)ar_row_bytes(&m->array));
    if (!ar_reserve(ctx, AR_HOST, bytes, source->path) || !redistribute(ctx, m, starts))
        return false;
    (sparse ? compress : expand)(&ctx->device, m, ar_is_complex(m->array.type) ? 2 : 1);
    ar_free(&ctx->device, m->entries);
    return ar_agree(&ctx->comm);
}
