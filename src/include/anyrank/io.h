/* Reading and writing in parallel. Include anyrank.h, not this file. */
#ifndef ANYRANK_IO_H
#define ANYRANK_IO_H

#include "anyrank/context.h"

/* Stored in every HDF5 output as the root attribute `format_version`. */
#define ANYRANK_FORMAT_VERSION 1

/* As a `usual_dataset`: whichever is the main one, in a result that anyrank wrote. */
#define ANYRANK_MAIN_DATASET ""

typedef struct {
    size_t size;
    anyrank_type precision; /* ANYRANK_F32, ANYRANK_F64, or ANYRANK_NO_TYPE for the input's own */
    bool keep_integers;     /* give integer data as ANYRANK_I64 rather than as reals */
    bool keep_sparse;       /* give a sparse matrix in CSR form rather than as a dense array */
    bool vector;            /* for a signal or a field: a single row or column gets one axis */
    const char *usual_dataset; /* taken if the file has it and no dataset is named */
    const char *rows;          /* "A:B[:STEP]", as in Python; ":" also keeps those in doubt */
    const char *columns;       /* "1-4,7,name", from 1 */
    const char *exclude;
    anyrank_switch header; /* whether a table's first line holds names */
    int64_t channel;       /* of a sound or an image, from 1. 0 takes all, but for a `vector` */

    const char *thousands; /* the mark that groups a table's digits, as in 1,200 */
    bool keep_missing;     /* give a table's empty, NA, N/A and null cells as NaN */
    bool complex_pairs;    /* records of two numbers are complex, whatever their names */

    /* If the columns have names, take just these, in this order; up to a NULL. May be NULL. */
    const char *const *names;
    /* If not 0, a share that is not well within these bytes, or a GPU's, may stay in its files. The
     * array then has no data, and the info has a `row_source`. INT64_MAX leaves only the GPU's
     * limit. */
    int64_t memory_limit;
    bool keep_narrow; /* give f16, bf16, u8 and i8 numbers as they are */
    /* Give the one picked column of a text table as ANYRANK_U8: a row of UTF-8 for each cell,
     * padded with zeros. */
    bool keep_text;
    bool line_numbers; /* with `keep_text`: give the number of each cell's line as its text */
    /* With `keep_text`: pad nothing. The array is on the host, and `row_starts` says where each
     * cell starts. With `keep_integers` too, unsigned integers that no int64 holds come as such
     * text. */
    bool ragged;
    bool skip_ids; /* leave out columns such as `id` that number the rows, unless they are picked */
    bool header_if_in_doubt; /* a first line that may be a header or data is a header */
    bool all_channels;       /* of a sound, even for a `vector` */
} anyrank_read_options;

#define ANYRANK_READ_OPTIONS                                                                       \
    { .size = sizeof(anyrank_read_options) }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_read_options_init(anyrank_read_options *options, size_t size);

typedef struct {
    size_t size;
    double sample_rate; /* 0 where the file has none */

    double center_frequency; /* of a radio recording, or 0 */
    /* The lists last until the next read that is given such a struct. */
    int64_t file_count;                   /* 0 for a single file that was named plainly */
    const char *const *files;             /* in the order in which they were joined */
    const int64_t *file_rows;             /* the rows taken from each */
    const char *const *column_names;      /* one for each column of the array, or NULL */
    const anyrank_row_source *row_source; /* NULL unless the rows were left in their files */
    int64_t first_row, row_step; /* row i of the array is row first_row + i row_step of the input */
    /* An image's, along x, y and z, in one unit. All 0 where the file has none, and NaN where what
     * it says cannot be used. */
    double voxel_size[3];
} anyrank_source_info;

typedef struct {
    const char *name;
    const anyrank_array *array; /* an absent one is skipped */
} anyrank_dataset;

typedef struct {
    const char *name, *text;
} anyrank_attribute;

/* A dataset of texts. Only the first rank's count. */
typedef struct {
    const char *name;
    const char *const *texts;
    int64_t count;
} anyrank_text_list;

typedef struct {
    size_t size;
    const anyrank_dataset *datasets;
    int dataset_count;
    const anyrank_attribute *attributes; /* of the root; each text is cut at 60,000 bytes */
    int attribute_count;
    int compression; /* deflate level; 0 for none */
    /* If set, the first dataset is a grid with these spacings (x, y, z), and ParaView can open the
     * file, showing every dataset that starts with the grid's shape. */
    const double *spacing;

    const anyrank_text_list *lists; /* HDF5 only */
    int list_count;

    /* CSV only: the names of all columns, for a first line. With them the datasets, which must be
     * split alike, stand side by side, after each row's number if the file is `numbered`. */
    const char *const *header;
    bool numbered;

    bool of_cells;            /* with `spacing`: the grid's values belong to cells, not to nodes */
    const double *voxel_size; /* HDF5 only: stored for anyrank_source_info, if it is not NULL */
} anyrank_contents;

/* Collective. Reads "FILE", "FILE:DATASET", a pattern, "@LIST" or "gen:..." into the back end's
 * memory, split evenly by rows. `options` and `info` may be NULL. Release the array with
 * anyrank_free. */
anyrank_status anyrank_read(anyrank_context *context, const char *source,
                            const anyrank_read_options *options, anyrank_array *array,
                            anyrank_source_info *info);

/* Collective. As anyrank_read, joining the rows of several sources in order. */
anyrank_status anyrank_read_files(anyrank_context *context, const char *const *sources,
                                  int source_count, const anyrank_read_options *options,
                                  anyrank_array *array, anyrank_source_info *info);

/* Collective. Gives the columns of a dense table that `wanted` names, in that order, as the option
 * `names` does for a file. Both lists end with NULL. Release the result with anyrank_free, unless
 * it has the table's own data. */
anyrank_status anyrank_pick_columns(anyrank_context *context, const anyrank_array *table,
                                    const char *name, const char *const *column_names,
                                    const char *const *wanted, anyrank_array *picked);

/* Collective. Reads a text attribute of an HDF5 file's root. */
anyrank_status anyrank_read_attribute(anyrank_context *context, const char *path, const char *name,
                                      char *text, size_t capacity);

/* Collective. Refuses a path that cannot be written, that the `sources` draw on, or whose ending is
 * that of another format. */
anyrank_status anyrank_check_output(anyrank_context *context, const char *path,
                                    const char *const *sources, int source_count);

/* Collective. The same for several paths, which must also lead to different files. */
anyrank_status anyrank_check_outputs(anyrank_context *context, const char *const *paths, int count,
                                     const char *const *sources, int source_count);

/* Collective. Writes beside `path` and renames when whole, so an earlier file survives any
 * failure. The format is HDF5 unless the path ends in .npy or .csv, which hold one dataset.
 * After the disk has failed it, HDF5 1.10 may crash as it shuts down. */
anyrank_status anyrank_write(anyrank_context *context, const char *path,
                             const anyrank_contents *contents);

/* Collective. Writes several files, which replace earlier ones only when all are whole. */
anyrank_status anyrank_write_files(anyrank_context *context, const char *const *paths,
                                   const anyrank_contents *contents, int count);

/* Local. "1.14.6" or the like. */
const char *anyrank_hdf5_version(void);

#endif
