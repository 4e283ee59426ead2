/* Tells beforehand whether work will fit. Linux grants memory that it does not have and kills the
 * process later, so a failed allocation is no guard. */
#include "base/host_memory.h"
#include "mpi/collective.h"
#include "runtime/context.h"

#include <math.h>

/* Small requests skip the query, which costs more than a small solve. */
static const double UNCHECKED_BYTES = 64e6;

typedef struct {
    double wanted, free; /* of the node or device */
} budget;

static ar_group sharers_of(const anyrank_context *ctx, ar_space space) {
    return space == AR_BACKEND ? ctx->comm.peers : ctx->comm.node;
}

static budget budget_for(ar_device *device, ar_space space, double bytes, double wanted,
                         int64_t idle) {
    if (wanted < UNCHECKED_BYTES) return (budget){wanted, UNCHECKED_BYTES};
    const int64_t free =
        space == AR_BACKEND ? device->backend->free_bytes(device) : ar_host_free_bytes();
    const bool on_host = space != AR_BACKEND || device->backend->memory == ANYRANK_HOST;
    /* A process's own cap counts as if all sharers had one in proportion. */
    const double capped =
        on_host && bytes > 0 ? (double)ar_process_free_bytes() * wanted / bytes : INFINITY;
    return (budget){wanted, fmax(fmin((double)free, capped) + (double)idle, 1)};
}

static budget shared_budget(anyrank_context *ctx, ar_space space, double bytes) {
    int64_t totals[2] = {(int64_t)fmin(bytes / 1024, 1e15), ctx->device.pool.idle_bytes};
    AR_COLLECTIVE(&ctx->comm, AR_REDUCTION, sizeof totals,
                  ar_reduce_in(sharers_of(ctx, space), totals, 2, AR_WORDS, AR_PLUS));
    return budget_for(&ctx->device, space, bytes, 1024.0 * (double)totals[0], totals[1]);
}

/* If each rank finds room for all sharers to want as much as it does, one ballot settles it. A
 * lone rank that has enough waiting need not ask the system. */
static bool surely_fits(anyrank_context *ctx, ar_space space, double bytes) {
    if (ctx->comm.ranks == 1) return bytes <= (double)ctx->device.pool.idle_bytes;
    const budget b =
        budget_for(&ctx->device, space, bytes, bytes * ar_size_of(sharers_of(ctx, space)), 0);
    return ar_count(&ctx->comm, !(b.wanted <= b.free)) == 0;
}

bool ar_fits(anyrank_context *ctx, ar_space space, double bytes) {
    if (surely_fits(ctx, space, bytes)) return true;
    const budget b = shared_budget(ctx, space, bytes);
    return ar_largest(&ctx->comm, b.wanted / b.free) <= 1;
}

double ar_room(anyrank_context *ctx, ar_space space) {
    const budget b = shared_budget(ctx, space, UNCHECKED_BYTES);
    return b.free * UNCHECKED_BYTES / b.wanted;
}

bool ar_reserve(anyrank_context *ctx, ar_space space, double bytes, const char *what) {
    if (surely_fits(ctx, space, bytes)) return !ar_failed(&ctx->device);
    const budget b = shared_budget(ctx, space, bytes);
    const bool on_device = space == AR_BACKEND && ctx->device.backend->memory == ANYRANK_DEVICE;
    if (b.wanted > b.free) {
        /* What is resident already spreads over the added ranks too, so this errs high. */
        const double factor = ceil(b.wanted / b.free);
        ar_fail(&ctx->device,
                "%s will not fit: it needs %s on a %s with %s free; %.0f ranks on %.0f such %ss "
                "would do",
                what, ar_bytes_text(b.wanted).text, on_device ? "GPU" : "node",
                ar_bytes_text(b.free).text, factor * ctx->comm.ranks,
                factor * (on_device ? ctx->layout.gpus : ctx->layout.nodes),
                on_device ? "GPU" : "node");
    }
    return ar_agree(&ctx->comm);
}
