/* Reductions and broadcasts of values on the host. Every function here is collective. After an
 * error that the ranks know of, they leave the values as they are, and give false if they can. */
#ifndef AR_MPI_COLLECTIVE_H
#define AR_MPI_COLLECTIVE_H

#include "base/sum.h"
#include "mpi/agreement.h"

/* Narrows the communicator to the ranks of one colour. ar_rejoin restores the `whole`. */
bool ar_split(ar_comm *, int colour, ar_comm *whole);
void ar_rejoin(ar_comm *, ar_comm whole);

/* Local. Waits until MPI may be given the device's data. Pointers into a GPU that has failed would
 * crash it, so that ends the job. */
void ar_wait_for_mpi(ar_comm *);

/* Reductions in place. The first takes any type of 8 bytes, in any memory that MPI can read. */
bool ar_reduce(ar_comm *, void *words, int64_t count, ar_datatype, ar_operation);
/* These two are ballots if the words fit into one. Sums wrap. */
bool ar_add_words(ar_comm *, int64_t *words, int64_t count);
bool ar_max_words(ar_comm *, int64_t *words, int64_t count);
void ar_or_words(ar_comm *, int64_t *words, int64_t count);
void ar_xor_words(ar_comm *, int64_t *words, int64_t count);
/* The last bits depend on the number of ranks, but every rank gets the same ones. */
void ar_add_doubles(ar_comm *, double *values, int count);
int64_t ar_count(ar_comm *, int64_t mine);
/* The total of the lower ranks. */
int64_t ar_count_before(ar_comm *, int64_t mine);
/* Of values that are not negative; a NaN wins. */
double ar_largest(ar_comm *, double mine);
/* Gives every rank each rank's word, or after an error 0. */
void ar_gather_words(ar_comm *, int64_t mine, int64_t *all);
bool ar_broadcast(ar_comm *, void *bytes, int64_t count, int root);

/* Each rank's list has `count` items of `size` bytes, in the order of `compare`. It becomes the
 * first `count` of all ranks' lists in that order. The list needs room for three times as many. */
void ar_merge_lists(ar_comm *, void *list, int count, int size,
                    int (*compare)(const void *, const void *));

/* Between two ranks only, so all must first have asked ar_may_communicate. A message may be shorter
 * than the room for it. */
void ar_send(ar_comm *, int rank, const void *bytes, int count);
void ar_receive(ar_comm *, int rank, void *bytes, int room);

/* The reductions of a loop piggyback each rank's flags, so that noticing a failure, a signal
 * or a checkpoint's time costs no message of its own. They return what ar_agree_now would. */
enum { AR_FAILED, AR_TIME_DUE, AR_INTERRUPTED, AR_FLAG_WORDS, AR_MAX_TOTALS = 3 };

/* Rounds the exact totals of up to AR_MAX_TOTALS host sums. */
bool ar_total(ar_comm *, const ar_sum *sums, int count, double *totals);
/* Local. This rank's flags, to be added up. */
void ar_read_flags(const ar_comm *, int64_t flags[AR_FLAG_WORDS]);
/* Acts on their totals. */
bool ar_apply_flags(ar_comm *, const int64_t flags[AR_FLAG_WORDS]);

#endif
