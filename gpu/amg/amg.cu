#include "gpu/base/steps.cuh"

#include "amg/steps.h"

namespace {

AR_AMG_STEPS(DEFINE_STEP)
AR_AMG_COUNTS(DEFINE_COUNT)

} // namespace

const ar_amg_kernels AR_VARIANT(ar_amg_kernels) = {AR_AMG_STEPS(AR_NAME_STEP)
                                                       AR_AMG_COUNTS(AR_NAME_STEP)};
