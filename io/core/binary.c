#include "io/core/binary.h"

#include <stdlib.h>
#include <zlib.h>

enum { BYTES_WORTH_A_CALL = 4096, WINDOW_BYTES = 256 << 10 };

static int64_t discard(ar_stored *s, int64_t count) {
    char bytes[WINDOW_BYTES];
    int64_t done = 0;
    for (int64_t got = 1; done < count && got > 0; done += got)
        got = s->stream.read(s, bytes, ar_min(sizeof bytes, count - done));
    s->stream.position += done;
    return done;
}

bool ar_read_stored_bytes(ar_stored *s, void *out, int64_t offset, int64_t count) {
    if (!s->stream.read) return ar_read_bytes(s->source, out, offset, count);
    discard(s, offset - s->stream.position);
    for (int64_t got = 1;
         got > 0 && s->stream.position >= offset && s->stream.position < offset + count;
         s->stream.position += got)
        got = s->stream.read(s, ar_offset(out, s->stream.position - offset),
                             offset + count - s->stream.position);
    return s->stream.position == offset + count ||
           ar_refuse_source(s->source, "the archive is truncated: it holds less than it states");
}

void ar_finish_stream(ar_stored *s) {
    const int64_t rest = s->stream.length - s->stream.position;
    const bool more_to_come = s->source->stays_open && rest > 0;
    if (s->stream.read && !more_to_come && rest <= s->stream.position &&
        discard(s, rest + 1) > rest)
        ar_refuse_source(s->source, "the archive is damaged: it inflates past its stated size");
}

/* The place in the file of a box's item. */
static int64_t offset_of(const ar_stored *s, const ar_stored_box *box, int64_t item) {
    int64_t offset = s->offset, stride = ar_item_bytes(s);
    for (int axis = s->axes - 1; axis >= 0; stride *= s->shape[axis--]) {
        offset += (box->start[axis] + item % box->count[axis]) * stride;
        item /= box->count[axis];
    }
    return offset;
}

static void add_to_checksum(ar_stored *s, const void *bytes, int64_t offset, int64_t count) {
    const int64_t after = s->offset + s->expected.bytes - offset - count;
    __atomic_fetch_xor(&s->found.crc, (int64_t)crc32_combine(crc32_z(0, bytes, count), 0, after),
                       __ATOMIC_RELAXED);
    __atomic_fetch_add(&s->found.bytes, count, __ATOMIC_RELAXED);
}

/* Reads by runs that are contiguous in the file. Runs that lie close together are cut from a
 * window, since a call costs more than their gaps do. */
static void fetch(ar_stored *s, const ar_stored_box *box, void *out) {
    int axis = s->axes - 1;
    int64_t run = box->count[axis];
    while (axis > 0 && box->count[axis] == s->shape[axis])
        run *= box->count[--axis];
    int64_t pitch = ar_item_bytes(s); /* from one run to the next, on the nearest axis */
    for (int later = axis; later < s->axes; later++)
        pitch *= s->shape[later];
    const int64_t bytes = run * ar_item_bytes(s), neighbours = axis ? box->count[axis - 1] : 1;
    const bool windowed = pitch <= BYTES_WORTH_A_CALL && run < box->items && !s->stream.read;
    const int64_t start = offset_of(s, box, 0),
                  stop = offset_of(s, box, box->items - 1) + ar_item_bytes(s);
    const bool all_close = (stop - start) / (box->items / run) <= BYTES_WORTH_A_CALL;
    char window[WINDOW_BYTES];
    ar_range held = {0, 0};
    for (int64_t item = 0; item < box->items; item += neighbours * run) {
        const int64_t first = offset_of(s, box, item),
                      end = first + (neighbours - 1) * pitch + bytes;
        for (int64_t at = first; at < end; at += pitch, out = ar_offset(out, bytes)) {
            if (windowed && at + bytes > held.end) {
                held = (ar_range){at, ar_min(at + WINDOW_BYTES, all_close ? stop : end)};
                if (!ar_read_bytes(s->source, window, at, held.end - at)) return;
            }
            if (windowed)
                memcpy(out, window + (at - held.begin), bytes);
            else if (!ar_read_stored_bytes(s, out, at, bytes))
                return;
            if (s->expected.bytes) add_to_checksum(s, out, at, bytes);
        }
    }
}

int64_t ar_stored_bytes(const ar_stored *s) {
    int64_t bytes = ar_item_bytes(s);
    for (int axis = 0; axis < s->axes; axis++)
        bytes = ar_times(bytes, s->shape[axis]);
    return bytes;
}

bool ar_store_plainly(ar_stored *s, int64_t end) {
    s->fetch = fetch;
    s->sequential = s->stream.read != NULL;
    if (ar_stored_bytes(s) <= end - s->offset) return true;
    anyrank_array shape = {.axes = s->axes};
    for (int axis = 0; axis < s->axes; axis++)
        shape.shape[axis] = s->shape[s->reversed ? s->axes - 1 - axis : axis];
    return ar_refuse_source(
        s->source, "the file is truncated: a %s array needs %s, but it holds %s",
        ar_shape_text(&shape).text, ar_bytes_text((double)ar_stored_bytes(s)).text,
        ar_bytes_text((double)ar_max(end - s->offset, 0)).text);
}
