/* How many unknowns a node has, from a sample of the rows as the caller numbered them. */
#include "solve/system.h"

#include "mpi/collective.h"

static const int64_t SIZES[] = {AR_LARGEST_BLOCK, 4, 3, 2};
/* A prime, so that the sample has every kind of unknown. Small matrices give all their rows. */
enum { STRIDE = 61, FEWEST_SAMPLED = 1 << 14 };

bool ar_find_block_size(const ar_system *s, int64_t *size) {
    const anyrank_array *m = &s->given;
    *size = ar_max(s->options.block_size, 1) << s->is_complex;
    if (s->options.block_size || s->is_complex || s->is_z_matrix || !m->row_starts) return true;
    const int64_t stride = s->order < FEWEST_SAMPLED ? 1 : STRIDE,
                  first = (stride - m->first_row % stride) % stride;
    ar_block_sample t = {{{.starts = m->row_starts, .values = m->data}, .columns = m->columns},
                         first,
                         stride,
                         .size = 0};
    int64_t fitting[AR_COUNT(SIZES)] = {0};
    for (int i = 0; i < AR_COUNT(SIZES); i++)
        if (s->order % (t.size = SIZES[i]) == 0)
            fitting[i] = AR_KERNELS_OF(solve, &s->a)
                             ->fits_blocks(&s->ctx->device, &t,
                                           ar_ceil_div(ar_max(m->rows - first, 0), stride));
    if (!ar_add_words(&s->ctx->comm, fitting, AR_COUNT(SIZES))) return false;
    for (int i = 0; i < AR_COUNT(SIZES) && *size == 1; i++)
        if (2 * fitting[i] * stride > s->order) *size = SIZES[i];
    return true;
}
