/* The plain data types of anyrank.h. They need no MPI, so that kernels can share them. */
#ifndef ANYRANK_TYPES_H
#define ANYRANK_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values are also the command's exit codes. */
typedef enum {
    ANYRANK_OK = 0,
    ANYRANK_ERROR_MACHINE = 1,  /* memory, disk or GPU failed */
    ANYRANK_ERROR_INPUT = 2,    /* bad options or bad data */
    ANYRANK_NOT_MET = 3,        /* only from a job, whose report says how near it came */
    ANYRANK_ERROR_CANCELLED = 4 /* by a `cancel` flag, or in a job by an interruption */
} anyrank_status;

typedef enum {
    ANYRANK_NO_TYPE = 0, /* an absent array; as a precision, "the input's own" */
    ANYRANK_F32,
    ANYRANK_F64,
    ANYRANK_C64, /* interleaved real and imaginary parts */
    ANYRANK_C128,
    ANYRANK_I32,
    ANYRANK_I64,
    /* These narrow types serve as k-means' points and Poisson's coefficient, and U8 as text for a
       CSV file. */
    ANYRANK_F16,
    ANYRANK_BF16,
    ANYRANK_U8,
    ANYRANK_I8,
    ANYRANK_I16, /* these two serve only as the matrix of a norm, as all the others may */
    ANYRANK_U16
} anyrank_type;

typedef enum { ANYRANK_HOST = 0, ANYRANK_DEVICE } anyrank_memory;

typedef enum { ANYRANK_AUTO = 0, ANYRANK_ON, ANYRANK_OFF } anyrank_switch;

enum { ANYRANK_MAX_AXES = 8 };

/* One rank's part of a row-major array. A row is one index of the first axis. The ranks hold
 * consecutive runs of rows in rank order, of any lengths, zero included.
 *
 * A sparse matrix is in CSR form: `data` holds this rank's entries, `columns` their global columns
 * in rising order within each row, and `row_starts` rows + 1 offsets into both, from 0. */
typedef struct {
    anyrank_type type;
    anyrank_memory memory; /* of all three pointers */
    int axes;
    bool replicated;                 /* every rank holds every row */
    int64_t shape[ANYRANK_MAX_AXES]; /* of the whole array */
    int64_t first_row;
    int64_t rows;
    void *data;
    int64_t *row_starts; /* NULL for a dense array */
    int64_t *columns;
} anyrank_array;

/* Gives the rows of an array that anyrank_read has left in its files. */
typedef struct anyrank_row_source anyrank_row_source;

/* Why a run ended. A missed tolerance is a result, not an error. */
typedef enum {
    ANYRANK_STOP_DONE = 0, /* the method is not iterative */
    ANYRANK_STOP_CONVERGED,
    ANYRANK_STOP_ITERATIONS, /* made the fixed number of iterations asked for */
    ANYRANK_STOP_MAX_ITERATIONS,
    ANYRANK_STOP_STAGNATED,
    ANYRANK_STOP_DIVERGED,
    ANYRANK_STOP_BREAKDOWN,
    ANYRANK_STOP_NOT_SPARSE,
    ANYRANK_STOP_INTERRUPTED,
    ANYRANK_STOP_ILL_CONDITIONED /* the error could not be shown to be small */
} anyrank_stop;

/* What every result says about its run. Equal on all ranks. */
typedef struct {
    anyrank_stop stop;
    int64_t iterations;
    int64_t resumed_from; /* the iteration that a checkpoint supplied, or 0 */
    double seconds;       /* slowest rank, from input to result in the back end's memory */
} anyrank_outcome;

#endif
