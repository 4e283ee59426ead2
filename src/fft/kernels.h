/* The direct solver of a box: transforms along lines, and tridiagonal systems along the last axis.
 * fft/fft.h, line_transform.h and tridiagonal.h have the formulas. */
#ifndef AR_FFT_KERNELS_H
#define AR_FFT_KERNELS_H

#include "base/kernel_table.h"
#include "base/steps.h"

enum { AR_MOST_FFT_PASSES = 32, AR_MOST_RADIX = 16, AR_LARGEST_ODD_RADIX = 7 };

/* A complex FFT, which leaves its result in scrambled order. Only the CPU takes odd radices above
 * AR_LARGEST_ODD_RADIX, up to AR_LARGEST_SMALL_PRIME. */
typedef struct {
    int32_t length, pass_count;
    uint8_t radices[AR_MOST_FFT_PASSES];
    void *roots; /* exp(-2 pi i k / length), in the working precision */
} ar_fft;

/* lengths.c. False if the length has a larger prime factor. */
bool ar_factorise(ar_fft *, int64_t length, int largest_prime);
/* lengths.c. The next power of two, or three or five times one. */
int64_t ar_quick_length(int64_t least);

/* How the second difference is closed on an axis. */
typedef struct {
    int64_t n;
    bool periodic, cells, fixed[2];
} ar_axis_ends;

/* A line's n values go into a complex FFT of `period` points, turned by the table `loads`, and the
 * results are drawn from its output by `stores`. If the period has a large prime factor, the FFT is
 * a longer one, and convolves with a chirp whose transform is `spectrum` (Bluestein). */
typedef struct {
    ar_axis_ends ends;
    bool inverse, paired; /* whether neighbouring values pair up as complex numbers */
    int32_t period;
    ar_fft fft;
    void *spectrum;
    void *loads, *stores; /* `loads` is NULL if it would hold only ones */
    double *eigenvalues;  /* by mode, for edges of conductance 1 */
} ar_line_transform;

/* Line l starts at item (l / stride) stride n + l % stride. */
typedef struct {
    ar_line_transform t;
    void *field;
    int64_t count, stride;
} ar_lines;

/* The last axis is cut into segments of this many edges, wherever the ranks' cuts lie. */
enum { AR_SEGMENT_EDGES = 32 };

/* What eliminated nodes leave between the node before them and the one after, and on each. */
typedef struct {
    double link, first_leak, first_load, leak, load;
} ar_condensed;

/* For each mode of a rank's part of a plane, a chain of nodes that edges join, and that each leak
 * to 0. */
typedef struct {
    int64_t row, modes;
    const double *eigenvalues[2]; /* NULL for an axis that is absent */
    double edges[3], shift;
    int64_t edge_count, segment_count;
    bool periodic;
    double end_widths[2], end_ties[2]; /* an end of width 0 is fixed */
    const double *links, *widths;      /* as in ar_box_problem */

    int64_t first_segment; /* with which the next two start */
    void *field;
    /* Two numbers for each segment and mode: the loads on its ends, and then their values. */
    double *ends;

    int64_t group_size, group_count; /* of segments */
    ar_condensed *groups;            /* by group and mode; NULL for a short chain */
} ar_chains;

#define AR_TRANSFORM_STEPS(STEP)                                                                   \
    STEP(make_root, ar_fft)                                                                        \
    STEP(make_chirp, ar_line_transform)                                                            \
    STEP(make_load, ar_line_transform)                                                             \
    STEP(make_store, ar_line_transform)                                                            \
    STEP(condense_stretched, ar_chains)                                                            \
    STEP(condense_group, ar_chains)                                                                \
    STEP(solve_chain, ar_chains)                                                                   \
    STEP(fill_group, ar_chains)                                                                    \
    STEP(fill_stretched, ar_chains)

typedef struct {
    AR_TRANSFORM_STEPS(AR_DECLARE_STEP)
    /* Steps too, for which the CPU has loops of its own. */
    AR_DECLARE_STEP(condense_segment, ar_chains)
    AR_DECLARE_STEP(fill_segment, ar_chains)
    /* Replaces the chirp in `spectrum` by its transform. */
    void (*transform_chirp)(ar_device *, const ar_line_transform *);
    void (*transform_lines)(ar_device *, const ar_lines *);
} ar_transform_kernels;

AR_KERNEL_TABLE(ar_transform_kernels)

#endif
