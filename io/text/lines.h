/* A text file, plain or gzipped, split among the ranks in whole lines. */
#ifndef AR_IO_LINES_H
#define AR_IO_LINES_H

#include "io/core/source.h"

enum { AR_LONGEST_LINE = 1 << 24 };

/* A view of some lines. They are not terminated, but some byte always follows the last. */
typedef struct {
    const char *at, *end;
    char terminator;
    int64_t number; /* of the line last taken, from 1 */
    bool spanning;  /* some quoted cell spans lines, which then count as one record */
} ar_lines;

typedef struct {
    const char *begin, *end;
} ar_span;

typedef struct {
    ar_lines head; /* the file's first lines, on every rank */
    ar_lines own;
    ar_lines *runs; /* the same lines, cut for the threads */
    int run_count;
    void *storage;
} ar_text_file;

/* Collective. */
bool ar_load_lines(ar_source *, ar_text_file *);

/* Local. Whether a quoted cell is open at a line's end, given whether one was at its start. */
bool ar_ends_in_quotes(ar_span line, bool inside);

/* Takes the next line or record, without its ending. */
static inline bool ar_next_line(ar_lines *lines, ar_span *line) {
    if (lines->at >= lines->end) return false;
    line->begin = lines->at;
    bool inside = false;
    do {
        const char *stop = memchr(lines->at, lines->terminator, lines->end - lines->at);
        line->end = stop ? stop : lines->end;
        inside = lines->spanning && ar_ends_in_quotes((ar_span){lines->at, line->end}, inside);
        lines->at = line->end + 1;
        lines->number++;
    } while (inside && lines->at < lines->end);
    while (line->end > line->begin && (line->end[-1] == '\r' || line->end[-1] == '\x1a'))
        line->end--;
    return true;
}

static inline int ar_span_length(ar_span span) {
    return (int)(span.end - span.begin);
}

/* For "%.*s" in a message. */
#define AR_EXCERPT(span) (int)ar_min(ar_span_length(span), 40), (span).begin

#endif
