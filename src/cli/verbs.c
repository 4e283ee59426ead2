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

void print_overview(void) {
    printf("Usage: [mpirun -n RANKS] anyrank VERB [INPUT] [OPTIONS]\n\n"
           "Each rank drives one GPU, or CPU threads where there is none.\n\nVerbs:\n");
    for (int i = 0; VERBS[i]; i++)
        printf("  %-9s%s\n", VERBS[i]->name, VERBS[i]->purpose);
    printf("\nExamples:\n");
    for (int i = 0; VERBS[i]; i++)
        if (VERBS[i]->solve)
            printf("%.*s\n", (int)strcspn(VERBS[i]->examples, "\n"), VERBS[i]->examples);
    printf("\nAn input is FILE, FILE:DATASET, or a generator such as gen:blobs,n=1e6,d=8,k=10.\n"
           "anyrank VERB --help lists a verb's options; anyrank --version gives the version.\n\n"
           "Exit codes: 0 done, 1 the machine failed, 2 bad usage or input, 3 tolerance not met,\n"
           "4 interrupted, with a checkpoint written.\n");
}

void print_verb_help(const cli_verb *verb, const option_group *groups, int group_count) {
    printf("Usage: anyrank %s%s%s [OPTIONS]\n\n%s.\n", verb->name, verb->operand ? " " : "",
           verb->operand ? verb->operand : "", verb->purpose);
    for (int i = 0; i < group_count; i++)
        print_options(&groups[i]);
    printf("\nExamples:\n%s", verb->examples);
}
