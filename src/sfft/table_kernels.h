/* The tables that a transform reads and writes: the window, and the results. */
#ifndef AR_SFFT_TABLE_KERNELS_H
#define AR_SFFT_TABLE_KERNELS_H

#include "sfft/spectrum_kernels.h"

enum { AR_WINDOW_TERMS = 5 };

/* Kaiser's if `beta` is positive, and else a sum of cosines with alternating signs. */
typedef struct {
    double cosines[AR_WINDOW_TERMS], beta, peak;
    double sum, squares; /* over a frame */
} ar_window;

/* Rows of `width` lines, and the results that they become. */
typedef struct {
    const ar_line *lines;
    int64_t rows, width;
    bool sorted; /* if so, `bin_set` is left in the order of `bins` */
    bool is_complex, peaks, phaseless;
    int64_t length;
    double rate, center, window_sum, factor;
    int64_t *bins, *bin_set;
    ar_complex *values;
    double *frequencies, *amplitudes, *phases;
} ar_line_table;

/* Of several spectra. All members add up. */
typedef struct {
    double energy, explained; /* of all bins, and of the lines */
    double found;
    double squares; /* of the samples */
    double strays;  /* frames that are not silent, but whose squares are out of range */
} ar_spectra_tally;

typedef struct {
    /* The weights of a run's samples, in the working precision. */
    void (*weigh)(ar_device *, const ar_window *, const ar_frames *, void *weights);
    void (*tabulate)(ar_device *, const ar_line_table *);
    /* Adds each spectrum to one of `count` tallies, with its lines if it has picks. */
    void (*tally)(ar_device *, const ar_spectra *, double most_square, ar_spectra_tally *,
                  int64_t count);
    /* Every bin's power, with that of its mirror image, times the square of `scale`. */
    void (*find_density)(ar_device *, const ar_spectra *, double scale, void *density);
    /* Of the frames' centres. */
    void (*list_times)(ar_device *, int64_t first, int64_t count, int64_t hop, double middle,
                       double rate, double *times);
} ar_table_kernels;

AR_KERNEL_TABLE(ar_table_kernels)

#endif
