/* A dense array in a file. A reader says how to fetch a box of it; picking, transposing, splitting
 * among the ranks and streaming to the back end are the same for all. */
#ifndef AR_IO_STORED_H
#define AR_IO_STORED_H

#include "io/pieces.h"
#include "io/selection.h"

typedef struct {
    /* The shape as users see it, and ANYRANK_I64 or the type that holds the numbers best. */
    anyrank_array array;
    bool reversed;       /* the file has the axes in the opposite order */
    bool columns_picked; /* the reader has applied the choice of columns itself */
    /* Local. The box is in the file's order of axes. */
    void (*fetch)(void *reader, const ar_box *, anyrank_type, void *out);
    void *reader;
} ar_stored;

/* Collective. */
bool ar_load_stored(ar_source *, const ar_stored *, anyrank_array *);

#endif
