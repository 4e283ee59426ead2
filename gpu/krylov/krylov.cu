/* The vector and scalar steps of the Krylov methods. */
#include "gpu/krylov/dots.cuh"

namespace {

void combine(ar_device *device, int64_t count, const ar_combination *combination,
             const ar_dot_request *request) {
    for_items(device, count, *request,
              [=, c = *combination, partner = request->partner] __device__ {
                  return [=](int64_t i) {
                      return i < count ? ar_combine_item(&c, partner, i) : ar_dot_item{};
                  };
              });
}

template <ar_vector_step STEP> struct VectorStep {
    ar_krylov_vectors k;

    __device__ auto operator()() const {
        return [this, f = ar_factors_of(&k)](int64_t i) {
            return i < k.count ? ar_vector_item(&k, f, STEP, i) : ar_dot_item{};
        };
    }
};

void vector_step(ar_device *device, ar_vector_step step, const ar_krylov_vectors *k,
                 const ar_dot_request *request) {
    with_constant<AR_CG_DIRECTION, AR_UPDATE_R, AR_BICGSTAB_DIRECTION, AR_BICGSTAB_STABILISE,
                  AR_MINRES_FIRST, AR_MINRES_LANCZOS, AR_MINRES_UPDATE, AR_GMRES_PROJECT,
                  AR_GMRES_UPDATE, AR_UPDATE_X>(step, [&](auto constant) {
        for_items(device, k->count, *request, VectorStep<ar_vector_step(constant())>{*k});
    });
}

/* A warp rounds each sum. */
__global__ void scalar_kernel(ar_scalar_step step, ar_krylov_scalars *scalars, const ar_dots *all,
                              ar_dots *mine) {
    __shared__ ar_sum sums[AR_DOTS];
    __shared__ double totals[AR_DOTS];
    const int dot = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    for (int i = lane; i < AR_SUM_WORDS; i += WARP) {
        reinterpret_cast<int64_t *>(&sums[dot])[i] =
            reinterpret_cast<const int64_t *>(&all->sums[dot])[i];
        reinterpret_cast<int64_t *>(&mine->sums[dot])[i] = 0;
    }
    __syncwarp();
    const double total = warp_sum_value(sums[dot]);
    if (lane == 0) totals[dot] = total;
    __syncthreads();
    if (threadIdx.x == 0) ar_update_scalars(scalars, step, totals);
}

void scalar_step(ar_device *device, ar_scalar_step step, ar_krylov_scalars *scalars,
                 const ar_dots *totals, ar_dots *mine) {
    launch(device, scalar_kernel, {1, AR_DOTS * WARP}, step, scalars, totals, mine);
}

} // namespace

const ar_krylov_kernels AR_VARIANT(ar_krylov_kernels) = {
    .combine = combine,
    .vector_step = vector_step,
    .scalar_step = scalar_step,
};
