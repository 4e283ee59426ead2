/* A rank's own writes to an output, and reading them back. */
#include "io/write/output.h"

#include "mpi/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { READ_BACK_BYTES = 1 << 20 };

static ar_written *record_for(ar_output *out, int64_t offset) {
    ar_written *last = out->written_count ? &out->written[out->written_count - 1] : NULL;
    if (last && last->offset + last->bytes == offset) return last;
    if (!ar_grow(&out->ctx->device, &out->written, &out->written_capacity, out->written_count,
                 sizeof *out->written))
        return NULL;
    out->written[out->written_count] = (ar_written){.offset = offset};
    return &out->written[out->written_count++];
}

void ar_expect_bytes(ar_output *out, const void *bytes, int64_t offset, int64_t count) {
    ar_written *record = out->verified && count ? record_for(out, offset) : NULL;
    if (!record) return;
    record->crc = crc32_z(record->crc, bytes, count);
    record->bytes += count;
}

/* Continues a checksum with bytes of the file, as far as it has them. */
static unsigned long checksum(const ar_output *out, unsigned long crc, ar_range bytes) {
    ar_device *device = &out->ctx->device;
    Bytef *buffer = ar_allocate(device, AR_HOST, READ_BACK_BYTES, 1);
    for (ssize_t got = 1; buffer && got > 0 && bytes.begin < bytes.end; bytes.begin += got) {
        got = TEMP_FAILURE_RETRY(pread(
            out->file, buffer, ar_min(READ_BACK_BYTES, bytes.end - bytes.begin), bytes.begin));
        if (got < 0) ar_fail_output(out, strerror(errno));
        crc = crc32_z(crc, buffer, ar_max(got, 0));
    }
    ar_free(device, buffer);
    return crc;
}

void ar_expect_unchanged(ar_output *out, int64_t offset, int64_t count) {
    ar_written *record = out->verified && count > 0 ? record_for(out, offset) : NULL;
    if (!record) return;
    record->crc = checksum(out, record->crc, (ar_range){offset, offset + count});
    record->bytes += count;
}

/* This node's cache would show what this rank wrote, and not what the server has. */
void ar_verify_bytes(ar_output *out) {
    posix_fadvise(out->file, 0, 0, POSIX_FADV_DONTNEED);
    char reason[256] = "the file system does not hold the bytes that it was given";
    if (out->collective)
        snprintf(reason + strlen(reason), sizeof reason - strlen(reason), "; try %s direct",
                 ar_name(&out->ctx->device, "io"));
    for (const ar_written *w = out->written; w < out->written + out->written_count; w++)
        if (checksum(out, 0, (ar_range){w->offset, w->offset + w->bytes}) != w->crc)
            ar_fail_output(out, reason);
}

bool ar_write_bytes(ar_output *out, const void *bytes, int64_t offset, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const ssize_t put = pwrite(out->file, ar_offset(bytes, done), count - done, offset + done);
        if (put < 0 && errno != EINTR) return ar_fail_output(out, strerror(errno));
        done += ar_max(put, 0);
    }
    ar_expect_bytes(out, bytes, offset, count);
    return true;
}

bool ar_for_slabs(anyrank_context *ctx, const anyrank_array *array, int64_t slab_bytes,
                  ar_slab_taker *take, void *writer) {
    ar_device *device = &ctx->device;
    const int64_t size = ar_type_bytes(array->type),
                  rows = array->replicated && ctx->comm.rank ? 0 : array->rows;
    const ar_hyperslabs slabs = ar_cut_rows(array, rows, slab_bytes / size);
    const bool on_device = array->memory == ANYRANK_DEVICE;
    char nothing,
        *pinned =
            on_device ? ar_allocate(device, AR_PINNED, slabs.thickness * slabs.inner, size) : NULL;
    const int64_t count = (int64_t)ar_largest(&ctx->comm, (double)slabs.count);
    if (!ar_agree_now(&ctx->comm)) return false;
    for (int64_t number = 0; number < count; number++) {
        ar_show_share(device, (double)number, (double)count);
        ar_stored_box box = ar_hyperslab(&slabs, ar_failed(device) ? count : number);
        void *items = box.items ? ar_offset(array->data, box.offset * size) : &nothing;
        if (on_device) ar_fetch(device, pinned, items, box.items * size);
        box.start[0] += array->first_row;
        box.offset += array->first_row * ar_row_items(array);
        take(writer, &box, on_device ? pinned : items);
    }
    ar_free(device, pinned);
    return ar_agree_now(&ctx->comm);
}

typedef struct {
    ar_output *out;
    int64_t offset, size;
} placing;

static void place_items(void *data, const ar_stored_box *box, void *items) {
    const placing *p = data;
    ar_write_bytes(p->out, items, p->offset + box->offset * p->size, box->items * p->size);
}

bool ar_write_rows(ar_output *out, const anyrank_array *array, int64_t offset) {
    return ar_for_slabs(out->ctx, array, AR_SLAB_BYTES, place_items,
                        &(placing){out, offset, ar_type_bytes(array->type)});
}
