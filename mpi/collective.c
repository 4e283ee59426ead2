#include "mpi/collective.h"

#include "numerics/exact_sum.h"

#include <string.h>
#include <unistd.h>

/* MPI counts are int, and libraries are safest well below the limit. */
static const int64_t MESSAGE_WORDS = 1 << 27;

void ar_begin_communication(anyrank_context *ctx) {
    ar_counters_of(&ctx->device)->communication_seconds -= MPI_Wtime();
}

void ar_end_communication(anyrank_context *ctx) {
    ar_counters_of(&ctx->device)->communication_seconds += MPI_Wtime();
}

void ar_count_collective(anyrank_context *ctx, int64_t bytes, int mpi_status) {
    (void)mpi_status; /* the communicator's errors are fatal */
    ar_end_communication(ctx);
    ar_counters_of(&ctx->device)->collectives += ctx->ranks > 1;
    ar_counters_of(&ctx->device)->bytes_sent += ctx->ranks > 1 ? bytes : 0;
}

bool ar_agree(anyrank_context *ctx) {
    if (ctx->ranks == 1) return !ar_failed(&ctx->device);
    int first = ar_failed(&ctx->device) ? ctx->rank : ctx->ranks;
    AR_COLLECTIVE(ctx, sizeof first,
                  MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, ctx->comm));
    if (first == ctx->ranks) return true;
    MPI_Bcast(&ctx->device.error, sizeof ctx->device.error, MPI_BYTE, first, ctx->comm);
    return false;
}

bool ar_check_or_abort(anyrank_context *ctx) {
    if (!ar_failed(&ctx->device)) return true;
    if (ctx->ranks == 1) return false;
    ar_notify(ctx, ANYRANK_FATAL, "%s", ctx->device.error.message);
    /* A launcher drops the output that it has not yet forwarded when an abort arrives. */
    sleep(1);
    /* Aborting any communicator ends the job, but MPICH keeps the exit code only for this one. */
    MPI_Abort(MPI_COMM_WORLD, ANYRANK_ERROR_MACHINE);
    return false;
}

static void reduce(anyrank_context *ctx, void *words, int64_t count, MPI_Datatype type, MPI_Op op) {
    for (int64_t done = 0; done < count && ctx->ranks > 1; done += MESSAGE_WORDS) {
        const int now = (int)ar_min(count - done, MESSAGE_WORDS);
        AR_COLLECTIVE(
            ctx, 8L * now,
            MPI_Allreduce(MPI_IN_PLACE, (int64_t *)words + done, now, type, op, ctx->comm));
        ar_counters_of(&ctx->device)->reductions++;
    }
}

void ar_add_words(anyrank_context *ctx, int64_t *words, int64_t count) {
    reduce(ctx, words, count, MPI_INT64_T, MPI_SUM);
}

void ar_add_wrapping(anyrank_context *ctx, uint64_t *word) {
    reduce(ctx, word, 1, MPI_UINT64_T, MPI_SUM);
}

void ar_max_words(anyrank_context *ctx, int64_t *words, int64_t count) {
    reduce(ctx, words, count, MPI_INT64_T, MPI_MAX);
}

void ar_add_doubles(anyrank_context *ctx, double *values, int count) {
    AR_COLLECTIVE(ctx, 8L * count,
                  MPI_Reduce(ctx->rank ? values : MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM,
                             0, ctx->comm));
    ar_counters_of(&ctx->device)->reductions += ctx->ranks > 1;
    ar_broadcast(ctx, values, count * (int64_t)sizeof *values, 0);
}

int64_t ar_count(anyrank_context *ctx, int64_t mine) {
    ar_add_words(ctx, &mine, 1);
    return mine;
}

int64_t ar_count_before(anyrank_context *ctx, int64_t mine) {
    int64_t through_me = 0;
    AR_COLLECTIVE(ctx, sizeof mine,
                  MPI_Scan(&mine, &through_me, 1, MPI_INT64_T, MPI_SUM, ctx->comm));
    return through_me - mine;
}

double ar_largest(anyrank_context *ctx, double mine) {
    int64_t key = ar_magnitude_key(mine);
    ar_max_words(ctx, &key, 1);
    return ar_from_bits(key);
}

void ar_gather_words(anyrank_context *ctx, int64_t mine, int64_t *all) {
    AR_COLLECTIVE(ctx, sizeof mine,
                  MPI_Allgather(&mine, 1, MPI_INT64_T, all, 1, MPI_INT64_T, ctx->comm));
}

void ar_broadcast(anyrank_context *ctx, void *bytes, int64_t count, int root) {
    for (int64_t done = 0; done < count && ctx->ranks > 1; done += MESSAGE_WORDS) {
        const int now = (int)ar_min(count - done, MESSAGE_WORDS);
        AR_COLLECTIVE(ctx, ctx->rank == root ? now : 0,
                      MPI_Bcast(ar_offset(bytes, done), now, MPI_BYTE, root, ctx->comm));
    }
}

static void read_flags(const anyrank_context *ctx, int64_t *flags) {
    const ar_checkpoints *c = &ctx->checkpoints;
    flags[AR_FAILED] = ar_failed(&ctx->device);
    flags[AR_CHECKPOINT_DUE] = c->store && MPI_Wtime() >= c->due_at;
    flags[AR_INTERRUPTED] = c->store && c->interrupt && *c->interrupt;
}

static bool apply_flags(anyrank_context *ctx, const int64_t *flags) {
    ctx->checkpoints.due |= flags[AR_CHECKPOINT_DUE] != 0;
    ctx->checkpoints.interrupted |= flags[AR_INTERRUPTED] != 0;
    return flags[AR_FAILED] == 0 || ar_agree(ctx);
}

/* With `flags`, they ride in the words that follow the buffer's `count`. A device that has failed
 * cannot carry them, so when staging they join on the host. */
static void add_buffers(anyrank_context *ctx, MPI_Datatype type, const int64_t *mine,
                        int64_t *total, int64_t count, int64_t *flags) {
    ar_device *device = &ctx->device;
    const int64_t extra = flags ? AR_FLAG_WORDS : 0, word = sizeof(int64_t);
    if (!ctx->staged) {
        if (total != mine) ar_copy(device, total, mine, count * word);
        ar_fetch(device, total + count, flags, extra * word);
        reduce(ctx, total, count + extra, type, MPI_SUM);
        ar_fetch(device, flags, total + count, extra * word);
        return;
    }
    int64_t *stage = ctx->staging;
    const int64_t piece = AR_STAGING_BYTES / word - AR_FLAG_WORDS;
    for (int64_t done = 0; done < count; done += piece) {
        const int64_t words = ar_min(piece, count - done);
        const int64_t piggybacked = done + words == count ? extra : 0;
        ar_fetch(device, stage, mine + done, words * word);
        if (piggybacked) memcpy(stage + words, flags, piggybacked * word);
        reduce(ctx, stage, words + piggybacked, type, MPI_SUM);
        if (piggybacked) memcpy(flags, stage + words, piggybacked * word);
        ar_copy(device, total + done, stage, words * word);
    }
}

void ar_add_buffers(anyrank_context *ctx, ar_addends addends, const void *mine, void *total,
                    int64_t count) {
    if (ctx->ranks > 1)
        add_buffers(ctx, addends == AR_DOUBLES ? MPI_DOUBLE : MPI_INT64_T, mine, total, count,
                    NULL);
    else if (total != mine)
        ar_copy(&ctx->device, total, mine, count * (int64_t)sizeof(int64_t));
}

bool ar_total_buffers(anyrank_context *ctx, int64_t *mine, int64_t *total, int64_t count) {
    int64_t flags[AR_FLAG_WORDS];
    read_flags(ctx, flags);
    if (ctx->ranks > 1) add_buffers(ctx, MPI_INT64_T, mine, total, count, flags);
    return apply_flags(ctx, flags);
}

bool ar_total(anyrank_context *ctx, const ar_sum *sums, int count, double *totals) {
    struct {
        int64_t flags[AR_FLAG_WORDS];
        ar_sum sums[AR_MAX_TOTALS];
    } message;
    read_flags(ctx, message.flags);
    for (int i = 0; i < count; i++)
        message.sums[i] = sums[i];
    reduce(ctx, &message, AR_FLAG_WORDS + (int64_t)count * AR_SUM_WORDS, MPI_INT64_T, MPI_SUM);
    for (int i = 0; i < count; i++)
        totals[i] = ar_sum_value(&message.sums[i]);
    return apply_flags(ctx, message.flags);
}
