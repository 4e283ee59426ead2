#include "io/formats/json.h"

enum { LONGEST_JSON = 100000000 };

json_t *ar_read_json(const ar_source *source, ar_range bytes) {
    const int64_t count = bytes.end - bytes.begin;
    if (count > LONGEST_JSON)
        return ar_refuse_source(source, "its JSON is beyond the limit of 100 MB"), NULL;
    char *text = ar_allocate(&source->ctx->device, AR_HOST, count, 1);
    if (!text || !ar_read_bytes(source, text, bytes.begin, count)) return NULL;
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
