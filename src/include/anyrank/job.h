/* Whole runs of a verb, from files to outputs and a report. Include anyrank.h, not this file. */
#ifndef ANYRANK_JOB_H
#define ANYRANK_JOB_H

#include "anyrank/context.h"

typedef enum {
    ANYRANK_FLAG,
    ANYRANK_INTEGER,
    ANYRANK_NUMBER,
    ANYRANK_TEXT,
    ANYRANK_CHOICE,
    ANYRANK_PATH,  /* of a file to write */
    ANYRANK_ARRAY, /* an input, or a dataset */
    ANYRANK_NUMBERS,
    ANYRANK_TEXTS,
    ANYRANK_MAPPING, /* as an option, KEY=VALUE, which may be set again for more */
    ANYRANK_RECORDS  /* a list of mappings */
} anyrank_kind;

/* A verb, one of its options or one of its results. The texts last. */
typedef struct {
    const char *name;
    /* A verb's main input; an option's placeholder; or the choices or the keys, as in a|b|c. */
    const char *form;
    const char *help;    /* NULL for an option that only programs set */
    const char *heading; /* of the options that several verbs share; else NULL */
    anyrank_kind kind;
    char letter;    /* an option's short name, or 0 */
    char separator; /* between the items of an option's list */
    bool optional;  /* a result that some runs lack */
} anyrank_description;

/* Local. Describes verb `number`, from 0, or returns false if there are no more. */
bool anyrank_describe_verb(int number, anyrank_description *description);
/* Local. The same for a verb's options. The verb NULL has only those of the machine. */
bool anyrank_describe_option(const char *verb, int number, anyrank_description *description);
/* Local. The same for a verb's results. */
bool anyrank_describe_result(const char *verb, int number, anyrank_description *description);

typedef struct {
    size_t size;
    bool dashes; /* messages write --max-iter for max_iter, as the command does */

    /* Each may be NULL. The first two take the place of the context's, and `interrupt` is that of a
     * checkpoint. */
    void (*on_notice)(void *user, anyrank_level level, const char *text);
    const volatile sig_atomic_t *cancel, *interrupt;
    /* With this, a report needs neither its job nor its context. Results on a GPU lie in the memory
     * that it stores in *data, or on the host if it stores none. That memory stays yours. */
    void (*allocate)(void *user, anyrank_type type, int64_t count, void **data);
    void *user;
    /* If not 0, the context returns its idle memory after a run that leaves more, or after a plan.
     */
    int64_t kept_bytes;
} anyrank_job_options;

#define ANYRANK_JOB_OPTIONS                                                                        \
    { .size = sizeof(anyrank_job_options) }

/* A job takes the command's options by name, with underscores for hyphens, and does all that the
 * command does with them. It runs once, unless it is planned. An error in setting it up is kept,
 * and fails the next collective call on all ranks. */
typedef struct anyrank_job anyrank_job;

/* Local. `options` may be NULL. Without a verb, the job can only open a context. Returns NULL for
 * an unknown verb, for options of another size, or if memory is out. */
anyrank_job *anyrank_job_create(const char *verb, const anyrank_job_options *options);
/* Local. NULL is fine. Call it before the job's context is destroyed. */
void anyrank_job_destroy(anyrank_job *job);
/* Local. Why the job's last call failed. */
const char *anyrank_job_message(const anyrank_job *job);

/* Local. Copies the text, which a flag does not need. The main input may be set again, to join
 * several files. */
anyrank_status anyrank_job_set(anyrank_job *job, const char *option, const char *text);
/* Local. Gives an input this rank's rows, or with NULL takes them away. The job works out the first
 * row and the number of all rows, and an empty share takes the type and shape of the others. The
 * data and the names, which end with NULL and may be NULL, must last as long as they are used. */
anyrank_status anyrank_job_set_array(anyrank_job *job, const char *option,
                                     const anyrank_array *rows, const char *const *column_names);

/* Collective over `comm`, which is MPI_Comm_c2f of a communicator, or ANYRANK_ALONE. As
 * anyrank_create, with the job's options for the machine. The context may serve other jobs too. */
anyrank_status anyrank_job_open(anyrank_job *job, int64_t comm, anyrank_context **context);

/* What a run has found. */
typedef struct {
    anyrank_outcome outcome;
    uint64_t digest;
    anyrank_array problem; /* its type and shape, with no data */
    double work;           /* of one solve, for a rate */
    const char *work_unit;
    const void *result; /* the verb's own struct, such as an anyrank_kmeans_result */
} anyrank_report;

/* Collective. Reads the inputs, solves and writes the outputs. There is a report unless it fails,
 * so also with ANYRANK_NOT_MET and after an interruption. */
anyrank_status anyrank_job_run(anyrank_job *job, anyrank_context *context, anyrank_report **report);
/* Collective. For poisson and solve: does the set-up now. Each run then only solves, and only `rhs`
 * and `initial` may be set between the runs, to arrays or files. */
anyrank_status anyrank_job_plan(anyrank_job *job, anyrank_context *context);
/* Collective. The same, but it may take over set-up from an earlier job's plan, as a plan's update
 * does. That job stays usable. */
anyrank_status anyrank_job_plan_after(anyrank_job *job, anyrank_context *context,
                                      anyrank_job *earlier);
/* Local. The verb's own options as the job has filled them, such as an anyrank_kmeans_options. */
const void *anyrank_job_get_options(const anyrank_job *job);

/* A phase, or a loop whose phases alternate. */
typedef struct {
    const char *phase; /* NULL before the first */
    int64_t number;    /* of the stages so far */
    double share;      /* that is done; 0 if that is not known */
    bool iterating;
    anyrank_progress progress; /* while it iterates */
} anyrank_stage;

/* Local. Tells where the job stands. Any thread may call it during a run. */
void anyrank_job_get_stage(anyrank_job *job, anyrank_stage *stage);

/* Local. A result that is a number or a flag, or `iterations`; NaN if the report lacks it. */
double anyrank_report_number(const anyrank_report *report, const char *name);
/* Local. A result that is a text or a choice, or `stop` or `digest`; NULL if the report lacks it.
 */
const char *anyrank_report_text(const anyrank_report *report, const char *name);
/* Local. Warning `number`, from 0, or NULL if there are no more. */
const char *anyrank_report_warning(const anyrank_report *report, int number);
/* Local. The names of the main input's columns, up to a NULL; or NULL. */
const char *const *anyrank_report_columns(const anyrank_report *report);
/* Local. Hands over a dataset, or returns false if the report lacks it. What lies on the host is
 * then yours, to release with free. What lies on a GPU lasts until the job's next run or its end,
 * unless it came from `allocate`. */
bool anyrank_report_take(anyrank_report *report, const char *name, anyrank_array *array);
/* Local. The report as the command prints it. Release the text with free. */
char *anyrank_report_json(const anyrank_report *report);
/* Local. NULL is fine. */
void anyrank_report_free(anyrank_report *report);

/* Local. A copy in which control characters, and bytes that are not UTF-8, stand as \xNN, so that a
 * name from a file is safe to print. Release it with free. */
char *anyrank_printable(const char *text);

#endif
