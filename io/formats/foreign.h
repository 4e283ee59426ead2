/* Formats that are known but not read. Functions are local. */
#ifndef AR_IO_FOREIGN_H
#define AR_IO_FOREIGN_H

#include "io/core/source.h"

/* Refuses a file that starts with these bytes, with advice. */
bool ar_refuse_foreign(const ar_source *, const char *head, int64_t bytes);
/* Whether they are text, but of a known format that is no table. */
bool ar_is_foreign_text(const char *head, int64_t bytes);

#endif
