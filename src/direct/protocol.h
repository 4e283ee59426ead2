/* What the library and anyrank-factor send each other over a socket.
 *
 *     request, rows, columns, values  ->  prediction
 *     most bytes                      ->  outcome
 *     and for each solve: transposed, vector  ->  vector
 *
 * Indices are int32_t and count from 1. A complex number is two doubles. */
#ifndef AR_DIRECT_PROTOCOL_H
#define AR_DIRECT_PROTOCOL_H

#include <stdint.h>

typedef struct {
    int64_t order, count;
    int64_t is_complex, symmetric; /* only the lower triangle follows */
    int64_t cautious;
    double most_flops; /* above which no better ordering is sought */
} ar_front_request;

enum { AR_FRONTS_READY, AR_FRONTS_SINGULAR, AR_FRONTS_TOO_LARGE };

/* A prediction or an outcome. A negative status is one of MUMPS's own. */
typedef struct {
    int64_t status;
    double flops, bytes;
} ar_front_reply;

#endif
