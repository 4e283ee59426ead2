/* Safe output: a file is written beside its target, and takes its name only when whole. */
#include "io/output.h"

#include "io/source.h"
#include "mpi/collective.h"
#include "mpi/partition.h"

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

bool ar_for_pieces(anyrank_context *ctx, const anyrank_array *array, ar_piece_taker *take,
                   void *writer) {
    ar_device *device = &ctx->device;
    const int64_t size = ar_type_bytes(array->type),
                  rows = array->replicated && ctx->rank ? 0 : array->rows;
    const ar_pieces pieces = ar_cut_rows(array, rows, AR_PIECE_BYTES / size);
    const bool on_card = array->memory == ANYRANK_DEVICE;
    char nothing,
        *pinned =
            on_card ? ar_allocate(device, AR_PINNED, pieces.thickness * pieces.inner, size) : NULL;
    const int64_t count = (int64_t)ar_largest(ctx, (double)pieces.count);
    if (!ar_agree(ctx)) return false;
    for (int64_t number = 0; number < count; number++) {
        ar_box box = ar_piece(&pieces, ar_failed(device) ? count : number);
        void *items = box.items ? ar_offset(array->data, box.offset * size) : &nothing;
        if (on_card) ar_fetch(device, pinned, items, box.items * size);
        box.start[0] += array->first_row;
        box.offset += array->first_row * ar_row_items(array);
        take(writer, &box, on_card ? pinned : items);
    }
    ar_free(device, pinned);
    return ar_agree(ctx);
}

static bool refuse_path(const ar_output *out, const char *reason) {
    return ar_refuse(&out->ctx->device, "%s: cannot write: %s", out->path, reason);
}

/* A link is followed, so that the file it names is replaced, and keeps its permissions. */
static void create_temporary(ar_output *out) {
    struct stat status;
    const bool exists = stat(out->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) refuse_path(out, "it is not a regular file");
    if (exists && access(out->path, W_OK) != 0) refuse_path(out, strerror(errno));
    if (!*out->path) refuse_path(out, "the name is empty");
    if (ar_failed(&out->ctx->device)) return;
    if (!exists || !realpath(out->path, out->target))
        snprintf(out->target, sizeof out->target, "%s", out->path);

    const uint32_t tag =
        (uint32_t)getpid() << 10 ^ (uint32_t)(uint64_t)(1e6 * MPI_Wtime()) ^ (uint32_t)time(NULL);
    const char *slash = strrchr(out->target, '/');
    snprintf(out->temporary, sizeof out->temporary, "%.*s.anyrank-%08x.part",
             slash ? (int)(slash - out->target) + 1 : 0, out->target, tag);
    out->file = open(out->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (out->file < 0)
        (errno == ENOSPC || errno == EDQUOT || errno == EIO ? ar_fail_output
                                                            : refuse_path)(out, strerror(errno));
    if (out->file >= 0 && exists) fchmod(out->file, status.st_mode & 0777);
}

static bool begin(ar_output *out) {
    if (out->ctx->rank == 0) create_temporary(out);
    if (!ar_agree(out->ctx)) return false;
    ar_broadcast(out->ctx, out->temporary, sizeof out->temporary, 0);
    if (out->ctx->rank > 0 && (out->file = open(out->temporary, O_RDWR | O_CLOEXEC)) < 0)
        refuse_path(out,
                    errno == ENOENT ? "its folder is not shared by all ranks" : strerror(errno));
    return ar_agree(out->ctx);
}

static void end(ar_output *out, bool keep) {
    const bool made = out->file >= 0;
    if (made && keep && fsync(out->file) != 0) ar_fail_output(out, strerror(errno));
    if (made && close(out->file) != 0) ar_fail_output(out, strerror(errno));
    keep &= ar_agree(out->ctx);
    if (out->ctx->rank > 0 || !made) return;
    if (keep && rename(out->temporary, out->target) != 0)
        keep = ar_fail_output(out, strerror(errno));
    if (!keep) unlink(out->temporary);
}

anyrank_status anyrank_check_output(anyrank_context *ctx, const char *path,
                                    const char *const *sources, int source_count) {
    const ar_scope scope = ar_enter(ctx);
    ar_output out = {.ctx = ctx, .path = path, .file = -1};
    struct stat output, input;
    for (int i = 0; i < source_count && stat(path, &output) == 0; i++) {
        const char *detail;
        char source[PATH_MAX];
        ar_split_source(sources[i], source, &detail);
        if (stat(source, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            refuse_path(&out, "it is also an input");
    }
    begin(&out);
    end(&out, false);
    return ar_leave(ctx, scope);
}

static bool write_contents(ar_output *out) {
    const anyrank_contents *contents = &out->contents;
    for (int i = 0; i < contents->dataset_count; i++) {
        const anyrank_dataset *dataset = &contents->datasets[i];
        int64_t *starts;
        if (ar_present(dataset->array) &&
            !ar_partition_of(out->ctx, dataset->array, dataset->name, &starts))
            return false;
        if (ar_present(dataset->array) && dataset->array->row_starts)
            return refuse_path(out, "sparse matrices are not written");
    }
    const bool npy = ar_has_suffix(out->path, ".npy"), csv = ar_has_suffix(out->path, ".csv");
    if (!npy && !csv) return ar_write_hdf5(out);
    if (contents->dataset_count != 1 || !ar_present(contents->datasets->array) ||
        contents->compression)
        return refuse_path(out, ".npy and .csv files hold one array, uncompressed");
    return (npy ? ar_write_npy : ar_write_csv)(out, contents->datasets->array);
}

anyrank_status anyrank_write(anyrank_context *ctx, const char *path,
                             const anyrank_contents *contents) {
    const ar_scope scope = ar_enter(ctx);
    ar_output out = {.ctx = ctx, .path = path, .file = -1, .contents = {.size = sizeof *contents}};
    ar_copy_sized(&out.contents, contents);
    const bool written = begin(&out) && write_contents(&out);
    end(&out, written);
    return ar_leave(ctx, scope);
}
