/* Stretched grids. An axis's spacing is the mean of its widths, and the tables count in that. */
#include "poisson/problem.h"

#include "mpi/collective.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* Its square is the contrast that it gives the conductances. */
static const double MOST_STRETCH = 1e9;
static const char *const FIELDS[] = {"widths[0]", "widths[1]", "widths[2]"};

/* How many more nodes than widths an axis has. */
static int extra_node(const anyrank_poisson_options *o, int axis) {
    return o->centering == ANYRANK_NODES && o->faces[2L * axis].kind != ANYRANK_FACE_PERIODIC;
}

static bool fetch(const ar_poisson *p, int axis, anyrank_array *list) {
    anyrank_context *ctx = p->ctx;
    const anyrank_array *given = p->options.widths[axis];
    const char *name = ar_name(&ctx->device, FIELDS[axis]);
    if (ar_require_dense_real(ctx, given, name) && given->shape[0] > 1 && ar_row_items(given) > 1)
        ar_refuse(&ctx->device, "%s must be one row or one column, but has shape %s", name,
                  ar_shape_text(given).text);
    anyrank_array whole;
    if (!ar_agree(&ctx->comm) || !ar_replicate(ctx, given, name, ANYRANK_F64, &whole)) return false;
    whole.first_row = 0;
    if (!ar_require_values(ctx, &whole, name, (ar_interval){DBL_MIN, DBL_MAX, false},
                           "positive and finite", NULL))
        return false;
    *list = ar_host_array(&ctx->device, ANYRANK_F64, whole.shape[0] * ar_row_items(&whole), 0);
    if (list->data)
        ar_fetch(&ctx->device, list->data, whole.data, list->rows * (int64_t)sizeof(double));
    return ar_agree(&ctx->comm);
}

bool ar_fetch_widths(ar_poisson *p, bool has_array, anyrank_array given[3]) {
    anyrank_poisson_options *o = &p->options;
    const bool sets_size = !has_array && o->nodes[0] == 0;
    for (int axis = 0; axis < 3; axis++) {
        given[axis] = (anyrank_array){0};
        if (!ar_present(o->widths[axis])) continue;
        if (!fetch(p, axis, &given[axis])) return false;
        if (sets_size) o->nodes[axis] = given[axis].rows + extra_node(o, axis);
    }
    return true;
}

bool ar_take_widths(ar_poisson *p, const anyrank_array given[3]) {
    ar_device *device = &p->ctx->device;
    anyrank_poisson_options *o = &p->options;
    p->stretch = 1;
    for (int axis = 0; axis < 3; axis++) {
        double *widths = given[axis].data, least = INFINITY, most = 0, mean = 0;
        const char *name = ar_name(device, FIELDS[axis]);
        const int64_t count = given[axis].rows, wanted = o->nodes[axis] - extra_node(o, axis);
        if (!widths) continue;
        if (axis >= p->axes)
            return ar_refuse(device, "%s is given, but the grid is %d-D", name, p->axes);
        if (count != wanted)
            return ar_refuse(
                device, "%s has %" PRId64 " numbers, but the grid has %" PRId64 " %s along %c",
                name, count, wanted,
                o->centering == ANYRANK_CELLS ? "cells" : "gaps between its nodes", "xyz"[axis]);
        for (int64_t i = 0; i < count; i++)
            least = fmin(least, widths[i]), most = fmax(most, widths[i]),
            mean += widths[i] / (double)count;
        if (most > MOST_STRETCH * least)
            return ar_refuse(device,
                             "%s runs from %g to %g, beyond the limit of 1e9 on their ratio", name,
                             least, most);
        o->spacing[axis] = least == most ? most : mean;
        for (int64_t i = 0; i < count; i++)
            widths[i] /= o->spacing[axis];
        p->widths[ar_internal_axis(p, axis)] = least == most ? NULL : widths;
        p->stretch = fmax(p->stretch, most / least);
    }
    return true;
}

anyrank_array ar_list_widths(const ar_poisson *p, int axis) {
    const double *widths = axis < p->axes ? p->widths[ar_internal_axis(p, axis)] : NULL;
    if (!widths) return (anyrank_array){0};
    const int64_t count = p->options.nodes[axis] - extra_node(&p->options, axis);
    const anyrank_array list = ar_host_array(&p->ctx->device, ANYRANK_F64, count, 0);
    for (int64_t i = 0; list.data && i < count; i++)
        ((double *)list.data)[i] = widths[i] * p->options.spacing[axis];
    return list;
}

/* Of cells, the gaps are means of widths; of nodes, the widths are means of gaps. */
void ar_tabulate_widths(const ar_poisson *p, int axis) {
    double *table = p->tables[axis].rows;
    const int64_t n = p->tables[axis].length;
    const bool cells = p->options.centering == ANYRANK_CELLS,
               walled = n > 1 && !p->a.subdomain.periodic[axis];
    const double *given = p->widths[axis];
    for (int64_t i = 0; i < n; i++) {
        const int64_t before = (i ? i : n) - 1, after = i + 1 < n ? i + 1 : 0;
        const bool first = walled && i == 0, last = walled && i == n - 1;
        const double own = !given || (last && !cells) ? 1 : given[i];
        table[AR_GAP * n + i] = given && cells ? (own + given[after]) / 2 : own;
        table[AR_WIDTH * n + i] = table[AR_CELL * n + i] = cells ? own
                                                                 : ((first   ? 0
                                                                     : given ? given[before]
                                                                             : 1) +
                                                                    (last ? 0 : own)) /
                                                                       2;
    }
}
