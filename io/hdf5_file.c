#include "io/hdf5_file.h"

#include <stdio.h>
#include <string.h>

const char *anyrank_hdf5_version(void) {
    return &H5_VERS_INFO[sizeof "HDF5 library version:"];
}

ar_hdf5 ar_hdf5_open(anyrank_context *ctx, const char *path, bool creating) {
    ar_hdf5 h = {.ctx = ctx};
    H5Eget_auto2(H5E_DEFAULT, &h.printer, &h.printer_data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    const hid_t access = ar_hdf5_hold(&h, H5Pcreate(H5P_FILE_ACCESS));
    h.transfer = ar_hdf5_hold(&h, H5Pcreate(H5P_DATASET_XFER));
    if (ctx->ranks > 1) {
        H5Pset_fapl_mpio(access, ctx->comm, MPI_INFO_NULL);
        H5Pset_dxpl_mpio(h.transfer, H5FD_MPIO_COLLECTIVE);
        /* Each rank reads a long run of its own, which passing through aggregators only slows. */
        if (!creating) H5Pset_dxpl_mpio_collective_opt(h.transfer, H5FD_MPIO_INDIVIDUAL_IO);
    }
    /* Pieces need not line up with chunks, so a chunk must last until the next piece. */
    H5Pset_cache(access, 0, 10007, 4L * AR_PIECE_BYTES, 1);
    h.file = creating ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                      : H5Fopen(path, H5F_ACC_RDONLY, access);
    return h;
}

bool ar_hdf5_close(ar_hdf5 *h) {
    const bool released = ar_hdf5_release(h, 0), closed = h->file < 0 || H5Fclose(h->file) >= 0;
    H5Eset_auto2(H5E_DEFAULT, h->printer, h->printer_data);
    return released && closed;
}

hid_t ar_hdf5_hold(ar_hdf5 *h, hid_t handle) {
    if (handle >= 0 && h->held_count < AR_COUNT(h->held)) h->held[h->held_count++] = handle;
    return handle;
}

bool ar_hdf5_release(ar_hdf5 *h, int count) {
    bool released = true;
    while (h->held_count > count)
        released &= H5Idec_ref(h->held[--h->held_count]) >= 0;
    return released;
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *reason) {
    if (depth == 0 && error->desc)
        snprintf(reason, sizeof(ar_text), "%.*s", (int)strcspn(error->desc, "\n"), error->desc);
    return 0;
}

ar_text ar_hdf5_reason(void) {
    ar_text reason = {"HDF5 gave no reason"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, reason.text);
    return reason;
}

hid_t ar_hdf5_type(anyrank_type type, const char *real_name, const char *imaginary_name) {
    if (type >= ANYRANK_I32)
        return H5Tcopy(type == ANYRANK_I32 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64);
    const hid_t part = ar_precision(type) == ANYRANK_F32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    if (!ar_is_complex(type)) return H5Tcopy(part);
    const hid_t pair = H5Tcreate(H5T_COMPOUND, ar_type_bytes(type));
    H5Tinsert(pair, real_name, 0, part);
    H5Tinsert(pair, imaginary_name, ar_type_bytes(type) / 2, part);
    return pair;
}

bool ar_hdf5_transfer(ar_hdf5 *h, hid_t dataset, hid_t type, const ar_box *box, void *items,
                      bool writing) {
    const int held = h->held_count;
    const hid_t in_file = ar_hdf5_hold(h, H5Dget_space(dataset));
    const int axes = H5Sget_simple_extent_ndims(in_file);
    hsize_t start[ANYRANK_MAX_AXES], count[ANYRANK_MAX_AXES];
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        start[axis] = box->start[axis], count[axis] = box->items ? box->count[axis] : 1;
    const hid_t in_memory = ar_hdf5_hold(h, H5Screate_simple(axes > 0 ? axes : 1, count, NULL));
    if (box->items == 0) {
        H5Sselect_none(in_file);
        H5Sselect_none(in_memory);
    } else if (axes > 0) {
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    }
    const herr_t status = writing ? H5Dwrite(dataset, type, in_memory, in_file, h->transfer, items)
                                  : H5Dread(dataset, type, in_memory, in_file, h->transfer, items);
    if (status < 0) h->reason = ar_hdf5_reason();
    ar_hdf5_release(h, held);
    return status >= 0;
}
