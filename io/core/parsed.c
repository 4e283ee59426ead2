#include "io/core/parsed.h"

#include "mpi/all_to_all.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"

/* Each rank turns its rows over, and trades them with its mirror image. */
static bool reverse_rows(anyrank_context *ctx, anyrank_array *a) {
    const int64_t row_bytes = ar_row_bytes(a), width = row_bytes / (int64_t)sizeof(double);
    double *values = a->data;
    for (int64_t i = 0; i < a->rows / 2 * width; i++) {
        double *mirror = values + (a->rows - 1 - i / width) * width + i % width;
        const double value = values[i];
        values[i] = *mirror;
        *mirror = value;
    }
    int64_t *bytes = ar_zeroed(&ctx->device, AR_HOST, ctx->comm.ranks, sizeof *bytes), arrived;
    if (bytes) bytes[ctx->comm.ranks - 1 - ctx->comm.rank] = a->rows * row_bytes;
    a->data = ar_all_to_all(&ctx->comm, values, bytes, &arrived);
    if (!ar_agree(&ctx->comm)) return false;
    ar_free(&ctx->device, values);
    if (row_bytes) a->rows = arrived / row_bytes;
    return true;
}

bool ar_keep_rows(anyrank_context *ctx, ar_parsed *parsed, ar_row_picks picks) {
    anyrank_array *a = &parsed->array;
    const int64_t row_bytes = ar_row_bytes(a);
    const ar_row_picks own = ar_picks_within(
        ar_rising_picks(picks), (ar_range){a->first_row, a->first_row + a->rows}, &(int64_t){0});
    for (int64_t i = 0; (own.first || own.step > 1) && i < own.count; i++)
        memmove(ar_offset(a->data, i * row_bytes),
                ar_offset(a->data, (own.first + i * own.step) * row_bytes), row_bytes);
    a->shape[0] = picks.count, a->rows = own.count;
    if (picks.step < 0 && !reverse_rows(ctx, a)) return false;
    a->first_row = ar_count_before(&ctx->comm, a->rows);
    return true;
}

bool ar_deliver(const ar_source *source, ar_parsed *parsed, anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    if (parsed->listed && !ar_assemble(source, parsed)) return false;
    anyrank_array *a = &parsed->array;
    if (source->options.vector && !source->one_of_many && !a->row_starts && a->axes == 2 &&
        a->shape[0] == 1) {
        const int64_t length = a->shape[1];
        *a = (anyrank_array){.type = a->type,
                             .axes = 1,
                             .shape = {length},
                             .first_row = a->first_row * length,
                             .rows = a->rows * length,
                             .data = a->data};
        parsed->names = NULL;
    }
    const anyrank_type type = ar_delivered_type(&source->options, parsed->natural);
    const int64_t *starts = ar_even_partition(&ctx->comm, a->shape[0]);
    const double bytes = (double)ar_local_items(&ctx->device, a) *
                         (double)(ar_type_bytes(type) + (a->row_starts ? 8 : 0));
    if (source->options.memory_limit &&
        ar_largest(&ctx->comm, bytes) > (double)source->options.memory_limit)
        ar_notify(ctx, ANYRANK_WARNING,
                  "%s: text and sparse files are read whole, whatever `memory_limit` says; convert "
                  "it to .npy or HDF5 to keep within that",
                  source->path);
    const bool stays = ctx->comm.ranks == 1 && ctx->device.backend->memory == ANYRANK_HOST;
    return ar_reserve(ctx, AR_BACKEND, stays ? 0 : bytes, source->path) &&
           ar_redistribute(ctx, a, source->path, ar_precision(type), starts, array);
}
