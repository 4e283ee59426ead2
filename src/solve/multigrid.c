/* A system's multigrid: built for it, or taken over from the matrix that a plan had before. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <inttypes.h>
#include <string.h>

bool ar_build_multigrid_for(ar_system *s) {
    ar_device *device = &s->ctx->device;
    if (s->amg) return true;
    ar_restore_columns(s);
    const ar_scope scope = ar_scope_begin(device);
    ar_amg *amg = ar_zeroed(device, AR_HOST, 1, sizeof *amg);
    if (!ar_agree(&s->ctx->comm) || !ar_find_block_size(s, &amg->block_size)) return false;
    amg->symmetric = s->symmetric;
    amg->origins = s->permutation.origins;
    if (!ar_build_amg(amg, &s->a)) return false;
    ar_scope_keep(device, scope, s);
    s->amg = amg, s->amg_scopes[0] = scope, s->amg_scopes[1] = ar_scope_begin(device);
    const int64_t stalled = amg->stalled                           ? amg->stalled
                            : amg->grids == 1 && amg->smooths_last ? s->order
                                                                   : 0;
    if (stalled && s->options.preconditioner)
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "the matrix does not coarsen below %" PRId64
                  " rows, so multigrid will gain little; "
                  "try `preconditioner` jacobi, or `method` direct",
                  stalled);
    return true;
}

bool ar_can_inherit_multigrid(const ar_system *s, const ar_system *earlier) {
    return earlier && earlier->amg && s->type == earlier->type &&
           ar_can_refresh_amg(earlier->amg, ar_min(s->entries, earlier->entries)) &&
           s->symmetric == earlier->symmetric &&
           s->properties.negatives == earlier->properties.negatives &&
           ar_is_renumbered(s) == ar_is_renumbered(earlier) &&
           !memcmp(s->a.row_partition, earlier->a.row_partition,
                   (s->ctx->comm.ranks + 1) * sizeof *s->a.row_partition);
}

/* The earlier system builds another, should it need one. */
void ar_inherit_multigrid(ar_system *s, ar_system *earlier) {
    memcpy(s->amg_scopes, earlier->amg_scopes, sizeof s->amg_scopes);
    ar_hand_over(&s->ctx->device, s->amg_scopes[0], s->amg_scopes[1], s);
    s->amg = earlier->amg, s->amg_is_inherited = true;
    earlier->amg = NULL, earlier->amg_is_inherited = false;
    ar_refresh_amg(s->amg, &s->a);
}

void ar_drop_inherited_multigrid(ar_system *s) {
    if (!s->amg_is_inherited) return;
    ar_free(&s->ctx->device, s->amg->levels->spare);
    ar_hand_over(&s->ctx->device, s->amg_scopes[0], s->amg_scopes[1], s->amg);
    ar_free_owned(&s->ctx->device, s->amg);
    s->amg = NULL, s->amg_is_inherited = false;
}
