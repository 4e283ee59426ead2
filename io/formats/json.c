#include "io/formats/json.h"

#include "base/host_memory.h"

enum { LONGEST_JSON = 100000000, UNCHECKED_BYTES = 1 << 24 };

/* What Jansson takes for the objects, arrays, keys and values that these marks begin. */
static double bytes_when_parsed(const char *text, int64_t count) {
    static const short costs[256] = {['{'] = 250, ['['] = 170, [':'] = 100, [','] = 50};
    double bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += 1 + costs[(unsigned char)text[i]];
    return bytes;
}

json_t *ar_read_json(const ar_source *source, ar_range bytes) {
    const int64_t count = bytes.end - bytes.begin;
    if (count > LONGEST_JSON)
        return ar_refuse_source(source, "its JSON is beyond the limit of 100 MB"), NULL;
    char *text = ar_allocate(&source->ctx->device, AR_HOST, count, 1);
    if (!text || !ar_read_bytes(source, text, bytes.begin, count)) return NULL;
    const double needed = bytes_when_parsed(text, count);
    if (needed > UNCHECKED_BYTES) {
        const double room = (double)ar_min(ar_host_free_bytes(), ar_process_free_bytes());
        if (needed > room)
            return ar_fail(&source->ctx->device,
                           "%s will not fit: its JSON needs about %s, but the limit that the free "
                           "memory sets is %s",
                           source->path, ar_bytes_text(needed).text, ar_bytes_text(room).text),
                   NULL;
    }
    const int mark = count >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *value = json_loadb(text + mark, count - mark,
                               JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
    if (!value)
        ar_refuse_source(source, "its JSON is damaged at line %d: %s", error.line, error.text);
    ar_free(&source->ctx->device, text);
    return value;
}

int64_t ar_json_count(const json_t *value) {
    const double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number <= 0x1p53 && number == (double)(int64_t)number ? (int64_t)number
                                                                                : -1;
}
