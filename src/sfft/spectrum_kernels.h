/* Dense transforms: preparing samples, transforming them, and picking a spectrum's lines.
 * sfft/frames.h, four_step.h, spectra.h and picking.h have the formulas. */
#ifndef AR_SFFT_SPECTRUM_KERNELS_H
#define AR_SFFT_SPECTRUM_KERNELS_H

#include "base/complex.h"
#include "base/kernel_table.h"
#include "base/steps.h"

/* `count` transforms; sample t of number c lies at c x apart + t x stride, and so do complex
 * results. Real input gives length / 2 + 1 results, packed. */
typedef struct {
    int64_t length, count, stride, apart;
    bool is_complex;
} ar_transforms;

/* `count` runs of `length` samples, `hop` apart, which are read times `factor`. A run is the part
 * of a frame of `period` samples that starts at `phase`. */
typedef struct {
    const void *data;
    bool is_complex;
    int64_t length, hop, count, phase, period;
    double factor;
    int64_t per_channel, pitch; /* if not 0: the runs of each channel, and the channels' distance */
} ar_frames;

/* Of x, of x times the time from the frame's middle, and of |x|^2. Sums under the window have the
 * square of a Hann window as the weight of the last two instead. */
typedef struct {
    ar_complex sum, moment;
    double energy, unused;
} ar_frame_sums;

/* A GPU's item is AR_CONDITIONED samples, `lanes` apart. The frames are written one after another.
 */
enum { AR_CONDITIONED = 16 };

typedef struct {
    ar_frames frames;
    const ar_frame_sums *sums;
    bool remove_mean, detrend, hann, as_complex;
    const void *weights; /* of a run's samples, in place of `hann`; or NULL */
    void *out;
    int64_t lanes, items_a_frame;
} ar_conditioning;

/* A rank's columns of a matrix that holds a long signal. */
typedef struct {
    void *data, *out;
    int64_t rows, columns, first_column, length;
} ar_matrix_part;

/* The stages of Bluestein's convolution, on a rank's part of its `padded` numbers. */
typedef enum { AR_MAKE_CHIRP, AR_APPLY_CHIRP, AR_CONVOLVE, AR_REMOVE_CHIRP } ar_chirp_stage;

typedef struct {
    ar_chirp_stage stage;
    void *data;
    const void *chirp; /* its transform */
    int64_t first, length, padded;
} ar_convolution;

/* Greater power wins, then the lower bin. The power is a share of the frame's energy. */
typedef struct {
    double power;
    int64_t bin;
} ar_ranked_bin;

typedef struct {
    ar_ranked_bin best;
    double energy;
    double top,
        rest; /* a GPU's: the power of its best before any was taken; a bound on the others' */
} ar_bin_group;

/* A bin that has been picked. */
typedef struct {
    int32_t bin;
    float offset;
    double tied_power; /* that it shares with others, or 0 */
} ar_pick;

/* A coefficient, or a peak and the tone that is fitted to it. */
typedef struct {
    ar_complex value;
    int64_t spectrum, bin; /* the bin is -1 if there is no such line */
    double power;          /* a peak's is what a tone of its amplitude has on a bin */
    double offset, phase;  /* of the tone: in bins from `bin`, and at the first sample */
    double energy;         /* that it explains, over all bins */
} ar_line;

enum {
    AR_GHOST_BINS = 2,
    AR_END_BINS = 5,       /* at each end of a spectrum, where a peak meets its mirror image */
    AR_MOST_PEAK_GAIN = 3, /* of a peak's power over its bin's */
    AR_COLLECTING_LANES = 8
};

/* Bins `first` to `first` + `bins` of `count` spectra, and the work of picking their best. */
typedef struct {
    const void *values;
    int64_t count, first, bins, length;
    bool ghosted;  /* the bins on each side are stored too; otherwise the spectra are whole */
    bool mirrored; /* the signal is real */
    bool peaks, phaseless, centred; /* the last: the mean has been removed */
    int64_t lowest, highest;        /* signed: bins past the middle count as negative */
    const ar_frame_sums *sums;      /* of the frames, before they were conditioned */
    double floor;                   /* the power that rounding could make */
    double separation;              /* in bins */
    double tie_slack;               /* powers that differ by this share are equal */
    double tied[2];                 /* powers from the first to the second count as the first */

    ar_line *ends;                 /* [spectrum][2 AR_END_BINS], for peaks */
    int64_t groups, across, along; /* bin i of group g is first + g across + i along */
    int64_t group_size;
    ar_bin_group *maxima;
    int64_t merged_groups;
    ar_bin_group *merged;
    const ar_ranked_bin *thresholds;
    int64_t *collected;
    ar_line *lines;
    int64_t room; /* for all lines that are collected, or for those that one spectrum picks */
    ar_pick *picks;
    double *energies;
} ar_spectra;

/* Row p of `parts` gets the sums of the powers of part p of each channel's frames. */
typedef struct {
    const void *values;
    int64_t channels, count, bins, part_count;
    double *parts;
} ar_power_sums;

/* Adds the rows of `parts` to `totals`. */
typedef struct {
    const double *parts;
    int64_t rows, columns;
    double *totals;
} ar_row_sums;

#define AR_SPECTRUM_STEPS(STEP)                                                                    \
    STEP(twiddle, ar_matrix_part)                                                                  \
    STEP(transpose, ar_matrix_part)                                                                \
    STEP(convolve, ar_convolution)                                                                 \
    STEP(fit_end, ar_spectra)                                                                      \
    STEP(merge_groups, ar_spectra)                                                                 \
    STEP(collect_lines, ar_spectra)                                                                \
    STEP(describe_line, ar_spectra)                                                                \
    STEP(describe_pick, ar_spectra)                                                                \
    STEP(add_powers, ar_power_sums)                                                                \
    STEP(add_rows, ar_row_sums)

typedef struct {
    AR_SPECTRUM_STEPS(AR_DECLARE_STEP)
    /* Steps too, which the back ends share out differently. */
    AR_DECLARE_STEP(condition, ar_conditioning)
    AR_DECLARE_STEP(rank_group, ar_spectra)
    /* Fills each spectrum's `energies` and `picks`, and for peaks the `ends` that those need. */
    void (*pick_lines)(ar_device *, const ar_spectra *);
    void (*transform)(ar_device *, const ar_transforms *, const void *in, void *out);
    /* Adds to one entry for each frame. */
    void (*sum_frames)(ar_device *, const ar_frames *, bool under_window, ar_frame_sums *);
} ar_spectrum_kernels;

AR_KERNEL_TABLE(ar_spectrum_kernels)

#endif
