/* Products of a matrix's rows with a multivector. */
#include "base/cpu/loops.h"
#include "sparse/cpu/prefetch.h"
#include "sparse/multivector_steps.h"

AR_MULTIVECTOR_STEPS(DEFINE_STEP)

/* A multivector with a row for each lane. */
typedef struct __attribute__((aligned(64))) {
    real items[AR_ROW_LANES * AR_GROUP_SIZE];
} lane_sums;

AR_INLINE void add_to_lane(lane_sums *restrict sums, int width, int lane, real factor,
                           const void *x, int64_t column) {
    const real *items = (const real *)x + column * width;
    real *sum = &sums->items[(int64_t)lane * width];
#pragma omp simd
    for (int i = 0; i < width; i++)
        sum[i] = ar_fma(factor, items[i], sum[i]);
}

AR_INLINE void sum_segment(const ar_matrix *m, int width, int64_t number, const void *x) {
    const ar_row_segment segment = m->segments[number];
    const int64_t length = ar_segment_end(m, segment) - segment.start;
    lane_sums sums = {0};
    for (int64_t at = 0; at < length; at++)
        add_to_lane(&sums, width, (int)(at % AR_ROW_LANES),
                    ar_value_of(&m->csr, segment.start + at), x,
                    ar_column_of(&m->csr, segment.row, segment.start + at));
    for (int apart = width * AR_ROW_LANES / 2; apart >= width; apart /= 2)
        for (int i = 0; i < apart; i++)
            sums.items[i] += sums.items[i + apart];
    memcpy((real *)m->segment_sums + number * width, sums.items, width * sizeof(real));
}

/* The lanes advance together, so that no sum waits for its own last term. */
AR_INLINE void sum_slice(const ar_matrix *m, int width, int64_t slice, const real *x,
                         lane_sums *restrict sums) {
    const real *values = (const real *)m->values + m->value_starts[slice];
    const int32_t *columns = m->columns + m->column_starts[slice];
    const uint8_t *lengths = m->lengths + slice * AR_ROW_LANES;
    memset(sums, 0, sizeof(real) * AR_ROW_LANES * width);
    if (!m->is_irregular[slice]) {
        for (int i = 0; i < lengths[0]; i++, values += AR_ROW_LANES) {
            const real *items = x + (int64_t)columns[i] * width;
            prefetch_lanes(values, sizeof *values);
#pragma omp simd
            for (int lane = 0; lane < AR_ROW_LANES; lane++) {
                AR_UNROLL
                for (int at = lane * width, j = 0; j < width; j++)
                    sums->items[at + j] = ar_fma(values[lane], items[at + j], sums->items[at + j]);
            }
        }
        return;
    }
    for (int i = 0, active = AR_ROW_LANES; i < lengths[0];
         i++, values += active, columns += active) {
        while (lengths[active - 1] <= i)
            active--;
        prefetch_lanes(values, sizeof *values), prefetch_lanes(columns, sizeof *columns);
        for (int lane = 0; lane < active; lane++)
            add_to_lane(sums, width, lane, values[lane], x, columns[lane]);
    }
}

AR_INLINE void finish_slice(const ar_matrix *m, const ar_row_pass *p, ar_row_step step, int width,
                            int64_t slice, const lane_sums *sums) {
    const int64_t first = slice * AR_ROW_LANES, quads = ar_row_quads(width);
    for (int64_t row = first; row < ar_min(first + AR_ROW_LANES, m->csr.rows); row++)
        for (int64_t part = 0, quad = row * quads; part < quads; part++, quad++)
            ar_finish_quad(m, p, step, width, quad, ar_terms_of_quad(p, step, width, quad),
                           ar_load_quad(sums, width, m->lanes[row] * quads + part));
}

/* Each thread of a team calls it. */
AR_INLINE void share_pass(const ar_matrix m, const ar_row_pass p, int width) {
#pragma omp for
    for (int64_t i = 0; i < (p.rows == AR_INTERIOR_ROWS ? 0 : m.segment_count); i++)
        sum_segment(&m, width, i, p.x);
#pragma omp for nowait
    for (int64_t slice = 0; slice < m.slices; slice++) {
        if (!ar_pass_takes(&m, &p, slice)) continue;
        lane_sums sums;
        sum_slice(&m, width, slice, p.x, &sums);
        switch (p.step) {
        case AR_MULTIPLY: finish_slice(&m, &p, AR_MULTIPLY, width, slice, &sums); break;
        case AR_ADD: finish_slice(&m, &p, AR_ADD, width, slice, &sums); break;
        case AR_SUBTRACT: finish_slice(&m, &p, AR_SUBTRACT, width, slice, &sums); break;
        case AR_RELAX: finish_slice(&m, &p, AR_RELAX, width, slice, &sums);
        }
    }
}

static void multiply(ar_device *device, const ar_matrix *m, const ar_row_pass *pass) {
#pragma omp parallel num_threads(threads_for(device, pass->width * m->csr.entries))
    switch (pass->width) {
    case 2: share_pass(*m, *pass, 2); break;
    case AR_QUAD: share_pass(*m, *pass, AR_QUAD); break;
    default: share_pass(*m, *pass, AR_GROUP_SIZE);
    }
}

const ar_multivector_kernels AR_VARIANT(ar_multivector_kernels) = {
    AR_MULTIVECTOR_STEPS(AR_NAME_STEP) multiply};
