/* Option tables: the one description behind parsing and help. */
#ifndef ANYRANK_CLI_OPTIONS_H
#define ANYRANK_CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef struct option_spec option_spec;

/* Stores the value at `field` and returns NULL, or returns what the value should have been. */
typedef const char *option_parser(const option_spec *, const char *text, void *field);

struct option_spec {
    const char *name; /* NULL ends a table */
    option_parser *parse;
    size_t offset;
    const char *value; /* its placeholder, or the choices as a|b|c; NULL for a flag */
    const char *help;
    char letter;
};

option_parser parse_flag;     /* bool */
option_parser parse_text;     /* const char * */
option_parser parse_source;   /* const char *: names an input */
option_parser parse_count;    /* int64_t, from 0; also written like 5e7 */
option_parser parse_positive; /* int64_t, from 1 */
option_parser parse_seed;     /* uint64_t */
option_parser parse_number;   /* double, finite */
option_parser parse_size;     /* double, above 0 */
option_parser parse_choice;   /* an enum, numbered as in `value` */
option_parser parse_switch;   /* the same, but numbered from 1, as 0 means not given */

/* Reads up to `most` numbers joined by `separator`. Returns how many, or 0 if that is not all. */
int read_numbers(const char *text, char separator, double *numbers, int most);

/* A table, and the struct that its offsets refer to. */
typedef struct {
    const char *title;
    const option_spec *options;
    void *values;
} option_group;

typedef struct {
    const char **operands; /* up to a NULL; free the list */
    int operand_count;
    bool help;
    char error[512];
} parsed_arguments;

/* False, with `error` set, for an unknown option or a bad value. */
bool parse_arguments(int argc, char **argv, const option_group *, int group_count,
                     parsed_arguments *);
void print_options(const option_group *);

#endif
