/* A report's values and its arrays. */
#include "job/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

ar_report *ar_new_report(const ar_verb *verb) {
    ar_report *r = calloc(1, sizeof *r + verb->answer_bytes);
    if (!r) return NULL;
    r->verb = verb;
    r->open.result = r->answer = r + 1;
    *(size_t *)r->answer = verb->results->size;
    r->seconds.write = r->seconds.total = NAN;
    return r;
}

void ar_set_work(ar_report *r, const anyrank_array *problem, double work, const char *unit) {
    r->open.problem = (anyrank_array){problem->type, .axes = problem->axes};
    memcpy(r->open.problem.shape, problem->shape, sizeof problem->shape);
    r->open.work = work, r->open.work_unit = unit;
}

void ar_add_warning(ar_report *r, const char *text) {
    char **grown = realloc(r->warnings, (r->warning_count + 1) * sizeof *grown);
    if (!grown) return;
    r->warnings = grown;
    r->warning_count += (grown[r->warning_count] = strdup(text)) != NULL;
}

void ar_set_columns(ar_report *r, ar_device *device, const char *const *names, int64_t count) {
    r->columns = ar_detach(device, ar_copy_texts(device, names, count));
}

static anyrank_array *array_at(const ar_report *r, const ar_result_field *field) {
    return ar_offset(r->answer, field->offset);
}

/* A block of host memory changes hands as it is. */
static void *to_host(ar_device *device, const anyrank_array *of, const void *items, int64_t bytes) {
    void *block = ar_detach(device, items);
    if (block || !items) return block;
    block = ar_allocate(device, AR_HOST, bytes, 1);
    if (block && of->memory == ANYRANK_HOST) memcpy(block, items, bytes);
    if (block && of->memory != ANYRANK_HOST) ar_fetch(device, block, items, bytes);
    return ar_detach(device, block);
}

/* A verb may have put it there already. */
static bool move_to_caller(ar_device *device, anyrank_array *array) {
    if (!ar_is_pooled(device, array->data)) return true;
    const int64_t items = ar_local_items(device, array);
    void *data = array->row_starts ? NULL : ar_allocate_for_caller(device, array->type, items);
    if (!data) return false;
    ar_copy(device, data, array->data, items * ar_type_bytes(array->type));
    array->data = data;
    return true;
}

void ar_adopt_arrays(ar_report *r, ar_device *device) {
    r->owns_arrays = true;
    for (const ar_result_field *field = r->verb->results->fields; field->name; field++) {
        anyrank_array *a = array_at(r, field);
        if (!ar_holds_array(field) || !ar_present(a)) continue;
        if (a->memory == ANYRANK_DEVICE && (!device->pool.allocate || move_to_caller(device, a)))
            continue;
        const int64_t items = ar_local_items(device, a);
        a->data = to_host(device, a, a->data, items * ar_type_bytes(a->type));
        a->row_starts = to_host(device, a, a->row_starts, (a->rows + 1) * 8);
        a->columns = to_host(device, a, a->columns, items * 8);
        a->memory = ANYRANK_HOST;
    }
}

void anyrank_report_free(anyrank_report *report) {
    ar_report *r = (ar_report *)report;
    if (!r) return;
    for (const ar_result_field *field = r->verb->results->fields; field->name; field++) {
        const anyrank_array *a = array_at(r, field);
        if (r->owns_arrays && ar_holds_array(field) && a->memory == ANYRANK_HOST)
            free(a->data), free(a->row_starts), free(a->columns);
    }
    for (int i = 0; i < r->warning_count; i++)
        free(r->warnings[i]);
    free(r->warnings), free(r->columns), free(r->input);
    free(r->seconds.repeats), free(r->phases), free(r);
}

bool ar_has_result(const ar_report *r, const ar_result_field *field) {
    const void *member = ar_offset(r->answer, field->offset);
    if (field->hidden) return false;
    switch (field->kind) {
    case ANYRANK_ARRAY: return ar_present(member);
    case ANYRANK_RECORDS: return ((const anyrank_array *)member)->rows;
    case ANYRANK_TEXTS: return r->columns;
    case ANYRANK_NUMBERS:
    case ANYRANK_MAPPING: return ((const ar_numbers *)member)->present;
    case ANYRANK_NUMBER: return !field->optional || !isnan(*(const double *)member);
    case ANYRANK_INTEGER: return !field->optional || *(const int64_t *)member;
    default: return true;
    }
}

static const ar_result_field *find(const ar_report *r, const char *name) {
    for (const ar_result_field *field = r->verb->results->fields; field->name; field++)
        if (strcmp(field->name, name) == 0 && ar_has_result(r, field)) return field;
    return NULL;
}

double anyrank_report_number(const anyrank_report *report, const char *name) {
    const ar_report *r = (const ar_report *)report;
    if (!r || !name) return NAN;
    if (strcmp(name, "iterations") == 0) return (double)report->outcome.iterations;
    const ar_result_field *field = find(r, name);
    const void *member = field ? ar_offset(r->answer, field->offset) : NULL;
    return !field                           ? NAN
           : field->kind == ANYRANK_NUMBER  ? *(const double *)member
           : field->kind == ANYRANK_INTEGER ? (double)*(const int64_t *)member
           : field->kind == ANYRANK_FLAG    ? (double)*(const bool *)member
                                            : NAN;
}

const char *anyrank_report_text(const anyrank_report *report, const char *name) {
    const ar_report *r = (const ar_report *)report;
    if (!r || !name) return NULL;
    if (strcmp(name, "stop") == 0) return anyrank_stop_name(report->outcome.stop);
    if (strcmp(name, "digest") == 0) return r->digest;
    const ar_result_field *field = find(r, name);
    const void *member = field ? ar_offset(r->answer, field->offset) : NULL;
    if (!field || field->kind != ANYRANK_CHOICE)
        return field && field->kind == ANYRANK_TEXT ? *(const char *const *)member : NULL;
    return memcpy((char *)r->choices[field - r->verb->results->fields],
                  ar_choice_text(field->words, *(const int *)member).text, sizeof *r->choices);
}

const char *anyrank_report_warning(const anyrank_report *report, int number) {
    const ar_report *r = (const ar_report *)report;
    return r && number >= 0 && number < r->warning_count ? r->warnings[number] : NULL;
}

const char *const *anyrank_report_columns(const anyrank_report *report) {
    return report ? (const char *const *)((const ar_report *)report)->columns : NULL;
}

/* The report keeps what its JSON lists, so that is copied. */
bool anyrank_report_take(anyrank_report *report, const char *name, anyrank_array *array) {
    const ar_report *r = (const ar_report *)report;
    const ar_result_field *field = r && name && array ? find(r, name) : NULL;
    if (!field || field->kind != ANYRANK_ARRAY) return false;
    *array = *array_at(r, field);
    if (!field->listed || (array->axes > 1 && !array->replicated)) {
        *array_at(r, field) = (anyrank_array){0};
        return true;
    }
    const int64_t bytes = array->rows * ar_row_bytes(array);
    void *copy = malloc(bytes + 1);
    array->data = copy ? memcpy(copy, array->data, bytes) : NULL;
    return copy;
}
