/* An output being written under a temporary name, and the writers that fill it.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_IO_OUTPUT_H
#define AR_IO_OUTPUT_H

#include "io/pieces.h"
#include "runtime/context.h"

#include <limits.h>

typedef struct {
    anyrank_context *ctx;
    const char *path; /* as the caller gave it, for messages */
    bool is_checkpoint;
    char target[PATH_MAX], temporary[PATH_MAX + 32];
    int file; /* the temporary, open on every rank */
    anyrank_contents contents;
} ar_output;

/* Writes the contents, in the format that the path asks for. */
bool ar_write_output(ar_output *);
/* Only makes and removes the temporary. */
bool ar_try_output(ar_output *);

bool ar_write_hdf5(ar_output *);
bool ar_write_npy(ar_output *, const anyrank_array *);
bool ar_write_csv(ar_output *, const anyrank_array *);

/* Local. */
bool ar_fail_output(const ar_output *, const char *reason);
bool ar_write_bytes(const ar_output *, const void *bytes, int64_t offset, int64_t count);

/* Hands `take` this rank's rows piece by piece, in host memory, equally often on every rank. Of a
 * replicated array the first rank has all. Boxes and offsets are those of the whole array. */
typedef void ar_piece_taker(void *writer, const ar_box *, void *items);
bool ar_for_pieces(anyrank_context *, const anyrank_array *, int64_t piece_bytes,
                   ar_piece_taker *take, void *writer);
/* Each rank writes its rows as they lie in memory. The whole array starts at `offset`. */
bool ar_write_rows(ar_output *, const anyrank_array *, int64_t offset);

#endif
