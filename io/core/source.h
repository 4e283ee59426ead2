/* One file being read, and what a reader for it provides. Functions are local unless they say
 * otherwise. */
#ifndef AR_IO_SOURCE_H
#define AR_IO_SOURCE_H

#include "io/core/stored.h"
#include "runtime/context.h"

#include <limits.h>
#include <string.h>

enum { AR_HEAD_BYTES = 1024 };

typedef struct ar_parsed ar_parsed;

/* What a file says of where its numbers were taken, as in anyrank_source_info. */
typedef struct {
    double rate, center_frequency, voxel_size[3];
} ar_sampling;

struct ar_source {
    anyrank_context *ctx;
    anyrank_read_options options;
    char path[PATH_MAX];
    const char *detail;    /* what follows the path's colon, or NULL */
    const char *id_column; /* one that the file keeps apart from its table, or NULL */
    bool one_of_many;
    bool stays_open;            /* later rows will be read from it too */
    struct ar_text_heap *texts; /* for a column that is kept as text */
    int file;
    int64_t file_bytes, changed_at;
    unsigned char head[AR_HEAD_BYTES]; /* the file's first bytes, padded with zeros */

    /* A reader's `open` describes a dense array in `stored`, or else sets `parse`. That one is
     * collective, and false when the ranks have agreed on an error. */
    ar_stored stored;
    bool (*parse)(ar_source *, ar_parsed *);
    void (*close)(ar_source *);
    void *state;
    ar_sampling sampling;
};

typedef struct {
    bool (*claims)(const ar_source *);
    bool (*open)(ar_source *);
    /* For a format whose data may lie in other files: whether `path` is one of them. */
    bool (*draws_on)(ar_source *, const char *path);
} ar_reader;

void ar_close_source(ar_source *);
/* Opens the path, in place of any earlier one, and reads its head. */
bool ar_open_file(ar_source *);

/* Refuses the input, with its path before the message. Any thread may call the next four. */
bool ar_refuse_source(const ar_source *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Records that the system failed a read, for the reason in errno. */
bool ar_fail_source(const ar_source *);
bool ar_read_bytes(const ar_source *, void *out, int64_t offset, int64_t count);
/* Memory for one fetch, since the pool serves one thread only. Release it with free. */
void *ar_scratch(const ar_source *, int64_t bytes);
void ar_warn_of_source(const ar_source *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

bool ar_same_file(const char *first, const char *second);
/* For up to a minute, an NFS client remembers which file a name led to, or that it led to none.
 * Opening the name's folder makes it ask the server about all names in it. */
void ar_refresh_name(const char *path);
bool ar_selects(const ar_source *);
/* Whether the caller has asked for all rows in so many words, which settles any doubt about them.
 */
bool ar_takes_all_rows(const ar_source *);
/* The most bytes of this input that the ranks could hold. */
double ar_room_for_input(const ar_source *);
/* Collective. Gives an array of this shape and natural type its delivered type and its even split.
 * Its data is new memory or, where `may_defer` and the caller's limit calls for it, NULL. */
bool ar_new_input(const ar_source *, anyrank_array shape, bool may_defer, anyrank_array *);
/* The type in which numbers that are stored as `natural` are delivered. */
anyrank_type ar_delivered_type(const anyrank_read_options *, anyrank_type natural);

static inline bool ar_keeps_integers(const anyrank_read_options *options) {
    return options->keep_integers && !options->precision;
}

/* For an integer that such a caller would get rounded. Any thread may call it. */
bool ar_refuse_rounding(const ar_source *);

static inline bool ar_head_starts(const ar_source *source, int offset, const char *signature) {
    return memcmp(source->head + offset, signature, strlen(signature)) == 0;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t ar_number_at(const unsigned char *bytes, int count, bool big_endian) {
    uint64_t number = 0;
    for (int i = 0; i < count; i++)
        number = number << 8 | bytes[big_endian ? i : count - 1 - i];
    return number;
}

/* The arrays that a file offers, for choosing one and for saying what the choices are. */
typedef struct {
    int64_t count;
    char last[1024], listing[1024];
} ar_choices;

void ar_add_choice(ar_choices *, const char *name);
/* The source's detail names none of them, or there is no detail and not exactly one. */
bool ar_refuse_choice(const ar_source *, const ar_choices *, const char *noun);

#endif
