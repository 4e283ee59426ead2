/* Why a solve has failed, and how well its matrix is conditioned. */
#include "solve/system.h"

#include <math.h>
#include <stdio.h>

/* Rounding explains a weighted residual of up to this many roundings of x. */
static const double FLOOR_SLACK = 32;
/* A floor above this means that x has grown without bound, as it does under a singular matrix. */
static const double HIGHEST_FLOOR = 1e-2;

bool ar_find_backward_error(ar_solve_run *run, double *error) {
    const ar_system *s = run->system;
    double of_r, of_x;
    ar_find_residual(run, run->x, run->work, (ar_dot_request){0});
    ar_combine(s, (ar_combination){run->work, {run->work}, {1}, s->row_weights},
               (ar_dot_request){0});
    if (!ar_largest_of(s, run->work, &of_r) || !ar_largest_of(s, run->x, &of_x)) return false;
    *error = of_r == 0 ? 0 : of_r / run->scale / of_x;
    return true;
}

bool ar_is_at_rounding_floor(ar_solve_run *run, bool *at_floor) {
    double error;
    if (!ar_find_backward_error(run, &error)) return false;
    *at_floor =
        run->measure < HIGHEST_FLOOR && error <= FLOOR_SLACK * ar_epsilon(run->system->type);
    return true;
}

/* If the columns sum to 0, every residual has the mean of b. */
bool ar_is_outside_range(const ar_solve_run *run, bool *outside) {
    const ar_system *s = run->system;
    double dots[AR_DOTS];
    *outside = false;
    if (!s->symmetric || !s->rows_sum_to_zero) return true;
    ar_combine(s, (ar_combination){.factors = {run->scale}},
               (ar_dot_request){s->dots, .product = true, .partner = run->b});
    if (!ar_total_dots(s->ctx, s->dots, dots)) return false;
    *outside =
        fabs(dots[AR_PRODUCT]) / sqrt((double)s->order) > s->options.tolerance * run->reference;
    return true;
}

static const char *advice_for(const ar_solve_run *run) {
    const ar_system *s = run->system;
    if (run->method == ANYRANK_SOLVE_JACOBI) return "try `method` auto, or cg or bicgstab";
    if (run->method == ANYRANK_SOLVE_CG && !s->symmetric)
        return "CG needs a symmetric matrix; try `method` gmres or auto";
    if (run->method == ANYRANK_SOLVE_CG && s->options.method)
        return "the matrix may be singular or not definite; try `method` minres or auto";
    if (run->method == ANYRANK_SOLVE_GMRES)
        return "the matrix may be singular; try a larger `restart`, or `method` direct";
    return "the matrix may be singular, or too hard for this preconditioner; try `method` direct";
}

static bool seems_singular(const ar_system *s) {
    const ar_direct *d = &s->direct;
    return s->rows_sum_to_zero || d->known.singular || (s->amg && s->amg->singular) ||
           (d->known.state == AR_FACTORED && !d->known.contracts);
}

static void warn_of_inconsistency(const ar_system *s) {
    ar_notify(s->ctx, ANYRANK_WARNING,
              "the matrix is singular to the precision, and b seems to lie outside its range; "
              "check b, and look for a missing boundary condition or constraint");
}

static void explain_ill_conditioning(const ar_solve_run *run) {
    const ar_system *s = run->system;
    if (seems_singular(s) && !(run->measure < HIGHEST_FLOOR))
        warn_of_inconsistency(s);
    else if (seems_singular(s))
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "the matrix is singular to the precision, so x may be far off however small its "
                  "residual is; if any solution will do, give `singular`");
    else
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "the residual is %.2g, but the matrix is too ill-conditioned for this method to "
                  "show that x is right; try `method` direct%s, or if it is singular and any "
                  "solution will do, `singular`",
                  run->residual, s->type == ANYRANK_F32 ? " or f64" : "");
}

bool ar_explain_failure(ar_solve_run *run) {
    static const char *const failures[] = {[ANYRANK_STOP_STAGNATED] = "makes no progress",
                                           [ANYRANK_STOP_DIVERGED] = "diverges",
                                           [ANYRANK_STOP_BREAKDOWN] = "broke down"};
    const ar_system *s = run->system;
    const anyrank_stop stop = run->monitor->outcome.stop;
    const bool failed = AR_HAS_ROW(failures, stop) && failures[stop];
    const bool unfinished = failed || stop == ANYRANK_STOP_MAX_ITERATIONS;
    if (stop == ANYRANK_STOP_ILL_CONDITIONED) explain_ill_conditioning(run);
    if (unfinished && run->residual <= s->options.tolerance && run->measure > s->options.tolerance)
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "the residual is small enough, but with each row divided by its largest entry it "
                  "is %.2g",
                  run->measure);
    else if (stop == ANYRANK_STOP_MAX_ITERATIONS && run->measure <= s->options.tolerance)
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "the residual is small enough, but the error of x is not yet shown to be");
    if (!failed) return true;
    bool at_floor;
    if (!ar_is_at_rounding_floor(run, &at_floor)) return false;
    const bool direct = run->method == ANYRANK_SOLVE_DIRECT, singular = seems_singular(s);
    char text[256];
    if (at_floor || (direct && !singular) ||
        (!singular && stop == ANYRANK_STOP_STAGNATED &&
         run->measure < sqrt(ar_epsilon(s->type)) * 10))
        ar_monitor_stop_at_floor(run->monitor, fmax(run->measure, ar_epsilon(s->type)), s->type);
    else if (singular && s->options.method == ANYRANK_SOLVE_DIRECT)
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "the matrix is singular to the precision; if b lies in its range, `method` auto "
                  "may find a solution");
    else if (singular)
        warn_of_inconsistency(s);
    else {
        /* The advice names options, so it must be part of the format. */
        snprintf(text, sizeof text, "the iteration %%s; %s", advice_for(run));
        ar_notify(s->ctx, ANYRANK_WARNING, text, failures[stop]);
    }
    return true;
}

/* Each source may fall short, but for the margin of a dominant diagonal. fmax passes over NaN. */
double ar_estimate_condition(const ar_solve_run *run) {
    const ar_system *s = run->system;
    if (s->rows_sum_to_zero || s->direct.known.singular) return INFINITY;
    if (s->direct.known.state == AR_FACTORED) return s->direct.known.condition;
    const double of_cg =
        run->preconditioner == ANYRANK_PRECONDITIONER_JACOBI ? run->inverse_trace : 0;
    const double found = s->bound.condition > 0 ? s->bound.condition : of_cg;
    return found > 0 ? fmax(found, 1) : NAN;
}

/* x is right for the system as it is stored, which may not be the one that was meant. */
void ar_warn_of_condition(const ar_system *s, double condition) {
    const double sensitivity = condition * ar_epsilon(s->type) / 2;
    if (s->options.singular) return;
    if (isinf(condition))
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "the matrix is singular to the precision, so this x is one solution of many");
    else if (sensitivity > fmax(1e-3, ar_allowed_error(s)))
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "x solves the system as it is stored, but the matrix is nearly singular, with a "
                  "condition number of about %.0e; if its entries were rounded, few digits of x "
                  "can be trusted",
                  condition);
}
