#include "base/device.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* How much may wait unused while a request of another size is served. Ranks that share a memory
 * share these bytes. */
static const int64_t IDLE_BYTES = 128 << 20, IDLE_BLOCKS = 1024;
/* Requests that add less than this share of it to the peak leave it for the next call. */
static const int64_t NEGLIGIBLE = 16;
/* On a GPU, a large request may take a part of a waiting block. A small part would keep too much of
 * it from going back. */
static const int64_t SMALLEST_PART = 1 << 20, MOST_PARTS = 4, GPU_ALIGNMENT = 512;

typedef struct ar_block {
    struct ar_block *next;
    char *start;
    int64_t bytes;
    ar_space space;
    bool is_tail;   /* it was cut from the block before it in the list */
    int64_t serial; /* 0 while the block waits */
    int64_t last_serial;
    const void *owner;
    void (*on_release)(void *);
} block;

static block *holder(const ar_pool *pool, const void *inside) {
    for (block *b = pool->blocks; b && inside; b = b->next)
        if (b->serial && (uintptr_t)inside - (uintptr_t)b->start < (uintptr_t)b->bytes) return b;
    return NULL;
}

static void retire(ar_pool *pool, block *b) {
    if (b->on_release) b->on_release(b->start);
    b->on_release = NULL;
    b->serial = 0;
    b->owner = NULL;
    pool->used_bytes -= b->bytes;
    pool->idle_bytes += b->bytes;
    pool->idle_blocks++;
}

static block *reuse(ar_pool *pool, ar_space space, int64_t bytes) {
    for (block *b = pool->blocks; b; b = b->next) {
        if (b->serial || b->space != space || b->bytes != bytes) continue;
        pool->idle_bytes -= bytes;
        pool->idle_blocks--;
        return b;
    }
    return NULL;
}

static bool is_on_gpu(const ar_device *device, ar_space space) {
    return space == AR_BACKEND && device->backend->memory == ANYRANK_DEVICE;
}

static void join_idle_parts(ar_pool *pool) {
    for (block *b = pool->blocks; b; b = b->next)
        for (block *tail; !b->serial && (tail = b->next) && tail->is_tail && !tail->serial;) {
            b->bytes += tail->bytes, b->next = tail->next;
            pool->idle_blocks--;
            free(tail);
        }
}

/* From the smallest waiting block that has the room. */
static block *cut(ar_pool *pool, int64_t bytes) {
    join_idle_parts(pool);
    block *best = NULL;
    for (block *b = pool->blocks; b; b = b->next)
        if (!b->serial && b->space == AR_BACKEND && b->bytes >= bytes &&
            b->bytes / MOST_PARTS <= bytes && (!best || b->bytes < best->bytes))
            best = b;
    block *tail = best && best->bytes > bytes ? malloc(sizeof *tail) : NULL;
    if (tail) {
        *tail = (block){best->next, best->start + bytes, best->bytes - bytes, AR_BACKEND,
                        .is_tail = true};
        best->next = tail, best->bytes = bytes;
        pool->idle_blocks++;
    }
    return reuse(pool, AR_BACKEND, bytes);
}

static block *create(ar_device *device, ar_space space, int64_t bytes) {
    ar_pool *pool = &device->pool;
    const bool on_gpu = is_on_gpu(device, space);
    const int64_t allowed =
        ar_max(IDLE_BYTES, is_on_gpu(device, AR_BACKEND) ? pool->kept_bytes : 0);
    const bool much_waits = pool->idle_bytes > allowed / (1 + pool->other_sharers);
    block *b = much_waits && on_gpu && bytes >= SMALLEST_PART ? cut(pool, bytes) : NULL;
    if (b) return b;
    if (much_waits) pool->added_bytes += ar_min(bytes, pool->idle_bytes);
    if ((much_waits && pool->added_bytes > pool->idle_bytes / NEGLIGIBLE) ||
        pool->idle_blocks > IDLE_BLOCKS)
        ar_pool_trim(device, 0);
    b = malloc(sizeof *b);
    char *start = b ? device->backend->allocate(device, space, bytes) : NULL;
    if (b && !start && pool->idle_bytes > IDLE_BYTES / (1 + pool->other_sharers)) {
        ar_pool_trim(device, 0);
        start = device->backend->allocate(device, space, bytes);
    }
    if (!start) {
        free(b);
        ar_fail(device, "out of %s memory: could not take another %s", on_gpu ? "GPU" : "host",
                ar_bytes_text((double)bytes).text);
        return NULL;
    }
    *b = (block){.next = device->pool.blocks, .start = start, .bytes = bytes, .space = space};
    return device->pool.blocks = b;
}

void *ar_allocate(ar_device *device, ar_space space, int64_t count, int64_t size) {
    if (ar_failed(device)) return NULL;
    const int64_t unit = is_on_gpu(device, space) ? GPU_ALIGNMENT : 1;
    const int64_t bytes = ar_times((ar_max(ar_times(count, size), 1) - 1) / unit + 1, unit);
    block *b = reuse(&device->pool, space, bytes);
    if (!b) b = create(device, space, bytes);
    if (!b) return NULL;
    b->serial = b->last_serial = ++device->pool.serial;
    device->pool.used_bytes += bytes;
    device->pool.peak_bytes = ar_max(device->pool.peak_bytes, device->pool.used_bytes);
    return b->start;
}

void *ar_zeroed(ar_device *device, ar_space space, int64_t count, int64_t size) {
    void *items = ar_allocate(device, space, count, size);
    if (items && space == AR_BACKEND) ar_fill(device, items, 0, count * size);
    if (items && space != AR_BACKEND) memset(items, 0, count * size);
    return items;
}

void *ar_upload(ar_device *device, const void *items, int64_t count, int64_t size) {
    void *copy = ar_allocate(device, AR_BACKEND, count, size);
    if (copy) ar_copy(device, copy, items, count * size);
    return copy;
}

void *ar_allocate_for_caller(ar_device *device, anyrank_type type, int64_t count) {
    void *data = NULL;
    if (device->pool.allocate && device->backend->memory == ANYRANK_DEVICE && !ar_failed(device))
        device->pool.allocate(device->pool.user, type, ar_max(count, 1), &data);
    return data;
}

bool ar_grow(ar_device *device, void *list_address, int64_t *capacity, int64_t count,
             int64_t size) {
    if (count < *capacity) return true;
    void *old;
    memcpy(&old, list_address, sizeof old);
    const int64_t wanted = ar_max(2 * count, 64);
    void *grown = ar_allocate(device, AR_HOST, wanted, size);
    if (!grown) return false;
    block *from = holder(&device->pool, old), *to = holder(&device->pool, grown);
    if (from && to) {
        memcpy(grown, old, *capacity * size);
        to->serial = from->serial;
        to->owner = from->owner;
        retire(&device->pool, from);
    }
    memcpy(list_address, &grown, sizeof grown);
    *capacity = wanted;
    return true;
}

void ar_free(ar_device *device, const void *inside) {
    block *b = holder(&device->pool, inside);
    if (b) retire(&device->pool, b);
}

void ar_keep(ar_device *device, const void *inside, const void *owner) {
    block *b = holder(&device->pool, inside);
    if (b) b->owner = owner;
}

bool ar_is_pooled(const ar_device *device, const void *inside) {
    return holder(&device->pool, inside);
}

void *ar_detach(ar_device *device, const void *start) {
    for (block **link = &device->pool.blocks, *b; (b = *link); link = &b->next) {
        if (b->start != start || !b->serial) continue;
        if (b->space != AR_HOST && device->backend->memory != ANYRANK_HOST) break;
        *link = b->next;
        device->pool.used_bytes -= b->bytes;
        free(b);
        return (void *)start;
    }
    return NULL;
}

void *ar_slide_to_start(ar_device *device, void *inside, int64_t bytes) {
    const block *b = holder(&device->pool, inside);
    return b && b->start != inside ? memmove(b->start, inside, bytes) : inside;
}

void ar_on_release(ar_device *device, const void *inside, void (*on_release)(void *)) {
    block *b = holder(&device->pool, inside);
    if (b) b->on_release = on_release;
}

ar_scope ar_scope_begin(const ar_device *device) {
    return device->pool.serial;
}

void ar_scope_end(ar_device *device, ar_scope scope) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->serial > scope && !b->owner) retire(&device->pool, b);
}

void ar_scope_keep(ar_device *device, ar_scope scope, const void *owner) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->serial > scope && !b->owner) b->owner = owner;
}

void ar_hand_over(ar_device *device, ar_scope begin, ar_scope end, const void *owner) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->serial > begin && b->serial <= end) b->owner = owner;
}

void ar_free_owned(ar_device *device, const void *owner) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->owner == owner) retire(&device->pool, b);
}

void ar_disown(ar_device *device, const void *owner) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->owner == owner) b->owner = NULL;
}

/* A block that has not served since the last trim goes first. Then the largest does, since a small
 * one costs as much to get again. */
static block **next_to_release(ar_pool *pool) {
    block **largest = NULL;
    for (block **link = &pool->blocks, *b; (b = *link); link = &b->next) {
        if (b->serial || b->is_tail || (b->next && b->next->is_tail)) continue;
        if (b->last_serial <= pool->serial_at_trim) return link;
        if (!largest || b->bytes > (*largest)->bytes) largest = link;
    }
    return largest;
}

void ar_pool_trim(ar_device *device, int64_t keep_bytes) {
    ar_pool *pool = &device->pool;
    pool->added_bytes = 0;
    join_idle_parts(pool);
    for (block **link; pool->idle_bytes > keep_bytes && (link = next_to_release(pool));) {
        block *b = *link;
        *link = b->next;
        pool->idle_bytes -= b->bytes, pool->idle_blocks--;
        device->backend->release(device, b->space, b->start);
        free(b);
    }
    pool->serial_at_trim = pool->serial;
}

void ar_pool_close(ar_device *device) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->serial) retire(&device->pool, b);
    ar_pool_trim(device, 0);
}
