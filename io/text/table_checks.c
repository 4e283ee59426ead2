/* What is wrong or doubtful about a table, once all its cells have been seen. */
#include "io/text/table.h"

#include "mpi/collective.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* "column 2 (y)" */
static ar_text column_text(const ar_table *t, int64_t column) {
    const char *name = t->layout.names ? t->layout.names[column] : "";
    ar_text out;
    snprintf(out.text, sizeof out.text, "column %" PRId64 "%s%.40s%s", column + 1,
             *name ? " (" : "", name, *name ? ")" : "");
    return out;
}

static ar_text cell_text(const ar_table *t, ar_cell_position at) {
    ar_text out;
    snprintf(out.text, sizeof out.text, "line %" PRId64 ", %.80s: '%.*s'", at.line,
             column_text(t, at.column).text, AR_EXCERPT(at.cell));
    return out;
}

static void refuse_cell(const ar_table *t, ar_cell_position at) {
    const ar_text where = cell_text(t, at);
    if (ar_is_missing(at.cell))
        ar_refuse_source(
            t->source,
            "%s is %sa missing value, but a number is needed; `keep_missing` accepts such gaps",
            where.text, at.cell.begin == at.cell.end ? "empty: " : "");
    else if (ar_is_malformed_number(at.cell) || ar_is_number_with_unit(at.cell))
        ar_refuse_source(
            t->source,
            "%s is not a plain number; save its column with one unit or none, and name any "
            "mark that groups its digits with `thousands`",
            where.text);
    else
        ar_refuse_source(t->source, "%s is not a number", where.text);
}

/* Which forms of number any rank has met. */
static void share_forms(const ar_table *t, int64_t used[AR_NUMBER_FORMS]) {
    for (int form = 0; form < AR_NUMBER_FORMS; form++)
        used[form] = t->findings.forms[form].line > 0;
    ar_max_words(&t->source->ctx->comm, used, AR_NUMBER_FORMS);
}

static void check_decimal_marks(const ar_table *t, const int64_t used[AR_NUMBER_FORMS]) {
    const ar_cell_position comma =
        t->findings.forms[used[AR_WITH_COMMA] ? AR_WITH_COMMA : AR_COMMA_OR_THOUSANDS];
    if (comma.line && (used[AR_WITH_POINT] || used[AR_POINT_OR_THOUSANDS]))
        ar_refuse_source(t->source,
                         "%s has a comma, but other numbers have a point; save the table with one "
                         "decimal mark, or name "
                         "the one that groups digits with `thousands`",
                         cell_text(t, comma).text);
    if (comma.line && !used[AR_WITH_COMMA] && t->layout.separator != ';')
        ar_refuse_source(t->source,
                         "%s may have a decimal comma or a thousands separator; say which with "
                         "`thousands` . or `thousands` ,",
                         cell_text(t, comma).text);
}

/* A column with no numbers at all is left out, unless it was asked for. In any other, every cell
 * counts. */
static bool is_kept(const ar_table *t, int64_t slot) {
    const int64_t seen = t->findings.seen[slot];
    return seen & (AR_SAW_NUMBER | AR_SAW_DECORATED) ||
           (seen & (AR_SAW_UNIT | AR_SAW_WORDS)) == AR_SAW_UNIT ||
           ar_asks_for_columns(t->source, t->layout.names) || t->rows.count == 0;
}

static bool drop_text_columns(ar_table *t) {
    enum { MOST_NOTES = 8 };
    const int64_t width = t->columns.count;
    int64_t kept = 0;
    for (int64_t slot = 0; slot < width; slot++)
        kept += is_kept(t, slot);
    for (int64_t row = 0, to = 0; kept < width && row < t->count; row++)
        for (int64_t slot = 0; slot < width; slot++)
            if (is_kept(t, slot)) t->values[to++] = t->values[row * width + slot];
    t->columns.count = 0;
    for (int64_t slot = 0; slot < width; slot++) {
        const int64_t column = t->columns.columns[slot], seen = t->findings.seen[slot];
        if (is_kept(t, slot))
            t->findings.seen[t->columns.count] = seen,
            t->columns.columns[t->columns.count++] = column;
        else if (slot - t->columns.count < MOST_NOTES)
            ar_notify(t->source->ctx, ANYRANK_NOTE, "%s: skipping %s, which has no numbers",
                      t->source->path, column_text(t, column).text);
    }
    if (kept == 0) return ar_refuse_source(t->source, "no column holds numbers");
    ar_note_columns(t->source, t->layout.columns, t->layout.names, t->columns);
    return true;
}

/* The earliest of the ranks' lines, or 0. */
static int64_t earliest(const ar_table *t, int64_t line) {
    int64_t from_top = line ? INT64_MAX - line : 0;
    ar_max_words(&t->source->ctx->comm, &from_top, 1);
    return from_top ? INT64_MAX - from_top : 0;
}

/* A semicolon suggests a country where points group digits. So does 1.200 beside 950. */
static void check_grouping(const ar_table *t, const int64_t used[AR_NUMBER_FORMS]) {
    bool mixed = false;
    for (int64_t slot = 0; slot < t->columns.count; slot++)
        mixed |= (~t->findings.seen[slot] & (AR_SAW_WHOLE | AR_SAW_ROUND_GROUP)) == 0;
    const bool points = used[AR_POINT_OR_THOUSANDS] && !used[AR_WITH_POINT] &&
                        (mixed || t->layout.separator == ';');
    if (!points && !(used[AR_COMMA_OR_THOUSANDS] && !used[AR_WITH_COMMA] && mixed)) return;
    const int64_t line =
        earliest(t, t->findings.forms[points ? AR_POINT_OR_THOUSANDS : AR_COMMA_OR_THOUSANDS].line);
    ar_refuse_source(t->source,
                     "its %s, as on line %" PRId64
                     ", may be decimal marks or group thousands; say which mark groups them with "
                     "`thousands` . or `thousands` ,",
                     points ? "points" : "commas", line);
}

static void check_units(ar_table *t) {
    const int64_t mask = (1 << AR_UNIT_BITS) - 1;
    for (int64_t slot = 0; slot < t->columns.count; slot++) {
        const int64_t hashes = t->findings.seen[slot] >> AR_UNIT_SHIFT;
        const ar_cell_position at = t->findings.with_units[slot];
        if (hashes & mask & hashes >> AR_UNIT_BITS && at.line)
            ar_refuse_source(
                t->source,
                "%s has another unit than other cells of its column; give them all one, "
                "or leave the column out with `exclude`",
                cell_text(t, at).text);
        t->units = (t->units * 31 + (hashes & mask)) & UINT32_MAX;
    }
}

/* Without a label, all columns must add up, and be enough to rule out chance. */
static bool ends_in_sums(const ar_table *t) {
    anyrank_context *ctx = t->source->ctx;
    const int64_t width = t->columns.count;
    double *sums = ar_zeroed(&ctx->device, AR_HOST, width, sizeof *sums);
    if (!ar_agree(&ctx->comm) || !sums) return false;
    for (int64_t row = 0; row < t->count - t->has_last_row; row++)
        for (int64_t slot = 0; slot < width; slot++)
            sums[slot] += isnan(t->values[row * width + slot]) ? 0 : t->values[row * width + slot];
    ar_add_doubles(&ctx->comm, sums, (int)width);
    int64_t matches = 0;
    for (int64_t slot = 0; t->has_last_row && slot < width; slot++) {
        const double last = t->values[(t->count - 1) * width + slot];
        matches += last != 0 && isfinite(last) && fabs(last - sums[slot]) <= 1e-9 * fabs(last);
    }
    return ar_count(&ctx->comm,
                    t->rows.count > 2 && matches == width && width * (t->rows.count - 1) >= 6);
}

static void check_rows(const ar_table *t) {
    const ar_source *source = t->source;
    const int64_t rounded = earliest(t, t->findings.rounded.line),
                  skipped = earliest(t, t->first_skipped);
    if (rounded && ar_keeps_integers(&source->options))
        ar_refuse_rounding(source);
    else if (rounded)
        ar_warn_of_source(source,
                          "line %" PRId64 " has an integer beyond 2^53, which is rounded to f64; "
                          "if its column holds ids, leave it out with `exclude`",
                          rounded);
    /* A sample that is skipped moves all later ones. */
    if (skipped && source->options.vector && !ar_takes_all_rows(source))
        ar_refuse_source(source,
                         "line %" PRId64
                         " is empty, and may stand for a missing value; `keep_missing` "
                         "takes it for one, and `rows` : skips such lines",
                         skipped);
    else if (skipped)
        ar_notify(source->ctx, ANYRANK_NOTE,
                  "%s: skipping line %" PRId64
                  " and any others without a cell; `keep_missing` keeps them",
                  source->path, skipped);
    if (!source->options.rows && ends_in_sums(t))
        ar_refuse_source(source,
                         "the last row, on line %" PRId64 ", is the sum of the others; `rows` :-1 "
                         "leaves it out, and `rows` : keeps it",
                         t->last_line);
}

bool ar_check_table(ar_table *t) {
    anyrank_context *ctx = t->source->ctx;
    ar_or_words(&ctx->comm, t->findings.seen, t->columns.count);
    ar_cell_position first = {0};
    for (int64_t slot = 0; slot < t->columns.count; slot++) {
        const ar_cell_position other = t->findings.non_numbers[slot];
        if (is_kept(t, slot) && other.line && (!first.line || other.line < first.line))
            first = other;
    }
    if (first.line) refuse_cell(t, first);
    int64_t used[AR_NUMBER_FORMS];
    share_forms(t, used);
    check_decimal_marks(t, used);
    if (!ar_agree(&ctx->comm)) return false;
    check_units(t);
    if (!ar_agree(&ctx->comm) || !drop_text_columns(t)) return false;
    check_grouping(t, used);
    check_rows(t);
    return ar_agree(&ctx->comm);
}
