#include "runtime/migrations.h"

#include "runtime/digest.h"

#include <string.h>

/* Release 0.2.0 stored no names, but one digest of so many settings and inputs, in order. */
static const struct {
    const char *method;
    int settings, inputs;
} DIGESTED[] = {{"kmeans", 11, 3}, {"poisson", 40, 4}, {"solve", 5, 4}};

/* Later settings and inputs count where they are in use, so that the digests then differ. */
static bool digest_unnamed(anyrank_context *ctx, const ar_problem *p, int settings, int inputs,
                           uint64_t *digest) {
    double values[p->setting_count];
    int count = 0;
    for (int i = 0; i < p->setting_count; i++)
        if (i < settings || p->settings[i].value != 0) values[count++] = p->settings[i].value;
    const anyrank_array all = ar_values(ANYRANK_F64, values, count);
    bool folded = ar_digest(ctx, &all, digest);
    for (int i = 0; folded && i < p->input_count; i++)
        if (i < inputs || ar_present(&p->inputs[i].array))
            folded = ar_digest_input(ctx, &p->inputs[i].array, i ? NULL : p->first_hashes, digest);
    return folded;
}

bool ar_migrate_label(anyrank_context *ctx, const ar_problem *p) {
    ar_checkpoints *c = &ctx->checkpoints;
    for (int i = 0; i < AR_COUNT(DIGESTED) && !*c->stored.settings; i++) {
        uint64_t digest = 0;
        if (strcmp(DIGESTED[i].method, p->method) != 0) continue;
        if (!digest_unnamed(ctx, p, DIGESTED[i].settings, DIGESTED[i].inputs, &digest))
            return false;
        if (digest == c->stored.problem)
            memcpy(c->stored.settings, c->current.settings, AR_LABEL_BYTES);
    }
    return true;
}

/* Release 0.2.0 did not list its arrays, but its digest covers these, in order. */
static const char GRID_ARRAYS[] =
    " iteration history u r p cycle_source cycle_start product owed residual";
static const char MATRIX_ARRAYS[] = " iteration history x r p v y shadow rho previous_rho alpha "
                                    "omega method steps idle_restarts residual best best_at";

static bool resume_iterate(ar_monitor *monitor, const char *arrays, ar_state state) {
    return !ar_will_resume(monitor->ctx) || *monitor->ctx->checkpoints.stored.arrays ||
           ar_resume_arrays(monitor, &state, arrays);
}

bool ar_migrate_grid_checkpoint(ar_monitor *monitor, anyrank_array u,
                                const ar_row_mapping *mapping) {
    return resume_iterate(monitor, GRID_ARRAYS, (ar_state){{{"u", u}}, mapping});
}

bool ar_migrate_matrix_checkpoint(ar_monitor *monitor, anyrank_array x,
                                  const ar_row_mapping *mapping) {
    return resume_iterate(monitor, MATRIX_ARRAYS, (ar_state){{{"x", x}}, mapping});
}

/* Its z had r's type, unless that was geometric multigrid's. BiCGSTAB stores no z. */
bool ar_migrate_grid_vectors(ar_monitor *monitor, anyrank_array u, anyrank_type r, anyrank_type z,
                             const ar_row_mapping *mapping) {
    anyrank_context *ctx = monitor->ctx;
    const ar_checkpoints *c = &ctx->checkpoints;
    if (!ar_checkpoint_lists(ctx, "r") || z == u.type) return true;
    const bool has_z = ar_checkpoint_lists(ctx, "z");
    anyrank_array stored;
    if (!c->store->load(ctx, has_z ? "z" : "r", &stored)) return false;
    const bool differs = stored.type != (has_z ? z : r);
    anyrank_free(ctx, &stored);
    return !differs ||
           ar_resume_arrays(monitor, &(ar_state){{{"x", u}}, mapping}, c->stored.arrays);
}
