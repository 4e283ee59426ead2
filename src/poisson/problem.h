/* A Poisson problem in working form, shared by the files of this folder.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_POISSON_PROBLEM_H
#define AR_POISSON_PROBLEM_H

#include "grid/fields.h"
#include "grid/overlap.h"
#include "grid/region_kernels.h"
#include "krylov/krylov.h"
#include "mpi/components.h"
#include "multigrid/multigrid.h"
#include "poisson/kernels.h"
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

/* How the grid is shared among the ranks. */
typedef struct {
    anyrank_array like; /* the shape of the caller's arrays */
    int64_t *starts;    /* of their rows */
    ar_blocks slabs;    /* the same, as blocks */
    ar_blocks blocks;   /* of the fields */
    int margin;         /* for ghosts within a plane, on every level */
} ar_poisson_layout;

/* The caller's arrays in working form: phases have become coefficients, and electrodes fixed
 * values. */
typedef struct {
    anyrank_array coefficient_rows[4]; /* along the caller's axes, and then the general one */
    anyrank_array shift_rows, fixed_rows, electrode_rows;
    anyrank_array electrodes; /* as in the result */
    const void *fixed_values, *electrode_labels;
    ar_extent fixed_extent, positive_coefficients;
    double axis_coefficient[3]; /* by internal axis; 0 where it varies */
    double
        typical_coefficient[3]; /* the same, or what stands for an array in the choice of levels */
    bool varying, has_zeros;
    bool owns_coefficient;                /* the general one's rows are not the caller's */
    double largest_shift, largest_fixed;  /* magnitudes */
    double largest_coefficient, contrast; /* the first within a factor of 2 */
} ar_materials;

/* What the operator joins. */
typedef struct {
    bool singular;            /* the whole grid is one region, and nothing holds it */
    int64_t floating;         /* regions, where there are insulators */
    bool crossed;             /* some region joins two known values */
    double live_cells;        /* `cells`, less the insulators */
    ar_components components; /* without `ids` unless floating regions have to be seen to */
    ar_link *links;
    int64_t link_count;
} ar_connectivity;

typedef struct {
    anyrank_poisson_method iteration; /* the method for when it iterates */
    bool direct;                      /* the direct solver is the first choice */
    bool has_unusual_sources;         /* queueing a direct solve whole has not paid */
    /* Each is made when it is first needed, and then belongs to `owner`. */
    const void *owner;
    ar_multigrid *multigrid;
    struct ar_aggregation *aggregation;
    struct ar_box_solver *box_solver;
} ar_poisson_methods;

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
    ar_poisson_layout layout;

    double spacing[3];            /* by internal axis, as are the faces */
    const double *widths[3];      /* as given, over the spacing; NULL where all are equal */
    double stretch;               /* the largest ratio of two of them */
    anyrank_face faces[6];        /* insulating on an absent axis */
    anyrank_array face_arrays[6]; /* replicated, as are the next */
    anyrank_array
        transfer_arrays[6]; /* over their face's `transfer`, which is about their largest */
    double largest_on_face[6];
    ar_materials materials;

    ar_operator a;
    ar_host_table tables[3]; /* its own */
    double conductance, source_factor;
    double cells; /* the domain's volume, in whole cells */
    /* Multigrid solves for u less this constant, so that a large one takes no digits from it. */
    double offset;
    double dissipation; /* of the last solve between two faces, in the operator's units */
    ar_connectivity connectivity;
    ar_poisson_methods methods;
} ar_poisson;

/* The internal axis of the caller's axis 0 (x), 1 or 2. */
static inline int ar_internal_axis(const ar_poisson *p, int axis) {
    return axis == p->axes - 1 ? 2 : axis;
}

/* Whether the fields are the caller's rows. */
static inline bool ar_in_slabs(const ar_poisson *p) {
    return p->layout.blocks.cuts[2] == p->layout.slabs.cuts[2];
}

static inline bool ar_is_stretched(const ar_poisson *p) {
    return p->widths[0] || p->widths[1] || p->widths[2];
}

/* Whether the weakest links are lost in the rounding of the strongest. */
static inline bool ar_is_beyond_precision(const ar_poisson *p) {
    return p->materials.contrast * ar_epsilon(p->type) > 1;
}

/* Whether the coefficient, the shift or the fixed nodes come as arrays. */
static inline bool ar_has_materials(const anyrank_poisson_options *o) {
    return ar_present(o->coefficients) || ar_present(o->fixed) || ar_present(o->shifts) ||
           ar_present(o->electrodes) || ar_present(o->axis_coefficients[0]) ||
           ar_present(o->axis_coefficients[1]) || ar_present(o->axis_coefficients[2]);
}

static inline ar_operator_form ar_form_of(const ar_poisson *p) {
    bool general = ar_is_stretched(p);
    for (int face = 0; face < 6; face++)
        general |= ar_present(p->options.face_transfers[face]);
    return general ? AR_GENERAL : ar_has_materials(&p->options) ? AR_NODAL : AR_SEPARABLE;
}

static inline bool ar_is_nodal(const ar_poisson *p) {
    return ar_form_of(p) != AR_SEPARABLE;
}

/* Whether `effective` holds two faces of the grid at 1 and 0. */
static inline bool ar_is_between_faces(const anyrank_poisson_options *o) {
    return o->effective && o->effective != ANYRANK_AS_TENSOR;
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

/* adjoint.c */
void ar_differentiate(ar_poisson *, const anyrank_array *solution, const anyrank_array *adjoint,
                      double start, anyrank_poisson_result *);
/* tensor.c: solves the periodic cell's problem along each axis. */
void ar_find_tensor(ar_poisson *, double start, anyrank_poisson_result *);

/* widths.c: fetches the options' widths to the host, where `given` then has them by the caller's
 * axes. They set the grid's size if nothing else does. */
bool ar_fetch_widths(ar_poisson *, bool has_array, anyrank_array given[3]);
/* widths.c. Local. Then, for a grid whose size is known, sets `widths` and their spacings. */
bool ar_take_widths(ar_poisson *, const anyrank_array given[3]);
/* widths.c. Local. Those of the caller's axis, on the host; absent unless it is stretched. */
anyrank_array ar_list_widths(const ar_poisson *, int axis);
/* widths.c. Local. Fills in the rows of an axis's table that say where its nodes are. */
void ar_tabulate_widths(const ar_poisson *, int axis);

/* geometry.c */
extern const char *const AR_FACE_NAMES[6];
/* geometry.c: checks the options, and settles the grid, its split and its faces. */
bool ar_poisson_lay_out(ar_poisson *);
/* geometry.c: redistributes one of the caller's arrays, which must have the grid's shape. `name` is
 * its field's. */
bool ar_poisson_redistribute(const ar_poisson *, const anyrank_array *, const char *name,
                             anyrank_array *);

/* decomposition.c: gives each rank its block, which begins at multiples of `unit`. */
bool ar_poisson_decompose(ar_poisson *, int64_t unit);

/* materials.c: takes the arrays of the operator as rows. */
bool ar_take_materials(ar_poisson *);
/* materials.c. Local. The array that gives the coefficient along an internal axis, or NULL. */
const anyrank_array *ar_coefficient_rows(const ar_poisson *, int axis);

/* materials.c. Local. If the coefficient has few values, frees its copy for a byte a node. The
 * problem cannot be named for a checkpoint after that. */
void ar_compress_coefficient(ar_poisson *);

/* labels.c: these replace the labels of an array by the phases' values; and set `electrodes`,
 * `electrode_rows` and `fixed_rows`. */
bool ar_apply_phases(const ar_poisson *, anyrank_array *, const char *field);
bool ar_take_electrodes(ar_poisson *);
/* labels.c. Local. Fills a field with 1 on one electrode and 0 on every other fixed node. */
void ar_excite_electrode(const ar_poisson *, double label, void *field);

/* method.c. Local. Refuses `method` direct where it cannot serve, and sets `direct`. */
bool ar_consider_direct(ar_poisson *);
/* method.c: builds the operator, and sets `iteration`. */
bool ar_build_for_iteration(ar_poisson *);
/* method.c. Local. What multigrid's levels will take on this rank. */
double ar_level_bytes(const ar_poisson *);
/* method.c: makes them; or gives NULL. */
ar_multigrid *ar_build_levels(const ar_poisson *);
/* method.c. Local. The one that a solve takes now. */
anyrank_poisson_method ar_method_of(const ar_poisson *);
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
/* operator.c. Local. The same problem and levels, with 0 on its faces. */
ar_poisson ar_grounded(const ar_poisson *);
/* operator.c. Local. */
ar_conditions ar_conditions_of(const ar_poisson *);

/* range.c. Both are local, and alike on all ranks. */
bool ar_check_units(const ar_poisson *);
bool ar_check_drive(const ar_poisson *, double largest_source);

/* fields.c. The functions that do not return bool are local. */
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

#endif
