#include "base/cpu/steps.h"

#include "amg/steps.h"

AR_AMG_STEPS(DEFINE_STEP)
AR_AMG_COUNTS(DEFINE_COUNT)

const ar_amg_kernels AR_VARIANT(ar_amg_kernels) = {AR_AMG_STEPS(AR_NAME_STEP)
                                                       AR_AMG_COUNTS(AR_NAME_STEP)};
