/* What goes to standard error while a job runs: a bar on a terminal, sparse lines in a log.
 *
 * A thread of its own asks where the job stands, so the
 * clock runs on even while one long call reads, transforms or writes. */
#include "command.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };
static const double TICK_SECONDS = 0.25, FIRST_LINE_SECONDS = 1.5, LINE_SECONDS = 5;

struct progress {
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest, and standard error */
    pthread_cond_t stopping;
    bool stopped, terminal, bar_is_showing;
    const cli_run *run;
    int64_t stage;
    double started, stage_started, last_line;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void clear_bar(struct progress *p) {
    if (p->bar_is_showing) fputs("\r\033[K", stderr);
    p->bar_is_showing = false;
}

/* In a log each long stage gets a line, and later ones thin out, so that a long run leaves a short
 * log. */
static bool line_is_due(const struct progress *p) {
    if (p->last_line < p->stage_started) return now() - p->stage_started >= FIRST_LINE_SECONDS;
    return now() - p->last_line >= fmax(LINE_SECONDS, (now() - p->started) / 10);
}

static void show(struct progress *p) {
    anyrank_stage stage;
    anyrank_job_get_stage(p->run->job, &stage);
    if (stage.number != p->stage) p->stage = stage.number, p->stage_started = now();
    if (!stage.phase || !(p->terminal || line_is_due(p))) return;
    p->last_line = now();
    clear_bar(p);
    fprintf(stderr, "%s ", p->run->verb->name);
    if (p->terminal)
        fprintf(stderr, "[%-*.*s] ", BAR_WIDTH, (int)(BAR_WIDTH * stage.share),
                "########################");
    if (stage.iterating) fprintf(stderr, "iteration %" PRId64, stage.progress.iteration);
    if (stage.iterating && stage.progress.measure)
        fprintf(stderr, ", %s %.3g", stage.progress.measure, stage.progress.value);
    if (!stage.iterating)
        fprintf(stderr, stage.share > 0 ? "%s, %.0f%%" : "%s", stage.phase, 100 * stage.share);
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

/* The thread starts with SIGUSR1 still blocked, so that signal goes to the main one. */
void start_progress(cli_run *run) {
    struct progress *p = run->rank == 0 && !option_value(run, "quiet") ? malloc(sizeof *p) : NULL;
    if (!p) return;
    *p = (struct progress){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .terminal = isatty(STDERR_FILENO),
                           .run = run,
                           .started = now()};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&p->stopping, &monotonic);
    if (pthread_create(&p->thread, NULL, keep_showing, p) == 0)
        run->progress = p;
    else
        free(p);
}

void stop_progress(cli_run *run) {
    struct progress *p = run->progress;
    if (!p) return;
    pthread_mutex_lock(&p->lock);
    p->stopped = true;
    pthread_cond_signal(&p->stopping);
    pthread_mutex_unlock(&p->lock);
    pthread_join(p->thread, NULL);
    free(p);
    run->progress = NULL;
}

void show_notice(void *user, anyrank_level level, const char *text) {
    static const char *const labels[] = {
        [ANYRANK_NOTE] = "note", [ANYRANK_WARNING] = "warning", [ANYRANK_FATAL] = "error"};
    cli_run *run = user;
    if (level != ANYRANK_FATAL &&
        (run->silent || run->rank > 0 || (level == ANYRANK_NOTE && option_value(run, "quiet"))))
        return;
    struct progress *p = run->progress;
    if (p) pthread_mutex_lock(&p->lock), clear_bar(p);
    print_message(labels[level], text);
    if (p) pthread_mutex_unlock(&p->lock);
}
