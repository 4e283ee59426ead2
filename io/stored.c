#include "io/stored.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

#include <stdlib.h>

/* Rows that are read together from a column-major file, however long they are. A power of two
 * would put the items of a row in one set of the cache. */
enum { COLUMN_RUN = 1000 };

typedef struct {
    ar_source *source;
    const ar_stored *stored;
    anyrank_array picked; /* the shape after picking */
    bool along_row;       /* a single row is being read as a vector */
    ar_row_picks rows;
    /* The columns to keep: of whole rows once they are read, or of a column-major file as it is. */
    const int64_t *sifted, *fetched;
    anyrank_array *array;
} loader;

static bool plan(loader *l) {
    const ar_source *source = l->source;
    const anyrank_array *whole = &l->stored->array;
    const bool by_columns =
        (source->options.columns || source->options.exclude) && !l->stored->columns_picked;
    l->picked = *whole;
    l->picked.type = ar_delivered_type(source, whole->type);
    l->along_row =
        source->options.vector && whole->axes == 2 && whole->shape[0] == 1 && !by_columns;
    if (l->along_row)
        l->picked = (anyrank_array){.type = l->picked.type, .axes = 1, .shape = {whole->shape[1]}};
    if (!ar_pick_rows(source, l->picked.shape[0], &l->rows)) return false;
    l->picked.shape[0] = l->rows.count;
    if (!by_columns) return true;

    if (whole->axes > 2 || ar_row_items(whole) > AR_PIECE_BYTES)
        return ar_refuse_source(source,
                                "columns are picked from tables of up to 2^24 columns, not from %s",
                                ar_shape_text(whole).text);
    ar_column_picks picks;
    if (!ar_pick_columns(source, ar_row_items(whole), NULL, &picks)) return false;
    ar_note_columns(source, ar_row_items(whole), NULL, picks);
    if (whole->axes < 2) return true;
    l->picked.shape[1] = picks.count;
    *(l->stored->reversed ? &l->fetched : &l->sifted) = picks.columns;
    return true;
}

/* The least box of the file that holds a piece, and the piece's strides within that box. */
static ar_box covering_box(const loader *l, const ar_box *piece, int64_t *strides,
                           int64_t *origin) {
    const anyrank_array *whole = &l->stored->array;
    ar_box box = *piece, in_file = {.items = 1};
    const int64_t first = l->rows.first + (l->array->first_row + piece->start[0]) * l->rows.step;
    const int64_t last = first + (piece->count[0] - 1) * l->rows.step;
    const int row_axis = l->along_row;
    box.start[0] = 0, box.count[0] = 1;
    box.start[row_axis] = ar_min(first, last);
    box.count[row_axis] = llabs(last - first) + 1;
    if (l->sifted) box.start[1] = 0, box.count[1] = whole->shape[1];
    for (int place = whole->axes - 1; place >= 0; place--) {
        const int axis = l->stored->reversed ? whole->axes - 1 - place : place;
        in_file.start[place] = box.start[axis];
        in_file.count[place] = box.count[axis];
        strides[axis] = in_file.items;
        in_file.items *= box.count[axis];
    }
    *origin = (first - box.start[row_axis]) * strides[row_axis];
    strides[0] = strides[row_axis] * l->rows.step;
    return in_file;
}

/* Columns that are picked as the file is read are fetched by runs of neighbours. */
static void fetch_box(const loader *l, const ar_box *box, char *out) {
    const anyrank_type type = l->picked.type;
    if (!l->fetched) {
        l->stored->fetch(l->stored->reader, box, type, out);
        return;
    }
    const int64_t *column = l->fetched + box->start[0], *end = column + box->count[0];
    while (column < end && !ar_failed(&l->source->ctx->device)) {
        ar_box run = {.start = {*column, box->start[1]}, .count = {1, box->count[1]}};
        while (++column < end && *column == column[-1] + 1)
            run.count[0]++;
        run.items = run.count[0] * run.count[1];
        l->stored->fetch(l->stored->reader, &run, type, out);
        out += run.items * ar_type_bytes(type);
    }
}

/* Copies the piece's items, in order, from their places in the covering box. */
static void arrange(const loader *l, const ar_box *piece, const int64_t *strides, const char *in,
                    char *out) {
    const int last = l->picked.axes - 1;
    const int64_t size = ar_type_bytes(l->picked.type), length = piece->count[last];
    const int64_t *columns = l->sifted ? l->sifted + piece->start[1] : NULL;
    for (int64_t line = 0; line < piece->items / length; line++) {
        int64_t from = 0;
        for (int64_t axis = last - 1, rest = line; axis >= 0; rest /= piece->count[axis--])
            from += rest % piece->count[axis] * strides[axis];
        for (int64_t i = 0; i < length; i++, out += size) {
            const char *item = in + (from + (columns ? columns[i] : i) * strides[last]) * size;
            if (size == 8)
                memcpy(out, item, 8);
            else
                memcpy(out, item, size);
        }
    }
}

/* How many rows a piece has. Skipped rows and columns are read too, and count against its size. */
static int64_t band_height(const loader *l, int64_t budget) {
    int64_t spanned = budget / ar_max(ar_row_items(l->sifted ? &l->stored->array : &l->picked), 1);
    if (l->stored->reversed) spanned = ar_max(spanned, COLUMN_RUN);
    return ar_max(ar_min(spanned / llabs(l->rows.step), l->array->rows), 1);
}

/* A piece is the same part of each row in a band. Two pinned buffers take turns, so that one piece
 * is read while the last travels to the card. */
static bool stream(const loader *l) {
    anyrank_context *ctx = l->source->ctx;
    ar_device *device = &ctx->device;
    const anyrank_array *array = l->array;
    const int64_t size = ar_type_bytes(array->type), budget = AR_PIECE_BYTES / size;
    const int64_t row = ar_row_items(array), height = band_height(l, budget);
    const int64_t width = ar_min(row, budget / ((height - 1) * llabs(l->rows.step) + 1));
    const ar_pieces parts = ar_cut_rows(array, 1, width);
    const bool arranging =
        l->rows.step != 1 || l->sifted || (l->stored->reversed && l->picked.axes > 1);
    const bool staging = array->memory == ANYRANK_DEVICE || (height > 1 && width < row);

    const int64_t covered = l->sifted ? ar_max(budget, ar_row_items(&l->stored->array)) : budget;
    char *covering = arranging ? ar_allocate(device, AR_HOST, covered, size) : NULL;
    char *pinned = staging ? ar_allocate(device, AR_PINNED, 2 * height * width, size) : NULL;
    const int64_t pieces = ar_ceil_div(array->rows, height) * parts.count;
    for (int64_t number = 0; number < pieces && !ar_failed(device); number++) {
        ar_box piece = ar_piece(&parts, number % parts.count);
        piece.start[0] = number / parts.count * height;
        piece.count[0] = ar_min(height, array->rows - piece.start[0]);
        piece.items *= piece.count[0];
        int64_t strides[ANYRANK_MAX_AXES] = {0}, origin = 0;
        const ar_box box = covering_box(l, &piece, strides, &origin);
        char *place = ar_offset(array->data, (piece.start[0] * row + piece.offset) * size);
        char *landing = staging ? pinned + number % 2 * height * width * size : place;
        fetch_box(l, &box, arranging ? covering : landing);
        if (arranging) arrange(l, &piece, strides, covering + origin * size, landing);
        device->backend->wait(device);
        const int64_t copies = width < row ? piece.count[0] : 1;
        const int64_t bytes = piece.items / copies * size;
        for (int64_t i = 0; staging && i < copies; i++)
            ar_copy(device, place + i * row * size, landing + i * bytes, bytes);
    }
    device->backend->wait(device);
    return ar_agree(ctx);
}

bool ar_load_stored(ar_source *source, const ar_stored *stored, anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    loader l = {.source = source, .stored = stored, .array = array};
    const int64_t *starts = plan(&l) ? ar_even_partition(ctx, l.picked.shape[0]) : NULL;
    if (!ar_agree(ctx) || !starts) return false;
    const double bytes =
        (double)(starts[ctx->rank + 1] - starts[ctx->rank]) * (double)ar_row_bytes(&l.picked);
    if (!ar_reserve(ctx, AR_BACKEND, bytes, source->path)) return false;
    *array = ar_new_array(ctx, &l.picked, l.picked.type, starts);
    if (!stream(&l)) return false;
    if (source->options.vector && array->axes == 2 && array->shape[1] == 1) array->axes = 1;
    return true;
}
