/* The local steps of the sparse and of the dense transform. src/sfft/sparse.c describes the method.
 */
#ifndef AR_BASE_SFFT_KERNELS_H
#define AR_BASE_SFFT_KERNELS_H

#include "base/backend.h"
#include "base/complex.h"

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
    bool mirrored; /* the signal is real */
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

/* A probe is one bin of the transform of x[t] exp(-pi i rate t^2 / n). numerics/probes.h says why.
 */
typedef struct {
    int64_t rate; /* prime to n, below 2n, and even if n is odd */
    int64_t bins[AR_PROBES];
} ar_chirp;

typedef struct {
    ar_complex sums[AR_PROBES];
    double energy, energy_rest; /* the energy is their sum */
} ar_probing;

/* `count` transforms; sample t of number c lies at c x apart + t x stride, and so do complex
 * results. Real input gives length / 2 + 1 results, packed. */
typedef struct {
    int64_t length, count, stride, apart;
    bool is_complex;
} ar_transforms;

/* `count` runs of a segment, each `length` long, `hop` apart. */
typedef struct {
    ar_segment segment;
    int64_t length, hop, count;
} ar_frames;

typedef struct {
    ar_complex sum;
    double energy, unused;
} ar_frame_sums;

/* (x - mean) x factor, under a Hann window if asked. Samples count from `phase` of `period`. */
typedef struct {
    const ar_frame_sums *sums; /* NULL to keep the mean */
    double factor;
    bool hann;
    int64_t phase, period;
} ar_conditioning;

/* Which bins of a batch of spectra compete. */
typedef struct {
    const void *values;
    int64_t count, bins, length;
    bool mirrored, peaks;
    int64_t lowest, highest; /* signed: bins past the middle count as negative */
} ar_spectra;

/* Greater power wins, then the lower bin. */
typedef struct {
    double power;
    int64_t bin;
} ar_ranked_bin;

typedef struct {
    ar_complex value;
    int64_t spectrum, bin;
    double before, after; /* the magnitudes of its neighbours */
} ar_line;

typedef struct ar_sfft_kernels {
    /* The 4 x buckets taps of the window, and the segment's part of every bucket. */
    void (*fold)(ar_device *, const ar_segment *, const ar_hashes *, double *window,
                 ar_complex *buckets);
    void (*decode)(ar_device *, const ar_decoder *); /* f64 only */

    /* One pass for the energy and for the probes, which it adds to `total`. */
    void (*probe)(ar_device *, const ar_segment *, const ar_chirp *, ar_probing *total);
    /* Adds the segment's direct sums at `count` bins to `sums`, through matrix products. */
    void (*add_direct_sums)(ar_device *, const ar_segment *, const int64_t *bins, int count,
                            ar_complex *sums);

    void (*transform)(ar_device *, const ar_transforms *, const void *in, void *out);
    /* Adds to one entry for each frame. */
    void (*sum_frames)(ar_device *, const ar_frames *, ar_frame_sums *);
    /* Writes the frames one after another. */
    void (*condition)(ar_device *, const ar_frames *, const ar_conditioning *, void *out);
    /* For each spectrum, the best of each group of bins that are equal modulo `groups`. */
    void (*find_group_maxima)(ar_device *, const ar_spectra *, int64_t groups,
                              ar_ranked_bin *maxima);
    /* Lists up to `room` lines that stand at least as high as their spectrum's threshold, in any
     * order. Returns how many there are. */
    int64_t (*collect)(ar_device *, const ar_spectra *, int64_t groups, const ar_ranked_bin *maxima,
                       const ar_ranked_bin *thresholds, ar_line *lines, int64_t room);
} ar_sfft_kernels;

#endif
