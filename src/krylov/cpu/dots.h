/* A loop that makes a vector's items, and adds up the dot products that are asked for. */
#ifndef AR_KRYLOV_CPU_DOTS_H
#define AR_KRYLOV_CPU_DOTS_H

#include "base/cpu/kernels.h"
#include "krylov/steps.h"

enum { CHUNK = 256 };

/* A thread's sums, and the chunk of items that it has just made. */
typedef struct {
    ar_dot_request request;
    lane_sum sums[AR_DOTS];
    real values[CHUNK], partners[CHUNK];
} dot_sums;

static inline bool is_halted(const ar_dot_request *request) {
    return request->halted && *request->halted;
}

AR_INLINE void add_chunk(dot_sums *d, int64_t first, int count) {
    const ar_dot_request request = d->request;
    AR_UNROLL
    for (int dot = 0; dot < AR_DOTS; dot++) {
        if (!ar_wants_dot(&request, dot)) continue;
        double terms[CHUNK];
        for (int i = 0; i < count; i++)
            terms[i] = ar_dot_term(&request, dot, (ar_dot_item){d->values[i], d->partners[i]},
                                   ar_row_weight(&request, first + i));
        lane_sum_add(&d->sums[dot], terms, count);
    }
}

static inline void begin_dots(dot_sums *d, ar_dot_request request) {
    d->request = request;
    if (request.dots) memset(d->sums, 0, sizeof d->sums);
}

static inline void end_dots(dot_sums *d) {
    for (int dot = 0; d->request.dots && dot < AR_DOTS; dot++)
        if (ar_wants_dot(&d->request, dot))
            lane_sum_merge(&d->request.dots->sums[dot], &d->sums[dot]);
}

/* Inside a parallel region: evaluates `formula`, an ar_dot_item, for each `i` below `length`. */
#define FOR_ITEMS(i, length, wanted, formula)                                                      \
    do {                                                                                           \
        dot_sums own;                                                                              \
        begin_dots(&own, wanted);                                                                  \
        _Pragma("omp for nowait") for (int64_t first = 0; first < (length); first += CHUNK) {      \
            const int made = (int)ar_min(CHUNK, (length)-first);                                   \
            _Pragma("GCC ivdep") for (int at = 0; at < made; at++) {                               \
                const int64_t(i) = first + at;                                                     \
                const ar_dot_item item = (formula);                                                \
                own.values[at] = item.value, own.partners[at] = item.partner;                      \
            }                                                                                      \
            if (own.request.dots) add_chunk(&own, first, made);                                    \
        }                                                                                          \
        end_dots(&own);                                                                            \
    } while (0)

#endif
