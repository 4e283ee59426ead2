#include "fft/pencils.h"

#include "fft/kernels.h"

#include <math.h>
#include <string.h>

/* A transposition costs about as much as a busiest rank with this much more to do. */
static const double TOLERATED_IMBALANCE = 1.25;

/* How many transpositions it costs to cut each axis. The last stage follows the transform of axis
 * 1, and the caller's split comes before that of axis 0. */
static const double COSTS_OF_LINES[3][3] = {{INFINITY, 1, 0}, {1, INFINITY, 0}, {1, 1, INFINITY}};
static const double COSTS_OF_SEGMENTS[3] = {1, 2, 0}, COSTS_OF_CALLER[3] = {2, 1, 0};

/* A box whose last axis can be cut only into whole units. */
typedef struct {
    int64_t n[3], units, unit;
} shape;

static shape shape_of(const ar_blocks *blocks) {
    shape s = {.unit = 1};
    for (int axis = 0; axis < 3 && blocks->cuts[axis]; axis++)
        s.n[axis] = blocks->cuts[axis][blocks->parts[axis]];
    s.units = s.n[2];
    return s;
}

static double largest_share(shape s, const int parts[3]) {
    return (double)ar_ceil_div(s.n[0], parts[0]) * (double)ar_ceil_div(s.n[1], parts[1]) *
           (double)ar_min(ar_ceil_div(s.units, parts[2]) * s.unit, s.n[2]);
}

static double largest_block(const ar_blocks *blocks) {
    double nodes = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t longest = 0;
        for (int part = 0; part < blocks->parts[axis]; part++)
            longest = ar_max(longest, blocks->cuts[axis][part + 1] - blocks->cuts[axis][part]);
        nodes *= (double)longest;
    }
    return nodes;
}

/* Returns the largest share. Between equals, it cuts the later axes. */
static double choose_parts(shape s, const double costs[3], int ranks, int parts[3]) {
    double least = INFINITY;
    for (int x = 1; x <= ranks; x++)
        for (int y = 1; ranks % x == 0 && y <= ranks / x; y++) {
            const int trial[3] = {x, y, ranks / x / y};
            double cost = ranks / x % y ? INFINITY : largest_share(s, trial);
            for (int axis = 0; axis < 3; axis++)
                if (trial[axis] > 1) cost *= pow(TOLERATED_IMBALANCE, costs[axis]);
            if (cost < least) least = cost, memcpy(parts, trial, sizeof trial);
        }
    return largest_share(s, parts);
}

static ar_blocks cut(ar_device *device, shape s, const int parts[3]) {
    return ar_cut_blocks(device, s.n, parts, s.units, s.unit);
}

static bool are_equal(const ar_blocks *a, const ar_blocks *b) {
    bool equal = memcmp(a->parts, b->parts, sizeof a->parts) == 0;
    for (int axis = 0; equal && axis < 3; axis++)
        equal = a->cuts[axis] && b->cuts[axis] &&
                memcmp(a->cuts[axis], b->cuts[axis], (a->parts[axis] + 1) * sizeof(int64_t)) == 0;
    return equal;
}

/* Takes the split before or the one after, if it has whole lines and is even enough. `before` is
 * NULL if it cannot serve. */
static ar_blocks split_for_lines(ar_comm *comm, int axis, const ar_blocks *before,
                                 const ar_blocks *after) {
    int parts[3] = {1, 1, 1};
    const double tolerated =
        TOLERATED_IMBALANCE *
        choose_parts(shape_of(after), COSTS_OF_LINES[axis], comm->ranks, parts);
    const ar_blocks *const neighbours[] = {before, after};
    for (int i = 0; i < AR_COUNT(neighbours); i++)
        if (neighbours[i] && neighbours[i]->parts[axis] == 1 &&
            largest_block(neighbours[i]) <= tolerated)
            return *neighbours[i];
    return cut(comm->device, shape_of(after), parts);
}

/* While the cuts of axis 0 stay, the ends travel only among the ranks that lie above each other. */
static ar_blocks split_for_chains(ar_comm *comm, shape ends, const int held[3]) {
    const int nearby[3] = {held[0], held[1] * held[2], 1};
    int best[3] = {1, 1, 1};
    const double tolerated =
        TOLERATED_IMBALANCE * choose_parts(ends, COSTS_OF_LINES[2], comm->ranks, best);
    return cut(comm->device, ends, largest_share(ends, nearby) <= tolerated ? nearby : best);
}

ar_pencils ar_choose_pencils(ar_comm *comm, const ar_blocks *given, int64_t segments) {
    ar_pencils p = {0};
    shape s = shape_of(given);
    int parts[3] = {1, 1, 1};
    s.units = segments, s.unit = AR_SEGMENT_EDGES;
    choose_parts(s, COSTS_OF_SEGMENTS, comm->ranks, parts);
    const ar_blocks last = cut(comm->device, s, parts);
    s.n[2] = 2 * segments, s.unit = 2;
    p.ends = cut(comm->device, s, parts);
    p.chains = parts[2] > 1 ? split_for_chains(comm, s, parts) : p.ends;

    /* The caller's blocks have margins for ghosts, unless they are slabs. */
    const ar_blocks *held = given->parts[2] == comm->ranks ? given : NULL;
    for (int i = 0; i < AR_BOX_STAGES && !ar_failed(comm->device); i++) {
        const bool idle = i != AR_SEGMENT_STAGE && s.n[i] == 1;
        p.stages[i] = i == AR_SEGMENT_STAGE ? last
                      : idle                ? *(held ? held : given)
                                            : split_for_lines(comm, i, held, &last);
        if (idle || ar_failed(comm->device)) continue;
        p.moves[i] = !held || !are_equal(held, &p.stages[i]);
        held = &p.stages[i];
    }
    return p;
}

void ar_parts_for_pencils(const ar_blocks *slabs, int parts[3]) {
    const int ranks = slabs->parts[2];
    const shape s = shape_of(slabs);
    const double tolerated = TOLERATED_IMBALANCE * choose_parts(s, COSTS_OF_CALLER, ranks, parts);
    if (largest_block(slabs) <= tolerated) memcpy(parts, slabs->parts, sizeof slabs->parts);
}
