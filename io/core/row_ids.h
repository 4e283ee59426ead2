/* Columns that name a table's rows, rather than describe them. Everything here is local. */
#ifndef AR_IO_ROW_IDS_H
#define AR_IO_ROW_IDS_H

#include "io/core/source.h"

enum { AR_ID_SAMPLE = 200 };

/* Whether the caller wants such columns left out, and this name may be that of one. */
bool ar_may_hold_ids(const ar_source *, char *const *names, int64_t column);
/* Whether its first values bear that out. */
bool ar_holds_ids(const char *name, const double *values, int64_t count);
void ar_note_ids(const ar_source *, char *const *names, int64_t column);

/* Marks those of a stored table as not numbers. */
bool ar_skip_stored_ids(ar_stored *);

#endif
