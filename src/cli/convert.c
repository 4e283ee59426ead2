/* anyrank convert */
#include "job.h"

#include <stdio.h>

typedef struct {
    int64_t compression;
    enum { REFUSE, KEEP } missing;
    anyrank_array array;
} state;

static const option_spec OPTIONS[] = {{"compress", parse_count, offsetof(state, compression),
                                       "LEVEL", "deflate an HDF5 output, from 1 (fastest) to 9", 0},
                                      {"missing", parse_choice, offsetof(state, missing),
                                       "refuse|nan", "what to do with a table's empty and NA cells",
                                       0},
                                      {0}};

static bool run(cli_job *job) {
    state *s = job->state;
    const char *output = job->settings.output;
    if (!output && !job->host) return refuse(job, "convert needs -o FILE");
    if (s->compression > 9) return refuse(job, "--compress needs a level from 0 to 9");
    job->settings.read.keep_integers = true;
    job->settings.read.keep_missing = s->missing == KEEP;
    if (!read_main(job, NULL, &s->array)) return false;
    add_dataset(job, "data", &s->array);
    if (output && !write_outputs(job, (int)s->compression)) return false;

    static const char *const types[] = {
        [ANYRANK_F32] = "f32",   [ANYRANK_F64] = "f64", [ANYRANK_C64] = "c64",
        [ANYRANK_C128] = "c128", [ANYRANK_I32] = "i32", [ANYRANK_I64] = "i64"};
    job->report = json_pack("{si ss ss si ss so ss ss sO}", "schema", 1, "version",
                            anyrank_version(), "command", "convert", "ranks", job->layout.ranks,
                            "stop", "done", "shape", json_shape(&s->array), "type",
                            types[s->array.type], "io", io_name(job), "warnings", job->warnings);
    stop_progress(job);
    if (job->host || job->rank > 0) return true;
    if (job->settings.json)
        print_json(job->report);
    else
        printf("convert: wrote %s, %s, to %s\n", shape_text(&s->array).text, types[s->array.type],
               path_text(output).text);
    return true;
}

const cli_verb convert_verb = {
    .name = "convert",
    .operand = "INPUT",
    .purpose = "Write any input as HDF5 (dataset /data), .npy or .csv",
    .examples = "  anyrank convert table.csv -o table.h5\n"
                "  anyrank convert clusters.h5:/labels -o labels.csv\n"
                "  mpirun -n 4 anyrank convert gen:tones,n=1e7,k=50 -o signal.h5\n",
    .takes = TAKES_FILES,
    .options = OPTIONS,
    .defaults = &(const state){0},
    .state_size = sizeof(state),
    .run = run,
};
