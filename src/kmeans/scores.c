/* How well the labels part the points. As in scikit-learn, both scores go by the clusters' own
 * means. Points count by their weights, and empty clusters not at all. */
#include "kmeans/problem.h"

#include "kmeans/seeding_kernels.h"
#include "mpi/collective.h"

#include <math.h>

typedef struct {
    const ar_kmeans *p;
    const void *means;
    double *weights, *spreads; /* for each cluster; the second is its points' mean distance */
} clusters;

/* Each cluster's sum of weight x factor, in whole units, so that it is alike at any rank count. */
static bool tally(const ar_kmeans *p, const int32_t *labels, const void *factors, double most,
                  double *out) {
    ar_device *device = &p->ctx->device;
    int64_t *tallies = ar_zeroed(device, AR_BACKEND, p->clusters, sizeof *tallies);
    int64_t *totals = ar_allocate(device, AR_HOST, p->clusters, sizeof *totals);
    if (!ar_agree(&p->ctx->comm)) return false;
    const double unit = ldexp(1, 59 - ilogb((double)p->rows) - ilogb(fmax(most, 0x1p-900)));
    AR_KERNELS(seeding, device, p->type)
        ->tally(device, &p->points, labels, p->clusters, factors, unit, tallies);
    ar_fetch(device, totals, tallies, p->clusters * (int64_t)sizeof *totals);
    ar_add_words(&p->ctx->comm, totals, p->clusters);
    for (int j = 0; j < p->clusters; j++)
        out[j] = (double)totals[j] / unit;
    return true;
}

static double coordinate(const clusters *c, int64_t cluster, int column) {
    return ar_get(c->means, c->p->type, cluster * c->p->columns + column);
}

/* The scatter between the clusters over that within them, each for one degree of freedom. */
static double calinski_harabasz(const clusters *c, int filled, double within) {
    const ar_kmeans *p = c->p;
    double between = 0;
    for (int column = 0; column < p->columns; column++) {
        double sum = 0, weight = 0;
        for (int j = 0; j < p->clusters; j++)
            sum += c->weights[j] * coordinate(c, j, column), weight += c->weights[j];
        for (int j = 0; j < p->clusters; j++) {
            const double offset = coordinate(c, j, column) - sum / weight;
            between += c->weights[j] * offset * offset;
        }
    }
    return between / (filled - 1) / (within / (double)(p->rows - filled));
}

/* The mean over the clusters of the largest ratio of two spreads to the distance between them. */
static double davies_bouldin(const clusters *c, int filled, double *worst) {
    const ar_kmeans *p = c->p;
#pragma omp parallel for num_threads(p->ctx->device.threads) if (p->clusters > 64)
    for (int i = 0; i < p->clusters; i++) {
        worst[i] = 0;
        for (int j = 0; j < p->clusters && c->weights[i] > 0; j++) {
            double square = 0;
            for (int column = 0; column < p->columns; column++) {
                const double offset = coordinate(c, i, column) - coordinate(c, j, column);
                square += offset * offset;
            }
            if (square > 0 && c->weights[j] > 0)
                worst[i] = fmax(worst[i], (c->spreads[i] + c->spreads[j]) / sqrt(square));
        }
    }
    double sum = 0;
    for (int i = 0; i < p->clusters; i++)
        sum += worst[i];
    return sum / filled;
}

bool ar_score_clusters(const ar_kmeans *p, const ar_kmeans_run *run, double scores[2]) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    void *distances = ar_allocate(device, AR_BACKEND, p->points.rows, ar_type_bytes(p->type));
    void *means = ar_allocate(device, AR_HOST, ar_centroid_bytes(p, p->clusters), 1);
    double *lists = ar_allocate(device, AR_HOST, 3L * p->clusters, sizeof *lists), within;
    if (!ar_measure_points(p, run->means, run->labels, distances, &within) || !lists) return false;
    const clusters c = {p, means, lists, lists + p->clusters};
    p->kernels->take_roots(device, distances, p->points.rows, 1);
    const double farthest =
        ar_largest(&p->ctx->comm, p->kernels->farthest(device, &p->points, distances).distance);
    ar_fetch(device, means, run->means, ar_centroid_bytes(p, p->clusters));
    if (!tally(p, run->labels, NULL, 1, c.weights) ||
        !tally(p, run->labels, distances, farthest, c.spreads))
        return false;
    int filled = 0;
    for (int j = 0; j < p->clusters; j++)
        if (c.weights[j] > 0) c.spreads[j] /= c.weights[j], filled++;
    const bool defined = filled > 1 && filled < p->rows;
    scores[0] = defined ? calinski_harabasz(&c, filled, within) : NAN;
    scores[1] = defined ? davies_bouldin(&c, filled, lists + 2L * p->clusters) : NAN;
    ar_scope_end(device, scope);
    return true;
}
