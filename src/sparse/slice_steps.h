/* The steps that lay a matrix out for products, as sparse/matrix_kernels.h describes. */
#ifndef AR_SPARSE_SLICE_STEPS_H
#define AR_SPARSE_SLICE_STEPS_H

#include "sparse/csr_rows.h"

/* 0 for a long row, and beyond the last. */
AR_INLINE int ar_short_length(const ar_matrix *m, int64_t row) {
    const int64_t length = row < m->csr.rows ? ar_row_length(&m->csr, row) : 0;
    return length <= m->short_row ? (int)length : 0;
}

AR_INLINE int64_t ar_segments_of(const ar_matrix *m, int64_t row) {
    const int64_t length = row < m->csr.rows ? ar_row_length(&m->csr, row) : 0;
    return length > m->short_row ? (length + AR_ROW_SEGMENT - 1) / AR_ROW_SEGMENT : 0;
}

/* Also raises the slice's flags. Gives the row's number of segments. */
AR_INLINE int64_t ar_choose_lane(const ar_matrix *m, int64_t row) {
    const int64_t slice = row / AR_ROW_LANES, first = slice * AR_ROW_LANES;
    const int length = ar_short_length(m, row), own = (int)(row - first);
    const int present = (int)ar_smaller(AR_ROW_LANES, m->csr.rows - first);
    const int64_t *starts = m->csr.starts + first, limit = m->short_row;
    int lane = own < present ? 0 : own - present;
    for (int i = 0; i < present; i++) {
        const int64_t full = starts[i + 1] - starts[i], other = full <= limit ? full : 0;
        lane += other + (i < own) > length;
    }
    m->lanes[row] = (uint8_t)lane;
    m->lengths[first + lane] = (uint8_t)length;

    const int64_t segments = ar_segments_of(m, row);
    bool regular = length > 0 && length == ar_short_length(m, first), boundary = segments > 0;
    if (length > 0) {
        const int32_t *columns = m->csr.columns + starts[own], *model = m->csr.columns + starts[0];
        for (int i = 0; regular && i < length; i++)
            regular = columns[i] == model[i] + own;
        boundary = columns[0] < 0 || columns[length - 1] >= m->csr.numbering.own;
    }
    if (!regular) m->is_irregular[slice] = true;
    if (boundary) m->is_boundary[slice] = true;
    return segments;
}

AR_INLINE void ar_measure_slice(const ar_matrix *m, int64_t slice) {
    int entries = 0;
    for (int lane = 0; lane < AR_ROW_LANES; lane++)
        entries += m->lengths[slice * AR_ROW_LANES + lane];
    m->value_starts[slice] = entries;
    m->column_starts[slice] = m->is_irregular[slice] ? entries : entries / AR_ROW_LANES;
}

AR_INLINE void ar_fill_lane(const ar_matrix *m, int64_t row) {
    const int64_t slice = row / AR_ROW_LANES, start = m->csr.starts[row];
    const uint8_t *lengths = m->lengths + slice * AR_ROW_LANES;
    const int lane = m->lanes[row], length = lengths[lane];
    const bool irregular = m->is_irregular[slice];
    real *values = (real *)m->values + m->value_starts[slice];
    int32_t *columns = m->columns + m->column_starts[slice];
    for (int i = 0, at = lane, active = AR_ROW_LANES; i < length; i++, at += active) {
        while (lengths[active - 1] <= i)
            active--;
        values[at] = ar_value_of(&m->csr, start + i);
        if (irregular || lane == 0) columns[irregular ? at : i] = m->csr.columns[start + i];
    }
}

AR_INLINE void ar_count_segments(const ar_matrix *m, int64_t row) {
    m->first_segments[row] = ar_segments_of(m, row);
}

AR_INLINE void ar_list_segments(const ar_matrix *m, int64_t row) {
    for (int64_t i = 0; i < ar_segments_of(m, row); i++) {
        const ar_row_segment segment = {row, m->csr.starts[row] + i * AR_ROW_SEGMENT};
        m->segments[m->first_segments[row] + i] = segment;
    }
}

#endif
