/* The list of verbs, and the help made from it and from the library's descriptions. */
#include "command.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 28 };

const cli_verb *const VERBS[] = {
    &(const cli_verb){
        "kmeans",
        "  mpirun -n 4 anyrank kmeans points.h5:/x -k 100 -o clusters.h5\n"
        "  anyrank kmeans table.csv --id id -k 2:10 --standardize --labels-out labels.csv\n"
        "  anyrank kmeans 'part-*.npy' -k 4096 --metric cosine --memory-limit 8G -o clusters.h5\n"
        "  anyrank kmeans new.csv --exclude id --model clusters.h5 --distances -o labels.h5\n",
        .summarise = summarise_kmeans},
    &(const cli_verb){
        "poisson",
        "  mpirun -n 4 anyrank poisson --grid 4097x4097 --left 1.1 --right 2.1 -o u.vtkhdf\n"
        "  anyrank poisson --fixed electrodes.npy --coefficient permittivity.npy --gradient -o "
        "field.h5\n"
        "  anyrank poisson --coefficient scan.tiff --phases 0=1,else=0 "
        "--effective all\n"
        "  anyrank poisson --grid 101 --left flux:400 --right robin:10,20 --coefficient 400\n",
        .summarise = summarise_poisson},
    &(const cli_verb){"solve",
                      "  mpirun -n 4 anyrank solve A.mtx --rhs b.npy -o x.h5\n"
                      "  anyrank solve gen:laplace,grid=64x64x64 --precond amg --rtol 1e-10\n",
                      .summarise = summarise_solve},
    &(const cli_verb){"norm",
                      "  mpirun -n 4 anyrank norm run1.h5 --minus run2.h5\n"
                      "  anyrank norm matrix.mtx --spectral --json\n",
                      .summarise = summarise_norm},
    &(const cli_verb){
        "sfft",
        "  mpirun -n 4 anyrank sfft signal.h5 -k 50 -o spectrum.h5\n"
        "  anyrank sfft recording.wav -k 10 --peaks --min-separation 5\n"
        "  anyrank sfft mains.wav -k 1 --peaks --frame 4000 --hop 400 -o track.h5\n"
        "  anyrank sfft log.csv -k 3 --peaks --time-column time --missing interpolate --detrend\n",
        .summarise = summarise_sfft},
    &(const cli_verb){"convert",
                      "  anyrank convert table.csv -o table.h5\n"
                      "  anyrank convert clusters.h5:/labels -o labels.csv\n"
                      "  mpirun -n 4 anyrank convert gen:tones,n=1e7,k=50 -o signal.h5\n",
                      .summarise = NULL},
    &info_verb,
    &bench_verb,
    NULL};

const cli_verb *find_verb(const char *name) {
    for (int i = 0; VERBS[i]; i++)
        if (strcmp(VERBS[i]->name, name) == 0) return VERBS[i];
    return NULL;
}

const char ABOUT_RANKS[] = "Each rank drives one GPU, or CPU threads where there is none.";
const char ABOUT_INPUTS[] =
    "An input is FILE, FILE:NAME, or a generator such as gen:blobs,n=1e6,d=8,k=10.\n"
    "Several files, a quoted pattern such as 'part-*.npy', or @LIST are joined by rows.";
const char ABOUT_EXITS[] =
    "0 done, 1 the machine failed, 2 bad usage or input, 3 tolerance not met,\n"
    "4 interrupted, with a checkpoint written.";

static void add_option(cli_usage *usage, anyrank_description description, bool of_command) {
    if (!description.help) return;
    struct cli_option *option = &usage->options[usage->option_count++];
    *option = (struct cli_option){description, .of_command = of_command};
    for (int i = 0; description.name[i]; i++)
        option->name[i] = (char)(description.name[i] == '_' ? '-' : description.name[i]);
}

void describe_usage(const cli_verb *verb, cli_usage *usage) {
    static const anyrank_description of_printing[] = {
        {"json", .help = "print the report as one line of JSON"},
        {"quiet", .help = "show no progress and no notes", .letter = 'q'}};
    *usage = (cli_usage){.purpose = verb->purpose};
    snprintf(usage->operand, sizeof usage->operand, "%s", verb->operand ? verb->operand : "");
    anyrank_description d;
    for (int i = 0; anyrank_describe_verb(i, &d); i++)
        if (strcmp(d.name, verb->name) == 0) usage->purpose = d.help, usage->main_input = d.form;
    for (int i = 0; usage->main_input && usage->main_input[i]; i++)
        usage->operand[i] = (char)toupper(usage->main_input[i]);

    for (const anyrank_description *own = verb->options; own && own->name; own++)
        add_option(usage, *own, true);
    for (int i = 0; anyrank_describe_option(verb->run ? NULL : verb->name, i, &d); i++)
        add_option(usage, d, false);
    const char *last_heading = d.heading;
    for (int i = 0; i < COUNT(of_printing); i++) {
        d = of_printing[i], d.heading = last_heading;
        add_option(usage, d, true);
    }
}

void print_overview(void) {
    printf("Usage: [mpirun -n RANKS] anyrank VERB [INPUT] [OPTIONS]\n\n%s\n\nVerbs:\n",
           ABOUT_RANKS);
    for (int i = 0; VERBS[i]; i++) {
        cli_usage usage;
        describe_usage(VERBS[i], &usage);
        printf("  %-9s%s\n", VERBS[i]->name, usage.purpose);
    }
    printf("\nExamples:\n");
    for (int i = 0; VERBS[i]; i++)
        if (VERBS[i]->summarise)
            printf("%.*s\n", (int)strcspn(VERBS[i]->examples, "\n"), VERBS[i]->examples);
    printf("\n%s\nanyrank VERB --help lists a verb's options; anyrank-plot FILE draws a "
           "result.\n\nExit codes: %s\n",
           ABOUT_INPUTS, ABOUT_EXITS);
}

void print_help(const cli_verb *verb, const cli_usage *usage) {
    printf("Usage: anyrank %s%s%s [OPTIONS]\n\n%s.\n", verb->name, *usage->operand ? " " : "",
           usage->operand, usage->purpose);
    for (int i = 0; i < usage->option_count; i++) {
        const anyrank_description *d = &usage->options[i].description;
        if (i == 0 || d->heading != usage->options[i - 1].description.heading)
            printf("\n%s:\n", d->heading ? d->heading : "Options");
        int used = d->letter ? printf("  -%c, ", d->letter) : printf("  ");
        used +=
            printf("--%s%s%s", usage->options[i].name, d->form ? " " : "", d->form ? d->form : "");
        if (used + 2 > HELP_COLUMN) putchar('\n'), used = 0;
        printf("%*s%s\n", HELP_COLUMN - used, "", d->help);
    }
    printf("\nExamples:\n%s", verb->examples);
}
