/* Three ways to a dataset's items. HDF5 serves one thread at a time, so contiguous data is read
 * past it, and deflated chunks are inflated outside it. All else goes through it. */
#include "io/hdf5/dataset.h"

#include "io/formats/binary.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum { LZF = 32000 };

#ifdef AR_HAVE_LZF
#include <errno.h>
#include <lzf.h>

/* h5py's filter, for reading. Its third parameter is a chunk's size, where that is known. */
static size_t decode_lzf(unsigned flags, size_t count, const unsigned parameters[], size_t bytes,
                         size_t *room, void **chunk) {
    size_t size = count > 2 && parameters[2] ? parameters[2] : *room;
    for (errno = E2BIG; flags & H5Z_FLAG_REVERSE && errno == E2BIG && size && size <= UINT32_MAX;
         size *= 2) {
        void *decoded = H5allocate_memory(size, false);
        errno = 0;
        const size_t length =
            decoded ? lzf_decompress(*chunk, (unsigned)bytes, decoded, (unsigned)size) : 0;
        H5free_memory(length ? *chunk : decoded);
        if (length) return *chunk = decoded, *room = size, length;
    }
    return 0;
}

static void register_lzf(void) {
    H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, LZF, false, true, "lzf", .filter = decode_lzf});
}
#else
static void register_lzf(void) {}
#endif

typedef struct {
    H5E_auto2_t handler;
    void *data;
} error_handler;

static error_handler enter_hdf5(const ar_dataset *d) {
    error_handler before;
    H5Eget_auto2(H5E_DEFAULT, &before.handler, &before.data);
    ar_hdf5_watch(d->h);
    return before;
}

static void leave_hdf5(error_handler before) {
    H5Eset_auto2(H5E_DEFAULT, before.handler, before.data);
}

static void fetch_through_hdf5(ar_stored *s, const ar_stored_box *box, void *out) {
    const ar_dataset *d = s->state;
    hsize_t start[ANYRANK_MAX_AXES], count[ANYRANK_MAX_AXES];
    for (int axis = 0; axis < s->axes; axis++)
        start[axis] = box->start[axis], count[axis] = box->count[axis];
#pragma omp critical(anyrank_hdf5)
    {
        const error_handler before = enter_hdf5(d);
        const hid_t in_file = H5Dget_space(d->id),
                    in_memory = H5Screate_simple(s->axes, count, NULL);
        if (H5Sget_simple_extent_ndims(in_file) > 0)
            H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
        if (H5Dread(d->id, d->item, in_memory, in_file, H5P_DEFAULT, out) < 0)
            ar_refuse_source(d->source, "cannot read %s: %s", d->name, ar_hdf5_reason().text);
        H5Sclose(in_memory);
        H5Sclose(in_file);
        leave_hdf5(before);
    }
}

/* Returns the chunk's stored length, or 0 if it was never written or skipped a filter. */
static int64_t read_chunk(const ar_dataset *d, const ar_stored_box *chunk, void *out,
                          int64_t room) {
    hsize_t start[ANYRANK_MAX_AXES], length = 0;
    haddr_t address = HADDR_UNDEF;
    uint32_t skipped = 0;
    for (int axis = 0; axis < ANYRANK_MAX_AXES; axis++)
        start[axis] = chunk->start[axis];
#pragma omp critical(anyrank_hdf5)
    {
        const error_handler before = enter_hdf5(d);
#if H5_VERSION_GE(1, 14, 4) /* earlier releases go through all chunks to find an address */
        if (H5Dget_chunk_info_by_coord(d->id, start, &skipped, &address, &length) < 0) length = 0;
#else
        if (H5Dget_chunk_storage_size(d->id, start, &length) < 0 || length == 0 ||
            length > (hsize_t)room || H5Dread_chunk(d->id, H5P_DEFAULT, start, &skipped, out) < 0)
            length = 0;
#endif
        leave_hdf5(before);
    }
    if (skipped || length > (hsize_t)room) return 0;
    if (address != HADDR_UNDEF) ar_read_bytes(d->source, out, (int64_t)address, (int64_t)length);
    return (int64_t)length;
}

static inline void interleave(const Bytef *restrict in, Bytef *restrict out, int64_t items,
                              int64_t size) {
    for (int64_t i = 0; i < items; i++)
        for (int64_t byte = 0; byte < size; byte++)
            out[i * size + byte] = in[byte * items + i];
}

/* Undoes HDF5's shuffle. With a constant size the loop vectorises. */
static void unshuffle(const Bytef *in, Bytef *out, int64_t items, int64_t size) {
    switch (size) {
    case 2: interleave(in, out, items, 2); break;
    case 4: interleave(in, out, items, 4); break;
    case 8: interleave(in, out, items, 8); break;
    default: interleave(in, out, items, size);
    }
}

/* Uses both buffers. Returns the one that has the chunk's items, or NULL if HDF5 must read it. */
static const Bytef *decode_chunk(const ar_stored *s, const ar_stored_box *chunk, Bytef *buffers[2],
                                 int64_t room) {
    const ar_dataset *d = s->state;
    const uLong bytes = chunk->items * ar_item_bytes(s);
    uLongf length = read_chunk(d, chunk, buffers[0], room), inflated = bytes;
    if (length == 0 || ar_failed(d->h->device)) return NULL;
    if (d->deflated
            ? uncompress(buffers[1], &inflated, buffers[0], length) != Z_OK || inflated != bytes
            : length != bytes)
        return ar_refuse_source(d->source, "a chunk of %s is damaged", d->name), NULL;
    if (d->shuffled)
        unshuffle(buffers[d->deflated], buffers[!d->deflated], chunk->items, ar_item_bytes(s));
    return buffers[d->deflated != d->shuffled];
}

static void fetch_chunks(ar_stored *s, const ar_stored_box *box, void *out) {
    ar_stored_box chunk = {.items = 1};
    int64_t chunks = 1, first[ANYRANK_MAX_AXES], across[ANYRANK_MAX_AXES];
    for (int axis = 0; axis < s->axes; axis++) {
        chunk.items *= chunk.count[axis] = s->granule[axis];
        first[axis] = box->start[axis] / s->granule[axis];
        chunks *= across[axis] =
            ar_ceil_div(box->start[axis] + box->count[axis], s->granule[axis]) - first[axis];
    }
    const int64_t room = (int64_t)compressBound(chunk.items * ar_item_bytes(s));
    Bytef *scratch = ar_scratch(s->source, 2 * room);
    for (int64_t number = 0; scratch && number < chunks && !ar_failed(&s->source->ctx->device);
         number++) {
        for (int64_t axis = s->axes - 1, rest = number; axis >= 0; rest /= across[axis--])
            chunk.start[axis] = (first[axis] + rest % across[axis]) * s->granule[axis];
        const Bytef *items = decode_chunk(s, &chunk, (Bytef *[]){scratch, scratch + room}, room);
        if (!items) {
            fetch_through_hdf5(s, box, out);
            break;
        }
        ar_copy_overlap(s->axes, ar_item_bytes(s), &chunk, items, box, out);
    }
    free(scratch);
}

static bool refuse_filter(const ar_dataset *d, H5Z_filter_t filter, const char *own_name) {
    static const struct {
        H5Z_filter_t filter;
        const char *name;
    } known[] = {{H5Z_FILTER_SZIP, "szip"}, {305, "lzo"},     {307, "bzip2"},        {LZF, "lzf"},
                 {32001, "blosc"},          {32004, "lz4"},   {32008, "bitshuffle"}, {32013, "zfp"},
                 {32015, "zstd"},           {32026, "blosc2"}};
    const char *name = *own_name ? own_name : "without a name";
    for (int i = 0; i < AR_COUNT(known); i++)
        if (known[i].filter == filter) name = known[i].name;
    return ar_refuse_source(
        d->source,
        "%s is compressed with the filter %s (number %d), for which this HDF5 has no plug-in; "
        "set HDF5_PLUGIN_PATH to a folder that has it, or save the dataset again with gzip",
        d->name, name, filter);
}

/* Returns whether the filters are a shuffle and a deflation, at most. */
static bool read_filters(ar_dataset *d) {
    bool known = true;
    for (int i = 0; i < H5Pget_nfilters(d->creation); i++) {
        char name[64] = "";
        const H5Z_filter_t filter = H5Pget_filter2(d->creation, i, &(unsigned){0}, &(size_t){0},
                                                   NULL, sizeof name, name, NULL);
        if (filter == LZF && H5Zfilter_avail(filter) <= 0) register_lzf();
        if (H5Zfilter_avail(filter) <= 0) refuse_filter(d, filter, name);
        known &= !d->deflated &&
                 (filter == H5Z_FILTER_DEFLATE || (filter == H5Z_FILTER_SHUFFLE && i == 0));
        d->shuffled |= filter == H5Z_FILTER_SHUFFLE;
        d->deflated |= filter == H5Z_FILTER_DEFLATE;
    }
    unsigned options = 0;
    H5Pget_chunk_opts(d->creation, &options);
    return known && !options;
}

bool ar_plan_fetching(ar_dataset *d, ar_stored *s, bool stored_as_fetched) {
    const H5D_layout_t layout = H5Pget_layout(d->creation);
    const bool direct =
        stored_as_fetched && d->in_own_file && H5Pget_external_count(d->creation) == 0;
    s->fetch = fetch_through_hdf5;
    if (layout == H5D_CHUNKED) {
        hsize_t chunk[ANYRANK_MAX_AXES] = {0};
        H5Pget_chunk(d->creation, s->axes, chunk);
        for (int axis = 0; axis < s->axes; axis++)
            s->granule[axis] = (int64_t)chunk[axis];
        if (read_filters(d) && direct) s->fetch = fetch_chunks;
    }
    if (layout != H5D_CONTIGUOUS || !direct || ar_stored_bytes(s) == 0)
        return !ar_failed(d->h->device);
    if (H5Dget_storage_size(d->id) > 0) {
        s->offset = (int64_t)(H5Dget_offset(d->id) & INT64_MAX);
        return ar_store_plainly(s, d->source->file_bytes);
    }
    ar_warn_of_source(d->source, "%s was created but never written, so it is all its fill value",
                      d->name);
    return true;
}
