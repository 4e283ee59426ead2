/* Dense factors by cuSOLVER and cuBLAS. */
#include "gpu/base/kernels.cuh"
#include "gpu/base/libraries.cuh"

#include "direct/kernels.h"

namespace {

using ::check;

/* The host makes factors of this many operations in the time that cuSOLVER needs to load. */
constexpr double FLOPS_OF_LOADING = 0x1p36;

bool check(ar_device *device, cusolverStatus_t status) {
    return status == CUSOLVER_STATUS_SUCCESS ||
           ar_fail(device, "the GPU failed: cuSOLVER gave status %d", int(status));
}

cusolverDnHandle_t solver_of(ar_device *device) {
    ar_gpu_state &gpu = gpu_of(device);
    if (gpu.solver || (check(device, CUSOLVER(Create)(&gpu.solver)) && finish_set_up(device)))
        check(device, CUSOLVER(SetStream)(gpu.solver, gpu.stream));
    return gpu.solver;
}

void swap_rows(ar_device *device, const ar_lu *m, ar_range panel, ar_range columns) {
    check(device, CUSOLVER(Dlaswp)(solver_of(device), int(ar_length(columns)),
                                   ar_lu_entry(m, 0, columns.begin), m->n, int(panel.begin) + 1,
                                   int(panel.end), m->pivots, 1));
}

} // namespace

/* So a process never takes more than twice as long as the better choice would have. */
bool AR_VARIANT(ar_offers_lu)(ar_device *device, double flops, double bytes) {
    const bool pays = (gpu_of(device).dense_flops += flops) > FLOPS_OF_LOADING;
    return (pays || is_loaded("libcusolver.so.12")) && cublas() && cusolver() &&
           (bytes < 1e8 || 1.2 * bytes < double(device->backend->free_bytes(device)));
}

bool AR_VARIANT(ar_factor_panel)(ar_device *device, const ar_lu *m, ar_range panel) {
    const int first = int(panel.begin), rows = m->n - first, width = int(ar_length(panel));
    const cusolverDnHandle_t solver = solver_of(device);
    double *corner = ar_lu_entry(m, first, first);
    int work_items = 0, *pivots = m->pivots + first;
    if (ar_failed(device)) return false;
    check(device, CUSOLVER(Dgetrf_bufferSize)(solver, rows, width, corner, m->n, &work_items));
    auto *work = static_cast<double *>(ar_allocate(device, AR_BACKEND, work_items, sizeof(double)));
    int *info = begin_result<int>(device);
    if (ar_failed(device)) return false;
    check(device, CUSOLVER(Dgetrf)(solver, rows, width, corner, m->n, work, pivots, info));
    if (first) {
        for_each(device, width, [=] __device__(int64_t i) { pivots[i] += first; });
        swap_rows(device, m, panel, {0, first});
    }
    const bool regular = !end_result(device, info);
    ar_free(device, work);
    return regular;
}

void AR_VARIANT(ar_update_columns)(ar_device *device, const ar_lu *m, ar_range panel,
                                   ar_range columns) {
    const int n = m->n, width = int(ar_length(panel)), count = int(ar_length(columns));
    const double one = 1, minus_one = -1;
    double *upper = ar_lu_entry(m, panel.begin, columns.begin);
    const cublasHandle_t blas = blas_of(device);
    if (!blas) return;
    swap_rows(device, m, panel, columns);
    check(device, CUBLAS(Dtrsm_v2)(blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N,
                                   CUBLAS_DIAG_UNIT, width, count, &one,
                                   ar_lu_entry(m, panel.begin, panel.begin), n, upper, n));
    check(device, CUBLAS(Dgemm_v2)(blas, CUBLAS_OP_N, CUBLAS_OP_N, n - int(panel.end), count, width,
                                   &minus_one, ar_lu_entry(m, panel.end, panel.begin), n, upper, n,
                                   &one, upper + width, n));
}

void AR_VARIANT(ar_solve_triangle)(ar_device *device, const ar_lu *m, bool upper, bool transposed) {
    if (const cublasHandle_t blas = blas_of(device))
        check(device,
              CUBLAS(Dtrsv_v2)(blas, upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER,
                               transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                               upper ? CUBLAS_DIAG_NON_UNIT : CUBLAS_DIAG_UNIT, m->n, m->a, m->n,
                               m->vector, 1));
}
