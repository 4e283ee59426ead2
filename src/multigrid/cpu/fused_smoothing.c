/* Two steps of multigrid on a 3-D level, with a transfer along axis 2, in one trip to memory.
 *
 * A thread streams a tile along axis 2. Each stage follows one plane behind the one before, whose
 * last three planes it finds in a ring. The early stages cover a wider box. */
#include "multigrid/cpu/fused_rows.h"

enum { HEIGHT = 24, HALO = 2, DEEPEST = 64 };

typedef float ring[3][HEIGHT + 2 * HALO][PITCH];

/* A field, or else a ring. */
typedef struct {
    const float *field;
    ring *planes;
} source;

typedef struct {
    const ar_fused_smoothing *pair;
    const ar_subdomain *sub;
    ar_box box;
} tile;

static float *in_field(const ar_subdomain *sub, const float *field, int64_t i, int64_t j,
                       int64_t k) {
    return (float *)field + ar_item_at(&sub->storage, i, j, k);
}

static float *node(const tile *t, source s, int64_t i, int64_t j, int64_t k) {
    if (s.field) return in_field(t->sub, s.field, i, j, k);
    return &(*s.planes)[k % 3][j - t->box.along[1].begin + HALO][i - t->box.along[0].begin + HALO];
}

/* By `across` nodes in a plane, and by `planes` along axis 2. */
static ar_box widened(const tile *t, int across, int planes) {
    ar_box box = t->box;
    for (int axis = 0; axis < 3; axis++) {
        const int by = axis == 2 ? planes : across;
        box.along[axis] = (ar_range){ar_max(box.along[axis].begin - by, 0),
                                     ar_min(box.along[axis].end + by, t->sub->n[axis])};
    }
    return box;
}

static bool has_plane(ar_box box, int64_t k) {
    return k >= box.along[2].begin && k < box.along[2].end;
}

static row_star column_at(const tile *t, source s, int64_t i, int64_t j, int64_t k) {
    return (row_star){node(t, s, i, j, k), node(t, s, i, j, ar_max(k - 1, 0)),
                      node(t, s, i, j, ar_min(k + 1, t->sub->n[2] - 1)), NULL, NULL};
}

AR_INLINE void step_plane(const tile *t, row_sweep *sweep, ar_step step, source from, source to,
                          ar_box box, int64_t k) {
    const int64_t i = box.along[0].begin;
    for (int64_t j = box.along[1].begin; has_plane(box, k) && j < box.along[1].end; j++) {
        row_star in = column_at(t, from, i, j, k);
        in.south = node(t, from, i, ar_max(j - 1, 0), k);
        in.north = node(t, from, i, ar_min(j + 1, t->sub->n[1] - 1), k);
        step_row(sweep, step, false, j, k, in, node(t, to, i, j, k));
    }
}

static void smooth_plane(const tile *t, row_sweep *sweep, source from, source to, ar_box box,
                         int64_t k) {
    step_plane(t, sweep, AR_SMOOTH, from, to, box, k);
}

AR_INLINE void correct_plane(const tile *t, ar_operator_form form, source to, ar_box box,
                             int64_t k) {
    const ar_transfer transfer = t->pair->transfer;
    const ar_subdomain *coarse = &transfer.coarse;
    const int64_t i = box.along[0].begin, doubled = ar_doubled_index(transfer.kept, k),
                  next = ar_min((doubled + 1) >> 1, coarse->n[2] - 1);
    for (int64_t j = box.along[1].begin; has_plane(box, k) && j < box.along[1].end; j++)
        correct_row(&transfer, form, box.along[0], j, doubled,
                    in_field(coarse, t->pair->correction, i, j, doubled >> 1),
                    in_field(coarse, t->pair->correction, i, j, next),
                    in_field(t->sub, t->pair->x, i, j, k), node(t, to, i, j, k));
}

/* Also delivers the plane's x. */
AR_INLINE void restrict_plane(const tile *t, ar_operator_form form, source x, source defect,
                              int64_t k) {
    const ar_transfer transfer = t->pair->transfer;
    const ar_range columns = t->box.along[0], rows = t->box.along[1];
    const int64_t i = columns.begin, doubled = ar_doubled_index(transfer.kept, k);
    for (int64_t j = rows.begin; has_plane(t->box, k) && j < rows.end; j++) {
        memcpy(in_field(t->sub, t->pair->out, i, j, k), node(t, x, i, j, k),
               ar_length(columns) * sizeof(float));
        if (doubled % 2 == 0)
            restrict_row(&transfer, form, columns, j, doubled / 2, column_at(t, defect, i, j, k),
                         in_field(&transfer.coarse, t->pair->restricted, i, j, doubled / 2));
    }
}

AR_INLINE void stream(const tile *t, ar_operator_form form, lane_sum *sum) {
    const ar_fused_smoothing *p = t->pair;
    const int beyond = p->restricted != NULL; /* restriction reads a plane further */
    const ar_box boxes[] = {widened(t, 2, 2), widened(t, 1, 1 + beyond), widened(t, 0, beyond)};
    ring rings[2];
    row_sweep sweeps[2];
    for (int i = 0; i < 2; i++)
        begin_sweep(&sweeps[i], &p->a, p->b, boxes[1 + i].along[0], p->weights[i]);
    const source x = {p->correction ? NULL : p->x, &rings[0]}, swept = {NULL, &rings[1]},
                 last = {p->restricted ? NULL : p->out, &rings[0]};
    const ar_range columns = t->box.along[0], rows = t->box.along[1], planes = t->box.along[2];
    for (int64_t k = planes.begin - 4; k < planes.end + beyond; k++) {
        if (p->correction) correct_plane(t, form, x, boxes[0], k + 2);
        smooth_plane(t, &sweeps[0], x, swept, boxes[1], k + 1);
        if (p->restricted) {
            step_plane(t, &sweeps[1], AR_DEFECT, swept, last, boxes[2], k);
            restrict_plane(t, form, swept, last, k - 1);
        } else {
            smooth_plane(t, &sweeps[1], swept, last, boxes[2], k);
        }
        for (int64_t j = rows.begin; p->product && has_plane(t->box, k) && j < rows.end; j++)
            add_products(sum, in_field(t->sub, p->out, columns.begin, j, k),
                         in_field(t->sub, p->b, columns.begin, j, k), ar_length(columns));
    }
}

void AR_VARIANT(ar_fused_smoothing)(ar_device *device, const ar_fused_smoothing *pair) {
    const ar_range *box = pair->box.along;
    const int64_t counts[] = {ar_ceil_div(ar_length(box[0]), WIDTH),
                              ar_ceil_div(ar_length(box[1]), HEIGHT),
                              ar_ceil_div(ar_length(box[2]), DEEPEST)};
#pragma omp parallel num_threads(threads_for(device, 8 * ar_box_nodes(pair->box)))
    {
        lane_sum sum = {0};
#pragma omp for schedule(dynamic) nowait
        for (int64_t number = 0; number < counts[0] * counts[1] * counts[2]; number++) {
            tile t = {pair, &pair->a.subdomain, pair->box};
            for (int64_t axis = 0, rest = number; axis < 3; rest /= counts[axis++]) {
                const ar_range part =
                    ar_share(ar_length(box[axis]), (int)(rest % counts[axis]), (int)counts[axis]);
                t.box.along[axis] =
                    (ar_range){box[axis].begin + part.begin, box[axis].begin + part.end};
            }
            if (pair->a.form == AR_STORED)
                stream(&t, AR_STORED, &sum);
            else
                stream(&t, AR_SEPARABLE, &sum);
        }
        if (pair->product) lane_sum_merge(pair->product, &sum);
    }
}
