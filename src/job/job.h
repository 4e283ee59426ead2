/* A job as its verb sees it. A run is one public call, within which the verb makes others.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_JOB_JOB_H
#define AR_JOB_JOB_H

#include "job/report.h"
#include "runtime/options.h"

enum { AR_MOST_INPUTS = 32, AR_MOST_HINTS = 32, AR_MOST_FILES = 3, AR_MOST_ROWS = 192 };
enum { AR_LONGEST_ATTRIBUTE = 60000 };

/* The options that belong to no public struct. */
typedef struct {
    const char *output, *checkpoint, *command_line;
    double checkpoint_seconds; /* negative if not given */
    int64_t repeat, iterations, max_iterations;
    uint64_t seed;
    const char *io_hints[AR_MOST_HINTS + 1];
} ar_job_settings;

/* The files that a run writes together. */
typedef struct {
    const char *paths[AR_MOST_FILES];
    anyrank_contents contents[AR_MOST_FILES];
    int count;
} ar_output_files;

typedef struct ar_verb {
    const char *name, *purpose;
    unsigned
        headings; /* a bit for each ar_heading that it takes, besides its own and the machine's */
    bool writes_grids; /* for ParaView */
    const ar_options_type *options;
    const ar_result_type *results;
    size_t request_bytes, answer_bytes;

    /* Once there is a plan, this reads only what may change between solves. */
    bool (*read)(anyrank_job *);
    /* Fills the answer's public struct. It may be called again. */
    bool (*solve)(anyrank_job *);
    /* Completes the answer and the report, and perhaps the job's `contents`. */
    void (*describe)(anyrank_job *);

    /* Optional. Adds the files that its own options name. */
    void (*add_tables)(anyrank_job *, ar_output_files *);
    /* Optional. Sets the job's `plan`, after `read`. */
    bool (*plan)(anyrank_job *);
} ar_verb;

struct anyrank_job {
    const ar_verb *verb;
    anyrank_job_options client;
    ar_error error;

    /* What its options have set. */
    void *request;
    ar_job_settings settings;
    anyrank_read_options read; /* for the main input */
    anyrank_options machine;
    ar_input inputs[AR_MOST_INPUTS];
    int input_count;
    struct ar_setting *texts;

    anyrank_context *ctx;      /* during a run, and while the job has memory there */
    anyrank_options callers;   /* the context's own, which the job's replace during a run */
    void *plan, *earlier_plan; /* the second only while the first is made */
    bool has_run;
    int solves; /* so far in this run; the later ones say nothing */
    double started;

    ar_report *report;
    anyrank_source_info input; /* the main one */
    anyrank_contents contents; /* what the verb adds to the output's datasets */

    pthread_mutex_t lock; /* guards the stage */
    anyrank_stage stage;
    char spelt[AR_MOST_ROWS][32]; /* the options' names with dashes */
};

static inline bool ar_computes(const ar_verb *verb) {
    return verb->headings >> AR_OF_RUNS & 1;
}

/* job.c. Local. */
anyrank_job *ar_new_job(const ar_verb *, const anyrank_job_options *);
bool ar_describe_option(const ar_verb *, int number, anyrank_description *);
/* What the job's messages call a member or an option. NULL if it has no other name. */
const char *ar_option_name(void *job, const char *name);
/* job.c. Local. Has the next agreement refuse options that the ranks have set differently. */
void ar_compare_settings(const anyrank_job *);

/* inputs.c. Turns each rank's own rows into its part of an array. */
bool ar_join_shares(anyrank_job *);
/* inputs.c. Reads into `array`. `info` may be NULL. */
bool ar_read_input(anyrank_job *, const ar_input *, const anyrank_read_options *, anyrank_array *,
                   anyrank_source_info *info);
/* inputs.c. These read a member's input, if it has one: the first with the job's `read`, and the
 * second, for any input but the main one, with its own options. */
bool ar_read_main(anyrank_job *, const anyrank_array *member);
bool ar_read_extra(anyrank_job *, const anyrank_array *member, anyrank_read_options,
                   anyrank_source_info *info);
/* inputs.c. Refuses strides but for a caller's array that is used as it is. */
bool ar_check_strides(anyrank_job *, const anyrank_array *member, const int64_t strides[2]);
/* inputs.c. Local. Joins two lists of columns, of which either may be NULL. */
const char *ar_join_lists(anyrank_job *, const char *first, const char *second);

/* outputs.c. Refuses the paths if they cannot be written, or the job reads them. */
bool ar_check_job_outputs(anyrank_job *);
/* outputs.c. Local. */
bool ar_has_outputs(const anyrank_job *);
bool ar_write_job_outputs(anyrank_job *);

/* observer.c. Local. Makes the options of a context report to the job. */
void ar_observe(anyrank_job *, anyrank_options *);

/* convert.c */
extern const ar_verb AR_CONVERT_VERB;

#endif
