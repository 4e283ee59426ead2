#include "base/array.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int64_t ar_times(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

bool ar_has_large_factor(int64_t length) {
    for (int prime = 2; prime <= AR_LARGEST_SMALL_PRIME; prime++)
        while (length % prime == 0)
            length /= prime;
    return length > 1;
}

int ar_compare_integers(const void *a, const void *b) {
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

ar_range ar_share(int64_t count, int64_t part, int64_t parts) {
    const int64_t each = count / parts, longer = count % parts;
    const int64_t begin = part * each + ar_min(part, longer);
    return (ar_range){begin, begin + each + (part < longer)};
}

typedef enum { UNKNOWN, REAL, COMPLEX, INTEGER, NARROW } type_kind;

typedef struct {
    type_kind kind;
    int bytes;
    anyrank_type precision;
} type_traits;

static const type_traits TYPES[] = {
    [ANYRANK_NO_TYPE] = {UNKNOWN, 8, ANYRANK_F64}, [ANYRANK_F32] = {REAL, 4, ANYRANK_F32},
    [ANYRANK_F64] = {REAL, 8, ANYRANK_F64},        [ANYRANK_C64] = {COMPLEX, 8, ANYRANK_F32},
    [ANYRANK_C128] = {COMPLEX, 16, ANYRANK_F64},   [ANYRANK_I32] = {INTEGER, 4, ANYRANK_F64},
    [ANYRANK_I64] = {INTEGER, 8, ANYRANK_F64},     [ANYRANK_F16] = {NARROW, 2, ANYRANK_F32},
    [ANYRANK_BF16] = {NARROW, 2, ANYRANK_F32},     [ANYRANK_U8] = {NARROW, 1, ANYRANK_F64},
    [ANYRANK_I8] = {NARROW, 1, ANYRANK_F64},       [ANYRANK_I16] = {UNKNOWN, 2, ANYRANK_F64},
    [ANYRANK_U16] = {UNKNOWN, 2, ANYRANK_F64}};

static type_traits traits_of(anyrank_type type) {
    return TYPES[AR_HAS_ROW(TYPES, type) ? type : ANYRANK_NO_TYPE];
}

int64_t ar_type_bytes(anyrank_type type) {
    return traits_of(type).bytes;
}

bool ar_is_complex(anyrank_type type) {
    return traits_of(type).kind == COMPLEX;
}

bool ar_is_real(anyrank_type type) {
    return traits_of(type).kind == REAL;
}

bool ar_is_integer(anyrank_type type) {
    return traits_of(type).kind == INTEGER;
}

bool ar_is_narrow(anyrank_type type) {
    return traits_of(type).kind == NARROW;
}

bool ar_is_floating(anyrank_type type) {
    return ar_is_real(type) || ar_is_complex(type);
}

anyrank_type ar_precision(anyrank_type type) {
    return traits_of(type).precision;
}

anyrank_type ar_complex_of(anyrank_type precision) {
    return ar_precision(precision) == ANYRANK_F32 ? ANYRANK_C64 : ANYRANK_C128;
}

const char *ar_precision_name(anyrank_type type) {
    return ar_precision(type) == ANYRANK_F32 ? "f32" : "f64";
}

double ar_least_normal(anyrank_type type) {
    return ar_precision(type) == ANYRANK_F32 ? FLT_MIN : DBL_MIN;
}

double ar_most_finite(anyrank_type type) {
    return ar_precision(type) == ANYRANK_F32 ? FLT_MAX : DBL_MAX;
}

double ar_epsilon(anyrank_type type) {
    return ar_precision(type) == ANYRANK_F32 ? FLT_EPSILON : DBL_EPSILON;
}

void ar_set(void *items, anyrank_type type, int64_t index, double value) {
    if (type == ANYRANK_F32)
        ((float *)items)[index] = (float)value;
    else
        ((double *)items)[index] = value;
}

void ar_set_all(void *items, anyrank_type type, const double *values, int64_t count) {
    if (type != ANYRANK_F32) memcpy(items, values, count * sizeof *values);
    for (int64_t i = 0; type == ANYRANK_F32 && i < count; i++)
        ((float *)items)[i] = (float)values[i];
}

int64_t ar_row_items(const anyrank_array *array) {
    int64_t items = 1;
    for (int axis = 1; axis < array->axes; axis++)
        items = ar_times(items, array->shape[axis]);
    return items;
}

int64_t ar_row_bytes(const anyrank_array *array) {
    return ar_times(ar_row_items(array), ar_type_bytes(array->type));
}

int64_t ar_local_items(ar_device *device, const anyrank_array *array) {
    if (!array->row_starts) return ar_times(array->rows, ar_row_items(array));
    int64_t entries = 0;
    ar_fetch(device, &entries, array->row_starts + array->rows, sizeof entries);
    return entries;
}

bool ar_same_shape(const anyrank_array *a, const anyrank_array *b) {
    return a->axes == b->axes && memcmp(a->shape, b->shape, a->axes * sizeof(int64_t)) == 0;
}

anyrank_array ar_with_rows(const anyrank_array *like, ar_range rows) {
    anyrank_array array = *like;
    array.replicated = false;
    array.first_row = rows.begin;
    array.rows = rows.end - rows.begin;
    return array;
}

anyrank_array ar_host_array(ar_device *device, anyrank_type type, int64_t rows, int64_t columns) {
    anyrank_array array = {.type = type,
                           .axes = columns ? 2 : 1,
                           .replicated = true,
                           .shape = {rows, columns},
                           .rows = rows};
    array.data = ar_zeroed(device, AR_HOST, rows, ar_row_bytes(&array));
    return array;
}

void ar_give_to_caller(ar_device *device, const anyrank_array *array) {
    const void *owner = device->pool.recipient ? device->pool.recipient : &device->pool;
    ar_keep(device, array->data, owner);
    ar_keep(device, array->row_starts, owner);
    ar_keep(device, array->columns, owner);
}

ar_text ar_bytes_text(double bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    int unit = 0;
    for (; bytes >= 999.5 && unit + 1 < AR_COUNT(units); unit++)
        bytes /= 1000;
    ar_text out;
    snprintf(out.text, sizeof out.text, "%.3g %s", bytes, units[unit]);
    return out;
}

static ar_text join(const int64_t *numbers, int count, const char *between) {
    ar_text out = {""};
    for (int i = 0, used = 0; i < count; i++)
        used += snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, i ? between : "",
                         numbers[i]);
    return out;
}

ar_text ar_shape_text(const anyrank_array *array) {
    return join(array->shape, array->axes, " x ");
}

ar_text ar_position_text(const anyrank_array *array, int64_t index) {
    int64_t at[ANYRANK_MAX_AXES] = {0};
    for (int axis = array->axes - 1; axis >= 0; axis--) {
        at[axis] = index % array->shape[axis];
        index /= array->shape[axis];
    }
    ar_text out;
    if (array->axes <= 2)
        snprintf(out.text, sizeof out.text, "row %.180s", join(at, array->axes, ", column ").text);
    else
        snprintf(out.text, sizeof out.text, "index [%.180s]", join(at, array->axes, ", ").text);
    return out;
}
