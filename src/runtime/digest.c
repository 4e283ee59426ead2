#include "runtime/digest.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

static void append(uint64_t *digest, uint64_t sum) {
    *digest = *digest * UINT64_C(0x9e3779b97f4a7c15) + sum;
}

bool ar_digest_hashes(anyrank_context *ctx, uint64_t sum, uint64_t *digest) {
    const bool agreed = ar_add_words(&ctx->comm, (int64_t *)&sum, 1);
    append(digest, sum);
    return agreed;
}

/* The ranks' words, in the back end's memory, count as one list. `first` is -1 if it is not known.
 */
static bool fold(anyrank_context *ctx, const void *words, int64_t first, int64_t count,
                 anyrank_type width, bool integers, uint64_t *digest) {
    ar_device *device = &ctx->device;
    if (first < 0) first = ar_count_before(&ctx->comm, count);
    return ar_digest_hashes(
        ctx,
        AR_KERNELS(array, device, width)->digest(device, words, first, words ? count : 0, integers),
        digest);
}

/* What every host holds whole need not travel. */
bool ar_digest(anyrank_context *ctx, const anyrank_array *array, uint64_t *digest) {
    const int64_t parts = ar_is_complex(array->type) ? 2 : 1;
    const anyrank_type width = ar_type_bytes(array->type) / parts == 4 ? ANYRANK_F32 : ANYRANK_F64;
    const bool integers = ar_is_integer(array->type);
    if (array->replicated && array->memory == ANYRANK_HOST) {
        append(digest, AR_KERNELS_ON(array, ar_cpu_backend(), width)
                           ->digest(&ctx->device, array->data, 0,
                                    ar_local_items(&ctx->device, array) * parts, integers));
        return true;
    }
    anyrank_array resident;
    return ar_redistribute(ctx, array, "the array to digest", ANYRANK_NO_TYPE, NULL, &resident) &&
           fold(ctx, resident.data,
                resident.row_starts ? -1 : resident.first_row * ar_row_items(&resident) * parts,
                ar_local_items(&ctx->device, &resident) * parts, width, integers, digest);
}

bool ar_digest_pattern(anyrank_context *ctx, const anyrank_array *matrix, uint64_t *digest) {
    ar_device *device = &ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    int64_t *lengths = ar_allocate(device, AR_HOST, matrix->rows + 1, sizeof *lengths);
    if (lengths)
        ar_fetch(device, lengths, matrix->row_starts,
                 (matrix->rows + 1) * (int64_t)sizeof *lengths);
    for (int64_t row = 0; lengths && row < matrix->rows; row++)
        lengths[row] = lengths[row + 1] - lengths[row];
    const bool folded =
        fold(ctx, ar_upload(device, lengths, matrix->rows, sizeof *lengths), matrix->first_row,
             matrix->rows, ANYRANK_F64, true, digest) &&
        fold(ctx, matrix->columns, -1, ar_local_items(device, matrix), ANYRANK_F64, true, digest);
    ar_scope_end(device, scope);
    return folded;
}

bool ar_digest_input(anyrank_context *ctx, const anyrank_array *array, const uint64_t *hashes,
                     uint64_t *digest) {
    const int64_t form[] = {array->type, array->shape[0], ar_row_items(array)};
    const anyrank_array values = ar_values(ANYRANK_I64, form, ar_present(array) ? 3 : 1);
    return ar_digest(ctx, &values, digest) &&
           (!ar_present(array) ||
            (hashes ? ar_digest_hashes(ctx, *hashes, digest) : ar_digest(ctx, array, digest))) &&
           (!array->row_starts || ar_digest_pattern(ctx, array, digest));
}

anyrank_status anyrank_digest(anyrank_context *ctx, const anyrank_array *array, uint64_t *digest) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_REPORT);
    ar_require_pointer(ctx, digest, "digest");
    int64_t *starts;
    if (ar_partition_of(&ctx->comm, array, "the array to digest", &starts) && digest)
        ar_digest(ctx, array, digest);
    return ar_leave(ctx, scope);
}
