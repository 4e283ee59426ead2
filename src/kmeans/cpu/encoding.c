/* From stored rows to working points. */
#include "kmeans/cpu/kmeans.h"

enum { SPAN = 256 };

/* One step at a time, so that each loop vectorises. */
static void decode_span(const ar_points *points, int64_t row, int first, int count, real *out) {
    const ar_encoding *e = &points->encoding;
    const int64_t item = ar_first_item(points, row) + first;
    const void *data = points->data;
    static const ar_code codes[] = {AR_NO_CODE, AR_U8, AR_I8, AR_F16, AR_BF16};
    AR_UNROLL
    for (int c = 0; c < AR_COUNT(codes); c++) {
        if (e->code != codes[c]) continue;
#pragma omp simd
        for (int i = 0; i < count; i++)
            out[i] = ar_widened(codes[c], data, item + i);
    }
    const ar_encoding steps[] = {{.fill = e->fill},
                                 {.shift = e->shift, .divisor = e->divisor},
                                 {.norms = e->norms},
                                 {.unit = e->unit}};
    AR_UNROLL
    for (int step = 0; step < AR_COUNT(steps); step++) {
        if (!AR_CHANGES_VALUES(steps[step])) continue;
#pragma omp simd
        for (int i = 0; i < count; i++)
            out[i] = ar_mapped(&steps[step], row, first + i, out[i]);
    }
}

const real *AR_VARIANT(ar_decode_row)(const ar_points *points, int64_t row, real *buffer) {
    if (!AR_IS_ENCODED(points->encoding)) return ar_point(points, row);
    decode_span(points, row, 0, points->columns, buffer);
    return buffer;
}

void AR_VARIANT(ar_decode)(ar_device *device, const ar_points *points, const int64_t *rows,
                           const int64_t *slots, int64_t count, void *out) {
#pragma omp parallel for num_threads(threads_for(device, count * points->columns))
    for (int64_t i = 0; i < count; i++)
        decode_span(points, rows ? rows[i] : i, 0, points->columns,
                    (real *)out + (slots ? slots[i] : i) * points->columns);
}

int64_t AR_VARIANT(ar_find_norms)(ar_device *device, const ar_points *points, void *norms) {
    real *buffers =
        ar_allocate(device, AR_HOST, (int64_t)device->threads * points->columns, sizeof(real));
    if (!buffers) return -1;
    int64_t zero = points->rows;
#pragma omp parallel for reduction(min                                                             \
                                   : zero)                                                         \
    num_threads(threads_for(device, points->rows * points->columns))
    for (int64_t row = 0; row < points->rows; row++) {
        real *buffer = buffers + (int64_t)omp_get_thread_num() * points->columns;
        const ar_norm norm = ((ar_norm *)norms)[row] =
            ar_norm_of(AR_VARIANT(ar_decode_row)(points, row, buffer), points->columns);
        if (norm.length == 0) zero = ar_min(zero, row);
    }
    ar_free(device, buffers);
    return zero < points->rows ? zero : -1;
}

void AR_VARIANT(ar_count_missing)(ar_device *device, const ar_points *points, int64_t *counts,
                                  uint8_t *marks) {
#pragma omp parallel for num_threads(threads_for(device, points->rows * points->columns))
    for (int64_t row = 0; row < points->rows; row++)
        for (int first = 0; first < points->columns; first += SPAN) {
            real values[SPAN];
            const int count = (int)ar_min(SPAN, points->columns - first);
            decode_span(points, row, first, count, values);
            for (int i = 0; i < count; i++)
                if (isnan(values[i])) ar_add_atomically(counts + first + i, 1), marks[row] = 1;
        }
}
