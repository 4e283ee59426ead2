/* Checkpoints of k-means and of both solvers. Include anyrank.h, not this file. */
#ifndef ANYRANK_CHECKPOINT_H
#define ANYRANK_CHECKPOINT_H

#include "anyrank/context.h"

#include <signal.h>

typedef struct {
    size_t size;
    const char *path; /* copied */
    double seconds;   /* from one checkpoint to the next */
    /* May be NULL. Once it is not 0 on any rank, the run writes a checkpoint and stops as
     * ANYRANK_STOP_INTERRUPTED. A signal handler may set it. */
    const volatile sig_atomic_t *interrupt;
} anyrank_checkpoint_options;

#define ANYRANK_CHECKPOINT_OPTIONS                                                                 \
    { .size = sizeof(anyrank_checkpoint_options), .seconds = 600 }

/* Collective. Later iterative calls on the context keep a checkpoint in this file, until `options`
 * is NULL. If the file exists, a call resumes from it, at any rank count and on either back end,
 * and ends with the bits of an unbroken run. A checkpoint of another problem is refused. */
anyrank_status anyrank_use_checkpoint(anyrank_context *context,
                                      const anyrank_checkpoint_options *options);

/* Collective. Removes the file, if there is one. Call it once the result is safe. */
anyrank_status anyrank_remove_checkpoint(anyrank_context *context);

#endif
