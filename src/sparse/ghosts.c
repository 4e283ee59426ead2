/* Which items of a vector a rank needs from others, and how they travel. */
#include "sparse/matrix.h"

#include "mpi/all_to_all.h"
#include "mpi/collective.h"
#include "mpi/partition.h"

void ar_set_ghosts(ar_sparse *m, const int64_t *ghosts, int64_t count) {
    ar_device *device = m->comm->device;
    ar_numbering *n = &m->csr.numbering;
    m->ghosts = ghosts;
    n->ghost_count = count;
    n->ghosts = count ? ar_upload(device, ghosts, count, sizeof *ghosts) : NULL;
    for (n->below = 0; n->below < count && ghosts[n->below] < n->first;)
        n->below++;
    if (n->own + count > INT32_MAX)
        ar_refuse(device, "a rank may use 2^31 entries of x at most; take more ranks");
}

/* Sorts the indices. Gives the host the distinct ones, and their number. */
static int64_t *distinct_indices(ar_device *device, int64_t *indices, int64_t *count, int64_t end) {
    int64_t *list = ar_allocate(device, AR_HOST, *count, sizeof *list), distinct = 0;
    double *unused = ar_zeroed(device, AR_BACKEND, *count, sizeof *unused);
    AR_KERNELS(index, device, ANYRANK_F32)
        ->sort(device, indices, unused, *count, 0, ar_bits_below(end));
    if (!ar_failed(device)) ar_fetch(device, list, indices, *count * (int64_t)sizeof *list);
    for (int64_t i = 0; i < *count && !ar_failed(device); i++)
        if (i == 0 || list[i] != list[i - 1]) list[distinct++] = list[i];
    ar_free(device, unused);
    *count = distinct;
    return list;
}

bool ar_unite_indices(ar_comm *comm, int64_t **indices, int64_t *count, int64_t end) {
    ar_device *device = comm->device;
    int64_t *starts = ar_zeroed(device, AR_HOST, comm->ranks + 1, sizeof *starts);
    if (!ar_agree(comm)) return false;
    ar_gather_partition(comm, *count, starts);
    anyrank_array all = {.type = ANYRANK_I64,
                         .memory = device->backend->memory,
                         .axes = 1,
                         .shape = {starts[comm->ranks]},
                         .data = *indices};
    if (!ar_move_rows(comm, &all, starts, NULL)) return false;
    const int64_t *distinct = distinct_indices(device, all.data, &all.rows, end);
    *indices = ar_upload(device, distinct, *count = all.rows, sizeof *distinct);
    ar_free(device, all.data), ar_free(device, distinct);
    return ar_agree(comm);
}

static void find_ghosts(ar_sparse *m, ar_renumbering *lists, int count) {
    ar_device *device = m->comm->device;
    const ar_sparse_kernels *kernels = AR_KERNELS_OF(sparse, m);
    int64_t total = 0;
    for (ar_renumbering *list = lists; list < lists + count; list++) {
        list->to = m->csr.numbering;
        total += kernels->count_foreign(device, list, list->count);
    }
    int64_t *foreign = ar_allocate(device, AR_BACKEND, total, sizeof *foreign);
    int64_t *listed = ar_zeroed(device, AR_BACKEND, 1, sizeof *listed);
    for (ar_renumbering *list = lists; total && list < lists + count; list++) {
        list->foreign = foreign, list->listed = listed;
        kernels->list_foreign(device, list, list->count);
    }
    const int64_t *ghosts =
        distinct_indices(device, foreign, &total, m->column_partition[m->comm->ranks]);
    ar_free(device, foreign), ar_free(device, listed);
    ar_set_ghosts(m, ghosts, total);
}

void ar_number_columns(ar_sparse *m, ar_renumbering *lists, int count) {
    if (m->comm->ranks > 1) find_ghosts(m, lists, count);
    for (ar_renumbering *list = lists; list < lists + count; list++) {
        list->to = m->csr.numbering;
        if (list->local) AR_KERNELS_OF(sparse, m)->renumber(m->comm->device, list, list->count);
    }
}

void ar_trim_ghosts(ar_sparse *m) {
    ar_renumbering own = {m->csr.entries, .local = m->csr.columns, .from = m->csr.numbering};
    if (own.from.ghost_count) ar_number_columns(m, &own, 1);
}

/* The ghosts that belong to a rank, as places in their list. */
static ar_range ghosts_of(const ar_sparse *m, int peer, int64_t begin) {
    ar_range run = {begin, begin};
    while (run.end < m->csr.numbering.ghost_count &&
           m->ghosts[run.end] < m->column_partition[peer + 1])
        run.end++;
    return run;
}

int ar_count_neighbours(const ar_sparse *m) {
    int count = 0;
    ar_range run = {0, 0};
    for (int peer = 0; m->ghosts && peer < m->comm->ranks; peer++)
        count += ar_length(run = ghosts_of(m, peer, run.end)) > 0;
    return count;
}

/* Each rank tells the owners which items it needs. */
void ar_ask_for_ghosts(ar_sparse *m) {
    ar_comm *comm = m->comm;
    ar_device *device = comm->device;
    const int64_t word = sizeof *m->ghosts;
    if (m->asked || comm->ranks == 1) return;
    m->asked = true;
    int64_t *bytes = m->sent_to = ar_allocate(device, AR_HOST, comm->ranks, word);
    ar_range run = {0, 0};
    for (int peer = 0; bytes && peer < comm->ranks; peer++) {
        run = ghosts_of(m, peer, run.end);
        bytes[peer] = ar_length(run) * word;
    }
    const int64_t *asked = ar_all_to_all(comm, m->ghosts, bytes, &m->sent_count);
    for (int peer = 0; bytes && peer < comm->ranks; peer++)
        m->sent_to[peer] = bytes[peer] / word;
    m->sent_count /= word;
    int32_t *sent = ar_allocate(device, AR_HOST, m->sent_count, sizeof *sent);
    for (int64_t i = 0; sent && i < m->sent_count; i++)
        sent[i] = (int32_t)(asked[i] - m->csr.numbering.first);
    m->sent = ar_upload(device, sent, m->sent_count, sizeof *sent);
    ar_free(device, sent), ar_free(device, asked);
}

ar_ghost_exchange ar_new_ghost_exchange(const ar_sparse *m, int item_bytes) {
    ar_comm *comm = m->comm;
    const ar_numbering *n = &m->csr.numbering;
    ar_ghost_exchange e = {{.space = AR_BACKEND}, m->sent, m->sent_count, item_bytes, NULL};
    if (comm->ranks == 1 || ar_failed(comm->device)) return e;
    e.buffer = ar_allocate(comm->device, AR_BACKEND, m->sent_count, item_bytes);
    ar_range run = {0, 0};
    for (int64_t peer = 0, sent = 0; peer < comm->ranks; sent += m->sent_to[peer++]) {
        run = ghosts_of(m, (int)peer, run.end);
        const int64_t place = run.begin - n->below + (peer > comm->rank ? n->own : 0);
        ar_exchange_add(comm, &e.exchange,
                        (ar_message){(int)peer, true, sent * item_bytes,
                                     .bytes = m->sent_to[peer] * item_bytes});
        ar_exchange_add(comm, &e.exchange,
                        (ar_message){(int)peer, false, place * item_bytes,
                                     .bytes = ar_length(run) * item_bytes});
    }
    ar_exchange_commit(comm, &e.exchange);
    return e;
}

ar_ghost_exchange ar_new_full_exchange(ar_comm *comm, const int64_t *partition, int item_bytes) {
    ar_ghost_exchange e = {{.space = AR_BACKEND}, .item_bytes = item_bytes};
    const int64_t first = partition[comm->rank], own = partition[comm->rank + 1] - first;
    for (int peer = 0; peer < comm->ranks; peer++) {
        if (peer == comm->rank) continue;
        ar_exchange_add(comm, &e.exchange, (ar_message){peer, true, .bytes = own * item_bytes});
        ar_exchange_add(
            comm, &e.exchange,
            (ar_message){peer, false, (partition[peer] - first) * item_bytes,
                         .bytes = (partition[peer + 1] - partition[peer]) * item_bytes});
    }
    ar_exchange_commit(comm, &e.exchange);
    return e;
}

static const void *pack(const ar_sparse *m, const ar_ghost_exchange *e, const void *vector) {
    if (!e->sent || ar_failed(m->comm->device)) return vector;
    AR_KERNELS_OF(matrix, m)->pack(m->comm->device, vector, e->sent, e->sent_count, e->item_bytes,
                                   e->buffer);
    return e->buffer;
}

void ar_begin_ghosts(const ar_sparse *m, ar_ghost_exchange *e, const void *vector) {
    ar_exchange_begin(m->comm, &e->exchange, pack(m, e, vector), (void *)vector);
}

void ar_fill_ghosts(const ar_sparse *m, ar_ghost_exchange *e, const void *vector) {
    ar_exchange_run(m->comm, &e->exchange, pack(m, e, vector), (void *)vector);
}

void *ar_new_ghosted(const ar_sparse *m, const ar_sparse *other, int item_bytes) {
    const ar_numbering *a = &m->csr.numbering, *b = other ? &other->csr.numbering : a;
    const int64_t before = ar_ceil_div(ar_max(a->below, b->below), 32) * 32;
    const int64_t after = ar_max(a->ghost_count - a->below, b->ghost_count - b->below);
    char *block = ar_zeroed(m->comm->device, AR_BACKEND, before + a->own + after + 1, item_bytes);
    return block ? block + before * item_bytes : NULL;
}
