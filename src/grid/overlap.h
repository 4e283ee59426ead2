/* Passes over a rank's nodes that overlap with the exchange of their ghosts. */
#ifndef AR_GRID_OVERLAP_H
#define AR_GRID_OVERLAP_H

#include "grid/kernels.h"
#include "mpi/exchange.h"

/* Work on a subdomain while its ghosts arrive. Add one or two exchanges, and then do the work on
 * each box that ar_next_box gives. Only nodes within `reach` of the ghosts may read them. */
typedef struct {
    ar_comm *comm;
    ar_box_parts parts;
    ar_exchange *exchanges[2];
    int exchange_count;
} ar_overlap;

ar_overlap ar_begin_overlap(ar_comm *, const ar_subdomain *, const int64_t shell[3]);
void ar_overlap_with(ar_overlap *, ar_exchange *, const void *field);
bool ar_next_box(ar_overlap *, ar_box *);
/* Fills the ghosts of the pass's input, and makes it. */
void ar_pass_with_ghosts(ar_comm *, const ar_grid_kernels *, ar_pass, ar_exchange *);
/* Local. A pass over all of the rank's nodes. */
ar_pass ar_pass_over(const ar_operator *, ar_step);

#endif
