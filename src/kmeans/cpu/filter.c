/* Nearest centroids through a BLAS product.
 *
 * The product of a chunk of centred points with a panel of centred centroids scores every pair.
 * If one score alone is within the limit of kmeans/filter_bound.h, it gives the label; otherwise
 * every centroid within the limit is measured directly. With the bounds of
 * kmeans/bounds.h, a run of points first meets the movers, and only its stale ones all. */
#include "base/cpu/blas.h"
#include "kmeans/bounds.h"
#include "kmeans/cpu/kmeans.h"

/* A chunk's scores for one panel stay in the second-level cache. */
enum { PANEL = 512 };

static const ar_scoring_costs COSTS = {.tile = 16, .least = 16, .overhead = 32, .most_stale = 1};

typedef struct {
    real *centred, *half_squares;
    int count;
} centroid_set;

typedef struct ar_filter {
    int columns;
    ar_filter_errors errors;
    real *centre;
    const real *centroids;
    centroid_set all, movers;
    real *scratch; /* for each thread: a chunk of centred points, its scores, and one decoded row */

    ar_bounds *bounds;
    real *previous, *drifts; /* of the centroids */
    int32_t *mover_labels;
    double scale; /* into the plan's units */
    bool carrying;
    real charge; /* the largest drift but for the movers' */
} filter;

static int64_t scratch_items(const filter *f) {
    return (int64_t)CHUNK * (f->columns + PANEL) + f->columns;
}

static centroid_set new_set(ar_device *device, int64_t count, int columns) {
    return (centroid_set){ar_allocate(device, AR_HOST, count * columns, sizeof(real)),
                          ar_allocate(device, AR_HOST, count, sizeof(real)), 0};
}

filter *AR_VARIANT(ar_open_filter)(ar_device *device, const ar_search *search) {
    filter *f = ar_allocate(device, AR_HOST, 1, sizeof *f);
    if (!f) return NULL;
    const int d = search->points.columns, k = search->most_centroids;
    *f = (filter){.columns = d,
                  .errors = ar_errors_of_filter(d, 1, AR_EPSILON, 2 * AR_SMALLEST, AR_EPSILON),
                  .centre = ar_allocate(device, AR_HOST, d, sizeof(real)),
                  .all = new_set(device, k, d),
                  .scale = ar_filter_scale(search->reach)};
    if (search->bounded) {
        f->movers = new_set(device, k, d);
        f->bounds = ar_allocate(device, AR_HOST, search->most_rows, sizeof *f->bounds);
        f->previous = ar_zeroed(device, AR_HOST, (int64_t)k * d, sizeof(real));
        f->drifts = ar_allocate(device, AR_HOST, k, sizeof(real));
        f->mover_labels = ar_allocate(device, AR_HOST, k, sizeof(int32_t));
    }
    f->scratch = ar_allocate(device, AR_HOST, device->threads * scratch_items(f), sizeof(real));
    for (int c = 0; f->scratch && c < d; c++)
        f->centre[c] = (real)search->centre[c];
    return f;
}

/* Stores row - origin, and returns its squared length. `out` may be the origin. */
static real subtract_row(const real *row, const real *origin, int columns, real *out) {
    typedef real vector
        __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
    vector squares = {0};
    int c = 0;
    for (; c + LANES <= columns; c += LANES) {
        const vector centred = *(vector *)(out + c) =
            *(const vector *)(row + c) - *(const vector *)(origin + c);
        squares += centred * centred;
    }
    real square = 0;
    for (; c < columns; c++) {
        out[c] = row[c] - origin[c];
        square += out[c] * out[c];
    }
    for (int lane = 0; lane < LANES; lane++)
        square += squares[lane];
    return square;
}

static void load_set(ar_device *device, const filter *f, centroid_set *set, const int32_t *labels) {
    const int64_t d = f->columns;
#pragma omp parallel for num_threads(threads_for(device, set->count *d))
    for (int64_t j = 0; j < set->count; j++)
        set->half_squares[j] = subtract_row(f->centroids + (labels ? labels[j] : j) * d, f->centre,
                                            f->columns, set->centred + j * d) /
                               2;
}

static int bin_of(const filter *f, real drift) {
    return ar_drift_bin((float)(drift * f->scale));
}

static void plan(filter *f, int64_t rows, const int32_t *labels) {
    const int64_t d = f->columns, sampled = ar_min(rows, AR_PLAN_SAMPLE);
    ar_drift_counts counts = {{0}, {0}};
    for (int64_t j = 0; j < f->all.count; j++) {
        real *previous = f->previous + j * d;
        const real square = subtract_row(f->centroids + j * d, previous, f->columns, previous);
        memcpy(previous, f->centroids + j * d, d * sizeof *previous);
        f->drifts[j] = ar_widened_distance(&f->errors, ar_sqrt(square), 1);
        counts.drifts[bin_of(f, f->drifts[j])]++;
    }
    for (int64_t i = 0; i < sampled; i++) {
        const int64_t row = i * rows / sampled;
        counts.spares[labels[row] < 0
                          ? 0
                          : bin_of(f, ar_spare_drift(f->bounds[row], f->drifts[labels[row]]))]++;
    }
    int best = 0;
    float least = INFINITY;
    for (int bin = 0; bin < AR_DRIFT_BINS; bin++) {
        const float cost = ar_plan_cost(&COSTS, &counts, bin);
        if (cost < least) least = cost, best = bin;
    }
    f->carrying = best > 0;
    f->charge = 0, f->movers.count = 0;
    for (int j = 0; f->carrying && j < f->all.count; j++)
        if (bin_of(f, f->drifts[j]) >= best)
            f->mover_labels[f->movers.count++] = j;
        else if (f->drifts[j] > f->charge)
            f->charge = f->drifts[j];
}

void AR_VARIANT(ar_load_filter)(ar_device *device, const ar_search *search, const real *centroids,
                                int count, const int32_t *labels) {
    filter *f = search->state;
    f->centroids = centroids;
    f->all.count = count;
    load_set(device, f, &f->all, NULL);
    if (!labels) return;
    plan(f, search->points.rows, labels);
    load_set(device, f, &f->movers, f->mover_labels);
}

void AR_VARIANT(ar_forget_bounds)(const ar_search *search, int64_t row) {
    ((filter *)search->state)->bounds[row] = (ar_bounds){INFINITY, 0};
}

/* What one point has seen so far. */
typedef struct {
    int64_t row;
    ar_scored_point point;
    real best_score, second_score; /* the second may be too low */
    real best_square; /* the direct distance to `label`, or NaN if it has not been needed */
    real label_score;
    int32_t label;
} standing;

/* One thread's chunk of points. Against the movers, no doubt is settled. */
typedef struct {
    const filter *f;
    const ar_points *points;
    real *centred, *scores, *decoded;
    bool settling;
    int count;
    standing standings[CHUNK];
} chunk;

/* Labels rise through the panels, so a tie stays with the earlier one. */
static void consider_candidate(const chunk *c, standing *s, int32_t label, real score, real limit) {
    const int d = c->f->columns;
    real square = NAN;
    if (s->label_score <= limit && c->settling) {
        const real *point = AR_VARIANT(ar_decode_row)(c->points, s->row, c->decoded);
        if (isnan(s->best_square))
            s->best_square = ar_distance(point, c->f->centroids + (int64_t)s->label * d, d);
        square = ar_distance(point, c->f->centroids + (int64_t)label * d, d);
        if (square >= s->best_square) return;
    }
    s->label = label;
    s->label_score = score;
    s->best_square = square;
}

static real limit_of(const filter *f, const standing *s) {
    return ar_score_limit(&f->errors, s->best_score, s->point.squared_length, s->point.point_error,
                          INFINITY);
}

static void scan_panel(const chunk *c, standing *s, const real *half_squares, int first, int width,
                       real *restrict scores) {
    const filter *f = c->f;
    const real own =
        s->point.squared_length / 2 + ar_score_bias(&f->errors, s->point.squared_length);
    ar_real_bits least = bits_of(INFINITY);
    for (int j = 0; j < width; j++) {
        const ar_real_bits bits = bits_of(scores[j] = (half_squares[j] + own) - scores[j]);
        least = bits < least ? bits : least;
    }
    const real earlier = s->best_score, panel = real_of(least);
    s->best_score = ar_score_min(earlier, panel);
    s->second_score = ar_score_min(s->second_score, earlier < panel ? panel : earlier);
    const real limit = limit_of(f, s);
    if (panel > limit) return;

    /* Less the least and 1, the least itself wraps round to the top. */
    ar_real_bits above = bits_of(INFINITY) - least - 1;
    int candidates = 0, sum = 0;
    for (int j = 0; j < width; j++) {
        const ar_real_bits excess = bits_of(scores[j]) - least - 1;
        above = excess < above ? excess : above;
        candidates += scores[j] <= limit;
        sum += scores[j] <= limit ? j : 0;
    }
    s->second_score =
        ar_score_min(s->second_score, candidates > 1 ? panel : real_of(above + least + 1));
    if (candidates == 1) consider_candidate(c, s, first + sum, scores[sum], limit);
    for (int j = 0; candidates > 1 && j < width; j++)
        if (scores[j] <= limit) consider_candidate(c, s, first + j, scores[j], limit);
}

static void add_point(chunk *c, int64_t row) {
    const filter *f = c->f;
    const real square =
        subtract_row(AR_VARIANT(ar_decode_row)(c->points, row, c->decoded), f->centre, f->columns,
                     c->centred + (int64_t)c->count * f->columns);
    c->standings[c->count++] =
        (standing){row,      {square, f->errors.rounding * ar_sqrt(square), INFINITY},
                   INFINITY, INFINITY,
                   NAN,      INFINITY,
                   0};
}

/* Gives the panel's width. */
static int multiply_panel(const chunk *c, const centroid_set *set, int first) {
    const int d = c->f->columns, width = (int)ar_min(PANEL, set->count - first);
    gemm(CblasRowMajor, CblasNoTrans, CblasTrans, c->count, width, d, 1, c->centred, d,
         set->centred + (int64_t)first * d, d, 0, c->scores, width);
    return width;
}

static void score_chunk(chunk *c, const centroid_set *set) {
    for (int first = 0; c->count && first < set->count; first += PANEL) {
        const int width = multiply_panel(c, set, first);
        for (int i = 0; i < c->count; i++)
            scan_panel(c, &c->standings[i], set->half_squares + first, first, width,
                       c->scores + (int64_t)i * width);
    }
}

static void begin_chunk(chunk *c, const ar_search *search) {
    const filter *f = c->f = search->state;
    c->points = &search->points, c->settling = false, c->count = 0;
    c->centred = f->scratch + omp_get_thread_num() * scratch_items(f);
    c->scores = c->centred + (int64_t)CHUNK * f->columns;
    c->decoded = c->scores + (int64_t)CHUNK * PANEL;
}

/* The best score is the label's only if no other came near it. */
static ar_bounds bounds_of(const filter *f, const standing *s, bool is_own) {
    const bool sure = is_own && s->second_score > limit_of(f, s);
    /* A set of one centroid has no second score. */
    const real far = sure ? ar_score_min(s->second_score, 1 / AR_SMALLEST) : s->best_score;
    ar_bounds bounds = ar_bounds_from_scores(&f->errors, s->point, s->best_score, far);
    if (!sure) bounds.upper = INFINITY;
    return bounds;
}

static void carry_bounds(chunk *c, ar_range rows, const int32_t *labels) {
    const filter *f = c->f;
    for (int64_t first = rows.begin; first < rows.end; first += CHUNK) {
        const int64_t end = ar_min(first + CHUNK, rows.end);
        c->count = 0;
        for (int64_t row = first; row < end; row++) {
            f->bounds[row] = labels[row] < 0
                                 ? (ar_bounds){INFINITY, 0}
                                 : ar_drifted(f->bounds[row], f->drifts[labels[row]], f->charge);
            if (f->movers.count && f->bounds[row].lower > 0) add_point(c, row);
        }
        score_chunk(c, &f->movers);
        for (const standing *s = c->standings; s < c->standings + c->count; s++)
            f->bounds[s->row] = ar_joined(
                f->bounds[s->row], bounds_of(f, s, f->mover_labels[s->label] == labels[s->row]));
    }
}

void AR_VARIANT(ar_label_filtered)(const ar_search *search, int64_t first, int count,
                                   const int32_t *labels, int32_t *fresh) {
    const filter *f = search->state;
    chunk c;
    begin_chunk(&c, search);
    const bool carrying = labels && f->carrying;
    if (carrying) carry_bounds(&c, (ar_range){first, first + count}, labels);
    c.settling = true;
    for (int64_t row = first; row < first + count;) {
        for (c.count = 0; c.count < CHUNK && row < first + count; row++)
            if (carrying && ar_keeps_its_label(&f->errors, f->bounds[row]))
                fresh[row - first] = labels[row];
            else
                add_point(&c, row);
        score_chunk(&c, &f->all);
        for (const standing *s = c.standings; s < c.standings + c.count; s++) {
            fresh[s->row - first] = s->label;
            if (labels) f->bounds[s->row] = bounds_of(f, s, true);
        }
    }
}

/* A point's least scores so far, and as many more as may be within the limit of the last. */
enum { SHORTLIST = 2 * AR_MOST_FILTERED };
typedef struct {
    real scores[SHORTLIST];
    int32_t labels[SHORTLIST];
    int count;
} shortlist;

static void extend_shortlist(const filter *f, standing *s, shortlist *list, int wanted, int first,
                             int width, const real *products) {
    const real own =
        s->point.squared_length / 2 + ar_score_bias(&f->errors, s->point.squared_length);
    real limit = limit_of(f, s);
    for (int j = 0; j < width; j++) {
        const real score = (f->all.half_squares[first + j] + own) - products[j];
        if (score > limit) continue;
        keep_if_near((ar_entrant){score, first + j}, list->labels, list->scores, list->count++,
                     SHORTLIST);
        if (list->count >= wanted) s->best_score = list->scores[wanted - 1], limit = limit_of(f, s);
    }
}

static void measure_shortlist(const chunk *c, const standing *s, const shortlist *list,
                              const ar_neighbours *out) {
    const int d = c->f->columns;
    int32_t *labels = out->labels + s->row * out->width;
    const real *point = AR_VARIANT(ar_decode_row)(c->points, s->row, c->decoded),
               limit = limit_of(c->f, s);
    const bool overflows = list->count >= SHORTLIST && list->scores[SHORTLIST - 1] <= limit;
    *labels = -1;
    for (int i = 0; !overflows && i < list->count && list->scores[i] <= limit; i++) {
        const real square = ar_distance(point, c->f->centroids + (int64_t)list->labels[i] * d, d);
        keep_if_near((ar_entrant){square, list->labels[i]}, labels,
                     (real *)out->squares + s->row * out->width, i, out->width);
    }
}

void AR_VARIANT(ar_filter_neighbours)(ar_device *device, const ar_search *search,
                                      const void *centroids, int count, const ar_neighbours *out) {
    const int64_t rows = search->points.rows;
    AR_VARIANT(ar_load_filter)(device, search, centroids, count, NULL);
    const int blas_threads = limit_blas_threads(1);
#pragma omp parallel for schedule(guided)                                                          \
    num_threads(blas_callers(threads_for(device, ar_times(rows * search->points.columns, count))))
    for (int64_t begin = 0; begin < rows; begin += CHUNK) {
        chunk c;
        shortlist lists[CHUNK];
        begin_chunk(&c, search);
        for (int64_t row = begin; row < ar_min(begin + CHUNK, rows); row++)
            lists[c.count].count = 0, add_point(&c, row);
        for (int first = 0; first < count; first += PANEL) {
            const int width = multiply_panel(&c, &c.f->all, first);
            for (int i = 0; i < c.count; i++)
                extend_shortlist(c.f, &c.standings[i], &lists[i], out->width, first, width,
                                 c.scores + (int64_t)i * width);
        }
        for (int i = 0; i < c.count; i++)
            measure_shortlist(&c, &c.standings[i], &lists[i], out);
    }
    limit_blas_threads(blas_threads);
}
