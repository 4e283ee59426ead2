/* Multigrid's transfers and coarse operators. */
#include "gpu/grid/grid.cuh"
#include "multigrid/coarsening.h"

namespace {

/* Stores formula(site) at every node, or adds it. Several nodes load before the first stores. */
template <int TOGETHER, typename Formula>
__global__ void node_kernel(const ar_subdomain subdomain, const Columns columns, Formula formula,
                            float *out, bool adding) {
    columns.walk([&](int i, int j, int64_t plane, int64_t end) {
        for (; plane < end; plane += TOGETHER) {
            float values[TOGETHER];
            const int count = int(min(end - plane, int64_t(TOGETHER)));
            float *first = out + ar_site_at(&subdomain, i, j, plane).at;
#pragma unroll
            for (int k = 0; k < TOGETHER; k++) {
                const ar_site site = ar_site_at(&subdomain, i, j, plane + min(k, count - 1));
                values[k] = formula(site) + (adding ? out[site.at] : -0.0f);
            }
#pragma unroll
            for (int k = 0; k < TOGETHER; k++)
                if (out && k < count) first[k * subdomain.storage.plane] = values[k];
        }
    });
}

template <int TOGETHER, typename Formula>
void for_nodes(ar_device *device, const ar_subdomain &subdomain, const ar_box &box, float *out,
               bool adding, Formula formula) {
    const Columns columns(device, box, TOGETHER);
    launch_strided(device, node_kernel<TOGETHER, Formula>, columns.blocks(), BLOCK, 0, subdomain,
                   columns, formula, out, adding);
}

template <int AXIS> struct Weights {
    ar_transfer t;
    ar_operator fine;
    __device__ float operator()(const ar_site &site) const {
        return ar_find_weights(&t, &fine, &site, AXIS), 0;
    }
};

template <int AXIS> struct Coarsened {
    ar_transfer t;
    ar_operator fine, coarse;
    __device__ float operator()(const ar_site &site) const {
        return ar_coarsen_node(&t, &fine, &coarse, &site, AXIS), 0;
    }
};

template <int AXIS> struct Restricted {
    ar_transfer t;
    const float *fine;
    __device__ float operator()(const ar_site &site) const {
        return ar_restricted(&t, &site, fine, AXIS);
    }
};

template <int AXIS> struct Prolonged {
    ar_transfer t;
    const float *coarse;
    __device__ float operator()(const ar_site &site) const {
        return ar_prolonged(&t, &site, coarse, AXIS);
    }
};

void find_weights(ar_device *device, const ar_transfer *t, const ar_operator *fine) {
    with_constant<0, 1, 2>(t->axis, [&](auto axis) {
        for_nodes<1>(device, t->coarse, t->coarse.own, nullptr, false, Weights<axis>{*t, *fine});
    });
}

void coarsen(ar_device *device, const ar_transfer *t, const ar_operator *fine,
             const ar_operator *coarse) {
    with_constant<0, 1, 2>(t->axis, [&](auto axis) {
        for_nodes<1>(device, t->coarse, t->coarse.own, nullptr, false,
                     Coarsened<axis>{*t, *fine, *coarse});
    });
}

void restrict_to(ar_device *device, const ar_transfer *t, ar_box box, const float *fine,
                 float *coarse) {
    with_constant<0, 1, 2>(t->axis, [&](auto axis) {
        for_nodes<8>(device, t->coarse, box, coarse, false, Restricted<axis>{*t, fine});
    });
}

void prolong(ar_device *device, const ar_transfer *t, ar_box box, const float *coarse, float *fine,
             bool adding) {
    with_constant<0, 1, 2>(t->axis, [&](auto axis) {
        for_nodes<8>(device, t->fine, box, fine, adding, Prolonged<axis>{*t, coarse});
    });
}

} // namespace

const ar_transfer_kernels AR_VARIANT(ar_transfer_kernels) = {
    .find_weights = find_weights,
    .coarsen = coarsen,
    .restrict_to = restrict_to,
    .prolong = prolong,
    .fused_restriction = AR_VARIANT(ar_fused_restriction),
    .fused_prolongation = AR_VARIANT(ar_fused_prolongation),
    .fused_smoothing = AR_VARIANT(ar_fused_smoothing),
};
