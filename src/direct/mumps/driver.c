#include "direct/mumps/driver.h"

#include <dmumps_c.h>
#include <stddef.h>
#include <zmumps_c.h>

/* MUMPS's jobs, controls, figures and errors, by the numbers of its guide. */
enum { END = -2, START = -1, ANALYSE = 1, FACTOR = 2, SOLVE = 3 };
enum { MATCHING = 6, ORDERING = 7, TRANSPOSING = 9, COMPRESSING = 12, EXTRA_PERCENT = 14 };
enum { MINIMUM_FILL = 2, BEST_AT_HAND = 7, OWN_MEGABYTES = 15, MEGABYTES = 17 };

/* Nested dissection takes as long as this many operations for each entry, and may save most. */
static const double FLOPS_OF_DISSECTION = 4e4;
/* It leaves about this share of the operations beyond that. */
static const double SHARE_LEFT = 0.25;

typedef struct {
    bool is_complex;
    DMUMPS_STRUC_C real;
    ZMUMPS_STRUC_C complex;
} instance;

#define FIELD(name) (*(m->is_complex ? &m->complex.name : &m->real.name))
#define CONTROL(number) FIELD(icntl[(number)-1])

static ar_front_reply run(instance *m, int job) {
    FIELD(job) = job;
    m->is_complex ? zmumps_c(&m->complex) : dmumps_c(&m->real);
    const int error = FIELD(infog[0]);
    return (ar_front_reply){error >= 0                                   ? AR_FRONTS_READY
                            : error == -6 || error == -10                ? AR_FRONTS_SINGULAR
                            : error == -5 || error == -7 || error == -13 ? AR_FRONTS_TOO_LARGE
                                                                         : error,
                            FIELD(rinfog[0]), 1e6 * FIELD(infog[MEGABYTES - 1]),
                            1e6 * FIELD(info[OWN_MEGABYTES - 1])};
}

static void set_entries(instance *m, ar_front_entries entries) {
    FIELD(irn) = entries.rows, FIELD(jcn) = entries.columns;
    m->complex.a = (void *)(m->real.a = entries.values);
}

static void start(instance *m, int64_t group, const ar_front_request *request) {
    m->is_complex = request->is_complex;
    FIELD(par) = 1, FIELD(sym) = request->symmetric ? 2 : 0, FIELD(comm_fortran) = (int)group;
    run(m, START);
    for (int stream = 1; stream <= 4; stream++)
        CONTROL(stream) = 0;
    if (request->cautious) FIELD(cntl[0]) = 0.5;
    if (request->symmetric) CONTROL(MATCHING) = 0, CONTROL(COMPRESSING) = 1;
    FIELD(n) = (int)request->order, FIELD(nnz) = request->count;
}

/* The operations are those of the first ordering, since the others differ from build to build. */
static ar_front_reply analyse(void *self, int64_t group, const ar_front_request *request,
                              ar_front_entries entries) {
    instance *m = self;
    start(m, group, request), set_entries(m, entries);
    CONTROL(ORDERING) = MINIMUM_FILL;
    ar_front_reply prediction = run(m, ANALYSE);
    const double flops = prediction.flops,
                 of_dissection = FLOPS_OF_DISSECTION * (double)request->count;
    const double expected =
        flops < of_dissection ? flops : of_dissection + (flops - of_dissection) * SHARE_LEFT;
    if (!prediction.status && flops > of_dissection && expected <= request->most_flops)
        CONTROL(ORDERING) = BEST_AT_HAND, prediction = run(m, ANALYSE);
    prediction.flops = expected;
    return prediction;
}

static bool lacks_workspace(int64_t error) {
    return error == -8 || error == -9 || error == -17 || error == -20;
}

/* Pivots that are put off need more room than the analysis foresaw. */
static ar_front_reply factor(void *self, double most_bytes) {
    instance *m = self;
    const double bytes = 1e6 * FIELD(infog[MEGABYTES - 1]);
    ar_front_reply outcome;
    while (lacks_workspace((outcome = run(m, FACTOR)).status)) {
        outcome.bytes = bytes * (1.5 + CONTROL(EXTRA_PERCENT) / 50.0);
        outcome.status = AR_FRONTS_TOO_LARGE;
        if (outcome.bytes > most_bytes) break;
        CONTROL(EXTRA_PERCENT) = 2 * CONTROL(EXTRA_PERCENT) + 50;
    }
    set_entries(m, (ar_front_entries){0});
    return outcome;
}

static ar_front_reply solve(void *self, double *vector, bool transposed) {
    instance *m = self;
    m->complex.rhs = (void *)(m->real.rhs = vector);
    CONTROL(TRANSPOSING) = !transposed;
    return run(m, SOLVE);
}

static void end(void *self) {
    run(self, END);
}

const ar_front_driver ar_mumps_driver = {sizeof(instance), analyse, factor, solve, end};
