/* Floating regions: those that insulators cut off from every known value. One node of each is
 * pinned while it is solved, and then it is given zero mean. grid/region_kernels.h has the steps.
 */
#include "poisson/run.h"

#include "mpi/collective.h"

#include <float.h>
#include <math.h>

static const ar_region_kernels *kernels_of(const ar_poisson *p) {
    return AR_KERNELS(region, &p->ctx->device, p->type);
}

/* Gives the counter's value, and clears it. */
static int64_t take_count(ar_device *device, const ar_labelling *task) {
    int64_t count = 0;
    if (ar_failed(device)) return 0;
    ar_fetch(device, &count, task->counter, sizeof count);
    ar_fill(device, task->counter, 0, sizeof count);
    return count;
}

/* A fixed node at a face counts as that face's. So beside a mask no two faces are alike, and one
 * that holds no value stands for the mask. */
static void number_ties(const ar_poisson *p, int ties[AR_TIES]) {
    double values[AR_TIES] = {[AR_BY_MASK] = NAN, [AR_BY_SHIFT] = 0};
    for (int face = 0; face < AR_SIDES; face++)
        values[face] = ar_present(&p->face_arrays[face]) || p->materials.fixed_values
                           ? NAN
                           : p->faces[face].value;
    for (int tie = 0; tie < AR_TIES; tie++)
        for (ties[tie] = 0; ties[tie] < tie && values[ties[tie]] != values[tie];)
            ties[tie]++;
    for (int face = 0; face < AR_SIDES; face++)
        if (p->faces[face].kind != ANYRANK_FACE_FIXED && p->faces[face].kind != ANYRANK_FACE_ROBIN)
            ties[face] = AR_BY_MASK;
}

static void find_components(const ar_poisson *p, ar_labelling *task) {
    ar_device *device = &p->ctx->device;
    const ar_region_kernels *kernels = kernels_of(p);
    ar_components *c = &task->components;
    c->ids = ar_new_field(device, &p->a.subdomain, 1, sizeof *c->ids);
    c->first_id = (p->ctx->comm.rank + 1) * AR_MOST_ITEMS;
    kernels->seed_component(device, task);
    kernels->join_component(device, task);
    kernels->number_component(device, task);
    c->count = take_count(device, task);
    c->facts = ar_allocate(device, AR_BACKEND, c->count, sizeof *c->facts);
    if (c->facts) ar_fill(device, c->facts, 1, c->count * (int64_t)sizeof *c->facts);
    kernels->enter_component(device, task);
}

static int64_t list_links(const ar_poisson *p, ar_labelling task) {
    for (task.side = 0; task.side < AR_SIDES; task.side++) {
        ar_range *across = &task.box.along[task.side / 2];
        task.box = p->a.subdomain.own;
        if (!p->a.subdomain.cut[task.side / 2] || !ar_box_nodes(task.box)) continue;
        across->begin = task.side % 2 ? across->end - 1 : across->begin;
        across->end = across->begin + 1;
        kernels_of(p)->list_link(&p->ctx->device, &task);
    }
    return take_count(&p->ctx->device, &task);
}

static bool find_links(ar_poisson *p, ar_labelling task) {
    ar_comm *comm = &p->ctx->comm;
    ar_connectivity *c = &p->connectivity;
    ar_exchange ghosts = ar_plan_ghosts(p, (ar_halo){.depth = 1}, sizeof *task.components.ids);
    if (!ar_agree(comm)) return false;
    ar_exchange_run(comm, &ghosts, task.components.ids, task.components.ids);
    const int64_t count = list_links(p, task);
    task.links = ar_allocate(comm->device, AR_BACKEND, 2 * count, sizeof *task.links);
    int64_t(*ids)[2] = ar_allocate(comm->device, AR_HOST, count, sizeof *ids);
    c->links = ar_allocate(comm->device, AR_HOST, count, sizeof *c->links);
    list_links(p, task);
    if (!ar_agree(comm)) return false;
    ar_fetch(comm->device, ids, task.links, count * (int64_t)sizeof *ids);
    for (int64_t i = 0; i < count; i++)
        c->links[i] = (ar_link){{ar_min(ids[i][0], ids[i][1]), ar_max(ids[i][0], ids[i][1])},
                                ids[i][0] - task.components.first_id};
    c->link_count = ar_distinct_links(c->links, count);
    ar_free(comm->device, ids), ar_free(comm->device, task.links);
    return true;
}

/* Gives the host the words of each of the rank's components, combined over its region. */
static void *combine(const ar_poisson *p, const void *words, int width, ar_operation operation) {
    const ar_connectivity *c = &p->connectivity;
    int64_t *all = ar_allocate(&p->ctx->device, AR_HOST, c->components.count * width, sizeof *all);
    if (!ar_agree(&p->ctx->comm)) return NULL;
    ar_fetch(&p->ctx->device, all, words, c->components.count * width * (int64_t)sizeof *all);
    return ar_combine_components(&p->ctx->comm, c->links, c->link_count, all, c->components.count,
                                 width, operation)
               ? all
               : NULL;
}

bool ar_find_regions(ar_poisson *p, ar_exchange *mask_ghosts) {
    ar_comm *comm = &p->ctx->comm;
    ar_connectivity *c = &p->connectivity;
    if (p->cells > (double)AR_UNCARRIED_TERMS)
        return ar_refuse(comm->device, "a grid with insulators may have 2^36 nodes at most");
    ar_labelling task = {AR_OVER(p), .counter = ar_zeroed(comm->device, AR_BACKEND, 1, 8)};
    number_ties(p, task.ties);
    find_components(p, &task);
    c->components = task.components;
    if (comm->ranks > 1 && !find_links(p, task)) return false;
    const ar_region_facts *facts = combine(p, c->components.facts, sizeof *facts / 8, AR_LEAST);
    if (!facts) return false;
    int64_t crossing = 0;
    for (int64_t i = 0; i < c->components.count; i++)
        crossing += facts[i].least_tie < -facts[i].least_negated_tie;
    ar_copy(comm->device, c->components.facts, facts, c->components.count * (int64_t)sizeof *facts);
    ar_free(comm->device, facts);
    c->crossed = ar_count(comm, crossing) > 0;

    double floating;
    kernels_of(p)->pin_region(comm->device,
                              &(ar_labelling){AR_TALLIED(p), .components = c->components});
    if (!ar_read_tally(p, &floating, NULL)) return false;
    c->floating = (int64_t)floating;
    ar_exchange_run(comm, mask_ghosts, p->a.fixed, (void *)p->a.fixed);
    /* Between two faces nothing drives a floating region, so it stays at 0. */
    if (!c->floating || (ar_is_between_faces(&p->options) && !ar_present(p->options.initial)))
        ar_free(comm->device, c->components.ids), c->components.ids = NULL;
    p->steps->live_volume(comm->device, &(ar_field_step){AR_TALLIED(p)});
    return ar_read_tally(p, &c->live_cells, NULL);
}

typedef struct {
    double volume, sum, magnitude, rounding;
} region_total;

/* Gives the host, for each of the rank's components, its region's totals of volume x `field`, or
 * without one of b; NULL if all are 0. `peak` is the largest term. */
static bool total_regions(const ar_poisson_run *run, const void *field, region_total **totals,
                          double *peak) {
    const ar_poisson *p = run->p;
    ar_device *device = &p->ctx->device;
    const int64_t count = p->connectivity.components.count;
    *totals = NULL;
    if (!p->connectivity.components.ids) return true;
    ar_region_step task = {AR_TALLIED(p), .components = p->connectivity.components,
                           .source = run->source, .field = (void *)field};
    kernels_of(p)->total_region(device, &task);
    if (!ar_read_tally(p, NULL, peak)) return false;
    if (!(*peak >= DBL_MIN && isfinite(*peak))) return true;
    task.weight = ldexp(1, -ilogb(*peak) - 1);
    task.totals = ar_zeroed(device, AR_BACKEND, count * AR_REGION_WORDS, sizeof(int64_t));
    *totals = ar_allocate(device, AR_HOST, count, sizeof **totals);
    kernels_of(p)->total_region(device, &task);
    const int64_t(*limbs)[AR_REGION_TOTALS][2] = combine(p, task.totals, AR_REGION_WORDS, AR_PLUS);
    if (!limbs) return false;
    for (int64_t i = 0; i < count; i++) {
        double sums[AR_REGION_TOTALS];
        for (int which = 0; which < AR_REGION_TOTALS; which++)
            sums[which] = ldexp((double)limbs[i][which][0] +
                                    ldexp((double)limbs[i][which][1], -AR_REGION_BITS),
                                -AR_REGION_BITS);
        (*totals)[i] = (region_total){sums[0], sums[1] / task.weight, sums[2] / task.weight,
                                      8 * DBL_EPSILON * *peak * sums[0]};
    }
    return true;
}

/* Takes each region's sum, over its volume and `unit`, from the field. */
static bool subtract_means(const ar_poisson *p, const region_total *totals, double unit,
                           const void *field) {
    ar_device *device = &p->ctx->device;
    const ar_components *c = &p->connectivity.components;
    double *means = ar_allocate(device, AR_HOST, c->count, sizeof *means);
    for (int64_t i = 0; means && i < c->count; i++)
        means[i] = totals[i].sum / totals[i].volume / unit;
    kernels_of(p)->shift_region(
        device, &(ar_region_step){AR_OVER(p), .components = *c, .field = (void *)field,
                                  .means = ar_upload(device, means, c->count, sizeof *means)});
    return ar_agree(&p->ctx->comm);
}

/* Of several regions that do not balance, the message names the first. */
static bool require_balance(const ar_poisson *p, const region_total *totals) {
    ar_comm *comm = &p->ctx->comm;
    const ar_components *c = &p->connectivity.components;
    ar_region_facts *facts = ar_allocate(comm->device, AR_HOST, c->count, sizeof *facts);
    if (!ar_agree(comm)) return false;
    ar_fetch(comm->device, facts, c->facts, c->count * (int64_t)sizeof *facts);
    int64_t mine = INT64_MAX;
    double imbalance = 0;
    for (int64_t i = 0; i < c->count; i++)
        if (fabs(totals[i].sum) > ar_balance_slack(p) * totals[i].magnitude + totals[i].rounding &&
            facts[i].least_node < mine)
            mine = facts[i].least_node, imbalance = totals[i].sum;
    int64_t first = mine;
    if (ar_reduce(comm, &first, 1, AR_WORDS, AR_LEAST) && first == mine && first != INT64_MAX)
        ar_refuse(comm->device,
                  "insulators cut the region around %s (counting from 0) off from every fixed "
                  "value, so its source and inflow must total 0, but they come to %g; clear them "
                  "there, or remove each such region's mean with `remove_mean`",
                  ar_position_text(&p->layout.like, first).text, imbalance * p->conductance);
    return ar_agree(comm);
}

bool ar_balance_regions(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    region_total *totals;
    double peak;
    if (!total_regions(run, NULL, &totals, &peak)) return false;
    if (!totals) return true;
    if (!p->options.remove_mean) return require_balance(p, totals);
    run->source_rounding = ar_epsilon(p->type) * peak * p->connectivity.live_cells;
    return ar_fold_source(run, &run->given_source, false) &&
           subtract_means(p, totals, p->source_factor, run->given_source.values.own) &&
           ar_fold_source(run, &run->source, true);
}

bool ar_centre_regions(const ar_poisson_run *run) {
    region_total *totals;
    double peak;
    return total_regions(run, run->u, &totals, &peak) &&
           (!totals || subtract_means(run->p, totals, 1, run->u));
}
