/* Matrix Market. Ranks and their threads share the file by its bytes, whatever the order of its
 * entries, and list what they find. */
#include "io/text/matrix_market.h"

#include "io/text/cells.h"
#include "mpi/collective.h"

#include <inttypes.h>
#include <math.h>

enum { GENERAL, SYMMETRIC, SKEW, HERMITIAN };

typedef struct {
    ar_source *source;
    int indices; /* on each line: 2, or 1 for a vector, or 0 in the array format */
    int parts, symmetry;
    bool is_vector;
    int64_t rows, columns, declared, size_line;
} matrix;

/* One thread's lines. */
typedef struct {
    ar_lines lines;
    int64_t before, listed; /* entries in the file */
    ar_entry *entries;
    int64_t count; /* with their mirror images */
    ar_span bad;   /* the line at which it stopped, if it did */
} run;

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
        if (!form || form >= AR_WITH_COMMA) return false;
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
    const bool banner = next_choice(&words, (const char *[]){"%%MatrixMarket"}, 1) == 0;
    const int axes = 1 + next_choice(&words, (const char *[]){"vector", "matrix"}, 2);
    const int listed = next_choice(&words, (const char *[]){"array", "coordinate"}, 2);
    const int field = next_choice(
        &words,
        (const char *[]){"pattern", "real", "complex", "integer", "unsigned-integer", "double"}, 6);
    m->symmetry = next_choice(
        &words, (const char *[]){"general", "symmetric", "skew-symmetric", "hermitian"}, 4);
    if (axes == 1) m->symmetry = GENERAL;
    if (!banner || !axes || listed < 0 || field < 0 || m->symmetry < 0 || listed + field == 0)
        return ar_refuse_source(
            m->source,
            "line 1 must be a banner such as '%%%%MatrixMarket matrix coordinate real general'");
    m->parts = field > 2 ? 1 : field;

    bool found = false;
    while (!found && ar_next_line(&head, &line))
        found = ar_has_content(line);
    double sizes[3] = {0};
    m->size_line = head.number;
    /* Some programs give a vector two sizes, as they would a matrix. */
    const int given = found && read_numbers(line, sizes, 2 + listed) ? 2 : axes;
    if (!found || !read_numbers(line, sizes, given + listed) || !is_count(sizes[0], 0, 0x1p44) ||
        !is_count(sizes[1], 0, 0x1p44) || !is_count(sizes[2], 0, 0x1p53))
        return ar_refuse_source(m->source, "line %" PRId64 " must give the numbers of rows%s%s",
                                head.number, axes == 2 ? " and columns" : "",
                                listed ? ", and of entries" : "");
    m->indices = listed * given;
    m->rows = (int64_t)sizes[0], m->columns = given == 2 ? (int64_t)sizes[1] : 1;
    m->is_vector = axes == 1 && m->columns == 1;
    if (m->symmetry && m->rows != m->columns)
        return ar_refuse_source(
            m->source, "line %" PRId64 ": only a square matrix can be symmetric", head.number);
    m->declared = listed        ? (int64_t)sizes[given]
                  : m->symmetry ? ar_times(m->rows, m->rows + (m->symmetry == SKEW ? -1 : 1)) / 2
                                : ar_times(m->rows, m->columns);
    return true;
}

/* An array lists its columns in turn, each from its top or, if symmetric, from its diagonal. */
static void advance(const matrix *m, ar_entry *place, int64_t steps) {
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

static void parse_run(const matrix *m, run *shared) {
    run r = *shared;
    ar_entry e = {.row = m->symmetry == SKEW};
    if (!m->indices && m->declared) advance(m, &e, r.before);
    for (ar_span line; next_entry_line(m, &r.lines, &line);) {
        double numbers[4] = {1, 1, 1, 1};
        const bool read = read_numbers(line, numbers, m->indices + m->parts);
        const double column = m->indices == 2 ? numbers[1] : 1;
        if (!read || (m->indices && !(is_count(numbers[0], 1, (double)m->rows) &&
                                      is_count(column, 1, (double)m->columns)))) {
            r.bad = line;
            break;
        }
        if (m->indices) e.row = (int64_t)numbers[0] - 1, e.column = (int64_t)column - 1;
        e.parts[0] = numbers[m->indices], e.parts[1] = m->parts == 2 ? numbers[m->indices + 1] : 0;
        r.entries[r.count++] = e;
        if (m->symmetry && e.row != e.column)
            r.entries[r.count++] =
                (ar_entry){e.column,
                           e.row,
                           {m->symmetry == SKEW ? -e.parts[0] : e.parts[0],
                            m->symmetry == SYMMETRIC ? e.parts[1] : -e.parts[1]}};
        if (!m->indices) advance(m, &e, 1);
    }
    *shared = r;
}

static void refuse_line(const matrix *m, const run *r) {
    if (!read_numbers(r->bad, (double[4]){0}, m->indices + m->parts))
        ar_refuse_source(m->source, "line %" PRId64 " ('%.*s') must hold %d numbers",
                         r->lines.number, AR_EXCERPT(r->bad), m->indices + m->parts);
    else
        ar_refuse_source(m->source,
                         "line %" PRId64 " ('%.*s') lies outside the %" PRId64 " x %" PRId64
                         " matrix, whose indices count from 1",
                         r->lines.number, AR_EXCERPT(r->bad), m->rows, m->columns);
}

static int64_t count_entries(const matrix *m, const ar_text_file *file, run *runs) {
    int64_t mine = 0;
#pragma omp parallel for reduction(+ : mine) num_threads(file->run_count)
    for (int i = 0; i < file->run_count; i++) {
        ar_lines counted = file->runs[i];
        int64_t listed = 0;
        for (ar_span line; next_entry_line(m, &counted, &line);)
            listed++;
        runs[i] = (run){.lines = file->runs[i], .listed = listed};
        mine += listed;
    }
    return mine;
}

static bool parse(const matrix *m, const ar_text_file *file, run *runs, ar_parsed *parsed) {
    anyrank_context *ctx = m->source->ctx;
    const int64_t mine = count_entries(m, file, runs), before = ar_count_before(&ctx->comm, mine);
    const int64_t all = ar_count(&ctx->comm, mine), images = m->symmetry ? 2 : 1;
    if (all != m->declared)
        return ar_refuse_source(
            m->source,
            "line %" PRId64 " promises %" PRId64 " entries, but the file has %" PRId64 "%s",
            m->size_line, m->declared, all, all < m->declared ? "; it is truncated" : "");
    if (!ar_reserve(ctx, AR_HOST, 3.0 * (double)(images * mine) * sizeof(ar_entry),
                    m->source->path))
        return false;
    if (!(parsed->entries = ar_allocate(&ctx->device, AR_HOST, images * mine, sizeof(ar_entry))))
        return ar_agree(&ctx->comm);
    for (int64_t i = 0, done = 0; i < file->run_count; done += runs[i++].listed)
        runs[i].before = before + done, runs[i].entries = parsed->entries + images * done;
#pragma omp parallel for num_threads(file->run_count)
    for (int i = 0; i < file->run_count; i++)
        parse_run(m, &runs[i]);
    for (const run *r = runs; r < runs + file->run_count; parsed->entry_count += r++->count) {
        if (r->bad.begin) refuse_line(m, r);
        memmove(parsed->entries + parsed->entry_count, r->entries, r->count * sizeof(ar_entry));
    }
    return ar_agree(&ctx->comm);
}

bool ar_parse_matrix_market(ar_source *source, const ar_text_file *file, ar_parsed *parsed) {
    anyrank_context *ctx = source->ctx;
    matrix m = {.source = source};
    run *runs = read_header(&m, file->head)
                    ? ar_allocate(&ctx->device, AR_HOST, file->run_count, sizeof *runs)
                    : NULL;
    const anyrank_type type = m.parts == 2 ? ANYRANK_C128 : ANYRANK_F64;
    *parsed = (ar_parsed){
        .array = {.type = type, .axes = m.is_vector ? 1 : 2, .shape = {m.rows, m.columns}},
        .natural = type,
        .listed = true,
        .sparse = m.indices && !m.is_vector};
    if (!ar_agree(&ctx->comm) || !runs || !parse(&m, file, runs, parsed)) return false;
    ar_free(&ctx->device, file->storage);
    return true;
}
