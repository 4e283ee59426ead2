/* Arrays that lie in memory with strides, or in a type that no kernel computes in. */
#ifndef AR_RUNTIME_STRIDES_H
#define AR_RUNTIME_STRIDES_H

#include "runtime/arrays.h"
#include "runtime/fields.h"

/* A rank's own rows of a dense array, where the caller has them. */
typedef struct {
    anyrank_array array;
    int64_t strides[2]; /* the items from row to row, and from column to column */
    int64_t *starts;    /* the partition */
} ar_strided_rows;

extern const ar_syntax AR_STRIDES; /* int64_t[2] */

/* Collective. Strides of 0 stand for row-major order. `name` is for messages. */
bool ar_view_rows(anyrank_context *, const anyrank_array *, const char *name,
                  const int64_t strides[2], ar_strided_rows *);

/* The others are local. This gives the rank's part as a whole array. */
ar_strided_rows ar_transposed(ar_strided_rows);
bool ar_is_row_major(const ar_strided_rows *);
/* Gives the rows as real or complex numbers, in row-major order and the back end's memory. It
 * copies only if they are not so already. */
anyrank_array ar_packed(ar_device *, ar_strided_rows);

#endif
