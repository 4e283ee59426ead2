#include "base/host_memory.h"

#include "base/array.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void *ar_host_allocate(int64_t bytes) {
    const bool large = bytes >= 2L * HUGE_PAGE;
    void *block;
    if (posix_memalign(&block, large ? HUGE_PAGE : CACHE_LINE, bytes) != 0) return NULL;
    if (large) madvise(block, bytes, MADV_HUGEPAGE);
    return block;
}

/* Copies what follows `key` on the first line of a system file that starts with it. */
static bool find_line(const char *folder, const char *name, const char *key, char *rest) {
    char path[2 * PATH_MAX], line[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    if (file) fclose(file);
    if (found) snprintf(rest, PATH_MAX, "%s", strtok(line, "\n") + strlen(key));
    return found;
}

/* The number after `key`, or -1 where there is none. */
static int64_t find_number(const char *folder, const char *name, const char *key) {
    char rest[PATH_MAX], *end;
    if (!find_line(folder, name, key, rest)) return -1;
    const int64_t number = strtoll(rest, &end, 10);
    return end == rest ? -1 : number;
}

int64_t ar_host_free_bytes(void) {
    const int64_t kibibytes = find_number("/proc", "meminfo", "MemAvailable:");
    int64_t bytes = kibibytes < 0 ? INT64_MAX : kibibytes * 1024;

    /* A scheduler may set the limit on any ancestor of this process's group. */
    char group[PATH_MAX], folder[PATH_MAX + 16];
    if (!find_line("/proc/self", "cgroup", "0::", group)) return bytes;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(folder, sizeof folder, "/sys/fs/cgroup%s", group);
        const int64_t limit = find_number(folder, "memory.max", "");
        if (limit >= 0) bytes = ar_min(bytes, limit - find_number(folder, "memory.stat", "anon "));
    }
    return bytes;
}
