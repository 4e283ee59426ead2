/* Text tables. Each rank's threads parse its own lines; the rows are then split evenly. */
#include "io/text/table.h"

#include "io/core/row_ids.h"
#include "io/core/texts.h"
#include "io/text/matrix_market.h"
#include "mpi/collective.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <zlib.h>

/* One thread's lines. */
typedef struct {
    ar_lines lines;
    int64_t first_row, rows; /* among all of the file's */
    int64_t first_skipped;
    ar_findings findings;
    ar_cell_position
        misshapen; /* the first line that does not fit the table; `cell` is all of it */
    ar_span last_row;
} run;

static int64_t last_line_with_a_row(const ar_table *t, const ar_text_file *file) {
    int64_t last = 0;
    for (int i = file->run_count - 1; i >= 0 && !last; i--) {
        ar_lines lines = file->runs[i];
        for (ar_span line; ar_next_line(&lines, &line);)
            if (ar_is_row(t, line)) last = lines.number;
    }
    return last;
}

static int64_t count_rows(ar_table *t, const ar_text_file *file, run *runs) {
    ar_comm *comm = &t->source->ctx->comm;
    t->last_line = last_line_with_a_row(t, file);
    ar_max_words(comm, &t->last_line, 1);
    int64_t rows = 0;
#pragma omp parallel for reduction(+ : rows) num_threads(file->run_count)
    for (int i = 0; i < file->run_count; i++) {
        run r = {.lines = file->runs[i]};
        ar_lines lines = r.lines;
        for (ar_span line; ar_next_row(t, &lines, &line, &r.first_skipped); r.rows++)
            r.last_row = line;
        rows += (runs[i] = r).rows;
    }
    int64_t first = ar_count_before(comm, rows);
    for (int i = 0; i < file->run_count; first += runs[i++].rows)
        runs[i].first_row = first;
    return ar_count(comm, rows);
}

static bool pick_columns(ar_table *t) {
    const ar_source *source = t->source;
    ar_column_picks asked;
    if (!ar_pick_columns(source, t->layout.columns, t->layout.names, &asked)) return false;
    t->columns = (ar_column_picks){
        ar_allocate(&source->ctx->device, AR_HOST, asked.count, sizeof(int64_t)), 0};
    for (int64_t i = 0; t->columns.columns && i < asked.count; i++) {
        const int64_t column = asked.columns ? asked.columns[i] : i;
        if (column == 0 && t->layout.has_index && !ar_asks_for_columns(source, t->layout.names))
            ar_notify(source->ctx, ANYRANK_NOTE, "%s: skipping column 1, the index of its rows",
                      source->path);
        else if (t->layout.holds_ids && t->layout.holds_ids[column])
            ar_note_ids(source, t->layout.names, column);
        else
            t->columns.columns[t->columns.count++] = column;
    }
    return t->columns.columns != NULL;
}

static void note(ar_cell_position *first, ar_cell_position here) {
    if (!first->line) *first = here;
}

/* Gives the cell without its unit. */
static ar_span note_unit(ar_findings *f, int64_t slot, ar_cell_position here) {
    ar_span unit;
    const ar_span number = ar_split_unit(here.cell, &unit);
    if (ar_is_missing(here.cell) || (number.end == here.cell.end && ar_is_word(number, "nan")))
        return number;
    const int64_t mask = (1 << AR_UNIT_BITS) - 1,
                  hash = (int64_t)crc32(0, (const Bytef *)unit.begin, ar_span_length(unit)) & mask;
    const int64_t seen = (hash | (~hash & mask) << AR_UNIT_BITS) << AR_UNIT_SHIFT;
    if (seen & ~f->seen[slot]) f->seen[slot] |= seen, f->with_units[slot] = here;
    return number;
}

static void parse_cell(const ar_table *t, ar_findings *f, int64_t slot, ar_cell_position here,
                       double *out) {
    const ar_span cell = t->layout.has_unit[here.column] ? note_unit(f, slot, here) : here.cell;
    const ar_number_form form = ar_read_grouped_cell(cell, t->source->options.thousands, out);
    if (form) {
        const bool grouped = form == AR_POINT_OR_THOUSANDS || form == AR_COMMA_OR_THOUSANDS;
        const int64_t seen = AR_SAW_NUMBER |
                             (form == AR_WHOLE && isfinite(*out) ? AR_SAW_WHOLE : 0) |
                             (grouped && cell.end[-1] == '0' ? AR_SAW_ROUND_GROUP : 0);
        if (seen & ~f->seen[slot]) f->seen[slot] |= seen;
        note(&f->forms[form], here);
        if (form == AR_WHOLE && !f->rounded.line && ar_is_rounded_integer(cell, *out))
            f->rounded = here;
        return;
    }
    *out = NAN;
    const bool missing = ar_is_missing(cell);
    if (!missing || !t->source->options.keep_missing) note(&f->non_numbers[slot], here);
    if (!missing && !(f->seen[slot] & AR_SAW_DECORATED) && ar_is_decorated_number(cell))
        f->seen[slot] |= AR_SAW_DECORATED;
    if (!missing && !(f->seen[slot] & AR_SAW_WORDS))
        f->seen[slot] |= ar_is_number_with_unit(cell) ? AR_SAW_UNIT : AR_SAW_WORDS;
}

/* Threads cannot share the heap, so a text's row first says where it lies in the file. */
typedef struct {
    ar_span cell;
    int64_t line; /* negative if the cell is quoted */
} parsed_text;

_Static_assert(sizeof(parsed_text) == sizeof(ar_text_reference), "one takes the other's place");

static void store_texts(const ar_table *t) {
    for (double *row = t->values; row < t->values + t->count * t->width; row += t->width) {
        parsed_text text;
        char number[24];
        memcpy(&text, row, sizeof text);
        if (t->source->options.line_numbers)
            text.cell = (ar_span){
                number, number + snprintf(number, sizeof number, "%" PRId64, imaxabs(text.line))};
        const ar_text_reference stored =
            ar_store_text(&t->source->ctx->device, t->source->texts, text.cell.begin,
                          ar_span_length(text.cell), text.line < 0);
        memcpy(row, &stored, sizeof stored);
    }
}

/* Returns whether the line has the table's shape. */
static bool parse_row(const ar_table *t, const int64_t *slots, ar_findings *f, ar_span line,
                      int64_t number, double *out) {
    ar_cells cells = ar_cells_of(line, t->layout.separator);
    ar_span cell;
    for (int column = 0; column < t->layout.columns; column++) {
        if (!ar_next_cell(&cells, &cell)) {
            /* Between blanks there is no telling which cell is missing. */
            if (t->layout.separator == ' ' && t->layout.columns > 1) return false;
            cell = (ar_span){line.end, line.end};
        }
        if (slots[column] >= 0 && t->source->options.keep_text)
            memcpy(out,
                   &(parsed_text){cell, cell.begin > line.begin && cell.begin[-1] == '"' ? -number
                                                                                         : number},
                   sizeof(parsed_text));
        else if (slots[column] >= 0)
            parse_cell(t, f, slots[column], (ar_cell_position){number, column, cell},
                       out + slots[column]);
    }
    while (ar_next_cell(&cells, &cell))
        if (cell.begin < cell.end) return false;
    return !cells.unclosed;
}

static void refuse_shape(const ar_table *t, ar_cell_position line) {
    ar_cells cells = ar_cells_of(line.cell, t->layout.separator);
    int count = 0, beyond = 0;
    for (ar_span cell; ar_next_cell(&cells, &cell);)
        if (++count > t->layout.columns && !beyond && cell.begin < cell.end) beyond = count;
    if (cells.unclosed)
        ar_refuse_source(t->source, "line %" PRId64 " leaves a quote open", line.line);
    else if (beyond)
        ar_refuse_source(t->source,
                         "line %" PRId64 " has a cell in column %d, but the table has %d columns",
                         line.line, beyond, t->layout.columns);
    else
        ar_refuse_source(t->source, "line %" PRId64 " has %d cells, but the table has %d columns",
                         line.line, count, t->layout.columns);
}

static void parse_run(const ar_table *t, const int64_t *slots, run *shared) {
    enum { ROWS_BETWEEN_REPORTS = 4096 };
    run r = *shared;
    int64_t before;
    const ar_row_picks own =
        ar_picks_within(t->rows, (ar_range){r.first_row, r.first_row + r.rows}, &before);
    double *out = t->values + (before - t->first) * t->width;
    ar_span line;
    for (int64_t row = 0, done = 0;
         done < own.count && !r.misshapen.line && ar_next_row(t, &r.lines, &line, &r.first_skipped);
         row++) {
        if (row % ROWS_BETWEEN_REPORTS == 0 && omp_get_thread_num() == 0 && !t->source->one_of_many)
            ar_show_share(&t->source->ctx->device, (double)done, (double)own.count);
        if (row == own.first + done * own.step &&
            !parse_row(t, slots, &r.findings, line, r.lines.number, out + done++ * t->width))
            r.misshapen = (ar_cell_position){r.lines.number, 0, line};
    }
    *shared = r;
}

static void merge_run(ar_table *t, const run *r) {
    if (r->misshapen.line) refuse_shape(t, r->misshapen);
    for (int form = 0; form < AR_NUMBER_FORMS; form++)
        note(&t->findings.forms[form], r->findings.forms[form]);
    note(&t->findings.rounded, r->findings.rounded);
    for (int64_t slot = 0; slot < t->columns.count; slot++) {
        note(&t->findings.non_numbers[slot], r->findings.non_numbers[slot]);
        if ((r->findings.seen[slot] & ~t->findings.seen[slot]) >> AR_UNIT_SHIFT)
            t->findings.with_units[slot] = r->findings.with_units[slot];
        t->findings.seen[slot] |= r->findings.seen[slot];
    }
    if (!t->first_skipped) t->first_skipped = r->first_skipped;
}

static ar_findings new_findings(const ar_table *t) {
    ar_device *device = &t->source->ctx->device;
    return (ar_findings){
        .non_numbers = ar_zeroed(device, AR_HOST, t->columns.count, sizeof(ar_cell_position)),
        .with_units = ar_zeroed(device, AR_HOST, t->columns.count, sizeof(ar_cell_position)),
        .seen = ar_zeroed(device, AR_HOST, t->columns.count, sizeof(int64_t))};
}

static bool parse_runs(ar_table *t, run *runs, int count, int64_t all_rows) {
    anyrank_context *ctx = t->source->ctx;
    const ar_range own = {runs[0].first_row, runs[count - 1].first_row + runs[count - 1].rows};
    t->count = ar_picks_within(t->rows, own, &t->first).count;
    t->has_last_row = t->count && own.end == all_rows &&
                      t->rows.first + (t->rows.count - 1) * t->rows.step == all_rows - 1;
    if (!ar_reserve(ctx, AR_HOST, 8.0 * (double)t->count * (double)t->width, t->source->path))
        return false;
    const int64_t *slots = ar_column_slots(t->source, t->layout.columns, t->columns);
    t->findings = new_findings(t);
    for (int i = 0; i < count; i++)
        runs[i].findings = new_findings(t);
    t->values = ar_allocate(&ctx->device, AR_HOST, t->count, t->width * (int64_t)sizeof(double));
    if (!t->values) return ar_agree(&ctx->comm);
#pragma omp parallel for num_threads(count)
    for (int i = 0; i < count; i++)
        parse_run(t, slots, &runs[i]);
    for (int i = 0; i < count; i++)
        merge_run(t, &runs[i]);
    if (t->source->options.keep_text && !ar_failed(&ctx->device)) store_texts(t);
    return ar_agree(&ctx->comm);
}

/* The caller's picks count a row of totals, which is then left out. */
static bool pick_rows(ar_table *t, const ar_text_file *file, const run *runs, int64_t rows,
                      ar_row_picks *picks) {
    ar_span last_row = {0};
    for (const run *r = runs; r < runs + file->run_count; r++)
        if (r->rows && r->first_row + r->rows == rows) last_row = r->last_row;
    if (!ar_pick_rows(t->source, rows, picks)) return false;
    t->rows = ar_rising_picks(*picks);
    bool has_totals = false;
    const bool picks_last =
        t->rows.count && t->rows.first + (t->rows.count - 1) * t->rows.step == rows - 1;
    if (picks_last && rows > 2 && !ar_find_row_of_totals(t, file, last_row, &has_totals))
        return false;
    if (!has_totals) return true;
    if (!t->source->options.keep_text)
        ar_notify(t->source->ctx, ANYRANK_NOTE,
                  "%s: skipping line %" PRId64 ", which sums up the other rows; `rows` : keeps it",
                  t->source->path, t->last_line);
    t->rows.count = --picks->count;
    if (picks->step < 0) picks->first += picks->step;
    return true;
}

static bool parse_table(ar_source *source, const ar_text_file *file, ar_parsed *parsed) {
    anyrank_context *ctx = source->ctx;
    ar_table t = {.source = source};
    run *runs = ar_allocate(&ctx->device, AR_HOST, file->run_count, sizeof *runs);
    if (runs && ar_find_layout(source, file->head, &t.layout) && t.layout.columns) pick_columns(&t);
    *parsed = (ar_parsed){.array = {.type = ANYRANK_F64, .axes = 2}, .natural = ANYRANK_F64};
    if (!ar_agree(&ctx->comm) || !runs) return false;
    if (t.layout.columns == 0) return true;
    const int64_t rows = count_rows(&t, file, runs);
    ar_row_picks asked;
    if (!pick_rows(&t, file, runs, rows, &asked)) return false;
    const bool as_text = source->options.keep_text;
    if (as_text && t.columns.count != 1)
        return ar_refuse_source(source, "text is read from one column, not from %" PRId64,
                                t.columns.count);
    t.width = as_text ? (int64_t)(sizeof(ar_text_reference) / sizeof(double)) : t.columns.count;
    if (!parse_runs(&t, runs, file->run_count, rows) || (!as_text && !ar_check_table(&t)))
        return false;
    parsed->is_text = as_text, parsed->picked = asked, parsed->units = t.units;
    ar_free(&ctx->device, file->storage);
    parsed->array = (anyrank_array){.type = ANYRANK_F64,
                                    .axes = 2,
                                    .shape = {t.rows.count, as_text ? t.width : t.columns.count},
                                    .first_row = t.first,
                                    .rows = t.count,
                                    .data = t.values};
    parsed->names = as_text ? NULL : ar_picked_names(source, t.layout.names, t.columns);
    return (asked.step > 0 ||
            ar_keep_rows(ctx, parsed, (ar_row_picks){asked.count - 1, -1, asked.count})) &&
           ar_agree(&ctx->comm);
}

static bool parse(ar_source *source, ar_parsed *parsed) {
    ar_text_file file;
    if (!ar_load_lines(source, &file)) return false;
    const bool is_matrix = strncasecmp(file.head.at, "%%MatrixMarket", 14) == 0 ||
                           ar_has_suffix(source->path, ".mtx") ||
                           ar_has_suffix(source->path, ".mtx.gz");
    return (is_matrix ? ar_parse_matrix_market : parse_table)(source, &file, parsed);
}

static bool claims(const ar_source *source) {
    (void)source;
    return true;
}

static bool open_text(ar_source *source) {
    const char *mark = source->options.thousands;
    source->parse = parse;
    return !mark || (*mark && strlen(mark) <= 3 && !strpbrk(mark, "0123456789+-eEdD")) ||
           ar_refuse(&source->ctx->device,
                     "`thousands` takes one mark, such as a point, a comma or a blank, not '%s'",
                     mark);
}

const ar_reader ar_text_reader = {claims, open_text, NULL};
