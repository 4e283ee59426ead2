/* TIFF through libtiff. The axes are time, page, row, column and channel. Time gets one only beside
 * slices, and a single file's only page and a pixel's only channel get none. Each fetch opens the
 * file for itself, so threads decode at once. */
#include "io/core/words.h"
#include "io/formats/binary.h"
#include "io/formats/tiff_metadata.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool claims(const ar_source *source) {
    static const char signatures[][4] = {"II*", "II+", {'M', 'M', 0, '*'}, {'M', 'M', 0, '+'}};
    for (int i = 0; i < AR_COUNT(signatures); i++)
        if (memcmp(source->head, signatures[i], 4) == 0) return true;
    return false;
}

#ifdef AR_HAVE_TIFF
#include <tiffio.h>

enum { TIME, PAGE, ROW, COLUMN, SAMPLE, AXES, MOST_BLOCK_BYTES = INT32_MAX };

/* What all pages of a stack must share. */
typedef struct {
    uint32_t height, width;
    uint16_t samples, bits, format, planes;
} page_kind;

typedef struct {
    page_kind kind;
    uint64_t *directories;
    int64_t pages, capacity;
    ar_tiff_metadata metadata;
    int first_axis;      /* that the array has */
    int64_t first_plane; /* if not 0, the planes follow one another from this byte on */
    double absent;
} stack;

static int on_error(TIFF *tiff, void *source, const char *module, const char *format,
                    va_list values) {
    (void)tiff, (void)module;
    if (errno == EIO) ar_fail_source(source);
    char reason[256];
    vsnprintf(reason, sizeof reason, format, values);
    ar_refuse_source(source, "the TIFF is truncated or damaged: %s", reason);
    return 1;
}

static int on_warning(TIFF *tiff, void *source, const char *module, const char *format,
                      va_list values) {
    (void)tiff, (void)source, (void)module, (void)format, (void)values;
    return 1;
}

static TIFF *open_tiff(ar_source *source, const char *mode) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (options) {
        TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, source);
        TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, NULL);
        TIFFOpenOptionsSetMaxSingleMemAlloc(options, MOST_BLOCK_BYTES);
    }
    errno = 0;
    TIFF *tiff = options ? TIFFOpenExt(source->path, mode, options) : NULL;
    TIFFOpenOptionsFree(options);
    if (!tiff) ar_refuse_source(source, "cannot open it as a TIFF");
    return tiff;
}

static page_kind kind_of_page(TIFF *tiff) {
    page_kind k = {0};
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &k.height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &k.width);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &k.samples);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &k.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &k.format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &k.planes);
    k.planes = k.planes == PLANARCONFIG_SEPARATE ? k.samples : 1;
    return k;
}

/* The shape of the current page's strips or tiles. */
static ar_stored_box block_of(TIFF *tiff, page_kind k) {
    uint32_t height = k.height, width = k.width;
    if (TIFFIsTiled(tiff))
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &height),
            TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &width);
    else if (TIFFGetField(tiff, TIFFTAG_ROWSPERSTRIP, &height))
        height = (uint32_t)ar_min(height, k.height);
    ar_stored_box block = {
        .count = {1, 1, ar_max(height, 1), ar_max(width, 1), k.samples / ar_max(k.planes, 1)}};
    block.items = ar_times(ar_times(block.count[ROW], block.count[COLUMN]), block.count[SAMPLE]);
    return block;
}

/* Spreads samples of 1, 2 or 4 bits to a byte each, in place. Rows start on a byte. */
static void spread_bits(unsigned char *bytes, const ar_stored_box *block, int bits) {
    const int64_t width = block->count[COLUMN] * block->count[SAMPLE],
                  pitch = ar_ceil_div(width * bits, 8);
    for (int64_t row = block->count[ROW] - 1; row >= 0; row--)
        for (int64_t i = width - 1; i >= 0; i--)
            bytes[row * width + i] =
                bytes[row * pitch + i * bits / 8] >> (8 - bits - i * bits % 8) & ((1 << bits) - 1);
}

static bool decode_block(const ar_stored *s, TIFF *tiff, const ar_stored_box *block, void *out) {
    const page_kind k = ((const stack *)s->state)->kind;
    const uint32_t row = (uint32_t)block->start[ROW], column = (uint32_t)block->start[COLUMN];
    const uint16_t plane = (uint16_t)(block->start[SAMPLE] % k.samples);
    const int64_t rows =
        TIFFIsTiled(tiff) ? block->count[ROW] : ar_min(block->count[ROW], k.height - row);
    const tmsize_t bytes =
        rows * ar_ceil_div(block->count[COLUMN] * block->count[SAMPLE] * k.bits, 8);
    const tmsize_t got =
        TIFFIsTiled(tiff)
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, column, row, 0, plane), out, bytes)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, row, plane), out, bytes);
    if (got != bytes)
        return ar_refuse_source(s->source, "page %" PRId64 " is truncated or damaged",
                                block->start[PAGE] + 1);
    if (k.bits < 8) spread_bits(out, block, k.bits);
    return true;
}

/* `corner` is where the page lies in the array. */
static void fetch_page(const ar_stored *s, TIFF *tiff, const int64_t corner[AXES],
                       const ar_stored_box *box, void *out) {
    const page_kind k = ((const stack *)s->state)->kind;
    uint16_t colours = 0, compression = 0;
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &colours),
        TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression);
    if (colours == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG)
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    ar_stored_box block = block_of(tiff, k);
    const int64_t height = block.count[ROW], width = block.count[COLUMN];
    void *decoded = ar_scratch(s->source, ar_times(block.items, ar_item_bytes(s)));
    bool going = decoded != NULL;
    for (int64_t top = box->start[ROW] / height * height;
         going && top < box->start[ROW] + box->count[ROW]; top += height)
        for (int64_t left = box->start[COLUMN] / width * width;
             going && left < box->start[COLUMN] + box->count[COLUMN]; left += width)
            for (int plane = 0; going && plane < k.planes; plane++) {
                memcpy(
                    block.start,
                    (int64_t[AXES]){corner[TIME], corner[PAGE], top, left, corner[SAMPLE] + plane},
                    AXES * sizeof(int64_t));
                if ((going = decode_block(s, tiff, &block, decoded)))
                    ar_copy_overlap(AXES, ar_item_bytes(s), &block, decoded, box, out);
            }
    free(decoded);
}

static void fetch_plane(const ar_stored *s, int64_t plane, const int64_t corner[AXES],
                        const ar_stored_box *box, void *out) {
    const stack *t = s->state;
    const ar_stored_box rows = {{corner[TIME], corner[PAGE], box->start[ROW], 0, corner[SAMPLE]},
                                {1, 1, box->count[ROW], t->kind.width, t->kind.samples},
                                .items = 0};
    const int64_t pitch = (int64_t)t->kind.width * t->kind.samples * ar_item_bytes(s);
    void *bytes = ar_scratch(s->source, rows.count[ROW] * pitch);
    if (bytes && ar_read_bytes(s->source, bytes,
                               t->first_plane + (plane * t->kind.height + rows.start[ROW]) * pitch,
                               rows.count[ROW] * pitch))
        ar_copy_overlap(AXES, ar_item_bytes(s), &rows, bytes, box, out);
    free(bytes);
}

static void fetch(ar_stored *s, const ar_stored_box *given, void *out) {
    const stack *t = s->state;
    const ar_tiff_metadata *m = &t->metadata;
    ar_stored_box box = {.start[SAMPLE] = ar_max(s->source->options.channel - 1, 0),
                         .count = {1, 1, 1, 1, 1}};
    memcpy(box.start + t->first_axis, given->start, s->axes * sizeof(int64_t));
    memcpy(box.count + t->first_axis, given->count, s->axes * sizeof(int64_t));
    const int64_t first = box.start[SAMPLE] / t->kind.samples,
                  channels =
                      ar_ceil_div(box.start[SAMPLE] + box.count[SAMPLE], t->kind.samples) - first;
    TIFF *tiff = open_tiff(s->source, "rmO");
    for (int64_t i = 0; tiff && i < box.count[TIME] * box.count[PAGE] * channels &&
                        !ar_failed(&s->source->ctx->device);
         i++) {
        const int64_t channel = first + i % channels,
                      slice = box.start[PAGE] + i / channels % box.count[PAGE],
                      frame = box.start[TIME] + i / channels / box.count[PAGE];
        const int64_t corner[AXES] = {frame, slice, 0, 0, channel * t->kind.samples};
        const int64_t plane = channel * m->strides[AR_CHANNELS] + slice * m->strides[AR_SLICES] +
                              frame * m->strides[AR_FRAMES],
                      page = m->pages ? m->pages[plane] : plane;
        if (t->first_plane)
            fetch_plane(s, plane, corner, &box, out);
        else if (TIFFSetSubDirectory(tiff, t->directories[page]))
            fetch_page(s, tiff, corner, &box, out);
        else
            ar_refuse_source(s->source, "page %" PRId64 " is truncated or damaged", page + 1);
    }
    if (tiff) TIFFClose(tiff);
}

static bool check_page(const ar_source *source, TIFF *tiff, const stack *t) {
    static const struct {
        uint16_t scheme;
        const char *name;
    } codecs[] = {{33003, "JPEG 2000"}, {33005, "JPEG 2000"}, {34712, "JPEG 2000"},
                  {34933, "PNG"},       {34934, "JPEG XR"},   {50002, "JPEG XL"}};
    const page_kind k = kind_of_page(tiff);
    uint16_t scheme = COMPRESSION_NONE, colours = 0;
    uint32_t depth = 1;
    TIFFGetField(tiff, TIFFTAG_COMPRESSION, &scheme),
        TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &colours);
    TIFFGetField(tiff, TIFFTAG_IMAGEDEPTH, &depth);
    const char *name = TIFFFindCODEC(scheme) ? TIFFFindCODEC(scheme)->name : "unknown";
    for (int i = 0; i < AR_COUNT(codecs); i++)
        if (codecs[i].scheme == scheme) name = codecs[i].name;
    if (!TIFFIsCODECConfigured(scheme))
        return ar_refuse_source(
            source, "this libtiff lacks its codec, %s (number %d); save it with deflate or LZW",
            name, scheme);
    if (depth > 1 || (colours == PHOTOMETRIC_YCBCR && scheme != COMPRESSION_JPEG))
        return ar_refuse_source(source, "it is %s; save it as plain pages of grey or RGB",
                                depth > 1 ? "a volumetric TIFF" : "YCbCr");
    if (memcmp(&k, &t->kind, sizeof k) != 0)
        return ar_refuse_source(
            source,
            "page %" PRId64
            " (%u x %u x %u, %u bits) differs from the first (%u x %u x %u, %u bits); save "
            "one series to a file",
            t->pages + 1, k.height, k.width, k.samples, k.bits, t->kind.height, t->kind.width,
            t->kind.samples, t->kind.bits);
    if (ar_times(block_of(tiff, k).items, ar_max(k.bits / 8, 1)) > MOST_BLOCK_BYTES)
        return ar_refuse_source(source, "its strips or tiles are beyond the limit of 2 GiB");
    return true;
}

/* Thumbnails, overviews and masks are not pages. */
static bool list_pages(ar_source *source, TIFF *tiff, stack *t) {
    do {
        uint32_t role = 0;
        TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &role);
        if (role & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) continue;
        if (t->pages == 0) t->kind = kind_of_page(tiff);
        if (!check_page(source, tiff, t) || !ar_grow(&source->ctx->device, &t->directories,
                                                     &t->capacity, t->pages, sizeof(uint64_t)))
            return false;
        t->directories[t->pages++] = TIFFCurrentDirOffset(tiff);
    } while (TIFFReadDirectory(tiff));
    return !ar_failed(&source->ctx->device) &&
           (t->pages || ar_refuse_source(source, "it has no image at full size")) &&
           TIFFSetSubDirectory(tiff, t->directories[0]);
}

static bool read_type(ar_stored *s, page_kind k) {
    s->parts = k.format == SAMPLEFORMAT_COMPLEXIEEEFP ? 2 : 1;
    const int kind = k.format == SAMPLEFORMAT_UINT ? 'u' : k.format == SAMPLEFORMAT_INT ? 'i' : 'f';
    if (kind == 'u' && k.bits && 8 % k.bits == 0)
        s->code = AR_U8;
    else if (k.bits % 8 == 0 && (kind != 'f' || k.format == SAMPLEFORMAT_IEEEFP || s->parts == 2))
        s->code = ar_code_for((char)kind, k.bits / 8 / s->parts);
    return s->code ||
           ar_refuse_source(s->source,
                            "its samples have %d bits in format %d; save it with 8, 16, 32 or 64",
                            k.bits, k.format);
}

/* A copy of a tag's text, or NULL. libtiff may or may not know GDAL's tags by name. */
static const char *text_of(const ar_source *source, TIFF *tiff, uint32_t tag) {
    const TIFFField *field = TIFFFindField(tiff, tag, TIFF_ANY);
    char *text = NULL;
    uint32_t count = UINT32_MAX;
    if (!field || TIFFFieldDataType(field) != TIFF_ASCII ||
        !(TIFFFieldPassCount(field) ? TIFFGetField(tiff, tag, &count, &text)
                                    : TIFFGetField(tiff, tag, &text)) ||
        !text)
        return NULL;
    const size_t length = strnlen(text, count);
    char *copy = ar_zeroed(&source->ctx->device, AR_HOST, (int64_t)length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

static bool read_metadata(ar_source *source, TIFF *tiff, stack *t) {
    const char *description = text_of(source, tiff, TIFFTAG_IMAGEDESCRIPTION),
               *gdal = text_of(source, tiff, TIFFTAG_GDAL_METADATA);
    ar_tiff_metadata *m = &t->metadata;
    float across = 1, down = 1;
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &across),
        TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &down);
    *m = ar_plain_stack(t->pages);
    if (description && strncmp(description, "ImageJ=", 7) == 0)
        ar_read_imagej(source, description,
                       (double[]){across > 0 ? across : 1, down > 0 ? down : 1}, m);
    else if (description && (strstr(description, "<OME") || strstr(description, ":OME ")))
        ar_read_ome(source, description, t->kind.samples, m);
    if (gdal) ar_read_gdal(source, gdal, t->kind.samples, m);
    if (m->sizes[AR_SLICES] == 1) {
        m->sizes[AR_SLICES] = m->sizes[AR_FRAMES], m->strides[AR_SLICES] = m->strides[AR_FRAMES];
        m->sizes[AR_FRAMES] = 1;
    }
    memcpy(source->sampling.voxel_size, m->voxel_size, sizeof m->voxel_size);
    return !ar_failed(&source->ctx->device);
}

static void read_packing(ar_stored *s, TIFF *tiff, stack *t) {
    const ar_tiff_metadata *m = &t->metadata;
    if (m->scale != 1 || m->offset != 0)
        ar_begin_packing(s), s->packing.scale = m->scale, s->packing.offset = m->offset;
    const char *text = s->parts == 1 ? text_of(s->source, tiff, TIFFTAG_GDAL_NODATA) : NULL;
    char *end;
    if (!text) return;
    t->absent = ar_parse_number(text, &end);
    if (s->code == AR_F32) t->absent = (float)t->absent;
    if (end > text && t->absent == t->absent)
        ar_begin_packing(s), s->packing.missing = &t->absent, s->packing.missing_count = 1;
}

/* ImageJ describes a large stack by its first page alone. The others follow that page's bytes. */
static bool find_planes(ar_source *source, TIFF *tiff, stack *t) {
    const int64_t planes = ar_plane_count(&t->metadata);
    uint16_t scheme = COMPRESSION_NONE;
    TIFFGetField(tiff, TIFFTAG_COMPRESSION, &scheme);
    if (t->pages > 1 || scheme != COMPRESSION_NONE || t->kind.planes > 1 || t->kind.bits < 8 ||
        TIFFIsTiled(tiff))
        return ar_refuse_source(
            source, "the stack is truncated: it has %" PRId64 " of its %" PRId64 " pages", t->pages,
            planes);
    ar_stored whole = source->stored;
    whole.axes = 4;
    memcpy(whole.shape, (int64_t[]){planes, t->kind.height, t->kind.width, t->kind.samples},
           4 * sizeof(int64_t));
    whole.offset = t->first_plane = (int64_t)(TIFFGetStrileOffset(tiff, 0) & INT64_MAX);
    source->stored.swapped = TIFFIsByteSwapped(tiff);
    return ar_store_plainly(&whole, source->file_bytes);
}

static bool describe(ar_source *source, TIFF *tiff, stack *t) {
    ar_stored *s = &source->stored;
    const ar_tiff_metadata *m = &t->metadata;
    if (!list_pages(source, tiff, t) || !read_type(s, t->kind) || !read_metadata(source, tiff, t) ||
        (ar_plane_count(m) > t->pages && !find_planes(source, tiff, t)))
        return false;
    read_packing(s, tiff, t);
    const int64_t channels = m->sizes[AR_CHANNELS] * t->kind.samples,
                  picked = source->options.channel;
    if (picked > channels)
        return ar_refuse_source(source, "there is no channel %" PRId64 "; it has %" PRId64, picked,
                                channels);
    if (!picked && channels > 1 && source->options.vector)
        return ar_refuse_source(source,
                                "it has %" PRId64
                                " channels, which are no axis of a field; pick one with `channel`",
                                channels);
    const int64_t shape[AXES] = {m->sizes[AR_FRAMES], m->sizes[AR_SLICES], t->kind.height,
                                 t->kind.width, channels};
    ar_stored_box block = block_of(tiff, t->kind);
    block.count[SAMPLE] = channels;
    if (t->first_plane) block.count[ROW] = 1;
    t->first_axis = shape[TIME] > 1 ? TIME : shape[PAGE] > 1 || source->one_of_many ? PAGE : ROW;
    s->axes = SAMPLE - t->first_axis + (channels > 1 && !picked);
    memcpy(s->shape, shape + t->first_axis, s->axes * sizeof *shape);
    if (t->first_plane && m->sizes[AR_CHANNELS] == 1 && !picked) {
        s->offset = t->first_plane;
        return ar_store_plainly(s, source->file_bytes);
    }
    memcpy(s->granule, block.count + t->first_axis, s->axes * sizeof *shape);
    s->fetch = fetch, s->state = t;
    return true;
}

static bool open_stack(ar_source *source) {
    stack *t = ar_zeroed(&source->ctx->device, AR_HOST, 1, sizeof *t);
    TIFF *tiff = t ? open_tiff(source, "rm") : NULL;
    const bool opened = tiff && describe(source, tiff, t);
    if (tiff) TIFFClose(tiff);
    return opened || ar_refuse_source(source, "the TIFF is damaged");
}
#else
static bool open_stack(ar_source *source) {
    return ar_refuse_source(
        source, "this build cannot read TIFF; install libtiff 4.5 or later and build again");
}
#endif

const ar_reader ar_tiff_reader = {claims, open_stack, NULL};
