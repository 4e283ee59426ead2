/* Text tables. Each rank parses its own lines; the rows are then split evenly. */
#include "io/matrix_market.h"
#include "io/selection.h"
#include "io/table_layout.h"
#include "mpi/collective.h"
#include "mpi/exchange.h"

#include <inttypes.h>

typedef struct {
    int64_t line; /* 0 if there is none */
    int column;
    ar_span cell;
} cell_position;

typedef struct {
    ar_source *source;
    ar_table_layout layout;
    ar_lines lines;
    ar_row_picks rows; /* in rising order */
    bool backwards;    /* but asked for in falling order */
    ar_column_picks columns;
    int64_t first, count; /* this rank's rows among all, then among those picked */
    int64_t *slots;       /* of each column among those picked, or -1 */
    double *values;
    /* For each picked column: whether it has a number, or something decorated; and its first other
     * cell. */
    int64_t *numeric, *decorated;
    cell_position *non_numbers, forms[AR_NUMBER_FORMS];
} table;

static bool next_row(const table *t, ar_lines *lines, ar_span *line) {
    while (ar_next_line(lines, line))
        if (lines->number >= t->layout.first_line && ar_has_content(*line)) return true;
    return false;
}

static bool pick(table *t) {
    anyrank_context *ctx = t->source->ctx;
    ar_lines lines = t->lines;
    for (ar_span line; next_row(t, &lines, &line);)
        t->count++;
    t->first = ar_count_before(&ctx->comm, t->count);
    if (!ar_pick_rows(t->source, ar_count(&ctx->comm, t->count), &t->rows) ||
        !ar_pick_columns(t->source, t->layout.columns, t->layout.names, &t->columns))
        return false;
    t->backwards = t->rows.step < 0;
    if (t->backwards) {
        t->rows.first += ar_max(t->rows.count - 1, 0) * t->rows.step;
        t->rows.step = -t->rows.step;
    }
    const int64_t width = t->columns.count;
    if (!t->columns.columns)
        t->columns.columns = ar_allocate(&ctx->device, AR_HOST, width, sizeof(int64_t));
    t->slots = ar_allocate(&ctx->device, AR_HOST, t->layout.columns, sizeof *t->slots);
    t->numeric = ar_zeroed(&ctx->device, AR_HOST, 2 * width, sizeof *t->numeric);
    t->non_numbers = ar_zeroed(&ctx->device, AR_HOST, width, sizeof *t->non_numbers);
    if (!t->non_numbers) return false;
    t->decorated = t->numeric + width;
    memset(t->slots, 0xff, t->layout.columns * sizeof *t->slots);
    for (int64_t slot = 0; slot < width; slot++) {
        if (!t->source->options.columns && !t->source->options.exclude)
            t->columns.columns[slot] = slot;
        t->slots[t->columns.columns[slot]] = slot;
    }
    return true;
}

static bool parse_row(table *t, ar_span line, int64_t number, double *out) {
    ar_cells cells = ar_cells_of(line, t->layout.separator);
    int column = 0;
    for (ar_span cell; column < t->layout.columns; column++) {
        if (!ar_next_cell(&cells, &cell)) {
            /* Between blanks there is no telling which cell is missing. */
            if (t->layout.separator == ' ')
                return ar_refuse_source(
                    t->source, "line %" PRId64 " has %d cells, but the table has %d columns",
                    number, column, t->layout.columns);
            cell = (ar_span){line.end, line.end};
        }
        const int64_t slot = t->slots[column];
        if (slot < 0) continue;
        const ar_number_form form = ar_read_cell(cell, &out[slot]);
        cell_position *seen = form ? &t->forms[form] : &t->non_numbers[slot];
        if (!seen->line) *seen = (cell_position){number, column, cell};
        if (form)
            t->numeric[slot] = true;
        else if (!t->decorated[slot])
            t->decorated[slot] = ar_is_decorated_number(cell);
    }
    for (ar_span cell; ar_next_cell(&cells, &cell); column++)
        if (cell.begin < cell.end)
            return ar_refuse_source(
                t->source, "line %" PRId64 " has a cell in column %d, but the table has %d columns",
                number, column + 1, t->layout.columns);
    return !cells.unclosed ||
           ar_refuse_source(
               t->source, "line %" PRId64 " leaves a quote open; a cell cannot span lines", number);
}

/* How many of the picked rows lie before this one. */
static int64_t picked_before(const table *t, int64_t row) {
    return ar_min(ar_ceil_div(ar_max(row - t->rows.first, 0), t->rows.step), t->rows.count);
}

static bool parse(table *t) {
    enum { ROWS_BETWEEN_REPORTS = 4096 };
    anyrank_context *ctx = t->source->ctx;
    int64_t row = t->first;
    t->first = picked_before(t, row);
    t->count = picked_before(t, row + t->count) - t->first;
    if (!ar_reserve(ctx, AR_HOST, 8.0 * (double)t->count * (double)t->columns.count,
                    t->source->path))
        return false;
    t->values =
        ar_allocate(&ctx->device, AR_HOST, t->count, t->columns.count * (int64_t)sizeof(double));
    ar_span line;
    for (int64_t done = 0;
         done < t->count && !ar_failed(&ctx->device) && next_row(t, &t->lines, &line); row++) {
        if (row % ROWS_BETWEEN_REPORTS == 0)
            ar_show_share(&ctx->device, (double)done, (double)t->count);
        if (row == t->rows.first + (t->first + done) * t->rows.step)
            parse_row(t, line, t->lines.number, t->values + done++ * t->columns.count);
    }
    return ar_agree(&ctx->comm);
}

static bool refuse_cell(const table *t, cell_position seen, const char *complaint) {
    const char *name = t->layout.names ? t->layout.names[seen.column] : "";
    return ar_refuse_source(t->source, "line %" PRId64 ", column %d%s%.40s%s: '%.*s' %s", seen.line,
                            seen.column + 1, *name ? " (" : "", name, *name ? ")" : "",
                            AR_EXCERPT(seen.cell), complaint);
}

/* A column with no numbers at all is left out, unless it was asked for. In any other, every cell
 * counts. */
static bool check_cells(table *t) {
    anyrank_context *ctx = t->source->ctx;
    ar_max_words(&ctx->comm, t->numeric, 2 * t->columns.count);
    cell_position first = {0};
    for (int64_t slot = 0; slot < t->columns.count; slot++) {
        const cell_position non_number = t->non_numbers[slot];
        t->numeric[slot] |= t->decorated[slot] || t->source->options.columns || t->rows.count == 0;
        if (t->numeric[slot] && non_number.line && (!first.line || non_number.line < first.line))
            first = non_number;
    }
    if (first.line)
        refuse_cell(t, first,
                    first.cell.begin == first.cell.end ? "is empty, but a number is needed"
                    : ar_is_malformed_number(first.cell)
                        ? "is not a plain number; save it without units, grouping or gaps"
                        : "is not a number");

    int64_t used[AR_NUMBER_FORMS];
    for (int form = 0; form < AR_NUMBER_FORMS; form++)
        used[form] = t->forms[form].line > 0;
    ar_max_words(&ctx->comm, used, AR_NUMBER_FORMS);
    const cell_position comma =
        t->forms[used[AR_WITH_COMMA] ? AR_WITH_COMMA : AR_COMMA_OR_THOUSANDS];
    if (comma.line && used[AR_WITH_POINT])
        refuse_cell(t, comma,
                    "has a comma, but other numbers have a point; save the table with one decimal "
                    "mark and no grouping");
    if (comma.line && !used[AR_WITH_COMMA] && t->layout.separator != ';')
        refuse_cell(t, comma,
                    "may have a decimal comma or a thousands separator; save it with decimal "
                    "points, or with semicolons");
    return ar_agree(&ctx->comm);
}

static bool drop_text_columns(table *t) {
    const int64_t width = t->columns.count;
    t->columns.count = 0;
    for (int64_t slot = 0; slot < width; slot++) {
        const int64_t column = t->columns.columns[slot];
        const char *name = t->layout.names ? t->layout.names[column] : "";
        if (t->numeric[slot])
            t->columns.columns[t->columns.count++] = column;
        else if (slot - t->columns.count < 8)
            ar_notify(t->source->ctx, ANYRANK_NOTE,
                      "%s: skipping column %" PRId64 "%s%.40s%s, which has no numbers",
                      t->source->path, column + 1, *name ? " (" : "", name, *name ? ")" : "");
    }
    for (int64_t i = 0, kept = 0; t->columns.count < width && i < t->count * width; i++)
        if (t->numeric[i % width]) t->values[kept++] = t->values[i];
    if (t->columns.count == 0) return ar_refuse_source(t->source, "no column holds numbers");
    ar_note_columns(t->source, t->layout.columns, t->layout.names, t->columns);
    return true;
}

/* Each rank turns its rows over, and trades them with its mirror image. */
static bool reverse_rows(table *t) {
    anyrank_context *ctx = t->source->ctx;
    const int64_t width = t->columns.count, row_bytes = width * (int64_t)sizeof(double);
    for (int64_t i = 0; i < t->count / 2 * width; i++) {
        double *mirror = t->values + (t->count - 1 - i / width) * width + i % width;
        const double value = t->values[i];
        t->values[i] = *mirror;
        *mirror = value;
    }
    int64_t *bytes = ar_zeroed(&ctx->device, AR_HOST, ctx->comm.ranks, sizeof *bytes), arrived;
    if (bytes) bytes[ctx->comm.ranks - 1 - ctx->comm.rank] = t->count * row_bytes;
    double *received = ar_all_to_all(&ctx->comm, t->values, bytes, &(ar_exchange){0}, &arrived);
    if (!received) return false;
    ar_free(&ctx->device, t->values);
    t->values = received;
    t->count = arrived / row_bytes;
    t->first = ar_count_before(&ctx->comm, t->count);
    return true;
}

static bool claims(const ar_source *source) {
    (void)source;
    return true;
}

static bool load(ar_source *source, anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    ar_text_file file;
    if (!ar_load_lines(source, &file)) return false;
    if (strncasecmp(file.head.at, "%%MatrixMarket", 14) == 0 ||
        ar_has_suffix(source->path, ".mtx") || ar_has_suffix(source->path, ".mtx.gz"))
        return ar_load_matrix_market(source, &file, array);

    table t = {.source = source, .lines = file.own};
    ar_find_layout(source, file.head, &t.layout);
    if (ar_agree(&ctx->comm)) pick(&t);
    if (!ar_agree(&ctx->comm) || !parse(&t) || !check_cells(&t) || !drop_text_columns(&t))
        return false;
    ar_free(&ctx->device, file.storage);
    if (t.backwards && !reverse_rows(&t)) return false;

    anyrank_array parsed = {.type = ANYRANK_F64,
                            .axes = 2,
                            .shape = {t.rows.count, t.columns.count},
                            .first_row = t.first,
                            .rows = t.count,
                            .data = t.values};
    return ar_deliver(source, &parsed, array);
}

const ar_reader ar_text_reader = {claims, load};
