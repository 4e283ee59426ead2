/* Moving the points whose label has changed between the clusters' exact sums. */
#include "kmeans/cpu/kmeans.h"

AR_INLINE void add_split(ar_limb_split split, ar_limb_span span, int sign, int64_t *words) {
    for (int i = 0; i < 3 && split.first + i < span.count; i++)
        words[span.offset + split.first + i] += (int64_t)sign * split.amounts[i];
}

/* Adds a point to one cluster and takes it from another. A label of -1 stands for none. */
static void move_point(const ar_points *given, int64_t row, int to, int from,
                       const ar_cluster_sums *sums) {
    const ar_points points = *given;
    const bool plain = !AR_IS_ENCODED(points.encoding);
    int64_t *gaining = sums->words + ar_max(to, 0) * sums->stride,
            *losing = sums->words + ar_max(from, 0) * sums->stride;
    if (to >= 0) ++*gaining;
    if (from >= 0) --*losing;
    for (int c = 0; c < points.columns + (points.weights != NULL); c++) {
        const real x = plain && c < points.columns ? ar_point(&points, row)[c]
                                                   : ar_coordinate(&points, row, c);
        const ar_limb_span span = sums->spans[c];
        ar_pair value = points.weights ? ar_weighted(&points, row, x) : (ar_pair){x, 0};
        for (; value.high != 0; value = (ar_pair){value.low, 0}) {
            const ar_limb_split split = points.weights
                                            ? ar_split_into_limbs(value.high, span.lowest)
                                            : ar_split_real(x, span.lowest);
            if (to >= 0) add_split(split, span, 1, gaining);
            if (from >= 0) add_split(split, span, -1, losing);
        }
    }
}

static bool any_differ(const int32_t *fresh, const int32_t *labels, int64_t count) {
    return memcmp(fresh, labels, count * sizeof *fresh) != 0;
}

static int64_t *count_of_moves(const ar_cluster_sums *sums) {
    return sums->words + (int64_t)sums->clusters * sums->stride;
}

void AR_VARIANT(ar_move_run)(const ar_points *points, int64_t first, int64_t count,
                             const int32_t *fresh, int32_t *labels, const ar_cluster_sums *sums) {
    if (!any_differ(fresh, labels + first, count)) return;
    for (int64_t row = first; row < first + count; row++, fresh++) {
        if (*fresh == labels[row]) continue;
        move_point(points, row, *fresh, labels[row], sums);
        labels[row] = *fresh;
        ++*count_of_moves(sums);
    }
}

/* Each thread looks after some of the clusters, so that no word needs an atomic addition. */
void AR_VARIANT(ar_relabel)(ar_device *device, const ar_points *points, const int32_t *fresh,
                            int32_t *labels, const ar_cluster_sums *sums) {
    int64_t moves = 0;
#pragma omp parallel reduction(+ : moves) num_threads(threads_for(device, points->rows * points->columns))
    {
        const int own = omp_get_thread_num(), threads = omp_get_num_threads();
        for (int64_t row = 0; row < points->rows; row++) {
            if (fresh[row] == labels[row]) continue;
            const int to = fresh[row] % threads == own ? fresh[row] : -1,
                      from = labels[row] % threads == own ? labels[row] : -1;
            if (to >= 0 || from >= 0) move_point(points, row, to, from, sums);
            moves += to >= 0;
        }
    }
    *count_of_moves(sums) += moves;
    ar_copy(device, labels, fresh, points->rows * (int64_t)sizeof *labels);
}
