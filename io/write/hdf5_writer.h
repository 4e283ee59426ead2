/* An HDF5 output under way. Only the first rank has the file open through HDF5. */
#ifndef AR_IO_HDF5_WRITER_H
#define AR_IO_HDF5_WRITER_H

#include "io/hdf5/file.h"
#include "io/write/output.h"

enum { AR_CHUNK_BYTES = 1 << 20 };

/* Local. Records the failure of an HDF5 call that returned `status`. */
static inline bool ar_check_hdf5(const ar_output *out, int64_t status) {
    return status >= 0 || ar_fail_output(out, ar_hdf5_reason().text);
}

/* Collective. Fills a dataset whose chunks are the array's slabs of AR_CHUNK_BYTES, with the
 * shuffle and deflate filters. `dataset` counts on the first rank only. */
bool ar_write_chunks(ar_output *, const anyrank_array *, hid_t dataset);

#endif
