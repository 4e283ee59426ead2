/* Notices about files that only one rank has looked at. While they are held they go to a list, and
 * afterwards every rank gives the first few of all ranks' to the caller. */
#ifndef AR_IO_NOTICES_H
#define AR_IO_NOTICES_H

#include "runtime/context.h"

enum { AR_MOST_NOTICES = 12 };

typedef struct {
    int64_t level;
    char text[1016];
} ar_notice;

typedef struct {
    anyrank_options callers;
    bool takes_notes, takes_warnings; /* the holder sets these; what is not taken is dropped */
    int64_t count;
    ar_notice list[AR_MOST_NOTICES];
} ar_notices;

/* Local. */
void ar_hold_notices(anyrank_context *, ar_notices *);
/* Collective. */
void ar_release_notices(anyrank_context *, const ar_notices *);

#endif
