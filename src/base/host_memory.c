#include "base/host_memory.h"

#include "base/array.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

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

/* The two versions of control groups. */
static const struct {
    const char *controller, *root, *limit, *used;
} GROUPS[] = {{"", "/sys/fs/cgroup", "memory.max", "anon "},
              {"memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "}};

/* A line of /proc/self/cgroup is NUMBER:CONTROLLERS:PATH. A scheduler may set the limit on any
 * ancestor of this process's group. */
static int64_t free_in_group(char *line) {
    char *controllers = strchr(line, ':'), *path = controllers ? strchr(++controllers, ':') : NULL;
    if (!path) return INT64_MAX;
    *path++ = '\0';
    int64_t bytes = INT64_MAX;
    for (int i = 0; i < AR_COUNT(GROUPS); i++) {
        if (*GROUPS[i].controller ? !strstr(controllers, GROUPS[i].controller) : *controllers)
            continue;
        for (char *end = path + strcspn(path, "\n"); end; end = strrchr(path, '/')) {
            char folder[PATH_MAX + 32];
            *end = '\0';
            snprintf(folder, sizeof folder, "%s%s", GROUPS[i].root, path);
            const int64_t limit = find_number(folder, GROUPS[i].limit, "");
            if (limit >= 0)
                bytes = ar_min(
                    bytes, limit - ar_max(find_number(folder, "memory.stat", GROUPS[i].used), 0));
        }
    }
    return bytes;
}

static const struct {
    int resource;
    const char *used;
} CAPS[] = {{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}};

int64_t ar_process_free_bytes(void) {
    int64_t bytes = INT64_MAX;
    for (int i = 0; i < AR_COUNT(CAPS); i++) {
        struct rlimit limit;
        if (getrlimit(CAPS[i].resource, &limit) == 0 && limit.rlim_cur < INT64_MAX)
            bytes = ar_min(bytes, (int64_t)limit.rlim_cur -
                                      1024 * find_number("/proc/self", "status", CAPS[i].used));
    }
    return bytes;
}

int64_t ar_host_free_bytes(void) {
    const int64_t kibibytes = find_number("/proc", "meminfo", "MemAvailable:");
    int64_t bytes = kibibytes < 0 ? INT64_MAX : kibibytes * 1024;
    char line[PATH_MAX];
    FILE *groups = fopen("/proc/self/cgroup", "r");
    while (groups && fgets(line, sizeof line, groups))
        bytes = ar_min(bytes, free_in_group(line));
    if (groups) fclose(groups);
    return bytes;
}
