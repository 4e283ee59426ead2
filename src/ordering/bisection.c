/* Recursive bisection of a small graph. A part is cut across the line between two nodes that lie
 * far apart, where the weights on both sides are equal. */
#include "ordering/ordering.h"

#include <stdlib.h>

/* Distances are whole numbers, so their level sets are ragged until they have been averaged. */
enum { SWEEPS = 4, SMALLEST_CUT = 4 };

typedef struct {
    double key;
    int node;
} keyed;

typedef struct {
    int *starts, *ends, *neighbours; /* edges that leave a node's part are dropped from its list */
    double *weights, *keys;
    int *distances, *queue;
} graph;

static void link_nodes(graph *g, int64_t nodes, const ar_entry *entries, int64_t count) {
    for (int filling = 0; filling < 2; filling++) {
        for (const ar_entry *e = entries; e < entries + count; e++) {
            if (!filling) g->weights[e->row] += e->value;
            if (e->row == e->column || e->value == 0) continue;
            if (filling) g->neighbours[g->ends[e->row]] = (int)e->column;
            if (filling) g->neighbours[g->ends[e->column]] = (int)e->row;
            g->ends[e->row]++, g->ends[e->column]++;
        }
        for (int i = 0, total = 0; !filling && i < nodes; i++)
            g->starts[i] = total, total += g->ends[i], g->ends[i] = g->starts[i];
    }
}

/* A breadth-first search. The queue then lists the `found` nodes by distance; gives the last. */
static int search(const graph *g, int from, int *found) {
    for (int i = 0; i < *found; i++)
        g->distances[g->queue[i]] = -1;
    g->distances[g->queue[0] = from] = 0, *found = 1;
    for (int i = 0; i < *found; i++)
        for (int node = g->queue[i], edge = g->starts[node]; edge < g->ends[node]; edge++)
            if (g->distances[g->neighbours[edge]] < 0)
                g->distances[g->queue[(*found)++] = g->neighbours[edge]] = g->distances[node] + 1;
    return g->queue[*found - 1];
}

/* Sets the keys of a connected component, from `lowest` up to twice its size, which it gives. */
static int measure_component(const graph *g, int node, double lowest) {
    int found = 0;
    const int far = search(g, search(g, node, &found), &found);
    for (int i = 0; i < found; i++)
        g->keys[g->queue[i]] = lowest + found + g->distances[g->queue[i]];
    search(g, far, &found);
    for (int i = 0; i < found; i++)
        g->keys[g->queue[i]] -= g->distances[g->queue[i]];
    for (int i = 0; i < SWEEPS * found; i++) {
        const int at = g->queue[i % found];
        for (int edge = g->starts[at]; edge < g->ends[at]; edge++)
            g->keys[at] += g->keys[g->neighbours[edge]];
        g->keys[at] /= 1 + g->ends[at] - g->starts[at];
    }
    return found;
}

static int by_key(const void *first, const void *second) {
    const keyed *a = first, *b = second;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->node - b->node;
}

static void drop_crossing_edges(const graph *g, const keyed *part, int count, int half) {
    int *sides = g->distances;
    for (int i = 0; i < count; i++)
        sides[part[i].node] = i < half;
    for (const keyed *k = part; k < part + count; k++) {
        int kept = g->starts[k->node];
        for (int edge = kept; edge < g->ends[k->node]; edge++)
            if (sides[g->neighbours[edge]] == sides[k->node])
                g->neighbours[kept++] = g->neighbours[edge];
        g->ends[k->node] = kept;
    }
}

/* Sorts the part, and gives the length of its first half. */
static int bisect(const graph *g, keyed *part, int count) {
    double lowest = 0, excess = 0;
    for (int i = 0; i < count; i++)
        g->distances[part[i].node] = -1;
    for (keyed *k = part; k < part + count; k++) {
        if (g->distances[k->node] < 0) lowest += 2 * measure_component(g, k->node, lowest);
        k->key = g->keys[k->node], excess += g->weights[k->node];
    }
    qsort(part, count, sizeof *part, by_key);
    int half = 0;
    while (half < count / 4 + 1 ||
           (half < count - count / 4 - 1 && excess > g->weights[part[half].node]))
        excess -= 2 * g->weights[part[half++].node];
    drop_crossing_edges(g, part, count, half);
    return half;
}

int64_t *ar_order_by_bisection(ar_device *device, int64_t nodes, const ar_entry *entries,
                               int64_t count) {
    int *words = ar_zeroed(device, AR_HOST, 5 * nodes + 2 * count + 1, sizeof *words);
    double *reals = ar_zeroed(device, AR_HOST, 2 * nodes, sizeof *reals);
    keyed *list = ar_allocate(device, AR_HOST, nodes, sizeof *list);
    int64_t *order = ar_allocate(device, AR_HOST, nodes, sizeof *order);
    if (!order) return NULL;
    int *lengths = words + 4 * nodes; /* of the part that starts at each place */
    graph g = {words,         words + nodes,     lengths + nodes + 1, reals,
               reals + nodes, words + 2 * nodes, words + 3 * nodes};
    link_nodes(&g, nodes, entries, count);
    for (int i = 0; i < nodes; i++)
        list[i].node = i;
    lengths[0] = (int)nodes;
    for (int at = 0; at < nodes; at += lengths[at])
        while (lengths[at] >= SMALLEST_CUT) {
            const int half = bisect(&g, list + at, lengths[at]);
            lengths[at + half] = lengths[at] - half, lengths[at] = half;
        }
    for (int i = 0; i < nodes; i++)
        order[i] = list[i].node;
    return order;
}
