/* What a rank spends its time on. A run is a sequence of phases; they do not nest, so a function
 * may return from any of them. */
#ifndef AR_BASE_PROFILE_H
#define AR_BASE_PROFILE_H

#include "base/backend.h"

#include <stdio.h>

typedef enum {
    AR_NO_PHASE,
    AR_PHASE_READ,
    AR_PHASE_CHECK,
    AR_PHASE_PREPARE,
    AR_PHASE_RENUMBER,
    AR_PHASE_SEED,
    AR_PHASE_ASSIGN,
    AR_PHASE_UPDATE,
    AR_PHASE_COARSEN,
    AR_PHASE_INTERPOLATE,
    AR_PHASE_GALERKIN,
    AR_PHASE_FACTOR,
    AR_PHASE_SWEEP,
    AR_PHASE_CYCLE,
    AR_PHASE_STEP,
    AR_PHASE_TEST,
    AR_PHASE_SUM,
    AR_PHASE_HASH,
    AR_PHASE_DECODE,
    AR_PHASE_VERIFY,
    AR_PHASE_DENSE,
    AR_PHASE_FINISH,
    AR_PHASE_CHECKPOINT,
    AR_PHASE_REPORT,
    AR_PHASE_WRITE,
    AR_PHASES
} ar_phase;

typedef struct {
    int64_t calls, collectives, reductions, messages, bytes_sent, bytes_copied, synchronisations;
    double seconds, communication_seconds; /* in all, and within MPI */
} ar_counters;

typedef struct {
    bool timed; /* wait for the back end between phases, so that each has its own kernels' time */
    ar_phase current;
    double since;
    ar_counters phases[AR_PHASES];
    FILE *trace;          /* if not NULL, it gets the rank's work and traffic in their order */
    double working_since; /* the end of the last phase or communication, while there is a trace */
} ar_profile;

typedef struct {
    const char *name;
    bool solving; /* the solve's clock runs */
    bool stage;   /* it does not alternate with others in a loop */
} ar_phase_traits;

extern const ar_phase_traits AR_PHASE_TRAITS[AR_PHASES];

void ar_restart_profile(ar_device *);
/* Ends the current phase, and begins one. */
void ar_begin_phase(ar_device *, ar_phase);
/* Adds a line to the trace, which docs/clusters.md describes. */
#define AR_TRACE(device, ...)                                                                      \
    ((device)->profile.trace ? (void)fprintf((device)->profile.trace, __VA_ARGS__) : (void)0)
/* Adds the work that the rank has done since the last such line, or since it last communicated. */
void ar_trace_work(ar_device *);
/* Tells the caller how much of the current phase is done. */
void ar_show_share(const ar_device *, double done, double total);

#endif
