/* Checkpoints as the algorithms see them: a problem of named settings, and a state of named arrays.
 * The names are part of the file format. io/checkpoint_file.c stores them. Functions that take a
 * monitor or name a problem are collective, false when the ranks have agreed on an error, and do
 * nothing unless the context keeps checkpoints. */
#ifndef AR_RUNTIME_CHECKPOINT_H
#define AR_RUNTIME_CHECKPOINT_H

#include "runtime/monitor.h"

/* An input, or a part of a state where it lies in memory. An absent array is left out. */
typedef struct ar_part {
    const char *name;
    anyrank_array array;
} ar_part;

/* A setting of 0 is not stored, so a new option whose 0 means "as before" keeps old checkpoints
 * good. */
typedef struct {
    char name[24];
    double value;
} ar_named_setting;

/* Everything that decides a run's bits. New settings and inputs go at the ends of the lists, since
 * the oldest checkpoints know them by their order. */
typedef struct {
    const char *method;
    const ar_named_setting *settings;
    int setting_count;
    const ar_part *inputs;
    int input_count;
    const uint64_t
        *first_hashes; /* if not NULL, for ar_digest_hashes in place of the first input's data */
} ar_problem;

enum { AR_MOST_PARTS = 40 };

/* For a method whose arrays do not lie in memory as rows. Such an array's description is that of
 * its rows, but for `data`. Both functions are collective, and end in an agreement. */
typedef struct {
    const void *self;
    bool (*to_rows)(const void *self, anyrank_array *); /* points it at a copy */
    bool (*from_rows)(const void *self, const anyrank_array *rows, void *data);
} ar_row_mapping;

/* All that a method needs to go on from the end of an iteration, besides its monitor's history. */
typedef struct {
    ar_part parts[AR_MOST_PARTS];  /* the last are left for the monitor's outer parts */
    const ar_row_mapping *mapping; /* of those that are not replicated; may be NULL */
} ar_state;

static inline ar_part ar_real_part(const char *name, double *value) {
    return (ar_part){name, ar_values(ANYRANK_F64, value, 1)};
}

static inline ar_part ar_count_part(const char *name, int64_t *value) {
    return (ar_part){name, ar_values(ANYRANK_I64, value, 1)};
}

/* A store's calls are collective. */
typedef struct ar_checkpoint_store {
    bool (*save)(anyrank_context *, const ar_checkpoint_label *, const anyrank_dataset *,
                 int count);
    /* Says whether there is a checkpoint, and gives its label. */
    bool (*find)(anyrank_context *, ar_checkpoint_label *, bool *found);
    /* Gives an array split evenly, in the back end's memory. */
    bool (*load)(anyrank_context *, const char *name, anyrank_array *);
} ar_checkpoint_store;

/* Refuses a stored checkpoint of another problem, naming what differs. */
bool ar_name_problem(anyrank_context *, const ar_problem *);

/* Local. Whether there is a checkpoint that has yet to be resumed. */
static inline bool ar_will_resume(const anyrank_context *ctx) {
    return ctx->checkpoints.store && ctx->checkpoints.found;
}

/* Local. Whether there is a checkpoint to resume, and it lists this array. */
bool ar_checkpoint_lists(const anyrank_context *, const char *name);
/* Local. Returns false. */
bool ar_refuse_damaged_checkpoint(anyrank_context *);
/* Fills one part ahead of the others, if there is a checkpoint to resume. */
bool ar_resume_part(anyrank_context *, ar_part, const ar_row_mapping *);
/* Fills the monitor and the state from the stored checkpoint, if there is one, and then sets the
 * outcome's `resumed_from`. A part with no data is a history of any length, and gets new memory. */
bool ar_resume(ar_monitor *, ar_state *);
/* The same, for a checkpoint that holds the arrays " first second ...", or with "" just the
 * state's. */
bool ar_resume_arrays(ar_monitor *, ar_state *, const char *arrays);

/* Local, and alike on all ranks: whether a loop that goes on should call ar_save now. */
bool ar_checkpoint_due(const ar_monitor *);
/* Also stops the monitor, if that was asked for. */
bool ar_save(ar_monitor *, ar_state);

#endif
