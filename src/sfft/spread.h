/* The Fourier transform of one long signal, of any length, that is spread over all ranks. */
#ifndef AR_SFFT_SPREAD_H
#define AR_SFFT_SPREAD_H

#include "mpi/comm.h"

typedef struct {
    ar_comm *comm;
    anyrank_type type; /* complex */
    int64_t length;
    int64_t sides[2]; /* of the matrix; it is larger than the signal if that is convolved */
    /* Rank r has those from starts[r] to starts[r + 1]. */
    int64_t *sample_starts, *bin_starts;
    int64_t *cuts[2];
    void *data, *spare;
} ar_spread_transform;

/* What a rank needs at the peak. */
double ar_spread_bytes(anyrank_type, int64_t length, int ranks);
/* Local. Afterwards the caller fills `data` with the rank's samples. */
void ar_plan_spread_transform(ar_spread_transform *, ar_comm *, anyrank_type, int64_t length);
/* Collective, and ends in an agreement. Leaves the rank's bins in `data`, and frees `spare`. */
bool ar_transform_spread(ar_spread_transform *);

#endif
