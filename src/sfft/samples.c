/* What every method does to the samples first. */
#include "sfft/problem.h"

#include "mpi/collective.h"
#include "mpi/exchange.h"

ar_frames ar_own_samples(const ar_sfft *p) {
    return (ar_frames){p->signal.data,      p->is_complex,      p->signal.rows,     0, 1,
                       p->signal.first_row, p->signal.shape[0], .factor = p->factor};
}

void *ar_weigh_samples(const ar_sfft *p, ar_frames frames) {
    void *weights = ar_allocate(&p->ctx->device, AR_BACKEND, frames.length,
                                ar_type_bytes(ar_precision(p->signal.type)));
    p->tables->weigh(&p->ctx->device, &p->window, &frames, weights);
    return weights;
}

void ar_condition_frames(const ar_sfft *p, ar_frames frames, const ar_frame_sums *sums,
                         const void *weights, bool as_complex, void *out) {
    enum { MOST_LANES = 32 };
    const anyrank_sfft_options *o = &p->options;
    const int64_t lanes = ar_max(ar_min(frames.length / AR_CONDITIONED, MOST_LANES), 1);
    void *own = !weights && o->window > ANYRANK_WINDOW_HANN ? ar_weigh_samples(p, frames) : NULL;
    const ar_conditioning task = {frames,
                                  sums,
                                  o->remove_mean,
                                  o->detrend,
                                  !weights && o->window == ANYRANK_WINDOW_HANN,
                                  as_complex,
                                  own ? own : weights,
                                  out,
                                  lanes,
                                  ar_ceil_div(frames.length, lanes * AR_CONDITIONED) * lanes};
    p->dense->condition(&p->ctx->device, &task, frames.count * task.items_a_frame);
    ar_free(&p->ctx->device, own);
}

const ar_frame_sums *ar_sum_signal(const ar_sfft *p, ar_frames own, bool under_window,
                                   ar_frame_sums *total) {
    ar_device *device = &p->ctx->device;
    ar_frame_sums *sums = ar_zeroed(device, AR_BACKEND, 1, sizeof *sums);
    *total = (ar_frame_sums){0};
    p->dense->sum_frames(device, &own, under_window, sums);
    if (sums) ar_fetch(device, total, sums, sizeof *total);
    ar_add_doubles(&p->ctx->comm, (double *)total, sizeof *total / sizeof(double));
    if (sums && p->ctx->comm.ranks > 1) ar_copy(device, sums, total, sizeof *total);
    return ar_agree(&p->ctx->comm) ? sums : NULL;
}

bool ar_fetch_samples(const ar_sfft *p, const ar_range *wanted, const void **samples) {
    anyrank_context *ctx = p->ctx;
    const int64_t size = ar_type_bytes(p->signal.type);
    ar_exchange exchange = {.space = AR_BACKEND};
    void *copy = NULL;
    if (wanted && ctx->comm.ranks > 1) {
        ar_exchange_add_rows(&ctx->comm, &exchange, p->starts, wanted, size);
        ar_exchange_commit(&ctx->comm, &exchange);
        copy = ar_allocate(&ctx->device, AR_BACKEND, ar_length(wanted[ctx->comm.rank]), size);
    }
    if (!ar_agree(&ctx->comm)) return false;
    if (copy) ar_exchange_run(&ctx->comm, &exchange, p->signal.data, copy);
    *samples = copy ? copy : p->signal.data;
    return true;
}
