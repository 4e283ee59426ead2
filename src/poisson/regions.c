/* Floating regions: those that insulators cut off from every known value. One node of each is
 * pinned while it is solved, and then it is given zero mean. grid/region_steps.h has the steps.
 */
#include "poisson/run.h"

#include "mpi/collective.h"
#include "sparse/matrix.h"

#include <float.h>
#include <math.h>

/* `sum` may be NULL. */
static bool count(const ar_poisson *p, void (*step)(ar_device *, const ar_labelling *),
                  double *sum) {
    step(&p->ctx->device, &(ar_labelling){AR_TALLIED(p), .regions = p->connectivity.regions,
                                          .mask = (uint8_t *)p->a.fixed});
    return ar_read_tally(p, sum, NULL);
}

/* A label crosses one rank's boundary in each round. */
static bool label_regions(ar_poisson *p) {
    ar_comm *comm = &p->ctx->comm;
    ar_regions *r = &p->connectivity.regions;
    r->labels = ar_new_field(comm->device, &p->a.subdomain, 1, sizeof *r->labels);
    const ar_scope scope = ar_scope_begin(comm->device);
    r->parents = ar_new_field(comm->device, &p->a.subdomain, 0, sizeof *r->parents);
    ar_exchange ghosts = ar_plan_ghosts(p, (ar_halo){.depth = 1}, sizeof *r->labels);
    double changed = 1;
    if (!count(p, p->steps->seed_region, NULL) || !count(p, p->steps->join_region, NULL))
        return false;
    for (int round = 0; round == 0 || (comm->ranks > 1 && (round == 1 || changed > 0)); round++) {
        ar_exchange_run(comm, &ghosts, r->labels, r->labels);
        if (!count(p, p->steps->spread_label, &changed) || !count(p, p->steps->settle_label, NULL))
            return false;
    }
    ar_scope_end(comm->device, scope);
    return true;
}

static bool pin_regions(ar_poisson *p, ar_exchange *mask_ghosts) {
    ar_device *device = &p->ctx->device;
    ar_regions *r = &p->connectivity.regions;
    const int64_t *n = p->a.subdomain.n;
    double found;
    if (!count(p, p->steps->pin_region, &found)) return false;
    r->floating = ar_allocate(device, AR_BACKEND, (int64_t)found, sizeof *r->floating);
    r->listed = ar_zeroed(device, AR_BACKEND, 1, sizeof *r->listed);
    if (!count(p, p->steps->pin_region, &found)) return false;
    ar_exchange_run(&p->ctx->comm, mask_ghosts, p->a.fixed, (void *)p->a.fixed);
    ar_fetch(device, &r->count, r->listed, sizeof r->count);
    return ar_unite_indices(&p->ctx->comm, &r->floating, &r->count, n[0] * n[1] * n[2]);
}

bool ar_find_regions(ar_poisson *p, ar_exchange *mask_ghosts) {
    double crossing;
    if (p->cells > (double)AR_UNCARRIED_TERMS)
        return ar_refuse(&p->ctx->device, "a grid with insulators may have 2^36 nodes at most");
    p->connectivity.regions = (ar_regions){0};
    if (!label_regions(p) || !pin_regions(p, mask_ghosts) ||
        !count(p, p->steps->number_region, &crossing))
        return false;
    p->connectivity.crossed = crossing > 0;
    if (p->connectivity.regions.count == 0)
        ar_free(&p->ctx->device, p->connectivity.regions.labels);
    p->steps->live_volume(&p->ctx->device, &(ar_field_step){AR_TALLIED(p)});
    return ar_read_tally(p, &p->connectivity.live_cells, NULL);
}

typedef struct {
    double volume, sum, magnitude, rounding;
} region_total;

/* Gives the host each region's totals of volume x `field`, or without one of b; NULL if all are 0.
 */
static bool total_regions(const ar_poisson_run *run, const void *field, region_total **totals) {
    const ar_poisson *p = run->p;
    ar_device *device = &p->ctx->device;
    const int64_t regions = p->connectivity.regions.count, words = regions * AR_REGION_WORDS;
    *totals = NULL;
    if (!regions) return true;
    ar_region_step task = {AR_TALLIED(p), .labels = p->connectivity.regions.labels,
                           .source = run->source, .field = (void *)field};
    p->steps->total_region(device, &task);
    double peak;
    if (!ar_read_tally(p, NULL, &peak)) return false;
    if (!(peak >= DBL_MIN && isfinite(peak))) return true;
    task.weight = ldexp(1, -ilogb(peak) - 1);
    task.totals = ar_zeroed(device, AR_BACKEND, words, sizeof(int64_t));
    int64_t(*limbs)[AR_REGION_TOTALS][2] = ar_allocate(device, AR_HOST, regions, sizeof *limbs);
    *totals = ar_allocate(device, AR_HOST, regions, sizeof **totals);
    p->steps->total_region(device, &task);
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_fetch(device, limbs, task.totals, regions * (int64_t)sizeof *limbs);
    ar_add_words(&p->ctx->comm, (int64_t *)limbs, words);
    for (int64_t i = 0; i < regions; i++) {
        double sums[AR_REGION_TOTALS];
        for (int which = 0; which < AR_REGION_TOTALS; which++)
            sums[which] = ldexp((double)limbs[i][which][0] +
                                    ldexp((double)limbs[i][which][1], -AR_REGION_BITS),
                                -AR_REGION_BITS);
        (*totals)[i] = (region_total){sums[0], sums[1] / task.weight, sums[2] / task.weight,
                                      8 * DBL_EPSILON * peak * sums[0]};
    }
    return true;
}

/* Takes each region's sum, over its volume and `unit`, from the field. */
static bool subtract_means(const ar_poisson *p, const region_total *totals, double unit,
                           const void *field) {
    ar_device *device = &p->ctx->device;
    double *means = ar_allocate(device, AR_HOST, p->connectivity.regions.count, sizeof *means);
    for (int64_t i = 0; means && i < p->connectivity.regions.count; i++)
        means[i] = totals[i].sum / totals[i].volume / unit;
    p->steps->shift_region(
        device,
        &(ar_region_step){
            AR_OVER(p), .labels = p->connectivity.regions.labels, .field = (void *)field,
            .means = ar_upload(device, means, p->connectivity.regions.count, sizeof *means)});
    return ar_agree(&p->ctx->comm);
}

static bool refuse_imbalance(const ar_poisson *p, int64_t region, double imbalance) {
    int64_t node = 0;
    ar_fetch(&p->ctx->device, &node, p->connectivity.regions.floating + region, sizeof node);
    return ar_refuse(&p->ctx->device,
                     "insulators cut the region around %s (counting from 0) off from every fixed "
                     "value, so its source and inflow "
                     "must total 0, but they come to %g; clear them there, or remove each such "
                     "region's mean with `remove_mean`",
                     ar_position_text(&p->layout.like, node).text, imbalance * p->conductance);
}

bool ar_balance_regions(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    region_total *totals;
    if (!total_regions(run, NULL, &totals)) return false;
    if (!totals) return true;
    for (int64_t i = 0; i < p->connectivity.regions.count && !p->options.remove_mean; i++)
        if (fabs(totals[i].sum) > ar_balance_slack(p) * totals[i].magnitude + totals[i].rounding)
            return refuse_imbalance(p, i, totals[i].sum);
    if (!p->options.remove_mean) return true;
    return ar_fold_source(run, &run->given_source, false) &&
           subtract_means(p, totals, p->source_factor, run->given_source.values.own) &&
           ar_fold_source(run, &run->source, true);
}

bool ar_centre_regions(const ar_poisson_run *run) {
    region_total *totals;
    return total_regions(run, run->u, &totals) &&
           (!totals || subtract_means(run->p, totals, 1, run->u));
}
