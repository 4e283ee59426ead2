/* What every iterative method shares: its limit, its history and its progress. */
#ifndef AR_MPI_LOOP_H
#define AR_MPI_LOOP_H

#include "mpi/context.h"

typedef struct {
    anyrank_context *ctx;
    bool fixed; /* run to the limit, with no stop test */
    int64_t limit;
    anyrank_outcome outcome;
    anyrank_array history; /* a row for each stop test: the iteration, then its measures */
    int64_t capacity;
} ar_loop;

/* `iterations` asks for exactly that many unless it is negative; `max_iterations` at 0 stands for
 * `usual_limit`. */
ar_loop ar_loop_begin(anyrank_context *, int64_t iterations, int64_t max_iterations,
                      int64_t usual_limit, int measures);

/* False once the loop has been stopped or has reached its limit. */
bool ar_loop_continues(const ar_loop *);
void ar_loop_stop(ar_loop *, anyrank_stop);

/* Records a stop test. Progress shows the first measure, called `name`, beside its `target`. */
void ar_loop_record(ar_loop *, const double *measures, const char *name, double target);
/* Progress for a loop that measures nothing. */
void ar_loop_tick(const ar_loop *);

#endif
