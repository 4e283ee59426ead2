/* The passes that a solve makes once or so. */
#include "grid/cpu/grid.h"
#include "grid/node_steps.h"

AR_NODE_STEPS(DEFINE_NODE_STEP)

typedef struct {
    lane_sum sum, magnitudes;
    uint64_t hashes;
    real least, most;
} findings;

/* Each loop does one thing, so that it vectorises. */
static void look_at_run(const ar_survey *s, row_run run, const real *restrict values, findings *f) {
    const ar_site first = ar_site_at(&s->a.subdomain, run.i, run.j, run.plane);
    const double area = ar_cross_section(&s->a, &first, 0, AR_CELL, false);
    const real *widths = (const real *)s->a.tables[0] + AR_CELL * s->a.subdomain.n[0] + run.i;
    double terms[RUN];
    row_run place = run;
    for (int i = 0; run.spans_rows && i < run.count; i++) {
        const ar_site site = site_in(&s->a.subdomain, &place, i);
        terms[i] = ar_cell_volume(&s->a, &site) * values[i];
    }
    for (int i = 0; !run.spans_rows && i < run.count; i++)
        terms[i] = area * widths[i] * values[i];
    real least = f->least, most = f->most;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int i = 0; i < run.count; i++)
        least = values[i] < least ? values[i] : least, most = values[i] > most ? values[i] : most;
    f->least = least, f->most = most;
    for (int i = 0; s->a.fixed && i < run.count; i++)
        if (ar_is_insulated(&s->a, first.at + i)) terms[i] = 0;
    lane_sum_add(&f->sum, terms, run.count);
    for (int i = 0; s->magnitudes && i < run.count; i++)
        terms[i] = fabs(terms[i]);
    if (s->magnitudes) lane_sum_add(&f->magnitudes, terms, run.count);
    if (!s->hashing) return;
    const int64_t number = ar_node_number(&s->a.subdomain, first.index);
    uint64_t hashes = 0;
    for (int i = 0; i < run.count; i++)
        hashes += ar_digest_item(values[i], number + i, false);
    f->hashes += hashes;
}

static void merge_findings(const ar_survey *s, findings *f) {
    ar_tally *all = s->tally;
    lane_sum_merge(&all->sum, &f->sum);
    if (s->magnitudes) lane_sum_merge(s->magnitudes, &f->magnitudes);
    const uint64_t most = ar_extreme_key(f->most), least = ar_extreme_key(-f->least);
#pragma omp critical(anyrank_merge)
    {
        all->hashes += f->hashes;
        if (most > all->most) all->most = most;
        if (least > all->negated_least) all->negated_least = least;
    }
}

static void survey(ar_device *device, const ar_survey *given) {
    if (ar_failed(device)) return;
    const ar_survey s = *given;
    const ar_subdomain *sub = &s.a.subdomain;
    const real less = ar_negated_less(&s);
#pragma omp parallel firstprivate(s) num_threads(threads_for(device, 4 * ar_box_nodes(sub->own)))
    {
        findings mine = {.least = INFINITY, .most = -INFINITY};
        real constants[RUN], values[RUN];
        for (int i = 0; !s.in && i < RUN; i++)
            constants[i] = (real)s.constant;
        for (run_walk walk = begin_spanning_walk(sub, &sub->own); next_run(&walk);) {
            const int64_t at = ar_item_at(&sub->storage, walk.run.i, walk.run.j, walk.run.plane);
            const real *own = s.in ? (const real *)s.in + at : constants,
                       *plus = s.plus ? (const real *)s.plus + at : own;
            for (int i = 0; i < walk.run.count; i++)
                values[i] = ar_surveyed_value(&s, own[i], plus[i], less);
            if (s.out) memcpy((real *)s.out + at, values, walk.run.count * sizeof *values);
            if (s.tally) look_at_run(&s, walk.run, values, &mine);
        }
        if (s.tally) merge_findings(&s, &mine);
    }
}

static void average(ar_device *device, const ar_averaging *task) {
    if (!ar_failed(device)) *task->mean = ar_mean_within(task->sum, 0, AR_SUM_LIMBS, task->cells);
}

const ar_node_kernels AR_VARIANT(ar_node_kernels) = {AR_NODE_STEPS(AR_NAME_STEP) survey, average};
