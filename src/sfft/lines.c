/* The host's lists of spectral lines: their order, their ties and their separation. */
#include "sfft/problem.h"

#include "base/phase.h"

#include <stdlib.h>
#include <string.h>

/* The verifying pass adds up a few squares in the samples' own precision. */
double ar_most_square(const ar_sfft *p) {
    return ar_precision(p->signal.type) == ANYRANK_F32 ? 1e30 : 1e200;
}

bool ar_in_range(const ar_sfft *p, double mean_square) {
    return p->range_checked ||
           (mean_square < ar_most_square(p) && mean_square > 1 / ar_most_square(p));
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

void ar_tally_lines(const ar_line *lines, int64_t count, ar_spectra_tally *tally) {
    for (int64_t i = 0; i < count; i++)
        tally->found += lines[i].bin >= 0, tally->explained += lines[i].energy;
}
