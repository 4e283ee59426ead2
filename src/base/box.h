/* Boxes of a grid's nodes, and where they lie in memory. Axis 0 is the contiguous one. */
#ifndef AR_BASE_BOX_H
#define AR_BASE_BOX_H

#include "base/array.h"

/* Global indices. */
typedef struct {
    ar_range along[3];
} ar_box;

/* Node (i, j, k) is item (i - origin[0]) + (j - origin[1]) row + (k - origin[2]) plane. */
typedef struct {
    int64_t origin[3], row, plane;
} ar_storage;

/* 0 for a range that ends before it begins. */
static inline int64_t ar_length(ar_range range) {
    return ar_max(range.end - range.begin, 0);
}

static inline int64_t ar_box_nodes(ar_box box) {
    return ar_length(box.along[0]) * ar_length(box.along[1]) * ar_length(box.along[2]);
}

static inline ar_range ar_common_range(ar_range a, ar_range b) {
    const ar_range common = {ar_max(a.begin, b.begin), ar_min(a.end, b.end)};
    return common;
}

static inline ar_box ar_common_box(ar_box a, ar_box b) {
    for (int axis = 0; axis < 3; axis++)
        a.along[axis] = ar_common_range(a.along[axis], b.along[axis]);
    return a;
}

/* The storage of an array that holds just this box. */
ar_storage ar_storage_of(ar_box);

/* A box as its interior, and the shell of up to six boxes around that. */
enum { AR_SIDES = 6 };

typedef struct {
    ar_box interior, shell[AR_SIDES];
    int shell_count;
} ar_box_parts;

/* `thickness` is the shell's on each side: by axis, the lower one first. */
ar_box_parts ar_split_box(ar_box, const int64_t thickness[AR_SIDES]);
/* The interior is what the box has in common with `inner`. */
ar_box_parts ar_split_around(ar_box, ar_box inner);

/* A box's place in an array, in bytes. */
typedef struct {
    int64_t offset, row, plane;
} ar_box_place;

typedef struct ar_box_copy {
    ar_box_place to, from;
    int64_t row_bytes, rows, planes;
} ar_box_copy;

#endif
