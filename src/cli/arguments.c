/* A verb's arguments, by getopt. */
#include "command.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CODE = 256, OPERAND = 1 };

const char *option_value(const cli_run *run, const char *name) {
    for (int i = 0; i < run->usage.option_count; i++)
        if (strcmp(run->usage.options[i].name, name) == 0) return run->values[i];
    return NULL;
}

typedef struct {
    struct option longs[MOST_OPTIONS + 2];
    char letters[2 * MOST_OPTIONS];
} getopt_tables;

static void make_tables(const cli_usage *usage, getopt_tables *t) {
    char *letter = stpcpy(t->letters, "-:h");
    for (int i = 0; i < usage->option_count; i++) {
        const anyrank_description *d = &usage->options[i].description;
        t->longs[i] =
            (struct option){usage->options[i].name, d->form != NULL, NULL, FIRST_CODE + i};
        if (d->letter) *letter++ = d->letter;
        if (d->letter && d->form) *letter++ = ':';
    }
    t->longs[usage->option_count] = (struct option){"help", no_argument, NULL, 'h'};
}

static bool complain(cli_run *run, const char *format, const char *word) {
    char message[1400];
    snprintf(message, sizeof message, format, word);
    return refuse(run, "%s; see anyrank %s --help", message, run->verb->name);
}

static bool set(cli_run *run, const char *option, const char *text) {
    return !anyrank_job_set(run->job, option, text) ||
           complain(run, "%s", anyrank_job_message(run->job));
}

/* A job's main input may be several files. */
static bool take_operand(cli_run *run, const char *word) {
    const bool is_first = !run->operand;
    if (is_first) run->operand = word;
    if (run->usage.main_input) return set(run, run->usage.main_input, word);
    return (is_first && *run->usage.operand) ||
           refuse(run, "%s did not expect '%s'", run->verb->name, word);
}

/* getopt takes any unique prefix, which the next new option could make ambiguous. */
static bool take_option(cli_run *run, int code, const char *word) {
    for (int i = 0; i < run->usage.option_count; i++) {
        const struct cli_option *o = &run->usage.options[i];
        if (code != o->description.letter &&
            (code != FIRST_CODE + i || strcspn(word + 2, "=") != strlen(o->name)))
            continue;
        run->values[i] = optarg ? optarg : "";
        return o->of_command || set(run, o->description.name, optarg);
    }
    return complain(run, code == ':' ? "%s needs a value" : "unknown option '%s'", word);
}

/* Quoted so that a shell would run it again. */
static bool record_command_line(cli_run *run) {
    char *line = NULL;
    size_t length;
    FILE *text = open_memstream(&line, &length);
    if (!text) return set(run, "command_line", "anyrank");
    fputs("anyrank", text);
    for (int i = 0; i < run->argc; i++) {
        bool plain = *run->argv[i];
        for (const char *c = run->argv[i]; *c; c++)
            plain &= isalnum((unsigned char)*c) || strchr("%+,-./:=@_", *c);
        fputs(plain ? " " : " '", text);
        for (const char *c = run->argv[i]; *c; c++)
            *c == '\'' ? fputs("'\\''", text) : fputc(*c, text);
        fputs(plain ? "" : "'", text);
    }
    fclose(text);
    const bool taken = set(run, "command_line", line);
    free(line);
    return taken;
}

bool parse_arguments(cli_run *run) {
    getopt_tables t = {0};
    make_tables(&run->usage, &t);
    optind = 0;
    for (int word = 1, code;
         (code = getopt_long(run->argc, run->argv, t.letters, t.longs, NULL)) != -1;
         word = optind) {
        if (code == 'h' && run->rank == 0) print_help(run->verb, &run->usage);
        if (code == 'h' || !(code == OPERAND ? take_operand(run, optarg)
                                             : take_option(run, code, run->argv[word])))
            return false;
    }
    while (optind < run->argc)
        if (!take_operand(run, run->argv[optind++])) return false;
    if (run->usage.main_input && !run->operand)
        return refuse(run, "%s needs %s; see anyrank %s --help", run->verb->name,
                      run->usage.operand, run->verb->name);
    return record_command_line(run);
}
