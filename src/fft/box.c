/* Ranks hold whole segments of the last axis, and transform their own planes. Only the separators
 * between segments change hands, so that each rank can solve for its share of the modes. */
#include "fft/box.h"

#include "mpi/collective.h"

#include <string.h>

static void describe_chains(ar_box_solver *s, const ar_box_problem *p) {
    const ar_axis_ends *last = &p->ends[2];
    ar_chains *c = &s->chains;
    *c = (ar_chains){.row = p->ends[0].n,
                     .modes = p->ends[0].n * p->ends[1].n,
                     .eigenvalues = {s->forward[0].eigenvalues, s->forward[1].eigenvalues},
                     .edges = {p->edges[0], p->edges[1], p->edges[2]},
                     .shift = p->shift,
                     .edge_count = last->n - !last->periodic,
                     .periodic = last->periodic};
    c->segment_count = ar_ceil_div(c->edge_count, AR_SEGMENT_EDGES);
    for (int end = 0; end < 2; end++) {
        const bool cell = last->cells && !last->periodic;
        c->end_widths[end] = cell ? 1 : last->fixed[end] ? 0 : 0.5;
        c->end_ties[end] = cell && last->fixed[end] ? 2 * p->edges[2] : 0;
    }
}

/* A box of this size, cut along one axis into a part for each rank. Cuts fall on whole units. */
static ar_blocks cut_along(ar_comm *comm, const int64_t size[3], int axis, int64_t units,
                           int64_t unit) {
    ar_blocks blocks = {{1, 1, 1}, {0}, {0}};
    blocks.parts[axis] = comm->ranks;
    for (int i = 0; i < 3; i++) {
        int64_t *cuts = ar_zeroed(comm->device, AR_HOST, blocks.parts[i] + 1, sizeof *cuts);
        for (int part = 1; cuts && part <= blocks.parts[i]; part++) {
            const int64_t first = i == axis ? ar_share(units, part - 1, comm->ranks).end : units;
            cuts[part] = first < units ? first * unit : size[i];
        }
        blocks.cuts[i] = cuts;
    }
    return blocks;
}

static ar_storage own_storage(const ar_comm *comm, const ar_blocks *blocks) {
    return ar_storage_of(ar_block_of(blocks, comm->rank));
}

static void plan_exchanges(ar_box_solver *s, const ar_box_problem *p, const ar_blocks *blocks,
                           ar_storage storage) {
    ar_comm *comm = s->comm;
    ar_chains *c = &s->chains;
    const int64_t grid[] = {p->ends[0].n, p->ends[1].n, p->ends[2].n},
                  ends[] = {c->modes, 2, c->segment_count};
    const int64_t size = ar_type_bytes(s->type);
    const ar_blocks slabs = cut_along(comm, grid, 2, c->segment_count, AR_SEGMENT_EDGES);
    const ar_blocks segments = cut_along(comm, ends, 2, c->segment_count, 1),
                    modes = cut_along(comm, ends, 0, c->modes, 1);
    if (ar_failed(comm->device)) return;
    const ar_box own = ar_block_of(&segments, comm->rank),
                 own_modes = ar_block_of(&modes, comm->rank);
    s->planes = ar_length(ar_block_of(&slabs, comm->rank).along[2]);
    c->first_segment = own.along[2].begin, s->own_segments = ar_length(own.along[2]);
    c->first_mode = own_modes.along[0].begin, c->own_modes = ar_length(own_modes.along[0]);
    c->by_modes = c->by_segments =
        ar_allocate(comm->device, AR_BACKEND, ar_box_nodes(own), sizeof(double));
    if (comm->ranks == 1) return;
    c->by_modes = ar_allocate(comm->device, AR_BACKEND, ar_box_nodes(own_modes), sizeof(double));
    s->to_modes = ar_plan_move(comm, &segments, own_storage(comm, &segments), &modes,
                               own_storage(comm, &modes), sizeof(double));
    s->from_modes = ar_plan_move(comm, &modes, own_storage(comm, &modes), &segments,
                                 own_storage(comm, &segments), sizeof(double));
    if (slabs.cuts[2] && blocks->parts[2] == comm->ranks &&
        !memcmp(blocks->cuts[2], slabs.cuts[2], (comm->ranks + 1) * sizeof(int64_t)))
        return;
    s->slab = ar_allocate(comm->device, AR_BACKEND, s->planes * c->modes, size);
    s->to_slab = ar_plan_move(comm, blocks, storage, &slabs, own_storage(comm, &slabs), size);
    s->from_slab = ar_plan_move(comm, &slabs, own_storage(comm, &slabs), blocks, storage, size);
}

bool ar_plan_box_solver(ar_box_solver *s, ar_comm *comm, anyrank_type type, const ar_box_problem *p,
                        const ar_blocks *blocks, ar_storage storage) {
    *s = (ar_box_solver){.comm = comm, .type = type};
    for (int axis = 0; axis < 2; axis++)
        if (p->ends[axis].n > 1)
            ar_plan_line_transforms(comm->device, type, p->ends[axis], &s->forward[axis],
                                    &s->inverse[axis]);
    describe_chains(s, p);
    plan_exchanges(s, p, blocks, storage);
    return ar_agree(comm);
}

static void transform(const ar_box_solver *s, const ar_line_transform *t, int axis) {
    if (!t->stores) return;
    const ar_lines lines = {*t, s->chains.field, s->planes * s->chains.modes / t->ends.n,
                            axis ? s->chains.row : 1};
    AR_KERNELS(transform, s->comm->device, s->type)->transform_lines(s->comm->device, &lines);
}

void ar_solve_box(ar_box_solver *s, void *field) {
    ar_device *device = s->comm->device;
    const ar_transform_kernels *kernels = AR_KERNELS(transform, device, s->type);
    ar_chains *c = &s->chains;
    c->field = s->slab ? s->slab : field;
    ar_exchange_run(s->comm, &s->to_slab, field, s->slab);
    transform(s, &s->forward[0], 0), transform(s, &s->forward[1], 1);
    kernels->condense_segment(device, c, s->own_segments * c->modes);
    ar_exchange_run(s->comm, &s->to_modes, c->by_segments, c->by_modes);
    kernels->solve_separators(device, c, c->own_modes);
    ar_exchange_run(s->comm, &s->from_modes, c->by_modes, c->by_segments);
    kernels->fill_segment(device, c, s->own_segments * c->modes);
    transform(s, &s->inverse[1], 1), transform(s, &s->inverse[0], 0);
    ar_exchange_run(s->comm, &s->from_slab, s->slab, field);
}
