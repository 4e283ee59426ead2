/* From named files to one array. Functions are collective, and false when the ranks have agreed on
 * an error. */
#ifndef AR_IO_READING_H
#define AR_IO_READING_H

#include "io/core/parsed.h"
#include "io/core/texts.h"
#include "io/core/tiles.h"
#include "io/names.h"

typedef struct {
    anyrank_context *ctx;
    anyrank_read_options options;
    ar_names names;
    ar_source whole; /* stands for all files in messages; for one file, it is that file */

    anyrank_array *array;
    ar_losses losses;
    ar_checksum *checksums; /* of each file: what this rank found, less what one rank expected */
    ar_sampling sampling;
    ar_row_picks rows;
    int64_t *file_rows;
    char **column_names;
    const anyrank_row_source *row_source;
    ar_text_heap texts;
    int64_t gave[2]; /* whether any file gave numbers, and whether any gave text */
} ar_reading;

/* read.c */
bool ar_read_names(ar_reading *);

/* reading.c */
/* Local. Once a file has been parsed. */
void ar_note_text(ar_reading *, const ar_parsed *);
/* Makes the array as ar_new_input does, and the list of checksums. */
bool ar_make_room(ar_reading *, anyrank_array shape);
/* Local. Once a part of this file has been read. */
void ar_note_checksum(ar_reading *, int64_t file, const ar_stored *, bool has_first_pick);

/* shards.c */
bool ar_read_shards(ar_reading *);

#endif
