#include "io/lines.h"

#include "mpi/collective.h"
#include "mpi/exchange.h"
#include "runtime/arrays.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zlib.h>

enum { PIECE = 1 << 22, HEAD = 1 << 18 };

/* Inflates up to `count` bytes, or discards them if `out` is NULL. Returns how many there were. */
static int64_t inflate_bytes(const ar_source *source, gzFile stream, char *out, char *scratch,
                             int64_t count) {
    int64_t done = 0;
    for (int got = 1; done < count && got > 0; done += ar_max(got, 0))
        got = gzread(stream, out ? out + done : scratch, (unsigned)ar_min(PIECE, count - done));
    int status = Z_OK;
    gzerror(stream, &status);
    if (status == Z_ERRNO)
        ar_fail(&source->ctx->device, "%s: cannot read: %s", source->path, strerror(errno));
    if (status != Z_OK)
        ar_refuse_source(source, "the gzip data is %s",
                         status == Z_BUF_ERROR ? "truncated" : "damaged");
    return done;
}

/* A gzip stream cannot be split, so the first rank inflates it and sends each rank its share. */
static void scatter_inflated(const ar_source *source, gzFile stream, const int64_t *starts,
                             char *own, char *scratch) {
    anyrank_context *ctx = source->ctx;
    if (ctx->comm.rank == 0) gzrewind(stream), inflate_bytes(source, stream, own, NULL, starts[1]);
    for (int rank = 1; rank < ctx->comm.ranks; rank++) {
        for (int64_t done = 0; done < starts[rank + 1] - starts[rank]; done += PIECE) {
            const int count = (int)ar_min(PIECE, starts[rank + 1] - starts[rank] - done);
            if (ctx->comm.rank == 0) inflate_bytes(source, stream, scratch, NULL, count);
            if (ctx->comm.rank == 0) MPI_Send(scratch, count, MPI_BYTE, rank, 0, ctx->comm.all);
            if (ctx->comm.rank == rank)
                MPI_Recv(own + done, count, MPI_BYTE, 0, 0, ctx->comm.all, MPI_STATUS_IGNORE);
        }
    }
}

/* Each rank's even share of the bytes, with room for the rest of its last line. */
static char *read_share(const ar_source *source, int64_t **starts) {
    anyrank_context *ctx = source->ctx;
    const bool packed = ar_head_starts(source, 0, "\x1f\x8b");
    char *scratch = packed ? ar_allocate(&ctx->device, AR_HOST, PIECE, 1) : NULL;
    gzFile stream = scratch && ctx->comm.rank == 0 ? gzdopen(dup(source->file), "rb") : NULL;
    if (scratch && ctx->comm.rank == 0 && !stream) ar_fail(&ctx->device, "out of host memory");
    const int64_t bytes =
        packed ? ar_count(&ctx->comm,
                          stream ? inflate_bytes(source, stream, NULL, scratch, INT64_MAX) : 0)
               : source->file_bytes;
    const ar_range share = ar_share(bytes, ctx->comm.rank, ctx->comm.ranks);
    *starts = ar_even_partition(&ctx->comm, bytes);
    const int64_t room = share.end - share.begin + ar_min(AR_LONGEST_LINE, bytes - share.end) + 1;
    char *own = ar_reserve(ctx, AR_HOST, 2.0 * (double)room, source->path)
                    ? ar_allocate(&ctx->device, AR_HOST, room, 1)
                    : NULL;
    if (ar_agree(&ctx->comm) && own) {
        if (packed)
            scatter_inflated(source, stream, *starts, own, scratch);
        else
            ar_read_bytes(source, own, share.begin, share.end - share.begin);
    }
    if (stream) gzclose(stream);
    return ar_agree(&ctx->comm) ? own : NULL;
}

/* Gives each rank r the bytes wanted[r]. */
static bool fetch_bytes(anyrank_context *ctx, const int64_t *starts, const ar_range *wanted,
                        const char *own, char *out) {
    ar_exchange exchange = {.space = AR_HOST};
    ar_exchange_add_rows(&ctx->comm, &exchange, starts, wanted, 0, 1, false);
    ar_exchange_commit(&ctx->comm, &exchange);
    if (!ar_agree(&ctx->comm)) return false;
    ar_exchange_run(&ctx->comm, &exchange, own, out);
    ctx->device.backend->wait(&ctx->device);
    return true;
}

/* The head grows until it holds a few whole lines. */
static bool share_head(const ar_source *source, const int64_t *starts, const char *own,
                       ar_range *wanted, ar_lines *head) {
    anyrank_context *ctx = source->ctx;
    const int64_t bytes = starts[ctx->comm.ranks];
    for (int64_t size = HEAD;; size *= 4) {
        const int64_t count = ar_min(size, bytes);
        char *text = ar_zeroed(&ctx->device, AR_HOST, count + 1, 1);
        for (int r = 0; r < ctx->comm.ranks; r++)
            wanted[r] = (ar_range){0, count};
        if (!fetch_bytes(ctx, starts, wanted, own, text)) return false;
        if (memchr(text, 0, count)) return ar_refuse_foreign(source, text);
        *head =
            (ar_lines){text, text + count,
                       memchr(text, '\n', count) || !memchr(text, '\r', count) ? '\n' : '\r', 0};
        const char *last = memrchr(text, head->terminator, count);
        if (count == bytes) return true;
        head->end = last ? last : text;
        ar_lines counted = *head;
        for (ar_span line; counted.number < 4 && ar_next_line(&counted, &line);)
            ;
        if (counted.number == 4 || (last && size > AR_LONGEST_LINE)) return true;
        if (size > AR_LONGEST_LINE)
            return ar_refuse_source(source, "line 1 is beyond the limit of 16 MiB");
        ar_free(&ctx->device, text);
    }
}

static void skip_mark(ar_lines *lines) {
    if (lines->end - lines->at >= 3 && memcmp(lines->at, "\xef\xbb\xbf", 3) == 0) lines->at += 3;
}

/* A rank gives up the bytes before its first line break to the rank where that line began. */
bool ar_load_lines(ar_source *source, ar_text_file *file) {
    anyrank_context *ctx = source->ctx;
    ar_range *wanted = ar_allocate(&ctx->device, AR_HOST, ctx->comm.ranks, sizeof *wanted);
    int64_t *firsts = ar_allocate(&ctx->device, AR_HOST, ctx->comm.ranks, sizeof *firsts), *starts;
    char *own = file->storage = read_share(source, &starts);
    if (!own || !share_head(source, starts, own, wanted, &file->head)) return false;

    const int64_t origin = starts[ctx->comm.rank], count = starts[ctx->comm.rank + 1] - origin;
    const char *stop = memchr(own, file->head.terminator, count);
    const int64_t first = ctx->comm.rank == 0 ? 0 : stop ? origin + (stop - own) + 1 : -1;
    ar_gather_words(&ctx->comm, first, firsts);
    int64_t next = starts[ctx->comm.ranks];
    for (int r = ctx->comm.ranks - 1; r >= 0; r--) {
        wanted[r] = (ar_range){starts[r + 1], firsts[r] < 0 ? starts[r + 1] : next};
        if (wanted[r].end - wanted[r].begin > AR_LONGEST_LINE)
            return ar_refuse_source(source, "a line is beyond the limit of 16 MiB");
        if (firsts[r] >= 0) next = firsts[r];
    }
    if (!fetch_bytes(ctx, starts, wanted, own, own + count)) return false;
    char *end = own + (wanted[ctx->comm.rank].end - origin);
    *end = '\0';
    file->own = (ar_lines){first < 0 ? end : own + (first - origin), end, file->head.terminator, 0};
    skip_mark(&file->head);
    if (ctx->comm.rank == 0) skip_mark(&file->own);

    ar_lines counted = file->own;
    int64_t too_long = 0;
    for (ar_span line; ar_next_line(&counted, &line);)
        if (!too_long && line.end - line.begin > AR_LONGEST_LINE) too_long = counted.number;
    file->own.number = ar_count_before(&ctx->comm, counted.number);
    if (too_long)
        ar_refuse_source(source, "line %" PRId64 " is beyond the limit of 16 MiB",
                         file->own.number + too_long);
    return ar_agree(&ctx->comm);
}
