/* From a command line to a verb's run: the shared options, the context, input and output. */
#include "job.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(field) offsetof(settings, field)

static const option_spec FILE_OPTIONS[] = {
    {"output", parse_text, AT(output), "FILE", "write the result, as HDF5", 'o'},
    {"precision", parse_switch, AT(read.precision), "f32|f64",
     "default: the input's own; f64 for text and generators", 0},
    {"rows", parse_text, AT(read.rows), "A:B[:STEP]",
     "use these rows of the main input, as in Python", 0},
    {"columns", parse_text, AT(read.columns), "LIST",
     "use these columns: 1-4,7 (from 1) or header names", 0},
    {"exclude", parse_text, AT(read.exclude), "LIST", "leave these columns out", 0},
    {"header", parse_switch, AT(read.header), "yes|no", "whether a table's first line holds names",
     0},
    {"channel", parse_positive, AT(read.channel), "N", "channel of an audio file (default 1)", 0},
    {0}};

static const option_spec ITERATION_OPTIONS[] = {{"max-iter", parse_positive, AT(max_iterations),
                                                 "N",
                                                 "give up after N iterations, with exit code 3", 0},
                                                {"iterations", parse_count, AT(iterations), "N",
                                                 "make exactly N iterations, with no stop test", 0},
                                                {0}};

static const option_spec SOLVING_OPTIONS[] = {
    {"seed", parse_seed, AT(seed), "N", "key of all random draws (default 0)", 0},
    {"repeat", parse_positive, AT(repeat), "N",
     "warm up, then time N solves and report their median", 0},
    {0}};

static const option_spec MACHINE_OPTIONS[] = {
    {"backend", parse_choice, AT(backend), "auto|gpu|cpu",
     "auto takes the GPU if every rank has one", 0},
    {"gpu-aware", parse_choice, AT(gpu_aware), "auto|on|off",
     "give MPI device pointers, or stage through the host", 0},
    {"threads", parse_positive, AT(threads), "N",
     "CPU threads for each rank (default: its share of the cores)", 0},
    {"json", parse_flag, AT(json), NULL, "print the report as one line of JSON", 0},
    {"quiet", parse_flag, AT(quiet), NULL, "show no progress and no notes", 'q'},
    {0}};

static bool stop(cli_job *job, int status, const char *message) {
    clear_progress(job);
    if (job->rank == 0) fprintf(stderr, "anyrank: error: %s\n", message);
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

bool read_main(cli_job *job, const char *source, anyrank_array *array, anyrank_source_info *info) {
    return check(job, anyrank_read(job->ctx, source, &job->settings.read, array, info));
}

bool read_extra(cli_job *job, const char *source, anyrank_read_options options,
                anyrank_array *array) {
    options.size = sizeof options;
    options.header = job->settings.read.header == ANYRANK_OFF ? ANYRANK_OFF : ANYRANK_AUTO;
    return !source || check(job, anyrank_read(job->ctx, source, &options, array, NULL));
}

void add_dataset(cli_job *job, const char *name, const anyrank_array *array) {
    job->datasets[job->dataset_count++] = (anyrank_dataset){name, array};
}

/* Quoted so that a shell would run it again. */
static char *command_line(const cli_job *job) {
    char *line = NULL;
    size_t length;
    FILE *text = open_memstream(&line, &length);
    if (!text) return NULL;
    fputs("anyrank", text);
    for (int i = 0; i < job->argc; i++) {
        bool plain = *job->argv[i];
        for (const char *c = job->argv[i]; *c; c++)
            plain &= isalnum((unsigned char)*c) || strchr("%+,-./:=@_", *c);
        fputs(plain ? " " : " '", text);
        for (const char *c = job->argv[i]; *c; c++)
            *c == '\'' ? fputs("'\\''", text) : fputc(*c, text);
        fputs(plain ? "" : "'", text);
    }
    fclose(text);
    return line;
}

static bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

/* Every rank must store the same texts, and host names or timings may differ among them. */
bool write_output(cli_job *job, int compression) {
    static char texts[2][60000];
    char *line = command_line(job), *report = job->report ? json_dumps(job->report, 0) : NULL;
    snprintf(texts[0], sizeof texts[0], "%s", line ? line : "");
    snprintf(texts[1], sizeof texts[1], "%s", report ? report : "");
    free(line);
    free(report);
    MPI_Bcast(texts, sizeof texts, MPI_CHAR, 0, MPI_COMM_WORLD);
    const anyrank_attribute attributes[] = {{"command_line", texts[0]}, {"report", texts[1]}};
    const anyrank_contents contents = {
        .size = sizeof contents,
        .datasets = job->datasets,
        .dataset_count = job->dataset_count,
        .attributes = attributes,
        .attribute_count = *texts[1] ? 2 : 1,
        .compression = compression,
        .spacing = has_suffix(job->settings.output, ".vtkhdf") ? job->spacing : NULL};
    job->write_failed = !check(job, anyrank_write(job->ctx, job->settings.output, &contents));
    return !job->write_failed;
}

static bool check_output(cli_job *job) {
    const char *path = job->settings.output, *sources[16];
    if (!path) return true;
    if (job->verb->solve && (has_suffix(path, ".csv") || has_suffix(path, ".npy")))
        return refuse(
            job,
            "results are HDF5 files; write one, then use anyrank convert RESULT.h5:/DATASET -o %s",
            path);
    int count = 0;
    if (job->arguments.operand_count) sources[count++] = job->arguments.operands[0];
    for (const option_spec *spec = job->verb->options; spec && spec->name; spec++) {
        const char *const *source = (const char *const *)((char *)job->state + spec->offset);
        if (spec->parse == parse_source && *source) sources[count++] = *source;
    }
    return check(job, anyrank_check_output(job->ctx, path, sources, count));
}

/* An operand in brackets may be left out. */
static bool check_operands(cli_job *job) {
    const char *operand = job->verb->operand;
    const int given = job->arguments.operand_count, most = operand != NULL;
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
    job->settings = (settings){.iterations = -1, .read = ANYRANK_READ_OPTIONS};
    const option_group groups[] = {
        {"Options", verb->options, job->state},
        {"Iterations", verb->takes & TAKES_ITERATIONS ? ITERATION_OPTIONS : NULL, &job->settings},
        {"Input and output", verb->takes & TAKES_FILES ? FILE_OPTIONS : NULL, &job->settings},
        {"Runs", verb->takes & TAKES_SOLVING ? SOLVING_OPTIONS : NULL, &job->settings},
        {"Machine and report", MACHINE_OPTIONS, &job->settings}};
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
    options.user = job;
    options.on_notice = silent ? NULL : show_notice;
    options.on_progress = silent ? NULL : show_progress;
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
    job->started = job->last_progress = MPI_Wtime();
    if (parse(job) && open_context(job, silent) && check_output(job)) {
        if (verb->run)
            verb->run(job);
        else if (compute(job) && !silent && job->rank == 0)
            job->settings.json ? print_json(job->report) : print_summary(job);
    }
    anyrank_destroy(job->ctx);
    job->ctx = job->state = NULL;
}
