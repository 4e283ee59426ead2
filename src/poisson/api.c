/* The public calls of anyrank/poisson.h. */
#include "poisson/problem.h"

#include "mpi/collective.h"
#include "poisson/options.h"
#include "runtime/call.h"
#include "runtime/plan.h"

void anyrank_poisson_options_init(anyrank_poisson_options *options, size_t size) {
    ar_initialise(AR_POISSON_OPTIONS.defaults, options, size);
}

void anyrank_poisson_result_init(anyrank_poisson_result *result, size_t size) {
    ar_initialise(&(anyrank_poisson_result)ANYRANK_POISSON_RESULT, result, size);
}

anyrank_status anyrank_poisson(anyrank_context *ctx, const anyrank_poisson_options *options,
                               anyrank_poisson_result *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_poisson p = {.ctx = ctx};
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    if (ar_take_options(ctx, &AR_POISSON_OPTIONS, options, &p.options))
        (p.options.effective ? ar_find_effective : ar_poisson_run_once)(&p, &result);
    return ar_leave_with_result(ctx, scope, &AR_POISSON_RESULTS, &result, out);
}

void anyrank_poisson_free(anyrank_context *ctx, anyrank_poisson_result *result) {
    ar_free_result(ctx, &AR_POISSON_RESULTS, result);
}

/* NULL after an error. */
static ar_poisson *set_up(anyrank_context *ctx, const anyrank_poisson_options *options) {
    ar_poisson *p = ar_zeroed(&ctx->device, AR_HOST, 1, sizeof *p);
    if (p) p->ctx = ctx;
    return ar_agree(&ctx->comm) && p &&
                   ar_take_options(ctx, &AR_POISSON_OPTIONS, options, &p->options) &&
                   ar_poisson_set_up(p)
               ? p
               : NULL;
}

anyrank_status anyrank_poisson_plan_create(anyrank_context *ctx,
                                           const anyrank_poisson_options *options,
                                           anyrank_poisson_plan **plan) {
    if (plan) *plan = NULL;
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_require_pointer(ctx, plan, "plan");
    ar_plan *handle = ar_reserve_plan(ctx);
    ar_poisson *p = set_up(ctx, options);
    if (p && plan && handle) {
        ar_commit_plan(ctx, handle, p, scope);
        *plan = (anyrank_poisson_plan *)handle;
    }
    return ar_leave(ctx, scope);
}

anyrank_status anyrank_poisson_plan_update(anyrank_poisson_plan *handle,
                                           const anyrank_poisson_options *options) {
    ar_plan *plan = (ar_plan *)handle;
    if (!plan) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(plan->ctx, AR_PHASE_CHECK);
    ar_require_live(plan);
    const ar_poisson *before = plan->problem;
    ar_poisson *p = set_up(plan->ctx, options);
    if (p && !ar_same_shape(&p->layout.like, &before->layout.like))
        ar_refuse(&plan->ctx->device, "a plan keeps its grid of %s, but the new arrays are %s",
                  ar_shape_text(&before->layout.like).text, ar_shape_text(&p->layout.like).text);
    else if (p)
        ar_replace_problem(plan, p, scope);
    return ar_leave(plan->ctx, scope);
}

anyrank_status anyrank_poisson_plan_solve(anyrank_poisson_plan *handle,
                                          const anyrank_array *sources,
                                          const anyrank_array *initial,
                                          anyrank_poisson_result *out) {
    const ar_plan *plan = (const ar_plan *)handle;
    if (!plan) return ANYRANK_ERROR_INPUT;
    anyrank_context *ctx = plan->ctx;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    ar_require_live(plan);
    if (ar_check_plan_arguments(ctx, "sources", sources, "initial", initial))
        ar_poisson_solve(plan->problem, sources, initial, &result);
    return ar_leave_with_result(ctx, scope, &AR_POISSON_RESULTS, &result, out);
}

anyrank_status anyrank_poisson_plan_differentiate(anyrank_poisson_plan *handle,
                                                  const anyrank_array *solution,
                                                  const anyrank_array *adjoint,
                                                  anyrank_poisson_result *out) {
    const ar_plan *plan = (const ar_plan *)handle;
    if (!plan) return ANYRANK_ERROR_INPUT;
    anyrank_context *ctx = plan->ctx;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    ar_require_live(plan);
    if (ar_check_plan_arguments(ctx, "solution", solution, "adjoint", adjoint))
        ar_differentiate(plan->problem, solution, adjoint, ar_clock_start(ctx), &result);
    return ar_leave_with_result(ctx, scope, &AR_POISSON_RESULTS, &result, out);
}

void anyrank_poisson_plan_destroy(anyrank_poisson_plan *plan) {
    ar_destroy_plan((ar_plan *)plan);
}
