/* From spectral lines to what an analyst reads: frequency, amplitude and phase. */
#include "sfft/problem.h"

#include "base/phase.h"
#include "mpi/collective.h"

#include <stdlib.h>
#include <string.h>

int64_t ar_signed_bin(const ar_sfft *p, int64_t bin) {
    return p->is_complex && 2 * bin >= p->length ? bin - p->length : bin;
}

int ar_multiplicity(const ar_sfft *p, int64_t bin) {
    return p->is_complex || bin == 0 || 2 * bin == p->length ? 1 : 2;
}

bool ar_in_range(const ar_sfft *p, double mean_square) {
    /* The verifying pass adds up a few squares in the samples' own precision. */
    const double limit = ar_precision(p->signal.type) == ANYRANK_F32 ? 1e30 : 1e200;
    return p->range_checked || (mean_square < limit && mean_square > 1 / limit);
}

int ar_compare_lines(const void *first, const void *second) {
    const ar_line *a = first, *b = second;
    const double x = a->power, y = b->power;
    if ((a->bin < 0) != (b->bin < 0)) return a->bin < 0 ? 1 : -1;
    if (a->spectrum != b->spectrum) return a->spectrum < b->spectrum ? -1 : 1;
    return x != y ? (x > y ? -1 : 1) : (a->bin > b->bin) - (a->bin < b->bin);
}

void ar_sort_lines(ar_line *lines, int64_t count) {
    if (count) qsort(lines, count, sizeof *lines, ar_compare_lines);
}

static double place_of(const ar_sfft *p, const ar_line *line) {
    return (double)ar_signed_bin(p, line->bin) + line->offset;
}

static double frequency_at(const ar_sfft *p, double place) {
    return place * p->options.rate / (double)p->length + p->options.center;
}

bool ar_find_tie(const ar_sfft *p, const ar_line *sorted, int64_t count, double tied[2]) {
    if (ar_tie_slack(p) == 0 || count <= p->wanted || sorted[p->wanted].bin < 0) return false;
    const double last = sorted[p->wanted - 1].power, slack = ar_tie_slack(p) * last;
    if (sorted[p->wanted].power < last - slack) return false;
    tied[0] = last - slack, tied[1] = last + slack;
    return true;
}

/* The places of the lines that have been taken, in a hash table by cells as wide as the separation.
 * A cell holds at most one. */
typedef struct {
    double separation, *places;
    uint64_t mask;
} taken_places;

static double *slot_of(const taken_places *t, double cell) {
    uint64_t slot = (uint64_t)(int64_t)cell * UINT64_C(0x9e3779b97f4a7c15) >> 20;
    while (!isnan(t->places[slot & t->mask]) &&
           floor(t->places[slot & t->mask] / t->separation) != cell)
        slot++;
    return &t->places[slot & t->mask];
}

static bool take_place(const taken_places *t, double place) {
    const double cell = floor(place / t->separation);
    for (int beside = -1; beside <= 1; beside++)
        if (fabs(*slot_of(t, cell + beside) - place) < t->separation) return false;
    *slot_of(t, cell) = place;
    return true;
}

int64_t ar_choose_lines(const ar_sfft *p, ar_line *sorted, int64_t count, ar_line *row) {
    double tied[2];
    if (ar_find_tie(p, sorted, count, tied)) {
        for (ar_line *line = sorted; line < sorted + count; line++)
            if (line->power > tied[0] && line->power <= tied[1]) line->power = tied[0];
        ar_sort_lines(sorted, count);
    }
    const double separation = p->options.min_separation / p->options.rate * (double)p->length;
    taken_places places = {fmax(separation, 1e-6), NULL,
                           (UINT64_C(4) << ilogb((double)ar_min(count, p->wanted) + 1)) - 1};
    if (separation > 0 && (places.places = ar_allocate(&p->ctx->device, AR_HOST,
                                                       (int64_t)places.mask + 1, sizeof(double))))
        memset(places.places, 0xff, (places.mask + 1) * sizeof(double));
    int64_t taken = 0;
    for (int64_t i = 0; i < count && taken < p->wanted; i++)
        if (sorted[i].bin >= 0 && (!places.places || take_place(&places, place_of(p, &sorted[i]))))
            row[taken++] = sorted[i];
    ar_free(&p->ctx->device, places.places);
    for (int64_t i = taken; i < p->wanted; i++)
        row[i] = (ar_line){.bin = -1};
    return taken;
}

/* The window's gain is undone, so that a cosine of amplitude A reads A. */
static void describe(const ar_sfft *p, const ar_line *line, int64_t at,
                     anyrank_sfft_result *result) {
    const bool padding = line->bin < 0;
    const int images = p->options.peaks ? 2 - p->is_complex : ar_multiplicity(p, line->bin);
    const double size =
        sqrt(line->power) * images / ((double)p->length * (p->options.window ? 0.5 : 1));
    ((int64_t *)result->bins.data)[at] = line->bin;
    ((ar_complex *)result->values.data)[at] =
        (ar_complex){line->value.re / p->factor, line->value.im / p->factor};
    ((double *)result->frequencies.data)[at] = padding ? NAN : frequency_at(p, place_of(p, line));
    ((double *)result->amplitudes.data)[at] = padding ? NAN : size / p->factor;
    ((double *)result->phases.data)[at] =
        padding || p->options.average ? NAN : remainder(line->phase, 2 * M_PI);
}

/* Power for each unit of frequency; of a real signal, with that of the negative ones. */
static void report_density(const ar_sfft *p, const double *mean_powers,
                           anyrank_sfft_result *result) {
    const int64_t bins = ar_bin_count(p);
    const double n = (double)p->length, weights = !p->options.window ? n : n > 2 ? 0.375 * n : 1;
    double *density = (result->psd = ar_host_array(&p->ctx->device, ANYRANK_F64, bins, 0)).data;
    double *frequencies =
               (result->psd_frequencies = ar_host_array(&p->ctx->device, ANYRANK_F64, bins, 0))
                   .data,
           largest = 0;
    for (int64_t bin = 0; frequencies && bin < bins; bin++) {
        density[bin] = mean_powers[bin] * ar_multiplicity(p, bin) / (weights * p->options.rate) /
                       p->factor / p->factor;
        frequencies[bin] = frequency_at(p, (double)ar_signed_bin(p, bin));
        largest = fmax(largest, density[bin]);
    }
    if (isinf(largest))
        ar_refuse(&p->ctx->device, "the power spectrum overflows f64; use other units");
}

static anyrank_array new_table(const ar_sfft *p, const ar_sfft_solution *f, anyrank_type type,
                               int64_t found, int64_t columns) {
    if (!ar_has_rows(p)) return ar_host_array(&p->ctx->device, type, found, 0);
    anyrank_array table = ar_host_array(&p->ctx->device, type, f->spectra, columns);
    table.replicated = false;
    table.first_row = f->first;
    table.shape[0] = ar_frame_count(p);
    return table;
}

void ar_report_lines(const ar_sfft *p, const ar_sfft_solution *f, anyrank_sfft_result *result) {
    const bool framed = ar_has_rows(p);
    int64_t found = 0;
    double energies[2] = {0, f->energy};
    for (int64_t i = 0; i < f->spectra * p->wanted; i++) {
        found += f->lines[i].bin >= 0;
        energies[0] += f->lines[i].energy;
    }
    if (framed) ar_add_doubles(&p->ctx->comm, energies, 2);
    result->found = framed ? ar_count(&p->ctx->comm, found) : found;
    result->unexplained = energies[1] > 0 ? fmax(1 - energies[0] / energies[1], 0) : 0;
    double largest = 0;
    for (int64_t i = 0; i < f->spectra * p->wanted; i++)
        largest = fmax(largest, sqrt(ar_power(f->lines[i].value)));
    if (p->factor != 1)
        ar_in_units(p->ctx, "the largest coefficient", ar_largest(&p->ctx->comm, largest),
                    1 / p->factor, ANYRANK_F64);
    result->verified = f->verified;
    result->samples = f->samples;
    result->standard_error = f->standard_error / p->factor;
    result->bins = new_table(p, f, ANYRANK_I64, found, p->wanted);
    result->values = new_table(p, f, ANYRANK_C128, found, p->wanted);
    result->frequencies = new_table(p, f, ANYRANK_F64, found, p->wanted);
    result->amplitudes = new_table(p, f, ANYRANK_F64, found, p->wanted);
    result->phases = new_table(p, f, ANYRANK_F64, found, p->wanted);
    result->bin_set = new_table(p, f, ANYRANK_I64, found, p->wanted);
    if (framed) result->times = new_table(p, f, ANYRANK_F64, 0, 0);
    if (ar_failed(&p->ctx->device)) return;

    if (f->mean_powers) report_density(p, f->mean_powers, result);
    /* Rows were picked in the working precision, which may have misordered near-ties. */
    for (int64_t i = 0; framed && i < f->spectra; i++)
        ar_sort_lines(f->lines + i * p->wanted, p->wanted);
    for (int64_t i = 0; i < (framed ? f->spectra * p->wanted : found); i++)
        describe(p, &f->lines[i], i, result);
    const int64_t width = framed ? p->wanted : found;
    int64_t *set =
        memcpy(result->bin_set.data, result->bins.data, f->spectra * width * sizeof *set);
    for (int64_t i = 0; i < f->spectra; i++)
        qsort(set + i * width, width, sizeof *set, ar_compare_integers);
    for (int64_t i = 0; framed && i < f->spectra; i++)
        ((double *)result->times.data)[i] =
            ((double)((f->first + i) * p->options.hop) + (double)p->length / 2) / p->options.rate;
}
