/* The dense transform of the whole signal: as one frame on one rank, else spread over all.
 */
#include "sfft/problem.h"

#include "mpi/collective.h"
#include "mpi/exchange.h"
#include "sfft/spread.h"

static double bytes_needed(const ar_sfft *p) {
    const int ranks = p->ctx->comm.ranks;
    return ranks > 1 ? ar_spread_bytes(ar_complex_of(p->signal.type), p->length, ranks)
                     : ar_one_frame_bytes(p);
}

bool ar_dense_fits(const ar_sfft *p) {
    return ar_fits(p->ctx, AR_BACKEND, bytes_needed(p));
}

bool ar_reserve_dense(const ar_sfft *p) {
    return ar_reserve(p->ctx, AR_BACKEND, bytes_needed(p), "the dense transform");
}

static bool fill_transform(const ar_sfft *p, const ar_frame_sums *sums, ar_range *wanted,
                           const ar_spread_transform *t) {
    const ar_comm *comm = &p->ctx->comm;
    const ar_scope scope = ar_scope_begin(comm->device);
    ar_frames frames = ar_own_samples(p);
    for (int r = 0; r < comm->ranks; r++)
        wanted[r] = (ar_range){t->sample_starts[r], t->sample_starts[r + 1]};
    if (!ar_fetch_samples(p, wanted, &frames.data)) return false;
    frames.phase = wanted[comm->rank].begin, frames.length = ar_length(wanted[comm->rank]);
    ar_condition_frames(p, frames, sums, NULL, true, t->data);
    ar_scope_end(comm->device, scope);
    return true;
}

/* Splits the bins that count evenly, with ghosts that reach round the spectrum's ends. */
static bool share_bins(const ar_sfft *p, const ar_spread_transform *t, ar_range *wanted,
                       ar_spectra *s) {
    ar_comm *comm = &p->ctx->comm;
    const int64_t size = ar_type_bytes(t->type);
    ar_exchange exchange = {.space = AR_BACKEND};
    for (int64_t lap = -p->length; lap <= p->length; lap += p->length) {
        for (int r = 0; r < comm->ranks; r++) {
            const ar_range bins = ar_share(ar_bin_count(p), r, comm->ranks);
            wanted[r] =
                (ar_range){lap + bins.begin - AR_GHOST_BINS, lap + bins.end + AR_GHOST_BINS};
        }
        ar_exchange_add_rows(comm, &exchange, t->bin_starts, wanted, size);
    }
    ar_exchange_commit(comm, &exchange);
    const ar_range own = ar_share(ar_bin_count(p), comm->rank, comm->ranks);
    void *values = ar_allocate(comm->device, AR_BACKEND, ar_length(own) + 2L * AR_GHOST_BINS, size);
    if (!ar_agree(comm)) return false;
    ar_exchange_run(comm, &exchange, t->data, values);
    s->values = ar_offset(values, AR_GHOST_BINS * size);
    s->first = own.begin, s->bins = ar_length(own), s->ghosted = true;
    return true;
}

static bool transform_together(const ar_sfft *p, const ar_frame_sums *sums,
                               ar_sfft_solution *solution) {
    ar_comm *comm = &p->ctx->comm;
    ar_spread_transform t;
    ar_plan_spread_transform(&t, comm, ar_complex_of(p->signal.type), p->length);
    ar_range *wanted = ar_allocate(comm->device, AR_HOST, comm->ranks, sizeof *wanted);
    ar_spectra spectrum = ar_describe_spectra(p, NULL, 1, sums);
    return ar_agree(comm) && wanted && fill_transform(p, sums, wanted, &t) &&
           ar_transform_spread(&t) && share_bins(p, &t, wanted, &spectrum) &&
           ar_select_from_all_ranks(p, spectrum, solution);
}

bool ar_transform_densely(const ar_sfft *p, ar_sfft_solution *solution) {
    anyrank_context *ctx = p->ctx;
    if (ctx->comm.ranks == 1) return ar_transform_frames(p, solution, NULL);
    *solution = (ar_sfft_solution){.spectra = 1,
                                   ar_allocate(&ctx->device, AR_HOST, p->wanted, sizeof(ar_line)),
                                   .certain = true,
                                   .verified = true,
                                   .samples = p->length};
    ar_frame_sums total;
    const ar_frame_sums *sums = ar_sum_signal(p, ar_own_samples(p), false, &total);
    if (!sums) return false;
    solution->out_of_range = !ar_in_range(p, total.energy / (double)p->length);
    return solution->out_of_range || transform_together(p, sums, solution);
}
