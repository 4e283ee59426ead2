/* Column sums take time and memory for every column. Empty ones change no norm, so a very wide
 * sparse matrix is renumbered to those that have an entry. */
#include "norm/norm.h"

#include "mpi/collective.h"
#include "sparse/matrix.h"

enum { NARROW = 1 << 20, COLUMNS_AN_ENTRY = 4 };

bool ar_drop_empty_columns(anyrank_context *ctx, anyrank_array *matrix, anyrank_array *minus) {
    ar_device *device = &ctx->device;
    const int64_t width = matrix->shape[1], word = sizeof *matrix->columns;
    if (!matrix->row_starts || (minus && !minus->row_starts) || width <= NARROW) return true;
    anyrank_array *operands[] = {matrix, minus};
    const int64_t counts[] = {ar_local_items(device, matrix),
                              minus ? ar_local_items(device, minus) : 0};
    if (width / COLUMNS_AN_ENTRY <= ar_count(&ctx->comm, counts[0] + counts[1])) return true;

    int64_t distinct = counts[0] + counts[1];
    int64_t *columns = ar_allocate(device, AR_BACKEND, distinct, word), *list = columns;
    for (int i = 0; columns && i < 2 && operands[i]; i++)
        ar_copy(device, columns + i * counts[0], operands[i]->columns, counts[i] * word);
    if (!ar_unite_indices(&ctx->comm, &list, &distinct, width)) return false;
    for (int i = 0; i < 2 && operands[i]; i++) {
        const ar_lookup lookup = {list, operands[i]->columns, distinct, columns + i * counts[0]};
        AR_KERNELS(norm, device, matrix->type)->look_up(device, &lookup, counts[i]);
        operands[i]->columns = lookup.places;
        operands[i]->shape[1] = distinct;
    }
    return ar_agree(&ctx->comm);
}
