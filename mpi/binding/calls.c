/* Every call of MPI that the library and the command make, but for HDF5's MPI-IO. */
#include "mpi/binding.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef OPEN_MPI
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

static const char *version(void) {
    static _Thread_local char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(text, &(int){0});
    return text;
}

static bool has_started(void) {
    int started;
    MPI_Initialized(&started);
    return started;
}

static bool has_ended(void) {
    int ended;
    MPI_Finalized(&ended);
    return ended;
}

static void start(bool threaded) {
    MPI_Init_thread(NULL, NULL, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &(int){0});
}

static void end(void) {
    MPI_Finalize();
}

/* Aborting any communicator ends the job, but MPICH keeps the exit code only for this one. */
static void abort_job(void) {
    MPI_Abort(MPI_COMM_WORLD, ANYRANK_ERROR_MACHINE);
}

static ar_group world(void) {
    return MPI_Comm_c2f(MPI_COMM_WORLD);
}

/* Open MPI and MPICH from 4.0 on have it. */
int MPIX_Query_cuda_support(void) __attribute__((weak));

/* Cray's library goes by a variable. Open MPI 5 answers no until it has started. */
static bool claims_gpu_support(void) {
    const char *enabled = getenv("MPICH_GPU_SUPPORT_ENABLED");
    if (enabled) return strcmp(enabled, "1") == 0;
    if (has_started() && !has_ended())
        return MPIX_Query_cuda_support && MPIX_Query_cuda_support() == 1;
#ifdef MPIX_CUDA_AWARE_SUPPORT
    return MPIX_CUDA_AWARE_SUPPORT;
#else
    return false;
#endif
}

static ar_group copy_group(ar_group group) {
    MPI_Comm copy;
    MPI_Comm_dup(comm_of(group), &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
    return MPI_Comm_c2f(copy);
}

static ar_group split_group(ar_group group, int colour) {
    MPI_Comm part;
    MPI_Comm_split(comm_of(group), colour, 0, &part);
    return MPI_Comm_c2f(part);
}

static ar_group group_of_node(ar_group group) {
    MPI_Comm node;
    MPI_Comm_split_type(comm_of(group), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    return MPI_Comm_c2f(node);
}

static void free_group(ar_group group) {
    MPI_Comm_free(&(MPI_Comm){comm_of(group)});
}

static int rank_in(ar_group group) {
    int rank;
    MPI_Comm_rank(comm_of(group), &rank);
    return rank;
}

static int size_of(ar_group group) {
    int size;
    MPI_Comm_size(comm_of(group), &size);
    return size;
}

static void reduce(ar_group group, void *values, int count, ar_datatype type, ar_operation how) {
    MPI_Allreduce(MPI_IN_PLACE, values, count, type_of(type), operation_of(how), comm_of(group));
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

static void vote(ar_group group, ar_ballot *ballot) {
    MPI_Datatype type;
    MPI_Op joining;
    MPI_Type_contiguous(sizeof *ballot / sizeof(int64_t), MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(join_ballots, true, &joining);
    MPI_Allreduce(MPI_IN_PLACE, ballot, 1, type, joining, comm_of(group));
    MPI_Op_free(&joining);
    MPI_Type_free(&type);
}

static void add_on_first(ar_group group, double *values, int count) {
    MPI_Reduce(rank_in(group) ? values : MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, 0,
               comm_of(group));
}

static void broadcast(ar_group group, void *bytes, int count, int root) {
    MPI_Bcast(bytes, count, MPI_BYTE, root, comm_of(group));
}

static void gather(ar_group group, void *slots, int bytes) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, slots, bytes, MPI_BYTE, comm_of(group));
}

static void scan(ar_group group, const void *mine, void *before, ar_datatype type,
                 ar_operation how) {
    MPI_Exscan(mine, before, 1, type_of(type), operation_of(how), comm_of(group));
}

typedef union {
    ar_request ours;
    MPI_Request theirs;
} request;

_Static_assert(sizeof(request) == sizeof(ar_request), "a request must fit in its handle");

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow a request through its handle
static ar_request post(ar_group group, bool sending, void *bytes, int count, int peer) {
    request r = {{0}};
    if (sending)
        MPI_Isend(bytes, count, MPI_BYTE, peer, 0, comm_of(group), &r.theirs);
    else
        MPI_Irecv(bytes, count, MPI_BYTE, peer, 0, comm_of(group), &r.theirs);
    return r.ours;
}

static void complete(ar_request posted) {
    MPI_Wait(&(request){posted}.theirs, MPI_STATUS_IGNORE);
}

static bool is_complete(MPI_Request *posted) {
    int complete;
    MPI_Test(posted, &complete, MPI_STATUS_IGNORE);
    return complete;
}

/* The nonblocking consensus of Hoefler, Siebert and Lumsdaine: a rank whose parcels have all been
 * taken enters a barrier. One that has left it may already send the next round's, so tags
 * alternate. */
static void deliver(ar_group group, uint32_t round, ar_parcel *parcels, int64_t count,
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

static int64_t make_hints(const char *const *hints) {
    MPI_Info info;
    MPI_Info_create(&info);
    for (; hints && *hints; hints++) {
        char key[MPI_MAX_INFO_KEY];
        const size_t length = strcspn(*hints, "=");
        snprintf(key, sizeof key, "%.*s", (int)length, *hints);
        MPI_Info_set(info, key, *hints + length + 1);
    }
    return MPI_Info_c2f(info);
}

static void create_with_hints(const char *path, const char *const *hints) {
    MPI_Info info = MPI_Info_f2c((MPI_Fint)make_hints(hints));
    MPI_File file;
    if (MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, info, &file) ==
        MPI_SUCCESS)
        MPI_File_close(&file);
    MPI_Info_free(&info);
}

const ar_binding ar_mpi_binding = {
    version, has_started, has_ended,    claims_gpu_support, start,      end,     abort_job,
    world,   copy_group,  split_group,  group_of_node,      free_group, rank_in, size_of,
    reduce,  vote,        add_on_first, broadcast,          gather,     scan,    deliver,
    post,    complete,    make_hints,   create_with_hints};
