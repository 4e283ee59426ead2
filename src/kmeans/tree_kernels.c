/* Rounding is monotonic, so no computed distance is below that of its difference along one axis.
 * A subtree beyond the best so far can therefore be left out, and no label changes. */
#include "kmeans/tree_kernels.h"
#include "base/loops.h"
#include "kmeans/points.h"

enum { DEEPEST = 24 };

typedef struct __attribute__((aligned(16))) {
    real at[AR_TREE_COLUMNS];
} ar_position;

typedef struct {
    int begin, end;
    real square; /* none of its centroids is nearer */
} ar_subtree;

AR_INLINE ar_entrant ar_nearer(const ar_centroid_tree *t, int place, ar_position x,
                               ar_entrant best) {
    const ar_position c = ((const ar_position *)t->nodes)[place];
    ar_entrant e = {0, 0};
    AR_UNROLL
    for (int i = 0; i < AR_TREE_COLUMNS; i++)
        e.square = ar_distance_step(e.square, x.at[i], c.at[i]);
    if (e.square > best.square) return best;
    e.column = t->labels[place];
    return ar_comes_before(e, best) ? e : best;
}

AR_INLINE int32_t ar_search_tree(const ar_points *p, const ar_centroid_tree *t, int64_t row) {
    const real *own = ar_point(p, row);
    ar_position x;
    AR_UNROLL
    for (int i = 0; i < AR_TREE_COLUMNS; i++)
        x.at[i] = i < p->columns ? own[i] : 0;
    ar_entrant best = {INFINITY, INT32_MAX};
    ar_subtree waiting[DEEPEST], here = {0, t->count, 0};
    for (int depth = 0;;) {
        while (here.end - here.begin > AR_LEAF_SIZE) {
            const int middle = (here.begin + here.end) / 2, axis = t->axes[middle];
            const real split = ((const ar_position *)t->nodes)[middle].at[axis];
            const bool below = own[axis] < split;
            const ar_subtree other = {below ? middle + 1 : here.begin, below ? here.end : middle,
                                      ar_distance_step(0, own[axis], split)};
            waiting[depth++] = other;
            best = ar_nearer(t, middle, x, best);
            here.begin = below ? here.begin : middle + 1, here.end = below ? middle : here.end;
        }
        for (int place = here.begin; place < here.end; place++)
            best = ar_nearer(t, place, x, best);
        do {
            if (!depth) return best.column;
            here = waiting[--depth];
        } while (here.square > best.square);
    }
}

static void search(ar_device *device, const ar_points *points, const ar_centroid_tree *tree,
                   int32_t *labels) {
    const ar_points p = *points;
    const ar_centroid_tree t = *tree;
    FOR_EACH(device, row, p.rows, 256, labels[row] = ar_search_tree(&p, &t, row));
}

const ar_tree_kernels AR_VARIANT(ar_tree_kernels) = {search};
