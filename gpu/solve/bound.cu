#include "gpu/base/steps.cuh"

#include "solve/bound_steps.h"

namespace {

AR_BOUND_STEPS(DEFINE_STEP)
AR_BOUND_COUNTS(DEFINE_COUNT)

} // namespace

const ar_bound_kernels AR_VARIANT(ar_bound_kernels) = {AR_BOUND_STEPS(AR_NAME_STEP)
                                                           AR_BOUND_COUNTS(AR_NAME_STEP)};
