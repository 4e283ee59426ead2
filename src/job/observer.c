/* What a job notes of its context's callbacks, before it passes them on. */
#include "job/job.h"

#include <math.h>
#include <string.h>

static void on_notice(void *user, anyrank_level level, const char *text) {
    anyrank_job *job = user;
    if (job->solves > 0 && level != ANYRANK_FATAL) return;
    if (level == ANYRANK_WARNING && job->report) ar_add_warning(job->report, text);
    if (job->client.on_notice)
        job->client.on_notice(job->client.user, level, text);
    else if (job->callers.on_notice)
        job->callers.on_notice(job->callers.user, level, text);
}

/* The phases that alternate within a loop make one stage; each of the others is one. */
static bool is_stage(const char *phase) {
    for (ar_phase p = AR_NO_PHASE; p < AR_PHASES; p++)
        if (AR_PHASE_TRAITS[p].name == phase) return AR_PHASE_TRAITS[p].stage;
    return true;
}

static void on_phase(void *user, const char *phase, double share) {
    anyrank_job *job = user;
    anyrank_stage *stage = &job->stage;
    pthread_mutex_lock(&job->lock);
    if (phase != stage->phase && (is_stage(phase) || is_stage(stage->phase)))
        stage->number++, stage->iterating = false;
    stage->phase = phase, stage->share = share;
    pthread_mutex_unlock(&job->lock);
    if (job->callers.on_phase) job->callers.on_phase(job->callers.user, phase, share);
}

static void on_progress(void *user, const anyrank_progress *progress) {
    anyrank_job *job = user;
    pthread_mutex_lock(&job->lock);
    job->stage.progress = *progress, job->stage.iterating = true;
    pthread_mutex_unlock(&job->lock);
    if (job->callers.on_progress) job->callers.on_progress(job->callers.user, progress);
}

void ar_observe(anyrank_job *job, anyrank_options *options) {
    job->callers = *options;
    options->user = job;
    options->on_notice = on_notice;
    options->on_phase = on_phase;
    options->on_progress = on_progress;
    options->option_name = ar_option_name;
}

/* Towards the limit, or in digits gained towards a tolerance, whichever is nearer its end. */
static double share_iterated(const anyrank_progress *p) {
    const double by_digits =
        p->target > 0 && p->target < 1 && p->value > 0 ? log(p->value) / log(p->target) : 0;
    return fmin(fmax((double)p->iteration / fmax((double)p->limit, 1), by_digits), 1);
}

void anyrank_job_get_stage(anyrank_job *job, anyrank_stage *stage) {
    if (!job || !stage) return;
    pthread_mutex_lock(&job->lock);
    *stage = job->stage;
    pthread_mutex_unlock(&job->lock);
    if (stage->iterating) stage->share = share_iterated(&stage->progress);
}
