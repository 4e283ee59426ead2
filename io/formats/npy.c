/* numpy's .npy, versions 1 to 3: a Python dictionary, then plain bytes. */
#include "io/core/words.h"
#include "io/formats/binary.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_HEADER = 1 << 16, USUAL_HEADER = 1024 };

static bool claims(const ar_source *source) {
    return ar_head_starts(source, 0, "\x93NUMPY");
}

static bool refuse_header(const ar_stored *s) {
    return ar_refuse_source(s->source, "its header is damaged, or has more than %d axes",
                            ANYRANK_MAX_AXES);
}

/* Where a key's value starts, or an empty text. The keys are sorted, so the last match of the later
 * ones is never a field's name. */
static const char *value_of(const char *header, const char *key, bool last) {
    const char *at = strstr(header, key);
    for (const char *later; last && at && (later = strstr(at + 1, key));)
        at = later;
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

/* Returns where the tuple ends, or NULL. */
static const char *parse_shape(const char *text, int64_t *shape, int *axes) {
    if (*text++ != '(') return NULL;
    for (*axes = 0; *(text += strspn(text, " ,L")) != ')';)
        if (*axes == ANYRANK_MAX_AXES || !(text = ar_parse_count(text, &shape[(*axes)++])))
            return NULL;
    return text + 1;
}

const char *ar_read_npy_header(ar_stored *s) {
    unsigned char prefix[12];
    if (!ar_read_stored_bytes(s, prefix, s->offset, 10)) return NULL;
    const int version = prefix[6], start = version == 1 ? 10 : 12;
    if (memcmp(prefix, "\x93NUMPY", 6) != 0 || version < 1 || version > 3)
        return ar_refuse_source(s->source, "this is not .npy of versions 1 to 3"), NULL;
    if (!ar_read_stored_bytes(s, prefix + 10, s->offset + 10, start - 10)) return NULL;
    const int64_t length = (int64_t)ar_number_at(prefix + 8, start - 8, false);
    if (length > LONGEST_HEADER)
        return ar_refuse_source(s->source, "its header is beyond the limit of 64 kB"), NULL;
    char *header = ar_zeroed(&s->source->ctx->device, AR_HOST, ar_max(length + 1, USUAL_HEADER), 1);
    if (!header || !ar_read_stored_bytes(s, header, s->offset + start, length)) return NULL;
    s->offset += start + length;

    const char *order = value_of(header, "fortran_order", true);
    int64_t shape[ANYRANK_MAX_AXES] = {1};
    if ((*order != 'T' && *order != 'F') ||
        !parse_shape(value_of(header, "shape", true), shape, &s->axes))
        return refuse_header(s), NULL;
    s->axes = (int)ar_max(s->axes, 1);
    s->reversed = *order == 'T';
    for (int axis = 0; axis < s->axes; axis++)
        s->shape[axis] = shape[s->reversed ? s->axes - 1 - axis : axis];
    return value_of(header, "descr", false);
}

typedef struct {
    char kind;
    int64_t bytes;
    ar_record_field number; /* or one part of a complex one */
} scalar_type;

/* Of a text such as <f8. The kind is 0 if it is none. */
static scalar_type parse_scalar(const char *text) {
    if (!text[0] || !strchr("<>|=", text[0]) || !text[1]) return (scalar_type){0};
    scalar_type t = {text[1], (int64_t)(strtoul(text + 2, NULL, 10) & INT32_MAX), {.name = ""}};
    const bool floating = t.kind == 'f' || t.kind == 'c';
    const int64_t size = t.kind == 'c' && t.bytes % 2 == 0 ? t.bytes / 2
                         : t.kind == 'c'                   ? 0
                                                           : t.bytes;
    t.number.is_long_double = floating && size == sizeof(long double) && size > 8;
    t.number.code =
        t.number.is_long_double ? AR_F64 : ar_code_for((char)(floating ? 'f' : t.kind), size);
    t.number.swapped = strchr("<>", text[0]) && ar_is_swapped(text[0] == '>');
    if (t.kind == 'U') t.bytes *= 4;
    return t;
}

static bool refuse_kind(const ar_stored *s, scalar_type t) {
    if (t.kind == 'O')
        return ar_refuse_source(
            s->source,
            "it holds pickled Python objects; save a plain array, as from astype(float)");
    if (t.kind == 'U' || t.kind == 'S')
        return ar_refuse_source(s->source, "it holds text, not numbers");
    if (t.kind == 'M' || t.kind == 'm')
        return ar_refuse_source(
            s->source,
            "it holds dates or durations; save them as numbers, as from astype('int64')");
    if (t.kind == 'V')
        return ar_refuse_source(s->source, "it holds bytes of no stated type, as numpy saves "
                                           "bfloat16; save float32, or use safetensors");
    if (!t.kind) return refuse_header(s);
    return ar_refuse_source(s->source, "numbers of kind '%c' cannot have %d bytes", t.kind,
                            (int)t.bytes);
}

/* Takes a quoted text and the comma after it. Returns where they end, or NULL. */
static const char *parse_quoted(const char *text, char out[256]) {
    const char *end = *text == '\'' || *text == '"' ? strchr(text + 1, *text) : NULL;
    if (end) snprintf(out, 256, "%.*s", (int)(end - text - 1), text + 1);
    return end ? end + 1 + strspn(end + 1, ", ") : NULL;
}

/* A list of ('name', '<f8') and ('name', '<f8', (3,)). Padding is a field without a name. */
static bool parse_fields(ar_stored *s, const char *text, ar_record_type *type) {
    while (*(text += 1 + strspn(text + 1, ", ")) == '(') {
        char name[256], format[256];
        int64_t shape[ANYRANK_MAX_AXES], items = 1;
        int axes = 0;
        if (!(text = parse_quoted(text + 1, name)) || !(text = parse_quoted(text, format)))
            return ar_refuse_source(s->source, "its records are nested; flatten them, as with "
                                               "numpy.lib.recfunctions.structured_to_unstructured");
        if ((*text == '(' && !(text = parse_shape(text, shape, &axes))) || *text != ')')
            return refuse_header(s);
        while (axes--)
            items = ar_times(items, shape[axes]);
        scalar_type t = parse_scalar(format);
        if (!t.kind || t.kind == 'O') return refuse_kind(s, t);
        if (ar_times(items, t.bytes) > INT32_MAX - s->record_bytes) return refuse_header(s);
        t.number.name = name, t.number.offset = s->record_bytes;
        if (t.kind == 'c') t.number = (ar_record_field){.name = name};
        if (*name && !ar_add_field(s->source, type, t.number, items)) return false;
        s->record_bytes += items * t.bytes;
    }
    return (*text == ']' && s->record_bytes > 0) || refuse_header(s);
}

/* No kernel takes long doubles, so they go the way of records. */
static bool parse_type(ar_stored *s, const char *text, ar_record_type *type) {
    if (*text == '[') return parse_fields(s, text, type);
    scalar_type t = parse_scalar(text);
    if (!t.number.code) return refuse_kind(s, t);
    s->parts = t.kind == 'c' ? 2 : 1;
    s->code = t.number.code, s->swapped = t.number.swapped;
    if (!t.number.is_long_double) return true;
    s->record_bytes = t.bytes;
    for (int part = 0; part < s->parts; part++, t.number.offset += sizeof(long double)) {
        t.number.name = s->parts == 1 ? "" : part ? "i" : "r";
        if (!ar_add_field(s->source, type, t.number, 1)) return false;
    }
    return true;
}

bool ar_describe_npy(ar_stored *s, int64_t end) {
    const char *text = ar_read_npy_header(s);
    ar_record_type type = {0};
    if (!text || !parse_type(s, text, &type) || !ar_store_plainly(s, end)) return false;
    ar_free(&s->source->ctx->device, text);
    const int64_t rest = end - s->offset - ar_stored_bytes(s);
    if (rest > 0 && !ar_takes_all_rows(s->source))
        return ar_refuse_source(
            s->source,
            "%s follow the array; if numpy.save was called again on the open file, save each array "
            "to a file of its own, or read only the first with `rows` :",
            ar_bytes_text((double)rest).text);
    return !s->record_bytes || ar_store_records(s, type);
}

static bool open_npy(ar_source *source) {
    return ar_describe_npy(&source->stored, source->file_bytes);
}

const ar_reader ar_npy_reader = {claims, open_npy, NULL};
