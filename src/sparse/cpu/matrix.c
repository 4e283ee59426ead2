/* Products with a matrix's rows. */
#include "krylov/cpu/dots.h"
#include "sparse/cpu/prefetch.h"
#include "sparse/matrix_rows.h"

static void inspect_into(ar_device *device, const ar_given_rows *given, bool runs,
                         ar_inspection *all) {
    const ar_csr *m = &given->csr;
    const int64_t count = runs ? ar_count_runs(m->entries) : m->rows;
#pragma omp parallel num_threads(threads_for(device, 4 * m->entries))
    {
        ar_inspection mine = {0};
#pragma omp for nowait
        for (int64_t i = 0; i < count; i++)
            runs ? ar_inspect_run(given, i, &mine) : ar_inspect_row(given, i, &mine);
#pragma omp critical(anyrank_merge)
        for (int i = 0; i < AR_INSPECTION_WORDS; i++) {
            int64_t *total = (int64_t *)all + i, word = ((int64_t *)&mine)[i];
            *total = i < AR_INSPECTION_MAXIMA ? ar_max(*total, word)
                                              : (int64_t)((uint64_t)*total + word);
        }
    }
}

static ar_inspection inspect(ar_device *device, const ar_given_rows *given) {
    ar_inspection all = {0};
    inspect_into(device, given, false, &all);
    if (all.longest_row > AR_INSPECTED_WHOLE) inspect_into(device, given, true, &all);
    return all;
}

static void pack(ar_device *device, const void *x, const int32_t *indices, int64_t count, int bytes,
                 void *out) {
#pragma omp parallel for num_threads(threads_for(device, count))
    for (int64_t i = 0; i < count; i++)
        ar_pack_item(x, indices, bytes, out, i);
}

static void weigh_rows(ar_device *device, const ar_matrix *matrix, void *weights) {
    const ar_csr *m = &matrix->csr;
#pragma omp parallel for num_threads(threads_for(device, m->entries))
    for (int64_t row = 0; row < m->rows; row++)
        ((real *)weights)[row] =
            ar_weight_of_row(ar_largest_entry(m, m->starts[row], m->starts[row + 1]));
}

static real segment_sum(const ar_matrix *matrix, ar_row_segment segment, const real *x) {
    const ar_csr m = matrix->csr;
    const int64_t end = ar_segment_end(matrix, segment);
    real lanes[AR_ROW_LANES] = {0};
    for (int64_t at = segment.start; at < end; at += AR_ROW_LANES) {
        const int64_t count = ar_min(AR_ROW_LANES, end - at);
        for (int64_t lane = 0; lane < count; lane++)
            lanes[lane] = ar_add_entry(&m, segment.row, at + lane, x, lanes[lane]);
    }
    for (int apart = AR_ROW_LANES / 2; apart; apart /= 2)
        for (int lane = 0; lane < apart; lane++)
            lanes[lane] += lanes[lane + apart];
    return lanes[0];
}

/* The sums of a slice's rows, in their own order. */
static void slice_sums(const ar_matrix *m, int64_t slice, const real *x, real *restrict sums) {
    const real *values = (const real *)m->values + m->value_starts[slice];
    const int32_t *columns = m->columns + m->column_starts[slice];
    const uint8_t *lengths = m->lengths + slice * AR_ROW_LANES;
    real lanes[AR_ROW_LANES] = {0};
    if (!m->is_irregular[slice]) {
        for (int i = 0; i < lengths[0]; i++, values += AR_ROW_LANES) {
            const real *items = x + columns[i];
            prefetch_lanes(values, sizeof *values);
#pragma omp simd
            for (int lane = 0; lane < AR_ROW_LANES; lane++)
                lanes[lane] = ar_fma(values[lane], items[lane], lanes[lane]);
        }
        memcpy(sums, lanes, sizeof lanes);
        return;
    }
    for (int i = 0, active = AR_ROW_LANES; i < lengths[0];
         i++, values += active, columns += active) {
        while (lengths[active - 1] <= i)
            active--;
        prefetch_lanes(values, sizeof *values), prefetch_lanes(columns, sizeof *columns);
#pragma omp simd
        for (int lane = 0; lane < active; lane++)
            lanes[lane] = ar_fma(values[lane], x[columns[lane]], lanes[lane]);
    }
    for (int row = 0; row < AR_ROW_LANES; row++)
        sums[row] = lanes[m->lanes[slice * AR_ROW_LANES + row]];
}

AR_INLINE void finish_rows(const ar_row_pass *p, ar_row_step step, int64_t first, int count,
                           real *restrict sums) {
    const ar_row_pass pass = *p;
#pragma omp simd
    for (int i = 0; i < count; i++)
        ((real *)pass.out)[first + i] = sums[i] =
            ar_row_result(step, ar_terms_of(&pass, step, first + i), (real)pass.weight, sums[i]);
}

static void pass_slice(const ar_matrix *m, const ar_row_pass *p, int64_t slice, dot_sums *own) {
    const int64_t first = slice * AR_ROW_LANES;
    const int count = (int)ar_min(AR_ROW_LANES, m->csr.rows - first);
    slice_sums(m, slice, p->x, own->values);
    for (int i = 0; m->first_segments && i < count; i++)
        own->values[i] = ar_add_segments(m, first + i, own->values[i]);
    switch (p->step) {
    case AR_MULTIPLY: finish_rows(p, AR_MULTIPLY, first, count, own->values); break;
    case AR_ADD: finish_rows(p, AR_ADD, first, count, own->values); break;
    case AR_SUBTRACT: finish_rows(p, AR_SUBTRACT, first, count, own->values); break;
    case AR_RELAX: finish_rows(p, AR_RELAX, first, count, own->values);
    }
    if (!p->request.dots) return;
    for (int i = 0; i < count; i++)
        own->partners[i] = ar_item_or_zero(p->request.partner, first + i);
    add_chunk(own, first, count);
}

static void multiply(ar_device *device, const ar_matrix *m, const ar_row_pass *pass) {
    if (is_halted(&pass->request)) return;
#pragma omp parallel num_threads(threads_for(device, m->csr.entries))
    {
#pragma omp for
        for (int64_t i = 0; i < (pass->rows == AR_INTERIOR_ROWS ? 0 : m->segment_count); i++)
            ((real *)m->segment_sums)[i] = segment_sum(m, m->segments[i], pass->x);
        dot_sums own;
        begin_dots(&own, pass->request);
#pragma omp for nowait
        for (int64_t slice = 0; slice < m->slices; slice++)
            if (ar_pass_takes(m, pass, slice)) pass_slice(m, pass, slice, &own);
        end_dots(&own);
    }
}

const ar_matrix_kernels AR_VARIANT(ar_matrix_kernels) = {
    .inspect = inspect,
    .pack = pack,
    .weigh_rows = weigh_rows,
    .multiply = multiply,
};
