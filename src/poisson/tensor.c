/* The effective tensor of a periodic material. For each axis, u is that coordinate plus a periodic
 * field. An entry is the energy product of two such solutions, whose error is of second order in
 * theirs; a flux's would be of first order in the strongest phase's, however weak the whole is. */
#include "poisson/run.h"

#include "mpi/collective.h"

#include <string.h>

static ar_cell_problem task_of(const ar_poisson *p, int first, int second) {
    ar_cell_problem task = {AR_OVER(p),
                            .axes = {ar_internal_axis(p, first), ar_internal_axis(p, second)},
                            .source_factor = p->source_factor};
    memcpy(task.spacing, p->spacing, sizeof task.spacing);
    return task;
}

static bool solve_along(ar_poisson_run *run, int axis) {
    const ar_poisson *p = run->p;
    ar_device *device = &p->ctx->device;
    ar_cell_problem task = task_of(p, axis, axis);
    task.fields[0] = ar_new_field(device, &p->a.subdomain, 0, ar_type_bytes(p->type));
    AR_KERNELS(poisson, device, p->type)->cell_source(device, &task);
    anyrank_array source = ar_field_array(p, p->type, task.fields[0]);
    if (!ar_agree(&p->ctx->comm) || !ar_to_rows(p, &source) || !ar_solve_field(run, &source, NULL))
        return false;
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
    if (source.data != task.fields[0])
        ar_free(device, task.fields[0]), ar_free(device, source.data);
    if (axis + 1 < p->axes) ar_free(device, run->source.values.own);
    return true;
}

static bool find_entry(const ar_poisson *p, const ar_poisson_run *runs, int i, int j,
                       double *entry) {
    ar_cell_problem task = task_of(p, i, j);
    task.fields[0] = runs[i].u, task.fields[1] = runs[j].u;
    task.sum = &ar_clear_tallies(p, &p->tallies->single, 1)->sum;
    AR_KERNELS(poisson, &p->ctx->device, p->type)->cell_energy(&p->ctx->device, &task);
    if (!ar_read_tally(p, entry, NULL)) return false;
    *entry /= p->cells * p->source_factor;
    return true;
}

void ar_find_tensor(ar_poisson *p, double start, anyrank_poisson_result *result) {
    const int axes = p->axes;
    ar_poisson_run runs[3], *last = &runs[axes - 1];
    result->effective_tensor = ar_host_array(&p->ctx->device, ANYRANK_F64, axes, axes);
    double *tensor = result->effective_tensor.data;
    if (!ar_agree(&p->ctx->comm) || !ar_set_up_method(p, ar_method_of(p))) return;
    ar_compress_coefficient(p);
    for (int i = 0; i < axes; i++) {
        runs[i] = (ar_poisson_run){p, .method = ar_method_of(p)};
        if (!solve_along(&runs[i], i)) return;
        if (i > 0) ar_add_outcome(&runs[i].monitor.outcome, &runs[i - 1].monitor.outcome);
        for (int j = 0; j <= i; j++) {
            if (!find_entry(p, runs, i, j, &tensor[i * axes + j])) return;
            tensor[j * axes + i] = tensor[i * axes + j];
        }
    }
    ar_report_poisson(last, start, result);
}
