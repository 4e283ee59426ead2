/* HDF5 finds a chunk's place only by writing it. This file driver is HDF5's usual one, but for a
 * write that can be held back, so that another rank may make it. */
#include "io/write/hdf5_writer.h"

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

/* HDF5 serves one thread at a time. */
static H5FD_class_t usual;
static int64_t *held_back;

static herr_t write_or_hold_back(H5FD_t *file, H5FD_mem_t kind, hid_t transfer, haddr_t address,
                                 size_t count, const void *bytes) {
    if (!held_back || kind != H5FD_MEM_DRAW)
        return usual.write(file, kind, transfer, address, count, bytes);
    *held_back = (int64_t)address;
    return 0;
}

void ar_use_placing_driver(ar_hdf5_writer *w, hid_t access) {
    H5Pset_fapl_sec2(access);
    H5FD_t *file = H5FDopen(w->out->temporary, H5F_ACC_RDONLY, access, HADDR_UNDEF);
    if (!ar_check_hdf5(w->out, file ? 0 : -1) || !file) return;
    H5FD_class_t placing = usual = *file->cls;
    placing.write = write_or_hold_back;
    H5FDclose(file);
    ar_check_hdf5(w->out, H5Pset_driver(access, ar_hdf5_hold(&w->h, H5FDregister(&placing)), NULL));
}

int64_t ar_place_chunk(ar_hdf5_writer *w, hid_t dataset, const hsize_t *start, int64_t length) {
    int64_t offset = -1;
    if (ar_failed(&w->out->ctx->device)) return offset;
    held_back = &offset;
    const herr_t status = H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, start, length, "");
    held_back = NULL;
    if (!ar_check_hdf5(w->out, status < 0 ? status : offset)) return -1;
    ar_note_place(w, offset, length);
    return offset;
}
