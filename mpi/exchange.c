#include "mpi/exchange.h"

#include "mpi/collective.h"

static const int64_t MESSAGE_BYTES = 1 << 30;

static bool on_device(const ar_comm *comm, const ar_exchange *exchange) {
    return exchange->space == AR_BACKEND && comm->device->backend->memory == ANYRANK_DEVICE;
}

void ar_exchange_add(ar_comm *comm, ar_exchange *exchange, ar_message whole) {
    for (int64_t done = 0; done < whole.bytes; done += MESSAGE_BYTES) {
        if (!ar_grow(comm->device, &exchange->messages, &exchange->capacity, exchange->count,
                     sizeof whole))
            return;
        exchange->messages[exchange->count++] =
            (ar_message){whole.peer, whole.sending, whole.offset + done,
                         ar_min(whole.bytes - done, MESSAGE_BYTES)};
    }
}

void ar_exchange_commit(ar_comm *comm, ar_exchange *exchange) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < exchange->count; i++)
        if (exchange->messages[i].peer != comm->rank) bytes += exchange->messages[i].bytes;
    if (bytes == 0) return;
    exchange->requests = ar_allocate(comm->device, AR_HOST, exchange->count, sizeof(MPI_Request));
    if (comm->staged && on_device(comm, exchange))
        exchange->stage = ar_allocate(comm->device, AR_PINNED, bytes, 1);
}

void ar_exchange_add_rows(ar_comm *comm, ar_exchange *exchange, const int64_t *starts,
                          const ar_range *wanted, int64_t landing, int64_t row_bytes,
                          bool periodic) {
    const int me = comm->rank;
    const int64_t period = starts[comm->ranks];
    for (int peer = 0; peer < comm->ranks; peer++) {
        for (int64_t lap = -periodic; lap <= periodic; lap++) {
            const int64_t shift = lap * period;
            int64_t begin = ar_max(wanted[peer].begin - shift, starts[me]);
            int64_t end = ar_min(wanted[peer].end - shift, starts[me + 1]);
            ar_exchange_add(comm, exchange,
                            (ar_message){peer, true, (begin - starts[me]) * row_bytes,
                                         (end - begin) * row_bytes});
            begin = ar_max(wanted[me].begin, starts[peer] + shift);
            end = ar_min(wanted[me].end, starts[peer + 1] + shift);
            ar_exchange_add(comm, exchange,
                            (ar_message){peer, false,
                                         (landing + begin - wanted[me].begin) * row_bytes,
                                         (end - begin) * row_bytes});
        }
    }
}

ar_exchange ar_plan_halo(ar_comm *comm, const int64_t *starts, int64_t depth, int64_t upper_landing,
                         int64_t row_bytes, bool periodic) {
    ar_exchange halo = {.space = AR_BACKEND};
    ar_range *wanted = ar_allocate(comm->device, AR_HOST, comm->ranks, sizeof *wanted);
    for (int upper = 0; upper < 2 && wanted; upper++) {
        for (int r = 0; r < comm->ranks; r++) {
            const int64_t begin = upper ? starts[r + 1] : starts[r] - depth;
            wanted[r] = (ar_range){begin, begin + depth};
        }
        ar_exchange_add_rows(comm, &halo, starts, wanted, upper ? upper_landing : -depth, row_bytes,
                             periodic);
    }
    ar_free(comm->device, wanted);
    ar_exchange_commit(comm, &halo);
    return halo;
}

/* What a rank sends to itself is a plain copy. */
static void copy_own(ar_comm *comm, const ar_exchange *exchange) {
    const ar_message *end = exchange->messages + exchange->count, *to = exchange->messages;
    for (const ar_message *from = exchange->messages; from < end; from++) {
        if (from->peer != comm->rank || !from->sending) continue;
        while (to->peer != comm->rank || to->sending)
            to++;
        ar_copy(comm->device, exchange->target + to->offset, exchange->source + from->offset,
                from->bytes);
        to++;
    }
}

/* Moves the outgoing runs into the stage, or the incoming ones out of it. */
static void stage(ar_comm *comm, const ar_exchange *exchange, bool outgoing) {
    ar_device *device = comm->device;
    char *slot = exchange->stage;
    for (int64_t i = 0; slot && i < exchange->count; i++) {
        const ar_message *m = &exchange->messages[i];
        if (m->peer == comm->rank) continue;
        if (m->sending == outgoing) ar_counters_of(device)->bytes_copied += m->bytes;
        if (m->sending && outgoing)
            device->backend->side_copy(device, slot, exchange->source + m->offset, m->bytes);
        if (!m->sending && !outgoing)
            device->backend->side_copy(device, exchange->target + m->offset, slot, m->bytes);
        slot += m->bytes;
    }
}

static void post(ar_comm *comm, const ar_exchange *exchange) {
    ar_counters *counters = ar_counters_of(comm->device);
    ar_begin_communication(comm);
    char *slot = exchange->stage;
    for (int64_t i = 0; i < exchange->count; i++) {
        const ar_message *m = &exchange->messages[i];
        MPI_Request *request = &exchange->requests[i];
        *request = MPI_REQUEST_NULL;
        if (m->peer == comm->rank) continue;
        if (m->sending)
            MPI_Isend(slot ? slot : exchange->source + m->offset, (int)m->bytes, MPI_BYTE, m->peer,
                      0, comm->all, request);
        else
            MPI_Irecv(slot ? slot : exchange->target + m->offset, (int)m->bytes, MPI_BYTE, m->peer,
                      0, comm->all, request);
        if (slot) slot += m->bytes;
        counters->messages += m->sending;
        counters->bytes_sent += m->sending ? m->bytes : 0;
    }
    ar_end_communication(comm);
}

void ar_exchange_begin(ar_comm *comm, ar_exchange *exchange, const void *source, void *target) {
    if (exchange->count == 0) return;
    exchange->source = source;
    exchange->target = target;
    copy_own(comm, exchange);
    if (!exchange->requests) return;
    /* MPI knows nothing of streams, so a device's messages are posted only once its data is ready.
     * That wait belongs in `end`, after the caller has queued the work that hides it. */
    if (on_device(comm, exchange)) {
        comm->device->backend->fork(comm->device);
        stage(comm, exchange, true);
    } else {
        post(comm, exchange);
    }
}

void ar_exchange_end(ar_comm *comm, ar_exchange *exchange) {
    if (!exchange->requests) return;
    ar_device *device = comm->device;
    if (on_device(comm, exchange)) {
        device->backend->side_wait(device);
        post(comm, exchange);
    }
    ar_begin_communication(comm);
    for (int64_t i = 0; i < exchange->count; i++)
        MPI_Wait(&exchange->requests[i], MPI_STATUS_IGNORE);
    ar_end_communication(comm);
    stage(comm, exchange, false);
    device->backend->side_wait(device);
}

void ar_exchange_run(ar_comm *comm, ar_exchange *exchange, const void *source, void *target) {
    ar_exchange_begin(comm, exchange, source, target);
    ar_exchange_end(comm, exchange);
}

void *ar_all_to_all(ar_comm *comm, const void *list, const int64_t *bytes, ar_exchange *exchange,
                    int64_t *arrived) {
    int64_t *coming = ar_allocate(comm->device, AR_HOST, comm->ranks, sizeof *coming), sent = 0;
    if (!ar_agree(comm)) return NULL;
    AR_COLLECTIVE(comm, 8L * comm->ranks,
                  MPI_Alltoall(bytes, 1, MPI_INT64_T, coming, 1, MPI_INT64_T, comm->all));
    *exchange = (ar_exchange){.space = AR_HOST};
    *arrived = 0;
    for (int peer = 0; peer < comm->ranks; sent += bytes[peer], *arrived += coming[peer++]) {
        ar_exchange_add(comm, exchange, (ar_message){peer, true, sent, bytes[peer]});
        ar_exchange_add(comm, exchange, (ar_message){peer, false, *arrived, coming[peer]});
    }
    ar_exchange_commit(comm, exchange);
    void *target = ar_allocate(comm->device, AR_HOST, *arrived, 1);
    if (!ar_agree(comm)) return NULL;
    ar_exchange_run(comm, exchange, list, target);
    comm->device->backend->wait(comm->device);
    return target;
}
