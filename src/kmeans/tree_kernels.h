/* Nearest centroids through a k-d tree, for few columns and many centroids. */
#ifndef AR_KMEANS_TREE_KERNELS_H
#define AR_KMEANS_TREE_KERNELS_H

#include "kmeans/kernels.h"

enum { AR_TREE_COLUMNS = 4, AR_LEAF_SIZE = 7 };

/* The centroids in the tree's order, each padded with zeros to AR_TREE_COLUMNS. A subtree is a run
 * of them. Unless it is a leaf, its middle one parts the others along `axes[middle]`. */
typedef struct {
    const void *nodes;
    const int32_t *labels;
    const uint8_t *axes;
    int count;
} ar_centroid_tree;

typedef struct {
    /* Gives plain points the labels that direct differences would. */
    void (*search)(ar_device *, const ar_points *, const ar_centroid_tree *, int32_t *labels);
} ar_tree_kernels;

AR_KERNEL_TABLE(ar_tree_kernels)

#endif
