/* The context: a set of ranks, each with its back end. Include anyrank.h, not this file. */
#ifndef ANYRANK_CONTEXT_H
#define ANYRANK_CONTEXT_H

#include "anyrank/types.h"

#include <signal.h>

#define ANYRANK_VERSION "0.3.0"
#define ANYRANK_VERSION_MAJOR 0
#define ANYRANK_VERSION_MINOR 3
#define ANYRANK_VERSION_PATCH 0

typedef struct anyrank_context anyrank_context;

typedef enum { ANYRANK_BACKEND_AUTO = 0, ANYRANK_BACKEND_GPU, ANYRANK_BACKEND_CPU } anyrank_backend;

/* What carries data between GPUs. AUTO takes NCCL if it loads, there are several ranks, each has a
 * card of its own, and `gpu_aware` is AUTO. */
typedef enum {
    ANYRANK_TRANSPORT_AUTO = 0,
    ANYRANK_TRANSPORT_NCCL,
    ANYRANK_TRANSPORT_MPI
} anyrank_transport;

/* How ranks write one file: through HDF5's collective MPI-IO driver, or each by its own writes. */
typedef enum { ANYRANK_IO_AUTO = 0, ANYRANK_IO_MPIIO, ANYRANK_IO_DIRECT } anyrank_io;

typedef enum {
    ANYRANK_NOTE,
    ANYRANK_WARNING,
    /* On one rank only, and perhaps on a thread of its own: something failed where the other ranks
     * cannot be told. The job then ends. */
    ANYRANK_FATAL
} anyrank_level;

typedef struct {
    size_t size;
    int64_t iteration, limit;
    const char *measure; /* what `value` is, or NULL when nothing was measured */
    double value, target;
} anyrank_progress;

typedef struct {
    size_t size;
    anyrank_backend backend;  /* AUTO takes the GPU if every rank has one */
    anyrank_switch gpu_aware; /* give MPI device pointers, or stage through pinned memory */
    int gpu;                  /* -1: take turns with the node's ranks that see the same cards */
    int threads;              /* 0: OMP_NUM_THREADS, or else this rank's share of its cores */

    /* Callbacks run on every rank, and must not call the library. */
    void *user;
    void (*on_notice)(void *user, anyrank_level level, const char *text);
    void (*on_progress)(void *user, const anyrank_progress *progress);

    bool profile; /* time the phases for anyrank_get_phase, which makes each wait for its kernels */

    /* A phase, such as "read" or "seed", has begun, or this rank has done this share of it. */
    void (*on_phase)(void *user, const char *phase, double share);
    /* What messages should call a field of an options struct. NULL keeps the field's own name. */
    const char *(*option_name)(void *user, const char *field);
    bool strict; /* a warning about the input becomes ANYRANK_ERROR_INPUT */

    anyrank_io io;               /* AUTO goes by the output's file system */
    const char *const *io_hints; /* "KEY=VALUE" for MPI-IO, up to a NULL; may be NULL */

    /* May be NULL. Once it is not 0 on any rank, the call that is under way soon fails on all. A
     * signal handler may set it. A factoring over all ranks cannot be stopped, so there it ends the
     * job. */
    const volatile sig_atomic_t *cancel;

    anyrank_transport transport;
} anyrank_options;

#define ANYRANK_OPTIONS                                                                            \
    { .size = sizeof(anyrank_options), .gpu = -1 }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_options_init(anyrank_options *options, size_t size);

/* The same on all ranks. */
typedef struct {
    size_t size;
    anyrank_backend backend;
    const char *transport;  /* "nccl", "gpu-aware", "staged" or "host" */
    int ranks, nodes, gpus; /* gpus counts distinct cards */
    bool built_with_cuda, mpi_is_gpu_aware;
    char why_no_gpu[256]; /* set when AUTO chose the CPU */
    const char *io;       /* of the last output checked or written: "mpiio", "direct" or "none" */
} anyrank_layout;

/* One rank's own. */
typedef struct {
    size_t size;
    int rank, threads;
    char host[64], device[96], uuid[40];

    int64_t gpu;  /* the CUDA device's number, or -1 */
    void *stream; /* its cudaStream_t. A call starts behind what this waits for, and returns idle */
} anyrank_placement;

/* Local. The ANYRANK_VERSION of the library that is loaded. */
const char *anyrank_version(void);
/* Local. "converged", "max_iterations" and so on. */
const char *anyrank_stop_name(anyrank_stop stop);
/* Local. Whether a launcher such as mpirun or srun has started this process. */
bool anyrank_was_launched(void);
/* Local. What the MPI library says that it is. */
const char *anyrank_mpi_version(void);

/* In place of a communicator's number: this process alone, with no need of MPI. */
#define ANYRANK_ALONE INT64_MIN

#ifdef MPI_VERSION
/* Collective over `comm`, which it duplicates. With MPI_COMM_SELF the context works alone, and MPI
 * need not have been started. `options` may be NULL. Even after a failure, pass *context to
 * anyrank_message and then to anyrank_destroy. */
anyrank_status anyrank_create(MPI_Comm comm, const anyrank_options *options,
                              anyrank_context **context);
#endif
/* Collective. Also frees every array and plan that the context made. */
void anyrank_destroy(anyrank_context *context);

/* Local. Why the last call failed. */
const char *anyrank_message(const anyrank_context *context);
/* Local. Describes all ranks together. Set the struct's `size` first. */
void anyrank_get_layout(const anyrank_context *context, anyrank_layout *layout);
/* Local. Describes this rank. Set the struct's `size` first. */
void anyrank_get_placement(const anyrank_context *context, anyrank_placement *placement);

/* Local. Frees and clears an array that the library made; a cleared one is fine. */
void anyrank_free(anyrank_context *context, anyrank_array *array);
/* Local. Frees every array that the context has given out, results included. Their memory waits for
 * the next call, up to `keep_bytes` of it. */
void anyrank_free_all(anyrank_context *context, int64_t keep_bytes);
/* Collective. Gives a copy of a real or complex array in the other precision, in the back end's
 * memory. Values that f32 cannot hold are refused. Release it with anyrank_free. */
anyrank_status anyrank_convert(anyrank_context *context, const anyrank_array *array,
                               const char *name, anyrank_array *converted);
/* Collective. The bytes that the whole array takes; 0 for an absent one. */
int64_t anyrank_bytes(anyrank_context *context, const anyrank_array *array);
/* Collective. Copies this rank's values to `out`, in host or GPU memory. */
anyrank_status anyrank_copy_rows(anyrank_context *context, const anyrank_array *array, void *out);
/* Collective. Folds the array's bits into *digest, which starts at 0. The result does not depend on
 * the split, and all NaNs count as one value. */
anyrank_status anyrank_digest(anyrank_context *context, const anyrank_array *array,
                              uint64_t *digest);

#endif
