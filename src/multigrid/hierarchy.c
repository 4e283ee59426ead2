/* Multigrid's levels: which axis each one halves, who holds it, and its operator. */
#include "multigrid/multigrid.h"

#include "base/array.h"
#include "base/array_kernels.h"
#include "grid/node_kernels.h"
#include "mpi/collective.h"

#define AR_REAL_BITS 32
#include "multigrid/coarsening.h"

/* Below this size a level's messages cost more than every rank doing all of its work. */
enum { REPLICATED_NODES = 33 * 33 * 33 };
/* With fewer nodes a rank, the number of messages counts for more than their overlap with work. */
enum { RELAYED_NODES = 1 << 18 };
/* A narrower level would leave most of the fused kernels' tiles empty. */
enum { NARROWEST_FUSED = 32 };

typedef struct {
    ar_comm *comm;
    const ar_fine_grid *grid;
    ar_multigrid *m;
    double spacing[3];  /* of the newest level, on average */
    double *lengths[3]; /* of its edges */
    double *tables[3];  /* of its operator, if separable */
    int depth;          /* of the fields' ghosts */
} builder;

static float *new_field(const builder *b, const ar_level *level) {
    return ar_new_field(b->comm->device, &level->a.subdomain, b->depth, sizeof(float));
}

static ar_exchange plan_ghosts(const builder *b, const ar_level *level, ar_halo halo,
                               int64_t item_bytes) {
    const int64_t *n = level->a.subdomain.n;
    halo.relayed = n[0] * n[1] * n[2] / b->comm->ranks < RELAYED_NODES;
    return level->replicated ? (ar_exchange){0}
                             : ar_plan_halo(b->comm, &level->blocks, level->a.subdomain.storage,
                                            item_bytes, halo);
}

static ar_exchange plan_gather(const builder *b, const ar_level *level, int64_t item_bytes) {
    return ar_plan_gather(b->comm, &level->blocks, level->a.subdomain.storage, item_bytes);
}

/* Past the gather no rank needs another, so the agreement at the end of the set-up will do. */
static bool can_go_on(const builder *b, const ar_level *level) {
    return level->replicated && !level->gathers ? !ar_failed(b->comm->device) : ar_agree(b->comm);
}

/* After each rank has made its own nodes of these fields, gives it their ghosts. */
static bool share(const builder *b, const ar_level *level, float *const *fields, int count,
                  int64_t item_bytes) {
    ar_comm *comm = b->comm;
    const ar_scope scope = ar_scope_begin(comm->device);
    ar_exchange exchange =
        level->gathers ? plan_gather(b, level, item_bytes)
                       : plan_ghosts(b, level, (ar_halo){b->depth, .corners = true}, item_bytes);
    if (!can_go_on(b, level)) return false;
    for (int i = 0; i < count; i++)
        if (fields[i]) ar_exchange_run(comm, &exchange, fields[i], fields[i]);
    if (exchange.stage) ar_wait(comm->device);
    ar_scope_end(comm->device, scope);
    return true;
}

static void allocate_stored(const builder *b, ar_level *level) {
    level->a.form = AR_STORED;
    for (int axis = 0; axis < 3; axis++) {
        if (axis == 1 && b->grid->axes < 3) continue;
        level->a.face_coefficients[axis] = new_field(b, level);
        level->a.reaction[axis] = new_field(b, level);
    }
}

static bool share_stored(const builder *b, const ar_level *level) {
    float *const *edges = level->a.face_coefficients, *const *reaction = level->a.reaction;
    float *const fields[] = {edges[0], edges[1], edges[2], reaction[0], reaction[1], reaction[2]};
    return share(b, level, fields, AR_COUNT(fields), sizeof(float));
}

/* Once the next level is made, a stored one needs only the total of its reaction terms, or nothing.
 */
static void finish_level(const builder *b, ar_level *level) {
    ar_device *device = b->comm->device;
    ar_operator *a = &level->a;
    const int64_t ghosts = b->depth * a->subdomain.storage.plane * a->subdomain.cut[2];
    for (int axis = 0; axis < 3; axis++) {
        if (level->sweeps && axis > 0 && a->reaction[axis])
            AR_KERNELS(array, device, ANYRANK_F32)
                ->add(device, ar_field_items(&a->subdomain) + 2 * ghosts, a->reaction[0] - ghosts,
                      0, a->reaction[axis] - ghosts);
        if (!level->sweeps || axis > 0) ar_free(device, a->reaction[axis]);
        if (!level->sweeps) ar_free(device, a->face_coefficients[axis]);
    }
    for (int axis = 0; axis < 3 && level->sweeps && a->form == AR_SEPARABLE; axis++)
        a->tables[axis] =
            ar_upload_table(device, (ar_host_table){b->tables[axis], a->subdomain.n[axis]},
                            a->subdomain.n[axis], ANYRANK_F32);
}

/* The finest level is the operator itself, with edges to fixed nodes turned into reaction terms. */
static bool make_finest(builder *b) {
    const ar_fine_grid *g = b->grid;
    ar_device *device = b->comm->device;
    ar_level *level = &b->m->levels[b->m->count++];
    *level = (ar_level){.a = {.subdomain = g->a.subdomain}, .blocks = g->blocks};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t n = g->a.subdomain.n[axis];
        b->spacing[axis] = g->spacing[axis];
        b->lengths[axis] = ar_allocate(device, AR_HOST, n, sizeof(double));
        double *table = b->tables[axis] = ar_whole_table(device, g->tables[axis], n);
        if (!table || !b->lengths[axis]) {
            ar_agree(b->comm);
            return false;
        }
        for (int64_t i = 0; i < n; i++) {
            b->lengths[axis][i] = 1;
            if (axis == 2) table[AR_REACTION * n + i] += g->a.shift * table[AR_WIDTH * n + i];
            if (i + 1 == n || (table[AR_WIDTH * n + i] > 0 && table[AR_WIDTH * n + i + 1] > 0))
                continue;
            table[AR_REACTION * n + (i ? i : 1)] += table[AR_UPPER * n + i];
            table[AR_UPPER * n + i] = table[AR_LOWER * n + i + 1] = 0;
        }
    }
    if (g->a.form != AR_SEPARABLE) allocate_stored(b, level);
    if (!ar_agree(b->comm)) return false;
    if (g->a.form != AR_SEPARABLE) {
        ar_export task = {.a = g->a, .box = g->a.subdomain.own};
        memcpy(task.face_coefficients, level->a.face_coefficients, sizeof task.face_coefficients);
        memcpy(task.reaction, level->a.reaction, sizeof task.reaction);
        AR_KERNELS(node, device, g->type)->export_node(device, &task);
    }
    return g->a.form == AR_SEPARABLE || share_stored(b, level);
}

/* An odd number of edges leaves one whole. Taking the longest keeps the cells nearly equal. */
static int64_t choose_kept(const double *lengths, int64_t n, bool periodic) {
    const int64_t edges = n - !periodic;
    if (edges % 2 == 0 || n == 2) return INT64_MAX;
    int64_t kept = edges / 4 * 2;
    for (int64_t i = 0; i < edges; i += 2)
        if (lengths[i] > lengths[kept]) kept = i;
    return kept;
}

static void halve_lengths(double *lengths, const ar_transfer *t) {
    for (int64_t j = 0; j < t->coarse.n[t->axis]; j++) {
        const int64_t i = ar_fine_index(t->kept, j);
        lengths[j] = lengths[i] + (ar_has_gap(t, i, t->fine.n[t->axis]) ? lengths[i + 1] : 0);
    }
}

/* multigrid/coarsening.h's formulas, where all lines along the axis are alike. */
static void halve_table(builder *b, ar_transfer *t) {
    ar_device *device = b->comm->device;
    const int64_t n = t->fine.n[t->axis], m = t->coarse.n[t->axis];
    const double *fine = b->tables[t->axis];
    ar_interpolation *weights = ar_zeroed(device, AR_HOST, m, sizeof *weights);
    double *coarse = ar_zeroed(device, AR_HOST, AR_TABLE_ROWS * m, sizeof *coarse);
    if (!coarse) return;
    for (int64_t j = 0; j < m; j++) {
        const int64_t i = ar_fine_index(t->kept, j), next = j + 1 < m ? j + 1 : 0;
        const bool gap = ar_has_gap(t, i, n);
        if (gap)
            weights[j] = ar_interpolation_weights((float)fine[AR_UPPER * n + i],
                                                  (float)fine[AR_UPPER * n + i + 1],
                                                  (float)fine[AR_REACTION * n + i + 1]);
        coarse[AR_UPPER * m + j] = coarse[AR_LOWER * m + next] =
            m > 1 ? fine[AR_UPPER * n + i] * (gap ? weights[j].after : 1) : 0;
        for (int row = AR_WIDTH; row <= AR_REACTION; row++) {
            const double dropped = gap ? fine[row * n + i + 1] : 0;
            coarse[row * m + j] += fine[row * n + i] + weights[j].before * dropped;
            coarse[row * m + next] += weights[j].after * dropped;
        }
    }
    t->weights = ar_upload(device, weights, m, sizeof *weights);
    ar_free(device, weights);
    ar_free(device, fine);
    b->tables[t->axis] = coarse;
}

static bool halve_stored(const builder *b, ar_level *fine, ar_level *coarse) {
    ar_transfer *t = &fine->down;
    t->weights =
        ar_new_field(b->comm->device, &coarse->a.subdomain, b->depth, sizeof(ar_interpolation));
    allocate_stored(b, coarse);
    if (!ar_failed(b->comm->device)) b->m->transfer->find_weights(b->comm->device, t, &fine->a);
    if (!share(b, coarse, &t->weights, 1, sizeof(ar_interpolation))) return false;
    b->m->transfer->coarsen(b->comm->device, t, &fine->a, &coarse->a);
    return share_stored(b, coarse);
}

/* A coarse node belongs to the rank that holds the fine node under it. */
static bool place_coarse(const builder *b, ar_level *fine, ar_level *coarse) {
    ar_transfer *t = &fine->down;
    const int parts = fine->blocks.parts[t->axis];
    int64_t *cuts = ar_allocate(b->comm->device, AR_HOST, parts + 1, sizeof *cuts);
    if (!(fine->replicated || ar_agree(b->comm)) || !cuts) return false;
    for (int part = 0; part <= parts; part++)
        cuts[part] = ar_coarse_before(t->kept, fine->blocks.cuts[t->axis][part]);
    *coarse = (ar_level){.blocks = fine->blocks};
    coarse->blocks.cuts[t->axis] = cuts;

    ar_subdomain *sub = &coarse->a.subdomain;
    t->coarse = *sub = ar_subdomain_of(&coarse->blocks, b->comm->rank, b->grid->margin);
    const ar_box all = {{{0, sub->n[0]}, {0, sub->n[1]}, {0, sub->n[2]}}}, own = sub->own;
    coarse->replicated = b->comm->ranks > 1 && ar_box_nodes(all) <= REPLICATED_NODES;
    coarse->gathers = coarse->replicated && !fine->replicated;
    if (!coarse->replicated) return true;
    memset(sub->cut, 0, sizeof sub->cut);
    sub->own = all, sub->storage = ar_storage_of(all);
    t->coarse = *sub;
    if (coarse->gathers) t->coarse.own = own;
    return true;
}

static bool halve(builder *b, int axis) {
    ar_level *fine = &b->m->levels[b->m->count - 1], *coarse = &b->m->levels[b->m->count++];
    const ar_subdomain *subdomain = &fine->a.subdomain;
    ar_transfer *t = &fine->down;
    *t = (ar_transfer){
        .fine = *subdomain,
        .axis = axis,
        .kept = choose_kept(b->lengths[axis], subdomain->n[axis], subdomain->periodic[axis]),
        .separable = fine->a.form == AR_SEPARABLE};
    if (!place_coarse(b, fine, coarse)) return false;
    halve_lengths(b->lengths[axis], t);
    const double walls = !subdomain->periodic[axis];
    b->spacing[axis] *=
        ((double)subdomain->n[axis] - walls) / fmax((double)t->coarse.n[axis] - walls, 0.5);

    if (!t->separable && !halve_stored(b, fine, coarse)) return false;
    finish_level(b, fine);
    if (t->separable) halve_table(b, t);
    return true;
}

/* Jacobi sweeps with Chebyshev's weights, aimed at the part of the spectrum (at most 2) that the
 * next levels cannot see. Jumps in the coefficient weaken those levels, and get more sweeps. */
static void choose_smoother(const builder *b, ar_level *level, double lowest) {
    static const double two[] = {0.7071067811865476, -0.7071067811865476};
    static const double four[] = {0.9238795325112867, -0.9238795325112867, 0.3826834323650898,
                                  -0.3826834323650898};
    const bool jumps = b->grid->has_jumps;
    level->sweeps = jumps ? 4 : 2;
    if (jumps) lowest /= 3;
    for (int i = 0; i < level->sweeps; i++)
        level->weights[i] = (float)(2 / (2 + lowest + (2 - lowest) * (jumps ? four : two)[i]));
}

/* Point smoothing only helps along the strongly coupled axes, so only those are halved. */
static int choose_axes(const builder *b, ar_level *level) {
    double strengths[3], strongest = 0, total = 0;
    for (int axis = 0; axis < 3; axis++) {
        strengths[axis] =
            level->a.subdomain.n[axis] > 1 ? 1 / (b->spacing[axis] * b->spacing[axis]) : 0;
        strongest = fmax(strongest, strengths[axis]);
        total += strengths[axis];
    }
    int axes = 0;
    double weakest = strongest;
    for (int axis = 0; axis < 3; axis++) {
        if (!(2 * strengths[axis] > strongest)) continue;
        axes |= 1 << axis;
        weakest = fmin(weakest, strengths[axis]);
    }
    choose_smoother(b, level, axes ? weakest / total : 1);
    return axes;
}

static bool suits_fusing(const ar_fine_grid *g, const ar_subdomain *sub) {
    if (!g->may_fuse || sub->periodic[0] || sub->periodic[1] || sub->periodic[2]) return false;
    const bool wide = ar_min(sub->n[0], sub->n[2]) >= NARROWEST_FUSED;
    if (g->axes == 3) return wide && sub->n[1] >= NARROWEST_FUSED;
    return g->axes == 2 && (wide || sub->n[0] * sub->n[2] <= REPLICATED_NODES);
}

static ar_fusion choose_fusion(const builder *b, const ar_level *level) {
    if (b->depth == 1 || !level->sweeps || !suits_fusing(b->grid, &level->a.subdomain))
        return AR_UNFUSED;
    if (b->grid->axes == 2) return level[1].sweeps ? AR_UNFUSED : AR_FUSED_TRANSFERS;
    /* A level that is held whole has other planes than a share of it. */
    const bool same_planes = level->down.axis == 2 && !level[1].gathers;
    return same_planes ? AR_FUSED_SMOOTHING : AR_UNFUSED;
}

static void make_fields(const builder *b) {
    ar_level *finest = b->m->levels, *end = finest + b->m->count;
    const ar_halo deep = {b->depth, .corners = true};
    for (ar_level *level = finest; level < end; level = ar_next_level(level)) {
        if (level + 2 < end) level->fusion = choose_fusion(b, level);
        if (level->fusion == AR_FUSED_TRANSFERS) level[2].gathers |= level[1].gathers;
        if (level->gathers) level->gather = plan_gather(b, level, sizeof(float));
        if (level->sweeps)
            level->ghosts = plan_ghosts(b, level, (ar_halo){.depth = 1}, sizeof(float));
        if (level + 1 < end && level->fusion == AR_UNFUSED) {
            const ar_halo along = {1, .only_axes = 1 << level->down.axis};
            level->defect_ghosts = plan_ghosts(b, level, along, sizeof(float));
            level->correction_ghosts = plan_ghosts(b, level + 1, along, sizeof(float));
        }
        if (b->depth > 1) level->deep_ghosts = plan_ghosts(b, level, deep, sizeof(float));
        if (level->fusion != AR_UNFUSED)
            level->source_ghosts = plan_ghosts(b, level, deep, sizeof(float));
        level->b = new_field(b, level);
        if (level->sweeps) level->x = new_field(b, level), level->spare = new_field(b, level);
    }
}

/* Axis 2 goes first: its rows are contiguous, so it makes the cheapest pass over the most data. */
static void make_levels(builder *b) {
    ar_multigrid *m = b->m;
    if (!make_finest(b)) return;
    for (int axes; (axes = choose_axes(b, &m->levels[m->count - 1])) != 0;)
        for (int axis = 2; axis >= 0; axis--)
            if (axes >> axis & 1 && !halve(b, axis)) return;
    finish_level(b, &m->levels[m->count - 1]);
    make_fields(b);
}

/* It takes the axes to be halved in turn. Ghosts do not shrink with a block, so they can be most of
 * a thin one's levels. */
double ar_multigrid_bytes(const ar_subdomain *sub, int margin, bool nodal) {
    const int smoothing_fields = nodal ? 9 : 3, passing_fields = nodal ? 4 : 2;
    int64_t n[3], own[3];
    for (int axis = 0; axis < 3; axis++)
        n[axis] = sub->n[axis], own[axis] = ar_length(sub->own.along[axis]);
    double items = 0;
    for (int halved = 2; n[0] * n[1] * n[2] > 1; halved = (halved + 2) % 3) {
        if (n[halved] == 1) continue;
        const bool whole = items > 0 && n[0] * n[1] * n[2] <= REPLICATED_NODES;
        double nodes = halved == 2 ? smoothing_fields : passing_fields;
        for (int axis = 0; axis < 3; axis++)
            nodes *= (double)(whole ? n[axis] : own[axis]) +
                     (axis == 2 || (sub->cut[axis] && !whole) ? 2 * margin : 0);
        items += nodes;
        n[halved] = ar_ceil_div(n[halved], 2), own[halved] = ar_ceil_div(own[halved], 2);
    }
    return items * sizeof(float);
}

ar_multigrid *ar_build_multigrid(ar_comm *comm, const ar_fine_grid *g) {
    ar_multigrid *m = ar_zeroed(comm->device, AR_HOST, 1, sizeof *m);
    builder b = {comm, g, m, .depth = 1};
    if (!ar_agree(comm) || !m) return NULL;
    m->comm = comm;
    m->kernels = AR_KERNELS(grid, comm->device, ANYRANK_F32);
    m->transfer = AR_KERNELS(transfer, comm->device, ANYRANK_F32);
    if (suits_fusing(g, &g->a.subdomain))
        b.depth = ar_fused_depth(g->axes == 2, g->a.form != AR_SEPARABLE);
    make_levels(&b);
    return ar_agree(comm) ? m : NULL;
}
