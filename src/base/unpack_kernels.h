/* From numbers as a file stores them to the values of an array. */
#ifndef AR_BASE_UNPACK_KERNELS_H
#define AR_BASE_UNPACK_KERNELS_H

#include "base/array_kernels.h"
#include "base/kernel_table.h"

/* A stored number x that is absent becomes NaN, and any other (x scale + offset) / divisor. */
typedef struct {
    double scale, offset, divisor;
    double least, most;    /* what lies outside is absent, */
    const double *missing; /* and so are these, which rise */
    int64_t missing_count;
} ar_packing;

/* What a conversion has met. All of it combines by maximum. */
typedef struct {
    ar_magnitudes magnitudes; /* of values that were rounded to f32 */
    int64_t rounded;          /* an integer beyond 2^53 was not held exactly */
} ar_losses;

/* A box of items to convert and to place. Strides count items, which have `parts` numbers each. */
typedef struct {
    ar_code code;
    int parts;
    bool packed;    /* `packing` applies */
    bool integers;  /* the array is of int64_t; the f64 kernel does this */
    int kept_bytes; /* if not 0, numbers of this size are placed as they are */
    ar_packing packing;
    int axes; /* at least 2 */
    int64_t count[ANYRANK_MAX_AXES], from[ANYRANK_MAX_AXES], to[ANYRANK_MAX_AXES];
    const int64_t *slots; /* for each index of the last axis, where it goes or -1; may be NULL */
    const void *in;
    void *out;
    ar_losses *losses; /* NULL where nothing can be lost */
} ar_unpacking;

typedef struct {
    /* Any thread may call this. It goes to that thread's own queue. */
    void (*unpack)(ar_device *, const ar_unpacking *);
} ar_unpack_kernels;

AR_KERNEL_TABLE(ar_unpack_kernels)

#endif
