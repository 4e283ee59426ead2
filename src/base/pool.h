/* All of the library's memory, freed by scope.
 *
 * A block lives until the scope in which it was made ends, unless it is given an owner. Freed
 * blocks wait for the next request of their size, because a GPU allocation costs more than many a
 * whole solve. Once much waits, a GPU's large blocks are also cut into parts. */
#ifndef AR_BASE_POOL_H
#define AR_BASE_POOL_H

#include "base/backend.h"

typedef struct {
    struct ar_block *blocks;
    int64_t serial, serial_at_trim;
    int64_t idle_bytes, idle_blocks;
    int64_t used_bytes, peak_bytes; /* of the blocks that are not idle */
    int other_sharers;              /* ranks whose back ends have the same memory */
    int64_t kept_bytes;             /* that the caller lets wait between calls */
    int64_t added_bytes;            /* while much was idle */

    /* While a job runs: the owner of what calls give out, and perhaps the caller's allocator. */
    const void *recipient;
    void (*allocate)(void *user, anyrank_type, int64_t count, void **data);
    void *user;
} ar_pool;

typedef int64_t ar_scope;

/* Room for `count` items of `size` bytes, aligned for vectors. Fails, giving NULL, when there is
 * none or an error is already recorded. */
void *ar_allocate(ar_device *, ar_space, int64_t count, int64_t size);
void *ar_zeroed(ar_device *, ar_space, int64_t count, int64_t size);
/* A copy of host items in the back end's memory. */
void *ar_upload(ar_device *, const void *items, int64_t count, int64_t size);
/* GPU memory that belongs to the caller, so that a result there need not be copied. NULL, which is
 * no error, if the caller gives none. */
void *ar_allocate_for_caller(ar_device *, anyrank_type, int64_t count);
/* Makes room for item number `count` in a host list, which keeps its scope and its owner. */
bool ar_grow(ar_device *, void *list_address, int64_t *capacity, int64_t count, int64_t size);

/* `inside` is any address within a block, or NULL. */
void ar_free(ar_device *, const void *inside);
void ar_keep(ar_device *, const void *inside, const void *owner);
bool ar_is_pooled(const ar_device *, const void *inside);
/* Takes a block of plain host memory out of the pool, for `free`. Gives NULL for any other address.
 */
void *ar_detach(ar_device *, const void *start);
/* Moves what a host block holds to its start, so that it can be detached. Returns its new place. */
void *ar_slide_to_start(ar_device *, void *inside, int64_t bytes);
/* Has the function called with the block when that is freed, for what another library holds. */
void ar_on_release(ar_device *, const void *inside, void (*)(void *));

ar_scope ar_scope_begin(const ar_device *);
void ar_scope_end(ar_device *, ar_scope);
/* Gives `owner` every block of the scope that has none. */
void ar_scope_keep(ar_device *, ar_scope, const void *owner);
/* Gives `owner` every block that was made between these two beginnings of scopes. */
void ar_hand_over(ar_device *, ar_scope begin, ar_scope end, const void *owner);
void ar_free_owned(ar_device *, const void *owner);
/* Leaves its blocks to their scopes again. */
void ar_disown(ar_device *, const void *owner);

/* Returns waiting blocks to the system, until at most these bytes wait. */
void ar_pool_trim(ar_device *, int64_t keep_bytes);
void ar_pool_close(ar_device *);

#endif
