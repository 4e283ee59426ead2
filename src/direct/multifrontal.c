/* Large sparse factors by MUMPS, which direct/server runs. */
#include "direct/factors.h"

#include "base/host_memory.h"
#include "base/loading.h"
#include "direct/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MILLISECONDS_BETWEEN_LOOKS = 100 };
/* Refinement mends what assembly has rounded differently in the two triangles. */
static const double SYMMETRY_SLACK = 64 * DBL_EPSILON;

typedef struct {
    int socket;
    pid_t process, parent;
} server;

/* A forked copy of this process leaves the server to the original. */
static void stop(void *self) {
    const server *s = self;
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
static server *start(ar_device *device) {
    char path[PATH_MAX], threads[2][40];
    ar_path_beside_library(path, ".", "anyrank-factor");
    snprintf(threads[0], sizeof threads[0], "OMP_NUM_THREADS=%d", device->threads);
    snprintf(threads[1], sizeof threads[1], "OPENBLAS_NUM_THREADS=%d", device->threads);
    char **environment = environment_with(device, threads[0], threads[1]);
    server *s = ar_allocate(device, AR_HOST, 1, sizeof *s);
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
        *s = (server){ends[0], .parent = getpid()};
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

/* Only a factoring may be cancelled, since a solve that was cut short would spoil a plan's next. */
static bool transfer(const ar_factors *f, void *data, int64_t bytes, bool sending) {
    const server *s = f->library;
    for (char *at = data, *end = at + bytes; at < end && !ar_failed(f->device);) {
        if (!f->solve) ar_heed_cancel(f->device);
        if (poll(&(struct pollfd){s->socket, sending ? POLLOUT : POLLIN, 0}, 1,
                 MILLISECONDS_BETWEEN_LOOKS) < 1)
            continue;
        const ssize_t done = sending ? send(s->socket, at, end - at, MSG_NOSIGNAL | MSG_DONTWAIT)
                                     : recv(s->socket, at, end - at, MSG_DONTWAIT);
        if (done > 0)
            at += done;
        else if (done == 0 || (errno != EINTR && errno != EAGAIN))
            ar_fail(f->device, "anyrank-factor, which holds the factors, has ended; the node may "
                               "have run out of memory");
    }
    return !ar_failed(f->device);
}

static void conjugate(const ar_factors *f, double *vector) {
    for (int64_t i = 1; f->is_complex && i < f->order; i += 2)
        vector[i] = -vector[i];
}

static void solve(const ar_factors *f, double *vector, bool transposed) {
    const int64_t bytes = f->order * (int64_t)sizeof *vector;
    if (transposed) conjugate(f, vector);
    transfer(f, &transposed, sizeof transposed, true);
    transfer(f, vector, bytes, true), transfer(f, vector, bytes, false);
    if (transposed) conjugate(f, vector);
}

static double scaled_value_at(const ar_factors *f, int64_t row, int64_t column) {
    int64_t low = f->host.starts[row];
    for (int64_t high = f->host.starts[row + 1]; low < high;) {
        const int64_t middle = (low + high) / 2, found = ar_host_column(f, row, middle);
        if (found == column) return ar_scaled_value(f, row, middle);
        found < column ? (low = middle + 1) : (high = middle);
    }
    return 0;
}

/* A complex matrix is read from its even rows, and its scales go by pairs. */
static void set_scales(ar_factors *f, bool symmetric) {
    for (int64_t i = 0; i < f->order; i++) {
        const int64_t first = i - (f->is_complex && i % 2);
        f->left[i] = symmetric ? ldexp(1, ilogb(f->weights[first]) / 2) : f->weights[first];
        f->right[i] = symmetric ? f->left[i] : f->column_scales[first];
    }
}

static bool is_symmetric(const ar_factors *f) {
    const int64_t width = 1 + f->is_complex;
    for (int64_t row = 0; row < f->order; row += width)
        for (int64_t entry = f->host.starts[row]; entry < f->host.starts[row + 1]; entry++) {
            const int64_t column = ar_host_column(f, row, entry), part = column & (width - 1);
            const double value = ar_scaled_value(f, row, entry);
            if (value != 0 &&
                !(fabs(value - scaled_value_at(f, column - part, row + part)) <= SYMMETRY_SLACK))
                return false;
        }
    return true;
}

/* MUMPS adds up entries with equal indices, so the parts of a complex number may come apart. */
static bool send_matrix(const ar_factors *f, ar_front_request *request) {
    const int shift = f->is_complex;
    int32_t *rows = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *rows),
            *columns = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *columns);
    double *values = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *values);
    if (!rows || !columns || !values) return false;
    int64_t count = 0;
    for (int64_t row = 0; row < f->order; row += 1 + shift)
        for (int64_t entry = f->host.starts[row]; entry < f->host.starts[row + 1]; entry++) {
            const int64_t column = ar_host_column(f, row, entry), imaginary = column & shift;
            const double value = ar_scaled_value(f, row, entry);
            if (value == 0 || (request->symmetric && column - imaginary > row)) continue;
            rows[count] = (int32_t)(row >> shift) + 1,
            columns[count] = (int32_t)(column >> shift) + 1;
            if (shift) values[2 * count + !imaginary] = 0;
            values[(count++ << shift) + imaginary] = imaginary ? -value : value;
        }
    request->count = count;
    transfer(f, request, sizeof *request, true);
    transfer(f, rows, count * (int64_t)sizeof *rows, true);
    transfer(f, columns, count * (int64_t)sizeof *columns, true);
    transfer(f, values, (count << shift) * (int64_t)sizeof *values, true);
    ar_free(f->device, rows), ar_free(f->device, columns), ar_free(f->device, values);
    return !ar_failed(f->device);
}

static bool is_ready(const ar_factors *f, ar_front_reply *reply, ar_direct_facts *known) {
    if (!transfer(f, reply, sizeof *reply, false)) return false;
    if (reply->status < 0)
        return ar_fail(f->device, "MUMPS has failed with its error %d", (int)reply->status);
    if (reply->status == AR_FRONTS_SINGULAR) known->state = AR_ZERO_PIVOT;
    if (reply->status == AR_FRONTS_TOO_LARGE)
        known->state = AR_TOO_LARGE, known->bytes = reply->bytes;
    return reply->status == AR_FRONTS_READY;
}

void ar_factor_by_fronts(ar_factors *f, ar_factoring how, ar_direct_facts *known) {
    f->solve = NULL;
    if (!(f->library = start(f->device))) return;
    set_scales(f, true);
    ar_front_request request = {f->order >> f->is_complex, .is_complex = f->is_complex,
                                !how.cautious && is_symmetric(f), how.cautious, how.most_flops};
    set_scales(f, request.symmetric);
    ar_front_reply reply;
    if (!send_matrix(f, &request) || !is_ready(f, &reply, known) ||
        !ar_can_afford(how, reply.flops, reply.bytes, known))
        return;
    double most_bytes = (double)ar_host_free_bytes();
    if (!transfer(f, &most_bytes, sizeof most_bytes, true) || !is_ready(f, &reply, known)) return;
    known->state = AR_FACTORED;
    f->solve = solve;
}
