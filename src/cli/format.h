/* Numbers and shapes as JSON, and as short texts for people. */
#ifndef ANYRANK_CLI_FORMAT_H
#define ANYRANK_CLI_FORMAT_H

#include <anyrank.h>
#include <jansson.h>

/* A string where the number is not finite. */
json_t *json_number(double);
/* Prints "anyrank: LABEL: TEXT" on standard error, with the text made printable. */
void print_message(const char *label, const char *text);
void print_json(const json_t *);
/* 0 and "" where the key is absent. */
double number_at(const json_t *object, const char *key);
const char *text_at(const json_t *object, const char *key);

typedef struct {
    char text[96];
} short_text;

typedef struct {
    char text[4096];
} long_text;

/* Made printable. */
long_text path_text(const char *);

/* As in 1.25 G, for a unit to follow. */
short_text with_prefix(double value);
short_text duration_text(double seconds);
short_text shape_text(const anyrank_array *);

#endif
