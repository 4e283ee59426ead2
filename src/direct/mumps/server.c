/* anyrank-factor: MUMPS in a process of its own, which serves one matrix on its standard input.
 *
 *     request, rows, columns, values  ->  prediction
 *     most bytes                      ->  outcome
 *     and for each solve: transposed, vector  ->  vector
 *
 * MUMPS cannot be interrupted, keeps global state, and defines stand-ins for MPI's functions. None
 * of that can harm the library from here, and ending this process ends a factoring. */
#include "direct/mumps/driver.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORLD = -987654 }; /* as MUMPS's guide has it */

static FILE *replies;

static void *allocate(int64_t count, size_t size) {
    void *list = calloc(count + 1, size);
    if (!list) _exit(1);
    return list;
}

static void *receive(void *data, int64_t count, size_t size) {
    if (fread(data, size, count, stdin) != (size_t)count) _exit(0);
    return data;
}

static void *receive_list(int64_t count, size_t size) {
    return receive(allocate(count, size), count, size);
}

static void send_back(const void *data, int64_t count, size_t size) {
    if (fwrite(data, size, count, replies) != (size_t)count || fflush(replies)) _exit(0);
}

/* The library's process may be killed in the middle of a factoring. */
static void *end_with_the_library(void *unused) {
    (void)unused;
    poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP, 0}, 1, -1);
    _exit(0);
}

int main(void) {
    replies = fdopen(dup(STDIN_FILENO), "w");
    pthread_t watcher;
    if (!replies || pthread_create(&watcher, NULL, end_with_the_library, NULL)) return 1;
    ar_front_request request;
    receive(&request, 1, sizeof request);
    const size_t number_bytes = (request.is_complex ? 2 : 1) * sizeof(double);
    ar_front_entries entries;
    entries.rows = receive_list(request.count, sizeof *entries.rows);
    entries.columns = receive_list(request.count, sizeof *entries.columns);
    entries.values = receive_list(request.count, number_bytes);

    void *mumps = allocate(ar_mumps_driver.size, 1);
    ar_front_reply reply = ar_mumps_driver.analyse(mumps, WORLD, &request, entries);
    send_back(&reply, 1, sizeof reply);
    double most_bytes;
    receive(&most_bytes, 1, sizeof most_bytes);
    reply = ar_mumps_driver.factor(mumps, most_bytes);
    send_back(&reply, 1, sizeof reply);
    free(entries.rows), free(entries.columns), free(entries.values);

    double *vector = allocate(request.order, number_bytes);
    while (!reply.status) {
        bool transposed;
        receive(&transposed, 1, sizeof transposed);
        reply =
            ar_mumps_driver.solve(mumps, receive(vector, request.order, number_bytes), transposed);
        if (!reply.status) send_back(vector, request.order, number_bytes);
    }
    _exit(0);
}
