/* The first part of anyrank bench: each rank's memory and its link to the next rank, so that a slow
 * device or link stands out. */
#include "command.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LINK_BYTES = 1 << 24 };
static const double SLOW = 0.8; /* of the best of its kind */

static bool crosses_hosts(const json_t *rank) {
    return strcmp(text_at(rank, "host"), text_at(rank, "next_host")) != 0;
}

/* Links within a host and links between hosts are of different kinds. */
static const char *verdict(const json_t *ranks, const json_t *rank, const char *rate,
                           bool of_link) {
    double best = 0;
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *other = json_array_get(ranks, i);
        if (!of_link || crosses_hosts(other) == crosses_hosts(rank))
            best = fmax(best, number_at(other, rate));
    }
    return number_at(rank, rate) < SLOW * best ? "  SLOW" : "";
}

static void print_machine(const json_t *ranks) {
    const size_t count = json_array_size(ranks);
    for (size_t i = 0; i < count; i++) {
        const json_t *r = json_array_get(ranks, i);
        printf("rank %zu on %s, %s: copy %sB/s, read %sB/s%s\n", i, text_at(r, "host"),
               text_at(r, "device"), with_prefix(number_at(r, "copy_rate")).text,
               with_prefix(number_at(r, "read_rate")).text, verdict(ranks, r, "copy_rate", false));
    }
    for (size_t i = 0; i + 1 < count; i++) {
        const json_t *r = json_array_get(ranks, i);
        printf("link %zu-%zu, %s to %s: latency %.1f us, %sB/s each way%s\n", i, i + 1,
               text_at(r, "host"), text_at(r, "next_host"), 1e6 * number_at(r, "link_latency"),
               with_prefix(number_at(r, "link_bandwidth")).text,
               verdict(ranks, r, "link_bandwidth", true));
    }
}

bool measure_machine(cli_run *run, anyrank_roof *total, json_t **ranks) {
    const anyrank_layout *l = &run->layout;
    anyrank_placement own = {.size = sizeof own};
    anyrank_link link = {.size = sizeof link};
    anyrank_get_placement(run->ctx, &own);
    const int64_t bytes = l->backend == ANYRANK_BACKEND_GPU ? INT64_C(1) << 32 : 1 << 28;
    const int sharers = l->ranks / (l->gpus ? l->gpus : l->nodes);
    if (!check(run, anyrank_measure_roof(run->ctx, bytes / sharers, total)) ||
        (l->ranks > 1 && !check(run, anyrank_measure_link(run->ctx, LINK_BYTES, &link))))
        return false;

    json_t *mine = json_pack("{si ss ss si sf sf}", "rank", own.rank, "host", own.host, "device",
                             own.device, "threads", own.threads, "copy_rate", total->copy_rate,
                             "read_rate", total->read_rate);
    if (run->rank + 1 < l->ranks) {
        json_object_set_new(mine, "link_latency", json_number(link.latency));
        json_object_set_new(mine, "link_bandwidth", json_number(link.bandwidth));
    }
    *ranks = gather_json(run, mine);
    for (size_t i = 1; i < json_array_size(*ranks); i++)
        json_object_set(json_array_get(*ranks, i - 1), "next_host",
                        json_object_get(json_array_get(*ranks, i), "host"));
    anyrank_reduce(run->comm, &total->copy_rate, 1, false);
    anyrank_reduce(run->comm, &total->read_rate, 1, false);
    if (!option_value(run, "json")) print_machine(*ranks);
    return true;
}
