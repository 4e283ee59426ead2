/* A report as JSON. */
#include "job/job.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { LONGEST_BRIEF_LIST = 64 };

char *anyrank_printable(const char *text) {
    char *out = text ? malloc(4 * strlen(text) + 1) : NULL, *end = out;
    if (!out) return NULL;
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), usual = uselocale(utf8);
    for (const char *last = text + strlen(text); text < last;) {
        wchar_t character;
        const size_t length = mbrtowc(&character, text, last - text, &(mbstate_t){0});
        const bool plain = length <= 4 && character <= 0x10ffff && !iswcntrl(character);
        end = plain ? mempcpy(end, text, length) : end + sprintf(end, "\\x%02x", *text & 0xff);
        text += plain ? length : 1;
    }
    *end = '\0';
    uselocale(usual);
    if (utf8) freelocale(utf8);
    return out;
}

static json_t *text_of(const char *text) {
    char *safe = anyrank_printable(text);
    json_t *string = json_string(safe);
    free(safe);
    return string;
}

static json_t *texts_of(char *const *texts, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, text_of(texts[i]));
    return list;
}

static json_t *number_of(double value) {
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "nan"
                                         : value > 0  ? "inf"
                                                      : "-inf");
}

static json_t *list_of(anyrank_type type, const void *items, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, type == ANYRANK_I64 ? json_integer(((const int64_t *)items)[i])
                                                        : number_of(((const double *)items)[i]));
    return list;
}

static json_t *mapping_of(const char *keys, const double *values, unsigned present) {
    json_t *object = json_object();
    for (int i = 0; present >> i; i++)
        if (present >> i & 1)
            json_object_set_new(object, ar_choice_text(keys, i).text, number_of(values[i]));
    return object;
}

/* The first column labels the records. */
static json_t *records_of(const char *keys, const anyrank_array *table) {
    json_t *list = json_array();
    for (int64_t i = 0; i < table->rows; i++) {
        const double *row = (const double *)table->data + i * table->shape[1];
        json_t *record = mapping_of(keys, row, (1U << table->shape[1]) - 1);
        json_object_set_new(record, ar_choice_text(keys, 0).text,
                            json_integer((json_int_t)fmin(*row, 0x1p62)));
        json_array_append_new(list, record);
    }
    return list;
}

static json_t *rows_of(const anyrank_array *array) {
    if (array->axes == 1) return list_of(array->type, array->data, array->rows);
    json_t *rows = array->axes == 2 && array->replicated ? json_array() : NULL;
    for (int64_t i = 0; rows && i < array->rows; i++)
        json_array_append_new(
            rows,
            list_of(array->type, ar_offset(array->data, i * ar_row_bytes(array)), array->shape[1]));
    return rows;
}

/* NULL for a dataset that is not listed. */
static json_t *value_of(const ar_report *r, const ar_result_field *field) {
    const void *member = ar_offset(r->answer, field->offset);
    const anyrank_array *array = member;
    const ar_numbers *numbers = member;
    switch (field->kind) {
    case ANYRANK_FLAG: return json_boolean(*(const bool *)member);
    case ANYRANK_INTEGER: return json_integer(*(const int64_t *)member);
    case ANYRANK_NUMBER: return number_of(*(const double *)member);
    case ANYRANK_TEXT:
    case ANYRANK_CHOICE: return json_string(anyrank_report_text(&r->open, field->name));
    case ANYRANK_TEXTS:
        return texts_of(r->columns, ar_count_texts(anyrank_report_columns(&r->open)));
    case ANYRANK_NUMBERS:
        return list_of(ANYRANK_F64, numbers->values, __builtin_popcount(numbers->present));
    case ANYRANK_MAPPING: return mapping_of(field->words, numbers->values, numbers->present);
    case ANYRANK_RECORDS: return records_of(field->words, array);
    default: return field->listed ? rows_of(array) : NULL;
    }
}

static void put(json_t *object, const char *key, json_t *value, bool brief) {
    if (brief && json_array_size(value) > LONGEST_BRIEF_LIST)
        json_decref(value);
    else if (value)
        json_object_set_new(object, key, value);
}

static json_t *seconds_of(const ar_report *r, bool brief) {
    json_t *seconds =
        json_pack("{sf sf}", "read", r->seconds.read, "solve", r->open.outcome.seconds);
    if (r->seconds.repeats)
        put(seconds, "repeats", list_of(ANYRANK_F64, r->seconds.repeats, r->seconds.repeat_count),
            brief);
    if (!isnan(r->seconds.total)) {
        json_object_set_new(seconds, "write", json_real(r->seconds.write));
        json_object_set_new(seconds, "total", json_real(r->seconds.total));
    }
    return seconds;
}

static json_t *phases_of(const ar_report *r) {
    json_t *list = json_array();
    for (const anyrank_phase *p = r->phases; p < r->phases + r->phase_count; p++)
        json_array_append_new(
            list,
            json_pack("{ss sb sI sf sf sf sI sI sI sI sI sI}", "phase", p->name, "solving",
                      p->solving, "calls", (json_int_t)p->calls, "seconds", p->seconds, "imbalance",
                      p->imbalance, "communication", p->communication, "collectives",
                      (json_int_t)p->collectives, "reductions", (json_int_t)p->reductions,
                      "messages", (json_int_t)p->messages, "bytes_sent", (json_int_t)p->bytes_sent,
                      "bytes_copied", (json_int_t)p->bytes_copied, "synchronisations",
                      (json_int_t)p->synchronisations));
    return list;
}

static void add_computation(json_t *report, const ar_report *r, bool brief) {
    json_t *result = json_object();
    for (const ar_result_field *field = r->verb->results->fields; field->name; field++)
        if (ar_has_result(r, field)) put(result, field->name, value_of(r, field), brief);
    const anyrank_layout *l = &r->layout;
    json_object_update_new(
        report,
        json_pack("{ss ss ss sI ss si si si ss so so}", "backend",
                  l->backend == ANYRANK_BACKEND_GPU ? "gpu" : "cpu", "precision",
                  ar_precision_name(r->open.problem.type), "transport", l->transport, "iterations",
                  (json_int_t)r->open.outcome.iterations, "digest", r->digest, "nodes", l->nodes,
                  "threads", r->placement.threads, "gpus", l->gpus, "device", r->placement.device,
                  "seconds", seconds_of(r, brief), "result", result));
    if (r->input) json_object_set_new(report, "input", text_of(r->input));
    if (r->file_count) json_object_set_new(report, "files", json_integer(r->file_count));
    if (*r->decomposition)
        json_object_set_new(report, "decomposition",
                            list_of(ANYRANK_I64, r->decomposition, r->open.problem.axes));
    if (r->has_checkpoint)
        json_object_set_new(report, "resumed_from", json_integer(r->open.outcome.resumed_from));
    if (r->phases) json_object_set_new(report, "profile", phases_of(r));
    if (r->phases)
        json_object_set_new(report, "busiest",
                            json_pack("{sI sI sI sI}", "messages", (json_int_t)r->busiest.messages,
                                      "bytes_sent", (json_int_t)r->busiest.bytes_sent,
                                      "collectives", (json_int_t)r->busiest.collectives,
                                      "peak_bytes", (json_int_t)r->busiest.peak_bytes));
}

char *ar_report_json(const ar_report *r, bool brief) {
    const anyrank_array *problem = &r->open.problem;
    json_t *report = json_pack("{si ss ss si ss so ss so}", "schema", 1, "version", ANYRANK_VERSION,
                               "command", r->verb->name, "ranks", r->layout.ranks, "stop",
                               anyrank_stop_name(r->open.outcome.stop), "shape",
                               list_of(ANYRANK_I64, problem->shape, problem->axes), "io",
                               r->layout.io, "warnings", texts_of(r->warnings, r->warning_count));
    if (ar_computes(r->verb))
        add_computation(report, r, brief);
    else
        json_object_set_new(
            report, "type",
            json_string(ar_choice_text("|f32|f64|c64|c128|i32|i64", (int)problem->type).text));
    char *text = json_dumps(report, 0);
    json_decref(report);
    return text;
}

char *anyrank_report_json(const anyrank_report *report) {
    return report ? ar_report_json((const ar_report *)report, false) : NULL;
}
