#include "base/box.h"

ar_storage ar_storage_of(ar_box box) {
    const int64_t row = ar_length(box.along[0]);
    return (ar_storage){{box.along[0].begin, box.along[1].begin, box.along[2].begin},
                        row,
                        row * ar_length(box.along[1])};
}

/* The last axis goes first, so that its parts are whole planes. */
ar_box_parts ar_split_box(ar_box box, const int64_t thickness[AR_SIDES]) {
    ar_box_parts parts = {.interior = box};
    for (int side = AR_SIDES - 1; side >= 0; side--) {
        ar_box part = parts.interior;
        ar_range *rest = &parts.interior.along[side / 2], *taken = &part.along[side / 2];
        const int64_t length = ar_min(thickness[side], ar_length(*rest));
        if (side % 2)
            taken->begin = rest->end -= length;
        else
            taken->end = rest->begin += length;
        if (ar_box_nodes(part)) parts.shell[parts.shell_count++] = part;
    }
    return parts;
}

ar_box_parts ar_split_around(ar_box box, ar_box inner) {
    int64_t thickness[AR_SIDES];
    for (int side = 0; side < AR_SIDES; side++) {
        const ar_range all = box.along[side / 2], kept = inner.along[side / 2];
        thickness[side] = ar_max(side % 2 ? all.end - kept.end : kept.begin - all.begin, 0);
    }
    return ar_split_box(box, thickness);
}
