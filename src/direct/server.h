/* The library's end of the socket to anyrank-factor (mumps/server.c). Every function is local. */
#ifndef AR_DIRECT_SERVER_H
#define AR_DIRECT_SERVER_H

#include "base/device.h"
#include "direct/mumps/driver.h"

typedef struct ar_server ar_server;

/* A block of the pool, whose release ends the process. NULL after an error. */
ar_server *ar_start_server(ar_device *);
/* Both are false after an error. */
bool ar_analyse_by_server(ar_server *, ar_front_request, ar_front_entries, ar_front_reply *);
bool ar_factor_by_server(ar_server *, ar_front_reply *);
void ar_solve_by_server(const ar_server *, double *vector, int64_t count, bool transposed);

#endif
