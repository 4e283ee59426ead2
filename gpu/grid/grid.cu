/* The iterations' passes over a grid's nodes. Neighbours come through the caches. */
#include "gpu/grid/fine_grid.cuh"

namespace {

/* Enough bytes in flight to keep the memory busy, within the registers. */
[[maybe_unused]] constexpr int together(ar_operator_form form) {
    return form == AR_SEPARABLE ? 8 : 4;
}

/* The steps of the multigrid cycle, on any level. */
template <ar_step STEP, ar_operator_form FORM, bool IS_2D>
__global__ __launch_bounds__(BLOCK, IS_2D ? 4 : 3) void cycle_kernel(const ar_pass p,
                                                                     const Columns columns) {
    constexpr int TOGETHER = together(FORM);

    __shared__ ar_sum limbs;
    BlockSum sum(&limbs);
    const int64_t items = p.a.subdomain.storage.plane;
    columns.walk([&](int i, int j, int64_t plane, int64_t end) {
        ar_site site = ar_site_at(&p.a.subdomain, i, IS_2D ? 0 : j, plane);
        const auto finish = [&](int64_t at, ar_node_result node) {
            ar_store_step(&p, at, STEP, node.value, node.presmoothed);
            if (ar_step_is(STEP, AR_SUMS)) sum.add(node.term);
        };
        while (plane < end) {
            site.index[2] = site.plane = plane;
            if (plane + TOGETHER > end || site.index[2] == 0 ||
                site.index[2] + TOGETHER == p.a.subdomain.n[2] ||
                (FORM == AR_SEPARABLE && ar_table(&p.a, &site, 2, AR_EQUAL_RUN) < TOGETHER)) {
                site = ar_site_at(&p.a.subdomain, i, IS_2D ? 0 : j, plane++);
                finish(site.at, ar_frequent_step(&p, &site, STEP, FORM, IS_2D));
                continue;
            }
            /* Here the offsets are constant, so the nodes share their loads; and where the tables
             * say everything, their couplings too. */
            ar_node_terms nodes[TOGETHER];
            const int64_t first = ar_item_at(&p.a.subdomain.storage, i, IS_2D ? 0 : j, plane);
            site.lower[2] = -items, site.upper[2] = items;
#pragma unroll
            for (int k = 0; k < TOGETHER; k++, site.plane = site.index[2] += FORM != AR_SEPARABLE) {
                site.at = first + k * items;
                nodes[k] = ar_terms_at(&p, &site, STEP, FORM, IS_2D);
            }
            real relaxation = 0;
#pragma unroll
            for (int k = 0; k < TOGETHER; k++) {
                if (k == 0 || FORM != AR_SEPARABLE)
                    relaxation =
                        ar_relaxation_in(FORM, ar_sweep_weight(&p, STEP), nodes[k].diagonal);
                finish(first + k * items, ar_finish_step(nodes[k], relaxation, STEP));
            }
            plane += TOGETHER;
        }
    });
    if (ar_step_is(STEP, AR_SUMS)) sum.finish(p.sum);
}

void cycle_pass([[maybe_unused]] ar_device *device, [[maybe_unused]] const ar_pass &p) {
#if AR_REAL_BITS == 32
    const Columns columns(device, p.box, together(p.a.form));
    with_constant<AR_SMOOTH_FROM_ZERO, AR_SMOOTH, AR_POST_SMOOTH, AR_DEFECT>(
        p.step, [&](auto step) {
            constexpr ar_step STEP = ar_step(step());
            const bool is_2d = p.a.subdomain.n[1] == 1;
            const auto kernel = p.a.form == AR_SEPARABLE
                                    ? (is_2d ? cycle_kernel<STEP, AR_SEPARABLE, true>
                                             : cycle_kernel<STEP, AR_SEPARABLE, false>)
                                    : (is_2d ? cycle_kernel<STEP, AR_STORED, true>
                                             : cycle_kernel<STEP, AR_STORED, false>);
            launch_strided(device, kernel, columns.blocks(), BLOCK, 0, p, columns);
        });
#endif
}

DEFINE_NODE_STEP(apply_at, ar_pass)

void pass(ar_device *device, const ar_pass *p) {
    if (p->step == AR_APPLY)
        apply_at(device, p);
    else if (ar_step_is(p->step, AR_OF_CYCLE))
        cycle_pass(device, *p);
    else
        fine_pass(device, *p);
}

} // namespace

const ar_grid_kernels AR_VARIANT(ar_grid_kernels) = {
    .pass = pass,
};
