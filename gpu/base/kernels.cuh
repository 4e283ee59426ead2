/* What the GPU kernel files share: launching, and getting a few words back to the host.
 * Each file is compiled once for each precision, so everything here has internal linkage. */
#pragma once

#include "gpu/base/state.cuh"

#include "base/exact_sum.h"
#include "base/real.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <type_traits>

namespace {

constexpr int WARP = 32, BLOCK_BITS = 8, BLOCK = 1 << BLOCK_BITS;
constexpr unsigned ALL_LANES = 0xffffffff;

/* N items that move in the widest loads their size allows. */
template <typename T, int N> struct alignas(std::gcd(sizeof(T) * N, 16)) Pack { T item[N]; };

__device__ inline int64_t thread_index() {
    return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int64_t thread_count() {
    return int64_t(gridDim.x) * blockDim.x;
}

/* For a loop's flag that halts its queued kernels. It may be null. */
__device__ inline bool is_set(const int64_t *flag) {
    return flag && *flag;
}

__device__ inline void prefetch_to_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

struct Shape {
    dim3 grid, block;
    int shared_bytes = 0;
};

template <typename... Parameters>
void allow_shared(ar_device *device, void (*kernel)(Parameters...), int bytes) {
    if (bytes > device->shared_bytes)
        ar_fail(device, "a kernel needs %d bytes of shared memory, and this GPU allows %d", bytes,
                device->shared_bytes);
    else if (bytes > 32768)
        check(device,
              cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

/* Does nothing after a failure, when some buffer may be missing. */
template <typename... Parameters, typename... Arguments>
void launch(ar_device *device, void (*kernel)(Parameters...), Shape shape, Arguments... arguments) {
    if (ar_failed(device) || !shape.grid.x || !shape.grid.y || !shape.grid.z) return;
    allow_shared(device, kernel, shape.shared_bytes);
    kernel<<<shape.grid, shape.block, shape.shared_bytes, gpu_of(device).stream>>>(arguments...);
    check(device, cudaGetLastError());
}

/* How many blocks of a kernel the device runs at once. */
template <typename... Parameters>
int resident_blocks(ar_device *device, void (*kernel)(Parameters...), int threads,
                    int shared_bytes = 0) {
    int each = 1;
    allow_shared(device, kernel, shared_bytes);
    check(device,
          cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes));
    return std::max(each, 1) * gpu_of(device).multiprocessors;
}

/* For a kernel whose blocks stride over `tiles` tiles of work: no more blocks than run at once.
 */
template <typename... Parameters, typename... Arguments>
void launch_strided(ar_device *device, void (*kernel)(Parameters...), int64_t tiles, int threads,
                    int shared_bytes, Arguments... arguments) {
    const int64_t blocks =
        std::min<int64_t>(tiles, resident_blocks(device, kernel, threads, shared_bytes));
    launch(device, kernel, {unsigned(blocks), unsigned(threads), shared_bytes}, arguments...);
}

/* For a kernel that synchronises its whole grid. */
template <typename Task>
void launch_cooperative(ar_device *device, void (*kernel)(Task), int64_t blocks, int threads,
                        Task task) {
    if (ar_failed(device)) return;
    void *arguments[] = {&task};
    blocks = std::clamp<int64_t>(blocks, 1, resident_blocks(device, kernel, threads));
    check(device, cudaLaunchCooperativeKernel((void *)kernel, unsigned(blocks), threads, arguments,
                                              0, gpu_of(device).stream));
}

template <typename Body> __global__ void for_each_kernel(int64_t count, Body body) {
    for (int64_t i = thread_index(); i < count; i += thread_count())
        body(i);
}

template <typename Body> void for_each(ar_device *device, int64_t count, Body body) {
    const int64_t blocks = std::min<int64_t>(ar_ceil_div(count, BLOCK), 1 << 16);
    launch(device, for_each_kernel<Body>, {unsigned(blocks), BLOCK}, count, body);
}

/* Calls `body` with the constant among `First, Rest...` that equals `value`, or else the last. */
template <int First, int... Rest, typename Body> void with_constant(int value, Body body) {
    if constexpr (sizeof...(Rest) > 0)
        if (value != First) return with_constant<Rest...>(value, body);
    body(std::integral_constant<int, First>());
}

/* A zeroed struct on the device for kernels to accumulate in. One may be in use at a time. */
template <typename T> T *begin_result(ar_device *device) {
    static_assert(sizeof(T) <= AR_RESULT_BYTES);
    ar_fill(device, gpu_of(device).results, 0, sizeof(T));
    return static_cast<T *>(gpu_of(device).results);
}

template <typename T> T end_result(ar_device *device, const T *result) {
    ar_fetch(device, gpu_of(device).host_results, result, sizeof(T));
    return *static_cast<T *>(gpu_of(device).host_results);
}

/* All lanes of a warp call this; *word rises to their largest key. */
__device__ inline void raise_word(int64_t *word, int64_t key) {
    for (int step = WARP / 2; step; step /= 2)
        key = max(key, __shfl_xor_sync(ALL_LANES, key, step));
    if (threadIdx.x % WARP == 0 && key > __ldcg(word)) atomicMax((long long *)word, key);
}

/* All lanes of a warp call this; *word grows by their total. */
__device__ inline void add_to_word(int64_t *word, uint64_t amount) {
    for (int step = WARP / 2; step; step /= 2)
        amount += __shfl_xor_sync(ALL_LANES, amount, step);
    if (threadIdx.x % WARP == 0 && amount) ar_add_word(word, int64_t(amount));
}

/* The same for a double, whose last bits then depend on the order of the warps. */
__device__ inline void add_across_warp(double *total, double amount) {
    for (int step = WARP / 2; step; step /= 2)
        amount += __shfl_xor_sync(ALL_LANES, amount, step);
    if (threadIdx.x % WARP == 0) atomicAdd(total, amount);
}

/* All lanes of a warp call these. The header of cooperative groups has them too, but takes four
 * times as long to compile as most kernel files do. */
__device__ inline int warp_total(int x) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, x);
#else
    for (int step = WARP / 2; step; step /= 2)
        x += __shfl_xor_sync(ALL_LANES, x, step);
    return x;
#endif
}

__device__ inline int warp_most(int x) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, x);
#else
    for (int step = WARP / 2; step; step /= 2)
        x = max(x, __shfl_xor_sync(ALL_LANES, x, step));
    return x;
#endif
}

/* A thread's part of an exact sum, backed by its block's limbs in shared memory. Every thread of
 * the block constructs one and finishes it. */
class BlockSum {
    ar_pair pair = {0, 0};
    ar_sum *limbs;

    /* The warp adds its lanes' parts limb by limb, in two halves that cannot overflow. */
    __device__ void flush(double part) {
        const int lane = threadIdx.x % WARP;
        if (!__any_sync(ALL_LANES, part != 0)) return;
        const ar_limb_split split = ar_split_into_limbs(part, AR_LOWEST_BIT);
        const int first = -warp_most(part != 0 ? -split.first : -AR_SUM_LIMBS);
        const int end = warp_most(split.first) + 3;
#pragma unroll 1
        for (int start = first; start < end; start += WARP) {
            int64_t own = 0;
#pragma unroll 2
            for (int limb = start; limb < min(start + WARP, end); limb++) {
                const int at = limb - split.first;
                const int amount = at == 0   ? split.amounts[0]
                                   : at == 1 ? split.amounts[1]
                                   : at == 2 ? split.amounts[2]
                                             : 0;
                const int64_t total =
                    256 * int64_t(warp_total(amount >> 8)) + warp_total(amount & 255);
                if (limb - start == lane) own = total;
            }
            if (own) ar_add_word(limbs->limbs + start + lane, own);
        }
    }

  public:
    __device__ explicit BlockSum(ar_sum *shared) : limbs(shared) {
        for (int i = threadIdx.x; i < AR_SUM_WORDS; i += blockDim.x)
            reinterpret_cast<int64_t *>(limbs)[i] = 0;
        __syncthreads();
    }

    __device__ void add(double term) {
        ar_pair_add(&pair, term, limbs);
    }

    __device__ void finish(ar_sum *total) {
        flush(pair.high), flush(pair.low);
        __syncthreads();
        for (int i = threadIdx.x; i < AR_SUM_WORDS; i += blockDim.x)
            if (const int64_t word = reinterpret_cast<int64_t *>(limbs)[i])
                ar_add_word(reinterpret_cast<int64_t *>(total) + i, word);
    }
};

/* All lanes of a warp call this. Rounding a sum's limbs is serial work, so
 * they first find the few that are not 0. */
__device__ inline ar_range limbs_in_use(const ar_sum &sum) {
    int first = AR_SUM_LIMBS, end = 0;
    for (int start = 0; start < AR_SUM_LIMBS; start += WARP) {
        const int i = start + threadIdx.x % WARP;
        if (const unsigned set = __ballot_sync(ALL_LANES, i < AR_SUM_LIMBS && sum.limbs[i]))
            first = min(first, start + __ffs(set) - 1), end = start + WARP - __clz(set);
    }
    return {min(first, end), end};
}

__device__ inline double warp_sum_value(const ar_sum &sum) {
    const ar_range used = limbs_in_use(sum);
    return ar_sum_value_within(&sum, int(used.begin), int(used.end));
}

template <typename Term> __global__ void sum_kernel(int64_t count, Term term, ar_sum *total) {
    __shared__ ar_sum limbs;
    BlockSum sum(&limbs);
    for (int64_t i = thread_index(); i < count; i += thread_count())
        sum.add(term(i));
    sum.finish(total);
}

/* Adds term(i) over i to an exact sum on the device. */
template <typename Term> void add_each(ar_device *device, int64_t count, ar_sum *total, Term term) {
    launch_strided(device, sum_kernel<Term>, ar_ceil_div(count, BLOCK), BLOCK, 0, count, term,
                   total);
}

template <typename Term> ar_sum sum_each(ar_device *device, int64_t count, Term term) {
    ar_sum *total = begin_result<ar_sum>(device);
    add_each(device, count, total, term);
    return end_result(device, total);
}

template <typename Key> __global__ void max_kernel(int64_t count, Key key, int64_t *largest) {
    int64_t mine = 0;
#pragma unroll 4
    for (int64_t i = thread_index(); i < count; i += thread_count())
        mine = max(mine, int64_t(key(i)));
    raise_word(largest, mine);
}

/* Raises a word on the device to the largest of 0 and every key(i). */
template <typename Key>
void raise_each(ar_device *device, int64_t count, int64_t *largest, Key key) {
    launch_strided(device, max_kernel<Key>, ar_ceil_div(count, BLOCK), BLOCK, 0, count, key,
                   largest);
}

template <typename Key> int64_t max_each(ar_device *device, int64_t count, Key key) {
    int64_t *largest = begin_result<int64_t>(device);
    raise_each(device, count, largest, key);
    return end_result(device, largest);
}

} // namespace
