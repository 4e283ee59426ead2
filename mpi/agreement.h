/* How the ranks learn of each other's errors, without a message for each test.
 *
 * Every small reduction is a *ballot*: one allreduce of a fixed shape, which also carries each
 * rank's status. So a rank that has failed can go straight to a ballot, and meets the others at
 * whichever they reach next. All other communication first holds the ballot that is owed, if any.
 * Once a ballot has shown an error, all ranks have it, and communication does nothing until the
 * public call ends. Every function here is collective, but for those that say otherwise. */
#ifndef AR_MPI_AGREEMENT_H
#define AR_MPI_AGREEMENT_H

#include "mpi/accounts.h"

/* False if this rank has failed, or knows that another has. Otherwise it goes on at once, and owes
 * a ballot. The error of the earliest such test wins, and among its ranks the lowest's. */
bool ar_agree(ar_comm *);
/* The same answer on all ranks. It comes before whatever outlasts the call: a file, or a plan. */
bool ar_agree_now(ar_comm *);
/* Holds the ballot that is owed. False if the ranks know of an error, and must not communicate. */
bool ar_may_communicate(ar_comm *);
/* A ballot that takes the maxima of some host words and the wrapping sums of others, in place. */
bool ar_max_and_add(ar_comm *, int64_t *maxima, int maximum_count, int64_t *sums, int sum_count);

/* Local. Unless all ranks give this hash, the next test fails and names the value. The name must
 * last until the next ballot. */
void ar_expect_equal(ar_comm *, uint64_t hash, const char *name);

/* Makes a collective call to which this rank gives `bytes`, and counts it for the profile. One rank
 * leaves it out, so the result must already be in place. It is false if the ranks know of an error.
 */
#define AR_COLLECTIVE(comm, kind, bytes, call)                                                     \
    ({                                                                                             \
        const bool joining = ar_may_communicate(comm);                                             \
        if (joining && (comm)->ranks > 1)                                                          \
            ar_begin_communication(comm), (void)(call), ar_count_collective(comm, kind, bytes);    \
        joining;                                                                                   \
    })

#endif
