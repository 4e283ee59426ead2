/* A job's inputs: files, or the arrays that its host has given in their place. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

const given_array *find_given(const cli_job *job, const char *source) {
    for (int i = 0; job->host && source && i < job->host->array_count; i++)
        if (strcmp(job->host->arrays[i].name, source) == 0) return &job->host->arrays[i];
    return NULL;
}

bool read_sources(cli_job *job, const char *const *sources, int count,
                  const anyrank_read_options *options, anyrank_array *array,
                  anyrank_source_info *info) {
    const given_array *given = find_given(job, sources[0]);
    if (!given)
        return check(job, anyrank_read_files(job->ctx, sources, count, options, array, info));
    if (options->rows || options->columns || options->exclude)
        return refuse(job,
                      "--rows, --columns and --exclude pick from files; index an array yourself");
    *array = given->array;
    if (!array->type) return true;
    const bool by_name = options->names && given->column_names;
    if (by_name && !check(job, anyrank_pick_columns(job->ctx, &given->array, sources[0],
                                                    given->column_names, options->names, array)))
        return false;
    if (info)
        *info = (anyrank_source_info){
            sizeof *info, .column_names = by_name ? options->names : given->column_names,
            .row_step = 1};
    if (options->vector && array->axes == 2 && array->shape[1] == 1 && !array->row_starts)
        array->axes = 1;
    const bool single = array->type == ANYRANK_F32 || array->type == ANYRANK_C64;
    const bool narrow = array->type >= ANYRANK_F16;
    if (!options->precision || narrow || single == (options->precision == ANYRANK_F32)) return true;
    const anyrank_array original = *array;
    return check(job, anyrank_convert(job->ctx, &original, sources[0], array));
}

bool read_main(cli_job *job, const char *option, anyrank_array *array) {
    job->input.size = sizeof job->input;
    return read_sources(job, option ? &option : job->arguments.operands,
                        option ? 1 : job->arguments.operand_count, &job->settings.read, array,
                        &job->input);
}

bool read_like_main(cli_job *job, const char *source, anyrank_array *array) {
    return read_sources(job, &source, 1, &job->settings.read, array, NULL);
}

bool read_extra_with_info(cli_job *job, const char *source, anyrank_read_options options,
                          anyrank_array *array, anyrank_source_info *info) {
    const anyrank_read_options *given = &job->settings.read;
    options.size = sizeof options;
    options.header = given->header == ANYRANK_OFF ? ANYRANK_OFF : ANYRANK_AUTO;
    options.header_if_in_doubt |= given->header == ANYRANK_ON;
    options.thousands = given->thousands;
    return !source || read_sources(job, &source, 1, &options, array, info);
}

bool read_extra(cli_job *job, const char *source, anyrank_read_options options,
                anyrank_array *array) {
    return read_extra_with_info(job, source, options, array, NULL);
}

const char **copy_names(const char *const *names, int64_t count) {
    size_t bytes = (count + 1) * (sizeof *names + 1);
    for (int64_t i = 0; names && i < count; i++)
        bytes += strlen(names[i]);
    const char **copies = names ? calloc(bytes, 1) : NULL;
    char *at = copies ? (char *)(copies + count + 1) : NULL;
    for (int64_t i = 0; at && i < count; i++)
        copies[i] = at, at = stpcpy(at, names[i]) + 1;
    return copies;
}
