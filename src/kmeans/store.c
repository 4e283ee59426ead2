#include "kmeans/problem.h"

int64_t ar_count_below(const int64_t *values, int64_t count, int64_t value) {
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = low + (count - low) / 2;
        if (values[middle] < value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static ar_range rows_from(const ar_store *s, int64_t first) {
    return (ar_range){first, ar_min(first + s->chunk_rows, s->stored.rows)};
}

static char *place_of(const ar_store *s, int64_t first) {
    return first < s->cache_rows ? s->cache + first * ar_row_bytes(&s->stored)
                                 : s->buffers[first / s->chunk_rows % 2];
}

static void bring(ar_device *device, ar_store *s, int64_t first) {
    const ar_range rows = rows_from(s, first);
    const int64_t row_bytes = ar_row_bytes(&s->stored);
    if (rows.begin >= rows.end || rows.end <= s->filled_rows) return;
    if (s->stored.data)
        ar_copy(device, place_of(s, first), ar_offset(s->stored.data, first * row_bytes),
                ar_length(rows) * row_bytes);
    else
        s->source->fetch(s->source, (ar_range){rows.begin / s->granule, rows.end / s->granule},
                         place_of(s, first), AR_BACKEND);
    if (first == s->filled_rows && first < s->cache_rows) s->filled_rows = rows.end;
}

/* Two buffers take turns. One is filled on the side queue while kernels work on the other. A copy
 * is queued a chunk ahead; a file is read by the host, after it has queued the chunk before. */
static const void *arrive(ar_chunk *chunk) {
    ar_device *device = &chunk->p->ctx->device;
    const ar_backend *backend = device->backend;
    ar_store *s = chunk->p->store;
    backend->use_queue(device, AR_SIDE_QUEUE);
    if (!chunk->started) backend->follow(device);
    if (!chunk->started || !s->stored.data) bring(device, s, chunk->next);
    backend->use_queue(device, AR_MAIN_QUEUE);
    backend->follow(device);
    backend->use_queue(device, AR_SIDE_QUEUE);
    backend->follow(device);
    if (s->stored.data) bring(device, s, chunk->next + s->chunk_rows);
    backend->use_queue(device, AR_MAIN_QUEUE);
    return place_of(s, chunk->next);
}

ar_chunk ar_chunks(const ar_kmeans *p, ar_chunk_form form) {
    return (ar_chunk){.p = p, .form = form};
}

static bool must_decode(const ar_chunk *chunk) {
    const ar_kmeans *p = chunk->p;
    return AR_IS_ENCODED(p->points.encoding) &&
           (chunk->form == AR_PLAIN || (chunk->form == AR_TO_SEARCH && !p->search.filtered));
}

static bool comes_whole(const ar_chunk *chunk) {
    return !chunk->p->store->streamed && !must_decode(chunk);
}

ar_chunk ar_chunks_from(const ar_kmeans *p, ar_chunk_form form, int64_t row) {
    const ar_store *s = p->store;
    ar_chunk chunk = ar_chunks(p, form);
    if (!comes_whole(&chunk))
        chunk.next = (s->picks ? s->picks[row] : row) / s->chunk_rows * s->chunk_rows;
    return chunk;
}

static void describe(ar_chunk *chunk, ar_range stored, const void *data) {
    const ar_kmeans *p = chunk->p;
    const int64_t *picks = p->store->picks, size = ar_type_bytes(p->type);
    const int64_t end = picks ? ar_count_below(picks, p->points.rows, stored.end) : stored.end;
    chunk->offset = picks ? ar_count_below(picks, p->points.rows, stored.begin) : stored.begin;
    ar_points *points = &chunk->points;
    *points = p->points;
    points->data = data;
    points->rows = end - chunk->offset;
    points->first_row += chunk->offset;
    points->weights = ar_part_for(chunk, points->weights, size);
    points->encoding.norms = ar_part_for(chunk, points->encoding.norms, 2 * size);
    points->encoding.picks = ar_part_for(chunk, points->encoding.picks, sizeof *picks);
    points->encoding.first_stored = stored.begin;
}

bool ar_next_chunk(ar_chunk *chunk) {
    const ar_kmeans *p = chunk->p;
    ar_device *device = &p->ctx->device;
    ar_store *s = p->store;
    for (chunk->points.rows = 0; chunk->points.rows == 0; chunk->started = true) {
        if (chunk->next >= s->stored.rows || ar_failed(device)) return false;
        const ar_range stored =
            comes_whole(chunk) ? (ar_range){0, s->stored.rows} : rows_from(s, chunk->next);
        describe(chunk, stored,
                 s->buffers[0]
                     ? arrive(chunk)
                     : ar_offset(s->stored.data, stored.begin * ar_row_bytes(&s->stored)));
        chunk->next = stored.end;
    }
    if (must_decode(chunk) && !ar_failed(device)) {
        p->kernels->decode(device, &chunk->points, NULL, NULL, chunk->points.rows, s->scratch);
        chunk->points.data = s->scratch;
        chunk->points.encoding = (ar_encoding){0};
    }
    chunk->search = p->search;
    chunk->search.points = chunk->points;
    if (chunk->form == AR_TO_SEARCH && s->streamed) p->kernels->load_search(device, &chunk->search);
    return !ar_failed(device);
}

void ar_decode_rows(const ar_kmeans *p, const int64_t *rows, const int64_t *slots, int64_t count,
                    void *out) {
    ar_device *device = &p->ctx->device;
    int64_t *within = ar_allocate(device, AR_HOST, count, sizeof *within);
    int64_t *listed = ar_allocate(device, AR_BACKEND, count, sizeof *listed);
    const int64_t *places = slots ? ar_upload(device, slots, count, sizeof *slots) : NULL;
    ar_chunk chunk = count ? ar_chunks_from(p, AR_AS_STORED, rows[0]) : ar_chunks(p, AR_AS_STORED);
    for (int64_t done = 0, end = 0; done < count && ar_next_chunk(&chunk); done = end) {
        for (; end < count && rows[end] < chunk.offset + chunk.points.rows; end++)
            within[end] = rows[end] - chunk.offset;
        ar_copy(device, listed + done, within + done, (end - done) * (int64_t)sizeof *listed);
        p->kernels->decode(device, &chunk.points, listed + done, places ? places + done : NULL,
                           end - done, places ? out : ar_offset(out, ar_centroid_bytes(p, done)));
    }
    ar_free(device, within), ar_free(device, listed), ar_free(device, places);
}
