#include "io/text/cells.h"

#include "io/core/words.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_blank(char c, char separator) {
    return c == ' ' || (c == '\t' && separator != '\t');
}

static ar_span trimmed(ar_span span) {
    while (span.begin < span.end && is_blank(*span.begin, ' '))
        span.begin++;
    while (span.begin < span.end && is_blank(span.end[-1], ' '))
        span.end--;
    return span;
}

bool ar_next_cell(ar_cells *cells, ar_span *cell) {
    const char *at = cells->rest.begin, *end = cells->rest.end, separator = cells->separator;
    while (at < end && is_blank(*at, separator))
        at++;
    if (cells->finished || (separator == ' ' && (at == end || (*at == '#' && cells->started))))
        return false;
    cells->started = true;
    const char *begin = at, *closing = NULL;
    if (at < end && *at == '"') {
        for (at++; at < end && !closing; at++)
            if (*at == '"' && at + 1 < end && at[1] == '"')
                at++;
            else if (*at == '"')
                closing = at;
        cells->unclosed |= !closing;
    }
    if (separator == ' ') {
        while (at < end && !is_blank(*at, ' '))
            at++;
    } else {
        const char *next = separator ? memchr(at, separator, end - at) : NULL;
        at = next ? next : end;
    }
    *cell = trimmed((ar_span){begin, at});
    if (closing && closing + 1 == cell->end)
        *cell = trimmed((ar_span){begin + 1, closing});
    else if (closing) /* a stray quote must not swallow the lines up to the next one */
        cells->unclosed |=
            memchr(begin, '\n', closing - begin) || memchr(begin, '\r', closing - begin);
    cells->finished = at == end;
    cells->rest.begin = at + !cells->finished;
    return true;
}

static bool starts_with(ar_span span, const char *word) {
    return ar_span_length(span) >= (int)strlen(word) &&
           strncasecmp(span.begin, word, strlen(word)) == 0;
}

bool ar_is_word(ar_span span, const char *word) {
    return ar_span_length(span) == (int)strlen(word) && starts_with(span, word);
}

/* A spreadsheet's error in the first column must not turn its row into a comment. */
static bool starts_with_error(ar_span span) {
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!"};
    for (int i = 0; i < AR_COUNT(errors); i++)
        if (starts_with(span, errors[i])) return true;
    return false;
}

bool ar_has_content(ar_span line) {
    line = trimmed(line);
    if (line.begin < line.end && (*line.begin == '#' || *line.begin == '%'))
        return starts_with_error(line);
    if (ar_is_word(line, "\"\"")) return true; /* how a single column's missing value is written */
    for (const char *at = line.begin; at < line.end; at++)
        if (is_digit(*at) || !*at || !strchr(" \t,;|\"", *at)) return true;
    return false;
}

/* Exact digits and an exact power of ten need one rounding. x87's 64 bits hold any 19 digits, and
 * rounding twice is harmless unless the first lands beside a tie. */
static bool convert_quickly(uint64_t digits, int exponent, double *value) {
    static const long double powers[] = {1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,
                                         1e7L,  1e8L,  1e9L,  1e10L, 1e11L, 1e12L, 1e13L,
                                         1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L, 1e20L,
                                         1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
    const int size = exponent < 0 ? -exponent : exponent;
    if (digits < UINT64_C(1) << 53 && size <= 22) {
        *value = exponent < 0 ? (double)digits / (double)powers[size]
                              : (double)digits * (double)powers[size];
        return true;
    }
    if (LDBL_MANT_DIG != 64 || size >= AR_COUNT(powers)) return false;
    const long double wide =
        exponent < 0 ? (long double)digits / powers[size] : (long double)digits * powers[size];
    uint64_t bits;
    memcpy(&bits, &wide, sizeof bits);
    *value = (double)wide;
    return (bits & 0x7ff) - 0x3ff > 2;
}

static bool convert_slowly(ar_span number, double *value) {
    char text[512], *end;
    if (ar_span_length(number) >= (int)sizeof text) return false;
    snprintf(text, sizeof text, "%.*s", ar_span_length(number), number.begin);
    for (char *c = text; (c = strpbrk(c, ",dD"));)
        *c = *c == ',' ? '.' : 'e';
    *value = ar_parse_number(text, &end);
    return true;
}

static const char *read_exponent(const char *at, const char *end, int *exponent) {
    const bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    if (at == end) return NULL;
    int size = 0;
    for (; at < end && is_digit(*at); at++)
        size = (int)ar_min(10 * size + (*at - '0'), 99999);
    *exponent += negative ? -size : size;
    return at;
}

ar_number_form ar_read_cell(ar_span cell, double *value) {
    const char *at = cell.begin, *end = cell.end, *mark = NULL;
    const bool typeset_minus = end - at > 3 && memcmp(at, "\xe2\x88\x92", 3) == 0;
    const bool negative = typeset_minus || (at < end && *at == '-');
    at += typeset_minus ? 3 : at < end && (*at == '-' || *at == '+');
    const ar_span number = {at, end};

    uint64_t digits = 0;
    int significant = 0, exponent = 0;
    for (; at < end && (is_digit(*at) || (!mark && (*at == '.' || *at == ','))); at++) {
        if (!is_digit(*at)) mark = at;
        if (mark == at) continue;
        significant += digits || *at != '0';
        digits = 10 * digits + (*at - '0');
        exponent -= mark != NULL;
    }
    if (at - number.begin == (mark != NULL)) {
        *value = ar_is_word(number, "nan") ? NAN : negative ? -INFINITY : INFINITY;
        return ar_is_word(number, "nan") || ar_is_word(number, "inf") ||
                       ar_is_word(number, "infinity")
                   ? AR_WHOLE
                   : AR_NOT_A_NUMBER;
    }
    const bool grouped = mark && at == end && exponent == -3 && mark > number.begin &&
                         mark - number.begin <= 3 && *number.begin != '0';
    if (at < end && ((*at | ' ') == 'e' || (*at | ' ') == 'd'))
        at = read_exponent(at + 1, end, &exponent);
    if (at != end || !((significant <= 19 && convert_quickly(digits, exponent, value)) ||
                       convert_slowly(number, value)))
        return AR_NOT_A_NUMBER;
    if (negative) *value = -*value;
    return !mark          ? AR_WHOLE
           : *mark == '.' ? (grouped ? AR_POINT_OR_THOUSANDS : AR_WITH_POINT)
           : grouped      ? AR_COMMA_OR_THOUSANDS
                          : AR_WITH_COMMA;
}

/* Groups have three digits; in India, those before the last have two. */
ar_number_form ar_read_grouped_cell(ar_span cell, const char *mark, double *value) {
    if (!mark) return ar_read_cell(cell, value);
    char plain[128];
    const int length = (int)strlen(mark);
    const char *at = cell.begin;
    int used = 0, digits = 0, groups = 0;
    for (; at < cell.end && used < (int)sizeof plain / 2; at++) {
        if (digits && cell.end - at >= length && memcmp(at, mark, length) == 0) {
            if (digits > 3 || (groups++ ? digits < 2 : plain[used - digits] == '0'))
                return AR_NOT_A_NUMBER;
            at += length - 1, digits = 0;
        } else if (is_digit(*at) || (!digits && !groups && *at != '.' && *at != ',')) {
            digits += is_digit(plain[used++] = *at);
        } else {
            break;
        }
    }
    if ((groups && digits != 3) || memmem(at, ar_max(cell.end - at, 0), mark, length) ||
        (groups && cell.end - at > (int)sizeof plain / 2))
        return AR_NOT_A_NUMBER;
    if (groups) cell = (ar_span){plain, mempcpy(plain + used, at, cell.end - at)};
    const ar_number_form form = ar_read_cell(cell, value);
    return form == AR_POINT_OR_THOUSANDS   ? AR_WITH_POINT
           : form == AR_COMMA_OR_THOUSANDS ? AR_WITH_COMMA
                                           : form;
}

bool ar_is_rounded_integer(ar_span cell, double value) {
    if (!(fabs(value) >= 0x1p53) || isinf(value)) return false;
    char exact[320];
    const char *next = exact + snprintf(exact, sizeof exact, "%.0f", fabs(value));
    bool differs = false;
    for (const char *at = cell.end - 1; at >= cell.begin; at--) {
        if ((*at | ' ') == 'e' || (*at | ' ') == 'd') return false;
        if (is_digit(*at)) differs |= *at != (next > exact ? *--next : '0');
    }
    return differs;
}

bool ar_is_missing(ar_span cell) {
    static const char *const words[] = {"", "NA", "N/A", "#N/A", "<NA>", "null", "None", "?"};
    for (int i = 0; i < AR_COUNT(words); i++)
        if (ar_is_word(cell, words[i])) return true;
    return false;
}

static bool is_unit(ar_span unit) {
    enum { LONGEST_UNIT = 12 };
    for (const char *at = unit.begin; at < unit.end; at++) {
        const bool letter = (*at & 0x80) || ((*at | ' ') >= 'a' && (*at | ' ') <= 'z');
        if (!letter && !(at > unit.begin &&
                         (*at == '/' || *at == '^' || (at + 1 == unit.end && is_digit(*at)))))
            return false;
    }
    return unit.begin < unit.end && ar_span_length(unit) <= LONGEST_UNIT;
}

ar_span ar_split_unit(ar_span cell, ar_span *unit) {
    const char *at = cell.begin;
    while (at < cell.end && (is_digit(*at) || (*at && strchr("+-.,", *at)) ||
                             ((*at | ' ') == 'e' && at + 1 < cell.end &&
                              (is_digit(at[1]) || at[1] == '+' || at[1] == '-'))))
        at++;
    const ar_span number = {cell.begin, at};
    *unit = trimmed((ar_span){at, cell.end});
    if (is_unit(*unit) && at > cell.begin && is_digit(at[-1]) &&
        (ar_read_cell(number, &(double){0}) || ar_read_grouped_cell(number, ",", &(double){0})))
        return number;
    *unit = (ar_span){cell.end, cell.end};
    return cell;
}

bool ar_is_number_with_unit(ar_span cell) {
    ar_span unit;
    return ar_split_unit(cell, &unit).end != cell.end;
}

bool ar_is_malformed_number(ar_span cell) {
    return (cell.begin < cell.end && ar_is_missing(cell)) || ar_is_word(cell, "-") ||
           starts_with_error(cell) || ar_is_decorated_number(cell);
}

/* U+FF10 to U+FF19, which East Asian keyboards type. */
static bool starts_with_full_width_digit(ar_span cell) {
    return ar_span_length(cell) >= 3 && memcmp(cell.begin, "\xef\xbc\x90", 3) >= 0 &&
           memcmp(cell.begin, "\xef\xbc\x99", 3) <= 0;
}

bool ar_is_decorated_number(ar_span cell) {
    int digits = starts_with_full_width_digit(cell), points = 0, last_group = 0;
    for (const char *at = cell.begin; at < cell.end; at++) {
        const bool sign = (*at == '-' || *at == '+') && (!digits || at + 1 == cell.end);
        if (!is_digit(*at) && !sign && !(*at & 0x80) && !(*at && strchr(".,' _%$()=\"", *at)))
            return false;
        digits += is_digit(*at);
        points += *at == '.';
        last_group = is_digit(*at) ? last_group + 1 : 0;
    }
    /* 1.2.2024 is a date, and 1.234.567 a number. */
    return digits > 0 && !(points == 2 && digits + 2 == ar_span_length(cell) && last_group != 3);
}
