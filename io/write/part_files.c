/* The temporary of NAME is .anyrank-NAME.MACHINE-PROCESS-SERIAL.part, so that a later run can tell
 * whether its writer still lives. No name is used twice: an NFS client may remember the file that
 * last had it, which by then is a finished output. */
#include "io/write/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Equal for processes whose numbers mean the same: one boot, one namespace. 0 if it is unknown. */
static unsigned long machine_tag(void) {
    char text[128] = "";
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    const bool known =
        file >= 0 && read(file, text, 63) > 0 && readlink("/proc/self/ns/pid", text + 64, 63) > 0;
    if (file >= 0) close(file);
    return known ? crc32(0, (const Bytef *)text, sizeof text) : 0;
}

/* A process that is dead but not yet reaped has no executable. Another user's may be hidden. */
static bool is_gone(unsigned long process, DIR *folder, const char *name) {
    char link[64], target[1];
    struct stat status;
    snprintf(link, sizeof link, "/proc/%lu/exe", process);
    return fstatat(dirfd(folder), name, &status, 0) == 0 && status.st_uid == geteuid() &&
           readlink(link, target, sizeof target) < 0 && errno == ENOENT;
}

/* A checkpoint has one writer, so whatever it left on any machine is dead. MPI-IO's lock files
 * start with the temporary's name, and go with it. */
static void remove_leftovers(const ar_output *out, const char *path, const char *prefix,
                             unsigned long machine) {
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0) continue;
        char *at = (char *)entry->d_name + strlen(prefix);
        const bool of_release_0_2 = strcmp(at, "part") == 0;
        const unsigned long its_machine = strtoul(at, &at, 16);
        const unsigned long process = *at == '-' ? strtoul(at + 1, &at, 10) : 0;
        if (*at == '-') strtoul(at + 1, &at, 16);
        const bool is_part = process && strncmp(at, ".part", 5) == 0;
        if (out->is_checkpoint ? is_part || of_release_0_2
                               : is_part && machine && its_machine == machine &&
                                     is_gone(process, folder, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder) closedir(folder);
}

void ar_name_temporary(ar_output *out) {
    enum { LONGEST_NAME = 150 };
    const char *name = basename(out->target);
    char folder[PATH_MAX], prefix[NAME_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - out->target), out->target);
    if (strlen(name) <= LONGEST_NAME)
        snprintf(prefix, sizeof prefix, ".anyrank-%.150s.", name);
    else
        snprintf(prefix, sizeof prefix, ".anyrank-%lx.",
                 crc32_z(0, (const Bytef *)name, strlen(name)));
    const unsigned long machine = machine_tag();
    remove_leftovers(out, folder, prefix, machine);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(out->temporary, sizeof out->temporary, "%.*s%s%lx-%d-%lx.part",
             (int)(name - out->target), out->target, prefix, machine, getpid(), now.tv_nsec);
}
