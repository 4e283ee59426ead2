/* What the binary formats take from each other. Everything here is local. */
#ifndef AR_IO_BINARY_H
#define AR_IO_BINARY_H

#include "io/core/binary.h"

/* npy.c. Describes a .npy file that lies from `offset` to `end`. */
bool ar_describe_npy(ar_stored *, int64_t end);
/* Only reads the header, whose `descr` it returns. The rest is left undescribed. */
const char *ar_read_npy_header(ar_stored *);

/* raw.c */
/* Whether the source's detail starts with the name of a raw type. */
bool ar_names_raw_type(const ar_source *);
/* Maps the range of a radio's integers to that from -1 to 1. */
void ar_scale_samples(ar_stored *);

/* records.c */
typedef struct {
    char *name;
    int64_t offset;
    ar_code code; /* AR_NO_CODE for what is not a number */
    bool swapped, is_long_double;
} ar_record_field;

typedef struct {
    ar_record_field *fields;
    int64_t count, capacity;
} ar_record_type;

/* Adds a field with a copy of its name; or with `items` above 1, so many as NAME[0] and on. */
bool ar_add_field(const ar_source *, ar_record_type *, ar_record_field, int64_t items);
/* Turns an array of records into one of complex numbers, or into a table with a column for each
 * field. A single field without a name is the item itself. */
bool ar_store_records(ar_stored *, ar_record_type);

#endif
