/* What goes to standard error while a job runs: a bar on a terminal, sparse lines in a log. */
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };
static const double TERMINAL_SECONDS = 0.25, LOG_SECONDS = 5;

void clear_progress(cli_job *job) {
    if (job->bar_is_showing) fputs("\r\033[K", stderr);
    job->bar_is_showing = false;
}

void show_notice(void *user, anyrank_level level, const char *text) {
    static const char *const labels[] = {"note", "warning", "error"};
    cli_job *job = user;
    if (level != ANYRANK_FATAL &&
        (job->rank > 0 || job->solves > 0 || (level == ANYRANK_NOTE && job->settings.quiet)))
        return;
    clear_progress(job);
    fprintf(stderr, "anyrank: %s: %s\n", labels[level], text);
}

/* Towards the limit, or in digits gained towards a tolerance, whichever is nearer its end. */
static double share_done(const anyrank_progress *p) {
    const double by_digits =
        p->target > 0 && p->target < 1 && p->value > 0 ? log(p->value) / log(p->target) : 0;
    return fmin(fmax((double)p->iteration / fmax((double)p->limit, 1), by_digits), 1);
}

void show_progress(void *user, const anyrank_progress *p) {
    cli_job *job = user;
    if (job->rank > 0 || job->settings.quiet) return;
    const double now = MPI_Wtime(), waited = now - job->last_progress;
    if (waited < TERMINAL_SECONDS) return;
    /* In a log the lines thin out, so that a long run leaves a short one. */
    const bool terminal = isatty(STDERR_FILENO);
    if (!terminal && waited < fmax(LOG_SECONDS, (now - job->started) / 10)) return;
    job->last_progress = now;

    clear_progress(job);
    fprintf(stderr, "%s ", job->verb->name);
    if (terminal)
        fprintf(stderr, "[%-*.*s] ", BAR_WIDTH, (int)(BAR_WIDTH * share_done(p)),
                "########################");
    fprintf(stderr, "iteration %" PRId64, p->iteration);
    if (p->measure) fprintf(stderr, ", %s %.3g", p->measure, p->value);
    fprintf(stderr, ", %.0f s%s", now - job->started, terminal ? "" : "\n");
    job->bar_is_showing = terminal;
}
