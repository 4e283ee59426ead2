/* A matrix and its preconditioner as the Krylov methods see them. */
#include "solve/system.h"

#include "mpi/collective.h"
#include "runtime/migrations.h"

enum { USUAL_RESTART = 30 };

static const anyrank_solve_method PUBLIC_NAMES[] = {[AR_CG] = ANYRANK_SOLVE_CG,
                                                    [AR_BICGSTAB] = ANYRANK_SOLVE_BICGSTAB,
                                                    [AR_MINRES] = ANYRANK_SOLVE_MINRES,
                                                    [AR_GMRES] = ANYRANK_SOLVE_GMRES};

static ar_system *system_of(void *run) {
    return ((ar_solve_run *)run)->system;
}

static void *new_vector(void *run) {
    return ar_new_vector(system_of(run));
}

static void apply(void *run, const void *in, void *out, ar_dot_request request) {
    ar_multiply(&system_of(run)->a,
                (ar_row_pass){AR_MULTIPLY, .x = in, .out = out, .request = request});
}

static bool residual(void *run, void *x, void *r, ar_dot_request request) {
    ar_find_residual(run, x, r, request);
    return true;
}

static bool repeat_iteration(void *run, const ar_krylov_vectors *vectors,
                             const ar_recorded_iteration *iteration, int64_t turns) {
    const ar_system *s = system_of(run);
    const ar_matrix_kernels *kernels = AR_KERNELS_OF(matrix, &s->a);
    return s->ctx->comm.ranks == 1 && kernels->repeat_iteration &&
           kernels->repeat_iteration(&s->ctx->device, &s->a.sliced, vectors, iteration, turns);
}

static void cycle(void *run, const void *in, void *out) {
    ar_amg_cycle(system_of(run)->amg, in, out);
}

static void apply_to_group(void *run, const ar_vector_group *vectors) {
    ar_multiply_group(system_of(run), vectors);
}

static void cycle_group(void *run, const ar_vector_group *vectors) {
    ar_cycle_group(system_of(run), vectors);
}

static ar_preconditioner preconditioner_of(const ar_solve_run *run) {
    const ar_system *s = run->system;
    if (run->preconditioner == ANYRANK_PRECONDITIONER_AMG)
        return (ar_preconditioner){.apply = cycle, .apply_to_group = cycle_group};
    if (run->preconditioner == ANYRANK_PRECONDITIONER_JACOBI)
        return (ar_preconditioner){.inverse_diagonal = s->inverse_diagonal};
    void *ones = ar_new_vector(s);
    if (ones)
        ar_combine(s, (ar_combination){ones, .factors = {ar_has_negative_diagonal(s) ? -1 : 1}},
                   (ar_dot_request){0});
    return (ar_preconditioner){.inverse_diagonal = ones};
}

static ar_krylov_method successor_of_cg(const ar_solve_run *run) {
    if (run->system->options.method != ANYRANK_SOLVE_AUTO) return AR_CG;
    return ar_may_take_minres(run->preconditioner) ? AR_MINRES : AR_BICGSTAB;
}

static bool describe(ar_solve_run *run, ar_krylov_system *system) {
    ar_system *s = run->system;
    const anyrank_array x = ar_vector_array(s, run->x);
    run->started |= ar_will_resume(s->ctx);
    if (!ar_migrate_matrix_checkpoint(run->monitor, x, ar_checkpoint_mapping(s))) return false;
    ar_free(&s->ctx->device, run->work);
    *system = (ar_krylov_system){
        .self = run,
        .monitor = run->monitor,
        .a = {new_vector, apply, residual, NULL, repeat_iteration,
              ar_shares_products(s) ? apply_to_group : NULL},
        .m = preconditioner_of(run),
        .x = x,
        .count = x.rows,
        .mapping = ar_checkpoint_mapping(s),
        .scale = run->scale,
        .reference = run->reference,
        .weights = run->weights,
        .weight_scale = run->weight_scale,
        .weighted_reference = run->weighted_reference,
        .successor = successor_of_cg(run),
        .restart = ar_min(s->options.restart ? s->options.restart : USUAL_RESTART, s->order),
        .negative = ar_has_negative_diagonal(s),
        .continues = run->started,
        .keep_best = true,
        .most_idle_restarts = run->refining ? 1 : 4,
        .work = ar_product_work(s),
        .is_dispensable = run->rides_along,
        .queued = s->options.check_every};
    while (PUBLIC_NAMES[system->method] != run->method)
        system->method++;
    return true;
}

static bool solve_together(ar_solve_run *runs, int count) {
    ar_system *s = runs->system;
    ar_krylov_system systems[AR_GROUP_SIZE];
    for (int i = 0; i < count; i++)
        if (!describe(&runs[i], &systems[i])) return false;
    if (count > 1) ar_widen_operators(s, count, runs->preconditioner == ANYRANK_PRECONDITIONER_AMG);
    const bool solved = ar_krylov_solve(systems, count);
    if (count > 1) ar_free_wide_operators(s);
    if (!solved) return false;
    for (int i = 0; i < count; i++) {
        runs[i].started = true;
        runs[i].method = PUBLIC_NAMES[systems[i].method];
        runs[i].residual = systems[i].residual;
        runs[i].measure = systems[i].measure;
        runs[i].inverse_trace = systems[i].inverse_trace;
        runs[i].work = ar_new_vector(s);
    }
    return ar_agree(&s->ctx->comm);
}

/* A CG that has broken down may have left its run with another method than its neighbours'. */
bool ar_solve_matrix_by_krylov(const ar_run_group *group) {
    for (ar_solve_run *run = group->begin; run < group->end;) {
        const bool shares = ar_gains_in_a_group(run);
        int count = 1;
        while (shares && run + count < group->end && run[count].method == run->method)
            count++;
        if (!solve_together(run, count)) return false;
        run += count;
    }
    return true;
}
