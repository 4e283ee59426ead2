#include "mpi/agreement.h"

#include "base/texts.h"

#include <string.h>

/* A ballot's last maxima. That of the hash's complement shows whether all ranks' are equal. */
enum { FAILURE = AR_BALLOT_MAXIMA, HASH, COMPLEMENT };
enum { RANK_BITS = 32, RANK_MASK = INT32_MAX };

/* Values beyond the list's end are folded into its last place. */
void ar_expect_equal(ar_comm *comm, uint64_t hash, const char *name) {
    ar_expected_equal *e = &comm->expected;
    if (comm->ranks == 1) return;
    if (e->count == AR_MOST_EXPECTED) hash += 31 * e->hashes[--e->count];
    e->tests[e->count] = comm->owed_tests;
    e->hashes[e->count] = hash, e->names[e->count++] = name;
}

static bool error_is_known(const ar_comm *comm) {
    return ar_failed(comm->device) && comm->device->error.agreed;
}

/* A difference comes before the errors that it may have led to at later tests. */
static void refuse_difference(ar_comm *comm, int64_t failed_test) {
    const ar_expected_equal *e = &comm->expected;
    uint64_t first[AR_MOST_EXPECTED];
    ar_broadcast_in(comm->all, memcpy(first, e->hashes, sizeof first), sizeof first, 0);
    for (int i = 0; i < e->count && e->tests[i] < failed_test; i++) {
        if (first[i] == e->hashes[i]) continue;
        comm->device->error.status = ANYRANK_OK, comm->owed_tests = e->tests[i];
        ar_refuse(comm->device, "ranks 0 and %d differ on %s, which must be the same on all",
                  comm->rank, ar_name(comm->device, e->names[i]));
        return;
    }
}

static void cast(ar_comm *comm, ar_ballot *ballot, uint64_t hash) {
    const int64_t place = (int64_t)comm->owed_tests << RANK_BITS | comm->rank;
    ballot->maxima[FAILURE] = ar_failed(comm->device) ? INT64_MAX - place : 0;
    ballot->maxima[HASH] = (int64_t)hash, ballot->maxima[COMPLEMENT] = (int64_t)~hash;
    ar_begin_communication(comm);
    ar_vote_in(comm->all, ballot);
    ar_count_collective(comm, AR_REDUCTION, sizeof *ballot);
}

/* `shape` tells apart ballots that are meant for different things. */
static bool hold(ar_comm *comm, ar_ballot *ballot, int shape) {
    ar_device *device = comm->device;
    ar_expected_equal *e = &comm->expected;
    cast(comm, ballot,
         ar_hash_bytes(e->hashes, e->count * (int64_t)sizeof *e->hashes) +
             ((uint64_t)shape << RANK_BITS | comm->owed_tests));
    const int64_t failed_test = (INT64_MAX - ballot->maxima[FAILURE]) >> RANK_BITS;
    if (failed_test > 0 && ballot->maxima[HASH] != ~ballot->maxima[COMPLEMENT]) {
        refuse_difference(comm, failed_test);
        cast(comm, ballot, 0);
        if (!ballot->maxima[FAILURE]) ar_fail(device, "the ranks are not making the same calls");
    }
    comm->owed_tests = e->count = 0;
    if (ballot->maxima[FAILURE])
        ar_broadcast_in(comm->all, &device->error, sizeof device->error,
                        (int)((INT64_MAX - ballot->maxima[FAILURE]) & RANK_MASK));
    device->error.agreed = true;
    return !ar_failed(device);
}

bool ar_max_and_add(ar_comm *comm, int64_t *maxima, int maximum_count, int64_t *sums,
                    int sum_count) {
    ar_heed_cancel(comm->device);
    if (comm->ranks == 1) return !ar_failed(comm->device);
    if (error_is_known(comm)) {
        comm->expected.count = 0;
        return false;
    }
    ar_ballot ballot = {0};
    if (maxima) memcpy(ballot.maxima, maxima, maximum_count * sizeof *maxima);
    if (sums) memcpy(ballot.sums, sums, sum_count * sizeof *sums);
    ar_counters_of(comm->device)->reductions += maximum_count || sum_count;
    if (!hold(comm, &ballot, sum_count * (AR_BALLOT_MAXIMA + 1) + maximum_count)) return false;
    if (maxima) memcpy(maxima, ballot.maxima, maximum_count * sizeof *maxima);
    if (sums) memcpy(sums, ballot.sums, sum_count * sizeof *sums);
    return true;
}

bool ar_agree_now(ar_comm *comm) {
    return ar_max_and_add(comm, NULL, 0, NULL, 0);
}

bool ar_agree(ar_comm *comm) {
    ar_heed_cancel(comm->device);
    if (comm->ranks == 1 || ar_failed(comm->device)) return ar_agree_now(comm);
    comm->owed_tests++;
    return true;
}

bool ar_may_communicate(ar_comm *comm) {
    return comm->ranks == 1 || (comm->owed_tests ? ar_agree_now(comm) : !error_is_known(comm));
}
