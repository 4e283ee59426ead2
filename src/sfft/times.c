/* `time_column`: from each row's time to the rate, and to the row's place among even steps. */
#include "sfft/job.h"

#include "mpi/collective.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* In steps: a time may always be off by the first, and by the second if print has rounded it. */
static const double LEAST_SLACK = 0.01, MOST_SLACK = 1.0 / 3;

typedef struct {
    anyrank_job *job;
    ar_comm *comm;
    int64_t first_row, rows;
    long double *times; /* from -1, which is the time before this rank's first */
    /* In print: the most decimals and digits of any time, and the largest one's digits before the
     * point. */
    int decimals, digits, magnitude;
    double resolution;
    int64_t bad_row;
    char complaint[AR_LONGEST_COMPLAINT];
} timeline;

#define COMPLAIN(t, row, ...)                                                                      \
    ((t)->bad_row < 0 ? (snprintf((t)->complaint, AR_LONGEST_COMPLAINT, __VA_ARGS__),              \
                         (t)->bad_row = (t)->first_row + (row))                                    \
                      : 0)

/* Of a text table as text, and else as numbers. It comes in host memory. */
static bool read_column(anyrank_job *job, bool line_numbers, anyrank_array *column) {
    const ar_sfft_request *r = job->request;
    ar_device *device = &job->ctx->device;
    anyrank_read_options options = job->read;
    options.precision = ANYRANK_NO_TYPE, options.vector = options.complex_pairs = false;
    options.columns = r->time_column, options.exclude = NULL;
    options.keep_text = true, options.line_numbers = line_numbers;
    if (!ar_read_input(job, ar_input_of(r->signal), &options, column, NULL)) return false;
    void *cells = ar_allocate(device, AR_HOST, column->rows, ar_row_bytes(column));
    if (cells) ar_fetch(device, cells, column->data, column->rows * ar_row_bytes(column));
    ar_free(device, column->data);
    column->data = cells, column->memory = ANYRANK_HOST;
    return ar_agree(&job->ctx->comm);
}

/* A text table is read again for the row's line. */
bool ar_agree_on_rows(anyrank_job *job, int64_t row, const char *complaint) {
    ar_comm *comm = &job->ctx->comm;
    const anyrank_source_info *input = &job->input;
    int64_t first = row < 0 ? INT64_MAX : row, line = 0;
    ar_reduce(comm, &first, 1, AR_WORDS, AR_LEAST);
    if (first == INT64_MAX) return true;
    anyrank_array lines;
    if (!read_column(job, true, &lines)) return false;
    const int64_t own = first - lines.first_row;
    if (lines.type == ANYRANK_U8 && own >= 0 && own < lines.rows) {
        char digits[24];
        snprintf(digits, sizeof digits, "%.*s", (int)lines.shape[1],
                 (char *)lines.data + own * lines.shape[1]);
        line = strtoll(digits, NULL, 10);
    }
    ar_max_words(comm, &line, 1);
    const char *file = ar_source_of(((const ar_sfft_request *)job->request)->signal);
    for (int64_t i = 0, rest = first; i < input->file_count && rest >= 0;
         rest -= input->file_rows[i++])
        file = input->files[i];
    if (row == first && line)
        ar_refuse(comm->device, "%s: line %" PRId64 ": %s", file, line, complaint);
    else if (row == first)
        ar_refuse(comm->device, "row %" PRId64 ": %s", row, complaint);
    return ar_agree(comm);
}

static void combine(const timeline *t, void *values, int count, ar_datatype type,
                    ar_operation how) {
    AR_COLLECTIVE(t->comm, AR_REDUCTION, 8L * count,
                  ar_reduce_in(t->comm->all, values, count, type, how));
}

static void note_digits(timeline *t, const char *number, long double value) {
    const char *leading = number + strspn(number, "+-0."), *end = number + strcspn(number, "eE");
    int digits = 0;
    for (; leading < end; leading++)
        digits += isdigit((unsigned char)*leading) != 0;
    if (value == 0) return;
    const int magnitude = (int)floorl(log10l(fabsl(value))) + 1;
    t->digits = digits > t->digits ? digits : t->digits;
    t->decimals = digits - magnitude > t->decimals ? digits - magnitude : t->decimals;
    t->magnitude = magnitude > t->magnitude ? magnitude : t->magnitude;
}

/* ISO 8601, with a T or a blank before the time of day, or the same with slashes. Without a zone it
 * counts as UTC. */
static long double parse_date(timeline *t, const char *text) {
    static const char *const times[] = {"T%H:%M:%S", " %H:%M:%S", "T%H:%M", " %H:%M", ""};
    struct tm date = {0};
    const char *day = strspn(text, "0123456789") == 4
                          ? strptime(text, text[4] == '/' ? "%Y/%m/%d" : "%Y-%m-%d", &date)
                          : NULL,
               *rest = NULL;
    for (int i = 0; day && !rest && i < AR_COUNT(times); i++)
        rest = strptime(day, times[i], &date);
    if (!rest) return NAN;
    long double fraction = 0;
    if (*rest == '.') {
        char *end;
        fraction = strtold(rest, &end);
        t->decimals = end - rest - 1 > t->decimals ? (int)(end - rest - 1) : t->decimals;
        rest = end;
    }
    if (*rest && (!(rest = strptime(rest, " %z", &date)) || *rest)) return NAN;
    const long zone = date.tm_gmtoff;
    /* A day that its month lacks rolls over, as a leap second may. */
    const int day_of_month = date.tm_mday, second = date.tm_sec;
    const time_t seconds = timegm(&date);
    t->decimals = t->decimals > 0 ? t->decimals : 0;
    return date.tm_mday == day_of_month || second == 60 ? (long double)(seconds - zone) + fraction
                                                        : NAN;
}

static long double parse_time(timeline *t, int64_t row, char *text) {
    char *end, *comma = strchr(text, ',');
    if (comma && !strchr(text, '.')) *comma = '.';
    long double time = strtold(text, &end);
    if (end > text && !*end && isfinite(time))
        note_digits(t, text, time);
    else
        time = parse_date(t, text);
    int day, month;
    char marks[2];
    if (isnan(time) && sscanf(text, "%2d%c%2d%c", &day, marks, &month, marks + 1) == 4 &&
        marks[0] == marks[1] && marks[0] != ':')
        COMPLAIN(t, row,
                 "dates like '%.40s' could have the day or the month first; write them as ISO "
                 "8601, as in 2024-03-01T12:00:00",
                 text);
    else if (isnan(time))
        COMPLAIN(t, row,
                 "'%.40s' is neither a number nor an ISO 8601 time, such as 2024-03-01T12:00:00",
                 text);
    return time;
}

static bool take_times(timeline *t, const anyrank_array *column) {
    const bool is_text = column->type == ANYRANK_U8, single = column->type == ANYRANK_F32;
    if (!is_text &&
        ((column->axes > 1 && column->shape[1] != 1) || (!single && column->type != ANYRANK_F64)))
        return ar_refuse(t->comm->device,
                         "`time_column` takes one column of real numbers or times");
    const int64_t width = is_text ? column->shape[1] : single ? 4 : 8;
    const char *cells = column->data;
    char text[80];
    for (int64_t i = 0; i < t->rows; i++) {
        if (is_text) snprintf(text, sizeof text, "%.*s", (int)width, cells + i * width);
        t->times[i] = is_text ? parse_time(t, i, text) : ar_get(cells, column->type, i);
        if (!isfinite(t->times[i])) COMPLAIN(t, i, "its time is not a finite number");
        t->resolution =
            fmax(t->resolution, (double)fabsl(t->times[i]) * (single ? FLT_EPSILON : DBL_EPSILON));
    }
    int print[] = {t->decimals, t->digits, t->magnitude};
    combine(t, print, AR_COUNT(print), AR_INTS, AR_MOST);
    if (is_text)
        t->resolution += pow(10, print[1] ? fmax(-print[0], print[2] - print[1]) : -print[0]);
    combine(t, &t->resolution, 1, AR_DOUBLES, AR_MOST);
    return ar_agree_on_rows(t->job, t->bad_row, t->complaint);
}

static double step_to(const timeline *t, int64_t i) {
    return (double)(t->times[i] - t->times[i - 1]);
}

/* The first of this rank's rows that follows another. */
static int64_t first_step(const timeline *t) {
    return t->first_row == 0;
}

/* Times rise, so the one before a rank's is the largest of the lower ranks'. */
static bool check_order(timeline *t) {
    long double last = t->rows ? t->times[t->rows - 1] : -INFINITY;
    AR_COLLECTIVE(t->comm, AR_REDUCTION, sizeof last,
                  ar_scan_in(t->comm->all, &last, &t->times[-1], AR_LONG_DOUBLES, AR_MOST));
    for (int64_t i = first_step(t); i < t->rows; i++)
        if (!(step_to(t, i) > 0))
            COMPLAIN(t, i,
                     step_to(t, i) < 0 ? "the time goes backwards; if the clocks were changed, "
                                         "give times with their zone"
                                       : "the time is that of the row before");
    return ar_agree_on_rows(t->job, t->bad_row, t->complaint);
}

/* The number and the sum of the steps that are at most `longest`. */
static void count_steps(const timeline *t, double longest, long double totals[2]) {
    totals[0] = totals[1] = 0;
    for (int64_t i = first_step(t); i < t->rows; i++)
        if (step_to(t, i) <= longest) totals[0]++, totals[1] += t->times[i] - t->times[i - 1];
    combine(t, totals, 2, AR_LONG_DOUBLES, AR_PLUS);
}

/* The median, by bisection of its logarithm. Then the mean of the steps near it, in which rounding
 * cancels. */
static double usual_step(const timeline *t, int64_t steps) {
    long double totals[2], shorter[2];
    double low = DBL_MIN_EXP, high = DBL_MAX_EXP - 1;
    while (high - low > 0.01) {
        const double middle = (low + high) / 2;
        count_steps(t, exp2(middle), totals);
        *(2 * totals[0] >= (long double)steps ? &high : &low) = middle;
    }
    count_steps(t, 1.55 * exp2(high), totals), count_steps(t, 0.6 * exp2(high), shorter);
    return (double)((totals[1] - shorter[1]) / (totals[0] - shorter[0]));
}

static double slack_of(const timeline *t, double step) {
    return fmax(LEAST_SLACK * step, fmin(1.01 * t->resolution, MOST_SLACK * step));
}

/* If any step is odd, it would have shifted the mean, so the worst of them is the one to blame. */
static bool place_rows(timeline *t, double step, int64_t *places) {
    const bool filling = ((const ar_sfft_request *)t->job->request)->interpolate;
    double worst = slack_of(t, step);
    for (int64_t i = first_step(t); i < t->rows; i++)
        worst = fmax(worst, fabs(step_to(t, i) - fmax(round(step_to(t, i) / step), 1) * step) / 2);
    combine(t, &worst, 1, AR_DOUBLES, AR_MOST);
    int64_t place = 0;
    for (int64_t i = first_step(t); i < t->rows; i++) {
        const double steps = fmin(fmax(round(step_to(t, i) / step), 1), 0x1p32);
        if (fabs(step_to(t, i) - steps * step) > worst)
            COMPLAIN(t, i, "the times step unevenly: by %.6g here, and by %.6g usually",
                     step_to(t, i), step);
        else if (steps > 1 && !filling)
            COMPLAIN(
                t, i,
                "the times step by %.6g here, and by %.6g usually; %s fills whole missing steps",
                step_to(t, i), step, ar_name(t->comm->device, "keep_missing"));
        places[i] = place += (int64_t)steps;
    }
    const int64_t before = ar_count_before(t->comm, place);
    for (int64_t i = 0; i < t->rows; i++)
        places[i] += before;
    return ar_agree_on_rows(t->job, t->bad_row, t->complaint);
}

/* Steps that are each near the usual one may still add up to a drift. */
static bool find_rate(timeline *t, const int64_t *places, double *rate) {
    long double ends[] = {t->rows ? -t->times[0] : -INFINITY,
                          t->rows ? t->times[t->rows - 1] : -INFINITY,
                          t->rows ? places[t->rows - 1] : 0};
    combine(t, ends, AR_COUNT(ends), AR_LONG_DOUBLES, AR_MOST);
    const long double step = (ends[1] + ends[0]) / ends[2];
    for (int64_t i = 0; i < t->rows; i++)
        if (fabsl(t->times[i] + ends[0] - step * places[i]) > 2 * slack_of(t, (double)step))
            COMPLAIN(t, i, "the times step unevenly: by here they have drifted from steps of %.9g",
                     (double)step);
    *rate = (double)(1 / step);
    return ar_agree_on_rows(t->job, t->bad_row, t->complaint);
}

bool ar_read_times(anyrank_job *job, double *rate, int64_t **places) {
    ar_device *device = &job->ctx->device;
    const anyrank_array *signal = ((const ar_sfft_request *)job->request)->signal;
    anyrank_array column;
    if (!read_column(job, false, &column)) return false;
    if (column.shape[0] != signal->shape[0] || column.shape[0] < 2)
        return ar_refuse(device, "`time_column` needs a time for each sample, and at least two");
    long double *times = ar_zeroed(device, AR_HOST, column.rows + 1, sizeof *times);
    *places = ar_zeroed(device, AR_HOST, column.rows, sizeof **places);
    if (!ar_agree(&job->ctx->comm) || !times || !*places) return false;
    timeline t = {job,
                  &job->ctx->comm,
                  column.first_row,
                  column.rows,
                  times + 1,
                  .decimals = -DBL_MAX_10_EXP,
                  .magnitude = -DBL_MAX_10_EXP,
                  .bad_row = -1};
    const bool read = take_times(&t, &column) && check_order(&t) &&
                      place_rows(&t, usual_step(&t, column.shape[0] - 1), *places) &&
                      find_rate(&t, *places, rate);
    ar_free(device, times), ar_free(device, column.data);
    return read;
}
