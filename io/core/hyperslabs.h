/* A run of an array's rows, cut into boxes of bounded size. */
#ifndef AR_IO_HYPERSLABS_H
#define AR_IO_HYPERSLABS_H

#include "base/array.h"

enum { AR_SLAB_BYTES = 16 << 20 };

typedef struct {
    int64_t start[ANYRANK_MAX_AXES], count[ANYRANK_MAX_AXES];
    int64_t offset, items; /* within the run */
} ar_stored_box;

typedef struct {
    int axes;
    int64_t shape[ANYRANK_MAX_AXES]; /* of the run */
    int axis;                        /* boxes are whole on later axes, and one thick on earlier */
    int64_t thickness, inner, count;
} ar_hyperslabs;

/* Each slab is contiguous. */
ar_hyperslabs ar_cut_rows(const anyrank_array *, int64_t rows, int64_t most_items);
/* Past the last slab, a box with no items. Rows count from the start of the run. */
ar_stored_box ar_hyperslab(const ar_hyperslabs *, int64_t number);

#endif
