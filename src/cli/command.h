/* The command: a client of the library's jobs. Functions that return bool are false once the run's
 * `status` holds an error, which all ranks share and the first has printed. */
#ifndef ANYRANK_CLI_COMMAND_H
#define ANYRANK_CLI_COMMAND_H

#include "format.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { MOST_OPTIONS = 64 };

typedef struct cli_run cli_run;

typedef struct {
    const char *name, *examples;
    /* A verb of the library has this, and describes the rest itself. */
    void (*summarise)(const cli_run *);
    /* One of the command's own has these instead. */
    bool (*run)(cli_run *);
    const char *operand, *purpose;
    const anyrank_description *options; /* up to one without a name */
} cli_verb;

/* What the help says of a verb. */
typedef struct {
    char operand[128]; /* empty if it has none, and in brackets if it may be left out */
    const char *purpose, *main_input;
    struct cli_option {
        anyrank_description description;
        char name[32];   /* with hyphens */
        bool of_command; /* the job does not take it */
    } options[MOST_OPTIONS];
    int option_count;
} cli_usage;

struct cli_run {
    int argc;
    char **argv;  /* from the verb on */
    int64_t comm; /* as anyrank/ranks.h numbers it */
    bool silent;  /* only errors are shown */
    int rank, status;

    const cli_verb *verb;
    cli_usage usage;
    const char *values[MOST_OPTIONS]; /* the last text that each option was given, or NULL */
    const char *operand;              /* the first */

    anyrank_job *job;
    anyrank_context *ctx;
    anyrank_layout layout;
    struct progress *progress; /* NULL if none is shown */
    anyrank_report *report;
    json_t *json; /* the same */
};

/* command.c. All that the command does between starting and ending MPI. Returns its exit code. */
int run_command(int64_t comm, int argc, char **argv);
/* command.c. The halves of one verb's run. In between, its report and its context are there. */
void run_verb(cli_run *);
void end_run(cli_run *);
bool refuse(cli_run *, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* command.c. For a call on the context. */
bool check(cli_run *, anyrank_status);

/* arguments.c. Gives the job its options. False also when it was only help that was wanted. */
bool parse_arguments(cli_run *);
/* arguments.c. The text of an option, which is empty for a flag; NULL if it was not given. */
const char *option_value(const cli_run *, const char *name);

/* verbs.c */
extern const cli_verb *const VERBS[]; /* up to a NULL */
extern const char ABOUT_RANKS[], ABOUT_INPUTS[], ABOUT_EXITS[];
const cli_verb *find_verb(const char *name);
void describe_usage(const cli_verb *, cli_usage *);
void print_overview(void);
void print_help(const cli_verb *, const cli_usage *);

/* summary.c, and each verb's part of it in verb_summaries.c. */
void print_summary(const cli_run *);
void summarise_kmeans(const cli_run *), summarise_poisson(const cli_run *),
    summarise_solve(const cli_run *), summarise_norm(const cli_run *),
    summarise_sfft(const cli_run *);

/* signals.c. Before MPI starts: keeps SIGUSR1 waiting until it is known whether it has a meaning.
 */
void hold_signals(void);
void release_signals(bool for_checkpoint);
extern volatile sig_atomic_t interrupted;

/* progress.c */
void start_progress(cli_run *);
void stop_progress(cli_run *);
void show_notice(void *run, anyrank_level, const char *text);

/* ranks.c. Takes each rank's small object, and gives the first rank the list of them. */
json_t *gather_json(const cli_run *, json_t *mine);

/* info.c and bench.c */
extern const cli_verb info_verb, bench_verb;
/* bench_machine.c. Gives the rates' totals, and a list with each rank's rates and link. */
bool measure_machine(cli_run *, anyrank_roof *total, json_t **ranks);

#endif
