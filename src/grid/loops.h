/* base/loops.h, and DEFINE_NODE_STEP, which makes a kernel of a node step (grid/node_kernels.h). */
#ifndef AR_GRID_LOOPS_H
#define AR_GRID_LOOPS_H

#include "base/loops.h"

#ifdef __CUDACC__
#include "gpu/grid/grid.cuh"
#else
#include "grid/cpu/grid.h"
#endif

#endif
