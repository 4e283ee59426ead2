/* The largest coefficients of a discrete Fourier transform. Include anyrank.h, not this file. */
#ifndef ANYRANK_SFFT_H
#define ANYRANK_SFFT_H

#include "anyrank/context.h"

typedef enum { ANYRANK_SFFT_AUTO = 0, ANYRANK_SFFT_SPARSE, ANYRANK_SFFT_DENSE } anyrank_sfft_method;

/* The periodic windows of scipy's get_window. */
typedef enum {
    ANYRANK_WINDOW_NONE = 0,
    ANYRANK_WINDOW_HANN,
    ANYRANK_WINDOW_HAMMING,
    ANYRANK_WINDOW_BLACKMANHARRIS,
    ANYRANK_WINDOW_FLATTOP,
    ANYRANK_WINDOW_KAISER
} anyrank_window;

typedef struct {
    size_t size;
    int64_t count; /* k; for real input only bins 0 to n/2 count */
    anyrank_sfft_method method;
    bool skip_verify; /* read only a sample of the signal */
    uint64_t seed;

    double rate; /* samples a unit of time */
    bool remove_mean;
    anyrank_window window;
    double band[2]; /* keep only frequencies from band[0] to band[1] */

    bool peaks; /* interpolated local maxima, under a Hann window with the mean removed */
    double min_separation;

    int64_t frame, hop; /* if `frame` is positive, one result row for each whole frame */

    double center; /* added to the frequencies that are given back; `band` counts it too */
    bool detrend;  /* remove the straight line that fits best, and so the mean too */
    bool average;  /* with `frame`: one result, from the frames' mean power (Welch) */

    double kaiser_beta; /* from 0 to 700 */
    bool spectrogram;   /* with `frame`: also give every bin's density. `count` may then be 0 */
    bool channels;      /* each column is a signal of its own */
    /* The items from row to row and from column to column of this rank's part of the signal. Two
     * zeros stand for row-major order. */
    int64_t strides[2];
} anyrank_sfft_options;

#define ANYRANK_SFFT_OPTIONS                                                                       \
    { .size = sizeof(anyrank_sfft_options), .rate = 1, .band = {-1e308, 1e308}, }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_sfft_options_init(anyrank_sfft_options *options, size_t size);

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    anyrank_sfft_method method; /* the one used */
    int64_t found;              /* over all frames and channels */
    bool verified;
    double unexplained;    /* the share of the energy that the returned bins or tones leave */
    int64_t samples;       /* read before verifying */
    double standard_error; /* of a value; 0 once verified */
    /* In host memory, largest first. Replicated; with frames, split by frames instead, with a row
     * for each, padded with bin -1. Values have numpy's sign and scale. */
    anyrank_array bins, values, frequencies, amplitudes, phases;
    anyrank_array bin_set; /* `bins` in rising order, which near-ties cannot change */
    anyrank_array times;   /* of the frames' centres */

    /* With `average`: the power spectral density of every bin, in numpy's order. Replicated. */
    anyrank_array psd, psd_frequencies;
    /* The same for each frame, in the signal's precision. Split by frames.
     *
     * With `channels`, all arrays but `times` and `psd_frequencies` gain a first axis for them, and
     * rows of lines are padded. Those that have an axis for frames are then split by channels. */
    anyrank_array spectrogram;
} anyrank_sfft_result;

#define ANYRANK_SFFT_RESULT                                                                        \
    { .size = sizeof(anyrank_sfft_result) }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_sfft_result_init(anyrank_sfft_result *result, size_t size);

/* Collective. `signal` is one column of real or complex samples, or with `channels` several, of any
 * length up to 2^44. */
anyrank_status anyrank_sfft(anyrank_context *context, const anyrank_array *signal,
                            const anyrank_sfft_options *options, anyrank_sfft_result *result);
/* Local. Frees and clears the result's arrays. */
void anyrank_sfft_free(anyrank_context *context, anyrank_sfft_result *result);

/* Collective. Fills the gaps in each column of a signal with straight lines, and gives it in host
 * memory. A gap is a NaN, or a step that `places` leaves out. That list has a rising number for
 * each of this rank's rows, from 0, or is NULL on all ranks. Release the result with anyrank_free.
 */
anyrank_status anyrank_fill_gaps(anyrank_context *context, const anyrank_array *signal,
                                 const int64_t *places, anyrank_array *filled);

#endif
