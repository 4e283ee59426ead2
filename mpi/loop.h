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

/* Stops it as stagnated, and says what would do. `best` is the least residual that was reached. */
void ar_loop_stop_at_floor(ar_loop *, double best, anyrank_type precision);

/* How many sweeps to make next: up to the next stop test, which comes every `interval`, but few
 * enough that a failure or a signal is soon noticed. Says whether the test follows them. */
int64_t ar_loop_stride(const ar_loop *, int64_t interval, int64_t most, bool *testing);

/* Records a stop test. Progress shows the first measure, called `name`, beside its `target`. */
void ar_loop_record(ar_loop *, const double *measures, const char *name, double target);
/* Collective. In place of a stop test, shows progress and shares the ranks' flags. */
bool ar_loop_tick(const ar_loop *);

/* Local. The checks and the default that the Jacobi and Krylov solvers share. */
bool ar_check_damping(ar_device *, double omega, bool by_jacobi);
double ar_usual_tolerance(anyrank_type precision);

#endif
