/* The public structs that begin with their size, and the checks that all options go through. */
#ifndef AR_RUNTIME_OPTIONS_H
#define AR_RUNTIME_OPTIONS_H

#include "runtime/context.h"
#include "runtime/fields.h"

/* Jobs take options from these tables too. */
extern const ar_options_type AR_CONTEXT_OPTIONS, AR_READ_OPTIONS;

/* 0 for NULL. */
static inline size_t ar_stated_size(const void *sized) {
    return sized ? *(const size_t *)sized : 0;
}

/* Local. Refuses a struct, unless it is NULL, whose size is not ours. */
bool ar_require_size(ar_device *, const void *sized, size_t size, const char *name);
/* Copies one of our structs to the caller's, unless that is NULL or of another size. */
void ar_copy_sized(void *to, const void *from);
/* Gives a caller's struct the defaults. One of another size keeps that, so that calls refuse it. */
void ar_initialise(const void *defaults, void *sized, size_t size);

/* Collective, and ends in an agreement. Fills `options` from the caller's, or with the defaults if
 * those are NULL or all zero, and refuses them if they are out of range or the ranks differ. */
bool ar_take_options(anyrank_context *, const ar_options_type *, const void *given, void *options);
/* Local. The next agreement refuses a text, which may be NULL, that is not the first rank's. */
void ar_require_same_text(anyrank_context *, const char *text, const char *name);
void ar_require_same_bytes(anyrank_context *, const void *, int64_t bytes, const char *name);

/* Local. */
bool ar_check_damping(ar_device *, double omega, bool by_jacobi);

double ar_usual_tolerance(anyrank_type precision);
/* The relative error that a solver's tolerance allows. */
static inline double ar_error_allowed_by(double tolerance, anyrank_type precision) {
    return (precision == ANYRANK_F32 ? 100 : 1000) * tolerance;
}
/* A solver that is given a start must also bring the residual down to this share of the start's, or
 * to rounding. Otherwise a time loop with small steps would stand still. */
#define AR_FALL_FROM_START 1e-3

#endif
