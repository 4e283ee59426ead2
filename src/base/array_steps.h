/* The formulas for one item behind base/array_kernels.h. */
#ifndef AR_BASE_ARRAY_STEPS_H
#define AR_BASE_ARRAY_STEPS_H

#include "base/array_kernels.h"
#include "base/hash.h"
#include "base/laplacian.h"
#include "base/phase.h"
#include "base/random.h"
#include "base/real.h"
#include "base/unit_length.h"
#include "base/unpack.h"

/* To four digits for x up to 12, and alike on both back ends. */
AR_INLINE double ar_rough_exp(double x) {
    double power = 1 + x / 4096 * (1 + x / 8192);
    for (int i = 0; i < 12; i++)
        power *= power;
    return power;
}

AR_INLINE real ar_uniform_item(const ar_generator *g, int64_t index) {
    const real value = (real)ar_uniform(ar_draw(g->seed, AR_DRAW_VALUE, 0, index), 0);
    return value < 1 ? value : 1 - AR_EPSILON / 2;
}

AR_INLINE real ar_blob_item(const ar_generator *g, int64_t index) {
    const int64_t row = index / g->columns, column = index - row * g->columns;
    const int64_t cluster = ar_below(ar_draw(g->seed, AR_DRAW_CLUSTER, 0, row), g->clusters);
    const double centre =
        ar_near_normal(ar_draw(g->seed, AR_DRAW_CENTRE, 0, cluster * g->columns + column));
    return (real)fma(g->spread, ar_near_normal(ar_draw(g->seed, AR_DRAW_VALUE, 0, index)), centre);
}

/* Points on a disc come by rejection, since sine and cosine differ between the back ends. */
AR_INLINE real ar_disc_item(const ar_generator *g, int64_t index) {
    const int run = (int)(index / 4 * 4 / g->rows), column = (int)(index % 4);
    const int centre_is_60 = (column % 2 ? run % 2 : run / 2) ^ (column / 2);
    for (uint32_t round = 0;; round++) {
        const ar_random draw = ar_draw(g->seed, AR_DRAW_VALUE, round, index / 2);
        const double x = 2 * ar_uniform(draw, 0) - 1, y = 2 * ar_uniform(draw, 1) - 1;
        if (fma(x, x, y * y) <= 1)
            return (real)fma(9.0, column % 2 ? y : x, centre_is_60 ? 60. : 40.);
    }
}

/* Points like a text model's embeddings: a few topics are common and most are rare, and the
 * variance falls from axis to axis. A row is then turned, and given length 1. */
AR_INLINE real ar_topic_item(const ar_generator *g, int64_t index) {
    const int64_t row = index / g->columns, column = index - row * g->columns;
    const double u = ar_uniform(ar_draw(g->seed, AR_DRAW_CLUSTER, 0, row), 0);
    const int64_t topic = (int64_t)((double)g->clusters * (u * u * u));
    const double centre =
        ar_near_normal(ar_draw(g->seed, AR_DRAW_CENTRE, 0, topic * g->columns + column));
    const double own = fma(0.8, ar_near_normal(ar_draw(g->seed, AR_DRAW_VALUE, 0, index)), centre);
    return (real)fma(0.1, ar_near_normal(ar_draw(g->seed, AR_DRAW_CENTRE, 1, column)),
                     own / sqrt((double)column + 1));
}

/* The turn is one of 45 degrees for each power of two, between the columns that lie so far apart.
 */
AR_INLINE void ar_turn_pair(real *row, int64_t columns, int64_t column, int64_t apart) {
    if (column & apart || column + apart >= columns) return;
    const real a = row[column], b = row[column + apart], half_root = (real)0.7071067811865476;
    row[column] = (a + b) * half_root, row[column + apart] = (a - b) * half_root;
}

/* Noise of unit variance under a Gaussian filter of 3 nodes' deviation. Drawing it at every fourth
 * node changes its statistics by under 1%, and lets each item be made alone. */
AR_INLINE double ar_smooth_noise(const ar_generator *g, int64_t index) {
    enum { APART = 4, REACH = 3 };
    const int64_t row = g->row ? g->row : g->columns;
    const int64_t place[3] = {index % row, index % g->columns / row, index / g->columns};
    double weights[3][2 * REACH], squares = 1, sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        double own = 0;
        for (int i = 0; i < 2 * REACH; i++) {
            const double distance =
                (double)(place[axis] % APART + (int64_t)APART * (REACH - 1 - i));
            weights[axis][i] =
                axis == 1 && !g->row ? i == 0 : ar_rough_exp(-distance * distance / 18);
            own = fma(weights[axis][i], weights[axis][i], own);
        }
        squares *= own;
    }
    for (int k = 0; k < 2 * REACH; k++)
        for (int j = 0; j < (g->row ? 2 * REACH : 1); j++) {
            const uint64_t line =
                ar_mix(ar_mix(ar_mix(g->seed + 1) + place[2] / APART + k) + place[1] / APART + j);
            for (int i = 0; i < 2 * REACH; i++) {
                const uint64_t bits =
                    ar_mix(line + (place[0] / APART + i) * UINT64_C(0x9e3779b97f4a7c15));
                const int draws = (int)(bits & 0xffff) + (int)(bits >> 16 & 0xffff) -
                                  (int)(bits >> 32 & 0xffff) - (int)(bits >> 48);
                sum = fma(weights[2][k] * weights[1][j] * weights[0][i], draws, sum);
            }
        }
    return sum / 65536 * sqrt(3 / squares);
}

AR_INLINE real ar_generated_item(const ar_generator *g, int64_t index) {
    if (g->pattern >= AR_PHASES_FIELD) {
        const double noise = ar_smooth_noise(g, index);
        return (real)(g->pattern == AR_LOGNORMAL_FIELD ? ar_rough_exp(2 * noise)
                      : noise > 0                      ? 1
                                                       : g->spread);
    }
    return g->pattern == AR_UNIFORM  ? ar_uniform_item(g, index)
           : g->pattern == AR_BLOBS  ? ar_blob_item(g, index)
           : g->pattern == AR_TOPICS ? ar_topic_item(g, index)
                                     : ar_disc_item(g, index);
}

/* Makes the samples of global run number `run` that fall within `first` to `first` + `count`.
 * One sine and cosine for each tone serves the whole run. */
AR_INLINE void ar_generate_tone_run(const ar_tone_generator *g, int64_t run, int64_t first,
                                    int64_t count, real *out) {
    const int64_t start = run * AR_TONE_RUN;
    ar_complex samples[AR_TONE_RUN] = {{0, 0}};
    for (const ar_planted_tone *tone = g->tones; tone < g->tones + g->count; tone++) {
        const ar_complex advance = ar_root(tone->bin, start, g->length);
        AR_UNROLL
        for (int i = 0; i < AR_TONE_RUN; i++)
            samples[i] = ar_add_product(samples[i], advance, tone->start[i]);
    }
    AR_UNROLL
    for (int i = 0; i < AR_TONE_RUN; i++) {
        const int64_t at = start + i - first;
        if (at < 0 || at >= count) continue;
        ar_complex noise = {0, 0};
        if (g->noise > 0) {
            noise.re = ar_near_normal(ar_draw(g->seed, AR_DRAW_VALUE, 0, start + i));
            noise.im = ar_near_normal(ar_draw(g->seed, AR_DRAW_VALUE, 1, start + i));
        }
        out[g->real_parts ? at : 2 * at] = (real)fma(g->noise, noise.re, samples[i].re);
        if (!g->real_parts) out[2 * at + 1] = (real)fma(g->noise, noise.im, samples[i].im);
    }
}

/* `local` runs to l->rows, where only the last row start is set. */
AR_INLINE void ar_laplacian_row(const ar_laplacian *l, int64_t local) {
    const int64_t row = l->first_row + local,
                  strides[3] = {1, l->sizes[0], l->sizes[0] * l->sizes[1]};
    int64_t at = l->row_starts[local] =
        ar_laplacian_entries_before(l, row) - ar_laplacian_entries_before(l, l->first_row);
    for (int place = -l->axes; local < l->rows && place <= l->axes; place++) {
        const int step = (place > 0) - (place < 0), axis = place * step > 2 ? 2 : place * step > 1;
        const int64_t index = row / strides[axis] % l->sizes[axis] + step;
        if (index < 0 || index >= l->sizes[axis]) continue;
        l->columns[at] = row + step * strides[axis];
        ((real *)l->values)[at++] = step ? -1 : (real)(2 * l->axes);
    }
}

AR_INLINE void ar_widen_extremes(ar_extremes *extremes, double x, int64_t index,
                                 ar_interval allowed) {
    const bool is_nan = x != x;
    const bool passes = ((x >= allowed.least) & (x <= allowed.most)) | (is_nan & allowed.nan);
    extremes->most = ar_larger(extremes->most, is_nan ? INT64_MIN : ar_order_key(x));
    extremes->negated_least =
        ar_larger(extremes->negated_least, is_nan ? INT64_MIN : ar_order_key(-x));
    extremes->negated_violation =
        ar_larger(extremes->negated_violation, passes ? INT64_MIN : -index);
}

AR_INLINE void ar_relabel(const ar_relabelling *t, int64_t i) {
    const double label = ((const real *)t->labels)[i];
    int64_t low = 0;
    for (int64_t high = t->listed; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (t->table[2 * middle] < label)
            low = middle + 1;
        else
            high = middle;
    }
    double value =
        low < t->listed && t->table[2 * low] == label ? t->table[2 * low + 1] : t->otherwise;
    if (t->electrodes ? label > 0 && label != rint(label) : isnan(value))
        ar_lower_atomically(t->least, ar_order_key(label));
    if (t->electrodes && !(label > 0)) value = t->beneath ? ((const real *)t->beneath)[i] : NAN;
    ((real *)t->out)[i] = (real)value;
}

AR_INLINE void ar_next_label(const ar_relabelling *t, int64_t i) {
    const double label = ((const real *)t->labels)[i];
    if (label > t->after) ar_lower_atomically(t->least, ar_order_key(label));
}

#endif
