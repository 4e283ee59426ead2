/* The machine's limits, and the profile. */
#include "mpi/collective.h"
#include "mpi/exchange.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <math.h>
#include <omp.h>

enum { TRIALS = 7, SHORT_EXCHANGES = 50 };

static void require_same_size(anyrank_context *ctx, int64_t bytes) {
    int64_t first = bytes;
    ar_broadcast(&ctx->comm, &first, sizeof first, 0);
    if (first != bytes) ar_refuse(&ctx->device, "ranks 0 and %d differ on bytes", ctx->comm.rank);
}

static void measure_peak_bandwidth(anyrank_context *ctx, int64_t bytes, anyrank_roof *peak) {
    ar_device *device = &ctx->device;
    const ar_array_kernels *kernels = AR_KERNELS(array, device, ANYRANK_F64);
    if (bytes < 1024) ar_refuse(device, "a memory rate needs at least 1024 bytes");
    if (!ar_reserve(ctx, AR_BACKEND, 2.0 * (double)bytes, "the memory benchmark")) return;
    void *from = ar_allocate(device, AR_BACKEND, bytes, 1);
    void *to = ar_allocate(device, AR_BACKEND, bytes, 1);
    if (!ar_agree_now(&ctx->comm)) return;
    kernels->generate(device, &(ar_generator){.pattern = AR_UNIFORM}, 0, bytes / 8, from);
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        const bool copying = trial < TRIALS;
        const double start = ar_clock_start(ctx);
        if (copying)
            ar_copy(device, to, from, bytes);
        else
            kernels->stream(device, from, bytes);
        ar_wait(device);
        double *best = copying ? &peak->copy_rate : &peak->read_rate;
        *best = fmax(*best, (copying ? 2 : 1) * (double)bytes / (omp_get_wtime() - start));
    }
}

anyrank_status anyrank_measure_roof(anyrank_context *ctx, int64_t bytes, anyrank_roof *result) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    ar_require_result(ctx, result, sizeof *result);
    require_same_size(ctx, bytes);
    anyrank_roof peak = {.size = sizeof peak};
    measure_peak_bandwidth(ctx, bytes, &peak);
    ar_copy_sized(result, &peak);
    return ar_leave(ctx, scope);
}

/* The least mean time of `count` exchanges with `peer`, which may be no rank at all. */
static double time_exchanges(anyrank_context *ctx, int peer, int64_t bytes, int count,
                             const void *from, void *to) {
    ar_exchange exchange = {.space = AR_BACKEND};
    for (int sending = 0; sending < 2 && peer >= 0 && peer < ctx->comm.ranks; sending++)
        ar_exchange_add(&ctx->comm, &exchange, (ar_message){peer, sending, .bytes = bytes});
    ar_exchange_commit(&ctx->comm, &exchange);
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS && ar_agree_now(&ctx->comm); trial++) {
        const double start = ar_clock_start(ctx);
        for (int i = 0; i < count; i++)
            ar_exchange_run(&ctx->comm, &exchange, from, to);
        ar_wait(&ctx->device);
        best = fmin(best, (omp_get_wtime() - start) / count);
    }
    return best;
}

/* Every other link is measured at once, so that no rank serves two. */
static void measure_link(anyrank_context *ctx, int64_t words, anyrank_link *link) {
    ar_device *device = &ctx->device;
    const ar_array_kernels *kernels = AR_KERNELS(array, device, ANYRANK_F64);
    if (words < 1) ar_refuse(device, "a link's rate needs at least 8 bytes");
    if (!ar_reserve(ctx, AR_BACKEND, 16.0 * (double)words, "the link benchmark")) return;
    void *from = ar_allocate(device, AR_BACKEND, words, 8),
         *to = ar_allocate(device, AR_BACKEND, words, 8);
    if (!ar_agree_now(&ctx->comm)) return;
    kernels->generate(device, &(ar_generator){.pattern = AR_UNIFORM}, 0, words, from);
    for (int turn = 0; turn < 2; turn++) {
        const int peer = ctx->comm.rank % 2 == turn ? ctx->comm.rank + 1 : ctx->comm.rank - 1;
        ar_fill(device, to, 0, 8 * words);
        const double latency = time_exchanges(ctx, peer, 8, SHORT_EXCHANGES, from, to);
        const double seconds = time_exchanges(ctx, peer, 8 * words, 1, from, to);
        if (peer < 0 || peer == ctx->comm.ranks) continue;
        if (peer > ctx->comm.rank)
            *link = (anyrank_link){sizeof *link, latency, 8.0 * (double)words / seconds};
        if (kernels->digest(device, to, 0, words, false) !=
            kernels->digest(device, from, 0, words, false))
            ar_fail(device, "data changed on its way from rank %d to rank %d", peer,
                    ctx->comm.rank);
    }
}

anyrank_status anyrank_measure_link(anyrank_context *ctx, int64_t bytes, anyrank_link *result) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    ar_require_result(ctx, result, sizeof *result);
    require_same_size(ctx, bytes);
    anyrank_link link = {.size = sizeof link};
    measure_link(ctx, bytes / 8, &link);
    ar_copy_sized(result, &link);
    return ar_leave(ctx, scope);
}

bool anyrank_get_phase(anyrank_context *ctx, int number, anyrank_phase *result) {
    if (!ctx) return false;
    const ar_counters *phases = ctx->device.profile.phases;
    int64_t calls[AR_PHASES]; /* a small level's phases run on one rank alone */
    for (int i = 0; i < AR_PHASES; i++)
        calls[i] = phases[i].calls;
    if (!ar_max_words(&ctx->comm, calls, AR_PHASES)) return false;
    ar_phase phase = AR_NO_PHASE + 1;
    while (phase < AR_PHASES && (!calls[phase] || number--))
        phase++;
    if (phase == AR_PHASES) return false;

    const ar_counters *mine = &phases[phase];
    /* NCCL's time on the host and on the card may overlap. */
    const double communicating = fmin(mine->communication_seconds, mine->seconds);
    const double working = mine->seconds - communicating;
    double totals[] = {working, communicating};
    ar_add_doubles(&ctx->comm, totals, AR_COUNT(totals));
    const double slowest = ar_largest(&ctx->comm, mine->seconds),
                 busiest = ar_largest(&ctx->comm, working);
    int64_t counts[] = {mine->messages, mine->bytes_sent, mine->bytes_copied};
    ar_add_words(&ctx->comm, counts, AR_COUNT(counts));
    ar_copy_sized(
        result,
        &(anyrank_phase){.size = sizeof *result,
                         .name = AR_PHASE_TRAITS[phase].name,
                         .solving = AR_PHASE_TRAITS[phase].solving,
                         .calls = calls[phase],
                         .seconds = slowest,
                         .imbalance = totals[0] > 0 ? busiest * ctx->comm.ranks / totals[0] : 1,
                         .communication = totals[1] / ctx->comm.ranks,
                         .collectives = mine->collectives,
                         .reductions = mine->reductions,
                         .messages = counts[0],
                         .bytes_sent = counts[1],
                         .bytes_copied = counts[2],
                         .synchronisations = mine->synchronisations});
    return true;
}
