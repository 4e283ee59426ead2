/* One rank's rows of a matrix, in compressed sparse row form. */
#ifndef AR_SPARSE_CSR_H
#define AR_SPARSE_CSR_H

#include <stdint.h>

/* How a rank numbers a vector's items. Its own count from 0. Ghosts, the copies of other ranks'
 * items, lie before and after them in global order, so that the first `below` have negative
 * numbers. Pointers to such a vector are to its item 0. */
typedef struct {
    int64_t first, own; /* the global index of item 0; how many are the rank's own */
    int64_t ghost_count, below;
    const int64_t *ghosts; /* their global indices; NULL if none is left out */
} ar_numbering;

typedef struct {
    int64_t first_row, rows, entries;
    int64_t *starts;
    int32_t *columns; /* NULL if every row is full */
    void *values;
    ar_numbering numbering; /* of the columns */
} ar_csr;

/* A matrix with a row for each item of a vector that has ghosts. Both parts number their columns
 * alike. */
typedef struct {
    ar_csr own, ghosts;
    int64_t below;
} ar_ghosted_csr;

/* An entry as it travels between ranks, with global indices. */
typedef struct {
    int64_t row, column;
    double value;
} ar_entry;

#endif
