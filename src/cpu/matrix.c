/* Products with a matrix's rows. */
#include "cpu/dots.h"
#include "numerics/matrix_rows.h"

static ar_inspection inspect(ar_device *device, const ar_matrix *m) {
    ar_inspection all = {0};
#pragma omp parallel num_threads(threads_for(device, 4 * m->entries))
    {
        ar_inspection mine = {0};
#pragma omp for nowait
        for (int64_t run = 0; run < ar_ceil_div(m->entries, AR_ENTRY_RUN); run++)
            ar_inspect_run(m, run, &mine);
#pragma omp for nowait
        for (int64_t row = 0; row < m->rows; row++)
            ar_inspect_row(m, row, &mine);
#pragma omp critical(anyrank_merge)
        for (int i = 0; i < AR_INSPECTION_WORDS; i++) {
            int64_t *total = (int64_t *)&all + i, word = ((int64_t *)&mine)[i];
            *total = i < AR_INSPECTION_MAXIMA ? ar_max(*total, word)
                                              : (int64_t)((uint64_t)*total + word);
        }
    }
    return all;
}

static void list(ar_device *device, const ar_matrix *m, int64_t *foreign) {
    int64_t counts[2] = {0, 0};
#pragma omp parallel num_threads(threads_for(device, m->entries))
    {
#pragma omp for nowait
        for (int64_t row = 0; row < m->rows; row++)
            ar_list_row(m, row, counts);
#pragma omp for
        for (int64_t entry = 0; entry < (m->columns ? m->entries : 0); entry++)
            ar_list_entry(m, entry, counts, foreign);
    }
}

static void localise(ar_device *device, const ar_matrix *m) {
#pragma omp parallel for num_threads(threads_for(device, m->entries))
    for (int64_t entry = 0; entry < m->entries; entry++)
        m->local_columns[entry] = ar_local_column(m, m->columns[entry]);
}

static void pack(ar_device *device, const void *x, const int64_t *send_indices, int64_t count,
                 void *out) {
#pragma omp parallel for num_threads(threads_for(device, count))
    for (int64_t i = 0; i < count; i++)
        ((real *)out)[i] = ((const real *)x)[send_indices[i]];
}

static real segment_sum(const ar_matrix *given, ar_row_segment segment, const real *x) {
    const ar_matrix m = *given;
    const int64_t end = ar_min(segment.start + AR_ROW_SEGMENT, ar_row_start(&m, segment.row + 1));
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

static void weigh_rows(ar_device *device, const ar_matrix *m, void *weights) {
#pragma omp parallel for num_threads(threads_for(device, m->entries))
    for (int64_t row = 0; row < m->rows; row++)
        ((real *)weights)[row] =
            ar_weight_of_row(ar_largest_entry(m, ar_row_start(m, row), ar_row_start(m, row + 1)));
}

static void multiply(ar_device *device, const ar_matrix *matrix, const ar_row_pass *given) {
    if (is_halted(&given->request)) return;
#pragma omp parallel num_threads(threads_for(device, matrix->entries))
    {
        const ar_matrix m = *matrix;
        const ar_row_pass pass = *given;
#pragma omp for
        for (int64_t i = 0; i < (pass.rows == AR_INTERIOR_ROWS ? 0 : m.segment_count); i++)
            ((real *)m.segment_sums)[i] = segment_sum(matrix, m.segments[i], pass.x);
        /* Jacobi's usual sweep gets a loop of its own, from which the compiler drops the rest. */
        if (pass.step == AR_RELAX && !pass.request.partner)
            FOR_ITEMS(row, m.rows, (ar_dot_request){0}, ar_pass_row(&m, &pass, row));
        else
            FOR_ITEMS(row, m.rows, pass.request, ar_pass_row(&m, &pass, row));
    }
}

static int64_t relax(ar_device *device, const ar_matrix *m, const ar_row_pass *pass, int64_t most) {
    (void)most;
    multiply(device, m, pass);
    return 1;
}

const ar_matrix_kernels AR_VARIANT(ar_matrix_kernels) = {
    .inspect = inspect,
    .list = list,
    .localise = localise,
    .pack = pack,
    .multiply = multiply,
    .weigh_rows = weigh_rows,
    .relax = relax,
};
