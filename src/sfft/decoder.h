/* From buckets to tones, without reading the signal again.
 *
 * The buckets are y = A a, where a holds the tones and each column of A touches six buckets of
 * every measurement. A round locates tones in the residual's strongest buckets from the way their
 * phase turns with the shift, admits those that stand above the noise, and fits all values at once
 * by conjugate gradients on the normal equations. Tones that collide in one hash are parted by the
 * others, and come free as their neighbours are taken away.
 *
 * It is written for a grid (sfft/cooperative.h), so on the GPU the whole of it is one kernel. A
 * warp handles a tone, with a thread for each measurement. */
#ifndef AR_SFFT_DECODER_H
#define AR_SFFT_DECODER_H

#include "sfft/cooperative.h"
#include "sfft/kaiser.h"
#include "sfft/kernels.h"

AR_INLINE int ar_bucket_index(const ar_hashes *h, int bucket, int measurement) {
    return (bucket & (h->buckets - 1)) * AR_HASHES * h->shifts + measurement;
}

/* Noise alone gives none of the n bins this many times its mean power. */
AR_INLINE double ar_significance(const ar_hashes *h) {
    return log((double)h->length) + 4;
}

/* A residual this small is a hundredth of what counts as exact, so fitting on would gain nothing.
 */
AR_INLINE double ar_enough(const ar_decoder *d, double floor) {
    return floor * 1e4 / d->hashes.buckets;
}

/* By a warp. */
AR_INLINE void ar_make_column(const ar_hashes *h, int64_t bin, ar_column *column) {
    for (int m = AR_LANE; m < AR_HASHES * h->shifts; m += AR_WARP_SIZE)
        column->phases[m] = ar_root(bin, h->offsets[m], h->length);
    double energy = 0;
    for (int i = AR_LANE; i < AR_HASHES * AR_TOUCHED; i += AR_WARP_SIZE) {
        const int hash = i / AR_TOUCHED, touched = i % AR_TOUCHED;
        const int64_t scaled = ar_multiply_mod(bin, h->multipliers[hash], h->length) * h->buckets;
        const int64_t whole = scaled / h->length;
        const double fraction = (double)(scaled - whole * h->length) / (double)h->length;
        const double gain = column->gains[hash][touched] = ar_kaiser_gain(fraction + 2 - touched);
        if (touched == 0) column->first_buckets[hash] = (int)whole - 2;
        if (hash < AR_DECODING_HASHES) energy += gain * gain * h->shifts;
    }
    energy = ar_warp_sum(energy);
    if (AR_LANE == 0) column->energy = energy;
    ar_warp_barrier();
}

/* By a warp: the column's inner product with the decoding hashes' buckets. */
AR_INLINE ar_complex ar_project(const ar_hashes *h, const ar_column *column,
                                const ar_complex *buckets) {
    ar_complex sum = {0, 0};
    for (int m = AR_LANE; m < AR_DECODING_HASHES * h->shifts; m += AR_WARP_SIZE) {
        const int hash = m / h->shifts;
        ar_complex along = {0, 0};
        AR_UNROLL
        for (int i = 0; i < AR_TOUCHED; i++)
            along = ar_add_scaled(along, column->gains[hash][i],
                                  buckets[ar_bucket_index(h, column->first_buckets[hash] + i, m)]);
        sum = ar_add_product(sum, ar_conjugate(column->phases[m]), along);
    }
    return ar_complex_from(ar_warp_sum(sum.re), ar_warp_sum(sum.im));
}

/* By a warp: adds value x column to the buckets of the first `hashes` hashes. */
AR_INLINE void ar_spread(const ar_hashes *h, const ar_column *column, ar_complex value, int hashes,
                         ar_complex *buckets) {
    for (int m = AR_LANE; m < hashes * h->shifts; m += AR_WARP_SIZE) {
        const int hash = m / h->shifts, first = column->first_buckets[hash];
        const ar_complex turned = ar_product(value, column->phases[m]);
        double gains[AR_TOUCHED];
        memcpy(gains, column->gains[hash], sizeof gains);
        AR_UNROLL
        for (int i = 0; i < AR_TOUCHED; i++)
            ar_accumulate(&buckets[ar_bucket_index(h, first + i, m)], ar_scaled(turned, gains[i]));
    }
}

/* Adds the bin to the set, and returns whether it is new. */
AR_INLINE bool ar_learn(const ar_decoder *d, int64_t bin) {
    const unsigned mask = 2u * d->room - 1;
    unsigned slot = (unsigned)((uint64_t)bin * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    for (unsigned tries = 0; tries <= mask; tries++, slot++) {
        const int64_t held = ar_claim(&d->known[slot & mask], bin + 1);
        if (held == 0 || held == bin + 1) return held == 0;
    }
    return false;
}

/* Each bucket's power, averaged over the shifts. Gives the means of the decoding and of the
 * held-out buckets. Clears the set of known bins on the way. */
AR_INLINE void ar_bucket_powers(const ar_decoder *d, ar_grid_group *grid, double means[2]) {
    const ar_hashes *h = &d->hashes;
    means[0] = means[1] = 0;
    for (int i = AR_GRID_THREAD; i < AR_HASHES * h->buckets; i += AR_GRID_THREADS) {
        const ar_complex *shifts = d->residual + (int64_t)i * h->shifts;
        double power = 0;
        for (int shift = 0; shift < h->shifts; shift++)
            power += ar_power(shifts[shift]);
        d->powers[i % AR_HASHES * h->buckets + i / AR_HASHES] = power /= h->shifts;
        const bool held_out = i % AR_HASHES == AR_DECODING_HASHES;
        means[0] += held_out ? 0 : power / (AR_DECODING_HASHES * h->buckets);
        means[1] += held_out ? power / h->buckets : 0;
    }
    for (int i = AR_GRID_THREAD; i < 2 * d->room; i += AR_GRID_THREADS)
        d->known[i] = 0;
    ar_grid_sums(grid, means, 2);
}

/* The bin of the tone that rules this bucket, or -1. Each longer shift refines the tone's distance
 * from the bucket's centre by the angle that the estimate so far fails to explain. */
AR_INLINE int64_t ar_locate(const ar_decoder *d, int hash, int bucket, double power) {
    const ar_hashes *h = &d->hashes;
    const int64_t n = h->length, centre = (bucket * n + h->buckets / 2) / h->buckets % n;
    const ar_complex *measured = d->residual + ar_bucket_index(h, bucket, hash * h->shifts);
    ar_complex turned[AR_MOST_SHIFTS], sum = measured[0];
    double distance = 0, steps = 0;
    for (int i = 0; i < h->shifts; i++)
        turned[i] = ar_product(measured[i], ar_conjugate(ar_root(centre, h->steps[i], n)));
    const double per_bin = 1 / (double)n;
    for (int i = 1; i <= h->shifts; i++) {
        if (i == h->shifts) distance = rint(distance);
        sum = turned[0];
        for (int l = 1; l < i; l++)
            sum = ar_add_product(sum, turned[l],
                                 ar_rough_turn(-distance * per_bin * (double)h->steps[l]));
        if (i == h->shifts) break;
        const ar_complex next =
            ar_product(turned[i], ar_rough_turn(-distance * per_bin * (double)h->steps[i]));
        const ar_complex between = ar_product(next, ar_conjugate(sum));
        distance += atan2(between.im, between.re) * (double)n /
                    (2 * M_PI * ((double)h->steps[i] - steps / i));
        steps += (double)h->steps[i];
    }
    if (!(ar_power(sum) > power / 2 * h->shifts * h->shifts && fabs(distance) <= (double)n))
        return -1;
    return ar_multiply_mod((centre + (int64_t)distance + n) % n, h->inverses[hash], n);
}

/* Lists the new bins that the residual's local maxima point to. */
AR_INLINE void ar_find_candidates(const ar_decoder *d, int tones, double noise, int *count) {
    const ar_hashes *h = &d->hashes;
    for (int i = AR_GRID_THREAD; i < tones; i += AR_GRID_THREADS)
        if (d->columns[i].energy > 0) ar_learn(d, d->tones[i].bin);
    ar_grid_barrier();
    for (int i = AR_WARP * AR_WARP_SIZE + AR_LANE; i < AR_DECODING_HASHES * h->buckets;
         i += AR_GRID_THREADS) {
        const int hash = i / h->buckets, bucket = i % h->buckets, mask = h->buckets - 1;
        const double *powers = d->powers + (int64_t)hash * h->buckets, power = powers[bucket];
        if (!(power > noise && power >= powers[(bucket - 1) & mask] &&
              power > powers[(bucket + 1) & mask]))
            continue;
        int64_t bin = ar_locate(d, hash, bucket, power);
        for (int twin = 0; bin >= 0 && twin <= d->mirrored;
             twin++, bin = (h->length - bin) % h->length)
            if (ar_learn(d, bin)) d->candidates[ar_fetch_and_increment(count)] = bin;
    }
    ar_grid_barrier();
}

/* `scratch` is the warp's own. */
AR_INLINE void ar_admit(const ar_decoder *d, int candidates, double threshold, ar_column *scratch) {
    for (int i = AR_WARP; i < candidates; i += AR_WARPS) {
        ar_warp_barrier();
        ar_make_column(&d->hashes, d->candidates[i], scratch);
        if (!(ar_power(ar_project(&d->hashes, scratch, d->residual)) > threshold * scratch->energy))
            continue;
        const int slot =
            ar_from_first_lane(AR_LANE == 0 ? ar_fetch_and_increment(&d->decoding->tones) : 0);
        if (slot >= d->room) continue;
        for (int word = AR_LANE; word < (int)(sizeof *scratch / sizeof(ar_complex));
             word += AR_WARP_SIZE)
            ((ar_complex *)&d->columns[slot])[word] = ((const ar_complex *)scratch)[word];
        const ar_tone tone = {d->candidates[i], {0, 0}};
        if (AR_LANE == 0) d->tones[slot] = tone;
    }
    ar_grid_barrier();
}

/* One step's first half: moves along the last direction, takes the next, and spreads it. A `step`
 * that is negative starts the fit. */
AR_INLINE void ar_fit_turn(const ar_decoder *d, int tones, double step, double keep,
                           ar_complex *image) {
    for (int i = AR_WARP; i < tones; i += AR_WARPS) {
        ar_column *c = &d->columns[i];
        if (c->energy == 0) continue;
        const ar_complex zero = {0, 0}, old = step < 0 ? zero : c->direction;
        const ar_complex change = step < 0 ? zero : ar_add_scaled(c->change, step, old);
        const ar_complex gradient = step < 0 ? ar_project(&d->hashes, c, d->residual)
                                             : ar_add_scaled(c->gradient, -step, c->curvature);
        const ar_complex direction = ar_add_scaled(ar_scaled(gradient, 1 / c->energy), keep, old);
        ar_warp_barrier();
        if (AR_LANE == 0) c->change = change, c->gradient = gradient, c->direction = direction;
        ar_spread(&d->hashes, c, direction, AR_DECODING_HASHES, image);
    }
    ar_grid_barrier();
}

/* The second half: the curvature along the direction, and all the sums that the step needs. The
 * next gradient's size follows from them, which saves a barrier. Clears the other image. */
AR_INLINE void ar_fit_measure(const ar_decoder *d, ar_grid_group *grid, int tones,
                              const ar_complex *image, ar_complex *other, double sums[4]) {
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    for (int i = AR_WARP; i < tones; i += AR_WARPS) {
        ar_column *c = &d->columns[i];
        if (c->energy == 0) continue;
        const ar_complex curvature = ar_project(&d->hashes, c, image);
        if (AR_LANE != 0) continue;
        c->curvature = curvature;
        sums[0] += ar_power(c->gradient) / c->energy;
        sums[1] += ar_product(ar_conjugate(c->direction), curvature).re;
        sums[2] += ar_product(ar_conjugate(c->gradient), curvature).re / c->energy;
        sums[3] += ar_power(curvature) / c->energy;
    }
    for (int i = AR_GRID_THREAD; i < AR_HASHES * d->hashes.shifts * d->hashes.buckets;
         i += AR_GRID_THREADS)
        other[i] = ar_complex_from(0, 0);
    ar_grid_sums(grid, sums, 4);
}

/* Fits all values to the residual, whose mean power is `noise`, until a step gains little. Tones
 * that no longer stand out from what is left are dropped. `turn` alternates the images, of which
 * one is always clear. */
AR_INLINE void ar_fit(const ar_decoder *d, ar_grid_group *grid, int tones, double noise,
                      double floor, int *turn) {
    const double entries = (double)AR_DECODING_HASHES * d->hashes.shifts * d->hashes.buckets;
    double step = -1, keep = 0;
    for (int steps = 1;; steps++) {
        ar_complex *image = *turn ? d->images[1] : d->images[0],
                   *other = *turn ? d->images[0] : d->images[1];
        double sums[4];
        ar_fit_turn(d, tones, step, keep, image);
        ar_fit_measure(d, grid, tones, image, other, sums);
        *turn ^= 1;
        step = sums[1] > 0 ? sums[0] / sums[1] : 0;
        const double gain = step * sums[0] / entries;
        noise -= gain;
        if (gain <= ar_enough(d, floor) || steps == AR_MOST_STEPS ||
            (steps >= 2 && gain < noise / 4))
            break;
        keep = fmax(sums[0] - step * (2 * sums[2] - step * sums[3]), 0) / sums[0];
    }
    const double threshold = ar_significance(&d->hashes) * fmax(noise, floor);
    for (int i = AR_WARP; i < tones; i += AR_WARPS) {
        ar_column *c = &d->columns[i];
        if (c->energy == 0) continue;
        const ar_complex old = d->tones[i].value,
                         change = ar_add_scaled(c->change, step, c->direction);
        const ar_complex value = ar_add_scaled(old, 1, change);
        const bool stays = ar_power(value) * c->energy > threshold;
        ar_spread(&d->hashes, c, stays ? ar_scaled(change, -1) : old, AR_HASHES, d->residual);
        ar_warp_barrier();
        if (AR_LANE == 0) d->tones[i].value = stays ? value : ar_complex_from(0, 0);
        if (AR_LANE == 0 && !stays) c->energy = 0;
    }
    ar_grid_barrier();
}

AR_INLINE void ar_decode(const ar_decoder *d, ar_column *scratch) {
    const ar_hashes *h = &d->hashes;
    ar_grid_group grid = {d->sums};
    int tones = d->decoding->tones, turn = 0;
    double means[2];
    ar_bucket_powers(d, &grid, means);
    const double measured = means[0], floor = d->epsilon * d->epsilon * h->buckets * measured / 100;
    for (int i = AR_WARP; i < tones; i += AR_WARPS) {
        ar_make_column(h, d->tones[i].bin, &d->columns[i]);
        ar_spread(h, &d->columns[i], ar_scaled(d->tones[i].value, -1), AR_HASHES, d->residual);
    }
    if (tones) {
        ar_grid_barrier();
        ar_bucket_powers(d, &grid, means);
    }

    for (int round = 0;
         round < AR_MOST_ROUNDS && means[0] > ar_enough(d, floor) && measured <= DBL_MAX; round++) {
        const double before = means[0], noise = fmax(before, floor);
        const int known = tones;
        ar_find_candidates(d, tones, noise, &d->decoding->candidates[round]);
        ar_admit(d, d->decoding->candidates[round], ar_significance(h) * noise, scratch);
        tones = (int)ar_smaller(d->decoding->tones, d->room);
        ar_fit(d, &grid, tones, before, floor, &turn);
        ar_bucket_powers(d, &grid, means);
        if (means[0] > before / 2 && (tones == known || means[0] > 0.99 * before)) break;
    }

    const double *held_out = d->powers + (int64_t)AR_DECODING_HASHES * h->buckets;
    for (int i = AR_GRID_THREAD; i < h->buckets; i += AR_GRID_THREADS)
        ar_raise(&d->decoding->worst,
                 ar_magnitude_key(held_out[i] + held_out[(i + 1) & (h->buckets - 1)]));
    if (AR_GRID_THREAD == 0) d->decoding->measured = measured, d->decoding->held_out = means[1];
}

#endif
