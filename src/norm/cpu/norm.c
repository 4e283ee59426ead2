/* The norms' one pass over a panel.
 *
 * The vector loop runs over a span of contiguous entries: part of one wide row, or several narrow
 * rows. A task is a stack of spans whose column sums stay in cache until its end. */
#include "base/cpu/loops.h"
#include "base/unpack.h"
#include "norm/steps.h"

enum { SPAN = 512, SPANS_IN_A_TASK = 1024 };

typedef struct {
    uint64_t high[SPAN], low[SPAN];
} span_sums;

typedef struct {
    ar_norm_tally tally;
    ar_fixed_maximum row;
    span_sums terms, columns;
} worker;

static void merge_tally(ar_norm_tally *all, const ar_norm_tally *mine) {
    ar_total_add_atomically(&all->squares, mine->squares);
#pragma omp critical(anyrank_merge)
    {
        all->part = ar_max(all->part, mine->part);
        all->modulus = ar_max(all->modulus, mine->modulus);
        all->row = ar_max(all->row, mine->row);
        all->column = ar_max(all->column, mine->column);
    }
}

AR_INLINE void measure_span_of(const ar_norm_panel *p, const real *a, int64_t start, int count,
                               worker *restrict w, bool is_complex, bool subtracting) {
    const int64_t parts = is_complex ? 2 : 1;
    const real *b = subtracting ? (const real *)p->minus.values + parts * start : a;
    const double scale = p->scale;
    int64_t part = w->tally.part, modulus = w->tally.modulus;
    ar_fixed squares = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        const int64_t re = parts * i, im = re + parts - 1;
        const double x = subtracting ? (double)a[re] - b[re] : a[re],
                     y = subtracting ? (double)a[im] - b[im] : a[im];
        ar_raise_part(&part, x, y, is_complex);
        const double magnitude = ar_norm_magnitude(x, y, is_complex, scale, &modulus);
        const ar_fixed term = ar_fixed_term(magnitude);
        w->columns.high[i] += w->terms.high[i] = term.high;
        w->columns.low[i] += w->terms.low[i] = term.low;
        ar_fixed_add(&squares, ar_fixed_square(magnitude));
    }
    w->tally.part = part;
    w->tally.modulus = modulus;
    ar_total_add(&w->tally.squares, squares);
}

/* Each code gets a loop of its own, which the compiler vectorises. */
static const real *widen(const ar_norm_panel *p, int64_t start, int count, real *restrict out) {
    AR_UNROLL
    for (int code = AR_U8; code <= AR_BF16; code++)
        for (int i = 0; code == (int)p->code && i < count; i++)
            out[i] = (real)ar_stored_number(code, p->matrix.values, start + i);
    return out;
}

static void measure_span(const ar_norm_panel *p, int64_t start, int count, worker *w) {
    real widened[SPAN];
    const real *a = p->code ? widen(p, start, count, widened)
                            : (const real *)p->matrix.values + (start << p->matrix.complex_values);
    if (p->matrix.complex_values && p->minus.values)
        measure_span_of(p, a, start, count, w, true, true);
    else if (p->matrix.complex_values)
        measure_span_of(p, a, start, count, w, true, false);
    else if (p->minus.values)
        measure_span_of(p, a, start, count, w, false, true);
    else
        measure_span_of(p, a, start, count, w, false, false);
}

static void sum_rows(const ar_norm_panel *p, int64_t first_row, int rows, int width, worker *w) {
    for (int row = 0; row < rows; row++) {
        ar_fixed sum = {0, 0};
        for (int i = row * width; i < (row + 1) * width; i++)
            ar_fixed_add(&sum, (ar_fixed){w->terms.high[i], w->terms.low[i]});
        if (p->row_totals)
            ar_total_add_atomically(&p->row_totals[first_row + row], ar_widen(sum));
        else
            ar_raise_maximum(&w->row, sum);
    }
}

static void sum_columns(const ar_norm_panel *p, int64_t first, int stacked, int width, worker *w) {
    for (int column = 0; column < width; column++) {
        ar_fixed_total total = {{0}};
        for (int i = column; i < stacked * width; i += width)
            ar_total_add(&total, (ar_fixed){w->columns.high[i], w->columns.low[i]});
        if (p->column_totals)
            ar_total_add_atomically(&p->column_totals[first + column], total);
        else
            w->tally.column = ar_max(w->tally.column, ar_magnitude_key(ar_total_value(total)));
    }
}

static void dense_panel(ar_device *device, const ar_norm_panel *p) {
    const int stacked = p->width == p->pitch ? (int)ar_max(1, SPAN / p->width) : 1;
    const int64_t strips = ar_ceil_div(p->width, SPAN), height = (int64_t)stacked * SPANS_IN_A_TASK;
    const int64_t tasks = strips * ar_ceil_div(p->rows, height);
#pragma omp parallel num_threads(threads_for(device, p->rows * p->width))
    {
        worker w = {0};
#pragma omp for nowait
        for (int64_t task = 0; task < tasks; task++) {
            const int64_t first = task % strips * SPAN, top = task / strips * height;
            const int width = (int)ar_min(SPAN, p->width - first);
            memset(&w.columns, 0, sizeof w.columns);
            for (int64_t row = top; row < ar_min(top + height, p->rows); row += stacked) {
                const int rows = (int)ar_min(stacked, p->rows - row);
                measure_span(p, row * p->pitch + p->first + first, rows * width, &w);
                sum_rows(p, row, rows, width, &w);
            }
            sum_columns(p, first, stacked, width, &w);
        }
        w.tally.row = w.row.key;
        merge_tally(p->tally, &w.tally);
    }
}

static void general_panel(ar_device *device, const ar_norm_panel *p) {
#pragma omp parallel num_threads(threads_for(device, 16 * p->rows))
    {
        ar_norm_tally mine = {0};
#pragma omp for schedule(dynamic, 256) nowait
        for (int64_t row = 0; row < p->rows; row++)
            ar_norm_general_row(p, row, &mine);
        merge_tally(p->tally, &mine);
    }
}

static void largest_total(ar_device *device, const ar_fixed_total *totals, int64_t count,
                          int64_t *largest) {
    int64_t key = *largest;
#pragma omp parallel for reduction(max : key) num_threads(threads_for(device, 4 * count))
    for (int64_t i = 0; i < count; i++)
        key = ar_max(key, ar_magnitude_key(ar_total_value(totals[i])));
    *largest = key;
}

AR_NORM_STEPS(DEFINE_STEP)

const ar_norm_kernels AR_VARIANT(ar_norm_kernels) = {dense_panel, general_panel, largest_total,
                                                     AR_NORM_STEPS(AR_NAME_STEP)};
