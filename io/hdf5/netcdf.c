/* NetCDF's conventions: packed numbers, the marks of absent ones, and unlimited dimensions. Other
 * HDF5 files use the same attributes. */
#include "io/hdf5/dataset.h"

#include <math.h>
#include <stdlib.h>

/* What NetCDF writes where there is no value and no _FillValue. Bytes have none. */
static const double DEFAULT_FILLS[AR_F64 + 1] = {[AR_I16] = -32767,
                                                 [AR_U16] = 65535,
                                                 [AR_I32] = -2147483647,
                                                 [AR_U32] = 4294967295,
                                                 [AR_I64] = -9223372036854775806.0,
                                                 [AR_U64] = 18446744073709551614.0,
                                                 [AR_F32] = 9.9692099683868690e+36,
                                                 [AR_F64] = 9.9692099683868690e+36};

static bool is_netcdf(const ar_dataset *d) {
    return H5Aexists(d->h->file, "_NCProperties") > 0 ||
           H5Aexists(d->id, "_Netcdf4Coordinates") > 0 || H5Aexists(d->id, "_Netcdf4Dimid") > 0;
}

static int64_t read_numbers(const ar_dataset *d, const char *name, double *numbers, int64_t most) {
    return ar_hdf5_numbers(d->h, d->id, name, numbers, most);
}

/* An attribute's number as the kernel will see a stored one that equals it. */
static double as_stored(const ar_stored *s, bool made_unsigned, double number) {
    if (made_unsigned && number < 0 && isfinite(number))
        return number + ldexp(1, 8 * ar_code_bytes(s->code));
    return s->code == AR_F32 ? (float)number : number;
}

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool read_missing(const ar_dataset *d, ar_stored *s, double default_fill,
                         bool made_unsigned) {
    const int64_t listed = read_numbers(d, "missing_value", NULL, 0);
    double fill = default_fill;
    const bool filled =
        read_numbers(d, "_FillValue", &fill, 1) || (default_fill != 0 && is_netcdf(d));
    if (!listed && !filled) return true;
    double *missing = ar_allocate(d->h->device, AR_HOST, listed + 1, sizeof *missing);
    if (!missing) return false;
    missing[0] = filled ? fill : NAN;
    const int64_t count = 1 + read_numbers(d, "missing_value", missing + 1, listed);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (!isnan(missing[i])) missing[kept++] = as_stored(s, made_unsigned, missing[i]);
    qsort(missing, kept, sizeof *missing, rising);
    if (kept) ar_begin_packing(s), s->packing.missing = missing, s->packing.missing_count = kept;
    return true;
}

static bool is_real_attribute(const ar_dataset *d, const char *name) {
    const int held = d->h->held_count;
    const bool real =
        H5Aexists(d->id, name) > 0 &&
        H5Tget_class(ar_hdf5_hold(
            d->h, H5Aget_type(ar_hdf5_hold(d->h, H5Aopen(d->id, name, H5P_DEFAULT))))) == H5T_FLOAT;
    ar_hdf5_release(d->h, held);
    return real;
}

/* Real limits on packed integers are in the unpacked units. */
static void read_range(const ar_dataset *d, ar_stored *s, bool made_unsigned) {
    double range[2] = {-INFINITY, INFINITY};
    if (read_numbers(d, "valid_range", NULL, 0) == 2)
        read_numbers(d, "valid_range", range, 2);
    else if (read_numbers(d, "valid_min", range, 1) + read_numbers(d, "valid_max", range + 1, 1) ==
             0)
        return;
    ar_begin_packing(s);
    const bool unpacked = ar_code_is_integer(s->code) && s->packing.scale != 1 &&
                          (is_real_attribute(d, "valid_range") ||
                           is_real_attribute(d, "valid_min") || is_real_attribute(d, "valid_max"));
    for (int i = 0; i < 2; i++)
        range[i] = unpacked ? round((range[i] - s->packing.offset) / s->packing.scale)
                            : as_stored(s, made_unsigned, range[i]);
    s->packing.least = fmin(range[0], range[1]), s->packing.most = fmax(range[0], range[1]);
}

typedef struct {
    hobj_ref_t dataset;
    int axis;
} dimension_user;

static int64_t length_along(ar_hdf5 *h, hid_t dataset, int axis) {
    hsize_t shape[H5S_MAX_RANK] = {0};
    H5Sget_simple_extent_dims(ar_hdf5_hold(h, H5Dget_space(dataset)), shape, NULL);
    return axis >= 0 && axis < H5S_MAX_RANK ? (int64_t)(shape[axis] & INT64_MAX) : 0;
}

/* An unlimited dimension is as long as the longest variable that has it. */
static int64_t dimension_length(const ar_dataset *d, hid_t scale) {
    ar_hdf5 *h = d->h;
    int64_t length = length_along(h, scale, 0);
    if (H5Aexists(scale, "REFERENCE_LIST") <= 0) return length;
    const hid_t list = ar_hdf5_hold(h, H5Aopen(scale, "REFERENCE_LIST", H5P_DEFAULT));
    const hid_t type = ar_hdf5_hold(h, H5Tcreate(H5T_COMPOUND, sizeof(dimension_user)));
    H5Tinsert(type, "dataset", offsetof(dimension_user, dataset), H5T_STD_REF_OBJ);
    H5Tinsert(type, "dimension", offsetof(dimension_user, axis), H5T_NATIVE_INT);
    const hssize_t count = H5Sget_simple_extent_npoints(ar_hdf5_hold(h, H5Aget_space(list)));
    dimension_user *users = ar_zeroed(h->device, AR_HOST, count, sizeof *users);
    const bool read = users && H5Aread(list, type, users) >= 0;
    for (hssize_t i = 0; read && i < count; i++) {
        const int held = h->held_count;
        const hid_t user =
            ar_hdf5_hold(h, H5Rdereference2(d->id, H5P_DEFAULT, H5R_OBJECT, &users[i].dataset));
        length = ar_max(length, length_along(h, user, users[i].axis));
        ar_hdf5_release(h, held);
    }
    return length;
}

static void pad_to_dimensions(const ar_dataset *d, ar_stored *s) {
    if (!is_netcdf(d) || read_numbers(d, "DIMENSION_LIST", NULL, 0) != s->axes) return;
    ar_hdf5 *h = d->h;
    const int held = h->held_count;
    hsize_t limits[H5S_MAX_RANK] = {0};
    H5Sget_simple_extent_dims(ar_hdf5_hold(h, H5Dget_space(d->id)), NULL, limits);
    hvl_t scales[ANYRANK_MAX_AXES] = {{0}};
    H5Aread(ar_hdf5_hold(h, H5Aopen(d->id, "DIMENSION_LIST", H5P_DEFAULT)),
            ar_hdf5_hold(h, H5Tvlen_create(H5T_STD_REF_OBJ)), scales);
    memcpy(s->extent, s->shape, sizeof s->extent);
    for (int axis = 0; axis < s->axes; axis++) {
        ar_hdf5_release(h, held);
        if (limits[axis] == H5S_UNLIMITED && scales[axis].len) {
            const hid_t scale =
                ar_hdf5_hold(h, H5Rdereference2(d->id, H5P_DEFAULT, H5R_OBJECT, scales[axis].p));
            s->shape[axis] = ar_max(s->shape[axis], dimension_length(d, scale));
        }
        s->padded |= s->shape[axis] > s->extent[axis];
        H5free_memory(scales[axis].p);
    }
    ar_hdf5_release(h, held);
}

bool ar_apply_conventions(const ar_dataset *d, ar_stored *s) {
    const double default_fill = DEFAULT_FILLS[s->code];
    const int bytes = ar_code_bytes(s->code);
    char word[8] = "";
    ar_hdf5_text(d->h, d->id, "_Unsigned", word, sizeof word);
    const bool made_unsigned = strcasecmp(word, "true") == 0 && s->code == ar_code_for('i', bytes);
    if (made_unsigned) s->code = ar_code_for('u', bytes);
    if (strcasecmp(word, "false") == 0 && s->code == ar_code_for('u', bytes))
        s->code = ar_code_for('i', bytes);
    double scale = 1, offset = -0.0;
    if (read_numbers(d, "scale_factor", &scale, 1) + read_numbers(d, "add_offset", &offset, 1))
        ar_begin_packing(s), s->packing.scale = scale, s->packing.offset = offset;
    read_range(d, s, made_unsigned);
    pad_to_dimensions(d, s);
    return read_missing(d, s, default_fill, made_unsigned);
}
