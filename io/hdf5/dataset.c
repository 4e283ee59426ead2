/* The shape and the type of a dataset. */
#include "io/hdf5/dataset.h"

#include "io/formats/binary.h"

typedef struct {
    ar_code code;  /* AR_NO_CODE if it is not a number */
    bool standard; /* otherwise HDF5 must convert it to that code */
    bool swapped;
} number_type;

static ar_code float_code(hid_t type) {
    static const size_t fields[][3] = {[AR_F16] = {2, 5, 10},
                                       [AR_BF16] = {2, 8, 7},
                                       [AR_F32] = {4, 8, 23},
                                       [AR_F64] = {8, 11, 52}};
    size_t sign, exponent_at, exponent, mantissa_at, mantissa;
    H5Tget_fields(type, &sign, &exponent_at, &exponent, &mantissa_at, &mantissa);
    for (int code = AR_F16; code <= AR_F64; code++)
        if (H5Tget_size(type) == fields[code][0] && exponent == fields[code][1] &&
            mantissa == fields[code][2] && mantissa_at == 0 && exponent_at == mantissa &&
            H5Tget_ebias(type) == (1U << (exponent - 1)) - 1)
            return (ar_code)code;
    return AR_NO_CODE;
}

static number_type number_type_of(hid_t given) {
    const hid_t type = H5Tget_class(given) == H5T_ENUM ? H5Tget_super(given) : H5Tcopy(given);
    const H5T_class_t kind = H5Tget_class(type);
    number_type t = {0};
    if (kind == H5T_FLOAT || kind == H5T_INTEGER || kind == H5T_BITFIELD) {
        const size_t size = H5Tget_size(type);
        const H5T_order_t order = H5Tget_order(type);
        t.code =
            kind == H5T_FLOAT
                ? float_code(type)
                : ar_code_for(kind == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2 ? 'i' : 'u',
                              (int64_t)size);
        t.standard = t.code && H5Tget_precision(type) == 8 * size &&
                     (order == H5T_ORDER_LE || order == H5T_ORDER_BE);
        t.swapped = t.standard && ar_is_swapped(order == H5T_ORDER_BE);
        if (!t.standard) t.code = kind != H5T_FLOAT ? AR_I64 : size <= 4 ? AR_F32 : AR_F64;
    }
    H5Tclose(type);
    return t;
}

static hid_t native_type(ar_code code) {
    return code == AR_I64   ? H5T_NATIVE_INT64
           : code == AR_F32 ? H5T_NATIVE_FLOAT
                            : H5T_NATIVE_DOUBLE;
}

/* Also gives the shape of an array type. */
static number_type element_of(hid_t type, hsize_t shape[H5S_MAX_RANK], int *axes) {
    *axes = H5Tget_class(type) == H5T_ARRAY ? H5Tget_array_dims2(type, shape) : 0;
    const hid_t element = *axes ? H5Tget_super(type) : H5Tcopy(type);
    const number_type t = number_type_of(element);
    H5Tclose(element);
    return t;
}

static bool has_numbers(hid_t type) {
    bool found = element_of(type, (hsize_t[H5S_MAX_RANK]){0}, &(int){0}).code;
    for (int i = 0; !found && H5Tget_class(type) == H5T_COMPOUND && i < H5Tget_nmembers(type);
         i++) {
        const hid_t member = H5Tget_member_type(type, i);
        found = element_of(member, (hsize_t[H5S_MAX_RANK]){0}, &(int){0}).code;
        H5Tclose(member);
    }
    return found;
}

bool ar_holds_numbers(ar_hdf5 *h, hid_t dataset) {
    const int held = h->held_count;
    const bool holds = has_numbers(ar_hdf5_hold(h, H5Dget_type(dataset)));
    ar_hdf5_release(h, held);
    return holds;
}

/* Lists a member's numbers, and returns a new handle for the type in which they are fetched, or -1.
 */
static hid_t add_member(const ar_dataset *d, hid_t member, char *name, int64_t offset,
                        ar_record_type *fields, bool *verbatim) {
    hsize_t shape[H5S_MAX_RANK];
    int axes;
    const number_type t = element_of(member, shape, &axes);
    int64_t items = 1;
    for (int axis = 0; axis < axes; axis++)
        items = ar_times(items, (int64_t)shape[axis]);
    ar_add_field(d->source, fields, (ar_record_field){name, offset, t.code, t.swapped, false},
                 items);
    *verbatim &= t.standard;
    if (!t.code) return -1;
    return t.standard ? H5Tcopy(member)
           : axes     ? H5Tarray_create2(native_type(t.code), axes, shape)
                      : H5Tcopy(native_type(t.code));
}

/* Records are fetched as their numeric members, packed. Returns whether the file has just those. */
static bool describe_records(ar_dataset *d, hid_t type, ar_stored *s, ar_record_type *fields) {
    bool verbatim = true;
    if (H5Tget_class(type) == H5T_ARRAY) {
        d->item = ar_hdf5_hold(d->h, add_member(d, type, "", 0, fields, &verbatim));
        s->record_bytes = (int64_t)H5Tget_size(d->item);
        return verbatim;
    }
    d->item = ar_hdf5_hold(d->h, H5Tcreate(H5T_COMPOUND, 1));
    for (int i = 0; i < H5Tget_nmembers(type) && !ar_failed(d->h->device); i++) {
        char *name = H5Tget_member_name(type, i);
        const hid_t member = H5Tget_member_type(type, i),
                    fetched = add_member(d, member, name, s->record_bytes, fields, &verbatim);
        verbatim &= H5Tget_member_offset(type, i) == (size_t)s->record_bytes;
        if (fetched >= 0) {
            H5Tset_size(d->item, s->record_bytes + H5Tget_size(fetched));
            H5Tinsert(d->item, name, s->record_bytes, fetched);
            s->record_bytes += (int64_t)H5Tget_size(fetched);
            H5Tclose(fetched);
        }
        H5Tclose(member);
        H5free_memory(name);
    }
    return verbatim && H5Tget_size(type) == (size_t)s->record_bytes;
}

static bool describe_shape(const ar_dataset *d, ar_stored *s) {
    const int held = d->h->held_count;
    const hid_t space = ar_hdf5_hold(d->h, H5Dget_space(d->id));
    const int axes = H5Sget_simple_extent_ndims(space);
    hsize_t shape[H5S_MAX_RANK] = {H5Sget_simple_extent_type(space) == H5S_SCALAR};
    H5Sget_simple_extent_dims(space, shape, NULL);
    ar_hdf5_release(d->h, held);
    if (axes > ANYRANK_MAX_AXES)
        return ar_refuse_source(d->source, "%s has %d axes, beyond the limit of %d", d->name, axes,
                                ANYRANK_MAX_AXES);
    s->axes = (int)ar_max(axes, 1);
    for (int axis = 0; axis < s->axes; axis++)
        s->shape[axis] = (int64_t)(shape[axis] & INT64_MAX);
    s->reversed = H5Aexists(d->id, "MATLAB_class") > 0 || ar_head_starts(d->source, 0, "MATLAB");
    if (H5Aexists(d->id, "MATLAB_empty") > 0) s->shape[0] = 0;
    return true;
}

bool ar_describe_dataset(ar_dataset *d, ar_stored *s) {
    *s = (ar_stored){.source = d->source, .parts = 1, .state = d};
    const hid_t type = ar_hdf5_hold(d->h, H5Dget_type(d->id));
    d->creation = ar_hdf5_hold(d->h, H5Dget_create_plist(d->id));
    if (!has_numbers(type)) return ar_refuse_source(d->source, "%s does not hold numbers", d->name);
    if (!describe_shape(d, s) || !ar_require_linked_files(d)) return false;
    const number_type t = number_type_of(type);
    if (t.code) {
        s->code = t.code, s->swapped = t.swapped;
        d->item = t.standard ? type : native_type(t.code);
        return ar_plan_fetching(d, s, t.standard) && ar_apply_conventions(d, s);
    }
    ar_record_type fields = {0};
    const bool verbatim = describe_records(d, type, s, &fields);
    return !ar_failed(d->h->device) && ar_plan_fetching(d, s, verbatim) &&
           ar_store_records(s, fields);
}
