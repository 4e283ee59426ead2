/* The options and the results of sfft. */
#ifndef AR_SFFT_OPTIONS_H
#define AR_SFFT_OPTIONS_H

#include "runtime/fields.h"

typedef struct {
    anyrank_sfft_options options;
    const anyrank_array *signal;
    bool has_rate, has_center;
    const char *time_column, *iq, *channels; /* the last is NULL for all */
    int interpolate;                         /* the choice of `missing` */
} ar_sfft_request;

typedef struct {
    anyrank_sfft_result result;
    double rate, center;
} ar_sfft_answer;

extern const ar_options_type AR_SFFT_OPTIONS;
extern const ar_result_type AR_SFFT_RESULTS;

#endif
