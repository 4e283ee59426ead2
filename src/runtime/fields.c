/* The sorts of value that most options have. */
#include "runtime/fields.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ar_read_numbers(const char *text, char separator, double *numbers, int most) {
    for (int count = 0; count < most; count++) {
        char item[64], *end;
        const size_t length = strchrnul(text, separator) - text;
        snprintf(item, sizeof item, "%.*s", (int)length, text);
        numbers[count] = strtod(item, &end);
        if (length == 0 || end != item + length || !isfinite(numbers[count])) return 0;
        if (!text[length]) return count + 1;
        text += length + 1;
    }
    return 0;
}

bool ar_is_whole(double number, double least) {
    return number >= least && number <= 0x1p62 && number == floor(number);
}

ar_text ar_choice_text(const char *choices, int number) {
    for (; number != 0 && *choices; choices++)
        number -= *choices == '|';
    ar_text word = {""};
    memcpy(word.text, choices, strcspn(choices, "|"));
    return word;
}

int ar_find_choice(const char *choices, const char *word) {
    for (int number = 0; *ar_choice_text(choices, number).text; number++)
        if (strcmp(ar_choice_text(choices, number).text, word) == 0) return number;
    return -1;
}

void ar_set_source(const ar_field *field, void *options, const char *source) {
    const anyrank_array **member = ar_member(field, options);
    *ar_input_of(*member)->sources = source;
    ar_input_of(*member)->source_count = source != NULL;
    if (!source) *member = NULL;
}

static const char *parse_flag(const ar_field *field, const char *text, void *options) {
    (void)text;
    *(bool *)ar_member(field, options) = true;
    return NULL;
}

static const char *parse_text(const ar_field *field, const char *text, void *options) {
    *(const char **)ar_member(field, options) = text;
    return *text ? NULL : "a value";
}

/* The job has noted the name. */
static const char *parse_source(const ar_field *field, const char *text, void *options) {
    (void)options;
    return *text || field->is_main ? NULL : "a file";
}

static const char *parse_number(const ar_field *field, const char *text, void *options) {
    return ar_read_numbers(text, ',', ar_member(field, options), 1) ? NULL : "a finite number";
}

static const char *parse_not_negative(const ar_field *field, const char *text, void *options) {
    return parse_number(field, text, options) || *(double *)ar_member(field, options) < 0
               ? "a number, 0 or more"
               : NULL;
}

static const char *parse_positive(const ar_field *field, const char *text, void *options) {
    return parse_number(field, text, options) || *(double *)ar_member(field, options) <= 0
               ? "a number above 0"
               : NULL;
}

/* It may be written like 5e7. */
static bool read_whole(const char *text, double least, int64_t *whole) {
    double number;
    if (!ar_read_numbers(text, ',', &number, 1) || !ar_is_whole(number, least)) return false;
    *whole = (int64_t)number;
    return true;
}

static const char *parse_whole(const ar_field *field, const char *text, void *options) {
    return read_whole(text, 0, ar_member(field, options)) ? NULL : "a whole number, 0 or more";
}

static const char *parse_positive_whole(const ar_field *field, const char *text, void *options) {
    return read_whole(text, 1, ar_member(field, options)) ? NULL : "a whole number, at least 1";
}

static const char *parse_seed(const ar_field *field, const char *text, void *options) {
    char *end;
    errno = 0;
    *(uint64_t *)ar_member(field, options) = strtoull(text, &end, 10);
    return *text && !*end && !errno ? NULL : parse_whole(field, text, options);
}

static int first_choice(const ar_field *field) {
    return field->syntax == &AR_SWITCH;
}

static const char *parse_choice(const ar_field *field, const char *text, void *options) {
    const int number = ar_find_choice(field->form, text);
    *(int *)ar_member(field, options) = first_choice(field) + number;
    return number < 0 ? field->form : NULL;
}

/* In a struct, 0 asks for the default. */
static bool check_sign(ar_device *device, const ar_field *field, const void *options) {
    const void *member = ar_member(field, options);
    const double value = field->syntax->kind == ANYRANK_INTEGER ? (double)*(const int64_t *)member
                                                                : *(const double *)member;
    return value >= 0 ||
           ar_refuse(device, "%s must be 0 or more, not %g", ar_name(device, field->member), value);
}

static bool check_choice(ar_device *device, const ar_field *field, const void *options) {
    const int value = *(const int *)ar_member(field, options);
    return value == 0 ||
           (value > 0 && *ar_choice_text(field->form, value - first_choice(field)).text) ||
           ar_refuse(device, "%s has the unknown value %d", ar_name(device, field->member), value);
}

const ar_syntax AR_FLAG = {ANYRANK_FLAG, .parse = parse_flag},
                AR_TEXT = {ANYRANK_TEXT, .parse = parse_text},
                AR_TEXT_LIST = {ANYRANK_TEXTS, .parse = parse_text, .separator = ','},
                AR_PATH = {ANYRANK_PATH, .parse = parse_text},
                AR_WHOLE = {ANYRANK_INTEGER, parse_whole, .check = check_sign},
                AR_POSITIVE_WHOLE = {ANYRANK_INTEGER, parse_positive_whole, .check = check_sign},
                AR_SEED = {ANYRANK_INTEGER, .parse = parse_seed},
                AR_NUMBER = {ANYRANK_NUMBER, .parse = parse_number},
                AR_NOT_NEGATIVE = {ANYRANK_NUMBER, parse_not_negative, .check = check_sign},
                AR_POSITIVE = {ANYRANK_NUMBER, parse_positive, .check = check_sign},
                AR_CHOICE = {ANYRANK_CHOICE, parse_choice, .check = check_choice},
                AR_SWITCH = {ANYRANK_CHOICE, parse_choice, .check = check_choice},
                AR_SOURCE = {ANYRANK_ARRAY, .parse = parse_source};
