/* Runs each start, and keeps the best. */
#include "kmeans/problem.h"

#include "kmeans/seeding_kernels.h"
#include "mpi/collective.h"

#include "base/portable.h"

enum { USUAL_LIMIT = 300 };

static bool find_shift_limit(const ar_kmeans *p, const double *mean, double *limit) {
    double *deviations = ar_allocate(&p->ctx->device, AR_HOST, p->columns, sizeof *deviations);
    if (!ar_column_moments(p, mean, deviations) || !deviations) return false;
    for (int c = 0; c < p->columns; c++)
        *limit += deviations[c] * deviations[c] / p->columns;
    *limit *= p->options->tolerance;
    return true;
}

/* The reference is the mean, where a stop test calls for that pass, or else the ranges' middle. */
static bool prepare_stop_tests(const ar_kmeans *p, ar_kmeans_starts *s) {
    const anyrank_kmeans_options *o = p->options;
    ar_device *device = &p->ctx->device;
    const bool testing = p->fitting && o->iterations < 0;
    const bool by_shift = testing && o->label_tolerance < 0 && o->tolerance > 0,
               by_inertia = testing && o->inertia_tolerance > 0;
    double *centre = ar_allocate(device, AR_HOST, p->columns, sizeof *centre);
    void *rounded = ar_allocate(device, AR_HOST, ar_centroid_bytes(p, 1), 1);
    if (!ar_agree(&p->ctx->comm) || !rounded) return false;
    for (int c = 0; c < p->columns; c++)
        centre[c] =
            (ar_from_order_key(p->ranges[c].most) - ar_from_order_key(p->ranges[c].negated_least)) /
            2;
    if (((by_shift || by_inertia) && !ar_column_moments(p, NULL, centre)) ||
        (by_shift && !find_shift_limit(p, centre, &s->shift_limit)))
        return false;
    ar_set_all(rounded, p->type, centre, p->columns);
    s->reference = ar_upload(device, rounded, ar_centroid_bytes(p, 1), 1);
    if (!by_inertia) return true;
    ar_fill(device, s->run.labels, 0, p->points.rows * (int64_t)sizeof *s->run.labels);
    return ar_measure_points(p, s->reference, s->run.labels, NULL, &s->scatter);
}

static ar_monitor new_monitor(const ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    return ar_monitor_begin(p->ctx,
                            (ar_monitor_settings){p->fitting ? o->iterations : 0, o->max_iterations,
                                                  USUAL_LIMIT, "labels changed",
                                                  fmax(o->label_tolerance, 0) * (double)p->rows,
                                                  .extra_measures = 1});
}

static ar_kmeans_run new_run(const ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    return (ar_kmeans_run){
        .monitor = new_monitor(p),
        .centroids = ar_zeroed(device, AR_BACKEND, ar_centroid_bytes(p, p->clusters), 1),
        .means = ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, p->clusters), 1),
        .labels = ar_allocate(device, AR_BACKEND, p->points.rows, sizeof(int32_t)),
        .counts = ar_allocate(device, AR_HOST, p->clusters, sizeof(ar_cluster_count)),
        .inertia = INFINITY};
}

static anyrank_array centroid_array(const ar_kmeans *p, void *centroids) {
    return (anyrank_array){.type = p->type,
                           .memory = p->ctx->device.backend->memory,
                           .axes = 2,
                           .replicated = true,
                           .shape = {p->clusters, p->columns},
                           .rows = p->clusters,
                           .data = centroids};
}

enum { BEST_HISTORY };

ar_state ar_kmeans_state(const ar_kmeans *p, ar_kmeans_starts *s, void *earlier_centroids) {
    return (ar_state){.parts = {[BEST_HISTORY] = {"best_history", s->best.monitor.history},
                                {"best_centroids", centroid_array(p, s->best.centroids)},
                                ar_count_part("best_stop", &s->best_stop),
                                ar_count_part("start", &s->start),
                                {"earlier_centroids", centroid_array(p, earlier_centroids)},
                                {"sweep", p->sweep}}};
}

/* The best run's labels and inertia follow from its centroids. */
static bool resume(const ar_kmeans *p, ar_kmeans_starts *s) {
    ar_state state = ar_kmeans_state(p, s, s->run.centroids);
    if (!ar_resume(&s->run.monitor, &state)) return false;
    if (s->start == 0) return true;
    s->best.monitor.history = state.parts[BEST_HISTORY].array;
    s->best.monitor.outcome.iterations = s->best.monitor.limit = s->best.monitor.history.rows;
    s->best.monitor.outcome.stop = (anyrank_stop)s->best_stop;
    ar_kmeans_starts earlier = *s;
    earlier.run = s->best;
    const bool labelled = ar_lloyd(p, &earlier, 1);
    s->best = earlier.run;
    return labelled;
}

static bool seed(const ar_kmeans *p, ar_kmeans_starts *s) {
    ar_begin_phase(&p->ctx->device, AR_PHASE_SEED);
    /* An odd multiplier keeps the later starts of one seed apart from the first of another. */
    return ar_kmeans_seed(p, p->options->seed + s->start * UINT64_C(0x9e3779b97f4a7c15),
                          s->run.centroids);
}

/* Given centroids need no sums. */
static bool only_label(const ar_kmeans *p, ar_kmeans_run *run) {
    ar_device *device = &p->ctx->device;
    *run = new_run(p);
    int64_t *tallies = ar_zeroed(device, AR_BACKEND, p->clusters, sizeof *tallies),
            *totals = ar_allocate(device, AR_HOST, p->clusters, sizeof *totals);
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_begin_phase(device, AR_PHASE_ASSIGN);
    ar_copy(device, run->centroids, p->start.data, ar_centroid_bytes(p, p->clusters));
    if (p->options->nearest && !p->points.starts) {
        const ar_neighbours nearest = ar_measure_nearest(p, run);
        p->kernels->take_nearest(device, &nearest, p->points.rows, run->labels);
    } else {
        ar_label_points(p, run->centroids, p->clusters, run->labels, NULL);
    }
    ar_begin_phase(device, AR_PHASE_FINISH);
    AR_KERNELS(seeding, device, p->type)
        ->tally(device, &(ar_points){.rows = p->points.rows}, run->labels, p->clusters, NULL, 1,
                tallies);
    ar_fetch(device, totals, tallies, p->clusters * (int64_t)sizeof *totals);
    ar_add_words(&p->ctx->comm, totals, p->clusters);
    for (int j = 0; j < p->clusters; j++)
        run->counts[j] = (ar_cluster_count){totals[j], !totals[j]};
    return ar_measure_points(p, run->centroids, run->labels, NULL, &run->inertia);
}

static void keep_if_best(const ar_kmeans *p, ar_kmeans_starts *s) {
    const anyrank_stop stop = s->run.monitor.outcome.stop;
    if (s->start++ == 0 || s->run.inertia < s->best.inertia || stop == ANYRANK_STOP_INTERRUPTED) {
        const ar_kmeans_run beaten = s->best;
        s->best = s->run;
        s->best_stop = stop;
        s->run = beaten;
    }
    ar_free(&p->ctx->device, s->run.monitor.history.data);
    s->run.monitor = new_monitor(p);
}

static bool run_starts(const ar_kmeans *p, int count, int64_t starts, ar_kmeans_run *best) {
    ar_kmeans_starts s[AR_MOST_TOGETHER] = {0};
    for (int i = 0; i < count; i++) {
        s[i].run = new_run(&p[i]);
        s[i].best = starts > 1 ? new_run(&p[i]) : s[i].run;
        if (!prepare_stop_tests(&p[i], &s[i]) || !resume(&p[i], &s[i])) return false;
    }
    const int64_t resumed_from = s->run.monitor.outcome.resumed_from;
    while (s->start < starts && s->best_stop != ANYRANK_STOP_INTERRUPTED) {
        for (int i = 0; i < count; i++)
            if (!s[i].run.monitor.outcome.resumed_from && !seed(&p[i], &s[i])) return false;
        if (!ar_lloyd(p, s, count)) return false;
        for (int i = 0; i < count; i++)
            keep_if_best(&p[i], &s[i]);
    }
    for (int i = 0; i < count; i++) {
        if (starts > 1) ar_free(&p->ctx->device, s[i].run.labels);
        best[i] = s[i].best;
        best[i].monitor.outcome.resumed_from = resumed_from;
    }
    return true;
}

bool ar_best_of_starts(const ar_kmeans *p, int count, ar_kmeans_run *best) {
    const bool drawn = !ar_present(&p->start) && p->options->init != ANYRANK_INIT_FIRST;
    const int64_t starts = drawn ? p->options->restarts : 1;
    if (starts < p->options->restarts)
        ar_warn_of_input(p->ctx, "the start is not random, so `restarts` makes one run only");
    if (p->fitting || p->options->max_size) return run_starts(p, count, starts, best);
    for (int i = 0; i < count; i++)
        if (!only_label(&p[i], &best[i])) return false;
    return true;
}

bool ar_label_by(const ar_kmeans *p, ar_kmeans_run *run) {
    ar_kmeans labelling = *p;
    labelling.fitting = false;
    ar_free(&p->ctx->device, run->labels);
    ar_kmeans_starts s = {.run = new_run(&labelling)};
    if (!prepare_stop_tests(&labelling, &s)) return false;
    ar_copy(&p->ctx->device, s.run.centroids, run->centroids, ar_centroid_bytes(p, p->clusters));
    if (!ar_lloyd(&labelling, &s, 1)) return false;
    s.run.monitor = run->monitor;
    s.run.last_gain = run->last_gain / run->inertia * s.run.inertia;
    *run = s.run;
    return true;
}
