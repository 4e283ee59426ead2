/* A bound on the error of an iteration's x, and the refinement of x until it meets that bound.
 *
 * No residual shows a mode that the matrix barely sees. The error is B W r, where W divides each
 * row by its largest entry and B is the inverse of W A, so a bound needs a norm of B. That comes
 * from:
 *
 * - the least margin by which a row's diagonal dominates it (Varah);
 * - where no other entry has its diagonal's sign, any y > 0 with W A y > 0. B is then not negative,
 *   and its maximum norm is at most max y / min W A y;
 * - else y = B g for a random g. Each y_i is then about as large as row i of B is long, and only a
 *   mode that g happens to lack can stay hidden once the residual of y is small.
 *
 * The last two are *probes* (probe.c): one more right side, which a matrix needs once. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <float.h>
#include <math.h>

/* A bound that is larger costs more iterations than a probe does. */
static const double LARGEST_FROM_MARGIN = 1e4;
/* With it the diagonal takes a few dozen iterations, which cost less than building multigrid. */
static const double AMPLE_MARGIN = 1.0 / 32;

/* Rounding leaves the rows' sums with either sign, or none. A small mass gives all the diagonal's.
 */
static bool find_mass(ar_system *s, void *sums, bool *has_mass) {
    void *ones = ar_new_vector(s);
    if (!ar_agree(&s->ctx->comm)) return false;
    ar_combine(s, (ar_combination){ones, .factors = {1}}, (ar_dot_request){0});
    ar_combine(s, (ar_combination){sums, {ones}, .factors = {0}}, (ar_dot_request){0});
    ar_find_defect(s, ones, sums, -1, sums);
    ar_combine(s, (ar_combination){sums, {sums}, {1}, s->inverse_diagonal}, (ar_dot_request){0});
    ar_extent shares;
    if (!ar_extent_of(s, sums, &shares)) return false;
    ar_free(&s->ctx->device, ones);
    *has_mass = shares.least > 0;
    return true;
}

bool ar_survey_rows(ar_system *s) {
    ar_device *device = &s->ctx->device;
    if (s->surveyed) return true;
    void *margins = ar_new_vector(s);
    if (!ar_find_row_weights(s) || !ar_agree(&s->ctx->comm)) return false;
    const ar_residual_task task = {ar_rows_of(s), .weights = s->row_weights, .out = margins};
    const int64_t marks = AR_KERNELS_OF(solve, &s->a)->survey_row(device, &task, s->matrix.rows);
    int64_t counts[] = {marks % AR_SIGN_OF_DIAGONAL, marks / AR_SIGN_OF_DIAGONAL};
    ar_add_words(&s->ctx->comm, counts, AR_COUNT(counts));
    ar_extent margin;
    bool has_mass = false;
    if (!ar_extent_of(s, margins, &margin) || (!counts[0] && !find_mass(s, margins, &has_mass)))
        return false;
    ar_free(device, margins);
    s->surveyed = true, s->rows_sum_to_zero = !counts[0] && !has_mass;
    s->is_z_matrix = !counts[1] && !s->properties.zero_diagonal;
    s->is_dominant = margin.least >= AMPLE_MARGIN;
    if (margin.least >= 1 / LARGEST_FROM_MARGIN)
        s->bound = (ar_error_bound){.of_largest = 1 / margin.least, .condition = 1 / margin.least};
    return true;
}

bool ar_aim_below_start(ar_solve_run *run) {
    double backward_error;
    if (!ar_measure_iterate(run) || !ar_find_backward_error(run, &backward_error)) return false;
    if (backward_error > 2 * ar_epsilon(run->system->type))
        run->start_goal = AR_FALL_FROM_START * run->residual;
    return run->reference_vector == run->b || ar_largest_of(run->system, run->x, &run->least_size);
}

/* Sets the run's error too. The defect stands for the residual of x before that was rounded. */
static bool shortfall_of_x(const ar_refinement *r, ar_defect size, double *shortfall) {
    enum { ROUNDINGS_OF_X = 4 };
    ar_solve_run *run = r->run;
    const ar_system *s = run->system;
    const double epsilon = ar_epsilon(s->type), allowed = ar_allowed_error(s);
    *shortfall = size.plain / r->reference / fmin(s->options.tolerance, run->start_goal);
    if (ar_any_solution_will_do(s)) return true;
    double largest;
    if (!ar_largest_of(s, run->x, &largest)) return false;
    largest = fmax(largest, run->least_size);
    const double factor = s->bound.of_largest + s->bound.of_length;
    const double falling =
        size.largest == 0
            ? 0
            : factor * (s->bound.of_length > 0 ? size.weighted : size.largest) / largest;
    const double lasting =
        ROUNDINGS_OF_X * epsilon + (largest > 0 ? factor * run->progress->rounding / largest : 0);
    run->error = falling * (1 + epsilon) + lasting;
    *shortfall = lasting < allowed ? fmax(*shortfall, fmin(falling / (allowed - lasting), DBL_MAX))
                                   : INFINITY;
    return true;
}

static bool begin_correction(ar_solve_run *run, ar_refinement *r) {
    ar_system *s = run->system;
    double size; /* of x, but from b, which a resumed run finds unchanged */
    ar_combine(s, (ar_combination){run->work, {run->b}, {1}, s->row_weights}, (ar_dot_request){0});
    if (!ar_largest_of(s, run->work, &size)) return false;
    *r = (ar_refinement){run,
                         run->x,
                         ar_new_vector(s),
                         size > 0 ? ar_central_scale(s, size) : run->scale,
                         run->reference / run->scale,
                         .find_shortfall = shortfall_of_x};
    bool resumed;
    if (!ar_agree(&s->ctx->comm) || !ar_begin_stage(r, AR_CORRECTION, &resumed)) return false;
    if (!resumed) ar_find_defect(s, run->x, run->b, r->scale, r->defect);
    return true;
}

static bool end_correction(const ar_refinement *r) {
    ar_solve_run *run = r->run;
    const ar_system *s = run->system;
    ar_monitor *monitor = run->monitor;
    bool at_floor = false;
    ar_end_stage(r);
    run->progress->place.stage = AR_FIRST_SOLVE;
    if (monitor->outcome.stop == ANYRANK_STOP_INTERRUPTED) return ar_measure_iterate(run);
    const bool moved = monitor->outcome.iterations > run->progress->place.iterations;
    if ((moved || isnan(run->residual)) && !ar_measure_iterate(run)) return false;
    if (moved) ar_monitor_amend(monitor, run->residual);
    /* What is left of a singular system's defect may lie outside its range. */
    const bool only_residual = ar_any_solution_will_do(s) || run->error <= ar_allowed_error(s);
    if (!r->met && only_residual && !ar_is_at_rounding_floor(run, &at_floor)) return false;
    ar_monitor_stop(monitor,
                    r->met || at_floor                              ? ANYRANK_STOP_CONVERGED
                    : monitor->outcome.iterations >= monitor->limit ? ANYRANK_STOP_MAX_ITERATIONS
                    : only_residual || !ar_is_attainable(s)         ? ANYRANK_STOP_STAGNATED
                                                                    : ANYRANK_STOP_ILL_CONDITIONED);
    return true;
}

/* Whether the first solve has left an x that is worth refining. */
static bool is_promising(ar_solve_run *run, bool *promising) {
    const ar_system *s = run->system;
    *promising = false;
    const anyrank_stop stop = run->monitor->outcome.stop;
    if (run->monitor->fixed || stop == ANYRANK_STOP_INTERRUPTED) return true;
    if (stop == ANYRANK_STOP_CONVERGED) {
        *promising = !ar_any_solution_will_do(s) || run->residual > run->start_goal;
        return true;
    }
    if (stop == ANYRANK_STOP_MAX_ITERATIONS || ar_any_solution_will_do(s)) return true;
    if (!ar_is_at_rounding_floor(run, promising)) return false;
    *promising |= run->measure < 10 * sqrt(ar_epsilon(s->type));
    return true;
}

/* An x that leaves no residual at all needs no probe. */
static bool is_exact(const ar_solve_run *run, bool *exact) {
    double largest = 1;
    if (run->residual == 0) ar_find_defect(run->system, run->x, run->b, run->scale, run->work);
    if (run->residual == 0 && !ar_largest_of(run->system, run->work, &largest)) return false;
    *exact = largest == 0;
    return true;
}

/* After the first solve, or in place of it when a later stage resumes. */
static bool find_what_correction_needs(ar_solve_run *run, ar_early_probe *early,
                                       bool *correctable) {
    const ar_system *s = run->system;
    ar_bound_place *place = &run->progress->place;
    bool exact = false;
    *correctable = true;
    if (place->stage != AR_FIRST_SOLVE)
        run->method = (anyrank_solve_method)place->method, run->started = true, run->residual = NAN;
    else if (!is_promising(run, correctable) || (*correctable && !is_exact(run, &exact)))
        return false;
    if (!*correctable || ar_any_solution_will_do(s) || exact) return true;
    if (!ar_probe(run, early)) return false;
    if ((*correctable = ar_has_bound(s))) return true;
    place->stage = AR_FIRST_SOLVE;
    return ar_measure_iterate(run);
}

bool ar_iterate_to_bound(ar_run_group *group) {
    const bool from_start = group->begin->progress->place.stage == AR_FIRST_SOLVE;
    for (ar_solve_run *run = group->begin; run < group->end; run++) {
        run->error = NAN;
        if (from_start) ar_set_target(run, run->system->options.tolerance);
    }
    ar_early_probe early = {0};
    if (from_start && !ar_iterate_and_probe(group, &early)) return false;

    ar_refinement corrections[AR_GROUP_SIZE];
    int count = 0;
    for (ar_solve_run *run = group->begin; run < group->end; run++) {
        bool correctable;
        if (!find_what_correction_needs(run, &early, &correctable) ||
            (correctable && !begin_correction(run, &corrections[count++])))
            return false;
        if (!correctable && !ar_has_succeeded(run->monitor)) group->end = run + 1;
    }
    ar_drop_early_probe(&early);
    if (!ar_refine(corrections, count)) return false;
    for (int i = 0; i < count; i++)
        if (!end_correction(&corrections[i])) return false;
    return true;
}
