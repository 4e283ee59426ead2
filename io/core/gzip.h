/* A gzipped source as a stream. Everything here is local. */
#ifndef AR_IO_GZIP_H
#define AR_IO_GZIP_H

#include "io/core/source.h"

#include <zlib.h>

static inline bool ar_is_gzip(const ar_source *source) {
    return ar_head_starts(source, 0, "\x1f\x8b");
}

/* NULL after an error. */
gzFile ar_open_gzip(const ar_source *);
/* Inflates up to `count` bytes, or discards them if `out` is NULL. Returns how many there were. */
int64_t ar_inflate(const ar_source *, gzFile, char *out, int64_t count);
/* A gzip file does not state that, so it is inflated and rewound. It fails on passing `most`. */
int64_t ar_inflated_length(const ar_source *, gzFile, double most);

#endif
