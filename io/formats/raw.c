/* Numbers with no header, whose type the user names, also gzipped. */
#include "io/formats/binary.h"

#include "io/core/gzip.h"
#include "io/core/words.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    const char *name;
    ar_code code;
    int parts;
} raw_type;

static const raw_type *type_of(const ar_source *source) {
    static const raw_type types[] = {{"u8", AR_U8, 1},     {"i8", AR_I8, 1},    {"u16", AR_U16, 1},
                                     {"i16", AR_I16, 1},   {"u32", AR_U32, 1},  {"i32", AR_I32, 1},
                                     {"u64", AR_U64, 1},   {"i64", AR_I64, 1},  {"f16", AR_F16, 1},
                                     {"bf16", AR_BF16, 1}, {"f32", AR_F32, 1},  {"f64", AR_F64, 1},
                                     {"c64", AR_F32, 2},   {"c128", AR_F64, 2}, {"cu8", AR_U8, 2},
                                     {"ci8", AR_I8, 2},    {"ci16", AR_I16, 2}};
    const size_t length = source->detail ? strcspn(source->detail, ",") : 0;
    for (int i = 0; length && i < AR_COUNT(types); i++)
        if (strlen(types[i].name) == length && strncmp(types[i].name, source->detail, length) == 0)
            return &types[i];
    return NULL;
}

bool ar_names_raw_type(const ar_source *source) {
    return type_of(source) != NULL;
}

void ar_scale_samples(ar_stored *s) {
    const int bytes = ar_code_bytes(s->code);
    const double half = ldexp(1, 8 * bytes - 1);
    ar_begin_packing(s);
    s->packing.divisor = half;
    if (s->code == ar_code_for('u', bytes)) s->packing.offset = -(s->packing.divisor = half - 0.5);
}

static int64_t read_inflated(const ar_stored *s, void *out, int64_t count) {
    return ar_inflate(s->source, s->stream.handle, out, count);
}

static void close_stream(ar_source *source) {
    gzclose(source->stored.stream.handle);
}

/* What is picked from or streamed may be of any length, and any other may be narrowed to half. */
static bool open_stream(ar_source *source) {
    gzFile stream = ar_open_gzip(source);
    if (!stream) return false;
    source->close = close_stream;
    const int64_t limit = source->options.memory_limit;
    const bool whole =
        !ar_selects(source) && (limit == 0 || limit == INT64_MAX) && !source->stays_open;
    const double most =
        whole ? ar_room_for_input(source) * (source->options.precision == ANYRANK_F32 ? 2 : 1)
              : INFINITY;
    source->stored.stream =
        (ar_stream){read_inflated, stream, 0, ar_inflated_length(source, stream, most)};
    return !ar_failed(&source->ctx->device);
}

static bool claims(const ar_source *source) {
    return source->detail != NULL;
}

static bool take_shape(ar_source *source, const int64_t *shape, int axes, int64_t end) {
    ar_stored *s = &source->stored;
    int64_t bytes = ar_item_bytes(s);
    for (s->axes = 0; s->axes < axes; s->axes++)
        bytes = ar_times(bytes, s->shape[s->axes] = shape[s->axes]);
    if (bytes == end - s->offset) return ar_store_plainly(s, end);
    return ar_refuse_source(source,
                            "that shape and type take %" PRId64 " bytes, but it has %" PRId64
                            " after the offset; check them, or skip a header with offset=",
                            bytes, ar_max(end - s->offset, 0));
}

static bool open_raw(ar_source *source) {
    ar_stored *s = &source->stored;
    const raw_type *type = type_of(source);
    if (!type)
        return ar_refuse_source(
            source,
            "only HDF5, .npz and .safetensors files have named arrays, and '%s' is not a raw "
            "type such as u8, i16, f32, f64, c64, cu8 or ci16",
            source->detail);
    s->code = type->code, s->parts = type->parts, s->swapped = ar_is_swapped(false),
    s->shape[1] = 1;
    if (s->parts == 2 && ar_code_is_integer(s->code)) ar_scale_samples(s);
    int64_t shape[ANYRANK_MAX_AXES];
    ar_setting settings[] = {{"cols", .counts = &s->shape[1]},
                             {"offset", .counts = &s->offset},
                             {"shape", .counts = shape, .most = ANYRANK_MAX_AXES}};
    const bool gzipped = ar_is_gzip(source) && ar_has_suffix(source->path, ".gz");
    if (!ar_parse_settings(source, source->detail + strlen(type->name), settings,
                           AR_COUNT(settings)) ||
        (gzipped && !open_stream(source)))
        return false;
    const int64_t end = gzipped ? s->stream.length : source->file_bytes;
    if (settings[0].found && settings[2].found)
        return ar_refuse_source(source, "give cols= or shape=, not both");
    if (settings[2].found) return take_shape(source, shape, settings[2].found, end);
    const int64_t row = ar_times(s->shape[1], ar_item_bytes(s)), bytes = end - s->offset;
    if (row == 0 || bytes <= 0 || bytes % row)
        return ar_refuse_source(source,
                                "the %" PRId64
                                " bytes after the offset are not whole rows of %" PRId64 " bytes",
                                ar_max(bytes, 0), row);
    s->axes = settings[0].found ? 2 : 1;
    s->shape[0] = bytes / row;
    return ar_store_plainly(s, end);
}

const ar_reader ar_raw_reader = {claims, open_raw, NULL};
