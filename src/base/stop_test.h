/* The stop test of every iterative solver. */
#ifndef AR_BASE_STOP_TEST_H
#define AR_BASE_STOP_TEST_H

#include "base/portable.h"
#include "base/stop_rule.h"

/* ANYRANK_STOP_DONE means that the iteration should go on. A NaN has diverged. */
AR_INLINE anyrank_stop ar_stop_test(ar_stop_rule *rule, double measure, int64_t iteration) {
    if (measure < rule->best * (1 - rule->gain)) rule->best = measure, rule->best_at = iteration;
    if (measure <= rule->target) return ANYRANK_STOP_CONVERGED;
    if (!(measure <= rule->ceiling)) return ANYRANK_STOP_DIVERGED;
    return iteration - rule->best_at > rule->patience ? ANYRANK_STOP_STAGNATED : ANYRANK_STOP_DONE;
}

#endif
