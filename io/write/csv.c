/* CSV output: each rank writes its own rows at their place in the file. */
#include "io/write/output.h"

#include "io/core/words.h"
#include "mpi/collective.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NUMBER = 32, TEXT_BYTES = 1 << 20 };

typedef struct {
    ar_output *out;
    bool measuring;
    int64_t offset, used;
    char *text;
    const char **rows; /* of each dataset: a run of its rows, on the host */
} writer;

/* The fewest digits that read back as the same number. */
static int format_number(char *text, const void *items, anyrank_type type, int64_t index) {
    if (type >= ANYRANK_I32)
        return snprintf(text, LONGEST_NUMBER, "%" PRId64,
                        type == ANYRANK_I32 ? ((const int32_t *)items)[index]
                                            : ((const int64_t *)items)[index]);
    const bool single = type == ANYRANK_F32;
    const double value = ar_get(items, type, index);
    for (int digits = single ? 6 : 15;; digits++) {
        const int length = snprintf(text, LONGEST_NUMBER, "%.*g", digits,
                                    value == value ? value : __builtin_nan(""));
        const double read = strtod(text, NULL);
        if (digits == (single ? 9 : 17) || (single ? (float)read : read) == value) return length;
    }
}

static void flush(writer *w) {
    if (!w->measuring) ar_write_bytes(w->out, w->text, w->offset, w->used);
    w->offset += w->used, w->used = 0;
}

static void put(writer *w, char c) {
    w->text[w->used++] = c;
    if (w->used + LONGEST_NUMBER >= TEXT_BYTES) flush(w);
}

static void put_text(writer *w, const char *text, size_t length) {
    bool quoted = length && (strchr(" #%", text[0]) || text[length - 1] == ' ');
    for (size_t i = 0; i < length; i++)
        quoted |= strchr(",;\"\t\r\n", text[i]) != NULL;
    if (quoted) put(w, '"');
    if (ar_is_like_a_formula(text, length)) put(w, '\'');
    for (size_t i = 0; i < length; put(w, text[i++]))
        if (text[i] == '"') put(w, '"');
    if (quoted) put(w, '"');
}

static int64_t cells_in_a_row(const anyrank_array *array) {
    return array->type == ANYRANK_U8 ? 1
                                     : ar_row_items(array) * (ar_is_complex(array->type) ? 2 : 1);
}

static int64_t all_cells(const anyrank_contents *c) {
    int64_t cells = c->numbered;
    for (int i = 0; i < c->dataset_count; i++)
        cells += cells_in_a_row(c->datasets[i].array);
    return cells;
}

/* `own` counts the rank's rows, and `row` those of the run that has been fetched. */
static void put_row(writer *w, int64_t own, int64_t row) {
    const anyrank_contents *c = &w->out->contents;
    const int64_t number = c->datasets->array->first_row + own;
    int64_t left = all_cells(c);
    if (c->numbered)
        w->used += format_number(w->text + w->used, &number, ANYRANK_I64, 0),
            put(w, --left ? ',' : '\n');
    for (int i = 0; i < c->dataset_count; i++) {
        const anyrank_array *array = c->datasets[i].array;
        const anyrank_type type =
            ar_is_complex(array->type) ? ar_precision(array->type) : array->type;
        const char *items = w->rows[i] + row * ar_row_bytes(array);
        for (int64_t cell = 0, cells = cells_in_a_row(array); cell < cells;
             cell++, put(w, --left ? ',' : '\n'))
            if (array->row_starts)
                put_text(w, ar_offset(array->data, array->row_starts[own]),
                         array->row_starts[own + 1] - array->row_starts[own]);
            else if (type == ANYRANK_U8)
                put_text(w, items, strnlen(items, ar_row_bytes(array)));
            else
                w->used += format_number(w->text + w->used, items, type, cell);
    }
}

static void put_rows(writer *w) {
    anyrank_context *ctx = w->out->ctx;
    const anyrank_contents *c = &w->out->contents;
    const anyrank_array *first = c->datasets->array;
    const int64_t cells = all_cells(c),
                  rows = first->replicated && ctx->comm.rank ? 0 : first->rows;
    for (int64_t cell = 0; c->header && ctx->comm.rank == 0 && cell < cells;
         put(w, ++cell < cells ? ',' : '\n'))
        put_text(w, c->header[cell], strlen(c->header[cell]));
    const int64_t most = ar_min(1 + TEXT_BYTES / (cells + 1), rows);
    for (int64_t done = 0; done < rows && !ar_failed(&ctx->device); done += most) {
        const ar_scope scope = ar_scope_begin(&ctx->device);
        const int64_t count = ar_min(most, rows - done);
        if (!w->measuring) ar_show_share(&ctx->device, (double)done, (double)rows);
        for (int i = 0; i < c->dataset_count; i++) {
            const anyrank_array *array = c->datasets[i].array;
            const char *own = w->rows[i] = ar_offset(array->data, done * ar_row_bytes(array));
            char *copy = array->memory == ANYRANK_HOST
                             ? NULL
                             : ar_allocate(&ctx->device, AR_HOST, most, ar_row_bytes(array));
            if (copy)
                ar_fetch(&ctx->device, copy, own, count * ar_row_bytes(array)), w->rows[i] = copy;
        }
        ar_heed_cancel(&ctx->device);
        for (int64_t row = 0; row < count && !ar_failed(&ctx->device); row++)
            put_row(w, done + row, row);
        ar_scope_end(&ctx->device, scope);
    }
    flush(w);
}

/* A rank's place depends on the length of the text before it, so all but the last measure first. */
bool ar_write_csv(ar_output *out) {
    anyrank_context *ctx = out->ctx;
    const anyrank_contents *c = &out->contents;
    const anyrank_array *first = c->datasets->array;
    for (const anyrank_dataset *d = c->datasets; d < c->datasets + c->dataset_count; d++)
        if (!ar_present(d->array) || d->array->rows != first->rows ||
            d->array->replicated != first->replicated)
            ar_refuse_output(out, "the columns of a CSV file must have the same rows, split alike");
    writer w = {out, true, .text = ar_allocate(&ctx->device, AR_HOST, TEXT_BYTES + 1, 1),
                .rows = ar_allocate(&ctx->device, AR_HOST, c->dataset_count, sizeof(char *))};
    if (!ar_agree_now(&ctx->comm) || !w.rows) return false;
    if (ctx->comm.rank < ctx->comm.ranks - 1) put_rows(&w);
    w.offset = ar_count_before(&ctx->comm, w.offset);
    w.measuring = false;
    put_rows(&w);
    return ar_agree_now(&ctx->comm);
}
