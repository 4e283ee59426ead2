/* Builds the k-d tree of kmeans/tree_kernels.h on the host. */
#include "kmeans/problem.h"

#include "kmeans/tree_kernels.h"

#include <math.h>

typedef struct {
    double at[AR_TREE_COLUMNS];
    int32_t label;
} node;

bool ar_tree_pays(int columns, int clusters) {
    return columns <= AR_TREE_COLUMNS && clusters >= 512 << ar_max(columns, 2);
}

static uint8_t widest_axis(const node *nodes, int count) {
    uint8_t widest = 0;
    double widths[AR_TREE_COLUMNS];
    for (int axis = 0; axis < AR_TREE_COLUMNS; axis++) {
        double least = INFINITY, most = -INFINITY;
        for (int i = 0; i < count; i += 1 + count / 32) {
            const double at = nodes[i].at[axis];
            least = at < least ? at : least, most = at > most ? at : most;
        }
        widths[axis] = most - least;
        if (widths[axis] > widths[widest]) widest = (uint8_t)axis;
    }
    return widest;
}

/* Hoare's selection: no node before `place` then lies above it, and none after it below. */
static void select_along(node *nodes, int count, int place, int axis) {
    for (int low = 0, high = count - 1; low < high;) {
        const double pivot = nodes[place].at[axis];
        int i = low, j = high;
        while (i <= j) {
            while (nodes[i].at[axis] < pivot)
                i++;
            while (pivot < nodes[j].at[axis])
                j--;
            if (i > j) break;
            const node held = nodes[i];
            nodes[i++] = nodes[j], nodes[j--] = held;
        }
        if (j < place) low = i;
        if (place < i) high = j;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree.
static void arrange(node *nodes, uint8_t *axes, int count) {
    const int middle = count / 2;
    if (count <= AR_LEAF_SIZE) return;
    select_along(nodes, count, middle, axes[middle] = widest_axis(nodes, count));
    arrange(nodes, axes, middle);
    arrange(nodes + middle + 1, axes + middle + 1, count - middle - 1);
}

/* The tree lies in the present scope. */
static ar_centroid_tree build(const ar_kmeans *p, const void *centroids, int count) {
    ar_device *device = &p->ctx->device;
    const int64_t node_bytes = AR_TREE_COLUMNS * ar_type_bytes(p->type);
    void *values = ar_allocate(device, AR_HOST, count, node_bytes);
    int32_t *labels = ar_allocate(device, AR_HOST, count, sizeof *labels);
    uint8_t *axes = ar_zeroed(device, AR_HOST, count, sizeof *axes);
    node *nodes = ar_zeroed(device, AR_HOST, count, sizeof *nodes);
    if (!values || !labels || !axes || !nodes) return (ar_centroid_tree){0};
    ar_fetch(device, values, centroids, ar_centroid_bytes(p, count));
    for (int j = 0; j < count; j++) {
        nodes[j].label = j;
        for (int c = 0; c < p->columns; c++)
            nodes[j].at[c] = ar_get(values, p->type, (int64_t)j * p->columns + c);
    }
    arrange(nodes, axes, count);
    for (int j = 0; j < count; j++) {
        labels[j] = nodes[j].label;
        ar_set_all(ar_offset(values, j * node_bytes), p->type, nodes[j].at, AR_TREE_COLUMNS);
    }
    return (ar_centroid_tree){ar_upload(device, values, count, node_bytes),
                              ar_upload(device, labels, count, sizeof *labels),
                              ar_upload(device, axes, count, sizeof *axes), count};
}

void ar_label_by_tree(const ar_kmeans *p, const void *centroids, int count, int32_t *labels) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    const ar_centroid_tree tree = build(p, centroids, count);
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        AR_KERNELS(tree, device, p->type)
            ->search(device, &chunk.points, &tree, ar_part_for(&chunk, labels, sizeof *labels));
    ar_scope_end(device, scope);
}
