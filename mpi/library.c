#include "mpi/binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whoever holds a group has an MPI. */
static const ar_binding *mpi(void) {
    return ar_find_binding(NULL);
}

bool anyrank_was_launched(void) {
    static const char *const signs[] = {"PMI_",  "PMIX_RANK=",   "OMPI_COMM_WORLD_",
                                        "PALS_", "MPIRUN_RANK=", "ANYRANK_START_MPI="};
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
            if (strncmp(*variable, signs[i], strlen(signs[i])) == 0) return true;
    return false;
}

const char *anyrank_mpi_version(void) {
    return mpi() ? mpi()->version() : "none is loaded";
}

bool ar_mpi_is_running(void) {
    return mpi() && mpi()->has_started() && !mpi()->has_ended();
}

/* MPI leaves variables behind with which a child process would take itself for part of this job. */
static void forget_new_variables(char *const *earlier, size_t count) {
    for (size_t i = 0; environ[i];) {
        size_t known = 0;
        while (known < count && earlier[known] != environ[i])
            known++;
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (known < count || !getenv(name) || unsetenv(name) != 0) i++;
    }
}

static pid_t starter;

/* A rank that fails leaves without it, upon which the launcher ends the others. */
static void stop_mpi(int status, void *unused) {
    (void)unused;
    if (getpid() == starter && (status == 0 || !anyrank_was_launched())) ar_end_mpi();
}

const char *ar_start_mpi(bool threaded) {
    const char *why_not = NULL;
    if (!ar_find_binding(&why_not)) return why_not;
    if (mpi()->has_started()) return NULL;
    const bool alone = !anyrank_was_launched();
    size_t count = 0;
    while (environ[count])
        count++;
    char *earlier[count + 1];
    memcpy(earlier, environ, count * sizeof *earlier);
    /* Open MPI 4 would start a daemon for a lone process. */
    if (alone) setenv("OMPI_MCA_ess_singleton_isolated", "1", false);
    mpi()->start(threaded);
    if (alone) forget_new_variables(earlier, count);
    starter = getpid();
    on_exit(stop_mpi, NULL);
    return NULL;
}

void ar_end_mpi(void) {
    if (ar_mpi_is_running()) mpi()->end();
}

bool ar_mpi_claims_gpu_support(void) {
    return mpi() && mpi()->claims_gpu_support();
}

/* These are the limits of Open MPI, which has the least room. */
bool ar_is_hint(const char *hint) {
    const size_t key = strcspn(hint, "="), rest = strlen(hint + key);
    return key > 0 && key < 36 && rest > 1 && rest <= 256;
}

int64_t ar_make_hints(const char *const *hints) {
    return mpi()->make_hints(hints);
}

void ar_create_with_hints(const char *path, const char *const *hints) {
    mpi()->create_with_hints(path, hints);
}

void ar_abort(void) {
    if (!ar_mpi_is_running()) _exit(ANYRANK_ERROR_MACHINE);
    /* A launcher drops the output that it has not yet forwarded when an abort arrives. */
    sleep(1);
    mpi()->abort_job();
}

ar_group ar_world(void) {
    return mpi()->world();
}

ar_group ar_copy_group(ar_group group) {
    return group == AR_ALONE ? group : mpi()->copy_group(group);
}

ar_group ar_split_group(ar_group group, int colour) {
    return group == AR_ALONE ? group : mpi()->split_group(group, colour);
}

ar_group ar_group_of_node(ar_group group) {
    return group == AR_ALONE ? group : mpi()->group_of_node(group);
}

void ar_free_group(ar_group group) {
    if (group != AR_ALONE && ar_mpi_is_running()) mpi()->free_group(group);
}

int ar_rank_in(ar_group group) {
    return group == AR_ALONE ? 0 : mpi()->rank_in(group);
}

int ar_size_of(ar_group group) {
    return group == AR_ALONE ? 1 : mpi()->size_of(group);
}

void ar_reduce_in(ar_group group, void *values, int count, ar_datatype type, ar_operation how) {
    if (group != AR_ALONE) mpi()->reduce(group, values, count, type, how);
}

void ar_vote_in(ar_group group, ar_ballot *ballot) {
    if (group != AR_ALONE) mpi()->vote(group, ballot);
}

void ar_add_on_first(ar_group group, double *values, int count) {
    if (group != AR_ALONE) mpi()->add_on_first(group, values, count);
}

void ar_broadcast_in(ar_group group, void *bytes, int count, int root) {
    if (group != AR_ALONE) mpi()->broadcast(group, bytes, count, root);
}

void ar_gather_in(ar_group group, void *slots, int bytes) {
    if (group != AR_ALONE) mpi()->gather(group, slots, bytes);
}

void ar_scan_in(ar_group group, const void *mine, void *before, ar_datatype type,
                ar_operation how) {
    if (group != AR_ALONE) mpi()->scan(group, mine, before, type, how);
}

void ar_deliver_in(ar_group group, uint32_t round, ar_parcel *parcels, int64_t count,
                   void *(*find_room)(void *self, int peer, int count), void *self) {
    mpi()->deliver(group, round, parcels, count, find_room, self);
}

ar_request ar_post(ar_group group, bool sending, void *bytes, int count, int peer) {
    return mpi()->post(group, sending, bytes, count, peer);
}

void ar_complete(ar_request posted) {
    mpi()->complete(posted);
}
