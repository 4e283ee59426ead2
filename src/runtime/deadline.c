#include "runtime/context.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* This runs on a thread of its own, from which MPI may not be called. */
static void expire(union sigval value) {
    anyrank_context *ctx = value.sival_ptr;
    if (*ctx->deadline.litter) unlink(ctx->deadline.litter);
    ar_notify(ctx, ANYRANK_FATAL, "%s", ctx->deadline.message);
    _exit(ANYRANK_ERROR_MACHINE);
}

void ar_set_deadline(anyrank_context *ctx, double seconds, const char *message,
                     const char *litter) {
    ar_deadline *d = &ctx->deadline;
    ar_cancel_deadline(ctx);
    snprintf(d->message, sizeof d->message, "%s", message);
    snprintf(d->litter, sizeof d->litter, "%s", litter ? litter : "");
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = expire,
                             .sigev_value.sival_ptr = ctx};
    const struct itimerspec due = {.it_value = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))}};
    d->armed = timer_create(CLOCK_MONOTONIC, &event, &d->timer) == 0;
    if (d->armed) timer_settime(d->timer, 0, &due, NULL);
}

void ar_cancel_deadline(anyrank_context *ctx) {
    if (ctx->deadline.armed) timer_delete(ctx->deadline.timer);
    ctx->deadline.armed = false;
}
