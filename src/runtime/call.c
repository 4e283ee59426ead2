#include "runtime/call.h"

#include "mpi/collective.h"

#include <omp.h>

/* Each thread has an environment of its own, and OpenMP's threads also serve the caller. */
static void use_default_environment(anyrank_context *ctx, int threads) {
    fegetenv(&ctx->environment);
    ctx->saved_threads = ctx->thread_environments ? threads : 0;
    for (int i = 0; i < ctx->saved_threads; i++)
        ctx->thread_environments[i] = ctx->environment;
#pragma omp parallel num_threads(ar_max(ctx->saved_threads, 1))
    {
        if (ctx->saved_threads) fegetenv(&ctx->thread_environments[omp_get_thread_num()]);
        fesetenv(FE_DFL_ENV);
    }
}

static void restore_environment(const anyrank_context *ctx) {
#pragma omp parallel num_threads(ar_max(ctx->saved_threads, 1))
    fesetenv(ctx->saved_threads ? &ctx->thread_environments[omp_get_thread_num()]
                                : &ctx->environment);
}

ar_scope ar_enter(anyrank_context *ctx, ar_phase phase) {
    const bool threaded = ctx->device.backend->memory == ANYRANK_HOST || phase == AR_PHASE_READ;
    use_default_environment(ctx, threaded ? ctx->device.threads : 1);
    ctx->device.error.status = ANYRANK_OK;
    ctx->device.error.message[0] = '\0';
    ctx->device.lost = false;
    ctx->device.backend->activate(&ctx->device);
    ar_wait(&ctx->device);
    ar_begin_phase(&ctx->device, phase);
    return ar_scope_begin(&ctx->device);
}

static bool succeeded(anyrank_context *ctx) {
    ar_wait(&ctx->device);
    const bool agreed = ar_agree(&ctx->comm);
    ctx->device.awaits_peers = false; /* no rank waits for its queue now, even if one has failed */
    return agreed;
}

static void give_or_clear(anyrank_context *ctx, anyrank_array *array) {
    if (ar_failed(&ctx->device))
        *array = (anyrank_array){0};
    else
        ar_give_to_caller(&ctx->device, array);
}

static anyrank_status end_call(anyrank_context *ctx, ar_scope scope) {
    ar_scope_end(&ctx->device, scope);
    ar_begin_phase(&ctx->device, AR_NO_PHASE);
    restore_environment(ctx);
    return ctx->device.error.status;
}

anyrank_status ar_leave(anyrank_context *ctx, ar_scope scope) {
    succeeded(ctx);
    return end_call(ctx, scope);
}

anyrank_status ar_leave_with(anyrank_context *ctx, ar_scope scope, anyrank_array *array) {
    succeeded(ctx);
    if (array) give_or_clear(ctx, array);
    return end_call(ctx, scope);
}

bool ar_require_pointer(anyrank_context *ctx, const void *pointer, const char *name) {
    return pointer || ar_refuse(&ctx->device, "%s must not be NULL", name);
}

bool ar_require_result(anyrank_context *ctx, const void *out, size_t size) {
    return ar_require_pointer(ctx, out, "the result") &&
           ar_require_size(&ctx->device, out, size, "the result");
}

anyrank_status ar_leave_with_result(anyrank_context *ctx, ar_scope scope,
                                    const ar_struct_type *type, void *result, void *out) {
    succeeded(ctx);
    for (const ar_field *field = type->fields; field->name; field++)
        give_or_clear(ctx, ar_offset(result, field->offset));
    ar_copy_sized(out, result);
    return end_call(ctx, scope);
}

void ar_free_result(anyrank_context *ctx, const ar_struct_type *type, void *result) {
    if (ar_stated_size(result) != ar_stated_size(type->defaults)) return;
    for (const ar_field *field = type->fields; field->name; field++)
        anyrank_free(ctx, ar_offset(result, field->offset));
}

double ar_clock_start(anyrank_context *ctx) {
    ar_wait(&ctx->device);
    ar_barrier(&ctx->comm);
    ar_begin_phase(&ctx->device, AR_PHASE_PREPARE);
    return omp_get_wtime();
}

double ar_clock_stop(anyrank_context *ctx, double start) {
    ar_wait(&ctx->device);
    const double seconds = omp_get_wtime() - start;
    ar_begin_phase(&ctx->device, AR_PHASE_REPORT);
    return ar_largest(&ctx->comm, seconds);
}
