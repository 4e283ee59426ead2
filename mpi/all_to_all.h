/* An exchange in which no rank knows beforehand who will send to it, or how much. */
#ifndef AR_MPI_ALL_TO_ALL_H
#define AR_MPI_ALL_TO_ALL_H

#include "mpi/comm.h"

/* Collective. Sends each rank r the next bytes[r] bytes of a host list; only ranks that have
 * something for each other exchange a message. Returns what arrives, in rank order, and its length.
 * `bytes` then says how much came from each rank. A rank that has failed takes part, but sends
 * nothing and gets NULL. So what arrives is sure to be whole only after the next ballot. */
void *ar_all_to_all(ar_comm *, const void *list, int64_t *bytes, int64_t *arrived);
/* Collective. The same for a list of items, each of which goes to the rank that holds the row that
 * its word number `key` names. `count` becomes that of the items that arrive. Their order is kept.
 */
void *ar_send_to_owners(ar_comm *, const void *items, int64_t *count, int64_t item_bytes, int key,
                        const int64_t *starts);

#endif
