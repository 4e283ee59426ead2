/* The loops of a kernel that is written once for both back ends. A file of a feature whose name
 * ends in kernels.c is compiled as C for the CPU, and as CUDA for the GPU.
 *
 * Each loop takes the device, the name of its index, the count, and the simple operations that one
 * index costs, roughly, from which the CPU chooses its threads. The body comes last. It sees copies
 * of the variables around it, so a struct behind a host pointer must be copied first. After an
 * error a loop does nothing, and its result means nothing.
 *
 *   FOR_EACH(device, i, count, work, statement)
 *   FOR_CELLS(device, row, rows, column, columns, statement)
 *   LARGEST(device, i, count, work, key)      of 0 and these integers
 *   WORD_SUM(device, i, count, work, word)    which wraps
 *   EXACT_SUM(device, i, count, work, term)   an ar_sum of doubles
 *   ADD_EACH(device, sum, i, count, work, term)   to one in the back end's memory, with no wait
 *
 * DEFINE_STEP and DEFINE_COUNT make such kernels of the formulas that base/steps.h describes. */
#ifndef AR_BASE_LOOPS_H
#define AR_BASE_LOOPS_H

#ifdef __CUDACC__
#include "gpu/base/loops.cuh"
#else
#include "base/cpu/loops.h"
#endif

#endif
