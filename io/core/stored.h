/* A dense array in a file. A reader says how it is stored and how to fetch a box of it. Picking,
 * transposing, converting and the way to the back end are the same for all (io/core/tiles.h). */
#ifndef AR_IO_STORED_H
#define AR_IO_STORED_H

#include "base/unpack_kernels.h"
#include "io/core/hyperslabs.h"

typedef struct ar_source ar_source;
typedef struct ar_stored ar_stored;

/* Bytes that come only in order, as they inflate. */
typedef struct {
    int64_t (*read)(const ar_stored *, void *out, int64_t count); /* 0 at the end, or on an error */
    void *handle;
    int64_t position, length;
} ar_stream;

/* A CRC-32 is linear: that of the whole is the exclusive or of its runs', each shifted by the bytes
 * that follow. So threads and ranks check an array together, whatever they each read of it. */
typedef struct {
    int64_t crc, bytes;
} ar_checksum;

struct ar_stored {
    ar_source *source;
    int axes;
    int64_t shape[ANYRANK_MAX_AXES]; /* every list of axes here is in the file's order, */
    bool reversed;                   /* which may be the opposite of the user's */

    ar_code code;
    int parts;            /* 2 for complex numbers */
    bool swapped;         /* in the other byte order */
    int64_t record_bytes; /* where items are records, and not numbers */
    bool packed;
    ar_packing packing;

    char **names;      /* of a table's columns, or NULL */
    bool *not_numbers; /* the columns that cannot be used, or NULL */
    bool padded;       /* the file has items only up to `extent`; the rest are NaN */
    int64_t extent[ANYRANK_MAX_AXES];

    /* Gives a box's items as they are stored, without gaps. Threads call it at once, unless it is
     * `sequential`: then one thread does, in the file's order. */
    void (*fetch)(ar_stored *, const ar_stored_box *, void *out);
    bool sequential;
    int64_t granule[ANYRANK_MAX_AXES]; /* a chunk's shape; 0 counts as 1 */
    void *state;

    /* For plain bytes (formats/binary.h). */
    int64_t offset;
    ar_stream stream;
    ar_checksum expected, found; /* unused if no bytes are expected */
};

/* stored.c */
/* `kind` is numpy's: b, i, u or f. AR_NO_CODE if there is no such type. */
ar_code ar_code_for(char kind, int64_t bytes);
int ar_code_bytes(ar_code);
bool ar_code_is_integer(ar_code);
int64_t ar_item_bytes(const ar_stored *);
/* ANYRANK_I64, or else the type that holds the numbers best. */
anyrank_type ar_natural_type(const ar_stored *);
/* The narrow type that the numbers already are, or ANYRANK_NO_TYPE. */
anyrank_type ar_narrow_type(const ar_stored *);
/* Makes it `packed`, so far without changing any number. */
void ar_begin_packing(ar_stored *);
void ar_swap_bytes(void *numbers, int64_t count, int bytes);
/* Copies what two boxes of an array share from the items of one to those of the other. */
void ar_copy_overlap(int axes, int64_t item_bytes, const ar_stored_box *from, const void *in,
                     const ar_stored_box *to, void *out);

static inline bool ar_is_swapped(bool big_endian) {
    return big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

#endif
