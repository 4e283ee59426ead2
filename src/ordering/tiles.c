/* A 3-D grid's matrix in its natural order gives each rank a slab, and on many ranks that has more
 * ghosts than rows. This order gives them pencils instead. It keeps whole lines together, so the
 * products stay as fast, and it needs only the bandwidth, which is about a layer of the grid. */
#include "ordering/ordering.h"

#include "mpi/collective.h"

#include <math.h>

enum {
    MOST_LEAVES = 1 << 14,
    SMALLEST_LEAF = 1 << 10,
    FEWEST_LAYERS = 4,
    MOST_LAYERS_A_LINE = 8, /* the slabs of a longer bar are thick enough */
    NEAR_LINES = 4
};

bool ar_find_tiling(ar_sparse *a, int64_t bandwidth, ar_permutation *p) {
    ar_device *device = a->comm->device;
    const ar_ordering_kernels *kernels = AR_KERNELS_OF(ordering, a);
    const int64_t order = ar_global_rows(a), line = (int64_t)sqrt((double)bandwidth);
    if (a->is_full || order < AR_FEWEST_RENUMBERED || order < FEWEST_LAYERS * bandwidth ||
        order > MOST_LAYERS_A_LINE * line * bandwidth)
        return true;

    /* Nearly every entry must lie near the diagonal or near the band's edge, and many at the edge.
     */
    const int64_t near = NEAR_LINES * line;
    int64_t counts[] = {
        kernels->count_distant(device, &(ar_band){a->csr, near}, a->csr.rows),
        kernels->count_distant(device, &(ar_band){a->csr, bandwidth - near}, a->csr.rows),
        a->csr.entries};
    int64_t *origins = ar_allocate(device, AR_BACKEND, a->csr.rows, sizeof *origins);
    if (!ar_add_words(a->comm, counts, AR_COUNT(counts))) return false;
    if (16 * (counts[0] - counts[1]) > counts[1] || 8 * counts[1] < counts[2]) {
        ar_free(device, origins);
        return true;
    }
    p->origins = origins;
    const int64_t leaf = ar_max(ar_max(order / MOST_LEAVES, SMALLEST_LEAF), 4 * line);
    kernels->find_in_tiles(device,
                           &(ar_tiling){order, bandwidth, line, leaf, a->csr.first_row, p->origins},
                           a->csr.rows);
    return true;
}
