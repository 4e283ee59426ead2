/* Krylov methods for A x = b. They see a grid or a matrix only as an operator and a preconditioner.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_KRYLOV_KRYLOV_H
#define AR_KRYLOV_KRYLOV_H

#include "krylov/kernels.h"
#include "runtime/checkpoint.h"

typedef enum { AR_CG, AR_BICGSTAB, AR_MINRES, AR_GMRES } ar_krylov_method;

/* Every callback gets the system's `self`, and all but `new_vector` are collective. */
typedef struct {
    /* Has room for whatever ghosts the operator needs. */
    void *(*new_vector)(void *self);
    /* out = A in */
    void (*apply)(void *self, const void *in, void *out, ar_dot_request);
    /* r = scale (b - A x). It may also take from x a part that A does not see. */
    bool (*residual)(void *self, void *x, void *r, ar_dot_request);
    /* Optional: r -= alpha A p, which adds up AR_SQUARE. Where A is cheaper to apply twice than A p
     * is to store, CG uses this, and passes NULL for `out` and for an `r` that it does not need. */
    void (*update_residual)(void *self, void *r, const void *p, const double *alpha, ar_dots *);
    /* Optional: queues so many turns of an iteration in one kernel, or else returns false. */
    bool (*repeat_iteration)(void *self, const ar_krylov_vectors *, const ar_recorded_iteration *,
                             int64_t turns);
    /* Optional: A for several systems' vectors at once. */
    void (*apply_to_group)(void *self, const ar_vector_group *);
} ar_linear_operator;

/* Either a diagonal, which the vector steps apply in passing, or `apply`. */
typedef struct {
    const void *inverse_diagonal;
    /* out = M^-1 in */
    void (*apply)(void *self, const void *in, void *out);
    /* Optional: the same in f32 and in its own memory, for the residual that the operator has just
     * stored. Adds up r . z as AR_PRODUCT. */
    const float *(*apply_and_dot)(void *self, ar_dots *);
    /* Optional: `apply` for several systems' vectors at once. */
    void (*apply_to_group)(void *self, const ar_vector_group *);
} ar_preconditioner;

/* What the method knows of the error, which is about z / (the least eigenvalue of M^-1 A). */
typedef struct {
    anyrank_array z;      /* M^-1 r, times the scale */
    double inverse_trace; /* at least the inverse of the least eigenvalue that CG has met */
    double drift;         /* rounding may have made r too small by this factor */
} ar_error_evidence;

/* A problem's own conditions for convergence, each as a share of what is allowed. */
typedef struct {
    double of_recurrence; /* falls with the recurrence's residual, even below the rounding of x */
    double of_iterate;
} ar_shortfall;

typedef struct {
    void *self;
    ar_monitor *monitor;
    ar_linear_operator a;
    ar_preconditioner m;
    /* Optional. It is asked once the residual is small enough, and for the last iterate. */
    bool (*assess)(void *self, const ar_error_evidence *, ar_shortfall *);
    /* Optional. Gives the residual that rounding x leaves, below which none need fall, or 0. */
    bool (*find_floor)(void *self, double *floor);

    anyrank_array x; /* the start, from `new_vector`; then the result */
    /* A vector's items on this rank. Without a mapping they are its rows of x. With one, they
     * may include ghosts, which must be 0 in a new vector and in what the operator makes. */
    int64_t count;
    const ar_row_mapping *mapping;
    bool narrow; /* all vectors but x are in f32 */
    /* Only `residual` knows the problem to x's precision, so the method restarts from that at every
     * halt, before it tests for a stop. */
    bool refines;
    bool is_dispensable; /* it is given up with the first system, or if that is exact */
    double scale;        /* a power of two that keeps residuals within range */
    double reference;    /* the scaled norm of a residual that counts as 1 */
    /* Optional. The tolerance must also hold with each row times its weight and `weight_scale`. */
    const void *weights;
    double weight_scale, weighted_reference;

    ar_krylov_method method;    /* afterwards, the one that finished */
    ar_krylov_method successor; /* takes over if CG breaks down, unless it is CG */
    int64_t restart;            /* GMRES's most directions */
    bool negative;              /* A's diagonal is, and so M */
    bool continues;             /* the history already has the start's residual */
    bool definite;              /* A is known to be, so that CG restarts after a breakdown */
    bool keep_best;             /* a run that fails gives the iterate with the least residual */
    int most_idle_restarts;     /* in a row, that gain nothing */
    double work;                /* of an iteration, as ar_monitor_batch counts it */
    int64_t queued;             /* if not 0, the iterations between two looks at the scalars */

    /* Results: the true relative residual of x, and the larger of that and the weighted one. */
    double residual, measure;
    double inverse_trace; /* as in ar_error_evidence, if CG has finished; else 0 */
} ar_krylov_system;

/* Iterates until the monitor's rule and the problem's conditions hold, or it must give up. It
 * resumes and saves checkpoints. The caller explains a failure.
 *
 * Up to AR_GROUP_SIZE systems with the same A, M and method go in step, and share their reductions
 * and passes over the operators. Each gets the bits of its lone solve. GMRES, checkpoints and the
 * callbacks that fuse steps need a lone system. */
bool ar_krylov_solve(ar_krylov_system *, int count);

/* dots.c. Totals the sums over the ranks, on the host, and clears them. */
bool ar_total_dots(anyrank_context *, ar_dots *, double totals[AR_DOTS]);

#endif
