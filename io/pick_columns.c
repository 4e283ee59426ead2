/* Matching the columns of a table in memory by name, by the rule that files go by. */
#include "io/core/selection.h"

#include "runtime/call.h"

#include <stdio.h>

static void gather(ar_device *device, anyrank_array *table, ar_column_picks picks) {
    const int64_t size = ar_type_bytes(table->type), width = ar_row_bytes(table);
    char *rows = table->data,
         *picked = ar_allocate(device, AR_HOST, table->rows, picks.count * size);
    if (table->memory != ANYRANK_HOST && (rows = ar_allocate(device, AR_HOST, table->rows, width)))
        ar_fetch(device, rows, table->data, table->rows * width);
    if (ar_failed(device) || !picked || !rows) return;
#pragma omp parallel for num_threads(device->threads) if (table->rows * width > 1 << 20)
    for (int64_t row = 0; row < table->rows; row++)
        for (int64_t i = 0; i < picks.count; i++)
            memcpy(picked + (row * picks.count + i) * size,
                   rows + row * width + picks.columns[i] * size, size);
    table->data = picked, table->memory = ANYRANK_HOST, table->shape[1] = picks.count;
}

static bool keeps_all(ar_column_picks picks, int64_t columns) {
    bool all = picks.count == columns;
    for (int64_t i = 0; i < picks.count; i++)
        all &= picks.columns[i] == i;
    return all;
}

anyrank_status anyrank_pick_columns(anyrank_context *ctx, const anyrank_array *table,
                                    const char *name, const char *const *column_names,
                                    const char *const *wanted, anyrank_array *picked) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_READ);
    const int64_t columns = ar_count_texts(column_names);
    if (!table || !name || !wanted || !picked || table->axes != 2 || table->row_starts ||
        table->shape[1] != columns) {
        ar_refuse(
            &ctx->device,
            "no argument may be NULL, and the table must be dense, with a name for each column");
        return ar_leave(ctx, scope);
    }
    ar_source source = {ctx, .options.names = wanted};
    snprintf(source.path, sizeof source.path, "%s", name);
    ar_column_picks picks;
    *picked = *table;
    if (!ar_pick_columns(&source, columns, (char *const *)column_names, &picks) ||
        keeps_all(picks, columns))
        return ar_leave(ctx, scope);
    gather(&ctx->device, picked, picks);
    return ar_leave_with(ctx, scope, picked);
}
