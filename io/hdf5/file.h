/* What reading and writing HDF5 share. Every function here is local.
 * No input is opened through MPI-IO, since Open MPI's turns a failed read into zeros. */
#ifndef AR_IO_HDF5_FILE_H
#define AR_IO_HDF5_FILE_H

#include "io/core/hyperslabs.h"

#include <hdf5.h>

/* An open file, with the handles that close when it does. HDF5's own printing is off meanwhile. */
typedef struct {
    ar_device *device;
    const char *path; /* for messages */
    hid_t file;
    hid_t held[32];
    int held_count;
    H5E_auto2_t printer;
    void *printer_data;
} ar_hdf5;

/* Set `device` and `path` first. On failure, `file` is negative; close it either way. Until then,
 * a read that the system fails is recorded as the machine's error, whichever call made it. */
void ar_hdf5_open(ar_hdf5 *, const char *file);
/* Refuses a file that is open for writing, as ar_hdf5_open does. */
void ar_hdf5_require_finished(ar_device *, const char *file);
/* All of that but the opening. Returns the access properties. Files close in reverse order. */
hid_t ar_hdf5_begin(ar_hdf5 *, bool writing);
/* HDF5 keeps its error handler for each thread, and for all files. This makes it this file's. */
void ar_hdf5_watch(ar_hdf5 *);
/* False if the file could not be closed whole. */
bool ar_hdf5_close(ar_hdf5 *);
/* Records such a failure, since HDF5 1.10 would crash on that file as it shuts down. */
void ar_hdf5_close_input(ar_hdf5 *);

/* Keeps a handle until ar_hdf5_release, which closes those held since `held_count` was `count`. */
hid_t ar_hdf5_hold(ar_hdf5 *, hid_t);
bool ar_hdf5_release(ar_hdf5 *, int count);

/* The innermost reason for the last failed call. */
ar_text ar_hdf5_reason(void);

/* attributes.c. An absent text leaves `text` alone. */
bool ar_hdf5_text(ar_hdf5 *, hid_t object, const char *name, char *text, size_t capacity);
bool ar_hdf5_text_is(ar_hdf5 *, hid_t object, const char *name, const char *value);
/* Returns how many numbers the attribute has, or 0 if that is more than `most`. With `numbers` NULL
 * it only counts. */
int64_t ar_hdf5_numbers(ar_hdf5 *, hid_t object, const char *name, double *numbers, int64_t most);

/* A new handle for the type in memory. Complex numbers get these member names. */
hid_t ar_hdf5_type(anyrank_type, const char *real_name, const char *imaginary_name);

#endif
