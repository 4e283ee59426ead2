/* numpy's .npy, versions 1 to 3: a Python dictionary, then plain bytes. */
#include "io/binary.h"
#include "io/words.h"

#include <stdlib.h>

enum { LONGEST_HEADER = 1 << 16 };

static bool claims(const ar_source *source) {
    return ar_head_starts(source, 0, "\x93NUMPY") && !source->detail;
}

/* Where a key's value starts, or an empty text. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool parse_shape(const char *text, ar_binary *b) {
    if (*text++ != '(') return false;
    while (*(text += strspn(text, " ,L")) != ')')
        if (b->axes == ANYRANK_MAX_AXES || !(text = ar_parse_count(text, &b->shape[b->axes++])))
            return false;
    if (b->axes == 0) b->shape[b->axes++] = 1;
    return true;
}

static bool describe(const ar_source *source, ar_binary *b) {
    const unsigned char *head = source->head;
    if (head[6] < 1 || head[6] > 3)
        return ar_refuse_source(source, ".npy version %d is not known", head[6]);
    const int64_t start = head[6] == 1 ? 10 : 12;
    const int64_t length =
        head[8] | head[9] << 8 | (head[6] == 1 ? 0 : head[10] << 16 | (int64_t)head[11] << 24);
    if (length > LONGEST_HEADER)
        return ar_refuse_source(source, "its header is beyond the limit of 64 kB");
    char *header = ar_zeroed(&source->ctx->device, AR_HOST, length + 1, 1);
    if (!header || !ar_read_bytes(source, header, start, length)) return false;

    const char *type = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    if (!type[0] || !strchr("<>|=", type[0]) || !type[1] || !strchr("biufc", type[1]))
        return ar_refuse_source(source,
                                "it holds records, text or objects; save a plain array of numbers");
    *b = (ar_binary){.kind = type[1],
                     .size = (int)(strtoul(type + 2, NULL, 10) & 0xff),
                     .big_endian = type[0] == '>',
                     .reversed = order[0] == 'T',
                     .offset = start + length};
    if ((order[0] != 'T' && order[0] != 'F') || !parse_shape(value_of(header, "shape"), b))
        return ar_refuse_source(source, "its header is damaged, or has more than %d axes",
                                ANYRANK_MAX_AXES);
    return true;
}

static bool load(ar_source *source, anyrank_array *array) {
    ar_binary b = {0};
    describe(source, &b);
    return ar_load_binary(source, &b, array);
}

const ar_reader ar_npy_reader = {claims, load};
