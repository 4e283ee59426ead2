/* The passes that weigh on the problem's own grid.
 *
 * Away from the faces its tables are constant and every neighbour is at a constant offset. So
 * threads take that interior with the couplings worked out once, and share out the boundary layer
 * node by node. */
#pragma once

#include "gpu/grid/grid.cuh"
#include "gpu/grid/nodal_column.cuh"
#include "grid/steps.h"

namespace {

struct FineTask {
    ar_pass p;
    Columns interior, boundary[AR_SIDES];
    int boundary_count;
};

template <ar_step STEP, ar_operator_form FORM, bool IS_2D> class FinePass {
    static constexpr bool SUMS = ar_step_is(STEP, AR_SUMS);
    static constexpr int TOGETHER = 4;

    const FineTask &t;
    BlockSum sum;
    int64_t peak = 0;

    __device__ void deliver(int64_t at, ar_node_result node) {
        ar_store_step(&t.p, at, STEP, node.value, node.presmoothed);
        if (SUMS) sum.add(node.term);
        if (STEP == AR_RESIDUAL) peak = max(peak, ar_magnitude_key(node.value));
    }

    __device__ ar_pass own_copy() const {
        ar_pass p = t.p;
        if (STEP == AR_RESIDUAL && p.source_shift) p.source.shift = *p.source_shift;
        return p;
    }

    __device__ void take_boundary(const Columns &nodes) {
        const ar_pass p = own_copy();
        nodes.walk([&](int i, int j, int64_t plane, int64_t end) {
#pragma unroll 1
            for (; plane < end; plane++) {
                const ar_site site = ar_site_at(&t.p.a.subdomain, i, IS_2D ? 0 : j, plane);
                deliver(site.at, ar_frequent_step(&p, &site, STEP, FORM, IS_2D));
            }
        });
    }

    /* All loads come before the first store. */
    template <int COUNT>
    __device__ void take_planes(const ar_pass &p, ar_site &site, const ar_couplings &plain,
                                real volume, real relaxation) {
        const int64_t first = site.at;
        ar_node_result nodes[COUNT] = {};
#pragma unroll
        for (int k = 0; k < COUNT; k++, site.at += site.upper[2])
            nodes[k] = ar_finish_step(ar_terms_with(&p, &site, &plain, volume, STEP, IS_2D),
                                      relaxation, STEP);
#pragma unroll
        for (int k = 0; k < COUNT; k++)
            deliver(first + k * site.upper[2], nodes[k]);
    }

    template <bool VARYING>
    __device__ void take_nodal(const ar_pass &p, int64_t at, int count, const ar_couplings &plain,
                               real volume) {
        NodalColumn<STEP, IS_2D, VARYING> column(p, plain, at);
#pragma unroll 1
        for (; count > 0; count--, at += p.a.subdomain.storage.plane) {
            if (STEP != AR_PAP && count >= column.AHEAD) column.prefetch();
            const ar_node_terms terms = column.next(volume);
            real relaxation[1] = {};
            if (STEP == AR_JACOBI || (STEP != AR_PAP && p.narrow))
                find_relaxations(ar_sweep_weight(&p, STEP), {terms.diagonal}, relaxation);
            deliver(at, ar_finish_step(terms, relaxation[0], STEP));
        }
    }

    __device__ void take_interior() {
        const ar_storage &storage = t.p.a.subdomain.storage;
        ar_pass p = own_copy();
        p.a.subdomain.cut[2] = false; /* no ghost plane is read from an array that lacks it */
        const double alpha = STEP == AR_UPDATE_RESIDUAL ? *p.alpha : 0;
        p.alpha = &alpha;
        const ar_site inner = ar_site_at(&p.a.subdomain, t.interior.first_i, t.interior.first_j,
                                         t.interior.first_plane);
        const ar_couplings found = ar_couplings_at(&p.a, &inner, AR_SEPARABLE, IS_2D);
        const ar_couplings plain = {{found.upper[0], found.upper[1], found.upper[2]},
                                    {found.upper[0], found.upper[1], found.upper[2]},
                                    found.reaction,
                                    .free = true};
        const real volume = ar_free_volume(&p.a, &found, &inner),
                   relaxation =
                       ar_relaxation(ar_sweep_weight(&p, STEP), ar_diagonal(&plain, IS_2D));
        t.interior.walk([&](int i, int j, int64_t plane, int64_t end) {
            ar_site site = {.at = ar_item_at(&storage, i, j, plane),
                            .lower = {-1, -storage.row, -storage.plane},
                            .upper = {1, storage.row, storage.plane}};
            int left = int(end - plane);
            if constexpr (FORM == AR_NODAL) {
                ar_has_coefficients(&p.a) ? take_nodal<true>(p, site.at, left, plain, volume)
                                          : take_nodal<false>(p, site.at, left, plain, volume);
            } else {
#pragma unroll 1
                for (; left >= TOGETHER; left -= TOGETHER)
                    take_planes<TOGETHER>(p, site, plain, volume, relaxation);
#pragma unroll 1
                for (; left > 0; left--)
                    take_planes<1>(p, site, plain, volume, relaxation);
            }
        });
    }

  public:
    __device__ FinePass(const FineTask &task, ar_sum *limbs) : t(task), sum(limbs) {}

    __device__ void run() {
#pragma unroll 1
        for (int i = 0; i < t.boundary_count; i++)
            take_boundary(t.boundary[i]);
        if constexpr (FORM != AR_GENERAL)
            if (t.interior.count) take_interior();
        if (SUMS && t.p.sum) sum.finish(t.p.sum);
        if (STEP == AR_RESIDUAL && t.p.peak) raise_word(t.p.peak, peak);
    }
};

template <ar_step STEP, ar_operator_form FORM, bool IS_2D>
__global__ __launch_bounds__(BLOCK, 3) void fine_kernel(const __grid_constant__ FineTask task) {
    __shared__ ar_sum limbs;
    FinePass<STEP, FORM, IS_2D>(task, &limbs).run();
}

auto fine_kernel_for(const ar_pass &p) {
    void (*kernel)(FineTask) = nullptr;
    with_constant<AR_JACOBI, AR_RESIDUAL, AR_PAP, AR_UPDATE_RESIDUAL>(p.step, [&](auto step) {
        kernel = fine_kernel<ar_step(decltype(step)::value), AR_GENERAL, false>;
        if (p.a.form == AR_GENERAL) return;
        with_constant<0, 1, 2, 3>(2 * (p.a.form == AR_NODAL) + (p.a.subdomain.n[1] == 1),
                                  [&](auto kind) {
                                      kernel = fine_kernel < ar_step(decltype(step)::value),
                                      kind() & 2 ? AR_NODAL : AR_SEPARABLE, (kind() & 1) != 0 > ;
                                  });
    });
    return kernel;
}

/* A small box needs all the threads that it can get, and so is all boundary, as any box of the
 * general form is. */
void fine_pass(ar_device *device, const ar_pass &p) {
    constexpr int64_t FEWEST_NODES = 1 << 18;
    const ar_subdomain &sub = p.a.subdomain;
    ar_box inner = {
        {{1, sub.n[0] - 1}, {sub.n[1] > 1, sub.n[1] - (sub.n[1] > 1)}, {1, sub.n[2] - 1}}};
    if (p.a.form == AR_NODAL)
        inner.along[2] = {sub.own.along[2].begin + 1, sub.own.along[2].end - 1};
    ar_box_parts parts = ar_split_around(p.box, inner);
    if (p.a.form == AR_GENERAL || ar_box_nodes(parts.interior) < FEWEST_NODES)
        parts = {.shell = {p.box}, .shell_count = 1};
    const auto kernel = fine_kernel_for(p);
    FineTask task = {p, Columns(device, parts.interior, 8), .boundary_count = parts.shell_count};
    for (int i = 0; i < parts.shell_count; i++)
        task.boundary[i] = Columns(device, parts.shell[i], 1);
    /* Blocks that stride drift apart, and memory takes scattered stores slowly. A pass that stores
     * nothing gains more from ending its sum only once. */
    const bool stores = p.step != AR_PAP && (p.out || p.narrow);
    const int64_t blocks =
        std::max<int64_t>(stores ? task.interior.blocks() : 0,
                          std::min<int64_t>(ar_ceil_div(ar_box_nodes(p.box), BLOCK),
                                            resident_blocks(device, kernel, BLOCK)));
    launch(device, kernel, {unsigned(blocks), BLOCK}, task);
}

} // namespace
