/* The local steps of k-means|| and of greedy k-means++. */
#ifndef AR_KMEANS_SEEDING_KERNELS_H
#define AR_KMEANS_SEEDING_KERNELS_H

#include "base/kernel_table.h"
#include "kmeans/kernels.h"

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

/* Greedy k-means++ on a sample that every rank holds whole. Its trials are rows of that sample. */
typedef struct {
    ar_points sample; /* with weights of at most 1 */
    void *squares;    /* for each row, to the nearest centroid chosen */
    const void *trials;
    int count;
} ar_trials;

typedef struct {
    /* Where `fresh` is nearer, or `offset` is 0, `nearest` takes it, with `offset` added to the
     * label. Returns the weighted sum of the squares. */
    ar_sum (*keep_nearer)(ar_device *, const ar_points *, ar_nearest fresh, int offset,
                          ar_nearest nearest);
    /* Lists up to `room` drawn local rows, in any order, and returns how many were drawn. */
    int64_t (*draw)(ar_device *, const ar_points *, const void *squares, ar_sampling, int64_t *rows,
                    int64_t room);
    /* Adds each point's weight, times its factor if there are any and times `unit`, rounded up, to
     * its label's tally. */
    void (*tally)(ar_device *, const ar_points *, const int32_t *labels, int count,
                  const void *factors, double unit, int64_t *tallies);
    /* Adds to each trial's gain how far it would lower the weighted squares, in whole `unit`s. */
    void (*weigh_trials)(ar_device *, const ar_trials *, double unit, int64_t *gains);
    /* The same for one trial, from a table of the squares from each row to each trial. */
    int64_t (*weigh_measured)(ar_device *, const ar_trials *, const void *table, int trial,
                              double unit);
    /* Lowers the squares to those from the trials. */
    void (*take_trials)(ar_device *, const ar_trials *);
} ar_seeding_kernels;

AR_KERNEL_TABLE(ar_seeding_kernels)

AR_TUNED(ar_seeding_kernels, weigh_trials);
AR_TUNED(ar_seeding_kernels, take_trials);

#endif
