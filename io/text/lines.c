#include "io/text/lines.h"
#include "io/formats/foreign.h"

#include "io/core/gzip.h"
#include "mpi/collective.h"
#include "mpi/exchange.h"
#include "runtime/arrays.h"

#include <inttypes.h>

enum { PIECE = 1 << 22, HEAD = 1 << 18 };

/* A gzip stream cannot be split, so the first rank inflates it and sends each rank its share. */
static void scatter_inflated(const ar_source *source, gzFile stream, const int64_t *starts,
                             char *own, char *scratch) {
    anyrank_context *ctx = source->ctx;
    if (!ar_may_communicate(&ctx->comm)) return;
    if (ctx->comm.rank == 0) ar_inflate(source, stream, own, starts[1]);
    for (int rank = 1; rank < ctx->comm.ranks; rank++) {
        for (int64_t done = 0; done < starts[rank + 1] - starts[rank]; done += PIECE) {
            const int count = (int)ar_min(PIECE, starts[rank + 1] - starts[rank] - done);
            if (ctx->comm.rank == 0) ar_inflate(source, stream, scratch, count);
            if (ctx->comm.rank == 0) ar_send(&ctx->comm, rank, scratch, count);
            if (ctx->comm.rank == rank) ar_receive(&ctx->comm, 0, own + done, count);
        }
    }
}

static void read_plain(const ar_source *source, char *own, ar_range share) {
    const int64_t pieces = ar_ceil_div(share.end - share.begin, PIECE);
#pragma omp parallel for num_threads(source->ctx->device.threads) if (pieces > 1)
    for (int64_t piece = 0; piece < pieces; piece++) {
        const int64_t at = share.begin + piece * PIECE;
        ar_read_bytes(source, own + piece * PIECE, at, ar_min(PIECE, share.end - at));
    }
}

/* Each rank's even share of the bytes, with room for the rest of its last line. */
static char *read_share(const ar_source *source, int64_t **starts) {
    anyrank_context *ctx = source->ctx;
    const bool packed = ar_is_gzip(source);
    char *scratch = packed ? ar_allocate(&ctx->device, AR_HOST, PIECE, 1) : NULL;
    gzFile stream = scratch && ctx->comm.rank == 0 ? ar_open_gzip(source) : NULL;
    const int64_t bytes =
        packed ? ar_count(&ctx->comm,
                          stream ? ar_inflated_length(source, stream, ar_room_for_input(source) / 2)
                                 : 0)
               : source->file_bytes;
    if (packed && !ar_agree(&ctx->comm)) {
        if (stream) gzclose(stream);
        return NULL;
    }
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
            read_plain(source, own, share);
    }
    if (stream) gzclose(stream);
    return ar_agree(&ctx->comm) ? own : NULL;
}

/* Gives each rank r the bytes wanted[r]. */
static bool fetch_bytes(anyrank_context *ctx, const int64_t *starts, const ar_range *wanted,
                        const char *own, char *out) {
    ar_exchange exchange = {.space = AR_HOST};
    ar_exchange_add_rows(&ctx->comm, &exchange, starts, wanted, 1);
    ar_exchange_commit(&ctx->comm, &exchange);
    if (!ar_agree(&ctx->comm)) return false;
    ar_exchange_run(&ctx->comm, &exchange, own, out);
    ar_wait(&ctx->device);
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
        if (memchr(text, 0, count) || ar_is_foreign_text(text, count))
            return ar_refuse_foreign(source, text, count);
        *head = (ar_lines){text, text + count,
                           memchr(text, '\n', count) || !memchr(text, '\r', count) ? '\n' : '\r', 0,
                           false};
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

typedef struct {
    ar_source *source;
    ar_text_file *file;
    int64_t *starts, *words; /* the second has room for one from each rank */
    ar_range *wanted;
} loading;

/* Each rank keeps the bytes from `first` on, and gives up those before to the rank where their line
 * began. A rank in whose share no line begins passes NULL. */
static bool take_lines(const loading *l, const char *first) {
    anyrank_context *ctx = l->source->ctx;
    char *own = l->file->storage;
    const int64_t origin = l->starts[ctx->comm.rank],
                  count = l->starts[ctx->comm.rank + 1] - origin;
    if (first && first > own + count) first = NULL;
    ar_gather_words(&ctx->comm, first ? origin + (first - own) : -1, l->words);
    int64_t next = l->starts[ctx->comm.ranks];
    for (int r = ctx->comm.ranks - 1; r >= 0; r--) {
        l->wanted[r] = (ar_range){l->starts[r + 1], l->words[r] < 0 ? l->starts[r + 1] : next};
        if (l->wanted[r].end - l->wanted[r].begin > AR_LONGEST_LINE)
            return ar_refuse_source(l->source, "a line is beyond the limit of 16 MiB");
        if (l->words[r] >= 0) next = l->words[r];
    }
    if (!fetch_bytes(ctx, l->starts, l->wanted, own, own + count)) return false;
    char *end = own + (l->wanted[ctx->comm.rank].end - origin);
    *end = '\0';
    l->file->own = l->file->head;
    l->file->own.at = first ? first : end, l->file->own.end = end;
    if (ctx->comm.rank == 0) skip_mark(&l->file->own);
    return true;
}

/* Whether a rank's lines end within quotes depends on whether they begin within them, so each rank
 * works out both. Returns where its first whole record starts, or NULL. */
static const char *find_first_record(const loading *l, bool *spanning) {
    enum { FROM_OUTSIDE = 1, FROM_INSIDE = 2, SPANS = 4 };
    ar_comm *comm = &l->source->ctx->comm;
    ar_lines lines = l->file->own;
    const bool has_quotes = memchr(lines.at, '"', lines.end - lines.at) != NULL;
    bool inside[2] = {false, true}, spans = false;
    const char *after_closing = NULL;
    for (ar_span line; has_quotes && ar_next_line(&lines, &line);) {
        const bool merged = inside[0] == inside[1];
        spans |= inside[0] = ar_ends_in_quotes(line, inside[0]);
        inside[1] = merged ? inside[0] : ar_ends_in_quotes(line, inside[1]);
        if (!inside[1] && !after_closing)
            after_closing = lines.at < lines.end ? lines.at : lines.end;
    }
    ar_gather_words(comm, inside[0] * FROM_OUTSIDE | inside[1] * FROM_INSIDE | spans * SPANS,
                    l->words);
    bool state = false, begins_inside = false;
    *spanning = false;
    for (int r = 0; r < comm->ranks; r++) {
        if (r == comm->rank) begins_inside = state;
        *spanning |= (l->words[r] & SPANS) != 0;
        state = (l->words[r] & (state ? FROM_INSIDE : FROM_OUTSIDE)) != 0;
    }
    /* A quote that is never closed is an error of its own line. */
    *spanning &= !state;
    const char *first = begins_inside ? after_closing : l->file->own.at;
    return first == l->file->own.end && comm->rank > 0 ? NULL : first;
}

/* A run for each thread. Only a pass from the start can tell where records that span lines begin.
 */
static bool cut_runs(const ar_source *source, ar_text_file *file) {
    enum { BYTES_FOR_A_THREAD = 1 << 18 };
    anyrank_context *ctx = source->ctx;
    const ar_lines own = file->own;
    const int64_t bytes = own.end - own.at;
    const int count = file->run_count =
        own.spanning ? 1 : (int)ar_min(ctx->device.threads, bytes / BYTES_FOR_A_THREAD + 1);
    ar_lines *runs = file->runs = ar_allocate(&ctx->device, AR_HOST, count, sizeof *runs);
    int64_t longest = 0, lines = 0;
    for (int i = 0; runs && i < count; i++) {
        const char *middle = own.at + ar_share(bytes, i, count).end,
                   *stop = memchr(middle, own.terminator, own.end - middle);
        runs[i] = own;
        runs[i].at = i ? runs[i - 1].end : own.at, runs[i].end = stop ? stop + 1 : own.end;
    }
#pragma omp parallel for reduction(max : longest) num_threads(count)
    for (int i = 0; i < (runs ? count : 0); i++) {
        ar_lines counted = runs[i];
        for (ar_span line; ar_next_line(&counted, &line);)
            longest = ar_max(longest, line.end - line.begin);
        runs[i].number = counted.number;
    }
    for (int i = 0; runs && i < count; i++)
        lines += runs[i].number;
    int64_t before = file->own.number = ar_count_before(&ctx->comm, lines);
    for (int i = 0; runs && i < count; i++) {
        const int64_t own_lines = runs[i].number;
        runs[i].number = before;
        before += own_lines;
    }
    ar_lines searched = file->own;
    for (ar_span line; longest > AR_LONGEST_LINE && ar_next_line(&searched, &line);)
        if (line.end - line.begin > AR_LONGEST_LINE)
            ar_refuse_source(source, "line %" PRId64 " is beyond the limit of 16 MiB",
                             searched.number);
    return ar_agree(&ctx->comm);
}

bool ar_load_lines(ar_source *source, ar_text_file *file) {
    anyrank_context *ctx = source->ctx;
    loading l = {source, file,
                 .words = ar_allocate(&ctx->device, AR_HOST, ctx->comm.ranks, sizeof(int64_t)),
                 .wanted = ar_allocate(&ctx->device, AR_HOST, ctx->comm.ranks, sizeof(ar_range))};
    const char *own = file->storage = read_share(source, &l.starts);
    if (!own || !share_head(source, l.starts, own, l.wanted, &file->head)) return false;
    skip_mark(&file->head);
    const char *stop =
        memchr(own, file->head.terminator, l.starts[ctx->comm.rank + 1] - l.starts[ctx->comm.rank]);
    if (!take_lines(&l, ctx->comm.rank == 0 ? own : stop ? stop + 1 : NULL)) return false;
    const char *first = find_first_record(&l, &file->head.spanning);
    return (!file->head.spanning || take_lines(&l, first)) && cut_runs(source, file);
}

static bool is_separator(char c) {
    return c == ',' || c == ';' || c == '\t' || c == '|';
}

/* A quote opens only at the start of a cell, so that 5" is no trouble. */
static bool starts_a_cell(ar_span line, const char *quote) {
    const char *before = quote;
    while (before > line.begin && before[-1] == ' ')
        before--;
    if (before == line.begin || is_separator(before[-1])) return true;
    for (const char *at = line.begin; before < quote && at < line.end; at++)
        if (is_separator(*at)) return false;
    return before < quote;
}

bool ar_ends_in_quotes(ar_span line, bool inside) {
    if (!inside && line.begin < line.end && (*line.begin == '#' || *line.begin == '%'))
        return false;
    for (const char *at = line.begin; (at = memchr(at, '"', line.end - at)); at++)
        if (inside && at + 1 < line.end && at[1] == '"')
            at++;
        else
            inside = !inside && starts_a_cell(line, at);
    return inside;
}
