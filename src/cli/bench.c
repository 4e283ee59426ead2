/* anyrank bench: runs the verbs themselves, times them against the memory's rates, and checks each
 * result by other kernels or by plain loops. */
#include "bench_rows.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { REPEATS = 3, MOST_WORDS = 32 };

static const anyrank_description OPTIONS[] = {
    {"no_check", .help = "skip the slower runs that check each result"},
    {"quick", .help = "small sizes, to see that an installation works"},
    {0}};

/* What is kept of a row's run. */
typedef struct {
    int status;
    bool reported, failed_inspection;
    anyrank_report report; /* without what it points to */
} row_outcome;

/* A row runs in a context of its own, so that it finds the memory as a user's command would. */
static row_outcome run_silently(const cli_run *bench, const char *command, const char *more,
                                bool (*inspect)(const cli_run *)) {
    static const char *const passed_on[] = {"--transport", "--gpu-aware", "--threads"};
    char line[512], *words[MOST_WORDS + 2 * COUNT(passed_on) + 1] = {0};
    snprintf(line, sizeof line, "%s --backend %s %s", command,
             bench->layout.backend == ANYRANK_BACKEND_GPU ? "gpu" : "cpu", more);
    cli_run row = {.argv = words, .comm = bench->comm, .silent = true, .rank = bench->rank};
    for (char *word = strtok(line, " "); word && row.argc < MOST_WORDS; word = strtok(NULL, " "))
        words[row.argc++] = word;
    for (int i = 0; i < COUNT(passed_on); i++) {
        const char *value = option_value(bench, passed_on[i] + 2);
        if (value) words[row.argc++] = (char *)passed_on[i], words[row.argc++] = (char *)value;
    }
    run_verb(&row);
    const row_outcome outcome = {row.status, row.report,
                                 row.status == 0 && inspect && !inspect(&row),
                                 row.report ? *row.report : (anyrank_report){.work_unit = ""}};
    end_run(&row);
    return outcome;
}

static const char *check_result(const cli_run *bench, const bench_row *row, const char *command,
                                const row_outcome *timed) {
    if (timed->status != 0) return "FAILED";
    if (option_value(bench, "no-check")) return "unchecked";
    if (timed->failed_inspection) return "WRONG";
    if (!row->reference) return "ok";
    const row_outcome reference = run_silently(bench, command, row->reference, NULL);
    return !reference.reported                               ? "unchecked"
           : reference.report.digest == timed->report.digest ? "ok"
                                                             : "WRONG";
}

static json_t *run_row(cli_run *bench, const bench_row *row, const char *size,
                       const anyrank_roof *peak) {
    char command[256], repeat[32];
    snprintf(command, sizeof command, row->command, size);
    snprintf(repeat, sizeof repeat, "--repeat %d", REPEATS);
    const bool checking = !option_value(bench, "no-check");
    const row_outcome outcome =
        run_silently(bench, command, repeat, checking ? row->plain_check : NULL);
    const char *verdict = check_result(bench, row, command, &outcome);
    const anyrank_report timed = outcome.report;
    if (!strcmp(verdict, "FAILED") || !strcmp(verdict, "WRONG"))
        bench->status = ANYRANK_ERROR_MACHINE;

    const bool by_iteration = timed.outcome.stop == ANYRANK_STOP_ITERATIONS;
    const double seconds =
        timed.outcome.seconds / (by_iteration ? (double)timed.outcome.iterations : 1);
    double limit = fabs(row->bytes) / (row->bytes < 0 ? peak->read_rate : peak->copy_rate);
    for (int axis = 0; axis < (strncmp(command, "solve", 5) == 0 ? 1 : timed.problem.axes); axis++)
        limit *= (double)timed.problem.shape[axis];
    const double rate = timed.work / timed.outcome.seconds;
    const char *unit = timed.work_unit;
    if (bench->rank == 0 && !option_value(bench, "json")) {
        printf("%10s %-5s %8s%-10s %6.0f%%  %-9s  %s\n", duration_text(seconds).text,
               by_iteration ? "/iter" : "", with_prefix(rate).text, unit, 100 * limit / seconds,
               verdict, command);
        fflush(stdout);
    }
    return json_pack("{ss ss so sI so ss so ss}", "group", row->group, "command", command,
                     "seconds", json_number(seconds), "iterations",
                     (json_int_t)timed.outcome.iterations, "rate", json_number(rate), "unit", unit,
                     "share_of_limit", json_number(limit / seconds), "check", verdict);
}

static bool run_bench(cli_run *run) {
    const char *group = run->operand;
    const bool only_machine = group && strcmp(group, "machine") == 0;
    bool known = !group || only_machine;
    for (int i = 0; i < COUNT(BENCH_ROWS) && !known; i++)
        known = strcmp(group, BENCH_ROWS[i].group) == 0;
    if (!known) return refuse(run, "'%s' is not one of %s", group, run->verb->operand);

    anyrank_roof peak = {.size = sizeof peak};
    json_t *ranks;
    if (!measure_machine(run, &peak, &ranks)) return false;
    anyrank_destroy(run->ctx);
    run->ctx = NULL;
    if (run->rank == 0 && !option_value(run, "json") && !only_machine)
        printf("\n%10s %-5s %-18s %7s  %-9s  %s\n", "time", "", "  rate a second", "of peak",
               "check", "command");

    const bool on_gpu = run->layout.backend == ANYRANK_BACKEND_GPU;
    const int size = option_value(run, "quick") ? QUICK_SIZE : on_gpu ? GPU_SIZE : CPU_SIZE;
    json_t *rows = json_array();
    for (const bench_row *row = BENCH_ROWS; row < BENCH_ROWS + COUNT(BENCH_ROWS); row++)
        if (row->sizes[size] && (!group || strcmp(group, row->group) == 0))
            json_array_append_new(rows, run_row(run, row, row->sizes[size], &peak));
    run->json = json_pack("{si ss ss si ss sf sf so so}", "schema", 1, "version", anyrank_version(),
                          "command", "bench", "ranks", run->layout.ranks, "backend",
                          on_gpu ? "gpu" : "cpu", "copy_rate", peak.copy_rate, "read_rate",
                          peak.read_rate, "placement", ranks, "rows", rows);
    if (run->rank == 0 && option_value(run, "json")) print_json(run->json);
    return run->status == 0;
}

const cli_verb bench_verb = {
    .name = "bench",
    .operand = "[machine|kmeans|embeddings|jacobi|operators|shares|poisson|boxes|fields|solve|"
               "systems|norm|sfft|recordings]",
    .purpose = "Time the verbs against the memory's copy and read rates, and check their results",
    .examples = "  anyrank bench jacobi --json\n  mpirun -n 8 anyrank bench machine\n",
    .options = OPTIONS,
    .run = run_bench,
};
