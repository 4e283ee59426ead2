/* The public structs that begin with their size, and the checks that all options go through. */
#ifndef AR_RUNTIME_OPTIONS_H
#define AR_RUNTIME_OPTIONS_H

#include "runtime/context.h"

/* What must be equal on all ranks. */
typedef enum {
    AR_FIELD_VALUE,
    AR_FIELD_TEXT,  /* the characters that it points to */
    AR_FIELD_ARRAY, /* the type and shape of the array that it points to */
    AR_FIELD_LOCAL  /* nothing */
} ar_field_kind;

typedef struct {
    const char *name; /* NULL ends a list */
    int64_t offset, bytes;
    ar_field_kind kind;
} ar_field;

#define AR_FIELD(type, member, ...)                                                                \
    { .name = #member, .offset = offsetof(type, member), sizeof((type *)0)->member, __VA_ARGS__ }

/* Options list all their fields, and results only their arrays. */
typedef struct {
    const void *defaults;
    const ar_field *fields;
} ar_struct_type;

/* 0 for NULL. */
static inline size_t ar_stated_size(const void *sized) {
    return sized ? *(const size_t *)sized : 0;
}

/* Local. Refuses a struct, unless it is NULL, whose size is not ours. */
bool ar_require_size(ar_device *, const void *sized, size_t size, const char *name);
/* Copies one of our structs to the caller's, unless that is NULL or of another size. */
void ar_copy_sized(void *to, const void *from);
/* Gives a caller's struct the defaults. One of another size keeps that, so that calls refuse it. */
void ar_initialise(const ar_struct_type *, void *sized, size_t size);

/* Collective, and ends in an agreement. Fills `options` from the caller's, or with the defaults if
 * those are NULL or all zero, and refuses them if the ranks differ. */
bool ar_take_options(anyrank_context *, const ar_struct_type *, const void *given, void *options);
/* Collective. Refuses a text, which may be NULL, that is not the first rank's. */
void ar_require_same_text(anyrank_context *, const char *text, const char *name);
void ar_require_same_bytes(anyrank_context *, const void *, int64_t bytes, const char *name);

/* Local. Each refuses a value, naming its field. */
bool ar_require_choice(ar_device *, const char *field, unsigned value, int choices);
bool ar_require_not_negative(ar_device *, const char *field, double value);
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
