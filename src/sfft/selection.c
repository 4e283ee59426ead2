/* Picking the largest lines of spectra that lie in the back end's memory. A few of each are picked
 * there, by the back end's `pick_lines`. For more, the host sorts the lists of sfft/picking.h. */
#include "sfft/problem.h"

#include "mpi/collective.h"

#include <math.h>
#include <string.h>

enum { BINS_A_GROUP = 256, LEAST_MERGED = 1024, MANY_SPECTRA = 64 };

ar_spectra ar_describe_spectra(const ar_sfft *p, const void *values, int64_t count,
                               const ar_frame_sums *sums) {
    const anyrank_sfft_options *o = &p->options;
    return (ar_spectra){values,
                        count,
                        0,
                        ar_bin_count(p),
                        p->length,
                        .mirrored = !p->is_complex,
                        o->peaks,
                        o->average,
                        o->remove_mean,
                        p->lowest,
                        p->highest,
                        sums,
                        p->rounding * p->rounding,
                        o->min_separation / o->rate * (double)p->length,
                        ar_tie_slack(p),
                        .tied = {0, 0}};
}

/* A GPU's threads read neighbouring bins, and a CPU's thread reads them in turn. An odd number of
 * groups spreads out harmonics at powers of two. */
static void form_groups(const ar_sfft *p, ar_spectra *s, int64_t groups) {
    const bool interleaved = p->signal.memory == ANYRANK_DEVICE;
    s->groups = ar_min(s->bins, groups | 1);
    s->group_size = ar_ceil_div(s->bins, ar_max(s->groups, 1));
    s->across = interleaved ? 1 : s->group_size, s->along = interleaved ? s->groups : 1;
}

static ar_bin_group *new_maxima(const ar_sfft *p, const ar_spectra *s) {
    return ar_allocate(&p->ctx->device, AR_BACKEND, s->count * s->groups, sizeof *s->maxima);
}

static ar_line *new_ends(const ar_sfft *p, const ar_spectra *s) {
    return s->peaks ? ar_allocate(&p->ctx->device, AR_BACKEND, s->count * 2 * AR_END_BINS,
                                  sizeof *s->ends)
                    : NULL;
}

/* A thread or a warp takes a whole spectrum, and may have to pass over many peaks. So the host's
 * lists are quicker for many lines of few spectra. */
bool ar_picks_in_place(const ar_sfft *p) {
    const bool many = ar_spectra_on_first_rank(p) >= MANY_SPECTRA,
               on_gpu = p->signal.memory == ANYRANK_DEVICE;
    if (ar_bin_count(p) > 1 << 29) return false;
    return many ? p->wanted <= (on_gpu ? 2048 : 256)
                : on_gpu && p->wanted <= 64 && p->options.min_separation == 0;
}

void ar_pick_in_place(const ar_sfft *p, ar_spectra *s) {
    ar_device *device = &p->ctx->device;
    s->room = p->wanted, s->ends = new_ends(p, s);
    s->picks = ar_allocate(device, AR_BACKEND, s->count * s->room, sizeof *s->picks);
    s->lines = ar_allocate(device, AR_BACKEND, s->count * s->room, sizeof *s->lines);
    s->energies = ar_allocate(device, AR_BACKEND, s->count, sizeof *s->energies);
    p->dense->pick_lines(device, s);
    p->dense->describe_pick(device, s, s->count * s->room);
}

static bool below(ar_ranked_bin a, ar_ranked_bin b) {
    return a.power < b.power || (a.power == b.power && a.bin > b.bin);
}

/* Hoare's selection of the ranked_bin that would be at `place` if they were sorted, best first. */
static ar_ranked_bin select_place(ar_ranked_bin *list, int64_t count, int64_t place) {
    for (int64_t left = 0, right = count - 1; left < right;) {
        const ar_ranked_bin pivot = list[left + (right - left) / 2];
        int64_t i = left, j = right;
        while (i <= j) {
            while (below(pivot, list[i]))
                i++;
            while (below(list[j], pivot))
                j--;
            if (i > j) break;
            const ar_ranked_bin swapped = list[i];
            list[i++] = list[j];
            list[j--] = swapped;
        }
        if (j < place) left = i;
        if (place < i) right = j;
    }
    return list[place];
}

/* Sets thresholds that at least `depth` lines of each spectrum reach, and gives the total energy.
 */
static double set_thresholds(const ar_sfft *p, ar_spectra *s, int64_t depth) {
    ar_device *device = &p->ctx->device;
    if ((s->ends = new_ends(p, s))) p->dense->fit_end(device, s, s->count * 2 * AR_END_BINS);
    form_groups(p, s, ar_max(4 * depth, s->bins / BINS_A_GROUP));
    s->maxima = new_maxima(p, s);
    p->dense->rank_group(device, s, s->count * s->groups);
    const int64_t groups = s->merged_groups =
        ar_min(s->groups, ar_max(4 * depth, ar_min(s->groups / 16, LEAST_MERGED)) | 1);
    s->merged = ar_allocate(device, AR_BACKEND, s->count * groups, sizeof *s->merged);
    ar_bin_group *merged = ar_allocate(device, AR_HOST, s->count * groups, sizeof *merged);
    ar_ranked_bin *list = ar_allocate(device, AR_HOST, groups + s->count, sizeof *list);
    if (!list) return 0;
    p->dense->merge_groups(device, s, s->count * groups);
    ar_fetch(device, merged, s->merged, s->count * groups * (int64_t)sizeof *merged);
    ar_ranked_bin *thresholds = list + groups;
    double energy = 0;
    for (int64_t i = 0; i < s->count; i++) {
        const ar_ranked_bin any = {0, -1};
        for (int64_t group = 0; group < groups; group++, merged++)
            list[group] = merged->best, energy += merged->energy;
        thresholds[i] = depth < groups ? select_place(list, groups, depth - 1) : any;
        if (below(thresholds[i], any)) thresholds[i] = any;
    }
    s->thresholds = ar_upload(device, thresholds, s->count, sizeof *thresholds);
    return energy;
}

typedef struct {
    ar_line *lines; /* sorted */
    int64_t count;
    double energy;
} short_list;

/* At least the `depth` best lines of every spectrum, where it has as many. */
static short_list list_best(const ar_sfft *p, ar_spectra s, int64_t depth) {
    ar_device *device = &p->ctx->device;
    short_list list = {NULL, 2 * ar_min(depth, s.bins) * s.count,
                       set_thresholds(p, &s, ar_min(depth, s.bins))};
    for (s.room = -1; list.count > s.room;) {
        s.room = list.count;
        s.lines = ar_allocate(device, AR_BACKEND, s.room, sizeof *s.lines);
        s.collected = ar_zeroed(device, AR_BACKEND, 1, sizeof *s.collected);
        p->dense->collect_lines(device, &s, s.count * s.groups * AR_COLLECTING_LANES);
        if (s.collected) ar_fetch(device, &list.count, s.collected, sizeof list.count);
    }
    list.lines = ar_allocate(device, AR_HOST, list.count, sizeof *list.lines);
    if (!list.lines) return (short_list){0};
    p->dense->describe_line(device, &s, list.count);
    ar_fetch(device, list.lines, s.lines, list.count * (int64_t)sizeof *list.lines);
    ar_sort_lines(list.lines, list.count);
    return list;
}

/* One line more than is wanted shows whether the last has a tie. */
static int64_t first_depth(const ar_sfft *p) {
    return p->wanted + (ar_tie_slack(p) > 0);
}

/* The lowest of the tied bins may not be on the list, so the search is made again. */
static bool meets_new_tie(const ar_sfft *p, ar_spectra *s, const ar_line *sorted, int64_t count) {
    return s->tied[1] == 0 && ar_find_tie(p, sorted, count, s->tied);
}

/* Searches one of several spectra again, if its list ends in a tie. */
static bool settles_tie(const ar_sfft *p, ar_spectra s, int64_t spectrum, const ar_line *sorted,
                        int64_t count, ar_line *row) {
    if (!meets_new_tie(p, &s, sorted, count)) return false;
    const int64_t size = ar_type_bytes(ar_complex_of(p->signal.type));
    s.values = ar_offset(s.values, spectrum * s.bins * size), s.sums += spectrum, s.count = 1;
    const ar_scope scope = ar_scope_begin(&p->ctx->device);
    const short_list list = list_best(p, s, first_depth(p));
    ar_choose_lines(p, list.lines, list.count, row);
    ar_scope_end(&p->ctx->device, scope);
    return true;
}

/* Peaks that are too close are passed over, so a spectrum may have to be searched deeper. */
double ar_pick_from_lists(const ar_sfft *p, ar_spectra s, ar_line *rows) {
    for (int64_t depth = first_depth(p);; depth *= 8) {
        const ar_scope scope = ar_scope_begin(&p->ctx->device);
        const short_list list = list_best(p, s, depth);
        bool enough = true;
        for (int64_t i = 0, begin = 0, end = 0; list.lines && i < s.count; i++, begin = end) {
            while (end < list.count && list.lines[end].spectrum == i)
                end++;
            ar_line *own = list.lines + begin, *row = rows + i * p->wanted;
            enough &= settles_tie(p, s, i, own, end - begin, row) ||
                      ar_choose_lines(p, own, end - begin, row) == p->wanted || end - begin < depth;
        }
        ar_scope_end(&p->ctx->device, scope);
        if (enough) return list.energy;
    }
}

/* Each rank's `depth` best hold the `depth` best of all. */
bool ar_select_from_all_ranks(const ar_sfft *p, ar_spectra s, ar_sfft_solution *solution) {
    ar_comm *comm = &p->ctx->comm;
    for (int64_t depth = first_depth(p); depth;) {
        const ar_scope scope = ar_scope_begin(comm->device);
        const short_list own = list_best(p, s, depth);
        const int64_t listed = ar_min(own.count, depth),
                      count = ar_min(ar_count(comm, listed), depth);
        if (count > INT32_MAX / (int64_t)sizeof(ar_line))
            ar_refuse(comm->device, "too many lines are asked for; take one rank, or fewer lines");
        ar_line *all = ar_allocate(comm->device, AR_HOST, 3 * count, sizeof *all);
        if (!ar_agree_now(comm) || !all) return false;
        for (int64_t i = 0; i < count; i++)
            all[i] = own.lines && i < listed ? own.lines[i] : (ar_line){.bin = -1};
        ar_merge_lists(comm, all, (int)count, sizeof *all, ar_compare_lines);
        solution->tally.energy = own.energy;
        if (!meets_new_tie(p, &s, all, count))
            depth = ar_choose_lines(p, all, count, solution->lines) == p->wanted || count < depth
                        ? 0
                        : 8 * depth;
        ar_scope_end(comm->device, scope);
    }
    if (!ar_agree(comm)) return false;
    ar_add_doubles(comm, &solution->tally.energy, 1);
    return true;
}
