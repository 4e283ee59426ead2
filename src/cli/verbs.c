/* The list of verbs, and the help made from it. */
#include "job.h"

#include <stdio.h>
#include <string.h>

const cli_verb *const VERBS[] = {&kmeans_verb,  &poisson_verb, &solve_verb, &norm_verb, &sfft_verb,
                                 &convert_verb, &info_verb,    &bench_verb, NULL};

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

void print_overview(void) {
    printf("Usage: [mpirun -n RANKS] anyrank VERB [INPUT] [OPTIONS]\n\n%s\n\nVerbs:\n",
           ABOUT_RANKS);
    for (int i = 0; VERBS[i]; i++)
        printf("  %-9s%s\n", VERBS[i]->name, VERBS[i]->purpose);
    printf("\nExamples:\n");
    for (int i = 0; VERBS[i]; i++)
        if (VERBS[i]->solve)
            printf("%.*s\n", (int)strcspn(VERBS[i]->examples, "\n"), VERBS[i]->examples);
    printf("\n%s\nanyrank VERB --help lists a verb's options; anyrank-plot FILE draws a "
           "result.\n\nExit codes: %s\n",
           ABOUT_INPUTS, ABOUT_EXITS);
}

void print_verb_help(const cli_verb *verb, const option_group *groups, int group_count) {
    printf("Usage: anyrank %s%s%s [OPTIONS]\n\n%s.\n", verb->name, verb->operand ? " " : "",
           verb->operand ? verb->operand : "", verb->purpose);
    for (int i = 0; i < group_count; i++)
        print_options(&groups[i]);
    printf("\nExamples:\n%s", verb->examples);
}

static void dispatch(cli_job *job) {
    const char *word = job->argc > 0 ? job->argv[0] : "";
    const bool help = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
    if (help && job->argc > 1 && find_verb(job->argv[1])) {
        job->argv[0] = job->argv[1];
        job->argv[1] = "--help";
        run_job(job, false);
    } else if (help) {
        if (job->rank == 0) print_overview();
    } else if (!strcmp(word, "--version")) {
        if (job->rank == 0) printf("anyrank %s\n", anyrank_version());
    } else if (find_verb(word)) {
        run_job(job, false);
    } else if (job->argc == 0) {
        refuse(job, "name a verb; anyrank --help lists them");
    } else {
        refuse(job, "'%s' is not a verb; anyrank --help lists them", word);
    }
}

int run_command(MPI_Comm comm, int argc, char **argv) {
    cli_job job = {.argc = argc, .argv = argv, .comm = comm};
    find_rank(&job);
    dispatch(&job);
    json_decref(job.report);
    return job.status;
}
