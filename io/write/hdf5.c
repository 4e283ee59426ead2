/* HDF5 output. The first rank lays out the file, with room for every dataset, and closes it. Then
 * all ranks write their rows at once, by their own writes or through MPI-IO. */
#include "io/write/hdf5_writer.h"

#include "mpi/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_TEXT = 60000, METADATA_BYTES = 1 << 16 };

typedef ar_hdf5_writer writer;

static bool check(const writer *w, int64_t status) {
    return ar_check_hdf5(w->out, status);
}

/* With `count` 0 the attribute is a scalar. */
static void write_attribute(writer *w, hid_t object, const char *name, hid_t type, hsize_t count,
                            const void *values) {
    const int held = w->h.held_count;
    const hid_t space =
        ar_hdf5_hold(&w->h, count ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR));
    const hid_t attribute =
        ar_hdf5_hold(&w->h, H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    if (check(w, attribute)) check(w, H5Awrite(attribute, type, values));
    ar_hdf5_release(&w->h, held);
}

static void write_text(writer *w, hid_t object, const char *name, const char *text,
                       H5T_cset_t encoding) {
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, ar_max((int64_t)strnlen(text, LONGEST_TEXT), 1));
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, encoding);
    write_attribute(w, object, name, type, 0, text);
    H5Tclose(type);
}

static hid_t create_dataset(writer *w, const anyrank_dataset *dataset, bool chunked) {
    const anyrank_array *array = dataset->array;
    const ar_hyperslabs chunks =
        ar_cut_rows(array, array->shape[0], AR_CHUNK_BYTES / ar_type_bytes(array->type));
    const ar_stored_box chunk = ar_hyperslab(&chunks, 0);
    hsize_t shape[ANYRANK_MAX_AXES], chunk_shape[ANYRANK_MAX_AXES];
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        shape[axis] = array->shape[axis], chunk_shape[axis] = chunk.count[axis];
    const hid_t creation = ar_hdf5_hold(&w->h, H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(creation, false);
    if (chunked) {
        H5Pset_chunk(creation, array->axes, chunk_shape);
        H5Pset_shuffle(creation);
        H5Pset_deflate(creation, w->out->contents.compression);
    } else {
        H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    }
    const hid_t type = ar_hdf5_hold(&w->h, ar_hdf5_type(array->type, "r", "i"));
    const hid_t space = ar_hdf5_hold(&w->h, H5Screate_simple(array->axes, shape, NULL));
    const hid_t made = ar_hdf5_hold(&w->h, H5Dcreate2(w->h.file, dataset->name, type, space,
                                                      H5P_DEFAULT, creation, H5P_DEFAULT));
    check(w, made);
    return made;
}

/* A compressed dataset is filled at once, since only HDF5 can say where its chunks go. */
static bool add_dataset(writer *w, int number) {
    const anyrank_dataset *dataset = &w->out->contents.datasets[number];
    const bool empty = dataset->array->shape[0] == 0 || ar_row_items(dataset->array) == 0;
    const bool chunked = w->out->contents.compression && !empty,
               leads = w->out->ctx->comm.rank == 0;
    const int held = w->h.held_count;
    const hid_t made = leads ? create_dataset(w, dataset, chunked) : -1;
    if (made >= 0 && !chunked && !empty &&
        check(w, w->offsets[number] = (int64_t)H5Dget_offset(made)))
        ar_note_place(w, w->offsets[number],
                      dataset->array->shape[0] * ar_row_bytes(dataset->array));
    const bool added = !chunked || ar_write_chunks(w, dataset->array, made);
    if (!ar_hdf5_release(&w->h, held)) check(w, -1);
    return added;
}

/* A VTKHDF image whose point or cell data are links to the datasets, so nothing is stored twice. */
static void write_image(writer *w) {
    const anyrank_contents *contents = &w->out->contents;
    const anyrank_array *grid = contents->datasets->array;
    int64_t extent[6] = {0};
    double spacing[3] = {1, 1, 1};
    for (int axis = 0; axis < grid->axes && axis < 3; axis++) {
        extent[2 * axis + 1] = grid->shape[grid->axes - 1 - axis] - !contents->of_cells;
        spacing[axis] = contents->spacing[axis];
    }
    const hid_t image =
        ar_hdf5_hold(&w->h, H5Gcreate2(w->h.file, "VTKHDF", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    const hid_t points =
        ar_hdf5_hold(&w->h, H5Gcreate2(image, contents->of_cells ? "CellData" : "PointData",
                                       H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    if (!check(w, points)) return;
    write_attribute(w, image, "Version", H5T_NATIVE_INT64, 2, (int64_t[]){1, 0});
    write_text(w, image, "Type", "ImageData", H5T_CSET_ASCII);
    write_attribute(w, image, "WholeExtent", H5T_NATIVE_INT64, 6, extent);
    write_attribute(w, image, "Origin", H5T_NATIVE_DOUBLE, 3, (double[3]){0});
    write_attribute(w, image, "Spacing", H5T_NATIVE_DOUBLE, 3, spacing);
    write_attribute(w, image, "Direction", H5T_NATIVE_DOUBLE, 9,
                    (double[]){1, 0, 0, 0, 1, 0, 0, 0, 1});
    write_text(w, points, "Scalars", contents->datasets->name, H5T_CSET_ASCII);
    for (const anyrank_dataset *d = contents->datasets;
         d < contents->datasets + contents->dataset_count; d++)
        if (ar_present(d->array) && d->array->replicated == grid->replicated &&
            d->array->axes >= grid->axes &&
            memcmp(d->array->shape, grid->shape, grid->axes * sizeof *grid->shape) == 0)
            check(w, H5Lcreate_hard(w->h.file, d->name, points, d->name, H5P_DEFAULT, H5P_DEFAULT));
}

static void add_list(writer *w, const anyrank_text_list *list) {
    const int held = w->h.held_count;
    const hid_t type = ar_hdf5_hold(&w->h, H5Tcopy(H5T_C_S1));
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    const hid_t creation = ar_hdf5_hold(&w->h, H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(creation, false);
    const hid_t space = ar_hdf5_hold(&w->h, H5Screate_simple(1, &(hsize_t){list->count}, NULL));
    const hid_t made = ar_hdf5_hold(
        &w->h, H5Dcreate2(w->h.file, list->name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    if (check(w, made) && list->count)
        check(w, H5Dwrite(made, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, list->texts));
    if (!ar_hdf5_release(&w->h, held)) check(w, -1);
}

static void add_attributes(writer *w) {
    const anyrank_contents *contents = &w->out->contents;
    write_attribute(w, w->h.file, "format_version", H5T_NATIVE_INT, 0,
                    &(int){ANYRANK_FORMAT_VERSION});
    for (int i = 0; i < contents->attribute_count; i++)
        write_text(w, w->h.file, contents->attributes[i].name, contents->attributes[i].text,
                   H5T_CSET_UTF8);
    if (contents->voxel_size)
        write_attribute(w, w->h.file, "voxel_size", H5T_NATIVE_DOUBLE, 3, contents->voxel_size);
    if (contents->spacing && contents->dataset_count) write_image(w);
}

/* HDF5 1.10 does not come back well from a full disk, so the space is taken before it writes.
 * File systems that cannot do that say so in many ways. */
static void create_file(writer *w) {
    const ar_output *out = w->out;
    int64_t bytes = METADATA_BYTES;
    for (int i = 0; i < out->contents.dataset_count && !out->contents.compression; i++) {
        const anyrank_array *array = out->contents.datasets[i].array;
        if (ar_present(array)) bytes += array->shape[0] * ar_row_bytes(array);
    }
    const hid_t access = ar_hdf5_begin(&w->h, true);
    if (out->contents.compression) ar_use_placing_driver(w, access);
    w->h.file = H5Fcreate(out->temporary, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    /* Other ranks write their chunks meanwhile, so HDF5 must write in the same mode as they do. */
    void *descriptor;
    if (w->h.file >= 0 && out->contents.compression &&
        check(w, H5Fget_vfd_handle(w->h.file, access, &descriptor)))
        dup3(out->file, *(int *)descriptor, O_CLOEXEC);
    if (check(w, w->h.file) && fallocate(out->file, FALLOC_FL_KEEP_SIZE, 0, bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO))
        ar_fail_output(out, strerror(errno));
}

static bool lay_out(writer *w) {
    const anyrank_contents *contents = &w->out->contents;
    const bool leads = w->out->ctx->comm.rank == 0;
    if (leads) create_file(w);
    bool going = ar_agree_now(&w->out->ctx->comm);
    for (int i = 0; going && i < contents->dataset_count; i++)
        going = !ar_present(contents->datasets[i].array) || add_dataset(w, i);
    for (int i = 0; leads && going && i < contents->list_count; i++)
        add_list(w, &contents->lists[i]);
    if (leads && going) add_attributes(w);
    errno = 0;
    if (leads && !ar_hdf5_close(&w->h))
        ar_fail_output(w->out, errno ? strerror(errno) : "HDF5 could not finish the file");
    return ar_agree_now(&w->out->ctx->comm);
}

/* HDF5's own bytes lie between the datasets, and no rank may disturb them. */
static void expect_metadata(const writer *w) {
    ar_output *out = w->out;
    int64_t at = 0;
    if (w->places) qsort(w->places, w->place_count, sizeof *w->places, ar_compare_integers);
    for (int64_t i = 0; w->places && i < w->place_count; at = w->places[i++].end)
        ar_expect_unchanged(out, at, w->places[i].begin - at);
    ar_expect_unchanged(out, at, lseek(out->file, 0, SEEK_END) - at);
}

bool ar_write_hdf5(ar_output *out) {
    ar_device *device = &out->ctx->device;
    const int count = out->contents.dataset_count;
    writer w = {out,
                {.device = device, .path = out->path},
                .offsets = ar_zeroed(device, AR_HOST, count, sizeof *w.offsets)};
    if (!lay_out(&w)) return false;
    if (out->ctx->comm.rank == 0) expect_metadata(&w);
    if (!ar_agree_now(&out->ctx->comm)) return false;
    ar_broadcast(&out->ctx->comm, w.offsets, count * (int64_t)sizeof *w.offsets, 0);
    if (out->collective) return ar_write_collectively(out, w.offsets);
    for (int i = 0; i < count; i++)
        if (w.offsets[i] && !ar_write_rows(out, out->contents.datasets[i].array, w.offsets[i]))
            return false;
    return true;
}
