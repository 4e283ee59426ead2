/* Which rows and columns the caller picked. Everything here is local. */
#ifndef AR_IO_SELECTION_H
#define AR_IO_SELECTION_H

#include "io/source.h"

typedef struct {
    int64_t first, step, count;
} ar_row_picks;

typedef struct {
    int64_t *columns; /* from 0, in the order asked for; NULL for all */
    int64_t count;
} ar_column_picks;

bool ar_pick_rows(const ar_source *, int64_t rows, ar_row_picks *);
/* `names` may be NULL. */
bool ar_pick_columns(const ar_source *, int64_t columns, char *const *names, ar_column_picks *);
/* Tells the caller which of a table's columns are in use. */
void ar_note_columns(const ar_source *, int64_t columns, char *const *names, ar_column_picks);

#endif
