/* The steps from which the methods are written. */
#include "krylov/solver.h"

#include "base/array_kernels.h"

ar_dot_request ar_request_dots(const ar_krylov_solver *k, int wanted, const void *partner) {
    const bool weighted = wanted & (AR_SQUARES | AR_WEIGHTED_PRODUCT);
    return (ar_dot_request){.dots = wanted ? k->dots : NULL,
                            .squares = wanted & AR_SQUARES,
                            .product = wanted & (AR_PLAIN_PRODUCT | AR_WEIGHTED_PRODUCT),
                            .weighted_product = wanted & AR_WEIGHTED_PRODUCT,
                            .partner = partner,
                            .weights = weighted ? k->system->weights : NULL,
                            .weight_scale = k->system->weight_scale,
                            .halted = &k->vectors.scalars->halted};
}

static ar_krylov_stage *last_stage(ar_recorded_iteration *recording) {
    return &recording->stages[recording->count - 1];
}

static bool record(const ar_krylov_solver *k, ar_krylov_stage stage) {
    if (!k->recording) return false;
    k->recording->stages[k->recording->count++] = stage;
    return true;
}

void ar_queue_product(const ar_krylov_solver *k, const void *in, void *out,
                      ar_dot_request request) {
    if (!record(k, (ar_krylov_stage){.in = in, .out = out, .request = request}))
        k->system->a.apply(k->system->self, in, out, request);
}

void ar_queue_vector_step(const ar_krylov_solver *k, ar_vector_step step, int wanted_dots) {
    ar_dot_request request = ar_request_dots(k, wanted_dots, NULL);
    if (step == AR_UPDATE_X) request.halted = NULL;
    if (!record(k, (ar_krylov_stage){step, .request = request}))
        k->kernels->vector_step(&k->ctx->device, step, &k->vectors, &request);
}

static bool queue_scalar_steps(const ar_krylov_solver *const *members, int count,
                               ar_scalar_step step) {
    const ar_krylov_solver *first = members[0];
    ar_device *device = &first->ctx->device;
    const anyrank_array *x = &first->system->x;
    for (int i = 0; i < count && x->shape[0] * ar_row_items(x) > AR_UNCARRIED_TERMS; i++)
        AR_KERNELS(array, device, x->type)->carry(device, members[i]->dots->sums, AR_DOTS);
    if (!ar_queue_reduction(&first->ctx->comm, first->sums)) return false;
    for (const ar_krylov_solver *const *k = members; k < members + count; k++)
        first->kernels->scalar_step(device, step, (*k)->vectors.scalars,
                                    (const ar_dots *)first->sums->total + (*k)->place, (*k)->dots);
    return true;
}

bool ar_queue_scalar_step(const ar_krylov_solver *k, ar_scalar_step step) {
    if (!k->recording || !k->recording->count) return queue_scalar_steps(&k, 1, step);
    last_stage(k->recording)->scalar_step = step;
    last_stage(k->recording)->has_scalar_step = true;
    return true;
}

static void add_dots(const ar_krylov_solver *k, const void *vector, ar_dot_request request) {
    if (request.dots)
        k->kernels->combine(&k->ctx->device, k->vectors.count,
                            &(ar_combination){.terms = {vector}, .factors = {1}}, &request);
}

void ar_precondition(const ar_krylov_solver *k, const void *in, void *out, ar_dot_request request) {
    const ar_preconditioner *m = &k->system->m;
    if (!m->apply) {
        k->kernels->combine(&k->ctx->device, k->vectors.count,
                            &(ar_combination){out, {in}, {1}, m->inverse_diagonal}, &request);
    } else if (!record(k, (ar_krylov_stage){.in = in, out, request, .preconditions = true})) {
        m->apply(k->system->self, in, out);
        add_dots(k, out, request);
    }
}

static void queue_stage(const ar_krylov_solver *k, const ar_krylov_stage *stage) {
    if (stage->preconditions)
        ar_precondition(k, stage->in, stage->out, stage->request);
    else if (stage->in)
        ar_queue_product(k, stage->in, stage->out, stage->request);
    else
        k->kernels->vector_step(&k->ctx->device, stage->vector_step, &k->vectors, &stage->request);
}

/* Sums are exact, so dot products that follow an operator equal those that it would add up. The
 * last few of a large group go through it sooner one at a time. */
static void queue_stages(const ar_solver_group *group, const ar_recorded_iteration *lists, int at) {
    const ar_krylov_system *s = group->members[0]->system;
    const ar_krylov_stage *first = &lists->stages[at];
    void (*const apply)(void *, const ar_vector_group *) =
        first->preconditions ? s->m.apply_to_group : s->a.apply_to_group;
    const bool shared = first->in && apply && 3L * group->count > group->members[0]->companions;
    ar_vector_group vectors = {0};
    for (int i = 0; i < group->count; i++)
        vectors.in[i] = lists[i].stages[at].in, vectors.out[i] = lists[i].stages[at].out;
    if (shared) apply(s->self, &vectors);
    for (int i = 0; i < group->count; i++)
        if (shared)
            add_dots(group->members[i], vectors.out[i], lists[i].stages[at].request);
        else
            queue_stage(group->members[i], &lists[i].stages[at]);
}

bool ar_queue_together(const ar_solver_group *group, bool (*queue)(ar_krylov_solver *)) {
    if (group->count == 1) return queue(group->members[0]);
    ar_recorded_iteration lists[AR_GROUP_SIZE] = {0};
    for (int i = 0; i < group->count; i++) {
        group->members[i]->recording = &lists[i];
        const bool recorded = queue(group->members[i]);
        group->members[i]->recording = NULL;
        if (!recorded) return false;
    }
    for (int at = 0; at < lists->count; at++) {
        queue_stages(group, lists, at);
        if (lists->stages[at].has_scalar_step &&
            !queue_scalar_steps((const ar_krylov_solver *const *)group->members, group->count,
                                lists->stages[at].scalar_step))
            return false;
    }
    return true;
}
