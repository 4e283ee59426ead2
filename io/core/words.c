#include "io/core/words.h"

#include "base/texts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double ar_parse_number(const char *text, char **end) {
    return strtod_l(text, end, ar_plain_locale());
}

const char *ar_parse_count(const char *text, int64_t *count) {
    char digits[40], *end;
    snprintf(digits, sizeof digits, "%.*s", (int)strspn(text, "0123456789.eE+"), text);
    const double number = ar_parse_number(digits, &end);
    if (end == digits || !(number <= 0x1p53) || number != floor(number)) return NULL;
    *count = (int64_t)number;
    return text + (end - digits);
}

static const char *parse_value(const char *text, ar_setting *setting) {
    if (setting->number) {
        char *end;
        *setting->number = ar_parse_number(text, &end);
        setting->found = 1;
        return end > text && isfinite(*setting->number) ? end : NULL;
    }
    setting->found = 0;
    do
        text = ar_parse_count(text + (setting->found > 0), &setting->counts[setting->found]);
    while (text && ++setting->found < setting->most && *text == 'x');
    return text;
}

static bool refuse_key(const ar_source *source, const char *text, const ar_setting *settings,
                       int count) {
    char keys[128] = "";
    for (int i = 0; i < count; i++)
        snprintf(keys + strlen(keys), sizeof keys - strlen(keys), " %s=", settings[i].key);
    return ar_refuse_source(source, "'%.*s' is not one of its settings:%s", (int)strcspn(text, ","),
                            text, keys);
}

bool ar_parse_settings(const ar_source *source, const char *text, ar_setting *settings, int count) {
    while (*text++ == ',') {
        const size_t length = strcspn(text, "=,");
        ar_setting *setting = settings;
        while (setting < settings + count &&
               (strlen(setting->key) != length || strncmp(setting->key, text, length) != 0))
            setting++;
        if (setting == settings + count || text[length] != '=')
            return refuse_key(source, text, settings, count);
        const char *end = parse_value(text + length + 1, setting);
        if (!end || (*end && *end != ','))
            return ar_refuse_source(source, "'%.*s' needs %s", (int)strcspn(text, ","), text,
                                    setting->number     ? "a finite number"
                                    : setting->most > 1 ? "sizes, as in 64x32"
                                                        : "a whole number");
        text = end;
    }
    for (int i = 0; i < count; i++)
        if (settings[i].required && !settings[i].found)
            return ar_refuse_source(source, "%s= is missing", settings[i].key);
    return true;
}

bool ar_is_like_a_formula(const char *text, size_t length) {
    size_t start = 0;
    while (start < length && text[start] == ' ')
        start++;
    if (start == length || !strchr("=+-@\t\r", text[start])) return false;
    bool is_number = strchr("+-", text[start]) && start + 1 < length;
    for (size_t i = start + 1; i < length; i++)
        is_number &= strchr("0123456789.", text[i]) != NULL;
    return !is_number;
}
