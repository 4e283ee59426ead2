/* Plain bytes, with HDF5 as the converter of number formats; and raw files, which are only that. */
#include "io/binary.h"

#include "io/hdf5_file.h"
#include "io/stored.h"
#include "io/words.h"
#include "mpi/collective.h"

#include <inttypes.h>

enum { WIDEST_ITEM = 32, BYTES_WORTH_A_CALL = 4096, WINDOW_BYTES = 256 << 10 };

typedef struct {
    ar_source *source;
    const ar_binary *layout;
    hid_t part;    /* the stored type of one real number */
    char *scratch; /* for stored items that are wider than the delivered ones */
    char *window;
    int64_t shape[ANYRANK_MAX_AXES]; /* in the file's order of axes */
} reader;

/* Negative if there is no such type. */
static hid_t part_type(const ar_binary *b) {
    const int size = b->kind == 'c' ? b->size / 2 : b->size;
    const bool floating = b->kind == 'f' || b->kind == 'c';
    if (size != 2 && size != 4 && size != 8 &&
        !(floating ? size == sizeof(long double) : size == 1))
        return -1;
    const hid_t type = H5Tcopy(!floating   ? (b->kind == 'i' ? H5T_STD_I64LE : H5T_STD_U64LE)
                               : size > 8  ? H5T_NATIVE_LDOUBLE
                               : size == 8 ? H5T_IEEE_F64LE
                                           : H5T_IEEE_F32LE);
    if (floating && size == 2) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_ebias(type, 15);
    }
    if (!floating || size == 2) H5Tset_size(type, size);
    H5Tset_order(type, b->big_endian ? H5T_ORDER_BE : H5T_ORDER_LE);
    return type;
}

/* The place in the file of a box's item. */
static int64_t offset_of(const reader *r, const ar_box *box, int64_t item) {
    int64_t offset = r->layout->offset, stride = r->layout->size;
    for (int axis = r->layout->axes - 1; axis >= 0; stride *= r->shape[axis--]) {
        offset += (box->start[axis] + item % box->count[axis]) * stride;
        item /= box->count[axis];
    }
    return offset;
}

/* Reads some of a box's items as they are stored, by runs that are contiguous in the file. Runs
 * that lie close together are cut from a window, since a call costs more than their gaps do. */
static void gather(const reader *r, const ar_box *box, ar_range items, char *out) {
    int axis = r->layout->axes - 1;
    int64_t run = box->count[axis];
    while (axis > 0 && box->count[axis] == r->shape[axis])
        run *= box->count[--axis];
    const int64_t size = r->layout->size, end = offset_of(r, box, items.end - 1) + size;
    const int64_t runs = ar_ceil_div(items.end - items.begin, run);
    const bool close_together = run * size <= BYTES_WORTH_A_CALL &&
                                (end - offset_of(r, box, items.begin)) / runs <= BYTES_WORTH_A_CALL;
    ar_range held = {0, 0};
    for (int64_t item = items.begin; item < items.end && !ar_failed(&r->source->ctx->device);) {
        const int64_t count = ar_min(run - item % run, items.end - item);
        const int64_t at = offset_of(r, box, item), bytes = count * size;
        if (close_together && at + bytes > held.end) {
            held = (ar_range){at, ar_min(at + WINDOW_BYTES, end)};
            ar_read_bytes(r->source, r->window, at, held.end - at);
        }
        if (close_together)
            memcpy(out, r->window + (at - held.begin), bytes);
        else
            ar_read_bytes(r->source, out, at, bytes);
        item += count, out += bytes;
    }
}

static void fetch(void *data, const ar_box *box, anyrank_type type, void *out) {
    const reader *r = data;
    const int64_t size = ar_type_bytes(type), parts = r->layout->kind == 'c' ? 2 : 1;
    const bool narrowing = r->layout->size > size;
    const int64_t together = narrowing ? AR_PIECE_BYTES / WIDEST_ITEM : box->items;
    const hid_t wanted = ar_hdf5_type(type == ANYRANK_I64 ? type : ar_precision(type), NULL, NULL);
    for (int64_t done = 0; done < box->items && !ar_failed(&r->source->ctx->device);
         done += together) {
        const int64_t count = ar_min(together, box->items - done);
        char *place = ar_offset(out, done * size), *bytes = narrowing ? r->scratch : place;
        gather(r, box, (ar_range){done, done + count}, bytes);
        H5Tconvert(r->part, wanted, count * parts, bytes, NULL, H5P_DEFAULT);
        if (narrowing) memcpy(place, bytes, count * size);
    }
    H5Tclose(wanted);
}

bool ar_load_binary(ar_source *source, const ar_binary *b, anyrank_array *array) {
    ar_device *device = &source->ctx->device;
    reader r = {.source = source, .layout = b, .part = ar_failed(device) ? -1 : part_type(b)};
    r.scratch = ar_allocate(device, AR_HOST, AR_PIECE_BYTES, 1);
    r.window = ar_allocate(device, AR_HOST, WINDOW_BYTES, 1);
    for (int axis = 0; axis < b->axes; axis++)
        r.shape[axis] = b->shape[b->reversed ? b->axes - 1 - axis : axis];
    const anyrank_type natural = b->kind == 'c'   ? (b->size <= 8 ? ANYRANK_C64 : ANYRANK_C128)
                                 : b->kind == 'f' ? (b->size <= 4 ? ANYRANK_F32 : ANYRANK_F64)
                                                  : ANYRANK_I64;
    ar_stored stored = {.array = {.type = natural, .axes = b->axes},
                        .reversed = b->reversed,
                        .fetch = fetch,
                        .reader = &r};
    memcpy(stored.array.shape, b->shape, sizeof b->shape);
    const int64_t bytes = ar_times(ar_times(b->shape[0], ar_row_items(&stored.array)), b->size);
    if (r.part < 0)
        ar_refuse_source(source, "numbers of kind '%c' cannot have %d bytes", b->kind, b->size);
    if (bytes > source->file_bytes - b->offset)
        ar_refuse_source(source, "the file is truncated: a %s array needs %s, but it holds %s",
                         ar_shape_text(&stored.array).text, ar_bytes_text((double)bytes).text,
                         ar_bytes_text((double)ar_max(source->file_bytes - b->offset, 0)).text);
    const bool loaded = ar_agree(&source->ctx->comm) && ar_load_stored(source, &stored, array);
    if (r.part >= 0) H5Tclose(r.part);
    return loaded;
}

static const struct {
    const char *name;
    char kind;
    int size;
} RAW_TYPES[] = {{"u8", 'u', 1},  {"i8", 'i', 1},  {"u16", 'u', 2}, {"i16", 'i', 2},
                 {"u32", 'u', 4}, {"i32", 'i', 4}, {"i64", 'i', 8}, {"f16", 'f', 2},
                 {"f32", 'f', 4}, {"f64", 'f', 8}, {"c64", 'c', 8}, {"c128", 'c', 16}};

static bool describe_raw(const ar_source *source, ar_binary *b) {
    const size_t length = strcspn(source->detail, ",");
    for (int i = 0; i < AR_COUNT(RAW_TYPES); i++)
        if (strlen(RAW_TYPES[i].name) == length &&
            strncmp(RAW_TYPES[i].name, source->detail, length) == 0)
            *b = (ar_binary){.kind = RAW_TYPES[i].kind, .size = RAW_TYPES[i].size, .shape = {0, 1}};
    if (!b->kind)
        return ar_refuse_source(source,
                                "only HDF5 files have datasets, and '%s' is not a raw type such as "
                                "u8, i16, i32, f32, f64, c64 or c128",
                                source->detail);
    ar_setting settings[] = {{"cols", .counts = &b->shape[1]}, {"offset", .counts = &b->offset}};
    if (!ar_parse_settings(source, source->detail + length, settings, AR_COUNT(settings)))
        return false;
    const int64_t row = ar_times(b->shape[1], b->size), bytes = source->file_bytes - b->offset;
    if (row == 0 || bytes <= 0 || bytes % row)
        return ar_refuse_source(source,
                                "the %" PRId64
                                " bytes after the offset are not whole rows of %" PRId64 " bytes",
                                ar_max(bytes, 0), row);
    b->axes = settings[0].found ? 2 : 1;
    b->shape[0] = bytes / row;
    return true;
}

static bool claims_raw(const ar_source *source) {
    return source->detail != NULL;
}

static bool load_raw(ar_source *source, anyrank_array *array) {
    ar_binary b = {0};
    describe_raw(source, &b);
    return ar_load_binary(source, &b, array);
}

const ar_reader ar_raw_reader = {claims_raw, load_raw};
