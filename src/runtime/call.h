/* The frame of a public call.
 *
 * A call is ar_enter, work that may return early on any rank, then ar_leave, which agrees on the
 * status and frees whatever has no owner. Work may return early only where every rank does, or
 * where its next collective step would have been an agreement. In between, arithmetic rounds to
 * nearest and keeps subnormal numbers, whatever the caller had set, and numbers are read and
 * written with a decimal point. Calls may nest, and an error then lasts until the outermost ends.
 */
#ifndef AR_RUNTIME_CALL_H
#define AR_RUNTIME_CALL_H

#include "runtime/options.h"

ar_scope ar_enter(anyrank_context *, ar_phase);
/* In place of ar_enter, for a context that has no back end yet. */
void ar_use_default_environment(anyrank_context *);
anyrank_status ar_leave(anyrank_context *, ar_scope);
/* As ar_leave, but on success the caller gets the array. */
anyrank_status ar_leave_with(anyrank_context *, ar_scope, anyrank_array *);

/* Local. Refuses NULL, naming the parameter. */
bool ar_require_pointer(anyrank_context *, const void *, const char *name);
/* Local. Refuses a result that is NULL or has no size. */
bool ar_require_result(anyrank_context *, const void *out, size_t size);
/* As ar_leave, and copies as much of the result as the caller's struct holds. */
anyrank_status ar_leave_with_result(anyrank_context *, ar_scope, const ar_result_type *,
                                    void *result, void *out);
void ar_free_result(anyrank_context *, const ar_result_type *, void *result);

/* Collective. The clock starts when all ranks are idle, and reads the slowest rank's time. They
 * begin the phases of preparing and of reporting. */
double ar_clock_start(anyrank_context *);
double ar_clock_stop(anyrank_context *, double start);

#endif
