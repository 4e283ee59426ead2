/* The list of verbs. */
#include "job/job.h"

#include <string.h>

extern const ar_verb AR_KMEANS_VERB, AR_POISSON_VERB, AR_SOLVE_VERB, AR_NORM_VERB, AR_SFFT_VERB;

static const ar_verb *const VERBS[] = {&AR_KMEANS_VERB, &AR_POISSON_VERB, &AR_SOLVE_VERB,
                                       &AR_NORM_VERB,   &AR_SFFT_VERB,    &AR_CONVERT_VERB};

static const ar_verb *find(const char *name) {
    for (int i = 0; name && i < AR_COUNT(VERBS); i++)
        if (strcmp(VERBS[i]->name, name) == 0) return VERBS[i];
    return NULL;
}

anyrank_job *anyrank_job_create(const char *verb, const anyrank_job_options *options) {
    return !verb || find(verb) ? ar_new_job(find(verb), options) : NULL;
}

bool anyrank_describe_verb(int number, anyrank_description *description) {
    if (!AR_HAS_ROW(VERBS, number) || !description) return false;
    *description = (anyrank_description){VERBS[number]->name, .help = VERBS[number]->purpose};
    for (const ar_field *field = VERBS[number]->options->fields; ar_is_row(field); field++)
        if (field->is_main) description->form = field->option;
    return true;
}

bool anyrank_describe_option(const char *verb, int number, anyrank_description *description) {
    return (!verb || find(verb)) && description &&
           ar_describe_option(find(verb), number, description);
}

bool anyrank_describe_result(const char *verb, int number, anyrank_description *description) {
    if (!find(verb) || !description) return false;
    for (const ar_result_field *field = find(verb)->results->fields; field->name; field++) {
        if (field->hidden || number-- != 0) continue;
        *description = (anyrank_description){field->name, field->words, .kind = field->kind,
                                             .optional = field->optional};
        return true;
    }
    return false;
}
