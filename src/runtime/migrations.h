/* Checkpoints whose label or state differs from that of today's method. */
#ifndef AR_RUNTIME_MIGRATIONS_H
#define AR_RUNTIME_MIGRATIONS_H

#include "runtime/checkpoint.h"

/* Collective. Gives a stored label that names no settings those of this problem, if it is of it. */
bool ar_migrate_label(anyrank_context *, const ar_problem *);

/* Collective. Of a Krylov method's checkpoint from 0.2.0, these resume the monitor and the iterate
 * alone, so that the method restarts there. They leave any other checkpoint as it is. */
bool ar_migrate_grid_checkpoint(ar_monitor *, anyrank_array u, const ar_row_mapping *);
bool ar_migrate_matrix_checkpoint(ar_monitor *, anyrank_array x, const ar_row_mapping *);

/* Collective. The same for one from 0.3.0 whose r or z is not of these types. */
bool ar_migrate_grid_vectors(ar_monitor *, anyrank_array u, anyrank_type r, anyrank_type z,
                             const ar_row_mapping *);

#endif
