/* Fused restriction and prolongation: a level's sweeps and transfers in one trip to memory.
 *
 * A thread takes a tile, and keeps the steps between the first and the last in two buffers that fit
 * its cache. Each step needs one more node on every side, so the early ones cover a wider box. */
#include "multigrid/cpu/fused_rows.h"

enum { HEIGHT = 48, HALO = AR_MOST_SWEEPS + 1 };

/* Global indices. */
typedef struct {
    ar_range columns, rows;
} box;

/* A field or a buffer, and the global indices of its first item. */
typedef struct {
    float *items;
    int64_t left, top, pitch;
} view;

static float *node(view v, int64_t column, int64_t row) {
    return v.items + (row - v.top) * v.pitch + (column - v.left);
}

static view field_view(const ar_subdomain *sub, const float *field) {
    return (view){(float *)field, sub->storage.origin[0], sub->storage.origin[2],
                  sub->storage.plane};
}

static view buffer_view(float *buffer, box tile) {
    return (view){buffer, tile.columns.begin - HALO, tile.rows.begin - HALO, PITCH};
}

static box widened(const ar_subdomain *sub, box b, int by) {
    return (box){{ar_max(b.columns.begin - by, 0), ar_min(b.columns.end + by, sub->n[0])},
                 {ar_max(b.rows.begin - by, 0), ar_min(b.rows.end + by, sub->n[2])}};
}

static int64_t tile_count(const ar_fused_transfer *task) {
    return ar_ceil_div(ar_length(task->box.along[0]), WIDTH) *
           ar_ceil_div(ar_length(task->box.along[2]), HEIGHT);
}

static box tile_at(const ar_fused_transfer *task, int64_t number) {
    const ar_range columns = task->box.along[0], rows = task->box.along[2];
    const int64_t across = ar_ceil_div(ar_length(columns), WIDTH);
    const int64_t left = columns.begin + number % across * WIDTH,
                  top = rows.begin + number / across * HEIGHT;
    return (box){{left, ar_min(left + WIDTH, columns.end)}, {top, ar_min(top + HEIGHT, rows.end)}};
}

AR_INLINE void step_box(const ar_fused_transfer *task, ar_step step, float weight, view from,
                        view to, box b) {
    const ar_subdomain *sub = &task->a.subdomain;
    const int64_t left = b.columns.begin;
    row_sweep sweep;
    begin_sweep(&sweep, &task->a, task->b, b.columns, weight);
    for (int64_t row = b.rows.begin; row < b.rows.end; row++) {
        const row_star in = {node(from, left, row), node(from, left, ar_max(row - 1, 0)),
                             node(from, left, ar_min(row + 1, sub->n[2] - 1)), NULL, NULL};
        step_row(&sweep, step, true, 0, row, in, node(to, left, row));
    }
}

static void smooth(const ar_fused_transfer *task, float weight, view from, view to, box b) {
    step_box(task, AR_SMOOTH, weight, from, to, b);
}

/* Along the rows first, as the separate passes go. */
AR_INLINE void restrict_tile(const ar_fused_transfer *task, ar_operator_form form, view defect,
                             box tile) {
    const ar_subdomain *sub = &task->a.subdomain;
    const ar_transfer rows = task->transfers[0], columns = task->transfers[1];
    const ar_range span = widened(sub, tile, 1).columns;
    const int64_t first = ar_coarse_before(columns.kept, tile.columns.begin);
    const int count = (int)(ar_coarse_before(columns.kept, tile.columns.end) - first);
    const int64_t top = ar_coarse_before(rows.kept, tile.rows.begin);
    ar_interpolation across[WIDTH];
    int32_t middle[WIDTH];
    for (int i = 0; i < count; i++)
        middle[i] = (int32_t)(ar_fine_index(columns.kept, first + i) - span.begin) + 1;
    for (int64_t k = top; k < ar_coarse_before(rows.kept, tile.rows.end); k++) {
        for (int i = 0; (form == AR_STORED || k == top) && i < count; i++)
            across[i] = ar_fused_weights_around(&columns, form, 0, first + i, 0, k);
        const int64_t row = ar_fine_index(rows.kept, k), length = span.end - span.begin;
        const row_star in = {node(defect, span.begin, row),
                             node(defect, span.begin, ar_max(row - 1, 0)),
                             node(defect, span.begin, ar_min(row + 1, sub->n[2] - 1)), NULL, NULL};
        float halved[PITCH] = {0};
        restrict_row(&rows, form, span, 0, k, in, halved + 1);
        halved[0] = halved[1], halved[length + 1] = halved[length];
        float *out = node(field_view(&columns.coarse, task->coarse), first, k);
        for (int i = 0; i < count; i++)
            out[i] = ar_restriction(across[i], halved[middle[i] - 1], halved[middle[i]],
                                    halved[middle[i] + 1]);
    }
}

/* to = x + the coarse correction. The coarse rows are first widened into `scratch`. */
AR_INLINE void correct_box(const ar_fused_transfer *task, ar_operator_form form, float *scratch,
                           view to, box b) {
    const ar_transfer rows = task->transfers[0], columns = task->transfers[1];
    const int count = (int)(b.columns.end - b.columns.begin);
    const int64_t leftmost = ar_doubled_index(columns.kept, b.columns.begin) >> 1;
    ar_interpolation across[PITCH];
    int32_t west[PITCH], east[PITCH], between[PITCH];
    for (int i = 0; i < count; i++) {
        const int64_t doubled = ar_doubled_index(columns.kept, b.columns.begin + i);
        between[i] = (int32_t)(doubled & 1);
        west[i] = (int32_t)((doubled >> 1) - leftmost);
        east[i] = west[i] + (between[i] && doubled >> 1 < columns.coarse.n[0] - 1);
    }
    const int64_t first = ar_doubled_index(rows.kept, b.rows.begin) >> 1;
    const int64_t last =
        ar_min((ar_doubled_index(rows.kept, b.rows.end - 1) + 1) >> 1, rows.coarse.n[2] - 1);
    for (int64_t k = first; k <= last; k++) {
        const ar_interpolation *weights = ar_fused_weights_after(&columns, form, 0, leftmost, 0, k);
        for (int i = 0; (form == AR_STORED || k == first) && i < count; i++)
            across[i] = weights[west[i]];
        const float *coarse = node(field_view(&columns.coarse, task->coarse), leftmost, k);
        float *restrict wide = scratch + (k - first) * PITCH;
        for (int i = 0; i < count; i++)
            wide[i] = ar_interpolated(across[i], between[i], coarse[west[i]], coarse[east[i]]);
    }
    for (int64_t row = b.rows.begin; row < b.rows.end; row++) {
        const int64_t doubled = ar_doubled_index(rows.kept, row);
        correct_row(&rows, form, b.columns, 0, doubled, scratch + ((doubled >> 1) - first) * PITCH,
                    scratch + (ar_min((doubled + 1) >> 1, last) - first) * PITCH,
                    node(field_view(&task->a.subdomain, task->x), b.columns.begin, row),
                    node(to, b.columns.begin, row));
    }
}

typedef float buffer[(HEIGHT + 2 * HALO) * PITCH];

static int threads_for_transfer(const ar_device *device, const ar_fused_transfer *task) {
    return threads_for(device, 8 * ar_box_nodes(task->box));
}

void AR_VARIANT(ar_fused_restriction)(ar_device *device, const ar_fused_transfer *task) {
    const ar_subdomain *sub = &task->a.subdomain;
#pragma omp parallel for num_threads(threads_for_transfer(device, task))
    for (int64_t number = 0; number < tile_count(task); number++) {
        buffer both[2];
        const box tile = tile_at(task, number);
        const view turns[] = {buffer_view(both[0], tile), buffer_view(both[1], tile)};
        if (!task->x)
            step_box(task, AR_SMOOTH_FROM_ZERO, task->weights[0], field_view(sub, task->b),
                     turns[0], widened(sub, tile, task->sweeps + 1));
        view x = task->x ? field_view(sub, task->x) : turns[0];
        for (int i = 1; i < task->sweeps; x = turns[i++ % 2])
            smooth(task, task->weights[i], x, turns[i % 2],
                   widened(sub, tile, task->sweeps + 1 - i));
        for (int64_t row = tile.rows.begin; row < tile.rows.end; row++)
            memcpy(node(field_view(sub, task->out), tile.columns.begin, row),
                   node(x, tile.columns.begin, row), ar_length(tile.columns) * sizeof(float));
        const view defect = turns[task->sweeps % 2];
        step_box(task, AR_DEFECT, 0, x, defect, widened(sub, tile, 1));
        if (task->a.form == AR_STORED)
            restrict_tile(task, AR_STORED, defect, tile);
        else
            restrict_tile(task, AR_SEPARABLE, defect, tile);
    }
}

void AR_VARIANT(ar_fused_prolongation)(ar_device *device, const ar_fused_transfer *task,
                                       ar_sum *product) {
    const ar_subdomain *sub = &task->a.subdomain;
    const view out = field_view(sub, task->out), b = field_view(sub, task->b);
#pragma omp parallel num_threads(threads_for_transfer(device, task))
    {
        lane_sum sum = {0};
#pragma omp for nowait
        for (int64_t number = 0; number < tile_count(task); number++) {
            buffer both[2];
            const box tile = tile_at(task, number), widest = widened(sub, tile, task->sweeps);
            const view turns[] = {buffer_view(both[0], tile), buffer_view(both[1], tile)};
            const int first = task->sweeps % 2;
            if (task->a.form == AR_STORED)
                correct_box(task, AR_STORED, both[!first], turns[first], widest);
            else
                correct_box(task, AR_SEPARABLE, both[!first], turns[first], widest);
            for (int i = task->sweeps - 1; i >= 0; i--)
                smooth(task, task->weights[i], turns[(i + 1) % 2], i ? turns[i % 2] : out,
                       widened(sub, tile, i));
            const int64_t left = tile.columns.begin;
            for (int64_t row = tile.rows.begin; product && row < tile.rows.end; row++)
                add_products(&sum, node(out, left, row), node(b, left, row),
                             ar_length(tile.columns));
        }
        if (product) lane_sum_merge(product, &sum);
    }
}
