#include "grid/fields.h"

#include "base/array.h"

enum { ALIGNMENT = 256, USUAL_GHOST_PLANES = 4 };

ar_subdomain ar_subdomain_of(const ar_blocks *blocks, int rank, int margin) {
    ar_subdomain sub = {.own = ar_block_of(blocks, rank)};
    ar_box stored = sub.own;
    for (int axis = 0; axis < 3; axis++) {
        sub.n[axis] = blocks->cuts[axis][blocks->parts[axis]];
        sub.periodic[axis] = blocks->periodic[axis];
        sub.cut[axis] = ar_length(sub.own.along[axis]) < sub.n[axis];
        if (axis < 2 && blocks->parts[axis] > 1)
            stored.along[axis].begin -= margin, stored.along[axis].end += margin;
    }
    sub.storage = ar_storage_of(stored);
    return sub;
}

double ar_field_nodes(const ar_subdomain *sub) {
    return (double)sub->storage.plane * (double)(ar_length(sub->own.along[2]) + USUAL_GHOST_PLANES);
}

/* Vector steps run through the margins too, so those must start as 0. */
void *ar_new_field(ar_device *device, const ar_subdomain *sub, int depth, int64_t item_bytes) {
    const int64_t plane_bytes = sub->storage.plane * item_bytes;
    const int64_t before = ar_ceil_div(depth * plane_bytes, ALIGNMENT) * ALIGNMENT;
    const int64_t bytes = before + (ar_length(sub->own.along[2]) + depth) * plane_bytes;
    const bool has_margins = sub->storage.plane > ar_storage_of(sub->own).plane;
    char *block = (has_margins ? ar_zeroed : ar_allocate)(device, AR_BACKEND, bytes, 1);
    return block ? block + before : NULL;
}

/* A table leaves out whole runs of this length, which equal its second one. */
enum { TABLE_RUN = 1024 };

ar_host_table ar_new_table(ar_device *device, int64_t nodes, bool uniform) {
    const int64_t length =
        uniform && nodes > 8L * TABLE_RUN ? 3L * TABLE_RUN + nodes % TABLE_RUN : nodes;
    return (ar_host_table){ar_zeroed(device, AR_HOST, AR_TABLE_ROWS * length, sizeof(double)),
                           length};
}

static void *unabridged(ar_device *device, ar_space space, const void *table, int64_t length,
                        int64_t nodes, int64_t size) {
    const int64_t all = nodes * size, kept = length * size, run = ar_min(TABLE_RUN, length) * size;
    const ar_box_copy parts[] = {
        {{0, 0, all}, {0, 0, kept}, run, 1, AR_TABLE_ROWS},
        {{run, run, all}, {run, 0, kept}, run, (all - kept) / run, AR_TABLE_ROWS},
        {{all - kept + run, 0, all}, {run, 0, kept}, kept - run, 1, AR_TABLE_ROWS}};
    void *whole = ar_allocate(device, space, AR_TABLE_ROWS, all);
    const ar_box_copy *list =
        space == AR_HOST ? parts : ar_upload(device, parts, AR_COUNT(parts), sizeof *parts);
    if (!ar_failed(device))
        (space == AR_HOST ? ar_cpu_backend() : device->backend)
            ->copy_boxes(device, whole, table, list, AR_COUNT(parts), AR_TABLE_ROWS * all,
                         (int)size);
    ar_free(device, list);
    return whole;
}

double *ar_whole_table(ar_device *device, ar_host_table table, int64_t nodes) {
    return unabridged(device, AR_HOST, table.rows, table.length, nodes, sizeof(double));
}

const void *ar_upload_table(ar_device *device, ar_host_table given, int64_t nodes,
                            anyrank_type type) {
    const double *table = given.rows;
    const int64_t length = given.length;
    const int64_t count = AR_TABLE_ROWS * length;
    double *equal_run = ar_zeroed(device, AR_HOST, length, sizeof *equal_run);
    void *narrowed = ar_allocate(device, AR_HOST, count, ar_type_bytes(type));
    if (!narrowed) return NULL;
    /* First marks where a row changes, then counts the entries up to the next mark. */
    for (const double *row = table; row < table + AR_EQUAL_RUN * length; row += length)
        for (int64_t i = 0; i + 1 < length; i++)
            equal_run[i] += row[i] != row[i + 1] ? 1.0 : 0.0;
    for (int64_t i = length - 1, run = 0; i >= 0; i--)
        equal_run[i] = (double)(run = equal_run[i] > 0 ? 1 : run + 1);
    ar_set_all(narrowed, type, table, AR_EQUAL_RUN * length);
    ar_set_all(ar_offset(narrowed, AR_EQUAL_RUN * length * ar_type_bytes(type)), type, equal_run,
               length);
    ar_free(device, equal_run);
    const void *uploaded = ar_upload(device, narrowed, count, ar_type_bytes(type));
    ar_free(device, narrowed);
    if (length == nodes) return uploaded;
    const void *whole =
        unabridged(device, AR_BACKEND, uploaded, length, nodes, ar_type_bytes(type));
    ar_free(device, uploaded);
    return whole;
}
