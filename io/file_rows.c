#include "io/file_rows.h"

#include "io/core/notices.h"
#include "mpi/collective.h"
#include "runtime/row_source.h"

#include <sys/stat.h>

enum { OPEN_AT_ONCE = 128 };

typedef struct {
    ar_source sources[OPEN_AT_ONCE];
    ar_file_part parts[OPEN_AT_ONCE];
    int64_t files[OPEN_AT_ONCE];
    bool have_first_pick[OPEN_AT_ONCE];
    int count;
} batch;

/* A file that can only be read in order stays open between the pieces of a pass, since opening it
 * again would mean inflating all that comes before. */
typedef struct {
    bool is_open;
    int64_t file, next_row;
    ar_source source;
    ar_view view;
} open_stream;

typedef struct {
    anyrank_row_source base;
    anyrank_context *ctx;
    anyrank_read_options options;
    ar_names names;
    const ar_file_summary *files;
    ar_row_picks picks;
    anyrank_array array;
    batch *batch;
    int64_t *stamps; /* when each file was last changed, as of its first opening */
    open_stream *stream;
} file_rows;

anyrank_array ar_shape_of_file(const ar_file_summary *s) {
    anyrank_array array = {.type = (anyrank_type)s->natural, .axes = (int)s->axes};
    memcpy(array.shape, s->shape, sizeof s->shape);
    return array;
}

static bool is_unchanged(const file_rows *f, int64_t file, ar_source *source, ar_view *view) {
    struct stat status;
    if (source->parse || stat(source->path, &status) != 0) return false;
    const int64_t stamp = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec + 1;
    if (!f->stamps[file]) f->stamps[file] = stamp;
    const anyrank_array described = ar_shape_of_file(&f->files[file]);
    return stamp == f->stamps[file] && ar_view_stored(&source->stored, view) &&
           ar_same_shape(&view->array, &described) && view->array.type == described.type &&
           (!ar_is_narrow(f->array.type) || ar_narrow_type(&source->stored) == f->array.type);
}

static void open_file(const file_rows *f, int64_t file, ar_source *source, ar_view *view,
                      bool to_stay) {
    ar_name_source(source, f->ctx, &f->options, &f->names, file);
    source->stays_open = to_stay;
    if (ar_open_source(source) && !is_unchanged(f, file, source, view))
        ar_refuse_source(
            source,
            "it changed while it was read, or the ranks see different files under this name");
}

static void close_stream(void *stream) {
    open_stream *s = stream;
    if (s->is_open) ar_close_source(&s->source);
    s->is_open = false;
}

static void read_from_stream(const file_rows *f, int64_t file, ar_file_part part,
                             const anyrank_array *wanted, ar_space space, ar_reading *r) {
    ar_device *device = &f->ctx->device;
    open_stream *s = f->stream;
    if (!s->is_open || s->file != file || part.rows.first < s->next_row) {
        close_stream(s);
        ar_free_owned(device, s);
        const ar_scope scope = ar_scope_begin(device);
        open_file(f, file, &s->source, &s->view, true);
        ar_scope_keep(device, scope, s);
        s->is_open = true, s->file = file;
    }
    part.view = s->view;
    const bool in_order = part.rows.step > 0 && s->view.row_axis == 0;
    s->next_row =
        in_order ? part.rows.first + (part.rows.count - 1) * part.rows.step + 1 : INT64_MAX;
    if (!ar_failed(device))
        ar_read_parts(f->ctx, &part, 1, wanted->type, space, r ? &r->losses : &(ar_losses){0});
}

static void release_stream(void *stream) {
    open_stream *s = stream;
    anyrank_context *ctx = s->source.ctx;
    close_stream(s);
    if (ctx) ar_free_owned(&ctx->device, s);
}

static void add_to_batch(const file_rows *f, const anyrank_array *wanted, int64_t file,
                         ar_range rows, ar_space space, ar_reading *r) {
    batch *b = f->batch;
    const ar_row_picks own = {f->picks.first + wanted->first_row * f->picks.step, f->picks.step,
                              wanted->rows};
    int64_t before, before_on_any_rank;
    ar_file_part part = {.rows = ar_picks_within(own, rows, &before)};
    if (part.rows.count == 0) return;
    ar_picks_within(f->picks, rows, &before_on_any_rank);
    part.out = ar_offset(wanted->data, before * ar_row_bytes(wanted));
    if (f->stream && f->files[file].sequential) {
        read_from_stream(f, file, part, wanted, space, r);
        return;
    }
    open_file(f, file, &b->sources[b->count], &part.view, false);
    b->files[b->count] = file;
    b->have_first_pick[b->count] = wanted->first_row + before == before_on_any_rank;
    b->parts[b->count++] = part;
}

/* Without a reading, losses and checksums go unnoted. The files' notices have been given already.
 */
static void read_rows(const file_rows *f, const anyrank_array *wanted, ar_space space,
                      ar_reading *r) {
    ar_device *device = &f->ctx->device;
    batch *b = f->batch;
    ar_notices dropped;
    ar_hold_notices(f->ctx, &dropped);
    for (int64_t file = 0, start = 0, done = 0; file < f->names.count && !ar_failed(device);) {
        const ar_scope scope = ar_scope_begin(device);
        if (r) ar_show_share(device, (double)done, (double)ar_max(wanted->rows, 1));
        for (b->count = 0; b->count < OPEN_AT_ONCE && file < f->names.count;
             start += f->files[file++].shape[0])
            add_to_batch(f, wanted, file, (ar_range){start, start + f->files[file].shape[0]}, space,
                         r);
        ar_read_parts(f->ctx, b->parts, b->count, wanted->type, space,
                      r ? &r->losses : &(ar_losses){0});
        while (b->count--) {
            if (r)
                ar_note_checksum(r, b->files[b->count], &b->sources[b->count].stored,
                                 b->have_first_pick[b->count]);
            ar_close_source(&b->sources[b->count]);
            done += b->parts[b->count].rows.count;
        }
        ar_scope_end(device, scope);
    }
    f->ctx->options = dropped.callers;
}

/* A cancelled reading leaves rows unread. */
static void fetch(const anyrank_row_source *source, ar_range rows, void *out, ar_space space) {
    const file_rows *f = (const file_rows *)source;
    anyrank_array wanted = ar_with_rows(
        &f->array, (ar_range){f->array.first_row + rows.begin, f->array.first_row + rows.end});
    wanted.data = out;
    read_rows(f, &wanted, space, NULL);
    ar_heed_cancel(&f->ctx->device);
}

/* Rows that stay in their files are read once beforehand, if they could be damaged or lose digits.
 */
static void check_rows(const file_rows *f, ar_reading *r) {
    enum { PIECE_BYTES = 1 << 24 };
    const anyrank_array *all = &f->array;
    bool needed = false;
    for (const ar_file_summary *s = f->files; s < f->files + f->names.count; s++)
        needed |= s->has_checksum || (!ar_is_narrow(all->type) && s->natural != all->type);
    if (!needed) return;
    const int64_t each = ar_max(PIECE_BYTES / ar_max(ar_row_bytes(all), 1), 1),
                  end = all->first_row + all->rows;
    void *room = ar_allocate(&f->ctx->device, AR_HOST, ar_min(each, all->rows), ar_row_bytes(all));
    for (int64_t row = all->first_row; row < end && !ar_failed(&f->ctx->device); row += each) {
        anyrank_array piece = ar_with_rows(all, (ar_range){row, ar_min(row + each, end)});
        piece.data = room;
        read_rows(f, &piece, AR_HOST, r);
    }
    ar_free(&f->ctx->device, room);
}

/* The caller's texts need not outlast the call. */
static void copy_texts(ar_device *device, anyrank_read_options *o) {
    const char **const texts[] = {&o->usual_dataset, &o->columns, &o->exclude, &o->thousands,
                                  &o->rows};
    for (int i = 0; i < AR_COUNT(texts); i++) {
        char **copy = *texts[i] ? ar_copy_texts(device, texts[i], 1) : NULL;
        *texts[i] = copy ? *copy : NULL;
    }
    o->names = (const char *const *)ar_copy_texts(device, o->names, ar_count_texts(o->names));
}

bool ar_read_file_rows(ar_reading *r, const anyrank_read_options *options,
                       const ar_file_summary *files, ar_row_picks picks) {
    ar_device *device = &r->ctx->device;
    file_rows *f = ar_allocate(device, AR_HOST, 1, sizeof *f);
    if (f) {
        *f = (file_rows){{fetch},
                         r->ctx,
                         *options,
                         r->names,
                         files,
                         picks,
                         *r->array,
                         ar_allocate(device, AR_HOST, 1, sizeof(batch)),
                         ar_zeroed(device, AR_HOST, r->names.count, sizeof(int64_t)),
                         NULL};
        if (r->array->data) {
            read_rows(f, r->array, AR_BACKEND, r);
        } else {
            f->stream = ar_zeroed(device, AR_HOST, 1, sizeof *f->stream);
            ar_on_release(device, f->stream, release_stream);
            copy_texts(device, &f->options);
            check_rows(f, r);
            r->row_source = &f->base;
        }
    }
    return ar_agree(&r->ctx->comm);
}
