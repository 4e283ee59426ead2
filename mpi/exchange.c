#include "mpi/exchange.h"

#include "mpi/collective.h"
#include "mpi/nccl.h"

static const int64_t MESSAGE_BYTES = 1 << 30;

static bool on_device(const ar_comm *comm, const ar_exchange *exchange) {
    return exchange->space == AR_BACKEND && comm->device->backend->memory == ANYRANK_DEVICE;
}

static bool by_nccl(const ar_comm *comm, const ar_exchange *exchange) {
    return comm->nccl && on_device(comm, exchange);
}

void ar_exchange_add(ar_comm *comm, ar_exchange *exchange, ar_message whole) {
    for (int64_t done = 0; done < whole.bytes; done += MESSAGE_BYTES) {
        if (!ar_grow(comm->device, &exchange->messages, &exchange->capacity, exchange->count,
                     sizeof whole))
            return;
        exchange->messages[exchange->count++] =
            (ar_message){whole.peer, whole.sending, whole.offset + done,
                         ar_min(whole.bytes - done, MESSAGE_BYTES), whole.packed};
    }
}

static void upload(ar_device *device, ar_box_copies *copies) {
    const ar_box_copy *planned = copies->list;
    if (!planned) return;
    copies->list = ar_upload(device, planned, copies->count, sizeof *planned);
    ar_free(device, planned);
}

void ar_exchange_commit(ar_comm *comm, ar_exchange *exchange) {
    ar_device *device = comm->device;
    upload(device, &exchange->packing);
    upload(device, &exchange->unpacking);
    upload(device, &exchange->within_rank);
    int64_t bytes = exchange->slot_bytes * comm->ranks;
    for (int64_t i = 0; i < exchange->count; i++)
        if (exchange->messages[i].peer != comm->rank) bytes += exchange->messages[i].bytes;
    if (bytes == 0) return;
    exchange->requests = ar_allocate(device, AR_HOST, exchange->count, sizeof(ar_request));
    if (exchange->buffer_bytes)
        exchange->buffer = ar_allocate(device, exchange->space, exchange->buffer_bytes, 1);
    if (comm->staged && on_device(comm, exchange) && !comm->nccl)
        exchange->stage = ar_allocate(device, AR_PINNED, bytes, 1);
}

void ar_exchange_add_rows(ar_comm *comm, ar_exchange *exchange, const int64_t *starts,
                          const ar_range *wanted, int64_t row_bytes) {
    const int me = comm->rank;
    for (int peer = 0; peer < comm->ranks; peer++) {
        const ar_range out = ar_common_range(wanted[peer], (ar_range){starts[me], starts[me + 1]});
        const ar_range in = ar_common_range(wanted[me], (ar_range){starts[peer], starts[peer + 1]});
        ar_exchange_add(comm, exchange,
                        (ar_message){peer, true, (out.begin - starts[me]) * row_bytes,
                                     .bytes = ar_length(out) * row_bytes});
        ar_exchange_add(comm, exchange,
                        (ar_message){peer, false, (in.begin - wanted[me].begin) * row_bytes,
                                     .bytes = ar_length(in) * row_bytes});
    }
}

static void copy_boxes(ar_device *device, const ar_exchange *exchange, const ar_box_copies *copies,
                       void *to, const void *from) {
    const int unit = exchange->item_bytes % 8 == 0 ? 8 : exchange->item_bytes % 4 == 0 ? 4 : 1;
    if (copies->count)
        device->backend->copy_boxes(device, to, from, copies->list, (int)copies->count,
                                    copies->most_bytes, unit);
}

/* What a rank sends to itself is a plain copy. */
static void copy_own(ar_comm *comm, const ar_exchange *exchange) {
    for (int64_t i = 0, to = 0; i < exchange->count; i++) {
        const ar_message *m = exchange->messages;
        if (m[i].peer != comm->rank || !m[i].sending) continue;
        while (m[to].peer != comm->rank || m[to].sending)
            to++;
        ar_copy(comm->device, exchange->target + m[to++].offset, exchange->source + m[i].offset,
                m[i].bytes);
    }
    copy_boxes(comm->device, exchange, &exchange->within_rank, exchange->target, exchange->source);
}

static char *address(const ar_exchange *exchange, const ar_message *m) {
    return (m->packed    ? exchange->buffer
            : m->sending ? exchange->source
                         : exchange->target) +
           m->offset;
}

/* Moves the outgoing runs into the stage, or the incoming ones out of it. */
static void stage(ar_comm *comm, const ar_exchange *exchange, bool outgoing) {
    char *slot = exchange->stage;
    for (int64_t i = 0; slot && i < exchange->count; i++) {
        const ar_message *m = &exchange->messages[i];
        if (m->peer == comm->rank) continue;
        if (m->sending && outgoing) ar_copy(comm->device, slot, address(exchange, m), m->bytes);
        if (!m->sending && !outgoing) ar_copy(comm->device, address(exchange, m), slot, m->bytes);
        slot += m->bytes;
    }
}

static void post(ar_comm *comm, const ar_exchange *exchange) {
    const bool nccl = by_nccl(comm, exchange);
    ar_begin_communication(comm);
    if (nccl) ar_nccl_begin_group(comm);
    char *slot = exchange->stage;
    for (int64_t i = 0; i < exchange->count; i++) {
        const ar_message *m = &exchange->messages[i];
        if (m->peer == comm->rank) continue;
        char *bytes = slot ? slot : address(exchange, m);
        if (nccl)
            ar_nccl_message(comm, m->sending, bytes, m->bytes, m->peer);
        else
            exchange->requests[i] = ar_post(comm->all, m->sending, bytes, (int)m->bytes, m->peer);
        if (slot) slot += m->bytes;
        ar_count_message(comm, m->sending, m->peer, m->bytes);
    }
    if (nccl) ar_nccl_end_group(comm);
    ar_end_communication(comm);
}

static void gather(ar_comm *comm, const ar_exchange *exchange) {
    const int64_t each = exchange->slot_bytes, own = comm->rank * each;
    char *stage = exchange->stage;
    if (by_nccl(comm, exchange)) {
        AR_COLLECTIVE(comm, AR_GATHER, each, ar_nccl_gather(comm, exchange->buffer, each));
        return;
    }
    if (stage) ar_copy(comm->device, stage + own, exchange->buffer + own, each);
    if (on_device(comm, exchange)) ar_wait_for_mpi(comm);
    AR_COLLECTIVE(comm, AR_GATHER, each,
                  ar_gather_in(comm->all, stage ? stage : exchange->buffer, (int)each));
    if (stage) ar_copy(comm->device, exchange->buffer, stage, exchange->buffer_bytes);
}

static void begin(ar_comm *comm, ar_exchange *exchange, const void *source, void *target,
                  ar_queue queue) {
    ar_device *device = comm->device;
    if (!(exchange->under_way = ar_may_communicate(comm))) return;
    exchange->source = (char *)source;
    exchange->target = target;
    exchange->queue = queue;
    copy_own(comm, exchange);
    copy_boxes(device, exchange, &exchange->packing, exchange->buffer, source);
    if (exchange->slot_bytes) gather(comm, exchange);
    if (!exchange->requests || exchange->slot_bytes) return;
    device->backend->use_queue(device, queue);
    if (queue == AR_SIDE_QUEUE) device->backend->follow(device);
    /* MPI knows nothing of streams, so a device's messages are posted only once its data is ready.
     * That wait belongs in `end`, after the caller has queued the work that hides it. */
    if (on_device(comm, exchange) && !comm->nccl)
        stage(comm, exchange, true);
    else
        post(comm, exchange);
    device->backend->use_queue(device, AR_MAIN_QUEUE);
}

static void finish_by_mpi(ar_comm *comm, ar_exchange *exchange) {
    ar_device *device = comm->device;
    device->backend->use_queue(device, exchange->queue);
    if (on_device(comm, exchange)) {
        ar_wait_for_mpi(comm);
        post(comm, exchange);
    }
    ar_begin_communication(comm);
    for (int64_t i = 0; i < exchange->count; i++)
        if (exchange->messages[i].peer != comm->rank) ar_complete(exchange->requests[i]);
    AR_TRACE(device, "wait\n");
    ar_end_communication(comm);
    stage(comm, exchange, false);
    if (exchange->stage) ar_wait(device);
    device->backend->use_queue(device, AR_MAIN_QUEUE);
}

void ar_exchange_begin(ar_comm *comm, ar_exchange *exchange, const void *source, void *target) {
    begin(comm, exchange, source, target, AR_SIDE_QUEUE);
}

static void end(ar_comm *comm, ar_exchange *exchange) {
    ar_device *device = comm->device;
    if (!exchange->under_way) return;
    if (exchange->requests && !exchange->slot_bytes) {
        if (!by_nccl(comm, exchange))
            finish_by_mpi(comm, exchange);
        else if (exchange->queue == AR_SIDE_QUEUE)
            device->backend->follow(device);
    }
    copy_boxes(device, exchange, &exchange->unpacking, exchange->target, exchange->buffer);
}

void ar_exchange_end(ar_comm *comm, ar_exchange *exchange) {
    end(comm, exchange);
    for (ar_exchange *next = exchange->next; next; next = next->next) {
        begin(comm, next, exchange->target, exchange->target, AR_MAIN_QUEUE);
        end(comm, next);
    }
}

void ar_exchange_run(ar_comm *comm, ar_exchange *exchange, const void *source, void *target) {
    begin(comm, exchange, source, target, AR_MAIN_QUEUE);
    ar_exchange_end(comm, exchange);
}
