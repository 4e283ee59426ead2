/* The matrix P that takes a coarse level's vectors to the level above.
 * amg/kernels.c has the formulas. */
#include "amg/amg.h"

/* The coarse ones among a's ghosts become the ghosts of `shares`. */
static void find_coarse_ghosts(const ar_sparse *a, const ar_coarsening *c, ar_sparse *shares) {
    ar_device *device = a->comm->device;
    const ar_numbering *fine = &a->csr.numbering;
    const int64_t word = sizeof *c->coarse_indices;
    int64_t *ghosts = ar_allocate(device, AR_HOST, fine->ghost_count, word), count = 0;
    if (!ghosts) return;
    ar_copy(device, ghosts, c->coarse_indices - fine->below, fine->below * word);
    ar_fetch(device, ghosts + fine->below, c->coarse_indices + fine->own,
             (fine->ghost_count - fine->below) * word);
    for (int64_t i = 0; i < fine->ghost_count; i++)
        if (ghosts[i] >= 0) ghosts[count++] = ghosts[i];
    ar_set_ghosts(shares, ghosts, count);
}

static void find_shares(const ar_sparse *a, ar_coarsening *c, ar_sparse *shares) {
    ar_device *device = a->comm->device;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    ar_csr *own = &c->shares.own;
    *own = shares->csr;
    if (c->kinds)
        c->coarse_kinds = ar_allocate(device, AR_BACKEND, own->numbering.own, sizeof *c->kinds);
    ar_allocate_starts(shares, own);
    kernels->count_shares(device, c, own->rows);
    ar_lay_out_rows(shares, own);
    kernels->find_shares(device, c, own->rows);
    shares->csr = *own;
    c->shares = ar_fetch_ghost_rows(shares, a);
}

ar_sparse ar_interpolate(const ar_sparse *a, ar_coarsening *c, const int64_t *coarse_partition) {
    ar_device *device = a->comm->device;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    ar_begin_phase(device, AR_PHASE_INTERPOLATE);
    ar_sparse p = ar_new_sparse(a->comm, a->type, a->row_partition, coarse_partition);
    find_coarse_ghosts(a, c, &p);
    find_shares(a, c, &p);

    c->p = p.csr;
    ar_allocate_starts(&p, &c->p);
    ar_allocate_entries(&p, &c->padded, AR_MOST_WEIGHTS * c->p.rows);
    kernels->find_weights(device, c, c->p.rows);
    ar_free_csr(device, &c->shares.own), ar_free_csr(device, &c->shares.ghosts);
    ar_lay_out_rows(&p, &c->p);
    kernels->pack_weights(device, c, c->padded.entries);
    ar_free_csr(device, &c->padded);
    p.csr = c->p;
    return p;
}

void ar_interpolate_ghosts_too(ar_sparse *p, ar_ghosted_csr rows) {
    ar_device *device = p->comm->device;
    ar_row_joining t = {rows, p->csr};
    t.to.rows += rows.ghosts.rows;
    ar_allocate_starts(p, &t.to);
    AR_KERNELS_OF(amg, p)->measure_joined_row(device, &t, t.to.rows);
    ar_lay_out_rows(p, &t.to);
    AR_KERNELS_OF(amg, p)->copy_joined_row(device, &t, t.to.rows);
    ar_free_csr(device, &p->csr);
    p->csr = t.to;
}
