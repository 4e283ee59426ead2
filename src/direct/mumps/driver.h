/* MUMPS, behind a table that serves its sequential library (server.c) and its parallel one
 * (direct/team.c). Indices count from 1. A complex number is two doubles. */
#ifndef AR_DIRECT_MUMPS_DRIVER_H
#define AR_DIRECT_MUMPS_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t order, count;
    int64_t is_complex, symmetric; /* only the lower triangle is given */
    int64_t cautious;
    double most_flops; /* above which no better ordering is sought */
} ar_front_request;

typedef struct {
    int32_t *rows, *columns;
    double *values;
} ar_front_entries;

enum { AR_FRONTS_READY, AR_FRONTS_SINGULAR, AR_FRONTS_TOO_LARGE };

/* A prediction or an outcome. A negative status is one of MUMPS's own. */
typedef struct {
    int64_t status;
    double flops, bytes;
    double own_bytes; /* of this rank; all else is the same on all */
} ar_front_reply;

/* Each function takes zeroed memory of `size` bytes, and is collective over the group, which is a
 * Fortran handle. Only its first rank has entries and vectors. The entries last until `factor`. */
typedef struct {
    int64_t size;
    ar_front_reply (*analyse)(void *, int64_t group, const ar_front_request *, ar_front_entries);
    ar_front_reply (*factor)(void *, double most_bytes);
    ar_front_reply (*solve)(void *, double *vector, bool transposed);
    void (*end)(void *);
} ar_front_driver;

extern const ar_front_driver ar_mumps_driver;

#endif
