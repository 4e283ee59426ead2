/* Which method runs, and what takes over when it fails. The rules look at the matrix alone, never
 * at the ranks or the time, so that they keep the bits the same. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <inttypes.h>
#include <math.h>

static const ar_attempt NEXT[] = {
    [AR_CHEAP_FACTORS] = AR_BRIEF_ITERATION,  [AR_BRIEF_ITERATION] = AR_HOPEFUL_ITERATION,
    [AR_HOPEFUL_ITERATION] = AR_FAIR_FACTORS, [AR_FAIR_FACTORS] = AR_PATIENT_ITERATION,
    [AR_PATIENT_ITERATION] = AR_ANY_FACTORS,  [AR_ANY_FACTORS] = AR_LAST_ITERATION};

/* The most entries that `auto` analyses, and the operations that it spends on factors: outright,
 * and for each entry. An iteration with multigrid takes as long as about 2^9 for each entry. */
static const struct {
    double entries, flops, flops_an_entry;
    const char *reason;
} BUDGETS[] = {[AR_CHEAP_FACTORS] = {0x1p19, 0x1p29, 0, "its factors are small"},
               [AR_FAIR_FACTORS] = {0x1p31, 0x1p29, 0x1p16, "iteration would take longer"},
               [AR_ANY_FACTORS] = {0x1p31, 0x1p45, 0, "iteration failed, and the factors fit"}};
/* Even dense factors of up to this order take no longer than a few dozen dense products. */
enum { LARGEST_CHEAP_DENSE = 3072, FEWEST_ENTRIES_TO_ITERATE = 1 << 13, NARROW_BAND = 32 };

static const ar_patience BRIEF = {0.9, 40}, WHILE_FACTORS_REMAIN = {0.5, 100},
                         WHILE_IN_DOUBT = {0.01, 1000};
/* At half the usual rate, the further iterations cost as much as new levels do. */
static const ar_patience WITH_INHERITED_LEVELS = {0.99, 6};
/* Sparse factors get no faster on GPUs or many ranks, where a larger matrix is likely to be. */
enum { LARGEST_ON_ONE_CPU = 1 << 23 };

static ar_patience patience_of(const ar_solve_run *run) {
    const ar_system *s = run->system;
    const bool singular = s->direct.known.singular || (s->amg && s->amg->singular);
    if (singular || run->method == ANYRANK_SOLVE_GMRES ||
        run->preconditioner == ANYRANK_PRECONDITIONER_AMG ||
        (run->method == ANYRANK_SOLVE_CG && !s->symmetric))
        return WHILE_IN_DOUBT;
    return (ar_patience){
        1e-9, ar_max(1000, run->method == ANYRANK_SOLVE_JACOBI ? s->order / 16 : 2 * s->order)};
}

static bool has_definite_diagonal(const ar_system *s) {
    return !s->properties.zero_diagonal &&
           (!s->properties.negatives || ar_has_negative_diagonal(s));
}

static bool suits_multigrid(const ar_system *s) {
    return s->matrix.row_starts && has_definite_diagonal(s);
}

/* Very long rows make multigrid slow to build, and a graph that has them seldom needs it. */
static bool tries_diagonal_first(const ar_system *s) {
    return suits_multigrid(s) && (s->is_dominant || s->properties.longest_row > AR_ROW_SEGMENT);
}

/* Whether `auto` has a free hand. */
static bool may_factor(const ar_system *s) {
    const anyrank_solve_options *o = &s->options;
    return !o->method && !o->preconditioner && o->iterations < 0;
}

static anyrank_preconditioner first_preconditioner(const ar_system *s) {
    const anyrank_solve_options *o = &s->options;
    if (o->preconditioner) return o->preconditioner;
    if (o->method == ANYRANK_SOLVE_JACOBI || o->method == ANYRANK_SOLVE_DIRECT)
        return ANYRANK_PRECONDITIONER_NONE;
    const bool free_choice = o->method == ANYRANK_SOLVE_AUTO || o->method == ANYRANK_SOLVE_GMRES;
    return free_choice && suits_multigrid(s) ? ANYRANK_PRECONDITIONER_AMG
                                             : ANYRANK_PRECONDITIONER_JACOBI;
}

bool ar_may_take_multigrid(const ar_system *s) {
    return first_preconditioner(s) == ANYRANK_PRECONDITIONER_AMG;
}

static anyrank_solve_method method_under(const ar_system *s,
                                         anyrank_preconditioner preconditioner) {
    if (s->options.method) return s->options.method;
    if (s->symmetric && has_definite_diagonal(s)) return ANYRANK_SOLVE_CG;
    return s->symmetric && ar_may_take_minres(preconditioner) ? ANYRANK_SOLVE_MINRES
                                                              : ANYRANK_SOLVE_BICGSTAB;
}

bool ar_check_method(ar_system *s) {
    const anyrank_solve_options *o = &s->options;
    const bool by_jacobi = o->method == ANYRANK_SOLVE_JACOBI;
    if (o->method == ANYRANK_SOLVE_CG && !s->symmetric)
        ar_warn_of_input(s->ctx, "the matrix is not symmetric, so CG may fail");
    if (o->method == ANYRANK_SOLVE_MINRES && !s->symmetric)
        ar_refuse(&s->ctx->device,
                  "the matrix is not symmetric, as MINRES needs; try `method` gmres or auto");
    if (s->properties.zero_diagonal &&
        (by_jacobi || o->preconditioner == ANYRANK_PRECONDITIONER_AMG))
        ar_refuse(&s->ctx->device,
                  "%s divides by the diagonal, which is 0 in row %" PRId64
                  " (counting from 0); try %s",
                  by_jacobi ? "Jacobi" : "multigrid",
                  (INT64_MAX - s->properties.zero_diagonal) >> s->is_complex,
                  by_jacobi ? "the default method" : "the default preconditioner");
    return ar_agree(&s->ctx->comm);
}

static bool factor(ar_system *s, double most_flops) {
    const ar_direct before = s->direct;
    if (before.known.state <= AR_ANALYSED) ar_restore_columns(s);
    const ar_scope scope = ar_scope_begin(&s->ctx->device);
    const bool factored = ar_factor(&s->direct, &s->a, most_flops);
    if (factored) ar_scope_keep(&s->ctx->device, scope, s);
    if (!factored) s->direct = before;
    return factored;
}

static bool factor_within_budget(ar_system *s, ar_attempt attempt) {
    const double entries = (double)s->entries;
    if (!ar_have_direct_solver() ||
        (attempt == AR_CHEAP_FACTORS && s->is_dominant && entries >= FEWEST_ENTRIES_TO_ITERATE))
        return true;
    if (attempt == AR_CHEAP_FACTORS && s->order <= LARGEST_CHEAP_DENSE) return factor(s, INFINITY);
    /* Diffusion, with a flow too, is multigrid's own ground, but for a narrow band or a tree. */
    if (attempt == AR_CHEAP_FACTORS && s->is_z_matrix && suits_multigrid(s) &&
        s->properties.bandwidth > NARROW_BAND && s->entries > 3 * s->order)
        return true;
    return entries > BUDGETS[attempt].entries ||
           factor(s, fmax(BUDGETS[attempt].flops, BUDGETS[attempt].flops_an_entry * entries));
}

static bool factor_or_refuse(ar_system *s) {
    if (!factor(s, INFINITY)) return false;
    return s->direct.known.state != AR_TOO_LARGE ||
           ar_fail(&s->ctx->device,
                   "the factors will not fit: they need at least %s of host memory; try "
                   "`method` auto, which iterates",
                   ar_bytes_text(s->direct.known.bytes).text);
}

/* The iterations in which the residual must fall a hundredfold, or else factors are weighed; 0 if
 * there is no hope. A complex matrix that is not Hermitian is mostly one of waves. */
static int64_t hopeful_iterations(const ar_system *s) {
    const int64_t size = s->matrix.row_starts ? s->entries / LARGEST_ON_ONE_CPU : 0;
    if (s->is_complex && !s->symmetric && !size) return 0;
    return (ar_may_take_multigrid(s) || !s->matrix.row_starts ? 14 : 40) * (1 + size);
}

static bool may_yet_factor(const ar_system *s) {
    return ar_have_direct_solver() && s->direct.known.state <= AR_ANALYSED &&
           (double)s->entries <= BUDGETS[AR_FAIR_FACTORS].entries && !ar_any_solution_will_do(s);
}

bool ar_set_up_ahead(ar_system *s, ar_system *earlier) {
    if (may_factor(s) && ar_may_take_multigrid(s) && !tries_diagonal_first(s) &&
        !ar_any_solution_will_do(s) && ar_can_inherit_multigrid(s, earlier)) {
        ar_inherit_multigrid(s, earlier);
        return true;
    }
    if (s->options.method == ANYRANK_SOLVE_DIRECT) return factor_or_refuse(s);
    if (may_factor(s) && !factor_within_budget(s, AR_CHEAP_FACTORS)) return false;
    if (may_factor(s) && !tries_diagonal_first(s) && may_yet_factor(s) && !hopeful_iterations(s) &&
        !factor_within_budget(s, AR_FAIR_FACTORS))
        return false;
    return s->direct.known.contracts || (may_factor(s) && tries_diagonal_first(s)) ||
           !ar_may_take_multigrid(s) || ar_build_multigrid_for(s);
}

static void begin_method(ar_solve_run *run, anyrank_solve_method method,
                         anyrank_preconditioner preconditioner, const char *reason) {
    run->method = method, run->preconditioner = preconditioner, run->reason = reason;
    ar_monitor_reopen(run->monitor);
}

static anyrank_stop judge_factors(const ar_solve_run *run, double largest) {
    const ar_system *s = run->system;
    const bool small_residual = run->measure <= s->options.tolerance;
    const bool underflows = !small_residual && largest < ar_least_normal(s->type);
    if (run->error <= ar_allowed_error(s) && !underflows) return ANYRANK_STOP_CONVERGED;
    if (ar_any_solution_will_do(s))
        return small_residual ? ANYRANK_STOP_CONVERGED : ANYRANK_STOP_BREAKDOWN;
    return s->direct.known.contracts && (underflows || !ar_is_attainable(s))
               ? ANYRANK_STOP_STAGNATED
               : ANYRANK_STOP_ILL_CONDITIONED;
}

static bool use_factors(ar_solve_run *run, const char *reason) {
    ar_system *s = run->system;
    ar_monitor *monitor = run->monitor;
    double largest;
    if (!run->started) {
        if (!ar_measure_iterate(run)) return false;
        ar_monitor_record(monitor, &run->residual);
        run->started = true;
    }
    if (!ar_solve_by_factors(&s->direct, &s->a, run->b, run->x)) return false;
    begin_method(run, ANYRANK_SOLVE_DIRECT, ANYRANK_PRECONDITIONER_NONE, reason);
    if (!ar_measure_iterate(run) || !ar_largest_of(s, run->x, &largest)) return false;
    run->error = s->direct.known.error + ar_epsilon(s->type);
    monitor->outcome.iterations++;
    ar_monitor_record(monitor, &run->residual);
    ar_monitor_stop(monitor, judge_factors(run, largest));
    return true;
}

static bool iterate(ar_run_group *group, anyrank_preconditioner preconditioner, const char *reason,
                    const ar_patience *given) {
    ar_system *s = group->begin->system;
    ar_free(&s->ctx->device, group->begin->work);
    if (preconditioner == ANYRANK_PRECONDITIONER_AMG && !ar_build_multigrid_for(s)) return false;
    group->begin->work = ar_new_vector(s);
    for (ar_solve_run *run = group->begin; run < group->end; run++) {
        begin_method(run, method_under(s, preconditioner), preconditioner, reason);
        run->patience = given ? *given : patience_of(run);
    }
    return ar_iterate_to_bound(group);
}

static const char *why_not_factors(const ar_system *s) {
    return s->direct.known.singular               ? "the factors show a singular matrix"
           : s->direct.known.state == AR_FACTORED ? "the factors show a nearly singular matrix"
           : ar_have_direct_solver()              ? "its factors would not be small"
                                                  : "this build has no direct solver";
}

static bool judge_iteration(ar_solve_run *run, bool *finished) {
    const ar_system *s = run->system;
    const anyrank_stop stop = run->monitor->outcome.stop;
    *finished = run->monitor->outcome.iterations == run->monitor->limit ||
                stop == ANYRANK_STOP_CONVERGED || stop == ANYRANK_STOP_INTERRUPTED;
    if (*finished) return true;
    const bool factors_are_no_better = ar_any_solution_will_do(s) || !ar_is_attainable(s);
    if (factors_are_no_better && !ar_is_at_rounding_floor(run, finished)) return false;
    if (!*finished && !ar_is_outside_range(run, finished)) return false;
    if (!*finished && *run->attempt != AR_HOPEFUL_ITERATION && !s->amg_is_inherited)
        ar_notify(run->ctx, ANYRANK_NOTE, "iteration under %s %s, so another method takes over",
                  run->preconditioner == ANYRANK_PRECONDITIONER_AMG ? "multigrid" : "the diagonal",
                  stop == ANYRANK_STOP_ILL_CONDITIONED ? "cannot bound the error"
                                                       : "gains too little");
    return true;
}

/* An iteration that has others to fall back on. Runs leave the group's front as they finish. */
static bool try_iteration(ar_run_group *group, anyrank_preconditioner preconditioner,
                          const ar_patience *limits) {
    if (!iterate(group, preconditioner, why_not_factors(group->begin->system), limits))
        return false;
    for (bool finished = true; finished && group->begin < group->end; group->begin += finished) {
        if (!judge_iteration(group->begin, &finished)) return false;
        if (!finished) group->end = group->begin + 1;
    }
    return true;
}

/* Where refinement with factors fails, so would any iteration, unless any solution will do. */
static bool try_factors(ar_solve_run *run, ar_attempt which, bool *finished) {
    ar_system *s = run->system;
    if (s->amg && s->amg->singular && ar_any_solution_will_do(s)) return true;
    /* Factors that an earlier right side has paid for are used at once. */
    if (!s->direct.known.contracts) s->reason_to_factor = BUDGETS[which].reason;
    if (!factor_within_budget(s, which)) return false;
    if ((*finished = s->direct.known.contracts))
        return use_factors(run, s->reason_to_factor ? s->reason_to_factor : BUDGETS[which].reason);
    *finished = which == AR_ANY_FACTORS && s->direct.known.state == AR_FACTORED &&
                !ar_any_solution_will_do(s);
    if (*finished) ar_monitor_stop(run->monitor, ANYRANK_STOP_ILL_CONDITIONED);
    return true;
}

static bool try_inherited_levels(ar_run_group *group) {
    ar_system *s = group->begin->system;
    if (!ar_will_resume(s->ctx) &&
        !try_iteration(group, ANYRANK_PRECONDITIONER_AMG, &WITH_INHERITED_LEVELS))
        return false;
    if (group->begin < group->end) ar_drop_inherited_multigrid(s);
    return true;
}

static bool attempt(ar_run_group *group, ar_attempt which) {
    const ar_system *s = group->begin->system;
    if (which == AR_BRIEF_ITERATION)
        return !tries_diagonal_first(s) ||
               try_iteration(group, ANYRANK_PRECONDITIONER_JACOBI, &BRIEF);
    if (which == AR_HOPEFUL_ITERATION)
        return !may_yet_factor(s) || !hopeful_iterations(s) ||
               try_iteration(group, first_preconditioner(s),
                             &(ar_patience){0.99, hopeful_iterations(s)});
    if (which == AR_PATIENT_ITERATION)
        return try_iteration(group, first_preconditioner(s), &WHILE_FACTORS_REMAIN);
    if (which == AR_FAIR_FACTORS && !may_yet_factor(s)) return true;
    for (bool finished = true; finished && group->begin < group->end; group->begin += finished) {
        finished = false;
        if (!try_factors(group->begin, which, &finished)) return false;
    }
    return true;
}

static bool solve_directly(ar_solve_run *run, const char *reason) {
    if (!factor_or_refuse(run->system)) return false;
    if (run->system->direct.known.state == AR_FACTORED) return use_factors(run, reason);
    begin_method(run, ANYRANK_SOLVE_DIRECT, ANYRANK_PRECONDITIONER_NONE, reason);
    ar_monitor_stop(run->monitor, ANYRANK_STOP_BREAKDOWN);
    return ar_measure_iterate(run);
}

bool ar_choose_and_solve(ar_run_group *group) {
    ar_solve_run *first = group->begin;
    const ar_system *s = first->system;
    const anyrank_solve_options *o = &s->options;
    int64_t *which = first->attempt;
    const bool only_sweeps = o->method == ANYRANK_SOLVE_JACOBI && first->monitor->fixed;
    for (ar_solve_run *run = first; !only_sweeps && run < group->end; run++)
        if (!ar_weigh_rows(run)) return false;
    const char *asked = o->method           ? "it was asked for"
                        : o->preconditioner ? "a preconditioner was asked for"
                                            : "a number of iterations was asked for";
    if (o->method == ANYRANK_SOLVE_DIRECT) return solve_directly(first, asked);
    if (!may_factor(s))
        return iterate(group,
                       *which == AR_LAST_ITERATION && !o->method ? ANYRANK_PRECONDITIONER_JACOBI
                                                                 : first_preconditioner(s),
                       asked, NULL);
    ar_run_group left = *group;
    if (s->amg_is_inherited && !try_inherited_levels(&left)) return false;
    for (; left.begin < left.end && *which != AR_LAST_ITERATION; *which = NEXT[*which])
        if (!attempt(&left, (ar_attempt)*which)) return false;
    const bool solved = left.begin == left.end ||
                        iterate(&left, ANYRANK_PRECONDITIONER_JACOBI,
                                "neither factors nor a quick iteration would serve", NULL);
    group->end = left.end;
    return solved;
}

static bool cycle_together(const ar_run_group *group) {
    ar_system *s = group->begin->system;
    ar_vector_group vectors = {0};
    for (int i = 0; i < group->end - group->begin; i++)
        vectors.in[i] = group->begin[i].b, vectors.out[i] = group->begin[i].x;
    ar_widen_operators(s, (int)(group->end - group->begin), true);
    const bool ready = ar_agree(&s->ctx->comm);
    if (ready) ar_cycle_group(s, &vectors);
    ar_free_wide_operators(s);
    return ready;
}

static bool precondition(ar_solve_run *run, bool cycled) {
    static const char reason[] = "only the preconditioner was asked for";
    ar_system *s = run->system;
    if (s->direct.known.contracts) {
        begin_method(run, ANYRANK_SOLVE_DIRECT, ANYRANK_PRECONDITIONER_NONE, reason);
        if (!ar_solve_by_factors(&s->direct, &s->a, run->b, run->x)) return false;
    } else if (s->amg) {
        begin_method(run, ANYRANK_SOLVE_AUTO, ANYRANK_PRECONDITIONER_AMG, reason);
        if (!cycled) ar_amg_cycle(s->amg, run->b, run->x);
    } else {
        const bool plain = s->options.preconditioner == ANYRANK_PRECONDITIONER_NONE;
        begin_method(run, ANYRANK_SOLVE_AUTO,
                     plain ? ANYRANK_PRECONDITIONER_NONE : ANYRANK_PRECONDITIONER_JACOBI, reason);
        ar_combine(s, (ar_combination){run->x, {run->b}, {1}, plain ? NULL : s->inverse_diagonal},
                   (ar_dot_request){0});
    }
    ar_monitor_stop(run->monitor, ANYRANK_STOP_ITERATIONS);
    return ar_measure_iterate(run);
}

bool ar_only_precondition(const ar_run_group *group) {
    ar_system *s = group->begin->system;
    ar_drop_inherited_multigrid(s);
    if (!ar_set_up_ahead(s, NULL)) return false;
    const bool together = group->end - group->begin > 1 && s->amg && !s->direct.known.contracts;
    if (together && !cycle_together(group)) return false;
    for (ar_solve_run *run = group->begin; run < group->end; run++)
        if (!precondition(run, together)) return false;
    return true;
}
