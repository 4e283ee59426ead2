/* Stored numbers to values, a thread for each. The box has just crossed the bus and lies in the L2
 * cache, so reading it with strides costs nothing beside that. */
#include "base/unpack.h"
#include "gpu/base/kernels.cuh"

namespace {

__global__ void unpack_kernel(const __grid_constant__ ar_unpacking u, int64_t numbers) {
    ar_losses seen = {};
    for (int64_t number = thread_index(); number < numbers; number += thread_count()) {
        int64_t rest = number / u.parts, from = 0, to = 0, slot = 0;
        for (int axis = u.axes - 1; axis >= 0 && slot >= 0; rest /= u.count[axis--]) {
            const int64_t index = rest % u.count[axis];
            slot = u.slots && axis == u.axes - 1 ? u.slots[index] : index;
            from += index * u.from[axis], to += slot * u.to[axis];
        }
        if (slot < 0) continue;
        from = from * u.parts + number % u.parts, to = to * u.parts + number % u.parts;
        if (u.kept_bytes) {
            ar_place_unchanged(&u, from, to);
            continue;
        }
        double x = ar_stored_number(u.code, u.in, from);
        if (u.packed) x = ar_unpacked(&u.packing, x);
        if (u.integers)
            static_cast<int64_t *>(u.out)[to] = ar_stored_integer(u.code, u.in, from);
        else
            static_cast<real *>(u.out)[to] = real(x);
        if (AR_REAL_BITS == 32)
            ar_widen_magnitudes(&seen.magnitudes.most, &seen.magnitudes.least_from_top, x);
        else
            seen.rounded |= ar_is_rounded(u.code, u.integers, u.in, from);
    }
    if (!u.losses) return;
    raise_word(&u.losses->magnitudes.most, seen.magnitudes.most);
    raise_word(&u.losses->magnitudes.least_from_top, seen.magnitudes.least_from_top);
    raise_word(&u.losses->rounded, seen.rounded);
}

void unpack(ar_device *device, const ar_unpacking *u) {
    constexpr int NUMBERS_FOR_A_THREAD = 4;
    int64_t numbers = u->parts;
    for (int axis = 0; axis < u->axes; axis++)
        numbers *= u->count[axis];
    const unsigned blocks = unsigned(ar_ceil_div(numbers, NUMBERS_FOR_A_THREAD * BLOCK));
    unpack_kernel<<<blocks, BLOCK, 0, cudaStreamPerThread>>>(*u, numbers);
    check(device, cudaGetLastError());
}

} // namespace

const ar_unpack_kernels AR_VARIANT(ar_unpack_kernels) = {.unpack = unpack};
