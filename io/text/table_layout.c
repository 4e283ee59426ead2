/* The separator and the numeric columns are those of the later lines of a sample. What stands above
 * the first line that looks like those is titles and a header. A line that is half like them is
 * never guessed at. */
#include "io/text/table_layout.h"

#include "io/core/row_ids.h"
#include "io/core/words.h"

#include <ctype.h>
#include <inttypes.h>

enum { SAMPLE = 200 };

typedef struct {
    const ar_source *source;
    ar_span lines[SAMPLE];
    int64_t numbers[SAMPLE];
    int count, body; /* the body, from which the pattern is taken, is the later half */
    bool *wordy;     /* for each column, whether the body has words in it */
    ar_table_layout *layout;
} sample;

typedef struct {
    int cells, filled, numbers, whole, malformed, commas;
    int stand_ins;             /* like NA, 2 mm or 1.234,5, which only a column of numbers has */
    int expected, as_expected; /* numeric columns, and numbers in them */
    bool unclosed;
    bool counts_up; /* 0, 1, 2, ...: what pandas calls unnamed columns */
} cell_counts;

static ar_number_form read_cell(const sample *s, ar_span cell, double *value) {
    return ar_read_grouped_cell(cell, s->source->options.thousands, value);
}

static cell_counts count_cells(const sample *s, ar_span line, char separator, const bool *numeric,
                               int columns) {
    cell_counts c = {.counts_up = true};
    ar_cells cells = ar_cells_of(line, separator);
    for (ar_span cell; ar_next_cell(&cells, &cell); c.cells++) {
        double value = 0;
        const bool expected = numeric && c.cells < columns && numeric[c.cells];
        if (expected && s->layout->has_unit[c.cells]) cell = ar_split_unit(cell, &(ar_span){0});
        const ar_number_form form = read_cell(s, cell, &value);
        if (cell.begin < cell.end) c.counts_up &= form == AR_WHOLE && value == c.filled;
        c.filled += cell.begin < cell.end;
        c.numbers += form != AR_NOT_A_NUMBER;
        c.whole += form == AR_WHOLE;
        c.commas += form >= AR_WITH_COMMA && cell.end[-1] != ',' && *cell.begin != ',';
        c.malformed += !form && expected && ar_is_malformed_number(cell);
        c.stand_ins +=
            !form && cell.begin < cell.end &&
            (ar_is_missing(cell) || (separator != ' ' && ar_is_number_with_unit(cell)) ||
             (memchr(cell.begin, ',', ar_span_length(cell)) && ar_is_decorated_number(cell)));
        c.as_expected += form && expected;
    }
    c.unclosed = cells.unclosed;
    for (int i = 0; numeric && i < columns; i++)
        c.expected += numeric[i];
    return c;
}

static bool splits_the_body(const sample *s, char separator, bool by_gaps) {
    int split = 0;
    for (int i = s->body; i < s->count; i++) {
        const cell_counts c = count_cells(s, s->lines[i], separator, NULL, 0);
        split += c.cells > 1 &&
                 (c.numbers || (c.stand_ins && c.filled > 1) || (by_gaps && c.filled < c.cells));
    }
    return 2 * split > s->count - s->body;
}

/* Whether the body also reads as numbers with decimal commas between blanks, and if so how many. */
static int width_with_decimal_commas(const sample *s) {
    int width = 0;
    for (int i = s->body; i < s->count; i++) {
        if (ar_is_missing(s->lines[i])) continue;
        const cell_counts c = count_cells(s, s->lines[i], ' ', NULL, 0);
        if (c.commas + c.whole != c.cells || (width && c.cells != width)) return 0;
        width = c.cells;
    }
    return width;
}

/* 12,34 may be one number or two. A header, a line without a comma, 1,05 or -0,5 settles it. */
static bool is_one_column(const sample *s) {
    for (int i = 0; i < s->count; i++) {
        const ar_span line = s->lines[i];
        const char *comma = memchr(line.begin, ',', ar_span_length(line));
        const cell_counts c = count_cells(s, line, ',', NULL, 0);
        if (c.cells == 2 && c.numbers == 0) return false;
        if (!comma ? c.numbers == 1 || count_cells(s, line, ' ', NULL, 0).cells == 1
                   : c.numbers == 2 && ((comma[1] == '0' && comma + 2 < line.end) ||
                                        strncmp(line.begin, "-0,", 3) == 0))
            return true;
    }
    const anyrank_read_options *o = &s->source->options;
    if (o->header == ANYRANK_OFF || o->columns || o->exclude || o->thousands) return false;
    /* Where one column is usual, the two readings are about as likely. */
    if (o->vector)
        ar_refuse_source(s->source,
                         "'%.*s' may be one number or two; give `thousands` . if the comma is a "
                         "decimal mark, and else `header` no",
                         AR_EXCERPT(s->lines[s->count - 1]));
    else
        ar_notify(s->source->ctx, ANYRANK_NOTE,
                  "%s: taking '%.*s' as two whole numbers; if the comma is a decimal mark, give "
                  "`thousands` .",
                  s->source->path, AR_EXCERPT(s->lines[s->count - 1]));
    return false;
}

/* Tabs that only align the cells come in runs of varying length, or among spaces. An empty cell
 * looks the same, so blanks must give every line of the body the same number of numbers. */
static bool tabs_only_align(const sample *s) {
    const int width = count_cells(s, s->lines[s->body], ' ', NULL, 0).cells;
    bool uneven = false;
    for (int i = s->body; i < s->count; i++) {
        const cell_counts by_blanks = count_cells(s, s->lines[i], ' ', NULL, 0);
        if (by_blanks.numbers != width || by_blanks.cells != width || by_blanks.commas)
            return false;
        uneven |= count_cells(s, s->lines[i], '\t', NULL, 0).cells !=
                  count_cells(s, s->lines[s->body], '\t', NULL, 0).cells;
    }
    return uneven;
}

static bool is_one_grouped_column(const sample *s) {
    for (int i = s->body; i < s->count; i++)
        if (!s->source->options.thousands || !read_cell(s, s->lines[i], &(double){0})) return false;
    return true;
}

static char find_separator(const sample *s) {
    if (is_one_grouped_column(s)) return '\0';
    if (splits_the_body(s, '\t', false)) return tabs_only_align(s) ? ' ' : '\t';
    if (splits_the_body(s, ';', false)) return ';';
    if (splits_the_body(s, '|', false)) return '|';
    if (splits_the_body(s, ',', false)) {
        const int width = width_with_decimal_commas(s);
        return width > 1 || (width == 1 && is_one_column(s)) ? ' ' : ',';
    }
    if (splits_the_body(s, ' ', false)) return ' ';
    /* A log of times and one value has no number for as long as its sensor is off. */
    for (const char *separator = "\t;|,"; *separator; separator++)
        if (splits_the_body(s, *separator, true)) return *separator;
    return '\0';
}

/* The usual number of cells is found by Boyer and Moore's vote. */
static bool find_pattern(sample *s) {
    ar_table_layout *layout = s->layout;
    for (int i = s->body, lead = 0; i < s->count; i++) {
        const int cells = count_cells(s, s->lines[i], layout->separator, NULL, 0).cells;
        if (lead == 0) layout->columns = cells;
        lead += cells == layout->columns ? 1 : -1;
    }
    if (layout->columns > AR_MOST_COLUMNS)
        return ar_refuse_source(s->source, "%d columns are beyond the limit of 2^20",
                                layout->columns);
    ar_device *device = &s->source->ctx->device;
    const int columns = layout->columns;
    int *votes = ar_zeroed(device, AR_HOST, 2L * columns, sizeof *votes);
    if (!(s->wordy = ar_zeroed(device, AR_HOST, 3L * columns, sizeof *s->wordy))) return false;
    int *units = votes + columns;
    layout->numeric = s->wordy + columns, layout->has_unit = layout->numeric + columns;
    for (int i = s->body; i < s->count; i++) {
        ar_cells cells = ar_cells_of(s->lines[i], layout->separator);
        ar_span cell;
        for (int c = 0; c < columns && ar_next_cell(&cells, &cell); c++) {
            const bool plain = read_cell(s, cell, &(double){0});
            const bool unit = !plain && ar_is_number_with_unit(cell);
            const bool number = plain || ar_is_malformed_number(cell);
            votes[c] += number, units[c] += unit;
            s->wordy[c] |= !number && !unit && cell.begin < cell.end;
        }
    }
    for (int c = 0; c < columns; c++) {
        layout->has_unit[c] = units[c] && !s->wordy[c];
        layout->numeric[c] = 2 * (votes[c] + layout->has_unit[c] * units[c]) >= s->count - s->body;
    }
    return true;
}

/* R leaves out the name of the first column, which holds the rows' names: text, or their numbers.
 */
static bool lacks_first_name(const sample *s, ar_span header) {
    const ar_table_layout *layout = s->layout;
    if (count_cells(s, header, layout->separator, NULL, 0).cells != layout->columns - 1)
        return false;
    if (!layout->numeric[0]) return true;
    const ar_span last = s->lines[s->count - 1];
    if (count_cells(s, last, layout->separator, NULL, 0).filled != layout->columns) return false;
    ar_cells cells = ar_cells_of(last, layout->separator);
    ar_span cell;
    double number = 0;
    return *last.begin == '"' || (layout->columns > 2 && ar_next_cell(&cells, &cell) &&
                                  read_cell(s, cell, &number) && number == s->count - 1);
}

static bool take_names(const sample *s, ar_span line) {
    ar_device *device = &s->source->ctx->device;
    ar_table_layout *layout = s->layout;
    char *text = ar_zeroed(device, AR_HOST, ar_span_length(line) + layout->columns + 1, 1);
    if (!(layout->names = ar_allocate(device, AR_HOST, layout->columns, sizeof *layout->names)))
        return false;
    const bool shifted = lacks_first_name(s, line);
    ar_cells cells = ar_cells_of(line, layout->separator);
    for (int c = 0; c < layout->columns; c++, text++) {
        ar_span cell = {line.begin, line.begin};
        if (c || !shifted) ar_next_cell(&cells, &cell);
        layout->names[c] = text;
        if (cell.begin < cell.end && *cell.begin == '\'')
            cell.begin += ar_is_like_a_formula(cell.begin + 1, ar_span_length(cell) - 1);
        for (const char *at = cell.begin; at < cell.end;
             at += 1 + (*at == '"' && at + 1 < cell.end && at[1] == '"'))
            *text++ = *at;
    }
    layout->has_index = layout->columns > 1 && *layout->names[1] &&
                        (!*layout->names[0] || strcmp(layout->names[0], "Unnamed: 0") == 0);
    return true;
}

/* Has words, and too few numbers in the numeric columns to be a damaged row. Where gaps hide which
 * columns those are, any number makes a row. */
static bool is_title(cell_counts c, bool fits) {
    return c.numbers < c.filled && (fits ? !(c.expected ? c.as_expected : c.numbers) && !c.malformed
                                         : 2 * c.as_expected <= c.filled);
}

/* Whether it has the table's shape, with nothing but gaps outside the columns of words. */
static bool is_row_of_gaps(const sample *s, ar_span line) {
    ar_cells cells = ar_cells_of(line, s->layout->separator);
    int c = 0;
    for (ar_span cell; ar_next_cell(&cells, &cell); c++)
        if (c == s->layout->columns ||
            !(ar_is_missing(cell) || (s->wordy[c] && !s->layout->numeric[c])))
            return false;
    return c == s->layout->columns;
}

/* Whether a line that is no title could still be a header: it lacks numbers, has only names like
 * "10m" above plain numbers, or counts 0, 1, 2 above fractions. */
static bool is_doubtful(cell_counts c, cell_counts next) {
    return c.as_expected + c.malformed < c.expected ||
           (c.malformed && c.malformed == c.expected && !next.malformed && next.numbers) ||
           (c.counts_up && c.filled > 1 && next.whole < next.numbers);
}

typedef struct {
    int count;
    bool even, years; /* whole numbers in equal steps; and such as are years */
} progression;

static progression progression_in(const sample *s, ar_span line) {
    progression p = {0, true, true};
    ar_cells cells = ar_cells_of(line, s->layout->separator);
    double value = 0, last = 0, step = 0;
    for (ar_span cell; ar_next_cell(&cells, &cell);) {
        const ar_number_form form = read_cell(s, cell, &value);
        if (!form) continue;
        if (p.count == 1) step = value - last;
        p.even &= form == AR_WHOLE && (p.count == 0 || (step != 0 && value - last == step));
        p.years &= form == AR_WHOLE && value >= 1800 && value <= 2200;
        p.count++, last = value;
    }
    return p;
}

/* Years above other numbers, or 400, 450, 500 above nothing but fractions. */
static bool may_be_numeric_header(const sample *s) {
    const progression first = progression_in(s, s->lines[0]);
    bool above_fractions = first.even && first.count > 2;
    for (int i = 1; above_fractions && i < s->count; i++) {
        const cell_counts c = count_cells(s, s->lines[i], s->layout->separator, NULL, 0);
        above_fractions = 2 * c.whole < c.numbers;
    }
    return s->count > 1 && (above_fractions || (first.years && first.count > 1 &&
                                                !progression_in(s, s->lines[1]).years));
}

static bool lack_rows(const sample *s) {
    *s->layout = (ar_table_layout){0};
    if (s->source->one_of_many && s->count == 1) return true;
    const char *start = s->count ? s->lines[0].begin : "";
    return ar_refuse_source(s->source, "there are no rows of numbers in its first lines%s",
                            *start == '{' || *start == '[' || *start == '<'
                                ? "; it looks like JSON or XML, so save the table as CSV"
                            : *start == '@' ? "; it looks like ARFF, so save the table as CSV"
                                            : "");
}

static bool refuse_doubt(const sample *s, int line, const char *otherwise) {
    return ar_refuse_source(s->source,
                            "line %" PRId64 " ('%.*s') may be a header or %s; say which with "
                            "`header` yes or `header` no",
                            s->numbers[line], AR_EXCERPT(s->lines[line]), otherwise);
}

static ar_span cell_at(const sample *s, int line, int column) {
    ar_cells cells = ar_cells_of(s->lines[line], s->layout->separator);
    ar_span cell;
    for (int c = 0; c <= column; c++)
        if (!ar_next_cell(&cells, &cell)) return (ar_span){s->lines[line].end, s->lines[line].end};
    return cell;
}

/* What the rows from line `first` on show. */
static bool describe_rows(const sample *s, int first) {
    ar_table_layout *layout = s->layout;
    layout->double_spaced = s->count - first > 2;
    for (int i = first; i < s->count; i++) {
        const ar_span cell = cell_at(s, i, 0);
        layout->starts_with_text |=
            !read_cell(s, cell, &(double){0}) && !ar_is_missing(cell) && !layout->has_unit[0];
        layout->double_spaced &= i == first || s->numbers[i] == s->numbers[i - 1] + 2;
    }
    for (int c = 0; c < layout->columns && layout->columns > 1; c++) {
        if (!ar_may_hold_ids(s->source, layout->names, c)) continue;
        double values[SAMPLE];
        int count = 0;
        for (int i = first; i < s->count; i++)
            count += read_cell(s, cell_at(s, i, c), &values[count]) != AR_NOT_A_NUMBER;
        if (!layout->holds_ids)
            layout->holds_ids =
                ar_zeroed(&s->source->ctx->device, AR_HOST, layout->columns, sizeof(bool));
        if (!layout->holds_ids) return false;
        layout->holds_ids[c] = count && ar_holds_ids(layout->names[c], values, count);
    }
    return true;
}

static bool find_start(const sample *s) {
    ar_table_layout *layout = s->layout;
    anyrank_switch header = s->source->options.header;
    const bool lenient = s->source->options.header_if_in_doubt && header == ANYRANK_AUTO;
    if (lenient && may_be_numeric_header(s)) header = ANYRANK_ON;
    int named = -1, most_filled = 0, i = 0;
    for (; i < s->count; i++) {
        const cell_counts c =
            count_cells(s, s->lines[i], layout->separator, s->layout->numeric, layout->columns);
        const cell_counts next =
            count_cells(s, s->lines[ar_min(i + 1, s->count - 1)], layout->separator, NULL, 0);
        const bool fits = c.cells == layout->columns;
        const bool unnamed = i == 0 && header != ANYRANK_OFF && c.counts_up && c.filled > 1 &&
                             c.filled == c.cells - 1 && *s->lines[i].begin == layout->separator;
        const bool title = is_title(c, fits) || unnamed;
        if (header == ANYRANK_OFF && (fits || !title)) break;
        const bool dated = fits && !layout->numeric[0] &&
                           isdigit((unsigned char)s->lines[i].begin[*s->lines[i].begin == '"']);
        /* Below a header, a line with numbers or a date is data, however damaged. */
        if (c.unclosed || (named >= 0 && (!title || c.numbers || dated) &&
                           most_filled >= ar_max(c.expected, layout->columns - 1)))
            break;
        if (!title && header != ANYRANK_ON && fits && is_doubtful(c, next)) {
            if (!lenient || named >= 0) return refuse_doubt(s, i, "data with a bad cell");
            header = ANYRANK_ON;
        }
        if (!title && header != ANYRANK_ON) break;
        /* The header is the fullest line, and of equals the first, as units come second. */
        if (c.cells >= layout->columns - 1 && c.cells <= layout->columns &&
            (c.filled > most_filled || (layout->columns == 1 && named >= 0)))
            named = i, most_filled = c.filled;
        if (!title) header = ANYRANK_AUTO, most_filled = layout->columns, named = i;
    }
    if (i == s->count) return lack_rows(s);
    if (named >= 0 && s->source->options.header == ANYRANK_AUTO && !lenient &&
        is_row_of_gaps(s, s->lines[named]))
        return refuse_doubt(s, named, "a row with gaps");
    while (named >= 0 && i - 1 > named && is_row_of_gaps(s, s->lines[i - 1]))
        i--;
    layout->first_row_line = s->numbers[i];
    layout->first_line = i ? s->numbers[i - 1] + 1 : s->numbers[i];
    if (i == 0 && header == ANYRANK_AUTO && may_be_numeric_header(s))
        return refuse_doubt(s, 0, "data");
    return (named < 0 || take_names(s, s->lines[named])) && describe_rows(s, i);
}

static bool has_digit(ar_span line) {
    while (line.begin < line.end && (*line.begin < '0' || *line.begin > '9'))
        line.begin++;
    return line.begin < line.end;
}

/* Where the first column has only numbers, a row that is commented out must stay so. */
bool ar_is_row_like_a_comment(const ar_source *source, const ar_table_layout *layout,
                              ar_span line) {
    if (ar_span_length(line) < 2 || (*line.begin != '#' && *line.begin != '%')) return false;
    const sample s = {.source = source, .layout = (ar_table_layout *)layout};
    const bool spaced = line.begin[1] == ' ' || line.begin[1] == *line.begin;
    const bool of_text = layout->starts_with_text || !layout->numeric[0];
    if (of_text ? layout->separator == ' ' && spaced
                : spaced || !isalpha((unsigned char)line.begin[1]))
        return false;
    const cell_counts c =
        count_cells(&s, line, layout->separator, layout->numeric, layout->columns);
    return c.cells == layout->columns && c.as_expected > 0 &&
           c.as_expected + c.malformed + c.cells - c.filled >= c.expected - layout->numeric[0];
}

static void take_sample(sample *s, ar_lines head, bool with_hashes) {
    s->count = 0;
    for (ar_span line; s->count < SAMPLE && ar_next_line(&head, &line);) {
        const bool hashed = with_hashes && s->count && ar_span_length(line) > 1 &&
                            strchr("#%", *line.begin) && line.begin[1] != ' ';
        if (!ar_has_content(line) && !hashed) continue;
        s->numbers[s->count] = head.number;
        s->lines[s->count++] = line;
    }
}

bool ar_find_layout(const ar_source *source, ar_lines head, ar_table_layout *layout) {
    sample s = {.source = source, .layout = layout};
    take_sample(&s, head, false);
    /* Below a header, every row may start with #, as colours do. */
    if (s.count == 1 && !has_digit(s.lines[0])) take_sample(&s, head, true);
    if (s.count == 0) return lack_rows(&s);
    /* In a short table the titles may outnumber the rows. */
    s.body = s.count / 2;
    while (s.body + 1 < s.count && !has_digit(s.lines[s.body]))
        s.body++;
    *layout = (ar_table_layout){.separator = find_separator(&s)};
    return !ar_failed(&source->ctx->device) && find_pattern(&s) && find_start(&s);
}
