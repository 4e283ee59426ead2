/* Column statistics. Narrow rows are stacked into spans, so that vectors stay full. */
#include "kmeans/cpu/kmeans.h"

enum { SPAN = 256 };

/* The spans of one strip of columns, within the calling thread's rows. */
typedef struct {
    int width, stacked;
    ar_range rows;
} strip;

static strip strip_from(const ar_points *points, int first) {
    return (strip){(int)ar_min(SPAN, points->columns - first),
                   (int)ar_max(1, SPAN / points->columns), thread_share(points->rows)};
}

static int span_length(strip s, int64_t row) {
    return s.width * (int)ar_min(s.stacked, s.rows.end - row);
}

void AR_VARIANT(ar_find_ranges)(ar_device *device, const ar_points *points,
                                ar_column_range *ranges) {
#pragma omp parallel num_threads(threads_for(device, points->rows * points->columns))
    for (int first = 0; first < points->columns; first += SPAN) {
        const strip s = strip_from(points, first);
        real most[SPAN], least[SPAN], lowest_bit[SPAN];
        for (int i = 0; i < SPAN; i++)
            most[i] = -INFINITY, least[i] = lowest_bit[i] = INFINITY;
        for (int64_t row = s.rows.begin; row < s.rows.end; row += s.stacked) {
            const real *x = ar_point(points, row) + first;
            const int length = span_length(s, row);
            for (int i = 0; i < length; i++)
                ar_widen_range(&most[i], &least[i], &lowest_bit[i], x[i]);
        }
#pragma omp critical(anyrank_merge)
        for (int i = 0; i < s.width * s.stacked; i++) {
            const ar_column_range mine =
                ar_range_keys((ar_value_range){most[i], least[i], lowest_bit[i]});
            ar_column_range *all = &ranges[first + i % s.width];
            *all = (ar_column_range){ar_max(all->most, mine.most),
                                     ar_max(all->negated_least, mine.negated_least),
                                     ar_max(all->negated_lowest_bit, mine.negated_lowest_bit)};
        }
    }
}

static void add_to_shared_sum(ar_sum *sum, double term) {
    if (term == 0) return;
    const ar_limb_split split = ar_split_into_limbs(term, AR_LOWEST_BIT);
    for (int i = 0; i < 3; i++)
        ar_add_atomically(&sum->limbs[split.first + i], split.amounts[i]);
}

void AR_VARIANT(ar_add_moments)(ar_device *device, const ar_points *points, const double *shift,
                                const double *factor, bool squared, ar_sum *sums) {
#pragma omp parallel num_threads(threads_for(device, points->rows * points->columns))
    for (int first = 0; first < points->columns; first += SPAN) {
        const strip s = strip_from(points, first);
        double shifts[SPAN], factors[SPAN], rest[SPAN], high[SPAN] = {0}, low[SPAN] = {0};
        for (int i = 0; i < SPAN; i++)
            shifts[i] = shift[first + i % s.width], factors[i] = factor[first + i % s.width];
        for (int64_t row = s.rows.begin; row < s.rows.end; row += s.stacked) {
            const real *x = ar_point(points, row) + first;
            const int length = span_length(s, row);
            int64_t any_rest = 0;
            for (int i = 0; i < length; i++) {
                rest[i] = ar_pair_absorb(&high[i], &low[i],
                                         ar_moment(x[i], shifts[i], factors[i], squared));
                any_rest |= ar_magnitude_key(rest[i]);
            }
            for (int i = 0; any_rest && i < length; i++)
                add_to_shared_sum(&sums[first + i % s.width], rest[i]);
        }
        for (int i = 0; i < SPAN; i++) {
            add_to_shared_sum(&sums[first + i % s.width], high[i]);
            add_to_shared_sum(&sums[first + i % s.width], low[i]);
        }
    }
}
