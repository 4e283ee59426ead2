/* Preloaded into the command, it spoils one call on the files of the working folder.
 *
 *     FAULT="ACTION NUMBER RANK"
 *
 * "fail" and "kill" strike that rank's call of that number, from 1. "signal" raises SIGUSR1 when
 * the rank has synced that many files. A line on standard error says that the fault happened.
 * "stall" makes that sync take three seconds. "locale" takes the environment's locale, which must
 * have a decimal comma. "mount" shows that rank a file system of the type NUMBER, which with
 * FAULT_LOSES_WRITES set loses some bytes at a sync. "cgroups" looks for the system's files about
 * control groups under the working folder. "stale" leads that rank from the name new.* to old.*
 * until it has opened the folder that many times, as the cache of an NFS client does. "refuse"
 * makes fallocate fail with the error NUMBER, "card" shows the device file of a GPU, and "aware"
 * has Open MPI claim to take its pointers. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

static char action[16], folder[PATH_MAX];
static long countdown, file_system, stale, refusal;

__attribute__((constructor)) static void arm(void) {
    const char *fault = getenv("FAULT"), *rank = getenv("PMIX_RANK");
    if (!rank) rank = getenv("PMI_RANK");
    if (!fault || strcmp(program_invocation_short_name, "anyrank") != 0 ||
        !getcwd(folder, sizeof folder))
        return;
    char *rest;
    const size_t length = strcspn(fault, " ");
    snprintf(action, sizeof action, "%.*s", (int)length, fault);
    if (strcmp(action, "locale") == 0 &&
        !(setlocale(LC_ALL, "") && *localeconv()->decimal_point == ','))
        abort();
    countdown = strtol(fault + length, &rest, 10);
    if (strtol(rest, NULL, 10) != (rank ? strtol(rank, NULL, 10) : 0)) countdown = 0;
    if (strcmp(action, "mount") == 0) file_system = countdown, countdown = 0;
    if (strcmp(action, "refuse") == 0) refusal = countdown, countdown = 0;
    if (strcmp(action, "stale") == 0) stale = countdown, countdown = 0;
}

static bool strikes(const char *call, const char *path) {
    if (!path) return false; /* NCCL tries to open that */
    const bool stalling = strcmp(action, "stall") == 0;
    const bool signalling = stalling || strcmp(action, "signal") == 0;
    const bool ours =
        path[0] == '/' ? strncmp(path, folder, strlen(folder)) == 0 : !strchr(path, ':');
    if (countdown <= 0 || !ours || (signalling && strcmp(call, "fsync") != 0) || --countdown)
        return false;
    fprintf(stderr, "fault: %s %s\n", call, path);
    if (stalling)
        sleep(3);
    else if (strcmp(action, "fail") != 0)
        raise(signalling ? SIGUSR1 : SIGKILL);
    errno = EIO;
    return !signalling;
}

static bool strikes_file(const char *call, int file) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return countdown > 0 && readlink(link, path, sizeof path - 1) > 0 && strikes(call, path);
}

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

#define ON_FILE(type, name, parameters, ...)                                                       \
    type name parameters {                                                                         \
        return strikes_file(#name, file) ? -1 : NEXT(name)(__VA_ARGS__);                           \
    }

ON_FILE(ssize_t, read, (int file, void *to, size_t count), file, to, count)
ON_FILE(ssize_t, write, (int file, const void *from, size_t count), file, from, count)
ON_FILE(ssize_t, pread, (int file, void *to, size_t count, off_t at), file, to, count, at)
ON_FILE(ssize_t, pread64, (int file, void *to, size_t count, off_t at), file, to, count, at)
ON_FILE(ssize_t, pwrite, (int file, const void *from, size_t count, off_t at), file, from, count,
        at)
ON_FILE(ssize_t, pwrite64, (int file, const void *from, size_t count, off_t at), file, from, count,
        at)
ON_FILE(ssize_t, readv, (int file, const struct iovec *runs, int count), file, runs, count)
ON_FILE(ssize_t, writev, (int file, const struct iovec *runs, int count), file, runs, count)
ON_FILE(ssize_t, preadv, (int file, const struct iovec *runs, int count, off_t at), file, runs,
        count, at)
ON_FILE(ssize_t, pwritev, (int file, const struct iovec *runs, int count, off_t at), file, runs,
        count, at)
ON_FILE(int, ftruncate, (int file, off_t length), file, length)
ON_FILE(int, ftruncate64, (int file, off_t length), file, length)

int fallocate(int file, int mode, off_t at, off_t length) {
    if (refusal) errno = (int)refusal;
    return refusal || strikes_file("fallocate", file) ? -1
                                                      : NEXT(fallocate)(file, mode, at, length);
}

int fsync(int file) {
    if (file_system && getenv("FAULT_LOSES_WRITES"))
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, lseek(file, 0, SEEK_END) - 5000,
                  100);
    return strikes_file("fsync", file) ? -1 : NEXT(fsync)(file);
}

int statfs(const char *path, struct statfs *status) {
    const int result = NEXT(statfs)(path, status);
    Dl_info caller;
    if (file_system && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "libanyrank"))
        status->f_type = file_system;
    return result;
}

FILE *fopen(const char *path, const char *mode) {
    char moved[PATH_MAX];
    const bool moving = strcmp(action, "cgroups") == 0 && strstr(path, "/cgroup");
    snprintf(moved, sizeof moved, "%s%s", moving ? "." : "", path);
    return NEXT(fopen)(moved, mode);
}

DIR *opendir(const char *path) {
    stale -= stale && strcmp(path, ".") == 0;
    return NEXT(opendir)(path);
}

static const char *as_cached(const char *path, char cached[PATH_MAX]) {
    if (!stale || !path || strncmp(path, "new.", 4) != 0) return path;
    snprintf(cached, PATH_MAX, "old.%s", path + 4);
    return cached;
}

int access(const char *path, int mode) {
    if (strcmp(action, "card") == 0 && strcmp(path, "/dev/nvidia0") == 0) return 0;
    return NEXT(access)(as_cached(path, (char[PATH_MAX]){""}), mode);
}

int MPIX_Query_cuda_support(void) {
    return strcmp(action, "aware") == 0 || NEXT(MPIX_Query_cuda_support)();
}

int close(int file) {
    const bool struck = strikes_file("close", file);
    const int status = NEXT(close)(file);
    if (struck) errno = EIO;
    return struck ? -1 : status;
}

int rename(const char *from, const char *to) {
    return strikes("rename", from) ? -1 : NEXT(rename)(from, to);
}

#define OPEN(name)                                                                                 \
    int name(const char *path, int flags, ...) {                                                   \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        const int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, int) : 0;                    \
        va_end(rest);                                                                              \
        if (file_system && (flags & O_DSYNC)) fputs("synchronous open\n", stderr);                 \
        char cached[PATH_MAX];                                                                     \
        return strikes(#name, path) ? -1 : NEXT(name)(as_cached(path, cached), flags, mode);       \
    }

OPEN(open)
OPEN(open64)

/* What a build with _FORTIFY_SOURCE calls when there is no mode. */
int fortified_open(const char *path, int flags) __asm__("__open_2");
int fortified_open(const char *path, int flags) {
    return open(path, flags, 0);
}
