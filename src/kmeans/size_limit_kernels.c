/* A point's cost in a cluster is its squared distance plus the cluster's price. Its margin is what
 * its second choice would cost more. Margins are counted in bins, four to an octave. */
#include "kmeans/size_limit_kernels.h"
#include "base/loops.h"
#include "base/unpack.h"
#include "kmeans/points.h"

/* The bins follow a float's leading bits, from 2^-10 of the usual margin on. */
enum { BIN_SHIFT = 21, FIRST_BIN = (127 - 10) << 2 };

AR_INLINE int64_t ar_margin_bits(const ar_pricing *t, double margin) {
    const float share = (float)fmin(fmax(margin / t->margin, 0.0), 0x1p100);
    int32_t bits;
    memcpy(&bits, &share, sizeof bits);
    return bits & INT32_MAX;
}

AR_INLINE double ar_bin_start(const ar_pricing *t, int bin) {
    return bin ? t->margin * ar_float_from_bits((uint32_t)(FIRST_BIN + bin) << BIN_SHIFT) : 0;
}

typedef struct {
    double cost, second_cost;
    int32_t label; /* -1 if all are closed */
} ar_offer;

AR_INLINE ar_offer ar_cheapest(const ar_pricing *t, int64_t row) {
    ar_offer best = {INFINITY, INFINITY, -1};
    for (int64_t i = row * t->choices.width; i < (row + 1) * t->choices.width; i++) {
        const int32_t label = t->choices.labels[i];
        const double cost = ((const real *)t->choices.squares)[i] + t->prices[label];
        if (!(cost < best.second_cost)) continue;
        best.second_cost = cost < best.cost ? best.cost : cost;
        if (cost < best.cost) best.cost = cost, best.label = label;
    }
    return best;
}

AR_INLINE void ar_choose_cluster(const ar_pricing *t, int64_t row) {
    const ar_offer best = ar_cheapest(t, row);
    t->labels[row] = best.label;
    if (!t->bins) return;
    const int64_t bin = (ar_margin_bits(t, best.second_cost - best.cost) >> BIN_SHIFT) - FIRST_BIN;
    ar_add_atomically(
        t->bins + (int64_t)best.label * AR_BINS + ar_smaller(ar_larger(bin, 0), AR_BINS - 1), 1);
}

AR_INLINE int64_t ar_count_binned(const int64_t *bins) {
    int64_t size = 0;
    for (int bin = 0; bin < AR_BINS; bin++)
        size += bins[bin];
    return size;
}

/* The rise in price at which so many points would leave, if the margins within a bin were even. */
AR_INLINE double ar_price_of_leaving(const ar_pricing *t, const int64_t *bins, int64_t count) {
    int bin = 0;
    for (; count > bins[bin]; bin++)
        count -= bins[bin];
    const double start = ar_bin_start(t, bin);
    return start + (ar_bin_start(t, bin + 1) - start) * (double)count / (double)bins[bin];
}

/* A change spreads only from neighbour to neighbour, which momentum speeds up (Polyak's heavy
 * ball). What a fall would bring is a guess from what a rise would drive out, so it is taken at
 * half. */
AR_INLINE void ar_move_price(const ar_pricing *t, int64_t cluster) {
    const int64_t *bins = t->bins + cluster * AR_BINS;
    const int64_t size = ar_count_binned(bins), excess = size - t->aim;
    const double price = t->prices[cluster];
    const double step = excess > 0                  ? ar_price_of_leaving(t, bins, excess)
                        : excess == 0 || price == 0 ? 0
                        : -excess < size            ? -ar_price_of_leaving(t, bins, -excess)
                                                    : -price;
    t->moves[cluster] = fmax((t->moves[cluster] + (step > 0 ? step : step / 2)) / 2, -price);
    t->prices[cluster] = price + t->moves[cluster];
}

/* A point that is not with one of its choices has nowhere better to go. */
AR_INLINE void ar_stake_claim(const ar_pricing *t, int64_t row) {
    const int32_t own = t->labels[row];
    const ar_offer any = ar_cheapest(t, row);
    const double regret = any.label == own ? any.second_cost - any.cost : INFINITY;
    t->claims[row] = ar_margin_bits(t, regret) >> (31 - AR_REGRET_BITS) << t->row_bits |
                     (((int64_t)1 << t->row_bits) - 1 - t->first_row - row);
}

AR_INLINE void ar_count_claim(const ar_pricing *t, int64_t row) {
    const int64_t cluster = t->labels[row], digits = t->claims[row] >> t->shift;
    if (t->is_first_digit || digits >> AR_BIN_BITS == t->cutoffs[cluster].digits)
        ar_add_atomically(t->bins + cluster * AR_BINS + digits % AR_BINS, 1);
}

/* Also closes the full clusters. Counts the overfull ones. */
AR_INLINE int64_t ar_narrow_cutoff(const ar_pricing *t, int64_t cluster) {
    const int64_t *bins = t->bins + cluster * AR_BINS;
    ar_cutoff *cutoff = t->cutoffs + cluster;
    if (t->is_first_digit) {
        const int64_t size = ar_count_binned(bins);
        cutoff->digits = size > t->most ? 0 : -1, cutoff->room = t->most;
        if (size >= t->most) t->prices[cluster] = INFINITY;
    }
    if (cutoff->digits < 0) return 0;
    int bin = AR_BINS - 1;
    for (; cutoff->room > bins[bin]; bin--)
        cutoff->room -= bins[bin];
    cutoff->digits = cutoff->digits << AR_BIN_BITS | bin;
    return 1;
}

AR_INLINE void ar_evict(const ar_pricing *t, int64_t row) {
    if (t->claims[row] < t->cutoffs[t->labels[row]].digits)
        t->labels[row] = ar_cheapest(t, row).label;
}

AR_PRICING_STEPS(DEFINE_STEP)
DEFINE_COUNT(narrow_cutoff, ar_pricing)

static ar_sum add_margins(ar_device *device, const ar_neighbours *choices, int64_t rows) {
    const real *squares = (const real *)choices->squares;
    const int width = choices->width;
    return EXACT_SUM(device, row, rows, 2, squares[row * width + 1] - squares[row * width]);
}

static void measure_choices(ar_device *device, const ar_points *points, const void *centroids,
                            const ar_neighbours *choices) {
    const ar_points p = *points;
    const ar_neighbours n = *choices;
    FOR_EACH(device, i, p.rows * n.width, p.columns,
             ((real *)n.squares)[i] = ar_distance(
                 ar_point(&p, i / n.width),
                 (const real *)centroids + (int64_t)n.labels[i] * p.columns, p.columns));
}

const ar_size_limit_kernels AR_VARIANT(ar_size_limit_kernels) = {
    AR_PRICING_STEPS(AR_NAME_STEP) narrow_cutoff, add_margins, measure_choices};
