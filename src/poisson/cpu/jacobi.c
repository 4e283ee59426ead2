/* Jacobi sweeps blocked in time.
 *
 * A thread streams through the planes of a tile. Each sweep trails the one before by a plane, and
 * overwrites the plane that it is the last to read, so all of them share one ring that stays in
 * cache. Only the first reads memory and only the last writes it. A tile is widened by the sweeps
 * still to come; neighbouring tiles repeat that margin's work. A nodal operator's stencils are
 * worked out for the first sweep, and kept in a second ring for the others. */
#include "poisson/cpu/jacobi_line.h"

enum { CACHE_LINE = 64 / sizeof(real) };
/* A ring fits in the second-level cache. Rows short enough for the first level are slower, since
 * memory then delivers them at a fraction of its rate. */
enum { WIDE_ROW = 8192 / sizeof(real), USUAL_ROW = 2048 / sizeof(real), HEIGHT_IN_3D = 32 };

/* Nodes along an axis that take the same kind of stencil. Each end of the domain is a part by
 * itself, and so is each end of a row's margin, which is only copied. */
enum { INNER, LOWER_END, UPPER_END, KINDS, COPIED = KINDS, MOST_PARTS = 16 };

typedef struct {
    int64_t begin, count;
    int kind;
    /* In a field and in the ring: the offsets of the first node and of its two neighbours. */
    int64_t offsets[2][3];
} part;

typedef struct {
    part list[MOST_PARTS];
    int count;
} parts;

typedef struct {
    const ar_jacobi *j;
    const real *in;
    real *out;
    int count;
    face_stencil faces[KINDS][KINDS][KINDS]; /* by the kinds on axes 2, 1 and 0 */
    int64_t pitch, ring_rows;
} block_of_sweeps;

typedef struct {
    const block_of_sweeps *b;
    real *ring, *stencils;
    ar_range box[3];                           /* what the tile delivers */
    parts columns[2], rows[AR_MOST_SWEEPS_3D]; /* in the last sweep, then in those before it */
    int64_t lap;                               /* what slots count from in the ring */
} tile;

static int block(const ar_device *device, const ar_jacobi *j, int64_t wanted) {
    (void)device;
    const int64_t *n = j->subdomain.n;
    return (int)ar_min(wanted, n[0] == 1   ? AR_MOST_SWEEPS_1D
                               : n[1] == 1 ? AR_MOST_SWEEPS_2D
                                           : AR_MOST_SWEEPS_3D);
}

/* A tile that holds a whole periodic row needs no margin there. */
AR_INLINE bool runs_past_ends(const tile *t, int axis) {
    const ar_subdomain *sub = &t->b->j->subdomain;
    return sub->periodic[axis] && (axis || sub->cut[0] || ar_length(t->box[0]) < sub->n[0]);
}

AR_INLINE ar_range widened(const tile *t, int axis, int64_t margin) {
    const ar_range wide = {t->box[axis].begin - margin, t->box[axis].end + margin};
    return runs_past_ends(t, axis)
               ? wide
               : ar_common_range(wide, (ar_range){0, t->b->j->subdomain.n[axis]});
}

AR_INLINE int kind_at(const ar_subdomain *sub, int axis, int64_t index) {
    const int64_t within = ar_wrapped(sub, axis, index);
    return sub->n[axis] == 1            ? INNER
           : within == 0                ? LOWER_END
           : within == sub->n[axis] - 1 ? UPPER_END
                                        : INNER;
}

/* Beyond a face a node stands for its own neighbour, to which it has no conductance. */
AR_INLINE int64_t beside(const tile *t, int axis, int64_t index, int step) {
    const ar_subdomain *sub = &t->b->j->subdomain;
    const int64_t next = index + step;
    if (runs_past_ends(t, axis) || (next >= 0 && next < sub->n[axis])) return next;
    return sub->periodic[axis] ? ar_wrapped(sub, axis, next) : index;
}

AR_INLINE int64_t stored_index(const ar_subdomain *sub, int axis, int64_t index) {
    return (sub->cut[axis] ? index : ar_wrapped(sub, axis, index)) - sub->storage.origin[axis];
}

/* In the ring a row's second node is aligned. The error that copying a margin's end makes never
 * reaches the tile itself. */
static parts split(const tile *t, int axis, int margin) {
    const ar_subdomain *sub = &t->b->j->subdomain;
    const ar_range all = widened(t, axis, margin);
    const int64_t origin = axis ? widened(t, 1, t->b->count - 1).begin
                                : widened(t, 0, t->b->count).begin + 1 - CACHE_LINE;
    const bool copying = margin == t->b->count;
    const int64_t end = all.end - (copying && all.end == t->box[axis].end + margin);
    parts found = {0};
    for (int64_t i = all.begin; i < all.end; i += found.list[found.count++].count) {
        part *p = &found.list[found.count];
        const bool copied = i == end || (copying && i == t->box[axis].begin - margin);
        *p = (part){i, 1, .kind = copied ? COPIED : kind_at(sub, axis, i)};
        if (p->kind == INNER)
            p->count = ar_max(ar_min(end - i, sub->n[axis] - 1 - ar_wrapped(sub, axis, i)), 1);
        for (int k = 0; k < 3; k++) {
            const int64_t index = k && !copied ? beside(t, axis, i, 2 * k - 3) : i;
            p->offsets[0][k] = stored_index(sub, axis, index) * (axis ? sub->storage.row : 1);
            p->offsets[1][k] = (index - origin) * (axis ? t->b->pitch : 1);
        }
    }
    return found;
}

/* In the ring, a plane lies in slot plane - sweep. */
AR_INLINE real *plane_after(const tile *t, int sweep, int64_t plane) {
    const block_of_sweeps *b = t->b;
    const ar_subdomain *sub = &b->j->subdomain;
    if (sweep == 0 || sweep == b->count)
        return (sweep ? b->out : (real *)b->in) + stored_index(sub, 2, plane) * sub->storage.plane;
    const int64_t slot = plane - sweep - t->lap;
    return t->ring + (slot < 0 ? slot + 2L * b->count - 1 : slot) * b->ring_rows * b->pitch;
}

/* A plane's stencils lie as its values do, with several rows for each of theirs. */
AR_INLINE stencil_rows stencils_of(const tile *t, const part *x, const part *y, int64_t row,
                                   int64_t plane, bool is_2d) {
    const block_of_sweeps *b = t->b;
    const int64_t slot = (uint32_t)(plane - t->box[2].begin + b->count) % b->count;
    return (stencil_rows){t->stencils + x->offsets[1][0] +
                              ((slot * b->ring_rows + row) * b->pitch + y->offsets[1][0]) *
                                  stencil_row_count(is_2d),
                          b->pitch};
}

static void make_stencils(const tile *t, const part *x, const part *y, int64_t row, int64_t plane) {
    const ar_jacobi *j = t->b->j;
    const ar_site first =
        ar_site_around(&j->subdomain, (int64_t[]){x->begin, y->begin + row, plane});
    if (j->subdomain.n[1] == 1)
        put_stencils(j, stencils_of(t, x, y, row, plane, true), first, x->count, true);
    else
        put_stencils(j, stencils_of(t, x, y, row, plane, false), first, x->count, false);
}

/* Each sweep asks for a part of a row that the next round needs, so that memory is never idle. */
AR_INLINE void prefetch_part(const tile *t, int sweep, const real *array, int64_t at,
                             int64_t length) {
    for (int64_t i = (sweep - 1L) * CACHE_LINE; i < length; i += (int64_t)t->b->count * CACHE_LINE)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie beyond the array.
        __builtin_prefetch((const void *)((uintptr_t)array + (uintptr_t)(at + i) * sizeof(real)), 0,
                           2);
}

AR_INLINE bool stays(const ar_jacobi *j, const part *x, const face_stencil *face) {
    return x->kind == COPIED || (j->uniform && !face->couplings.free);
}

/* `v` is for the first row. */
AR_INLINE void sweep_patch(const tile *t, int sweep, int64_t plane, const part *x, const part *y,
                           const face_stencil *face, run_values v, bool is_2d) {
    const block_of_sweeps *b = t->b;
    const ar_jacobi *j = b->j;
    const ar_storage *storage = &j->subdomain.storage;
    const int64_t rows = is_2d ? 1 : y->count, from = sweep > 1 ? b->pitch : storage->row,
                  to = sweep < b->count ? b->pitch : storage->row;
    const bool still = stays(j, x, face);
    if (x->kind != INNER && (still || j->uniform)) {
        for (int64_t row = 0; row < rows; row++) {
            const run_values node = rows_further(v, row * to, row * from, row * storage->row);
            *node.out = still ? *node.u : sweep_face_node(j, face, &node, 0, v.sources, is_2d);
        }
        return;
    }
    const int64_t coming = ar_item_at(storage, x->begin, y->begin, plane + sweep + 1);
    for (int64_t row = 0; row < rows; row++, v = rows_further(v, to, from, storage->row)) {
        prefetch_part(t, sweep, b->in, coming + row * storage->row, v.count);
        prefetch_part(t, sweep, b->out, coming + row * storage->row - b->count * storage->plane,
                      v.count);
        if (v.sources) prefetch_part(t, sweep, v.sources, sweep * storage->plane, v.count);
        if (!j->uniform && sweep == 1) make_stencils(t, x, y, row, plane);
        if (face == b->faces[INNER][INNER] && j->uniform)
            sweep_uniform_run(j, v, is_2d);
        else if (!j->uniform)
            sweep_run_with_stencils(j, stencils_of(t, x, y, row, plane, is_2d), v, is_2d);
        else if (still)
            memcpy(v.out, v.u, v.count * sizeof *v.u);
        else
            sweep_face_run(j, face, v, is_2d);
    }
}

AR_INLINE void sweep_plane(const tile *t, int sweep, int64_t plane, bool is_2d) {
    const block_of_sweeps *b = t->b;
    const ar_subdomain *sub = &b->j->subdomain;
    const parts *columns = &t->columns[sweep < b->count],
                *rows = &t->rows[is_2d ? 0 : b->count - sweep];
    const real *centre = plane_after(t, sweep - 1, plane),
               *below = plane_after(t, sweep - 1, beside(t, 2, plane, -1)),
               *above = plane_after(t, sweep - 1, beside(t, 2, plane, 1));
    const real *sources =
        b->j->sources.own && b->j->uniform
            ? ar_ghosted_plane(b->j->sources, sub,
                               stored_index(sub, 2, plane) + sub->storage.origin[2])
            : NULL;
    real *results = plane_after(t, sweep, plane);
    const int from = sweep > 1, to = sweep < b->count, kind = kind_at(sub, 2, plane);
    for (const part *y = rows->list; y < rows->list + (is_2d ? 1 : rows->count); y++)
        for (const part *x = columns->list; x < columns->list + columns->count; x++) {
            const int64_t *i = x->offsets[from], *k = y->offsets[from], own = i[0] + k[0];
            const face_stencil *face = b->faces[kind][y->kind] + x->kind % KINDS;
            real *out = results + x->offsets[to][0] + y->offsets[to][0];
            /* In 2-D this comes for every row, and short ones would feel the work below. */
            if (is_2d && x->kind != INNER && stays(b->j, x, face)) {
                *out = centre[own];
                continue;
            }
            const run_values v = {out,
                                  centre + own,
                                  {centre + i[1] + k[0], centre + i[2] + k[0], centre + i[0] + k[1],
                                   centre + i[0] + k[2], below + own, above + own},
                                  sources ? sources + x->offsets[0][0] + y->offsets[0][0] : NULL,
                                  x->count};
            sweep_patch(t, sweep, plane, x, y, face, v, is_2d);
        }
}

/* Every sweep into the ring takes the same columns, which keeps its stores aligned. */
AR_INLINE void sweep_tile(tile *t, bool is_2d) {
    const int count = t->b->count;
    t->columns[0] = split(t, 0, 0), t->columns[1] = split(t, 0, count);
    for (int margin = 0; margin < (is_2d ? 1 : count); margin++)
        t->rows[margin] = split(t, 1, margin);
    for (int64_t front = t->box[2].begin - count + 1; front < t->box[2].end + count - 1; front++) {
        t->lap = front - 1 - (front + 2L * count - 2) % (2 * count - 1);
        for (int sweep = 1; sweep <= count; sweep++) {
            const int64_t plane = front - sweep + 1;
            const ar_range z = widened(t, 2, count - sweep);
            if (plane >= z.begin && plane < z.end) sweep_plane(t, sweep, plane, is_2d);
        }
    }
}

static void find_face_stencils(block_of_sweeps *b) {
    const int64_t *n = b->j->subdomain.n;
    for (int kinds = 0; kinds < KINDS * KINDS * KINDS; kinds++) {
        const int kind[] = {kinds % KINDS, kinds / KINDS % KINDS, kinds / KINDS / KINDS};
        int64_t index[3];
        for (int axis = 0; axis < 3; axis++)
            index[axis] = kind[axis] == INNER       ? n[axis] / 2
                          : kind[axis] == LOWER_END ? 0
                                                    : n[axis] - 1;
        const ar_site site = ar_site_at(&b->j->subdomain, index[0], index[1], index[2]);
        b->faces[kind[2]][kind[1]][kind[0]] = face_stencil_at(b->j, &site);
    }
}

static ar_range share_of(ar_range whole, int64_t number, int64_t count) {
    const ar_range share = ar_share(ar_length(whole), number, count);
    return (ar_range){whole.begin + share.begin, whole.begin + share.end};
}

static void sweep_planes(ar_device *device, const ar_jacobi *j, const void *in, void *out,
                         ar_box box, int count) {
    const bool is_2d = j->subdomain.n[1] == 1, nodal = !j->uniform;
    const int64_t across =
                      ar_ceil_div(ar_length(box.along[0]), is_2d && !nodal ? WIDE_ROW : USUAL_ROW),
                  down = ar_ceil_div(ar_length(box.along[1]), HEIGHT_IN_3D),
                  depth = ar_length(box.along[2]);
    const int threads = threads_for(device, ar_box_nodes(box) * count * (nodal ? 2 : 1) / 2);
    /* Tiles are stacked until every thread can have the same number. */
    int64_t stacks = 1;
    while (across * down * stacks % threads && across * down * stacks < 8L * threads &&
           stacks < depth)
        stacks++;

    /* An odd number of cache lines spreads the rows over the cache's sets. */
    const int64_t widest = ar_ceil_div(ar_length(box.along[0]), across) + 2L * count;
    block_of_sweeps b = {j,
                         in,
                         out,
                         count,
                         .pitch = ((ar_ceil_div(widest, CACHE_LINE) + 1) | 1) * CACHE_LINE,
                         .ring_rows = is_2d ? 1 : HEIGHT_IN_3D + 2L * count - 2};
    if (!nodal) find_face_stencils(&b);
    const int64_t values = b.ring_rows * b.pitch * (2 * count - 1),
                  each = values +
                         (nodal ? b.ring_rows * b.pitch * count * stencil_row_count(is_2d) : 0);
    real *rings = ar_allocate(device, AR_HOST, threads * each, sizeof *rings);
    if (!rings) return;
#pragma omp parallel for num_threads(threads)
    for (int64_t number = 0; number < across * down * stacks; number++) {
        real *own = rings + omp_get_thread_num() * each;
        tile t = {&b, own, own + values,
                  .box = {share_of(box.along[0], number % across, across),
                          share_of(box.along[1], number / across % down, down),
                          share_of(box.along[2], number / (across * down), stacks)}};
        if (is_2d)
            sweep_tile(&t, true);
        else
            sweep_tile(&t, false);
    }
    ar_free(device, rings);
}

static void sweep_any(ar_device *device, const ar_jacobi *j, const void *in, void *out, ar_box box,
                      int count) {
    if (ar_box_nodes(box))
        (j->subdomain.n[0] == 1 ? sweep_line : sweep_planes)(device, j, in, out, box, count);
}

const ar_jacobi_kernels AR_VARIANT(ar_jacobi_kernels) = {.block = block, .sweep_any = sweep_any};
