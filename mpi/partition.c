#include "mpi/partition.h"

#include "mpi/collective.h"

#include <inttypes.h>

int64_t *ar_even_partition(anyrank_context *ctx, int64_t rows) {
    int64_t *starts = ar_allocate(&ctx->device, AR_HOST, ctx->ranks + 1, sizeof *starts);
    for (int r = 0; starts && r <= ctx->ranks; r++)
        starts[r] = ar_share(rows, r, ctx->ranks).begin;
    return starts;
}

static bool well_formed(ar_device *device, const anyrank_array *array, const char *name) {
    if (!ar_present(array)) return ar_refuse(device, "%s: no array was given", name);
    if (array->type > ANYRANK_I64 || array->axes < 1 || array->axes > ANYRANK_MAX_AXES ||
        (array->row_starts && (array->axes != 2 || array->replicated)))
        return ar_refuse(device, "%s: the array has an unknown type or %d axes", name, array->axes);
    for (int axis = 0; axis < array->axes; axis++)
        if (array->shape[axis] < 0) return ar_refuse(device, "%s: a size is negative", name);
    if (array->rows < 0 || (array->replicated && array->rows != array->shape[0]))
        return ar_refuse(device, "%s: a rank cannot hold %" PRId64 " rows", name, array->rows);
    if (array->memory == ANYRANK_DEVICE && device->backend->memory != ANYRANK_DEVICE)
        return ar_refuse(device, "%s: the CPU back end cannot read GPU memory", name);
    if (!array->data && ar_local_items(device, array) > 0)
        return ar_refuse(device, "%s: the array has no data", name);
    return true;
}

bool ar_partition_of(anyrank_context *ctx, const anyrank_array *array, const char *name,
                     int64_t **starts) {
    ar_device *device = &ctx->device;
    *starts = well_formed(device, array, name) ? ar_even_partition(ctx, array->shape[0]) : NULL;
    if (!ar_agree(ctx) || !*starts) return false;

    anyrank_array first = *array;
    ar_broadcast(ctx, &first, sizeof first, 0);
    if (first.type != array->type || !ar_same_shape(&first, array) ||
        first.replicated != array->replicated || !first.row_starts != !array->row_starts)
        ar_refuse(device, "%s: ranks 0 and %d differ on its type or shape", name, ctx->rank);
    if (first.replicated) return ar_agree(ctx);

    int64_t *at = *starts;
    ar_gather_words(ctx, array->rows, at + 1);
    for (int r = 0; r < ctx->ranks; r++)
        at[r + 1] += at[r];
    if (at[ctx->ranks] != array->shape[0] || (array->rows && at[ctx->rank] != array->first_row))
        ar_refuse(device, "%s: the ranks must hold consecutive runs of its %" PRId64 " rows", name,
                  array->shape[0]);
    return ar_agree(ctx);
}
