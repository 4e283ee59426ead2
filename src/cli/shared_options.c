/* The options that several verbs take. */
#include "job.h"

#include <string.h>

static const char *parse_seconds(const option_spec *spec, const char *text, void *field) {
    return parse_number(spec, text, field) || *(double *)field < 0 ? "a number of seconds" : NULL;
}

static const char *parse_hint(const option_spec *spec, const char *text, void *field) {
    const char **hints = field;
    int count = 0;
    while (hints[count])
        count++;
    if (count == MOST_HINTS) return "fewer uses";
    hints[count] = text;
    return strchr(text, '=') ? NULL : spec->value;
}

#define AT(field) offsetof(settings, field)

static const option_spec FILE_OPTIONS[] = {
    {"output", parse_text, AT(output), "FILE", "write the result, as HDF5", 'o'},
    {"precision", parse_switch, AT(read.precision), "f32|f64",
     "default: the input's own; f64 for text and generators", 0},
    {"rows", parse_text, AT(read.rows), "A:B[:STEP]",
     "use these rows of the main input, as in Python", 0},
    {"columns", parse_text, AT(read.columns), "LIST",
     "use these columns: 1-4,7 (from 1) or header names", 0},
    {"exclude", parse_text, AT(read.exclude), "LIST", "leave these columns out", 0},
    {"header", parse_switch, AT(read.header), "yes|no", "whether a table's first line holds names",
     0},
    {"thousands", parse_text, AT(read.thousands), "MARK",
     "the mark that groups a table's digits, as in 1,200", 0},
    {"strict", parse_flag, AT(strict), NULL, "treat a warning about the input as an error", 0},
    {"channel", parse_positive, AT(read.channel), "N", "one channel of a sound or a TIFF, from 1",
     0},
    {"io", parse_choice, AT(io), "auto|mpiio|direct",
     "write through MPI-IO, or by each rank's own writes", 0},
    {"io-hint", parse_hint, AT(io_hints), "KEY=VALUE", "a hint for MPI-IO; may be repeated", 0},
    {0}};

static const option_spec ITERATION_OPTIONS[] = {
    {"max-iter", parse_positive, AT(max_iterations), "N",
     "give up after N iterations, with exit code 3", 0},
    {"iterations", parse_count, AT(iterations), "N", "make exactly N iterations, with no stop test",
     0},
    {"checkpoint", parse_text, AT(checkpoint), "FILE",
     "resume from here; SIGUSR1 saves here and exits with code 4", 0},
    {"checkpoint-every", parse_seconds, AT(checkpoint_seconds), "SECONDS",
     "time between checkpoints (default 600)", 0},
    {0},
};

static const option_spec SOLVING_OPTIONS[] = {
    {"seed", parse_seed, AT(seed), "N", "key of all random draws (default 0)", 0},
    {"repeat", parse_positive, AT(repeat), "N",
     "warm up, then time N solves and report their median", 0},
    {"profile", parse_flag, AT(profile), NULL, "report each phase's time, imbalance and messages",
     0},
    {0}};

static const option_spec MACHINE_OPTIONS[] = {
    {"backend", parse_choice, AT(backend), "auto|gpu|cpu",
     "auto takes the GPU if every rank has one", 0},
    {"transport", parse_choice, AT(transport), "auto|nccl|mpi",
     "between GPUs; auto takes NCCL if each rank has its own card", 0},
    {"gpu-aware", parse_choice, AT(gpu_aware), "auto|on|off",
     "give MPI device pointers, or stage through the host", 0},
    {"threads", parse_positive, AT(threads), "N",
     "CPU threads for each rank (default: its share of the cores)", 0},
    {"json", parse_flag, AT(json), NULL, "print the report as one line of JSON", 0},
    {"quiet", parse_flag, AT(quiet), NULL, "show no progress and no notes", 'q'},
    {0}};

static const field_name SHARED_NAMES[] = {{"method", "--method"},
                                          {"tolerance", "--rtol"},
                                          {"initial", "--initial"},
                                          {"omega", "--omega"},
                                          {"check_every", "--check-every"},
                                          {"block", "--block"},
                                          {"max_iterations", "--max-iter"},
                                          {"iterations", "--iterations"},
                                          {"seed", "--seed"},
                                          {"precision", "--precision"},
                                          {"rows", "--rows"},
                                          {"columns", "--columns"},
                                          {"exclude", "--exclude"},
                                          {"header", "--header"},
                                          {"strict", "--strict"},
                                          {"channel", "--channel"},
                                          {"backend", "--backend"},
                                          {"thousands", "--thousands"},
                                          {"keep_missing", "convert --missing nan"},
                                          {"io", "--io"},
                                          {"io_hints", "--io-hint"},
                                          {"gpu_aware", "--gpu-aware"},
                                          {"transport", "--transport"},
                                          {"path", "--checkpoint"},
                                          {0}};

const char *name_option(void *job, const char *field) {
    const field_name *const lists[] = {((cli_job *)job)->verb->names, SHARED_NAMES};
    for (int i = 0; i < COUNT(lists); i++)
        for (const field_name *name = lists[i]; name && name->field; name++)
            if (strcmp(name->field, field) == 0) return name->option;
    return NULL;
}

void list_option_groups(const cli_verb *verb, void *state, settings *shared,
                        option_group groups[OPTION_GROUPS]) {
    groups[0] = (option_group){"Options", verb->options, state};
    groups[1] = (option_group){"Iterations",
                               verb->takes & TAKES_ITERATIONS ? ITERATION_OPTIONS : NULL, shared};
    groups[2] =
        (option_group){"Input and output", verb->takes & TAKES_FILES ? FILE_OPTIONS : NULL, shared};
    groups[3] =
        (option_group){"Runs", verb->takes & TAKES_SOLVING ? SOLVING_OPTIONS : NULL, shared};
    groups[4] = (option_group){"Machine and report", MACHINE_OPTIONS, shared};
}
