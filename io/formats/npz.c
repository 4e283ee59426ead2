/* numpy's .npz: a zip archive of .npy files, which may together be one of scipy's sparse matrices.
 */
#include "io/core/tiles.h"
#include "io/formats/binary.h"
#include "io/formats/compressed.h"
#include "io/formats/foreign.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

static bool claims(const ar_source *source) {
    return (ar_head_starts(source, 0, "PK\x03\x04") || ar_head_starts(source, 0, "PK\x05\x06")) &&
           (!ar_names_raw_type(source) || ar_has_suffix(source->path, ".npz"));
}

#ifdef AR_HAVE_ZIP
#include <zip.h>

enum { MOST_MEMBERS = 5, BEST_DEFLATION = 1032 };

typedef struct {
    FILE *file; /* the archive closes it */
    zip_t *zip;
    zip_file_t *members[MOST_MEMBERS];
    int member_count;
    ar_compressed matrix;
} archive;

static bool refuse_archive(const ar_source *source, zip_error_t *error) {
    errno = zip_error_code_system(error);
    if (zip_error_system_type(error) == ZIP_ET_SYS && errno == EIO) return ar_fail_source(source);
    return ar_refuse_source(source, "the zip archive is truncated or damaged: %s",
                            zip_error_strerror(error));
}

static int64_t read_member(const ar_stored *s, void *out, int64_t count) {
    const int64_t got = zip_fread(s->stream.handle, out, count);
    if (got < 0) refuse_archive(s->source, zip_file_get_error(s->stream.handle));
    return ar_max(got, 0);
}

static void close_archive(ar_source *source) {
    const archive *a = source->state;
    for (int i = 0; i < a->member_count; i++)
        zip_fclose(a->members[i]);
    zip_discard(a->zip);
}

static archive *open_archive(ar_source *source) {
    archive *a = source->state = ar_zeroed(&source->ctx->device, AR_HOST, 1, sizeof *a);
    if (!a) return NULL;
    if (!(a->file = fdopen(dup(source->file), "rb"))) return ar_fail_source(source), NULL;
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *bytes = zip_source_filep_create(a->file, 0, source->file_bytes, &error);
    a->zip = bytes ? zip_open_from_source(bytes, ZIP_RDONLY, &error) : NULL;
    if (!a->zip) refuse_archive(source, &error), zip_source_free(bytes);
    if (!bytes) fclose(a->file);
    zip_error_fini(&error);
    source->close = a->zip ? close_archive : NULL;
    return a->zip ? a : NULL;
}

/* Negative if there is none. */
static int64_t find_member(const archive *a, const char *name) {
    char file[1040];
    snprintf(file, sizeof file, "%s%s", name, ar_has_suffix(name, ".npy") ? "" : ".npy");
    return zip_name_locate(a->zip, file, 0);
}

static bool open_member(ar_source *source, const char *name, ar_stored *s, zip_stat_t *status) {
    archive *a = source->state;
    const int64_t index = find_member(a, name);
    if (index < 0) return ar_refuse_source(source, "the sparse matrix lacks its array '%s'", name);
    zip_file_t *member =
        zip_stat_index(a->zip, index, 0, status) == 0 ? zip_fopen_index(a->zip, index, 0) : NULL;
    if (!member) return refuse_archive(source, zip_get_error(a->zip));
    a->members[a->member_count++] = member;
    const uint64_t growth = status->comp_method == ZIP_CM_STORE     ? 1
                            : status->comp_method == ZIP_CM_DEFLATE ? BEST_DEFLATION
                                                                    : 1 << 20;
    if (status->comp_size > (uint64_t)source->file_bytes ||
        status->size / growth > status->comp_size)
        return ar_refuse_source(
            source, "the zip archive is damaged: '%s' states a size that it cannot have", name);
    *s = (ar_stored){
        .source = source, .parts = 1, .stream = {read_member, member, 0, (int64_t)status->size}};
    return true;
}

static bool open_array(ar_source *source, const char *name, ar_stored *s) {
    zip_stat_t status = {0};
    return open_member(source, name, s, &status) && ar_describe_npy(s, s->stream.length);
}

/* An array that is not compressed is read from the file itself, by all threads. libzip does not
 * say where it lies, but has just read its header through our FILE. */
static bool bypass_archive(const archive *a, ar_stored *s, const zip_stat_t *status) {
    const int64_t header = s->offset, bytes = ar_stored_bytes(s), start = ftello(a->file) - header;
    if (status->comp_method != ZIP_CM_STORE || !s->stream.read ||
        header + bytes != s->stream.length || start < 0)
        return true;
    Bytef *text = ar_allocate(&s->source->ctx->device, AR_HOST, header, 1);
    if (!text || !ar_read_bytes(s->source, text, start, header)) return false;
    if (memcmp(text, "\x93NUMPY", 6) != 0) return true;
    s->expected = (ar_checksum){
        (int64_t)(status->crc ^ crc32_combine(crc32_z(0, text, header), 0, bytes)), bytes};
    s->stream = (ar_stream){0};
    s->offset += start;
    return ar_store_plainly(s, s->source->file_bytes);
}

static bool parse_matrix(ar_source *source, ar_parsed *parsed) {
    return ar_parse_compressed(source, &((archive *)source->state)->matrix, parsed);
}

static bool open_matrix(ar_source *source, ar_compressed *m) {
    ar_stored word = {0}, shape = {0};
    char format[4] = "";
    const char *type =
        open_member(source, "format", &word, &(zip_stat_t){0}) ? ar_read_npy_header(&word) : NULL;
    /* Early releases of scipy stored the word with four bytes a letter. */
    for (int64_t i = 0; type && i < 3; i++)
        ar_read_stored_bytes(&word, format + i,
                             word.offset + (strncmp(type, "<U", 2) == 0 ? 4 * i : i), 1);
    if (ar_failed(&source->ctx->device) || !open_array(source, "shape", &shape)) return false;
    m->form = strcmp(format, "csr") == 0 ? AR_CSR : strcmp(format, "csc") == 0 ? AR_CSC : AR_COO;
    if ((m->form == AR_COO && strcmp(format, "coo") != 0) || shape.axes != 1 ||
        shape.shape[0] != 2 || ar_natural_type(&shape) != ANYRANK_I64)
        return ar_refuse_source(
            source,
            "a sparse array must have two axes and be csr, csc or coo, and this one is %s; "
            "save its tocsr()",
            format);
    const int64_t *sizes = ar_read_to_host(ar_whole_view(&shape), (ar_range){0, 2}, ANYRANK_I64);
    if (!sizes) return false;
    m->rows = sizes[0], m->columns = sizes[1];
    source->parse = parse_matrix;
    return open_array(source, m->form == AR_COO ? "row" : "indptr", &m->majors) &&
           open_array(source, m->form == AR_COO ? "col" : "indices", &m->minors) &&
           open_array(source, "data", &m->values);
}

static bool open_npz(ar_source *source) {
    archive *a = open_archive(source);
    if (!a) return false;
    if (!source->detail && find_member(a, "format") >= 0 && find_member(a, "shape") >= 0 &&
        find_member(a, "data") >= 0)
        return open_matrix(source, &a->matrix);
    ar_choices choices = {0};
    for (int64_t i = 0; i < zip_get_num_entries(a->zip, 0); i++) {
        const char *file = zip_get_name(a->zip, i, 0);
        char name[sizeof choices.last];
        if (!file || !ar_has_suffix(file, ".npy")) continue;
        snprintf(name, sizeof name, "%.*s", (int)strlen(file) - 4, file);
        ar_add_choice(&choices, name);
    }
    if (choices.count == 0)
        return ar_refuse_foreign(source, (const char *)source->head, AR_HEAD_BYTES);
    const char *name = source->detail ? source->detail : choices.count == 1 ? choices.last : NULL;
    if (!name || find_member(a, name) < 0) return ar_refuse_choice(source, &choices, "array");
    zip_stat_t status = {0};
    ar_stored *s = &source->stored;
    return open_member(source, name, s, &status) && ar_describe_npy(s, s->stream.length) &&
           bypass_archive(a, s, &status);
}
#else
static bool open_npz(ar_source *source) {
    return ar_has_suffix(source->path, ".npz")
               ? ar_refuse_source(source,
                                  "this build cannot read .npz; install libzip and build again")
               : ar_refuse_foreign(source, (const char *)source->head, AR_HEAD_BYTES);
}
#endif

const ar_reader ar_npz_reader = {claims, open_npz, NULL};
