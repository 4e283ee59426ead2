/* A linear system in working form, shared by the files of this folder.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_SOLVE_SYSTEM_H
#define AR_SOLVE_SYSTEM_H

#include "base/matrix_kernels.h"
#include "mpi/exchange.h"
#include "runtime/checkpoint.h"

typedef struct {
    anyrank_context *ctx;
    anyrank_solve_options options; /* with every default filled in, and the method chosen */
    bool may_switch;               /* from CG to BiCGSTAB */
    anyrank_type type;
    const ar_matrix_kernels *kernels;
    int64_t *starts;
    ar_matrix a;
    ar_inspection properties; /* of the whole matrix */

    ar_exchange ghosts;
    const int64_t *send_indices; /* own entries that other ranks need, in the order sent */
    int64_t send_count;
    void *send_buffer;
    ar_dots *dots;

    const void *b;
    void *x, *r;      /* r is the residual times `scale` */
    double scale;     /* a power of two that brings residuals near 1 */
    double reference; /* the scaled norm that counts as 1 */
    double residual;  /* the latest true one, relative */
    double best, first;
    int64_t best_at;
    ar_monitor monitor;
} ar_system;

/* matrix.c: checks the rows, and plans which entries of a vector travel. */
bool ar_prepare_matrix(ar_system *, const anyrank_array *distributed);
/* matrix.c. Local. A vector with room for ghosts. */
void *ar_new_vector(const ar_system *);
/* matrix.c. Local. This rank's entries of a vector, as an array. */
anyrank_array ar_vector_array(const ar_system *, const void *vector);
/* matrix.c. Both give out . out and out . partner, unless `dots` is NULL. */
bool ar_multiply(ar_system *, ar_row_pass, double dots[2]);
bool ar_combine(const ar_system *, ar_combination, double dots[2]);

/* iterations.c */
/* Sets r and the residual from x. */
bool ar_update_residual(ar_system *);
bool ar_iterate(ar_system *);

#endif
