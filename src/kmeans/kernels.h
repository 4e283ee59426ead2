/* The local steps of Lloyd's algorithm. kmeans/points.h has their formulas. */
#ifndef AR_KMEANS_KERNELS_H
#define AR_KMEANS_KERNELS_H

#include "base/kernel_table.h"
#include "base/stop_rule.h"
#include "base/sum.h"
#include "base/unpack_kernels.h"

/* How stored numbers become coordinates. Each step is left out where its field is 0, and all are
 * for *plain* points. The others are *encoded*, and only some kernels take them. */
typedef struct {
    ar_code code;         /* of numbers that are narrower than the precision */
    const int64_t *picks; /* each point's stored row, counted from `first_stored` */
    int64_t first_stored;
    const double *fill;            /* for each column, what stands in for NaN */
    const double *shift, *divisor; /* for each column */
    const void *norms;             /* for each point, in twice the bytes of a coordinate */
    double unit;                   /* a last divisor */
} ar_encoding;

typedef struct {
    const void *data;    /* rows x columns */
    const void *weights; /* one for each row, at most 1; or NULL */
    int64_t rows, first_row;
    int columns;
    ar_encoding encoding;
    /* Sparse points have these, as CSR does, and `data` has their entries. */
    const int64_t *starts, *indices;
} ar_points;

#define AR_CHANGES_VALUES(e) ((e).fill || (e).shift || (e).norms || (e).unit != 0)
#define AR_IS_ENCODED(e) ((e).code || (e).picks || AR_CHANGES_VALUES(e))

/* Each field combines by maximum. A NaN or an infinity shows in the first two. */
typedef struct {
    int64_t most, negated_least; /* order keys */
    int64_t negated_lowest_bit;  /* of the values that are not 0 */
} ar_column_range;

/* Where one column's limbs lie within a cluster's words. */
typedef struct {
    int offset, count, lowest;
    int bits; /* that the sum over all points may have */
} ar_limb_span;

/* Each cluster's exact sums: its count, then limbs for every column and for the weight. They
 * persist between iterations, and only points that change cluster are taken out and put in. */
typedef struct {
    int64_t *words;            /* clusters x stride, then the number of moves made */
    const ar_limb_span *spans; /* columns + 1 */
    int clusters, stride;
    const int64_t *halted; /* while this is not 0, no point is labelled or moved */
} ar_cluster_sums;

/* Where a column's limbs lie within a cluster's words, and within its packed ones. */
typedef struct {
    int offset, limbs, packed_offset, words;
} ar_packed_field;

/* The changes to a rank's sums, on their way to the totals of all ranks. */
typedef struct {
    ar_cluster_sums sums;
    const ar_packed_field *layout;
    int fields, stride;
    int payload;    /* bits of a packed word, unless it is a field's last */
    int64_t *marks; /* whether each cluster has changed, then the rank's moves so far */
    int64_t *changed, *packed, *totals;
} ar_sum_packing;

/* How to find nearest centroids among these points, and what the back end keeps for it. */
typedef struct {
    ar_points points; /* they may be encoded if the search is filtered */
    int64_t most_rows;
    int most_centroids;
    bool filtered;
    bool
        bounded; /* it carries bounds from one iteration to the next, and its points never change */
    const double *centre; /* with a filter: a point amid the data */
    double reach;         /* no coordinate of a point or centroid is farther from it */
    int widest;           /* the column whose values spread most */
    void *state;
} ar_search;

/* For each point, its nearest centroids in order, and the squared distances to them. */
typedef struct {
    int32_t *labels;
    void *squares;
    int width;
} ar_neighbours;

enum { AR_MOST_FILTERED = 16 };

typedef struct {
    int64_t count;
    bool empty; /* has no weight */
} ar_cluster_count;

enum { AR_LLOYD_CONVERGED = 1, AR_LLOYD_FOUND_EMPTY, AR_LLOYD_STOPPED };

/* The loop's scalars. Kernels keep them in the back end's memory and test for a stop, so that the
 * host need not wait for an iteration. Once the loop has halted, queued steps do nothing. */
typedef struct {
    double most_changed, most_shift, least_gain; /* it has converged when any of these is met */
    /* The inertia is the scatter of the points about a reference, less what the centroids explain.
     */
    double scatter, explained;
    int64_t accepts_empty; /* for one update, empty clusters do not halt it */
    int64_t iteration, moves, halted;
    /* Changed labels, shift and the fall in inertia, by iteration modulo its length. */
    double history[AR_MOST_QUEUED][3];

    /* Of the update under way. */
    ar_sum sums[2]; /* of the centroids' squared movements, and of what they explain */
    int64_t empty_clusters, blocks_done;
} ar_lloyd_scalars;

/* The centroids become the clusters' means, and `earlier` what they were. An empty cluster keeps
 * its centroid. */
typedef struct {
    ar_cluster_sums sums;
    int columns;
    bool spherical;
    void *centroids, *earlier;
    const void *reference;
    ar_cluster_count *counts;
    ar_lloyd_scalars *scalars;
} ar_update;

typedef struct {
    double distance; /* squared */
    int64_t row;     /* local; -1 if no point is away from its centroid */
} ar_farthest;

typedef struct {
    int64_t key, row; /* the magnitude key of a squared distance */
} ar_closest;

typedef struct {
    /* Whether the filter is the faster way for this shape. */
    bool (*filter_pays)(int columns, int clusters);
    /* Whether bounds may save more than they cost, on this many points. */
    bool (*bounds_pay)(int64_t rows, int columns, int clusters);
    /* What a search will keep for its points. */
    double (*search_bytes)(const ar_search *);

    /* These three take encoded points. */
    /* Writes point rows[i] as plain row slots[i] of `out`; a NULL list counts from 0. Without any
     * lists or picks, `out` may be data of the working precision. */
    void (*decode)(ar_device *, const ar_points *, const int64_t *rows, const int64_t *slots,
                   int64_t count, void *out);
    /* Finds what would scale each point to length 1. Returns the first point of zeros, or -1. */
    int64_t (*find_norms)(ar_device *, const ar_points *, void *norms);
    /* For each NaN, adds 1 to its column's count and sets its point's mark. */
    void (*count_missing)(ar_device *, const ar_points *, int64_t *counts, uint8_t *marks);
    /* Copies row i of `from`, which has this many 4-byte words, to row slots[i] of `to`. */
    void (*spread)(ar_device *, const void *from, const int64_t *slots, int64_t count,
                   int64_t words, void *to);

    /* Raises `ranges`, one for each column. */
    void (*find_ranges)(ar_device *, const ar_points *, ar_column_range *ranges);
    /* Adds (x - shift) factor, or its square, to each column's sum. */
    void (*add_moments)(ar_device *, const ar_points *, const double *shift, const double *factor,
                        bool squared, ar_sum *sums);

    /* Sets search->state, from the pool. */
    void (*open_search)(ar_device *, ar_search *);
    /* Call it whenever the search has been given points. */
    void (*load_search)(ar_device *, const ar_search *);
    /* Gives each point the label of its nearest centroid. With `sums`, also moves each point whose
     * label changed; a label of -1 is in no cluster yet. */
    void (*assign)(ar_device *, const ar_search *, const void *centroids, int count,
                   int32_t *labels, const ar_cluster_sums *sums);
    /* The same with labels that are known. The points may be encoded. */
    void (*relabel)(ar_device *, const ar_points *, const int32_t *fresh, int32_t *labels,
                    const ar_cluster_sums *);
    /* For a filtered search, and a width of up to AR_MOST_FILTERED. It may leave a point with a
     * first label of -1. */
    void (*filter_neighbours)(ar_device *, const ar_search *, const void *centroids, int count,
                              const ar_neighbours *);
    /* Lists such points, in any order, and returns how many. */
    int64_t (*list_unlabelled)(ar_device *, const ar_neighbours *, int64_t rows, int64_t *list);
    void (*take_nearest)(ar_device *, const ar_neighbours *, int64_t rows, int32_t *labels);
    /* Moves one point of the search's, which need not be loaded. */
    void (*reassign)(ar_device *, const ar_search *, int64_t row, int cluster, int32_t *labels,
                     const ar_cluster_sums *);
    void (*mark_changes)(ar_device *, const ar_sum_packing *);
    /* For the first `count` changed clusters: the first also clears their sums, and the second adds
     * to their totals. */
    void (*pack_changes)(ar_device *, const ar_sum_packing *, int64_t count);
    void (*unpack_changes)(ar_device *, const ar_sum_packing *, int64_t count);
    /* Also ends the iteration. */
    void (*update)(ar_device *, const ar_update *);

    /* Returns the weighted sum of squared distances from the points to their centroids, and
     * stores those squares if `squares` is not NULL. The points may be encoded. */
    ar_sum (*measure)(ar_device *, const ar_points *, const void *centroids, const int32_t *labels,
                      void *squares);
    /* Stores the squared distance from each point to each of `count` centroids. */
    void (*measure_all)(ar_device *, const ar_points *, const void *centroids, int count,
                        void *squares);
    void (*add_prices)(ar_device *, void *squares, int64_t rows, int count, const double *prices);
    /* Of such squares: the `wanted` least in each row, and their columns. Ties go to the lowest. */
    void (*pick_nearest)(ar_device *, const void *squares, int64_t rows, int count, int wanted,
                         int32_t *columns, void *least);
    /* The least in each column, and its lowest row. */
    void (*pick_rows)(ar_device *, const void *squares, int64_t rows, int count, ar_closest *);
    /* Among the points that have weight; ties go to the lowest row. */
    ar_farthest (*farthest)(ar_device *, const ar_points *, const void *squares);
    /* squares = sqrt(squares) factor */
    void (*take_roots)(ar_device *, void *squares, int64_t count, double factor);
    /* Brings centroids to the input's units, and puts them in a model that has its first two rows.
     */
    void (*unscale)(ar_device *, void *centroids, int64_t count, int columns, double unit,
                    double *model);
} ar_kmeans_kernels;

AR_KERNEL_TABLE(ar_kmeans_kernels)

AR_TUNED(ar_kmeans_kernels, filter_pays);
AR_TUNED(ar_kmeans_kernels, bounds_pay);
AR_TUNED(ar_kmeans_kernels, search_bytes);
AR_TUNED(ar_kmeans_kernels, decode);
AR_TUNED(ar_kmeans_kernels, find_norms);
AR_TUNED(ar_kmeans_kernels, count_missing);
AR_TUNED(ar_kmeans_kernels, find_ranges);
AR_TUNED(ar_kmeans_kernels, add_moments);
AR_TUNED(ar_kmeans_kernels, open_search);
AR_TUNED(ar_kmeans_kernels, load_search);
AR_TUNED(ar_kmeans_kernels, assign);
AR_TUNED(ar_kmeans_kernels, relabel);
AR_TUNED(ar_kmeans_kernels, filter_neighbours);
AR_TUNED(ar_kmeans_kernels, reassign);
AR_TUNED(ar_kmeans_kernels, update);
AR_TUNED(ar_kmeans_kernels, measure);
AR_TUNED(ar_kmeans_kernels, measure_all);
AR_TUNED(ar_kmeans_kernels, pick_nearest);

#endif
