/* What reading and writing HDF5 share. */
#ifndef AR_IO_HDF5_FILE_H
#define AR_IO_HDF5_FILE_H

#include "io/pieces.h"
#include "mpi/context.h"

#include <hdf5.h>

/* An open file, with the handles that close when it does. HDF5's own printing is off meanwhile. */
typedef struct {
    anyrank_context *ctx;
    hid_t file, transfer;
    hid_t held[16];
    int held_count;
    H5E_auto2_t printer;
    void *printer_data;
    ar_text reason; /* why the last transfer failed */
} ar_hdf5;

/* Collective. On failure, `file` is negative; close it either way. */
ar_hdf5 ar_hdf5_open(anyrank_context *, const char *path, bool creating);
/* Collective. False if the file could not be closed whole. */
bool ar_hdf5_close(ar_hdf5 *);

/* Keeps a handle until ar_hdf5_release, which closes those held since `held_count` was `count`. */
hid_t ar_hdf5_hold(ar_hdf5 *, hid_t);
bool ar_hdf5_release(ar_hdf5 *, int count);

/* The innermost reason for the last failed call. */
ar_text ar_hdf5_reason(void);

/* A new handle for the type in memory. Complex numbers get these member names. */
hid_t ar_hdf5_type(anyrank_type, const char *real_name, const char *imaginary_name);
/* Collective. Reads or writes a box, which may be empty. */
bool ar_hdf5_transfer(ar_hdf5 *, hid_t dataset, hid_t type, const ar_box *, void *items,
                      bool writing);

#endif
