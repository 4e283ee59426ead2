/* The Poisson solver from end to end: plan, start, iterate, report. */
#include "poisson/run.h"

#include "fft/box.h"
#include "mpi/collective.h"
#include "runtime/call.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* Of a node, for aggregation's levels and its vectors, if the coefficient has few values. */
enum { AGGREGATION_BYTES = 26 };

static bool reserve(const ar_poisson *p, anyrank_poisson_method method) {
    const anyrank_poisson_options *o = &p->options;
    const double size = (double)ar_type_bytes(p->type);
    const bool two_grids = method == ANYRANK_POISSON_JACOBI || method == ANYRANK_POISSON_DIRECT,
               aggregates = method == ANYRANK_POISSON_AMG;
    const int grids = (int)ar_max(aggregates  ? 1
                                  : two_grids ? 2
                                              : 3,
                                  o->gradient ? 1 + p->axes : 0);
    /* Blocks hold a copy of each input, and what they give back passes through two more. */
    const int copies = ar_in_slabs(p) ? 0
                                      : ar_present(o->sources) + ar_present(o->initial) + 1 +
                                            (o->gradient ? 2 * p->axes : 0);
    const double nodes = ar_field_nodes(&p->a.subdomain);
    const double levels = method == ANYRANK_POISSON_DIRECT ? ar_direct_bytes(p)
                          : two_grids                      ? 0
                          : aggregates
                              ? nodes * (AGGREGATION_BYTES - p->materials.owns_coefficient * size)
                              : ar_level_bytes(p);
    return ar_reserve(p->ctx, AR_BACKEND, nodes * (grids + copies) * size + levels, "the grid");
}

/* Where the method is not known yet, the first test for room takes the most frugal one. */
static bool build(ar_poisson *p) {
    const anyrank_poisson_method asked =
        p->methods.direct ? ANYRANK_POISSON_DIRECT : p->options.method;
    const bool known = asked != ANYRANK_POISSON_AUTO || !ar_is_nodal(p);
    return reserve(p, known ? asked : ANYRANK_POISSON_AMG) && ar_take_materials(p) &&
           ar_build_for_iteration(p) && (known || reserve(p, p->methods.iteration));
}

typedef struct {
    anyrank_array sources, initial;
} inputs;

static bool take_inputs(const ar_poisson *p, const anyrank_array *sources,
                        const anyrank_array *initial, inputs *in) {
    *in = (inputs){0};
    return (!ar_present(sources) || ar_poisson_redistribute(p, sources, "sources", &in->sources)) &&
           (!ar_present(initial) || ar_poisson_redistribute(p, initial, "initial", &in->initial));
}

static bool require_finite(const ar_poisson *p, const anyrank_array *array, const char *field,
                           bool or_nan, ar_extent *extent) {
    return !ar_present(array) ||
           ar_require_values(p->ctx, array, ar_name(&p->ctx->device, field),
                             (ar_interval){-DBL_MAX, DBL_MAX, or_nan}, "finite", extent);
}

static bool check_inputs(const ar_poisson *p, const inputs *in) {
    ar_extent source = {p->options.source, p->options.source};
    return require_finite(p, &in->sources, "sources", false, &source) &&
           require_finite(p, &in->initial, "initial", p->materials.has_zeros, NULL) &&
           ar_check_drive(p, fmax(source.most, -source.least));
}

/* The table's rows of widths and of gaps. */
static anyrank_array geometry_of(const ar_poisson *p, int axis) {
    const int64_t n = p->a.subdomain.n[axis];
    return p->widths[axis] ? ar_values(ANYRANK_F64, ar_table_row(p->tables[axis], AR_CELL), 2 * n)
                           : (anyrank_array){0};
}

/* Faces come by internal axis, each with that axis's size and spacing. The usual method is
 * stored as 0, as it was when that meant multigrid. */
static bool name_problem(const ar_poisson *p, const inputs *in) {
    static const char *const aspects[] = {"kind", "value", "transfer", "nodes", "spacing"};
    const anyrank_poisson_options *o = &p->options;
    enum { SCALARS = 10, AFTER_FACES = SCALARS + 6 * AR_COUNT(aspects), COUNT = AFTER_FACES + 6 };
    ar_named_setting settings[COUNT] = {
        {"precision", p->type},
        {"method", o->method == ANYRANK_POISSON_AUTO ? 0 : o->method},
        {"coefficient", o->coefficient},
        {"source", o->source},
        {"remove_mean", o->remove_mean},
        {"tolerance", o->tolerance},
        {"iterations", o->iterations >= 0},
        {"omega", o->omega},
        {"max_update", o->max_update},
        {"check_every", (double)o->check_every},
        [AFTER_FACES] = {"centering", o->centering == ANYRANK_CELLS},
        {"shift", o->shift},
        {"effective", o->effective},
        {"axis_coefficient.x", o->axis_coefficient[0]},
        {"axis_coefficient.y", o->axis_coefficient[1]},
        {"axis_coefficient.z", o->axis_coefficient[2]}};
    ar_named_setting *next = settings + SCALARS;
    for (int face = 0; face < 6; face++) {
        const anyrank_face *f = &p->faces[face];
        const int axis = face / 2, last = p->axes - 1;
        const int named = axis == 2 ? last : axis < last ? axis : axis + 1;
        const double values[] = {f->kind, f->value, f->transfer, (double)p->a.subdomain.n[axis],
                                 p->spacing[axis]};
        for (int i = 0; i < AR_COUNT(aspects); i++, next++) {
            const char *name = AR_FACE_NAMES[2 * named + face % 2];
            snprintf(next->name, sizeof next->name, "%s.%s", i < 3 ? name : aspects[i],
                     i < 3 ? aspects[i] : name);
            next->value = values[i];
        }
    }
    const ar_part arrays[] = {{"sources", in->sources},
                              {"initial", in->initial},
                              {"coefficients", p->materials.coefficient_rows[3]},
                              {"fixed", p->materials.fixed_rows},
                              {"shifts", p->materials.shift_rows},
                              {"axis_coefficients.x", p->materials.coefficient_rows[0]},
                              {"axis_coefficients.y", p->materials.coefficient_rows[1]},
                              {"axis_coefficients.z", p->materials.coefficient_rows[2]},
                              {"face_values.0", p->face_arrays[0]},
                              {"face_values.1", p->face_arrays[1]},
                              {"face_values.2", p->face_arrays[2]},
                              {"face_values.3", p->face_arrays[3]},
                              {"face_values.4", p->face_arrays[4]},
                              {"face_values.5", p->face_arrays[5]},
                              {"face_transfers.0", p->transfer_arrays[0]},
                              {"face_transfers.1", p->transfer_arrays[1]},
                              {"face_transfers.2", p->transfer_arrays[2]},
                              {"face_transfers.3", p->transfer_arrays[3]},
                              {"face_transfers.4", p->transfer_arrays[4]},
                              {"face_transfers.5", p->transfer_arrays[5]},
                              {"widths.0", geometry_of(p, 0)},
                              {"widths.1", geometry_of(p, 1)},
                              {"widths.2", geometry_of(p, 2)}};
    return ar_name_problem(
        p->ctx, &(ar_problem){"poisson", settings, COUNT, arrays, AR_COUNT(arrays), NULL});
}

/* On one rank a direct solve needs no ghosts, so u can start in the memory that the caller gets. */
static void *new_solution(const ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    void *given =
        run->depth == 0 && !p->options.effective
            ? ar_allocate_for_caller(&p->ctx->device, p->type, ar_field_items(&p->a.subdomain))
            : NULL;
    return given
               ? given
               : ar_new_field(&p->ctx->device, &p->a.subdomain, run->depth, ar_type_bytes(p->type));
}

bool ar_open_run(ar_poisson_run *run, const anyrank_array *sources) {
    const ar_poisson *p = run->p;
    const int64_t size = ar_type_bytes(p->type);
    const bool by_jacobi = run->method == ANYRANK_POISSON_JACOBI;
    run->source.factor = p->source_factor;
    run->accuracy = (ar_accuracy){.error = NAN};
    run->sweeps = by_jacobi ? ar_jacobi_depth(p, ar_present(sources) || ar_has_face_arrays(p)) : 1;
    run->depth = (int)ar_max(run->sweeps, p->options.gradient ? 2 : 1);
    if (run->method == ANYRANK_POISSON_DIRECT && p->ctx->comm.ranks == 1) run->depth = 0;
    run->u = new_solution(run);
    run->ghosts = ar_plan_ghosts(p, (ar_halo){run->depth, .corners = run->sweeps > 1}, size);
    run->defects = run->method == ANYRANK_POISSON_DIRECT
                       ? ar_new_field(&p->ctx->device, &p->a.subdomain, run->depth, size)
                       : NULL;
    return ar_agree(&p->ctx->comm) &&
           ar_from_rows(p, sources, by_jacobi ? run->sweeps : 0, &run->source.values);
}

static bool solve_open_run(ar_poisson_run *run, const anyrank_array *given_initial) {
    const bool direct = run->method == ANYRANK_POISSON_DIRECT;
    ar_ghosted_array initial;
    if (!run->has_figures && !(ar_from_rows(run->p, direct ? NULL : given_initial, 0, &initial) &&
                               ar_begin_run(run, initial.own)))
        return false;
    return direct                                  ? ar_solve_directly(run)
           : run->method == ANYRANK_POISSON_JACOBI ? ar_solve_by_jacobi(run)
                                                   : ar_solve_by_multigrid(run);
}

bool ar_solve_field(ar_poisson_run *run, const anyrank_array *sources,
                    const anyrank_array *initial) {
    return ar_open_run(run, sources) && solve_open_run(run, initial);
}

void ar_add_outcome(anyrank_outcome *outcome, const anyrank_outcome *earlier) {
    outcome->iterations += earlier->iterations, outcome->seconds += earlier->seconds;
    if (outcome->stop == ANYRANK_STOP_CONVERGED) outcome->stop = earlier->stop;
}

static void solve(ar_poisson *p, const inputs *in, double start, anyrank_poisson_result *result) {
    if (p->options.capacitance && p->ctx->checkpoints.store)
        ar_refuse(&p->ctx->device,
                  "a checkpoint holds one solve, but `capacitance` makes one for each electrode");
    const bool queueing = p->methods.direct && !p->methods.has_unusual_sources &&
                          !ar_present(&in->initial) && ar_can_queue_direct(p);
    if (!ar_agree(&p->ctx->comm) || !(queueing || (check_inputs(p, in) && name_problem(p, in))))
        return;
    ar_poisson_run run = {p, .source.constant = p->options.source, .method = ar_method_of(p)};
    if (!ar_set_up_method(p, run.method)) return;
    ar_compress_coefficient(p);
    if (!ar_open_run(&run, &in->sources) || (queueing && !ar_queue_direct(&run))) return;
    if (queueing && !run.has_figures) {
        if (!check_inputs(p, in)) return;
        p->methods.has_unusual_sources = p->found->first_residual.peak != 0;
    }
    if (!solve_open_run(&run, &in->initial) ||
        (p->options.effective && !ar_measure_dissipation(&run, &p->dissipation)) ||
        (p->options.capacitance && !ar_find_capacitance(&run, &result->capacitance)))
        return;
    /* The caller's rows of a thin grid are several times a rank's block, so they get its room. */
    if (p->methods.box_solver && !p->methods.owner && !ar_in_slabs(p))
        ar_free_box_fields(p->methods.box_solver), ar_pool_trim(&p->ctx->device, 0);
    ar_report_poisson(&run, start, result);
}

void ar_poisson_run_once(ar_poisson *p, anyrank_poisson_result *result) {
    inputs in;
    if (!ar_poisson_lay_out(p) || !take_inputs(p, p->options.sources, p->options.initial, &in))
        return;
    const double start = ar_clock_start(p->ctx);
    if (!build(p)) return;
    if (ar_present(p->options.adjoint) || ar_present(p->options.solution))
        ar_differentiate(p, p->options.solution, p->options.adjoint, start, result);
    else if (p->options.effective == ANYRANK_AS_TENSOR)
        ar_find_tensor(p, start, result);
    else
        solve(p, &in, start, result);
}

bool ar_poisson_set_up(ar_poisson *p) {
    if (p->options.effective || p->options.capacitance)
        return ar_refuse(&p->ctx->device, "a plan takes neither `effective` nor `capacitance`");
    if (!ar_poisson_lay_out(p) || !build(p) ||
        !ar_set_up_method(p, p->methods.direct ? ANYRANK_POISSON_DIRECT : p->methods.iteration))
        return false;
    p->methods.owner = p;
    return ar_agree_now(&p->ctx->comm);
}

void ar_poisson_solve(ar_poisson *p, const anyrank_array *sources, const anyrank_array *initial,
                      anyrank_poisson_result *result) {
    inputs in;
    if (take_inputs(p, sources, initial, &in)) solve(p, &in, ar_clock_start(p->ctx), result);
}
