/* From a command line to a verb's run: its arguments and its context. */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool stop(cli_job *job, int status, const char *message) {
    stop_progress(job);
    if (job->host)
        snprintf(job->host->error, sizeof job->host->error, "%s", message);
    else if (job->rank == 0)
        print_message("error", message);
    job->status = status;
    return false;
}

bool check(cli_job *job, anyrank_status status) {
    return status == ANYRANK_OK || stop(job, status, anyrank_message(job->ctx));
}

bool refuse(cli_job *job, const char *format, ...) {
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    return stop(job, ANYRANK_ERROR_INPUT, message);
}

/* An operand in brackets may be left out. An input may be several files. */
static bool check_operands(cli_job *job) {
    const char *operand = job->verb->operand;
    const int given = job->arguments.operand_count, most = !operand          ? 0
                                                           : *operand == '[' ? 1
                                                                             : given;
    if (given > most)
        return refuse(job, "%s did not expect '%s'", job->verb->name,
                      job->arguments.operands[most]);
    if (operand && given == 0 && *operand != '[')
        return refuse(job, "%s needs %s; see anyrank %s --help", job->verb->name, operand,
                      job->verb->name);
    if (job->settings.iterations >= 0 && job->settings.max_iterations)
        return refuse(job, "give --iterations or --max-iter, not both");
    return true;
}

/* False also when it was only help that was wanted. */
static bool parse(cli_job *job) {
    const cli_verb *verb = job->verb;
    job->settings =
        (settings){.iterations = -1, .checkpoint_seconds = -1, .read = ANYRANK_READ_OPTIONS};
    option_group groups[OPTION_GROUPS];
    list_option_groups(verb, job->state, &job->settings, groups);
    if (!parse_arguments(job->argc, job->argv, groups, COUNT(groups), &job->arguments))
        return refuse(job, "%s; see anyrank %s --help", job->arguments.error, verb->name);
    if (job->arguments.help && job->rank == 0) print_verb_help(verb, groups, COUNT(groups));
    return !job->arguments.help && check_operands(job);
}

static bool open_context(cli_job *job, bool silent) {
    anyrank_options options = ANYRANK_OPTIONS;
    options.backend = job->settings.backend;
    options.transport = job->settings.transport;
    options.gpu_aware = job->settings.gpu_aware;
    options.threads = job->settings.threads < 4096 ? (int)job->settings.threads : 4096;
    options.profile = job->settings.profile;
    options.strict = job->settings.strict;
    options.io = job->settings.io;
    options.io_hints = job->settings.io_hints;
    options.user = job;
    options.option_name = name_option;
    options.on_notice = silent ? NULL : show_notice;
    options.on_progress = show_progress;
    options.on_phase = show_phase;
    if (job->host) options.gpu = job->host->gpu, options.cancel = job->host->cancel;
    if (!silent && !job->host && job->verb->takes) start_progress(job);
    if (!job->ctx && !check(job, anyrank_create(job->comm, &options, &job->ctx))) return false;
    job->layout.size = sizeof job->layout;
    anyrank_get_layout(job->ctx, &job->layout);
    return true;
}

bool begin_job(cli_job *job, bool silent) {
    const cli_verb *verb = job->verb = find_verb(job->argv[0]);
    find_rank(job);
    job->started = now();
    job->warnings = json_array();
    if (!(job->state = malloc(verb->state_size + 1)))
        return stop(job, ANYRANK_ERROR_MACHINE, "out of host memory");
    if (verb->defaults) memcpy(job->state, verb->defaults, verb->state_size);
    return parse(job) && open_context(job, silent) && use_checkpoint(job) && check_outputs(job);
}

void end_job(cli_job *job) {
    stop_progress(job);
    json_decref(job->warnings);
    free(job->arguments.operands);
    free(job->state);
    free(job->names);
    job->names = NULL, job->warnings = NULL, job->state = NULL, job->arguments.operands = NULL;
}

void run_job(cli_job *job, bool silent) {
    if (begin_job(job, silent)) {
        if (job->verb->run)
            job->verb->run(job);
        else if (compute(job) && !silent && job->rank == 0)
            job->settings.json ? print_json(job->report) : print_summary(job);
        if (job->inspect && job->status == 0) job->failed_inspection = !job->inspect(job);
    }
    end_job(job);
    anyrank_destroy(job->ctx);
    job->ctx = NULL;
}
