/* Prefix sums and sorting, by CUB. */
#include "gpu/base/kernels.cuh"

#include "sparse/kernels.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace {

/* CUB's functions first say how much memory they need. */
template <typename Call> void with_scratch(ar_device *device, Call call) {
    size_t bytes = 0;
    check(device, call(nullptr, bytes));
    void *scratch = ar_allocate(device, AR_BACKEND, int64_t(bytes), 1);
    if (scratch) check(device, call(scratch, bytes));
    ar_free(device, scratch);
}

int64_t scan(ar_device *device, int64_t *items, int64_t count) {
    if (ar_failed(device)) return 0;
    ar_fill(device, items + count, 0, sizeof *items);
    with_scratch(device, [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, items, items, count + 1,
                                             gpu_of(device).stream);
    });
    const int64_t total = end_result(device, items + count);
    return ar_failed(device) ? 0 : total;
}

void sort(ar_device *device, int64_t *keys, double *values, int64_t count, int first_bit,
          int bits) {
    if (count == 0 || bits == 0) return;
    const ar_scope scope = ar_scope_begin(device);
    const auto spare = [&] { return ar_allocate(device, AR_BACKEND, count, 8); };
    cub::DoubleBuffer<int64_t> key_sides(keys, static_cast<int64_t *>(spare()));
    cub::DoubleBuffer<double> value_sides(values, static_cast<double *>(spare()));
    with_scratch(device, [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, key_sides, value_sides, count,
                                               first_bit, first_bit + bits, gpu_of(device).stream);
    });
    if (key_sides.selector) ar_copy(device, keys, key_sides.Current(), 8 * count);
    if (value_sides.selector) ar_copy(device, values, value_sides.Current(), 8 * count);
    ar_scope_end(device, scope);
}

} // namespace

const ar_index_kernels AR_VARIANT(ar_index_kernels) = {.scan = scan, .sort = sort};
