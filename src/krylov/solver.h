/* A Krylov solve under way, shared by the files of this folder. */
#ifndef AR_KRYLOV_SOLVER_H
#define AR_KRYLOV_SOLVER_H

#include "krylov/krylov.h"
#include "mpi/reduction.h"
#include "runtime/replay.h"

typedef struct {
    void *direction, *image;
} ar_basis_pair;

typedef struct {
    anyrank_context *ctx;
    ar_krylov_system *system;
    ar_monitor *monitor;
    const ar_krylov_kernels *kernels;
    ar_krylov_vectors vectors;
    const ar_reduction *sums; /* of all the systems that are solved together; */
    int64_t place;            /* this one's place in them, and in their scalars */
    ar_dots *dots;            /* this rank's part of its own */
    int64_t companions;       /* how many those systems are */
    ar_replay iterations;
    ar_recorded_iteration *recording; /* if not NULL, steps go there instead of to the queue */
    ar_krylov_scalars scalars;        /* the host's copy, as of its last look */

    double starting_measure; /* at the last restart */
    double least_shortfall;  /* at any restart */
    int64_t idle_restarts;
    /* At the last test: whether the recurrence had proposed it, and what was found. */
    bool has_met_target;
    double floor;
    ar_shortfall shortfall;

    ar_basis_pair *basis; /* GMRES's */
    int64_t basis_used, basis_made, basis_capacity;
} ar_krylov_solver;

/* A method is its recurrences alone. Both functions only queue work. */
typedef struct {
    const char *name;
    /* From the residual in r: the first direction's ingredients, and rho. */
    bool (*begin)(ar_krylov_solver *);
    bool (*iterate)(ar_krylov_solver *);
} ar_recurrences;

extern const ar_recurrences AR_CG_RECURRENCES, AR_BICGSTAB_RECURRENCES, AR_MINRES_RECURRENCES,
    AR_GMRES_RECURRENCES;

/* The solvers that take the next step together. */
typedef struct {
    ar_krylov_solver *members[AR_GROUP_SIZE];
    int count;
} ar_solver_group;

/* steps.c */
/* Has each member queue what `queue` does, stage by stage. */
bool ar_queue_together(const ar_solver_group *, bool (*queue)(ar_krylov_solver *));
/* Asks for the squares, and for the product with `partner`, as the flags say. */
enum { AR_SQUARES = 1, AR_PLAIN_PRODUCT = 2, AR_WEIGHTED_PRODUCT = 4 };
ar_dot_request ar_request_dots(const ar_krylov_solver *, int wanted, const void *partner);
void ar_queue_vector_step(const ar_krylov_solver *, ar_vector_step, int wanted_dots);
/* out = A in */
void ar_queue_product(const ar_krylov_solver *, const void *in, void *out, ar_dot_request);
/* Totals the dot products over the ranks first. */
bool ar_queue_scalar_step(const ar_krylov_solver *, ar_scalar_step);
/* out = M^-1 in, with these dot products of it. */
void ar_precondition(const ar_krylov_solver *, const void *in, void *out, ar_dot_request);

#endif
