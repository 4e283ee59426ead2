/* From a source's name to the reader for it. */
#include "io/source.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first that claims a file reads it; the last claims all. */
static const ar_reader *const READERS[] = {&ar_hdf5_reader,  &ar_npy_reader,     &ar_raw_reader,
                                           &ar_audio_reader, &ar_foreign_reader, &ar_text_reader};

void ar_split_source(const char *text, char path[PATH_MAX], const char **detail) {
    snprintf(path, PATH_MAX, "%s", text);
    *detail = NULL;
    for (char *colon; access(path, F_OK) != 0 && (colon = strrchr(path, ':'));) {
        *colon = '\0';
        *detail = text + (colon - path) + 1;
    }
}

bool ar_refuse_source(const ar_source *source, const char *format, ...) {
    char text[sizeof source->ctx->device.error.message];
    va_list values;
    va_start(values, format);
    ar_format_message(&source->ctx->device, text, sizeof text, format, values);
    va_end(values);
    return ar_refuse(&source->ctx->device, "%s: %s", source->path, text);
}

bool ar_read_bytes(const ar_source *source, void *out, int64_t offset, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const ssize_t got = pread(source->file, ar_offset(out, done), count - done, offset + done);
        if (got == 0) return ar_refuse_source(source, "the file is truncated");
        if (got < 0 && errno != EINTR)
            return ar_fail(&source->ctx->device, "%s: cannot read: %s", source->path,
                           strerror(errno));
        done += ar_max(got, 0);
    }
    return true;
}

bool ar_has_suffix(const char *path, const char *suffix) {
    const size_t length = strlen(path), ending = strlen(suffix);
    return length >= ending && strcasecmp(path + length - ending, suffix) == 0;
}

bool ar_selects(const ar_source *source) {
    return source->options.rows || source->options.columns || source->options.exclude;
}

anyrank_type ar_delivered_type(const ar_source *source, anyrank_type natural) {
    if (natural == ANYRANK_I64 && source->options.keep_integers && !source->options.precision)
        return natural;
    const anyrank_type precision =
        source->options.precision ? source->options.precision : ar_precision(natural);
    return ar_is_complex(natural) ? ar_complex_of(precision) : precision;
}

bool ar_deliver(const ar_source *source, anyrank_array *parsed, anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    const bool as_vector = source->options.vector && !parsed->row_starts;
    if (as_vector && parsed->shape[0] == 1) {
        const int64_t length = parsed->shape[1];
        *parsed = (anyrank_array){.type = parsed->type,
                                  .axes = 1,
                                  .shape = {length},
                                  .first_row = parsed->first_row * length,
                                  .rows = parsed->rows * length,
                                  .data = parsed->data};
    }
    if (as_vector && parsed->shape[1] == 1) parsed->axes = 1;
    const int64_t *starts = ar_even_partition(&ctx->comm, parsed->shape[0]);
    const double bytes = (double)ar_local_items(&ctx->device, parsed) *
                         (double)(ar_type_bytes(ar_delivered_type(source, parsed->type)) +
                                  (parsed->row_starts ? 8 : 0));
    const bool stays = ctx->comm.ranks == 1 && ctx->device.backend->memory == ANYRANK_HOST;
    return ar_reserve(ctx, AR_BACKEND, stays ? 0 : bytes, source->path) &&
           ar_redistribute(ctx, parsed, source->path, source->options.precision, starts, array);
}

static bool open_file(ar_source *source) {
    struct stat status;
    /* Opening a pipe would wait for its writer. */
    source->file = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source->file < 0 || fstat(source->file, &status) != 0)
        return (errno == EIO ? ar_fail : ar_refuse)(&source->ctx->device, "%s: cannot open: %s",
                                                    source->path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return ar_refuse_source(
            source, "%s",
            S_ISDIR(status.st_mode)
                ? "this is a folder, not a file"
                : "ranks read their parts at once, so this must be a regular file");
    source->file_bytes = status.st_size;
    if (status.st_size == 0) return ar_refuse_source(source, "the file is empty");
    return ar_read_bytes(source, source->head, 0, ar_min(AR_HEAD_BYTES, status.st_size));
}

static bool choose_and_load(ar_source *source, anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    open_file(source);
    if (ar_largest(&ctx->comm, (double)source->file_bytes) != (double)source->file_bytes)
        ar_refuse_source(source, "the ranks see different files under this name");
    if (!ar_agree(&ctx->comm)) return false;
    const ar_reader *const *reader = READERS;
    while (!(*reader)->claims(source))
        reader++;
    if (source->options.channel > 1 && *reader != &ar_audio_reader)
        ar_refuse_source(source, "only sound has channels; pick a column with `columns`");
    return ar_agree(&ctx->comm) && (*reader)->load(source, array);
}

bool ar_load_file(ar_source *source, anyrank_array *array) {
    const bool loaded = choose_and_load(source, array);
    if (source->file >= 0) close(source->file);
    return loaded;
}

static bool load(ar_source *source, const char *name, anyrank_array *array) {
    if (source->options.precision && !ar_is_real(source->options.precision))
        return ar_refuse(&source->ctx->device, "`precision` must be f32 or f64");
    if (strncmp(name, "gen:", 4) == 0) {
        snprintf(source->path, sizeof source->path, "%s", name);
        return ar_generate(source, name + 4, array);
    }
    ar_split_source(name, source->path, &source->detail);
    return ar_load_file(source, array);
}

#define FIELD(...) AR_FIELD(anyrank_read_options, __VA_ARGS__)

static const ar_struct_type OPTIONS = {&(const anyrank_read_options)ANYRANK_READ_OPTIONS,
                                       (const ar_field[]){FIELD(precision),
                                                          FIELD(keep_integers),
                                                          FIELD(keep_sparse),
                                                          FIELD(vector),
                                                          FIELD(usual_dataset, AR_FIELD_TEXT),
                                                          FIELD(rows, AR_FIELD_TEXT),
                                                          FIELD(columns, AR_FIELD_TEXT),
                                                          FIELD(exclude, AR_FIELD_TEXT),
                                                          FIELD(header),
                                                          FIELD(channel),
                                                          {0}}};

void anyrank_read_options_init(anyrank_read_options *options, size_t size) {
    ar_initialise(&OPTIONS, options, size);
}

/* Ranks may know one file by different names, so the name is not compared. */
anyrank_status anyrank_read(anyrank_context *ctx, const char *name,
                            const anyrank_read_options *options, anyrank_array *array,
                            anyrank_source_info *info) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_READ);
    ar_source source = {.ctx = ctx, .file = -1};
    ar_require_pointer(ctx, name, "source");
    if (ar_require_pointer(ctx, array, "array")) *array = (anyrank_array){0};
    ar_require_same_text(ctx, name && strncmp(name, "gen:", 4) == 0 ? name : NULL, "source");
    if (ar_take_options(ctx, &OPTIONS, options, &source.options) && name)
        load(&source, name, array);
    ar_copy_sized(info, &(anyrank_source_info){sizeof *info, source.sample_rate});
    return ar_leave_with(ctx, scope, array);
}
