#include "io/core/hyperslabs.h"

#include <string.h>

ar_hyperslabs ar_cut_rows(const anyrank_array *array, int64_t rows, int64_t most_items) {
    ar_hyperslabs p = {.axes = array->axes, .inner = ar_row_items(array), .count = 1};
    memcpy(p.shape, array->shape, sizeof p.shape);
    p.shape[0] = rows;
    if (rows == 0 || p.inner == 0) return (ar_hyperslabs){0};
    for (; p.inner > most_items; p.inner /= p.shape[++p.axis])
        p.count *= p.shape[p.axis];
    p.thickness = ar_min(most_items / p.inner, p.shape[p.axis]);
    p.count *= ar_ceil_div(p.shape[p.axis], p.thickness);
    return p;
}

ar_stored_box ar_hyperslab(const ar_hyperslabs *p, int64_t number) {
    ar_stored_box box = {0};
    if (number >= p->count) return box;
    const int64_t length = p->shape[p->axis], cuts = ar_ceil_div(length, p->thickness);
    memcpy(box.count, p->shape, sizeof box.count);
    box.start[p->axis] = number % cuts * p->thickness;
    box.count[p->axis] = ar_min(p->thickness, length - box.start[p->axis]);
    box.offset = (number / cuts * length + box.start[p->axis]) * p->inner;
    box.items = box.count[p->axis] * p->inner;
    for (int64_t axis = p->axis - 1, outer = number / cuts; axis >= 0; outer /= p->shape[axis--]) {
        box.start[axis] = outer % p->shape[axis];
        box.count[axis] = 1;
    }
    return box;
}
