/* Brings a caller's array into the split, the memory and the precision that an algorithm wants. */
#include "runtime/arrays.h"

#include "mpi/collective.h"
#include "mpi/exchange.h"
#include "runtime/call.h"

#include <string.h>

static ar_range own_rows(const anyrank_context *ctx, const int64_t *starts) {
    return (ar_range){starts[ctx->comm.rank], starts[ctx->comm.rank + 1]};
}

anyrank_array ar_new_array(anyrank_context *ctx, const anyrank_array *like, anyrank_type type,
                           const int64_t *starts) {
    anyrank_array array = ar_with_rows(like, own_rows(ctx, starts));
    array.type = type;
    array.memory = ctx->device.backend->memory;
    array.row_starts = array.columns = NULL;
    array.data = ar_allocate(&ctx->device, AR_BACKEND, array.rows, ar_row_bytes(&array));
    return array;
}

/* One thread cannot keep the bus busy. */
static void *copy_on_threads(const ar_device *device, char *to, const char *from, int64_t bytes) {
#pragma omp parallel for num_threads(device->threads)
    for (int part = 0; part < device->threads; part++) {
        const ar_range share = ar_share(bytes, part, device->threads);
        memcpy(to + share.begin, from + share.begin, share.end - share.begin);
    }
    return to;
}

/* A copy of `count` items in the back end's memory, with reals of the other precision if
 * `converting`. From the host they go to a device in pieces, through two pinned buffers in turn. */
static void *copy_to_device(ar_device *device, const anyrank_array *array, const void *items,
                            int64_t count, int64_t size, bool converting, ar_magnitudes *narrowed) {
    const anyrank_type other = size == sizeof(float) ? ANYRANK_F64 : ANYRANK_F32;
    const int64_t new_size = converting ? ar_type_bytes(other) : size;
    const bool crossing = array->memory != device->backend->memory;
    const int64_t piece = crossing ? ar_min(AR_STAGING_BYTES / size, count) : count;
    char *copy = ar_allocate(device, AR_BACKEND, count, new_size);
    char *pinned =
        crossing && piece < count ? ar_allocate(device, AR_PINNED, 2 * piece, size) : NULL;
    char *landing = crossing && converting ? ar_allocate(device, AR_BACKEND, piece, size) : NULL;
    ar_wait(device);
    for (int64_t done = 0; done < count && !ar_failed(device); done += piece) {
        const int64_t now = ar_min(piece, count - done);
        const void *from = ar_offset(items, done * size);
        if (pinned)
            from =
                copy_on_threads(device, pinned + done / piece % 2 * piece * size, from, now * size);
        ar_wait(device);
        if (landing || !converting)
            ar_copy(device, landing ? landing : copy + done * size, from, now * size);
        if (converting && other == ANYRANK_F32)
            ar_join_magnitudes(narrowed,
                               AR_KERNELS(array, device, ANYRANK_F64)
                                   ->find_magnitudes(device, landing ? landing : from, now));
        if (converting)
            AR_KERNELS(array, device, other)
                ->convert(device, landing ? landing : from, now, copy + done * new_size);
    }
    ar_wait(device);
    ar_free(device, pinned);
    ar_free(device, landing);
    return copy;
}

void *ar_resident_copy(ar_device *device, const anyrank_array *array) {
    return copy_to_device(device, array, array->data, array->rows * ar_row_bytes(array), 1, false,
                          NULL);
}

/* Kernels read 16 bytes at a time, so a misaligned array is copied too. An empty one gets an
 * address, so that NULL always means an absent array. */
static bool make_resident(anyrank_context *ctx, anyrank_array *array, const char *name,
                          anyrank_type precision) {
    ar_device *device = &ctx->device;
    ar_magnitudes narrowed = {0};
    const int64_t items = ar_local_items(device, array), parts = ar_is_complex(array->type) ? 2 : 1;
    const bool converting = precision != ANYRANK_NO_TYPE && precision != ar_precision(array->type);
    const bool crossing = array->memory != device->backend->memory;
    if (converting || crossing || (uintptr_t)array->data % 16 || !array->data)
        array->data = copy_to_device(device, array, array->data, items * parts,
                                     ar_type_bytes(array->type) / parts, converting, &narrowed);
    if (array->row_starts && (crossing || !array->columns)) {
        array->row_starts =
            copy_to_device(device, array, array->row_starts, array->rows + 1, 8, false, NULL);
        array->columns = copy_to_device(device, array, array->columns, items, 8, false, NULL);
    }
    if (converting) array->type = parts == 2 ? ar_complex_of(precision) : precision;
    array->memory = device->backend->memory;
    return converting && precision == ANYRANK_F32 ? ar_check_narrowing(ctx, name, narrowed)
                                                  : ar_agree(&ctx->comm);
}

bool ar_redistribute(anyrank_context *ctx, const anyrank_array *array, const char *name,
                     anyrank_type precision, const int64_t *starts, anyrank_array *distributed) {
    int64_t *held;
    if (!ar_partition_of(&ctx->comm, array, name, &held)) return false;
    const bool was_replicated = array->replicated;
    if (!starts || array->row_starts) starts = held;
    *distributed = ar_with_rows(array, own_rows(ctx, was_replicated ? starts : held));
    if (was_replicated && distributed->rows)
        distributed->data =
            ar_offset(distributed->data, distributed->first_row * ar_row_bytes(distributed));
    const bool moving =
        !was_replicated && memcmp(held, starts, (ctx->comm.ranks + 1) * sizeof *held) != 0;
    if (moving && !ar_move_rows(&ctx->comm, distributed, held, starts)) return false;
    const void *moved = distributed->data;
    if (!make_resident(ctx, distributed, name, precision)) return false;
    if (moving && distributed->data != moved) ar_free(&ctx->device, moved);
    return true;
}

/* Copies that the caller made must be equal, or each rank would solve another problem. */
static bool require_equal_copies(anyrank_context *ctx, const anyrank_array *array,
                                 const char *name) {
    const int64_t bytes = array->rows * ar_row_bytes(array);
    void *copy =
        array->memory == ANYRANK_HOST ? NULL : ar_allocate(&ctx->device, AR_HOST, bytes, 1);
    if (copy) ar_fetch(&ctx->device, copy, array->data, bytes);
    ar_require_same_bytes(ctx, array->memory == ANYRANK_HOST ? array->data : copy, bytes, name);
    ar_free(&ctx->device, copy);
    return ar_agree_now(&ctx->comm);
}

bool ar_replicate(anyrank_context *ctx, const anyrank_array *array, const char *name,
                  anyrank_type precision, anyrank_array *whole) {
    int64_t *held;
    if (!ar_partition_of(&ctx->comm, array, name, &held)) return false;
    if (array->replicated && ctx->comm.ranks > 1 && !require_equal_copies(ctx, array, name))
        return false;
    *whole = *array;
    if (!whole->replicated && ctx->comm.ranks > 1 && !ar_move_rows(&ctx->comm, whole, held, NULL))
        return false;
    whole->replicated = true;
    return make_resident(ctx, whole, name, precision);
}

static anyrank_type other_precision(anyrank_type type) {
    return ar_precision(type) == ANYRANK_F32 ? ANYRANK_F64 : ANYRANK_F32;
}

/* A sparse matrix's indices may still be the caller's, so they are copied too. */
anyrank_status anyrank_convert(anyrank_context *ctx, const anyrank_array *array, const char *name,
                               anyrank_array *converted) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_READ);
    if (ar_require_pointer(ctx, array, "array") && ar_require_pointer(ctx, name, "name") &&
        ar_require_pointer(ctx, converted, "converted") && !ar_is_floating(array->type))
        ar_refuse(&ctx->device, "%s must be real or complex", name);
    anyrank_array copy = {0};
    if (ar_agree(&ctx->comm) && array &&
        (array->replicated
             ? ar_replicate(ctx, array, name, other_precision(array->type), &copy)
             : ar_redistribute(ctx, array, name, other_precision(array->type), NULL, &copy)) &&
        copy.row_starts && copy.row_starts == array->row_starts) {
        copy.columns = ar_upload(&ctx->device, array->columns, ar_local_items(&ctx->device, array),
                                 sizeof(int64_t));
        copy.row_starts =
            ar_upload(&ctx->device, array->row_starts, array->rows + 1, sizeof(int64_t));
    }
    const anyrank_status status = ar_leave_with(ctx, scope, &copy);
    if (converted) *converted = copy;
    return status;
}
