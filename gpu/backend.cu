/* The GPU back end: one device, one stream for kernels and one for halos. */
#include "gpu/state.cuh"

#include <cublas_v2.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

extern "C" {
#include "base/host_memory.h"
extern const ar_kernels ar_kernels_f32_gpu, ar_kernels_f64_gpu;
}

namespace {

__global__ void probe() {}

void identify(const cudaDeviceProp &properties, ar_identity *identity) {
    snprintf(identity->name, sizeof identity->name, "%.95s", properties.name);
    memcpy(identity->uuid, properties.uuid.bytes, sizeof identity->uuid);
}

void peek(ar_identity *identity) {
    cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, 0) == cudaSuccess) identify(properties, identity);
}

void open_device(ar_device *device, int index, ar_identity *identity) {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess) status = cudaSetDevice(index %= std::max(count, 1));
    cudaFuncAttributes attributes;
    if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, probe);
    if (status != cudaSuccess) {
        int driver = 0;
        cudaDriverGetVersion(&driver);
        ar_fail(device, "no GPU can be used: %s",
                driver ? cudaGetErrorString(status) : "no NVIDIA driver was found");
        return;
    }

    device->state = calloc(1, sizeof(ar_gpu_state));
    if (!device->state) return (void)ar_fail(device, "out of host memory");
    ar_gpu_state &gpu = gpu_of(device);
    cudaDeviceProp properties;
    if (!check(device, cudaGetDeviceProperties(&properties, index))) return;
    gpu.index = index;
    gpu.multiprocessors = properties.multiProcessorCount;
    device->shared_bytes = int(properties.sharedMemPerBlockOptin);
    /* Lets this card stand in for a smaller one. None allows less than 48 KB. */
    if (const char *cap = getenv("ANYRANK_GPU_SHARED_KB"))
        device->shared_bytes =
            int(std::clamp<long>(strtol(cap, nullptr, 10), 48, device->shared_bytes / 1024) * 1024);
    identify(properties, identity);

    check(device, cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking));
    identity->index = index, identity->stream = gpu.stream;
    check(device, cudaStreamCreateWithFlags(&gpu.side, cudaStreamNonBlocking));
    check(device, cudaEventCreateWithFlags(&gpu.forked, cudaEventDisableTiming));
    check(device, cudaMalloc(&gpu.results, AR_RESULT_BYTES));
    check(device, cudaMallocHost(&gpu.host_results, AR_RESULT_BYTES));
}

void close_device(ar_device *device) {
    if (!device->state) return;
    ar_gpu_state &gpu = gpu_of(device);
    for (const ar_cached_plan &plan : gpu.plans)
        if (plan.key[0]) cufftDestroy(plan.handle);
    if (gpu.blas) cublasDestroy(gpu.blas);
    cudaFreeHost(gpu.host_results);
    cudaFree(gpu.results);
    if (gpu.forked) cudaEventDestroy(gpu.forked);
    if (gpu.side) cudaStreamDestroy(gpu.side);
    if (gpu.stream) cudaStreamDestroy(gpu.stream);
    free(device->state);
    device->state = nullptr;
}

void activate(ar_device *device) {
    check(device, cudaSetDevice(gpu_of(device).index));
}

void *allocate(ar_device *, ar_space space, int64_t bytes) {
    if (space == AR_HOST) return ar_host_allocate(bytes);
    void *block;
    if ((space == AR_PINNED ? cudaMallocHost(&block, bytes) : cudaMalloc(&block, bytes)) ==
        cudaSuccess)
        return block;
    cudaGetLastError(); /* or the next launch would report it */
    return nullptr;
}

void release(ar_device *device, ar_space space, void *block) {
    if (space == AR_HOST)
        free(block);
    else
        check(device, space == AR_PINNED ? cudaFreeHost(block) : cudaFree(block));
}

int64_t free_bytes(ar_device *device) {
    size_t available = 0, total = 0;
    check(device, cudaMemGetInfo(&available, &total));
    return int64_t(available);
}

void copy(ar_device *device, void *to, const void *from, int64_t bytes) {
    check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu_of(device).stream));
}

void fill(ar_device *device, void *to, int byte, int64_t bytes) {
    check(device, cudaMemsetAsync(to, byte, bytes, gpu_of(device).stream));
}

void wait_for_kernels(ar_device *device) {
    check(device, cudaStreamSynchronize(gpu_of(device).stream));
}

void fork_side(ar_device *device) {
    const ar_gpu_state &gpu = gpu_of(device);
    check(device, cudaEventRecord(gpu.forked, gpu.stream));
    check(device, cudaStreamWaitEvent(gpu.side, gpu.forked));
}

void side_copy(ar_device *device, void *to, const void *from, int64_t bytes) {
    check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu_of(device).side));
}

void side_wait(ar_device *device) {
    check(device, cudaStreamSynchronize(gpu_of(device).side));
}

void thread_copy(ar_device *device, void *to, const void *from, int64_t bytes) {
    check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread));
}

void thread_wait(ar_device *device) {
    check(device, cudaStreamSynchronize(cudaStreamPerThread));
}

void mark(const char *name) {
    name ? nvtxRangePushA(name) : nvtxRangePop();
}

const ar_backend gpu = {
    .memory = ANYRANK_DEVICE,
    .unit = "gpu",
    .peek = peek,
    .open = open_device,
    .close = close_device,
    .activate = activate,
    .allocate = allocate,
    .release = release,
    .free_bytes = free_bytes,
    .copy = copy,
    .fill = fill,
    .wait = wait_for_kernels,
    .fork = fork_side,
    .side_copy = side_copy,
    .side_wait = side_wait,
    .thread_copy = thread_copy,
    .thread_wait = thread_wait,
    .mark = mark,
    .kernels = {&ar_kernels_f32_gpu, &ar_kernels_f64_gpu},
};

} // namespace

const ar_backend *ar_gpu_backend(void) {
    return &gpu;
}
