#include "io/formats/tiff_metadata.h"

#include "io/core/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef struct {
    char text[32];
} unit;

/* In metres, or NaN. */
static double length_of(unit u) {
    static const struct {
        const char *names;
        double metres;
    } units[] = {{" pm ", 1e-12},
                 {" \xc3\x85 \xe2\x84\xab \\u00C5 angstrom ", 1e-10},
                 {" nm nanometer ", 1e-9},
                 {" um \xc2\xb5m \xce\xbcm \xb5m \\u00B5m micron microns micrometer ", 1e-6},
                 {" mm millimeter ", 1e-3},
                 {" cm ", 1e-2},
                 {" in inch ", 0.0254},
                 {" m meter ", 1}};
    char word[sizeof u.text + 2];
    snprintf(word, sizeof word, " %s ", u.text);
    for (int i = 0; i < AR_COUNT(units); i++)
        if (strstr(units[i].names, word)) return units[i].metres;
    return NAN;
}

static void set_voxel_size(ar_tiff_metadata *m, const double sizes[3], const unit units[3]) {
    for (int axis = 0; axis < 3; axis++) {
        const bool same = strcmp(units[axis].text, units[0].text) == 0;
        const double size = sizes[axis] * (same ? 1 : length_of(units[axis]) / length_of(units[0]));
        m->voxel_size[axis] = size > 0 && isfinite(size) ? size : NAN;
    }
}

/* Libraries call the first axis of any plain stack its channels, unless they are told otherwise. */
static void take_lone_channels_for_slices(const ar_source *source, ar_tiff_metadata *m) {
    if (m->sizes[AR_SLICES] > 1 || m->sizes[AR_FRAMES] > 1 || source->options.channel) return;
    m->sizes[AR_SLICES] = m->sizes[AR_CHANNELS], m->strides[AR_SLICES] = m->strides[AR_CHANNELS];
    m->sizes[AR_CHANNELS] = 1;
}

/* ImageJ's lines are KEY=VALUE. */
static const char *value_of(const char *text, const char *key) {
    char start[32];
    const int length = snprintf(start, sizeof start, "\n%s=", key);
    const char *line = strstr(text, start);
    return line ? line + length : NULL;
}

static double number_of(const char *text, const char *key, double otherwise) {
    const char *value = value_of(text, key);
    return value ? ar_parse_number(value, &(char *){NULL}) : otherwise;
}

static int64_t count_of(const char *text, int64_t otherwise) {
    int64_t count;
    return text && ar_parse_count(text, &count) ? count : otherwise;
}

static unit unit_of(const char *text, unit otherwise) {
    if (text)
        snprintf(otherwise.text, sizeof otherwise.text, "%.*s", (int)strcspn(text, "\n"), text);
    return otherwise;
}

bool ar_read_imagej(const ar_source *source, const char *text, const double resolution[2],
                    ar_tiff_metadata *m) {
    enum { STRAIGHT_LINE = 0, NO_FUNCTION = 20 };
    const double function = number_of(text, "cf", STRAIGHT_LINE);
    if (function != STRAIGHT_LINE && function != NO_FUNCTION)
        return ar_refuse_source(source,
                                "ImageJ has calibrated its values by a curve (cf=%g), and only a "
                                "straight line is applied; convert it to 32-bit in ImageJ",
                                function);
    if (function == STRAIGHT_LINE)
        m->offset = number_of(text, "c0", 0), m->scale = number_of(text, "c1", 1);

    const int64_t planes = ar_max(count_of(value_of(text, "images"), 1), ar_plane_count(m));
    const int64_t channels = count_of(value_of(text, "channels"), 1),
                  slices = count_of(value_of(text, "slices"), 1),
                  frames = count_of(value_of(text, "frames"), 1);
    /* As in ImageJ itself, sizes that do not account for the planes leave a plain stack. */
    m->sizes[AR_SLICES] = planes;
    if (ar_times(ar_times(channels, slices), frames) == planes) {
        memcpy(m->sizes, (int64_t[]){channels, slices, frames}, sizeof m->sizes);
        memcpy(m->strides, (int64_t[]){1, channels, channels * slices}, sizeof m->strides);
    }
    const char *mode = value_of(text, "mode");
    if (!mode || strncmp(mode, "co", 2) != 0)
        take_lone_channels_for_slices(source, m); /* composite, color */

    /* ImageJ leaves out a spacing of 1, and libraries one that they were not given. */
    const double width = 1 / resolution[0], height = 1 / resolution[1];
    const bool has_depth = m->sizes[AR_SLICES] > 1 && value_of(text, "unit");
    const double depth = fabs(number_of(text, "spacing", has_depth && width != 1 ? NAN : width));
    const unit x = unit_of(value_of(text, "unit"), (unit){""});
    set_voxel_size(
        m, (double[]){width, height, depth},
        (unit[]){x, unit_of(value_of(text, "yunit"), x), unit_of(value_of(text, "zunit"), x)});
    return true;
}

#ifdef AR_HAVE_EXPAT
#include <expat.h>

static const char *attribute(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0) return attributes[1];
    return NULL;
}

static bool is_element(const char *name, const char *wanted) {
    return strcmp(strchr(name, ':') ? strchr(name, ':') + 1 : name, wanted) == 0;
}

static bool parse_xml(const ar_source *source, const char *text, void *reader,
                      XML_StartElementHandler start, XML_EndElementHandler end,
                      XML_CharacterDataHandler characters) {
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser) return ar_fail(&source->ctx->device, "%s: out of host memory", source->path);
    XML_SetUserData(parser, reader);
    XML_SetElementHandler(parser, start, end);
    XML_SetCharacterDataHandler(parser, characters);
    if (XML_Parse(parser, text, (int)strlen(text), true) != XML_STATUS_OK)
        ar_refuse_source(source, "the XML that describes its numbers is damaged: %s",
                         XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    return !ar_failed(&source->ctx->device);
}

typedef struct {
    const ar_source *source;
    ar_tiff_metadata *m;
    int64_t samples, pages, images;
    bool has_other_files;
    char first_file[256];
} ome_reader;

static void read_pixels(ome_reader *r, const char **attributes) {
    static const char letters[] = "CZT";
    ar_tiff_metadata *m = r->m;
    const char *order = attribute(attributes, "DimensionOrder");
    char key[32];
    int64_t stride = 1;
    for (const char *at = order ? order : letters; *at; at++) {
        if (!strchr(letters, *at)) continue;
        const int64_t axis = strchr(letters, *at) - letters;
        snprintf(key, sizeof key, "Size%c", *at);
        m->sizes[axis] =
            ar_max(count_of(attribute(attributes, key), 1) / (*at == 'C' ? r->samples : 1), 1);
        m->strides[axis] = stride, stride = ar_times(stride, m->sizes[axis]);
    }
    double sizes[3];
    unit units[3];
    for (int axis = 0; axis < 3; axis++) {
        snprintf(key, sizeof key, "PhysicalSize%c", "XYZ"[axis]);
        const char *size = attribute(attributes, key);
        snprintf(key, sizeof key, "PhysicalSize%cUnit", "XYZ"[axis]);
        sizes[axis] = size ? ar_parse_number(size, &(char *){NULL}) : axis ? sizes[0] : 1;
        units[axis] = !size && axis ? units[0] : unit_of(attribute(attributes, key), (unit){"um"});
    }
    set_voxel_size(m, sizes, units);
}

/* A run of planes, and the page at which it starts. */
static void place_planes(ome_reader *r, const char **attributes) {
    static const char *const firsts[] = {"FirstC", "FirstZ", "FirstT"};
    ar_tiff_metadata *m = r->m;
    if (ar_plane_count(m) != r->pages) return;
    if (!m->pages &&
        (m->pages = ar_allocate(&r->source->ctx->device, AR_HOST, r->pages, sizeof *m->pages)))
        memset(m->pages, 0xff, r->pages * sizeof *m->pages);
    int64_t plane = 0, page = count_of(attribute(attributes, "IFD"), 0);
    for (int axis = 0; axis < AR_STACK_AXES; axis++)
        plane +=
            ar_min(count_of(attribute(attributes, firsts[axis]), 0), r->pages) * m->strides[axis];
    int64_t count =
        count_of(attribute(attributes, "PlaneCount"), attribute(attributes, "IFD") ? 1 : r->pages);
    while (m->pages && count-- > 0 && plane < r->pages && page < r->pages)
        m->pages[plane++] = page++;
}

static void on_ome_element(void *reader, const char *name, const char **attributes) {
    ome_reader *r = reader;
    const char *file = is_element(name, "UUID") ? attribute(attributes, "FileName") : NULL;
    if (is_element(name, "Pixels") && r->images++ == 0) read_pixels(r, attributes);
    if (is_element(name, "TiffData") && r->images == 1) place_planes(r, attributes);
    if (file && !*r->first_file) snprintf(r->first_file, sizeof r->first_file, "%s", file);
    r->has_other_files |=
        is_element(name, "BinaryOnly") ||
        (file && r->images == 1 && strncmp(file, r->first_file, sizeof r->first_file - 1) != 0);
}

static int long_axes(const ar_tiff_metadata *m) {
    return (m->sizes[AR_CHANNELS] > 1) + (m->sizes[AR_SLICES] > 1) + (m->sizes[AR_FRAMES] > 1);
}

bool ar_read_ome(const ar_source *source, const char *text, int samples, ar_tiff_metadata *m) {
    enum { MOST_USUAL_CHANNELS = 8 };
    ome_reader r = {source, m, samples, ar_plane_count(m), .images = 0};
    if (!parse_xml(source, text, &r, on_ome_element, NULL, NULL)) return false;
    if (r.has_other_files || ar_plane_count(m) > r.pages) {
        if (!source->one_of_many || long_axes(m) > 1 || m->sizes[AR_CHANNELS] > 1)
            return ar_refuse_source(
                source, "this OME-TIFF is a part of an image that lies in several files; join "
                        "the slices of one channel by a quoted pattern, or save it as one file");
        /* Files that are slices need not all repeat the description. */
        m->sizes[AR_SLICES] = r.pages, m->strides[AR_SLICES] = m->sizes[AR_FRAMES] = 1,
        m->pages = NULL;
    }
    if (ar_plane_count(m) < r.pages)
        return ar_refuse_source(source,
                                "this OME-TIFF has %" PRId64
                                " pages, but its first image only %" PRId64
                                "; save one image to a file",
                                r.pages, ar_plane_count(m));
    for (int64_t plane = 0; m->pages && plane < r.pages; plane++)
        if (m->pages[plane] < 0)
            return ar_refuse_source(source, "this OME-TIFF lacks some of its planes");
    if (m->sizes[AR_CHANNELS] > MOST_USUAL_CHANNELS) take_lone_channels_for_slices(source, m);
    return true;
}

typedef struct {
    double *values;        /* for each band, its scale and its offset */
    int64_t samples, slot; /* of the item that is open, or -1 */
    char text[64];
} gdal_reader;

static void on_item(void *reader, const char *name, const char **attributes) {
    gdal_reader *r = reader;
    const char *role = is_element(name, "Item") ? attribute(attributes, "role") : NULL;
    const int64_t band = count_of(attribute(attributes, "sample"), 0);
    const bool is_offset = role && strcmp(role, "offset") == 0;
    r->slot = (is_offset || (role && strcmp(role, "scale") == 0)) && band < r->samples
                  ? 2 * band + is_offset
                  : -1;
    *r->text = '\0';
}

static void on_characters(void *reader, const char *text, int length) {
    gdal_reader *r = reader;
    snprintf(r->text + strlen(r->text), sizeof r->text - strlen(r->text), "%.*s", length, text);
}

static void on_item_end(void *reader, const char *name) {
    gdal_reader *r = reader;
    (void)name;
    if (r->slot >= 0) r->values[r->slot] = ar_parse_number(r->text, &(char *){NULL});
    r->slot = -1;
}

bool ar_read_gdal(const ar_source *source, const char *text, int samples, ar_tiff_metadata *m) {
    gdal_reader r = {ar_zeroed(&source->ctx->device, AR_HOST, 2L * samples, sizeof(double)),
                     samples, -1, ""};
    for (int64_t band = 0; r.values && band < samples; band++)
        r.values[2 * band] = 1;
    if (!r.values || !parse_xml(source, text, &r, on_item, on_item_end, on_characters))
        return false;
    const int64_t picked = source->options.channel, band = ar_min(ar_max(picked, 1), samples) - 1;
    m->scale = r.values[2 * band], m->offset = r.values[2 * band + 1];
    for (int64_t other = 0; !picked && other < samples; other++)
        if (r.values[2 * other] != m->scale || r.values[2 * other + 1] != m->offset)
            return ar_refuse_source(
                source, "its bands have different scales or offsets; pick one with `channel`");
    return true;
}
#else
static bool refuse_xml(const ar_source *source) {
    return ar_refuse_source(
        source,
        "XML describes its numbers, which this build cannot read; install expat and build again");
}

bool ar_read_ome(const ar_source *source, const char *text, int samples, ar_tiff_metadata *m) {
    (void)text, (void)samples, (void)m;
    return refuse_xml(source);
}

bool ar_read_gdal(const ar_source *source, const char *text, int samples, ar_tiff_metadata *m) {
    (void)samples, (void)m;
    return !strstr(text, "role=") || refuse_xml(source);
}
#endif
