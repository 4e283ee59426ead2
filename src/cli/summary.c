/* The report, for people. */
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_machine(const cli_job *job) {
    const anyrank_layout *l = &job->layout;
    const char *device = text_at(job->report, "device");
    const int threads = (int)number_at(job->report, "threads");
    printf("  %-11s%d rank%s on ", "machine", l->ranks, plural(l->ranks));
    if (l->backend == ANYRANK_BACKEND_GPU)
        printf("%d GPU%s (%s), %s\n", l->gpus, plural(l->gpus), device, l->transport);
    else
        printf("the %s, %d thread%s a rank%s%s\n", device, threads, plural(threads),
               *l->why_no_gpu ? "; " : "", l->why_no_gpu);
}

void print_summary(const cli_job *job) {
    const anyrank_outcome *outcome = &job->outcome;
    const double share_made =
        1 - (double)outcome->resumed_from / fmax((double)outcome->iterations, 1);
    const json_t *seconds = json_object_get(job->report, "seconds");
    printf("%s: %s, %s: %s", job->verb->name, shape_text(&job->shape).text,
           text_at(job->report, "precision"),
           outcome->stop == ANYRANK_STOP_ITERATIONS ? "stopped as asked"
                                                    : anyrank_stop_name(outcome->stop));
    if (outcome->stop != ANYRANK_STOP_DONE && outcome->stop != ANYRANK_STOP_NOT_SPARSE)
        printf(" after %" PRId64 " iteration%s", outcome->iterations, plural(outcome->iterations));
    if (outcome->resumed_from) printf(", resumed from %" PRId64, outcome->resumed_from);
    putchar('\n');
    job->verb->summarise(job);
    print_machine(job);
    printf("  %-11sread %s, solve %s (%s%s/s), write %s\n", "time",
           duration_text(number_at(seconds, "read")).text, duration_text(outcome->seconds).text,
           with_prefix(job->work * fmax(share_made, 0) / fmax(outcome->seconds, 1e-9)).text,
           job->work_unit, duration_text(number_at(seconds, "write")).text);
    printf("  %-11s%s\n", "digest", text_at(job->report, "digest"));
    if (job->settings.output) printf("  %-11s%s\n", "wrote", path_text(job->settings.output).text);
    if (outcome->stop == ANYRANK_STOP_INTERRUPTED)
        printf("  %-11s%s; run the same command to go on\n", "checkpoint",
               path_text(job->settings.checkpoint).text);
    if (job->settings.profile) print_phases(json_object_get(job->report, "profile"));
}
