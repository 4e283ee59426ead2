/* The BLAS, called from our own threads. */
#ifndef AR_BASE_CPU_BLAS_H
#define AR_BASE_CPU_BLAS_H

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

#if AR_REAL_BITS == 32
#define gemm cblas_sgemm
#else
#define gemm cblas_dgemm
#endif

/* OpenBLAS would start threads of its own under each of ours. Returns the limit to restore. */
static inline int limit_blas_threads(int threads) {
#ifdef AR_HAVE_OPENBLAS
    const int before = openblas_get_num_threads();
    if (threads != before) openblas_set_num_threads(threads);
    return before;
#else
    return threads;
#endif
}

/* How many of these threads may call it at once. OpenBLAS has buffers for the number that it was
 * built for, often 64, and ends the process when they run out. */
static inline int blas_callers(int threads) {
#ifdef AR_HAVE_OPENBLAS
    static const char key[] = "MAX_THREADS=";
    const char *stated = strstr(openblas_get_config(), key);
    const long most = stated                    ? strtol(stated + sizeof key - 1, NULL, 10)
                      : openblas_get_parallel() ? threads
                                                : 1;
    if (most >= 1 && most < threads) return (int)most;
#endif
    return threads;
}

#endif
