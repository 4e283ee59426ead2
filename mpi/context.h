/* The ranks that work together, and the frame around every public call. */
#ifndef AR_MPI_CONTEXT_H
#define AR_MPI_CONTEXT_H

#include "anyrank.h"
#include "base/array.h"

#include <limits.h>

/* See mpi/checkpoint.h. */
typedef struct {
    const struct ar_checkpoint_store *store; /* NULL if none are kept */
    char path[PATH_MAX];
    double seconds, due_at;
    const volatile sig_atomic_t *interrupt;
    const char *method;
    uint64_t problem, contents;
    bool found;            /* a stored checkpoint is yet to be resumed */
    bool due, interrupted; /* as the ranks last agreed */
} ar_checkpoints;

struct anyrank_context {
    ar_device device;
    MPI_Comm comm;
    MPI_Comm node;  /* the ranks that share this rank's host memory */
    MPI_Comm peers; /* the ranks that share its back end's memory */
    int rank, ranks;
    bool staged; /* messages pass through pinned memory on their way to and from the GPU */
    anyrank_options options;
    anyrank_layout layout;
    anyrank_placement placement;
    ar_checkpoints checkpoints;
    void *staging; /* pinned, AR_STAGING_BYTES long, where `staged` */
};

enum { AR_STAGING_BYTES = 8 << 20 };

/* A public call is ar_enter, work that may return early on any rank, then ar_leave, which agrees
 * on the status and frees whatever has no owner. Work may return early only where every rank
 * does, or where its next collective step would have been an agreement. */
ar_scope ar_enter(anyrank_context *, ar_phase);
anyrank_status ar_leave(anyrank_context *, ar_scope);
/* As ar_leave, but on success hands over the arrays. */
anyrank_status ar_leave_with(anyrank_context *, ar_scope, anyrank_array *const *arrays, int count);
void ar_free_arrays(anyrank_context *, anyrank_array *const *arrays, int count);

/* Tells the caller something, through its callback. */
void ar_notify(anyrank_context *, anyrank_level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Collective. The clock starts when all ranks are idle, and reads the slowest rank's time. They
 * begin the phases of preparing and of reporting. */
double ar_clock_start(anyrank_context *);
double ar_clock_stop(anyrank_context *, double start);

/* Collective. Whether every rank can take its `bytes` more, counting the ranks that share a node
 * or a device. */
bool ar_fits(anyrank_context *, ar_space, double bytes);
/* As ar_fits, but fails with a message about `what` that says how many ranks would do. */
bool ar_reserve(anyrank_context *, ar_space, double bytes, const char *what);

#endif
