/* Finds the dataset or the sparse matrix that a user means, in a plain HDF5 file or in one from
 * NetCDF-4, MATLAB or AnnData. */
#include "io/hdf5/reader.h"
#include "io/formats/compressed.h"
#include "io/hdf5/dataset.h"
#include "mpi/collective.h"
#include "runtime/call.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    ar_source *source;
    ar_hdf5 h;
    char name[1024], id_column[1024];
    ar_dataset datasets[3];
    ar_compressed matrix;

    ar_choices choices;
    H5L_type_t considered; /* the kind of link */
    char sparse_group[1024];
    char matlab_object[1024]; /* the first, for the message if there is nothing else */
} reader;

static bool claims(const ar_source *source) {
    /* A user block, such as MATLAB's, puts the signature at a power of two from 512. */
    static const char signature[] = "\x89HDF\r\n\x1a\n";
    if (ar_head_starts(source, 0, signature) || ar_head_starts(source, 512, signature)) return true;
    if (ar_head_starts(source, 0, "\x93NUMPY")) return false;
    char bytes[8];
    for (int64_t at = AR_HEAD_BYTES; at + 8 <= source->file_bytes && at <= 1 << 20; at *= 2)
        if (ar_read_bytes(source, bytes, at, 8) && memcmp(bytes, signature, 8) == 0) return true;
    return false;
}

/* MATLAB stores text, dates, tables and other objects as integers that mean something else. */
static bool is_matlab_object(ar_hdf5 *h, hid_t object, char class[64]) {
    static const char numeric[] =
        " double single logical int8 int16 int32 int64 uint8 uint16 uint32 uint64 ";
    char word[68];
    if (!ar_hdf5_text(h, object, "MATLAB_class", class, 64)) return false;
    snprintf(word, sizeof word, " %s ", class);
    return !strstr(numeric, word);
}

/* Gives the form and the shape, and the names of the three arrays. NULL for any other object. */
static const char *const *sparse_parts(ar_hdf5 *h, hid_t object, ar_compressed *m) {
    static const char *const scipy[] = {"indptr", "indices", "data"}, *const matlab[] = {"jc", "ir",
                                                                                         "data"};
    char form[16] = "";
    double shape[2] = {-1, -1};
    const bool of_matlab = ar_hdf5_numbers(h, object, "MATLAB_sparse", shape, 1);
    if (!ar_hdf5_text(h, object, "encoding-type", form, sizeof form))
        ar_hdf5_text(h, object, "h5sparse_format", form, sizeof form);
    if (H5Iget_type(object) != H5I_GROUP ||
        (!of_matlab && strncmp(form, "csr", 3) != 0 && strncmp(form, "csc", 3) != 0))
        return NULL;
    if (!ar_hdf5_numbers(h, object, "shape", shape, 2))
        ar_hdf5_numbers(h, object, "h5sparse_shape", shape, 2);
    m->form = form[2] == 'r' ? AR_CSR : AR_CSC;
    m->rows = fabs(shape[0]) < 0x1p62 ? (int64_t)shape[0] : -1;
    m->columns = fabs(shape[1]) < 0x1p62 ? (int64_t)shape[1] : -1;
    return of_matlab ? matlab : scipy;
}

static bool is_too_new(void) {
    const ar_text reason = ar_hdf5_reason();
    return strstr(reason.text, "version") != NULL;
}

/* Coordinates, grid mappings and our own list of rows are not what a user means by "the data". */
static bool is_data(reader *r, hid_t object, const char *name) {
    return H5Iget_type(object) == H5I_DATASET && ar_holds_numbers(&r->h, object) &&
           !ar_hdf5_text_is(&r->h, object, "CLASS", "DIMENSION_SCALE") &&
           H5Aexists(object, "grid_mapping_name") <= 0 &&
           !(strcmp(name, "/file_rows") == 0 && H5Aexists(r->h.file, "format_version") > 0);
}

static herr_t consider(hid_t root, const char *relative, const H5L_info_t *link, void *data) {
    reader *r = data;
    const size_t group = strlen(r->sparse_group);
    if (link->type != r->considered || *relative == '#' ||
        (group && strncmp(relative, r->sparse_group, group) == 0))
        return 0;
    char name[sizeof r->name], class[64];
    snprintf(name, sizeof name, "/%s", relative);
    const int held = r->h.held_count;
    const hid_t object = ar_hdf5_hold(&r->h, H5Oopen(root, relative, H5P_DEFAULT));
    /* What cannot be opened may be the data, and choosing it will tell the user why not. */
    if (object >= 0 && is_matlab_object(&r->h, object, class)) {
        if (!*r->matlab_object) memcpy(r->matlab_object, name, sizeof name);
    } else if (object >= 0 && sparse_parts(&r->h, object, &(ar_compressed){0})) {
        snprintf(r->sparse_group, sizeof r->sparse_group, "%s/", relative);
        ar_add_choice(&r->choices, name);
    } else if (object < 0 || is_data(r, object, name)) {
        ar_add_choice(&r->choices, name);
    }
    ar_hdf5_release(&r->h, held);
    return 0;
}

static bool refuse_unopened(const reader *r, const char *what) {
    const ar_text reason = ar_hdf5_reason();
    if (!is_too_new()) return ar_refuse_source(r->source, "cannot open %s: %s", what, reason.text);
    return ar_refuse_source(
        r->source,
        "cannot open %s: it was written in a newer format than HDF5 %s reads (%s); save it with "
        "libver='earliest' in h5py, and complex numbers as a compound, or build anyrank with a "
        "newer HDF5",
        what, anyrank_hdf5_version(), reason.text);
}

/* Negative, with no error, if there is no such object. */
static hid_t open_named(reader *r, const char *name) {
    snprintf(r->name, sizeof r->name, "%s", name);
    if (ar_refuse_broken_link(r->source, &r->h, name) ||
        H5Lexists(r->h.file, name, H5P_DEFAULT) <= 0)
        return -1;
    const hid_t object = ar_hdf5_hold(&r->h, H5Oopen(r->h.file, name, H5P_DEFAULT));
    char class[64];
    if (object < 0)
        refuse_unopened(r, name);
    else if (is_matlab_object(&r->h, object, class))
        ar_refuse_source(
            r->source,
            "%s does not hold numbers: it is a MATLAB %s; save a numeric array, as from double, "
            "table2array or posixtime",
            name, class);
    else if (H5Iget_type(object) == H5I_DATASET || sparse_parts(&r->h, object, &r->matrix))
        return object;
    return -1;
}

static const char *usual_dataset(const reader *r) {
    static const char *const main_datasets[] = {"/u",      "/x",     "/centroids",
                                                "/values", "/norms", "/data"};
    const char *usual = r->source->options.usual_dataset;
    if (!usual || strcmp(usual, ANYRANK_MAIN_DATASET) != 0) return usual;
    for (int i = 0; i < AR_COUNT(main_datasets) && H5Aexists(r->h.file, "format_version") > 0; i++)
        if (H5Lexists(r->h.file, main_datasets[i], H5P_DEFAULT) > 0) return main_datasets[i];
    return NULL;
}

/* External links count only in a file that has no data of its own. */
static hid_t find_object(reader *r) {
    const ar_source *source = r->source;
    const char *named = source->detail ? source->detail : usual_dataset(r);
    hid_t object = named ? open_named(r, named) : -1;
    if (object < 0 && !source->detail &&
        ar_hdf5_text_is(&r->h, r->h.file, "encoding-type", "anndata"))
        object = open_named(r, "/X");
    if (object >= 0 || ar_failed(r->h.device)) return object;
    for (int pass = 0; pass < 2 && r->choices.count == 0; pass++) {
        r->considered = pass ? H5L_TYPE_EXTERNAL : H5L_TYPE_HARD;
        if (H5Lvisit(r->h.file, H5_INDEX_NAME, H5_ITER_INC, consider, r) < 0)
            return refuse_unopened(r, "its groups"), -1;
    }
    const char *only = r->choices.count == 1   ? r->choices.last
                       : r->choices.count == 0 ? r->matlab_object
                                               : "";
    if (!source->detail && *only) object = open_named(r, only);
    if (object < 0) ar_refuse_choice(source, &r->choices, "dataset");
    return object;
}

static bool describe(reader *r, int index, hid_t dataset, ar_stored *stored) {
    char file[PATH_MAX] = "";
    H5Fget_name(dataset, file, sizeof file);
    r->datasets[index] = (ar_dataset){r->source, &r->h, r->name, dataset,
                                      .in_own_file = ar_same_file(file, r->source->path)};
    if (!r->datasets[index].in_own_file) ar_hdf5_require_finished(r->h.device, file);
    return ar_describe_dataset(&r->datasets[index], stored);
}

/* A table that anyrank or anyrank-import wrote has its columns' names beside it. */
static bool read_column_names(reader *r, ar_stored *s) {
    ar_hdf5 *h = &r->h;
    const char *name = r->name + (*r->name == '/');
    /* A quantiser's model has the runs of columns along its first axis. */
    const bool in_runs = s->axes == 3 && strcmp(name, "model") == 0;
    if ((s->axes != 2 && !in_runs) || s->names || H5Aexists(h->file, "format_version") <= 0 ||
        H5Lexists(h->file, "columns", H5P_DEFAULT) <= 0 ||
        (strcmp(name, "data") != 0 && strcmp(name, "centroids") != 0 && strcmp(name, "model") != 0))
        return true;
    const hid_t list = ar_hdf5_hold(h, H5Dopen2(h->file, "columns", H5P_DEFAULT)),
                type = ar_hdf5_hold(h, H5Dget_type(list));
    const int64_t count = H5Sget_simple_extent_npoints(ar_hdf5_hold(h, H5Dget_space(list)));
    char **stored =
        count == (in_runs ? s->shape[0] * s->shape[2] : s->shape[1]) && H5Tis_variable_str(type) > 0
            ? ar_zeroed(h->device, AR_HOST, count, sizeof *stored)
            : NULL;
    if (!stored || H5Dread(list, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored) < 0)
        return !ar_failed(h->device);
    s->names = ar_copy_texts(h->device, (const char *const *)stored, count);
    for (int64_t c = 0; c < count; c++)
        H5free_memory(stored[c]);
    return s->names != NULL;
}

static bool parse_matrix(ar_source *source, ar_parsed *parsed) {
    return ar_parse_compressed(source, &((reader *)source->state)->matrix, parsed);
}

/* MATLAB stores no columns' count, and of a matrix of zeros only the offsets. */
static bool describe_matrix(reader *r, hid_t group, const char *const *parts) {
    ar_compressed *m = &r->matrix;
    ar_stored *const arrays[] = {&m->majors, &m->minors, &m->values};
    const bool of_matlab = H5Aexists(group, "MATLAB_sparse") > 0;
    for (int i = 0; i < AR_COUNT(arrays); i++) {
        *arrays[i] = (ar_stored){.source = r->source, .axes = 1, .code = AR_I64, .parts = 1};
        if (of_matlab && i > 0 && H5Lexists(group, parts[i], H5P_DEFAULT) <= 0) continue;
        const hid_t dataset = ar_hdf5_hold(&r->h, H5Dopen2(group, parts[i], H5P_DEFAULT));
        if (dataset < 0) return refuse_unopened(r, parts[i]);
        if (!describe(r, i, dataset, arrays[i])) return false;
    }
    if (of_matlab) m->columns = m->majors.shape[0] - 1;
    r->source->parse = parse_matrix;
    return true;
}

static void close_source(ar_source *source) {
    ar_hdf5_close_input(&((reader *)source->state)->h);
}

/* anyrank-import keeps a column of ids apart from the table, as integers or as rows of text. */
static void route_ids(reader *r) {
    ar_source *source = r->source;
    const char *columns = source->options.columns;
    if (!ar_hdf5_text(&r->h, r->h.file, "id_column", r->id_column, sizeof r->id_column)) return;
    source->id_column = r->id_column;
    if (!source->options.usual_dataset) source->options.usual_dataset = "/data";
    if (!source->options.keep_text || !columns || strcmp(columns, r->id_column) != 0) return;
    source->detail = "/ids", source->options.columns = NULL, source->options.keep_narrow = true;
}

static bool open_source(ar_source *source) {
    reader *r = source->state = ar_zeroed(&source->ctx->device, AR_HOST, 1, sizeof *r);
    if (!r) return false;
    r->source = source;
    r->h = (ar_hdf5){.device = &source->ctx->device, .path = source->path};
    ar_hdf5_open(&r->h, source->path);
    source->close = close_source;
    if (r->h.file < 0) return refuse_unopened(r, "it as HDF5");
    route_ids(r);
    const hid_t object = find_object(r);
    if (object < 0) return false;
    if (H5Aexists(r->h.file, "format_version") > 0)
        ar_hdf5_numbers(&r->h, r->h.file, "voxel_size", source->sampling.voxel_size, 3);
    const char *const *parts = sparse_parts(&r->h, object, &r->matrix);
    return parts ? describe_matrix(r, object, parts)
                 : describe(r, 0, object, &source->stored) && read_column_names(r, &source->stored);
}

const ar_reader ar_hdf5_reader = {claims, open_source, ar_hdf5_draws_on};

bool ar_read_attribute(anyrank_context *ctx, const char *path, const char *name, bool required,
                       char *text, size_t capacity) {
    ar_refresh_name(path);
    if (access(path, R_OK) != 0)
        ar_refuse(&ctx->device, "%s: cannot open: %s", path, strerror(errno));
    ar_hdf5 h = {.device = &ctx->device, .path = path};
    ar_hdf5_open(&h, path);
    if (h.file < 0)
        ar_refuse(&ctx->device, "%s: cannot open as HDF5: %s", path, ar_hdf5_reason().text);
    else if (!ar_hdf5_text(&h, h.file, name, text, capacity) && required)
        ar_refuse(&ctx->device, "%s: there is no text attribute '%s'", path, name);
    ar_hdf5_close_input(&h);
    return ar_agree(&ctx->comm);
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
