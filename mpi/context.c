#include "mpi/context.h"

#include "mpi/collective.h"
#include "mpi/placement.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *anyrank_version(void) {
    return ANYRANK_VERSION;
}

const char *anyrank_stop_name(anyrank_stop stop) {
    static const char *const names[] = {"done",           "converged",  "iterations",
                                        "max_iterations", "stagnated",  "diverged",
                                        "breakdown",      "not_sparse", "interrupted"};
    return (unsigned)stop < (unsigned)AR_COUNT(names) ? names[stop] : "unknown";
}

anyrank_status anyrank_create(MPI_Comm comm, const anyrank_options *options,
                              anyrank_context **context) {
    anyrank_context *ctx = *context = calloc(1, sizeof *ctx);
    int allocated = ctx != NULL;
    MPI_Allreduce(MPI_IN_PLACE, &allocated, 1, MPI_INT, MPI_MIN, comm);
    if (!allocated || !ctx) {
        free(ctx);
        *context = NULL;
        return ANYRANK_ERROR_MACHINE;
    }
    ctx->options = (anyrank_options)ANYRANK_OPTIONS;
    ar_copy_sized(&ctx->options, options);
    MPI_Comm_dup(comm, &ctx->comm);
    MPI_Comm_set_errhandler(ctx->comm, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(ctx->comm, &ctx->rank);
    MPI_Comm_size(ctx->comm, &ctx->ranks);
    ar_place_ranks(ctx);
    ctx->device.profile.timed = ctx->options.profile;
    if (ctx->staged) ctx->staging = ar_allocate(&ctx->device, AR_PINNED, AR_STAGING_BYTES, 1);
    ar_scope_keep(&ctx->device, 0, ctx);
    return ar_leave(ctx, 0);
}

void anyrank_destroy(anyrank_context *ctx) {
    if (!ctx) return;
    ar_enter(ctx, AR_NO_PHASE);
    ar_pool_close(&ctx->device);
    ctx->device.backend->close(&ctx->device);
    MPI_Comm_free(&ctx->peers);
    MPI_Comm_free(&ctx->node);
    MPI_Comm_free(&ctx->comm);
    free(ctx);
}

const char *anyrank_message(const anyrank_context *ctx) {
    return ctx ? ctx->device.error.message : "out of host memory";
}

void anyrank_get_layout(const anyrank_context *ctx, anyrank_layout *layout) {
    ar_copy_sized(layout, &ctx->layout);
}

void anyrank_get_placement(const anyrank_context *ctx, anyrank_placement *placement) {
    ar_copy_sized(placement, &ctx->placement);
}

void anyrank_free(anyrank_context *ctx, anyrank_array *array) {
    ar_free(&ctx->device, array->data);
    ar_free(&ctx->device, array->row_starts);
    ar_free(&ctx->device, array->columns);
    *array = (anyrank_array){0};
}

void ar_free_arrays(anyrank_context *ctx, anyrank_array *const *arrays, int count) {
    for (int i = 0; i < count; i++)
        anyrank_free(ctx, arrays[i]);
}

int64_t anyrank_bytes(anyrank_context *ctx, const anyrank_array *array) {
    if (!ar_present(array)) return 0;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    const int64_t each =
        ar_type_bytes(array->type) + (array->row_starts ? (int64_t)sizeof(int64_t) : 0);
    const int64_t mine = ar_local_items(&ctx->device, array) * each;
    ar_leave(ctx, scope);
    return array->replicated ? mine : ar_count(ctx, mine);
}

anyrank_status anyrank_copy_rows(anyrank_context *ctx, const anyrank_array *array, void *out) {
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    ar_copy(&ctx->device, out, array->data,
            ar_local_items(&ctx->device, array) * ar_type_bytes(array->type));
    return ar_leave(ctx, scope);
}

ar_scope ar_enter(anyrank_context *ctx, ar_phase phase) {
    ctx->device.error.status = ANYRANK_OK;
    ctx->device.error.message[0] = '\0';
    ctx->device.backend->activate(&ctx->device);
    ar_begin_phase(&ctx->device, phase);
    return ar_scope_begin(&ctx->device);
}

anyrank_status ar_leave_with(anyrank_context *ctx, ar_scope scope, anyrank_array *const *arrays,
                             int count) {
    ctx->device.backend->wait(&ctx->device);
    const bool succeeded = ar_agree(ctx);
    for (int i = 0; i < count; i++) {
        if (succeeded)
            ar_give_to_caller(&ctx->device, arrays[i]);
        else
            *arrays[i] = (anyrank_array){0};
    }
    ar_scope_end(&ctx->device, scope);
    ar_begin_phase(&ctx->device, AR_NO_PHASE);
    return ctx->device.error.status;
}

anyrank_status ar_leave(anyrank_context *ctx, ar_scope scope) {
    return ar_leave_with(ctx, scope, NULL, 0);
}

void ar_notify(anyrank_context *ctx, anyrank_level level, const char *format, ...) {
    if (!ctx->options.on_notice) return;
    char text[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    ctx->options.on_notice(ctx->options.user, level, text);
}

double ar_clock_start(anyrank_context *ctx) {
    ctx->device.backend->wait(&ctx->device);
    AR_COLLECTIVE(ctx, 0, MPI_Barrier(ctx->comm));
    ar_begin_phase(&ctx->device, AR_PHASE_PREPARE);
    return MPI_Wtime();
}

double ar_clock_stop(anyrank_context *ctx, double start) {
    ctx->device.backend->wait(&ctx->device);
    const double seconds = MPI_Wtime() - start;
    ar_begin_phase(&ctx->device, AR_PHASE_REPORT);
    return ar_largest(ctx, seconds);
}
