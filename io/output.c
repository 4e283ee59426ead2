/* Safe output: a file is written beside its target, and takes its name only when whole. */
#include "io/output.h"

#include "io/source.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

bool ar_fail_output(const ar_output *out, const char *reason) {
    return ar_fail(&out->ctx->device, "%s: cannot write: %s", out->path, reason);
}

bool ar_write_bytes(const ar_output *out, const void *bytes, int64_t offset, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const ssize_t put = pwrite(out->file, ar_offset(bytes, done), count - done, offset + done);
        if (put < 0 && errno != EINTR) return ar_fail_output(out, strerror(errno));
        done += ar_max(put, 0);
    }
    return true;
}

bool ar_for_pieces(anyrank_context *ctx, const anyrank_array *array, int64_t piece_bytes,
                   ar_piece_taker *take, void *writer) {
    ar_device *device = &ctx->device;
    const int64_t size = ar_type_bytes(array->type),
                  rows = array->replicated && ctx->comm.rank ? 0 : array->rows;
    const ar_pieces pieces = ar_cut_rows(array, rows, piece_bytes / size);
    const bool on_device = array->memory == ANYRANK_DEVICE;
    char nothing,
        *pinned = on_device ? ar_allocate(device, AR_PINNED, pieces.thickness * pieces.inner, size)
                            : NULL;
    const int64_t count = (int64_t)ar_largest(&ctx->comm, (double)pieces.count);
    if (!ar_agree(&ctx->comm)) return false;
    for (int64_t number = 0; number < count; number++) {
        ar_show_share(device, (double)number, (double)count);
        ar_box box = ar_piece(&pieces, ar_failed(device) ? count : number);
        void *items = box.items ? ar_offset(array->data, box.offset * size) : &nothing;
        if (on_device) ar_fetch(device, pinned, items, box.items * size);
        box.start[0] += array->first_row;
        box.offset += array->first_row * ar_row_items(array);
        take(writer, &box, on_device ? pinned : items);
    }
    ar_free(device, pinned);
    return ar_agree(&ctx->comm);
}

typedef struct {
    const ar_output *out;
    int64_t offset, size;
} placing;

static void place_items(void *data, const ar_box *box, void *items) {
    const placing *p = data;
    ar_write_bytes(p->out, items, p->offset + box->offset * p->size, box->items * p->size);
}

bool ar_write_rows(ar_output *out, const anyrank_array *array, int64_t offset) {
    return ar_for_pieces(out->ctx, array, AR_PIECE_BYTES, place_items,
                         &(placing){out, offset, ar_type_bytes(array->type)});
}

static bool refuse_path(const ar_output *out, const char *reason) {
    return ar_refuse(&out->ctx->device, "%s: cannot write: %s", out->path, reason);
}

/* The path without links, whether the file exists or not. */
static void resolve(const char *path, char resolved[PATH_MAX]) {
    if (realpath(path, resolved)) return;
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    const size_t length = realpath(folder, resolved) ? strlen(resolved) : 0;
    snprintf(resolved + length, PATH_MAX - length, "%s%s", length ? "/" : "",
             length && slash ? slash + 1 : path);
}

/* A checkpoint has one writer, so its temporary keeps its name, and the next run clears away one
 * that a kill has left. */
static void name_temporary(ar_output *out) {
    const uint32_t tag =
        (uint32_t)getpid() << 10 ^ (uint32_t)(uint64_t)(1e6 * MPI_Wtime()) ^ (uint32_t)time(NULL);
    const char *slash = strrchr(out->target, '/');
    const int folder = slash ? (int)(slash - out->target) + 1 : 0;
    if (out->is_checkpoint) {
        snprintf(out->temporary, sizeof out->temporary, "%.*s.anyrank-%.200s.part", folder,
                 out->target, out->target + folder);
        unlink(out->temporary);
    } else {
        snprintf(out->temporary, sizeof out->temporary, "%.*s.anyrank-%08x.part", folder,
                 out->target, tag);
    }
}

static void fail_to_open(const ar_output *out) {
    const bool machines_fault = errno == ENOSPC || errno == EDQUOT || errno == EIO;
    (machines_fault ? ar_fail_output : refuse_path)(
        out, errno == ENOENT && out->ctx->comm.rank > 0 ? "its folder is not shared by all ranks"
                                                        : strerror(errno));
}

/* A link is followed, so that the file it names is replaced, and keeps its permissions. */
static void create_temporary(ar_output *out) {
    struct stat status;
    const bool exists = stat(out->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) refuse_path(out, "it is not a regular file");
    if (exists && access(out->path, W_OK) != 0) refuse_path(out, strerror(errno));
    if (!*out->path) refuse_path(out, "the name is empty");
    if (ar_failed(&out->ctx->device)) return;
    resolve(out->path, out->target);
    name_temporary(out);
    out->file = open(out->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (out->file < 0) fail_to_open(out);
    if (out->file >= 0 && exists) fchmod(out->file, status.st_mode & 0777);
}

static bool begin(ar_output *out) {
    if (out->ctx->comm.rank == 0) create_temporary(out);
    if (!ar_agree(&out->ctx->comm)) return false;
    ar_broadcast(&out->ctx->comm, out->temporary, sizeof out->temporary, 0);
    if (out->ctx->comm.rank > 0 && (out->file = open(out->temporary, O_RDWR | O_CLOEXEC)) < 0)
        fail_to_open(out);
    return ar_agree(&out->ctx->comm);
}

static void end(ar_output *out, bool keep) {
    const bool made = out->file >= 0;
    if (made && keep && fsync(out->file) != 0) ar_fail_output(out, strerror(errno));
    if (made && close(out->file) != 0) ar_fail_output(out, strerror(errno));
    keep &= ar_agree(&out->ctx->comm);
    if (out->ctx->comm.rank > 0 || !made) return;
    if (keep && rename(out->temporary, out->target) != 0)
        keep = ar_fail_output(out, strerror(errno));
    if (!keep) unlink(out->temporary);
}

bool ar_try_output(ar_output *out) {
    begin(out);
    end(out, false);
    return ar_agree(&out->ctx->comm);
}

static bool same_file(const char *first, const char *second) {
    struct stat a, b;
    char paths[2][PATH_MAX];
    resolve(first, paths[0]);
    resolve(second, paths[1]);
    return strcmp(paths[0], paths[1]) == 0 || (stat(first, &a) == 0 && stat(second, &b) == 0 &&
                                               a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

anyrank_status anyrank_check_output(anyrank_context *ctx, const char *path,
                                    const char *const *sources, int source_count) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    ar_require_pointer(ctx, path, "path");
    for (int i = 0; i < source_count; i++)
        ar_require_pointer(ctx, sources ? sources[i] : NULL, "a source");
    if (!ar_agree(&ctx->comm) || !path) return ar_leave(ctx, scope);
    ar_output out = {.ctx = ctx, .path = path, .file = -1};
    for (int i = 0; sources && i < source_count && access(path, F_OK) == 0; i++) {
        const char *detail;
        char source[PATH_MAX];
        ar_split_source(sources[i], source, &detail);
        if (same_file(path, source)) refuse_path(&out, "it is also an input");
    }
    if (ctx->checkpoints.store && same_file(path, ctx->checkpoints.path))
        refuse_path(&out, "it is also the checkpoint");
    ar_try_output(&out);
    return ar_leave(ctx, scope);
}

static bool write_contents(ar_output *out) {
    const anyrank_contents *contents = &out->contents;
    for (int i = 0; i < contents->dataset_count; i++) {
        const anyrank_dataset *dataset = &contents->datasets[i];
        int64_t *starts;
        if (ar_present(dataset->array) &&
            !ar_partition_of(&out->ctx->comm, dataset->array, dataset->name, &starts))
            return false;
        if (ar_present(dataset->array) && dataset->array->row_starts)
            return refuse_path(out, "sparse matrices are not written");
    }
    const bool npy = ar_has_suffix(out->path, ".npy"), csv = ar_has_suffix(out->path, ".csv");
    if (out->is_checkpoint || (!npy && !csv)) return ar_write_hdf5(out);
    if (contents->dataset_count != 1 || !ar_present(contents->datasets->array) ||
        contents->compression)
        return refuse_path(out, ".npy and .csv files hold one array, uncompressed");
    return (npy ? ar_write_npy : ar_write_csv)(out, contents->datasets->array);
}

bool ar_write_output(ar_output *out) {
    end(out, begin(out) && write_contents(out));
    return ar_agree(&out->ctx->comm);
}

#define FIELD(...) AR_FIELD(anyrank_contents, __VA_ARGS__)

static const ar_struct_type CONTENTS = {&(const anyrank_contents){.size = sizeof(anyrank_contents)},
                                        (const ar_field[]){FIELD(datasets, AR_FIELD_LOCAL),
                                                           FIELD(dataset_count),
                                                           FIELD(attributes, AR_FIELD_LOCAL),
                                                           FIELD(attribute_count),
                                                           FIELD(compression),
                                                           FIELD(spacing, AR_FIELD_LOCAL),
                                                           {0}}};

/* The lists are compared item by item, since each rank has them at an address of its own. */
static bool check_contents(anyrank_context *ctx, const anyrank_contents *c) {
    for (int i = 0; i < c->dataset_count; i++) {
        const anyrank_dataset dataset = c->datasets ? c->datasets[i] : (anyrank_dataset){0};
        if (!c->datasets || ar_present(dataset.array))
            ar_require_pointer(ctx, dataset.name, "datasets and their names");
        ar_require_same_text(ctx, ar_present(dataset.array) ? dataset.name : NULL, "datasets");
    }
    for (int i = 0; i < c->attribute_count; i++)
        if (!c->attributes || !c->attributes[i].name || !c->attributes[i].text)
            ar_refuse(&ctx->device, "attributes, their names and their texts must not be NULL");
    return ar_agree(&ctx->comm);
}

anyrank_status anyrank_write(anyrank_context *ctx, const char *path,
                             const anyrank_contents *contents) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_WRITE);
    ar_output out = {.ctx = ctx, .path = path, .file = -1};
    ar_require_pointer(ctx, path, "path");
    ar_require_pointer(ctx, contents, "contents");
    ar_require_same_text(ctx, path ? strrchr(path, '.') : NULL, "the ending of path");
    if (ar_take_options(ctx, &CONTENTS, contents, &out.contents) && path &&
        check_contents(ctx, &out.contents))
        ar_write_output(&out);
    return ar_leave(ctx, scope);
}
