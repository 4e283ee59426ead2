/* Which lines of a table are its rows. */
#include "io/text/table.h"

#include "mpi/collective.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

bool ar_is_row(const ar_table *t, ar_span line) {
    return ar_has_content(line) || ar_is_row_like_a_comment(t->source, &t->layout, line);
}

bool ar_has_empty_samples(const ar_table *t) {
    return t->source->options.vector && t->layout.columns == 1 && !t->layout.double_spaced;
}

/* A line of only separators is a row of missing values, or else what a spreadsheet leaves behind.
 * In a single column that is an empty line. */
bool ar_next_row(const ar_table *t, ar_lines *lines, ar_span *line, int64_t *first_skipped) {
    while (ar_next_line(lines, line)) {
        if (lines->number < t->layout.first_line) continue;
        if (ar_is_row(t, *line)) return true;
        if (lines->number > t->last_line || lines->number < t->layout.first_row_line) continue;
        const int length = ar_span_length(*line);
        if (memchr(line->begin, '#', length) || memchr(line->begin, '%', length)) continue;
        const bool cellless =
            t->layout.separator != ' ' && memchr(line->begin, t->layout.separator, length);
        if (!cellless && !ar_has_empty_samples(t)) continue;
        if (t->source->options.keep_missing) return true;
        if (!*first_skipped) *first_skipped = lines->number;
    }
    return false;
}

/* What a cell calls its row. `ONLY` says that it has no other words. */
enum { SUM = 1, MEAN = 2, ONLY = 4 };

static int64_t label_of(ar_span cell) {
    static const struct {
        const char *word;
        int64_t kind;
    } words[] = {{"total", SUM},    {"totals", SUM}, {"sum", SUM},         {"subtotal", SUM},
                 {"summe", SUM},    {"gesamt", SUM}, {"totale", SUM},      {"gesamtergebnis", SUM},
                 {"totaal", SUM},   {"somme", SUM},  {"suma", SUM},        {"mean", MEAN},
                 {"average", MEAN}, {"avg", MEAN},   {"mittelwert", MEAN}, {"moyenne", MEAN},
                 {"grand", 0}};
    int64_t label = ONLY;
    for (const char *at = cell.begin, *end; at < cell.end; at = end + 1) {
        for (end = at; end < cell.end && (isalnum((unsigned char)*end) || *end & 0x80);)
            end++;
        int i = 0;
        while (i < AR_COUNT(words) && !ar_is_word((ar_span){at, end}, words[i].word))
            i++;
        if (i < AR_COUNT(words)) label |= words[i].kind;
        if (i == AR_COUNT(words) && end > at) label &= ~ONLY;
    }
    return label & (SUM | MEAN) ? label : 0;
}

/* Adds a line's numbers to the sums, and counts them. */
static void add_numbers(const ar_table *t, ar_span line, double *sums, double *counts) {
    ar_cells cells = ar_cells_of(line, t->layout.separator);
    ar_span cell;
    for (int c = 0; c < t->layout.columns && ar_next_cell(&cells, &cell); c++) {
        double value;
        if (t->layout.has_unit[c]) cell = ar_split_unit(cell, &(ar_span){0});
        if (ar_read_grouped_cell(cell, t->source->options.thousands, &value) && !isnan(value))
            sums[c] += value, counts[c]++;
    }
}

/* To the digits of a printed table. One column will do under a label that says nothing else. */
static bool adds_up(const double *above, const double *last, int columns, int64_t label) {
    int filled = 0, matches = 0;
    for (int c = 0; c < columns; c++) {
        const double expected = above[c] / (label & MEAN ? above[columns + c] : 1);
        filled += last[columns + c] > 0;
        matches += last[c] != 0 && fabs(last[c] - expected) <= 5e-3 * fabs(last[c]);
    }
    return matches > 0 && (label & ONLY || 2 * matches > filled);
}

/* It goes by the whole table, so that readings of different columns have the same rows. */
bool ar_find_row_of_totals(const ar_table *t, const ar_text_file *file, ar_span last_row,
                           bool *found) {
    anyrank_context *ctx = t->source->ctx;
    const int columns = t->layout.columns;
    int64_t label = 0;
    ar_cells cells = ar_cells_of(last_row, t->layout.separator);
    for (ar_span cell; last_row.begin && !label && ar_next_cell(&cells, &cell);)
        label = label_of(cell);
    ar_max_words(&ctx->comm, &label, 1);
    *found = false;
    if (!label || ar_takes_all_rows(t->source)) return true;

    double *above = ar_zeroed(&ctx->device, AR_HOST, 4L * columns, sizeof *above);
    if (!ar_agree(&ctx->comm) || !above) return false;
    double *last = above + 2L * columns;
    ar_lines lines = file->own;
    for (ar_span line; ar_next_row(t, &lines, &line, &(int64_t){0});) {
        double *sums = line.begin == last_row.begin ? last : above;
        add_numbers(t, line, sums, sums + columns);
    }
    ar_add_doubles(&ctx->comm, above, 4 * columns);
    *found = adds_up(above, last, columns, label);
    return *found || !(label & ONLY) || t->source->options.rows ||
           ar_refuse_source(t->source,
                            "the last row, on line %" PRId64
                            ", is labelled as a total or a mean, but is not that of the others; "
                            "`rows` :-1 leaves it out, and `rows` : keeps it",
                            t->last_line);
}
