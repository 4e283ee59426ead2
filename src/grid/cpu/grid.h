/* Walking a box of nodes in runs along axis 0. Setting up a run costs as much as several nodes, so
 * where rows are very short, as in 1-D, a run goes on through many. */
#ifndef AR_GRID_CPU_GRID_H
#define AR_GRID_CPU_GRID_H

#include "base/cpu/loops.h"
#include "grid/stencil.h"

enum { RUN = 1024, SHORT_ROW = 8 };

typedef struct {
    int64_t i, j, plane;
    int count;
    bool spans_rows;
} row_run;

/* The calling thread's runs of a box. */
typedef struct {
    const ar_range *box;
    int64_t runs_in_a_row; /* 0 if they span rows; `left` then counts nodes */
    ar_range left;
    row_run run;
} run_walk;

static inline run_walk begin_walk(const ar_box *box) {
    const int64_t in_a_row = ar_ceil_div(ar_length(box->along[0]), RUN);
    return (run_walk){box->along,
                      in_a_row,
                      thread_share(in_a_row * ar_length(box->along[1]) * ar_length(box->along[2])),
                      {0}};
}

/* For a loop that can take runs that span rows. Their nodes lie together, here and in the grid. */
static inline run_walk begin_spanning_walk(const ar_subdomain *sub, const ar_box *box) {
    const int64_t row = sub->n[0], plane = row * sub->n[1];
    const bool spans = row < SHORT_ROW && sub->storage.row == row && sub->storage.plane == plane &&
                       ar_length(box->along[0]) * ar_length(box->along[1]) == plane;
    return spans ? (run_walk){box->along, 0, thread_share(ar_box_nodes(*box)), {0}}
                 : begin_walk(box);
}

/* The site of a run's node. `at` starts as the run, and follows `node`, which must not fall. */
AR_INLINE ar_site site_in(const ar_subdomain *sub, row_run *at, int64_t node) {
    if (at->spans_rows && at->i + node == sub->n[0]) {
        at->i -= sub->n[0];
        if (++at->j == sub->n[1]) at->j = 0, at->plane++;
    }
    return ar_site_at(sub, at->i + node, at->j, at->plane);
}

static inline bool next_run(run_walk *walk) {
    if (walk->left.begin == walk->left.end) return false;
    const ar_range *box = walk->box;
    if (!walk->runs_in_a_row) {
        const int64_t node = walk->left.begin, row = node / box[0].end;
        walk->run = (row_run){node % box[0].end, row % box[1].end, box[2].begin + row / box[1].end,
                              (int)ar_min(RUN, ar_length(walk->left)), true};
        walk->left.begin += walk->run.count;
        return true;
    }
    const int64_t number = walk->left.begin++, row = number / walk->runs_in_a_row;
    const int64_t i = box[0].begin + number % walk->runs_in_a_row * RUN;
    walk->run =
        (row_run){i, box[1].begin + row % ar_length(box[1]), box[2].begin + row / ar_length(box[1]),
                  (int)ar_min(RUN, box[0].end - i), false};
    return true;
}

/* A thread's part of a pass's sum and peak. */
typedef struct {
    lane_sum sum;
    int64_t peak;
} totals;

static inline void merge_totals(ar_sum *sum, int64_t *peak, totals *mine) {
    if (sum) lane_sum_merge(sum, &mine->sum);
    if (!peak) return;
#pragma omp critical(anyrank_merge)
    *peak = ar_max(*peak, mine->peak);
}

/* The loop behind grid/node_kernels.h. */
#define DEFINE_NODE_STEP(name, type)                                                               \
    static void name(ar_device *device, const type *given) {                                       \
        if (ar_failed(device)) return;                                                             \
        const type task = *given;                                                                  \
        const int threads = threads_for(device, 4 * ar_box_nodes(task.box));                       \
        PRAGMA(omp parallel firstprivate(task) num_threads(threads)) {                             \
            totals mine = {0};                                                                     \
            for (run_walk walk = begin_spanning_walk(&task.a.subdomain, &task.box);                \
                 next_run(&walk);) {                                                               \
                row_run run = walk.run;                                                            \
                double terms[RUN];                                                                 \
                for (int i = 0; i < run.count; i++) {                                              \
                    const ar_site site = site_in(&task.a.subdomain, &run, i);                      \
                    terms[i] = ar_##name(&task, &site);                                            \
                    mine.peak = ar_larger(mine.peak, ar_magnitude_key(terms[i]));                  \
                }                                                                                  \
                if (task.sum) lane_sum_add(&mine.sum, terms, run.count);                           \
            }                                                                                      \
            merge_totals(task.sum, task.peak, &mine);                                              \
        }                                                                                          \
    }

/* The run without the ends of its row, counted from the run's start. */
AR_INLINE ar_range inner_part(const ar_subdomain *subdomain, row_run run) {
    const int64_t begin = run.i == 0;
    return (ar_range){begin, ar_max(begin, run.count - (run.i + run.count == subdomain->n[0]))};
}

/* The run's first site, with the neighbours that an inner one has. */
AR_INLINE ar_site inner_site(const ar_subdomain *subdomain, row_run run) {
    ar_site site = ar_site_at(subdomain, run.i, run.j, run.plane);
    site.lower[0] = -1;
    site.upper[0] = 1;
    return site;
}

AR_INLINE ar_site along(ar_site site, int64_t steps) {
    site.index[0] += steps;
    site.at += steps;
    if (site.masks) site.masks += steps;
    return site;
}

/* A loop that may take a node twice goes over its range in parts 0 and 1, which overlap. The
 * compiler would otherwise leave up to 15 nodes to be taken singly. */
AR_INLINE ar_range whole_vectors(ar_range range, int part) {
    enum { NODES = 16 };
    const int64_t rest = ar_length(range) < NODES ? 0 : ar_length(range) % NODES;
    return part ? (ar_range){range.end - (rest ? NODES : 0), range.end}
                : (ar_range){range.begin, range.end - rest};
}

AR_INLINE void settle_array(ar_ghosted_array *array, const ar_subdomain *sub, int64_t plane) {
    if (array->own) array->own = ar_ghosted_base(*array, sub, plane);
}

/* A vectorised loop still loads from an array that is absent, under an empty mask, and a load that
 * would fault takes hundreds of cycles. So the constant that stands for it is written out. */
AR_INLINE void settle_or_fill(ar_ghosted_array *array, const ar_subdomain *sub,
                              const ar_site *first, int64_t count, real constant, real room[RUN]) {
    settle_array(array, sub, first->plane);
    if (!array->own) {
        for (int64_t i = 0; i < count; i++)
            room[i] = constant;
        array->own = room - first->at;
    }
    if (!array->own) __builtin_unreachable();
}

/* A loop that reads bytes takes as many nodes at once as a vector has bytes, which the registers
 * cannot hold. So it reads wider copies of the masks. */
AR_INLINE void widen_masks(const ar_operator *a, const ar_site *first, int64_t count, int side,
                           int32_t *restrict masks) {
    const uint8_t *from = a->fixed + first->at + (side < AR_SIDES ? ar_offset_to(first, side) : 0);
    for (int64_t i = 0; i < count; i++)
        masks[side * (int64_t)AR_MASK_PITCH + i] = from[i];
}

typedef struct {
    real shifts[RUN], source[RUN];
    int32_t masks[(AR_SIDES + 1) * AR_MASK_PITCH];
} run_inputs;
_Static_assert((int)RUN <= (int)AR_MASK_PITCH, "a run's masks must fit");

/* A run vectorises only if the compiler knows which axes have arrays of coefficients, and sees no
 * choice between own and ghost planes. This makes a copy of the operator so, for the site's row. It
 * fails unless all axes are `varying` or all are not, and for a varying row at a face or a cut. */
AR_INLINE bool settle_operator(ar_operator *a, ar_source_term *source, ar_site *site, int64_t count,
                               run_inputs *room, ar_operator_form form, bool is_2d, bool varying) {
    ar_subdomain *sub = &a->subdomain;
    const ar_range own = sub->own.along[2];
    if (varying && sub->cut[2] && (site->plane <= own.begin || site->plane >= own.end - 1))
        return false;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (axis == 1 && is_2d) continue;
        if (!a->coefficients[axis].own == varying) return false;
        if (varying && axis > 0 && ar_table(a, site, axis, AR_HALF_CELL) > 0) return false;
    }
    if (form == AR_NODAL) {
        settle_or_fill(&a->shifts, sub, site, count, 1, room->shifts);
        AR_UNROLL
        for (int side = 0; side <= AR_SIDES; side++)
            if (side == AR_SIDES || (varying && (side / 2 != 1 || !is_2d)))
                widen_masks(a, site, count, side, room->masks);
        site->masks = room->masks;
    }
    settle_or_fill(&source->values, sub, site, count, (real)source->constant, room->source);
    sub->cut[2] = false;
    return true;
}

#endif
