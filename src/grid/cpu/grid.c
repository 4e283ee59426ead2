/* The iterations' passes over a grid's nodes.
 *
 * Threads share out runs of a row. Within a run every neighbour is at a constant offset, so the one
 * formula of grid/steps.h vectorises; the row's two ends take it singly. */
#include "grid/cpu/grid.h"
#include "grid/steps.h"

typedef struct {
    real values[RUN];
    float presmoothed[RUN];
    double terms[RUN];
} run_results;

AR_INLINE void put_result(run_results *results, int64_t i, ar_node_result node) {
    results->values[i] = node.value, results->terms[i] = node.term;
    results->presmoothed[i] = node.presmoothed;
}

AR_INLINE bool step_inner_nodes(const ar_pass *given, row_run run, run_results *results,
                                ar_step step, ar_operator_form form, bool is_2d, bool varying) {
    ar_pass p = *given;
    const ar_range inner = inner_part(&p.a.subdomain, run);
    ar_site first = along(inner_site(&p.a.subdomain, run), inner.begin);
    run_inputs room;
    if (form != AR_STORED &&
        !settle_operator(&p.a, &p.source, &first, ar_length(inner), &room, form, is_2d, varying))
        return false;
#pragma GCC unroll 1
    for (int part = 0; part < 2; part++) {
        const ar_range nodes = whole_vectors(inner, part);
#pragma GCC ivdep
        for (int64_t i = nodes.begin; i < nodes.end; i++) {
            const ar_site site = along(first, i - inner.begin);
            put_result(results, i, ar_frequent_step(&p, &site, step, form, is_2d));
        }
    }
    return true;
}

/* The same in 1-D, where the run lies along axis 2. Gives the nodes that it has taken. */
AR_INLINE ar_range step_along_line(const ar_pass *given, row_run run, run_results *results,
                                   ar_step step) {
    ar_pass p = *given;
    const ar_range own = p.a.subdomain.own.along[2],
                   inner = {run.plane == own.begin, run.count - (run.plane + run.count == own.end)};
    ar_site first = ar_site_at(&p.a.subdomain, 0, 0, run.plane + inner.begin);
    run_inputs room;
    if (run.plane < own.begin || run.plane + run.count > own.end || inner.begin >= inner.end ||
        !settle_operator(&p.a, &p.source, &first, ar_length(inner), &room, AR_SEPARABLE, true,
                         false))
        return (ar_range){0, 0};
#pragma GCC ivdep
    for (int64_t i = 0; i < ar_length(inner); i++) {
        const ar_site site = {.index = {0, 0, first.index[2] + i},
                              .at = first.at + i,
                              .lower = {0, 0, -1},
                              .upper = {0, 0, 1}};
        put_result(results, inner.begin + i, ar_frequent_step(&p, &site, step, AR_SEPARABLE, true));
    }
    return inner;
}

AR_INLINE void step_run(const ar_pass *given, row_run run, totals *t, ar_step step,
                        ar_operator_form form, bool is_2d) {
    run_results r;
    const bool together =
        form != AR_GENERAL && !run.spans_rows &&
        (step_inner_nodes(given, run, &r, step, form, is_2d, false) ||
         (form == AR_NODAL && step_inner_nodes(given, run, &r, step, form, is_2d, true)));
    const ar_pass p = *given;
    const bool on_line = form == AR_SEPARABLE && is_2d &&
                         (step == AR_JACOBI || step == AR_RESIDUAL) && run.spans_rows &&
                         p.a.subdomain.n[0] == 1;
    const ar_range done = together  ? inner_part(&p.a.subdomain, run)
                          : on_line ? step_along_line(given, run, &r, step)
                                    : (ar_range){0, 0};
    row_run place = run;
    for (int64_t i = done.begin ? 0 : done.end; i < run.count; i = ar_max(i + 1, done.end)) {
        const ar_site site = on_line ? ar_site_at(&p.a.subdomain, 0, 0, run.plane + i)
                                     : site_in(&p.a.subdomain, &place, i);
        put_result(&r, i, ar_frequent_step(&p, &site, step, form, is_2d));
    }

    const int64_t at = ar_item_at(&p.a.subdomain.storage, run.i, run.j, run.plane);
    int64_t peak = t->peak;
#pragma GCC ivdep
    for (int64_t i = 0; i < run.count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the loops above fill the whole run.
        ar_store_step(&p, at + i, step, r.values[i], r.presmoothed[i]);
        if (step == AR_RESIDUAL) peak = ar_larger(peak, ar_magnitude_key(r.values[i]));
    }
    t->peak = peak;
    if (ar_step_is(step, AR_SUMS)) lane_sum_add(&t->sum, r.terms, run.count);
}

#define DEFINE_RUN(name, step, other_form)                                                         \
    static void name(const ar_pass *p, row_run run, totals *t) {                                   \
        const bool is_2d = p->a.subdomain.n[1] == 1, separable = p->a.form == AR_SEPARABLE;        \
        if (separable && is_2d) step_run(p, run, t, step, AR_SEPARABLE, true);                     \
        if (separable && !is_2d) step_run(p, run, t, step, AR_SEPARABLE, false);                   \
        if (!separable && is_2d) step_run(p, run, t, step, other_form, true);                      \
        if (!separable && !is_2d) step_run(p, run, t, step, other_form, false);                    \
    }

DEFINE_RUN(jacobi_run, AR_JACOBI, AR_NODAL)
DEFINE_RUN(residual_run, AR_RESIDUAL, AR_NODAL)
DEFINE_RUN(pap_run, AR_PAP, AR_NODAL)
DEFINE_RUN(update_residual_run, AR_UPDATE_RESIDUAL, AR_NODAL)
#if AR_REAL_BITS == 32
DEFINE_RUN(smooth_from_zero_run, AR_SMOOTH_FROM_ZERO, AR_STORED)
DEFINE_RUN(smooth_run, AR_SMOOTH, AR_STORED)
DEFINE_RUN(post_smooth_run, AR_POST_SMOOTH, AR_STORED)
DEFINE_RUN(defect_run, AR_DEFECT, AR_STORED)
#endif

static void (*const RUNS[])(const ar_pass *, row_run, totals *) = {
    [AR_JACOBI] = jacobi_run,
    [AR_RESIDUAL] = residual_run,
    [AR_PAP] = pap_run,
    [AR_UPDATE_RESIDUAL] = update_residual_run,
#if AR_REAL_BITS == 32
    [AR_SMOOTH_FROM_ZERO] = smooth_from_zero_run,
    [AR_SMOOTH] = smooth_run,
    [AR_POST_SMOOTH] = post_smooth_run,
    [AR_DEFECT] = defect_run,
#endif
};

static void general_run(const ar_pass *p, row_run run, totals *t) {
    step_run(p, run, t, p->step, AR_GENERAL, false);
}

DEFINE_NODE_STEP(apply_at, ar_pass)

static void pass(ar_device *device, const ar_pass *given) {
    ar_pass p = *given;
    if (p.source_shift) p.source.shift = *p.source_shift;
    if (p.step == AR_APPLY) {
        apply_at(device, &p);
        return;
    }
#pragma omp parallel num_threads(threads_for(device, 4 * ar_box_nodes(p.box)))
    {
        totals mine = {0};
        for (run_walk walk = begin_spanning_walk(&p.a.subdomain, &p.box); next_run(&walk);)
            (p.a.form == AR_GENERAL ? general_run : RUNS[p.step])(&p, walk.run, &mine);
        merge_totals(p.sum, p.peak, &mine);
    }
}

const ar_grid_kernels AR_VARIANT(ar_grid_kernels) = {
    .pass = pass,
};
