/* What the files of sfft as a job share. Functions are collective. */
#ifndef AR_SFFT_JOB_H
#define AR_SFFT_JOB_H

#include "job/job.h"
#include "sfft/options.h"

enum { AR_LONGEST_COMPLAINT = 256 };

/* times.c. Gives the rate, and for each of this rank's rows the number of steps since the first. */
bool ar_read_times(anyrank_job *, double *rate, int64_t **places);
/* times.c. Refuses with the complaint of the first rank that has one, about a row of the signal,
 * which it names by its line. A `row` of -1 is none. True if there is none at all. */
bool ar_agree_on_rows(anyrank_job *, int64_t row, const char *complaint);

#endif
