/* The GPU back end: one device, one stream for kernels and one for halos. */
#include "gpu/base/libraries.cuh"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

extern "C" {
#include "base/host_memory.h"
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
    gpu.unified = properties.integrated || properties.pageableMemoryAccessUsesHostPageTables;
    gpu.multiprocessors = properties.multiProcessorCount;
    device->shared_bytes = int(properties.sharedMemPerBlockOptin);
    /* Lets this card stand in for a smaller one. None allows less than 48 KB. */
    if (const char *cap = getenv("ANYRANK_GPU_SHARED_KB"))
        device->shared_bytes =
            int(std::clamp<long>(strtol(cap, nullptr, 10), 48, device->shared_bytes / 1024) * 1024);
    identify(properties, identity);

    check(device, cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking));
    identity->index = index, identity->stream = gpu.stream;
    /* NCCL's kernels must get their multiprocessors before the work that hides them takes all. */
    int least_urgent = 0, most_urgent = 0;
    check(device, cudaDeviceGetStreamPriorityRange(&least_urgent, &most_urgent));
    check(device, cudaStreamCreateWithPriority(&gpu.other, cudaStreamNonBlocking, most_urgent));
    check(device, cudaEventCreateWithFlags(&gpu.followed, cudaEventDisableTiming));
    check(device, cudaMalloc(&gpu.results, AR_RESULT_BYTES));
    check(device, cudaMallocHost(&gpu.host_results, AR_RESULT_BYTES));
}

void close_device(ar_device *device) {
    if (!device->state) return;
    ar_gpu_state &gpu = gpu_of(device);
    for (const ar_cached_plan &plan : gpu.plans)
        if (plan.key[0]) CUFFT(Destroy)(plan.handle);
    if (gpu.blas) CUBLAS(Destroy_v2)(gpu.blas);
    if (gpu.solver) CUSOLVER(Destroy)(gpu.solver);
    for (const ar_timed_span &span : gpu.spans)
        if (span.start) cudaEventDestroy(span.start), cudaEventDestroy(span.stop);
    cudaFreeHost(gpu.host_results);
    cudaFree(gpu.results);
    if (gpu.followed) cudaEventDestroy(gpu.followed);
    for (const cudaStream_t branch : gpu.branches)
        if (branch) cudaStreamDestroy(branch);
    if (gpu.other) cudaStreamDestroy(gpu.other);
    if (gpu.stream) cudaStreamDestroy(gpu.stream);
    free(device->state);
    device->state = nullptr;
}

void activate(ar_device *device) {
    check(device, cudaSetDevice(gpu_of(device).index));
}

void *allocate(ar_device *device, ar_space space, int64_t bytes) {
    if (space == AR_HOST) return ar_host_allocate(bytes);
    void *block;
    if ((space == AR_PINNED ? cudaMallocHost(&block, bytes) : cudaMalloc(&block, bytes)) ==
        cudaSuccess)
        return block;
    cudaGetLastError(); /* or the next launch would report it */
    if (space == AR_BACKEND && gpu_of(device).unified &&
        cudaMallocManaged(&block, bytes) == cudaSuccess)
        return block;
    cudaGetLastError();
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
    /* With unified memory the driver leaves out the page cache, or all of the host's part. */
    return std::max(int64_t(available), gpu_of(device).unified ? ar_host_free_bytes() : 0);
}

bool pin(void *start, int64_t bytes) {
    bytes ? cudaHostRegister(start, bytes, cudaHostRegisterDefault) : cudaHostUnregister(start);
    return cudaGetLastError() == cudaSuccess;
}

/* The driver keeps a block's addresses in the host's space too, as pages without access. */
bool shadow(void *block, int64_t bytes, bool on) {
    return mprotect(block, bytes, on ? PROT_READ | PROT_WRITE : PROT_NONE) == 0;
}

void copy(ar_device *device, void *to, const void *from, int64_t bytes) {
    check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu_of(device).stream));
}

void fill(ar_device *device, void *to, int byte, int64_t bytes) {
    check(device, cudaMemsetAsync(to, byte, bytes, gpu_of(device).stream));
}

ar_timed_span &span_at(ar_gpu_state &gpu, int64_t number) {
    return gpu.spans[number % std::size(gpu.spans)];
}

void read_clocks(ar_gpu_state &gpu) {
    for (; gpu.spans_read < gpu.spans_begun; gpu.spans_read++) {
        const ar_timed_span &span = span_at(gpu, gpu.spans_read);
        float milliseconds;
        if (cudaEventQuery(span.stop) || cudaEventElapsedTime(&milliseconds, span.start, span.stop))
            return;
        *span.seconds += 1e-3 * milliseconds;
    }
}

void start_clock(ar_device *device) {
    ar_gpu_state &gpu = gpu_of(device);
    ar_timed_span &span = span_at(gpu, gpu.spans_begun);
    if (!span.start)
        check(device, cudaEventCreate(&span.start)), check(device, cudaEventCreate(&span.stop));
    if (gpu.spans_begun - gpu.spans_read == int64_t(std::size(gpu.spans)))
        check(device, cudaEventSynchronize(span.stop)), read_clocks(gpu);
    check(device, cudaEventRecord(span.start, gpu.stream));
}

void stop_clock(ar_device *device, double *seconds) {
    ar_gpu_state &gpu = gpu_of(device);
    ar_timed_span &span = span_at(gpu, gpu.spans_begun++);
    span.seconds = seconds;
    check(device, cudaEventRecord(span.stop, gpu.stream));
}

void wait_for_kernels(ar_device *device) {
    ar_gpu_state &gpu = gpu_of(device);
    device->idle = check(device, cudaStreamSynchronize(gpu.stream));
    read_clocks(gpu);
}

template <typename Unit>
__global__ void copy_boxes_kernel(char *to, const char *from, const ar_box_copy *copies,
                                  int count) {
    for (int box = blockIdx.y; box < count; box += gridDim.y) {
        const ar_box_copy c = copies[box];
        const int64_t width = c.row_bytes / sizeof(Unit), units = width * c.rows * c.planes;
        for (int64_t n = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; n < units;
             n += int64_t(gridDim.x) * blockDim.x) {
            const int64_t line = n / width, k = line / c.rows, j = line - k * c.rows;
            const int64_t i = (n - line * width) * sizeof(Unit);
            *reinterpret_cast<Unit *>(to + c.to.offset + i + j * c.to.row + k * c.to.plane) =
                *reinterpret_cast<const Unit *>(from + c.from.offset + i + j * c.from.row +
                                                k * c.from.plane);
        }
    }
}

void copy_boxes(ar_device *device, void *to, const void *from, const ar_box_copy *copies, int count,
                int64_t most_bytes, int unit) {
    constexpr int THREADS = 256;
    const ar_gpu_state &gpu = gpu_of(device);
    const dim3 blocks(
        unsigned(ar_min(ar_ceil_div(most_bytes / unit, THREADS), 8L * gpu.multiprocessors)),
        std::min(count, 1024));
    const auto kernel = unit == 8   ? copy_boxes_kernel<uint64_t>
                        : unit == 4 ? copy_boxes_kernel<uint32_t>
                                    : copy_boxes_kernel<uint8_t>;
    kernel<<<blocks, THREADS, 0, gpu.stream>>>(static_cast<char *>(to),
                                               static_cast<const char *>(from), copies, count);
    check(device, cudaGetLastError());
}

void use_queue(ar_device *device, ar_queue queue) {
    ar_gpu_state &gpu = gpu_of(device);
    if (queue != gpu.queue) std::swap(gpu.stream, gpu.other);
    gpu.queue = queue;
}

void follow(ar_device *device) {
    const ar_gpu_state &gpu = gpu_of(device);
    check(device, cudaEventRecord(gpu.followed, gpu.other));
    check(device, cudaStreamWaitEvent(gpu.stream, gpu.followed));
}

void fork_queue(ar_device *device, int branch) {
    ar_gpu_state &gpu = gpu_of(device);
    const int place = branch % int(std::size(gpu.branches));
    if (!gpu.forked) check(device, cudaEventRecord(gpu.followed, gpu.trunk = gpu.stream));
    if (!gpu.branches[place])
        check(device, cudaStreamCreateWithFlags(&gpu.branches[place], cudaStreamNonBlocking));
    gpu.stream = gpu.branches[place];
    if (!(gpu.forked >> place & 1)) check(device, cudaStreamWaitEvent(gpu.stream, gpu.followed));
    gpu.forked |= 1u << place;
}

void join_queues(ar_device *device) {
    ar_gpu_state &gpu = gpu_of(device);
    for (; gpu.forked; gpu.forked &= gpu.forked - 1) {
        check(device, cudaEventRecord(gpu.followed, gpu.branches[__builtin_ctz(gpu.forked)]));
        check(device, cudaStreamWaitEvent(gpu.stream = gpu.trunk, gpu.followed));
    }
}

void *stream(ar_device *device) {
    return gpu_of(device).stream;
}

void begin_recording(ar_device *device) {
    check(device, cudaStreamBeginCapture(gpu_of(device).stream, cudaStreamCaptureModeRelaxed));
}

void *end_recording(ar_device *device) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    if (check(device, cudaStreamEndCapture(gpu_of(device).stream, &graph)))
        check(device, cudaGraphInstantiate(&ready, graph, cudaGraphInstantiateFlagUseNodePriority));
    if (graph) cudaGraphDestroy(graph);
    return ready;
}

void replay(ar_device *device, void *graph) {
    check(device, cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), gpu_of(device).stream));
}

void discard(void *graph) {
    cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(graph));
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
    .unit = AR_UNIT_gpu,
    .unit_name = "gpu",
    .peek = peek,
    .open = open_device,
    .close = close_device,
    .activate = activate,
    .allocate = allocate,
    .release = release,
    .free_bytes = free_bytes,
    .pin = pin,
    .shadow = shadow,
    .copy = copy,
    .fill = fill,
    .wait = wait_for_kernels,
    .copy_boxes = copy_boxes,
    .use_queue = use_queue,
    .follow = follow,
    .stream = stream,
    .fork = fork_queue,
    .join = join_queues,
    .start_clock = start_clock,
    .stop_clock = stop_clock,
    .begin_recording = begin_recording,
    .end_recording = end_recording,
    .replay = replay,
    .discard = discard,
    .thread_copy = thread_copy,
    .thread_wait = thread_wait,
    .mark = mark,
};

} // namespace

const ar_backend *ar_gpu_backend(void) {
    return &gpu;
}
