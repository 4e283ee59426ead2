/* Arrays of records, from HDF5's compounds and numpy's structured types. The records are fetched as
 * they are, and their fields widened to one type. */
#include "io/formats/binary.h"

#include "base/unpack.h"
#include "io/core/selection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FIELDS = 1 << 16, NAME_BYTES = 128 };

typedef struct {
    ar_stored records;
    ar_record_type type;
    const int64_t
        *slots; /* if not NULL, the integers of the fields that have one must stay exact */
} state;

bool ar_add_field(const ar_source *source, ar_record_type *type, ar_record_field field,
                  int64_t items) {
    if (!field.code) items = 1;
    if (items > MOST_FIELDS - type->count)
        return ar_refuse_source(source, "its records have more than 65,536 numbers");
    char *names = ar_allocate(&source->ctx->device, AR_HOST, items, NAME_BYTES);
    const char *name = field.name;
    for (int64_t i = 0; names && i < items; i++) {
        if (!ar_grow(&source->ctx->device, &type->fields, &type->capacity, type->count,
                     sizeof field))
            return false;
        field.name = names + i * NAME_BYTES;
        snprintf(field.name, NAME_BYTES, items > 1 ? "%.100s[%" PRId64 "]" : "%.127s", name, i);
        type->fields[type->count++] = field;
        field.offset += field.is_long_double ? (int)sizeof(long double) : ar_code_bytes(field.code);
    }
    return names != NULL;
}

/* Returns whether an integer has been rounded. */
static bool convert(const ar_record_field *field, const char *record, ar_code code, void *out,
                    int64_t i) {
    union {
        long double widest;
        char bytes[sizeof(long double)];
    } number = {0};
    const int size = field->is_long_double ? (int)sizeof number : ar_code_bytes(field->code);
    for (int byte = 0; byte < size; byte++)
        number.bytes[field->swapped ? size - 1 - byte : byte] = record[field->offset + byte];
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } typed;
    memcpy(&typed, number.bytes, sizeof typed);
    if (ar_code_is_integer(code))
        ((int64_t *)out)[i] = ar_stored_integer(field->code, &typed, 0);
    else
        ar_set(out, code == AR_F32 ? ANYRANK_F32 : ANYRANK_F64, i,
               field->is_long_double ? (double)number.widest
                                     : ar_stored_number(field->code, &typed, 0));
    return !ar_code_is_integer(code) && ar_is_rounded(field->code, false, &typed, 0);
}

static void fetch(ar_stored *s, const ar_stored_box *box, void *out) {
    state *r = s->state;
    const int axes = r->records.axes;
    const bool is_table = s->axes > axes;
    const int axis = s->reversed ? 0 : axes, skip = is_table && s->reversed;
    const ar_range fields = is_table
                                ? (ar_range){box->start[axis], box->start[axis] + box->count[axis]}
                                : (ar_range){0, r->type.count};
    const int64_t width = fields.end - fields.begin;
    ar_stored_box inner = {.items = is_table ? box->items / width : box->items};
    memcpy(inner.start, box->start + skip, axes * sizeof(int64_t));
    memcpy(inner.count, box->count + skip, axes * sizeof(int64_t));
    char *records = ar_scratch(s->source, inner.items * r->records.record_bytes);
    if (records) r->records.fetch(&r->records, &inner, records);
    for (int64_t i = 0; records && i < inner.items && !ar_failed(&s->source->ctx->device); i++)
        for (int64_t f = 0; f < width; f++)
            if (convert(&r->type.fields[fields.begin + f], records + i * r->records.record_bytes,
                        s->code, out, skip ? f * inner.items + i : i * width + f) &&
                r->slots && r->slots[fields.begin + f] >= 0)
                ar_refuse_rounding(s->source);
    free(records);
    if (r->records.stream.position == r->records.stream.length) ar_finish_stream(&r->records);
}

static bool are_named(const ar_record_field *real, const ar_record_field *imaginary) {
    static const char *const pairs[][2] = {{"r", "i"}, {"re", "im"}, {"real", "imag"}};
    for (int i = 0; i < AR_COUNT(pairs); i++)
        if (strcasecmp(real->name, pairs[i][0]) == 0 &&
            strcasecmp(imaginary->name, pairs[i][1]) == 0)
            return true;
    return false;
}

/* Leaves the real part first. */
static bool is_complex(const ar_source *source, ar_record_type type) {
    ar_record_field *f = type.fields;
    if (type.count != 2 || !f[0].code || !f[1].code) return false;
    if (!are_named(&f[1], &f[0]))
        return are_named(&f[0], &f[1]) || (source->options.complex_pairs &&
                                           !source->options.columns && !source->options.exclude);
    const ar_record_field imaginary = f[0];
    f[0] = f[1], f[1] = imaginary;
    return true;
}

/* Only the picked fields count for integers, so that a column of ids keeps every digit. */
static ar_code common_code(ar_record_type type, const int64_t *slots) {
    bool integers = true, naturals = true, singles = true;
    for (int64_t i = 0; i < type.count; i++) {
        const ar_code code = type.fields[i].code;
        const bool counts = code && (!slots || slots[i] >= 0);
        integers &= !counts || (ar_code_is_integer(code) && code != AR_U64);
        naturals &= !counts || code == AR_U64;
        singles &= !code || (!ar_code_is_integer(code) && code != AR_F64);
    }
    return integers ? AR_I64 : naturals ? AR_U64 : singles ? AR_F32 : AR_F64;
}

/* NULL unless the caller wants integers as they are. */
static const int64_t *exact_fields(const ar_stored *s, ar_record_type type) {
    const ar_source *source = s->source;
    if (!ar_keeps_integers(&source->options) || s->parts == 2) return NULL;
    char **names = ar_allocate(&source->ctx->device, AR_HOST, type.count, sizeof *names);
    for (int64_t f = 0; names && f < type.count; f++)
        names[f] = type.fields[f].name;
    ar_column_picks picks = {NULL, type.count};
    if (names && s->axes == 1 && !ar_pick_columns(source, type.count, names, &picks)) return NULL;
    return ar_column_slots(source, type.count, picks);
}

static bool add_axis_of_fields(ar_stored *s, ar_record_type type) {
    ar_device *device = &s->source->ctx->device;
    if (s->axes == ANYRANK_MAX_AXES)
        return ar_refuse_source(s->source, "with its fields it has more than %d axes",
                                ANYRANK_MAX_AXES);
    const int axis = s->reversed ? 0 : s->axes;
    memmove(s->shape + axis + 1, s->shape + axis, (s->axes - axis) * sizeof(int64_t));
    memmove(s->granule + axis + 1, s->granule + axis, (s->axes - axis) * sizeof(int64_t));
    s->shape[axis] = s->granule[axis] = type.count;
    s->axes++;
    char **names = ar_allocate(device, AR_HOST, type.count, sizeof *names);
    bool *not_numbers = ar_allocate(device, AR_HOST, type.count, sizeof *not_numbers);
    for (int64_t f = 0; not_numbers && f < type.count; f++) {
        names[f] = type.fields[f].name;
        if ((not_numbers[f] = !type.fields[f].code)) s->not_numbers = not_numbers;
    }
    s->names = s->axes == 2 ? names : NULL;
    return not_numbers != NULL;
}

bool ar_store_records(ar_stored *s, ar_record_type type) {
    if (type.count == 0) return ar_refuse_source(s->source, "its records have no fields");
    const ar_record_field *f = type.fields;
    const int64_t size = ar_code_bytes(f->code);
    s->parts = is_complex(s->source, type) ? 2 : 1;
    if (s->parts == 2 && f[0].code == f[1].code && f[0].swapped == f[1].swapped &&
        !f->is_long_double && f[0].offset == 0 && f[1].offset == size &&
        s->record_bytes == 2 * size) {
        s->code = f->code, s->swapped = f->swapped, s->record_bytes = 0;
        return true;
    }
    state *r = ar_allocate(&s->source->ctx->device, AR_HOST, 1, sizeof *r);
    if (!r) return false;
    *r = (state){*s, type, exact_fields(s, type)};
    *s = (ar_stored){.source = s->source,
                     .axes = s->axes,
                     .reversed = s->reversed,
                     .code = common_code(type, r->slots),
                     .parts = s->parts,
                     .fetch = fetch,
                     .sequential = s->sequential,
                     .state = r};
    memcpy(s->shape, r->records.shape, sizeof s->shape);
    memcpy(s->granule, r->records.granule, sizeof s->granule);
    return s->parts == 2 || (type.count == 1 && !*f->name && f->code) ||
           add_axis_of_fields(s, type);
}
