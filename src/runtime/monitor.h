/* What every iterative method shares: its limit, its stop rule, its history and its progress.
 * runtime/checkpoint.h adds signals and checkpoints to it. */
#ifndef AR_RUNTIME_MONITOR_H
#define AR_RUNTIME_MONITOR_H

#include "base/stop_rule.h"
#include "runtime/context.h"

typedef struct {
    anyrank_context *ctx;
    bool fixed;  /* run to the limit, with no stop test */
    bool silent; /* another monitor shows the progress */
    int64_t limit;
    const char *measure; /* what the rule is applied to, for the progress report */
    ar_stop_rule rule;   /* at first it never diverges or stagnates */
    anyrank_outcome outcome;
    anyrank_array history; /* a row for each stop test: the iteration, then its measures */
    int64_t capacity;
    /* The state of a loop around the method. Checkpoints store it too; ar_resume_part gets it back.
     */
    const struct ar_part *outer_parts;
    int outer_count;
} ar_monitor;

typedef struct {
    int64_t iterations;     /* exactly this many, unless it is negative */
    int64_t max_iterations; /* 0 stands for `usual_limit` */
    int64_t usual_limit;
    const char *measure;
    double target;
    int extra_measures; /* in the history */
} ar_monitor_settings;

ar_monitor ar_monitor_begin(anyrank_context *, ar_monitor_settings);

/* False once the monitor has been stopped or has reached its limit. */
bool ar_monitor_continues(const ar_monitor *);
void ar_monitor_stop(ar_monitor *, anyrank_stop);
/* Takes back a stop, so that another method may go on with the count and the history. */
void ar_monitor_reopen(ar_monitor *);

/* Stops it as stagnated, and says what would do. `best` is the least residual that was reached. */
void ar_monitor_stop_at_floor(ar_monitor *, double best, anyrank_type precision);

/* How many sweeps to make next: up to the next stop test, which comes every `interval`, but few
 * enough that a failure or a signal is soon noticed. Says whether the test follows them. */
int64_t ar_monitor_stride(const ar_monitor *, int64_t interval, int64_t most, bool *testing);

/* How many iterations to queue between two looks, when each moves `work` items on an average rank.
 * It is alike on all ranks, and changes no result. */
int64_t ar_monitor_batch(const ar_monitor *, double work);

/* Adds a row to the history, and shows the first measure. */
void ar_monitor_record(ar_monitor *, const double *measures);
/* Goes on with the other's iterations, history and stop, as if it had made them itself. */
void ar_monitor_append(ar_monitor *, const ar_monitor *other);
/* Replaces the first measure of the last row. */
void ar_monitor_amend(ar_monitor *, double measure);
/* Records the measures and applies the rule to the first. It stops a run that has converged, and
 * leaves the other verdicts to the method, which knows what to advise. */
anyrank_stop ar_monitor_test(ar_monitor *, const double *measures);
/* Collective. In place of a stop test, shows progress and shares the ranks' flags. */
bool ar_monitor_tick(const ar_monitor *);

#endif
