/* The options and the results of solve. */
#ifndef AR_SOLVE_OPTIONS_H
#define AR_SOLVE_OPTIONS_H

#include "runtime/fields.h"

typedef struct {
    anyrank_solve_options options;
    const anyrank_array *matrix;
} ar_solve_request;

extern const ar_options_type AR_SOLVE_OPTIONS;
extern const ar_result_type AR_SOLVE_RESULTS;

#endif
