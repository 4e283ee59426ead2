/* Filling a signal's gaps with straight lines. */
#include "base/box.h"
#include "base/phase.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <inttypes.h>

/* A signal may grow at most this many times, which catches a wrong time before it takes memory. */
enum { MOST_GROWTH = 10 };

typedef struct {
    double place, re, im, present;
} sample;

/* What the other ranks need to know of one. */
typedef struct {
    sample first, last; /* that are present */
    double begin, end;  /* of its places */
} summary;

typedef struct {
    anyrank_array signal; /* in host memory */
    const int64_t *places;
    int64_t column; /* the one that is being filled */
} rows;

static sample sample_at(const rows *r, int64_t i) {
    const int parts = 1 + ar_is_complex(r->signal.type);
    const anyrank_type type = ar_precision(r->signal.type);
    const int64_t at = i * ar_row_items(&r->signal) + r->column;
    const double re = ar_get(r->signal.data, type, parts * at),
                 im = parts > 1 ? ar_get(r->signal.data, type, 2 * at + 1) : 0;
    return (sample){(double)(r->places ? r->places[i] : r->signal.first_row + i), re, im,
                    !isnan(re) && !isnan(im)};
}

static summary summarise(ar_device *device, const rows *r) {
    summary s = {0};
    for (int64_t i = 0; i < r->signal.rows; i++) {
        const sample next = sample_at(r, i);
        if (next.place < s.end) ar_refuse(device, "`places` must rise, from 0");
        if (i == 0) s.begin = next.place;
        s.end = next.place + 1;
        if (next.present) s.first = s.first.present ? s.first : next, s.last = next;
    }
    return s;
}

/* Writes this rank's part of the line from `a` up to, and with, `b`. */
static void draw_line(sample a, sample b, const anyrank_array *out, int64_t column) {
    const int parts = 1 + ar_is_complex(out->type);
    const int64_t begin = ar_max(a.present ? (int64_t)a.place + 1 : 0, out->first_row),
                  end = ar_min((int64_t)b.place + 1, out->first_row + out->rows);
    for (int64_t at = begin; at < end; at++) {
        const double back = a.present ? (b.place - (double)at) / (b.place - a.place) : 0;
        const double values[] = {back ? b.re + back * (a.re - b.re) : b.re,
                                 back ? b.im + back * (a.im - b.im) : b.im};
        for (int part = 0; part < parts; part++)
            ar_set(out->data, ar_precision(out->type),
                   parts * ((at - out->first_row) * ar_row_items(out) + column) + part,
                   values[part]);
    }
}

/* A rank gives the places from the end of those of the ranks before it to the end of its own.
 * Returns how many of its samples were present. */
static int64_t fill_column(anyrank_context *ctx, const rows *r, anyrank_array *filled) {
    ar_comm *comm = &ctx->comm;
    summary *all = ar_zeroed(comm->device, AR_HOST, comm->ranks, sizeof *all), whole = {0};
    if (all) all[comm->rank] = summarise(comm->device, r);
    if (!ar_agree(comm) || !all) return 0;
    ar_add_doubles(comm, (double *)all, comm->ranks * (int)(sizeof *all / sizeof(double)));
    sample before = {0}, after = {0};
    double own_begin = 0;
    for (int rank = 0; rank < comm->ranks; rank++) {
        const summary *s = &all[rank];
        if (s->end > 0 && s->begin < whole.end)
            ar_refuse(comm->device, "`places` must rise, from 0");
        if (rank == comm->rank) before = whole.last, own_begin = whole.end;
        if (rank > comm->rank && !after.present) after = s->first;
        if (s->first.present)
            whole.first = whole.first.present ? whole.first : s->first, whole.last = s->last;
        whole.end = fmax(whole.end, s->end);
    }
    if (!whole.first.present || whole.first.place > 0 || whole.last.place + 1 < whole.end)
        ar_refuse(comm->device, "the signal has a gap at one end, which cannot be interpolated");
    if (whole.end > MOST_GROWTH * (double)r->signal.shape[0])
        ar_refuse(comm->device,
                  "filling the gaps would make %.0f samples of %" PRId64
                  ", but the limit is %d times as many; is a time wrong?",
                  whole.end, r->signal.shape[0], MOST_GROWTH);
    if (!ar_agree(comm)) return 0;
    const ar_range own = {(int64_t)own_begin, (int64_t)fmax(own_begin, all[comm->rank].end)};
    if (r->column == 0) {
        *filled = ar_with_rows(&r->signal, own);
        filled->memory = ANYRANK_HOST, filled->shape[0] = (int64_t)whole.end;
        filled->data = ar_allocate(comm->device, AR_HOST, filled->rows, ar_row_bytes(filled));
    }
    if (!ar_agree(comm)) return 0;
    int64_t present = 0;
    for (int64_t i = 0; i <= r->signal.rows; i++) {
        const sample next = i < r->signal.rows ? sample_at(r, i) : after;
        if (next.present)
            draw_line(before, next, filled, r->column), before = next,
                                                        present += i < r->signal.rows;
    }
    ar_free(comm->device, all);
    return present;
}

static void fill(anyrank_context *ctx, rows *r, anyrank_array *filled) {
    int64_t present = 0;
    for (; r->column < ar_row_items(&r->signal) && ar_agree(&ctx->comm); r->column++)
        present += fill_column(ctx, r, filled);
    const int64_t all = filled->shape[0] * r->column, missing = all - ar_count(&ctx->comm, present);
    if (missing && !ar_failed(&ctx->device))
        ar_notify(ctx, ANYRANK_NOTE, "interpolated %" PRId64 " of %" PRId64 " samples", missing,
                  all);
}

static bool bring_to_host(anyrank_context *ctx, const anyrank_array *signal, rows *r) {
    int64_t *starts;
    if (!ar_present(signal) || !ar_is_floating(signal->type) || signal->row_starts ||
        signal->axes > 2 || ar_row_items(signal) < 1)
        ar_refuse(&ctx->device, "the signal must be columns of real or complex numbers");
    else if (r->places && signal->replicated)
        ar_refuse(&ctx->device, "with `places`, the signal must be split among the ranks");
    const int64_t placed = ar_count(&ctx->comm, r->places != NULL);
    if (placed && !r->places && ar_present(signal) && signal->rows)
        ar_refuse(&ctx->device, "`places` is NULL on some ranks only");
    if (!ar_agree(&ctx->comm) || !ar_partition_of(&ctx->comm, signal, "the signal", &starts) ||
        !ar_redistribute(ctx, signal, "the signal", ANYRANK_NO_TYPE, starts, &r->signal))
        return false;
    void *copy = ar_allocate(&ctx->device, AR_HOST, r->signal.rows, ar_row_bytes(signal));
    if (copy) ar_fetch(&ctx->device, copy, r->signal.data, r->signal.rows * ar_row_bytes(signal));
    r->signal.data = copy;
    return ar_agree(&ctx->comm);
}

anyrank_status anyrank_fill_gaps(anyrank_context *ctx, const anyrank_array *signal,
                                 const int64_t *places, anyrank_array *filled) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_READ);
    rows r = {.places = places};
    anyrank_array made = {0};
    ar_require_pointer(ctx, filled, "filled");
    if (bring_to_host(ctx, signal, &r)) fill(ctx, &r, &made);
    const anyrank_status status = ar_leave_with(ctx, scope, &made);
    if (filled) *filled = made;
    return status;
}
