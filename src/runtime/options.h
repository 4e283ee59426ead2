/* The public structs that begin with their size, and the checks that all options go through.
 *
 * A struct grows only at its end, and its first new field must start at or after the old `sizeof`:
 * an old program leaves anything in its tail padding. */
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
    bool added; /* since 0.2.0, so that a struct of unknown size may lack it */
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

static inline bool ar_has_field(const void *sized, const ar_field *field) {
    return (size_t)(field->offset + field->bytes) <= ar_stated_size(sized);
}

/* Copies the bytes that both structs have, but for the size. Either may be NULL. */
void ar_copy_sized(void *to, const void *from);
/* Gives a caller's struct of `size` bytes the defaults, and zeros where it is longer than ours. */
void ar_initialise(const ar_struct_type *, void *sized, size_t size);

/* Collective, and ends in an agreement. Fills `options` from the caller's, which may be NULL,
 * shorter or longer, and refuses them if the ranks differ. */
bool ar_take_options(anyrank_context *, const ar_struct_type *, const void *given, void *options);
/* Collective. Refuses a text, which may be NULL, that is not the first rank's. */
void ar_require_same_text(anyrank_context *, const char *text, const char *name);

/* Local. Each refuses a value, naming its field. */
bool ar_require_choice(ar_device *, const char *field, unsigned value, int choices);
bool ar_require_not_negative(ar_device *, const char *field, double value);
bool ar_check_damping(ar_device *, double omega, bool by_jacobi);

double ar_usual_tolerance(anyrank_type precision);

#endif
