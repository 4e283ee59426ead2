#include "direct/server.h"

#include "base/array.h"
#include "base/host_memory.h"
#include "base/loading.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MILLISECONDS_BETWEEN_LOOKS = 100 };

struct ar_server {
    ar_device *device;
    int socket;
    pid_t process, parent;
    bool has_factors; /* a solve is not cancelled, which would spoil a plan's next */
};

/* A forked copy of this process leaves the server to the original. */
static void stop(void *self) {
    const ar_server *s = self;
    close(s->socket);
    if (s->parent == getpid()) kill(s->process, SIGKILL), waitpid(s->process, NULL, 0);
}

/* The first of two equal names counts. */
static char **environment_with(ar_device *device, char *first, char *second) {
    int64_t count = 0;
    while (environ[count])
        count++;
    char **list = ar_allocate(device, AR_HOST, count + 3, sizeof *list);
    if (!list) return NULL;
    list[0] = first, list[1] = second;
    memcpy(list + 2, environ, (count + 1) * sizeof *list);
    return list;
}

/* Signals to the whole job, as from a terminal or SLURM, are for the library to act on. */
ar_server *ar_start_server(ar_device *device) {
    char path[PATH_MAX], threads[2][40];
    ar_path_beside_library(path, ".", "anyrank-factor");
    snprintf(threads[0], sizeof threads[0], "OMP_NUM_THREADS=%d", device->threads);
    snprintf(threads[1], sizeof threads[1], "OPENBLAS_NUM_THREADS=%d", device->threads);
    char **environment = environment_with(device, threads[0], threads[1]);
    ar_server *s = ar_allocate(device, AR_HOST, 1, sizeof *s);
    int ends[2], error;
    if (!s) return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
        error = errno;
    } else {
        posix_spawn_file_actions_t files;
        posix_spawnattr_t attributes;
        sigset_t all;
        sigfillset(&all);
        posix_spawnattr_init(&attributes), posix_spawn_file_actions_init(&files);
        posix_spawnattr_setsigmask(&attributes, &all);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
        posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        *s = (ar_server){device, ends[0], .parent = getpid()};
        error = posix_spawn(&s->process, path, &files, &attributes, (char *[]){path, NULL},
                            environment);
        posix_spawnattr_destroy(&attributes), posix_spawn_file_actions_destroy(&files);
        close(ends[1]);
        if (error) close(ends[0]);
    }
    if (error) return ar_fail(device, "cannot start %s: %s", path, strerror(error)), NULL;
    ar_on_release(device, s, stop);
    return s;
}

static bool transfer(const ar_server *s, void *data, int64_t bytes, bool sending) {
    for (char *at = data, *end = at + bytes; at < end && !ar_failed(s->device);) {
        if (!s->has_factors) ar_heed_cancel(s->device);
        if (poll(&(struct pollfd){s->socket, sending ? POLLOUT : POLLIN, 0}, 1,
                 MILLISECONDS_BETWEEN_LOOKS) < 1)
            continue;
        const ssize_t done = sending ? send(s->socket, at, end - at, MSG_NOSIGNAL | MSG_DONTWAIT)
                                     : recv(s->socket, at, end - at, MSG_DONTWAIT);
        if (done > 0)
            at += done;
        else if (done == 0 || (errno != EINTR && errno != EAGAIN))
            ar_fail(s->device, "anyrank-factor, which holds the factors, has ended; the node may "
                               "have run out of memory");
    }
    return !ar_failed(s->device);
}

bool ar_analyse_by_server(ar_server *s, ar_front_request request, ar_front_entries entries,
                          ar_front_reply *reply) {
    const int64_t count = request.count;
    transfer(s, &request, sizeof request, true);
    transfer(s, entries.rows, count * (int64_t)sizeof *entries.rows, true);
    transfer(s, entries.columns, count * (int64_t)sizeof *entries.columns, true);
    transfer(s, entries.values, (count << request.is_complex) * (int64_t)sizeof(double), true);
    return transfer(s, reply, sizeof *reply, false);
}

bool ar_factor_by_server(ar_server *s, ar_front_reply *reply) {
    double most_bytes = (double)ar_host_free_bytes();
    transfer(s, &most_bytes, sizeof most_bytes, true);
    return s->has_factors = transfer(s, reply, sizeof *reply, false);
}

void ar_solve_by_server(const ar_server *s, double *vector, int64_t count, bool transposed) {
    const int64_t bytes = count * (int64_t)sizeof *vector;
    transfer(s, &transposed, sizeof transposed, true);
    transfer(s, vector, bytes, true), transfer(s, vector, bytes, false);
}
