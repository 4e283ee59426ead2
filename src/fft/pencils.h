/* How the direct solver shares its box among the ranks. A transform needs whole lines along its
 * axis, and the tridiagonal systems need whole segments of the last. A line gives the same bits
 * wherever it lies, so each stage takes the split that suits the shape, and keeps the one before
 * where it can. */
#ifndef AR_FFT_PENCILS_H
#define AR_FFT_PENCILS_H

#include "mpi/blocks.h"

/* The first two transform axes 0 and 1. */
enum { AR_SEGMENT_STAGE = 2, AR_BOX_STAGES };

typedef struct {
    ar_blocks stages[AR_BOX_STAGES];
    bool moves[AR_BOX_STAGES]; /* whether the stage needs a split of its own */
    /* Of the numbers at the segments' ends, two planes for each: as the last stage makes them, and
     * in whole chains. */
    ar_blocks ends, chains;
} ar_pencils;

/* Local. `given` is the split of the caller's fields, and `segments` that many of AR_SEGMENT_EDGES.
 */
ar_pencils ar_choose_pencils(ar_comm *, const ar_blocks *given, int64_t segments);

/* Local. The split in which a caller's fields cost the solver least. `slabs` are those of its rows.
 */
void ar_parts_for_pencils(const ar_blocks *slabs, int parts[3]);

#endif
