/* anyrank-factor: MUMPS in a process of its own, which serves one matrix on its standard input.
 *
 * MUMPS cannot be interrupted, keeps global state, and defines stand-ins for MPI's functions. None
 * of that can harm the library from here, and ending this process ends a factoring. */
#include "direct/protocol.h"

#include <dmumps_c.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zmumps_c.h>

/* MUMPS's jobs, controls, figures and errors, by the numbers of its guide. */
enum { START = -1, ANALYSE = 1, FACTOR = 2, SOLVE = 3, WORLD = -987654 };
enum { MATCHING = 6, ORDERING = 7, TRANSPOSING = 9, COMPRESSING = 12, EXTRA_PERCENT = 14 };
enum { MINIMUM_FILL = 2, BEST_AT_HAND = 7, MEGABYTES = 17 };

/* Nested dissection takes as long as this many operations for each entry, and may save most. */
static const double FLOPS_OF_DISSECTION = 4e4;
/* It leaves about this share of the operations beyond that. */
static const double SHARE_LEFT = 0.25;

static FILE *replies;
static ar_front_request request;
static DMUMPS_STRUC_C real;
static ZMUMPS_STRUC_C complex;

#define FIELD(name) (*(request.is_complex ? &complex.name : &real.name))
#define CONTROL(number) FIELD(icntl[(number)-1])

static void receive(void *data, int64_t count, size_t size) {
    if (fread(data, size, count, stdin) != (size_t)count) _exit(0);
}

static void send_back(const void *data, int64_t count, size_t size) {
    if (fwrite(data, size, count, replies) != (size_t)count || fflush(replies)) _exit(0);
}

static void *receive_list(int64_t count, size_t size) {
    void *list = malloc(count * size + 1);
    if (!list) _exit(1);
    receive(list, count, size);
    return list;
}

static ar_front_reply run(int job) {
    FIELD(job) = job;
    request.is_complex ? zmumps_c(&complex) : dmumps_c(&real);
    const int error = FIELD(infog[0]);
    return (ar_front_reply){error >= 0                                   ? AR_FRONTS_READY
                            : error == -6 || error == -10                ? AR_FRONTS_SINGULAR
                            : error == -5 || error == -7 || error == -13 ? AR_FRONTS_TOO_LARGE
                                                                         : error,
                            FIELD(rinfog[0]), 1e6 * FIELD(infog[MEGABYTES - 1])};
}

static void start(size_t number_bytes) {
    FIELD(par) = 1, FIELD(sym) = request.symmetric ? 2 : 0, FIELD(comm_fortran) = WORLD;
    run(START);
    for (int stream = 1; stream <= 4; stream++)
        CONTROL(stream) = 0;
    if (request.cautious) FIELD(cntl[0]) = 0.5;
    if (request.symmetric) CONTROL(MATCHING) = 0, CONTROL(COMPRESSING) = 1;
    FIELD(n) = (int)request.order, FIELD(nnz) = request.count;
    FIELD(irn) = receive_list(request.count, sizeof(int32_t));
    FIELD(jcn) = receive_list(request.count, sizeof(int32_t));
    complex.a = (void *)(real.a = receive_list(request.count, number_bytes));
    complex.rhs = (void *)(real.rhs = malloc(request.order * number_bytes));
    if (!real.rhs) _exit(1);
}

/* The operations are those of the first ordering, since the others differ from build to build. */
static ar_front_reply analyse(void) {
    CONTROL(ORDERING) = MINIMUM_FILL;
    ar_front_reply prediction = run(ANALYSE);
    const double flops = prediction.flops,
                 of_dissection = FLOPS_OF_DISSECTION * (double)request.count;
    const double expected =
        flops < of_dissection ? flops : of_dissection + (flops - of_dissection) * SHARE_LEFT;
    if (!prediction.status && flops > of_dissection && expected <= request.most_flops)
        CONTROL(ORDERING) = BEST_AT_HAND, prediction = run(ANALYSE);
    prediction.flops = expected;
    return prediction;
}

/* Pivots that are put off need more room than the analysis foresaw. */
static ar_front_reply factor(double bytes, double most_bytes) {
    for (;; CONTROL(EXTRA_PERCENT) = 2 * CONTROL(EXTRA_PERCENT) + 50) {
        ar_front_reply outcome = run(FACTOR);
        if (outcome.status != -8 && outcome.status != -9) return outcome;
        outcome.bytes = bytes * (1.5 + CONTROL(EXTRA_PERCENT) / 50.0);
        outcome.status = AR_FRONTS_TOO_LARGE;
        if (outcome.bytes > most_bytes) return outcome;
    }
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
    receive(&request, 1, sizeof request);
    const size_t number_bytes = (request.is_complex ? 2 : 1) * sizeof(double);
    start(number_bytes);
    ar_front_reply reply = analyse();
    send_back(&reply, 1, sizeof reply);
    double most_bytes;
    receive(&most_bytes, 1, sizeof most_bytes);
    reply = factor(reply.bytes, most_bytes);
    send_back(&reply, 1, sizeof reply);
    while (!reply.status) {
        bool transposed;
        receive(&transposed, 1, sizeof transposed);
        receive(real.rhs, request.order, number_bytes);
        CONTROL(TRANSPOSING) = !transposed;
        reply = run(SOLVE);
        if (!reply.status) send_back(real.rhs, request.order, number_bytes);
    }
    return 0;
}
