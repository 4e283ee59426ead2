/* --time-column: from each row's time to the rate, and to the row's place among even steps. */
#include "sfft.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* In steps: a time may always be off by the first, and by the second if print has rounded it. */
static const double LEAST_SLACK = 0.01, MOST_SLACK = 1.0 / 3;

typedef struct {
    cli_job *job;
    int64_t first_row, rows;
    long double *times; /* from -1, which is the time before this rank's first */
    /* In print: the most decimals and digits of any time, and the largest one's digits before the
     * point. */
    int decimals, digits, magnitude;
    double resolution;
    int64_t bad_row;
    char complaint[LONGEST_COMPLAINT];
} timeline;

#define COMPLAIN(t, row, ...)                                                                      \
    ((t)->bad_row < 0 ? (snprintf((t)->complaint, LONGEST_COMPLAINT, __VA_ARGS__),                 \
                         (t)->bad_row = (t)->first_row + (row))                                    \
                      : 0)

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
    for (int i = 0; day && !rest && i < COUNT(times); i++)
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
    cli_job *job = t->job;
    const bool is_text = column->type == ANYRANK_U8, single = column->type == ANYRANK_F32;
    if (!is_text &&
        ((column->axes > 1 && column->shape[1] != 1) || (!single && column->type != ANYRANK_F64)))
        return refuse(job, "--time-column takes one column of real numbers or times");
    const int64_t width = is_text ? column->shape[1] : single ? 4 : 8;
    char *cells = allocate_together(job, t->rows, width), text[80];
    const bool copied = cells && check(job, anyrank_copy_rows(job->ctx, column, cells));
    for (int64_t i = 0; copied && i < t->rows; i++) {
        if (is_text) snprintf(text, sizeof text, "%.*s", (int)width, cells + i * width);
        t->times[i] = is_text  ? parse_time(t, i, text)
                      : single ? ((float *)cells)[i]
                               : ((double *)cells)[i];
        if (!isfinite(t->times[i])) COMPLAIN(t, i, "its time is not a finite number");
        t->resolution =
            fmax(t->resolution, (double)fabsl(t->times[i]) * (single ? FLT_EPSILON : DBL_EPSILON));
    }
    free(cells);
    int print[] = {t->decimals, t->digits, t->magnitude};
    combine(job, print, COUNT(print), MPI_INT, MPI_MAX);
    if (is_text)
        t->resolution += pow(10, print[1] ? fmax(-print[0], print[2] - print[1]) : -print[0]);
    combine(job, &t->resolution, 1, MPI_DOUBLE, MPI_MAX);
    return copied && agree_on_rows(job, t->bad_row, t->complaint);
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
    if (!is_alone(t->job))
        MPI_Exscan(&last, &t->times[-1], 1, MPI_LONG_DOUBLE, MPI_MAX, t->job->comm);
    for (int64_t i = first_step(t); i < t->rows; i++)
        if (!(step_to(t, i) > 0))
            COMPLAIN(t, i,
                     step_to(t, i) < 0 ? "the time goes backwards; if the clocks were changed, "
                                         "give times with their zone"
                                       : "the time is that of the row before");
    return agree_on_rows(t->job, t->bad_row, t->complaint);
}

/* The number and the sum of the steps that are at most `longest`. */
static void count_steps(const timeline *t, double longest, long double totals[2]) {
    totals[0] = totals[1] = 0;
    for (int64_t i = first_step(t); i < t->rows; i++)
        if (step_to(t, i) <= longest) totals[0]++, totals[1] += t->times[i] - t->times[i - 1];
    combine(t->job, totals, 2, MPI_LONG_DOUBLE, MPI_SUM);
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
    const bool filling = ((const sfft_state *)t->job->state)->interpolate;
    double worst = slack_of(t, step);
    for (int64_t i = first_step(t); i < t->rows; i++)
        worst = fmax(worst, fabs(step_to(t, i) - fmax(round(step_to(t, i) / step), 1) * step) / 2);
    combine(t->job, &worst, 1, MPI_DOUBLE, MPI_MAX);
    int64_t place = 0, before = 0;
    for (int64_t i = first_step(t); i < t->rows; i++) {
        const double steps = fmin(fmax(round(step_to(t, i) / step), 1), 0x1p32);
        if (fabs(step_to(t, i) - steps * step) > worst)
            COMPLAIN(t, i, "the times step unevenly: by %.6g here, and by %.6g usually",
                     step_to(t, i), step);
        else if (steps > 1 && !filling)
            COMPLAIN(t, i,
                     "the times step by %.6g here, and by %.6g usually; --missing interpolate "
                     "fills whole missing steps",
                     step_to(t, i), step);
        places[i] = place += (int64_t)steps;
    }
    before = place;
    if (!is_alone(t->job)) MPI_Scan(MPI_IN_PLACE, &before, 1, MPI_INT64_T, MPI_SUM, t->job->comm);
    for (int64_t i = 0; i < t->rows; i++)
        places[i] += before - place;
    return agree_on_rows(t->job, t->bad_row, t->complaint);
}

/* Steps that are each near the usual one may still add up to a drift. */
static bool find_rate(timeline *t, const int64_t *places, double *rate) {
    long double ends[] = {t->rows ? -t->times[0] : -INFINITY,
                          t->rows ? t->times[t->rows - 1] : -INFINITY,
                          t->rows ? places[t->rows - 1] : 0};
    combine(t->job, ends, COUNT(ends), MPI_LONG_DOUBLE, MPI_MAX);
    const long double step = (ends[1] + ends[0]) / ends[2];
    for (int64_t i = 0; i < t->rows; i++)
        if (fabsl(t->times[i] + ends[0] - step * places[i]) > 2 * slack_of(t, (double)step))
            COMPLAIN(t, i, "the times step unevenly: by here they have drifted from steps of %.9g",
                     (double)step);
    *rate = (double)(1 / step);
    return agree_on_rows(t->job, t->bad_row, t->complaint);
}

bool read_times(cli_job *job, const anyrank_array *signal, double *rate, int64_t **places) {
    anyrank_array column;
    if (!read_as_text(job, ((const sfft_state *)job->state)->time_column, false, &column))
        return false;
    if (column.shape[0] != signal->shape[0] || column.shape[0] < 2)
        return refuse(job, "--time-column needs a time for each sample, and at least two");
    long double *times = allocate_together(job, column.rows + 1, sizeof *times);
    *places = times ? allocate_together(job, column.rows, sizeof **places) : NULL;
    timeline t = {job,
                  column.first_row,
                  column.rows,
                  times ? times + 1 : NULL,
                  .decimals = -DBL_MAX_10_EXP,
                  .magnitude = -DBL_MAX_10_EXP,
                  .bad_row = -1};
    const bool read = *places && take_times(&t, &column) && check_order(&t) &&
                      place_rows(&t, usual_step(&t, column.shape[0] - 1), *places) &&
                      find_rate(&t, *places, rate);
    free(times);
    anyrank_free(job->ctx, &column);
    return read;
}
