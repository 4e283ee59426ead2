/* Building sparse matrices. */
#include "gpu/sparse_product.cuh"
#include "gpu/steps.cuh"
#include "numerics/amg_steps.h"
#include "numerics/residual_rows.h"
#include "numerics/slice_steps.h"
#include "numerics/sparse_steps.h"

namespace {

AR_SPARSE_STEPS(DEFINE_STEP)
AR_SPARSE_COUNTS(DEFINE_COUNT)

} // namespace

const ar_sparse_kernels AR_VARIANT(ar_sparse_kernels) = {
    AR_SPARSE_STEPS(AR_NAME_STEP) AR_SPARSE_COUNTS(AR_NAME_STEP) measure_product, fill_product};
