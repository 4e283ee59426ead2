/* A transform in working form, shared by the files of this folder.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_SFFT_PROBLEM_H
#define AR_SFFT_PROBLEM_H

#include "base/box.h"
#include "runtime/arrays.h"
#include "sfft/kernels.h"
#include "sfft/table_kernels.h"

typedef struct {
    anyrank_context *ctx;
    anyrank_sfft_options options; /* with what `peaks` implies filled in */
    anyrank_array signal;         /* distributed */
    int64_t *starts;
    const ar_sfft_kernels *kernels;
    const ar_spectrum_kernels *dense;
    const ar_table_kernels *tables;
    bool is_complex;
    int64_t length;          /* of one transform */
    int64_t wanted;          /* k, or the number of bins if that is less */
    int64_t lowest, highest; /* the band, in signed bins */
    double rounding;         /* coefficients below this share of the spectrum's 2-norm are none */
    double factor;           /* a power of two by which the samples are scaled */
    bool range_checked;      /* all samples are finite, and `factor` brings them in range */
    ar_window window;
    void *spectrogram; /* the result's */
    const char *name;  /* of the samples, for messages */

    /* Of all ranks, or 0 for a lone signal. The rank's channels follow each other from the signal's
     * data on. */
    int64_t channels;
    bool is_one_channel; /* of several, so its lines are padded, and its results go to the host */
} ar_sfft;

static inline int64_t ar_own_channels(const ar_sfft *p) {
    return p->channels ? ar_length(ar_share(p->channels, p->ctx->comm.rank, p->ctx->comm.ranks))
                       : 1;
}

static inline bool ar_is_conditioned(const ar_sfft *p) {
    return p->options.remove_mean || p->options.window || p->factor != 1;
}

static inline int64_t ar_frame_count(const ar_sfft *p) {
    return (p->signal.shape[0] - p->length) / p->options.hop + 1;
}

/* The ranks share out the channels if there are any, and else the frames. */
static inline ar_range ar_frames_of(const ar_sfft *p, int rank) {
    return p->channels ? (ar_range){0, ar_frame_count(p)}
                       : ar_share(ar_frame_count(p), rank, p->ctx->comm.ranks);
}

static inline int64_t ar_spectra_on_first_rank(const ar_sfft *p) {
    return ar_ceil_div(ar_max(p->channels, 1), p->ctx->comm.ranks) * ar_length(ar_frames_of(p, 0));
}

/* From this sample on, some lie in no frame. */
static inline int64_t ar_first_unframed(const ar_sfft *p) {
    return p->options.hop > p->length ? 0 : (ar_frame_count(p) - 1) * p->options.hop + p->length;
}

/* Whether each transform gives a row of the result's lines. */
static inline bool ar_has_rows(const ar_sfft *p) {
    return (p->options.frame || p->channels) && !p->options.average;
}

/* Powers that differ by this share are equal, since each transform rounds in its own way. */
static inline double ar_tie_slack(const ar_sfft *p) {
    return p->options.min_separation == 0 ? 8 * p->rounding : 0;
}

static inline int64_t ar_bin_count(const ar_sfft *p) {
    return p->is_complex ? p->length : p->length / 2 + 1;
}

static inline int64_t ar_signed_bin(const ar_sfft *p, int64_t bin) {
    return p->is_complex && 2 * bin >= p->length ? bin - p->length : bin;
}

/* 2 for a bin of a real signal that stands for its mirror image too, else 1. */
static inline int ar_multiplicity(const ar_sfft *p, int64_t bin) {
    return p->is_complex || bin == 0 || 2 * bin == p->length ? 1 : 2;
}

/* What a method found: `wanted` lines for each of this rank's spectra, largest first, padded with
 * bin -1. They are NULL if they went straight to the result. Every rank has a lone spectrum. */
typedef struct {
    int64_t first, spectra;
    ar_line *lines;
    ar_spectra_tally tally; /* over all ranks */
    bool out_of_range;      /* nothing was found, as the samples must be range_checked first */
    bool certain;           /* the lines are the largest */
    bool verified;
    int64_t samples;
    double standard_error;
    double *mean_powers; /* with `average`: of every bin of each spectrum */
} ar_sfft_solution;

/* sfft.c. One signal, from the samples to the result's lines and densities. */
bool ar_transform_signal(ar_sfft *, ar_sfft_solution *, anyrank_sfft_result *);
/* channels.c */
bool ar_transform_channels(ar_sfft *, anyrank_sfft_result *);
/* windows.c. Local. Sets `window`. */
void ar_take_window(ar_sfft *);

/* results.c. Makes room for what has an axis for channels or frames, or refuses it. */
bool ar_begin_results(ar_sfft *, bool on_host, anyrank_sfft_result *);
bool ar_report_solution(const ar_sfft *, ar_sfft_solution *, anyrank_sfft_result *);
bool ar_end_results(const ar_sfft *, anyrank_sfft_result *);
/* results.c. These are local. Sorted lines lie on the host, and others in the back end's memory, as
 * the result's tables do. */
void ar_tabulate(const ar_sfft *, const ar_line *, int64_t first_row, int64_t rows, bool sorted,
                 const anyrank_sfft_result *);
/* Its square turns a bin's power into a density. */
double ar_density_scale(const ar_sfft *);
/* Brings to the host what does not lie in the caller's memory. */
void ar_fetch_results(const ar_sfft *, anyrank_sfft_result *);

/* lines.c. All are local. */
/* Whether squares of this mean size are safe to work with. */
bool ar_in_range(const ar_sfft *, double mean_square);
double ar_most_square(const ar_sfft *);
/* By spectrum, then by falling size. */
void ar_sort_lines(ar_line *, int64_t count);
int ar_compare_lines(const void *, const void *);
/* Whether the last of the wanted lines equals the next but for rounding, which differs with the
 * ranks and the method. If so, it gives the range of the powers that tie. */
bool ar_find_tie(const ar_sfft *, const ar_line *sorted, int64_t count, double tied[2]);
/* Fills one spectrum's row from sorted lines, and returns how many it took. Ties go to the lowest
 * bins. */
int64_t ar_choose_lines(const ar_sfft *, ar_line *sorted, int64_t count, ar_line *row);
void ar_tally_lines(const ar_line *, int64_t count, ar_spectra_tally *);

/* samples.c. The first three are local. */
/* This rank's samples, as a part of the one frame that the whole signal is. */
ar_frames ar_own_samples(const ar_sfft *);
/* The window's weights for the samples of a run. */
void *ar_weigh_samples(const ar_sfft *, ar_frames);
/* Scales the frames, takes out their mean or trend and applies the window, as the options say.
 * `weights` may be NULL. */
void ar_condition_frames(const ar_sfft *, ar_frames, const ar_frame_sums *, const void *weights,
                         bool as_complex, void *out);
/* The sums over all ranks, on the host and, as the result, in the back end's memory. */
const ar_frame_sums *ar_sum_signal(const ar_sfft *, ar_frames own, bool under_window,
                                   ar_frame_sums *);
/* Brings each rank r the samples wanted[r]. */
bool ar_fetch_samples(const ar_sfft *, const ar_range *wanted, const void **samples);

/* selection.c. All but the last are local. */
ar_spectra ar_describe_spectra(const ar_sfft *, const void *values, int64_t count,
                               const ar_frame_sums *);
bool ar_picks_in_place(const ar_sfft *);
/* Queues the work that fills the spectra's `lines` and `energies`. */
void ar_pick_in_place(const ar_sfft *, ar_spectra *);
/* Fills each spectrum's row of lines on the host, and gives their total energy. */
double ar_pick_from_lists(const ar_sfft *, ar_spectra, ar_line *rows);
/* The same for one spectrum, of which each rank has some bins. */
bool ar_select_from_all_ranks(const ar_sfft *, ar_spectra, ar_sfft_solution *);

/* dense.c. One of the first two must come before the transform; the second refuses. */
bool ar_dense_fits(const ar_sfft *);
bool ar_reserve_dense(const ar_sfft *);
bool ar_transform_densely(const ar_sfft *, ar_sfft_solution *);

/* frames.c. The lines go to the result if one is given, unless they are those of an average. */
bool ar_transform_frames(const ar_sfft *, ar_sfft_solution *, anyrank_sfft_result *);
/* frames.c. Local. */
double ar_one_frame_bytes(const ar_sfft *);

/* average.c. The first is local. The spectra are as many of each of `channels`. */
void ar_add_to_average(const ar_sfft *, const ar_spectra *, int64_t channels, double *totals);
bool ar_finish_average(const ar_sfft *, const double *totals, ar_sfft_solution *);

/* direct_sums.c. Local. A band costs a complex product for each term and sample. */
int ar_band_terms(const ar_sfft *, int width);
/* direct_sums.c. The whole signal's coefficients at `width` bins about each centre, on the host. */
bool ar_sum_bands(const ar_sfft *, const ar_segment *, const int64_t *centres, int bands, int width,
                  ar_complex *sums);

/* bands.c */
bool ar_is_narrow_band(const ar_sfft *);
/* For peaks or a narrow band. With `may_give_up`, it stops once it sees that its proof would fail.
 */
bool ar_transform_in_bands(const ar_sfft *, bool may_give_up, ar_sfft_solution *);

/* sparse.c. With `may_give_up`, it stops where a dense transform would be cheaper. */
bool ar_transform_sparsely(const ar_sfft *, bool may_give_up, ar_sfft_solution *);

/* What the decoder knows, on the host of every rank. */
typedef struct {
    ar_tone *tones; /* largest first; for a real signal only bins 0 to n/2 */
    int64_t count;
    double explained, unexplained; /* mean powers */
    double bound;                  /* on any coefficient that was not found */
    double standard_error;
    bool exact;
    bool uneven;        /* some classes of tones are far less well explained than others */
    ar_probing *probes; /* in the back end's memory, once their pass is queued */
} ar_model;

/* hashing.c */
ar_hashes ar_draw_hashes(const ar_sfft *, int buckets, int attempt);
/* hashing.c. Local. Into how many classes to part the tones that need so many buckets. */
int ar_choose_classes(const ar_sfft *, int buckets);
/* hashing.c. The buckets of each class in turn, before their transform; NULL after an error. */
ar_complex *ar_fold_signal(const ar_sfft *, const ar_segment *, ar_hashes, int classes);

static inline int64_t ar_count_entries(const ar_hashes *h) {
    return (int64_t)AR_HASHES * h->shifts * h->buckets;
}

/* hashing.c. 0 if there is none. */
int64_t ar_inverse_mod(int64_t value, int64_t n);

/* decoding.c: measures with these hashes, and improves the model. Gives a bucket's mean power. */
bool ar_measure_and_decode(const ar_sfft *, const ar_segment *, const ar_hashes *, int classes,
                           ar_model *, double *measured);
void ar_sort_tones(ar_model *);

/* verify.c. The first three are local. */
bool ar_in_band(const ar_sfft *, int64_t bin);
/* The size of the in-band tone at this place, from 0, or 0 if there are fewer. */
double ar_size_at(const ar_sfft *, const ar_model *, int64_t place);
/* Whether, to judge by the samples, no tone that the model lacks could be among the largest. */
bool ar_holds_the_largest(const ar_sfft *, const ar_model *);
/* Decides `certain` and `verified`, and makes the values exact. */
bool ar_verify(const ar_sfft *, const ar_segment *, bool may_give_up, ar_model *,
               ar_sfft_solution *);
/* Local. Queues the pass over the whole signal that verifying needs, unless that is done. */
void ar_queue_probes(const ar_sfft *, const ar_segment *, ar_model *);

#endif
