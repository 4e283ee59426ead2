/* From a command line to a job's run and its report. */
#include "command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool stop(cli_run *run, int status, const char *message) {
    stop_progress(run);
    if (run->rank == 0) print_message("error", message);
    run->status = status;
    return false;
}

bool check(cli_run *run, anyrank_status status) {
    return status == ANYRANK_OK || stop(run, status, anyrank_message(run->ctx));
}

bool refuse(cli_run *run, const char *format, ...) {
    char message[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    return stop(run, ANYRANK_ERROR_INPUT, message);
}

static bool open_context(cli_run *run) {
    const anyrank_status status = anyrank_job_open(run->job, run->comm, &run->ctx);
    if (status) return stop(run, status, anyrank_job_message(run->job));
    run->layout.size = sizeof run->layout;
    anyrank_get_layout(run->ctx, &run->layout);
    return true;
}

static bool run_job(cli_run *run) {
    if (!run->verb->summarise && !option_value(run, "output"))
        return refuse(run, "%s needs -o FILE", run->verb->name);
    run->status = anyrank_job_run(run->job, run->ctx, &run->report);
    if (!run->report) return stop(run, run->status, anyrank_job_message(run->job));
    stop_progress(run);
    char *text = anyrank_report_json(run->report);
    run->json = text ? json_loads(text, 0, NULL) : NULL;
    if (run->json && run->rank == 0 && !run->silent)
        option_value(run, "json") ? (void)puts(text) : print_summary(run);
    free(text);
    return run->json || stop(run, ANYRANK_ERROR_MACHINE, "out of host memory");
}

void run_verb(cli_run *run) {
    const cli_verb *verb = run->verb = find_verb(run->argv[0]);
    const anyrank_job_options options = {sizeof options, .dashes = true, .on_notice = show_notice,
                                         .interrupt = &interrupted, .user = run};
    describe_usage(verb, &run->usage);
    if (!(run->job = anyrank_job_create(verb->run ? NULL : verb->name, &options))) {
        stop(run, ANYRANK_ERROR_MACHINE, "out of host memory");
        return;
    }
    if (!parse_arguments(run)) return;
    if (!verb->run && !run->silent) start_progress(run);
    if (!open_context(run)) return;
    release_signals(option_value(run, "checkpoint"));
    (verb->run ? verb->run : run_job)(run);
}

void end_run(cli_run *run) {
    stop_progress(run);
    json_decref(run->json);
    anyrank_report_free(run->report);
    anyrank_job_destroy(run->job);
    anyrank_destroy(run->ctx);
}

int run_command(int64_t comm, int argc, char **argv) {
    cli_run run = {argc, argv, .comm = comm, .rank = anyrank_rank_in(comm)};
    const char *word = argc > 0 ? argv[0] : "";
    const bool help = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
    if (help && argc > 1 && find_verb(argv[1])) {
        argv[0] = argv[1], argv[1] = "--help";
        run_verb(&run);
    } else if (help) {
        if (run.rank == 0) print_overview();
    } else if (!strcmp(word, "--version")) {
        if (run.rank == 0) printf("anyrank %s\n", anyrank_version());
    } else if (find_verb(word)) {
        run_verb(&run);
    } else if (argc == 0) {
        refuse(&run, "name a verb; anyrank --help lists them");
    } else {
        refuse(&run, "'%s' is not a verb; anyrank --help lists them", word);
    }
    end_run(&run);
    return run.status;
}
