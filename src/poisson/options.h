/* The options and the results of poisson. */
#ifndef AR_POISSON_OPTIONS_H
#define AR_POISSON_OPTIONS_H

#include "runtime/fields.h"

#include <limits.h>

enum { AR_MOST_LISTED_LABELS = 1024 };

typedef struct {
    anyrank_poisson_options options;
    anyrank_labelled phases[AR_MOST_LISTED_LABELS], voltages[AR_MOST_LISTED_LABELS];
    char transfer_sources[6][PATH_MAX];
    double planned_source;
} ar_poisson_request;

typedef struct {
    anyrank_poisson_result result;
    ar_numbers flux, spacing, effective, tortuosity;
    anyrank_array all_effective; /* NaN included */
} ar_poisson_answer;

extern const ar_options_type AR_POISSON_OPTIONS;
extern const ar_result_type AR_POISSON_RESULTS;

#endif
