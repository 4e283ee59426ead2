/* The one table behind which the CPU and the GPU hide.
 *
 * Every operation is local to its rank. Pointers are to the back end's memory unless they are
 * marked "host". Work may be queued; an operation with a host result returns when it is there. */
#ifndef AR_BASE_BACKEND_H
#define AR_BASE_BACKEND_H

#include "anyrank/types.h"

typedef struct ar_device ar_device;

typedef enum {
    AR_HOST,
    AR_PINNED, /* host memory that the back end copies to and from at full speed */
    AR_BACKEND
} ar_space;

typedef enum { AR_MAIN_QUEUE, AR_SIDE_QUEUE } ar_queue;

struct ar_box_copy;

/* The units that this build has kernels for. */
#ifdef AR_HAVE_X86_UNITS
#define AR_VECTOR_UNITS(UNIT, ...) UNIT(avx2, __VA_ARGS__) UNIT(avx512, __VA_ARGS__)
#else
#define AR_VECTOR_UNITS(UNIT, ...)
#endif
#ifdef AR_HAVE_CUDA
#define AR_GPU_UNIT(UNIT, ...) UNIT(gpu, __VA_ARGS__)
#else
#define AR_GPU_UNIT(UNIT, ...)
#endif
#define AR_UNITS(UNIT, ...)                                                                        \
    UNIT(baseline, __VA_ARGS__) AR_VECTOR_UNITS(UNIT, __VA_ARGS__) AR_GPU_UNIT(UNIT, __VA_ARGS__)

#define AR_NUMBER_UNIT(unit, prefix) prefix##unit,
typedef enum { AR_UNITS(AR_NUMBER_UNIT, AR_UNIT_) } ar_unit;

typedef struct {
    char name[96];
    char uuid[16]; /* tells whether two ranks share a device */
    int index;
    void *stream;
} ar_identity;

typedef struct {
    anyrank_memory memory;
    ar_unit unit;
    const char *unit_name;

    /* Names the first device that this rank sees, if any, without taking it. */
    void (*peek)(ar_identity *identity);
    /* Takes device `index` modulo the number that this rank sees. */
    void (*open)(ar_device *, int index, ar_identity *identity);
    void (*close)(ar_device *);
    /* Makes this rank's device the calling thread's current one. */
    void (*activate)(ar_device *);

    /* Returns NULL, recording no error, when there is no room. */
    void *(*allocate)(ar_device *, ar_space, int64_t bytes);
    void (*release)(ar_device *, ar_space, void *block);
    int64_t (*free_bytes)(ar_device *);
    /* Makes a caller's host memory as fast to copy as AR_PINNED, if it can. 0 bytes undo that. */
    bool (*pin)(void *start, int64_t bytes);

    /* Gives the host other memory at the addresses of a block that it cannot reach, so that a
     * library which takes them for the host's goes wrong without a crash; or with `on` false undoes
     * that. */
    bool (*shadow)(void *block, int64_t bytes, bool on);

    void (*copy)(ar_device *, void *to, const void *from, int64_t bytes);
    void (*fill)(ar_device *, void *to, int byte, int64_t bytes);
    void (*wait)(ar_device *);

    /* Makes `count` copies in one go. The largest has `most_bytes`, and every size and offset is a
     * multiple of `unit`, which is 1, 4 or 8. */
    void (*copy_boxes)(ar_device *, void *to, const void *from, const struct ar_box_copy *copies,
                       int count, int64_t most_bytes, int unit);

    /* Halos travel on a side queue while kernels run on the main one. Work and waits go to the
     * queue in use, which is also what `stream` gives. */
    void (*use_queue)(ar_device *, ar_queue);
    /* What comes next in the queue in use starts behind all that the other holds now. */
    void (*follow)(ar_device *);
    void *(*stream)(ar_device *);

    /* Only a GPU has these. Work goes to a branch of the queue, which runs beside those of other
     * numbers, until all are joined again. */
    void (*fork)(ar_device *, int branch);
    void (*join)(ar_device *);

    /* Only a GPU has these. The time that the queue in use takes for what it gets between them is
     * added to `seconds`, on the host, by the first wait after it has passed. */
    void (*start_clock)(ar_device *);
    void (*stop_clock)(ar_device *, double *seconds);

    /* These may be NULL. Work queued between the first two is not done, but kept as a graph, which
     * costs the host one launch to replay. After a failure there is no graph. */
    void (*begin_recording)(ar_device *);
    void *(*end_recording)(ar_device *);
    void (*replay)(ar_device *, void *graph);
    void (*discard)(void *graph);

    /* Each host thread has a queue too, by which several feed the device at once. A thread calls
     * `activate` first, and its queue is not ordered with the others. */
    void (*thread_copy)(ar_device *, void *to, const void *from, int64_t bytes);
    void (*thread_wait)(ar_device *);

    /* Opens a named range for the vendor's profiler, or with NULL closes it. */
    void (*mark)(const char *name);
} ar_backend;

/* The CPU back end for the widest vector unit at hand. */
const ar_backend *ar_cpu_backend(void);
/* Defined only in a build with CUDA. */
const ar_backend *ar_gpu_backend(void);

#endif
