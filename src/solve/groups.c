/* Several right sides in one pass over the matrix, or over multigrid's levels. */
#include "solve/system.h"

/* With shorter rows, interleaving the vectors moves more than the matrix's entries do. */
enum { SHORTEST_SHARED_ROW = 12 };
/* The host waits for each iteration of a group. On a GPU a smaller product takes less time than
 * that. */
enum { FEWEST_ENTRIES_TO_WAIT = 1 << 22 };
/* What a right side needs at most, its share of the multivectors included; and what multigrid's
 * set-up needs for each entry of the matrix. */
enum { VECTORS = 22, MULTIGRID_BYTES = 64 };

bool ar_has_room_for_group(const ar_system *s, int count) {
    const anyrank_solve_method method = s->options.method;
    if (count > AR_GROUP_SIZE || s->ctx->checkpoints.store || s->direct.known.contracts ||
        method == ANYRANK_SOLVE_JACOBI || method == ANYRANK_SOLVE_GMRES ||
        method == ANYRANK_SOLVE_DIRECT)
        return false;
    const double vector = (double)(s->matrix.rows * ar_type_bytes(s->type)),
                 set_up = s->amg ? 0 : (double)s->a.csr.entries * MULTIGRID_BYTES;
    return ar_fits(s->ctx, AR_BACKEND, vector * VECTORS * ar_width_for(count) + set_up);
}

int ar_choose_group_size(const ar_system *s, int64_t columns) {
    const int size = (int)ar_ceil_div(columns, ar_ceil_div(columns, AR_GROUP_SIZE));
    return size > 1 && ar_has_room_for_group(s, size) ? size : 1;
}

bool ar_shares_products(const ar_system *s) {
    return s->ctx->comm.ranks > 1 || s->entries >= SHORTEST_SHARED_ROW * s->order;
}

bool ar_gains_in_a_group(const ar_solve_run *run) {
    const ar_system *s = run->system;
    const bool is_short = s->ctx->device.backend->memory == ANYRANK_DEVICE &&
                          s->ctx->comm.ranks == 1 && s->entries < FEWEST_ENTRIES_TO_WAIT;
    return run->preconditioner == ANYRANK_PRECONDITIONER_AMG ||
           (ar_shares_products(s) && !is_short);
}

void ar_widen_operators(ar_system *s, int count, bool with_multigrid) {
    const ar_scope scope = ar_scope_begin(&s->ctx->device);
    s->wide.a = ar_widen(&s->a, ar_width_for(count));
    s->wide.amg = with_multigrid ? ar_widen_amg(s->amg, s->wide.a.width) : NULL;
    s->wide.in = ar_new_ghosted(&s->a, NULL, ar_item_bytes(&s->wide.a));
    s->wide.out = ar_new_ghosted(&s->a, NULL, ar_item_bytes(&s->wide.a));
    ar_scope_keep(&s->ctx->device, scope, &s->wide);
}

void ar_free_wide_operators(ar_system *s) {
    ar_free_owned(&s->ctx->device, &s->wide);
}

static void interleave(const ar_system *s, const ar_vector_group *vectors) {
    AR_KERNELS_OF(multivector, &s->a)
        ->interleave_quad(&s->ctx->device,
                          &(ar_interleaving){*vectors, s->wide.in, s->wide.a.width},
                          s->matrix.rows * ar_row_quads(s->wide.a.width));
}

static void separate(const ar_system *s, const ar_vector_group *vectors) {
    AR_KERNELS_OF(multivector, &s->a)
        ->separate_quad(&s->ctx->device, &(ar_interleaving){*vectors, s->wide.out, s->wide.a.width},
                        s->matrix.rows * ar_row_quads(s->wide.a.width));
}

void ar_multiply_group(ar_system *s, const ar_vector_group *vectors) {
    interleave(s, vectors);
    ar_multiply(&s->wide.a, (ar_row_pass){AR_MULTIPLY, .x = s->wide.in, .out = s->wide.out});
    separate(s, vectors);
}

void ar_cycle_group(ar_system *s, const ar_vector_group *vectors) {
    interleave(s, vectors);
    ar_amg_cycle(s->wide.amg, s->wide.in, s->wide.out);
    separate(s, vectors);
}
