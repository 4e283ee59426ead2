#include "direct/team.h"

#include "base/cpu/blas.h"
#include "base/host_memory.h"
#include "base/loading.h"
#include "mpi/accounts.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct {
    enum { DISMISS, FACTOR, SOLVE } kind;
    ar_front_request request;
    int64_t number; /* of the factors */
    bool transposed;
} order;

typedef struct {
    ar_joint joint;
    const ar_comm *comm;
    const ar_front_driver *driver;
    max_align_t mumps[];
} factors;

/* MUMPS has global state, and contexts may work in different threads. So it serves one at a time.
 */
static const ar_comm *_Atomic user;

bool ar_may_have_team(const ar_comm *comm) {
#ifdef AR_HAVE_PARALLEL_MUMPS
    return comm->ranks > 1;
#else
    return (void)comm, false;
#endif
}

static void end(ar_joint *joint) {
    factors *f = (factors *)joint;
    f->driver->end(f->mumps);
    if (!f->comm->joints) user = NULL;
    free(f);
}

static factors *join_team(ar_comm *comm) {
    void *module = ar_load_library("libanyrank_mumps.so", (const char *[]){".", NULL}, RTLD_NOW);
    const ar_front_driver *driver = module ? dlsym(module, "ar_mumps_driver") : NULL;
    factors *f = driver ? calloc(1, sizeof *f + driver->size) : NULL;
    const ar_comm *before = NULL;
    const bool is_first = atomic_compare_exchange_strong(&user, &before, comm);
    int64_t ready = f && (is_first || before == comm) && !ar_cancelled(comm->device);
    ar_reduce_in(comm->all, &ready, 1, AR_WORDS, AR_LEAST);
    if (!ready || !f) {
        if (is_first) user = NULL;
        free(f);
        return NULL;
    }
    *f = (factors){{.end = end}, comm, driver};
    ar_add_joint(comm, &f->joint);
    return f;
}

/* How many times their prediction the factors may take, on the node that has least to spare. */
static double find_headroom(const ar_comm *comm, double own_bytes) {
    double of_node = own_bytes;
    ar_reduce_in(comm->node, &of_node, 1, AR_DOUBLES, AR_PLUS);
    double headroom = fmin((double)ar_host_free_bytes() / fmax(of_node, 1),
                           (double)ar_process_free_bytes() / fmax(own_bytes, 1));
    ar_reduce_in(comm->all, &headroom, 1, AR_DOUBLES, AR_LEAST);
    return headroom;
}

typedef struct {
    ar_comm *comm;
    atomic_bool done;
} watch;

/* MUMPS cannot be interrupted, so only the job's end can stop it. */
static void *end_job_if_cancelled(void *self) {
    enum { MICROSECONDS_BETWEEN_LOOKS = 10000 };
    watch *w = self;
    for (; !w->done; usleep(MICROSECONDS_BETWEEN_LOOKS))
        if (ar_cancelled(w->comm->device))
            ar_heed_cancel(w->comm->device), w->comm->give_up(w->comm->device);
    return NULL;
}

static ar_joint *factor(ar_comm *comm, const ar_front_request *request, ar_front_entries entries,
                        ar_front_reply *reply) {
    ar_end_released(comm);
    factors *f = join_team(comm);
    if (!f) return NULL;
    watch w = {comm, false};
    pthread_t watcher;
    const bool watching = !pthread_create(&watcher, NULL, end_job_if_cancelled, &w);
    const int threads = limit_blas_threads(blas_callers(comm->device->threads));
    *reply = f->driver->analyse(f->mumps, comm->all, request, entries);
    const double headroom = find_headroom(comm, reply->own_bytes);
    if (reply->status == AR_FRONTS_READY && headroom < 1) reply->status = AR_FRONTS_TOO_LARGE;
    if (reply->status == AR_FRONTS_READY)
        *reply = f->driver->factor(f->mumps, headroom * reply->bytes);
    limit_blas_threads(threads);
    w.done = true;
    if (watching) pthread_join(watcher, NULL);
    return &f->joint;
}

static ar_front_reply solve(const ar_comm *comm, const order *o, double *vector) {
    factors *f = (factors *)ar_find_joint(comm, o->number);
    const int threads = limit_blas_threads(1);
    const ar_front_reply reply = f->driver->solve(f->mumps, vector, o->transposed);
    limit_blas_threads(threads);
    return reply;
}

static order pass_on(ar_comm *comm, order o) {
    ar_begin_communication(comm);
    ar_broadcast_in(comm->all, &o, sizeof o, 0);
    ar_count_collective(comm, AR_BROADCAST, sizeof o);
    return o;
}

void ar_serve_first_rank(ar_comm *comm) {
    ar_front_reply unused;
    for (order o; ar_may_have_team(comm) && (o = pass_on(comm, (order){0})).kind != DISMISS;)
        if (o.kind == FACTOR)
            factor(comm, &o.request, (ar_front_entries){0}, &unused);
        else
            solve(comm, &o, NULL);
}

void ar_dismiss_team(ar_comm *comm) {
    if (ar_may_have_team(comm)) pass_on(comm, (order){.kind = DISMISS});
}

ar_joint *ar_factor_as_team(ar_comm *comm, const ar_front_request *request,
                            ar_front_entries entries, ar_front_reply *reply) {
    pass_on(comm, (order){FACTOR, .request = *request});
    return factor(comm, request, entries, reply);
}

ar_front_reply ar_solve_as_team(ar_comm *comm, const ar_joint *joint, double *vector,
                                bool transposed) {
    const order o = pass_on(comm, (order){SOLVE, .number = joint->number, transposed});
    return solve(comm, &o, vector);
}
