/* Operations on runs of reals that belong to no one algorithm. */
#ifndef AR_BASE_ARRAY_KERNELS_H
#define AR_BASE_ARRAY_KERNELS_H

#include "base/codes.h"
#include "base/complex.h"
#include "base/kernel_table.h"
#include "base/steps.h"
#include "base/sum.h"

typedef enum {
    AR_UNIFORM,
    AR_BLOBS,
    AR_DISCS,
    AR_TOPICS,
    AR_PHASES_FIELD,
    AR_LOGNORMAL_FIELD
} ar_pattern;

typedef struct {
    ar_pattern pattern;
    uint64_t seed;
    int64_t rows, columns; /* of the whole array */
    int64_t clusters;
    double spread; /* of blobs; for two phases, the lesser value */
    int64_t row;   /* a field's length along x, if it has three axes */
} ar_generator;

enum { AR_TONE_RUN = 16 };

typedef struct {
    int64_t bin;
    ar_complex start[AR_TONE_RUN]; /* the tone's first samples */
} ar_planted_tone;

typedef struct {
    uint64_t seed;
    int64_t length, count;
    const ar_planted_tone *tones;
    double noise;    /* deviation of the real and of the imaginary part */
    bool real_parts; /* only they are stored */
} ar_tone_generator;

/* Rows of a grid's 3-, 5- or 7-point matrix, with x running fastest. */
typedef struct {
    int axes;
    int64_t sizes[3], first_row, rows;
    int64_t *row_starts, *columns;
    void *values;
} ar_laplacian;

/* The values that a check lets pass. */
typedef struct {
    double least, most;
    bool nan;
} ar_interval;

/* Each field grows with what it stands for, so that a maximum over ranks combines two ranges. */
typedef struct {
    int64_t most;              /* order key of the largest value */
    int64_t negated_least;     /* order key of minus the smallest */
    int64_t negated_violation; /* minus the index of the first value outside the interval */
} ar_extremes;

#define AR_NO_EXTREMES                                                                             \
    { INT64_MIN, INT64_MIN, INT64_MIN }

/* The ways in which a compiler's flags can break equal bits. */
typedef enum {
    AR_SOUND,
    AR_CONTRACTS,
    AR_REASSOCIATES,
    AR_APPROXIMATES,
    AR_FLUSHES,
    AR_IGNORES_NAN
} ar_arithmetic_fault;

typedef struct {
    double zero, zero_again, one, three;
} ar_test_operands;

#define AR_TEST_OPERANDS ((ar_test_operands){0, 0, 1, 3})

/* Among finite values that are not 0. Both combine by maximum, and {0} stands for no value. */
typedef struct {
    int64_t most;           /* the magnitude key of the largest */
    int64_t least_from_top; /* INT64_MAX less that of the smallest */
} ar_magnitudes;

/* Item (row, column) of `in` lies at row strides[0] + column strides[1], and has `parts` numbers.
 */
typedef struct {
    ar_code code;
    int parts;
    int64_t rows, columns, strides[2];
    const void *in;
    void *out;
} ar_strided_table;

/* Turns labels into values. */
typedef struct {
    const void *labels;
    const double *table; /* pairs of a label and its value, by rising label */
    int64_t listed;
    double otherwise; /* for a label that is not listed. NaN makes it a stray */
    /* For electrodes: a label that is not above 0 gets this array's value, or NaN without one, and
     * one that is not whole is a stray. */
    bool electrodes;
    const void *beneath;
    void *out;
    double after;   /* next_label looks for the least label above this */
    int64_t *least; /* order key of the least stray, or of the next label */
} ar_relabelling;

typedef struct {
    ar_arithmetic_fault (*check_arithmetic)(ar_device *, ar_test_operands);

    /* Both make items `first` to `first` + `count` of the whole array. Topics come in whole rows.
     */
    void (*generate)(ar_device *, const ar_generator *, int64_t first, int64_t count, void *out);
    void (*generate_tones)(ar_device *, const ar_tone_generator *, int64_t first, int64_t count,
                           void *out);

    void (*generate_laplacian)(ar_device *, const ar_laplacian *);

    /* From the other precision to this one. */
    void (*convert)(ar_device *, const void *in, int64_t count, void *out);
    /* From a narrow type. */
    void (*widen)(ar_device *, anyrank_type, const void *in, int64_t count, void *out);
    /* Into row-major order and this precision. */
    void (*pack)(ar_device *, const ar_strided_table *);
    /* Of values in this precision. */
    ar_magnitudes (*find_magnitudes)(ar_device *, const void *in, int64_t count);
    /* out = in * factor; they may be the same. */
    void (*scale)(ar_device *, const void *in, int64_t count, double factor, void *out);
    /* values += amount + more[i]; `more` may be NULL. */
    void (*add)(ar_device *, int64_t count, void *values, double amount, const void *more);

    /* `first` is the global index of in[0]. The extremes ignore NaN. */
    ar_extremes (*find_extremes)(ar_device *, const void *in, int64_t first, int64_t count,
                                 ar_interval);
    /* A wrapping sum of hashes of (global index, bits). With `integers`, NaN is not special. */
    uint64_t (*digest)(ar_device *, const void *in, int64_t first, int64_t count, bool integers);
    void (*carry)(ar_device *, ar_sum *, int count);
    /* Reads every byte and does next to nothing else: the peak bandwidth for one-pass kernels. */
    void (*stream)(ar_device *, const void *in, int64_t bytes);

    AR_DECLARE_STEP(relabel, ar_relabelling)
    AR_DECLARE_STEP(next_label, ar_relabelling)
} ar_array_kernels;

AR_KERNEL_TABLE(ar_array_kernels)

AR_TUNED(ar_array_kernels, pack);
AR_TUNED(ar_array_kernels, find_magnitudes);
AR_TUNED(ar_array_kernels, find_extremes);
AR_TUNED(ar_array_kernels, stream);

#endif
