/* The report, for people. */
#include "command.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_machine(const cli_run *run) {
    const anyrank_layout *l = &run->layout;
    const char *device = text_at(run->json, "device");
    const int threads = (int)number_at(run->json, "threads");
    printf("  %-11s%d rank%s on ", "machine", l->ranks, plural(l->ranks));
    if (l->backend == ANYRANK_BACKEND_GPU)
        printf("%d GPU%s (%s), %s\n", l->gpus, plural(l->gpus), device, l->transport);
    else
        printf("the %s, %d thread%s a rank%s%s\n", device, threads, plural(threads),
               *l->why_no_gpu ? "; " : "", l->why_no_gpu);
}

static void print_profile(const json_t *report) {
    const json_t *list = json_object_get(report, "profile"),
                 *busiest = json_object_get(report, "busiest");
    printf("\n  %-11s %7s %10s %9s %10s %7s %11s %9s %9s %9s\n", "phase", "calls", "time",
           "imbalance", "in MPI", "waits", "collectives", "messages", "sent", "copied");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *p = json_array_get(list, i);
        printf("  %-11s %7.0f %10s %9.2f %10s %7.0f %11.0f %9.0f %8sB %8sB\n", text_at(p, "phase"),
               number_at(p, "calls"), duration_text(number_at(p, "seconds")).text,
               number_at(p, "imbalance"), duration_text(number_at(p, "communication")).text,
               number_at(p, "synchronisations"), number_at(p, "collectives"),
               number_at(p, "messages"), with_prefix(number_at(p, "bytes_sent")).text,
               with_prefix(number_at(p, "bytes_copied")).text);
    }
    printf("  the busiest rank: %.0f collectives, %.0f messages, %sB sent, %sB of memory at the "
           "peak\n",
           number_at(busiest, "collectives"), number_at(busiest, "messages"),
           with_prefix(number_at(busiest, "bytes_sent")).text,
           with_prefix(number_at(busiest, "peak_bytes")).text);
}

void print_summary(const cli_run *run) {
    const char *output = option_value(run, "output");
    if (!run->verb->summarise) {
        printf("%s: wrote %s, %s, to %s\n", run->verb->name, shape_text(&run->report->problem).text,
               text_at(run->json, "type"), path_text(output).text);
        return;
    }
    const anyrank_outcome *outcome = &run->report->outcome;
    const double share_made =
        1 - (double)outcome->resumed_from / fmax((double)outcome->iterations, 1);
    const json_t *seconds = json_object_get(run->json, "seconds");
    printf("%s: %s, %s: %s", run->verb->name, shape_text(&run->report->problem).text,
           text_at(run->json, "precision"),
           outcome->stop == ANYRANK_STOP_ITERATIONS ? "stopped as asked"
                                                    : anyrank_stop_name(outcome->stop));
    if (outcome->stop != ANYRANK_STOP_DONE && outcome->stop != ANYRANK_STOP_NOT_SPARSE)
        printf(" after %" PRId64 " iteration%s", outcome->iterations, plural(outcome->iterations));
    if (outcome->resumed_from) printf(", resumed from %" PRId64, outcome->resumed_from);
    putchar('\n');
    run->verb->summarise(run);
    print_machine(run);
    printf("  %-11sread %s, solve %s (%s%s/s), write %s\n", "time",
           duration_text(number_at(seconds, "read")).text, duration_text(outcome->seconds).text,
           with_prefix(run->report->work * fmax(share_made, 0) / fmax(outcome->seconds, 1e-9)).text,
           run->report->work_unit, duration_text(number_at(seconds, "write")).text);
    printf("  %-11s%s\n", "digest", text_at(run->json, "digest"));
    if (outcome->stop == ANYRANK_STOP_INTERRUPTED)
        printf("  %-11s%s; run the same command to go on\n", "checkpoint",
               path_text(option_value(run, "checkpoint")).text);
    else if (output)
        printf("  %-11s%s\n", "wrote", path_text(output).text);
    if (option_value(run, "profile")) print_profile(run->json);
}
