/* Numbers and KEY=VALUE lists within a source's name. */
#ifndef AR_IO_WORDS_H
#define AR_IO_WORDS_H

#include "io/core/source.h"

/* strtod with a point for its decimal mark, whatever the caller's locale. */
double ar_parse_number(const char *text, char **end);
/* A whole number from 0 to 2^53, also written like 5e7. Returns where it ends, or NULL. */
const char *ar_parse_count(const char *text, int64_t *count);

typedef struct {
    const char *key;
    int64_t *counts; /* up to `most` of them, joined by x; or else */
    double *number;
    int most;
    bool required;
    int found; /* how many values were given */
} ar_setting;

/* Parses ",KEY=VALUE" for as long as the text lasts. Local. */
bool ar_parse_settings(const ar_source *, const char *text, ar_setting *, int count);

/* A spreadsheet would work such a text out, so CSV has it behind an apostrophe. A signed number is
 * none. */
bool ar_is_like_a_formula(const char *text, size_t length);

#endif
