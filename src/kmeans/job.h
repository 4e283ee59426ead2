/* What the files of kmeans as a job share. */
#ifndef AR_KMEANS_JOB_H
#define AR_KMEANS_JOB_H

#include "job/job.h"
#include "kmeans/options.h"

/* job_inputs.c */
bool ar_read_kmeans_inputs(anyrank_job *);

#endif
