/* A file is written beside its target, and takes its name only when whole. */
#include "io/write/output.h"

#include "mpi/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Where ranks see different kinds, as an NFS server and its clients do, the later one counts. */
typedef enum { LOCAL, PARALLEL, UNKNOWN, NFS } file_system;

/* An NFS client writes back whole pages, over what another client wrote to the same page, unless
 * its writes are synchronous. */
static const struct {
    bool prefers_mpiio, synchronous, verified;
} POLICIES[] = {[LOCAL] = {false, false, false},
                [PARALLEL] = {true, false, true},
                [UNKNOWN] = {true, true, true},
                [NFS] = {false, true, true}};

static file_system file_system_of(const char *path) {
    enum { ZFS = 0x2fc12fc1, LUSTRE = 0x0bd00bd0, GPFS = 0x47504653 };
    static const struct {
        uint32_t magic;
        file_system kind;
    } known[] = {{EXT4_SUPER_MAGIC, LOCAL},
                 {XFS_SUPER_MAGIC, LOCAL},
                 {BTRFS_SUPER_MAGIC, LOCAL},
                 {F2FS_SUPER_MAGIC, LOCAL},
                 {ZFS, LOCAL},
                 {TMPFS_MAGIC, LOCAL},
                 {RAMFS_MAGIC, LOCAL},
                 {OVERLAYFS_SUPER_MAGIC, LOCAL},
                 {LUSTRE, PARALLEL},
                 {GPFS, PARALLEL},
                 {NFS_SUPER_MAGIC, NFS}};
    struct statfs status;
    if (statfs(path, &status) != 0) return UNKNOWN;
    for (int i = 0; i < AR_COUNT(known); i++)
        if ((uint32_t)status.f_type == known[i].magic) return known[i].kind;
    return UNKNOWN;
}

/* ROMIO takes what precedes a colon for a file system's name, and OMPIO aborts on a long path. */
static bool suits_mpiio(const char *path) {
    enum { LONGEST_PATH = 200 };
    return !strchr(path, ':') && strlen(path) <= LONGEST_PATH;
}

/* Returns the flags with which to open the temporary. */
static int choose_mode(ar_output *out, bool is_plain_hdf5) {
    anyrank_context *ctx = out->ctx;
    int64_t kind = ctx->comm.ranks == 1 ? LOCAL : file_system_of(out->temporary);
    ar_max_words(&ctx->comm, &kind, 1);
    const anyrank_io asked = ctx->options.io;
    out->collective = AR_HAS_MPIIO && is_plain_hdf5 &&
                      (asked ? asked == ANYRANK_IO_MPIIO : POLICIES[kind].prefers_mpiio);
    if (out->collective && !suits_mpiio(out->temporary)) {
        out->collective = false;
        if (!out->contents.size && asked)
            ar_notify(ctx, ANYRANK_NOTE,
                      "%s: MPI-IO cannot take a path that is this long or has a colon, so it is "
                      "written directly",
                      out->path);
    }
    out->verified = out->collective || POLICIES[kind].verified;
    ctx->layout.io = out->collective ? "mpiio" : "direct";
    if (asked == ANYRANK_IO_MPIIO && !AR_HAS_MPIIO)
        ar_refuse(&ctx->device,
                  "`io` mpiio needs a parallel HDF5, and this build has a serial one");
    if (asked == ANYRANK_IO_MPIIO && !ar_mpi_is_running())
        ar_refuse(&ctx->device, "`io` mpiio needs MPI, so start that first");
    return O_RDWR | O_CLOEXEC | (POLICIES[kind].synchronous ? O_DSYNC : 0);
}

void ar_resolve_path(const char *path, char resolved[PATH_MAX]) {
    if (realpath(path, resolved)) return;
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    const size_t length = realpath(folder, resolved) ? strlen(resolved) : 0;
    snprintf(resolved + length, PATH_MAX - length, "%s%s", length ? "/" : "",
             length && slash ? slash + 1 : path);
}

static void fail_to_open(const ar_output *out) {
    const bool machines_fault = errno == ENOSPC || errno == EDQUOT || errno == EIO;
    (machines_fault ? ar_fail_output : ar_refuse_output)(
        out, errno == ENOENT && out->ctx->comm.rank > 0 ? "its folder is not shared by all ranks"
                                                        : strerror(errno));
}

/* A link is followed, so that the file it names is replaced, and keeps its permissions. */
static void create_temporary(ar_output *out) {
    struct stat status;
    const bool exists = stat(out->path, &status) == 0, hinted = out->ctx->options.io_hints;
    if (exists && !S_ISREG(status.st_mode)) ar_refuse_output(out, "it is not a regular file");
    if (exists && access(out->path, W_OK) != 0) ar_refuse_output(out, strerror(errno));
    if (!*out->path) ar_refuse_output(out, "the name is empty");
    if (ar_failed(&out->ctx->device)) return;
    ar_resolve_path(out->path, out->target);
    ar_name_temporary(out);
    if (hinted && suits_mpiio(out->temporary))
        ar_create_with_hints(out->temporary, out->ctx->options.io_hints);
    const int file =
        open(out->temporary, O_RDWR | O_CREAT | O_CLOEXEC | (hinted ? O_NOFOLLOW : O_EXCL), 0666);
    out->created = file >= 0 || hinted;
    if (file >= 0 && exists) fchmod(file, status.st_mode & 0777);
    if (file < 0 || close(file) != 0) fail_to_open(out);
}

bool ar_begin_output(ar_output *out, bool is_plain_hdf5) {
    ar_comm *comm = &out->ctx->comm;
    if (comm->rank == 0) create_temporary(out);
    if (!ar_agree_now(comm)) return false;
    ar_broadcast(comm, out->temporary, sizeof out->temporary, 0);
    if ((out->file = open(out->temporary, choose_mode(out, is_plain_hdf5))) < 0) fail_to_open(out);
    return ar_agree_now(comm);
}

static bool close_temporary(ar_output *out) {
    if (out->file >= 0 && close(out->file) != 0) ar_fail_output(out, strerror(errno));
    out->file = -1;
    return ar_agree_now(&out->ctx->comm);
}

/* Opening it anew makes a network file system look at what the other nodes wrote. */
static bool verify(ar_output *out) {
    if ((out->file = open(out->temporary, O_RDONLY | O_CLOEXEC)) < 0)
        ar_fail_output(out, strerror(errno));
    else
        ar_verify_bytes(out);
    return close_temporary(out);
}

bool ar_close_output(ar_output *out, bool whole) {
    if (whole && fsync(out->file) != 0) ar_fail_output(out, strerror(errno));
    return close_temporary(out) && whole && (!out->verified || verify(out));
}

typedef struct {
    char path[sizeof((ar_output *)0)->temporary + 8];
} backup;

static backup backup_of(const ar_output *out) {
    backup b;
    snprintf(b.path, sizeof b.path, "%s.old", out->temporary);
    return b;
}

/* Until the last has its name, each earlier file is kept under a second one, so that it can be put
 * back. */
static void rename_all(ar_output *outs, int count) {
    int done = 0;
    for (; done < count; done++) {
        ar_output *out = &outs[done];
        out->is_new =
            done + 1 < count && link(out->target, backup_of(out).path) != 0 && errno == ENOENT;
        if (rename(out->temporary, out->target) == 0) continue;
        ar_fail_output(out, strerror(errno));
        break;
    }
    for (int i = 0; i + 1 < count; i++) {
        const bool undoing = i < done && done < count;
        if (undoing && outs[i].is_new) unlink(outs[i].target);
        if (undoing)
            rename(backup_of(&outs[i]).path, outs[i].target);
        else
            unlink(backup_of(&outs[i]).path);
    }
}

void ar_end_outputs(ar_output *outs, int count, bool keep) {
    if (keep && count && outs->created) rename_all(outs, count);
    for (int i = 0; i < count; i++)
        if (outs[i].created && (!keep || ar_failed(&outs->ctx->device))) unlink(outs[i].temporary);
}
