/* The passes that weigh on the problem's own grid.
 *
 * Away from the faces its tables are constant and every neighbour is at a constant offset. So
 * blocks take that interior in tiles, with the couplings worked out once, and share out the rim
 * node by node. */
#pragma once

#include "gpu/division.cuh"
#include "gpu/grid.cuh"
#include "numerics/rare_grid_steps.h"

namespace {

struct FineTask {
    ar_pass p;
    int64_t *largest;
    Columns rim[AR_SIDES];
    int rim_count;
    ar_box interior;
    int bits[2];      /* a block is 2^bits threads along axes 0 and 1, and the rest lie along 2 */
    int depth;        /* the planes that each thread takes */
    int64_t tiles[3]; /* along axis 0; in a layer; in all */
};

/* With the bits of ar_couplings_at. `c` is that of a coefficient of 1. */
template <bool FLAT>
__device__ ar_couplings nodal_couplings(const ar_operator &a, const ar_site &site, ar_couplings c,
                                        real volume) {
    const int mask = a.fixed[site.at];
    c.reaction = volume * ar_shift_at(&a, &site, AR_NODAL);
    c.free = mask == AR_FREE_NODE;
    if (!a.coefficients[0].own && !a.coefficients[1].own && !a.coefficients[2].own) return c;
#pragma unroll
    for (int side = 0; side < AR_SIDES; side++) {
        if (FLAT && side / 2 == 1) continue;
        const real *values = static_cast<const real *>(a.coefficients[side / 2].own);
        const int64_t other = site.at + ar_offset_to(&site, side);
        const real scale = values ? real(a.coefficient_scale) : 1;
        (side % 2 ? c.upper : c.lower)[side / 2] *= moderate_quotient(
            ar_edge_coefficient(scale * (values ? values[site.at] : 1), mask,
                                scale * (values ? values[other] : 1), a.fixed[other]));
    }
    return c;
}

template <ar_step STEP, ar_operator_form FORM, bool FLAT> class FinePass {
    static constexpr bool FREQUENT = ar_step_is(STEP, AR_FREQUENT);
    static constexpr bool SUMS = ar_step_is(STEP, AR_SUMS) || STEP == AR_INTEGRAL;
    static constexpr int TOGETHER = FORM == AR_NODAL ? 1 : FREQUENT ? 4 : 8;

    const FineTask &t;
    BlockSum sum;
    int64_t peak = 0;

    __device__ void deliver(int64_t at, ar_node_result node) {
        if (STEP != AR_INTEGRAL) ar_store_step(&t.p, at, STEP, node.value, node.presmoothed);
        if (SUMS) sum.add(node.term);
        if (STEP == AR_RESIDUAL) peak = max(peak, ar_magnitude_key(node.value));
    }

    __device__ void take_rim(const Columns &nodes) {
        nodes.walk([&](int i, int j, int64_t plane, int64_t end) {
#pragma unroll 1
            for (; plane < end; plane++) {
                const ar_site site = ar_site_at(&t.p.a.subdomain, i, FLAT ? 0 : j, plane);
                deliver(site.at, FREQUENT ? ar_frequent_step(&t.p, &site, STEP, FORM, FLAT)
                                 : STEP == AR_START ? ar_node_result{ar_starting_value(&t.p, &site)}
                                                    : ar_rare_step(&t.p, &site, STEP));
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
        for (int k = 0; k < COUNT; k++, site.at += site.upper[2]) {
            if constexpr (STEP == AR_START) {
                nodes[k].value = ar_start_under(&p, &site, AR_FREE);
            } else if constexpr (STEP == AR_INTEGRAL) {
                const double term = double(volume) * ar_source_value(&p.a, &p.source, &site);
                nodes[k].term = p.magnitudes ? fabs(term) : term;
            } else {
                const ar_couplings c =
                    FORM == AR_NODAL ? nodal_couplings<FLAT>(p.a, site, plain, volume) : plain;
                const ar_node_terms terms = ar_terms_with(&p, &site, &c, volume, STEP, FLAT);
                if (FORM == AR_NODAL && (STEP == AR_JACOBI || (STEP != AR_PAP && p.narrow)))
                    relaxation = ar_relaxation(ar_sweep_weight(&p, STEP), terms.diagonal);
                nodes[k] = ar_finish_step(terms, relaxation, STEP);
            }
        }
#pragma unroll
        for (int k = 0; k < COUNT; k++)
            deliver(first + k * site.upper[2], nodes[k]);
    }

    __device__ void take_interior() {
        const ar_range *box = t.interior.along;
        const ar_storage &storage = t.p.a.subdomain.storage;
        ar_pass p = t.p;
        p.a.subdomain.cut[2] = false; /* no ghost plane is read from an array that lacks it */
        if (STEP == AR_INTEGRAL && p.in) p.source = {{p.in}};
        const ar_site inner = ar_site_at(&p.a.subdomain, box[0].begin, box[1].begin, box[2].begin);
        const ar_couplings found = ar_couplings_at(&p.a, &inner, AR_SEPARABLE, FLAT);
        const ar_couplings plain = {{found.upper[0], found.upper[1], found.upper[2]},
                                    {found.upper[0], found.upper[1], found.upper[2]},
                                    found.reaction,
                                    .free = true};
        const real volume = ar_free_volume(&p.a, &found, &inner),
                   relaxation = ar_relaxation(ar_sweep_weight(&p, STEP), ar_diagonal(&plain, FLAT));
        const int x = threadIdx.x & ((1 << t.bits[0]) - 1),
                  y = threadIdx.x >> t.bits[0] & ((1 << t.bits[1]) - 1),
                  stack_bits = BLOCK_BITS - t.bits[0] - t.bits[1];
        for (uint32_t tile = blockIdx.x; tile < t.tiles[2]; tile += gridDim.x) {
            const uint32_t layer = tile / uint32_t(t.tiles[1]), place = tile % uint32_t(t.tiles[1]);
            const int64_t i = box[0].begin + (place % uint32_t(t.tiles[0]) << t.bits[0]) + x,
                          j = box[1].begin + (place / uint32_t(t.tiles[0]) << t.bits[1]) + y,
                          stack = (int64_t(layer) << stack_bits) +
                                  (threadIdx.x >> (BLOCK_BITS - stack_bits)),
                          plane = box[2].begin + stack * t.depth;
            if (i >= box[0].end || j >= box[1].end) continue;
            ar_site site = {.at = ar_item_at(&storage, i, j, plane),
                            .lower = {-1, -storage.row, -storage.plane},
                            .upper = {1, storage.row, storage.plane}};
            int left = int(max(min(box[2].end - plane, int64_t(t.depth)), int64_t(0)));
#pragma unroll 1
            for (; left >= TOGETHER; left -= TOGETHER) {
                if (FORM == AR_NODAL) prefetch(p, site.at + 3 * storage.plane);
                take_planes<TOGETHER>(p, site, plain, volume, relaxation);
            }
#pragma unroll 1
            for (; TOGETHER > 1 && left > 0; left--)
                take_planes<1>(p, site, plain, volume, relaxation);
        }
    }

    /* A nodal operator has no registers to spare for loads in flight. */
    __device__ static void prefetch(const ar_pass &p, int64_t at) {
        const void *other = STEP == AR_UPDATE_RESIDUAL ? p.out : p.source.values.own;
        prefetch_to_l2(p.a.fixed + at);
        for (const void *array : {p.in, p.a.coefficients[2].own, other})
            if (array) prefetch_to_l2(static_cast<const real *>(array) + at);
    }

  public:
    __device__ FinePass(const FineTask &task, ar_sum *limbs) : t(task), sum(limbs) {}

    __device__ void run() {
#pragma unroll 1
        for (int i = 0; i < t.rim_count; i++)
            take_rim(t.rim[i]);
        if (blockIdx.x < t.tiles[2]) take_interior();
        if (SUMS) sum.finish(t.p.sum);
        if (STEP == AR_RESIDUAL && t.largest) raise_word(t.largest, peak);
    }
};

template <ar_step STEP, ar_operator_form FORM, bool FLAT>
__global__ __launch_bounds__(BLOCK, 3) void fine_kernel(const __grid_constant__ FineTask task) {
    __shared__ ar_sum limbs;
    FinePass<STEP, FORM, FLAT>(task, &limbs).run();
}

/* The start and the integrals weigh in a direct solve, and so count too where nothing is masked. */
bool is_fine_pass(const ar_pass &p) {
    if (p.step == AR_START || p.step == AR_INTEGRAL)
        return p.a.form == AR_SEPARABLE && !p.other && p.part == 0;
    return ar_step_is(p.step, AR_FREQUENT) && !ar_step_is(p.step, AR_OF_CYCLE);
}

auto fine_kernel_for(const ar_pass &p) {
    auto kernel = p.step == AR_START ? fine_kernel<AR_START, AR_SEPARABLE, false>
                                     : fine_kernel<AR_INTEGRAL, AR_SEPARABLE, false>;
    if (!ar_step_is(p.step, AR_FREQUENT)) return kernel;
    with_constant<AR_JACOBI, AR_RESIDUAL, AR_PAP, AR_UPDATE_RESIDUAL>(p.step, [&](auto step) {
        with_constant<0, 1, 2, 3>(2 * (p.a.form == AR_NODAL) + (p.a.subdomain.n[1] == 1),
                                  [&](auto kind) {
                                      kernel = fine_kernel < ar_step(decltype(step)::value),
                                      kind() & 2 ? AR_NODAL : AR_SEPARABLE, (kind() & 1) != 0 > ;
                                  });
    });
    return kernel;
}

/* A block's rows lie side by side, so that they find each other in the first-level cache. */
void lay_out_interior(FineTask &t, int64_t blocks) {
    const ar_range *box = t.interior.along;
    const int most_bits[] = {t.p.a.subdomain.n[1] == 1 ? 7 : 5, 3};
    int64_t along[2];
    for (int axis = 0; axis < 2; axis++) {
        while (t.bits[axis] < most_bits[axis] && 1 << t.bits[axis] < ar_length(box[axis]))
            t.bits[axis]++;
        along[axis] = ar_ceil_div(ar_length(box[axis]), 1 << t.bits[axis]);
    }
    t.tiles[0] = along[0], t.tiles[1] = along[0] * along[1];
    /* Each block should get several tiles, so that all end at about the same time. */
    t.depth = int(std::clamp<int64_t>(ar_box_nodes(t.interior) / (blocks * BLOCK * 64) * 8, 8, 32));
    t.tiles[2] =
        t.tiles[1] * ar_ceil_div(ar_length(box[2]), t.depth * (BLOCK >> (t.bits[0] + t.bits[1])));
}

/* A small box needs all the threads that it can get, and so is all rim. */
void fine_pass(ar_device *device, const ar_pass &p, int64_t *largest) {
    constexpr int64_t FEWEST_NODES = 1 << 18;
    const ar_subdomain &sub = p.a.subdomain;
    ar_box inner = {
        {{1, sub.n[0] - 1}, {sub.n[1] > 1, sub.n[1] - (sub.n[1] > 1)}, {1, sub.n[2] - 1}}};
    if (p.a.form == AR_NODAL)
        inner.along[2] = {sub.own.along[2].begin + 1, sub.own.along[2].end - 1};
    ar_box_parts parts = ar_split_around(p.box, inner);
    if (ar_box_nodes(parts.interior) < FEWEST_NODES) parts = {.shell = {p.box}, .shell_count = 1};
    const auto kernel = fine_kernel_for(p);
    const int64_t blocks = std::min<int64_t>(ar_ceil_div(ar_box_nodes(p.box), BLOCK),
                                             resident_blocks(device, kernel, BLOCK));
    FineTask task = {p, largest, .rim_count = parts.shell_count, .interior = parts.interior};
    for (int i = 0; i < parts.shell_count; i++)
        task.rim[i] = Columns(device, parts.shell[i], 1);
    if (ar_box_nodes(parts.interior)) lay_out_interior(task, blocks);
    launch(device, kernel, {unsigned(blocks), BLOCK}, task);
}

} // namespace
