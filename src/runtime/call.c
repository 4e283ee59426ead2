#include "runtime/call.h"

#include "mpi/collective.h"

#include <omp.h>

/* Each thread has an environment of its own, and OpenMP's threads also serve the caller. */
static void prepare_threads(anyrank_context *ctx, int threads) {
    const int prepared = ctx->saved_threads;
    if (threads <= prepared || !ctx->thread_environments) return;
    ctx->saved_threads = threads;
    for (int i = prepared; i < threads; i++)
        ctx->thread_environments[i] = ctx->environment;
#pragma omp parallel num_threads(threads)
    if (omp_get_thread_num() >= prepared) {
        fegetenv(&ctx->thread_environments[omp_get_thread_num()]);
        fesetenv(FE_DFL_ENV);
    }
}

void ar_use_default_environment(anyrank_context *ctx) {
    fegetenv(&ctx->environment);
    fesetenv(FE_DFL_ENV);
    ctx->saved_threads = ctx->depth = 1;
    ctx->locale = uselocale(ar_plain_locale());
}

static void restore_environment(const anyrank_context *ctx) {
    if (ctx->saved_threads > 1) {
#pragma omp parallel num_threads(ctx->saved_threads)
        if (omp_get_thread_num()) fesetenv(&ctx->thread_environments[omp_get_thread_num()]);
    }
    fesetenv(&ctx->environment);
    uselocale(ctx->locale);
}

ar_scope ar_enter(anyrank_context *ctx, ar_phase phase) {
    ar_device *device = &ctx->device;
    if (ctx->depth++ == 0) {
        ar_use_default_environment(ctx);
        device->error.status = ANYRANK_OK;
        device->error.message[0] = '\0';
        device->lost = false;
        device->backend->activate(device);
        ar_wait(device);
    }
    if (device->backend->memory == ANYRANK_HOST || phase == AR_PHASE_READ)
        prepare_threads(ctx, device->threads);
    ar_begin_phase(device, phase);
    return ar_scope_begin(device);
}

static bool succeeded(anyrank_context *ctx) {
    ar_wait(&ctx->device);
    const bool agreed = ar_agree_now(&ctx->comm);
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
    if (--ctx->depth == 0) restore_environment(ctx);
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

static bool is_public_array(const ar_result_type *type, const ar_result_field *field) {
    return ar_holds_array(field) && field->offset < (int64_t)type->size;
}

anyrank_status ar_leave_with_result(anyrank_context *ctx, ar_scope scope,
                                    const ar_result_type *type, void *result, void *out) {
    succeeded(ctx);
    for (const ar_result_field *field = type->fields; field->name; field++)
        if (is_public_array(type, field)) give_or_clear(ctx, ar_offset(result, field->offset));
    ar_copy_sized(out, result);
    return end_call(ctx, scope);
}

void ar_free_result(anyrank_context *ctx, const ar_result_type *type, void *result) {
    if (ar_stated_size(result) != type->size) return;
    for (const ar_result_field *field = type->fields; field->name; field++)
        if (is_public_array(type, field)) anyrank_free(ctx, ar_offset(result, field->offset));
}

double ar_clock_start(anyrank_context *ctx) {
    ar_wait(&ctx->device);
    ar_agree_now(&ctx->comm);
    ar_begin_phase(&ctx->device, AR_PHASE_PREPARE);
    return omp_get_wtime();
}

double ar_clock_stop(anyrank_context *ctx, double start) {
    ar_wait(&ctx->device);
    const double seconds = omp_get_wtime() - start;
    ar_begin_phase(&ctx->device, AR_PHASE_REPORT);
    return ar_largest(&ctx->comm, seconds);
}
