/* The result's arrays. Their axes are the channels and the frames, where there are any, and then
 * the lines or the bins. */
#include "sfft/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "sfft/options.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Fewer lines than this are as quickly fetched as left on a GPU. */
enum { FEWEST_LEFT_ON_GPU = 1 << 16 };

/* Without data. A negative width leaves out the last axis. */
static anyrank_array form_of(const ar_sfft *p, anyrank_type type, bool by_frames, int64_t width) {
    const ar_comm *comm = &p->ctx->comm;
    anyrank_array a = {type, .replicated = !p->channels && !by_frames};
    if (p->channels && width >= 0) a.shape[a.axes++] = p->channels;
    if (by_frames) a.shape[a.axes++] = ar_frame_count(p);
    if (width >= 0) a.shape[a.axes++] = width;
    const ar_range own =
        a.replicated ? (ar_range){0, width} : ar_share(a.shape[0], comm->rank, comm->ranks);
    a.first_row = own.begin, a.rows = ar_length(own);
    return a;
}

static anyrank_array placed(const ar_sfft *p, anyrank_array a, ar_space space) {
    ar_device *device = &p->ctx->device;
    const int64_t items = ar_times(a.rows, ar_row_items(&a));
    const bool may_stay =
        !p->is_one_channel &&
        (p->options.frame || (p->ctx->comm.ranks == 1 && items >= FEWEST_LEFT_ON_GPU));
    a.memory = space == AR_BACKEND ? device->backend->memory : ANYRANK_HOST;
    if (space == AR_BACKEND && may_stay) a.data = ar_allocate_for_caller(device, a.type, items);
    if (!a.data) a.data = ar_allocate(device, space, items, ar_type_bytes(a.type));
    return a;
}

static void new_line_tables(const ar_sfft *p, int64_t width, ar_space space,
                            anyrank_sfft_result *r) {
    const bool by_frames = p->options.frame && !p->options.average;
    r->bins = placed(p, form_of(p, ANYRANK_I64, by_frames, width), space);
    r->bin_set = placed(p, form_of(p, ANYRANK_I64, by_frames, width), space);
    r->values = placed(p, form_of(p, ANYRANK_C128, by_frames, width), space);
    r->frequencies = placed(p, form_of(p, ANYRANK_F64, by_frames, width), space);
    r->amplitudes = placed(p, form_of(p, ANYRANK_F64, by_frames, width), space);
    r->phases = placed(p, form_of(p, ANYRANK_F64, by_frames, width), space);
}

static double bytes_of(const anyrank_array *a) {
    return (double)a->rows * (double)ar_row_items(a) * (double)ar_type_bytes(a->type);
}

bool ar_begin_results(ar_sfft *p, bool on_host, anyrank_sfft_result *r) {
    enum { LINE_BYTES = 5 * sizeof(double) + sizeof(ar_complex) };
    const anyrank_sfft_options *o = &p->options;
    const ar_space space = on_host ? AR_HOST : AR_BACKEND;
    if (!o->frame && !p->channels) return true;
    const anyrank_array lines = form_of(p, ANYRANK_U8, o->frame && !o->average, p->wanted),
                        spectrogram =
                            form_of(p, ar_precision(p->signal.type), true, ar_bin_count(p));
    const double bytes = LINE_BYTES * bytes_of(&lines) + o->spectrogram * bytes_of(&spectrogram);
    const char *what = o->spectrogram ? "the spectrogram" : "the table of lines";
    if (!ar_reserve(p->ctx, space, bytes, what)) return false;
    if (o->spectrogram) p->spectrogram = (r->spectrogram = placed(p, spectrogram, space)).data;
    if (p->wanted && (ar_has_rows(p) || p->channels))
        new_line_tables(p, p->wanted, ar_has_rows(p) && ar_picks_in_place(p) ? space : AR_HOST, r);
    if (o->average) r->psd = placed(p, form_of(p, ANYRANK_F64, false, ar_bin_count(p)), AR_HOST);
    if (on_host || p->signal.memory == ANYRANK_HOST) return ar_agree(&p->ctx->comm);
    const bool fetched =
        ar_is_pooled(&p->ctx->device, o->spectrogram ? p->spectrogram : r->bins.data);
    return ar_reserve(p->ctx, AR_HOST, fetched ? bytes : 0, what);
}

void ar_tabulate(const ar_sfft *p, const ar_line *lines, int64_t first_row, int64_t rows,
                 bool sorted, const anyrank_sfft_result *r) {
    ar_device *device = &p->ctx->device;
    const int64_t width = r->bins.shape[r->bins.axes - 1], first = first_row * width;
    if (ar_failed(device)) return;
    const ar_line_table table = {lines,
                                 rows,
                                 width,
                                 sorted,
                                 p->is_complex,
                                 p->options.peaks,
                                 p->options.average,
                                 p->length,
                                 p->options.rate,
                                 p->options.center,
                                 p->window.sum,
                                 p->factor,
                                 (int64_t *)r->bins.data + first,
                                 (int64_t *)r->bin_set.data + first,
                                 (ar_complex *)r->values.data + first,
                                 (double *)r->frequencies.data + first,
                                 (double *)r->amplitudes.data + first,
                                 (double *)r->phases.data + first};
    AR_KERNELS_ON(table, sorted ? ar_cpu_backend() : device->backend, ANYRANK_F64)
        ->tabulate(device, &table);
    for (int64_t row = 0; sorted && row < rows; row++)
        qsort(table.bin_set + row * width, width, sizeof *table.bin_set, ar_compare_integers);
}

double ar_density_scale(const ar_sfft *p) {
    return 1 / (sqrt(p->window.squares) * sqrt(p->options.rate)) / p->factor;
}

/* Power for each unit of frequency; of a real signal, with that of the negative ones. */
static void report_average(const ar_sfft *p, const ar_sfft_solution *f, double *density) {
    const int64_t bins = ar_bin_count(p);
    const double scale = ar_density_scale(p);
    bool overflows = false;
    for (int64_t i = 0; i < f->spectra * bins;)
        for (int64_t bin = 0; bin < bins; bin++, i++) {
            density[i] = f->mean_powers[i] * ar_multiplicity(p, bin) * scale * scale;
            overflows |= density[i] > DBL_MAX;
        }
    if (overflows) ar_refuse(&p->ctx->device, "the power spectrum overflows f64; use other units");
}

/* Parseval's theorem says when a look is needed. */
static bool check_range(const ar_sfft *p, const ar_sfft_solution *f, const anyrank_sfft_result *r) {
    const double most = sqrt(2 * f->tally.squares * (double)p->length) * ar_density_scale(p);
    if (ar_present(&r->spectrogram) && !(most * most < ar_most_finite(p->signal.type)) &&
        !ar_require_values(p->ctx, &r->spectrogram, "the spectrogram", AR_FINITE,
                           "within the precision's range", NULL))
        return false;
    if (p->factor < 1 && f->tally.found > 0)
        ar_in_units(p->ctx, "a coefficient", sqrt(f->tally.explained / f->tally.found / 2),
                    1 / p->factor, ANYRANK_F64);
    return true;
}

bool ar_report_solution(const ar_sfft *p, ar_sfft_solution *f, anyrank_sfft_result *r) {
    if (!p->options.frame && !p->channels) {
        f->tally.explained = f->tally.found = 0;
        ar_tally_lines(f->lines, p->wanted, &f->tally);
    }
    if (p->wanted && !ar_present(&r->bins))
        new_line_tables(p, p->is_one_channel ? p->wanted : (int64_t)f->tally.found, AR_HOST, r);
    if (f->lines) ar_tabulate(p, f->lines, 0, f->spectra, true, r);
    if (f->mean_powers) report_average(p, f, r->psd.data);
    r->found = (int64_t)f->tally.found;
    r->unexplained =
        f->tally.energy > 0 ? fmax(1 - f->tally.explained / f->tally.energy, 0) : !p->wanted;
    r->verified = f->verified, r->samples = f->samples;
    r->standard_error = f->standard_error / p->factor;
    return ar_agree(&p->ctx->comm) && check_range(p, f, r);
}

static void label_axes(const ar_sfft *p, anyrank_sfft_result *r) {
    const anyrank_sfft_options *o = &p->options;
    ar_device *device = &p->ctx->device;
    if (o->spectrogram || (o->frame && !o->average)) {
        r->times = placed(p, form_of(p, ANYRANK_F64, true, -1), AR_BACKEND);
        p->tables->list_times(device, r->times.first_row, r->times.rows, o->hop,
                              (double)p->length / 2, o->rate, r->times.data);
    }
    if (!o->spectrogram && !o->average) return;
    double *frequencies =
        (r->psd_frequencies = ar_host_array(device, ANYRANK_F64, ar_bin_count(p), 0)).data;
    for (int64_t bin = 0; frequencies && bin < ar_bin_count(p); bin++)
        frequencies[bin] = (double)ar_signed_bin(p, bin) * o->rate / (double)p->length + o->center;
}

void ar_fetch_results(const ar_sfft *p, anyrank_sfft_result *r) {
    ar_device *device = &p->ctx->device;
    for (const ar_result_field *field = AR_SFFT_RESULTS.fields; field->name; field++) {
        anyrank_array *a = ar_offset(r, field->offset);
        if (!ar_holds_array(field) || a->memory == ANYRANK_HOST || !ar_is_pooled(device, a->data))
            continue;
        void *copy = ar_allocate(device, AR_HOST, a->rows, ar_row_bytes(a));
        if (copy) ar_copy(device, copy, a->data, a->rows * ar_row_bytes(a));
        a->data = copy, a->memory = ANYRANK_HOST;
    }
    ar_wait(device);
}

/* Only what has an axis for the frames stays split over the ranks. */
bool ar_end_results(const ar_sfft *p, anyrank_sfft_result *r) {
    ar_comm *comm = &p->ctx->comm;
    label_axes(p, r);
    ar_fetch_results(p, r);
    const int64_t *starts = p->channels ? ar_even_partition(comm, p->channels) : NULL;
    if (!ar_agree(comm)) return false;
    for (const ar_result_field *field = AR_SFFT_RESULTS.fields; starts && field->name; field++) {
        anyrank_array *a = ar_offset(r, field->offset);
        if (!ar_holds_array(field) || a->axes != 2 || a->memory != ANYRANK_HOST) continue;
        if (comm->ranks > 1 && !ar_move_rows(comm, a, starts, NULL)) return false;
        a->replicated = true;
    }
    return true;
}
