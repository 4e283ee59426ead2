/* The context: a rank's device, its communicator, and what the caller has asked of both. */
#ifndef AR_RUNTIME_CONTEXT_H
#define AR_RUNTIME_CONTEXT_H

#include "base/texts.h"
#include "mpi/comm.h"

#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

enum { AR_LABEL_BYTES = 4096 };

/* What a checkpoint says about itself. */
typedef struct {
    char method[64];
    char settings[AR_LABEL_BYTES]; /* " name=value" for each setting and input that is not 0 */
    char arrays[AR_LABEL_BYTES];   /* " name" for each, in the order of the `contents` digest */
    uint64_t problem, contents;    /* digests. Release 0.2.0 stored these, but not the two lists. */
} ar_checkpoint_label;

/* See runtime/checkpoint.h. */
typedef struct {
    const struct ar_checkpoint_store *store; /* NULL if none are kept */
    char path[PATH_MAX];
    double seconds;
    ar_checkpoint_label current, stored;
    bool found; /* the stored checkpoint is yet to be resumed */
} ar_checkpoints;

typedef struct {
    bool armed;
    timer_t timer;
    char message[sizeof(ar_error)], litter[PATH_MAX + 64];
} ar_deadline;

typedef struct {
    bool running;
    pthread_t thread;
    sem_t closing;
    double seconds;
    ar_comm comm; /* a copy, since the context's own is narrowed at times */
} ar_watchdog;

struct anyrank_context {
    ar_device device;
    ar_comm comm;
    anyrank_options options;
    anyrank_layout layout;
    anyrank_placement placement;
    ar_checkpoints checkpoints;
    ar_deadline deadline;
    ar_watchdog watchdog;
    struct ar_plan *destroyed_plans;
    /* The caller's floating-point environment during a call: its own thread's, and those of the
     * OpenMP threads that the call may use. */
    fenv_t environment, *thread_environments;
    int saved_threads;
    locale_t locale;
    int depth; /* of the public calls that are under way */
};

/* Collective. anyrank_create, for a group. */
anyrank_status ar_create_context(ar_group, const anyrank_options *, anyrank_context **);
/* Local. Returns the idle memory to the system if it is more than this. */
void ar_trim_context(anyrank_context *, int64_t keep_bytes);
/* Local. Takes the callbacks and the settings that may change from call to call. */
void ar_use_options(anyrank_context *, const anyrank_options *);

/* Both tell the caller something through its callback, with names as in ar_format_message. Under
 * `strict`, a warning about the input is an error instead. */
void ar_notify(anyrank_context *, anyrank_level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void ar_warn_of_input(anyrank_context *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Gives value x unit, and warns of the input if that is beyond the precision's range. */
double ar_in_units(anyrank_context *, const char *name, double value, long double unit,
                   anyrank_type);

/* deadline.c. For calls into libraries that may wait for ever. Unless it is called again or
 * cancelled within `seconds`, this rank reports `message`, removes the file `litter` (if not NULL)
 * and exits, upon which the launcher ends the job. */
void ar_set_deadline(anyrank_context *, double seconds, const char *message, const char *litter);
void ar_cancel_deadline(anyrank_context *);

/* transport.c. Collective. Takes NCCL in place of MPI for the GPU's data, if the options say so. */
void ar_open_transport(anyrank_context *);
void ar_close_transport(anyrank_context *);

/* For a rank about to choose its next collective by what its GPU computed. Had the GPU failed, it
 * could choose differently from the others and hang them, so a failure here ends the job. */
bool ar_check_or_abort(anyrank_context *);

/* capacity.c. Collective. Whether every rank can take its `bytes` more, counting the ranks that
 * share a node or a GPU. */
bool ar_fits(anyrank_context *, ar_space, double bytes);
/* Each rank's share of what is free. */
double ar_room(anyrank_context *, ar_space);
/* As ar_fits, but fails with a message about `what` that says how many ranks would do. */
bool ar_reserve(anyrank_context *, ar_space, double bytes, const char *what);

#endif
