/* Several right sides in one pass over the matrix, or over multigrid's levels. */
#include "solve/system.h"

/* With shorter rows, interleaving the vectors moves more than the matrix's entries do. */
enum { SHORTEST_SHARED_ROW = 12 };
/* What a right side needs at most, its share of the multivectors included; and what multigrid's
 * set-up needs for each entry of the matrix. */
enum { VECTORS = 22, MULTIGRID_BYTES = 64 };

int ar_choose_group_size(const ar_system *s, int64_t columns) {
    const anyrank_solve_method method = s->options.method;
    if (columns < AR_SMALLEST_GROUP || s->ctx->checkpoints.store || s->direct.known.contracts ||
        method == ANYRANK_SOLVE_JACOBI || method == ANYRANK_SOLVE_GMRES ||
        method == ANYRANK_SOLVE_DIRECT)
        return 1;
    const double vectors =
                     (double)(s->matrix.rows * ar_type_bytes(s->type)) * VECTORS * AR_GROUP_SIZE,
                 set_up = s->amg ? 0 : (double)s->a.csr.entries * MULTIGRID_BYTES;
    if (!ar_fits(s->ctx, AR_BACKEND, vectors + set_up)) return 1;
    return (int)ar_ceil_div(columns, ar_ceil_div(columns, AR_GROUP_SIZE));
}

bool ar_shares_products(const ar_system *s) {
    return s->ctx->comm.ranks > 1 || s->entries >= SHORTEST_SHARED_ROW * s->order;
}

void ar_widen_operators(ar_system *s, bool with_multigrid) {
    const ar_scope scope = ar_scope_begin(&s->ctx->device);
    s->wide.a = ar_widen(&s->a);
    s->wide.amg = with_multigrid ? ar_widen_amg(s->amg) : NULL;
    s->wide.in = ar_new_ghosted(&s->a, NULL, ar_item_bytes(&s->wide.a));
    s->wide.out = ar_new_ghosted(&s->a, NULL, ar_item_bytes(&s->wide.a));
    ar_scope_keep(&s->ctx->device, scope, &s->wide);
}

void ar_free_wide_operators(ar_system *s) {
    ar_free_owned(&s->ctx->device, &s->wide);
}

static void interleave(const ar_system *s, const ar_vector_group *vectors) {
    AR_KERNELS_OF(multivector, &s->a)
        ->interleave_quad(&s->ctx->device, &(ar_interleaving){*vectors, s->wide.in},
                          s->matrix.rows * AR_ROW_QUADS);
}

static void separate(const ar_system *s, const ar_vector_group *vectors) {
    AR_KERNELS_OF(multivector, &s->a)
        ->separate_quad(&s->ctx->device, &(ar_interleaving){*vectors, s->wide.out},
                        s->matrix.rows * AR_ROW_QUADS);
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
