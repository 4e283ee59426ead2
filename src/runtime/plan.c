#include "runtime/plan.h"

#include "runtime/options.h"

ar_plan *ar_reserve_plan(anyrank_context *ctx) {
    return ctx->destroyed_plans ? ctx->destroyed_plans
                                : ar_zeroed(&ctx->device, AR_HOST, 1, sizeof(ar_plan));
}

void ar_commit_plan(anyrank_context *ctx, ar_plan *plan, void *problem, ar_scope scope) {
    ctx->destroyed_plans = plan->next_destroyed;
    *plan = (ar_plan){ctx, problem, NULL};
    ar_keep(&ctx->device, plan, ctx);
    ar_scope_keep(&ctx->device, scope, problem);
}

void ar_replace_problem(ar_plan *plan, void *problem, ar_scope scope) {
    ar_free_owned(&plan->ctx->device, plan->problem);
    ar_scope_keep(&plan->ctx->device, scope, plan->problem = problem);
}

void ar_require_live(const ar_plan *plan) {
    if (!plan->problem) ar_refuse(&plan->ctx->device, "the plan has been destroyed");
}

void ar_destroy_plan(ar_plan *plan) {
    if (!plan || !plan->problem) return;
    ar_free_owned(&plan->ctx->device, plan->problem);
    plan->problem = NULL;
    plan->next_destroyed = plan->ctx->destroyed_plans;
    plan->ctx->destroyed_plans = plan;
}

typedef struct {
    size_t size;
    const anyrank_array *first, *second;
} arguments;

bool ar_check_plan_arguments(anyrank_context *ctx, const char *name, const anyrank_array *first,
                             const char *second_name, const anyrank_array *second) {
    const ar_field fields[] = {
        {name, offsetof(arguments, first), sizeof(void *), .agreement = AR_SAME_SHAPE},
        {second_name, offsetof(arguments, second), sizeof(void *), .agreement = AR_SAME_SHAPE},
        {0}};
    arguments given = {sizeof given, first, second}, taken;
    return ar_take_options(
        ctx, &(ar_options_type){&(const arguments){.size = sizeof given}, fields}, &given, &taken);
}
