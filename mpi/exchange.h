/* Point-to-point movement of data: halos, gathers and changes of partition are all one list of
 * (neighbour, run of bytes), planned once and run many times. */
#ifndef AR_MPI_EXCHANGE_H
#define AR_MPI_EXCHANGE_H

#include "base/box.h"
#include "mpi/comm.h"

typedef struct {
    int peer;
    bool sending;
    int64_t offset, bytes; /* within the source when sending, the target when receiving */
    bool packed;           /* then they are within the exchange's buffer instead */
} ar_message;

/* Copies that one kernel makes. */
typedef struct {
    ar_box_copy *list; /* on the host, until the exchange is committed */
    int64_t count, capacity, most_bytes;
} ar_box_copies;

/* Start from {.space = ...}. Between two ranks, sends and receives pair up in the order added. */
typedef struct ar_exchange {
    ar_space space; /* of the source and the target */
    ar_message *messages;
    int64_t count, capacity;

    /* mpi/blocks.h plans these. A box that is not contiguous travels through the buffer. */
    ar_box_copies packing, unpacking, within_rank;
    int64_t item_bytes, buffer_bytes;
    int64_t slot_bytes; /* if not 0, there are no messages, but a slot for each rank to gather */
    char *buffer;
    struct ar_exchange *next; /* if not NULL, it then runs within the target */

    ar_request *requests; /* NULL if nothing leaves or reaches the rank */
    char *stage;
    bool under_way; /* then the next three are set */
    char *source, *target;
    ar_queue queue;
} ar_exchange;

/* Planning is local; agree before the first run. */
void ar_exchange_add(ar_comm *, ar_exchange *, ar_message);
void ar_exchange_commit(ar_comm *, ar_exchange *);

/* Rank r holds rows starts[r] to starts[r + 1] of an array. Adds the messages by which each rank r
 * gets those of the rows wanted[r] that exist. The target starts at the first wanted row. */
void ar_exchange_add_rows(ar_comm *, ar_exchange *, const int64_t *starts, const ar_range *wanted,
                          int64_t row_bytes);

/* These are collective, even for a rank that has no message.
 * Work queued before `begin` is complete before anything is sent. Work queued between `begin` and
 * `end` overlaps the transfer, and must leave the bytes concerned alone. Work queued after `end`
 * finds the data there, but the host must wait before it reads what a GPU has received. */
void ar_exchange_begin(ar_comm *, ar_exchange *, const void *source, void *target);
void ar_exchange_end(ar_comm *, ar_exchange *);
void ar_exchange_run(ar_comm *, ar_exchange *, const void *source, void *target);

#endif
