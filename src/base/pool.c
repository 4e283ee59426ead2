#include "base/device.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* How much may wait unused while a request of another size is served. Ranks that share a memory
 * share these bytes. */
static const int64_t IDLE_BYTES = 128 << 20, IDLE_BLOCKS = 1024;
/* Requests that add less than this share of it to the peak leave it for the next call. */
static const int64_t NEGLIGIBLE = 16;

typedef struct ar_block {
    struct ar_block *next;
    char *start;
    int64_t bytes;
    ar_space space;
    int64_t serial; /* 0 while the block waits */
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

static block *create(ar_device *device, ar_space space, int64_t bytes) {
    ar_pool *pool = &device->pool;
    const bool much_waits = pool->idle_bytes > IDLE_BYTES / (1 + pool->other_sharers);
    if (much_waits) pool->added_bytes += ar_min(bytes, pool->idle_bytes);
    if ((much_waits && pool->added_bytes > pool->idle_bytes / NEGLIGIBLE) ||
        pool->idle_blocks > IDLE_BLOCKS)
        ar_pool_trim(device);
    block *b = malloc(sizeof *b);
    char *start = b ? device->backend->allocate(device, space, bytes) : NULL;
    if (b && !start && pool->idle_bytes > IDLE_BYTES / (1 + pool->other_sharers)) {
        ar_pool_trim(device);
        start = device->backend->allocate(device, space, bytes);
    }
    if (!start) {
        free(b);
        const bool on_device = space == AR_BACKEND && device->backend->memory == ANYRANK_DEVICE;
        ar_fail(device, "out of %s memory: could not take another %s", on_device ? "GPU" : "host",
                ar_bytes_text((double)bytes).text);
        return NULL;
    }
    *b = (block){.next = device->pool.blocks, .start = start, .bytes = bytes, .space = space};
    return device->pool.blocks = b;
}

void *ar_allocate(ar_device *device, ar_space space, int64_t count, int64_t size) {
    if (ar_failed(device)) return NULL;
    const int64_t bytes = ar_max(ar_times(count, size), 1);
    block *b = reuse(&device->pool, space, bytes);
    if (!b) b = create(device, space, bytes);
    if (!b) return NULL;
    b->serial = ++device->pool.serial;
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

void ar_free_owned(ar_device *device, const void *owner) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->owner == owner) retire(&device->pool, b);
}

void ar_disown(ar_device *device, const void *owner) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->owner == owner) b->owner = NULL;
}

void ar_pool_trim(ar_device *device) {
    device->pool.added_bytes = 0;
    for (block **link = &device->pool.blocks; *link;) {
        block *b = *link;
        if (b->serial) {
            link = &b->next;
            continue;
        }
        *link = b->next;
        device->backend->release(device, b->space, b->start);
        free(b);
    }
    device->pool.idle_bytes = device->pool.idle_blocks = 0;
}

void ar_pool_close(ar_device *device) {
    for (block *b = device->pool.blocks; b; b = b->next)
        if (b->serial) retire(&device->pool, b);
    ar_pool_trim(device);
}
