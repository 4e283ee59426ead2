/* The steps of kmeans/size_limit.c, for one point or one cluster. */
#ifndef AR_KMEANS_SIZE_LIMIT_KERNELS_H
#define AR_KMEANS_SIZE_LIMIT_KERNELS_H

#include "base/steps.h"
#include "kmeans/kernels.h"

enum { AR_BIN_BITS = 6, AR_BINS = 1 << AR_BIN_BITS, AR_REGRET_BITS = 19 };

/* A search for the least claim that a cluster keeps, a digit at a time. */
typedef struct {
    int64_t digits; /* so far; -1 if the cluster is not overfull */
    int64_t room;   /* for the claims that begin with them */
} ar_cutoff;

typedef struct {
    ar_neighbours choices;
    int32_t *labels;
    int64_t first_row, most; /* points in a cluster */
    double *prices;          /* infinite once a cluster is closed */
    double margin;           /* the usual one, between a point's two nearest centroids */
    int64_t *bins;           /* for each cluster */

    int64_t *claims; /* each point's regret at leaving, and below that its row, counted backwards */
    ar_cutoff *cutoffs;
    int row_bits, shift; /* the second is the place of the digit in hand */
    bool is_first_digit;
    int64_t aim;   /* the size that prices hold clusters to */
    double *moves; /* the last of each price */
} ar_pricing;

#define AR_PRICING_STEPS(STEP)                                                                     \
    STEP(choose_cluster, ar_pricing)                                                               \
    STEP(move_price, ar_pricing)                                                                   \
    STEP(stake_claim, ar_pricing)                                                                  \
    STEP(count_claim, ar_pricing)                                                                  \
    STEP(evict, ar_pricing)

typedef struct {
    AR_PRICING_STEPS(AR_DECLARE_STEP)
    AR_DECLARE_COUNT(narrow_cutoff, ar_pricing)
    ar_sum (*add_margins)(ar_device *, const ar_neighbours *, int64_t rows);
    /* Measures plain points anew against their choices. */
    void (*measure_choices)(ar_device *, const ar_points *, const void *centroids,
                            const ar_neighbours *);
} ar_size_limit_kernels;

AR_KERNEL_TABLE(ar_size_limit_kernels)

#endif
