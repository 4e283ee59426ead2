/* One run of one verb. Functions that return bool are false once job->status holds an error, which
 * all ranks share and the first has printed. */
#ifndef ANYRANK_CLI_JOB_H
#define ANYRANK_CLI_JOB_H

#include "format.h"
#include "options.h"

enum {
    EXIT_NOT_MET = 3,
    EXIT_INTERRUPTED = 4,
    MOST_DATASETS = 16,
    OPTION_GROUPS = 5,
    MOST_HINTS = 32,
    MOST_GIVEN = 16,
    MOST_FILES = 3
};

typedef struct cli_job cli_job;

typedef struct {
    const char *output, *checkpoint;
    double checkpoint_seconds; /* negative if not given */
    anyrank_backend backend;
    anyrank_transport transport;
    anyrank_switch gpu_aware;
    anyrank_io io;
    const char *io_hints[MOST_HINTS + 1];
    int64_t threads, repeat, iterations, max_iterations;
    uint64_t seed;
    bool json, quiet, profile, strict;
    anyrank_read_options read; /* for the main input */
} settings;

/* The files that a run writes together. */
typedef struct {
    const char *paths[MOST_FILES];
    anyrank_contents contents[MOST_FILES];
    int count;
} output_files;

/* Which of the shared option tables a verb takes. */
enum { TAKES_FILES = 1, TAKES_SOLVING = 2, TAKES_ITERATIONS = 4 };

/* What the library's messages should call a field. A list ends with NULL. */
typedef struct {
    const char *field, *option;
} field_name;

typedef struct {
    const char *name, *operand, *purpose, *examples;
    int takes;
    const option_spec *options;
    option_parser
        *also_names_input; /* optional: its field starts with a source, as parse_source's is one */
    const field_name *names; /* of its options struct's fields; may be NULL */
    const void *defaults;    /* the verb's state: its options, inputs and result */
    size_t state_size;

    /* Either this does everything, */
    bool (*run)(cli_job *);
    /* or the verb reads, solves any number of times, and describes its last result. `solve` first
     * releases any earlier result. */
    bool (*read)(cli_job *);
    bool (*solve)(cli_job *);
    void (*describe)(cli_job *);
    void (*summarise)(const cli_job *);
    /* Optional: the paths of its files besides the output; and adds those, and calls write_files.
     */
    void (*name_files)(const cli_job *, output_files *);
    bool (*write)(cli_job *, output_files *);
    /* Optional: after `read`, makes a plan. From then on `read` takes only what may change between
     * solves, and `solve` uses the plan. */
    bool (*plan)(cli_job *);
} cli_verb;

extern const cli_verb kmeans_verb, poisson_verb, solve_verb, norm_verb, sfft_verb, convert_verb,
    info_verb, bench_verb;

/* An array in memory that stands in for the file of this name. */
typedef struct {
    char name[32];
    anyrank_array array;
    const char *const *column_names; /* up to a NULL; or NULL */
} given_array;

/* What a program sets that runs jobs within itself. Such a job prints nothing, and handles no
 * signals. */
typedef struct {
    int gpu;
    const volatile sig_atomic_t *cancel;
    given_array arrays[MOST_GIVEN];
    int array_count;
    char error[2048];
} cli_host;

struct cli_job {
    const cli_verb *verb;
    int argc;
    char **argv;
    MPI_Comm comm;
    cli_host *host; /* NULL under the command */
    int rank, status;
    settings settings;
    parsed_arguments arguments;
    void *state;
    anyrank_context *ctx;
    anyrank_layout layout;

    int solves; /* made so far; the later ones say nothing */
    double started;
    struct progress *progress; /* NULL if none is shown */
    json_t *warnings;

    anyrank_source_info input; /* the main one */
    const char **names;        /* by which its columns were picked; the job frees them */

    /* The verb fills these. */
    anyrank_outcome outcome;
    anyrank_array shape; /* of the problem; only its type and shape count */
    anyrank_dataset datasets[MOST_DATASETS];
    int dataset_count, digested; /* the first `digested` make the digest */
    anyrank_array in_digest_only;
    const double *spacing;
    bool of_cells;
    const int64_t *decomposition; /* by axis of the shape, from x; may be NULL */
    json_t *result;
    double work; /* of one solve */
    const char *work_unit;

    json_t *report;
    /* Optional: looks at the result of a silent job while its context still lives. */
    bool (*inspect)(const cli_job *);
    bool failed_inspection;
};

/* job.c */
/* Parses argv, whose first word is the verb, and runs it. With `silent`, only errors are shown and
 * the report is left in the job. */
void run_job(cli_job *, bool silent);
/* The ends of the same. A context that the job already has is used again, and is left to the
 * caller. */
bool begin_job(cli_job *, bool silent);
void end_job(cli_job *);
bool check(cli_job *, anyrank_status);
bool refuse(cli_job *, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* ranks.c */
bool is_alone(const cli_job *);
void find_rank(cli_job *);
/* Reduces values over the ranks, in place. */
void combine(const cli_job *, void *values, int count, MPI_Datatype, MPI_Op);
/* Seconds since some fixed moment. */
double now(void);

/* input.c */
/* NULL unless an array stands in for this source. */
const given_array *find_given(const cli_job *, const char *source);
/* `info` may be NULL. */
bool read_sources(cli_job *, const char *const *sources, int count, const anyrank_read_options *,
                  anyrank_array *, anyrank_source_info *info);
/* With the options of the main input, which it is not. */
bool read_like_main(cli_job *, const char *source, anyrank_array *);
/* The main input, with the options that pick from it: an option's value, or if NULL the operands.
 */
bool read_main(cli_job *, const char *option, anyrank_array *);
/* Any other input; a NULL `source` leaves the array absent. */
bool read_extra(cli_job *, const char *source, anyrank_read_options, anyrank_array *);
bool read_extra_with_info(cli_job *, const char *source, anyrank_read_options, anyrank_array *,
                          anyrank_source_info *);
/* A copy of a list of texts, up to a NULL, in one block; NULL for NULL. Free it. */
const char **copy_names(const char *const *names, int64_t count);

/* shared_options.c */
const char *name_option(void *job, const char *field);
void list_option_groups(const cli_verb *, void *state, settings *,
                        option_group groups[OPTION_GROUPS]);

/* output.c */
/* Refuses the outputs' paths if they cannot be written, or the job reads them. */
bool holds_one_array(const char *path);
bool check_outputs(cli_job *);
bool has_suffix(const char *path, const char *suffix);
/* For the report: how the output or the checkpoint is written. */
const char *io_name(const cli_job *);
void add_dataset(cli_job *, const char *name, const anyrank_array *);
/* The output, if there is one, and the verb's other files. */
bool write_outputs(cli_job *, int compression);
bool write_files(cli_job *, const output_files *);

/* checkpoint.c */
/* Before MPI starts. Keeps SIGUSR1 waiting until it is known whether it has a meaning. */
void hold_signals(void);
bool use_checkpoint(cli_job *);

/* profile.c */
json_t *list_phases(cli_job *);
void print_phases(const json_t *);

/* verbs.c */
/* All that the command does between starting and ending MPI. Returns its exit code. */
int run_command(MPI_Comm, int argc, char **argv);
extern const cli_verb *const VERBS[]; /* up to a NULL */
extern const char ABOUT_RANKS[], ABOUT_INPUTS[], ABOUT_EXITS[];
const cli_verb *find_verb(const char *name);
void print_overview(void);
void print_verb_help(const cli_verb *, const option_group *, int group_count);

/* bench_machine.c. Gives the rates' totals, and a list with each rank's rates and link. */
bool measure_machine(cli_job *, anyrank_roof *total, json_t **ranks);

/* info.c. Takes each rank's small object, and gives the first rank the list of them. */
json_t *gather_json(const cli_job *, json_t *mine);

/* progress.c */
void start_progress(cli_job *);
void stop_progress(cli_job *);
void show_phase(void *job, const char *phase, double share);
void show_notice(void *job, anyrank_level, const char *text);
void show_progress(void *job, const anyrank_progress *);

/* report.c */
/* Reads, solves, writes, and leaves the report in the job. */
bool compute(cli_job *);

/* summary.c */
void print_summary(const cli_job *);

#endif
