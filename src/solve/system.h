/* A linear system in working form, shared by the files of this folder.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_SOLVE_SYSTEM_H
#define AR_SOLVE_SYSTEM_H

#include "amg/amg.h"
#include "direct/direct.h"
#include "krylov/krylov.h"
#include "ordering/ordering.h"
#include "runtime/arrays.h"
#include "runtime/options.h"
#include "solve/kernels.h"

/* With each row divided by its largest entry, no entry of the error exceeds one of these factors
 * times the residual's largest entry, or its length. The other is 0, as are both until one is
 * known. */
typedef struct {
    double of_largest, of_length;
    double condition;
} ar_error_bound;

/* What takes a group's vectors through the matrix or multigrid in one pass. It owns its memory. */
typedef struct {
    ar_sparse a;
    ar_amg *amg;
    void *in, *out; /* multivectors */
} ar_wide_operators;

/* A matrix, and what is known of it. It owns the parts that are made when they are first needed. */
typedef struct {
    anyrank_context *ctx;
    anyrank_solve_options options; /* with the tolerance filled in */
    anyrank_type type;
    bool is_complex; /* all that follows is then of the real system of twice the order */
    const int64_t *callers_partition;
    anyrank_array given, matrix; /* the second may be renumbered, as then is all that follows */
    ar_permutation permutation;
    ar_row_mapping mapping;
    int64_t order, entries;
    ar_sparse a;
    bool prepared;            /* as a plan is before its first solve */
    ar_inspection properties; /* of the whole matrix */
    bool symmetric;           /* to rounding */
    const void *inverse_diagonal;
    ar_dots *dots;

    const void *row_weights; /* 1 over each row's largest entry */
    ar_extent weight_range;
    bool surveyed, rows_sum_to_zero;
    bool is_z_matrix; /* no entry beside a diagonal has its sign */
    bool is_dominant; /* so strongly that the diagonal is the best preconditioner */
    ar_error_bound bound;
    ar_amg *amg;
    ar_scope amg_scopes[2]; /* between which its memory was taken */
    bool amg_is_inherited;  /* its coarse levels are an earlier matrix's */
    ar_direct direct;
    const char *reason_to_factor; /* NULL if that was done ahead */
    ar_wide_operators wide;       /* while a group iterates */
} ar_system;

/* What `auto` tries. Checkpoints store these numbers, and strategy.c has their order. */
typedef enum {
    AR_CHEAP_FACTORS,
    AR_BRIEF_ITERATION,
    AR_PATIENT_ITERATION,
    AR_ANY_FACTORS,
    AR_LAST_ITERATION,
    AR_HOPEFUL_ITERATION,
    AR_FAIR_FACTORS,
    AR_ATTEMPTS
} ar_attempt;

/* What an iteration is solving for. */
typedef enum { AR_FIRST_SOLVE, AR_POSITIVE_PROBE, AR_RANDOM_PROBE, AR_CORRECTION } ar_stage;

typedef struct {
    int64_t stage, method;
    int64_t iterations, history_rows; /* when the stage began */
} ar_bound_place;

enum { AR_BOUND_VECTORS = 3 };

/* What checkpoints store of the stages. */
typedef struct {
    ar_bound_place place;
    double rounding; /* at most this much of the weighted defect has been rounded away */
    ar_part *vectors;
} ar_bound_progress;

/* Iteration gives up unless it gains this share within so many iterations. */
typedef struct {
    double gain;
    int64_t iterations;
} ar_patience;

/* The solve for one right side. */
typedef struct {
    ar_system *system;
    anyrank_context *ctx;
    ar_monitor *monitor;
    int64_t *attempt; /* an ar_attempt, where checkpoints find it */

    const void *b, *reference_vector; /* b or, if that is 0, the start's residual */
    void *x, *work;
    double scale;        /* a power of two that keeps residuals within range */
    double reference;    /* the scaled norm that counts as 1 */
    const void *weights; /* the rows'; NULL until they are needed, and if they are all equal */
    double weight_scale, weighted_reference;

    ar_bound_progress *progress;
    ar_patience patience;
    int64_t allowed;   /* iterations */
    double start_goal; /* the residual that a given start asks for, or infinity */
    double least_size; /* of x, for its relative error: the start's if b is 0 */

    bool started;             /* the history has the start's residual */
    bool refining;            /* this is a round of a refinement */
    bool rides_along;         /* with the first solves, for the bound that they will need */
    double error;             /* as in the result */
    double residual, measure; /* the latest true one, relative; and with the weights */
    double inverse_trace;     /* as krylov/krylov.h has it */
    anyrank_solve_method method;
    anyrank_preconditioner preconditioner;
    const char *reason;
} ar_solve_run;

/* Up to AR_GROUP_SIZE right sides that take each step together. Each has a monitor of its own.
 * Those behind one that fails are dropped, since what is done about that may change their method.
 */
typedef struct {
    ar_solve_run *begin, *end;
} ar_run_group;

/* matrix.c: check the options and take the matrix; check the rows and prepare products. */
bool ar_take_matrix(ar_system *, const anyrank_array *, bool copying);
bool ar_prepare_matrix(ar_system *);
bool ar_find_row_weights(ar_system *);
/* matrix.c. Local. Makes the list of columns again, if building multigrid has freed it. */
void ar_restore_columns(ar_system *);
/* matrix.c. Local. A vector with room for ghosts. */
void *ar_new_vector(const ar_system *);
/* matrix.c. Local. This rank's entries of a vector, as an array. */
anyrank_array ar_vector_array(const ar_system *, const void *vector);
/* matrix.c. Local. */
void ar_combine(const ar_system *, ar_combination, ar_dot_request);

/* matrix.c. Local. Noise between -1/2 and 1/2, by global index, times `diagonal` if it is given. */
void ar_draw_noise(const ar_system *, uint64_t seed, const void *diagonal, void *out);

static inline int64_t ar_callers_order(const ar_system *s) {
    return s->order >> s->is_complex;
}

/* complex.c. Local. Replaces `matrix` by its real form, and gives that one's partition. */
const int64_t *ar_embed_matrix(ar_system *);
/* complex.c. Local. Takes real or complex columns, or without data ones, to the real system; and
 * back. */
anyrank_array ar_embed_columns(const ar_system *, const anyrank_array *);
anyrank_array ar_complex_columns(const ar_system *, const anyrank_array *);

/* blocks.c: the unknowns that a node of the real system has, as given or found. */
bool ar_find_block_size(const ar_system *, int64_t *size);

static inline bool ar_is_renumbered(const ar_system *s) {
    return s->permutation.origins;
}

/* renumbering.c: replaces `matrix` and `a`, where that cuts the traffic. */
bool ar_renumber(ar_system *, bool for_multigrid);
/* renumbering.c. Both do nothing unless the matrix is renumbered. `in` may be `out`. */
bool ar_to_own_order(const ar_system *, const void *in, void *out);
bool ar_to_callers_order(const ar_system *, void *vector);
/* renumbering.c. Local. NULL unless the matrix is renumbered. */
const ar_row_mapping *ar_checkpoint_mapping(ar_system *);
/* renumbering.c: refuses a vector that is not finite. */
bool ar_require_in_range(const ar_system *, const void *vector, const char *name, ar_extent *);

static inline ar_given_rows ar_rows_of(const ar_system *s) {
    return (ar_given_rows){s->a.csr, s->order, s->matrix.row_starts ? s->matrix.columns : NULL,
                           (void *)s->inverse_diagonal};
}

/* Then the residual alone decides the stop. */
static inline bool ar_any_solution_will_do(const ar_system *s) {
    return s->options.singular || s->rows_sum_to_zero || s->direct.known.singular;
}

static inline bool ar_has_bound(const ar_system *s) {
    return s->bound.of_largest > 0 || s->bound.of_length > 0;
}

static inline double ar_allowed_error(const ar_system *s) {
    return ar_error_allowed_by(s->options.tolerance, s->type);
}

static inline bool ar_is_attainable(const ar_system *s) {
    return ar_allowed_error(s) > 16 * ar_epsilon(s->type);
}

/* As ar_monitor_batch counts it. */
static inline double ar_product_work(const ar_system *s) {
    return 3.0 * (double)s->entries / s->ctx->comm.ranks;
}

static inline bool ar_has_negative_diagonal(const ar_system *s) {
    return s->properties.negatives == s->order;
}

static inline bool ar_has_succeeded(const ar_monitor *monitor) {
    return monitor->outcome.stop == ANYRANK_STOP_CONVERGED ||
           monitor->outcome.stop == ANYRANK_STOP_ITERATIONS;
}

/* MINRES needs a definite preconditioner, which multigrid on an indefinite matrix is not. */
static inline bool ar_may_take_minres(anyrank_preconditioner preconditioner) {
    return preconditioner != ANYRANK_PRECONDITIONER_AMG;
}

/* A vector's 2-norm times `scale`, the power of two that brings its largest entry near 1. */
typedef struct {
    double largest, scale, norm;
} ar_vector_size;

/* scaling.c. The first refuses a vector that is not finite, and the others ignore NaN. */
bool ar_measure_vector(const ar_system *, const void *vector, const char *name, ar_vector_size *);
bool ar_extent_of(const ar_system *, const void *vector, ar_extent *);
bool ar_largest_of(const ar_system *, const void *vector, double *largest);
/* scaling.c: sets `scale` and `reference`; the second then sets the weights, and may move both. */
bool ar_find_reference(ar_solve_run *);
bool ar_weigh_rows(ar_solve_run *);
/* scaling.c. Collective. r = scale (b - A x). */
void ar_find_residual(const ar_solve_run *, const void *x, void *r, ar_dot_request);
/* scaling.c: sets `residual` and `measure`, and leaves the scaled residual in `work`. */
bool ar_measure_iterate(ar_solve_run *);

/* multigrid.c. The first does nothing if the system has levels. The others are local. */
bool ar_build_multigrid_for(ar_system *);
bool ar_can_inherit_multigrid(const ar_system *, const ar_system *earlier);
void ar_inherit_multigrid(ar_system *, ar_system *earlier);
void ar_drop_inherited_multigrid(ar_system *);

/* strategy.c. Local, once the matrix is inspected. */
bool ar_may_take_multigrid(const ar_system *);
/* strategy.c: refuses a method that the matrix rules out; makes the set-up that the first attempt
 * needs, ahead of any solve, perhaps from that of an earlier system; solves. */
bool ar_check_method(ar_system *);
bool ar_set_up_ahead(ar_system *, ar_system *earlier);
bool ar_choose_and_solve(ar_run_group *);
/* strategy.c: x = M^-1 b, for the set-up of the first attempt. */
bool ar_only_precondition(const ar_run_group *);

/* jacobi.c and krylov.c. Both leave `residual` and `measure` true for x. */
bool ar_solve_matrix_by_jacobi(ar_solve_run *);
bool ar_solve_matrix_by_krylov(const ar_run_group *);

/* groups.c: whether so many right sides can be solved together, and how many of so many to take.
 * Neither changes a result. */
bool ar_has_room_for_group(const ar_system *, int count);
int ar_choose_group_size(const ar_system *, int64_t columns);
/* groups.c. Local. Whether sharing the products with the matrix gains more than it costs, and
 * whether sharing the iterations does. */
bool ar_gains_in_a_group(const ar_solve_run *);
bool ar_shares_products(const ar_system *);
/* groups.c. Local. Makes `wide`, and frees it. */
void ar_widen_operators(ar_system *, int count, bool with_multigrid);
void ar_free_wide_operators(ar_system *);
/* groups.c. Collective. out = A in, and out = M^-1 in by multigrid. */
void ar_multiply_group(ar_system *, const ar_vector_group *);
void ar_cycle_group(ar_system *, const ar_vector_group *);

/* The sizes of a defect: its length, and its length and largest entry with the rows' weights. */
typedef struct {
    double plain, weighted, largest;
} ar_defect;

/* The refinement of `sum`, whose residual times `scale` is `defect`. */
typedef struct ar_refinement {
    ar_solve_run *run;
    void *sum, *defect;
    double scale;
    double reference; /* the length of the right side */
    /* By what factor the defect must still fall; infinite if no fall would do. */
    bool (*find_shortfall)(const struct ar_refinement *, ar_defect, double *);

    bool met, ended;
    double before; /* the weighted defect before the last round, or 0 */
} ar_refinement;

/* refinement.c. Local. Makes the next iteration go on until the measure is at most `target`. */
void ar_set_target(const ar_solve_run *, double target);
/* refinement.c: by the runs' method. */
bool ar_iterate(const ar_run_group *);
/* refinement.c. Collective. defect = scale (b - A x), summed in twice the precision. */
void ar_find_defect(ar_system *, const void *x, const void *b, double scale, void *defect);
/* refinement.c: until there is no shortfall, or no gain. */
bool ar_refine(ar_refinement *, int count);
/* refinement.c: only its next round, in one group with the iteration of these runs. */
bool ar_refine_beside(ar_refinement *, const ar_run_group *);
/* refinement.c: puts its vectors into checkpoints, or takes them from one; and frees them. */
bool ar_begin_stage(const ar_refinement *, ar_stage, bool *resumed);
void ar_end_stage(const ar_refinement *);
/* refinement.c. Local. A power of 2 that keeps a solution of this size, and its products with the
 * rows, far from both ends of the type's range. */
double ar_central_scale(const ar_system *, double size);

/* A probe after its first round. Its refinement has no run if there is none. */
typedef struct {
    ar_refinement refinement;
    anyrank_solve_method method;
    int64_t iterations;
    double rounding, inverse_trace;
} ar_early_probe;

/* probe.c: as ar_iterate, perhaps with a probe beside the runs. */
bool ar_iterate_and_probe(const ar_run_group *, ar_early_probe *);
void ar_drop_early_probe(ar_early_probe *);
/* probe.c: sets the system's bound if it can. It uses up the early probe. */
bool ar_probe(ar_solve_run *, ar_early_probe *);

/* bound.c: sets what the system knows of its rows' sums and signs. */
bool ar_survey_rows(ar_system *);
/* bound.c: sets `start_goal` and `least_size` from the x that the caller gave. */
bool ar_aim_below_start(ar_solve_run *);
/* bound.c: iterates until both the residual and the error are small, or it must give up. */
bool ar_iterate_to_bound(ar_run_group *);

/* diagnosis.c. The backward error is the largest weighted residual over the largest entry of x. */
bool ar_find_backward_error(ar_solve_run *, double *error);
bool ar_is_at_rounding_floor(ar_solve_run *, bool *at_floor);
bool ar_is_outside_range(const ar_solve_run *, bool *outside);
bool ar_explain_failure(ar_solve_run *);
/* Both are local. */
double ar_estimate_condition(const ar_solve_run *);
void ar_warn_of_condition(const ar_system *, double condition);

/* api.c. As anyrank_solve_plan_create, with a plan whose set-up it may take over, or NULL. */
anyrank_status ar_create_solve_plan(anyrank_context *, const anyrank_array *matrix,
                                    const anyrank_solve_options *, anyrank_solve_plan *earlier,
                                    anyrank_solve_plan **);

/* solve.c: solves for each right side that the options' arrays give. The set-up is timed too. */
void ar_solve_system(ar_system *, const anyrank_solve_options *, anyrank_solve_result *);

#endif
