/* The V-cycle, and its smoother. */
#include "amg/amg.h"

/* Two Jacobi sweeps on the matrix scaled by its rows' 1-norms, whose eigenvalues are at most 1. For
 * a symmetric matrix they are weighted by the inverse roots of Chebyshev's polynomial of the fourth
 * kind (Lottes). Other matrices have complex eigenvalues, which so large a weight would amplify. */
static const double WEIGHTS[2][2] = {{1, 1}, {2.894427190999916, 1.105572809000084}};

static ar_row_pass sweep(const ar_amg_level *level, double weight, const void *b, const void *x,
                         void *out) {
    return (ar_row_pass){AR_RELAX,   .x = x,          .b = b, .inverse_diagonal = level->smoother,
                         .out = out, .weight = weight};
}

static void smooth_from_zero(const ar_amg_level *level, const double *weights, const void *b,
                             void *x) {
    const ar_sparse *a = level->a;
    const ar_combination first = {level->spare, {b}, {weights[0]}, level->smoother};
    const ar_row_pass wide = {.b = b, level->smoother, level->spare, weights[0], .width = a->width};
    if (a->width)
        AR_KERNELS_OF(multivector, a)
            ->relax_quad_from_zero(a->comm->device, &wide, a->csr.rows * ar_row_quads(a->width));
    else
        AR_KERNELS_OF(krylov, a)->combine(a->comm->device, a->csr.rows, &first,
                                          &(ar_dot_request){0});
    ar_multiply(level->a, sweep(level, weights[1], b, level->spare, x));
}

static void smooth(const ar_amg_level *level, const double *weights, const void *b, void *x) {
    const ar_row_pass first = sweep(level, weights[1], b, x, level->spare);
    if (level->p_has_ghost_rows)
        ar_multiply_locally(level->a, first);
    else
        ar_multiply(level->a, first);
    ar_multiply(level->a, sweep(level, weights[0], b, level->spare, x));
}

/* The ghosts of x are still those that the residual needed. */
static void correct(ar_amg_level *level, const void *coarse, void *x) {
    const int64_t before = level->p_has_ghost_rows ? level->a->csr.numbering.below : 0;
    void *rows = ar_offset(x, -before * ar_item_bytes(level->a));
    ar_multiply(&level->p, (ar_row_pass){AR_ADD, .x = coarse, .b = rows, .out = rows});
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level.
static void cycle(const double *weights, ar_amg_level *level, const void *b, void *x) {
    ar_sparse *a = level->a;
    ar_amg_level *next = level + 1;
    switch (level->role) {
    case AR_SMOOTH_AND_DESCEND:
        smooth_from_zero(level, weights, b, x);
        ar_multiply(a,
                    (ar_row_pass){AR_SUBTRACT, .x = x, .b = b, .out = level->spare, .weight = 1});
        ar_multiply(&level->r, (ar_row_pass){AR_MULTIPLY, .x = level->spare, .out = next->b});
        cycle(weights, next, next->b, next->x);
        correct(level, next->x, x);
        smooth(level, weights, b, x);
        break;
    case AR_AGGLOMERATE:
        ar_exchange_run(a->comm, &level->to_fewer, b, next->b);
        cycle(weights, next, next->b, next->x);
        ar_exchange_run(a->comm, &level->back, next->x, x);
        break;
    case AR_ELSEWHERE: break;
    case AR_INVERT: ar_multiply(&level->p, (ar_row_pass){AR_MULTIPLY, .x = b, .out = x}); break;
    case AR_ONLY_SMOOTH: smooth_from_zero(level, weights, b, x), smooth(level, weights, b, x);
    }
}

void ar_amg_cycle(ar_amg *amg, const void *b, void *x) {
    ar_device *device = amg->alone.device;
    const ar_phase interrupted = device->profile.current;
    ar_begin_phase(device, AR_PHASE_CYCLE);
    cycle(WEIGHTS[amg->symmetric], amg->levels, b, x);
    ar_begin_phase(device, interrupted);
}
