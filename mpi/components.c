/* Runs of ranks merge in pairs, up a binomial tree. At each step the links between the two runs
 * close, and only components that still have a link go further. The results come back down. */
#include "mpi/components.h"

#include "mpi/agreement.h"
#include "mpi/all_to_all.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ar_comm *comm;
    int width;
    ar_operation operation;
} merging;

/* As it travels, a graph is its two counts, its links and its words. */
typedef struct {
    int64_t link_count, count;
    ar_link links[];
} graph;

static int64_t *words_of(const graph *g) {
    return (int64_t *)(g->links + g->link_count);
}

static int64_t bytes_of(const merging *m, int64_t link_count, int64_t count) {
    return (int64_t)(sizeof(graph) + link_count * sizeof(ar_link) + count * m->width * 8);
}

static graph *new_graph(const merging *m, int64_t link_count, int64_t count) {
    graph *g = ar_allocate(m->comm->device, AR_HOST, bytes_of(m, link_count, count), 1);
    if (g) g->link_count = link_count, g->count = count;
    return g;
}

static int compare_links(const void *a, const void *b) {
    return memcmp(a, b, sizeof((ar_link *)0)->key);
}

int64_t ar_distinct_links(ar_link *links, int64_t count) {
    int64_t distinct = 0;
    qsort(links, count, sizeof *links, compare_links);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || compare_links(links + i, links + distinct - 1)) links[distinct++] = links[i];
    return distinct;
}

static int64_t root_of(int64_t *parents, int64_t i) {
    while (parents[i] != i)
        i = parents[i] = parents[parents[i]];
    return i;
}

/* Closes the links that come in pairs, and gives each root its component's words. Returns the
 * number of links that stay. */
static int64_t close_links(const merging *m, graph *g, int64_t *parents) {
    int64_t *words = words_of(g), open = 0;
    for (int64_t i = 0; i < g->count; i++)
        parents[i] = i;
    qsort(g->links, g->link_count, sizeof *g->links, compare_links);
    for (const ar_link *link = g->links, *end = link + g->link_count; link < end; link++) {
        if (link + 1 == end || compare_links(link, link + 1)) {
            g->links[open++] = *link;
            continue;
        }
        const int64_t a = root_of(parents, link->component),
                      b = root_of(parents, link[1].component);
        int64_t *to = words + a * m->width, *from = words + b * m->width;
        for (int i = 0; a != b && i < m->width; i++)
            to[i] = m->operation == AR_PLUS ? to[i] + from[i] : ar_min(to[i], from[i]);
        parents[b] = a, link++;
    }
    for (int64_t i = 0; i < open; i++)
        g->links[i].component = root_of(parents, g->links[i].component);
    return open;
}

/* Sends to one rank, or with no bytes to none. Gives what has arrived, or NULL. */
static void *trade(ar_comm *comm, int peer, const void *list, int64_t count) {
    int64_t *bytes = ar_zeroed(comm->device, AR_HOST, comm->ranks, sizeof *bytes), arrived;
    if (bytes && count) bytes[peer] = count;
    void *theirs = ar_all_to_all(comm, list, bytes, &arrived);
    return arrived ? theirs : NULL;
}

static graph *unite(const merging *m, const graph *a, const graph *b) {
    graph *g = new_graph(m, a->link_count + b->link_count, a->count + b->count);
    if (!g) return NULL;
    memcpy(mempcpy(g->links, a->links, a->link_count * sizeof(ar_link)), b->links,
           b->link_count * sizeof(ar_link));
    memcpy(mempcpy(words_of(g), words_of(a), a->count * m->width * 8), words_of(b),
           b->count * m->width * 8);
    for (int64_t i = a->link_count; i < g->link_count; i++)
        g->links[i].component += a->count;
    return g;
}

/* The part of a graph that has links. `places` says where each component is in it, or -1. */
static graph *open_part(const merging *m, const ar_link *links, int64_t link_count,
                        const int64_t *words, int64_t count, int64_t *places) {
    graph *g = new_graph(m, link_count, ar_min(count, link_count));
    if (!g || !places) return NULL;
    memset(places, -1, count * sizeof *places);
    g->count = 0;
    for (int64_t i = 0; i < link_count; i++) {
        int64_t *place = places + links[i].component;
        if (*place < 0)
            memcpy(words_of(g) + (*place = g->count++) * m->width,
                   words + links[i].component * m->width, m->width * sizeof *words);
        g->links[i] = (ar_link){{links[i].key[0], links[i].key[1]}, *place};
    }
    return g;
}

/* A rank that has handed its graph on, or has failed, takes part with none. */
// NOLINTNEXTLINE(misc-no-recursion): once for each doubling of the ranks.
static void merge(const merging *m, int step, const ar_link *links, int64_t link_count,
                  int64_t *words, int64_t count) {
    static const graph none = {0};
    ar_comm *comm = m->comm;
    if (step >= comm->ranks) return;
    const int64_t size = m->width * (int64_t)sizeof *words;
    const bool hands_on = comm->rank & step;
    int64_t *places = ar_allocate(comm->device, AR_HOST, count, sizeof *places);
    const graph *own = open_part(m, links, link_count, words, count, places);
    const graph *theirs =
        trade(comm, comm->rank - step, own,
              hands_on && own && own->count ? bytes_of(m, link_count, own->count) : 0);
    graph *both = hands_on || !own ? NULL : unite(m, own, theirs ? theirs : &none);
    int64_t *parents = both ? ar_allocate(comm->device, AR_HOST, both->count, 8) : NULL;
    if (parents)
        merge(m, 2 * step, both->links, close_links(m, both, parents), words_of(both), both->count);
    else
        merge(m, 2 * step, NULL, 0, NULL, 0);

    int64_t *results = parents ? words_of(both) : NULL;
    for (int64_t i = 0; results && i < both->count; i++)
        memmove(results + i * m->width, results + root_of(parents, i) * m->width, size);
    int64_t *returned =
        trade(comm, comm->rank + step, results ? results + own->count * m->width : NULL,
              results ? (both->count - own->count) * size : 0);
    if (hands_on) results = returned;
    for (int64_t i = 0; own && results && i < count; i++)
        if (places[i] >= 0) memcpy(words + i * m->width, results + places[i] * m->width, size);
}

bool ar_combine_components(ar_comm *comm, const ar_link *links, int64_t link_count, int64_t *words,
                           int64_t count, int width, ar_operation operation) {
    const ar_scope scope = ar_scope_begin(comm->device);
    merge(&(merging){comm, width, operation}, 1, links, link_count, words, count);
    ar_scope_end(comm->device, scope);
    return ar_agree(comm);
}
