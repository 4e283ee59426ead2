/* An HDF5 output under way. Only the first rank has the file open through HDF5. */
#ifndef AR_IO_HDF5_WRITER_H
#define AR_IO_HDF5_WRITER_H

#include "io/hdf5/file.h"
#include "io/write/output.h"

enum { AR_CHUNK_BYTES = 1 << 20 };

typedef struct {
    ar_output *out;
    ar_hdf5 h;
    int64_t *offsets; /* of each dataset's rows in the file; 0 where there are none to write */
    ar_range *places; /* of all that HDF5 has left for the ranks to write */
    int64_t place_count, place_capacity;
} ar_hdf5_writer;

static inline void ar_note_place(ar_hdf5_writer *w, int64_t offset, int64_t bytes) {
    if (ar_grow(w->h.device, &w->places, &w->place_capacity, w->place_count, sizeof *w->places))
        w->places[w->place_count++] = (ar_range){offset, offset + bytes};
}

/* Local. Records the failure of an HDF5 call that returned `status`. */
static inline bool ar_check_hdf5(const ar_output *out, int64_t status) {
    return status >= 0 || ar_fail_output(out, ar_hdf5_reason().text);
}

/* Collective. Fills a dataset whose chunks are the array's slabs of AR_CHUNK_BYTES, with the
 * shuffle and deflate filters. `dataset` counts on the first rank only. */
bool ar_write_chunks(ar_hdf5_writer *, const anyrank_array *, hid_t dataset);

/* hdf5_placing.c. Both are local. The second gives the offset at which HDF5 expects the chunk, or
 * -1. It needs a file that was opened after the first. */
void ar_use_placing_driver(ar_hdf5_writer *, hid_t access);
int64_t ar_place_chunk(ar_hdf5_writer *, hid_t dataset, const hsize_t *start, int64_t length);

#endif
