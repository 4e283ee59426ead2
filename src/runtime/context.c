#include "runtime/call.h"

#include "base/array_kernels.h"
#include "mpi/collective.h"
#include "mpi/joint.h"
#include "mpi/partition.h"
#include "mpi/placement.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *parse_int(const ar_field *field, const char *text, void *options, int least) {
    double number;
    if (!ar_read_numbers(text, ',', &number, 1) || !ar_is_whole(number, least))
        return least ? "a whole number, at least 1" : "a whole number, 0 or more";
    *(int *)ar_member(field, options) = (int)fmin(number, 4096);
    return NULL;
}

static const char *parse_gpu(const ar_field *field, const char *text, void *options) {
    return parse_int(field, text, options, 0);
}

static const char *parse_threads(const ar_field *field, const char *text, void *options) {
    return parse_int(field, text, options, 1);
}

static const ar_syntax GPU = {ANYRANK_INTEGER, .parse = parse_gpu},
                       THREADS = {ANYRANK_INTEGER, .parse = parse_threads};

#define MEMBER(name, group) AR_MEMBER(anyrank_options, name), .heading = AR_OF_##group
#define OWN(name) MEMBER(name, MACHINE), .agreement = AR_MAY_DIFFER

const ar_options_type AR_CONTEXT_OPTIONS = {
    &(const anyrank_options)ANYRANK_OPTIONS,
    (const ar_field[]){
        {MEMBER(backend, MACHINE), AR_OPTION("backend", AR_CHOICE, "auto|gpu|cpu",
                                             "auto takes the GPU if every rank has one")},
        {MEMBER(transport, MACHINE),
         AR_OPTION("transport", AR_CHOICE, "auto|nccl|mpi",
                   "between GPUs; auto takes NCCL if each rank has its own card")},
        {MEMBER(gpu_aware, MACHINE),
         AR_OPTION("gpu_aware", AR_CHOICE, "auto|on|off",
                   "give MPI device pointers, or stage through the host")},
        {OWN(threads), AR_OPTION("threads", THREADS, "N",
                                 "CPU threads for each rank (default: its share of the cores)")},
        {OWN(gpu), AR_OPTION("gpu", GPU, "N", NULL)},
        {MEMBER(profile, RUNS),
         AR_OPTION("profile", AR_FLAG, NULL, "report each phase's time, imbalance and messages")},
        {MEMBER(strict, FILES),
         AR_OPTION("strict", AR_FLAG, NULL, "treat a warning about the input as an error")},
        {MEMBER(io, FILES), AR_OPTION("io", AR_CHOICE, "auto|mpiio|direct",
                                      "write through MPI-IO, or by each rank's own writes")},
        {OWN(io_hints)},
        {OWN(user)},
        {OWN(on_notice)},
        {OWN(on_progress)},
        {OWN(on_phase)},
        {OWN(option_name)},
        {OWN(cancel)},
        {0}}};

void anyrank_options_init(anyrank_options *options, size_t size) {
    ar_initialise(AR_CONTEXT_OPTIONS.defaults, options, size);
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

static void take_io_hints(anyrank_context *ctx) {
    const char *const *hints = ctx->options.io_hints;
    const int64_t count = ar_count_texts(hints);
    if (count && !ar_mpi_is_running())
        ar_refuse(&ctx->device, "`io_hints` are for MPI-IO, so start MPI first");
    for (int64_t i = 0; i < count; i++)
        if (!ar_is_hint(hints[i]))
            ar_refuse(&ctx->device, "`io_hints` takes a short KEY=VALUE, not '%.200s'", hints[i]);
    ctx->options.io_hints =
        count ? (const char *const *)ar_copy_texts(&ctx->device, hints, count) : NULL;
}

void ar_use_options(anyrank_context *ctx, const anyrank_options *o) {
    ctx->options = *o;
    ctx->device.observer = (ar_observer){o->user, o->on_phase, o->option_name, o->cancel};
    ctx->device.profile.timed = o->profile;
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
    ar_take_options(ctx, &AR_CONTEXT_OPTIONS, given, o);
    if (!ar_agree_now(&ctx->comm))
        o->backend = ANYRANK_BACKEND_CPU, o->transport = ANYRANK_TRANSPORT_MPI;
    device->observer = (ar_observer){o->user, o->on_phase, o->option_name, NULL};
    ar_place_ranks(&ctx->comm, o, &ctx->layout, &ctx->placement);
    ctx->layout.io = "none";
    take_io_hints(ctx);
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

anyrank_status ar_create_context(ar_group comm, const anyrank_options *options,
                                 anyrank_context **context) {
    if (context) *context = NULL;
    anyrank_context *ctx = context ? calloc(1, sizeof *ctx) : NULL;
    int status = ctx ? ANYRANK_OK : context ? ANYRANK_ERROR_MACHINE : ANYRANK_ERROR_INPUT;
    ar_reduce_in(comm, &status, 1, AR_INTS, AR_MOST);
    if (status != ANYRANK_OK || !ctx) {
        free(ctx);
        return (anyrank_status)status;
    }
    *context = ctx;
    ar_use_default_environment(ctx);
    ctx->comm.device = &ctx->device;
    ctx->comm.give_up = give_up;
    ctx->comm.all = ar_copy_group(comm);
    ctx->comm.rank = ar_rank_in(ctx->comm.all), ctx->comm.ranks = ar_size_of(ctx->comm.all);
    open_context(ctx, options);
    fenv_t *environments = ar_allocate(&ctx->device, AR_HOST, ctx->device.threads, sizeof(fenv_t));
    ar_scope_keep(&ctx->device, 0, ctx);
    status = ar_leave(ctx, 0);
    ctx->thread_environments = environments;
    ar_use_options(ctx, &ctx->options);
    return (anyrank_status)status;
}

void anyrank_destroy(anyrank_context *ctx) {
    if (!ctx) return;
    ctx->device.backend->activate(&ctx->device);
    ar_close_transport(ctx);
    ar_pool_close(&ctx->device);
    ar_end_released(&ctx->comm);
    ctx->device.backend->close(&ctx->device);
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

void ar_trim_context(anyrank_context *ctx, int64_t keep_bytes) {
    ar_pool *pool = &ctx->device.pool;
    if (pool->idle_bytes <= keep_bytes) {
        pool->serial_at_trim = pool->serial;
        return;
    }
    ctx->device.backend->activate(&ctx->device);
    ar_pool_trim(&ctx->device, keep_bytes);
}

void anyrank_free_all(anyrank_context *ctx, int64_t keep_bytes) {
    if (!ctx) return;
    ar_free_owned(&ctx->device, &ctx->device.pool);
    ar_trim_context(ctx, keep_bytes);
}

int64_t anyrank_bytes(anyrank_context *ctx, const anyrank_array *array) {
    if (!ctx || !ar_present(array)) return 0;
    if (!array->row_starts) return ar_times(array->shape[0], ar_row_bytes(array));
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    const int64_t each = ar_type_bytes(array->type) + (int64_t)sizeof(int64_t);
    const int64_t mine = ar_local_items(&ctx->device, array) * each;
    ar_leave(ctx, scope);
    return ar_count(&ctx->comm, mine);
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
    if (ctx->comm.ranks == 1 || ctx->device.error.agreed) return false;
    ar_notify(ctx, ANYRANK_FATAL, "%s", ctx->device.error.message);
    ar_abort();
    return false;
}
