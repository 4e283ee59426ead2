#include "mpi/reduction.h"

#include "mpi/nccl.h"

#include <string.h>

enum { WORD = sizeof(int64_t), FLAG_BYTES = AR_FLAG_WORDS * WORD };

/* With `flags`, they are piggybacked in the words that follow the buffer's `count`. A device that
 * has failed cannot carry them, so when staging they join on the host. */
static void add_by_mpi(ar_comm *comm, ar_datatype type, const int64_t *mine, int64_t *total,
                       int64_t count, int64_t *flags) {
    ar_device *device = comm->device;
    const int64_t extra = flags ? AR_FLAG_WORDS : 0;
    if (!comm->staged) {
        if (total != mine) ar_copy(device, total, mine, count * WORD);
        ar_copy(device, total + count, flags, extra * WORD);
        ar_wait_for_mpi(comm);
        ar_reduce(comm, total, count + extra, type, AR_PLUS);
        if (flags) ar_fetch(device, flags, total + count, FLAG_BYTES);
        return;
    }
    int64_t *stage = comm->staging;
    const int64_t piece = AR_STAGING_BYTES / WORD - AR_FLAG_WORDS;
    for (int64_t done = 0; done < count; done += piece) {
        const int64_t words = ar_min(piece, count - done);
        const int64_t piggybacked = done + words == count ? extra : 0;
        ar_fetch(device, stage, mine + done, words * WORD);
        if (piggybacked) memcpy(stage + words, flags, FLAG_BYTES);
        ar_reduce(comm, stage, words + piggybacked, type, AR_PLUS);
        if (piggybacked) memcpy(flags, stage + words, FLAG_BYTES);
        ar_copy(device, total + done, stage, words * WORD);
    }
}

static void add_by_nccl(ar_comm *comm, ar_datatype addends, const void *mine, void *total,
                        int64_t count) {
    AR_COLLECTIVE(comm, AR_REDUCTION, count * WORD,
                  ar_nccl_add(comm, addends == AR_DOUBLES, mine, total, count));
    ar_counters_of(comm->device)->reductions++;
}

void ar_add_buffer(ar_comm *comm, ar_datatype addends, void *words, int64_t count) {
    if (!ar_may_communicate(comm)) return;
    if (comm->nccl)
        add_by_nccl(comm, addends, words, words, count);
    else if (comm->ranks > 1)
        add_by_mpi(comm, addends, words, words, count, NULL);
}

ar_reduction ar_new_reduction(ar_comm *comm, int64_t count) {
    ar_device *device = comm->device;
    int64_t *mine = ar_zeroed(device, AR_BACKEND, count + AR_FLAG_WORDS, WORD);
    return (ar_reduction){
        mine, comm->ranks > 1 ? ar_zeroed(device, AR_BACKEND, count + AR_FLAG_WORDS, WORD) : mine,
        count, comm->nccl ? ar_zeroed(device, AR_PINNED, 2, FLAG_BYTES) : NULL};
}

bool ar_queue_reduction(ar_comm *comm, const ar_reduction *r) {
    if (!ar_may_communicate(comm)) return false;
    if (comm->nccl) add_by_nccl(comm, AR_WORDS, r->mine, r->total, r->count + AR_FLAG_WORDS);
    if (comm->nccl || comm->ranks == 1) return true;
    int64_t flags[AR_FLAG_WORDS];
    ar_read_flags(comm, flags);
    add_by_mpi(comm, AR_WORDS, r->mine, r->total, r->count, flags);
    return ar_apply_flags(comm, flags);
}

bool ar_look(ar_comm *comm, const ar_reduction *r, void *to, const void *from, int64_t bytes) {
    ar_device *device = comm->device;
    int64_t flags[AR_FLAG_WORDS] = {0};
    if (!ar_may_communicate(comm)) return false;
    if (comm->nccl) ar_copy(device, r->flags + AR_FLAG_WORDS, r->total + r->count, FLAG_BYTES);
    ar_fetch(device, to, from, bytes);
    if (comm->ranks > 1 && !comm->nccl) return true; /* each reduction has acted on them */
    ar_read_flags(comm, flags);
    if (!comm->nccl) return ar_apply_flags(comm, flags);

    /* A checkpoint that the totals call for also answers this rank's own call for one. */
    const int64_t *totals = r->flags + AR_FLAG_WORDS;
    if (totals[AR_TIME_DUE]) flags[AR_TIME_DUE] = 0;
    if (memcmp(flags, r->flags, FLAG_BYTES) != 0)
        ar_copy(device, r->mine + r->count, memcpy(r->flags, flags, FLAG_BYTES), FLAG_BYTES);
    return ar_apply_flags(comm, totals);
}
