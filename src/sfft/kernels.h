/* The sparse transform's local steps. src/sfft/sparse.c describes the method. */
#ifndef AR_SFFT_KERNELS_H
#define AR_SFFT_KERNELS_H

#include "base/complex.h"
#include "base/kernel_table.h"
#include "base/steps.h"

/* Samples `first` to `first` + `count` of a signal. */
typedef struct {
    const void *data;
    int64_t first, count, length;
    bool is_complex;
} ar_segment;

enum {
    AR_DECODING_HASHES = 3,
    AR_HASHES = 4, /* the last is held out of the fit, to judge it */
    AR_MOST_SHIFTS = 16,
    AR_TOUCHED = 6, /* buckets that one tone reaches */
    AR_MOST_ROUNDS = 24,
    AR_MOST_STEPS = 40,
    AR_PROBES = 3,
    AR_PROBE_STEPS = 256
};

/* A measurement is one hash at one shift. Buckets are stored [bucket][hash][shift]. */
typedef struct {
    int64_t length;
    int buckets, shifts;
    int64_t multipliers[AR_HASHES], inverses[AR_HASHES];
    int64_t steps[AR_MOST_SHIFTS];               /* of the decoding hashes' shifts */
    int64_t offsets[AR_HASHES * AR_MOST_SHIFTS]; /* in time, by measurement */
} ar_hashes;

typedef struct {
    int64_t bin;
    ar_complex value; /* the coefficient over the length */
} ar_tone;

/* A tone's column of the matrix that takes tones to buckets, and its part in the fit. */
typedef struct {
    ar_complex phases[AR_HASHES * AR_MOST_SHIFTS];
    double gains[AR_HASHES][AR_TOUCHED];
    int first_buckets[AR_HASHES];
    double energy; /* within the decoding hashes; 0 once the tone is dropped */
    ar_complex change, gradient, direction, curvature;
} ar_column;

/* Starts zeroed, but for `tones`. */
typedef struct {
    int tones, candidates[AR_MOST_ROUNDS];
    double measured; /* mean power of a bucket */
    double held_out; /* the same of the held-out buckets, less the model */
    int64_t worst;   /* magnitude key of the most such power in two adjacent buckets */
} ar_decoding;

enum { AR_SUM_SLOTS = 4 * (AR_MOST_ROUNDS + 1) * (AR_MOST_STEPS + 4) };

typedef struct {
    ar_hashes hashes;
    bool mirrored; /* each tone's mirror image is among the tones */
    double epsilon;
    int room;       /* for tones */
    ar_tone *tones; /* those known already, then the rest; a dropped one has value 0 */
    ar_column *columns;
    ar_complex *residual;  /* the buckets, from which the model is taken away */
    ar_complex *images[2]; /* as many, zeroed */
    double *powers;        /* [hash][bucket] */
    int64_t *candidates;   /* as many as the set can hold */
    int64_t *known;        /* a hash set of 2 x room bins */
    double *sums;          /* AR_SUM_SLOTS, zeroed */
    ar_decoding *decoding;
} ar_decoder;

/* A probe is one bin of the transform of x[t] exp(-pi i rate t^2 / n). sfft/probes.h says why.
 */
typedef struct {
    int64_t rate; /* prime to n, below 2n, and even if n is odd */
    int64_t bins[AR_PROBES];
} ar_chirp;

typedef struct {
    ar_complex sums[AR_PROBES];
    double energy, energy_rest; /* the energy is their sum */
} ar_probing;

/* Direct sums at `width` bins about each of some centres. The segment is cut into rows, and a
 * matrix product gives each row's Chebyshev moments at each centre. A bin's part of a row is a
 * weighted sum of those. */
enum { AR_ROW_SAMPLES = 1024, AR_ROWS_A_PART = 256 };

typedef struct {
    ar_segment segment;
    const int64_t *centres;
    int bands, width, terms;
    const ar_complex *weights; /* [bin of a band][term] */
    void *roots;               /* [number of a row][band][term], complex */
    void *moments;             /* [row][band][term], complex */
    ar_complex *parts;         /* [AR_ROWS_A_PART rows][band][bin] */
} ar_band_sums;

#define AR_BAND_STEPS(STEP) STEP(make_band_root, ar_band_sums) STEP(sum_band, ar_band_sums)

typedef struct {
    /* The 4 x buckets taps of the window, and the segment's part of every bucket. */
    void (*fold)(ar_device *, const ar_segment *, const ar_hashes *, double *window,
                 ar_complex *buckets);
    void (*decode)(ar_device *, const ar_decoder *); /* f64 only */

    /* One pass for the energy and for the probes, which it adds to `total`. */
    void (*probe)(ar_device *, const ar_segment *, const ar_chirp *, ar_probing *total);
    /* From the segment and the roots to the moments. */
    void (*multiply_rows)(ar_device *, const ar_band_sums *);
    AR_BAND_STEPS(AR_DECLARE_STEP)
} ar_sfft_kernels;

AR_KERNEL_TABLE(ar_sfft_kernels)

#endif
