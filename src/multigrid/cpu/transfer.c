/* Multigrid's transfers and coarse operators. */
#include "grid/cpu/grid.h"
#include "multigrid/coarsening.h"

typedef enum { FIND_WEIGHTS, COARSEN, RESTRICT, PROLONG, PROLONG_AND_ADD } job_kind;

AR_INLINE bool moves_values(job_kind kind) {
    return kind != FIND_WEIGHTS && kind != COARSEN;
}

typedef struct {
    job_kind kind;
    const ar_transfer *t;
    ar_box box;
    const ar_operator *fine, *coarse;
    const float *in;
    float *out;
} job;

/* Along axis 0, every second fine node is a coarse one, except at a row's ends and around `kept`.
 * The next two take as many of `most` nodes as follow that pattern, and return their number. */
AR_INLINE int64_t restrict_evenly(const job *j, const ar_transfer *t, const ar_site *coarse,
                                  int64_t most) {
    const ar_site fine = ar_fine_site(t, coarse, 0);
    if (!coarse->index[0] || fine.index[0] == t->kept) return 0;
    const int64_t end = ar_min(t->fine.n[0] - 1, fine.index[0] < t->kept ? t->kept : INT64_MAX),
                  count = ar_min(most, (end - fine.index[0] + 1) / 2);
    const ar_interpolation *w = ar_weights_after(t, coarse, 0, t->separable);
    const float *r = j->in + fine.at;
#pragma GCC ivdep
    for (int64_t i = 0; i < count; i++)
        j->out[coarse->at + i] = ar_restriction((ar_interpolation){w[i - 1].after, w[i].before},
                                                r[2 * i - 1], r[2 * i], r[2 * i + 1]);
    return count;
}

AR_INLINE int64_t prolong_evenly(const job *j, const ar_transfer *t, const ar_site *fine,
                                 int64_t most, bool adding) {
    const int64_t index = fine->index[0], doubled = ar_doubled_index(t->kept, index);
    if (doubled & 1) return 0;
    const ar_site coarse = ar_site_at(&t->coarse, doubled / 2, fine->index[1], fine->index[2]);
    const int64_t pairs = ar_min(t->coarse.n[0] - 1 - coarse.index[0],
                                 ar_min(most, index <= t->kept ? t->kept - index : most) / 2);
    const ar_interpolation *w = ar_weights_after(t, &coarse, 0, t->separable);
    const float *x = j->in + coarse.at;
    float *out = j->out + fine->at;
#pragma GCC ivdep
    for (int64_t i = 0; i < pairs; i++) {
        AR_UNROLL
        for (int between = 0; between < 2; between++) {
            const float value = ar_interpolated(w[i], between, x[i], x[i + between]);
            out[2 * i + between] = adding ? out[2 * i + between] + value : value;
        }
    }
    return 2 * pairs;
}

AR_INLINE void do_node(const job *j, const ar_transfer *t, const ar_site *site, job_kind kind,
                       int axis) {
    if (kind == FIND_WEIGHTS) ar_find_weights(t, j->fine, site, axis);
    if (kind == COARSEN) ar_coarsen_node(t, j->fine, j->coarse, site, axis);
    if (kind == RESTRICT) j->out[site->at] = ar_restricted(t, site, j->in, axis);
    if (kind == PROLONG) j->out[site->at] = ar_prolonged(t, site, j->in, axis);
    if (kind == PROLONG_AND_ADD) j->out[site->at] += ar_prolonged(t, site, j->in, axis);
}

AR_INLINE void do_run(const job *given, const ar_subdomain *subdomain, row_run run, job_kind kind,
                      int axis, bool separable) {
    const job j = *given;
    ar_transfer t = *j.t;
    t.separable = separable;
    if (moves_values(kind) && axis == 0) {
        for (int64_t i = 0, taken; i < run.count; i += ar_max(taken, 1)) {
            const ar_site site = ar_site_at(subdomain, run.i + i, run.j, run.plane);
            taken = kind == RESTRICT
                        ? restrict_evenly(&j, &t, &site, run.count - i)
                        : prolong_evenly(&j, &t, &site, run.count - i, kind == PROLONG_AND_ADD);
            if (!taken) do_node(&j, &t, &site, kind, axis);
        }
        return;
    }
    const ar_site first = ar_site_at(subdomain, run.i, run.j, run.plane);
#pragma GCC ivdep
    for (int64_t i = 0; i < run.count; i++) {
        const ar_site site = moves_values(kind)
                                 ? along(first, i)
                                 : ar_site_at(subdomain, run.i + i, run.j, run.plane);
        do_node(&j, &t, &site, kind, axis);
    }
}

/* The next three make constants of what the inner loop would otherwise test. */
AR_INLINE void do_axis(const job *j, const ar_subdomain *subdomain, row_run run, job_kind kind,
                       int axis) {
    if (j->t->separable && moves_values(kind)) do_run(j, subdomain, run, kind, axis, true);
    if (!j->t->separable) do_run(j, subdomain, run, kind, axis, false);
}

AR_INLINE void do_kind(const job *j, const ar_subdomain *subdomain, row_run run, job_kind kind) {
    switch (j->t->axis) {
    case 0: do_axis(j, subdomain, run, kind, 0); break;
    case 1: do_axis(j, subdomain, run, kind, 1); break;
    default: do_axis(j, subdomain, run, kind, 2);
    }
}

static void do_job(ar_device *device, job j) {
    const ar_subdomain subdomain =
        j.kind == PROLONG || j.kind == PROLONG_AND_ADD ? j.t->fine : j.t->coarse;
#pragma omp parallel num_threads(threads_for(device, 2 * ar_box_nodes(j.box)))
    for (run_walk walk = begin_walk(&j.box); next_run(&walk);) {
        switch (j.kind) {
        case FIND_WEIGHTS: do_kind(&j, &subdomain, walk.run, FIND_WEIGHTS); break;
        case COARSEN: do_kind(&j, &subdomain, walk.run, COARSEN); break;
        case RESTRICT: do_kind(&j, &subdomain, walk.run, RESTRICT); break;
        case PROLONG: do_kind(&j, &subdomain, walk.run, PROLONG); break;
        case PROLONG_AND_ADD: do_kind(&j, &subdomain, walk.run, PROLONG_AND_ADD);
        }
    }
}

static void find_weights(ar_device *device, const ar_transfer *t, const ar_operator *fine) {
    do_job(device, (job){FIND_WEIGHTS, t, t->coarse.own, .fine = fine});
}

static void coarsen(ar_device *device, const ar_transfer *t, const ar_operator *fine,
                    const ar_operator *coarse) {
    do_job(device, (job){COARSEN, t, t->coarse.own, .fine = fine, .coarse = coarse});
}

static void restrict_to(ar_device *device, const ar_transfer *t, ar_box box, const float *fine,
                        float *coarse) {
    do_job(device, (job){RESTRICT, t, box, .in = fine, .out = coarse});
}

static void prolong(ar_device *device, const ar_transfer *t, ar_box box, const float *coarse,
                    float *fine, bool adding) {
    do_job(device, (job){adding ? PROLONG_AND_ADD : PROLONG, t, box, .in = coarse, .out = fine});
}

const ar_transfer_kernels AR_VARIANT(ar_transfer_kernels) = {
    .find_weights = find_weights,
    .coarsen = coarsen,
    .restrict_to = restrict_to,
    .prolong = prolong,
    .fused_restriction = AR_VARIANT(ar_fused_restriction),
    .fused_prolongation = AR_VARIANT(ar_fused_prolongation),
    .fused_smoothing = AR_VARIANT(ar_fused_smoothing),
};
