/* Checkpoints as the algorithms see them: a problem's fingerprint, and a state of named arrays.
 * io/checkpoint_file.c stores them. Functions that return bool are collective, false when the ranks
 * have agreed on an error, and do nothing unless the context keeps checkpoints. */
#ifndef AR_MPI_CHECKPOINT_H
#define AR_MPI_CHECKPOINT_H

#include "mpi/loop.h"

/* A piece of a state, where it lies in memory. Its name is part of the file format. */
typedef struct {
    const char *name;
    anyrank_array array;
} ar_part;

enum { AR_MOST_PARTS = 16 };

/* All that a method needs to go on from the end of an iteration, besides its loop. */
typedef struct {
    ar_part parts[AR_MOST_PARTS]; /* up to the first without a name */
} ar_state;

/* A few values on the host, alike on every rank. */
static inline anyrank_array ar_values(anyrank_type type, const void *values, int64_t count) {
    return (anyrank_array){.type = type,
                           .axes = 1,
                           .replicated = true,
                           .shape = {count},
                           .rows = count,
                           .data = (void *)values};
}

static inline ar_part ar_real_part(const char *name, double *value) {
    return (ar_part){name, ar_values(ANYRANK_F64, value, 1)};
}

static inline ar_part ar_count_part(const char *name, int64_t *value) {
    return (ar_part){name, ar_values(ANYRANK_I64, value, 1)};
}

typedef struct {
    const char *method;
    uint64_t problem, contents; /* digests of the inputs, and of the parts */
} ar_checkpoint_label;

/* A store's calls are collective. */
typedef struct ar_checkpoint_store {
    bool (*save)(anyrank_context *, const ar_checkpoint_label *, const anyrank_dataset *,
                 int count);
    /* Says whether there is a checkpoint, and fills the label's digests. */
    bool (*find)(anyrank_context *, ar_checkpoint_label *, bool *found);
    /* Gives an array split evenly, in the back end's memory. */
    bool (*load)(anyrank_context *, const char *name, anyrank_array *);
} ar_checkpoint_store;

/* Takes the fingerprint of everything that decides a run's bits: `settings`, and `inputs`, of
 * which any may be absent. Refuses a stored checkpoint that has another. */
bool ar_name_problem(anyrank_context *, const char *method, const double *settings,
                     int setting_count, const anyrank_array *inputs, int input_count);

/* Fills the loop and the state from the stored checkpoint, if there is one, and then sets the
 * outcome's `resumed_from`. A part with no data is a history of any length, and gets new memory. */
bool ar_resume(ar_loop *, ar_state *);

/* Local, and alike on all ranks: whether a loop that goes on should call ar_save now. */
bool ar_checkpoint_due(const ar_loop *);
/* Also stops the loop, if that was asked for. */
bool ar_save(ar_loop *, ar_state);

#endif
