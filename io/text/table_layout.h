/* How a text table is laid out, as its first lines show. */
#ifndef AR_IO_TABLE_LAYOUT_H
#define AR_IO_TABLE_LAYOUT_H

#include "io/text/cells.h"

enum { AR_MOST_COLUMNS = 1 << 20 };

typedef struct {
    char separator;
    int columns;
    int64_t first_line; /* below the header */
    int64_t first_row_line;
    bool *numeric;         /* the columns that are so in the first lines */
    bool *has_unit;        /* those among them whose cells are like 1.5 mm */
    bool *holds_ids;       /* NULL if none is to be left out for that */
    bool starts_with_text; /* the first column has words */
    bool double_spaced;    /* an empty line follows each row */
    bool has_index; /* the first column numbers or names the rows, as pandas and R write it */
    char **names;   /* NULL without a header */
} ar_table_layout;

/* Local, and alike on every rank. One of many files may be only a header: it has no columns. */
bool ar_find_layout(const ar_source *, ar_lines head, ar_table_layout *);
/* Whether a line among the data that starts with # or % is a row, whose first cell is text. */
bool ar_is_row_like_a_comment(const ar_source *, const ar_table_layout *, ar_span line);

#endif
