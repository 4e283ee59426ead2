#include "sfft/table_kernels.h"
#include "base/loops.h"
#include "sfft/frames.h"
#include "sfft/window.h"

static void weigh(ar_device *device, const ar_window *window, const ar_frames *frames,
                  void *weights) {
    const ar_window w = *window;
    const ar_frames f = *frames;
    FOR_EACH(device, t, f.length, 64,
             ((real *)weights)[t] =
                 (real)ar_window_at(&w, (double)(f.phase + t) / (double)f.period));
}

/* The window's gain is undone, so that a cosine of amplitude A reads A. */
AR_INLINE void ar_write_line(const ar_line_table *t, const ar_line *line, int64_t at) {
    const int64_t bin = line->bin;
    const bool alone = t->is_complex || (!t->peaks && (bin == 0 || 2 * bin == t->length));
    const double place =
        (double)(t->is_complex && 2 * bin >= t->length ? bin - t->length : bin) + line->offset;
    t->bins[at] = bin;
    t->values[at] = ar_scaled(line->value, 1 / t->factor);
    t->frequencies[at] = bin < 0 ? NAN : place * t->rate / (double)t->length + t->center;
    t->amplitudes[at] =
        bin < 0 ? NAN : sqrt(line->power) * (alone ? 1 : 2) / t->window_sum * (1 / t->factor);
    t->phases[at] = bin < 0 || t->phaseless    ? NAN
                    : fabs(line->phase) > M_PI ? line->phase - copysign(2 * M_PI, line->phase)
                                               : line->phase;
}

/* Lines were picked in the working precision, which may have misordered near-ties. */
AR_INLINE int ar_place_in_row(const ar_line *row, int width, int own) {
    const double power = row[own].power, slack = 1e-4 * power;
    int place = own;
    for (int i = own - 1; i >= 0 && row[i].power < power + slack; i--)
        place -= row[i].power < power;
    for (int i = own + 1; i < width && row[i].power > power - slack; i++)
        place += row[i].power > power;
    return place;
}

/* Padding comes last among the lines, and first in the set. */
AR_INLINE void ar_place_line(const ar_line_table *t, int64_t item) {
    const int width = (int)t->width, own = (int)((uint32_t)item % (uint32_t)width);
    const ar_line *row = t->lines + (item - own);
    const int64_t bin = row[own].bin;
    int lower = 0;
    for (const ar_line *other = row; other < row + width; other++)
        lower += other->bin < bin;
    ar_write_line(t, row + own, item - own + ar_place_in_row(row, width, own));
    t->bin_set[item - own + (bin < 0 ? width - 1 - own : lower)] = bin;
}

static void tabulate(ar_device *device, const ar_line_table *table) {
    const ar_line_table t = *table;
    if (t.sorted)
        FOR_EACH(device, i, t.rows * t.width, 16, ar_write_line(&t, t.lines + i, i),
                 t.bin_set[i] = t.lines[i].bin);
    else
        FOR_EACH(device, i, t.rows * t.width, 16 + t.width, ar_place_line(&t, i));
}

AR_INLINE void ar_tally_spectra(const ar_spectra *s, int64_t first, int64_t end, double most_square,
                                ar_spectra_tally *all) {
    ar_spectra_tally tally = *all;
    for (int64_t i = first; i < end; i++) {
        const ar_frame_sums sums = s->sums[i];
        const double square = sums.energy / (double)s->length;
        const bool silent = sums.energy == 0 && sums.sum.re == 0 && sums.sum.im == 0 &&
                            sums.moment.re == 0 && sums.moment.im == 0;
        tally.squares += sums.energy;
        tally.strays += !silent && !(square < most_square && square * most_square > 1);
        if (s->picks) tally.energy += s->energies[i];
    }
    for (int64_t i = first * s->room; s->picks && i < end * s->room; i++)
        tally.explained += s->lines[i].energy, tally.found += s->lines[i].bin >= 0;
    *all = tally;
}

static void tally(ar_device *device, const ar_spectra *spectra, double most_square,
                  ar_spectra_tally *tallies, int64_t count) {
    const ar_spectra s = *spectra;
    FOR_EACH(device, i, count, s.count / count * (s.room + 8),
             ar_tally_spectra(&s, i * s.count / count, (i + 1) * s.count / count, most_square,
                              tallies + i));
}

static void find_density(ar_device *device, const ar_spectra *s, double scale, void *density) {
    const ar_real_pair *values = (const ar_real_pair *)s->values;
    const double images = s->mirrored ? 2 : 1;
    const int64_t bins = s->bins, lone = s->length % 2 ? 1 : 2;
    real *out = (real *)density;
    FOR_EACH(device, i, s->count * bins, 2,
             out[i] = (real)(images * ar_power(ar_scaled(ar_item(values, i, true), scale))));
    if (s->mirrored)
        FOR_EACH(device, i, s->count * lone, 16, out[i / lone * bins + i % lone * (bins - 1)] /= 2);
}

static void list_times(ar_device *device, int64_t first, int64_t count, int64_t hop, double middle,
                       double rate, double *times) {
    FOR_EACH(device, i, count, 4, times[i] = ((double)((first + i) * hop) + middle) / rate);
}

const ar_table_kernels AR_VARIANT(ar_table_kernels) = {weigh, tabulate, tally, find_density,
                                                       list_times};
