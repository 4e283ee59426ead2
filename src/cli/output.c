/* The output file: whether it may be written, and what goes into it. */
#include "job.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

bool holds_one_array(const char *path) {
    return has_suffix(path, ".csv") || has_suffix(path, ".npy");
}

bool write_files(cli_job *job, const output_files *files) {
    return check(job, anyrank_write_files(job->ctx, files->paths, files->contents, files->count));
}

/* Every rank must store the same texts, and host names or timings may differ among them. */
bool write_outputs(cli_job *job, int compression) {
    if (!job->settings.output) return job->verb->write(job, &(output_files){0});
    static char texts[2][60000];
    char *line = command_line(job), *report = job->report ? json_dumps(job->report, 0) : NULL;
    snprintf(texts[0], sizeof texts[0], "%s", line ? line : "");
    snprintf(texts[1], sizeof texts[1], "%s", report ? report : "");
    free(line);
    free(report);
    if (!is_alone(job)) MPI_Bcast(texts, sizeof texts, MPI_CHAR, 0, job->comm);
    const anyrank_attribute attributes[] = {{"command_line", texts[0]}, {"report", texts[1]}};
    const anyrank_source_info *input = &job->input;
    const bool joined = input->file_count && !holds_one_array(job->settings.output);
    const anyrank_array file_rows = {.type = ANYRANK_I64,
                                     .axes = 1,
                                     .replicated = true,
                                     .shape = {input->file_count},
                                     .rows = input->file_count,
                                     .data = (void *)input->file_rows};
    anyrank_dataset datasets[MOST_DATASETS + 1];
    memcpy(datasets, job->datasets, sizeof job->datasets);
    datasets[job->dataset_count] = (anyrank_dataset){"file_rows", &file_rows};
    const anyrank_array *first = job->datasets->array;
    anyrank_text_list lists[2];
    int list_count = 0;
    if (joined) lists[list_count++] = (anyrank_text_list){"files", input->files, input->file_count};
    if (input->column_names && (job->verb == &convert_verb || job->verb == &kmeans_verb))
        lists[list_count++] = (anyrank_text_list){"columns", input->column_names, first->shape[1]};
    const anyrank_contents contents = {
        .size = sizeof contents,
        .datasets = datasets,
        .dataset_count = job->dataset_count + joined,
        .lists = lists,
        .list_count = list_count,
        .attributes = attributes,
        .attribute_count = *texts[1] ? 2 : 1,
        .compression = compression,
        .spacing = has_suffix(job->settings.output, ".vtkhdf") ? job->spacing : NULL,
        .of_cells = job->of_cells,
        .voxel_size =
            job->verb == &convert_verb && input->voxel_size[0] != 0 ? input->voxel_size : NULL};
    output_files files = {{job->settings.output}, {contents}, 1};
    return (job->verb->write ? job->verb->write(job, &files) : write_files(job, &files));
}

const char *io_name(const cli_job *job) {
    anyrank_layout layout = {.size = sizeof layout};
    anyrank_get_layout(job->ctx, &layout);
    return layout.io;
}

static bool check_paths(cli_job *job, const output_files *files) {
    enum { MOST_SOURCE_OPTIONS = 32 };
    int count = job->arguments.operand_count;
    const char **sources = calloc(count + MOST_SOURCE_OPTIONS, sizeof *sources);
    if (sources && count) memcpy(sources, job->arguments.operands, count * sizeof *sources);
    for (const option_spec *spec = job->verb->options; sources && spec && spec->name; spec++) {
        const char *const *source = (const char *const *)((char *)job->state + spec->offset);
        if ((spec->parse == parse_source || spec->parse == job->verb->also_names_input) && *source)
            sources[count++] = *source;
    }
    const anyrank_status status =
        anyrank_check_outputs(job->ctx, files->paths, files->count, sources, count);
    free(sources);
    return check(job, status);
}

bool check_outputs(cli_job *job) {
    const char *path = job->settings.output;
    if (path && job->verb->solve && holds_one_array(path))
        return refuse(
            job,
            "results are HDF5 files; write one, then use anyrank convert RESULT.h5:/DATASET -o %s",
            path);
    if (path && has_suffix(path, ".vtkhdf") && job->verb != &poisson_verb)
        return refuse(job, "only poisson writes .vtkhdf files; name %s .h5", path);
    output_files files = {{path}, .count = path != NULL};
    if (job->verb->name_files) job->verb->name_files(job, &files);
    return !files.count || check_paths(job, &files);
}
