/* Cutting a line into cells, and reading a cell as a number. Everything here is local. */
#ifndef AR_IO_CELLS_H
#define AR_IO_CELLS_H

#include "io/text/lines.h"

/* A separator of ' ' stands for any run of blanks, and '\0' for a line that is one cell. */
typedef struct {
    ar_span rest;
    char separator;
    bool started, finished;
    bool unclosed; /* a quote was left open */
} ar_cells;

static inline ar_cells ar_cells_of(ar_span line, char separator) {
    return (ar_cells){line, separator, false, false, false};
}

/* Takes the next cell, without the quotes and blanks around it. */
bool ar_next_cell(ar_cells *, ar_span *cell);

/* Whether a line is neither a comment nor only blanks and separators. */
bool ar_has_content(ar_span line);

typedef enum {
    AR_NOT_A_NUMBER,
    AR_WHOLE,
    AR_WITH_POINT,
    AR_POINT_OR_THOUSANDS, /* as in 1.234 */
    AR_WITH_COMMA,
    AR_COMMA_OR_THOUSANDS, /* as in 1,234 */
    AR_NUMBER_FORMS
} ar_number_form;

/* Correctly rounded. Takes either decimal mark, Fortran's D for E, and nan and inf. */
ar_number_form ar_read_cell(ar_span cell, double *value);
/* The same, where `mark` is known to group thousands. It may be NULL. */
ar_number_form ar_read_grouped_cell(ar_span cell, const char *mark, double *value);
/* Of a whole number's cell and its value: whether a double has lost some of its digits. */
bool ar_is_rounded_integer(ar_span cell, double value);

/* Of a cell that is not a number: whether it is one in disguise, like 1,234.5 or 12%. */
bool ar_is_decorated_number(ar_span cell);
/* Whether it is empty, or a word such as NA. */
bool ar_is_missing(ar_span cell);
/* Whether it is like 1.5 mm. */
bool ar_is_number_with_unit(ar_span cell);
/* Gives such a cell's number, and sets its unit. Any other is given whole, with an empty unit. */
ar_span ar_split_unit(ar_span cell, ar_span *unit);
/* In any case of letters. */
bool ar_is_word(ar_span, const char *word);
/* Whether it is decorated, or stands for a number that is not there, like N/A or #DIV/0!. */
bool ar_is_malformed_number(ar_span cell);

#endif
