/* A job's options: their tables, their setting, and their names in messages. */
#include "job/job.h"

#include "mpi/collective.h"
#include "runtime/plan.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const HEADINGS[] = {[AR_OF_ITERATIONS] = "Iterations",
                                       [AR_OF_FILES] = "Input and output",
                                       [AR_OF_RUNS] = "Runs",
                                       [AR_OF_MACHINE] = "Machine and report"};

static const char *parse_hint(const ar_field *field, const char *text, void *options) {
    const char **hints = ((ar_job_settings *)options)->io_hints;
    const int64_t count = ar_count_texts(hints);
    if (count == AR_MOST_HINTS) return "fewer uses";
    hints[count] = text;
    return ar_is_hint(text) ? NULL : field->form;
}

static const ar_syntax HINT = {ANYRANK_MAPPING, .parse = parse_hint};

#define SETTING(name, group) AR_REQUEST(ar_job_settings, name), .heading = AR_OF_##group

static const ar_field SETTINGS[] = {
    {SETTING(max_iterations, ITERATIONS), .member = "max_iterations",
     AR_OPTION("max_iter", AR_POSITIVE_WHOLE, "N", "give up after N iterations, with exit code 3")},
    {SETTING(iterations, ITERATIONS),
     AR_OPTION("iterations", AR_WHOLE, "N", "make exactly N iterations, with no stop test")},
    {SETTING(checkpoint, ITERATIONS), .member = "path",
     AR_OPTION("checkpoint", AR_PATH, "FILE",
               "resume from here; SIGUSR1 saves here and exits with code 4")},
    {SETTING(checkpoint_seconds, ITERATIONS),
     AR_OPTION("checkpoint_every", AR_NOT_NEGATIVE, "SECONDS",
               "time between checkpoints (default 600)")},
    {SETTING(output, FILES), AR_OPTION("output", AR_PATH, "FILE", "write the result, as HDF5"),
     .letter = 'o'},
    {SETTING(io_hints, FILES), .member = "io_hints",
     AR_OPTION("io_hint", HINT, "KEY=VALUE", "a hint for MPI-IO; may be repeated")},
    {SETTING(command_line, MACHINE), .agreement = AR_MAY_DIFFER,
     AR_OPTION("command_line", AR_TEXT, "TEXT", NULL)},
    {SETTING(seed, RUNS), AR_OPTION("seed", AR_SEED, "N", "key of all random draws (default 0)")},
    {SETTING(repeat, RUNS), AR_OPTION("repeat", AR_POSITIVE_WHOLE, "N",
                                      "warm up, then time N solves and report their median")},
    {0}};

/* A walk over all rows of a verb's tables. Start from {verb}. */
typedef struct {
    const ar_verb *verb;
    const ar_field *field;
    int table, number;
} rows;

enum { OF_VERB, OF_SETTINGS, OF_READING, OF_CONTEXT, TABLES };

static bool takes(const ar_verb *verb, ar_heading heading) {
    return heading == AR_OF_VERB || heading == AR_OF_MACHINE ||
           (verb && verb->headings >> heading & 1);
}

static bool next_row(rows *r) {
    static const ar_field none = {0};
    const ar_field *const tables[] = {r->verb ? r->verb->options->fields : &none, SETTINGS,
                                      AR_READ_OPTIONS.fields, AR_CONTEXT_OPTIONS.fields};
    r->number += r->field != NULL;
    r->field = r->field ? r->field + 1 : tables[0];
    while (!ar_is_row(r->field) && ++r->table < TABLES)
        r->field = tables[r->table];
    return r->table < TABLES;
}

static bool next_option(rows *r) {
    while (next_row(r))
        if (r->field->option && r->field->syntax && r->field->syntax->parse &&
            takes(r->verb, r->field->heading))
            return true;
    return false;
}

bool ar_describe_option(const ar_verb *verb, int number, anyrank_description *description) {
    for (ar_heading heading = AR_OF_VERB; heading <= AR_OF_MACHINE; heading++) {
        for (rows r = {.verb = verb}; next_option(&r);) {
            const ar_field *f = r.field;
            if (f->heading != heading || number-- != 0) continue;
            *description = (anyrank_description){f->option,
                                                 f->form,
                                                 f->help,
                                                 HEADINGS[heading],
                                                 f->syntax->kind,
                                                 f->letter,
                                                 .separator = f->syntax->separator};
            return true;
        }
    }
    return false;
}

static const char *spell(anyrank_job *job, const rows *r) {
    const ar_field *field = r->field;
    if (!job->client.dashes) return field->as_keyword ? field->as_keyword : field->option;
    if (field->is_main || strstr(field->option, "--")) return field->option;
    char *name = job->spelt[r->number];
    if (*name) return name;
    if (field->letter)
        snprintf(name, sizeof *job->spelt, "-%c", field->letter);
    else
        snprintf(name, sizeof *job->spelt, "--%s", field->option);
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    return name;
}

const char *ar_option_name(void *job, const char *name) {
    for (rows r = {.verb = ((anyrank_job *)job)->verb}; next_row(&r);)
        if (r.field->option && ((r.field->member && strcmp(r.field->member, name) == 0) ||
                                strcmp(r.field->option, name) == 0))
            return spell(job, &r);
    return NULL;
}

anyrank_job *ar_new_job(const ar_verb *verb, const anyrank_job_options *options) {
    if (options && options->size != sizeof *options) return NULL;
    anyrank_job *job = calloc(1, sizeof *job + (verb ? verb->request_bytes : 0));
    if (!job) return NULL;
    job->verb = verb, job->request = job + 1;
    if (verb)
        memcpy(job->request, verb->options->defaults, ar_stated_size(verb->options->defaults));
    if (options) job->client = *options;
    job->settings.iterations = -1, job->settings.checkpoint_seconds = -1;
    job->read = (anyrank_read_options)ANYRANK_READ_OPTIONS;
    job->machine = (anyrank_options)ANYRANK_OPTIONS;
    job->started = omp_get_wtime();
    pthread_mutex_init(&job->lock, NULL);
    return job;
}

/* A text that an option was given. */
typedef struct ar_setting {
    struct ar_setting *earlier;
    rows row;
    char text[];
} setting;

void anyrank_job_destroy(anyrank_job *job) {
    if (!job) return;
    if (job->ctx) {
        ar_destroy_plan(job->plan);
        ar_free_owned(&job->ctx->device, &job->plan);
        ar_free_owned(&job->ctx->device, job);
        if (job->client.kept_bytes) ar_trim_context(job->ctx, job->client.kept_bytes);
    }
    for (int i = 0; i < job->input_count; i++)
        free(job->inputs[i].sources);
    for (setting *s = job->texts, *earlier; s; s = earlier)
        earlier = s->earlier, free(s);
    anyrank_report_free((anyrank_report *)job->report);
    free(job);
}

const char *anyrank_job_message(const anyrank_job *job) {
    return job ? job->error.message : "there is no job: its verb is unknown, or memory is out";
}

const void *anyrank_job_get_options(const anyrank_job *job) {
    return job ? job->request : NULL;
}

__attribute__((format(printf, 3, 4))) static anyrank_status
fail(anyrank_job *job, anyrank_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (!job->error.status)
        vsnprintf(job->error.message, sizeof job->error.message, format, values);
    va_end(values);
    return job->error.status = status;
}

static bool find_option(anyrank_job *job, const char *name, rows *r) {
    *r = (rows){.verb = job->verb};
    while (name && next_option(r)) {
        if (strcmp(r->field->option, name) != 0) continue;
        if (job->plan && !r->field->of_each_solve)
            return !fail(job, ANYRANK_ERROR_INPUT, "%s cannot change in a plan", spell(job, r));
        return true;
    }
    fail(job, ANYRANK_ERROR_INPUT, "there is no option '%.200s'", name ? name : "");
    return false;
}

static ar_input *input_for(anyrank_job *job, const ar_field *field) {
    ar_input *input = job->inputs;
    while (input->field && input->field != field)
        input++;
    job->input_count += !input->field;
    input->field = field;
    *(const anyrank_array **)ar_member(field, job->request) = &input->array;
    return input;
}

static bool add_source(ar_input *input, const char *text) {
    const int count = input->field->is_main ? input->source_count : 0;
    const char **sources = realloc(input->sources, (count + 1) * sizeof *sources);
    if (!sources) return false;
    sources[count] = text;
    *input = (ar_input){.field = input->field, .sources = sources, .source_count = count + 1};
    return true;
}

anyrank_status anyrank_job_set(anyrank_job *job, const char *option, const char *text) {
    rows r;
    if (!job || !find_option(job, option, &r)) return ANYRANK_ERROR_INPUT;
    if (!text && r.field->syntax->kind != ANYRANK_FLAG)
        return fail(job, ANYRANK_ERROR_INPUT, "%s needs a value", spell(job, &r));
    if (!text) text = "";
    setting *s = malloc(sizeof *s + strlen(text) + 1);
    if (s) {
        *s = (setting){job->texts, r};
        text = memcpy(s->text, text, strlen(text) + 1);
        job->texts = s;
    }
    if (!s ||
        (r.field->syntax->kind == ANYRANK_ARRAY && !add_source(input_for(job, r.field), text)) ||
        (r.field->sets_next && !add_source(input_for(job, r.field + 1), text)))
        return fail(job, ANYRANK_ERROR_MACHINE, "out of host memory");
    void *const structs[] = {job->request, &job->settings, &job->read, &job->machine};
    const locale_t callers = uselocale(ar_plain_locale());
    const char *wanted = r.field->syntax->parse(r.field, text, structs[r.table]);
    uselocale(callers);
    return wanted ? fail(job, ANYRANK_ERROR_INPUT, "%s needs %s, not '%.1000s'", spell(job, &r),
                         wanted, text)
                  : ANYRANK_OK;
}

anyrank_status anyrank_job_set_array(anyrank_job *job, const char *option, const anyrank_array *own,
                                     const char *const *column_names) {
    rows r;
    if (!job || !find_option(job, option, &r)) return ANYRANK_ERROR_INPUT;
    if (r.field->syntax->kind != ANYRANK_ARRAY)
        return fail(job, ANYRANK_ERROR_INPUT, "%s cannot be an array", spell(job, &r));
    ar_input *input = input_for(job, r.field);
    input->given = own ? *own : (anyrank_array){0};
    input->column_names = column_names, input->source_count = 0;
    if (!ar_present(own)) *(const anyrank_array **)ar_member(r.field, job->request) = NULL;
    return ANYRANK_OK;
}

/* Ranks may know one file by different names, so only the presence of a name counts. */
void ar_compare_settings(const anyrank_job *job) {
    ar_comm *comm = &job->ctx->comm;
    if (comm->ranks == 1) return;
    uint64_t own[AR_MOST_ROWS] = {0};
    for (const setting *s = job->texts; s; s = s->earlier) {
        const ar_field *field = s->row.field;
        const bool is_name =
            field->syntax->kind == ANYRANK_ARRAY || field->syntax->kind == ANYRANK_PATH;
        if (field->agreement != AR_MAY_DIFFER)
            own[s->row.number] += ar_hash_text(is_name ? "" : s->text);
    }
    for (const ar_input *input = job->inputs; input < job->inputs + job->input_count; input++)
        own[input->field - job->verb->options->fields] += ar_present(&input->given);
    for (rows r = {.verb = job->verb}; next_row(&r);)
        ar_expect_equal(comm, own[r.number], r.field->option ? r.field->option : r.field->member);
}
