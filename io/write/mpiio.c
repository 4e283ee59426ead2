/* Rows through HDF5's collective MPI-IO driver.
 *
 * MPI-IO can wait for ever when a call fails on one rank, and can lose a write without a word. So
 * every rank has opened the file by itself before this, each step has a deadline, and the bytes are
 * read back before the file takes its name. */
#include "io/write/hdf5_writer.h"

#include "io/core/words.h"
#include "mpi/collective.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef H5_HAVE_PARALLEL
const bool AR_HAS_MPIIO = true;

typedef struct {
    ar_output *out;
    ar_hdf5 h;
    double patience;
    hid_t transfer, dataset, type;
    int64_t offset, size;
    bool going;
} writer;

static double patience(void) {
    const char *given = getenv("ANYRANK_IO_DEADLINE");
    const double seconds = given ? ar_parse_number(given, &(char *){NULL}) : 0;
    return seconds > 0 ? fmin(seconds, 1e9) : 300;
}

/* The first rank's deadline comes well before the others', so that the job has one message. */
static void begin_step(const writer *w) {
    char message[sizeof(ar_error)];
    snprintf(message, sizeof message,
             "%s: cannot write: MPI-IO has not answered for %g s; try %s direct, or allow more "
             "seconds in ANYRANK_IO_DEADLINE",
             w->out->path, w->patience, ar_name(&w->out->ctx->device, "io"));
    ar_set_deadline(w->out->ctx, w->patience + (w->out->ctx->comm.rank ? 10 : 0), message,
                    w->out->temporary);
}

/* A rank that knows the cause speaks sooner, in case the others are stuck. */
static bool end_step(writer *w) {
    anyrank_context *ctx = w->out->ctx;
    if (ar_failed(&ctx->device))
        ar_set_deadline(ctx, fmin(w->patience / 2, 20), ctx->device.error.message,
                        w->out->temporary);
    w->going = ar_agree_now(&ctx->comm);
    begin_step(w);
    return w->going;
}

static void write_slab(void *data, const ar_stored_box *box, void *items) {
    writer *w = data;
    if (!w->going) return;
    const int held = w->h.held_count;
    hsize_t start[ANYRANK_MAX_AXES], count[ANYRANK_MAX_AXES];
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        start[axis] = box->start[axis], count[axis] = box->count[axis];
    const hid_t in_file = ar_hdf5_hold(&w->h, H5Dget_space(w->dataset));
    const hid_t in_memory = ar_hdf5_hold(&w->h, H5Screate_simple(1, &(hsize_t){box->items}, NULL));
    if (box->items)
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    else
        H5Sselect_none(in_file);
    ar_check_hdf5(w->out, H5Dwrite(w->dataset, w->type, in_memory, in_file, w->transfer, items));
    ar_expect_bytes(w->out, items, w->offset + box->offset * w->size, box->items * w->size);
    ar_hdf5_release(&w->h, held);
    end_step(w);
}

static void write_dataset(writer *w, const anyrank_dataset *dataset, int64_t offset) {
    const int held = w->h.held_count;
    w->dataset = ar_hdf5_hold(&w->h, H5Dopen2(w->h.file, dataset->name, H5P_DEFAULT));
    ar_check_hdf5(w->out, w->dataset);
    w->type = ar_hdf5_hold(&w->h, ar_hdf5_type(dataset->array->type, "r", "i"));
    w->offset = offset, w->size = ar_type_bytes(dataset->array->type);
    if (end_step(w))
        w->going = ar_for_slabs(w->out->ctx, dataset->array, AR_SLAB_BYTES, write_slab, w);
    ar_hdf5_release(&w->h, held);
}

bool ar_write_collectively(ar_output *out, const int64_t *offsets) {
    anyrank_context *ctx = out->ctx;
    writer w = {out, {.device = &ctx->device, .path = out->path}, patience(), .going = true};
    begin_step(&w);
    const hid_t access = ar_hdf5_begin(&w.h, true);
    MPI_Info hints = MPI_Info_f2c((MPI_Fint)ar_make_hints(ctx->options.io_hints));
    H5Pset_fapl_mpio(
        access, ctx->comm.all == AR_ALONE ? MPI_COMM_SELF : MPI_Comm_f2c((MPI_Fint)ctx->comm.all),
        hints);
    MPI_Info_free(&hints);
    w.transfer = ar_hdf5_hold(&w.h, H5Pcreate(H5P_DATASET_XFER));
    H5Pset_dxpl_mpio(w.transfer, H5FD_MPIO_COLLECTIVE);
    ar_check_hdf5(out, w.h.file = H5Fopen(out->temporary, H5F_ACC_RDWR, access));
    end_step(&w);
    for (int i = 0; w.going && i < out->contents.dataset_count; i++)
        if (offsets[i]) write_dataset(&w, &out->contents.datasets[i], offsets[i]);
    if (!ar_hdf5_close(&w.h)) ar_fail_output(out, "HDF5 could not finish the file");
    end_step(&w);
    ar_cancel_deadline(ctx);
    return w.going;
}
#else
const bool AR_HAS_MPIIO = false;

bool ar_write_collectively(ar_output *out, const int64_t *offsets) {
    (void)offsets;
    return ar_refuse_output(out, "this build's HDF5 has no MPI-IO");
}
#endif
