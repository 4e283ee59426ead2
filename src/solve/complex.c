/* A complex matrix is solved as the real one of twice the order, in which each unknown's two parts
 * follow each other. Under a real matrix, a complex right side is two real ones. */
#include "solve/system.h"

static const ar_solve_kernels *kernels_of(const ar_system *s) {
    return AR_KERNELS(solve, &s->ctx->device, s->type);
}

const int64_t *ar_embed_matrix(ar_system *s) {
    ar_device *device = &s->ctx->device;
    anyrank_array *m = &s->matrix;
    const int ranks = s->ctx->comm.ranks;
    const int64_t entries = ar_local_items(device, m), room = ar_times(4, ar_max(entries, 0));
    const ar_embedding t = {
        {{.rows = m->rows, entries, m->row_starts, .values = m->data},
         m->shape[0],
         m->columns,
         NULL},
        m->row_starts ? ar_zeroed(device, AR_BACKEND, 2 * m->rows + 1, sizeof *t.starts) : NULL,
        m->row_starts ? ar_allocate(device, AR_BACKEND, room, sizeof *t.columns) : NULL,
        ar_allocate(device, AR_BACKEND, room, ar_type_bytes(s->type))};
    kernels_of(s)->embed_row(device, &t, m->rows);
    *m = (anyrank_array){s->type,
                         m->memory,
                         2,
                         .shape = {2 * m->shape[0], 2 * m->shape[0]},
                         .first_row = 2 * m->first_row,
                         .rows = 2 * m->rows,
                         .data = t.values,
                         .row_starts = t.starts,
                         .columns = t.columns};
    int64_t *partition = ar_allocate(device, AR_HOST, ranks + 1, sizeof *partition);
    for (int rank = 0; partition && rank <= ranks; rank++)
        partition[rank] = 2 * s->callers_partition[rank];
    return partition;
}

static void *part(const ar_system *s, ar_parting t, int64_t count) {
    void *made = ar_allocate(&s->ctx->device, AR_BACKEND, 2 * count, ar_type_bytes(s->type));
    *(t.back ? &t.given : &t.parted) = made;
    kernels_of(s)->part_number(&s->ctx->device, &t, count);
    return made;
}

static anyrank_array with_columns(anyrank_array vector, int64_t columns) {
    if (columns > 1) vector.axes = 2, vector.shape[1] = columns;
    return vector;
}

anyrank_array ar_embed_columns(const ar_system *s, const anyrank_array *given) {
    const int64_t columns = ar_row_items(given);
    const ar_parting t = {given->data, .columns = columns, ar_is_complex(given->type),
                          s->is_complex};
    return with_columns(ar_vector_array(s, part(s, t, (s->matrix.rows >> s->is_complex) * columns)),
                        columns << !s->is_complex);
}

anyrank_array ar_complex_columns(const ar_system *s, const anyrank_array *parted) {
    const int64_t columns = ar_row_items(parted) >> !s->is_complex;
    anyrank_array x = ar_vector_array(s, NULL);
    x.type = ar_complex_of(s->type), x.shape[0] = ar_callers_order(s);
    x.first_row >>= s->is_complex, x.rows >>= s->is_complex;
    x.data = part(s, (ar_parting){.parted = parted->data, columns, true, s->is_complex, true},
                  x.rows * columns);
    return with_columns(x, columns);
}
