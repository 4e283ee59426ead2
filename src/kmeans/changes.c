/* The ranks' cluster sums, where they are too many to add up whole in each iteration. Only the
 * clusters that some rank has changed travel, and their limbs are packed into fewer words. */
#include "kmeans/changes.h"

#include "base/exact_sum.h"

/* A word but the last must leave room for all ranks' addends, and the last may wrap. */
static int words_for(int bits, int payload) {
    return bits == 0 ? 0 : 1 + (int)ar_ceil_div(ar_max(bits - 63, 0), payload);
}

ar_changes ar_new_changes(const ar_kmeans *p, const ar_cluster_sums *mine,
                          const ar_limb_span *spans) {
    ar_comm *comm = &p->ctx->comm;
    ar_device *device = comm->device;
    const int fields = p->columns + 1 + (p->points.weights != NULL);
    ar_changes c = {.marks = ar_new_reduction(comm, p->clusters + 1L)};
    ar_sum_packing *t = &c.packing;
    *t = (ar_sum_packing){*mine, .fields = fields, .payload = 62 - ilogb(comm->ranks),
                          .marks = c.marks.mine};
    ar_packed_field *list = ar_allocate(device, AR_HOST, fields, sizeof *list);
    for (int i = 0; list && i < fields; i++) {
        const ar_limb_span span = i ? spans[i - 1] : AR_COUNT_SPAN;
        list[i] =
            (ar_packed_field){span.offset, span.count, t->stride, words_for(span.bits, t->payload)};
        t->stride += list[i].words;
    }
    t->layout = ar_upload(device, list, fields, sizeof *list);
    t->totals = ar_zeroed(device, AR_BACKEND, (int64_t)p->clusters * mine->stride + 1, 8);
    t->packed = ar_allocate(device, AR_BACKEND, (int64_t)p->clusters * t->stride, 8);
    t->changed = ar_allocate(device, AR_BACKEND, p->clusters, sizeof *t->changed);
    c.seen = ar_allocate(device, AR_HOST, p->clusters + 1L, sizeof *c.seen);
    ar_free(device, list);
    return c;
}

bool ar_add_changes(const ar_kmeans *p, const ar_changes *c) {
    ar_comm *comm = &p->ctx->comm;
    const ar_sum_packing *t = &c->packing;
    const int64_t word = sizeof *c->seen;
    p->kernels->mark_changes(comm->device, t);
    if (!ar_queue_reduction(comm, &c->marks) ||
        !ar_look(comm, &c->marks, c->seen, c->marks.total, (p->clusters + 1) * word) ||
        !ar_check_or_abort(p->ctx))
        return false;
    ar_copy(comm->device, t->totals + (int64_t)p->clusters * t->sums.stride, c->seen + p->clusters,
            word);
    int64_t count = 0;
    for (int cluster = 0; cluster < p->clusters; cluster++)
        if (c->seen[cluster]) c->seen[count++] = cluster;
    ar_copy(comm->device, t->changed, c->seen, count * word);
    p->kernels->pack_changes(comm->device, t, count);
    if (count) ar_add_buffer(comm, AR_WORDS, t->packed, count * t->stride);
    p->kernels->unpack_changes(comm->device, t, count);
    return true;
}
