/* The effective coefficient: that of the uniform material which would carry the same flux between
 * two opposite faces. Each direction has other faces, and so an operator of its own. */
#include "poisson/run.h"

#include "mpi/collective.h"
#include "runtime/options.h"

#include <math.h>
#include <string.h>

static bool check(const ar_poisson *p) {
    const anyrank_poisson_options *o = &p->options;
    ar_device *device = &p->ctx->device;
    bool has_faces = false;
    for (int i = 0; i < 6; i++)
        has_faces |= o->faces[i].kind != ANYRANK_FACE_FIXED || o->faces[i].value != 0 ||
                     ar_present(o->face_values[i]) || ar_present(o->face_transfers[i]);
    if (has_faces)
        return ar_refuse(device, "`effective` sets every face itself, so none may be given");
    const char *extra = o->source != 0 || ar_present(o->sources) ? "source"
                        : o->shift != 0 || ar_present(o->shifts) ? "shift"
                        : ar_present(o->fixed)                   ? "fixed"
                        : ar_present(o->electrodes)              ? "electrodes"
                                                                 : NULL;
    if (extra)
        return ar_refuse(device,
                         "`effective` is a property of the coefficient alone, so it takes no %s",
                         ar_name(device, extra));
    if (o->effective == ANYRANK_AS_TENSOR && (ar_present(o->initial) || p->ctx->checkpoints.store))
        return ar_refuse(device, "`effective` tensor makes a solve for each axis, so it takes no "
                                 "`initial` and no checkpoint");
    return (unsigned)o->effective <= ANYRANK_AS_TENSOR ||
           ar_refuse(device, "`effective` has the unknown value %d", o->effective);
}

/* `directions` is a sum of the grid's own axes. */
static bool find_directions(const ar_poisson *given, int *directions, int *axes) {
    ar_poisson p = *given;
    ar_device *device = &p.ctx->device;
    check(&p);
    if (!ar_agree(&p.ctx->comm)) return false;
    if (p.options.effective == ANYRANK_AS_TENSOR) return true;
    if (!ar_poisson_lay_out(&p)) return false;
    const int present = (1 << (*axes = p.axes)) - 1;
    *directions = p.options.effective & ANYRANK_ALONG_ALL ? present : p.options.effective;
    if (*directions & ~present)
        return ar_refuse(device, "`effective` names an axis that a %d-D grid does not have",
                         p.axes);
    return !(*directions & (*directions - 1)) || !p.ctx->checkpoints.store ||
           ar_refuse(device,
                     "a checkpoint holds one solve, so give `effective` one axis at a time");
}

/* With one conducting phase, from `effective`. */
static bool find_tortuosity(const ar_poisson *p, anyrank_poisson_result *r) {
    const ar_extent phase = p->materials.positive_coefficients;
    if (phase.least != phase.most) return true;
    double conducting = p->connectivity.live_cells;
    if (p->materials.has_zeros &&
        p->options.centering == ANYRANK_NODES) { /* fixed nodes are live */
        p->steps->conducting_volume(&p->ctx->device, &(ar_field_step){AR_TALLIED(p)});
        if (!ar_read_tally(p, &conducting, NULL)) return false;
    }
    r->share = conducting / p->cells;
    for (int axis = 0; axis < p->axes; axis++)
        r->tortuosity[axis] = r->share * phase.most / r->effective[axis];
    return true;
}

/* Between 1 and 0 the dissipation equals the flux, but its error is of second order in u's. */
static bool measure(const ar_poisson *p, int axis, anyrank_poisson_result *r) {
    const double spacing = p->options.spacing[axis];
    const double length =
        (double)(p->options.nodes[axis] - (p->options.centering == ANYRANK_NODES)) * spacing;
    r->effective[axis] = p->materials.has_zeros && !p->connectivity.crossed
                             ? 0
                             : p->dissipation / p->source_factor * length * length / p->cells;
    return find_tortuosity(p, r);
}

static void find_tensor(ar_poisson *p, anyrank_poisson_result *result) {
    ar_poisson_run_once(p, result);
    if (!ar_agree(&p->ctx->comm)) return;
    for (int axis = 0; axis < p->axes; axis++)
        result->effective[axis] =
            ((const double *)result->effective_tensor.data)[axis * (p->axes + 1L)];
    find_tortuosity(p, result);
}

/* The result has the last direction's field, and the work and the worst outcome of all. */
void ar_find_effective(ar_poisson *given, anyrank_poisson_result *result) {
    ar_device *device = &given->ctx->device;
    int directions = 0, axes = 0;
    if (!find_directions(given, &directions, &axes)) return;
    if (given->options.effective == ANYRANK_AS_TENSOR) find_tensor(given, result);
    const ar_scope scope = ar_scope_begin(device);
    for (int axis = 0; axis < axes; axis++) {
        if (!(directions >> axis & 1)) continue;
        ar_scope_end(device, scope);
        ar_poisson p = *given;
        for (int face = 0; face < 2 * axes; face++)
            p.options.faces[face] =
                (anyrank_face){face / 2 == axis ? ANYRANK_FACE_FIXED : ANYRANK_FACE_FLUX,
                               .value = face == 2 * axis};
        const anyrank_poisson_result before = *result;
        ar_poisson_run_once(&p, result);
        if (!ar_agree(&p.ctx->comm)) return;
        if (ar_present(&before.u)) {
            memcpy(result->effective, before.effective, sizeof before.effective);
            ar_add_outcome(&result->outcome, &before.outcome);
        }
        if (!measure(&p, axis, result)) return;
    }
}
