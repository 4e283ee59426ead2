/* A warp's rows on their way from global memory.
 *
 * So few warps fit that they cannot hide the memory's latency, and they have no registers to spare.
 * So each lane copies its own runs of adjacent columns to shared memory, a few steps ahead. */
#pragma once

#include "gpu/base/kernels.cuh"

#include <cuda_pipeline.h>

namespace {

constexpr int RUN = 4;

/* A step is ROWS rows, in each of which a lane has two runs, SECOND_RUN columns apart. */
template <int THREADS, int ROWS, int MOST_BYTES> class RowRing {
    static constexpr int AHEAD = 2, STEPS = AHEAD + 1;
    using Slot = Pack<char, RUN * MOST_BYTES>;
    const char *next = nullptr; /* of the rows to request */

    __device__ static Slot *slots_of(unsigned step) {
        __shared__ Slot slots[STEPS][2 * ROWS * THREADS];
        return slots[step % STEPS] + threadIdx.x;
    }

  public:
    static constexpr int SECOND_RUN = RUN * WARP;

    /* Steps come in order, from 0. `first` is the lane's first item. Beyond `height` rows and
     * `width` columns, it gives zeros. */
    template <typename Item, typename Take>
    __device__ void advance(int step, const Item *first, int64_t pitch, int height, int width,
                            Take take) {
        using Run = Pack<Item, RUN>;
        const auto request = [&](int coming) {
            Slot *slot = slots_of(coming);
#pragma unroll
            for (int row = 0; row < ROWS; row++, next += pitch * sizeof(Item))
#pragma unroll
                for (int run = 0; run < 2; run++, slot += THREADS)
                    if (coming * ROWS + row < height && run * SECOND_RUN < width)
                        __pipeline_memcpy_async(slot, next + run * SECOND_RUN * sizeof(Item),
                                                sizeof(Run));
                    else
                        *reinterpret_cast<Run *>(slot) = {};
            __pipeline_commit();
        };
        if (step == 0) {
            next = reinterpret_cast<const char *>(first);
#pragma unroll 1
            for (int coming = 0; coming < AHEAD; coming++)
                request(coming);
        }
        request(step + AHEAD);
        __pipeline_wait_prior(AHEAD);
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++) {
            const Run run = *reinterpret_cast<Run *>(slots_of(step) + i * THREADS);
#pragma unroll
            for (int j = 0; j < RUN; j++)
                take(i / 2, i % 2 * RUN + j, run.item[j]);
        }
    }
};

} // namespace
