/* A warp's way between rows in global memory and four adjacent numbers in each lane.
 *
 * Loading and storing those directly would touch each sector four times, unless the rows were
 * aligned. So lane i moves items i, i + 32, ... of a row, through shared memory. Loads are
 * asynchronous, and run several rows ahead without taking registers. */
#pragma once

#include "gpu/base/kernels.cuh"

#include <cuda_pipeline.h>

namespace {

class StagedRows {
    static constexpr int EACH = 4, PACKED = 16 / sizeof(real), STAGES = 32 / sizeof(real);
    using Piece = Pack<real, PACKED>;

    /* Where an item lies. With doubles, half of the lanes swap their pieces, to use all banks. */
    __device__ static int place(int item) {
        return PACKED == EACH ? item : item ^ (item >> 3 & 2);
    }

    __device__ static int moved(int i) {
        return place(threadIdx.x % WARP) + i * WARP;
    }

    __device__ static int held(int piece) {
        return place(threadIdx.x % WARP * EACH + piece * PACKED) / PACKED;
    }

  public:
    static constexpr int AHEAD = STAGES - 1;
    union Row {
        real items[EACH * WARP];
        Piece pieces[EACH * WARP / PACKED];
    };
    using Ring = Row[STAGES];

    /* `from` is the lane's first item, and `wanted` has a bit for each. The others stay undefined.
     */
    __device__ static void request(Ring &ring, int row, const real *from, unsigned wanted) {
#pragma unroll
        for (int i = 0; i < EACH; i++)
            if (wanted >> i & 1)
                __pipeline_memcpy_async(&ring[row & AHEAD].items[moved(i)], from + i * WARP,
                                        sizeof(real));
    }

    __device__ static void commit() {
        __pipeline_commit();
    }

    /* For the oldest of AHEAD commits. */
    __device__ static void await() {
        __pipeline_wait_prior(AHEAD - 1);
        __syncwarp();
    }

    __device__ static void take(const Ring &ring, int row, real (&values)[EACH]) {
#pragma unroll
        for (int i = 0; i < EACH / PACKED; i++) {
            const Piece piece = ring[row & AHEAD].pieces[held(i)];
            memcpy(values + i * PACKED, &piece, sizeof piece);
        }
    }

    /* An await must lie between two stores. */
    __device__ static void store(Row &room, const real (&values)[EACH], real *to, unsigned wanted) {
#pragma unroll
        for (int i = 0; i < EACH / PACKED; i++) {
            Piece piece;
            memcpy(&piece, values + i * PACKED, sizeof piece);
            room.pieces[held(i)] = piece;
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            const real value = room.items[moved(i)];
            if (wanted >> i & 1) to[i * WARP] = value;
        }
    }
};

} // namespace
