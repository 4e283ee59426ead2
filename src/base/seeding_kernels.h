/* The local steps of k-means|| and of greedy k-means++. numerics/seeding_steps.h has the formulas.
 */
#ifndef AR_BASE_SEEDING_KERNELS_H
#define AR_BASE_SEEDING_KERNELS_H

#include "base/kmeans_kernels.h"

/* For each point, the nearest candidate so far and the squared distance to it. */
typedef struct {
    int32_t *labels;
    void *squares;
} ar_nearest;

typedef struct {
    uint64_t seed;
    uint32_t round;
    double factor; /* a point is drawn with chance weight x square x factor */
} ar_sampling;

/* Greedy k-means++ on a sample that every rank holds whole. Its sums run in one fixed order:
 * through each chunk of AR_SEED_CHUNK points, then over the chunks. */
enum { AR_SEED_CHUNK = 64, AR_MAX_TRIALS = 32 };

typedef struct {
    const void *sample;
    const double *weights;
    int rows, columns, clusters, trials;
    uint64_t seed;
    void *squares;      /* rows: to the nearest centroid chosen */
    void *tried;        /* trials x rows: the same, if that trial were chosen too */
    double *potentials; /* trials x chunks */
    int *picks;         /* trials: the row that each one tries */
    void *centroids;
} ar_greedy;

typedef struct ar_seeding_kernels {
    /* Copies local rows rows[i] to out[slots[i]]. */
    void (*gather)(ar_device *, const ar_points *, const int64_t *rows, const int64_t *slots,
                   int64_t count, void *out);
    /* Where `fresh` is nearer, or `offset` is 0, `nearest` takes it, with `offset` added to the
     * label. Returns the weighted sum of the squares. */
    ar_sum (*keep_nearer)(ar_device *, const ar_points *, ar_nearest fresh, int offset,
                          ar_nearest nearest);
    /* Lists up to `room` drawn local rows, in any order, and returns how many were drawn. */
    int64_t (*draw)(ar_device *, const ar_points *, const void *squares, ar_sampling, int64_t *rows,
                    int64_t room);
    /* Adds each point's weight, times `unit` and rounded up, to its label's tally. */
    void (*tally)(ar_device *, const ar_points *, const int32_t *labels, double unit,
                  int64_t *tallies);
    void (*greedy)(ar_device *, const ar_greedy *);
} ar_seeding_kernels;

#endif
