/* A sparse matrix that a file stores as three arrays, as scipy, AnnData and MATLAB do. */
#ifndef AR_IO_COMPRESSED_H
#define AR_IO_COMPRESSED_H

#include "io/core/parsed.h"

typedef struct {
    enum { AR_CSR, AR_CSC, AR_COO } form;
    int64_t rows, columns;
    ar_stored
        majors; /* where each row, or for CSC each column, starts; for COO, each entry's row */
    ar_stored minors; /* each entry's other index */
    ar_stored values;
} ar_compressed;

/* Collective. */
bool ar_parse_compressed(ar_source *, ar_compressed *, ar_parsed *);

#endif
