/* Reads rows of stored arrays with all of a rank's threads. */
#ifndef AR_IO_TILES_H
#define AR_IO_TILES_H

#include "io/core/selection.h"

/* Some rows of one file, and where the first of them goes. */
typedef struct {
    ar_view view;
    ar_row_picks rows;
    void *out;
} ar_file_part;

/* Local. The parts' rows become `type`, in AR_BACKEND or AR_HOST memory. `losses` only grows. */
void ar_read_parts(anyrank_context *, const ar_file_part *, int count, anyrank_type, ar_space,
                   ar_losses *losses);

/* Local. A run of an array's rows in new host memory, or NULL. */
void *ar_read_to_host(ar_view, ar_range rows, anyrank_type);

#endif
