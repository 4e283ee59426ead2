/* The rows that a rank wants are cut into tiles: boxes of about a megabyte, made of whole chunks.
 * Each thread in turn takes a tile and fetches it as it is stored. It is then converted and placed
 * where it lies, in the thread's cache or on the GPU, so narrow types cross the bus narrow. */
#include "io/core/tiles.h"

#include "io/core/binary.h"

#include <omp.h>
#include <stdlib.h>

enum {
    TILE_BYTES = 1000000, /* a power of two would put a transposed row in one set of the cache */
    TRANSPOSED_RUN = 64,  /* items that a column-major tile adds to a row */
    SMALL_ROW_BYTES = 4096,
    MOST_PINNED_BYTES = 16 << 20, /* for one tile */
    MOST_BUFFER_BYTES = 1 << 30   /* for all threads' tiles, unless one is larger */
};

typedef struct {
    ar_stored *stored;
    int row_axis;
    ar_row_picks rows; /* rising */
    char *out;         /* where the lowest row goes */
    int64_t to[ANYRANK_MAX_AXES];
    const int64_t *slots, *resident_slots;
    ar_range wanted[ANYRANK_MAX_AXES];
    int64_t origin[ANYRANK_MAX_AXES], size[ANYRANK_MAX_AXES], pitch[ANYRANK_MAX_AXES],
        cuts[ANYRANK_MAX_AXES];
    int64_t tiles, tile_bytes, first_task;
    ar_unpacking unpacking; /* what all its tiles share */
    bool verbatim;          /* the stored items are the values */
} tiling;

typedef struct {
    ar_device *device;
    const ar_backend *backend; /* the CPU's where the rows go to the host */
    anyrank_type type;
    bool to_device;
    char *buffers[2], *landing; /* a thread's own; the buffers take turns */
    int turn;
} worker;

/* A column-major tile first gets enough of the user's last axes to write runs, and then as much of
 * the file's last axes as fits, to read runs. */
static void choose_size(tiling *t) {
    const ar_stored *s = t->stored;
    const int64_t budget = TILE_BYTES / ar_item_bytes(s);
    int64_t items = 1, length[ANYRANK_MAX_AXES] = {0};
    for (int axis = 0; axis < s->axes; axis++) {
        const int64_t granule = ar_max(s->granule[axis], 1);
        t->origin[axis] = t->wanted[axis].begin / granule * granule;
        length[axis] = t->wanted[axis].end - t->origin[axis];
        t->size[axis] = ar_min(granule, length[axis]);
        items = ar_times(items, t->size[axis]);
    }
    for (int axis = 0; s->reversed && !s->sequential && !s->granule[0] && axis < s->axes - 1;
         axis++)
        items *= t->size[axis] = ar_min(length[axis], ar_max(TRANSPOSED_RUN / items, 1));
    for (int axis = s->axes - 1; axis >= 0; axis--) {
        const int64_t granule = ar_max(s->granule[axis], 1), others = items / t->size[axis];
        t->size[axis] =
            ar_max(t->size[axis], ar_min(length[axis], budget / others / granule * granule));
        items = others * t->size[axis];
    }
    t->tile_bytes = ar_times(items, ar_item_bytes(s));
    t->tiles = 1;
    for (int axis = 0; axis < s->axes; axis++) {
        t->pitch[axis] = t->size[axis];
        if (axis == t->row_axis && t->rows.step > t->size[axis])
            t->origin[axis] = t->rows.first, t->pitch[axis] = t->rows.step, t->size[axis] = 1;
        t->cuts[axis] = ar_ceil_div(t->wanted[axis].end - t->origin[axis], t->pitch[axis]);
        t->tiles = ar_times(t->tiles, t->cuts[axis]);
    }
}

static const void *resident(const worker *w, const void *items, int64_t count) {
    return w->to_device && items ? ar_upload(w->device, items, count, 8) : items;
}

static void plan_conversion(const worker *w, tiling *t, ar_losses *losses) {
    const ar_stored *s = t->stored;
    const bool integers = w->type == ANYRANK_I64, single = ar_precision(w->type) == ANYRANK_F32;
    const bool lossy = single
                           ? s->code == AR_F64 || (s->packed && s->packing.scale != 1)
                           : !s->packed && (s->code == AR_U64 || (s->code == AR_I64 && !integers));
    const bool narrow = ar_is_narrow(w->type);
    t->verbatim = narrow || (!s->packed && s->code == (integers ? AR_I64
                                                       : single ? AR_F32
                                                                : AR_F64));
    t->unpacking = (ar_unpacking){.code = s->code,
                                  .parts = s->parts,
                                  .packed = s->packed,
                                  .integers = integers,
                                  .kept_bytes = narrow ? ar_code_bytes(s->code) : 0,
                                  .packing = s->packing,
                                  .losses = lossy ? losses : NULL};
    t->unpacking.packing.missing = resident(w, s->packing.missing, s->packing.missing_count);
    t->resident_slots = resident(w, t->slots, s->shape[!t->row_axis]);
}

/* Transposed tiles span many pages, and threads that reach a new one together would each clear it.
 */
static void touch_pages(const worker *w, char *out, int64_t bytes) {
#pragma omp parallel for num_threads(w->device->threads) if (bytes > 4L * TILE_BYTES)
    for (int64_t at = 0; at < bytes; at += 4096)
        out[at] = 0;
}

static tiling plan(const worker *w, const ar_file_part *part, ar_losses *losses) {
    const anyrank_array *array = &part->view.array;
    ar_stored *s = part->view.stored;
    tiling t = {s, part->view.row_axis, ar_rising_picks(part->rows), part->out,
                .slots = part->view.slots};
    const int64_t row_bytes = ar_row_items(array) * ar_type_bytes(w->type);
    if (t.rows.count == 0 || row_bytes == 0) return t;
    if (s->reversed && !w->to_device && ar_row_items(array) > TRANSPOSED_RUN)
        touch_pages(w, t.out, t.rows.count * row_bytes);
    if (s->padded) /* all ones are a NaN */
        w->backend->fill(w->device, t.out, 0xff, t.rows.count * row_bytes);
    int64_t stride = 1;
    for (int axis = array->axes - 1; axis > 0; stride *= array->shape[axis--])
        t.to[s->reversed ? s->axes - 1 - axis : axis] = stride;
    t.to[t.row_axis] = part->rows.step > 0 ? stride : -stride;
    if (part->rows.step < 0) t.out += (t.rows.count - 1) * row_bytes;
    for (int axis = 0; axis < s->axes; axis++) {
        t.wanted[axis] =
            axis == t.row_axis
                ? (ar_range){t.rows.first, t.rows.first + (t.rows.count - 1) * t.rows.step + 1}
                : (ar_range){0, s->shape[axis]};
        if (s->padded) t.wanted[axis].end = ar_min(t.wanted[axis].end, s->extent[axis]);
        if (t.wanted[axis].end <= t.wanted[axis].begin) return t;
    }
    choose_size(&t);
    plan_conversion(w, &t, losses);
    return t;
}

/* Narrows a tile to the picked columns in it, unless its rows are too short for that to pay. */
static ar_range picked_columns(const tiling *t, ar_range span) {
    if (t->row_axis == 0 && t->stored->shape[1] * ar_item_bytes(t->stored) <= SMALL_ROW_BYTES)
        return span;
    while (span.begin < span.end && t->slots[span.begin] < 0)
        span.begin++;
    while (span.begin < span.end && t->slots[span.end - 1] < 0)
        span.end--;
    return span;
}

/* The least box that holds what is wanted of a tile. It may have no items. */
static ar_stored_box tile_box(const tiling *t, int64_t number) {
    ar_stored_box box = {.items = 1};
    for (int axis = t->stored->axes - 1; axis >= 0; number /= t->cuts[axis--]) {
        const int64_t start = t->origin[axis] + number % t->cuts[axis] * t->pitch[axis];
        ar_range span = {ar_max(start, t->wanted[axis].begin),
                         ar_min(start + t->size[axis], t->wanted[axis].end)};
        if (axis == t->row_axis) {
            const ar_row_picks rows = ar_picks_within(t->rows, span, &(int64_t){0});
            span.begin += rows.first;
            span.end = span.begin + (rows.count ? (rows.count - 1) * rows.step + 1 : 0);
        } else if (t->slots) {
            span = picked_columns(t, span);
        }
        box.start[axis] = span.begin;
        box.items *= box.count[axis] = span.end - span.begin;
    }
    return box;
}

static void add_axis(ar_unpacking *u, int64_t count, int64_t from, int64_t to) {
    const int last = u->axes - 1;
    if (count == 1 && !u->slots) return;
    if (last >= 0 && !u->slots && u->from[last] == count * from && u->to[last] == count * to)
        count *= u->count[--u->axes];
    u->count[u->axes] = count, u->from[u->axes] = from, u->to[u->axes++] = to;
}

/* Puts the first axis next to the last, as the CPU transposes planes of the last two. */
static void make_plane(ar_unpacking *u, bool transposed) {
    int64_t *const lists[] = {u->count, u->from, u->to};
    for (; u->axes < 2; u->axes++)
        for (int i = 0; i < AR_COUNT(lists); i++)
            lists[i][1] = u->axes ? lists[i][0] : 1, lists[i][0] = 1;
    for (int i = 0; transposed && i < AR_COUNT(lists); i++) {
        const int64_t first = lists[i][0];
        lists[i][0] = lists[i][u->axes - 2];
        lists[i][u->axes - 2] = first;
    }
}

/* The box's axes in the user's order, with neighbours merged where they make one run. */
static ar_unpacking placement(const worker *w, const tiling *t, const ar_stored_box *box) {
    const ar_stored *s = t->stored;
    ar_unpacking u = t->unpacking;
    int64_t from[ANYRANK_MAX_AXES], stride = 1, offset = 0;
    for (int axis = s->axes - 1; axis >= 0; stride *= box->count[axis--])
        from[axis] = stride;
    for (int place = 0; place < s->axes; place++) {
        const int axis = s->reversed ? s->axes - 1 - place : place;
        const bool is_rows = axis == t->row_axis;
        const int64_t step = is_rows ? t->rows.step : 1;
        if (t->slots && !is_rows)
            u.slots = t->resident_slots + box->start[axis];
        else
            offset += (box->start[axis] - (is_rows ? t->rows.first : 0)) / step * t->to[axis];
        add_axis(&u, ar_ceil_div(box->count[axis], step),
                 from[axis] * ar_min(step, box->count[axis]), t->to[axis]);
    }
    make_plane(&u, s->reversed);
    u.out = t->out + offset * ar_type_bytes(w->type);
    return u;
}

static void read_tile(worker *w, const tiling *t, int64_t number) {
    ar_stored *s = t->stored;
    const ar_stored_box box = tile_box(t, number);
    if (box.items == 0 || ar_failed(w->device) || ar_cancelled(w->device)) return;
    ar_unpacking u = placement(w, t, &box);
    const bool as_it_is =
        t->verbatim && !u.slots && u.axes == 2 && u.count[0] == 1 && u.from[1] == 1 && u.to[1] == 1;
    char *buffer = as_it_is && !w->to_device ? u.out : w->buffers[w->turn ^= 1];
    if (w->buffers[0] == w->buffers[1]) w->backend->thread_wait(w->device);
    s->fetch(s, &box, buffer);
    if (ar_failed(w->device)) return;
    if (s->swapped) ar_swap_bytes(buffer, box.items * s->parts, ar_code_bytes(s->code));
    w->backend->thread_wait(w->device);
    if (w->to_device)
        w->backend->thread_copy(w->device, as_it_is ? u.out : w->landing, buffer,
                                box.items * ar_item_bytes(s));
    u.in = w->to_device ? w->landing : buffer;
    if (!as_it_is)
        AR_KERNELS_ON(unpack, w->backend,
                      ar_precision(w->type) == ANYRANK_F64 ? ANYRANK_F64 : ANYRANK_F32)
            ->unpack(w->device, &u);
}

/* A task is a tile, or all tiles of a sequential file. */
static int64_t tasks_of(const tiling *t) {
    return t->stored->sequential ? t->tiles > 0 : t->tiles;
}

static void run_tasks(worker all, const tiling *tilings, int64_t tasks, int64_t tile_bytes) {
    ar_device *device = all.device;
    /* Rounded up, so that one batch of files leaves the next its buffers. */
    int64_t room = 4096;
    while (room < tile_bytes && room < INT64_MAX / 2)
        room *= 2;
    const int threads =
        (int)ar_max(1, ar_min(ar_min(device->threads, tasks), MOST_BUFFER_BYTES / room));
    /* Pinning is slow. Many threads keep the bus busy with one buffer each. */
    const int turns = all.to_device && threads < 8 && tasks > threads ? 2 : 1;
    const bool pinned = all.to_device && room <= MOST_PINNED_BYTES;
    char *buffers =
        ar_allocate(device, pinned ? AR_PINNED : AR_HOST, (int64_t)threads * turns, room);
    char *landings = all.to_device ? ar_allocate(device, AR_BACKEND, threads, room) : NULL;
    ar_wait(device);
    if (ar_failed(device)) return;
#pragma omp parallel num_threads(threads)
    {
        worker w = all;
        const int64_t thread = omp_get_thread_num();
        w.buffers[0] = buffers + thread * turns * room;
        w.buffers[1] = w.buffers[0] + (turns - 1) * room;
        w.landing = landings ? landings + thread * room : NULL;
        w.backend->activate(device);
        const tiling *t = tilings;
#pragma omp for schedule(monotonic : dynamic, all.to_device || tasks < 16L * threads ? 1 : 4) nowait
        for (int64_t task = 0; task < tasks; task++) {
            while (task >= t->first_task + tasks_of(t))
                t++;
            const ar_range tiles = ar_share(t->tiles, task - t->first_task, tasks_of(t));
            for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
                if (thread == 0 && !t->stored->source->one_of_many)
                    ar_show_share(device, (double)tile, (double)t->tiles);
                read_tile(&w, t, tile);
            }
            ar_finish_stream(t->stored);
        }
        w.backend->thread_wait(device);
    }
}

void ar_read_parts(anyrank_context *ctx, const ar_file_part *parts, int count, anyrank_type type,
                   ar_space space, ar_losses *losses) {
    ar_device *device = &ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    const ar_backend *backend = space == AR_BACKEND ? device->backend : ar_cpu_backend();
    const worker w = {device, backend, type, .to_device = backend->memory == ANYRANK_DEVICE};
    ar_losses *resident_losses =
        w.to_device ? ar_upload(device, losses, 1, sizeof *losses) : losses;
    tiling *tilings = ar_allocate(device, AR_HOST, count, sizeof *tilings);
    int64_t tasks = 0, tile_bytes = 0;
    for (int i = 0; tilings && i < count; i++) {
        tilings[i] = plan(&w, &parts[i], resident_losses);
        tilings[i].first_task = tasks;
        tasks += tasks_of(&tilings[i]);
        tile_bytes = ar_max(tile_bytes, tilings[i].tile_bytes);
    }
    if (tasks) run_tasks(w, tilings, tasks, tile_bytes);
    if (w.to_device && resident_losses) ar_fetch(device, losses, resident_losses, sizeof *losses);
    ar_scope_end(device, scope);
}

void *ar_read_to_host(ar_view view, ar_range rows, anyrank_type type) {
    anyrank_context *ctx = view.stored->source->ctx;
    const int64_t count = rows.end - rows.begin;
    void *out = ar_allocate(&ctx->device, AR_HOST, count,
                            ar_times(ar_row_items(&view.array), ar_type_bytes(type)));
    if (out)
        ar_read_parts(ctx, &(ar_file_part){view, {rows.begin, 1, count}, out}, 1, type, AR_HOST,
                      &(ar_losses){0});
    return ar_failed(&ctx->device) ? NULL : out;
}
