/* Agreement, and reductions of values on the host. Every function here is collective. */
#ifndef AR_MPI_COLLECTIVE_H
#define AR_MPI_COLLECTIVE_H

#include "base/sum.h"
#include "mpi/comm.h"

/* Makes a collective call to which this rank gives `bytes`, and counts it for the profile. */
#define AR_COUNTED(comm, bytes, call)                                                              \
    (ar_begin_communication(comm), (void)(call), ar_count_collective(comm, bytes))
/* The same for a call of MPI. One rank leaves it out, so the result must already be in place. */
#define AR_COLLECTIVE(comm, bytes, call)                                                           \
    ((comm)->ranks > 1 ? AR_COUNTED(comm, bytes, call) : (void)0)
void ar_begin_communication(ar_comm *);
void ar_end_communication(ar_comm *);
void ar_count_collective(ar_comm *, int64_t bytes);

/* True if no rank has failed. Otherwise all ranks take the lowest failing rank's error. */
bool ar_agree(ar_comm *);
/* Local. Unless all ranks give this hash, the next agreement fails and names the value. */
void ar_expect_equal(ar_comm *, uint64_t hash, const char *name);

/* Narrows the communicator to the ranks of one colour, and returns what ar_rejoin restores. */
ar_comm ar_split(ar_comm *, int colour);
void ar_rejoin(ar_comm *, ar_comm whole);

/* Local. Waits until MPI may be given the device's data. Pointers into a GPU that has failed would
 * crash it, so that ends the job. */
void ar_wait_for_mpi(ar_comm *);

/* Reductions of host values, in place. The first takes any type of 8 bytes. */
void ar_reduce(ar_comm *, void *words, int64_t count, ar_datatype, ar_operation);
void ar_add_words(ar_comm *, int64_t *words, int64_t count);
void ar_add_wrapping(ar_comm *, uint64_t *word);
void ar_or_words(ar_comm *, int64_t *words, int64_t count);
void ar_xor_words(ar_comm *, int64_t *words, int64_t count);
void ar_max_words(ar_comm *, int64_t *words, int64_t count);
/* The last bits depend on the number of ranks, but every rank gets the same ones. */
void ar_add_doubles(ar_comm *, double *values, int count);
int64_t ar_count(ar_comm *, int64_t mine);
/* The total of the lower ranks. */
int64_t ar_count_before(ar_comm *, int64_t mine);
/* Of values that are not negative; a NaN wins. */
double ar_largest(ar_comm *, double mine);
/* Gives every rank each rank's word. */
void ar_gather_words(ar_comm *, int64_t mine, int64_t *all);
void ar_broadcast(ar_comm *, void *bytes, int64_t count, int root);
void ar_barrier(ar_comm *);

/* A value, and where it was found. */
typedef struct {
    int64_t key, index;
} ar_ranked;

/* Each rank's list falls by key, and rises by index among equals. It becomes the first `count` of
 * all ranks' lists in that order. The list needs room for three times as many. */
void ar_keep_largest(ar_comm *, ar_ranked *list, int count);

/* Between two ranks only. A message may be shorter than the room for it. */
void ar_send(ar_comm *, int rank, const void *bytes, int count);
void ar_receive(ar_comm *, int rank, void *bytes, int room);

/* The reductions of a loop piggyback each rank's flags, so that noticing a failure, a signal
 * or a checkpoint's time costs no message of its own. They return what ar_agree would. */
enum { AR_FAILED, AR_TIME_DUE, AR_INTERRUPTED, AR_FLAG_WORDS, AR_MAX_TOTALS = 8 };

/* Rounds the exact totals of up to AR_MAX_TOTALS host sums. */
bool ar_total(ar_comm *, const ar_sum *sums, int count, double *totals);
/* Local. This rank's flags, to be added up. */
void ar_read_flags(const ar_comm *, int64_t flags[AR_FLAG_WORDS]);
/* Acts on their totals. */
bool ar_apply_flags(ar_comm *, const int64_t flags[AR_FLAG_WORDS]);

#endif
