/* From what the user typed, with its patterns and lists, to files. Functions are collective. */
#ifndef AR_IO_NAMES_H
#define AR_IO_NAMES_H

#include "io/readers.h"

enum { AR_MOST_FILES = 100000 };

typedef struct {
    int64_t count;
    bool many;            /* there were several names, a pattern or a list */
    const char **paths;   /* all in one block of text */
    const char **details; /* each what follows its path's colon, or NULL */
} ar_names;

/* Only the first rank looks into folders and lists. A single plain name stays each rank's own. */
bool ar_expand_names(anyrank_context *, const char *const *sources, int count, bool order_matters,
                     ar_names *);

/* Local. Readies a source for ar_open_source. */
void ar_name_source(ar_source *, anyrank_context *, const anyrank_read_options *, const ar_names *,
                    int64_t file);

/* Whether `path` is among the files that the sources draw on, as far as this rank's share of them
 * shows. What is wrong with the sources is left for their reading to report. */
bool ar_draws_on(anyrank_context *, const char *const *sources, int count, const char *path);

#endif
