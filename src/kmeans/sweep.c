/* One k, or a sweep over several, on all points or on a sample. */
#include "kmeans/problem.h"

#include "mpi/collective.h"

#include <math.h>

enum { K, INERTIA, CALINSKI_HARABASZ, DAVIES_BOULDIN, SWEEP_COLUMNS };

static bool fit_one(ar_kmeans *p, ar_kmeans *sample, int64_t clusters, ar_kmeans_run *run) {
    p->clusters = sample->clusters = (int)clusters;
    return ar_best_of_starts(sample, 1, run) && (sample == p || ar_label_by(p, run));
}

static double *row_of(const ar_kmeans *p, int64_t number) {
    return (double *)p->sweep.data + number * SWEEP_COLUMNS;
}

/* The first of equals wins, and a score that does not exist loses. */
static int64_t best_so_far(const ar_kmeans *p) {
    int64_t best = 0;
    for (int64_t i = 1; i < p->sweep.rows && row_of(p, i)[K] > 0; i++) {
        const double score = row_of(p, i)[CALINSKI_HARABASZ];
        if (!isnan(score) && !(score <= row_of(p, best)[CALINSKI_HARABASZ])) best = i;
    }
    return best;
}

/* A checkpoint has only the scores of the fits that are over. If the best is among those, it is
 * made again, to the same bits, and without touching the checkpoint. */
static bool fit_again(ar_kmeans *p, ar_kmeans *sample, int64_t clusters, ar_kmeans_run *run) {
    const bool armed = p->ctx->comm.alarms.armed;
    p->ctx->comm.alarms.armed = false;
    const bool fitted = fit_one(p, sample, clusters, run);
    p->ctx->comm.alarms.armed = armed;
    return fitted;
}

static bool sweep(ar_kmeans *p, ar_kmeans *sample, ar_kmeans_run *best) {
    const anyrank_kmeans_options *o = p->options;
    ar_device *device = &p->ctx->device;
    const int64_t count = ar_sweep_length(o);
    p->sweep = sample->sweep = ar_host_array(device, ANYRANK_F64, count, SWEEP_COLUMNS);
    if (!ar_agree(&p->ctx->comm) || !ar_resume_part(p->ctx, (ar_part){"sweep", p->sweep}, NULL))
        return false;
    int64_t held = -1, resumed_from = 0; /* the fit that `best` is, which owns its memory */
    bool fitted = true, interrupted = false;
    for (int64_t i = 0; i < count && fitted && !interrupted; i++) {
        double *row = row_of(p, i);
        if (row[K] > 0) continue;
        const ar_scope scope = ar_scope_begin(device);
        ar_kmeans_run run;
        fitted = fit_one(p, sample, ar_swept_clusters(o, i), &run) &&
                 ar_score_clusters(p, &run, row + CALINSKI_HARABASZ);
        if (!fitted) break;
        row[K] = p->clusters;
        row[INERTIA] = run.inertia * p->weight_unit * p->unit * p->unit;
        resumed_from += run.monitor.outcome.resumed_from;
        interrupted = run.monitor.outcome.stop == ANYRANK_STOP_INTERRUPTED;
        if (interrupted || best_so_far(p) == i) {
            ar_free_owned(device, best);
            ar_scope_keep(device, scope, best);
            *best = run, held = i;
        }
        ar_scope_end(device, scope);
    }
    ar_disown(device, best);
    if (!fitted) return false;
    const int64_t chosen = interrupted ? held : best_so_far(p);
    p->clusters = (int)row_of(p, chosen)[K];
    if (chosen != held && !fit_again(p, sample, p->clusters, best)) return false;
    best->monitor.outcome.resumed_from = resumed_from;
    return true;
}

bool ar_kmeans_fit(ar_kmeans *p, ar_kmeans *sample, ar_kmeans_run *run) {
    return ar_is_sweep(p->options) ? sweep(p, sample, run) : fit_one(p, sample, p->clusters, run);
}
