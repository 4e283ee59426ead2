#ifndef AR_IO_JSON_H
#define AR_IO_JSON_H

#include "io/core/source.h"

#include <jansson.h>

/* Local. Parses these bytes of the file; NULL after an error. */
json_t *ar_read_json(const ar_source *, ar_range bytes);

/* -1 unless the value is a whole number from 0 to 2^53. */
int64_t ar_json_count(const json_t *);

#endif
