#include "mpi/all_to_all.h"

#include "mpi/agreement.h"
#include "mpi/partition.h"

#include <stdlib.h>
#include <string.h>

/* A message that has been sent must be taken, even by a rank that is out of memory. So messages are
 * short enough for a sink that is always there. */
enum { PIECE_BYTES = 1 << 20 };
static char sink[PIECE_BYTES];

typedef struct {
    ar_device *device;
    ar_parcel *list;
    int64_t count, capacity;
} parcels;

static bool add(parcels *p, ar_parcel parcel) {
    if (!ar_grow(p->device, &p->list, &p->capacity, p->count, sizeof parcel)) return false;
    p->list[p->count++] = parcel;
    return true;
}

/* Pieces stay out of the pool, which would hold on to them. */
static void *find_room(void *arrivals, int peer, int count) {
    parcels *in = arrivals;
    void *room = malloc(count);
    if (room && add(in, (ar_parcel){peer, count, .bytes = room})) return room;
    ar_fail(in->device, "out of host memory");
    free(room);
    return sink;
}

/* Gives the rank's own part. */
static const char *cut(ar_comm *comm, const char *list, const int64_t *bytes, parcels *out) {
    const char *own = NULL;
    for (int64_t peer = 0, at = 0; peer < comm->ranks; at += bytes[peer++]) {
        if (peer == comm->rank && bytes[peer]) own = list + at;
        for (int64_t done = 0; peer != comm->rank && done < bytes[peer]; done += PIECE_BYTES)
            add(out, (ar_parcel){(int)peer, (int)ar_min(bytes[peer] - done, PIECE_BYTES),
                                 .bytes = (char *)list + at + done});
    }
    return own;
}

/* One rank's pieces arrive in their order. */
static char *join(ar_comm *comm, const parcels *in, const char *own, int64_t *bytes,
                  int64_t *total) {
    int64_t *places = ar_allocate(comm->device, AR_HOST, comm->ranks, sizeof *places);
    if (!places) return NULL;
    for (int peer = 0; peer < comm->ranks; peer++)
        if (peer != comm->rank) bytes[peer] = 0;
    for (int64_t i = 0; i < in->count; i++)
        bytes[in->list[i].peer] += in->list[i].count;
    for (int peer = 0; peer < comm->ranks; *total += bytes[peer++])
        places[peer] = *total;
    char *joined = ar_allocate(comm->device, AR_HOST, *total, 1);
    if (joined && own) memcpy(joined + places[comm->rank], own, bytes[comm->rank]);
    for (int64_t i = 0; joined && i < in->count; i++) {
        const ar_parcel *piece = &in->list[i];
        memcpy(joined + places[piece->peer], piece->bytes, piece->count);
        places[piece->peer] += piece->count;
    }
    ar_free(comm->device, places);
    return joined;
}

void *ar_all_to_all(ar_comm *comm, const void *list, int64_t *bytes, int64_t *arrived) {
    ar_device *device = comm->device;
    parcels out = {.device = device}, in = out;
    const char *own = !bytes || ar_failed(device) ? NULL : cut(comm, list, bytes, &out);
    if (ar_failed(device)) out.count = 0;
    int64_t sent = 0, total = 0;
    for (int64_t i = 0; i < out.count; i++)
        sent += out.list[i].count;
    AR_COLLECTIVE(
        comm, AR_DELIVERY, sent,
        ar_deliver_in(comm->all, comm->deliveries++, out.list, out.count, find_room, &in));
    ar_counters_of(device)->messages += out.count;
    char *joined = bytes ? join(comm, &in, own, bytes, &total) : NULL;
    for (int64_t i = 0; i < in.count; i++)
        free(in.list[i].bytes);
    ar_free(device, out.list), ar_free(device, in.list);
    *arrived = joined ? total : 0;
    return joined;
}

void *ar_send_to_owners(ar_comm *comm, const void *items, int64_t *count, int64_t item_bytes,
                        int key, const int64_t *starts) {
    ar_device *device = comm->device;
    const int64_t *rows = items, words = item_bytes / (int64_t)sizeof *rows;
    int64_t *bytes = ar_zeroed(device, AR_HOST, 2L * comm->ranks, sizeof *bytes);
    bool in_order = true;
    for (int64_t i = 0, last = 0; bytes && i < *count; i++) {
        const int owner = ar_owner_of(comm, starts, rows[i * words + key]);
        in_order &= owner >= last;
        bytes[last = owner] += item_bytes;
    }
    char *sorted = in_order ? NULL : ar_allocate(device, AR_HOST, *count, item_bytes);
    if (bytes && sorted) {
        int64_t *places = bytes + comm->ranks;
        for (int r = 1; r < comm->ranks; r++)
            places[r] = places[r - 1] + bytes[r - 1];
        for (const int64_t *item = rows; item < rows + *count * words; item += words) {
            int64_t *place = &places[ar_owner_of(comm, starts, item[key])];
            memcpy(sorted + *place, item, item_bytes);
            *place += item_bytes;
        }
    }
    void *arrived = ar_all_to_all(comm, sorted ? sorted : items, bytes, count);
    *count /= item_bytes;
    ar_free(device, sorted), ar_free(device, bytes);
    return arrived;
}
