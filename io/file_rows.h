/* Reading a rank's rows from stored files whose shapes all ranks know: at once, or again and again.
 */
#ifndef AR_IO_FILE_ROWS_H
#define AR_IO_FILE_ROWS_H

#include "io/reading.h"

/* Only words, and all 0 on the ranks that did not describe the file, so that a sum shares it. */
typedef struct {
    int64_t axes, shape[ANYRANK_MAX_AXES], natural, narrow;
    int64_t needs_parsing, listed, sparse, has_checksum, sequential;
    int64_t names; /* a digest, or 0 where the columns have none */
    int64_t units;
    ar_sampling sampling;
} ar_file_summary;

anyrank_array ar_shape_of_file(const ar_file_summary *);

/* Collective. Fills the reading's array with the picked rows of the joined files or, if it has no
 * data, sets its row source. `options` are those for one file. */
bool ar_read_file_rows(ar_reading *, const anyrank_read_options *options, const ar_file_summary *,
                       ar_row_picks);

#endif
