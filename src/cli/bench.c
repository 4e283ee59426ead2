/* anyrank bench: runs the verbs themselves, times them against the memory's rates, and checks each
 * result by other kernels or by plain loops. */
#include "bench_rows.h"
#include "job.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { REPEATS = 3, MOST_WORDS = 32 };

typedef struct {
    bool skip_checks, quick;
} state;

static const option_spec OPTIONS[] = {{"no-check", parse_flag, offsetof(state, skip_checks), NULL,
                                       "skip the slower runs that check each result", 0},
                                      {"quick", parse_flag, offsetof(state, quick), NULL,
                                       "small sizes, to see that an installation works", 0},
                                      {0}};

/* A row runs in a context of its own, so that it finds the memory as a user's command would. */
static cli_job run_silently(const cli_job *bench, const char *command, const char *more,
                            bool (*inspect)(const cli_job *)) {
    static const char *const switches[] = {"auto", "on", "off"}, *const transports[] = {
                                                                     "auto", "nccl", "mpi"};
    char line[512], threads[32] = "", *words[MOST_WORDS + 1] = {0};
    if (bench->settings.threads)
        snprintf(threads, sizeof threads, "--threads %d", (int)bench->settings.threads);
    snprintf(line, sizeof line, "%s --backend %s --transport %s --gpu-aware %s %s %s", command,
             bench->layout.backend == ANYRANK_BACKEND_GPU ? "gpu" : "cpu",
             transports[bench->settings.transport], switches[bench->settings.gpu_aware], threads,
             more);
    cli_job run = {.argv = words, .comm = bench->comm, .inspect = inspect};
    for (char *word = strtok(line, " "); word && run.argc < MOST_WORDS; word = strtok(NULL, " "))
        words[run.argc++] = word;
    run_job(&run, true);
    run.argv = NULL;
    return run;
}

static const char *check_result(const cli_job *bench, const bench_row *row, const char *command,
                                const cli_job *timed) {
    if (timed->status != 0) return "FAILED";
    if (((const state *)bench->state)->skip_checks) return "unchecked";
    if (timed->failed_inspection) return "WRONG";
    if (!row->reference) return "ok";
    const cli_job reference = run_silently(bench, command, row->reference, NULL);
    const bool same = json_equal(json_object_get(timed->report, "digest"),
                                 json_object_get(reference.report, "digest"));
    json_decref(reference.report);
    return same ? "ok" : reference.report ? "WRONG" : "unchecked";
}

static json_t *run_row(cli_job *bench, const bench_row *row, const char *size,
                       const anyrank_roof *peak) {
    char command[256], repeat[32];
    snprintf(command, sizeof command, row->command, size);
    snprintf(repeat, sizeof repeat, "--repeat %d", REPEATS);
    const bool checking = !((const state *)bench->state)->skip_checks;
    const cli_job timed = run_silently(bench, command, repeat, checking ? row->plain_check : NULL);
    const char *verdict = check_result(bench, row, command, &timed);
    if (!strcmp(verdict, "FAILED") || !strcmp(verdict, "WRONG"))
        bench->status = ANYRANK_ERROR_MACHINE;

    const bool by_iteration = timed.outcome.stop == ANYRANK_STOP_ITERATIONS;
    const double seconds =
        timed.outcome.seconds / (by_iteration ? (double)timed.outcome.iterations : 1);
    double limit = fabs(row->bytes) / (row->bytes < 0 ? peak->read_rate : peak->copy_rate);
    for (int axis = 0; axis < (timed.shape.row_starts ? 1 : timed.shape.axes); axis++)
        limit *= (double)timed.shape.shape[axis];
    const double rate = timed.work / timed.outcome.seconds;
    const char *unit = timed.work_unit ? timed.work_unit : "";
    if (bench->rank == 0 && !bench->settings.json) {
        printf("%10s %-5s %8s%-10s %6.0f%%  %-9s  %s\n", duration_text(seconds).text,
               by_iteration ? "/iter" : "", with_prefix(rate).text, unit, 100 * limit / seconds,
               verdict, command);
        fflush(stdout);
    }
    json_t *entry =
        json_pack("{ss ss so sI so ss so ss}", "group", row->group, "command", command, "seconds",
                  json_number(seconds), "iterations", (json_int_t)timed.outcome.iterations, "rate",
                  json_number(rate), "unit", unit, "share_of_limit", json_number(limit / seconds),
                  "check", verdict);
    json_decref(timed.report);
    return entry;
}

static bool run(cli_job *job) {
    const char *group = job->arguments.operands[0];
    const bool only_machine = group && strcmp(group, "machine") == 0;
    bool known = !group || only_machine;
    for (int i = 0; i < COUNT(BENCH_ROWS) && !known; i++)
        known = strcmp(group, BENCH_ROWS[i].group) == 0;
    if (!known) return refuse(job, "'%s' is not one of %s", group, job->verb->operand);

    anyrank_roof peak = {.size = sizeof peak};
    json_t *ranks;
    if (!measure_machine(job, &peak, &ranks)) return false;
    anyrank_destroy(job->ctx);
    job->ctx = NULL;
    if (job->rank == 0 && !job->settings.json && !only_machine)
        printf("\n%10s %-5s %-18s %7s  %-9s  %s\n", "time", "", "  rate a second", "of peak",
               "check", "command");

    const bool on_gpu = job->layout.backend == ANYRANK_BACKEND_GPU;
    const int size = ((const state *)job->state)->quick ? QUICK_SIZE : on_gpu ? GPU_SIZE : CPU_SIZE;
    json_t *rows = json_array();
    for (const bench_row *row = BENCH_ROWS; row < BENCH_ROWS + COUNT(BENCH_ROWS); row++)
        if (row->sizes[size] && (!group || strcmp(group, row->group) == 0))
            json_array_append_new(rows, run_row(job, row, row->sizes[size], &peak));
    job->report = json_pack("{si ss ss si ss sf sf so so}", "schema", 1, "version",
                            anyrank_version(), "command", "bench", "ranks", job->layout.ranks,
                            "backend", on_gpu ? "gpu" : "cpu", "copy_rate", peak.copy_rate,
                            "read_rate", peak.read_rate, "placement", ranks, "rows", rows);
    if (job->rank == 0 && job->settings.json) print_json(job->report);
    return job->status == 0;
}

const cli_verb bench_verb = {
    .name = "bench",
    .operand = "[machine|kmeans|embeddings|jacobi|operators|shares|poisson|boxes|fields|solve|"
               "systems|norm|sfft|recordings]",
    .purpose = "Time the verbs against the memory's copy and read rates, and check their results",
    .examples = "  anyrank bench jacobi --json\n  mpirun -n 8 anyrank bench machine\n",
    .options = OPTIONS,
    .defaults = &(const state){0},
    .state_size = sizeof(state),
    .run = run,
};
