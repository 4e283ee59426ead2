/* Many files as one array. Each rank describes its share of the files, and all learn every file's
 * shape. Then a rank opens only the files that hold its rows. Text and sparse files do not show
 * their shape until they are parsed, so they are parsed whole, and their rows moved afterwards. */
#include "io/core/notices.h"
#include "io/file_rows.h"
#include "mpi/collective.h"

#include <inttypes.h>
#include <zlib.h>

typedef struct {
    ar_reading *r;
    anyrank_read_options options; /* for one file: rows are picked from the whole */
    ar_file_summary *files;
    ar_notices notices;
    char *names; /* those of the first file that has any, each with its terminator */
    int64_t name_bytes, named_file;
    anyrank_array whole; /* its shape and natural type */
    ar_row_picks rows;
} joining;

static void summarise(joining *j, int64_t file, const ar_source *source, const anyrank_array *array,
                      char *const *names) {
    ar_file_summary *s = &j->files[file];
    *s = (ar_file_summary){.axes = array->axes,
                           .natural = array->type,
                           .narrow =
                               source->parse ? ANYRANK_NO_TYPE : ar_narrow_type(&source->stored),
                           .has_checksum = source->stored.expected.bytes != 0,
                           .sequential = source->stored.sequential,
                           .sampling = source->sampling};
    memcpy(s->shape, array->shape, array->axes * sizeof *s->shape);
    const bool first = names && !j->name_bytes;
    for (int64_t c = 0; names && c < ar_row_items(array); c++) {
        s->names =
            (int64_t)crc32_z(s->names & UINT32_MAX, (const Bytef *)names[c], strlen(names[c]) + 1) |
            INT64_C(1) << 32;
        j->name_bytes += first ? (int64_t)strlen(names[c]) + 1 : 0;
    }
    if (!first) return;
    j->named_file = file;
    char *at = j->names = ar_allocate(&source->ctx->device, AR_HOST, j->name_bytes, 1);
    ar_keep(&source->ctx->device, at, j);
    for (int64_t c = 0; at && c < ar_row_items(array); c++)
        at = stpcpy(at, names[c]) + 1;
}

static bool share_summaries(joining *j) {
    anyrank_context *ctx = j->r->ctx;
    ar_release_notices(ctx, &j->notices);
    if (!ar_agree(&ctx->comm)) return false;
    ar_add_words(&ctx->comm, (int64_t *)j->files,
                 j->r->names.count * (int64_t)(sizeof(ar_file_summary) / sizeof(int64_t)));
    return true;
}

static bool open_shard(const joining *j, int64_t file, ar_source *source) {
    ar_name_source(source, j->r->ctx, &j->options, &j->r->names, file);
    source->texts = j->r->whole.texts;
    return ar_open_source(source);
}

static bool describe_shards(joining *j) {
    anyrank_context *ctx = j->r->ctx;
    const ar_range share = ar_share(j->r->names.count, ctx->comm.rank, ctx->comm.ranks);
    ar_hold_notices(ctx, &j->notices);
    for (int64_t file = share.begin; file < share.end && !ar_failed(&ctx->device); file++) {
        const ar_scope scope = ar_scope_begin(&ctx->device);
        ar_source source;
        ar_view view;
        j->notices.takes_notes = file == 0, j->notices.takes_warnings = true;
        if (open_shard(j, file, &source) &&
            !(j->files[file].needs_parsing = source.parse != NULL) &&
            ar_view_stored(&source.stored, &view))
            summarise(j, file, &source, &view.array, view.array.shape[0] ? view.names : NULL);
        ar_close_source(&source);
        ar_scope_end(&ctx->device, scope);
    }
    return share_summaries(j);
}

static bool check_shard(const joining *j, int64_t file, int64_t model) {
    ar_device *device = &j->r->ctx->device;
    const ar_file_summary *s = &j->files[file], *m = &j->files[model];
    const char *path = j->r->names.paths[file], *other = j->r->names.paths[model];
    const anyrank_array shape = ar_shape_of_file(s), usual = ar_shape_of_file(m);
    if (s->axes != m->axes ||
        memcmp(s->shape + 1, m->shape + 1, sizeof s->shape - sizeof *s->shape) != 0)
        return ar_refuse(
            device, "%s: it is %s, but %s is %s; files that are joined must have the same columns",
            path, ar_shape_text(&shape).text, other, ar_shape_text(&usual).text);
    if (ar_is_complex(shape.type) != ar_is_complex(usual.type) || s->listed != m->listed)
        return ar_refuse(device, "%s: it cannot be joined to %s, as only one of them is %s", path,
                         other, s->listed != m->listed ? "sparse or Matrix Market" : "complex");
    if (memcmp((const int64_t *)&s->sampling, (const int64_t *)&m->sampling, sizeof s->sampling) !=
        0)
        return ar_refuse(device,
                         "%s: its sample rate, centre frequency or voxel size is not that of %s",
                         path, other);
    if (s->units != m->units)
        return ar_refuse(device, "%s: its columns have other units than those of %s", path, other);
    return !s->names || s->names == j->files[j->named_file].names ||
           ar_refuse(device, "%s: its columns have other names, or another order, than those of %s",
                     path, j->r->names.paths[j->named_file]);
}

/* The rank that read the first file with names gives them to all. */
static bool share_names(joining *j) {
    anyrank_context *ctx = j->r->ctx;
    const int64_t files = j->r->names.count, columns = ar_row_items(&j->whole);
    int64_t first = 0;
    while (first < files && !(j->files[first].names && j->files[first].shape[0]))
        first++;
    int64_t owner[] = {0, 0};
    if (j->name_bytes && j->named_file == first)
        owner[0] = ctx->comm.rank, owner[1] = j->name_bytes;
    ar_max_words(&ctx->comm, owner, 2);
    j->named_file = first;
    if (owner[1] == 0) return true;
    char *text = ar_allocate(&ctx->device, AR_HOST, owner[1], 1);
    char **names = ar_zeroed(&ctx->device, AR_HOST, columns, sizeof *names);
    if (!ar_agree(&ctx->comm) || !names) return false;
    if (ctx->comm.rank == owner[0]) memcpy(text, j->names, owner[1]);
    if (!ar_broadcast(&ctx->comm, text, owner[1], (int)owner[0])) return false;
    for (int64_t c = 0, at = 0; c < columns && at < owner[1]; at += (int64_t)strlen(text + at) + 1)
        names[c++] = text + at;
    j->r->column_names = names;
    return true;
}

/* A file without rows, such as a table that is only its header, fits any others. */
static bool join_shapes(joining *j) {
    ar_reading *r = j->r;
    int64_t model = 0, rows = 0;
    while (model + 1 < r->names.count && j->files[model].shape[0] == 0)
        model++;
    j->whole = ar_shape_of_file(&j->files[model]);
    if (!share_names(j)) return false;
    for (int64_t file = 0; file < r->names.count; file++) {
        const ar_file_summary *s = &j->files[file];
        if (s->shape[0] == 0) continue;
        if (!check_shard(j, file, model)) return false;
        if (__builtin_add_overflow(rows, s->shape[0], &rows))
            return ar_refuse_source(&r->whole, "they have too many rows");
        if (s->natural != j->whole.type)
            j->whole.type = ar_is_complex(j->whole.type) ? ANYRANK_C128 : ANYRANK_F64;
    }
    j->whole.shape[0] = rows;
    r->file_rows = ar_allocate(&r->ctx->device, AR_HOST, r->names.count, sizeof *r->file_rows);
    if (r->file_rows) ar_pick_rows(&r->whole, rows, &j->rows);
    if (!ar_agree(&r->ctx->comm) || !r->file_rows) return false;
    for (int64_t file = 0, start = 0; file < r->names.count; start += j->files[file++].shape[0])
        r->file_rows[file] =
            ar_picks_within(j->rows, (ar_range){start, start + j->files[file].shape[0]},
                            &(int64_t){0})
                .count;
    r->sampling = j->files[model].sampling, r->rows = j->rows;
    return true;
}

static bool read_stored_shards(joining *j) {
    anyrank_array shape = j->whole;
    shape.shape[0] = j->rows.count;
    anyrank_type narrow = ANYRANK_NO_TYPE;
    bool alike = j->options.keep_narrow;
    for (const ar_file_summary *s = j->files; s < j->files + j->r->names.count; s++) {
        if (s->shape[0] == 0) continue;
        alike &= s->narrow && (!narrow || s->narrow == narrow);
        narrow = (anyrank_type)s->narrow;
    }
    if (alike && narrow) shape.type = narrow;
    return ar_make_room(j->r, shape) && ar_read_file_rows(j->r, &j->options, j->files, j->rows);
}

/* Among text files, a stored one is read to the host too. */
static bool parse_stored(ar_source *source, ar_parsed *parsed) {
    ar_comm *comm = &source->ctx->comm;
    ar_view view;
    if (ar_view_stored(&source->stored, &view)) {
        const ar_range own = ar_share(view.array.shape[0], comm->rank, comm->ranks);
        *parsed = (ar_parsed){ar_with_rows(&view.array, own), view.array.type, .names = view.names};
        parsed->array.type = ar_is_complex(view.array.type) ? ANYRANK_C128 : ANYRANK_F64;
        parsed->array.data = ar_read_to_host(view, own, parsed->array.type);
    }
    return ar_agree(comm);
}

typedef struct {
    char *bytes; /* rows, or entries */
    int64_t used, capacity, rows, rows_of_files;
} pile;

static void append(ar_device *device, pile *p, ar_parsed *parsed) {
    for (int64_t i = 0; i < parsed->entry_count; i++)
        parsed->entries[i].row += p->rows_of_files;
    const int64_t bytes = parsed->listed ? parsed->entry_count * (int64_t)sizeof(ar_entry)
                                         : parsed->array.rows * ar_row_bytes(&parsed->array);
    if (bytes && ar_grow(device, &p->bytes, &p->capacity, p->used + bytes, 1))
        memcpy(p->bytes + p->used, parsed->listed ? parsed->entries : parsed->array.data, bytes);
    p->used += bytes, p->rows += parsed->array.rows, p->rows_of_files += parsed->array.shape[0];
}

static bool parse_shard(joining *j, int64_t file, pile *p) {
    anyrank_context *ctx = j->r->ctx;
    const ar_scope scope = ar_scope_begin(&ctx->device);
    ar_source source;
    ar_parsed parsed = {0};
    j->notices.takes_notes = j->notices.takes_warnings = false; /* the first opening gave them */
    open_shard(j, file, &source);
    j->notices.takes_warnings = ctx->comm.rank == 0 && source.parse;
    j->notices.takes_notes = j->notices.takes_warnings && file == 0;
    if (ar_agree(&ctx->comm) && (source.parse ? source.parse : parse_stored)(&source, &parsed)) {
        append(&ctx->device, p, &parsed);
        ar_note_text(j->r, &parsed);
        parsed.array.type = parsed.natural;
        if (ctx->comm.rank == 0)
            summarise(j, file, &source, &parsed.array, parsed.array.shape[0] ? parsed.names : NULL);
        if (ctx->comm.rank == 0)
            j->files[file].listed = parsed.listed, j->files[file].sparse = parsed.sparse,
            j->files[file].units = parsed.units;
    }
    ar_close_source(&source);
    ar_scope_end(&ctx->device, scope);
    return ar_agree(&ctx->comm);
}

/* With fewer files than ranks, a group of ranks shares each file. */
static bool parse_shards(joining *j) {
    ar_reading *r = j->r;
    anyrank_context *ctx = r->ctx;
    const int64_t files = r->names.count, groups = ar_min(files, ctx->comm.ranks);
    const int64_t group = ctx->comm.rank * groups / ctx->comm.ranks;
    const ar_range share = ar_share(files, group, groups);
    pile p = {.bytes = ar_allocate(&ctx->device, AR_HOST, 1, 1)};
    memset(j->files, 0, files * sizeof *j->files);
    j->name_bytes = 0;
    ar_comm all;
    if (!ar_split(&ctx->comm, (int)group, &all)) return false;
    ar_hold_notices(ctx, &j->notices);
    for (int64_t file = share.begin; file < share.end && parse_shard(j, file, &p); file++)
        ar_show_share(&ctx->device, (double)(file - share.begin),
                      (double)(share.end - share.begin));
    ar_rejoin(&ctx->comm, all);
    if (!share_summaries(j) || !join_shapes(j)) return false;

    ar_parsed joined = {j->whole, ar_is_integer(j->whole.type) ? ANYRANK_F64 : j->whole.type,
                        .sparse = true};
    int64_t rows_before = 0;
    for (int64_t file = 0; file < files; file++) {
        rows_before += file < share.begin ? j->files[file].shape[0] : 0;
        if (j->files[file].shape[0])
            joined.listed = j->files[file].listed, joined.sparse &= j->files[file].sparse;
    }
    joined.array.type = ar_is_complex(joined.natural) ? ANYRANK_C128 : ANYRANK_F64;
    if (joined.listed) {
        joined.entries = (ar_entry *)p.bytes,
        joined.entry_count = p.used / (int64_t)sizeof(ar_entry);
        for (int64_t i = 0; i < joined.entry_count; i++)
            joined.entries[i].row += rows_before;
    } else {
        joined.array.data = p.bytes, joined.array.rows = p.rows;
        joined.array.first_row = ar_count_before(&ctx->comm, p.rows);
    }
    return (joined.listed || ar_keep_rows(ctx, &joined, j->rows)) &&
           ar_deliver(&r->whole, &joined, r->array);
}

bool ar_read_shards(ar_reading *r) {
    joining j = {.r = r,
                 .options = r->options,
                 .files =
                     ar_zeroed(&r->ctx->device, AR_HOST, r->names.count, sizeof(ar_file_summary))};
    j.options.rows = ar_takes_all_rows(&r->whole) ? ":" : NULL;
    bool read = ar_agree(&r->ctx->comm) && j.files && describe_shards(&j), parsing = false;
    for (int64_t file = 0; read && file < r->names.count; file++)
        parsing |= j.files[file].needs_parsing;
    read = read && (parsing ? parse_shards(&j) : join_shapes(&j) && read_stored_shards(&j));
    ar_free_owned(&r->ctx->device, &j);
    return read;
}
