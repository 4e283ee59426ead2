/* What all readers need. */
#include "io/core/source.h"

#include "base/host_memory.h"
#include "mpi/collective.h"

#include <math.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool ar_refuse_source(const ar_source *source, const char *format, ...) {
    char text[sizeof source->ctx->device.error.message];
    va_list values;
    va_start(values, format);
    ar_format_message(&source->ctx->device, text, sizeof text, format, values);
    va_end(values);
    return ar_refuse(&source->ctx->device, "%s: %s", source->path, text);
}

void ar_warn_of_source(const ar_source *source, const char *format, ...) {
    char text[sizeof source->ctx->device.error.message];
    va_list values;
    va_start(values, format);
    ar_format_message(&source->ctx->device, text, sizeof text, format, values);
    va_end(values);
    ar_warn_of_input(source->ctx, "%s: %s", source->path, text);
}

bool ar_refuse_rounding(const ar_source *source) {
    return ar_refuse_source(
        source, "it has integers beyond 2^53, which would lose digits; leave out a column "
                "of ids with `exclude`, or round them with `precision` f64");
}

bool ar_fail_source(const ar_source *source) {
    return ar_fail(&source->ctx->device, "%s: cannot read: %s", source->path, strerror(errno));
}

bool ar_read_bytes(const ar_source *source, void *out, int64_t offset, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const ssize_t got = pread(source->file, ar_offset(out, done), count - done, offset + done);
        if (got == 0) return ar_refuse_source(source, "the file is truncated");
        if (got < 0 && errno != EINTR) return ar_fail_source(source);
        done += ar_max(got, 0);
    }
    return true;
}

void *ar_scratch(const ar_source *source, int64_t bytes) {
    void *scratch = malloc(ar_max(bytes, 1));
    if (!scratch) ar_fail(&source->ctx->device, "%s: out of host memory", source->path);
    return scratch;
}

bool ar_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void ar_refresh_name(const char *path) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s.", (int)(basename(path) - path), path);
    DIR *folder = opendir(name);
    if (folder) closedir(folder);
}

bool ar_selects(const ar_source *source) {
    return source->options.rows || source->options.columns || source->options.exclude;
}

bool ar_takes_all_rows(const ar_source *source) {
    return source->options.rows && !source->options.rows[strspn(source->options.rows, ":")];
}

double ar_room_for_input(const ar_source *source) {
    anyrank_context *ctx = source->ctx;
    const double on_hosts = fmin((double)ar_host_free_bytes() * ctx->layout.nodes,
                                 (double)ar_process_free_bytes() * ctx->comm.ranks);
    return on_hosts + (double)ctx->device.pool.idle_bytes +
           (double)ctx->device.backend->free_bytes(&ctx->device) * ctx->layout.gpus;
}

anyrank_type ar_delivered_type(const anyrank_read_options *options, anyrank_type natural) {
    if (ar_is_narrow(natural)) return natural;
    if (natural == ANYRANK_I64 && ar_keeps_integers(options)) return natural;
    const anyrank_type precision = options->precision ? options->precision : ar_precision(natural);
    return ar_is_complex(natural) ? ar_complex_of(precision) : precision;
}

/* An algorithm needs room beside its input. */
static bool must_defer(anyrank_context *ctx, int64_t limit, double bytes) {
    const bool on_gpu = ctx->device.backend->memory == ANYRANK_DEVICE;
    return limit &&
           !ar_fits(ctx, AR_BACKEND, 4 * bytes > (double)limit ? INFINITY : on_gpu * 1.25 * bytes);
}

bool ar_new_input(const ar_source *source, anyrank_array shape, bool may_defer,
                  anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    *array = ar_with_rows(&shape, ar_share(shape.shape[0], ctx->comm.rank, ctx->comm.ranks));
    array->type = ar_delivered_type(&source->options, shape.type);
    array->memory = ctx->device.backend->memory;
    array->data = NULL;
    const double bytes = (double)array->rows * (double)ar_row_bytes(array);
    if (may_defer && must_defer(ctx, source->options.memory_limit, bytes)) return true;
    if (!ar_reserve(ctx, AR_BACKEND, bytes, source->path)) return false;
    array->data = ar_allocate(&ctx->device, AR_BACKEND, array->rows, ar_row_bytes(array));
    return ar_agree(&ctx->comm);
}

void ar_add_choice(ar_choices *choices, const char *name) {
    const size_t used = strlen(choices->listing);
    snprintf(choices->last, sizeof choices->last, "%s", name);
    snprintf(choices->listing + used, sizeof choices->listing - used, "%s%s",
             choices->count++ ? ", " : "", name);
}

bool ar_refuse_choice(const ar_source *source, const ar_choices *choices, const char *noun) {
    if (source->detail)
        return ar_refuse_source(source, "there is no %s '%s'; the numeric ones are: %s", noun,
                                source->detail, choices->count ? choices->listing : "none");
    if (choices->count == 0) return ar_refuse_source(source, "the file has no numeric %s", noun);
    return ar_refuse_source(source, "name one of its %" PRId64 " %ss, as FILE:NAME: %s",
                            choices->count, noun, choices->listing);
}

static int64_t changed_at(const struct stat *status) {
    return status->st_mtim.tv_sec * INT64_C(1000000000) + status->st_mtim.tv_nsec;
}

bool ar_open_file(ar_source *source) {
    struct stat status;
    if (source->file >= 0) close(source->file);
    /* Opening a pipe would wait for its writer. */
    source->file = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source->file < 0 || fstat(source->file, &status) != 0)
        return (errno == EIO ? ar_fail : ar_refuse)(&source->ctx->device, "%s: cannot open: %s",
                                                    source->path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return ar_refuse_source(source, "this is a folder; to join the files in it, give a quoted "
                                        "pattern such as 'FOLDER/*.npy'");
    if (!S_ISREG(status.st_mode))
        return ar_refuse_source(source,
                                "ranks read their parts at once, so this must be a regular file");
    source->file_bytes = status.st_size, source->changed_at = changed_at(&status);
    if (status.st_size == 0) return ar_refuse_source(source, "the file is empty");
    return ar_read_bytes(source, source->head, 0, ar_min(AR_HEAD_BYTES, status.st_size));
}

void ar_close_source(ar_source *source) {
    struct stat status;
    if (source->file_bytes && source->file >= 0 && fstat(source->file, &status) == 0 &&
        (status.st_size != source->file_bytes || changed_at(&status) != source->changed_at))
        ar_refuse_source(source, "it changed while it was read; wait until it has been written");
    if (source->close) source->close(source);
    if (source->file >= 0) close(source->file);
}
