/* The loops behind base/steps.h. */
#ifndef AR_BASE_CPU_STEPS_H
#define AR_BASE_CPU_STEPS_H

#include "base/cpu/kernels.h"

/* The simple operations in a step, roughly; and in one whose items are loops. */
enum { STEP_WORK = 8, LONG_STEP_WORK = 128 };

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

#define DEFINE_STEP(name, type) DEFINE_STEP_OF(STEP_WORK, name, type)
#define DEFINE_LONG_STEP(name, type) DEFINE_STEP_OF(LONG_STEP_WORK, name, type)

#define DEFINE_STEP_OF(work, name, type)                                                           \
    static void name(ar_device *device, const type *given, int64_t count) {                        \
        if (ar_failed(device)) return;                                                             \
        const type task = *given;                                                                  \
        const int threads = threads_for(device, (work)*count);                                     \
        PRAGMA(omp parallel for firstprivate(task) num_threads(threads))                           \
        for (int64_t i = 0; i < count; i++)                                                        \
            ar_##name(&task, i);                                                                   \
    }

#define DEFINE_COUNT(name, type)                                                                   \
    static int64_t name(ar_device *device, const type *given, int64_t count) {                     \
        if (ar_failed(device)) return 0;                                                           \
        const type task = *given;                                                                  \
        const int threads = threads_for(device, STEP_WORK * count);                                \
        int64_t total = 0;                                                                         \
        PRAGMA(omp parallel for firstprivate(task) reduction(+ : total) num_threads(threads))      \
        for (int64_t i = 0; i < count; i++)                                                        \
            total += ar_##name(&task, i);                                                          \
        return total;                                                                              \
    }

#endif
