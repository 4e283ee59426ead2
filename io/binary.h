/* An array that lies in a file as plain bytes: .npy, or raw. */
#ifndef AR_IO_BINARY_H
#define AR_IO_BINARY_H

#include "io/source.h"

typedef struct {
    char kind; /* as numpy has it: b, i, u, f or c */
    int size;  /* of one item, in bytes */
    bool big_endian, reversed;
    int axes;
    int64_t shape[ANYRANK_MAX_AXES], offset;
} ar_binary;

/* Collective. A rank that has failed to describe the file calls it too. */
bool ar_load_binary(ar_source *, const ar_binary *, anyrank_array *);

#endif
