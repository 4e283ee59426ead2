/* The GPU back end's state, and the library's C headers as C++ must see them. */
#pragma once

#include <cuda_runtime.h>
#include <cufft.h>

#include <cstddef>
#include <cstdint>

extern "C" {
#include "base/array_kernels.h"
#include "base/box.h"
}

/* Making a plan costs more than most transforms, so the last few are kept. */
struct ar_cached_plan {
    cufftHandle handle;
    int64_t key[4];
    size_t work_bytes;
};

struct ar_timed_span {
    cudaEvent_t start, stop;
    double *seconds;
};

struct ar_gpu_state {
    int index, multiprocessors;
    bool unified;               /* the GPU can use the host's memory as its own */
    cudaStream_t stream, other; /* the queue in use, and the one that is not */
    ar_queue queue;
    cudaEvent_t followed;
    cudaStream_t trunk, branches[8]; /* the first while `stream` is one of the others */
    unsigned forked;                 /* a bit for each branch */
    void *results, *host_results;    /* where kernels leave their few words for the host */
    struct cublasContext *blas;
    struct cusolverDnContext *solver;
    double dense_flops; /* of all dense factors so far */
    ar_cached_plan plans[8];
    int plans_made;
    ar_timed_span spans[64]; /* a ring */
    int64_t spans_begun, spans_read;
};

constexpr int AR_RESULT_BYTES = 8192;

/* No work can be queued without this, so it also notes that a wait is due. */
inline ar_gpu_state &gpu_of(ar_device *device) {
    device->idle = false;
    return *static_cast<ar_gpu_state *>(device->state);
}

inline bool check(ar_device *device, cudaError_t status) {
    if (status == cudaSuccess) return true;
    ar_fail(device, "the GPU failed: %s", cudaGetErrorString(status));
    device->lost = true;
    return false;
}
