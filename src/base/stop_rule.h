/* When an iteration should stop, as plain data, so that a kernel can apply the rule as well as the
 * monitor. base/stop_test.h has the test. */
#ifndef AR_BASE_STOP_RULE_H
#define AR_BASE_STOP_RULE_H

#include "anyrank/types.h"

/* The most iterations that the host queues between two looks at a loop. */
enum { AR_MOST_QUEUED = 32 };

typedef struct {
    double target;    /* a measure at most this has converged, */
    double ceiling;   /* and one above this has diverged */
    double gain;      /* a new best lies this share below the last */
    int64_t patience; /* more iterations than this without one are stagnation */
    double best;
    int64_t best_at;
} ar_stop_rule;

#endif
