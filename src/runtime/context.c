#include "runtime/call.h"

#include "base/array_kernels.h"
#include "mpi/collective.h"
#include "mpi/partition.h"
#include "mpi/placement.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIELD(...) AR_FIELD(anyrank_options, __VA_ARGS__)

static const ar_struct_type OPTIONS = {&(const anyrank_options)ANYRANK_OPTIONS,
                                       (const ar_field[]){FIELD(backend),
                                                          FIELD(gpu_aware),
                                                          FIELD(gpu, AR_FIELD_LOCAL),
                                                          FIELD(threads, AR_FIELD_LOCAL),
                                                          FIELD(user, AR_FIELD_LOCAL),
                                                          FIELD(on_notice, AR_FIELD_LOCAL),
                                                          FIELD(on_progress, AR_FIELD_LOCAL),
                                                          FIELD(profile),
                                                          FIELD(on_phase, AR_FIELD_LOCAL),
                                                          FIELD(option_name, AR_FIELD_LOCAL),
                                                          FIELD(strict),
                                                          FIELD(io),
                                                          FIELD(cancel, AR_FIELD_LOCAL),
                                                          FIELD(io_hints, AR_FIELD_LOCAL),
                                                          FIELD(transport),
                                                          {0}}};

void anyrank_options_init(anyrank_options *options, size_t size) {
    ar_initialise(&OPTIONS, options, size);
}

const char *anyrank_version(void) {
    return ANYRANK_VERSION;
}

/* The build overrides the flags that are known to change arithmetic. This catches the others. */
static void check_arithmetic(ar_device *device) {
    for (int precision = 0; precision < 2 && !ar_failed(device); precision++) {
        const ar_arithmetic_fault fault =
            AR_KERNELS(array, device, precision ? ANYRANK_F64 : ANYRANK_F32)
                ->check_arithmetic(device, AR_TEST_OPERANDS);
        static const char *const faults[] = {[AR_CONTRACTS] =
                                                 "fuses multiplications with additions",
                                             [AR_REASSOCIATES] = "reorders sums",
                                             [AR_APPROXIMATES] = "approximates divisions or roots",
                                             [AR_FLUSHES] = "flushes tiny numbers to 0",
                                             [AR_IGNORES_NAN] = "assumes that there is no NaN"};
        if (fault)
            ar_fail(device,
                    "this build %s, so its results cannot be trusted; rebuild it without fast-math "
                    "compiler flags",
                    faults[fault]);
    }
}

static void take_io_hints(anyrank_context *ctx, const char *const *hints) {
    if (hints && *hints && !ar_mpi_is_running())
        ar_refuse(&ctx->device, "`io_hints` are for MPI-IO, so start MPI first");
    if (!hints || !*hints || ar_failed(&ctx->device)) return;
    MPI_Info_create(&ctx->io_hints);
    for (; *hints; hints++) {
        char key[MPI_MAX_INFO_KEY];
        const size_t length = strcspn(*hints, "="), rest = strlen(*hints + length);
        snprintf(key, sizeof key, "%.*s", (int)length, *hints);
        if (length == 0 || length >= sizeof key || rest < 2 || rest > MPI_MAX_INFO_VAL)
            ar_refuse(&ctx->device, "`io_hints` takes a short KEY=VALUE, not '%.200s'", *hints);
        else
            MPI_Info_set(ctx->io_hints, key, *hints + length + 1);
    }
}

/* Whether this rank may open a card, and the user has not hidden them all. */
static bool has_card(void) {
    enum { MOST_CARDS = 16 };
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (!*visible || *visible == '-' || strcmp(visible, "NoDevFiles") == 0))
        return false;
    for (int i = 0; i < MOST_CARDS; i++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/nvidia%d", i);
        if (access(path, R_OK | W_OK) == 0) return true;
    }
    return false;
}

static void give_up(ar_device *device) {
    ar_check_or_abort(ar_offset(device, -(int64_t)offsetof(anyrank_context, device)));
}

/* Whatever fails, it leaves a context that can be destroyed. */
static void open_context(anyrank_context *ctx, const anyrank_options *given) {
    anyrank_options *o = &ctx->options;
    ar_device *device = &ctx->device;
    if (ar_take_options(ctx, &OPTIONS, given, o) &&
        ar_require_choice(device, "backend", o->backend, ANYRANK_BACKEND_CPU + 1))
        ar_require_choice(device, "gpu_aware", o->gpu_aware, ANYRANK_OFF + 1);
    device->observer = (ar_observer){o->user, o->on_phase, o->option_name, NULL};
    ar_require_choice(device, "transport", o->transport, ANYRANK_TRANSPORT_MPI + 1);
    if (ar_require_choice(device, "io", o->io, ANYRANK_IO_DIRECT + 1))
        take_io_hints(ctx, o->io_hints);
    if (!ar_agree(&ctx->comm))
        o->backend = ANYRANK_BACKEND_CPU, o->transport = ANYRANK_TRANSPORT_MPI;
    ar_place_ranks(&ctx->comm, o, &ctx->layout, &ctx->placement);
    ctx->layout.io = "none";
    device->profile.timed = o->profile;
    ar_open_transport(ctx);
    if (ctx->comm.staged) ctx->comm.staging = ar_allocate(device, AR_PINNED, AR_STAGING_BYTES, 1);
    check_arithmetic(device);
    if (*ctx->layout.why_no_gpu && ar_count(&ctx->comm, has_card()))
        ar_notify(ctx, ANYRANK_WARNING,
                  "a GPU is present, but the CPU computes, since %s; `backend` cpu chooses that "
                  "without this warning",
                  ctx->layout.why_no_gpu);
    const int gpus = ctx->layout.gpus;
    if (gpus && gpus < ctx->comm.ranks)
        ar_notify(ctx, ANYRANK_WARNING,
                  "%d ranks share %d GPU%s and will take turns; one rank for each GPU is fastest",
                  ctx->comm.ranks, gpus, gpus == 1 ? "" : "s");
}

anyrank_status anyrank_create(MPI_Comm comm, const anyrank_options *options,
                              anyrank_context **context) {
    if (context) *context = NULL;
    if (comm == MPI_COMM_NULL || (comm != AR_ALONE && !ar_mpi_is_running()))
        return ANYRANK_ERROR_INPUT;
    anyrank_context *ctx = context ? calloc(1, sizeof *ctx) : NULL;
    int status = ctx ? ANYRANK_OK : context ? ANYRANK_ERROR_MACHINE : ANYRANK_ERROR_INPUT;
    ar_reduce_in(comm, &status, 1, MPI_INT, MPI_MAX);
    if (status != ANYRANK_OK || !ctx) {
        free(ctx);
        return (anyrank_status)status;
    }
    *context = ctx;
    fegetenv(&ctx->environment);
    fesetenv(FE_DFL_ENV);
    ctx->comm.device = &ctx->device;
    ctx->comm.give_up = give_up;
    ctx->io_hints = MPI_INFO_NULL;
    ctx->comm.all = ar_copy_group(comm);
    ctx->comm.rank = ar_rank_in(ctx->comm.all), ctx->comm.ranks = ar_size_of(ctx->comm.all);
    open_context(ctx, options);
    fenv_t *environments = ar_allocate(&ctx->device, AR_HOST, ctx->device.threads, sizeof(fenv_t));
    ar_scope_keep(&ctx->device, 0, ctx);
    status = ar_leave(ctx, 0);
    ctx->thread_environments = environments;
    ctx->device.observer.cancel = ctx->options.cancel;
    return (anyrank_status)status;
}

void anyrank_destroy(anyrank_context *ctx) {
    if (!ctx) return;
    ctx->device.backend->activate(&ctx->device);
    ar_close_transport(ctx);
    ar_pool_close(&ctx->device);
    ctx->device.backend->close(&ctx->device);
    if (ctx->io_hints != MPI_INFO_NULL && ar_mpi_is_running()) MPI_Info_free(&ctx->io_hints);
    ar_free_group(ctx->comm.peers);
    ar_free_group(ctx->comm.node);
    ar_free_group(ctx->comm.all);
    free(ctx);
}

const char *anyrank_message(const anyrank_context *ctx) {
    return ctx ? ctx->device.error.message
               : "there is no context: it is NULL, MPI has not started, or host memory is out";
}

void anyrank_get_layout(const anyrank_context *ctx, anyrank_layout *layout) {
    if (ctx) ar_copy_sized(layout, &ctx->layout);
}

void anyrank_get_placement(const anyrank_context *ctx, anyrank_placement *placement) {
    if (ctx) ar_copy_sized(placement, &ctx->placement);
}

void anyrank_free(anyrank_context *ctx, anyrank_array *array) {
    if (!ctx || !array) return;
    ar_free(&ctx->device, array->data);
    ar_free(&ctx->device, array->row_starts);
    ar_free(&ctx->device, array->columns);
    *array = (anyrank_array){0};
}

void anyrank_free_all(anyrank_context *ctx, int64_t keep_bytes) {
    if (!ctx) return;
    ar_free_owned(&ctx->device, &ctx->device.pool);
    if (ctx->device.pool.idle_bytes <= keep_bytes) return;
    ctx->device.backend->activate(&ctx->device);
    ar_pool_trim(&ctx->device);
}

int64_t anyrank_bytes(anyrank_context *ctx, const anyrank_array *array) {
    if (!ctx || !ar_present(array)) return 0;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    const int64_t each =
        ar_type_bytes(array->type) + (array->row_starts ? (int64_t)sizeof(int64_t) : 0);
    const int64_t mine = ar_local_items(&ctx->device, array) * each;
    ar_leave(ctx, scope);
    return array->replicated ? mine : ar_count(&ctx->comm, mine);
}

anyrank_status anyrank_copy_rows(anyrank_context *ctx, const anyrank_array *array, void *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    const int64_t bytes = ar_require_pointer(ctx, array, "array")
                              ? ar_local_items(&ctx->device, array) * ar_type_bytes(array->type)
                              : 0;
    if (bytes && ar_require_pointer(ctx, array->data, "the array's data") &&
        ar_require_pointer(ctx, out, "out"))
        ar_copy(&ctx->device, out, array->data, bytes);
    return ar_leave(ctx, scope);
}

static void notify(anyrank_context *ctx, anyrank_level level, bool refusing, const char *format,
                   va_list values) {
    char text[sizeof ctx->device.error.message];
    ar_format_message(&ctx->device, text, sizeof text, format, values);
    if (refusing)
        ar_refuse(&ctx->device, "%s (`strict` makes this warning an error)", text);
    else if (ctx->options.on_notice)
        ctx->options.on_notice(ctx->options.user, level, text);
}

void ar_notify(anyrank_context *ctx, anyrank_level level, const char *format, ...) {
    va_list values;
    va_start(values, format);
    notify(ctx, level, false, format, values);
    va_end(values);
}

void ar_warn_of_input(anyrank_context *ctx, const char *format, ...) {
    va_list values;
    va_start(values, format);
    notify(ctx, ANYRANK_WARNING, ctx->options.strict, format, values);
    va_end(values);
}

double ar_in_units(anyrank_context *ctx, const char *name, double value, long double unit,
                   anyrank_type precision) {
    const long double product = value * unit, size = fabsl(product);
    const double least = ar_least_normal(precision) * ar_epsilon(precision);
    if (isfinite(value) && value != 0 && !(size >= least && size <= ar_most_finite(precision)))
        ar_warn_of_input(ctx, "%s is %Lg, beyond the range of %s; use other units", name, product,
                         ar_precision_name(precision));
    return (double)product;
}

bool ar_check_or_abort(anyrank_context *ctx) {
    if (!ar_failed(&ctx->device)) return true;
    if (ctx->comm.ranks == 1) return false;
    ar_notify(ctx, ANYRANK_FATAL, "%s", ctx->device.error.message);
    ar_abort();
    return false;
}
