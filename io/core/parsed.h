/* What a parser leaves in host memory, and its way from there to the array that the caller gets.
 * Functions are collective, and false when the ranks have agreed on an error. */
#ifndef AR_IO_PARSED_H
#define AR_IO_PARSED_H

#include "io/core/selection.h"

typedef struct {
    int64_t row, column;
    double parts[2];
} ar_entry;

struct ar_parsed {
    anyrank_array array; /* f64 or c128. Unless it is `listed`, this rank's rows, in any split */
    anyrank_type natural;
    char **names;
    int64_t units; /* a digest of the columns' units, or 0 */
    ar_row_picks picked;
    bool is_text; /* each row is an ar_text_reference */

    /* Entries of any rows, from which nothing has been picked. Duplicates add up in the order of
     * the ranks and the lists, and so alike at any rank count. */
    bool listed;
    bool sparse; /* it may stay so */
    ar_entry *entries;
    int64_t entry_count;
};

/* parsed.c */
/* Keeps the picked rows of an array that is not listed. */
bool ar_keep_rows(anyrank_context *, ar_parsed *, ar_row_picks);
bool ar_deliver(const ar_source *, ar_parsed *, anyrank_array *);

/* entries.c. Picks from a listed matrix, and gives each rank its even share of the rows. */
bool ar_assemble(const ar_source *, ar_parsed *);

#endif
