/* What the Python package loads. It runs the command's own verbs, with arrays in place of files, so
 * that options, results and digests cannot differ between the two. anyrank/_native.py declares
 * these functions again, for ctypes. One thread at a time may call them. */
#include "job.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Memory that a context keeps for its next call, and so from the caller's other libraries. */
static const int64_t KEPT_BYTES = INT64_C(2) << 30;

/* Jobs that follow one another on one context. */
typedef struct {
    cli_job job;
    cli_host host;
    char *report;
} session;

static volatile sig_atomic_t cancelled;
static struct sigaction pythons_action;

/* MPI leaves variables behind with which a child process would take itself for part of this job. */
static void forget_new_variables(char *const *earlier, size_t count) {
    for (size_t i = 0; environ[i];) {
        size_t known = 0;
        while (known < count && earlier[known] != environ[i])
            known++;
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (known < count || !getenv(name) || unsetenv(name) != 0) i++;
    }
}

/* Returns whether MPI was started here, or -1 if it has ended. */
int anyrank_bridge_start(bool launched) {
    int started, ended, threading;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started) return -ended;
    size_t count = 0;
    while (environ[count])
        count++;
    char *earlier[count + 1];
    memcpy(earlier, environ, count * sizeof *earlier);
    /* Open MPI 4 would start a daemon for a lone process. */
    if (!launched) setenv("OMPI_MCA_ess_singleton_isolated", "1", false);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threading);
    if (!launched) forget_new_variables(earlier, count);
    return 1;
}

void anyrank_bridge_stop(void) {
    int ended;
    MPI_Finalized(&ended);
    if (!ended) MPI_Finalize();
}

const char *anyrank_bridge_mpi_version(void) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(text, &(int){0});
    return text;
}

int anyrank_bridge_command(MPI_Fint comm, int argc, char **argv) {
    const int status = run_command(MPI_Comm_f2c(comm), argc, argv);
    fflush(stdout);
    return status;
}

session *anyrank_bridge_open(bool has_comm, MPI_Fint comm, int gpu) {
    session *s = calloc(1, sizeof *s);
    if (s)
        s->job.comm = has_comm ? MPI_Comm_f2c(comm) : MPI_COMM_SELF,
        s->host = (cli_host){gpu, &cancelled, .array_count = 0};
    return s;
}

void anyrank_bridge_end(session *s) {
    end_job(&s->job);
    json_decref(s->job.report);
    free(s->report);
    s->report = NULL;
    s->host.array_count = 0;
    s->job = (cli_job){.comm = s->job.comm, .ctx = s->job.ctx};
    anyrank_free_all(s->job.ctx, KEPT_BYTES);
}

void anyrank_bridge_close(session *s) {
    int ended;
    MPI_Finalized(&ended);
    anyrank_bridge_end(s);
    if (!ended || is_alone(&s->job)) anyrank_destroy(s->job.ctx);
    free(s);
}

/* Python may have set a locale with a decimal comma. */
static locale_t use_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

/* `argv` must last until the job ends. */
int anyrank_bridge_begin(session *s, int argc, char **argv, bool keep_sparse) {
    const locale_t callers = use_plain_locale();
    s->job.argc = argc, s->job.argv = argv, s->job.host = &s->host;
    begin_job(&s->job, false);
    s->job.settings.read.keep_sparse = keep_sparse;
    freelocale(uselocale(callers));
    return s->job.status;
}

/* Returns the GPU's number, or -1. */
int anyrank_bridge_device(const session *s, void **stream) {
    anyrank_placement placement = {.size = sizeof placement};
    anyrank_get_placement(s->job.ctx, &placement);
    *stream = placement.stream;
    return (int)placement.gpu;
}

/* The columns' names must last until the job ends. */
void anyrank_bridge_give(session *s, const char *name, const anyrank_array *array,
                         const char *const *column_names) {
    int slot = 0;
    while (slot < s->host.array_count && strcmp(s->host.arrays[slot].name, name) != 0)
        slot++;
    s->host.array_count += slot == s->host.array_count;
    snprintf(s->host.arrays[slot].name, sizeof s->host.arrays[slot].name, "%s", name);
    s->host.arrays[slot].array = *array, s->host.arrays[slot].column_names = column_names;
}

static void cancel(int number) {
    cancelled = 1;
    pythons_action.sa_handler(number);
}

static void run(cli_job *job, bool only_plan) {
    job->status = 0;
    json_decref(job->report);
    job->report = NULL;
    if (only_plan && job->verb->read(job)) job->verb->plan(job);
    if (!only_plan) (job->verb->run ? job->verb->run : compute)(job);
}

/* With `interruptible`, SIGINT ends the run, and Python's own handler hears of it too. */
int anyrank_bridge_run(session *s, bool only_plan, bool interruptible) {
    const locale_t callers = use_plain_locale();
    sigaction(SIGINT, NULL, &pythons_action);
    interruptible &= pythons_action.sa_handler != SIG_DFL && pythons_action.sa_handler != SIG_IGN &&
                     !(pythons_action.sa_flags & SA_SIGINFO);
    if (interruptible)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART}, NULL);
    run(&s->job, only_plan);
    if (interruptible) sigaction(SIGINT, &pythons_action, NULL);
    cancelled = 0;
    free(s->report);
    s->report = s->job.report ? json_dumps(s->job.report, 0) : NULL;
    if (!only_plan) json_array_clear(s->job.warnings);
    freelocale(uselocale(callers));
    return s->job.status;
}

const char *anyrank_bridge_text(const session *s, bool error) {
    return error || !s->report ? s->host.error : s->report;
}

/* Returns its name, or NULL past the last. */
const char *anyrank_bridge_dataset(const session *s, int number, anyrank_array *array) {
    if (number >= s->job.dataset_count) return NULL;
    *array = *s->job.datasets[number].array;
    return s->job.datasets[number].name;
}

/* Of the main input, as they are: the report escapes some. May be NULL. */
const char *const *anyrank_bridge_column_names(const session *s) {
    return s->job.input.column_names;
}

/* Collective. */
int anyrank_bridge_copy(session *s, const anyrank_array *array, void *out) {
    return check(&s->job, anyrank_copy_rows(s->job.ctx, array, out)) ? 0 : s->job.status;
}
