/* From a command line to a verb's run: its arguments, its context and its inputs. */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool stop(cli_job *job, int status, const char *message) {
    stop_progress(job);
    if (job->rank == 0) print_message("error", message);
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

bool read_main(cli_job *job, const char *option, anyrank_array *array) {
    job->input.size = sizeof job->input;
    return check(job, anyrank_read_files(job->ctx, option ? &option : job->arguments.operands,
                                         option ? 1 : job->arguments.operand_count,
                                         &job->settings.read, array, &job->input));
}

bool read_extra(cli_job *job, const char *source, anyrank_read_options options,
                anyrank_array *array) {
    options.size = sizeof options;
    options.header = job->settings.read.header == ANYRANK_OFF ? ANYRANK_OFF : ANYRANK_AUTO;
    options.thousands = job->settings.read.thousands;
    return !source || check(job, anyrank_read(job->ctx, source, &options, array, NULL));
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
    if (!silent && job->verb->takes) start_progress(job);
    if (!check(job, anyrank_create(MPI_COMM_WORLD, &options, &job->ctx))) return false;
    job->layout.size = sizeof job->layout;
    anyrank_get_layout(job->ctx, &job->layout);
    return true;
}

void run_job(cli_job *job, bool silent) {
    const cli_verb *verb = job->verb = find_verb(job->argv[0]);
    max_align_t state[verb->state_size / sizeof(max_align_t) + 1];
    job->state = state;
    if (verb->defaults) memcpy(state, verb->defaults, verb->state_size);
    job->started = MPI_Wtime();
    job->warnings = json_array();
    if (parse(job) && open_context(job, silent) && use_checkpoint(job) && check_output(job)) {
        if (verb->run)
            verb->run(job);
        else if (compute(job) && !silent && job->rank == 0)
            job->settings.json ? print_json(job->report) : print_summary(job);
        if (job->inspect && job->status == 0) job->failed_inspection = !job->inspect(job);
    }
    stop_progress(job);
    json_decref(job->warnings);
    free(job->arguments.operands);
    anyrank_destroy(job->ctx);
    job->ctx = job->state = NULL;
}
