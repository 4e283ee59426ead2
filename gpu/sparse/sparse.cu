/* Building sparse matrices. */
#include "gpu/base/loops.cuh"
#include "gpu/sparse/product.cuh"
#include "sparse/slice_steps.h"
#include "sparse/steps.h"

namespace {

AR_SPARSE_STEPS(DEFINE_STEP)
AR_SPARSE_COUNTS(DEFINE_COUNT)

} // namespace

const ar_sparse_kernels AR_VARIANT(ar_sparse_kernels) = {
    AR_SPARSE_STEPS(AR_NAME_STEP) AR_SPARSE_COUNTS(AR_NAME_STEP) measure_product, fill_product};
