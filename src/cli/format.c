#include "format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

long_text path_text(const char *path) {
    char *safe = anyrank_printable(path);
    long_text out;
    snprintf(out.text, sizeof out.text, "%s", safe ? safe : "");
    free(safe);
    return out;
}

void print_message(const char *label, const char *text) {
    char *safe = anyrank_printable(text);
    fprintf(stderr, "anyrank: %s: %s\n", label, safe ? safe : "out of host memory");
    free(safe);
}

json_t *json_number(double value) {
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "nan"
                                         : value > 0  ? "inf"
                                                      : "-inf");
}

void print_json(const json_t *value) {
    json_dumpf(value, stdout, 0);
    putchar('\n');
}

short_text with_prefix(double value) {
    int step = 0;
    for (; value >= 999.5 && step < 6; step++)
        value /= 1000;
    short_text out;
    snprintf(out.text, sizeof out.text, "%.3g %.*s", value, step > 0, &" kMGTPE"[step]);
    return out;
}

short_text duration_text(double seconds) {
    short_text out;
    if (seconds < 0.9995)
        snprintf(out.text, sizeof out.text, "%.3g ms", 1000 * seconds);
    else
        snprintf(out.text, sizeof out.text, "%.*f s", seconds < 10 ? 2 : seconds < 100, seconds);
    return out;
}

short_text shape_text(const anyrank_array *array) {
    short_text out = {""};
    for (int axis = 0; axis < array->axes; axis++)
        snprintf(out.text + strlen(out.text), sizeof out.text - strlen(out.text), "%s%" PRId64,
                 axis ? " x " : "", array->shape[axis]);
    return out;
}

double number_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_string(value) ? strtod(json_string_value(value), NULL)
                                 : json_number_value(value);
}

const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
