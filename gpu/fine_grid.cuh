/* The passes that weigh on the problem's own grid.
 *
 * Away from the faces its tables are constant and every neighbour is at a constant offset. So
 * threads take that interior with the couplings worked out once, and share out the rim node by
 * node. */
#pragma once

#include "gpu/division.cuh"
#include "gpu/grid.cuh"
#include "numerics/rare_grid_steps.h"

namespace {

struct FineTask {
    ar_pass p;
    int64_t *largest;
    Columns interior, rim[AR_SIDES];
    int rim_count;
};

/* A column of a nodal operator's interior, with the bits of ar_terms_at. A node hands its own
 * values and its upper edge on to the next, and all its loads come before its arithmetic. Without
 * VARYING there are no coefficients. */
template <ar_step STEP, bool FLAT, bool VARYING> class NodalColumn {
    struct End {
        real coefficient;
        int mask;
    };

    const ar_pass &p;
    const ar_couplings &plain; /* for a coefficient of 1 */
    int64_t at;
    real below, own, lower_edge;
    End end;

    __device__ static real read(const void *array, int64_t item, real otherwise) {
        return array ? __ldg(static_cast<const real *>(array) + item) : otherwise;
    }

    __device__ real u_at(int64_t item) const {
        return __ldg(static_cast<const real *>(p.in) + item);
    }

    __device__ End end_at(int axis, int64_t item) const {
        return {read(VARYING ? p.a.coefficients[axis].own : nullptr, item, 1),
                __ldg(p.a.fixed + item)};
    }

    __device__ real conductance(int axis, End near, End far) const {
        if (!VARYING) return plain.upper[axis];
        const real scale = p.a.coefficients[axis].own ? real(p.a.coefficient_scale) : 1;
        return plain.upper[axis] *
               moderate_quotient(ar_edge_coefficient(scale * near.coefficient, near.mask,
                                                     scale * far.coefficient, far.mask));
    }

  public:
    static constexpr int AHEAD = 2; /* planes that are prefetched */

    __device__ NodalColumn(const ar_pass &pass, const ar_couplings &couplings, int64_t first)
        : p(pass), plain(couplings), at(first) {
        const int64_t before = at - p.a.subdomain.storage.plane;
        below = u_at(before), own = u_at(at), end = end_at(2, at);
        lower_edge = conductance(2, end, end_at(2, before));
    }

    __device__ void prefetch() const {
        const int64_t ahead = at + AHEAD * p.a.subdomain.storage.plane;
        const void *other = STEP == AR_UPDATE_RESIDUAL          ? p.out
                            : ar_step_is(STEP, AR_READS_SOURCE) ? p.source.values.own
                                                                : nullptr;
        prefetch_to_l2(p.a.fixed + ahead), prefetch_to_l2(static_cast<const real *>(p.in) + ahead);
        for (const void *array : {VARYING ? p.a.coefficients[2].own : nullptr, other})
            if (array) prefetch_to_l2(static_cast<const real *>(array) + ahead);
    }

    __device__ ar_node_terms next(real volume) {
        const ar_storage &storage = p.a.subdomain.storage;
        const int64_t offsets[] = {-1, 1, -storage.row, storage.row};
        constexpr int BESIDE = FLAT ? 2 : 4;
        real star[7] = {own, 0, 0, 0, 0, below, u_at(at + storage.plane)};
        End near[2], far[4], upper = end_at(2, at + storage.plane);
#pragma unroll
        for (int side = 0; side < BESIDE; side++) {
            star[1 + side] = u_at(at + offsets[side]);
            near[side / 2] = {end_at(side / 2, at).coefficient, end.mask};
            far[side] = end_at(side / 2, at + offsets[side]);
        }
        real old = STEP == AR_UPDATE_RESIDUAL ? static_cast<const real *>(p.out)[at] : 0;
        const real source = read(ar_step_is(STEP, AR_READS_SOURCE) ? p.source.values.own : nullptr,
                                 at, real(p.source.constant));
        ar_couplings c = plain;
        c.reaction = volume * (real(p.a.shift) * read(p.a.shifts.own, at, 1));
        c.free = end.mask == AR_FREE_NODE;
        c.lower[2] = lower_edge;

        const auto couple = [&](auto seen) {
#pragma unroll
            for (int side = 0; side < BESIDE; side++)
                (side % 2 ? c.upper : c.lower)[side / 2] =
                    conductance(side / 2, seen(near[side / 2]), seen(far[side]));
            c.upper[2] = conductance(2, seen(end), seen(upper));
        };
        bool near_fixed = (end.mask == AR_FIXED_NODE) | (upper.mask == AR_FIXED_NODE);
#pragma unroll
        for (int side = 0; side < BESIDE; side++)
            near_fixed |= far[side].mask == AR_FIXED_NODE;
        if (VARYING && near_fixed)
            couple([](End e) { return e; });
        else
            couple([](End e) { return End{e.coefficient, AR_FREE_NODE}; });

        ar_pass local = p;
        local.in = star, local.out = &old, local.source.values.own = &source;
        const ar_site site = {.at = 0, .lower = {1, 3, 5}, .upper = {2, 4, 6}};
        at += storage.plane, below = own, own = star[6], end = upper, lower_edge = c.upper[2];
        return ar_terms_with(&local, &site, &c, volume, STEP, FLAT);
    }
};

template <ar_step STEP, ar_operator_form FORM, bool FLAT> class FinePass {
    static constexpr bool FREQUENT = ar_step_is(STEP, AR_FREQUENT);
    static constexpr bool SUMS = ar_step_is(STEP, AR_SUMS) || STEP == AR_INTEGRAL;
    static constexpr int TOGETHER = FREQUENT ? 4 : 8;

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
                nodes[k] = ar_finish_step(ar_terms_with(&p, &site, &plain, volume, STEP, FLAT),
                                          relaxation, STEP);
            }
        }
#pragma unroll
        for (int k = 0; k < COUNT; k++)
            deliver(first + k * site.upper[2], nodes[k]);
    }

    template <bool VARYING>
    __device__ void take_nodal(const ar_pass &p, int64_t at, int count, const ar_couplings &plain,
                               real volume) {
        NodalColumn<STEP, FLAT, VARYING> column(p, plain, at);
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
        ar_pass p = t.p;
        p.a.subdomain.cut[2] = false; /* no ghost plane is read from an array that lacks it */
        if (STEP == AR_INTEGRAL && p.in) p.source = {{p.in}};
        const double alpha = STEP == AR_UPDATE_RESIDUAL ? *p.alpha : 0;
        p.alpha = &alpha;
        const ar_site inner = ar_site_at(&p.a.subdomain, t.interior.first_i, t.interior.first_j,
                                         t.interior.first_plane);
        const ar_couplings found = ar_couplings_at(&p.a, &inner, AR_SEPARABLE, FLAT);
        const ar_couplings plain = {{found.upper[0], found.upper[1], found.upper[2]},
                                    {found.upper[0], found.upper[1], found.upper[2]},
                                    found.reaction,
                                    .free = true};
        const real volume = ar_free_volume(&p.a, &found, &inner),
                   relaxation = ar_relaxation(ar_sweep_weight(&p, STEP), ar_diagonal(&plain, FLAT));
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
        for (int i = 0; i < t.rim_count; i++)
            take_rim(t.rim[i]);
        if (t.interior.count) take_interior();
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
    FineTask task = {p, largest, Columns(device, parts.interior, 8),
                     .rim_count = parts.shell_count};
    for (int i = 0; i < parts.shell_count; i++)
        task.rim[i] = Columns(device, parts.shell[i], 1);
    /* Blocks that stride drift apart, and memory takes scattered stores slowly. A pass that stores
     * nothing gains more from ending its sum only once. */
    const bool stores = p.step != AR_PAP && p.step != AR_INTEGRAL && (p.out || p.narrow);
    const int64_t blocks =
        std::max<int64_t>(stores ? task.interior.blocks() : 0,
                          std::min<int64_t>(ar_ceil_div(ar_box_nodes(p.box), BLOCK),
                                            resident_blocks(device, kernel, BLOCK)));
    launch(device, kernel, {unsigned(blocks), BLOCK}, task);
}

} // namespace
