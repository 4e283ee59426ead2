/* The public calls of anyrank/poisson.h. */
#include "poisson/problem.h"

#include "mpi/collective.h"
#include "runtime/call.h"
#include "runtime/plan.h"

#define FACE(i) FIELD(faces[i].kind), FIELD(faces[i].value), FIELD(faces[i].transfer)
#define FIELD(...) AR_FIELD(anyrank_poisson_options, __VA_ARGS__)
#define ADDED_ARRAY(member) FIELD(member, AR_FIELD_ARRAY)
#define ARRAY(member) AR_FIELD(anyrank_poisson_result, member)

static const ar_struct_type OPTIONS = {&(const anyrank_poisson_options)ANYRANK_POISSON_OPTIONS,
                                       (const ar_field[]){FIELD(nodes),
                                                          FIELD(spacing),
                                                          FIELD(voxel_size),
                                                          FACE(0),
                                                          FACE(1),
                                                          FACE(2),
                                                          FACE(3),
                                                          FACE(4),
                                                          FACE(5),
                                                          FIELD(precision),
                                                          FIELD(coefficient),
                                                          FIELD(source),
                                                          FIELD(coefficients, AR_FIELD_ARRAY),
                                                          FIELD(sources, AR_FIELD_ARRAY),
                                                          FIELD(fixed, AR_FIELD_ARRAY),
                                                          FIELD(initial, AR_FIELD_ARRAY),
                                                          FIELD(remove_mean),
                                                          FIELD(gradient),
                                                          FIELD(method),
                                                          FIELD(tolerance),
                                                          FIELD(max_iterations),
                                                          FIELD(iterations),
                                                          FIELD(omega),
                                                          FIELD(max_update),
                                                          FIELD(check_every),
                                                          FIELD(block),
                                                          FIELD(decomposition),
                                                          FIELD(centering),
                                                          FIELD(shift),
                                                          ADDED_ARRAY(shifts),
                                                          FIELD(axis_coefficient),
                                                          ADDED_ARRAY(axis_coefficients[0]),
                                                          ADDED_ARRAY(axis_coefficients[1]),
                                                          ADDED_ARRAY(axis_coefficients[2]),
                                                          FIELD(phases, AR_FIELD_LOCAL),
                                                          FIELD(phase_count),
                                                          ADDED_ARRAY(electrodes),
                                                          FIELD(voltages, AR_FIELD_LOCAL),
                                                          FIELD(voltage_count),
                                                          ADDED_ARRAY(face_values[0]),
                                                          ADDED_ARRAY(face_values[1]),
                                                          ADDED_ARRAY(face_values[2]),
                                                          ADDED_ARRAY(face_values[3]),
                                                          ADDED_ARRAY(face_values[4]),
                                                          ADDED_ARRAY(face_values[5]),
                                                          FIELD(capacitance),
                                                          FIELD(effective),
                                                          {0}}};
static const ar_struct_type RESULT = {
    &(const anyrank_poisson_result)ANYRANK_POISSON_RESULT,
    (const ar_field[]){
        ARRAY(u), ARRAY(gradient), ARRAY(history), ARRAY(electrodes), ARRAY(capacitance), {0}}};

void anyrank_poisson_options_init(anyrank_poisson_options *options, size_t size) {
    ar_initialise(&OPTIONS, options, size);
}

void anyrank_poisson_result_init(anyrank_poisson_result *result, size_t size) {
    ar_initialise(&RESULT, result, size);
}

anyrank_status anyrank_poisson(anyrank_context *ctx, const anyrank_poisson_options *options,
                               anyrank_poisson_result *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_poisson p = {.ctx = ctx};
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    if (ar_take_options(ctx, &OPTIONS, options, &p.options))
        (p.options.effective ? ar_find_effective : ar_poisson_run_once)(&p, &result);
    return ar_leave_with_result(ctx, scope, &RESULT, &result, out);
}

void anyrank_poisson_free(anyrank_context *ctx, anyrank_poisson_result *result) {
    ar_free_result(ctx, &RESULT, result);
}

anyrank_status anyrank_poisson_plan_create(anyrank_context *ctx,
                                           const anyrank_poisson_options *options,
                                           anyrank_poisson_plan **plan) {
    if (plan) *plan = NULL;
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_require_pointer(ctx, plan, "plan");
    ar_plan *handle = ar_reserve_plan(ctx);
    ar_poisson *p = ar_zeroed(&ctx->device, AR_HOST, 1, sizeof *p);
    if (p) p->ctx = ctx;
    if (ar_agree(&ctx->comm) && plan && handle && p &&
        ar_take_options(ctx, &OPTIONS, options, &p->options) && ar_poisson_set_up(p)) {
        ar_commit_plan(ctx, handle, p, scope);
        *plan = (anyrank_poisson_plan *)handle;
    }
    return ar_leave(ctx, scope);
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
    if (ar_check_plan_arguments(ctx, "sources", sources, initial))
        ar_poisson_solve(plan->problem, sources, initial, &result);
    return ar_leave_with_result(ctx, scope, &RESULT, &result, out);
}

void anyrank_poisson_plan_destroy(anyrank_poisson_plan *plan) {
    ar_destroy_plan((ar_plan *)plan);
}
