/* How the grid is cut into a block for each rank. */
#include "poisson/problem.h"

#include "fft/pencils.h"
#include "mpi/collective.h"
#include "multigrid/kernels.h"
#include "poisson/jacobi_kernels.h"

#include <inttypes.h>
#include <string.h>

static bool take_parts(const ar_poisson *p, int parts[3]) {
    ar_device *device = &p->ctx->device;
    const int64_t *given = p->options.decomposition;
    int64_t product = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (given[axis] < 0) return ar_refuse(device, "`decomposition` cannot be negative");
        if (axis >= p->axes && given[axis] > 1)
            return ar_refuse(device, "`decomposition` cuts %c, but the grid is %d-D", "xyz"[axis],
                             p -> axes);
        product = ar_times(product, ar_max(given[axis], 1));
    }
    if (product != p->ctx->comm.ranks)
        return ar_refuse(device, "`decomposition` makes %" PRId64 " blocks, but there %s %d rank%s",
                         product, p->ctx->comm.ranks == 1 ? "is" : "are", p->ctx->comm.ranks,
                         p->ctx->comm.ranks == 1 ? "" : "s");
    parts[2] = 1;
    for (int axis = 0; axis < p->axes; axis++)
        parts[ar_internal_axis(p, axis)] = (int)ar_max(given[axis], 1);
    return true;
}

static void count_units(const ar_poisson *p, int64_t unit, int64_t units[3]) {
    for (int axis = 0; axis < 3; axis++)
        units[axis] = ar_ceil_div(p->a.subdomain.n[axis], unit);
}

static ar_blocks cut_evenly(const ar_poisson *p, const int parts[3], int64_t unit) {
    const ar_subdomain *grid = &p->a.subdomain;
    int64_t units[3];
    count_units(p, unit, units);
    ar_blocks blocks = ar_cut_blocks(&p->ctx->device, units, parts, units[2], 1);
    for (int axis = 0; axis < 3; axis++)
        for (int part = 0; blocks.cuts[axis] && part <= parts[axis]; part++)
            ((int64_t *)blocks.cuts[axis])[part] =
                ar_min(blocks.cuts[axis][part] * unit, grid->n[axis]);
    memcpy(blocks.periodic, grid->periodic, sizeof blocks.periodic);
    return blocks;
}

static bool rows_will_do(const ar_poisson *p, int64_t unit) {
    bool aligned = p->layout.starts;
    for (int rank = 0; aligned && rank < p->ctx->comm.ranks; rank++)
        aligned =
            p->layout.starts[rank] % unit == 0 || p->layout.starts[rank] == p->a.subdomain.n[2];
    return aligned;
}

/* The deepest ghosts that the method may want. */
static int margin_for(const ar_poisson *p) {
    if (p->options.method == ANYRANK_POISSON_JACOBI)
        return p->axes == 2 ? AR_MOST_SWEEPS_2D : AR_MOST_SWEEPS_3D;
    return ar_fused_depth(p->axes == 2, ar_is_nodal(p));
}

bool ar_poisson_decompose(ar_poisson *p, int64_t unit) {
    const int ranks = p->ctx->comm.ranks;
    const int64_t *given = p->options.decomposition;
    int parts[3] = {1, 1, ranks};
    int64_t units[3];
    count_units(p, unit, units);
    p->layout.slabs = cut_evenly(p, parts, 1);
    p->layout.slabs.cuts[2] = p->layout.starts;
    const bool is_free = !given[0] && !given[1] && !given[2];
    if (is_free && p->methods.direct && !ar_failed(&p->ctx->device))
        ar_parts_for_pencils(&p->layout.slabs, parts);
    else if (is_free)
        ar_choose_parts(units, p->a.subdomain.periodic, ranks, parts);
    else if (given[0] != ANYRANK_SLABS)
        take_parts(p, parts);
    p->layout.blocks =
        parts[2] == ranks && rows_will_do(p, unit) ? p->layout.slabs : cut_evenly(p, parts, unit);
    if (!ar_agree(&p->ctx->comm)) return false;
    p->layout.margin = unit > 1 ? 2 : margin_for(p);
    p->a.subdomain = ar_subdomain_of(&p->layout.blocks, p->ctx->comm.rank, p->layout.margin);
    return true;
}
