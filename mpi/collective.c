#include "mpi/collective.h"

#include "base/exact_sum.h"
#include "base/texts.h"

#include <omp.h>

/* MPI counts are int, and libraries are safest well below the limit. */
static const int64_t MESSAGE_WORDS = 1 << 27;

void ar_begin_communication(ar_comm *comm) {
    ar_counters_of(comm->device)->communication_seconds -= omp_get_wtime();
}

void ar_end_communication(ar_comm *comm) {
    ar_counters_of(comm->device)->communication_seconds += omp_get_wtime();
}

void ar_count_collective(ar_comm *comm, int64_t bytes) {
    ar_end_communication(comm);
    ar_counters_of(comm->device)->collectives += comm->ranks > 1;
    ar_counters_of(comm->device)->bytes_sent += comm->ranks > 1 ? bytes : 0;
}

/* Values beyond the list's end are folded into its last place. */
void ar_expect_equal(ar_comm *comm, uint64_t hash, const char *name) {
    ar_expected_equal *e = &comm->expected;
    if (comm->ranks == 1) return;
    if (e->count == AR_MOST_EXPECTED) hash += 31 * e->hashes[--e->count];
    e->hashes[e->count] = hash, e->names[e->count++] = name;
}

static void refuse_difference(ar_comm *comm, int count) {
    const ar_expected_equal *e = &comm->expected;
    uint64_t first[AR_MOST_EXPECTED];
    ar_broadcast(comm, memcpy(first, e->hashes, sizeof first), sizeof first, 0);
    for (int i = 0; i < count; i++)
        if (first[i] != e->hashes[i])
            ar_refuse(comm->device, "ranks 0 and %d differ on %s, which must be the same on all",
                      comm->rank, ar_name(comm->device, e->names[i]));
}

/* Gives the lowest failing rank, or the number of ranks. One maximum also shows whether their
 * hashes are equal, as it takes their complements too. */
static int find_failure(ar_comm *comm, uint64_t hash, bool *equal) {
    uint64_t words[] = {ar_failed(comm->device) ? comm->ranks - comm->rank : 0, hash, ~hash};
    AR_COLLECTIVE(comm, sizeof words,
                  ar_reduce_in(comm->all, words, AR_COUNT(words), AR_UNSIGNED_WORDS, AR_MOST));
    *equal = words[1] == ~words[2];
    return comm->ranks - (int)words[0];
}

bool ar_agree(ar_comm *comm) {
    ar_heed_cancel(comm->device);
    if (comm->ranks == 1) return !ar_failed(comm->device);
    const int count = comm->expected.count;
    comm->expected.count = 0;
    bool equal;
    int first = find_failure(
        comm, ar_hash_bytes(comm->expected.hashes, count * (int64_t)sizeof(uint64_t)), &equal);
    if (first == comm->ranks && !equal) {
        refuse_difference(comm, count);
        first = find_failure(comm, 0, &equal);
    }
    if (first == comm->ranks) return true;
    ar_broadcast_in(comm->all, &comm->device->error, sizeof comm->device->error, first);
    return false;
}

ar_comm ar_split(ar_comm *comm, int colour) {
    const ar_comm whole = *comm;
    comm->nccl = NULL;
    comm->all = ar_split_group(whole.all, colour);
    comm->node = ar_split_group(whole.node, colour);
    comm->peers = ar_split_group(whole.peers, colour);
    comm->rank = ar_rank_in(comm->all), comm->ranks = ar_size_of(comm->all);
    return whole;
}

void ar_rejoin(ar_comm *comm, ar_comm whole) {
    ar_free_group(comm->peers);
    ar_free_group(comm->node);
    ar_free_group(comm->all);
    *comm = whole;
}

void ar_wait_for_mpi(ar_comm *comm) {
    ar_wait(comm->device);
    if (comm->device->lost && !comm->staged) comm->give_up(comm->device);
}

void ar_reduce(ar_comm *comm, void *words, int64_t count, ar_datatype type, ar_operation how) {
    for (int64_t done = 0; done < count && comm->ranks > 1; done += MESSAGE_WORDS) {
        const int now = (int)ar_min(count - done, MESSAGE_WORDS);
        AR_COLLECTIVE(comm, 8L * now,
                      ar_reduce_in(comm->all, (int64_t *)words + done, now, type, how));
        ar_counters_of(comm->device)->reductions++;
    }
}

void ar_add_words(ar_comm *comm, int64_t *words, int64_t count) {
    ar_reduce(comm, words, count, AR_WORDS, AR_PLUS);
}

void ar_add_wrapping(ar_comm *comm, uint64_t *word) {
    ar_reduce(comm, word, 1, AR_UNSIGNED_WORDS, AR_PLUS);
}

void ar_or_words(ar_comm *comm, int64_t *words, int64_t count) {
    ar_reduce(comm, words, count, AR_WORDS, AR_OR);
}

void ar_xor_words(ar_comm *comm, int64_t *words, int64_t count) {
    ar_reduce(comm, words, count, AR_WORDS, AR_XOR);
}

void ar_max_words(ar_comm *comm, int64_t *words, int64_t count) {
    ar_reduce(comm, words, count, AR_WORDS, AR_MOST);
}

void ar_add_doubles(ar_comm *comm, double *values, int count) {
    AR_COLLECTIVE(comm, 8L * count, ar_add_on_first(comm->all, values, count));
    ar_counters_of(comm->device)->reductions += comm->ranks > 1;
    ar_broadcast(comm, values, count * (int64_t)sizeof *values, 0);
}

int64_t ar_count(ar_comm *comm, int64_t mine) {
    ar_add_words(comm, &mine, 1);
    return mine;
}

int64_t ar_count_before(ar_comm *comm, int64_t mine) {
    int64_t before = 0;
    AR_COLLECTIVE(comm, sizeof mine, ar_scan_in(comm->all, &mine, &before, AR_WORDS, AR_PLUS));
    return comm->rank ? before : 0;
}

double ar_largest(ar_comm *comm, double mine) {
    int64_t key = ar_magnitude_key(mine);
    ar_max_words(comm, &key, 1);
    return ar_from_bits(key);
}

void ar_gather_words(ar_comm *comm, int64_t mine, int64_t *all) {
    all[comm->rank] = mine;
    AR_COLLECTIVE(comm, sizeof mine, ar_gather_in(comm->all, all, sizeof mine));
}

void ar_broadcast(ar_comm *comm, void *bytes, int64_t count, int root) {
    for (int64_t done = 0; done < count && comm->ranks > 1; done += MESSAGE_WORDS) {
        const int now = (int)ar_min(count - done, MESSAGE_WORDS);
        AR_COLLECTIVE(comm, comm->rank == root ? now : 0,
                      ar_broadcast_in(comm->all, ar_offset(bytes, done), now, root));
    }
}

void ar_barrier(ar_comm *comm) {
    AR_COLLECTIVE(comm, 0, ar_barrier_in(comm->all));
}

void ar_send(ar_comm *comm, int rank, const void *bytes, int count) {
    ar_complete(ar_post(comm->all, true, (void *)bytes, count, rank));
}

void ar_receive(ar_comm *comm, int rank, void *bytes, int room) {
    ar_complete(ar_post(comm->all, false, bytes, room, rank));
}

/* Up a binomial tree, so that no rank sees more than a few lists. */
void ar_keep_largest(ar_comm *comm, ar_ranked *list, int count) {
    const int bytes = count * (int)sizeof *list;
    int apart = 1;
    ar_begin_communication(comm);
    for (; apart < comm->ranks && !(comm->rank & apart); apart *= 2) {
        if (comm->rank + apart >= comm->ranks) continue;
        const ar_ranked *a = memcpy(list + count, list, bytes), *b = a + count;
        ar_receive(comm, comm->rank + apart, list + 2L * count, bytes);
        for (int i = 0; i < count; i++)
            list[i] = a->key > b->key || (a->key == b->key && a->index < b->index) ? *a++ : *b++;
    }
    if (comm->rank) ar_send(comm, comm->rank - apart, list, bytes);
    ar_count_collective(comm, bytes);
    ar_broadcast(comm, list, bytes, 0);
}

void ar_read_flags(const ar_comm *comm, int64_t flags[AR_FLAG_WORDS]) {
    const ar_alarms *alarms = &comm->alarms;
    flags[AR_FAILED] = ar_failed(comm->device) || ar_cancelled(comm->device);
    flags[AR_TIME_DUE] = alarms->armed && omp_get_wtime() >= alarms->due_at;
    flags[AR_INTERRUPTED] = alarms->armed && alarms->interrupt && *alarms->interrupt;
}

bool ar_apply_flags(ar_comm *comm, const int64_t flags[AR_FLAG_WORDS]) {
    comm->alarms.due |= flags[AR_TIME_DUE] != 0;
    comm->alarms.interrupted |= flags[AR_INTERRUPTED] != 0;
    return flags[AR_FAILED] == 0 || ar_agree(comm);
}

bool ar_total(ar_comm *comm, const ar_sum *sums, int count, double *totals) {
    struct {
        int64_t flags[AR_FLAG_WORDS];
        ar_sum sums[AR_MAX_TOTALS];
    } message;
    ar_read_flags(comm, message.flags);
    for (int i = 0; i < count; i++)
        message.sums[i] = sums[i];
    ar_reduce(comm, &message, AR_FLAG_WORDS + (int64_t)count * AR_SUM_WORDS, AR_WORDS, AR_PLUS);
    for (int i = 0; i < count; i++)
        totals[i] = ar_sum_value(&message.sums[i]);
    return ar_apply_flags(comm, message.flags);
}
