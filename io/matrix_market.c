/* Matrix Market. Each rank parses its own lines and sends the entries to the ranks of their rows.
 * They arrive in the file's order, so duplicates add up alike at any rank count. */
#include "io/matrix_market.h"

#include "io/cells.h"
#include "io/selection.h"
#include "mpi/collective.h"
#include "mpi/exchange.h"
#include "runtime/arrays.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { GENERAL, SYMMETRIC, SKEW, HERMITIAN };

typedef struct {
    int64_t row, column;
    double parts[2];
} entry;

typedef struct {
    ar_source *source;
    bool listed; /* coordinate format */
    int parts, symmetry;
    int64_t rows, columns, declared, size_line;
    ar_row_picks row_picks;
    ar_column_picks column_picks;
    int64_t *slots; /* of each column among those picked, or -1; NULL for all */
    entry *entries;
    int64_t count;
} matrix;

static int next_choice(ar_cells *words, const char *const *choices, int count) {
    ar_span word;
    if (!ar_next_cell(words, &word)) return -1;
    while (count-- && !(ar_span_length(word) == (int)strlen(choices[count]) &&
                        strncasecmp(word.begin, choices[count], ar_span_length(word)) == 0))
        ;
    return count;
}

/* False unless the line holds exactly `count` numbers. */
static bool read_numbers(ar_span line, double *numbers, int count) {
    ar_cells cells = ar_cells_of(line, ' ');
    ar_span cell;
    for (int i = 0; i < count; i++) {
        const ar_number_form form =
            ar_next_cell(&cells, &cell) ? ar_read_cell(cell, &numbers[i]) : AR_NOT_A_NUMBER;
        if (form != AR_WHOLE && form != AR_WITH_POINT) return false;
    }
    return !ar_next_cell(&cells, &cell);
}

static bool is_count(double number, double least, double most) {
    return number >= least && number <= most && number == floor(number);
}

static bool read_header(matrix *m, ar_lines head) {
    ar_span line = {head.at, head.at};
    ar_next_line(&head, &line);
    ar_cells words = ar_cells_of(line, ' ');
    const bool banner = next_choice(&words, (const char *[]){"%%MatrixMarket"}, 1) == 0 &&
                        next_choice(&words, (const char *[]){"matrix"}, 1) == 0;
    const int format = next_choice(&words, (const char *[]){"array", "coordinate"}, 2);
    const int field =
        next_choice(&words, (const char *[]){"pattern", "real", "complex", "integer", "double"}, 5);
    m->symmetry = next_choice(
        &words, (const char *[]){"general", "symmetric", "skew-symmetric", "hermitian"}, 4);
    if (!banner || format < 0 || field < 0 || m->symmetry < 0 || format + field == 0)
        return ar_refuse_source(
            m->source,
            "line 1 must be a banner such as '%%%%MatrixMarket matrix coordinate real general'");
    m->listed = format;
    m->parts = field > 2 ? 1 : field;

    bool found = false;
    while (!found && ar_next_line(&head, &line))
        found = ar_has_content(line);
    double sizes[3] = {0};
    m->size_line = head.number;
    if (!found || !read_numbers(line, sizes, 2 + m->listed) || !is_count(sizes[0], 0, 0x1p40) ||
        !is_count(sizes[1], 0, 0x1p40) || !is_count(sizes[2], 0, 0x1p53))
        return ar_refuse_source(m->source,
                                "line %" PRId64 " must give the numbers of rows and columns%s",
                                head.number, m->listed ? ", and of entries" : "");
    m->rows = (int64_t)sizes[0], m->columns = (int64_t)sizes[1];
    if (m->symmetry && m->rows != m->columns)
        return ar_refuse_source(
            m->source, "line %" PRId64 ": only a square matrix can be symmetric", head.number);
    m->declared = m->listed     ? (int64_t)sizes[2]
                  : m->symmetry ? ar_times(m->rows, m->rows + (m->symmetry == SKEW ? -1 : 1)) / 2
                                : ar_times(m->rows, m->columns);
    return true;
}

static bool pick(matrix *m) {
    const bool by_columns = m->source->options.columns || m->source->options.exclude;
    if (by_columns && m->columns > 1 << 24)
        return ar_refuse_source(m->source, "columns are picked from up to 2^24 only");
    if (!ar_pick_rows(m->source, m->rows, &m->row_picks) ||
        !ar_pick_columns(m->source, m->columns, NULL, &m->column_picks))
        return false;
    if (!by_columns ||
        !(m->slots = ar_allocate(&m->source->ctx->device, AR_HOST, m->columns, sizeof *m->slots)))
        return !by_columns;
    memset(m->slots, 0xff, m->columns * sizeof *m->slots);
    for (int64_t slot = 0; slot < m->column_picks.count; slot++)
        m->slots[m->column_picks.columns[slot]] = slot;
    return true;
}

static void keep(matrix *m, entry e) {
    const int64_t from_first = e.row - m->row_picks.first;
    e.row = from_first / m->row_picks.step;
    if (m->slots) e.column = m->slots[e.column];
    if (from_first % m->row_picks.step == 0 && e.row >= 0 && e.row < m->row_picks.count &&
        e.column >= 0)
        m->entries[m->count++] = e;
}

/* An array lists its columns in turn, each from its top or, if symmetric, from its diagonal. */
static void advance(const matrix *m, entry *place, int64_t steps) {
    for (place->row += steps; place->row >= m->rows && place->column < m->columns;)
        place->row +=
            (m->symmetry ? ++place->column + (m->symmetry == SKEW) : (++place->column, 0)) -
            m->rows;
}

static bool next_entry_line(const matrix *m, ar_lines *lines, ar_span *line) {
    while (ar_next_line(lines, line))
        if (lines->number > m->size_line && ar_has_content(*line)) return true;
    return false;
}

static void parse_lines(matrix *m, ar_lines lines, int64_t before) {
    entry e = {.row = m->symmetry == SKEW};
    if (!m->listed && m->declared) advance(m, &e, before);
    for (ar_span line; !ar_failed(&m->source->ctx->device) && next_entry_line(m, &lines, &line);) {
        const int skip = m->listed ? 2 : 0;
        double numbers[4] = {1, 0, m->listed, 0};
        if (!read_numbers(line, numbers, skip + m->parts))
            ar_refuse_source(m->source, "line %" PRId64 " ('%.*s') must hold %d numbers",
                             lines.number, AR_EXCERPT(line), skip + m->parts);
        else if (m->listed && !(is_count(numbers[0], 1, (double)m->rows) &&
                                is_count(numbers[1], 1, (double)m->columns)))
            ar_refuse_source(m->source,
                             "line %" PRId64 " ('%.*s') lies outside the %" PRId64 " x %" PRId64
                             " matrix, whose indices count from 1",
                             lines.number, AR_EXCERPT(line), m->rows, m->columns);
        if (ar_failed(&m->source->ctx->device)) return;
        if (m->listed) e.row = (int64_t)numbers[0] - 1, e.column = (int64_t)numbers[1] - 1;
        memcpy(e.parts, numbers + skip, sizeof e.parts);
        keep(m, e);
        if (m->symmetry && e.row != e.column)
            keep(m, (entry){e.column,
                            e.row,
                            {m->symmetry == SKEW ? -e.parts[0] : e.parts[0],
                             m->symmetry == SYMMETRIC ? e.parts[1] : -e.parts[1]}});
        if (!m->listed) advance(m, &e, 1);
    }
}

static bool parse(matrix *m, ar_lines lines) {
    anyrank_context *ctx = m->source->ctx;
    ar_lines counted = lines;
    int64_t mine = 0;
    for (ar_span line; next_entry_line(m, &counted, &line);)
        mine++;
    const int64_t before = ar_count_before(&ctx->comm, mine), all = ar_count(&ctx->comm, mine),
                  room = m->symmetry ? 2 * mine : mine;
    if (all != m->declared)
        return ar_refuse_source(
            m->source,
            "line %" PRId64 " promises %" PRId64 " entries, but the file has %" PRId64 "%s",
            m->size_line, m->declared, all, all < m->declared ? "; it is truncated" : "");
    if (!ar_reserve(ctx, AR_HOST,
                    3.0 * (double)room * sizeof(entry) +
                        16.0 * (double)m->row_picks.count / ctx->comm.ranks,
                    m->source->path))
        return false;
    m->entries = ar_allocate(&ctx->device, AR_HOST, room, sizeof(entry));
    parse_lines(m, lines, before);
    return ar_agree(&ctx->comm);
}

/* A stable counting sort, into `groups` groups whose bounds are left in starts[0..groups]. */
static void group_entries(matrix *m, const int64_t *bounds, int64_t first_row, int64_t groups,
                          int64_t *starts) {
    ar_device *device = &m->source->ctx->device;
    entry *sorted = ar_allocate(device, AR_HOST, m->count, sizeof *sorted);
    for (int placing = 0; sorted && placing < 2; placing++) {
        for (int64_t i = 0; i < m->count; i++) {
            const int64_t row = m->entries[i].row;
            int64_t group = bounds ? row * groups / bounds[groups] : row - first_row;
            while (bounds && (row < bounds[group] || row >= bounds[group + 1]))
                group += row < bounds[group] ? -1 : 1;
            if (placing) sorted[starts[group + 1]++] = m->entries[i];
            if (!placing && group + 2 <= groups) starts[group + 2]++;
        }
        for (int64_t group = 2; !placing && group <= groups; group++)
            starts[group] += starts[group - 1];
    }
    ar_free(device, m->entries);
    m->entries = sorted;
}

static bool redistribute(matrix *m, const int64_t *starts) {
    anyrank_context *ctx = m->source->ctx;
    int64_t *bytes = ar_zeroed(&ctx->device, AR_HOST, ctx->comm.ranks + 1, sizeof *bytes);
    group_entries(m, starts, 0, ctx->comm.ranks, bytes);
    for (int r = 0; m->entries && r < ctx->comm.ranks; r++)
        bytes[r] = (bytes[r + 1] - bytes[r]) * (int64_t)sizeof(entry);
    ar_exchange exchange;
    entry *mine = ar_all_to_all(&ctx->comm, m->entries, bytes, &exchange, &m->count);
    ar_free(&ctx->device, m->entries);
    m->entries = mine;
    m->count /= sizeof(entry);
    return mine != NULL;
}

static int by_column(const void *first, const void *second) {
    const entry *a = first, *b = second;
    return a->column != b->column ? ar_compare_integers(&a->column, &b->column)
                                  : ar_compare_integers(&a->row, &b->row);
}

/* Within a row, an entry's `row` is reused for its place in the file, which orders duplicates. */
static void compress(matrix *m, anyrank_array *out, int parts) {
    ar_device *device = &m->source->ctx->device;
    int64_t *starts = out->row_starts = ar_zeroed(device, AR_HOST, out->rows + 1, sizeof *starts),
            kept = 0;
    group_entries(m, NULL, out->first_row, out->rows, starts);
    out->columns = ar_allocate(device, AR_HOST, m->count, sizeof *out->columns);
    double *values = out->data = ar_zeroed(device, AR_HOST, m->count * parts, sizeof *values);
    for (int64_t row = 0, begin = 0; values && row < out->rows; starts[++row] = kept) {
        const int64_t end = starts[row + 1];
        for (int64_t i = begin; i < end; i++)
            m->entries[i].row = i;
        qsort(m->entries + begin, end - begin, sizeof(entry), by_column);
        for (; begin < end; begin++) {
            if (kept == starts[row] || out->columns[kept - 1] != m->entries[begin].column)
                out->columns[kept++] = m->entries[begin].column;
            for (int part = 0; part < parts; part++)
                values[(kept - 1) * parts + part] += m->entries[begin].parts[part];
        }
    }
}

static bool expand(const matrix *m, anyrank_array *out, int parts) {
    anyrank_context *ctx = m->source->ctx;
    if (!ar_reserve(ctx, AR_HOST, (double)out->rows * (double)ar_row_bytes(out), m->source->path))
        return false;
    double *values = out->data = ar_zeroed(&ctx->device, AR_HOST, out->rows, ar_row_bytes(out));
    for (const entry *e = m->entries; values && e < m->entries + m->count; e++)
        for (int part = 0; part < parts; part++)
            values[((e->row - out->first_row) * out->shape[1] + e->column) * parts + part] +=
                e->parts[part];
    return true;
}

bool ar_load_matrix_market(ar_source *source, const ar_text_file *file, anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    matrix m = {.source = source};
    const int64_t *starts = read_header(&m, file->head) && pick(&m)
                                ? ar_even_partition(&ctx->comm, m.row_picks.count)
                                : NULL;
    if (!ar_agree(&ctx->comm) || !starts || !parse(&m, file->own)) return false;
    ar_free(&ctx->device, file->storage);
    if (!redistribute(&m, starts)) return false;

    const int parts = m.parts == 2 ? 2 : 1;
    anyrank_array parsed = {.type = parts == 2 ? ANYRANK_C128 : ANYRANK_F64,
                            .axes = 2,
                            .shape = {m.row_picks.count, m.column_picks.count},
                            .first_row = starts[ctx->comm.rank],
                            .rows = starts[ctx->comm.rank + 1] - starts[ctx->comm.rank]};
    if (m.listed && source->options.keep_sparse)
        compress(&m, &parsed, parts);
    else if (!expand(&m, &parsed, parts))
        return false;
    ar_free(&ctx->device, m.entries);
    return ar_agree(&ctx->comm) && ar_deliver(source, &parsed, array);
}
