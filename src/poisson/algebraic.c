/* Algebraic multigrid as the grid's preconditioner. Its matrix is in f64 whatever the precision, so
 * that a row's sum survives beside conductances that are many times larger. */
#include "poisson/problem.h"

#include "amg/amg.h"
#include "mpi/collective.h"

typedef struct ar_algebraic {
    ar_sparse a;
    ar_amg amg;
    double *b, *x; /* the first only for a problem in f32 */
} ar_algebraic;

/* As measured at the peak of the set-up, for each entry of the matrix. */
double ar_algebraic_bytes(const ar_poisson *p) {
    const double nodes = (double)ar_box_nodes(p->a.subdomain.own);
    return nodes * (40 + 64 * (2.0 * p->axes + 1) * p->connectivity.live_cells / p->cells);
}

static bool assemble(const ar_poisson *p, ar_sparse *a) {
    ar_comm *comm = &p->ctx->comm;
    ar_device *device = comm->device;
    int64_t *partition = ar_allocate(device, AR_HOST, comm->ranks + 1, sizeof *partition);
    anyrank_array rows = {.type = ANYRANK_F64,
                          .memory = device->backend->memory,
                          .axes = 2,
                          .rows = ar_box_nodes(p->a.subdomain.own)};
    ar_assembly task = {AR_OVER(p)};
    rows.row_starts = task.starts =
        ar_allocate(device, AR_BACKEND, rows.rows + 1, sizeof *task.starts);
    if (!ar_agree(comm)) return false;
    ar_gather_partition(comm, rows.rows, partition);
    *a = ar_new_sparse(comm, ANYRANK_F64, partition, partition);
    p->steps->measure_stencil_row(device, &task);
    const int64_t entries = ar_index_kernels_of(a)->scan(device, task.starts, rows.rows);
    rows.columns = task.columns = ar_allocate(device, AR_BACKEND, entries, sizeof *task.columns);
    rows.data = task.values = ar_allocate(device, AR_BACKEND, entries, sizeof(double));
    if (!ar_agree(comm)) return false;
    p->steps->fill_stencil_row(device, &task);
    ar_adopt_rows(a, &rows);
    ar_adopt_columns(a, &rows);
    ar_free(device, rows.columns);
    ar_prepare_products(a, AR_SHORT_ROW);
    return ar_agree(comm);
}

bool ar_build_algebraic(ar_poisson *p) {
    ar_device *device = &p->ctx->device;
    ar_algebraic *m = ar_zeroed(device, AR_HOST, 1, sizeof *m);
    if (!ar_agree(&p->ctx->comm) || !assemble(p, &m->a)) return false;
    m->amg.symmetric = true;
    if (!ar_build_amg(&m->amg, &m->a)) return false;
    ar_keep_for_products(&m->a);
    m->x = ar_new_ghosted(&m->a, NULL, sizeof *m->x);
    if (p->type == ANYRANK_F32) m->b = ar_allocate(device, AR_BACKEND, m->a.csr.rows, sizeof *m->b);
    p->methods.algebraic = m;
    return ar_agree(&p->ctx->comm);
}

/* A field has no room for the matrix's ghosts, unless there are none. */
void ar_algebraic_cycle(const ar_poisson *p, const void *in, void *out) {
    ar_device *device = &p->ctx->device;
    ar_algebraic *m = p->methods.algebraic;
    const int64_t nodes = m->a.csr.rows;
    const bool in_place = !m->b && p->ctx->comm.ranks == 1;
    if (m->b) AR_KERNELS(array, device, ANYRANK_F64)->convert(device, in, nodes, m->b);
    ar_amg_cycle(&m->amg, m->b ? m->b : in, in_place ? out : m->x);
    if (m->b)
        AR_KERNELS(array, device, ANYRANK_F32)->convert(device, m->x, nodes, out);
    else if (!in_place)
        ar_copy(device, out, m->x, nodes * (int64_t)sizeof *m->x);
}
