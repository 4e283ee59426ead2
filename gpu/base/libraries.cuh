/* cuFFT, cuBLAS and cuSOLVER are loaded on first use, since they are large and seldom needed. Those
 * of CUDA 12 and 13 both serve. */
#pragma once

#include "gpu/base/state.cuh"

#include <cublas_v2.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <dlfcn.h>

extern "C" {
#include "base/loading.h"
}

inline void *load_either(const char *name, int newer) {
    void *library = ar_load_nvidia_library(name, newer);
    return library ? library : ar_load_nvidia_library(name, newer - 1);
}

inline void *cufft() {
    static void *const library = load_either("cufft", 12);
    return library;
}

inline void *cublas() {
    static void *const library = load_either("cublas", 13);
    return library;
}

inline void *cusolver() {
    static void *const library = load_either("cusolver", 12);
    return library;
}

inline bool is_loaded(const char *file) {
    void *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    return library && !dlclose(library);
}

inline bool require(ar_device *device, void *library, const char *name) {
    return library ||
           ar_fail(device,
                   "this needs NVIDIA's %s on a GPU; run pip install 'anyrank[cuda]', or "
                   "set `backend` to cpu",
                   name);
}

/* A function of a library that has been required. */
#define CUFFT(name) reinterpret_cast<decltype(&cufft##name)>(dlsym(cufft(), "cufft" #name))
#define CUBLAS(name) reinterpret_cast<decltype(&cublas##name)>(dlsym(cublas(), "cublas" #name))
#define CUSOLVER(name)                                                                             \
    reinterpret_cast<decltype(&cusolverDn##name)>(dlsym(cusolver(), "cusolverDn" #name))

inline bool check(ar_device *device, cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ||
           ar_fail(device, "the GPU failed: %s", CUBLAS(GetStatusString)(status));
}

/* A new handle or plan may still be filling its tables on the default stream, which ours do not
 * wait for. On a busy card a kernel would read them too soon. */
inline bool finish_set_up(ar_device *device) {
    return check(device, cudaDeviceSynchronize());
}

/* It works in the queue in use. NULL after an error. */
inline cublasHandle_t blas_of(ar_device *device) {
    ar_gpu_state &gpu = gpu_of(device);
    const bool ready =
        !ar_failed(device) && require(device, cublas(), "cuBLAS") &&
        (gpu.blas || (check(device, CUBLAS(Create_v2)(&gpu.blas)) && finish_set_up(device))) &&
        check(device, CUBLAS(SetStream_v2)(gpu.blas, gpu.stream));
    return ready ? gpu.blas : nullptr;
}
