/* Transforms along axes 0 and 1, tridiagonal systems along axis 2, and the way back. Between these
 * stages the field is transposed as fft/pencils.h has chosen. Of the tridiagonal systems only the
 * separators between segments change hands. */
#include "fft/box.h"

#include "mpi/collective.h"

#include <math.h>

/* A longer chain of segments is solved in groups. */
enum { LONGEST_PLAIN_CHAIN = 256 };

static int64_t edge_count(const ar_box_problem *p) {
    return p->ends[2].n - !p->ends[2].periodic;
}

static int64_t segment_count(const ar_box_problem *p) {
    return ar_ceil_div(edge_count(p), AR_SEGMENT_EDGES);
}

/* The chains of the modes in a box's planes. */
static ar_chains chains_in(const ar_box_solver *s, const ar_box_problem *p, ar_box box) {
    const ar_axis_ends *last = &p->ends[2];
    ar_chains c = {.row = ar_length(box.along[0]),
                   .modes = ar_length(box.along[0]) * ar_length(box.along[1]),
                   .edges = {p->edges[0], p->edges[1], p->edges[2]},
                   .shift = p->shift,
                   .edge_count = edge_count(p),
                   .segment_count = segment_count(p),
                   .periodic = last->periodic,
                   .links = p->links,
                   .widths = p->widths,
                   .first_segment = box.along[2].begin / 2};
    for (int axis = 0; axis < 2; axis++)
        if (s->forward[axis].eigenvalues)
            c.eigenvalues[axis] = s->forward[axis].eigenvalues + box.along[axis].begin;
    for (int end = 0; end < 2; end++) {
        const bool cell = last->cells && !last->periodic;
        c.end_widths[end] = cell ? 1 : last->fixed[end] ? 0 : 0.5;
        c.end_ties[end] = cell && last->fixed[end] ? 2 * p->edges[2] : 0;
        if (p->links) c.end_widths[end] = p->end_widths[end], c.end_ties[end] = p->end_ties[end];
    }
    return c;
}

/* No two moves run at once, so they give up their buffers for one that they share. */
static void plan_moves(ar_comm *comm, ar_box_stage *stage, const ar_blocks *from, ar_storage source,
                       const ar_blocks *to, int64_t size) {
    const ar_storage target = ar_storage_of(stage->own);
    stage->field = ar_allocate(comm->device, AR_BACKEND, ar_box_nodes(stage->own), size);
    stage->there = ar_plan_move(comm, from, source, to, target, size);
    ar_free(comm->device, stage->there.buffer);
    stage->back = ar_plan_move(comm, to, target, from, source, size);
    ar_free(comm->device, stage->back.buffer);
}

static void share_buffer(ar_box_solver *s) {
    ar_box_stage *const all[] = {&s->stages[0], &s->stages[1], &s->stages[2], &s->whole_chains};
    int64_t bytes = 0;
    for (int i = 0; i < AR_COUNT(all); i++)
        bytes = ar_max(bytes, ar_max(all[i]->there.buffer_bytes, all[i]->back.buffer_bytes));
    char *buffer = bytes ? ar_allocate(s->comm->device, AR_BACKEND, bytes, 1) : NULL;
    for (int i = 0; i < AR_COUNT(all); i++)
        all[i]->there.buffer = all[i]->back.buffer = buffer;
}

static void plan_groups(ar_device *device, ar_chains *c) {
    if (c->segment_count <= LONGEST_PLAIN_CHAIN) return;
    c->group_size = (int64_t)sqrt((double)c->segment_count);
    c->group_count = ar_ceil_div(c->segment_count, c->group_size);
    c->groups = ar_allocate(device, AR_BACKEND, c->group_count * c->modes, sizeof *c->groups);
}

static void plan_stages(ar_box_solver *s, const ar_box_problem *p, const ar_blocks *held,
                        ar_storage storage) {
    ar_comm *comm = s->comm;
    const ar_pencils pencils = ar_choose_pencils(comm, held, segment_count(p));
    if (ar_failed(comm->device)) return;
    for (int i = 0; i < AR_BOX_STAGES; i++) {
        ar_box_stage *stage = &s->stages[i];
        stage->own = ar_block_of(&pencils.stages[i], comm->rank);
        if (!pencils.moves[i]) continue;
        plan_moves(comm, stage, held, storage, &pencils.stages[i], ar_type_bytes(s->type));
        held = &pencils.stages[i], storage = ar_storage_of(stage->own);
    }
    const ar_box ends = ar_block_of(&pencils.ends, comm->rank);
    s->own_segments = ar_length(ends.along[2]) / 2;
    s->segments = chains_in(s, p, ends);
    s->segments.ends = ar_allocate(comm->device, AR_BACKEND, ar_box_nodes(ends), sizeof(double));
    ar_box_stage *whole = &s->whole_chains;
    whole->own = ar_block_of(&pencils.chains, comm->rank);
    if (pencils.ends.parts[2] > 1)
        plan_moves(comm, whole, &pencils.ends, ar_storage_of(ends), &pencils.chains,
                   sizeof(double));
    s->separators = chains_in(s, p, whole->own);
    s->separators.ends = whole->field ? whole->field : s->segments.ends;
    plan_groups(comm->device, &s->separators);
    share_buffer(s);
}

/* A move's buffer may hold all that the rank sends, and all that it receives. */
double ar_box_solver_bytes(ar_comm *comm, anyrank_type type, const ar_box_problem *p,
                           const ar_blocks *blocks) {
    const ar_scope scope = ar_scope_begin(comm->device);
    const ar_pencils pencils = ar_choose_pencils(comm, blocks, segment_count(p));
    double fields = 0, buffer = 0, ends = 0;
    for (int i = 0; i < AR_BOX_STAGES && !ar_failed(comm->device); i++) {
        const ar_blocks *next = &pencils.stages[i];
        const double nodes = (double)ar_box_nodes(ar_block_of(next, comm->rank));
        if (!pencils.moves[i]) continue;
        const bool packs = blocks->parts[2] < comm->ranks || next->parts[2] < comm->ranks;
        fields += nodes;
        buffer =
            fmax(buffer, packs * (nodes + (double)ar_box_nodes(ar_block_of(blocks, comm->rank))));
        blocks = next;
    }
    if (!ar_failed(comm->device))
        ends = (double)ar_box_nodes(ar_block_of(&pencils.ends, comm->rank)) *
               (comm->ranks > 1 ? 3 : 1);
    ar_scope_end(comm->device, scope);
    return (fields + buffer) * (double)ar_type_bytes(type) + ends * sizeof(double);
}

bool ar_plan_box_solver(ar_box_solver *s, ar_comm *comm, anyrank_type type, const ar_box_problem *p,
                        const ar_blocks *blocks, ar_storage storage) {
    *s = (ar_box_solver){.comm = comm, .type = type};
    for (int axis = 0; axis < 2; axis++)
        if (p->ends[axis].n > 1)
            ar_plan_line_transforms(comm->device, type, p->ends[axis], &s->forward[axis],
                                    &s->inverse[axis]);
    plan_stages(s, p, blocks, storage);
    return ar_agree(comm);
}

void ar_free_box_fields(const ar_box_solver *s) {
    for (int i = 0; i < AR_BOX_STAGES; i++)
        ar_free(s->comm->device, s->stages[i].field);
    ar_free(s->comm->device, s->whole_chains.there.buffer);
}

static void transform(const ar_box_solver *s, const ar_line_transform *t, int axis, void *field) {
    const ar_box own = s->stages[axis].own;
    if (!t->stores || !ar_box_nodes(own)) return;
    const ar_lines lines = {*t, field, ar_box_nodes(own) / t->ends.n,
                            axis ? ar_length(own.along[0]) : 1};
    AR_KERNELS(transform, s->comm->device, s->type)->transform_lines(s->comm->device, &lines);
}

static void solve_chains(ar_box_solver *s, void *field) {
    ar_device *device = s->comm->device;
    const ar_transform_kernels *kernels = AR_KERNELS(transform, device, s->type);
    const int64_t count = s->own_segments * s->segments.modes;
    s->segments.field = field;
    const bool stretched = s->segments.links;
    if (count)
        (stretched ? kernels->condense_stretched : kernels->condense_segment)(device, &s->segments,
                                                                              count);
    ar_exchange_run(s->comm, &s->whole_chains.there, s->segments.ends, s->separators.ends);
    const int64_t groups = s->separators.group_count * s->separators.modes;
    if (groups) kernels->condense_group(device, &s->separators, groups);
    kernels->solve_chain(device, &s->separators, s->separators.modes);
    if (groups) kernels->fill_group(device, &s->separators, groups);
    ar_exchange_run(s->comm, &s->whole_chains.back, s->separators.ends, s->segments.ends);
    if (count)
        (stretched ? kernels->fill_stretched : kernels->fill_segment)(device, &s->segments, count);
}

void ar_solve_box(ar_box_solver *s, void *field) {
    void *fields[AR_BOX_STAGES + 1] = {field};
    for (int i = 0; i < AR_BOX_STAGES; i++) {
        fields[i + 1] = s->stages[i].field ? s->stages[i].field : fields[i];
        ar_exchange_run(s->comm, &s->stages[i].there, fields[i], fields[i + 1]);
        if (i != AR_SEGMENT_STAGE) transform(s, &s->forward[i], i, fields[i + 1]);
    }
    solve_chains(s, fields[AR_BOX_STAGES]);
    for (int i = AR_BOX_STAGES - 1; i >= 0; i--) {
        if (i != AR_SEGMENT_STAGE) transform(s, &s->inverse[i], i, fields[i + 1]);
        ar_exchange_run(s->comm, &s->stages[i].back, fields[i + 1], fields[i]);
    }
}
