/* Compressed datasets. Each rank compresses whole chunks, and the first hands them to HDF5. */
#include "io/write/hdf5_writer.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <string.h>
#include <zlib.h>

typedef struct {
    hsize_t start[ANYRANK_MAX_AXES];
    uLongf length; /* 0 where a rank has run out of chunks */
    Bytef bytes[];
} packet;

typedef struct {
    ar_output *out;
    hid_t dataset;
    int64_t items, size; /* of a whole chunk, and of one item */
    Bytef *shuffled;
    packet *packet;
} packer;

/* HDF5's shuffle: every item's first byte, then every second one, and so on. */
static void pack(const packer *p, const ar_stored_box *box, const Bytef *items) {
    memset(p->shuffled, 0, p->items * p->size);
    for (int64_t byte = 0; byte < p->size; byte++)
        for (int64_t i = 0; i < box->items; i++)
            p->shuffled[byte * p->items + i] = items[i * p->size + byte];
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        p->packet->start[axis] = box->start[axis];
    p->packet->length = compressBound(AR_CHUNK_BYTES);
    if (compress2(p->packet->bytes, &p->packet->length, p->shuffled, p->items * p->size,
                  p->out->contents.compression) != Z_OK)
        ar_fail_output(p->out, "the compression failed");
}

static void take_chunk(void *data, const ar_stored_box *box, void *items) {
    const packer *p = data;
    anyrank_context *ctx = p->out->ctx;
    p->packet->length = 0;
    if (box->items) pack(p, box, items);
    if (ctx->comm.rank > 0)
        ar_send(&ctx->comm, 0, p->packet, (int)(sizeof(packet) + p->packet->length));
    for (int rank = 0; ctx->comm.rank == 0 && rank < ctx->comm.ranks; rank++) {
        if (rank > 0)
            ar_receive(&ctx->comm, rank, p->packet,
                       (int)(sizeof(packet) + compressBound(AR_CHUNK_BYTES)));
        if (p->packet->length && !ar_failed(&ctx->device))
            ar_check_hdf5(p->out, H5Dwrite_chunk(p->dataset, H5P_DEFAULT, 0, p->packet->start,
                                                 p->packet->length, p->packet->bytes));
    }
}

bool ar_write_chunks(ar_output *out, const anyrank_array *array, hid_t dataset) {
    anyrank_context *ctx = out->ctx;
    const ar_scope scope = ar_scope_begin(&ctx->device);
    const int64_t size = ar_type_bytes(array->type), rows = array->shape[0];
    const ar_hyperslabs chunks = ar_cut_rows(array, rows, AR_CHUNK_BYTES / size);
    packer p = {out,
                dataset,
                chunks.thickness * chunks.inner,
                size,
                ar_allocate(&ctx->device, AR_HOST, AR_CHUNK_BYTES, 1),
                ar_allocate(&ctx->device, AR_HOST,
                            (int64_t)(sizeof(packet) + compressBound(AR_CHUNK_BYTES)), 1)};
    int64_t *starts = ar_even_partition(&ctx->comm, rows);
    for (int rank = 0; starts && chunks.axis == 0 && rank <= ctx->comm.ranks; rank++)
        starts[rank] = ar_min(ar_ceil_div(starts[rank], chunks.thickness) * chunks.thickness, rows);
    anyrank_array aligned;
    const bool written =
        ar_agree_now(&ctx->comm) &&
        ar_redistribute(ctx, array, "the output", ANYRANK_NO_TYPE, starts, &aligned) &&
        ar_for_slabs(ctx, &aligned, AR_CHUNK_BYTES, take_chunk, &p);
    ar_scope_end(&ctx->device, scope);
    return written;
}
