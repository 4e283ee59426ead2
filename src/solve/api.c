/* The public calls of anyrank/solve.h. */
#include "solve/system.h"

#include "mpi/collective.h"
#include "mpi/joint.h"
#include "runtime/call.h"
#include "runtime/plan.h"
#include "solve/options.h"

#include <inttypes.h>

void anyrank_solve_options_init(anyrank_solve_options *options, size_t size) {
    ar_initialise(AR_SOLVE_OPTIONS.defaults, options, size);
}

void anyrank_solve_result_init(anyrank_solve_result *result, size_t size) {
    ar_initialise(&(anyrank_solve_result)ANYRANK_SOLVE_RESULT, result, size);
}

/* Factors that lie on all ranks can only go once the call's memory has. */
static anyrank_status end_call(anyrank_context *ctx, anyrank_status status) {
    ar_end_released(&ctx->comm);
    return status;
}

anyrank_status anyrank_solve(anyrank_context *ctx, const anyrank_array *matrix,
                             const anyrank_solve_options *given, anyrank_solve_result *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_system s = {.ctx = ctx};
    anyrank_solve_result result = ANYRANK_SOLVE_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    if (ar_take_options(ctx, &AR_SOLVE_OPTIONS, given, &s.options) &&
        ar_take_matrix(&s, matrix, false))
        ar_solve_system(&s, &s.options, &result);
    ar_disown(&ctx->device, &s);
    return end_call(ctx, ar_leave_with_result(ctx, scope, &AR_SOLVE_RESULTS, &result, out));
}

void anyrank_solve_free(anyrank_context *ctx, anyrank_solve_result *result) {
    ar_free_result(ctx, &AR_SOLVE_RESULTS, result);
}

/* NULL after an error. */
static ar_system *set_up(anyrank_context *ctx, const anyrank_array *matrix,
                         const anyrank_solve_options *options, ar_system *earlier) {
    ar_system *s = ar_zeroed(&ctx->device, AR_HOST, 1, sizeof *s);
    if (s) s->ctx = ctx;
    if (!ar_agree(&ctx->comm) || !s) return NULL;
    s->prepared = ar_take_options(ctx, &AR_SOLVE_OPTIONS, options, &s->options) &&
                  ar_take_matrix(s, matrix, true) && ar_prepare_matrix(s) &&
                  ar_set_up_ahead(s, earlier) && ar_agree_now(&ctx->comm);
    s->options.rhs = s->options.solution = s->options.initial = s->options.precondition = NULL;
    if (!s->prepared) ar_free_owned(&ctx->device, s);
    return s->prepared ? s : NULL;
}

anyrank_status ar_create_solve_plan(anyrank_context *ctx, const anyrank_array *matrix,
                                    const anyrank_solve_options *options,
                                    anyrank_solve_plan *earlier, anyrank_solve_plan **plan) {
    if (plan) *plan = NULL;
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_require_pointer(ctx, plan, "plan");
    ar_plan *handle = ar_reserve_plan(ctx);
    ar_system *s = set_up(ctx, matrix, options, earlier ? ((ar_plan *)earlier)->problem : NULL);
    if (s && plan && handle) {
        ar_commit_plan(ctx, handle, s, scope);
        *plan = (anyrank_solve_plan *)handle;
    }
    return end_call(ctx, ar_leave(ctx, scope));
}

anyrank_status anyrank_solve_plan_create(anyrank_context *ctx, const anyrank_array *matrix,
                                         const anyrank_solve_options *options,
                                         anyrank_solve_plan **plan) {
    return ar_create_solve_plan(ctx, matrix, options, NULL, plan);
}

anyrank_status anyrank_solve_plan_update(anyrank_solve_plan *handle, const anyrank_array *matrix) {
    ar_plan *plan = (ar_plan *)handle;
    if (!plan) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(plan->ctx, AR_PHASE_CHECK);
    ar_require_live(plan);
    ar_system *before = plan->problem;
    if (before && ar_present(matrix) && matrix->shape[0] != ar_callers_order(before))
        ar_refuse(&plan->ctx->device,
                  "a plan keeps its order of %" PRId64 ", but the new matrix is %s",
                  ar_callers_order(before), ar_shape_text(matrix).text);
    ar_system *s = set_up(plan->ctx, matrix, before ? &before->options : NULL, before);
    if (s) ar_replace_problem(plan, s, scope);
    return end_call(plan->ctx, ar_leave(plan->ctx, scope));
}

static anyrank_status run_plan(const ar_plan *plan, anyrank_solve_options vectors,
                               anyrank_solve_result *out) {
    if (!plan) return ANYRANK_ERROR_INPUT;
    anyrank_context *ctx = plan->ctx;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    anyrank_solve_result result = ANYRANK_SOLVE_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    ar_require_live(plan);
    if (ar_check_plan_arguments(ctx, "rhs", vectors.rhs, "initial", vectors.initial) &&
        ar_check_plan_arguments(ctx, "columns", vectors.precondition, "", NULL))
        ar_solve_system(plan->problem, &vectors, &result);
    return ar_leave_with_result(ctx, scope, &AR_SOLVE_RESULTS, &result, out);
}

anyrank_status anyrank_solve_plan_solve(anyrank_solve_plan *plan, const anyrank_array *rhs,
                                        const anyrank_array *initial, anyrank_solve_result *out) {
    return run_plan((ar_plan *)plan, (anyrank_solve_options){.rhs = rhs, .initial = initial}, out);
}

anyrank_status anyrank_solve_plan_precondition(anyrank_solve_plan *plan,
                                               const anyrank_array *columns,
                                               anyrank_solve_result *out) {
    return run_plan((ar_plan *)plan, (anyrank_solve_options){.precondition = columns}, out);
}

void anyrank_solve_plan_destroy(anyrank_solve_plan *plan) {
    ar_destroy_plan((ar_plan *)plan);
}
