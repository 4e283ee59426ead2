/* The loops behind base/loops.h, on threads. */
#ifndef AR_BASE_CPU_LOOPS_H
#define AR_BASE_CPU_LOOPS_H

#include "base/cpu/kernels.h"

/* The simple operations in a step, roughly; and in one whose items are loops. */
enum { STEP_WORK = 8, LONG_STEP_WORK = 128 };

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): names and statements take none
#define PARALLEL_FOR(device, i, count, work, clauses)                                              \
    const int64_t i##_end = ar_failed(device) ? 0 : (count);                                       \
    const int i##_threads = threads_for(device, i##_end * (work));                                 \
    PRAGMA(omp parallel for clauses num_threads(i##_threads))                                      \
    for (int64_t i = 0; i < i##_end; i++)

#define FOR_EACH(device, i, count, work, ...)                                                      \
    do {                                                                                           \
        PARALLEL_FOR(device, i, count, work, ) {                                                   \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

#define FOR_CELLS(device, row, rows, column, columns, ...)                                         \
    FOR_EACH(device, row, rows, columns,                                                           \
             for (int column = 0; column < (columns); column++) __VA_ARGS__)

#define LARGEST(device, i, count, work, ...)                                                       \
    ({                                                                                             \
        int64_t largest = 0;                                                                       \
        PARALLEL_FOR(device, i, count, work, reduction(max : largest)) {                           \
            largest = ar_max(largest, __VA_ARGS__);                                                \
        }                                                                                          \
        largest;                                                                                   \
    })

#define WORD_SUM(device, i, count, work, ...)                                                      \
    ({                                                                                             \
        uint64_t total = 0;                                                                        \
        PARALLEL_FOR(device, i, count, work, simd reduction(+ : total)) {                          \
            total += (__VA_ARGS__);                                                                \
        }                                                                                          \
        total;                                                                                     \
    })

#define ADD_EACH(device, total, i, count, work, ...)                                               \
    do {                                                                                           \
        enum { TERMS = 8 * SUM_LANES };                                                            \
        const int64_t end = ar_failed(device) ? 0 : (count);                                       \
        const int threads = threads_for(device, end * (work));                                     \
        PRAGMA(omp parallel num_threads(threads)) {                                                \
            lane_sum lanes = {0};                                                                  \
            double terms[TERMS];                                                                   \
            const ar_range share = thread_share(end);                                              \
            for (int64_t first = share.begin; first < share.end; first += TERMS) {                 \
                const int64_t length = ar_min(TERMS, share.end - first);                           \
                for (int64_t i = first; i < first + length; i++)                                   \
                    terms[i - first] = (__VA_ARGS__);                                              \
                lane_sum_add(&lanes, terms, length);                                               \
            }                                                                                      \
            if (end) lane_sum_merge(total, &lanes);                                                \
        }                                                                                          \
    } while (0)

#define EXACT_SUM(device, i, count, work, ...)                                                     \
    ({                                                                                             \
        ar_sum total = {0};                                                                        \
        ADD_EACH(device, &total, i, count, work, __VA_ARGS__);                                     \
        total;                                                                                     \
    })

#define DEFINE_STEP(name, type) DEFINE_STEP_OF(STEP_WORK, name, type)
#define DEFINE_LONG_STEP(name, type) DEFINE_STEP_OF(LONG_STEP_WORK, name, type)

#define DEFINE_STEP_OF(work, name, type)                                                           \
    static void name(ar_device *device, const type *given, int64_t count) {                        \
        const type task = *given;                                                                  \
        PARALLEL_FOR(device, i, count, work, firstprivate(task)) {                                 \
            ar_##name(&task, i);                                                                   \
        }                                                                                          \
    }

#define DEFINE_COUNT(name, type)                                                                   \
    static int64_t name(ar_device *device, const type *given, int64_t count) {                     \
        const type task = *given;                                                                  \
        int64_t total = 0;                                                                         \
        PARALLEL_FOR(device, i, count, STEP_WORK, firstprivate(task) reduction(+ : total)) {       \
            total += ar_##name(&task, i);                                                          \
        }                                                                                          \
        return total;                                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

#endif
