/* HDF5 output. Every call that creates something is made by all ranks with equal arguments. */
#include "io/hdf5_file.h"
#include "io/output.h"
#include "mpi/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

enum { LONGEST_TEXT = 60000, CHUNK_BYTES = 1 << 20, METADATA_BYTES = 1 << 16 };

typedef struct {
    ar_output *out;
    ar_hdf5 h;
    hid_t dataset, type;
} writer;

/* HDF5's own words for a full disk say little. */
static bool fail(const writer *w, const char *reason) {
    const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return ar_fail_output(w->out, full ? strerror(errno) : reason);
}

static bool check(const writer *w, int64_t status) {
    return status >= 0 || fail(w, ar_hdf5_reason().text);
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

static void write_piece(void *data, const ar_box *box, void *items) {
    writer *w = data;
    if (!ar_hdf5_transfer(&w->h, w->dataset, w->type, box, items, true)) fail(w, w->h.reason.text);
}

static bool write_dataset(writer *w, const anyrank_dataset *dataset) {
    const anyrank_array *array = dataset->array;
    const int held = w->h.held_count;
    const ar_pieces chunks =
        ar_cut_rows(array, array->shape[0], CHUNK_BYTES / ar_type_bytes(array->type));
    const ar_box chunk = ar_piece(&chunks, 0);
    hsize_t shape[ANYRANK_MAX_AXES], chunk_shape[ANYRANK_MAX_AXES];
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        shape[axis] = array->shape[axis], chunk_shape[axis] = chunk.count[axis];
    const hid_t creation = ar_hdf5_hold(&w->h, H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(creation, false);
    if (w->out->contents.compression && chunk.items) {
        H5Pset_chunk(creation, array->axes, chunk_shape);
        H5Pset_shuffle(creation);
        H5Pset_deflate(creation, w->out->contents.compression);
    }
    w->type = ar_hdf5_hold(&w->h, ar_hdf5_type(array->type, "r", "i"));
    const hid_t space = ar_hdf5_hold(&w->h, H5Screate_simple(array->axes, shape, NULL));
    w->dataset = ar_hdf5_hold(&w->h, H5Dcreate2(w->h.file, dataset->name, w->type, space,
                                                H5P_DEFAULT, creation, H5P_DEFAULT));
    check(w, w->dataset);
    const bool written = ar_for_pieces(w->out->ctx, array, write_piece, w);
    if (!ar_hdf5_release(&w->h, held)) check(w, -1);
    return written && ar_agree(w->out->ctx);
}

/* A VTKHDF image whose point data are links to the datasets, so nothing is stored twice. */
static void write_image(writer *w) {
    const anyrank_contents *contents = &w->out->contents;
    const anyrank_array *grid = contents->datasets->array;
    int64_t extent[6] = {0};
    double spacing[3] = {1, 1, 1};
    for (int axis = 0; axis < grid->axes && axis < 3; axis++) {
        extent[2 * axis + 1] = grid->shape[grid->axes - 1 - axis] - 1;
        spacing[axis] = contents->spacing[axis];
    }
    const hid_t image =
        ar_hdf5_hold(&w->h, H5Gcreate2(w->h.file, "VTKHDF", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    const hid_t points =
        ar_hdf5_hold(&w->h, H5Gcreate2(image, "PointData", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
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

/* Neither HDF5 nor MPI-IO comes back well from a full disk, so the space is taken beforehand. It is
 * taken twice, as creating the file empties it. */
static bool take_space(const ar_output *out) {
    int64_t bytes = METADATA_BYTES;
    for (int i = 0; i < out->contents.dataset_count && !out->contents.compression; i++) {
        const anyrank_array *array = out->contents.datasets[i].array;
        if (ar_present(array)) bytes += array->shape[0] * ar_row_bytes(array);
    }
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)bytes)
        ar_fail_output(out, strerror(EFBIG));
    if (out->ctx->rank == 0 && fallocate(out->file, FALLOC_FL_KEEP_SIZE, 0, bytes) != 0 &&
        errno != EOPNOTSUPP && errno != ENOSYS)
        ar_fail_output(out, strerror(errno));
    return ar_agree(out->ctx);
}

static bool write_contents(writer *w) {
    const anyrank_contents *contents = &w->out->contents;
    for (int i = 0; i < contents->dataset_count; i++)
        if (ar_present(contents->datasets[i].array) && !write_dataset(w, &contents->datasets[i]))
            return false;
    write_attribute(w, w->h.file, "format_version", H5T_NATIVE_INT, 0,
                    &(int){ANYRANK_FORMAT_VERSION});
    for (int i = 0; i < contents->attribute_count; i++)
        write_text(w, w->h.file, contents->attributes[i].name, contents->attributes[i].text,
                   H5T_CSET_UTF8);
    if (contents->spacing && contents->dataset_count) write_image(w);
    return true;
}

bool ar_write_hdf5(ar_output *out) {
    if (!take_space(out)) return false;
    writer w = {.out = out, .h = ar_hdf5_open(out->ctx, out->temporary, true)};
    check(&w, w.h.file);
    if (take_space(out)) write_contents(&w);
    if (!ar_hdf5_close(&w.h)) fail(&w, "HDF5 could not finish the file");
    return ar_agree(out->ctx);
}
