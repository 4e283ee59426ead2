/* A Poisson problem in working form, shared by the files of this folder.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_POISSON_PROBLEM_H
#define AR_POISSON_PROBLEM_H

#include "grid/node_kernels.h"
#include "krylov/krylov.h"
#include "mpi/blocks.h"
#include "runtime/arrays.h"

/* Where passes leave what they find. Those that are read together lie together. */
typedef struct {
    ar_tally u, source, absorbed, flux[7]; /* a result's figures */
    ar_tally single;                       /* for one pass at a time */
    /* For a direct solve that is queued whole. */
    ar_tally given, given_size, first_residual, uncentred, residual;
    double source_mean, u_mean;
} ar_tallies;

enum { AR_FLOW_TALLIES = 9, AR_FIGURE_TALLIES = 10 };

/* Each cell's balance is divided by `conductance`: that of the strongest edge, were the coefficient
 * at its largest. So couplings are at most about 1, and residuals have the units of u. */
typedef struct {
    anyrank_context *ctx;
    anyrank_poisson_options options; /* with every default filled in */
    const ar_grid_kernels *kernels;
    const ar_node_kernels *steps;
    ar_tallies *tallies, *found; /* in the back end's memory, and a pinned copy */
    anyrank_type type;
    int axes;
    anyrank_array like; /* the shape of the caller's arrays */
    int64_t *starts;    /* of their rows */
    ar_blocks slabs;    /* the same, as blocks */
    ar_blocks blocks;   /* of the fields */
    int margin;         /* for ghosts within a plane, on every level */

    double spacing[3];     /* by internal axis, as are the faces */
    anyrank_face faces[6]; /* insulating on an absent axis */
    double *tables[3];     /* on the host */
    double conductance, source_factor;
    double cells; /* the domain's volume, in whole cells */
    ar_operator a;

    /* The caller's arrays in working form: phases have become coefficients, and electrodes fixed
     * values. */
    anyrank_array coefficient_rows[4]; /* along the caller's axes, and then the general one */
    anyrank_array shift_rows, fixed_rows, electrode_rows;
    anyrank_array face_arrays[6]; /* replicated, by internal axis */
    anyrank_array electrodes;     /* as in the result */
    const void *fixed_values, *electrode_labels;
    ar_extent fixed_extent, positive_coefficients;
    double axis_coefficient[3]; /* by internal axis; 0 where it varies */
    double largest_shift, largest_on_face[6];
    bool varying, has_zeros;
    double largest_fixed;                 /* magnitude among them */
    double largest_coefficient, contrast; /* the first within a factor of 2 */
    /* Multigrid solves for u less this constant, so that a large one takes no digits from it. */
    double offset;
    bool singular;      /* the whole grid is one region, and nothing holds it */
    ar_regions regions; /* the floating ones, where there are insulators */
    bool crossed;       /* some region joins a lower face to an upper one */
    double live_cells;  /* `cells`, less the insulators */

    anyrank_poisson_method iteration; /* the method for when it iterates */
    bool has_unusual_sources;         /* queueing a direct solve whole has not paid */
    bool direct;                      /* the direct solver is the first choice */
    /* Each is made when it is first needed, and then belongs to `owner`. */
    const void *owner;
    struct ar_multigrid *multigrid;
    struct ar_algebraic *algebraic;
    struct ar_box_solver *box_solver;
} ar_poisson;

/* The internal axis of the caller's axis 0 (x), 1 or 2. */
static inline int ar_internal_axis(const ar_poisson *p, int axis) {
    return axis == p->axes - 1 ? 2 : axis;
}

static inline bool ar_in_slabs(const ar_poisson *p) {
    return p->blocks.parts[2] == p->ctx->comm.ranks;
}

/* Whether the operator differs from node to node. */
static inline bool ar_is_nodal(const anyrank_poisson_options *o) {
    return ar_present(o->coefficients) || ar_present(o->fixed) || ar_present(o->shifts) ||
           ar_present(o->electrodes) || ar_present(o->axis_coefficients[0]) ||
           ar_present(o->axis_coefficients[1]) || ar_present(o->axis_coefficients[2]);
}

/* Whether nothing can flow through a face, which goes by internal axis. */
static inline bool ar_is_closed(const ar_poisson *p, int face) {
    const anyrank_face *f = &p->faces[face];
    const bool of_flow = f->kind == ANYRANK_FACE_NEUMANN || f->kind == ANYRANK_FACE_FLUX;
    return f->kind == ANYRANK_FACE_PERIODIC ||
           (of_flow && f->value == 0 && !ar_present(&p->face_arrays[face]));
}

static inline bool ar_has_face_arrays(const ar_poisson *p) {
    bool any = false;
    for (int face = 0; face < 6; face++)
        any |= ar_present(&p->face_arrays[face]);
    return any;
}

/* poisson.c: one solve from the options, or the set-up and then any number of solves. */
void ar_poisson_run_once(ar_poisson *, anyrank_poisson_result *);
bool ar_poisson_set_up(ar_poisson *);
void ar_poisson_solve(ar_poisson *, const anyrank_array *sources, const anyrank_array *initial,
                      anyrank_poisson_result *);

/* geometry.c */
extern const char *const AR_FACE_NAMES[6];
/* geometry.c: checks the options, and settles the grid, its split and its faces. */
bool ar_poisson_lay_out(ar_poisson *);
/* geometry.c: redistributes one of the caller's arrays, which must have the grid's shape. `name` is
 * its field's. */
bool ar_poisson_redistribute(const ar_poisson *, const anyrank_array *, const char *name,
                             anyrank_array *);

/* decomposition.c: gives each rank its block. */
bool ar_poisson_decompose(ar_poisson *, bool in_slabs);

/* materials.c: takes the arrays of the operator as rows. */
bool ar_take_materials(ar_poisson *);
/* materials.c. Local. The array that gives the coefficient along an internal axis, or NULL. */
const anyrank_array *ar_coefficient_rows(const ar_poisson *, int axis);

/* labels.c: these replace the labels of an array by the phases' values; and set `electrodes`,
 * `electrode_rows` and `fixed_rows`. */
bool ar_apply_phases(const ar_poisson *, anyrank_array *, const char *field);
bool ar_take_electrodes(ar_poisson *);
/* labels.c. Local. Fills a field with 1 on one electrode and 0 on every other fixed node. */
void ar_excite_electrode(const ar_poisson *, double label, void *field);

/* method.c. Local. Refuses `method` direct where it cannot serve, and sets `direct`. */
bool ar_consider_direct(ar_poisson *);
/* method.c: sets `iteration`, once the operator is there. */
bool ar_choose_iteration(ar_poisson *);
/* method.c: makes what the method needs, unless that is there. */
bool ar_set_up_method(ar_poisson *, anyrank_poisson_method);

/* effective.c: a solve for each direction that the options name. */
void ar_find_effective(ar_poisson *, anyrank_poisson_result *);

/* regions.c: finds the floating regions, and pins a node of each. */
bool ar_find_regions(ar_poisson *, ar_exchange *mask_ghosts);

/* operator.c */
bool ar_poisson_build_operator(ar_poisson *);
/* operator.c. Local. Makes the tables again, after the faces' values or the offset have changed. */
void ar_make_tables(ar_poisson *);
/* operator.c. Local. */
ar_conditions ar_conditions_of(const ar_poisson *);
/* operator.c: a host table in the back end's memory and precision. Local. */
const void *ar_upload_table(ar_device *, const double *table, int64_t length, anyrank_type);

/* range.c. Both are local, and alike on all ranks. */
bool ar_check_units(const ar_poisson *);
bool ar_check_drive(const ar_poisson *, double largest_source);

/* fields.c. The functions that do not return bool are local. */
ar_subdomain ar_subdomain_of(const ar_poisson *, const ar_blocks *);
/* What a field has in memory, its ghost planes too. */
double ar_field_nodes(const ar_subdomain *);
void *ar_new_field(ar_device *, const ar_subdomain *, int depth, int64_t item_bytes);
/* An exchange that fills the ghosts of a field on the problem's own grid. */
ar_exchange ar_plan_ghosts(const ar_poisson *, ar_halo, int64_t item_bytes);
/* Describes the rows of a field, with the field for their data; absent if that is NULL. */
anyrank_array ar_field_array(const ar_poisson *, anyrank_type, const void *field);
/* NULL for slabs, whose fields are rows already. */
const ar_row_mapping *ar_mapping_of(const ar_poisson *, ar_row_mapping *);
/* Makes such a description true. */
bool ar_to_rows(const ar_poisson *, anyrank_array *);
/* The rows as a field, and `depth` ghosts of it; all NULL for an absent array. Slabs copy nothing.
 */
bool ar_from_rows(const ar_poisson *, const anyrank_array *rows, int depth, ar_ghosted_array *);
/* Of a field's own values. It ignores NaN. */
bool ar_field_extent(const ar_poisson *, anyrank_array field, ar_extent *);

/* passes.c */
/* These begin a task over all of the rank's nodes. ar_read_tally gives the second one's results. */
#define AR_OVER(p) .a = (p)->a, .box = (p)->a.subdomain.own
#define AR_TALLIED(p)                                                                              \
    AR_OVER(p), .sum = &ar_clear_tallies(p, &(p)->tallies->single, 1)->sum,                        \
                .peak = &(p)->tallies->single.peak
ar_pass ar_pass_over(const ar_operator *, ar_step);
/* Local. The rank's nodes on a face, by internal axis. */
ar_box ar_face_box(const ar_poisson *, int face);

/* Local. Returns the first. */
ar_tally *ar_clear_tallies(const ar_poisson *, ar_tally *first, int count);
/* Combines them over the ranks, in `found`. Of the extremes, only u's count. */
bool ar_collect_tallies(const ar_poisson *, const ar_tally *first, int count);
/* Either result may be NULL. */
bool ar_read_tally(const ar_poisson *, double *sum, double *peak);
/* Makes the pass, and does that. */
bool ar_total_pass(const ar_poisson *, const ar_pass *, double *sum, double *peak);
/* Local. */
ar_extent ar_tallied_extent(const ar_tally *);
double ar_tallied_mean(const ar_poisson *, const ar_tally *);

/* Work on a subdomain while its ghosts arrive. Add one or two exchanges, and then do the work on
 * each box that ar_next_box gives. Only nodes within `reach` of the ghosts may read them. */
typedef struct {
    ar_comm *comm;
    ar_box_parts parts;
    ar_exchange *exchanges[2];
    int exchange_count;
} ar_overlap;

ar_overlap ar_begin_overlap(const ar_poisson *, const ar_subdomain *, const int64_t shell[3]);
void ar_overlap_with(ar_overlap *, ar_exchange *, const void *field);
bool ar_next_box(ar_overlap *, ar_box *);
/* Fills the ghosts of the pass's input, and makes it. */
void ar_pass_with_ghosts(const ar_poisson *, const ar_grid_kernels *, ar_pass, ar_exchange *);

/* Of u's values, and of the sum of the flows in the operator's units. */
typedef struct {
    double error, allowed_error;
    double imbalance, allowed_imbalance;
} ar_accuracy;

/* One solve. */
typedef struct {
    const ar_poisson *p;
    /* The faces' arrays enter the equations as part of the first. The fluxes are measured with the
     * second, which lacks them. */
    ar_source_term source, given_source;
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
/* The relative residual that an error of one ulp in u leaves; and whether the run's is about that.
 */
bool ar_find_rounding_floor(const ar_poisson_run *, double *floor);
bool ar_at_rounding_floor(const ar_poisson_run *, bool *at_floor);

/* Local. A survey of the source as it was given, less its shift. */
ar_survey ar_source_survey(const ar_poisson_run *, ar_tally *);

/* In the caller's order, and the operator's units. */
typedef struct {
    double flux[7], source, absorbed;
} ar_flows;

bool ar_electrode_flux(const ar_poisson_run *, double label, double *flux);

/* Local. The first two queue passes into cleared tallies, and the last reads those from `found`. */
void ar_queue_fluxes(const ar_poisson_run *, bool of_magnitudes);
void ar_queue_flows(const ar_poisson_run *, bool of_magnitudes);
ar_flows ar_found_flows(const ar_poisson *);
bool ar_measure_flows(const ar_poisson_run *, bool of_magnitudes, ar_flows *);

/* accuracy.c. Local. The error allowed, as a share of u's range. */
double ar_allowed_error_share(const ar_poisson *);
/* accuracy.c: sets run->accuracy. */
bool ar_assess_accuracy(ar_poisson_run *, const ar_error_evidence *);
/* accuracy.c: the same for Jacobi, by a cycle on a copy of its problem that has multigrid's levels.
 */
bool ar_assess_by_cycle(ar_poisson_run *, const ar_poisson *with_levels);
/* accuracy.c. These are local. The last says nothing if there is no shortfall. */
ar_shortfall ar_accuracy_shortfall(const ar_poisson_run *);
bool ar_is_accurate(const ar_poisson_run *);
void ar_warn_of_inaccuracy(const ar_poisson_run *, const char *preface, const char *advice);
/* accuracy.c: for a run that has ended short of its goal with a residual within the tolerance. If
 * only rounding has kept it from falling below its start's, it has converged after all. */
bool ar_explain_inaccuracy(ar_poisson_run *, const char *advice_at_limit);

/* jacobi.c */
int ar_jacobi_depth(const ar_poisson *, bool nodal, bool has_sources);
bool ar_solve_by_jacobi(ar_poisson_run *);

/* krylov.c */
bool ar_solve_by_multigrid(ar_poisson_run *);

/* algebraic.c: the operator as a matrix, and its levels. The grid is in slabs. */
bool ar_build_algebraic(ar_poisson *);
/* algebraic.c. Local. What they will take on this rank. */
double ar_algebraic_bytes(const ar_poisson *);
/* algebraic.c. Collective. out = M^-1 in */
void ar_algebraic_cycle(const ar_poisson *, const void *in, void *out);

/* direct.c. The first is local: the error of one solve, as a share of u. The last leaves such a
 * share in run->accuracy. */
double ar_direct_error_share(const ar_poisson *);
bool ar_plan_direct(ar_poisson *);
bool ar_solve_directly(ar_poisson_run *);
/* direct.c. Local. Whether the next function may be tried. */
bool ar_can_queue_direct(const ar_poisson *);
/* direct.c: begins an open run, makes its first correction and takes its figures, with one wait for
 * the back end. If the source proves unusual, it leaves `has_figures` false and nothing begun. */
bool ar_queue_direct(ar_poisson_run *);

#endif
