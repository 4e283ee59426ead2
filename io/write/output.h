/* An output being written under a temporary name, and the writers that fill it.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_IO_OUTPUT_H
#define AR_IO_OUTPUT_H

#include "io/core/hyperslabs.h"
#include "runtime/context.h"

#include <limits.h>

/* Bytes that this rank has written, to be read back. */
typedef struct {
    int64_t offset, bytes;
    unsigned long crc;
} ar_written;

typedef struct {
    anyrank_context *ctx;
    const char *path; /* as the caller gave it, for messages */
    bool is_checkpoint;
    char target[PATH_MAX], temporary[PATH_MAX + 64];
    bool created; /* by this rank */
    bool is_new;  /* no file had its name */

    int file; /* the temporary, open on every rank */
    anyrank_contents contents;

    bool collective; /* rows go through MPI-IO */
    bool verified;   /* all is read back before the rename */
    ar_written *written;
    int64_t written_count, written_capacity;
} ar_output;

/* write.c */
/* Writes each one's contents, in the format that its path asks for. They replace earlier files only
 * when all are whole. */
bool ar_write_outputs(ar_output *, int count);
/* Only makes and removes the temporary. */
bool ar_try_output(ar_output *);

/* output.c. Local. The first blames the machine, the second the caller. */
bool ar_fail_output(const ar_output *, const char *reason);
bool ar_refuse_output(const ar_output *, const char *reason);

/* temporary.c */
/* Makes the temporary, opens it on all ranks, and chooses how they will write it. */
bool ar_begin_output(ar_output *, bool is_plain_hdf5);
/* Closes the temporary. If it is `whole`, it is first flushed and verified. */
bool ar_close_output(ar_output *, bool whole);
/* Local. With `keep` the temporaries take their targets' names, all or none. Otherwise they go. */
void ar_end_outputs(ar_output *, int count, bool keep);
/* Local. The path without links, whether the file exists or not. */
void ar_resolve_path(const char *path, char resolved[PATH_MAX]);

/* part_files.c. Local. Names the temporary, and removes those that dead writers have left. */
void ar_name_temporary(ar_output *);

/* bytes.c */
/* Local. */
bool ar_write_bytes(ar_output *, const void *bytes, int64_t offset, int64_t count);
/* Local. These record bytes that a library wrote: from memory, or as the file now has them. */
void ar_expect_bytes(ar_output *, const void *bytes, int64_t offset, int64_t count);
void ar_expect_unchanged(ar_output *, int64_t offset, int64_t count);
/* Local. Compares the file with what was recorded. */
void ar_verify_bytes(ar_output *);
/* Hands `take` this rank's rows slab by slab, in host memory, equally often on every rank. Of a
 * replicated array the first rank has all. Boxes and offsets are those of the whole array. */
typedef void ar_slab_taker(void *writer, const ar_stored_box *, void *items);
bool ar_for_slabs(anyrank_context *, const anyrank_array *, int64_t slab_bytes, ar_slab_taker *take,
                  void *writer);
/* Each rank writes its rows as they lie in memory. The whole array starts at `offset`. */
bool ar_write_rows(ar_output *, const anyrank_array *, int64_t offset);

bool ar_write_hdf5(ar_output *);
bool ar_write_npy(ar_output *, const anyrank_array *);
bool ar_write_csv(ar_output *);

/* mpiio.c */
extern const bool AR_HAS_MPIIO;

/* Fills the datasets of a file that is laid out, where `offsets` is not 0. */
bool ar_write_collectively(ar_output *, const int64_t *offsets);

#endif
