/* The matrix P that takes a coarse level's vectors to the level above.
 * amg/kernels.c has the formulas. */
#include "amg/amg.h"

#include "mpi/collective.h"

/* The coarse ones among a's ghosts become the ghosts of `shares`. */
static bool number_coarse_nodes(const ar_sparse *a, ar_coarsening *c, ar_sparse *shares) {
    ar_device *device = a->comm->device;
    const ar_numbering *fine = &a->csr.numbering;
    const int64_t word = sizeof *c->coarse_indices;
    c->shares.own = shares->csr;
    if (c->kinds)
        c->coarse_kinds =
            ar_allocate(device, AR_BACKEND, shares->csr.numbering.own, sizeof *c->kinds);
    AR_KERNELS_OF(amg, a)->number_coarse(device, c, c->a.rows);
    int64_t *ghosts = ar_allocate(device, AR_HOST, fine->ghost_count, word), count = 0;
    if (!ar_share_once(a, c->coarse_indices, (int)word)) return false;
    ar_copy(device, ghosts, c->coarse_indices - fine->below, fine->below * word);
    ar_fetch(device, ghosts + fine->below, c->coarse_indices + fine->own,
             (fine->ghost_count - fine->below) * word);
    for (int64_t i = 0; i < fine->ghost_count; i++)
        if (ghosts[i] >= 0) ghosts[count++] = ghosts[i];
    ar_set_ghosts(shares, ghosts, count);
    return true;
}

static bool find_shares(const ar_sparse *a, ar_coarsening *c, ar_sparse *shares) {
    ar_device *device = a->comm->device;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    ar_csr *own = &c->shares.own;
    *own = shares->csr;
    ar_allocate_starts(shares, own);
    kernels->count_shares(device, c, own->rows);
    ar_lay_out_rows(shares, own);
    kernels->find_shares(device, c, own->rows);
    shares->csr = *own;
    return ar_fetch_ghost_rows(shares, a, &c->shares);
}

bool ar_interpolate(const ar_sparse *a, ar_coarsening *c, const int64_t *coarse_partition,
                    ar_sparse *p) {
    ar_device *device = a->comm->device;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    ar_begin_phase(device, AR_PHASE_INTERPOLATE);
    ar_sparse shares = ar_new_sparse(a->comm, a->type, a->row_partition, coarse_partition);
    if (!number_coarse_nodes(a, c, &shares) || !find_shares(a, c, &shares)) return false;

    *p = shares;
    c->p = p->csr;
    ar_allocate_starts(p, &c->p);
    ar_allocate_entries(p, &c->padded, AR_MOST_WEIGHTS * c->p.rows);
    kernels->find_weights(device, c, c->p.rows);
    ar_free_csr(device, &c->shares.own), ar_free_csr(device, &c->shares.ghosts);
    ar_lay_out_rows(p, &c->p);
    kernels->pack_weights(device, c, c->padded.entries);
    ar_free_csr(device, &c->padded);
    p->csr = c->p;
    return ar_agree(a->comm);
}
