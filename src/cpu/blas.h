/* The BLAS, called from our own threads. */
#ifndef AR_CPU_BLAS_H
#define AR_CPU_BLAS_H

#include <cblas.h>

#if AR_REAL_BITS == 32
#define gemm cblas_sgemm
#else
#define gemm cblas_dgemm
#endif

/* OpenBLAS would start threads of its own under each of ours. Returns the limit to restore. */
static inline int limit_blas_threads(int threads) {
#ifdef AR_HAVE_OPENBLAS
    const int before = openblas_get_num_threads();
    openblas_set_num_threads(threads);
    return before;
#else
    return threads;
#endif
}

#endif
