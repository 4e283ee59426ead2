/* Point-to-point movement of rows: halos, gathers and changes of partition are all one list of
 * (neighbour, run of bytes), planned once and run many times. */
#ifndef AR_MPI_EXCHANGE_H
#define AR_MPI_EXCHANGE_H

#include "mpi/comm.h"

typedef struct {
    int peer;
    bool sending;
    int64_t offset, bytes; /* within the source when sending, the target when receiving */
} ar_message;

/* Start from {.space = ...}. Between two ranks, sends and receives pair up in the order added. */
typedef struct {
    ar_space space; /* of the source and the target */
    ar_message *messages;
    int64_t count, capacity;
    MPI_Request *requests;
    char *stage;
    const char *source; /* these two are set while an exchange is under way */
    char *target;
} ar_exchange;

/* Planning is local; agree before the first run. */
void ar_exchange_add(ar_comm *, ar_exchange *, ar_message);
void ar_exchange_commit(ar_comm *, ar_exchange *);

/* Rank r holds rows starts[r] to starts[r + 1] of an array. Adds the messages by which each rank r
 * gets rows wanted[r]. This rank's first wanted row lands `landing` rows into the target. Rows
 * beyond the array's ends wrap around if `periodic`, and are left alone if not. */
void ar_exchange_add_rows(ar_comm *, ar_exchange *, const int64_t *starts, const ar_range *wanted,
                          int64_t landing, int64_t row_bytes, bool periodic);

/* Plans the `depth` rows on each side of every rank's own. Counted in rows from the
 * target, the lower ones start at -depth and the upper ones at `upper_landing`. */
ar_exchange ar_plan_halo(ar_comm *, const int64_t *starts, int64_t depth, int64_t upper_landing,
                         int64_t row_bytes, bool periodic);

/* Collective. Sends each rank r the next bytes[r] bytes of a host list. Returns what arrives, in
 * rank order, with its length and the exchange that brought it; or NULL once the ranks agree on an
 * error. */
void *ar_all_to_all(ar_comm *, const void *list, const int64_t *bytes, ar_exchange *,
                    int64_t *arrived);

/* Work queued before `begin` is complete before anything is sent. Work queued between `begin` and
 * `end` overlaps the transfer, and must leave the bytes concerned alone. */
void ar_exchange_begin(ar_comm *, ar_exchange *, const void *source, void *target);
void ar_exchange_end(ar_comm *, ar_exchange *);
void ar_exchange_run(ar_comm *, ar_exchange *, const void *source, void *target);

#endif
