/* cuFFT and cuBLAS are loaded on first use, since they are large, and only sfft needs them. Those
 * of CUDA 12 and 13 both serve. */
#pragma once

#include "gpu/base/state.cuh"

#include <cublas_v2.h>
#include <cufftXt.h>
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
