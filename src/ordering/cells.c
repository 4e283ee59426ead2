/* A multilevel ordering. Seeds grow into the graph's Voronoi cells, which become the nodes of the
 * next graph, until one is small enough to be bisected on the host. Then each level lists its nodes
 * cell by cell, in the order of the level above.
 *
 * Cells of dozens of nodes need far fewer rounds than pairs would. That counts, since in the
 * caller's order each round is a message to every rank. */
#include "ordering/ordering.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

enum {
    LARGEST_BISECTED = 1 << 12,
    LARGEST_CELL = 64,
    DISTANT = 16, /* an entry is, if it lies further from the diagonal than the order over this */
    MOST_ROUNDS = 256,
    MOST_LEVELS = 8
};

typedef struct {
    ar_sparse graph;
    ar_sparse members; /* a row for each cell, which lists its nodes */
} level;

static int64_t cell_size_for(int64_t nodes) {
    return ar_min(ar_ceil_div(nodes, LARGEST_BISECTED), LARGEST_CELL);
}

/* A cell of a mesh has many more edges within it than the tree that it grew along, or nearly all
 * that its nodes have. In a graph that has no small cuts it is little more than that tree. */
static bool is_like_a_mesh(const ar_sparse *g, const ar_cells *c, bool *like) {
    int64_t counts[] = {AR_KERNELS_OF(ordering, g)->count_inner(g->comm->device, c, g->csr.rows),
                        g->csr.entries};
    if (!ar_add_words(g->comm, counts, AR_COUNT(counts))) return false;
    *like = 2 * counts[0] >= 5 * c->nodes || 3 * counts[0] >= 2 * (counts[1] - c->nodes);
    return true;
}

static bool grow_cells(ar_sparse *g, ar_cells *c) {
    ar_comm *comm = g->comm;
    const ar_ordering_kernels *kernels = AR_KERNELS_OF(ordering, g);
    ar_ask_for_ghosts(g);
    *c = (ar_cells){g->csr, ar_global_rows(g), cell_size_for(ar_global_rows(g)),
                    .cells = ar_new_ghosted(g, NULL, sizeof *c->cells),
                    .next_cells = ar_new_ghosted(g, NULL, sizeof *c->cells)};
    ar_ghost_exchange exchange = ar_new_ghost_exchange(g, sizeof *c->cells);
    if (!ar_agree(comm)) return false;
    kernels->seed_cell(comm->device, c, g->csr.rows);
    for (int round = 1;; round++) {
        ar_fill_ghosts(g, &exchange, c->cells);
        int64_t joined = kernels->join_cell(comm->device, c, g->csr.rows), *before = c->cells;
        if (!ar_add_words(comm, &joined, 1)) return false;
        if (!joined || round == MOST_ROUNDS) break;
        c->cells = c->next_cells, c->next_cells = before;
    }
    ar_free(comm->device, c->next_cells), ar_free(comm->device, exchange.buffer);
    return true;
}

/* The next graph is the Galerkin product with the matrix that gives each node its cell. */
static bool contract(level *fine, ar_cells *c, ar_sparse *coarse) {
    ar_sparse *g = &fine->graph;
    ar_device *device = g->comm->device;
    const int64_t *cell_partition = ar_even_partition(g->comm, ar_ceil_div(c->nodes, c->cell_size));
    c->reached = ar_allocate(device, AR_BACKEND, g->csr.rows, ar_type_bytes(g->type));
    if (!ar_agree(g->comm)) return false;
    AR_KERNELS_OF(ordering, g)->settle_cell(device, c, g->csr.rows);
    ar_sparse cells = ar_selection(g, g->row_partition, cell_partition, c->cells);
    ar_free(device, c->cells), ar_free(device, cells.csr.values);
    cells.csr.values = c->reached;
    fine->members = ar_transpose(&cells);
    ar_sparse edges = ar_product_of(g, &cells, false);
    ar_free_csr(device, &cells.csr), ar_free(device, g->csr.values);
    *coarse = ar_product_of(&fine->members, &edges, true);
    ar_free_csr(device, &edges.csr);
    return true;
}

/* Gives a list of a graph's nodes, of which the ranks hold runs of any length, the graph's split.
 */
static bool spread(const ar_sparse *g, int64_t **list, int64_t count) {
    ar_comm *comm = g->comm;
    int64_t *held = ar_allocate(comm->device, AR_HOST, comm->ranks + 1, sizeof *held);
    anyrank_array array = {
        .type = ANYRANK_I64, .memory = comm->device->backend->memory, .axes = 1, .data = *list};
    if (!ar_agree_now(comm)) return false;
    ar_gather_partition(comm, count, held);
    if (!ar_move_rows(comm, &array, held, g->row_partition)) return false;
    ar_free(comm->device, *list);
    *list = array.data;
    return true;
}

static bool order_smallest(const ar_sparse *g, int64_t **order) {
    ar_comm *comm = g->comm;
    int64_t count, nodes = comm->rank ? 0 : ar_global_rows(g);
    const ar_entry *edges =
        ar_move_entries(g, ar_partition_among(comm, ar_global_rows(g), 1), &count);
    *order = ar_upload(comm->device, ar_order_by_bisection(comm->device, nodes, edges, count),
                       nodes, sizeof **order);
    return spread(g, order, nodes);
}

/* From the order of a level's cells to that of its nodes. */
static bool list_members(level *l, int64_t **order) {
    const int64_t *cell_partition = l->members.row_partition;
    ar_sparse cells = ar_selection(&l->graph, cell_partition, cell_partition, *order);
    const ar_sparse listed = ar_product_of(&cells, &l->members, true);
    *order = ar_global_columns(&listed);
    return spread(&l->graph, order, listed.csr.entries);
}

/* Leaves `order` as it is unless the graph is like a mesh. */
static bool order_nodes(const ar_sparse *a, int64_t **order) {
    ar_device *device = a->comm->device;
    level levels[MOST_LEVELS] = {{.graph = *a}}, *l = levels;
    l->graph.csr.values = ar_allocate(device, AR_BACKEND, a->csr.entries, ar_type_bytes(a->type));
    AR_KERNELS_OF(ordering, a)->set_to_one(device, &l->graph.csr, a->csr.entries);
    for (bool promising = true; ar_global_rows(&l->graph) > LARGEST_BISECTED; l++) {
        ar_cells c;
        if (!grow_cells(&l->graph, &c) || (l == levels && !is_like_a_mesh(a, &c, &promising)))
            return false;
        if (!promising) return true;
        if (!contract(l, &c, &l[1].graph)) return false;
    }
    if (!order_smallest(&l->graph, order)) return false;
    while (l-- > levels)
        if (!list_members(l, order)) return false;
    return true;
}

bool ar_find_ordering(ar_sparse *a, int64_t bandwidth, ar_permutation *p) {
    ar_device *device = a->comm->device;
    const ar_band all = {a->csr, ar_global_rows(a) / DISTANT};
    if (a->is_full || ar_global_rows(a) < AR_FEWEST_RENUMBERED || bandwidth <= all.distance)
        return true;
    int64_t counts[] = {AR_KERNELS_OF(ordering, a)->count_distant(device, &all, a->csr.rows),
                        a->csr.entries};
    if (!ar_add_words(a->comm, counts, AR_COUNT(counts))) return false;
    if (3 * counts[0] < counts[1]) return true;
    ar_ask_for_ghosts(a);
    const ar_scope scope = ar_scope_begin(device);
    if (!order_nodes(a, &p->origins)) return false;
    ar_keep(device, p->origins, p);
    ar_scope_end(device, scope);
    ar_disown(device, p);
    return true;
}
