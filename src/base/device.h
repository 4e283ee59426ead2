/* One rank's means of computing: its back end, its memory and its first error.
 *
 * Errors are sticky. A step that fails records why and returns; the ranks learn of it at their
 * next agreement (mpi/agreement.h). So a run of allocations needs one test, after the last. */
#ifndef AR_BASE_DEVICE_H
#define AR_BASE_DEVICE_H

#include "base/backend.h"
#include "base/pool.h"
#include "base/profile.h"

#include <signal.h>
#include <stdarg.h>

#define AR_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
/* Whether a table that an enum indexes reaches this value. */
#define AR_HAS_ROW(table, value) ((unsigned)(value) < (unsigned)AR_COUNT(table))

typedef struct {
    anyrank_status status;
    char message[2048];
    bool agreed; /* every rank has it */
} ar_error;

/* The caller's callbacks and flag that any layer may need; each may be NULL. */
typedef struct {
    void *user;
    void (*on_phase)(void *user, const char *phase, double share);
    const char *(*option_name)(void *user, const char *field);
    const volatile sig_atomic_t *cancel;
} ar_observer;

struct ar_device {
    const ar_backend *backend;
    void *state; /* the back end's own */
    int threads;
    int shared_bytes; /* that a GPU block may have: the least of all ranks', so that they tile alike
                       */
    ar_error error;
    bool idle; /* a GPU has been given no work since the last wait */
    /* The watchdog's thread reads these three. */
    volatile bool lost;         /* the back end has failed, and may never finish its queue */
    volatile bool awaits_peers; /* the queue holds work that other ranks must meet */
    volatile int64_t waits;     /* so far */
    ar_pool pool;
    ar_profile profile;
    ar_observer observer;
};

/* What the caller calls this field of an options struct: "--rtol" for "tolerance", say. */
const char *ar_name(const ar_device *, const char *field);
/* As vsnprintf, but a `field` in the format, with its backquotes, becomes its ar_name. */
void ar_format_message(const ar_device *, char *out, size_t size, const char *format, va_list);

/* Both record such a message as an error, unless one is recorded already, and return false.
 * Any thread may call them. */
bool ar_refuse(ar_device *device, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool ar_fail(ar_device *device, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool ar_failed(const ar_device *device) {
    return device->error.status != ANYRANK_OK;
}

static inline bool ar_cancelled(const ar_device *device) {
    return device->observer.cancel && *device->observer.cancel;
}

/* Records a cancellation as an error. It belongs where the ranks are about to agree. */
void ar_heed_cancel(ar_device *);

static inline ar_counters *ar_counters_of(ar_device *device) {
    return &device->profile.phases[device->profile.current];
}

/* Copies between any two memories, in order with the kernels. A host source that is not pinned may
 * be reused at once. */
static inline void ar_copy(ar_device *device, void *to, const void *from, int64_t bytes) {
    ar_counters_of(device)->bytes_copied += bytes;
    if (bytes > 0) device->backend->copy(device, to, from, bytes);
}

/* Waits until all queued work is done. */
void ar_wait(ar_device *);

/* Copies, and waits until the bytes are there. */
static inline void ar_fetch(ar_device *device, void *to, const void *from, int64_t bytes) {
    ar_copy(device, to, from, bytes);
    ar_wait(device);
}

static inline void ar_fill(ar_device *device, void *to, int byte, int64_t bytes) {
    if (bytes > 0) device->backend->fill(device, to, byte, bytes);
}

#endif
