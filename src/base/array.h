/* Sizes, types and shapes. */
#ifndef AR_BASE_ARRAY_H
#define AR_BASE_ARRAY_H

#include "base/device.h"

static inline int64_t ar_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ar_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ar_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

/* A product of sizes that saturates, so that an absurd size fails as too large. */
int64_t ar_times(int64_t a, int64_t b);

/* Whether a length has a prime factor above 128, for which FFT libraries turn to a convolution. */
bool ar_has_large_factor(int64_t length);
enum { AR_LARGEST_SMALL_PRIME = 127 };

/* For qsort and bsearch on int64_t. */
int ar_compare_integers(const void *, const void *);

/* The indices from `begin` up to, but not including, `end`. */
typedef struct {
    int64_t begin, end;
} ar_range;

/* Part `part` of `count` items divided into `parts` runs that differ by at most one. */
ar_range ar_share(int64_t count, int64_t part, int64_t parts);

int64_t ar_type_bytes(anyrank_type);
bool ar_is_complex(anyrank_type);
bool ar_is_real(anyrank_type);
bool ar_is_integer(anyrank_type);
/* f16, bf16, u8 or i8, which are neither real nor integer here. */
bool ar_is_narrow(anyrank_type);
/* Real or complex. */
bool ar_is_floating(anyrank_type);
/* F32 or F64: the type of one part of a number, or the one that a narrow number usually becomes. */
anyrank_type ar_precision(anyrank_type);
anyrank_type ar_complex_of(anyrank_type precision);
/* The distance from 1 to the next number of the precision. */
double ar_epsilon(anyrank_type);
double ar_least_normal(anyrank_type);
double ar_most_finite(anyrank_type);
const char *ar_precision_name(anyrank_type);

/* Item `index` of a real host array. */
static inline double ar_get(const void *items, anyrank_type type, int64_t index) {
    return type == ANYRANK_F32 ? ((const float *)items)[index] : ((const double *)items)[index];
}
void ar_set(void *items, anyrank_type, int64_t index, double value);
void ar_set_all(void *items, anyrank_type, const double *values, int64_t count);

static inline bool ar_present(const anyrank_array *array) {
    return array && array->type != ANYRANK_NO_TYPE;
}

static inline void *ar_offset(const void *start, int64_t bytes) {
    return (char *)start + bytes;
}

int64_t ar_row_items(const anyrank_array *);
int64_t ar_row_bytes(const anyrank_array *);
/* The items that this rank holds; for a sparse matrix, its entries. */
int64_t ar_local_items(ar_device *, const anyrank_array *);
bool ar_same_shape(const anyrank_array *, const anyrank_array *);

/* The same array, of which this rank holds these rows. */
anyrank_array ar_with_rows(const anyrank_array *, ar_range rows);

/* A list on the host, as a replicated array. */
static inline anyrank_array ar_values(anyrank_type type, const void *values, int64_t count) {
    return (anyrank_array){.type = type,
                           .axes = 1,
                           .replicated = true,
                           .shape = {count},
                           .rows = count,
                           .data = (void *)values};
}

/* A replicated host array. With `columns` at 0 it has one axis. */
anyrank_array ar_host_array(ar_device *, anyrank_type, int64_t rows, int64_t columns);
/* Lets an array outlive the public call that made it, until anyrank_free or its job's end. */
void ar_give_to_caller(ar_device *, const anyrank_array *);

/* Short texts for messages, returned by value. */
typedef struct {
    char text[192];
} ar_text;

ar_text ar_bytes_text(double bytes);
ar_text ar_shape_text(const anyrank_array *);
/* Names the item with this flat index: "row 2, column 0" or "index [1, 4, 2]". */
ar_text ar_position_text(const anyrank_array *, int64_t index);

#endif
