#include "base/texts.h"

#include <string.h>

int64_t ar_count_texts(const char *const *texts) {
    int64_t count = 0;
    while (texts && texts[count])
        count++;
    return count;
}

char **ar_copy_texts(ar_device *device, const char *const *texts, int64_t count) {
    if (!texts) return NULL;
    int64_t bytes = (count + 1) * (int64_t)(sizeof(char *) + 1);
    for (int64_t i = 0; i < count; i++)
        bytes += texts[i] ? (int64_t)strlen(texts[i]) : 0;
    char **copies = ar_zeroed(device, AR_HOST, bytes, 1),
         *at = copies ? (char *)(copies + count + 1) : NULL;
    for (int64_t i = 0; at && i < count; i++)
        at = stpcpy(copies[i] = at, texts[i] ? texts[i] : "") + 1;
    return copies;
}

/* FNV-1a. */
uint64_t ar_hash_bytes(const void *start, int64_t bytes) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (int64_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)start)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t ar_hash_text(const char *text) {
    return text ? ar_hash_bytes(text, (int64_t)strlen(text)) : 0;
}

bool ar_has_suffix(const char *path, const char *suffix) {
    const size_t length = strlen(path), ending = strlen(suffix);
    return length >= ending && strcasecmp(path + length - ending, suffix) == 0;
}
