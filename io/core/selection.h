/* Which rows and columns the caller picked. Everything here is local. */
#ifndef AR_IO_SELECTION_H
#define AR_IO_SELECTION_H

#include "io/core/source.h"

typedef struct {
    int64_t first, step, count;
} ar_row_picks;

typedef struct {
    int64_t *columns; /* from 0, in the order asked for; NULL for all */
    int64_t count;
} ar_column_picks;

bool ar_pick_rows(const ar_source *, int64_t rows, ar_row_picks *);
/* Those of the picks that lie among these rows, counted from the first of them. `before` is how
 * many picks precede them. */
ar_row_picks ar_picks_within(ar_row_picks, ar_range rows, int64_t *before);
/* The same rows in rising order. */
ar_row_picks ar_rising_picks(ar_row_picks);
/* `names` may be NULL. */
bool ar_pick_columns(const ar_source *, int64_t columns, char *const *names, ar_column_picks *);
/* Whether the caller has named the columns to use, so that none may be passed over. */
bool ar_asks_for_columns(const ar_source *, char *const *names);
/* Tells the caller which of a table's columns are in use. */
void ar_note_columns(const ar_source *, int64_t columns, char *const *names, ar_column_picks);

/* For each of the columns, its place among those picked or -1. */
int64_t *ar_column_slots(const ar_source *, int64_t columns, ar_column_picks);
/* The names of the picked columns; NULL if there are none. */
char **ar_picked_names(const ar_source *, char *const *names, ar_column_picks);

/* A stored array as the caller asked to see it, but for the choice of rows. */
typedef struct {
    ar_stored *stored;
    anyrank_array array;  /* its shape and natural type */
    int row_axis;         /* in the file */
    const int64_t *slots; /* as above, or NULL for all columns */
    char **names;
} ar_view;

bool ar_view_stored(ar_stored *, ar_view *);
/* With nothing picked. */
ar_view ar_whole_view(ar_stored *);

#endif
