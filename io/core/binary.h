/* An array that lies in a file, or in a stream, as plain bytes. Everything here is local. */
#ifndef AR_IO_CORE_BINARY_H
#define AR_IO_CORE_BINARY_H

#include "io/core/source.h"

/* Completes the description of an array that starts at its `offset`. Refuses it if it needs more
 * than the bytes up to `end`. */
bool ar_store_plainly(ar_stored *, int64_t end);
/* The bytes of the whole array; saturates. */
int64_t ar_stored_bytes(const ar_stored *);
/* From the stream if there is one, which only goes forward, and otherwise from the file. */
bool ar_read_stored_bytes(ar_stored *, void *out, int64_t offset, int64_t count);
/* Once all that is wanted has been read. A stream that is near its end is read to it, since that is
 * where its length and checksum are tested. */
void ar_finish_stream(ar_stored *);

#endif
