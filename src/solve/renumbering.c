/* A scattered or layered matrix is solved in a numbering of its own, unseen by callers and
 * checkpoints. */
#include "solve/system.h"

#include "mpi/collective.h"

/* Very long rows join all parts of a graph, in any order. Tiles are for multigrid, whose coarse
 * levels reach across many layers; the other methods would only pay for the copy. */
bool ar_renumber(ar_system *s, bool for_multigrid) {
    ar_device *device = &s->ctx->device;
    const int64_t bandwidth = s->properties.bandwidth, size = ar_type_bytes(s->type);
    if (s->properties.longest_row > AR_ROW_SEGMENT || s->order < AR_FEWEST_RENUMBERED) return true;
    ar_begin_phase(device, AR_PHASE_RENUMBER);
    if (!ar_find_ordering(&s->a, bandwidth, &s->permutation) ||
        (for_multigrid && !ar_is_renumbered(s) &&
         !ar_find_tiling(&s->a, bandwidth, &s->permutation)))
        return false;
    if (ar_is_renumbered(s)) {
        if (!ar_reserve(s->ctx, AR_BACKEND, (double)s->a.csr.entries * ((double)size + 12),
                        "the renumbered matrix") ||
            !ar_permute_matrix(&s->a, &s->permutation, &s->matrix) ||
            !ar_to_own_order(s, s->inverse_diagonal, (void *)s->inverse_diagonal))
            return false;
        ar_free(device, s->a.csr.columns);
        s->a = ar_new_sparse(s->a.comm, s->type, s->a.row_partition, s->a.row_partition);
        ar_adopt_rows(&s->a, &s->matrix);
        ar_adopt_columns(&s->a, &s->matrix);
        s->properties.bandwidth = s->order;
    }
    ar_begin_phase(device, AR_PHASE_PREPARE);
    return true;
}

bool ar_to_own_order(const ar_system *s, const void *in, void *out) {
    return !ar_is_renumbered(s) || ar_permute_vector(&s->permutation.to_new, in, out);
}

bool ar_to_callers_order(const ar_system *s, void *vector) {
    return !ar_is_renumbered(s) || ar_permute_vector(&s->permutation.to_old, vector, vector);
}

/* The table of finished columns is in the caller's order already. */
static bool to_rows(const void *system, anyrank_array *array) {
    const ar_system *s = system;
    if (array->axes > 1) return true;
    array->data = ar_upload(&s->ctx->device, array->data, array->rows, ar_type_bytes(s->type));
    return ar_to_callers_order(s, array->data);
}

static bool from_rows(const void *system, const anyrank_array *rows, void *vector) {
    return ar_to_own_order(system, rows->data, vector);
}

const ar_row_mapping *ar_checkpoint_mapping(ar_system *s) {
    s->mapping = (ar_row_mapping){s, to_rows, from_rows};
    return ar_is_renumbered(s) ? &s->mapping : NULL;
}

/* The message names a row, so after a refusal the test is made again in the caller's order. */
bool ar_require_in_range(const ar_system *s, const void *vector, const char *name,
                         ar_extent *extent) {
    static const char rule[] = "within the precision's range";
    ar_error *error = &s->ctx->device.error;
    anyrank_array array = ar_vector_array(s, vector);
    if (ar_require_values(s->ctx, &array, name, AR_FINITE, rule, extent)) return true;
    if (!ar_is_renumbered(s) || error->status != ANYRANK_ERROR_INPUT) return false;
    const ar_error first = *error;
    error->status = ANYRANK_OK;
    if (to_rows(s, &array) && ar_require_values(s->ctx, &array, name, AR_FINITE, rule, extent))
        *error = first;
    return false;
}
