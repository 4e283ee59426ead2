/* Taking NCCL for a transport, and keeping watch over it.
 *
 * NCCL waits for ever on a peer that has died or failed, and so does any call that then waits for
 * the GPU. A thread of its own therefore ends the job when the queue has stalled. */
#include "runtime/context.h"

#include "mpi/collective.h"
#include "mpi/nccl.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

static const double USUAL_DEADLINE = 600;
/* Ranks that fail alike agree on one message within this time. After it they speak in turn, and
 * the first to speak ends the job. */
static const double GRACE = 3, TURN = 2;
enum { MOST_TURNS = 8, TICK_NANOSECONDS = 100000000 };

static double deadline(void) {
    const char *given = getenv("ANYRANK_NCCL_DEADLINE");
    const double seconds = given ? (double)strtol(given, NULL, 10) : 0;
    return seconds > 0 ? seconds : USUAL_DEADLINE;
}

static double turn_of(const ar_comm *comm) {
    return TURN * (double)ar_min(comm->rank, MOST_TURNS);
}

/* False once the context is closing. */
static bool tick(ar_watchdog *w) {
    struct timespec due;
    clock_gettime(CLOCK_REALTIME, &due);
    const long nanoseconds = due.tv_nsec + TICK_NANOSECONDS;
    due = (struct timespec){due.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return sem_timedwait(&w->closing, &due) != 0;
}

static void *watch(void *context) {
    anyrank_context *ctx = context;
    ar_watchdog *w = &ctx->watchdog;
    const ar_device *device = &ctx->device;
    double moved_at = omp_get_wtime(), sound_at = moved_at;
    for (int64_t waits = 0, seen; tick(w); waits = seen) {
        seen = device->waits;
        const double now = omp_get_wtime() - turn_of(&w->comm);
        const char *fault = device->lost ? device->error.message : ar_nccl_fault(w->comm.nccl);
        if (!device->awaits_peers || seen != waits) moved_at = omp_get_wtime();
        if (!device->awaits_peers || !fault) sound_at = omp_get_wtime();
        if (now > sound_at + GRACE)
            ar_notify(ctx, ANYRANK_FATAL, "%s%s", device->lost ? "" : "NCCL lost a rank: ", fault);
        else if (now > moved_at + w->seconds)
            ar_notify(ctx, ANYRANK_FATAL,
                      "NCCL has waited %g seconds for another rank, which has died or hangs; if "
                      "the work takes that long, raise ANYRANK_NCCL_DEADLINE",
                      w->seconds);
        else
            continue;
        _exit(ANYRANK_ERROR_MACHINE);
    }
    return NULL;
}

static bool open_nccl(anyrank_context *ctx) {
    ar_watchdog *w = &ctx->watchdog;
    w->seconds = deadline();
    ar_set_deadline(ctx, fmax(w->seconds, USUAL_DEADLINE / 10) + turn_of(&ctx->comm),
                    "NCCL did not start; look at its messages with NCCL_DEBUG=INFO, or take MPI "
                    "for the transport",
                    NULL);
    const bool opened = ar_nccl_open(&ctx->comm);
    ar_cancel_deadline(ctx);
    if (!ctx->comm.nccl) return opened;
    w->comm = ctx->comm;
    sem_init(&w->closing, 0, 0);
    w->running = pthread_create(&w->thread, NULL, watch, ctx) == 0;
    if (!w->running) ar_fail(&ctx->device, "a thread to watch NCCL could not be started");
    if (!ar_agree_now(&ctx->comm)) ar_close_transport(ctx);
    return ctx->comm.nccl;
}

/* One rank sends nothing, and loading NCCL could keep its program from loading another version. */
void ar_open_transport(anyrank_context *ctx) {
    const anyrank_options *o = &ctx->options;
    ar_device *device = &ctx->device;
    const bool asked = o->transport == ANYRANK_TRANSPORT_NCCL;
    const bool suits = o->transport == ANYRANK_TRANSPORT_AUTO && o->gpu_aware == ANYRANK_AUTO &&
                       ctx->comm.ranks > 1 && ctx->layout.gpus == ctx->comm.ranks;
    if (asked && o->gpu_aware != ANYRANK_AUTO)
        ar_refuse(device, "`gpu_aware` is a choice within MPI, so it excludes `transport` nccl");
    if (asked && ctx->layout.backend != ANYRANK_BACKEND_GPU)
        ar_refuse(device, "`transport` nccl needs a GPU on every rank, but %s",
                  *ctx->layout.why_no_gpu ? ctx->layout.why_no_gpu : "the CPU was chosen");
    if (!(asked || suits) || !ar_agree_now(&ctx->comm)) return;
    if (open_nccl(ctx)) {
        ctx->layout.transport = "nccl";
    } else if (!asked) {
        if (device->error.status == ANYRANK_ERROR_MACHINE)
            ar_notify(ctx, ANYRANK_WARNING, "MPI is the transport, since %s",
                      device->error.message);
        device->error.status = ANYRANK_OK;
    }
}

void ar_close_transport(anyrank_context *ctx) {
    ar_watchdog *w = &ctx->watchdog;
    if (w->running) {
        sem_post(&w->closing);
        pthread_join(w->thread, NULL);
        w->running = false;
    }
    ar_nccl_close(&ctx->comm);
}
