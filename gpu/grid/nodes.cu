/* The passes that a solve makes once or so. */
#include "gpu/grid/grid.cuh"
#include "grid/node_steps.h"

namespace {

AR_NODE_STEPS(DEFINE_NODE_STEP)

constexpr int TOGETHER = 8;

/* All lanes of a warp call this. */
__device__ void raise_key(uint64_t *word, real value) {
    for (int step = WARP / 2; step; step /= 2)
        value = fmax(value, __shfl_xor_sync(ALL_LANES, value, step));
    const auto all = reinterpret_cast<unsigned long long *>(word);
    if (threadIdx.x % WARP == 0 && ar_extreme_key(value) > __ldcg(all))
        atomicMax(all, ar_extreme_key(value));
}

/* All loads of a few planes come before the first store. */
__global__ __launch_bounds__(BLOCK, 2) void survey_kernel(const __grid_constant__ ar_survey s,
                                                          const Columns columns) {
    __shared__ ar_sum limbs[2];
    BlockSum sum(&limbs[0]), magnitudes(&limbs[1]);
    const ar_subdomain &sub = s.a.subdomain;
    const real less = ar_negated_less(&s);
    real least = INFINITY, most = -INFINITY;
    uint64_t hashes = 0;
    const real *heights = static_cast<const real *>(s.a.tables[2]) + AR_CELL * sub.n[2];
    columns.walk([&](int i, int j, int64_t plane, int64_t end) {
        ar_site site = ar_site_at(&sub, i, j, plane);
        const real area = ar_cross_section(&s.a, &site, 2, AR_CELL, false);
        int64_t number = ar_node_number(&sub, site.index);
        for (; plane < end; plane += TOGETHER) {
            const int count = int(min(end - plane, int64_t(TOGETHER)));
            real own[TOGETHER], plus[TOGETHER], volumes[TOGETHER];
            bool counts[TOGETHER];
#pragma unroll
            for (int k = 0; k < TOGETHER; k++) {
                const int64_t at = site.at + k * sub.storage.plane;
                own[k] = s.in && k < count ? static_cast<const real *>(s.in)[at] : real(s.constant);
                plus[k] = s.plus && k < count ? static_cast<const real *>(s.plus)[at] : 0;
                volumes[k] = k < count ? area * heights[plane + k] : 0;
                counts[k] = k < count && !ar_is_insulated(&s.a, at);
            }
#pragma unroll
            for (int k = 0; k < TOGETHER;
                 k++, site.at += sub.storage.plane, number += sub.n[0] * sub.n[1]) {
                if (k >= count) break;
                const real value = ar_surveyed_value(&s, own[k], plus[k], less);
                if (s.out) static_cast<real *>(s.out)[site.at] = value;
                if (!s.tally) continue;
                least = fmin(least, value), most = fmax(most, value);
                if (s.hashing) hashes += ar_digest_item(value, number, false);
                if (!counts[k]) continue;
                const double term = double(volumes[k]) * value;
                sum.add(term);
                if (s.magnitudes) magnitudes.add(fabs(term));
            }
        }
    });
    if (!s.tally) return;
    raise_key(&s.tally->most, most), raise_key(&s.tally->negated_least, -least);
    if (s.hashing) add_to_word(reinterpret_cast<int64_t *>(&s.tally->hashes), hashes);
    sum.finish(&s.tally->sum);
    if (s.magnitudes) magnitudes.finish(s.magnitudes);
}

void survey(ar_device *device, const ar_survey *s) {
    const Columns columns(device, s->a.subdomain.own, TOGETHER);
    launch_strided(device, survey_kernel, columns.blocks(), BLOCK, 0, *s, columns);
}

__global__ void average_kernel(const ar_averaging task) {
    const ar_range used = limbs_in_use(*task.sum);
    if (threadIdx.x == 0)
        *task.mean = ar_mean_within(task.sum, int(used.begin), int(used.end), task.cells);
}

void average(ar_device *device, const ar_averaging *task) {
    launch(device, average_kernel, {1, WARP}, *task);
}

} // namespace

const ar_node_kernels AR_VARIANT(ar_node_kernels) = {AR_NODE_STEPS(AR_NAME_STEP) survey, average};
