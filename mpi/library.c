#include "mpi/library.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef AR_HAVE_MPIX_QUERY
#include <mpi-ext.h>
#endif

static MPI_Comm comm_of(ar_group group) {
    return MPI_Comm_f2c((MPI_Fint)group);
}

static MPI_Datatype type_of(ar_datatype type) {
    return (MPI_Datatype[]){MPI_INT, MPI_INT64_T, MPI_UINT64_T, MPI_DOUBLE, MPI_LONG_DOUBLE}[type];
}

static MPI_Op operation_of(ar_operation operation) {
    return (MPI_Op[]){MPI_SUM, MPI_MIN, MPI_MAX, MPI_BOR, MPI_BXOR}[operation];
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
    static _Thread_local char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(text, &(int){0});
    return text;
}

bool ar_mpi_is_running(void) {
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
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
    if (getpid() == starter && ar_mpi_is_running() && (status == 0 || !anyrank_was_launched()))
        MPI_Finalize();
}

void ar_start_mpi(void) {
    int started;
    MPI_Initialized(&started);
    if (started) return;
    const bool alone = !anyrank_was_launched();
    size_t count = 0;
    while (environ[count])
        count++;
    char *earlier[count + 1];
    memcpy(earlier, environ, count * sizeof *earlier);
    /* Open MPI 4 would start a daemon for a lone process. */
    if (alone) setenv("OMPI_MCA_ess_singleton_isolated", "1", false);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    if (alone) forget_new_variables(earlier, count);
    starter = getpid();
    on_exit(stop_mpi, NULL);
}

bool ar_mpi_claims_gpu_support(void) {
#if defined(AR_HAVE_MPIX_QUERY) && defined(MPIX_CUDA_AWARE_SUPPORT)
    /* Open MPI 5 answers no until it has started. */
    return ar_mpi_is_running() ? MPIX_Query_cuda_support() == 1 : MPIX_CUDA_AWARE_SUPPORT;
#elif defined(CRAY_MPICH_VERSION)
    const char *enabled = getenv("MPICH_GPU_SUPPORT_ENABLED");
    return enabled && strcmp(enabled, "1") == 0;
#elif defined(MPIX_GPU_SUPPORT_CUDA)
    int supported = 0;
    return ar_mpi_is_running() &&
           MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported) == MPI_SUCCESS && supported;
#else
    return false;
#endif
}

bool ar_is_hint(const char *hint) {
    const size_t key = strcspn(hint, "="), rest = strlen(hint + key);
    return key > 0 && key < MPI_MAX_INFO_KEY && rest > 1 && rest <= MPI_MAX_INFO_VAL;
}

void ar_abort(void) {
    if (!ar_mpi_is_running()) _exit(ANYRANK_ERROR_MACHINE);
    /* A launcher drops the output that it has not yet forwarded when an abort arrives. */
    sleep(1);
    /* Aborting any communicator ends the job, but MPICH keeps the exit code only for this one. */
    MPI_Abort(MPI_COMM_WORLD, ANYRANK_ERROR_MACHINE);
}

ar_group ar_copy_group(ar_group group) {
    if (group == AR_ALONE) return group;
    MPI_Comm copy;
    MPI_Comm_dup(comm_of(group), &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
    return MPI_Comm_c2f(copy);
}

ar_group ar_split_group(ar_group group, int colour) {
    if (group == AR_ALONE) return group;
    MPI_Comm part;
    MPI_Comm_split(comm_of(group), colour, 0, &part);
    return MPI_Comm_c2f(part);
}

ar_group ar_group_of_node(ar_group group) {
    if (group == AR_ALONE) return group;
    MPI_Comm node;
    MPI_Comm_split_type(comm_of(group), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    return MPI_Comm_c2f(node);
}

void ar_free_group(ar_group group) {
    if (group != AR_ALONE && ar_mpi_is_running()) MPI_Comm_free(&(MPI_Comm){comm_of(group)});
}

int ar_rank_in(ar_group group) {
    int rank = 0;
    if (group != AR_ALONE) MPI_Comm_rank(comm_of(group), &rank);
    return rank;
}

int ar_size_of(ar_group group) {
    int size = 1;
    if (group != AR_ALONE) MPI_Comm_size(comm_of(group), &size);
    return size;
}

void ar_reduce_in(ar_group group, void *values, int count, ar_datatype type, ar_operation how) {
    if (group != AR_ALONE)
        MPI_Allreduce(MPI_IN_PLACE, values, count, type_of(type), operation_of(how),
                      comm_of(group));
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature.
static void join_ballots(void *more, void *all, int *count, MPI_Datatype *type) {
    (void)type;
    const ar_ballot *from = more;
    for (ar_ballot *to = all; to < (ar_ballot *)all + *count; to++, from++) {
        for (size_t i = 0; i < sizeof to->maxima / sizeof *to->maxima; i++)
            to->maxima[i] = from->maxima[i] > to->maxima[i] ? from->maxima[i] : to->maxima[i];
        for (int i = 0; i < AR_BALLOT_SUMS; i++)
            to->sums[i] += from->sums[i];
    }
}

void ar_vote_in(ar_group group, ar_ballot *ballot) {
    if (group == AR_ALONE) return;
    MPI_Datatype type;
    MPI_Op joining;
    MPI_Type_contiguous(sizeof *ballot / sizeof(int64_t), MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(join_ballots, true, &joining);
    MPI_Allreduce(MPI_IN_PLACE, ballot, 1, type, joining, comm_of(group));
    MPI_Op_free(&joining);
    MPI_Type_free(&type);
}

void ar_add_on_first(ar_group group, double *values, int count) {
    if (group != AR_ALONE)
        MPI_Reduce(ar_rank_in(group) ? values : MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, 0,
                   comm_of(group));
}

void ar_broadcast_in(ar_group group, void *bytes, int count, int root) {
    if (group != AR_ALONE) MPI_Bcast(bytes, count, MPI_BYTE, root, comm_of(group));
}

void ar_gather_in(ar_group group, void *slots, int bytes) {
    if (group != AR_ALONE)
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, slots, bytes, MPI_BYTE, comm_of(group));
}

void ar_scan_in(ar_group group, const void *mine, void *before, ar_datatype type,
                ar_operation how) {
    if (group != AR_ALONE)
        MPI_Exscan(mine, before, 1, type_of(type), operation_of(how), comm_of(group));
}

typedef union {
    ar_request ours;
    MPI_Request theirs;
} request;

_Static_assert(sizeof(request) == sizeof(ar_request), "a request must fit in its handle");

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow a request through its handle
ar_request ar_post(ar_group group, bool sending, void *bytes, int count, int peer) {
    request r = {{0}};
    if (sending)
        MPI_Isend(bytes, count, MPI_BYTE, peer, 0, comm_of(group), &r.theirs);
    else
        MPI_Irecv(bytes, count, MPI_BYTE, peer, 0, comm_of(group), &r.theirs);
    return r.ours;
}

void ar_complete(ar_request posted) {
    MPI_Wait(&(request){posted}.theirs, MPI_STATUS_IGNORE);
}

static bool is_complete(MPI_Request *posted) {
    int complete;
    MPI_Test(posted, &complete, MPI_STATUS_IGNORE);
    return complete;
}

/* The nonblocking consensus of Hoefler, Siebert and Lumsdaine: a rank whose parcels have all been
 * taken enters a barrier. One that has left it may already send the next round's, so tags
 * alternate.
 */
void ar_deliver_in(ar_group group, uint32_t round, ar_parcel *parcels, int64_t count,
                   void *(*find_room)(void *self, int peer, int count), void *self) {
    MPI_Comm comm = comm_of(group);
    const int tag = 1 + (int)(round % 2);
    for (int64_t i = 0; i < count; i++) {
        request r = {{0}};
        MPI_Issend(parcels[i].bytes, parcels[i].count, MPI_BYTE, parcels[i].peer, tag, comm,
                   &r.theirs);
        parcels[i].request = r.ours;
    }
    MPI_Request barrier = MPI_REQUEST_NULL;
    for (int64_t taken = 0; taken <= count || !is_complete(&barrier);) {
        int found, bytes;
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, tag, comm, &found, &status);
        if (found) {
            MPI_Get_count(&status, MPI_BYTE, &bytes);
            MPI_Recv(find_room(self, status.MPI_SOURCE, bytes), bytes, MPI_BYTE, status.MPI_SOURCE,
                     tag, comm, MPI_STATUS_IGNORE);
        }
        while (taken < count && is_complete(&(request){parcels[taken].request}.theirs))
            taken++;
        if (taken == count) MPI_Ibarrier(comm, &barrier), taken++;
    }
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
