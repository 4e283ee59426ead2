/* Products of a matrix's rows with a multivector. */
#include "base/cpu/loops.h"
#include "sparse/multivector_steps.h"

AR_MULTIVECTOR_STEPS(DEFINE_STEP)

typedef union {
    real items[AR_GROUP_SIZE];
    ar_quad quads[AR_ROW_QUADS];
} wide_row;

AR_INLINE void add_to_row(wide_row *sum, real factor, const void *x, int64_t column) {
    const real *items = (const real *)x + column * AR_GROUP_SIZE;
#pragma omp simd
    for (int i = 0; i < AR_GROUP_SIZE; i++)
        sum->items[i] = ar_fma(factor, items[i], sum->items[i]);
}

static wide_row segment_sum(const ar_matrix *m, ar_row_segment segment, const void *x) {
    const int64_t length = ar_segment_end(m, segment) - segment.start;
    wide_row lanes[AR_ROW_LANES] = {0};
    for (int64_t at = 0; at < length; at++)
        add_to_row(&lanes[at % AR_ROW_LANES], ar_value_of(&m->csr, segment.start + at), x,
                   ar_column_of(&m->csr, segment.row, segment.start + at));
    for (int apart = AR_ROW_LANES / 2; apart; apart /= 2)
        for (int lane = 0; lane < apart; lane++)
            for (int i = 0; i < AR_GROUP_SIZE; i++)
                lanes[lane].items[i] += lanes[lane + apart].items[i];
    return lanes[0];
}

/* The lanes advance together, so that no sum waits for its own last term. */
AR_INLINE void pass_slice(const ar_matrix *m, const ar_row_pass *p, ar_row_step step,
                          int64_t slice) {
    const int64_t first = slice * AR_ROW_LANES;
    const real *values = (const real *)m->values + m->value_starts[slice];
    const int32_t *columns = m->columns + m->column_starts[slice];
    const uint8_t *lengths = m->lengths + first;
    const bool irregular = m->is_irregular[slice];
    wide_row sums[AR_ROW_LANES] = {0};
    for (int i = 0, active = AR_ROW_LANES; i < lengths[0]; i++) {
        while (lengths[active - 1] <= i)
            active--;
        for (int lane = 0; lane < active; lane++)
            add_to_row(&sums[lane], values[lane], p->x,
                       irregular ? columns[lane] : *columns + lane);
        values += active, columns += irregular ? active : 1;
    }
    for (int64_t row = first; row < ar_min(first + AR_ROW_LANES, m->csr.rows); row++)
        for (int part = 0; part < AR_ROW_QUADS; part++) {
            const int64_t quad = row * AR_ROW_QUADS + part;
            ar_finish_quad(m, p, step, quad, ar_terms_of_quad(p, step, quad),
                           sums[m->lanes[row]].quads[part]);
        }
}

static void multiply(ar_device *device, const ar_matrix *matrix, const ar_row_pass *given) {
#pragma omp parallel num_threads(threads_for(device, AR_QUAD * matrix->csr.entries))
    {
        const ar_matrix m = *matrix;
        const ar_row_pass pass = *given;
#pragma omp for
        for (int64_t i = 0; i < (pass.rows == AR_INTERIOR_ROWS ? 0 : m.segment_count); i++)
            ((wide_row *)m.segment_sums)[i] = segment_sum(&m, m.segments[i], pass.x);
#pragma omp for nowait
        for (int64_t slice = 0; slice < m.slices; slice++) {
            if (!ar_pass_takes(&m, &pass, slice)) continue;
            switch (pass.step) {
            case AR_MULTIPLY: pass_slice(&m, &pass, AR_MULTIPLY, slice); break;
            case AR_ADD: pass_slice(&m, &pass, AR_ADD, slice); break;
            case AR_SUBTRACT: pass_slice(&m, &pass, AR_SUBTRACT, slice); break;
            case AR_RELAX: pass_slice(&m, &pass, AR_RELAX, slice);
            }
        }
    }
}

const ar_multivector_kernels AR_VARIANT(ar_multivector_kernels) = {
    AR_MULTIVECTOR_STEPS(AR_NAME_STEP) multiply};
