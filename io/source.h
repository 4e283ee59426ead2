/* An input being read, and the table of readers.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_IO_SOURCE_H
#define AR_IO_SOURCE_H

#include "runtime/context.h"

#include <limits.h>
#include <string.h>

enum { AR_HEAD_BYTES = 1024 };

typedef struct {
    anyrank_context *ctx;
    anyrank_read_options options;
    char path[PATH_MAX];
    const char *detail; /* what follows the path's colon, or NULL */
    int file;
    int64_t file_bytes;
    unsigned char head[AR_HEAD_BYTES]; /* the file's first bytes, padded with zeros */
    double sample_rate;
} ar_source;

typedef struct {
    bool (*claims)(const ar_source *);
    bool (*load)(ar_source *, anyrank_array *);
} ar_reader;

extern const ar_reader ar_hdf5_reader, ar_npy_reader, ar_raw_reader, ar_audio_reader,
    ar_foreign_reader, ar_text_reader;

/* foreign.c. Refuses a file that starts with these bytes, with advice. Local. */
bool ar_refuse_foreign(const ar_source *, const char *head);

/* generators.c. `parameters` is what follows "gen:". */
bool ar_generate(ar_source *, const char *parameters, anyrank_array *);

/* hdf5_reader.c. A text attribute of a file's root. An absent one leaves `text` alone. */
bool ar_read_attribute(anyrank_context *, const char *path, const char *name, bool required,
                       char *text, size_t capacity);

/* source.c. Opens the source's path, and has the right reader load it. */
bool ar_load_file(ar_source *, anyrank_array *);

/* source.c. Gives rows that were parsed on the host, in any split, the form that the caller asked
 * for. */
bool ar_deliver(const ar_source *, anyrank_array *parsed, anyrank_array *);

/* source.c. The rest are local. */
/* Splits FILE:DETAIL at the last colon that leaves an existing file. */
void ar_split_source(const char *text, char path[PATH_MAX], const char **detail);
/* Refuses the input, with its path before the message. */
bool ar_refuse_source(const ar_source *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool ar_read_bytes(const ar_source *, void *out, int64_t offset, int64_t count);
bool ar_has_suffix(const char *path, const char *suffix);
bool ar_selects(const ar_source *);
/* The type in which numbers that are stored as `natural` are delivered. */
anyrank_type ar_delivered_type(const ar_source *, anyrank_type natural);

static inline bool ar_head_starts(const ar_source *source, int offset, const char *signature) {
    return memcmp(source->head + offset, signature, strlen(signature)) == 0;
}

#endif
