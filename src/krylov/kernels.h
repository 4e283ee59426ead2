/* The vector and scalar steps of the Krylov methods. krylov/steps.h has the formulas.
 *
 * The scalars live in the back end's memory, and kernels update them, so that the host need not
 * wait for an iteration. Once the stop rule has halted the method, further steps do nothing. */
#ifndef AR_KRYLOV_KERNELS_H
#define AR_KRYLOV_KERNELS_H

#include "base/kernel_table.h"
#include "base/stop_rule.h"
#include "base/sum.h"

/* Of a vector v, the row weights W and a partner q: v . v, W v . W v, and v . q or W v . W q. */
enum { AR_SQUARE, AR_WEIGHTED_SQUARE, AR_PRODUCT, AR_DOTS };

typedef struct {
    ar_sum sums[AR_DOTS];
} ar_dots;

/* The dot products that a kernel adds up as it makes a vector. {0} asks for none. */
typedef struct {
    ar_dots *dots;
    bool squares, product, weighted_product;
    const void *partner;
    const void *weights; /* times `weight_scale`; with NULL, AR_WEIGHTED_SQUARE is left alone */
    double weight_scale;
    const int64_t *halted; /* if this points at anything but 0, the kernel may do nothing */
} ar_dot_request;

/* out = diagonal (factors[0] terms[0] + factors[1] terms[1]). A NULL first term counts as all
 * ones; `out`, the second term and `diagonal` may be NULL. */
typedef struct {
    void *out;
    const void *terms[2];
    double factors[2];
    const void *diagonal;
} ar_combination;

/* MINRES's Lanczos coefficients and its last two rotations. */
typedef struct {
    double delta, gamma, gamma_before, eta;
    double cosine, sine, cosine_before, sine_before;
} ar_minres_scalars;

enum { AR_STEP_FACTORS = 4 };

typedef struct {
    /* Fixed for a solve. The residual r is kept times `scale`. */
    double scale, reference, weighted_reference; /* the last is 0 if rows have no weights */
    bool negative; /* CG and MINRES take M for negative definite, and CG takes A for it too */

    double rho, alpha, beta, omega;
    /* x takes an iteration's steps when their directions are next read, which saves a pass. */
    double deferred_alpha, deferred_omega;
    /* CG's coefficients define a tridiagonal matrix with nearly the extreme eigenvalues of M^-1 A.
     * The trace of its inverse bounds how much larger the error is than z = M^-1 r. */
    double inverse_trace, direction_growth;
    ar_minres_scalars minres;
    double factors[AR_STEP_FACTORS]; /* for the next vector step of MINRES or GMRES */
    int64_t stalled;                 /* GMRES's last step has hardly changed the residual */

    double residual; /* the recurrence's, relative */
    double measure;  /* the larger of that and the weighted one; the rule is applied to it */
    ar_stop_rule rule;
    int64_t iteration, broken, halted; /* `halted` is an anyrank_stop */

    double least_residual;
    int64_t x_is_best; /* the newest iterate has the least residual so far, */
    int64_t save_x;    /* or the one before had, and must be copied before x moves on */

    double history[AR_MOST_QUEUED]; /* the residuals, by iteration modulo its length */
} ar_krylov_scalars;

typedef struct {
    int64_t count;
    void *x, *best; /* `best` may be NULL */
    bool wide_x;    /* x is in f64, though the other vectors are in f32 */
    void *r, *p, *v, *z;
    void *y, *t;
    void *shadow;                 /* BiCGSTAB's own */
    void *v_before, *p_before;    /* MINRES's own */
    const float *narrow_z;        /* if not NULL, CG takes z from here */
    const void *inverse_diagonal; /* if not NULL, M^-1, which the steps then apply themselves */
    ar_krylov_scalars *scalars;
} ar_krylov_vectors;

typedef enum {
    AR_CG_DIRECTION,       /* x += alpha p; p = z + beta p */
    AR_UPDATE_R,           /* r -= alpha v; z = M^-1 r. The partner of r is z. */
    AR_BICGSTAB_DIRECTION, /* x += alpha y + omega z; p = r + beta (p - omega v); y = M^-1 p */
    AR_BICGSTAB_STABILISE, /* r -= omega t. The partner of r is the shadow residual. */
    AR_MINRES_FIRST,       /* v = r; z = M^-1 v */
    AR_MINRES_LANCZOS, /* x += alpha p; y = z, normalised; the next v from t = A z; z = M^-1 v */
    AR_MINRES_UPDATE,  /* the next p from y; the next r from v */
    AR_GMRES_PROJECT,  /* v -= h t; z -= h y. The partner of v is `shadow`. */
    AR_GMRES_UPDATE,   /* t = v and y = p = z, normalised; r -= alpha t */
    AR_UPDATE_X        /* the deferred steps alone, even after a halt */
} ar_vector_step;

/* Each takes the totals of the dot products since the last, and clears the rank's own. */
typedef enum {
    AR_FIRST_RHO,
    AR_CG_ALPHA,
    AR_CG_BETA, /* ends an iteration */
    AR_BICGSTAB_ALPHA,
    AR_BICGSTAB_OMEGA,
    AR_BICGSTAB_BETA, /* ends an iteration */
    AR_MINRES_START,
    AR_MINRES_DELTA,
    AR_MINRES_ROTATE,
    AR_MINRES_END, /* ends an iteration */
    AR_GMRES_PROJECTION,
    AR_GMRES_ALPHA,
    AR_GMRES_END /* ends an iteration */
} ar_scalar_step;

/* A vector step, out = A in or out = M^-1 in; and then perhaps a scalar step. Under a diagonal
 * preconditioner one follows each stage that asks for dot products. */
typedef struct {
    ar_vector_step vector_step;
    const void *in; /* NULL for a vector step */
    void *out;
    ar_dot_request request;
    ar_scalar_step scalar_step;
    bool preconditions, has_scalar_step;
} ar_krylov_stage;

enum { AR_MOST_STAGES = 7 };

/* What a method queues for one iteration. */
typedef struct {
    ar_krylov_stage stages[AR_MOST_STAGES];
    int count;
} ar_recorded_iteration;

/* The most right sides that are solved together. */
enum { AR_GROUP_SIZE = 8 };

/* The vectors that an operator maps in one pass. The lists end in NULLs. */
typedef struct {
    const void *in[AR_GROUP_SIZE];
    void *out[AR_GROUP_SIZE];
} ar_vector_group;

typedef struct {
    void (*combine)(ar_device *, int64_t count, const ar_combination *, const ar_dot_request *);
    void (*vector_step)(ar_device *, ar_vector_step, const ar_krylov_vectors *,
                        const ar_dot_request *);
    void (*scalar_step)(ar_device *, ar_scalar_step, ar_krylov_scalars *, const ar_dots *totals,
                        ar_dots *mine);
} ar_krylov_kernels;

AR_KERNEL_TABLE(ar_krylov_kernels)

#endif
