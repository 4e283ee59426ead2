/* The options and the results of norm. */
#ifndef AR_NORM_OPTIONS_H
#define AR_NORM_OPTIONS_H

#include "runtime/fields.h"

typedef struct {
    anyrank_norm_options options;
    const anyrank_array *matrix;
} ar_norm_request;

typedef struct {
    anyrank_norm_result result;
    anyrank_array norms;
    ar_numbers relative;
} ar_norm_answer;

extern const ar_options_type AR_NORM_OPTIONS;
extern const ar_result_type AR_NORM_RESULTS;

#endif
