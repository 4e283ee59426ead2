/* Nearest centroids through tensor cores, with the same labels as direct differences.
 *
 * Half-precision copies of the centred points and centroids give every pair a score
 * (scores.cu). Only scores within the limit of kmeans/filter_bound.h can belong to the
 * nearest centroid. Usually there is one; otherwise the label is settled from the points themselves
 * (settle.cu). With bounds (bounds.cu), only stale points meet all centroids. The
 * device counts those, and each kernel reads how much it has to do, so the host never waits. */
#pragma once

#include "gpu/kmeans/kmeans.cuh"
#include "kmeans/bounds.h"

/* Copies are stored in tiles, as [tile][8 columns][row][8 halves], and padded with zeros to whole
 * steps of columns. Long rows meet twice as many centroids at a time. */
constexpr int AR_POINT_TILE = 64, AR_PADDED_POINTS = 384, AR_STEP_COLUMNS = 16;
constexpr int AR_CENTROID_TILE = 128, AR_SHORT_STEPS = 8;

/* No n x k matrix exists, and tracking the best indices would cost more than the products. Instead,
 * each of a point's four threads sees its scores as a table of 16 slots by *bands* of 64 centroids,
 * and keeps the least of each slot and the three least bands. Every candidate lies in a slot and a
 * band within the limit. A band's number rides in at most 12 low bits of its score. */
constexpr int AR_SLOTS = 16, AR_BAND = 64, AR_MOST_BAND_BITS = 12;

/* For several neighbours, each of a point's four threads lists up to this many candidates. A full
 * list may have overflowed. */
constexpr int AR_LISTED_A_QUARTER = 16;

/* Equal bands stand for one band; falling ones, for all. */
struct alignas(8) ar_candidates {
    uint32_t slots;
    uint16_t bands[2];
};

__device__ inline int ar_place_in_band(int slot, int quarter) {
    return 8 * (slot / 2) + 2 * quarter + slot % 2;
}

struct alignas(8) ar_copy_length {
    float squared, error; /* of the copy, and its distance from the original */
};

struct ar_point_copies {
    char *tiles;
    ar_copy_length *lengths;
};

struct ar_centroid_copies {
    char *tiles;
    uint4 *terms;    /* half their squared lengths, as the multiplier wants them */
    void *positions; /* their coordinates in the widest column; the movers have none */
};

/* What the device finds out during a pass. */
struct ar_pass_counts {
    float centroid_error, charge; /* the largest drift but for the movers' */
    int movers;                   /* -1 if all points are to meet all centroids */
    int stale;                    /* in the batch */
};

struct ar_filter {
    int steps, widest;
    double scale;
    void *centre;
    ar_filter_errors errors;
    bool on_hopper;
    ar_point_copies points, gathered; /* all; the stale ones of a batch */
    ar_centroid_copies all, movers;
    ar_pass_counts *counts;
    ar_candidates *candidates;
    int32_t *fresh;

    ar_bounds *bounds, *against_movers;
    int32_t *stale, *mover_labels;
    float *drifts;
    void *previous;

    /* Of the pass under way. The labels are the points' own, and NULL unless it uses bounds. */
    const void *centroids;
    int count, tile, band_bits;
    const int32_t *labels;
    const int64_t *halted;
    bool lists_labels;

    /* Of the batch under way, to which `points`, `bounds`, `labels` and `fresh` have been moved. */
    int rows, most_stale;
    int wanted; /* neighbours, if it lists their candidates */
    int32_t *listed;

    __device__ bool gathers() const {
        return labels && counts->stale <= most_stale;
    }

    __host__ __device__ bool bands_repeat() const {
        return count > AR_BAND << band_bits;
    }
};

/* scores.cu, which serves both precisions. */
bool ar_scores_use_hopper(ar_device *);
/* Fills `fresh` and `bounds`. Where there are several candidates, `fresh` has the complemented bits
 * of an upper bound on the nearest one's distance. */
void ar_score_batch(ar_device *, const ar_filter &);
/* Fills `against_movers`. */
void ar_score_movers(ar_device *, const ar_filter &);

/* Fills `listed`, which starts as -1. */
void ar_list_candidates(ar_device *, const ar_filter &);

/* neighbours.cu */
void AR_VARIANT(ar_pick_listed)(ar_device *, const ar_filter &, const ar_points &, int64_t first,
                                const ar_neighbours &);

/* settle.cu */
void AR_VARIANT(ar_settle)(ar_device *, const ar_filter &, const ar_points &, int64_t first);

/* bounds.cu. The first chooses the movers, and the second lists a batch's stale points. */
void AR_VARIANT(ar_plan_pass)(ar_device *, const ar_filter &, const ar_points &);
void AR_VARIANT(ar_carry_bounds)(ar_device *, const ar_filter &);
constexpr float AR_MOST_STALE = 0.625f;

/* Adding a point's and a centroid's terms would cost Hopper as many instructions as all else that
 * it does with a score. So they are one more product, in bfloat16, which has the range of a float
 * and holds one in three parts: (1, p0, 1, p1, 1, p2) for a point, and (c0, 1, c1, 1, c2, 1) for a
 * centroid. */
constexpr uint32_t AR_BFLOAT_ONE = 0x3f80;

/* Piece 0, 1 or 2 of a float, in the upper half of the result. Piece 3 is 0. */
__device__ inline uint32_t ar_bfloat_part(float term, int part) {
    const auto leading = [=](int parts) {
        const uint32_t kept = parts == 0 ? 0 : parts >= 3 ? ~0u : ~0u << (24 - 8 * parts);
        return __uint_as_float(__float_as_uint(term) & kept);
    };
    return __float_as_uint(leading(part + 1) - leading(part));
}
