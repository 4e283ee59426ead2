/* sfft as a job: from a file as people have it to columns of evenly spaced samples. */
#include "sfft/job.h"

#include "mpi/collective.h"

#include <math.h>
#include <stdio.h>

static bool join_columns(ar_device *device, anyrank_array *signal) {
    if (!ar_is_real(signal->type) || signal->axes != 2 || signal->shape[1] != 2)
        return ar_refuse(device,
                         "`iq` takes two different columns or channels of real numbers, as in 1,2");
    signal->type = ar_complex_of(signal->type);
    signal->axes = 1, signal->shape[1] = 0;
    return true;
}

static bool read_samples(anyrank_job *job) {
    const ar_sfft_request *r = job->request;
    ar_device *device = &job->ctx->device;
    anyrank_read_options *read = &job->read;
    if (r->iq && (read->columns || read->channel))
        return ar_refuse(
            device, "`iq` picks the columns or channels, so it takes no `columns` or `channel`");
    if (r->options.channels && (r->iq || read->channel || (r->channels && read->columns)))
        return ar_refuse(device, "`channels` picks the columns or channels, so it takes no `iq`, "
                                 "`channel` or `columns`");
    if (r->channels && !ar_source_of(r->signal))
        return ar_refuse(device,
                         "`channels` picks from files; index an array yourself, and ask for all");
    if (r->interpolate && r->options.strides[0])
        return ar_refuse(device, "`strides` take no `missing`");
    if ((r->iq || r->time_column) && !ar_source_of(r->signal))
        return ar_refuse(device, "`iq` and `time_column` pick from files; for an array, give "
                                 "complex samples and `rate`");
    read->exclude = ar_join_lists(job, r->time_column, read->exclude);
    if (r->iq || r->channels) read->columns = r->iq ? r->iq : r->channels;
    read->all_channels = r->options.channels;
    read->vector = true, read->complex_pairs = !r->iq, read->keep_missing = r->interpolate;
    return ar_check_strides(job, r->signal, r->options.strides) && ar_read_main(job, r->signal) &&
           (!r->iq || join_columns(device, &ar_input_of(r->signal)->array));
}

static bool is_gap(ar_device *device, const anyrank_array *signal, int64_t row) {
    const int64_t own = row - signal->first_row, size = ar_type_bytes(signal->type);
    if (own < 0 || own >= signal->rows) return false;
    union {
        float f32[4];
        double f64[2];
    } parts = {0};
    ar_fetch(device, &parts, ar_offset(signal->data, own * size), size);
    return ar_precision(signal->type) == ANYRANK_F32 ? isnan(parts.f32[0]) || isnan(parts.f32[1])
                                                     : isnan(parts.f64[0]) || isnan(parts.f64[1]);
}

/* Filling would refuse such a gap too, but knows no lines. */
static bool check_ends(anyrank_job *job, const anyrank_array *signal) {
    ar_device *device = &job->ctx->device;
    const int64_t last = signal->shape[0] - 1;
    char complaint[AR_LONGEST_COMPLAINT];
    snprintf(complaint, sizeof complaint,
             "a gap at one end of the signal cannot be interpolated; leave it out with %s",
             ar_name(device, "rows"));
    return signal->axes != 1 || ar_agree_on_rows(job,
                                                 is_gap(device, signal, 0)      ? 0
                                                 : is_gap(device, signal, last) ? last
                                                                                : -1,
                                                 complaint);
}

static bool fill_gaps(anyrank_job *job, const int64_t *places) {
    const anyrank_array *signal = ((const ar_sfft_request *)job->request)->signal;
    anyrank_array with_gaps = *signal;
    if ((places && !check_ends(job, signal)) ||
        anyrank_fill_gaps(job->ctx, &with_gaps, places, &ar_input_of(signal)->array))
        return false;
    if (ar_source_of(signal)) anyrank_free(job->ctx, &with_gaps);
    return true;
}

static bool read_inputs(anyrank_job *job) {
    ar_sfft_request *r = job->request;
    anyrank_sfft_options *o = &r->options;
    if (!o->count && !o->spectrogram) return ar_refuse(&job->ctx->device, "sfft needs `count`");
    if (r->time_column && r->has_rate)
        return ar_refuse(&job->ctx->device, "give `rate` or `time_column`, not both");
    if (!read_samples(job)) return false;
    o->seed = job->settings.seed;
    if (!r->has_rate && job->input.sample_rate > 0) o->rate = job->input.sample_rate;
    if (!r->has_center) o->center = job->input.center_frequency;
    int64_t *places = NULL;
    const bool read = (!r->time_column || ar_read_times(job, &o->rate, &places)) &&
                      (!r->interpolate || fill_gaps(job, places));
    ar_free(&job->ctx->device, places);
    return read;
}

static bool solve(anyrank_job *job) {
    const ar_sfft_request *r = job->request;
    return !anyrank_sfft(job->ctx, r->signal, &r->options, job->report->answer);
}

static void describe(anyrank_job *job) {
    const ar_sfft_request *r = job->request;
    ar_sfft_answer *a = job->report->answer;
    a->rate = r->options.rate, a->center = r->options.center;
    if (r->options.channels)
        ar_set_columns(job->report, &job->ctx->device, job->input.column_names,
                       ar_row_items(r->signal));
    ar_set_work(job->report, r->signal,
                (double)r->signal->shape[0] * (double)ar_row_items(r->signal), "samples");
}

const ar_verb AR_SFFT_VERB = {
    .name = "sfft",
    .purpose = "Find the k largest coefficients of a signal's Fourier transform",
    .headings = 1 << AR_OF_FILES | 1 << AR_OF_RUNS,
    .options = &AR_SFFT_OPTIONS,
    .results = &AR_SFFT_RESULTS,
    .request_bytes = sizeof(ar_sfft_request),
    .answer_bytes = sizeof(ar_sfft_answer),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
};
