/* What goes to standard error while a job runs: a bar on a terminal, sparse lines in a log.
 *
 * The library's callbacks only note where the job stands. A thread of its own shows that, so the
 * clock runs on even while one long call reads, transforms or writes. */
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };
static const double TICK_SECONDS = 0.25, FIRST_LINE_SECONDS = 1.75, LINE_SECONDS = 5;

struct progress {
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest, and standard error */
    pthread_cond_t stopping;
    bool stopped, terminal, bar_is_showing;
    const char *verb, *phase;
    double share;
    bool iterating;
    anyrank_progress iteration;
    double started, stage_started, last_line;
};

static void clear_bar(struct progress *p) {
    if (p->bar_is_showing) fputs("\r\033[K", stderr);
    p->bar_is_showing = false;
}

/* Towards the limit, or in digits gained towards a tolerance, whichever is nearer its end. */
static double share_iterated(const anyrank_progress *p) {
    const double by_digits =
        p->target > 0 && p->target < 1 && p->value > 0 ? log(p->value) / log(p->target) : 0;
    return fmin(fmax((double)p->iteration / fmax((double)p->limit, 1), by_digits), 1);
}

/* In a log each long stage gets a line, and later ones thin out, so that a long run leaves a short
 * log. */
static bool line_is_due(const struct progress *p) {
    if (p->last_line < p->stage_started) return now() - p->stage_started >= FIRST_LINE_SECONDS;
    return now() - p->last_line >= fmax(LINE_SECONDS, (now() - p->started) / 10);
}

static void show(struct progress *p) {
    if (!p->phase || !(p->terminal || line_is_due(p))) return;
    p->last_line = now();
    clear_bar(p);
    const double share = p->iterating ? share_iterated(&p->iteration) : p->share;
    fprintf(stderr, "%s ", p->verb);
    if (p->terminal)
        fprintf(stderr, "[%-*.*s] ", BAR_WIDTH, (int)(BAR_WIDTH * share),
                "########################");
    if (p->iterating) fprintf(stderr, "iteration %" PRId64, p->iteration.iteration);
    if (p->iterating && p->iteration.measure)
        fprintf(stderr, ", %s %.3g", p->iteration.measure, p->iteration.value);
    if (!p->iterating) fprintf(stderr, share > 0 ? "%s, %.0f%%" : "%s", p->phase, 100 * share);
    fprintf(stderr, ", %.0f s%s", now() - p->started, p->terminal ? "" : "\n");
    p->bar_is_showing = p->terminal;
}

static void *keep_showing(void *data) {
    struct progress *p = data;
    pthread_mutex_lock(&p->lock);
    while (!p->stopped) {
        const double next = now() + TICK_SECONDS;
        const struct timespec deadline = {(time_t)next, (long)(1e9 * (next - floor(next)))};
        if (pthread_cond_timedwait(&p->stopping, &p->lock, &deadline) != 0) show(p);
    }
    clear_bar(p);
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

/* The thread starts with SIGUSR1 still blocked, so that signal goes to the job's own. */
void start_progress(cli_job *job) {
    struct progress *p = job->rank == 0 && !job->settings.quiet ? malloc(sizeof *p) : NULL;
    if (!p) return;
    *p = (struct progress){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .terminal = isatty(STDERR_FILENO),
                           .verb = job->verb->name,
                           .started = now()};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&p->stopping, &monotonic);
    if (pthread_create(&p->thread, NULL, keep_showing, p) == 0)
        job->progress = p;
    else
        free(p);
}

void stop_progress(cli_job *job) {
    struct progress *p = job->progress;
    if (!p) return;
    pthread_mutex_lock(&p->lock);
    p->stopped = true;
    pthread_cond_signal(&p->stopping);
    pthread_mutex_unlock(&p->lock);
    pthread_join(p->thread, NULL);
    free(p);
    job->progress = NULL;
}

/* The phases that alternate within a loop make one stage; each of the others is one. */
static bool is_stage(const char *phase) {
    static const char *const stages[] = {"read",   "check", "prepare", "seed",   "sum",
                                         "verify", "dense", "finish",  "report", "write"};
    for (int i = 0; i < COUNT(stages); i++)
        if (strcmp(phase, stages[i]) == 0) return true;
    return false;
}

void show_phase(void *job, const char *phase, double share) {
    struct progress *p = ((cli_job *)job)->progress;
    if (!p) return;
    pthread_mutex_lock(&p->lock);
    if (phase != p->phase && (!p->phase || is_stage(phase) || is_stage(p->phase))) {
        p->stage_started = now();
        p->iterating = false;
    }
    p->phase = phase;
    p->share = share;
    pthread_mutex_unlock(&p->lock);
}

void show_progress(void *job, const anyrank_progress *iteration) {
    struct progress *p = ((cli_job *)job)->progress;
    if (!p) return;
    pthread_mutex_lock(&p->lock);
    p->iteration = *iteration;
    p->iterating = true;
    pthread_mutex_unlock(&p->lock);
}

void show_notice(void *user, anyrank_level level, const char *text) {
    static const char *const labels[] = {
        [ANYRANK_NOTE] = "note", [ANYRANK_WARNING] = "warning", [ANYRANK_FATAL] = "error"};
    cli_job *job = user;
    if (level == ANYRANK_WARNING && job->solves == 0)
        json_array_append_new(job->warnings, json_text(text));
    if (level != ANYRANK_FATAL && (job->host || job->rank > 0 || job->solves > 0 ||
                                   (level == ANYRANK_NOTE && job->settings.quiet)))
        return;
    struct progress *p = job->progress;
    if (p) pthread_mutex_lock(&p->lock), clear_bar(p);
    print_message(labels[level], text);
    if (p) pthread_mutex_unlock(&p->lock);
}
