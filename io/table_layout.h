/* How a text table is laid out, as its first lines show. */
#ifndef AR_IO_TABLE_LAYOUT_H
#define AR_IO_TABLE_LAYOUT_H

#include "io/cells.h"

enum { AR_MOST_COLUMNS = 1 << 20 };

typedef struct {
    char separator;
    int columns;
    int64_t first_line; /* of the data */
    char **names;       /* NULL without a header */
} ar_table_layout;

/* Local, and alike on every rank. */
bool ar_find_layout(const ar_source *, ar_lines head, ar_table_layout *);

#endif
