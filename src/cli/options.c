#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPTIONS = 64, FIRST_CODE = 256, HELP_COLUMN = 28 };

int read_numbers(const char *text, char separator, double *numbers, int most) {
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

const char *parse_flag(const option_spec *spec, const char *text, void *field) {
    (void)spec, (void)text;
    *(bool *)field = true;
    return NULL;
}

const char *parse_text(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    *(const char **)field = text;
    return *text ? NULL : "a value";
}

const char *parse_source(const option_spec *spec, const char *text, void *field) {
    return parse_text(spec, text, field) ? "a file" : NULL;
}

const char *parse_number(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    return read_numbers(text, ',', field, 1) ? NULL : "a finite number";
}

const char *parse_size(const option_spec *spec, const char *text, void *field) {
    return parse_number(spec, text, field) || *(double *)field <= 0 ? "a number above 0" : NULL;
}

const char *parse_count(const option_spec *spec, const char *text, void *field) {
    double number;
    if (parse_number(spec, text, &number) || number < 0 || number > 0x1p62 ||
        number != floor(number))
        return "a whole number, 0 or more";
    *(int64_t *)field = (int64_t)number;
    return NULL;
}

const char *parse_positive(const option_spec *spec, const char *text, void *field) {
    return parse_count(spec, text, field) || *(int64_t *)field < 1 ? "a whole number, at least 1"
                                                                   : NULL;
}

const char *parse_seed(const option_spec *spec, const char *text, void *field) {
    char *end;
    errno = 0;
    *(uint64_t *)field = strtoull(text, &end, 10);
    return *text && !*end && !errno ? NULL : parse_count(spec, text, field);
}

const char *parse_choice(const option_spec *spec, const char *text, void *field) {
    const char *choice = spec->value;
    for (int number = 0; *choice; number++) {
        const size_t length = strcspn(choice, "|");
        *(int *)field = number;
        if (length == strlen(text) && strncmp(choice, text, length) == 0) return NULL;
        choice += length + (choice[length] == '|');
    }
    return spec->value;
}

const char *parse_switch(const option_spec *spec, const char *text, void *field) {
    const char *wanted = parse_choice(spec, text, field);
    ++*(int *)field;
    return wanted;
}

typedef struct {
    struct option longs[MOST_OPTIONS + 2];
    char letters[2 * MOST_OPTIONS];
    const option_spec *specs[MOST_OPTIONS];
    void *fields[MOST_OPTIONS];
    int count;
} getopt_tables;

static void gather(const option_group *groups, int group_count, getopt_tables *t) {
    char *letter = stpcpy(t->letters, "-:h");
    for (const option_group *group = groups; group < groups + group_count; group++) {
        for (const option_spec *spec = group->options; spec && spec->name; spec++, t->count++) {
            t->specs[t->count] = spec;
            t->fields[t->count] = (char *)group->values + spec->offset;
            t->longs[t->count] =
                (struct option){spec->name, spec->value != NULL, NULL, FIRST_CODE + t->count};
            if (spec->letter) *letter++ = spec->letter;
            if (spec->letter && spec->value) *letter++ = ':';
        }
    }
    t->longs[t->count] = (struct option){"help", no_argument, NULL, 'h'};
}

/* getopt takes any unique prefix, which the next new option could make ambiguous. */
static bool is_abbreviated(const char *word, const option_spec *spec) {
    return strncmp(word, "--", 2) == 0 && strcspn(word + 2, "=") != strlen(spec->name);
}

bool parse_arguments(int argc, char **argv, const option_group *groups, int group_count,
                     parsed_arguments *parsed) {
    getopt_tables t = {0};
    gather(groups, group_count, &t);
    *parsed =
        (parsed_arguments){.operands = calloc(argc + 1, sizeof(char *)), .error = "out of memory"};
    if (!parsed->operands) return false;
    optind = 0;
    for (int word = 1, code; (code = getopt_long(argc, argv, t.letters, t.longs, NULL)) != -1;
         word = optind) {
        if (code == 1) parsed->operands[parsed->operand_count++] = optarg;
        if (code == 'h') parsed->help = true;
        if (code == 1 || code == 'h') continue;
        int index = 0;
        while (index < t.count && code != FIRST_CODE + index && code != t.specs[index]->letter)
            index++;
        if (index == t.count || is_abbreviated(argv[word], t.specs[index])) {
            snprintf(parsed->error, sizeof parsed->error,
                     code == ':' ? "%s needs a value" : "unknown option '%s'", argv[word]);
            return false;
        }
        const option_spec *spec = t.specs[index];
        const char *wanted = spec->parse(spec, optarg, t.fields[index]);
        if (!wanted) continue;
        snprintf(parsed->error, sizeof parsed->error, "%s%s needs %s, not '%s'",
                 code < FIRST_CODE ? "-" : "--",
                 code < FIRST_CODE ? (char[]){spec->letter, '\0'} : spec->name, wanted, optarg);
        return false;
    }
    while (optind < argc)
        parsed->operands[parsed->operand_count++] = argv[optind++];
    return true;
}

void print_options(const option_group *group) {
    if (!group->options) return;
    printf("\n%s:\n", group->title);
    for (const option_spec *spec = group->options; spec->name; spec++) {
        int used = spec->letter ? printf("  -%c, ", spec->letter) : printf("  ");
        used +=
            printf("--%s%s%s", spec->name, spec->value ? " " : "", spec->value ? spec->value : "");
        if (used + 2 > HELP_COLUMN) putchar('\n'), used = 0;
        printf("%*s%s\n", HELP_COLUMN - used, "", spec->help);
    }
}
