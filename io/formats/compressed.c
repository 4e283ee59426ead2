#include "io/formats/compressed.h"

#include "io/core/tiles.h"
#include "mpi/collective.h"

#include <inttypes.h>

static bool refuse_matrix(const ar_source *source, const char *cause) {
    return ar_refuse_source(source, "the sparse matrix is damaged: %s", cause);
}

static bool is_index_list(const ar_stored *s) {
    return s->axes == 1 && ar_natural_type(s) == ANYRANK_I64;
}

static bool check_shapes(const ar_source *source, const ar_compressed *m) {
    if (m->rows < 0 || m->columns < 0 || m->rows > AR_MOST_ITEMS || m->columns > AR_MOST_ITEMS)
        return refuse_matrix(source, "its sizes are not from 0 to 2^44");
    if (!is_index_list(&m->majors) || !is_index_list(&m->minors) || m->values.axes != 1)
        return refuse_matrix(source, "its indices are not lists of integers");
    const int64_t majors[] = {
        [AR_CSR] = m->rows + 1, [AR_CSC] = m->columns + 1, [AR_COO] = m->values.shape[0]};
    return (m->majors.shape[0] == majors[m->form] && m->minors.shape[0] == m->values.shape[0]) ||
           refuse_matrix(source, "the lengths of its arrays contradict each other or its shape");
}

/* The entries of this rank's share of the rows or columns. */
static ar_range own_entries(const ar_source *source, const ar_compressed *m, ar_range share,
                            const int64_t *starts) {
    if (m->form == AR_COO) return share;
    const int64_t count = share.end - share.begin, entries = m->values.shape[0];
    bool sound = (share.begin ? starts[0] >= 0 : starts[0] == 0) && starts[count] <= entries &&
                 (share.end < m->majors.shape[0] - 1 || starts[count] == entries);
    for (int64_t i = 0; i < count; i++)
        sound &= starts[i] <= starts[i + 1];
    if (!sound)
        refuse_matrix(source, "its offsets do not rise from 0 to the number of its entries");
    return sound ? (ar_range){starts[0], starts[count]} : (ar_range){0, 0};
}

static void list_entries(const ar_source *source, ar_compressed *m, int64_t first_major,
                         const int64_t *majors, ar_range own, ar_parsed *parsed) {
    ar_device *device = &source->ctx->device;
    const int parts = m->values.parts;
    const int64_t *minors = ar_read_to_host(ar_whole_view(&m->minors), own, ANYRANK_I64);
    const double *values = ar_read_to_host(ar_whole_view(&m->values), own, parsed->array.type);
    parsed->entry_count = own.end - own.begin;
    parsed->entries = ar_allocate(device, AR_HOST, parsed->entry_count, sizeof(ar_entry));
    for (int64_t i = 0, line = 0; parsed->entries && i < parsed->entry_count; i++) {
        while (m->form != AR_COO && majors[line + 1] <= own.begin + i)
            line++;
        const int64_t major = m->form == AR_COO ? majors[i] : first_major + line;
        const ar_entry e = {m->form == AR_CSC ? minors[i] : major,
                            m->form == AR_CSC ? major : minors[i],
                            {values[i * parts], parts == 2 ? values[2 * i + 1] : 0}};
        if (e.row < 0 || e.row >= m->rows || e.column < 0 || e.column >= m->columns) {
            ar_refuse_source(source,
                             "an entry at row %" PRId64 ", column %" PRId64
                             " lies outside the %s matrix",
                             e.row, e.column, ar_shape_text(&parsed->array).text);
            return;
        }
        parsed->entries[i] = e;
    }
    ar_free(device, minors);
    ar_free(device, values);
}

bool ar_parse_compressed(ar_source *source, ar_compressed *m, ar_parsed *parsed) {
    anyrank_context *ctx = source->ctx;
    check_shapes(source, m);
    const bool has_offsets = m->form != AR_COO;
    const ar_range share =
        ar_share(ar_max(m->majors.shape[0] - has_offsets, 0), ctx->comm.rank, ctx->comm.ranks);
    if (!ar_reserve(ctx, AR_HOST, 8.0 * (double)(share.end - share.begin), source->path))
        return false;
    const int64_t *majors = ar_read_to_host(
        ar_whole_view(&m->majors), (ar_range){share.begin, share.end + has_offsets}, ANYRANK_I64);
    const ar_range own = majors ? own_entries(source, m, share, majors) : (ar_range){0, 0};
    if (!ar_reserve(ctx, AR_HOST, 2.0 * (double)(own.end - own.begin) * sizeof(ar_entry),
                    source->path) ||
        !majors)
        return false;
    *parsed = (ar_parsed){.array = {.type = m->values.parts == 2 ? ANYRANK_C128 : ANYRANK_F64,
                                    .axes = 2,
                                    .shape = {m->rows, m->columns}},
                          .natural = ar_natural_type(&m->values),
                          .listed = true,
                          .sparse = true};
    if (parsed->natural == ANYRANK_I64) parsed->natural = ANYRANK_F64;
    list_entries(source, m, share.begin, majors, own, parsed);
    ar_free(&ctx->device, majors);
    return ar_agree(&ctx->comm);
}
