/* Sparse points against dense centroids, at a cost that goes by the entries.
 *
 * |x - c|^2 = |x|^2 + |c|^2 - 2 x.c scores every pair, in doubles. Where the scores leave a doubt,
 * direct differences decide, in doubles too. Those skip the columns in which both are 0, which
 * changes no bit. */
#include "kmeans/sparse_kernels.h"
#include "base/loops.h"
#include "kmeans/points.h"

/* The centroids that one thread scores at a time: a GPU's warp reads adjacent ones. */
#ifdef __CUDACC__
enum { TILE = 1, MOST_SCORES = 1 << 25 };
#else
enum { TILE = 32, AHEAD = 16, MOST_SCORES = 1 << 18 };
#endif

#define FOR_ENTRIES(p, row, entry)                                                                 \
    for (int64_t entry = (p)->starts[row]; (entry) < (p)->starts[(row) + 1]; (entry)++)

AR_INLINE real ar_entry_value(const ar_points *p, int64_t entry) {
    return ((const real *)p->data)[entry];
}

static int64_t row_from_end(const ar_points *p, int64_t key) {
    return key ? p->rows - key : -1;
}

AR_INLINE bool ar_is_malformed(const ar_points *p, int64_t row, int64_t entries) {
    if (p->starts[row] < 0 || p->starts[row] > p->starts[row + 1] || p->starts[row + 1] > entries)
        return true;
    int64_t last = -1;
    FOR_ENTRIES (p, row, entry) {
        if (p->indices[entry] <= last) return true;
        last = p->indices[entry];
    }
    return last >= p->columns;
}

static int64_t find_malformed(ar_device *device, const ar_points *points, int64_t entries) {
    const ar_points p = *points;
    return row_from_end(
        &p, LARGEST(device, row, p.rows, 64, ar_is_malformed(&p, row, entries) ? p.rows - row : 0));
}

AR_INLINE bool ar_has_infinite(const ar_points *p, int64_t row) {
    bool found = false;
    FOR_ENTRIES (p, row, entry)
        found |= !(fabs((double)ar_entry_value(p, entry)) <= DBL_MAX);
    return found;
}

static int64_t find_infinite(ar_device *device, const ar_points *points) {
    const ar_points p = *points;
    return row_from_end(
        &p, LARGEST(device, row, p.rows, 64, ar_has_infinite(&p, row) ? p.rows - row : 0));
}

static void map_entries(ar_device *device, const ar_points *points, void *out) {
    const ar_points p = *points;
    FOR_EACH(device, row, p.rows, 64,
             FOR_ENTRIES (&p, row, entry)((real *)out)[entry] =
                 ar_mapped(&p.encoding, row, 0, ar_entry_value(&p, entry)));
}

static void decode(ar_device *device, const ar_points *points, const int64_t *rows,
                   const int64_t *slots, int64_t count, void *out) {
    const ar_points p = *points;
    if (!p.starts) return AR_VARIANT(ar_decode)(device, points, rows, slots, count, out);
    real *plain = (real *)out;
    FOR_EACH(device, i, count * p.columns, 1,
             plain[slots ? slots[i / p.columns] * p.columns + i % p.columns : i] = 0);
    FOR_EACH(device, i, count, 64,
             FOR_ENTRIES (&p, rows ? rows[i] : i, entry)
                 plain[(slots ? slots[i] : i) * p.columns + p.indices[entry]] =
                     ar_entry_value(&p, entry));
}

static int64_t find_norms(ar_device *device, const ar_points *points, void *out) {
    const ar_points p = *points;
    if (!p.starts) return AR_VARIANT(ar_find_norms)(device, points, out);
    ar_norm *norms = (ar_norm *)out;
    FOR_EACH(device, row, p.rows, 64,
             norms[row] = ar_norm_of((const real *)p.data + p.starts[row],
                                     (int)(p.starts[row + 1] - p.starts[row])));
    return row_from_end(&p,
                        LARGEST(device, row, p.rows, 1, norms[row].length == 0 ? p.rows - row : 0));
}

AR_INLINE void ar_raise_word(int64_t *word, int64_t value) {
    for (int64_t held; (held = ar_load_word(word)) < value;)
        if (ar_replace_atomically(word, held, value)) return;
}

AR_INLINE void ar_include_value(ar_column_range *range, real x) {
    ar_value_range own = AR_EMPTY_VALUE_RANGE;
    ar_widen_range(&own.most, &own.least, &own.lowest_bit, x);
    const ar_column_range keys = ar_range_keys(own);
    ar_raise_word(&range->most, keys.most),
        ar_raise_word(&range->negated_least, keys.negated_least);
    ar_raise_word(&range->negated_lowest_bit, keys.negated_lowest_bit);
}

/* Every column counts as having a 0. */
static void find_ranges(ar_device *device, const ar_points *points, ar_column_range *ranges) {
    const ar_points p = *points;
    if (!p.starts) return AR_VARIANT(ar_find_ranges)(device, points, ranges);
    FOR_EACH(device, c, p.columns, 16, ar_include_value(ranges + c, 0));
    FOR_EACH(device, row, p.rows, 1024,
             FOR_ENTRIES (&p, row, entry)
                 ar_include_value(ranges + p.indices[entry], ar_entry_value(&p, entry)));
}

AR_INLINE void ar_add_limbs(int64_t *limbs, ar_limb_split split, int sign) {
    AR_UNROLL
    for (int i = 0; i < 3; i++)
        if (split.amounts[i])
            ar_add_word(limbs + split.first + i, (int64_t)sign * split.amounts[i]);
}

/* As in `relabel`, no work is declared, so that a CPU takes one thread and needs no atomic
 * additions. */
static void add_powers(ar_device *device, const ar_points *points, const double *factors,
                       bool squared, int64_t *sums) {
    const ar_points p = *points;
    FOR_EACH(
        device, row, p.rows, 0, FOR_ENTRIES (&p, row, entry) {
            const double x = ar_entry_value(&p, entry) * factors[p.indices[entry]];
            ar_add_word(sums + p.indices[entry], (int64_t)rint(squared ? x * x : x));
        });
}

AR_INLINE void ar_add_coordinate(const ar_points *p, int64_t row, real x, ar_limb_span span,
                                 int64_t *words, int sign) {
    const ar_pair value = ar_weighted(p, row, x);
    if (value.high != 0)
        ar_add_limbs(words + span.offset, ar_split_into_limbs(value.high, span.lowest), sign);
    if (value.low != 0)
        ar_add_limbs(words + span.offset, ar_split_into_limbs(value.low, span.lowest), sign);
}

AR_INLINE void ar_add_point(const ar_points *p, int64_t row, const ar_cluster_sums *sums,
                            int64_t cluster, int sign) {
    int64_t *words = sums->words + cluster * sums->stride;
    ar_add_word(words, sign);
    FOR_ENTRIES (p, row, entry)
        ar_add_coordinate(p, row, ar_entry_value(p, entry), sums->spans[p->indices[entry]], words,
                          sign);
    if (p->weights) ar_add_coordinate(p, row, 1, sums->spans[p->columns], words, sign);
}

AR_INLINE void ar_move_point(const ar_points *p, int64_t row, int32_t to, int32_t *labels,
                             const ar_cluster_sums *sums) {
    if (*sums->halted || labels[row] == to) return;
    if (labels[row] >= 0) ar_add_point(p, row, sums, labels[row], -1);
    ar_add_point(p, row, sums, labels[row] = to, 1);
    ar_add_word(sums->words + (int64_t)sums->clusters * sums->stride, 1);
}

static void relabel(ar_device *device, const ar_points *points, const int32_t *fresh,
                    int32_t *labels, const ar_cluster_sums *given) {
    const ar_points p = *points;
    const ar_cluster_sums sums = *given;
    FOR_EACH(device, row, p.rows, 0, ar_move_point(&p, row, fresh[row], labels, &sums));
}

static void reassign(ar_device *device, const ar_search *search, int64_t row, int cluster,
                     int32_t *labels, const ar_cluster_sums *given) {
    const ar_points p = search->points;
    const ar_cluster_sums sums = *given;
    FOR_EACH(device, i, 1, 0, ar_move_point(&p, row + i, cluster, labels, &sums));
}

/* Centroids as the scores need them, in the present scope. */
typedef struct {
    const real *rows;
    int count, stride; /* of the next two */
    real *by_column;
    double *products; /* for a run of points */
    int64_t run;
    ar_pair *squares;  /* of their lengths */
    int32_t *nonzeros; /* each one's columns that are not 0, and then the number of columns */
    int32_t *lengths;  /* of those lists */
} ar_scored_centroids;

/* Of a run of one centroid's columns. The count becomes the run's place in the list. */
typedef struct {
    ar_pair square;
    int32_t nonzeros;
} ar_column_run;
enum { RUN_COLUMNS = 128 };

/* Lists the columns too, if given room. */
AR_INLINE ar_column_run ar_survey_run(const real *centroid, int64_t run, int columns,
                                      int32_t *list) {
    ar_column_run found = {{0, 0}, 0};
    const int64_t end = ar_smaller((run + 1) * RUN_COLUMNS, columns);
    for (int64_t first = run * RUN_COLUMNS; first < end; first += 32) {
        unsigned filled = 0; /* a branch for each column would be mispredicted */
        for (int i = 0; i < (int)ar_smaller(32, end - first); i++)
            filled |= (unsigned)(centroid[first + i] != 0) << i;
        for (; filled; filled &= filled - 1, found.nonzeros++) {
            const int64_t c = first + ar_first_set(filled);
            if (list)
                list[found.nonzeros] = (int32_t)c;
            else
                found.square = ar_pair_fma(found.square, centroid[c], centroid[c]);
        }
    }
    return found;
}

AR_INLINE void ar_join_runs(const ar_scored_centroids *t, int64_t j, int columns,
                            ar_column_run *runs, int64_t count) {
    ar_pair square = {0, 0};
    int32_t length = 0;
    for (ar_column_run *run = runs; run < runs + count; run++) {
        const int32_t start = length;
        square = ar_pair_fma(square, run->square.high, 1), square.low += run->square.low;
        length += run->nonzeros, run->nonzeros = start;
    }
    t->nonzeros[j * (columns + 1) + length] = columns;
    t->lengths[j] = length, t->squares[j] = square;
}

static ar_scored_centroids survey(ar_device *device, const void *centroids, int count,
                                  int columns) {
    const int64_t each = ar_ceil_div(columns, RUN_COLUMNS);
    ar_scored_centroids t = {.rows = (const real *)centroids, .count = count};
    t.squares = (ar_pair *)ar_allocate(device, AR_BACKEND, count, sizeof(ar_pair));
    t.nonzeros =
        (int32_t *)ar_allocate(device, AR_BACKEND, count * (columns + 1L), sizeof(int32_t));
    t.lengths = (int32_t *)ar_allocate(device, AR_BACKEND, count, sizeof(int32_t));
    ar_column_run *runs =
        (ar_column_run *)ar_allocate(device, AR_BACKEND, count * each, sizeof *runs);
    FOR_EACH(device, i, count * each, RUN_COLUMNS,
             runs[i] = ar_survey_run(t.rows + i / each * columns, i % each, columns, NULL));
    FOR_EACH(device, j, count, 8 * each, ar_join_runs(&t, j, columns, runs + j * each, each));
    FOR_EACH(device, i, count * each, RUN_COLUMNS,
             ar_survey_run(t.rows + i / each * columns, i % each, columns,
                           t.nonzeros + i / each * (columns + 1) + runs[i].nonzeros));
    return t;
}

static ar_scored_centroids prepare_scores(ar_device *device, const ar_points *p,
                                          const void *centroids, int count) {
    const int columns = p->columns;
    ar_scored_centroids t = survey(device, centroids, count, columns);
    t.stride = (int)ar_ceil_div(count, TILE) * TILE;
    t.run = ar_min(ar_max(MOST_SCORES / t.stride, 256), p->rows);
    t.by_column =
        (real *)ar_allocate(device, AR_BACKEND, (int64_t)columns * t.stride, sizeof(real));
    t.products = (double *)ar_allocate(device, AR_BACKEND, t.run * t.stride, sizeof(double));
    FOR_CELLS(device, c, columns, j, t.stride,
              t.by_column[c * t.stride + j] = j < count ? t.rows[(int64_t)j * columns + c] : 0);
    return t;
}

AR_INLINE void ar_multiply_tile(const ar_points *p, const ar_scored_centroids *t, int64_t first,
                                int64_t tile) {
    const int64_t place = tile * TILE;
    const real *centroids = t->by_column + place % t->stride;
    double sums[TILE] = {0};
    FOR_ENTRIES (p, first + place / t->stride, entry) {
        const double x = ar_entry_value(p, entry);
        const real *c = centroids + p->indices[entry] * t->stride;
#ifndef __CUDACC__
        const real *coming =
            centroids + p->indices[ar_smaller(entry + AHEAD, p->starts[p->rows] - 1)] * t->stride;
        __builtin_prefetch(coming), __builtin_prefetch(coming + TILE / 2),
            __builtin_prefetch(coming + TILE - 1);
#pragma omp simd
#endif
        for (int j = 0; j < TILE; j++)
            sums[j] = fma(x, (double)c[j], sums[j]);
    }
    memcpy(t->products + place, sums, sizeof sums);
}

/* Gives the rows of the run. */
static int64_t multiply(ar_device *device, ar_points p, ar_scored_centroids t, int64_t first) {
    const int64_t rows = ar_min(t.run, p.rows - first);
    FOR_EACH(device, tile, rows * t.stride / TILE, 256, ar_multiply_tile(&p, &t, first, tile));
    return rows;
}

AR_INLINE double ar_squared_length(const ar_points *p, int64_t row) {
    double square = 0;
    FOR_ENTRIES (p, row, entry)
        square = ar_norm_step(square, ar_entry_value(p, entry), 1);
    return square;
}

AR_INLINE double ar_merged_square(const ar_points *p, int64_t row, const ar_scored_centroids *t,
                                  int64_t j) {
    const int32_t *next = t->nonzeros + j * (p->columns + 1);
    double square = 0;
    for (int64_t entry = p->starts[row];;) {
        const int64_t own = entry < p->starts[row + 1] ? p->indices[entry] : p->columns;
        const int64_t column = ar_smaller(own, *next);
        if (column == p->columns) return square;
        const double difference = (own == column ? (double)ar_entry_value(p, entry++) : 0) -
                                  t->rows[j * p->columns + column];
        square = fma(difference, difference, square);
        next += *next == column;
    }
}

/* With a `sign` of 1 or -1, the most or the least that direct differences could give, less |x|^2.
 */
AR_INLINE double ar_score_bound(const ar_scored_centroids *t, const double *products, int j,
                                double own, int64_t entries, int sign) {
    const double square = t->squares[j].high + t->squares[j].low,
                 terms = (double)(t->lengths[j] + entries + 8);
    return square - 2 * products[j] + sign * terms * (4 * DBL_EPSILON * (own + square) + DBL_MIN);
}

AR_INLINE int32_t ar_nearest_centroid(const ar_points *p, int64_t row, const ar_scored_centroids *t,
                                      const double *products) {
    const double own = ar_squared_length(p, row);
    const int64_t entries = p->starts[row + 1] - p->starts[row];
    double limit = INFINITY, least = INFINITY;
    int32_t label = 0, candidates = 0;
    for (int j = 0; j < t->count; j++) {
        const double most = ar_score_bound(t, products, j, own, entries, 1);
        if (most < limit) limit = most, label = j;
    }
    for (int j = 0; j < t->count; j++)
        candidates += ar_score_bound(t, products, j, own, entries, -1) <= limit;
    for (int j = 0; candidates > 1 && j < t->count; j++) {
        if (ar_score_bound(t, products, j, own, entries, -1) > limit) continue;
        const double square = ar_merged_square(p, row, t, j);
        if (square < least) least = square, label = j;
    }
    return label;
}

static void assign(ar_device *device, const ar_search *search, const void *centroids, int count,
                   int32_t *labels, const ar_cluster_sums *sums) {
    const ar_points p = search->points;
    const ar_scope scope = ar_scope_begin(device);
    const ar_scored_centroids t = prepare_scores(device, &p, centroids, count);
    int32_t *fresh =
        sums ? (int32_t *)ar_allocate(device, AR_BACKEND, p.rows, sizeof *fresh) : labels;
    for (int64_t first = 0; first < p.rows; first += t.run) {
        const int64_t rows = multiply(device, p, t, first);
        FOR_EACH(device, i, rows, 64 + 8L * count,
                 fresh[first + i] =
                     ar_nearest_centroid(&p, first + i, &t, t.products + i * t.stride));
    }
    if (sums) relabel(device, &p, fresh, labels, sums);
    ar_scope_end(device, scope);
}

/* The centroid's part in the other columns is a difference of large sums, so it takes two doubles.
 */
AR_INLINE real ar_sparse_square(const ar_points *p, int64_t row, const ar_scored_centroids *t,
                                int64_t j) {
    ar_pair shared = {0, 0};
    double square = 0;
    FOR_ENTRIES (p, row, entry) {
        const double c = t->rows[j * p->columns + p->indices[entry]],
                     difference = ar_entry_value(p, entry) - c;
        shared = ar_pair_fma(shared, c, c), square = fma(difference, difference, square);
    }
    return (real)(square +
                  fmax((t->squares[j].high - shared.high) + (t->squares[j].low - shared.low), 0.0));
}

AR_INLINE double ar_measure_point(const ar_points *p, int64_t row, const ar_scored_centroids *t,
                                  int32_t label, real *squares) {
    const real square = ar_sparse_square(p, row, t, label);
    if (squares) squares[row] = square;
    return ar_weight(p, row) * square;
}

static ar_sum measure(ar_device *device, const ar_points *points, const void *centroids,
                      const int32_t *labels, void *squares) {
    const ar_points p = *points;
    const ar_scope scope = ar_scope_begin(device);
    const int count = 1 + (int)LARGEST(device, row, p.rows, 1, labels[row]);
    const ar_scored_centroids t = survey(device, centroids, count, p.columns);
    const ar_sum sum = EXACT_SUM(device, row, p.rows, 512,
                                 ar_measure_point(&p, row, &t, labels[row], (real *)squares));
    ar_scope_end(device, scope);
    return sum;
}

/* A score serves unless it has lost digits. */
AR_INLINE void ar_measure_row(const ar_points *p, int64_t row, const ar_scored_centroids *t,
                              const double *products, real *squares) {
    const double own = ar_squared_length(p, row);
    for (int j = 0; j < t->count; j++) {
        const double both = own + (t->squares[j].high + t->squares[j].low),
                     score = both - 2 * products[j];
        squares[j] = score > both / 16 ? (real)score : ar_sparse_square(p, row, t, j);
    }
}

static void measure_all(ar_device *device, const ar_points *points, const void *centroids,
                        int count, void *squares) {
    const ar_points p = *points;
    const ar_scope scope = ar_scope_begin(device);
    const ar_scored_centroids t = prepare_scores(device, &p, centroids, count);
    for (int64_t first = 0; first < p.rows; first += t.run) {
        const int64_t rows = multiply(device, p, t, first);
        FOR_EACH(device, i, rows, 64 + 4L * count,
                 ar_measure_row(&p, first + i, &t, t.products + i * t.stride,
                                (real *)squares + (first + i) * count));
    }
    ar_scope_end(device, scope);
}

static void adapt(ar_kmeans_kernels *k) {
    k->decode = decode, k->find_norms = find_norms, k->find_ranges = find_ranges;
    k->assign = assign, k->relabel = relabel, k->reassign = reassign;
    k->measure = measure, k->measure_all = measure_all;
}

const ar_sparse_points_kernels AR_VARIANT(ar_sparse_points_kernels) = {
    find_malformed, find_infinite, map_entries, add_powers, adapt};
