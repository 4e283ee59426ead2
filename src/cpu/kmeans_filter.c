/* Nearest centroids through a BLAS product.
 *
 * The product of a chunk of centred points with a panel of centred centroids scores every pair.
 * If one score alone is within the limit of numerics/filter_bound.h, it gives the label; otherwise
 * every centroid within the limit is measured directly. */
#include "cpu/blas.h"
#include "cpu/kmeans.h"
#include "numerics/filter_bound.h"

/* A chunk's scores for one panel stay in the second-level cache. */
enum { PANEL = 512 };

typedef struct ar_filter {
    int columns, count;
    ar_filter_errors errors;
    real *centre;
    const real *centroids;
    real *centred, *half_squares; /* of the centroids */
    real *scratch;                /* for each thread, a chunk of centred points and its scores */
} filter;

static int64_t scratch_items(const filter *f) {
    return (int64_t)CHUNK * (f->columns + PANEL);
}

filter *AR_VARIANT(ar_open_filter)(ar_device *device, const ar_search *search) {
    filter *f = ar_allocate(device, AR_HOST, 1, sizeof *f);
    if (!f) return NULL;
    const int d = search->points.columns, k = search->most_centroids;
    *f = (filter){.columns = d,
                  .errors = ar_errors_of_filter(d, 1, AR_EPSILON, AR_SMALLEST, AR_EPSILON / 2),
                  .centre = ar_allocate(device, AR_HOST, d, sizeof(real)),
                  .centred = ar_allocate(device, AR_HOST, (int64_t)k * d, sizeof(real)),
                  .half_squares = ar_allocate(device, AR_HOST, k, sizeof(real))};
    f->scratch = ar_allocate(device, AR_HOST, device->threads * scratch_items(f), sizeof(real));
    for (int c = 0; f->scratch && c < d; c++)
        f->centre[c] = (real)search->centre[c];
    return f;
}

/* Returns the squared length. */
static real centre_row(const filter *f, const real *row, real *out) {
    typedef real vector
        __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
    vector squares = {0};
    int c = 0;
    for (; c + LANES <= f->columns; c += LANES) {
        const vector centred = *(vector *)(out + c) =
            *(const vector *)(row + c) - *(const vector *)(f->centre + c);
        squares += centred * centred;
    }
    real square = 0;
    for (; c < f->columns; c++) {
        out[c] = row[c] - f->centre[c];
        square += out[c] * out[c];
    }
    for (int lane = 0; lane < LANES; lane++)
        square += squares[lane];
    return square;
}

void AR_VARIANT(ar_load_filter)(filter *f, const real *centroids, int count) {
    f->centroids = centroids;
    f->count = count;
    for (int64_t j = 0; j < count; j++)
        f->half_squares[j] =
            centre_row(f, centroids + j * f->columns, f->centred + j * f->columns) / 2;
}

typedef struct {
    real squared_length;
    real best_score;
    real best_square; /* the direct distance to `label`, or NaN if it has not been needed */
    real label_score;
    int32_t label;
} best_candidate;

static real limit_of(const filter *f, const best_candidate *c) {
    const real point_error = f->errors.rounding * ar_sqrt(c->squared_length);
    return ar_score_limit(&f->errors, c->best_score, c->squared_length, point_error, INFINITY);
}

/* Labels rise through the panels, so a tie stays with the earlier one. */
static void consider_candidate(const filter *f, const real *point, best_candidate *c, int32_t label,
                               real score, real limit) {
    real square = NAN;
    if (c->label_score <= limit) {
        if (isnan(c->best_square))
            c->best_square =
                ar_distance(point, f->centroids + (int64_t)c->label * f->columns, f->columns);
        square = ar_distance(point, f->centroids + (int64_t)label * f->columns, f->columns);
        if (square >= c->best_square) return;
    }
    c->label = label;
    c->label_score = score;
    c->best_square = square;
}

static void scan_panel(const filter *f, const real *point, best_candidate *c, int first, int width,
                       real *restrict scores) {
    /* No score is negative, so their bits order as integers, whose minimum vectorises best. */
    const real own = c->squared_length / 2 + ar_score_bias(&f->errors, c->squared_length);
    const real *half_squares = f->half_squares + first;
    ar_real_bits least, bits;
    memcpy(&least, &c->best_score, sizeof least);
    for (int j = 0; j < width; j++) {
        const real score = scores[j] = (half_squares[j] + own) - scores[j];
        memcpy(&bits, &score, sizeof bits);
        bits &= (ar_real_bits)-1 >> 1;
        least = bits < least ? bits : least;
    }
    memcpy(&c->best_score, &least, sizeof least);
    const real limit = limit_of(f, c);
    int candidates = 0, sum = 0;
    for (int j = 0; j < width; j++) {
        candidates += scores[j] <= limit;
        sum += scores[j] <= limit ? j : 0;
    }
    if (candidates == 1) consider_candidate(f, point, c, first + sum, scores[sum], limit);
    for (int j = 0; candidates > 1 && j < width; j++)
        if (scores[j] <= limit) consider_candidate(f, point, c, first + j, scores[j], limit);
}

void AR_VARIANT(ar_label_filtered)(const filter *f, const real *rows, int count, int32_t *labels) {
    const int64_t d = f->columns;
    real *centred = f->scratch + omp_get_thread_num() * scratch_items(f);
    real *scores = centred + CHUNK * d;
    best_candidate contests[CHUNK];
    for (int i = 0; i < count; i++)
        contests[i] = (best_candidate){centre_row(f, rows + i * d, centred + i * d), INFINITY, NAN,
                                       INFINITY, 0};
    for (int first = 0; first < f->count; first += PANEL) {
        const int width = (int)ar_min(PANEL, f->count - first);
        gemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, width, (int)d, 1, centred, (int)d,
             f->centred + first * d, (int)d, 0, scores, width);
        for (int i = 0; i < count; i++)
            scan_panel(f, rows + i * d, &contests[i], first, width, scores + (int64_t)i * width);
    }
    for (int i = 0; i < count; i++)
        labels[i] = contests[i].label;
}
