/* The product of two sparse matrices, x y.
 *
 * A group of lanes makes each row in a hash table. It takes the entries of x's row one after the
 * other, and shares out the row of y that each one names. That row has no column twice, so no two
 * lanes add to one sum, and every sum is made in x's order.
 *
 * Small tables let more rows run at once, so there is a launch for each size of table, which takes
 * the rows that need it. The longest rows have their tables in global memory. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "sparse/csr_rows.h"

namespace {

constexpr int32_t NO_COLUMN = INT32_MIN;
constexpr int LARGEST_SHARED_TABLE = AR_LONGEST_SORTED / 3 * 4, TABLE_BYTES = 48 << 10;

constexpr __host__ __device__ int64_t capacity_of(int64_t slots) {
    return slots / 4 * 3;
}

struct Tier {
    ar_sparse_product p;
    int lanes;        /* in a group */
    int64_t slots;    /* in a table: a power of two */
    int64_t shorter;  /* rows of up to this length are done; one that is not measured has -1 */
    char *tables;     /* in global memory, or else null */
    int64_t *longest; /* INT64_MAX if a row has overflowed */
};

/* A warp's groups run in step, and all its lanes call each function. */
template <bool FILLING> struct RowTable {
    int32_t *columns;
    real *sums;
    uint32_t slots;
    int lanes, lane;

    __device__ unsigned group_ballot(bool vote) const {
        return __ballot_sync(ALL_LANES, vote) >> (threadIdx.x % WARP - lane) &
               ALL_LANES >> (WARP - lanes);
    }

    __device__ void clear(bool active) const {
        for (uint32_t slot = lane; active && slot < slots; slot += lanes) {
            columns[slot] = NO_COLUMN;
            if (FILLING) sums[slot] = 0;
        }
        __syncwarp();
    }

    /* Adds to `fresh` if the column is new. */
    __device__ uint32_t find(int32_t column, int &fresh) const {
        for (uint32_t slot = __umulhi(uint32_t(column) * 0x9e3779b1u, slots);;
             slot = (slot + 1) & (slots - 1)) {
            int32_t held = static_cast<volatile int32_t *>(columns)[slot];
            if (held == NO_COLUMN) held = atomicCAS(columns + slot, NO_COLUMN, column);
            fresh += held == NO_COLUMN;
            if (held == NO_COLUMN || held == column) return slot;
        }
    }

    /* Measuring gives the row's length, or stops once that is above the capacity. Each lane looks
     * up one row of y, so that the group waits for a batch of them only once. */
    __device__ int gather(const ar_sparse_product &p, int64_t row, bool active) const {
        const int64_t start = active ? p.x.starts[row] : 0;
        const int count = active ? int(p.x.starts[row + 1] - start) : 0;
        int length = 0;
        for (int batch = 0; __any_sync(ALL_LANES, batch < count); batch += lanes) {
            const bool has = batch + lane < count;
            const ar_row mine =
                has ? ar_ghosted_row(&p.y, p.x.columns[start + batch + lane]) : ar_row{};
            const real own_factor = FILLING && has ? ar_value_of(&p.x, start + batch + lane) : 0;
            for (int k = 0; k < lanes && __any_sync(ALL_LANES, batch + k < count); k++) {
                const auto *y_columns =
                    (const int32_t *)__shfl_sync(ALL_LANES, uintptr_t(mine.columns), k, lanes);
                const auto *y_values =
                    FILLING ? (const real *)__shfl_sync(ALL_LANES, uintptr_t(mine.values), k, lanes)
                            : nullptr;
                const real factor = FILLING ? __shfl_sync(ALL_LANES, own_factor, k, lanes) : 0;
                const int y_length = __shfl_sync(ALL_LANES, mine.length, k, lanes);
                for (int i = lane; __any_sync(ALL_LANES, i < y_length); i += lanes) {
                    int fresh = 0;
                    if (i < y_length && length <= capacity_of(slots)) {
                        const real value = FILLING ? __ldg(y_values + i) : 0;
                        const uint32_t slot = find(__ldg(y_columns + i), fresh);
                        if (FILLING) sums[slot] = ar_fma(factor, value, sums[slot]);
                    }
                    if (!FILLING) length += __popc(group_ballot(fresh));
                }
                __syncwarp();
            }
        }
        return length;
    }

    /* Moves the entries to the table's front, and from there to their places. */
    __device__ void deliver(const ar_sparse_product &p, int64_t row, bool active) const {
        int length = 0;
        for (uint32_t slot = lane; slot < slots; slot += lanes) {
            const int32_t column = active ? columns[slot] : NO_COLUMN;
            const real sum = active ? sums[slot] : 0;
            const unsigned held = group_ballot(column != NO_COLUMN);
            const int place = length + __popc(held & ((1u << lane) - 1));
            __syncwarp();
            if (column != NO_COLUMN) columns[place] = column, sums[place] = sum;
            length += __popc(held);
        }
        __syncwarp();
        const int compared = p.sorted && length <= AR_LONGEST_SORTED ? length : 0;
        for (int i = lane; i < length; i += lanes) {
            const int32_t column = columns[i];
            int place = compared ? 0 : i;
            for (int other = 0; other < compared; other++)
                place += columns[other] < column;
            p.out.columns[p.out.starts[row] + place] = column;
            static_cast<real *>(p.out.values)[p.out.starts[row] + place] = sums[i];
        }
        __syncwarp();
    }
};

constexpr __host__ __device__ int slot_bytes(bool filling) {
    return sizeof(int32_t) + (filling ? sizeof(real) : 0);
}

/* In global memory a group is a whole warp, and it takes only as much of its table as it may need.
 */
__device__ uint32_t slots_needed(const Tier &t, int64_t row) {
    int64_t products = 0, slots = LARGEST_SHARED_TABLE;
    for (int64_t entry = t.p.x.starts[row] + threadIdx.x % WARP; entry < t.p.x.starts[row + 1];
         entry += WARP)
        products += ar_ghosted_row(&t.p.y, t.p.x.columns[entry]).length;
    for (int step = WARP / 2; step; step /= 2)
        products += __shfl_xor_sync(ALL_LANES, products, step);
    while (slots < t.slots && capacity_of(slots) < products)
        slots *= 2;
    return uint32_t(slots);
}

template <bool FILLING, bool SHARED>
__global__ __launch_bounds__(BLOCK) void product_kernel(const __grid_constant__ Tier t) {
    extern __shared__ __align__(16) char shared_tables[];
    const int64_t group = thread_index() / t.lanes, groups = thread_count() / t.lanes;
    const int64_t table_bytes = t.slots * slot_bytes(FILLING);
    char *own = SHARED ? shared_tables + threadIdx.x / t.lanes * table_bytes
                       : t.tables + group * table_bytes;
    RowTable<FILLING> table = {reinterpret_cast<int32_t *>(own),
                               reinterpret_cast<real *>(own + t.slots * sizeof(int32_t)),
                               uint32_t(t.slots), t.lanes, int(threadIdx.x % t.lanes)};
    int64_t *starts = t.p.out.starts, longest = 0;
    for (int64_t row = group; __any_sync(ALL_LANES, row < t.p.x.rows); row += groups) {
        const bool active =
            row < t.p.x.rows && (FILLING ? starts[row + 1] - starts[row] > t.shorter &&
                                               starts[row + 1] - starts[row] <= capacity_of(t.slots)
                                         : !t.shorter || starts[row] < 0);
        if (!__any_sync(ALL_LANES, active)) continue;
        if (!SHARED) table.slots = slots_needed(t, row);
        table.clear(active);
        const int length = table.gather(t.p, row, active);
        if (FILLING) {
            table.deliver(t.p, row, active);
        } else if (active) {
            const bool fits = length <= capacity_of(table.slots);
            if (table.lane == 0) starts[row] = fits ? length : -1;
            longest = max(longest, fits ? int64_t(length) : INT64_MAX);
        }
    }
    if (!FILLING) raise_word(t.longest, longest);
}

/* As many lanes as y's usual row has entries. */
int lanes_for(const ar_sparse_product *p) {
    int lanes = 4;
    while (lanes < WARP && lanes * p->y.own.rows < p->y.own.entries)
        lanes *= 2;
    return lanes;
}

/* `longest` bounds the length of any row. */
template <bool FILLING> void launch_tier(ar_device *device, Tier t, int64_t longest) {
    if (t.slots <= LARGEST_SHARED_TABLE) {
        t.lanes = int(std::clamp<int64_t>(t.slots / (FILLING ? 16 : 32), t.lanes, WARP));
        const int bytes = int(t.slots) * slot_bytes(FILLING);
        const int threads = std::min(TABLE_BYTES / bytes * t.lanes / WARP * WARP, BLOCK);
        return launch_strided(device, product_kernel<FILLING, true>,
                              ar_ceil_div(t.p.x.rows * t.lanes, threads), threads,
                              threads / t.lanes * bytes, t);
    }
    while (capacity_of(t.slots) < longest)
        t.slots *= 2;
    t.lanes = WARP;
    const int64_t bytes = t.slots * slot_bytes(FILLING),
                  warps = std::clamp<int64_t>((1 << 28) / bytes, 1, 4096);
    t.tables = static_cast<char *>(ar_allocate(device, AR_BACKEND, warps, bytes));
    launch(device, product_kernel<FILLING, false>, {unsigned(warps), WARP}, t);
    ar_free(device, t.tables);
}

int64_t measure_product(ar_device *device, const ar_sparse_product *p) {
    Tier t = {*p, lanes_for(p)};
    int64_t longest = INT64_MAX;
    for (t.slots = 16 * t.lanes; longest == INT64_MAX && !ar_failed(device); t.slots *= 4) {
        t.longest = begin_result<int64_t>(device);
        launch_tier<false>(device, t, p->out.numbering.own + p->out.numbering.ghost_count);
        longest = end_result(device, t.longest);
        t.shorter = capacity_of(t.slots);
    }
    return ar_failed(device) ? 0 : longest;
}

void fill_product(ar_device *device, const ar_sparse_product *p, int64_t longest) {
    Tier t = {*p, lanes_for(p)};
    for (t.slots = 8 * t.lanes; t.shorter < longest; t.slots *= 2) {
        launch_tier<true>(device, t, longest);
        t.shorter = t.slots > LARGEST_SHARED_TABLE ? longest : capacity_of(t.slots);
    }
}

} // namespace
