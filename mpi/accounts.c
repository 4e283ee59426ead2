#include "mpi/accounts.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

void ar_begin_communication(ar_comm *comm) {
    ar_trace_work(comm->device);
    ar_counters_of(comm->device)->communication_seconds -= omp_get_wtime();
}

void ar_end_communication(ar_comm *comm) {
    ar_device *device = comm->device;
    ar_counters_of(device)->communication_seconds += device->profile.working_since =
        omp_get_wtime();
}

void ar_count_collective(ar_comm *comm, ar_collective_kind kind, int64_t bytes) {
    static const char *const names[] = {"reduction", "gather", "broadcast", "delivery"};
    AR_TRACE(comm->device, "%s %d %" PRId64 "\n", names[kind], comm->ranks, bytes);
    ar_end_communication(comm);
    ar_counters_of(comm->device)->collectives++;
    ar_counters_of(comm->device)->bytes_sent += bytes;
}

void ar_count_message(ar_comm *comm, bool sending, int peer, int64_t bytes) {
    AR_TRACE(comm->device, "%s %d %" PRId64 "\n", sending ? "send" : "receive", peer, bytes);
    ar_counters_of(comm->device)->messages += sending;
    ar_counters_of(comm->device)->bytes_sent += sending ? bytes : 0;
}

void ar_open_trace(ar_comm *comm) {
    ar_profile *profile = &comm->device->profile;
    const char *folder = getenv("ANYRANK_TRACE");
    if (!folder || !*folder) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d.trace", folder, comm->rank);
    if (!(profile->trace = fopen(path, "w")))
        ar_refuse(comm->device, "ANYRANK_TRACE: cannot write %s: %s", path, strerror(errno));
    profile->working_since = omp_get_wtime();
}

void ar_close_trace(ar_comm *comm) {
    FILE **trace = &comm->device->profile.trace;
    if (*trace && fclose(*trace))
        ar_fail(comm->device, "ANYRANK_TRACE: cannot write: %s", strerror(errno));
    *trace = NULL;
}
