/* The public calls that read, and the reading of one file. */
#include "io/file_rows.h"
#include "io/hdf5/reader.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

/* A file of which only a part was wanted cannot be checked. */
static bool check_sums(ar_reading *r) {
    const int64_t files = r->names.count;
    int64_t *crcs = ar_allocate(&r->ctx->device, AR_HOST, 2 * files, sizeof *crcs);
    if (!ar_agree(&r->ctx->comm) || !crcs) return false;
    int64_t *unread = crcs + files;
    for (int64_t file = 0; file < files; file++)
        crcs[file] = r->checksums[file].crc, unread[file] = r->checksums[file].bytes;
    ar_xor_words(&r->ctx->comm, crcs, files);
    ar_add_words(&r->ctx->comm, unread, files);
    for (int64_t file = 0; file < files; file++)
        if (crcs[file] && !unread[file])
            return ar_refuse(&r->ctx->device, "%s: the zip archive is damaged: CRC error",
                             r->names.paths[file]);
    return true;
}

static bool defer_one(ar_reading *r, const ar_source *source, const ar_view *view,
                      ar_row_picks rows) {
    ar_file_summary *file = ar_zeroed(&r->ctx->device, AR_HOST, 1, sizeof *file);
    if (file)
        *file = (ar_file_summary){.axes = view->array.axes,
                                  .natural = view->array.type,
                                  .has_checksum = source->stored.expected.bytes != 0,
                                  .sequential = source->stored.sequential};
    if (file) memcpy(file->shape, view->array.shape, sizeof file->shape);
    return ar_read_file_rows(r, &r->options, file, rows);
}

static bool read_stored(ar_reading *r, ar_source *source) {
    ar_file_part part;
    ar_row_picks rows = {0};
    if (ar_view_stored(&source->stored, &part.view))
        ar_pick_rows(source, part.view.array.shape[0], &rows);
    anyrank_array shape = part.view.array;
    shape.shape[0] = rows.count;
    if (source->options.keep_narrow && ar_narrow_type(&source->stored))
        shape.type = ar_narrow_type(&source->stored);
    const bool against_stream =
        source->stored.sequential && (part.view.row_axis != 0 || rows.step < 0);
    if (against_stream && source->options.memory_limit) {
        if (source->options.memory_limit < INT64_MAX)
            ar_notify(r->ctx, ANYRANK_WARNING,
                      "%s: its rows do not inflate in order, so it is read whole, whatever "
                      "`memory_limit` says; convert it to .npy or HDF5 to keep within that",
                      source->path);
        source->options.memory_limit = 0;
    }
    if (!ar_agree(&r->ctx->comm) || !ar_make_room(r, shape)) return false;
    r->column_names = part.view.names, r->rows = rows;
    if (!r->array->data) return defer_one(r, source, &part.view, rows);
    const anyrank_array *array = r->array;
    part.rows = (ar_row_picks){rows.first + array->first_row * rows.step, rows.step, array->rows};
    part.out = array->data;
    ar_read_parts(r->ctx, &part, 1, array->type, AR_BACKEND, &r->losses);
    ar_note_checksum(r, 0, &source->stored, r->ctx->comm.rank == 0);
    return true;
}

static bool read_parsed(ar_reading *r, ar_source *source) {
    ar_parsed parsed = {0};
    if (!source->parse(source, &parsed) || !ar_deliver(source, &parsed, r->array)) return false;
    r->column_names = parsed.names, r->rows = parsed.picked;
    ar_note_text(r, &parsed);
    return true;
}

/* Of the file's length and a sample of its bytes. Nodes may each have a copy, so its date and its
 * number on the disk would say nothing. */
static double fingerprint(const ar_source *source) {
    enum { SAMPLES = 3 };
    unsigned char sample[AR_HEAD_BYTES];
    const int64_t count = ar_min(sizeof sample, source->file_bytes);
    uLong crc = crc32(0, (const Bytef *)&source->file_bytes, sizeof source->file_bytes);
    crc = crc32(crc, source->head, count);
    for (int i = 1; i < SAMPLES && !ar_failed(&source->ctx->device); i++)
        if (ar_read_bytes(source, sample, (source->file_bytes - count) * i / (SAMPLES - 1), count))
            crc = crc32(crc, sample, count);
    return (double)crc;
}

static bool read_one(ar_reading *r) {
    ar_source *source = &r->whole;
    ar_open_source(source);
    if (r->ctx->comm.ranks > 1 && ar_agree(&r->ctx->comm)) {
        const double own = fingerprint(source);
        if (ar_agree(&r->ctx->comm) && ar_largest(&r->ctx->comm, own) != own)
            ar_refuse_source(source, "the ranks see different files under this name");
    }
    const bool read =
        ar_agree(&r->ctx->comm) && (source->parse ? read_parsed : read_stored)(r, source);
    r->sampling = source->sampling;
    ar_close_source(source);
    return ar_agree(&r->ctx->comm) && read;
}

static bool read_files(ar_reading *r) {
    if (!(r->names.many ? ar_read_shards : read_one)(r) || (r->checksums && !check_sums(r)))
        return false;
    ar_max_words(&r->ctx->comm, &r->losses.rounded, 1);
    return true;
}

static bool finish_text(ar_reading *r) {
    const bool ragged = r->options.ragged;
    if (ragged && r->losses.rounded && r->array->type == ANYRANK_I64) {
        r->losses.rounded = false;
        return ar_spell_unsigned(r->ctx, r->array);
    }
    ar_max_words(&r->ctx->comm, r->gave, AR_COUNT(r->gave));
    if (!r->gave[true]) return true;
    if (r->gave[false]) return ar_refuse_source(&r->whole, "only some of them are text tables");
    return ar_collect_texts(r->ctx, &r->texts, r->array) &&
           (ragged || ar_pad_texts(r->ctx, r->array));
}

bool ar_read_names(ar_reading *r) {
    anyrank_context *ctx = r->ctx;
    ar_name_source(&r->whole, ctx, &r->options, &r->names, 0);
    if (r->names.count > 1)
        snprintf(r->whole.path, sizeof r->whole.path, "%.2000s to %.2000s", r->names.paths[0],
                 r->names.paths[r->names.count - 1]);
    r->texts = ar_new_text_heap(ctx), r->whole.texts = &r->texts;
    if (!read_files(r) || (r->options.keep_text && !finish_text(r))) return false;
    if (r->losses.rounded && ar_keeps_integers(&r->options)) return ar_refuse_rounding(&r->whole);
    if (r->losses.rounded)
        ar_warn_of_source(&r->whole, "it has integers beyond 2^53, which are rounded to f64");
    if (r->options.vector && !r->array->row_starts && r->array->axes == 2 &&
        r->array->shape[1] == 1)
        r->array->axes = 1;
    return ar_check_narrowing(ctx, r->whole.path, r->losses.magnitudes);
}

/* Of arrays with three axes only a quantiser's model has names, and its first axis counts runs. */
static int64_t count_names(const anyrank_array *a) {
    return a->axes == 3 ? a->shape[0] * a->shape[2] : ar_row_items(a);
}

static void give_info(const ar_reading *r, ar_scope scope, anyrank_source_info *out) {
    ar_device *device = &r->ctx->device;
    const int64_t step = r->rows.step ? r->rows.step : 1;
    anyrank_source_info info = {.size = sizeof info,
                                r->sampling.rate / (double)llabs(step),
                                r->sampling.center_frequency,
                                .first_row = r->rows.first,
                                .row_step = step};
    memcpy(info.voxel_size, r->sampling.voxel_size, sizeof info.voxel_size);
    if (r->array && r->array->axes > 0)
        info.voxel_size[ar_min(r->array->axes, 3) - 1] *= (double)llabs(step);
    if (out && !ar_failed(device)) {
        const void *owner = device->pool.recipient ? device->pool.recipient : &r->ctx->layout;
        ar_free_owned(device, &r->ctx->layout);
        if ((info.row_source = r->row_source)) ar_scope_keep(device, scope, owner);
        info.file_count = r->names.many ? r->names.count : 0;
        info.files = (const char *const *)ar_copy_texts(
            device, r->names.many ? r->names.paths : NULL, info.file_count);
        info.file_rows = r->file_rows;
        info.column_names = (const char *const *)ar_copy_texts(
            device, (const char *const *)r->column_names, r->array ? count_names(r->array) : 0);
        ar_keep(device, info.files, owner), ar_keep(device, info.file_rows, owner),
            ar_keep(device, info.column_names, owner);
    }
    ar_copy_sized(out, &info);
}

static bool read_sources(ar_reading *r, const char *const *sources, int count, bool generated) {
    if (r->options.keep_text && (r->options.precision || r->options.vector))
        return ar_refuse(&r->ctx->device, "`keep_text` excludes `precision` and `vector`");
    if (!generated)
        return ar_expand_names(r->ctx, sources, count, r->options.vector, &r->names) &&
               ar_read_names(r);
    r->whole = (ar_source){.ctx = r->ctx, .options = r->options};
    snprintf(r->whole.path, sizeof r->whole.path, "%s", sources[0]);
    return ar_generate(&r->whole, sources[0] + 4, r->array, &r->row_source);
}

/* Ranks may know one file by different names, so names are not compared. */
anyrank_status anyrank_read_files(anyrank_context *ctx, const char *const *sources,
                                  int source_count, const anyrank_read_options *options,
                                  anyrank_array *array, anyrank_source_info *info) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_READ);
    ar_reading r = {.ctx = ctx, .array = array};
    for (int i = 0; i < ar_max(source_count, 1); i++)
        ar_require_pointer(ctx, sources && source_count > 0 ? sources[i] : NULL, "source");
    if (ar_require_pointer(ctx, array, "array")) *array = (anyrank_array){0};
    ar_require_size(&ctx->device, info, sizeof *info, "the info");
    const bool generated = !ar_failed(&ctx->device) && sources && source_count == 1 &&
                           strncmp(sources[0], "gen:", 4) == 0;
    ar_require_same_text(ctx, generated ? sources[0] : NULL, "source");
    if (ar_take_options(ctx, &AR_READ_OPTIONS, options, &r.options) && sources) {
        if (!info) r.options.memory_limit = 0; /* no row source could be given */
        read_sources(&r, sources, source_count, generated);
    }
    give_info(&r, scope, info);
    return ar_leave_with(ctx, scope, array);
}

anyrank_status anyrank_read(anyrank_context *ctx, const char *source,
                            const anyrank_read_options *options, anyrank_array *array,
                            anyrank_source_info *info) {
    return anyrank_read_files(ctx, &source, 1, options, array, info);
}
