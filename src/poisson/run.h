/* One solve of a Poisson problem.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_POISSON_RUN_H
#define AR_POISSON_RUN_H

#include "poisson/problem.h"

/* Of u's values, and of the sum of the flows in the operator's units. */
typedef struct {
    double error, allowed_error, rounding;
    double imbalance, allowed_imbalance;
    bool has_implied_flux; /* one that the other flows give more exactly than u does */
    int implied_flux;
} ar_accuracy;

typedef struct {
    const ar_poisson *p;
    /* The faces' arrays enter the equations as part of the first. The fluxes are measured with the
     * second, which lacks them. */
    ar_source_term source, given_source;
    double source_rounding; /* what taking out the regions' means may have left of their total */
    anyrank_poisson_method method;
    ar_monitor monitor;
    int depth, sweeps; /* of u's ghosts; in one of Jacobi's blocks */
    void *u;
    ar_exchange ghosts;
    double scale;     /* a power of two that brings residuals near 1 */
    double reference; /* the scaled residual that counts as 1 */
    double residual;  /* the latest true one, relative */
    double target;    /* for it: the tolerance, or less from a given start */
    ar_accuracy accuracy;
    void *defects; /* the direct method's: u's residual, times `defect_scale` unless that is 0 */
    double defect_scale;
    bool has_figures; /* those in the problem's `found` are u's */
} ar_poisson_run;

/* poisson.c: makes the run's fields. */
bool ar_open_run(ar_poisson_run *, const anyrank_array *sources);
/* poisson.c: finds u, less the offset. The run has its problem and its source's constant. Either
 * array may be absent. */
bool ar_solve_field(ar_poisson_run *, const anyrank_array *sources, const anyrank_array *initial);

/* poisson.c. Local. Adds an earlier solve's work to an outcome, and its failure if it has one. */
void ar_add_outcome(anyrank_outcome *, const anyrank_outcome *earlier);

/* report.c: completes the result from a solved run, and stops the clock. */
void ar_report_poisson(ar_poisson_run *, double start, anyrank_poisson_result *);

/* electrodes.c: the fluxes of a solved run; and a solve for each electrode, which adds to its
 * count. */
bool ar_report_electrodes(const ar_poisson_run *, anyrank_array *electrodes);
bool ar_find_capacitance(ar_poisson_run *, anyrank_array *capacitance);

/* regions.c: refuses a source that does not balance in each floating region, or makes it balance.
 */
bool ar_balance_regions(ar_poisson_run *);
/* regions.c: gives u zero mean in each. */
bool ar_centre_regions(const ar_poisson_run *);

/* start.c: gives a source a field of its own, less its shift, and perhaps with the faces' arrays.
 */
bool ar_fold_source(ar_poisson_run *, ar_source_term *, bool with_faces);
/* start.c. Local. The imbalance that counts as rounding, as a share of the flows. */
double ar_balance_slack(const ar_poisson *);
/* start.c. Local. Takes the mean imbalance from the source, or refuses it beside the flows' size.
 */
bool ar_take_imbalance(ar_poisson_run *, double mean, double size);
/* start.c: sets u, the source's shift, the scale and the reference. `initial` may be NULL. */
bool ar_begin_run(ar_poisson_run *, const void *initial);
/* start.c. Local. Fixed nodes get their values less the offset; the others `in`, or 0, less `less`.
 */
void ar_fill_start(const ar_poisson_run *, const void *in, double less);
/* start.c. Local. Turns the field into the caller's u. */
void ar_add_offset(const ar_poisson_run *);
void ar_blank_insulators(const ar_poisson_run *); /* with NaN, which ar_fill_start undoes */

/* measures.c */
ar_pass ar_run_pass(const ar_poisson_run *, ar_step);
/* Takes away the mean if the problem is singular, fills u's ghosts, and gives the pass to make. */
bool ar_residual_pass(ar_poisson_run *, ar_pass *);
/* Makes it, and sets run->residual. */
bool ar_measure_residual(ar_poisson_run *);
/* The relative residual that an error of one ulp in u leaves; the one at which an iteration may
 * stall for that; and whether the run's is no more. */
bool ar_find_rounding_floor(const ar_poisson_run *, double *floor);
bool ar_find_stalling_residual(const ar_poisson_run *, double *residual);
bool ar_at_rounding_floor(const ar_poisson_run *, bool *at_floor);

/* Local. A survey of the source as it was given, less its shift. */
ar_survey ar_source_survey(const ar_poisson_run *, ar_tally *);

/* In the caller's order, and the operator's units. */
typedef struct {
    double flux[7], source, absorbed;
} ar_flows;

bool ar_measure_dissipation(ar_poisson_run *, double *dissipation);
bool ar_electrode_flux(const ar_poisson_run *, double label, double *flux);

/* Local. The first two queue passes into cleared tallies, and the last reads those from `found`. */
void ar_queue_fluxes(const ar_poisson_run *, bool of_magnitudes);
void ar_queue_flows(const ar_poisson_run *, bool of_magnitudes);
ar_flows ar_found_flows(const ar_poisson *);
bool ar_measure_flows(const ar_poisson_run *, bool of_magnitudes, ar_flows *);

/* accuracy.c. Local. The error allowed, as a share of u's range. */
double ar_allowed_error_share(const ar_poisson *);
/* accuracy.c: the residual up to which an accurate u has converged because rounding holds it there.
 * It is 0 if the error allowed is itself close to rounding. */
bool ar_find_excused_residual(const ar_poisson_run *, double *residual);
/* accuracy.c: sets run->accuracy. */
bool ar_assess_accuracy(ar_poisson_run *, const ar_error_evidence *);
/* accuracy.c: the same for Jacobi, by one cycle of multigrid. */
bool ar_assess_by_cycle(ar_poisson_run *, ar_multigrid *);
/* accuracy.c. These are local. The last says nothing if there is no shortfall. */
ar_shortfall ar_accuracy_shortfall(const ar_poisson_run *);
bool ar_is_accurate(const ar_poisson_run *);
void ar_warn_of_inaccuracy(const ar_poisson_run *, const char *preface, const char *advice);
/* accuracy.c. Local. Sets the implied flux, if there is one, so that the net flows balance. */
void ar_complete_balance(const ar_accuracy *, ar_flows *net);
/* accuracy.c: for a run that has ended short of its goal with a residual within the tolerance. If
 * only rounding has kept it from falling below its start's, it has converged after all. */
bool ar_explain_inaccuracy(ar_poisson_run *, const char *advice_at_limit);

/* jacobi.c */
int ar_jacobi_depth(const ar_poisson *, bool has_sources);
bool ar_solve_by_jacobi(ar_poisson_run *);

/* krylov.c */
bool ar_solve_by_multigrid(ar_poisson_run *);

/* direct.c. The first is local: the error of one solve, as a share of u. The last leaves such a
 * share in run->accuracy. */
double ar_direct_error_share(const ar_poisson *);
bool ar_plan_direct(ar_poisson *);
bool ar_solve_directly(ar_poisson_run *);
/* direct.c. Local. What the solver will hold on this rank. */
double ar_direct_bytes(const ar_poisson *);
/* direct.c. Local. Whether the next function may be tried. */
bool ar_can_queue_direct(const ar_poisson *);
/* direct.c: begins an open run, makes its first correction and takes its figures, with one wait for
 * the back end. If the source proves unusual, it leaves `has_figures` false and nothing begun. */
bool ar_queue_direct(ar_poisson_run *);

#endif
