#include "runtime/migrations.h"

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

bool ar_migrate_matrix_checkpoint(ar_monitor *monitor, anyrank_array x) {
    return resume_iterate(monitor, MATRIX_ARRAYS, (ar_state){.parts = {{"x", x}}});
}
