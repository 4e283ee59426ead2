/* Compressed datasets. Each rank deflates and writes whole chunks, where the first tells it to. */
#include "io/write/hdf5_writer.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <string.h>
#include <zlib.h>

typedef struct {
    hsize_t start[ANYRANK_MAX_AXES];
    uLongf length; /* 0 where a rank has run out of chunks */
} chunk;

typedef struct {
    ar_hdf5_writer *w;
    hid_t dataset;
    int64_t items, size; /* of a whole chunk, and of one item */
    Bytef *shuffled, *deflated;
} packer;

/* HDF5's shuffle: every item's first byte, then every second one, and so on. */
static chunk pack(const packer *p, const ar_stored_box *box, const Bytef *items) {
    memset(p->shuffled, 0, p->items * p->size);
    for (int64_t byte = 0; byte < p->size; byte++)
        for (int64_t i = 0; i < box->items; i++)
            p->shuffled[byte * p->items + i] = items[i * p->size + byte];
    chunk c = {.length = compressBound(AR_CHUNK_BYTES)};
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        c.start[axis] = box->start[axis];
    if (compress2(p->deflated, &c.length, p->shuffled, p->items * p->size,
                  p->w->out->contents.compression) != Z_OK)
        ar_fail_output(p->w->out, "the compression failed");
    return c;
}

static int64_t place(const packer *p, const chunk *c) {
    return c->length ? ar_place_chunk(p->w, p->dataset, c->start, (int64_t)c->length) : -1;
}

static void take_chunk(void *data, const ar_stored_box *box, void *items) {
    const packer *p = data;
    ar_comm *comm = &p->w->out->ctx->comm;
    const chunk own = box->items ? pack(p, box, items) : (chunk){0};
    int64_t offset = comm->rank ? -1 : place(p, &own);
    if (comm->rank) ar_send(comm, 0, &own, sizeof own), ar_receive(comm, 0, &offset, sizeof offset);
    for (int rank = 1; comm->rank == 0 && rank < comm->ranks; rank++) {
        chunk theirs;
        ar_receive(comm, rank, &theirs, sizeof theirs);
        ar_send(comm, rank, &(int64_t){place(p, &theirs)}, sizeof offset);
    }
    if (offset >= 0) ar_write_bytes(p->w->out, p->deflated, offset, (int64_t)own.length);
}

bool ar_write_chunks(ar_hdf5_writer *w, const anyrank_array *array, hid_t dataset) {
    anyrank_context *ctx = w->out->ctx;
    const ar_scope scope = ar_scope_begin(&ctx->device);
    const int64_t size = ar_type_bytes(array->type), rows = array->shape[0];
    const ar_hyperslabs chunks = ar_cut_rows(array, rows, AR_CHUNK_BYTES / size);
    packer p = {w,
                dataset,
                chunks.thickness * chunks.inner,
                size,
                ar_allocate(&ctx->device, AR_HOST, AR_CHUNK_BYTES, 1),
                ar_allocate(&ctx->device, AR_HOST, (int64_t)compressBound(AR_CHUNK_BYTES), 1)};
    int64_t *starts = ar_even_partition(&ctx->comm, rows);
    for (int rank = 0; starts && chunks.axis == 0 && rank <= ctx->comm.ranks; rank++)
        starts[rank] = ar_min(ar_ceil_div(starts[rank], chunks.thickness) * chunks.thickness, rows);
    anyrank_array aligned;
    const bool written =
        ar_agree_now(&ctx->comm) &&
        ar_redistribute(ctx, array, "the output", ANYRANK_NO_TYPE, starts, &aligned) &&
        ar_for_slabs(ctx, &aligned, AR_CHUNK_BYTES, take_chunk, &p);
    ar_keep(&ctx->device, w->places, w), ar_keep(&ctx->device, w->out->written, w);
    ar_scope_end(&ctx->device, scope);
    ar_disown(&ctx->device, w);
    return written;
}
