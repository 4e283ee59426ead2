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

    return check(job, anyrank_write(job->ctx, job->settings.output, &contents));
}

bool check_output(cli_job *job) {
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
