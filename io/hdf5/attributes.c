/* Attributes, as far as the conventions laid over HDF5 need them. */
#include "io/hdf5/file.h"

#include <stdio.h>
#include <string.h>

bool ar_hdf5_text(ar_hdf5 *h, hid_t object, const char *name, char *text, size_t capacity) {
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

bool ar_hdf5_text_is(ar_hdf5 *h, hid_t object, const char *name, const char *value) {
    char text[64];
    return ar_hdf5_text(h, object, name, text, sizeof text) && strcmp(text, value) == 0;
}

int64_t ar_hdf5_numbers(ar_hdf5 *h, hid_t object, const char *name, double *numbers, int64_t most) {
    if (H5Aexists(object, name) <= 0) return 0;
    const int held = h->held_count;
    const hid_t attribute = ar_hdf5_hold(h, H5Aopen(object, name, H5P_DEFAULT));
    const hssize_t count = H5Sget_simple_extent_npoints(ar_hdf5_hold(h, H5Aget_space(attribute)));
    const bool read =
        count > 0 &&
        (!numbers || (count <= most && H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers) >= 0));
    ar_hdf5_release(h, held);
    return read ? count : 0;
}
