/* A text table being read. */
#ifndef AR_IO_TABLE_H
#define AR_IO_TABLE_H

#include "io/core/parsed.h"
#include "io/text/table_layout.h"

typedef struct {
    int64_t line; /* 0 if there is none */
    int column;
    ar_span cell;
} ar_cell_position;

/* What a column's cells have been. */
enum {
    AR_SAW_NUMBER = 1,
    AR_SAW_DECORATED = 2, /* a number in disguise */
    AR_SAW_WORDS = 4,     /* text that is not a number with a unit */
    AR_SAW_UNIT = 8,
    AR_SAW_WHOLE = 16,
    /* As in 1.200, which nothing that also writes 950 means as a fraction. */
    AR_SAW_ROUND_GROUP = 32,
    /* Above the flags lie a hash of each unit and its complement. Those of two units overlap. */
    AR_UNIT_SHIFT = 8,
    AR_UNIT_BITS = 27
};

/* The first cell of each kind. */
typedef struct {
    ar_cell_position forms[AR_NUMBER_FORMS], rounded;
    ar_cell_position *non_numbers, *with_units; /* for each picked column, */
    int64_t *seen;                              /* as is this */
} ar_findings;

typedef struct {
    ar_source *source;
    ar_table_layout layout;
    ar_column_picks columns;
    ar_row_picks rows;    /* in rising order */
    int64_t first, count; /* this rank's rows among those picked */
    double *values;
    int64_t width; /* of their rows as they are parsed */
    ar_findings findings;
    bool has_last_row;     /* this rank holds the file's last row, and it is picked */
    int64_t last_line;     /* that has a row */
    int64_t first_skipped; /* a line between rows that may be a row of gaps, or 0 */
    int64_t units;         /* a digest */
} ar_table;

/* table_rows.c. The first three are local. */
bool ar_is_row(const ar_table *, ar_span line);
/* Whether an empty line may stand for a missing value. */
bool ar_has_empty_samples(const ar_table *);
bool ar_next_row(const ar_table *, ar_lines *, ar_span *line, int64_t *first_skipped);
/* Whether the file's last row is labelled as the sum or the mean of the others, and is that. Only
 * the rank that holds it gives `last_row`. */
bool ar_find_row_of_totals(const ar_table *, const ar_text_file *, ar_span last_row, bool *found);

/* table_checks.c. Collective. Refuses bad cells and whatever could be read in two ways, and leaves
 * out the columns that have no numbers. */
bool ar_check_table(ar_table *);

#endif
