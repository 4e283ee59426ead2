/* A job's files: whether they may be written, and what goes into them. */
#include "job/job.h"

#include "mpi/collective.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int list_paths(const anyrank_job *job, const char *paths[AR_MOST_FILES]) {
    int count = 0;
    if (job->settings.output) paths[count++] = job->settings.output;
    for (const ar_field *field = job->verb->options->fields; ar_is_row(field); field++)
        if (field->syntax && field->syntax->kind == ANYRANK_PATH &&
            *(const char **)ar_member(field, job->request))
            paths[count++] = *(const char **)ar_member(field, job->request);
    return count;
}

bool ar_has_outputs(const anyrank_job *job) {
    const char *paths[AR_MOST_FILES];
    return list_paths(job, paths);
}

bool ar_check_job_outputs(anyrank_job *job) {
    ar_device *device = &job->ctx->device;
    const char *paths[AR_MOST_FILES], *output = job->settings.output;
    const int count = list_paths(job, paths);
    if (!count) return true;
    if (output && ar_computes(job->verb) && ar_holds_one_array(output))
        ar_refuse(device,
                  "results are HDF5 files; write one, then use anyrank convert "
                  "RESULT.h5:/DATASET -o %s",
                  output);
    if (output && ar_has_suffix(output, ".vtkhdf") && !job->verb->writes_grids)
        ar_refuse(device, "only poisson writes .vtkhdf files; name %s .h5", output);
    const char **sources = NULL;
    int64_t source_count = 0, capacity = 0;
    for (const ar_input *input = job->inputs; input < job->inputs + job->input_count; input++)
        for (int i = 0; i < input->source_count; i++)
            if (ar_grow(device, &sources, &capacity, source_count, sizeof *sources))
                sources[source_count++] = input->sources[i];
    return ar_agree(&job->ctx->comm) &&
           !anyrank_check_outputs(job->ctx, paths, count, sources, (int)source_count);
}

/* Every rank must store the same texts, and host names or timings may differ among them. */
static bool make_attributes(anyrank_job *job, anyrank_attribute attributes[2]) {
    char(*texts)[AR_LONGEST_ATTRIBUTE] = ar_zeroed(&job->ctx->device, AR_HOST, 2, sizeof *texts);
    char *report = ar_report_json(job->report, true);
    if (!report) ar_fail(&job->ctx->device, "out of host memory");
    if (texts && report) {
        const char *line = job->settings.command_line;
        snprintf(texts[0], sizeof *texts, "%s", line ? line : "");
        snprintf(texts[1], sizeof *texts, "%s", report);
        attributes[0] = (anyrank_attribute){"command_line", texts[0]};
        attributes[1] = (anyrank_attribute){"report", texts[1]};
    }
    free(report);
    return ar_agree(&job->ctx->comm) && ar_broadcast(&job->ctx->comm, texts, 2 * sizeof *texts, 0);
}

bool ar_write_job_outputs(anyrank_job *job) {
    const char *output = job->settings.output;
    const anyrank_source_info *input = &job->input;
    const anyrank_array file_rows = ar_values(ANYRANK_I64, input->file_rows, input->file_count);
    anyrank_dataset datasets[AR_MOST_RESULTS + 1];
    anyrank_attribute attributes[2];
    anyrank_text_list lists[2];
    anyrank_contents c = job->contents;
    c.size = sizeof c, c.datasets = datasets, c.attributes = attributes, c.lists = lists;
    c.attribute_count = ar_computes(job->verb) ? 2 : 1;
    for (const ar_result_field *field = job->verb->results->fields; field->name; field++)
        if (field->kind == ANYRANK_ARRAY && !field->hidden)
            datasets[c.dataset_count++] =
                (anyrank_dataset){field->name, ar_offset(job->report->answer, field->offset)};
    if (output && input->file_count && !ar_holds_one_array(output)) {
        datasets[c.dataset_count++] = (anyrank_dataset){"file_rows", &file_rows};
        lists[c.list_count++] = (anyrank_text_list){"files", input->files, input->file_count};
    }
    const char *const *columns = anyrank_report_columns(&job->report->open);
    if (columns)
        lists[c.list_count++] = (anyrank_text_list){"columns", columns, ar_count_texts(columns)};
    if (output && !ar_has_suffix(output, ".vtkhdf")) c.spacing = NULL;

    ar_output_files files = {{output}, {c}, output != NULL};
    if (job->verb->add_tables) job->verb->add_tables(job, &files);
    return make_attributes(job, attributes) &&
           !anyrank_write_files(job->ctx, files.paths, files.contents, files.count);
}
