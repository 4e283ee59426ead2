/* From a file as people have it to one column of evenly spaced samples. */
#include "sfft.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *allocate_together(cli_job *job, int64_t count, size_t size) {
    void *block = calloc(count + 1, size);
    int everywhere = block != NULL;
    combine(job, &everywhere, 1, MPI_INT, MPI_MIN);
    if (everywhere) return block;
    free(block);
    refuse(job, "out of host memory for the signal's times");
    job->status = ANYRANK_ERROR_MACHINE;
    return NULL;
}

bool read_as_text(cli_job *job, const char *column, bool line_numbers, anyrank_array *array) {
    anyrank_read_options options = job->settings.read;
    options.precision = ANYRANK_NO_TYPE, options.vector = options.complex_pairs = false;
    options.columns = column, options.exclude = NULL;
    options.keep_text = true, options.line_numbers = line_numbers;
    return read_sources(job, job->arguments.operands, job->arguments.operand_count, &options, array,
                        NULL);
}

/* A text table is read again for the row's line. */
static bool name_row(cli_job *job, int64_t row, char *name, size_t room) {
    const anyrank_source_info *input = &job->input;
    const char *file = job->arguments.operands[0];
    anyrank_array lines = {0};
    snprintf(name, room, "row %" PRId64, row);
    if (find_given(job, file) || !((sfft_state *)job->state)->time_column) return true;
    if (!read_as_text(job, ((sfft_state *)job->state)->time_column, true, &lines)) return false;
    if (lines.type != ANYRANK_U8) return true;
    char *texts = allocate_together(job, lines.rows, lines.shape[1]);
    const bool copied = texts && check(job, anyrank_copy_rows(job->ctx, &lines, texts));
    const int64_t own = row - lines.first_row;
    int64_t line = copied && own >= 0 && own < lines.rows
                       ? strtoll(texts + own * lines.shape[1], NULL, 10)
                       : 0;
    free(texts);
    combine(job, &line, 1, MPI_INT64_T, MPI_MAX);
    for (int64_t i = 0; i < input->file_count && row >= 0; row -= input->file_rows[i++])
        file = input->files[i];
    snprintf(name, room, "%s: line %" PRId64, file, line);
    return copied;
}

bool agree_on_rows(cli_job *job, int64_t row, const char *complaint) {
    int64_t first = row < 0 ? INT64_MAX : row;
    combine(job, &first, 1, MPI_INT64_T, MPI_MIN);
    if (first == INT64_MAX) return true;
    char text[LONGEST_COMPLAINT] = "", name[1024];
    if (row == first) snprintf(text, sizeof text, "%s", complaint);
    combine(job, text, sizeof text, MPI_BYTE, MPI_BOR);
    return name_row(job, first, name, sizeof name) && refuse(job, "%s: %s", name, text);
}

static bool join_columns(cli_job *job, anyrank_array *signal) {
    const bool real = signal->type == ANYRANK_F32 || signal->type == ANYRANK_F64;
    if (!real || signal->axes != 2 || signal->shape[1] != 2)
        return refuse(
            job, "--iq takes two different columns or channels of real numbers, as in --iq 1,2");
    signal->type = signal->type == ANYRANK_F32 ? ANYRANK_C64 : ANYRANK_C128;
    signal->axes = 1, signal->shape[1] = 0;
    return true;
}

static bool read_samples(cli_job *job) {
    sfft_state *s = job->state;
    anyrank_read_options *read = &job->settings.read;
    const anyrank_read_options given = *read;
    if (s->iq && (given.columns || given.channel))
        return refuse(job,
                      "--iq picks the columns or channels, so it takes no --columns or --channel");
    if ((s->iq || s->time_column) && find_given(job, job->arguments.operands[0]))
        return refuse(job, "--iq and --time-column pick from files; for an array, give complex "
                           "samples and --rate");
    char exclude[4096];
    snprintf(exclude, sizeof exclude, "%s,%s", s->time_column ? s->time_column : "",
             given.exclude ? given.exclude : "");
    if (s->time_column) read->exclude = given.exclude ? exclude : s->time_column;
    if (s->iq) read->columns = s->iq;
    read->vector = true, read->complex_pairs = !s->iq, read->keep_missing = s->interpolate;
    const bool found = read_main(job, NULL, &s->signal);
    read->columns = given.columns, read->exclude = given.exclude;
    return found && (!s->iq || join_columns(job, &s->signal));
}

/* The library would refuse such a gap too, but knows no lines. */
static bool check_ends(cli_job *job, const anyrank_array *signal) {
    const bool single = signal->type == ANYRANK_F32 || signal->type == ANYRANK_C64;
    const int parts = signal->type == ANYRANK_C64 || signal->type == ANYRANK_C128 ? 2 : 1;
    if (signal->axes != 1 || !((sfft_state *)job->state)->time_column) return true;
    void *values =
        allocate_together(job, signal->rows * parts, single ? sizeof(float) : sizeof(double));
    const bool copied = values && check(job, anyrank_copy_rows(job->ctx, signal, values));
    int64_t gap = -1;
    for (int64_t i = signal->rows * parts - 1; copied && i >= 0; i--) {
        const int64_t row = signal->first_row + i / parts;
        if ((row == 0 || row == signal->shape[0] - 1) &&
            isnan(single ? ((float *)values)[i] : ((double *)values)[i]))
            gap = row;
    }
    free(values);
    return copied &&
           agree_on_rows(
               job, gap,
               "a gap at one end of the signal cannot be interpolated; leave it out with --rows");
}

bool read_signal(cli_job *job, double *rate) {
    sfft_state *s = job->state;
    if (s->time_column && s->rate > 0) return refuse(job, "give --rate or --time-column, not both");
    if (!read_samples(job)) return false;
    *rate = job->input.sample_rate;
    int64_t *places = NULL;
    bool read = !s->time_column || read_times(job, &s->signal, rate, &places);
    if (read && s->interpolate) {
        anyrank_array with_gaps = s->signal;
        read = check_ends(job, &with_gaps) &&
               check(job, anyrank_fill_gaps(job->ctx, &with_gaps, places, &s->signal));
        if (!find_given(job, job->arguments.operands[0])) anyrank_free(job->ctx, &with_gaps);
    }
    free(places);
    return read;
}
