/* Each cluster has a price, which is added to its squared distances. An iteration raises those of
 * the overfull clusters and lowers the others, towards 0. A point chooses among its nearest
 * centroids only. In the end full clusters keep the points that would lose most, and the others
 * choose again. All counts are integers, so the ranks change no bit. */
#include "kmeans/size_limit.h"

#include "mpi/collective.h"
#include "mpi/reduction.h"

#include <math.h>

/* A search costs several iterations, and later ones change few choices. Once prices and choices are
 * frozen each iteration lowers the total cost, so the run converges. */
enum { ROUNDS = 8, LAST_ROUNDS = 16, SEARCH_INTERVAL = 8, FROZEN_FROM = 48 };

static const ar_size_limit_kernels *kernels_of(const ar_kmeans *p) {
    return AR_KERNELS(size_limit, &p->ctx->device, p->type);
}

/* Sizes scatter about the aim, and evicting a point costs far more than pricing it out. */
static int64_t aim_of(const ar_kmeans *p) {
    const int64_t most = p->options->max_size;
    return most - ar_min((most - ar_ceil_div(p->rows, p->clusters)) / 2, most / 50);
}

ar_size_limit ar_new_size_limit(const ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const int64_t rows = p->points.rows, k = p->clusters;
    return (ar_size_limit){p, .pricing = {ar_new_neighbours(p, rows, ar_choices_of(p)),
                                          ar_allocate(device, AR_BACKEND, rows, sizeof(int32_t)),
                                          p->points.first_row, p->options->max_size,
                                          ar_zeroed(device, AR_BACKEND, k, sizeof(double)),
                                          .bins = ar_allocate(device, AR_BACKEND, k * AR_BINS, 8),
                                          ar_allocate(device, AR_BACKEND, rows, sizeof(int64_t)),
                                          ar_allocate(device, AR_BACKEND, k, sizeof(ar_cutoff)),
                                          ilogb((double)(p->rows - 1)) + 1, .aim = aim_of(p),
                                          ar_zeroed(device, AR_BACKEND, k, sizeof(double))}};
}

static bool search(ar_size_limit *l, const void *centroids) {
    const ar_kmeans *p = l->p;
    ar_pricing *t = &l->pricing;
    l->must_search = false;
    ar_find_neighbours(p, centroids, t->choices);
    const ar_sum margins = kernels_of(p)->add_margins(&p->ctx->device, &t->choices, p->points.rows);
    if (!ar_total(&p->ctx->comm, &margins, 1, &t->margin)) return false;
    t->margin = t->margin > 0 ? t->margin / (double)p->rows : 1;
    return true;
}

static void measure_choices(const ar_size_limit *l, const void *centroids) {
    const ar_kmeans *p = l->p;
    const ar_neighbours *all = &l->pricing.choices;
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        kernels_of(p)->measure_choices(
            &p->ctx->device, &chunk.points, centroids,
            &(ar_neighbours){all->labels + chunk.offset * all->width,
                             ar_part_for(&chunk, all->squares, all->width * ar_type_bytes(p->type)),
                             all->width});
}

/* Has a step put all ranks' points into the bins. */
static bool count(const ar_size_limit *l, void (*step)(ar_device *, const ar_pricing *, int64_t)) {
    const ar_kmeans *p = l->p;
    const int64_t words = (int64_t)p->clusters * AR_BINS;
    ar_fill(&p->ctx->device, l->pricing.bins, 0, words * (int64_t)sizeof(int64_t));
    step(&p->ctx->device, &l->pricing, p->points.rows);
    ar_add_buffer(&p->ctx->comm, AR_WORDS, l->pricing.bins, words);
    return ar_check_or_abort(p->ctx);
}

static bool price_and_choose(const ar_size_limit *l, int rounds) {
    const ar_kmeans *p = l->p;
    for (int round = 0; round < rounds; round++) {
        if (!count(l, kernels_of(p)->choose_cluster)) return false;
        kernels_of(p)->move_price(&p->ctx->device, &l->pricing, p->clusters);
    }
    ar_pricing uncounted = l->pricing;
    uncounted.bins = NULL;
    kernels_of(p)->choose_cluster(&p->ctx->device, &uncounted, p->points.rows);
    return true;
}

bool ar_label_by_prices(ar_size_limit *l, const void *centroids) {
    const int64_t i = l->iteration++;
    const bool frozen = i >= FROZEN_FROM;
    if (l->must_search || (!frozen && (i == 1 || i % SEARCH_INTERVAL == 0))) {
        if (!search(l, centroids)) return false;
    } else {
        measure_choices(l, centroids);
    }
    return price_and_choose(l, frozen ? 0 : ROUNDS);
}

/* Gives the number of overfull clusters. */
static bool find_cutoffs(ar_size_limit *l, int64_t *overfull) {
    const ar_kmeans *p = l->p;
    ar_pricing *t = &l->pricing;
    const int top = (AR_REGRET_BITS + t->row_bits - 1) / AR_BIN_BITS * AR_BIN_BITS;
    kernels_of(p)->stake_claim(&p->ctx->device, t, p->points.rows);
    for (t->shift = top, *overfull = 1; t->shift >= 0 && *overfull; t->shift -= AR_BIN_BITS) {
        t->is_first_digit = t->shift == top;
        if (!count(l, kernels_of(p)->count_claim)) return false;
        *overfull = kernels_of(p)->narrow_cutoff(&p->ctx->device, t, p->clusters);
    }
    return ar_check_or_abort(p->ctx);
}

/* Each round closes another cluster. */
bool ar_label_within_limit(ar_size_limit *l, const void *centroids) {
    const ar_kmeans *p = l->p;
    if (!search(l, centroids) || !price_and_choose(l, LAST_ROUNDS)) return false;
    for (int64_t overfull;;) {
        if (!find_cutoffs(l, &overfull)) return false;
        if (!overfull) return true;
        kernels_of(p)->evict(&p->ctx->device, &l->pricing, p->points.rows);
        ar_complete_labels(p, centroids, l->pricing.prices, l->pricing.labels);
        ar_heed_cancel(&p->ctx->device);
        if (!ar_agree_now(&p->ctx->comm)) return false;
    }
}
