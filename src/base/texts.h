/* Lists of texts, and names. */
#ifndef AR_BASE_TEXTS_H
#define AR_BASE_TEXTS_H

#include "base/device.h"

#include <locale.h>

/* Up to a NULL; 0 for NULL. */
int64_t ar_count_texts(const char *const *texts);
/* A list, which then ends with NULL, and its texts in one block; NULL for NULL. A text that is NULL
 * becomes empty. */
char **ar_copy_texts(ar_device *, const char *const *texts, int64_t count);

uint64_t ar_hash_bytes(const void *start, int64_t bytes);
/* 0 for NULL. */
uint64_t ar_hash_text(const char *);

/* In either case. */
bool ar_has_suffix(const char *path, const char *suffix);
/* Whether the name is that of a format with only one array. */
static inline bool ar_holds_one_array(const char *path) {
    return ar_has_suffix(path, ".csv") || ar_has_suffix(path, ".npy");
}

/* The one in which numbers have a decimal point. It is built in, and needs no freeing. */
static inline locale_t ar_plain_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

#endif
