/* Public calls on whole arrays that belong to no algorithm. */
#include "mpi/collective.h"
#include "mpi/partition.h"

#include <math.h>

static void digest_array(anyrank_context *ctx, const anyrank_array *array, uint64_t *digest) {
    ar_device *device = &ctx->device;
    anyrank_array resident;
    if (!ar_adopt(ctx, array, "the array to digest", ANYRANK_NO_TYPE, NULL, &resident)) return;
    const int64_t parts = ar_is_complex(array->type) ? 2 : 1;
    const int64_t count = ar_local_items(device, &resident) * parts;
    const anyrank_type word = ar_type_bytes(array->type) / parts == 4 ? ANYRANK_F32 : ANYRANK_F64;
    uint64_t sum = ar_kernels_for(device, word)
                       ->array->digest(device, resident.data, ar_count_before(ctx, count), count,
                                       array->type >= ANYRANK_I32);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, ctx->comm);
    *digest = *digest * UINT64_C(0x9e3779b97f4a7c15) + sum;
}

anyrank_status anyrank_digest(anyrank_context *ctx, const anyrank_array *array, uint64_t *digest) {
    const ar_scope scope = ar_enter(ctx);
    digest_array(ctx, array, digest);
    return ar_leave(ctx, scope);
}

int64_t anyrank_bytes(anyrank_context *ctx, const anyrank_array *array) {
    if (!ar_present(array)) return 0;
    const ar_scope scope = ar_enter(ctx);
    const int64_t each =
        ar_type_bytes(array->type) + (array->row_starts ? (int64_t)sizeof(int64_t) : 0);
    const int64_t mine = ar_local_items(&ctx->device, array) * each;
    ar_leave(ctx, scope);
    return array->replicated ? mine : ar_count(ctx, mine);
}

anyrank_status anyrank_copy_rows(anyrank_context *ctx, const anyrank_array *array, void *out) {
    const ar_scope scope = ar_enter(ctx);
    ar_copy(&ctx->device, out, array->data,
            ar_local_items(&ctx->device, array) * ar_type_bytes(array->type));
    return ar_leave(ctx, scope);
}

static void measure_roof(anyrank_context *ctx, int64_t bytes, anyrank_roof *roof) {
    enum { TRIALS = 7 };
    ar_device *device = &ctx->device;
    const ar_array_kernels *kernels = ar_kernels_for(device, ANYRANK_F64)->array;
    if (bytes < 1024) ar_refuse(device, "a memory rate needs at least 1024 bytes");
    if (!ar_reserve(ctx, AR_BACKEND, 2.0 * (double)bytes, "the memory benchmark")) return;
    void *from = ar_allocate(device, AR_BACKEND, bytes, 1);
    void *to = ar_allocate(device, AR_BACKEND, bytes, 1);
    if (!ar_agree(ctx)) return;
    kernels->generate(device, &(ar_generator){.pattern = AR_UNIFORM}, 0, bytes / 8, from);
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        const bool copying = trial < TRIALS;
        const double start = ar_clock_start(ctx);
        if (copying)
            ar_copy(device, to, from, bytes);
        else
            kernels->stream(device, from, bytes);
        device->backend->wait(device);
        double *best = copying ? &roof->copy_rate : &roof->read_rate;
        *best = fmax(*best, (copying ? 2 : 1) * (double)bytes / (MPI_Wtime() - start));
    }
}

anyrank_status anyrank_measure_roof(anyrank_context *ctx, int64_t bytes, anyrank_roof *result) {
    const ar_scope scope = ar_enter(ctx);
    anyrank_roof roof = {.size = sizeof roof};
    measure_roof(ctx, bytes, &roof);
    ar_copy_sized(result, &roof);
    return ar_leave(ctx, scope);
}
