/* safetensors: the length of a JSON index, the index, and then the tensors as plain bytes. */
#include "io/formats/binary.h"
#include "io/formats/json.h"

enum { LENGTH_BYTES = 8 };

static bool claims(const ar_source *source) {
    return source->head[LENGTH_BYTES] == '{' &&
           ar_number_at(source->head, LENGTH_BYTES, false) < 1 << 27 &&
           strchr("\"} \n", source->head[LENGTH_BYTES + 1]) && source->head[LENGTH_BYTES + 1] &&
           (!ar_names_raw_type(source) || ar_has_suffix(source->path, ".safetensors"));
}

static bool describe(ar_stored *s, const char *name, json_t *tensor, int64_t start) {
    static const struct {
        const char *name;
        ar_code code;
        int parts;
    } types[] = {{"BOOL", AR_U8, 1}, {"U8", AR_U8, 1},   {"I8", AR_I8, 1},     {"U16", AR_U16, 1},
                 {"I16", AR_I16, 1}, {"U32", AR_U32, 1}, {"I32", AR_I32, 1},   {"U64", AR_U64, 1},
                 {"I64", AR_I64, 1}, {"F16", AR_F16, 1}, {"BF16", AR_BF16, 1}, {"F32", AR_F32, 1},
                 {"F64", AR_F64, 1}, {"C64", AR_F32, 2}};
    const char *type;
    json_t *shape, *begin, *end;
    if (json_unpack(tensor, "{ss so s[oo]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        json_array_size(shape) > ANYRANK_MAX_AXES)
        return ar_refuse_source(s->source, "the entry of '%s' is damaged, or has more than %d axes",
                                name, ANYRANK_MAX_AXES);
    for (int i = 0; i < AR_COUNT(types); i++)
        if (strcmp(types[i].name, type) == 0) s->code = types[i].code, s->parts = types[i].parts;
    if (!s->code)
        return ar_refuse_source(s->source, "'%s' has the type %s; save it as F16, BF16 or F32",
                                name, type);
    s->swapped = ar_is_swapped(false);
    s->axes = (int)ar_max((int64_t)json_array_size(shape), 1);
    s->offset = start + ar_json_count(begin);
    bool sound = s->offset >= start;
    for (int axis = 0; axis < s->axes; axis++)
        sound &= (s->shape[axis] =
                      json_array_size(shape) ? ar_json_count(json_array_get(shape, axis)) : 1) >= 0;
    if (!sound || ar_stored_bytes(s) != ar_json_count(end) - ar_json_count(begin))
        return ar_refuse_source(s->source, "the shape of '%s' contradicts its offsets", name);
    return ar_store_plainly(s, s->source->file_bytes);
}

static bool open_tensor(ar_source *source) {
    const int64_t start = LENGTH_BYTES + (int64_t)ar_number_at(source->head, LENGTH_BYTES, false);
    if (start > source->file_bytes)
        return ar_refuse_source(source, "the file is truncated within its index");
    json_t *index = ar_read_json(source, (ar_range){LENGTH_BYTES, start}), *tensor;
    if (!index) return false;
    json_object_del(index, "__metadata__");
    ar_choices choices = {0};
    const char *name;
    json_object_foreach(index, name, tensor) ar_add_choice(&choices, name);
    name = source->detail ? source->detail : choices.count == 1 ? choices.last : NULL;
    tensor = name ? json_object_get(index, name) : NULL;
    const bool opened = tensor ? describe(&source->stored, name, tensor, start)
                               : ar_refuse_choice(source, &choices, "tensor");
    json_decref(index);
    return opened;
}

const ar_reader ar_safetensors_reader = {claims, open_tensor, NULL};
