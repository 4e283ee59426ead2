#include "base/cpu/steps.h"

#include "solve/bound_steps.h"

AR_BOUND_STEPS(DEFINE_STEP)
AR_BOUND_COUNTS(DEFINE_COUNT)

const ar_bound_kernels AR_VARIANT(ar_bound_kernels) = {AR_BOUND_STEPS(AR_NAME_STEP)
                                                           AR_BOUND_COUNTS(AR_NAME_STEP)};
