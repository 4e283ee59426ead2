/* Where a rank's points are kept, and the chunks in which kernels get them.
 *
 * Points that fit stay in the back end's memory as they came, narrow ones too. Others are
 * *streamed*: each pass brings them in from the host or from their files, a chunk at a time. */
#ifndef AR_KMEANS_STORE_H
#define AR_KMEANS_STORE_H

#include "base/box.h"
#include "kmeans/kernels.h"
#include "runtime/row_source.h"

typedef struct {
    anyrank_array stored;             /* a row for each point; without data, `source` has them */
    const anyrank_row_source *source; /* each of whose rows holds `granule` points */
    int64_t granule;
    bool may_overwrite;   /* the data is a copy, or the caller has given it up */
    const int64_t *picks; /* a host copy of the encoding's */

    bool streamed, pinned;
    int64_t chunk_rows;
    char *buffers[2]; /* NULL while the stored rows are in the back end's memory */
    char *cache;      /* what is left of the budget keeps the first rows */
    int64_t cache_rows, filled_rows;
    void *scratch; /* for a chunk that must be plain */
} ar_store;

typedef enum { AR_AS_STORED, AR_PLAIN, AR_TO_SEARCH } ar_chunk_form;

typedef struct {
    const struct ar_kmeans *p;
    ar_chunk_form form;
    int64_t next; /* stored row */
    bool started;

    ar_points points;
    int64_t offset;   /* of the first of them among the rank's */
    ar_search search; /* in the form AR_TO_SEARCH, among them and loaded */
} ar_chunk;

/* Local: for (ar_chunk chunk = ar_chunks(p, form); ar_next_chunk(&chunk);). A failure ends it. */
ar_chunk ar_chunks(const struct ar_kmeans *, ar_chunk_form);
/* The same, from the chunk that holds this point on. */
ar_chunk ar_chunks_from(const struct ar_kmeans *, ar_chunk_form, int64_t row);
bool ar_next_chunk(ar_chunk *);

/* The chunk's part of an array with `size` bytes for each of the rank's points. NULL stays NULL. */
static inline void *ar_part_for(const ar_chunk *chunk, const void *array, int64_t size) {
    return array ? ar_offset(array, chunk->offset * size) : NULL;
}

/* Local. Decodes points rows[i], which rise, into rows slots[i] of `out`. The lists are on the
 * host, and `slots` may be NULL. */
void ar_decode_rows(const struct ar_kmeans *, const int64_t *rows, const int64_t *slots,
                    int64_t count, void *out);
/* The number of rising `values` that are below this one. */
int64_t ar_count_below(const int64_t *values, int64_t count, int64_t value);

#endif
