#include "io/stored.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <stdlib.h>

/* Rows that are read together from a column-major file, however long they are. A power of two
 * would put the items of a row in one set of the cache. */
enum { COLUMN_RUN = 1000 };
/* A block of items to rearrange, small enough to stay in the nearest cache. */
enum { BLOCK_ROWS = 256, BLOCK_ITEMS = 32 };

typedef struct {
    ar_source *source;
    const ar_stored *stored;
    anyrank_array picked; /* the shape after picking */
    bool along_row;       /* a single row is being read as a vector */
    ar_row_picks rows;
    const int64_t *columns; /* to keep, or NULL for all */
    anyrank_array *array;
    void *wide; /* where f64 items wait to be rounded to f32, or NULL */
    ar_magnitudes *narrowed;
} loader;

/* Columns are picked from a column-major file as it is read, and otherwise from whole rows. */
static bool picks_from_rows(const loader *l) {
    return l->columns && !l->stored->reversed;
}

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
    l->columns = picks.columns;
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
    if (picks_from_rows(l)) box.start[1] = 0, box.count[1] = whole->shape[1];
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

static void fetch(const loader *l, const ar_box *box, void *out) {
    const ar_stored *stored = l->stored;
    stored->fetch(stored->reader, box, l->wide ? stored->array.type : l->picked.type,
                  l->wide ? l->wide : out);
    if (!l->wide) return;
    ar_device *device = &l->source->ctx->device;
    const ar_kernels *const *on_host = ar_cpu_backend()->kernels;
    const int64_t count = box->items * (ar_is_complex(l->picked.type) ? 2 : 1);
    ar_join_magnitudes(l->narrowed, on_host[1]->array->find_magnitudes(device, l->wide, count));
    on_host[0]->array->convert(device, l->wide, count, out);
}

/* Columns that are picked as the file is read are fetched by runs of neighbours. */
static void fetch_box(const loader *l, const ar_box *box, char *out) {
    const anyrank_type type = l->picked.type;
    if (!l->columns || picks_from_rows(l)) {
        fetch(l, box, out);
        return;
    }
    const int64_t *column = l->columns + box->start[0], *end = column + box->count[0];
    while (column < end && !ar_failed(&l->source->ctx->device)) {
        ar_box run = {.start = {*column, box->start[1]}, .count = {1, box->count[1]}};
        while (++column < end && *column == column[-1] + 1)
            run.count[0]++;
        run.items = run.count[0] * run.count[1];
        fetch(l, &run, out);
        out += run.items * ar_type_bytes(type);
    }
}

/* Where an item of a piece's row lies in the covering box, counted from the row's first. */
static int64_t place_in_row(const loader *l, const ar_box *piece, const int64_t *strides,
                            int64_t item) {
    if (picks_from_rows(l)) return l->columns[piece->start[1] + item];
    int64_t place = 0;
    for (int axis = l->picked.axes - 1; axis > 1; item /= piece->count[axis--])
        place += item % piece->count[axis] * strides[axis];
    return place + item * strides[1];
}

/* The sizes are spelt out so that each copy is one instruction. */
static void copy_items(char *out, const char *row, const int64_t *places, int64_t count,
                       int64_t size) {
    for (int64_t i = 0; i < count; i++) {
        if (size == 4) memcpy(out + 4 * i, row + 4 * places[i], 4);
        if (size == 8) memcpy(out + 8 * i, row + 8 * places[i], 8);
        if (size == 16) memcpy(out + 16 * i, row + 16 * places[i], 16);
    }
}

/* Copies a piece from its covering box into rows that lie `pitch` items apart. */
static void arrange(const loader *l, const ar_box *piece, const int64_t *strides, const char *in,
                    char *out, int64_t pitch) {
    const int64_t size = ar_type_bytes(l->picked.type), rows = piece->count[0];
    const int64_t width = piece->items / rows;
#pragma omp parallel for collapse(2) num_threads(l->source->ctx->device.threads)
    for (int64_t top = 0; top < rows; top += BLOCK_ROWS)
        for (int64_t left = 0; left < width; left += BLOCK_ITEMS) {
            const int64_t count = ar_min(BLOCK_ITEMS, width - left);
            int64_t places[BLOCK_ITEMS];
            for (int64_t i = 0; i < count; i++)
                places[i] = place_in_row(l, piece, strides, left + i);
            for (int64_t row = top; row < ar_min(top + BLOCK_ROWS, rows); row++)
                copy_items(out + (row * pitch + left) * size, in + row * strides[0] * size, places,
                           count, size);
        }
}

/* Skipped rows and columns are read too, and count against a piece's size. */
static ar_bands cut(const loader *l, int64_t budget) {
    const int64_t step = llabs(l->rows.step);
    int64_t spanned =
        budget / ar_max(ar_row_items(picks_from_rows(l) ? &l->stored->array : &l->picked), 1);
    if (l->stored->reversed) spanned = ar_max(spanned, COLUMN_RUN);
    const int64_t height = ar_max(ar_min(spanned / step, l->array->rows), 1);
    return ar_cut_bands(l->array, height, budget / ((height - 1) * step + 1));
}

/* `covering` is NULL if the file has the items in order. */
static void read_piece(const loader *l, const ar_box *piece, char *covering, char *out,
                       int64_t pitch) {
    int64_t strides[ANYRANK_MAX_AXES] = {0}, origin = 0;
    const ar_box box = covering_box(l, piece, strides, &origin);
    fetch_box(l, &box, covering ? covering : out);
    if (covering && !ar_failed(&l->source->ctx->device))
        arrange(l, piece, strides, covering + origin * ar_type_bytes(l->picked.type), out, pitch);
}

/* For a device, two pinned buffers take turns, so that one piece is read while the last travels. */
static bool stream(loader *l) {
    anyrank_context *ctx = l->source->ctx;
    ar_device *device = &ctx->device;
    const anyrank_array *array = l->array;
    const int64_t size = ar_type_bytes(array->type), budget = AR_PIECE_BYTES / size;
    const int64_t row = ar_row_items(array);
    const ar_bands bands = cut(l, budget);
    const bool in_order =
        l->rows.step == 1 && !picks_from_rows(l) && !(l->stored->reversed && l->picked.axes > 1);
    const int64_t covered =
        picks_from_rows(l) ? ar_max(budget, ar_row_items(&l->stored->array)) : budget;
    char *covering = in_order ? NULL : ar_allocate(device, AR_HOST, covered, size);
    const anyrank_type natural = l->stored->array.type;
    if (ar_is_floating(natural) && ar_type_bytes(natural) > size)
        l->wide = ar_allocate(device, AR_HOST, 2 * covered, size);
    const int64_t largest = ar_band_piece(&bands, 0).items;
    char *pinned =
        array->memory == ANYRANK_DEVICE ? ar_allocate(device, AR_PINNED, 2 * largest, size) : NULL;

    for (int64_t number = 0; number < bands.count && !ar_failed(device); number++) {
        ar_show_share(device, (double)number, (double)bands.count);
        const ar_box piece = ar_band_piece(&bands, number);
        char *place = ar_offset(array->data, piece.offset * size);
        if (!pinned) {
            read_piece(l, &piece, covering, place, row);
            continue;
        }
        char *stage = pinned + number % 2 * largest * size;
        const int64_t width = piece.items / piece.count[0];
        read_piece(l, &piece, covering, stage, width);
        device->backend->wait(device);
        const int64_t run = width == row ? piece.items : width;
        for (int64_t i = 0; i < piece.items / run; i++)
            ar_copy(device, place + i * row * size, stage + i * run * size, run * size);
    }
    device->backend->wait(device);
    return ar_agree(&ctx->comm) &&
           (!l->wide || ar_check_narrowing(ctx, l->source->path, *l->narrowed));
}

bool ar_load_stored(ar_source *source, const ar_stored *stored, anyrank_array *array) {
    anyrank_context *ctx = source->ctx;
    loader l = {
        .source = source, .stored = stored, .array = array, .narrowed = &(ar_magnitudes){0}};
    const int64_t *starts = plan(&l) ? ar_even_partition(&ctx->comm, l.picked.shape[0]) : NULL;
    if (!ar_agree(&ctx->comm) || !starts) return false;
    const double bytes = (double)(starts[ctx->comm.rank + 1] - starts[ctx->comm.rank]) *
                         (double)ar_row_bytes(&l.picked);
    if (!ar_reserve(ctx, AR_BACKEND, bytes, source->path)) return false;
    *array = ar_new_array(ctx, &l.picked, l.picked.type, starts);
    if (!stream(&l)) return false;
    if (source->options.vector && array->axes == 2 && array->shape[1] == 1) array->axes = 1;
    return true;
}
