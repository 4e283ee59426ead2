/* The W-cycle. */
#include "aggregation/aggregation.h"

/* Two Jacobi sweeps, weighted by the inverse roots of Chebyshev's polynomial of the fourth kind for
 * eigenvalues of up to 2. */
static const double WEIGHTS[2] = {1.447213595499958, 0.552786404500042};
/* A constant on each aggregate has about twice the energy of the smooth error that it stands for,
 * so its correction falls short. Below 2, the cycle stays definite. */
static const double OVERCORRECTION = 1.8;

static void pass(ar_aggregation *m, ar_network_level *level, ar_network_pass p) {
    const bool needs_ghosts = p.in && p.step != AR_NETWORK_UPDATE;
    if (needs_ghosts && level == m->levels)
        ar_exchange_run(m->comm, &m->grid_ghosts, p.in, (void *)p.in);
    if (needs_ghosts && level != m->levels)
        ar_fill_ghosts(&level->links, &level->links.exchange, p.in);
    AR_KERNELS(network, m->comm->device, m->type)->pass(m->comm->device, &level->network, &p);
}

void ar_pass_over_network(ar_aggregation *m, ar_network_pass p) {
    pass(m, m->levels, p);
}

static void sweep(ar_aggregation *m, ar_network_level *level, double weight, const void *b,
                  const void *in, void *out) {
    pass(m, level,
         (ar_network_pass){in ? AR_NETWORK_SMOOTH : AR_NETWORK_FROM_ZERO, in, b, out,
                           .weight = weight});
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level.
static void cycle(ar_aggregation *m, ar_network_level *level, const void *b, void *x, bool again) {
    ar_device *device = m->comm->device;
    const ar_network_kernels *kernels = AR_KERNELS(network, device, m->type);
    ar_network_level *next = level + 1;
    sweep(m, level, WEIGHTS[0], b, again ? x : NULL, level->spare);
    sweep(m, level, WEIGHTS[1], b, level->spare, x);
    pass(m, level, (ar_network_pass){AR_NETWORK_DEFECT, x, b, .out = level->spare});
    kernels->restrict_defect(device,
                             &(ar_network_transfer){level->network, level->aggregates, level->spare,
                                                    .coarse_vector = next->b},
                             next->network.count);
    if (next == m->levels + m->aggregations)
        ar_solve_last_level(m);
    else
        cycle(m, next, next->b, next->x, false), cycle(m, next, next->b, next->x, true);
    kernels->add_correction(
        device,
        &(ar_network_transfer){level->network, level->aggregates, x, next->x, OVERCORRECTION},
        next->network.count);
    sweep(m, level, WEIGHTS[1], b, x, level->spare);
    sweep(m, level, WEIGHTS[0], b, level->spare, x);
}

void ar_aggregation_cycle(ar_aggregation *m, const void *b, void *x) {
    const ar_phase interrupted = m->comm->device->profile.current;
    ar_begin_phase(m->comm->device, AR_PHASE_CYCLE);
    cycle(m, m->levels, b, x, false);
    ar_begin_phase(m->comm->device, interrupted);
}
