/* HDF5, and the conventions that NetCDF-4 and MATLAB lay over it. */
#include "io/hdf5_file.h"
#include "io/stored.h"
#include "mpi/collective.h"
#include "runtime/call.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_MISSING = 4 };

typedef struct {
    ar_source *source;
    ar_hdf5 h;
    hid_t dataset;
    char name[1024], listing[1024];
    int candidates;
    char *members[2]; /* of a complex compound: the real part's name, then the imaginary one's */
    double scale, offset, missing[2 * MOST_MISSING];
    int missing_count;
} reader;

static bool claims(const ar_source *source) {
    /* A user block, such as MATLAB's, puts the signature at a power of two from 512. */
    char signature[8] = {0};
    for (int64_t at = 0; at + 8 <= source->file_bytes && at <= 1 << 20; at = ar_max(2 * at, 512))
        if (ar_read_bytes(source, signature, at, 8) &&
            memcmp(signature, "\x89HDF\r\n\x1a\n", 8) == 0)
            return true;
    return false;
}

static bool read_text(ar_hdf5 *h, hid_t object, const char *name, char *text, size_t capacity) {
    if (H5Aexists(object, name) <= 0) return false;
    const int held = h->held_count;
    const hid_t attribute = ar_hdf5_hold(h, H5Aopen(object, name, H5P_DEFAULT));
    const hid_t type = ar_hdf5_hold(h, H5Tcopy(ar_hdf5_hold(h, H5Aget_type(attribute))));
    const bool single = H5Sget_simple_extent_npoints(ar_hdf5_hold(h, H5Aget_space(attribute))) == 1;
    bool read = single && H5Tget_class(type) == H5T_STRING;
    if (read && H5Tis_variable_str(type) > 0) {
        char *stored = NULL;
        read = H5Aread(attribute, type, &stored) >= 0 && stored;
        if (read) snprintf(text, capacity, "%s", stored);
        H5free_memory(stored);
    } else if (read) {
        read = H5Tset_size(type, capacity) >= 0 && H5Tset_strpad(type, H5T_STR_NULLTERM) >= 0 &&
               H5Aread(attribute, type, text) >= 0;
    }
    ar_hdf5_release(h, held);
    return read;
}

static bool text_is(ar_hdf5 *h, hid_t object, const char *name, const char *value) {
    char text[64];
    return read_text(h, object, name, text, sizeof text) && strcmp(text, value) == 0;
}

/* Returns how many numbers the attribute has, or 0 if it has more than `most`. */
static int read_numbers(reader *r, const char *name, double *numbers, int most) {
    if (H5Aexists(r->dataset, name) <= 0) return 0;
    const int held = r->h.held_count;
    const hid_t attribute = ar_hdf5_hold(&r->h, H5Aopen(r->dataset, name, H5P_DEFAULT));
    const hssize_t count =
        H5Sget_simple_extent_npoints(ar_hdf5_hold(&r->h, H5Aget_space(attribute)));
    const bool read =
        count > 0 && count <= most && H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers) >= 0;
    ar_hdf5_release(&r->h, held);
    return read ? (int)count : 0;
}

static anyrank_type real_type_of(hid_t type) {
    const H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_FLOAT) return H5Tget_size(type) <= 4 ? ANYRANK_F32 : ANYRANK_F64;
    return kind == H5T_INTEGER || kind == H5T_ENUM ? ANYRANK_I64 : ANYRANK_NO_TYPE;
}

/* ANYRANK_NO_TYPE if the dataset does not hold numbers. */
static anyrank_type natural_type(ar_hdf5 *h, hid_t dataset) {
    const int held = h->held_count;
    const hid_t type = ar_hdf5_hold(h, H5Dget_type(dataset));
    anyrank_type natural = real_type_of(type);
    if (H5Tget_class(type) == H5T_COMPOUND && H5Tget_nmembers(type) == 2) {
        natural = real_type_of(ar_hdf5_hold(h, H5Tget_member_type(type, 0)));
        const bool alike = natural == real_type_of(ar_hdf5_hold(h, H5Tget_member_type(type, 1)));
        natural = natural && alike ? ar_complex_of(natural) : ANYRANK_NO_TYPE;
    }
    ar_hdf5_release(h, held);
    return text_is(h, dataset, "MATLAB_class", "char") ? ANYRANK_NO_TYPE : natural;
}

/* Coordinates, grid mappings and MATLAB's own groups are not what a user means by "the data". */
static herr_t consider(hid_t root, const char *name, const H5L_info_t *link, void *data) {
    reader *r = data;
    const int held = r->h.held_count;
    const hid_t dataset = link->type == H5L_TYPE_HARD && name[0] != '#'
                              ? ar_hdf5_hold(&r->h, H5Dopen2(root, name, H5P_DEFAULT))
                              : -1;
    if (dataset >= 0 && natural_type(&r->h, dataset) &&
        !text_is(&r->h, dataset, "CLASS", "DIMENSION_SCALE") &&
        H5Aexists(dataset, "grid_mapping_name") <= 0) {
        const size_t used = strlen(r->listing);
        snprintf(r->name, sizeof r->name, "/%s", name);
        snprintf(r->listing + used, sizeof r->listing - used, "%s/%s", r->candidates++ ? ", " : "",
                 name);
    }
    ar_hdf5_release(&r->h, held);
    return 0;
}

static bool open_dataset(reader *r) {
    const ar_source *source = r->source;
    const char *named = source->detail ? source->detail : source->options.usual_dataset;
    r->dataset = named ? ar_hdf5_hold(&r->h, H5Dopen2(r->h.file, named, H5P_DEFAULT)) : -1;
    if (r->dataset >= 0) {
        snprintf(r->name, sizeof r->name, "%s", named);
        return true;
    }
    H5Lvisit(r->h.file, H5_INDEX_NAME, H5_ITER_INC, consider, r);
    if (source->detail)
        return ar_refuse_source(source, "there is no dataset '%s'; the numeric ones are: %s", named,
                                r->candidates ? r->listing : "none");
    if (r->candidates == 0) return ar_refuse_source(source, "the file has no numeric dataset");
    if (r->candidates > 1)
        return ar_refuse_source(source, "name one of its %d datasets, as FILE:DATASET: %s",
                                r->candidates, r->listing);
    r->dataset = ar_hdf5_hold(&r->h, H5Dopen2(r->h.file, r->name, H5P_DEFAULT));
    return true;
}

/* Without an attribute, NetCDF's fill value is the one that the dataset was created with. */
static bool read_packing(reader *r) {
    r->scale = 1;
    const int packed = read_numbers(r, "scale_factor", &r->scale, 1) +
                       read_numbers(r, "add_offset", &r->offset, 1);
    r->missing_count = read_numbers(r, "_FillValue", r->missing, 1);
    const bool declared = r->missing_count > 0;
    const hid_t creation = ar_hdf5_hold(&r->h, H5Dget_create_plist(r->dataset));
    H5D_fill_value_t fill = H5D_FILL_VALUE_UNDEFINED;
    if (!declared && H5Aexists(r->h.file, "_NCProperties") > 0 &&
        H5Pfill_value_defined(creation, &fill) >= 0 && fill == H5D_FILL_VALUE_USER_DEFINED &&
        H5Tget_size(ar_hdf5_hold(&r->h, H5Dget_type(r->dataset))) > 1)
        r->missing_count = H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, r->missing) >= 0;
    r->missing_count +=
        read_numbers(r, "missing_value", r->missing + r->missing_count, MOST_MISSING);
    return packed || r->missing_count;
}

static void name_members(reader *r) {
    const hid_t type = ar_hdf5_hold(&r->h, H5Dget_type(r->dataset));
    char *first = H5Tget_member_name(type, 0), *second = H5Tget_member_name(type, 1);
    const bool swapped = first && second && (first[0] | ' ') == 'i' && (second[0] | ' ') == 'r';
    r->members[swapped] = first;
    r->members[!swapped] = second;
}

static bool describe(reader *r, ar_stored *stored) {
    anyrank_array *array = &stored->array;
    const hid_t space = ar_hdf5_hold(&r->h, H5Dget_space(r->dataset));
    const int axes = H5Sget_simple_extent_ndims(space);
    array->type = natural_type(&r->h, r->dataset);
    if (!array->type || axes < 0)
        return ar_refuse_source(r->source, "%s does not hold numbers", r->name);
    if (axes > ANYRANK_MAX_AXES)
        return ar_refuse_source(r->source, "%s has %d axes, beyond the limit of %d", r->name, axes,
                                ANYRANK_MAX_AXES);
    hsize_t shape[ANYRANK_MAX_AXES] = {H5Sget_simple_extent_type(space) == H5S_SCALAR};
    H5Sget_simple_extent_dims(space, shape, NULL);
    stored->reversed =
        H5Aexists(r->dataset, "MATLAB_class") > 0 || ar_head_starts(r->source, 0, "MATLAB");
    array->axes = (int)ar_max(axes, 1);
    for (int axis = 0; axis < array->axes; axis++)
        array->shape[stored->reversed ? array->axes - 1 - axis : axis] =
            (int64_t)(shape[axis] & INT64_MAX);
    if (H5Aexists(r->dataset, "MATLAB_empty") > 0) array->shape[0] = 0;
    if (ar_is_complex(array->type))
        name_members(r);
    else if (read_packing(r) && array->type == ANYRANK_I64)
        array->type = ANYRANK_F64;
    return true;
}

static void unpack(const reader *r, anyrank_type type, void *items, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double value = ar_get(items, type, i);
        for (int m = 0; m < r->missing_count; m++)
            if (value == (type == ANYRANK_F32 ? (float)r->missing[m] : r->missing[m])) value = NAN;
        ar_set(items, type, i,
               r->scale == 1 && r->offset == 0 ? value : value * r->scale + r->offset);
    }
}

static void fetch(void *data, const ar_box *box, anyrank_type type, void *out) {
    reader *r = data;
    const int held = r->h.held_count;
    hsize_t start[ANYRANK_MAX_AXES], count[ANYRANK_MAX_AXES];
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        start[axis] = box->start[axis], count[axis] = box->count[axis];
    const hid_t in_file = ar_hdf5_hold(&r->h, H5Dget_space(r->dataset));
    const int axes = H5Sget_simple_extent_ndims(in_file);
    if (axes > 0) H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    const hid_t in_memory = ar_hdf5_hold(&r->h, H5Screate_simple(axes > 0 ? axes : 1, count, NULL));
    const hid_t wanted = ar_hdf5_hold(&r->h, ar_hdf5_type(type, r->members[0], r->members[1]));
    if (H5Dread(r->dataset, wanted, in_memory, in_file, H5P_DEFAULT, out) < 0)
        ar_refuse_source(r->source, "cannot read %s: %s", r->name, ar_hdf5_reason().text);
    ar_hdf5_release(&r->h, held);
    if (ar_is_real(type) && (r->missing_count || r->scale != 1 || r->offset != 0))
        unpack(r, type, out, box->items);
}

static bool close_input(anyrank_context *ctx, ar_hdf5 *h) {
    if (!ar_hdf5_close(h)) ar_fail(&ctx->device, "%s: cannot close: %s", h->path, strerror(errno));
    return ar_agree(&ctx->comm);
}

static bool load(ar_source *source, anyrank_array *array) {
    reader r = {.source = source, .h = {.device = &source->ctx->device, .path = source->path}};
    ar_hdf5_open(&r.h, source->path, false);
    ar_stored stored = {.fetch = fetch, .reader = &r};
    if (r.h.file < 0)
        ar_refuse_source(source, "cannot open as HDF5: %s", ar_hdf5_reason().text);
    else if (open_dataset(&r))
        describe(&r, &stored);
    const bool loaded = ar_agree(&source->ctx->comm) && ar_load_stored(source, &stored, array);
    H5free_memory(r.members[0]);
    H5free_memory(r.members[1]);
    return close_input(source->ctx, &r.h) && loaded;
}

const ar_reader ar_hdf5_reader = {claims, load};

bool ar_read_attribute(anyrank_context *ctx, const char *path, const char *name, bool required,
                       char *text, size_t capacity) {
    if (access(path, R_OK) != 0)
        ar_refuse(&ctx->device, "%s: cannot open: %s", path, strerror(errno));
    ar_hdf5 h = {.device = &ctx->device, .path = path};
    ar_hdf5_open(&h, path, false);
    if (h.file < 0)
        ar_refuse(&ctx->device, "%s: cannot open as HDF5: %s", path, ar_hdf5_reason().text);
    else if (!read_text(&h, h.file, name, text, capacity) && required)
        ar_refuse(&ctx->device, "%s: there is no text attribute '%s'", path, name);
    return close_input(ctx, &h);
}

anyrank_status anyrank_read_attribute(anyrank_context *ctx, const char *path, const char *name,
                                      char *text, size_t capacity) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_READ);
    if (!path || !name || !text || !capacity)
        ar_refuse(&ctx->device, "path, name and text must not be NULL, nor capacity 0");
    if (ar_agree(&ctx->comm) && path && name && text)
        ar_read_attribute(ctx, path, name, true, text, capacity);
    return ar_leave(ctx, scope);
}
