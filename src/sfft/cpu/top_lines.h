/* A thread picks a spectrum's best bins or peaks.
 *
 * All bins are ranked, in vectors. Laid out in rows, they have a maximum in each column, and the
 * k-th largest of those is a threshold that at least k bins reach, and seldom many more. */
#ifndef AR_SFFT_CPU_TOP_LINES_H
#define AR_SFFT_CPU_TOP_LINES_H

#include "base/cpu/kernels.h"
#include "sfft/spectra.h"

enum { VECTOR = 16 };

typedef struct {
    const ar_spectra *s;
    int64_t spectrum;
    int bins;
    real unit;
    real *ranks; /* as ar_rank_bin gives them, or 0. Zeros follow, for a whole row */
    real *maxima;
    int32_t *list;
} picker;

static void rank_bins(const picker *p) {
    const ar_spectra *s = p->s;
    const real *x = (const real *)s->values + 2 * p->spectrum * s->bins, unit = p->unit,
               floor = (real)s->floor;
    const int bins = p->bins, half = s->mirrored ? bins : (bins + 1) / 2,
              lowest = (int)ar_max(s->lowest, -bins), highest = (int)ar_min(s->highest, bins);
    real *restrict ranks = p->ranks, *restrict shares = p->maxima;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int bin = 0; bin < bins; bin++) {
        const int frequency = bin < half ? bin : bin - bins;
        const real share = shares[bin] =
            ar_share_of((ar_real_pair){x[2L * bin], x[2L * bin + 1]}, unit);
        ranks[bin] = ((share > floor) & (frequency >= lowest) & (frequency <= highest)) ? share : 0;
        total += share;
    }
    s->energies[p->spectrum] = ar_group_energy(s, p->spectrum, 0, unit, total);
    if (!s->peaks) return;
#pragma omp simd
    for (int bin = AR_END_BINS; bin < bins - AR_END_BINS; bin++) {
        const real before = shares[bin - 1], own = ranks[bin], after = shares[bin + 1],
                   power = ar_interpolate(before, own, after).power;
        ranks[bin] = ((own > before) & (own >= after)) ? power : 0;
    }
    for (int i = 0; i < ar_min(AR_END_BINS, bins); i++)
        ranks[i] = ranks[bins - 1 - i] = 0;
}

/* 0 where there are too few bins for it to help. */
static real find_threshold(const picker *p, int depth) {
    const int width = (int)ar_ceil_div(2L * depth, VECTOR) * VECTOR;
    real *restrict maxima = p->maxima, threshold = 0;
    if (width >= p->bins) return 0;
    for (int column = 0; column < width; column += VECTOR) {
        ar_real_bits most[VECTOR] = {0};
        for (int start = column; start < p->bins; start += width)
#pragma omp simd
            for (int i = 0; i < VECTOR; i++)
                most[i] =
                    most[i] > bits_of(p->ranks[start + i]) ? most[i] : bits_of(p->ranks[start + i]);
        memcpy(maxima + column, most, sizeof most);
    }
    for (int column = 0; column < width; column += VECTOR) {
        ar_real_bits reaching[VECTOR] = {0};
        for (int other = 0; other < width; other++)
#pragma omp simd
            for (int i = 0; i < VECTOR; i++)
                reaching[i] += maxima[other] >= maxima[column + i];
        for (int i = 0; i < VECTOR; i++) {
            const real held = reaching[i] >= (ar_real_bits)depth ? maxima[column + i] : 0;
            threshold = held > threshold ? held : threshold;
        }
    }
    return threshold;
}

/* A fit takes long, so it is made only where the peak could reach the threshold. */
static void fit_end_peaks(const picker *p, real threshold) {
    const ar_spectra *s = p->s;
    for (int bin = 0; bin < p->bins;
         bin = bin + 1 == AR_END_BINS ? (int)ar_max(p->bins - AR_END_BINS, bin + 1) : bin + 1) {
        s->ends[p->spectrum * 2 * AR_END_BINS + ar_end_slot(s, bin)] =
            ar_line_at(s, p->spectrum,
                       ar_most_peak_power(s, p->spectrum, bin, p->unit) >= threshold ? bin : -1);
        p->ranks[bin] = (real)fmax(ar_rank_bin(s, p->spectrum, bin, 0, p->unit, 0).power, 0);
    }
}

/* Lists the `depth` best bins in order, and gives their number. */
static int list_best(const picker *p, int depth) {
    const real threshold = find_threshold(p, depth),
               least = threshold > 0 ? threshold : AR_SMALLEST;
    const real *ranks = p->ranks;
    int32_t *list = p->list;
    if (p->s->peaks) fit_end_peaks(p, threshold);
    int count = 0, kept = 0;
    for (int bin = 0; bin < p->bins; bin++)
        list[count] = bin, count += ranks[bin] >= least;
    for (int i = 0; i < count; i++) {
        const int32_t bin = list[i];
        int place = kept;
        for (; place > 0 && ranks[list[place - 1]] < ranks[bin]; place--)
            list[place] = list[place - 1];
        list[place] = bin, kept += kept < depth;
    }
    return kept;
}

/* The lowest of the bins that tie with the last of a full row take their places. */
static void settle_tie(const picker *p, ar_pick *row, double last) {
    const double least = last * (1 - p->s->tie_slack), most = last * (1 + p->s->tie_slack);
    int taken = 0;
    while (p->ranks[row[taken].bin] > most)
        taken++;
    for (int bin = 0; bin < p->bins && taken < p->s->room; bin++)
        if (p->ranks[bin] >= least && p->ranks[bin] <= most)
            row[taken++] = (ar_pick){bin, 0, last / p->unit / p->unit};
}

static void pick_spectrum(const picker *p) {
    const ar_spectra *s = p->s;
    const int room = (int)s->room;
    ar_pick *row = s->picks + p->spectrum * room;
    rank_bins(p);
    int taken = 0, count = 0;
    for (int depth = 0; taken < room && count == depth;) {
        depth = depth ? (int)ar_min(4L * depth, p->bins + 1L) : room + 1;
        count = list_best(p, depth), taken = 0;
        for (int i = 0; i < count && taken < room; i++)
            taken += ar_take_pick(s, p->spectrum, p->unit, p->list[i], row, taken);
    }
    if (count > room && s->tie_slack > 0 &&
        p->ranks[p->list[room]] >= p->ranks[p->list[room - 1]] * (1 - s->tie_slack))
        settle_tie(p, row, p->ranks[p->list[room - 1]]);
    for (int i = taken; i < room; i++)
        row[i].bin = -1;
}

static void pick_lines(ar_device *device, const ar_spectra *s) {
    const int threads = (int)ar_min(threads_for(device, 4 * s->count * s->bins), s->count);
    const int64_t each = (s->bins / VECTOR + 2) * VECTOR;
    real *all = ar_allocate(device, AR_HOST, 3 * each * threads, sizeof *all);
    if (!all) return;
#pragma omp parallel num_threads(threads)
    {
        real *own = all + 3 * each * omp_get_thread_num();
        const ar_range share = thread_share(s->count);
        memset(own + s->bins, 0, (each - s->bins) * sizeof *own);
        for (int64_t i = share.begin; i < share.end; i++)
            pick_spectrum(&(picker){s, i, (int)s->bins, ar_unit_of(s, i), own, own + each,
                                    (int32_t *)(own + 2 * each)});
    }
    ar_free(device, all);
}

#endif
