/* anyrank: k-means, Poisson and linear solvers, matrix norms and a sparse FFT over MPI ranks.
 *
 * A function marked "collective" must be called by every rank of the context, with equal options,
 * which it checks, and returns the same status on all of them. After a failure anyrank_message()
 * says why, no result needs freeing, and the context is still good. The library never prints and
 * never exits.
 *
 * Options and results begin with their own size, so that they can grow. Start each from its macro:
 *
 *     anyrank_kmeans_options options = ANYRANK_KMEANS_OPTIONS;
 *     anyrank_kmeans_result result = ANYRANK_KMEANS_RESULT;
 *
 * A caller without macros, as in Fortran or Julia, uses anyrank_kmeans_options_init(&options,
 * sizeof options) and its like instead. No call reads or writes past a struct's `size`.
 *
 * Input may lie in host or GPU memory and is left unchanged. Finish your own GPU work on it before
 * a call; results are complete when the call returns. */
#ifndef ANYRANK_H
#define ANYRANK_H

/* Programs that only run jobs (anyrank/job.h) can do without it. */
#ifndef ANYRANK_WITHOUT_MPI
#include <mpi.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#include "anyrank/checkpoint.h"
#include "anyrank/context.h"
#include "anyrank/io.h"
#include "anyrank/job.h"
#include "anyrank/kmeans.h"
#include "anyrank/measure.h"
#include "anyrank/norm.h"
#include "anyrank/poisson.h"
#include "anyrank/ranks.h"
#include "anyrank/sfft.h"
#include "anyrank/solve.h"

#ifdef __cplusplus
}
#endif

#endif
