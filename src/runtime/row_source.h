/* An array that stays where it is stored, as the algorithms see it. io/file_rows.c makes them. */
#ifndef AR_RUNTIME_ROW_SOURCE_H
#define AR_RUNTIME_ROW_SOURCE_H

#include "runtime/context.h"

struct anyrank_row_source {
    /* Local. Reads these of the rank's rows, counted from its first, and returns when they are
     * there. It waits for the queue that is in use, and for no other. */
    void (*fetch)(const anyrank_row_source *, ar_range rows, void *out, ar_space);
};

#endif
