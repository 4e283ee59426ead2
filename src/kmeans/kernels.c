/* The k-means table, and its simple kernels. */
#include "base/loops.h"
#include "kmeans/points.h"

static void spread(ar_device *device, const void *from, const int64_t *slots, int64_t count,
                   int64_t words, void *to) {
    FOR_CELLS(device, i, count, word, (int)words,
              ((int32_t *)to)[slots[i] * words + word] = ((const int32_t *)from)[i * words + word]);
}

AR_INLINE int64_t key_at(const void *squares, int64_t i) {
    return ar_magnitude_key(((const real *)squares)[i]);
}

static void pick_rows(ar_device *device, const void *squares, int64_t rows, int count,
                      ar_closest *closest) {
    FOR_EACH(device, j, count, 1, closest[j].key = closest[j].row = INT64_MAX);
    FOR_CELLS(device, row, rows, j, count,
              ar_lower_atomically(&closest[j].key, key_at(squares, row * count + j)));
    FOR_CELLS(device, row, rows, j, count, {
        if (closest[j].key == key_at(squares, row * count + j))
            ar_lower_atomically(&closest[j].row, row);
    });
}

static ar_farthest farthest(ar_device *device, const ar_points *points, const void *squares) {
    const ar_points p = *points;
    const int64_t key =
        LARGEST(device, row, p.rows, 1, ar_weight(&p, row) > 0 ? key_at(squares, row) : 0);
    const int64_t from_end =
        LARGEST(device, row, p.rows, 1,
                ar_weight(&p, row) > 0 && key_at(squares, row) == key ? p.rows - row : 0);
    ar_farthest found = {0, key ? p.rows - from_end : -1};
    memcpy(&found.distance, &key, sizeof key);
    return found;
}

static int64_t list_unlabelled(ar_device *device, const ar_neighbours *neighbours, int64_t rows,
                               int64_t *list) {
    const ar_neighbours n = *neighbours;
    int64_t *counter = (int64_t *)ar_zeroed(device, AR_BACKEND, 1, sizeof *counter), count = 0;
    FOR_EACH(device, row, rows, 1,
             if (n.labels[row * n.width] < 0) list[ar_add_atomically(counter, 1)] = row);
    if (counter) ar_fetch(device, &count, counter, sizeof count);
    ar_free(device, counter);
    return count;
}

static void take_nearest(ar_device *device, const ar_neighbours *neighbours, int64_t rows,
                         int32_t *labels) {
    const ar_neighbours n = *neighbours;
    FOR_EACH(device, row, rows, 1, labels[row] = n.labels[row * n.width]);
}

static void add_prices(ar_device *device, void *squares, int64_t rows, int count,
                       const double *prices) {
    FOR_CELLS(device, row, rows, j, count, ((real *)squares)[row * count + j] += (real)prices[j]);
}

static void take_roots(ar_device *device, void *squares, int64_t count, double factor) {
    real *values = (real *)squares;
    FOR_EACH(device, i, count, 1, values[i] = ar_scaled_root(values[i], factor));
}

/* The fused operation is a call on some machines, and is needed only where there is a scale. */
AR_INLINE real ar_unscaled(double value, double mean, double scale) {
    return (real)(scale == 1 ? value + mean : fma(value, scale, mean));
}

static void unscale(ar_device *device, void *centroids, int64_t count, int columns, double unit,
                    double *model) {
    real *values = (real *)centroids;
    const double *means = model, *scales = model + columns;
    double *rows = model + 2L * columns;
    FOR_EACH(device, i, count * columns, 4, {
        rows[i] = values[i] * unit;
        values[i] = ar_unscaled(rows[i], means[i % columns], scales[i % columns]);
    });
}

static void mark_changes(ar_device *device, const ar_sum_packing *packing) {
    const ar_cluster_sums s = packing->sums;
    int64_t *marks = packing->marks;
    FOR_EACH(device, i, s.clusters + 1, 1, marks[i] = i < s.clusters ? 0 : s.words[i * s.stride]);
    FOR_CELLS(device, i, s.clusters, word, s.stride,
              if (s.words[i * s.stride + word]) marks[i] = 1);
}

static void pack_changes(ar_device *device, const ar_sum_packing *packing, int64_t count) {
    const ar_sum_packing t = *packing;
    FOR_CELLS(device, i, count, field, t.fields, {
        const ar_packed_field f = t.layout[field];
        int64_t *limbs = t.sums.words + t.changed[i] * t.sums.stride + f.offset;
        int64_t *words = t.packed + i * t.stride + f.packed_offset;
        for (int word = 0; word < f.words; word++)
            words[word] = 0;
        ar_add_digits(words, f.words, t.payload, limbs, f.limbs, AR_LIMB_BITS);
        for (int limb = 0; limb < f.limbs; limb++)
            limbs[limb] = 0;
    });
}

static void unpack_changes(ar_device *device, const ar_sum_packing *packing, int64_t count) {
    const ar_sum_packing t = *packing;
    FOR_CELLS(device, i, count, field, t.fields, {
        const ar_packed_field f = t.layout[field];
        ar_add_digits(t.totals + t.changed[i] * t.sums.stride + f.offset, f.limbs, AR_LIMB_BITS,
                      t.packed + i * t.stride + f.packed_offset, f.words, t.payload);
    });
}

const ar_kmeans_kernels AR_VARIANT(ar_kmeans_kernels) = {
    .filter_pays = AR_VARIANT(ar_filter_pays),
    .bounds_pay = AR_VARIANT(ar_bounds_pay),
    .search_bytes = AR_VARIANT(ar_search_bytes),
    .decode = AR_VARIANT(ar_decode),
    .find_norms = AR_VARIANT(ar_find_norms),
    .count_missing = AR_VARIANT(ar_count_missing),
    .spread = spread,
    .find_ranges = AR_VARIANT(ar_find_ranges),
    .add_moments = AR_VARIANT(ar_add_moments),
    .open_search = AR_VARIANT(ar_open_search),
    .load_search = AR_VARIANT(ar_load_search),
    .assign = AR_VARIANT(ar_assign),
    .relabel = AR_VARIANT(ar_relabel),
    .filter_neighbours = AR_VARIANT(ar_filter_neighbours),
    .list_unlabelled = list_unlabelled,
    .take_nearest = take_nearest,
    .reassign = AR_VARIANT(ar_reassign),
    .mark_changes = mark_changes,
    .pack_changes = pack_changes,
    .unpack_changes = unpack_changes,
    .update = AR_VARIANT(ar_update),
    .measure = AR_VARIANT(ar_measure),
    .measure_all = AR_VARIANT(ar_measure_all),
    .add_prices = add_prices,
    .pick_nearest = AR_VARIANT(ar_pick_nearest),
    .pick_rows = pick_rows,
    .farthest = farthest,
    .take_roots = take_roots,
    .unscale = unscale,
};
