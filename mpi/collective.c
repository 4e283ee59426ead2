#include "mpi/collective.h"

#include "base/exact_sum.h"

#include <omp.h>

/* MPI counts are int, and libraries are safest well below the limit. */
static const int64_t MESSAGE_WORDS = 1 << 27;

bool ar_split(ar_comm *comm, int colour, ar_comm *whole) {
    if (!ar_may_communicate(comm)) return false;
    *whole = *comm;
    comm->nccl = NULL;
    comm->all = ar_split_group(whole->all, colour);
    comm->node = ar_split_group(whole->node, colour);
    comm->peers = ar_split_group(whole->peers, colour);
    comm->rank = ar_rank_in(comm->all), comm->ranks = ar_size_of(comm->all);
    return true;
}

void ar_rejoin(ar_comm *comm, ar_comm whole) {
    ar_may_communicate(comm);
    comm->device->error.agreed = false;
    ar_free_group(comm->peers);
    ar_free_group(comm->node);
    ar_free_group(comm->all);
    *comm = whole;
}

void ar_wait_for_mpi(ar_comm *comm) {
    ar_wait(comm->device);
    if (comm->device->lost && !comm->staged) comm->give_up(comm->device);
}

bool ar_reduce(ar_comm *comm, void *words, int64_t count, ar_datatype type, ar_operation how) {
    for (int64_t done = 0; done < count && comm->ranks > 1; done += MESSAGE_WORDS) {
        const int now = (int)ar_min(count - done, MESSAGE_WORDS);
        if (!AR_COLLECTIVE(comm, AR_REDUCTION, 8L * now,
                           ar_reduce_in(comm->all, (int64_t *)words + done, now, type, how)))
            return false;
        ar_counters_of(comm->device)->reductions++;
    }
    return true;
}

bool ar_add_words(ar_comm *comm, int64_t *words, int64_t count) {
    return count <= AR_BALLOT_SUMS
               ? ar_max_and_add(comm, NULL, 0, words, (int)count)
               : ar_reduce(comm, words, count, AR_UNSIGNED_WORDS, AR_PLUS) && ar_agree(comm);
}

bool ar_max_words(ar_comm *comm, int64_t *words, int64_t count) {
    return count <= AR_BALLOT_MAXIMA
               ? ar_max_and_add(comm, words, (int)count, NULL, 0)
               : ar_reduce(comm, words, count, AR_WORDS, AR_MOST) && ar_agree(comm);
}

void ar_or_words(ar_comm *comm, int64_t *words, int64_t count) {
    ar_reduce(comm, words, count, AR_WORDS, AR_OR);
}

void ar_xor_words(ar_comm *comm, int64_t *words, int64_t count) {
    ar_reduce(comm, words, count, AR_WORDS, AR_XOR);
}

void ar_add_doubles(ar_comm *comm, double *values, int count) {
    AR_COLLECTIVE(comm, AR_REDUCTION, 8L * count, ar_add_on_first(comm->all, values, count));
    ar_counters_of(comm->device)->reductions += comm->ranks > 1;
    ar_broadcast(comm, values, count * (int64_t)sizeof *values, 0);
}

int64_t ar_count(ar_comm *comm, int64_t mine) {
    ar_add_words(comm, &mine, 1);
    return mine;
}

int64_t ar_count_before(ar_comm *comm, int64_t mine) {
    int64_t before = 0;
    AR_COLLECTIVE(comm, AR_REDUCTION, sizeof mine,
                  ar_scan_in(comm->all, &mine, &before, AR_WORDS, AR_PLUS));
    return comm->rank ? before : 0;
}

double ar_largest(ar_comm *comm, double mine) {
    int64_t key = ar_magnitude_key(mine);
    ar_max_words(comm, &key, 1);
    return ar_from_bits(key);
}

void ar_gather_words(ar_comm *comm, int64_t mine, int64_t *all) {
    all[comm->rank] = mine;
    if (!AR_COLLECTIVE(comm, AR_GATHER, sizeof mine, ar_gather_in(comm->all, all, sizeof mine)))
        memset(all, 0, comm->ranks * sizeof mine);
}

bool ar_broadcast(ar_comm *comm, void *bytes, int64_t count, int root) {
    for (int64_t done = 0; done < count && comm->ranks > 1; done += MESSAGE_WORDS) {
        const int now = (int)ar_min(count - done, MESSAGE_WORDS);
        if (!AR_COLLECTIVE(comm, AR_BROADCAST, comm->rank == root ? now : 0,
                           ar_broadcast_in(comm->all, ar_offset(bytes, done), now, root)))
            return false;
    }
    return true;
}

void ar_send(ar_comm *comm, int rank, const void *bytes, int count) {
    ar_complete(ar_post(comm->all, true, (void *)bytes, count, rank));
}

void ar_receive(ar_comm *comm, int rank, void *bytes, int room) {
    ar_complete(ar_post(comm->all, false, bytes, room, rank));
}

/* Up a binomial tree, so that no rank sees more than a few lists. */
void ar_merge_lists(ar_comm *comm, void *items, int count, int size,
                    int (*compare)(const void *, const void *)) {
    char *list = items;
    const int bytes = count * size;
    int apart = 1;
    if (comm->ranks == 1 || !ar_may_communicate(comm)) return;
    ar_begin_communication(comm);
    for (; apart < comm->ranks && !(comm->rank & apart); apart *= 2) {
        if (comm->rank + apart >= comm->ranks) continue;
        const char *sides[] = {memcpy(list + bytes, list, bytes), list + 2L * bytes};
        ar_receive(comm, comm->rank + apart, list + 2L * bytes, bytes);
        for (char *to = list; to < list + bytes; to += size) {
            const int side = compare(sides[0], sides[1]) > 0;
            memcpy(to, sides[side], size);
            sides[side] += size;
        }
    }
    if (comm->rank) ar_send(comm, comm->rank - apart, list, bytes);
    ar_count_collective(comm, AR_REDUCTION, bytes);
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
    return flags[AR_FAILED] == 0 || ar_agree_now(comm);
}

bool ar_total(ar_comm *comm, const ar_sum *sums, int count, double *totals) {
    struct {
        int64_t flags[AR_FLAG_WORDS];
        ar_sum sums[AR_MAX_TOTALS];
    } message;
    ar_read_flags(comm, message.flags);
    for (int i = 0; i < count; i++)
        message.sums[i] = sums[i], ar_carry(&message.sums[i]);
    _Static_assert(sizeof message <= sizeof(int64_t[AR_BALLOT_SUMS]), "it is one ballot");
    const bool agreed =
        ar_add_words(comm, (int64_t *)&message, AR_FLAG_WORDS + (int64_t)count * AR_SUM_WORDS);
    for (int i = 0; i < count; i++)
        totals[i] = ar_sum_value(&message.sums[i]);
    return agreed && ar_apply_flags(comm, message.flags);
}
