/* Frames are divided out to the ranks, and transformed in batches. Each gives a row of lines, or
 * adds its powers to Welch's average. */
#include "sfft/problem.h"

#include "mpi/collective.h"

#include <math.h>

/* A CPU's batch stays near its caches. A GPU's needs enough frames for a thread each. */
enum { CPU_BATCH = 1 << 22, GPU_BATCH = 1 << 27, POWER_SUMS = 1 << 18 };

static ar_range frames_of(const ar_sfft *p, int rank) {
    return ar_share(ar_frame_count(p), rank, p->ctx->comm.ranks);
}

static ar_range samples_of(const ar_sfft *p, int rank) {
    const ar_range frames = frames_of(p, rank);
    if (frames.begin == frames.end) return (ar_range){0, 0};
    return (ar_range){frames.begin * p->options.hop, (frames.end - 1) * p->options.hop + p->length};
}

static int64_t frames_in(const ar_sfft *p, int64_t samples) {
    return ar_min(ar_max(samples / p->length, 1), ar_length(frames_of(p, 0)));
}

/* A length with a large prime factor is transformed as a convolution of at least twice the length.
 */
static double bytes_needed(const ar_sfft *p, int64_t together) {
    const ar_comm *comm = &p->ctx->comm;
    const double size = (double)ar_type_bytes(p->signal.type);
    const double work = ar_has_large_factor(p->length)
                            ? 10 * (double)ar_type_bytes(ar_complex_of(p->signal.type))
                            : size;
    const double lines =
        (double)(p->wanted + 2L * AR_END_BINS * p->options.peaks) * sizeof(ar_line);
    return (comm->ranks > 1 ? (double)ar_length(samples_of(p, comm->rank)) * size : 0) +
           (double)together * ((double)p->length * (2 * size + work) + lines);
}

static bool choose_batch(const ar_sfft *p, int64_t *together) {
    *together = frames_in(p, p->signal.memory == ANYRANK_DEVICE ? GPU_BATCH : CPU_BATCH);
    for (; *together > 1; *together = ar_ceil_div(*together, 4))
        if (ar_fits(p->ctx, AR_BACKEND, bytes_needed(p, *together))) return true;
    return ar_reserve(p->ctx, AR_BACKEND, bytes_needed(p, 1), "a frame's transform");
}

static ar_spectra transform_batch(const ar_sfft *p, ar_frames frames) {
    ar_device *device = &p->ctx->device;
    const int64_t size = ar_type_bytes(p->signal.type);
    ar_frame_sums *sums = ar_zeroed(device, AR_BACKEND, frames.count, sizeof *sums);
    void *values = ar_allocate(device, AR_BACKEND, frames.count * ar_bin_count(p),
                               ar_type_bytes(ar_complex_of(p->signal.type)));
    /* cuFFT reads real samples in aligned pairs. */
    const bool as_they_are = !p->options.remove_mean && !p->options.window && p->factor == 1 &&
                             frames.hop == p->length && (uintptr_t)frames.data % (2 * size) == 0;
    void *copy =
        as_they_are ? NULL : ar_allocate(device, AR_BACKEND, frames.count * p->length, size);
    p->dense->sum_frames(device, &frames, false, sums);
    if (copy) ar_condition_frames(p, frames, sums, false, copy);
    p->dense->transform(device,
                        &(ar_transforms){p->length, frames.count, 1, p->length, p->is_complex},
                        copy ? copy : frames.data, values);
    return ar_describe_spectra(p, values, frames.count, sums);
}

static void add_powers(const ar_sfft *p, const ar_spectra *s, double *totals) {
    ar_device *device = &p->ctx->device;
    const int64_t parts = ar_min(s->count, ar_ceil_div(POWER_SUMS, s->bins));
    const ar_power_sums task = {s->values, s->count, s->bins, parts,
                                ar_zeroed(device, AR_BACKEND, parts * s->bins, sizeof(double))};
    p->dense->add_powers(device, &task, parts * s->bins);
    p->dense->add_rows(device, &(ar_row_sums){task.parts, parts, s->bins, totals}, s->bins);
}

/* Every rank picks the same lines from the roots of the mean powers, in f64. */
static bool select_from_average(const ar_sfft *p, const double *totals,
                                ar_sfft_solution *solution) {
    enum { REDUCED_TOGETHER = 1 << 27 };
    ar_device *device = &p->ctx->device;
    const int64_t bins = ar_bin_count(p);
    double *powers = solution->mean_powers = ar_allocate(device, AR_HOST, bins, sizeof *powers);
    ar_complex *roots = ar_allocate(device, AR_HOST, bins, sizeof *roots);
    if (roots) ar_fetch(device, powers, totals, bins * (int64_t)sizeof *powers);
    if (!ar_agree(&p->ctx->comm) || !roots) return false;
    for (int64_t done = 0; done < bins; done += REDUCED_TOGETHER)
        ar_add_doubles(&p->ctx->comm, powers + done, (int)ar_min(bins - done, REDUCED_TOGETHER));
    ar_frame_sums sums = {0};
    for (int64_t bin = 0; bin < bins; bin++) {
        powers[bin] /= (double)ar_frame_count(p);
        roots[bin] = (ar_complex){sqrt(powers[bin]), 0};
        sums.energy += powers[bin] * ar_multiplicity(p, bin) / (double)p->length;
    }
    ar_sfft wide = *p;
    wide.dense = AR_KERNELS(spectrum, device, ANYRANK_F64);
    solution->energy =
        ar_select_lines(&wide,
                        ar_describe_spectra(p, ar_upload(device, roots, bins, sizeof *roots), 1,
                                            ar_upload(device, &sums, 1, sizeof sums)),
                        solution->lines);
    return ar_agree(&p->ctx->comm);
}

bool ar_transform_frames(const ar_sfft *p, ar_sfft_solution *solution) {
    ar_comm *comm = &p->ctx->comm;
    ar_device *device = comm->device;
    const ar_range own = frames_of(p, comm->rank);
    const int64_t count = ar_length(own), hop = p->options.hop;
    *solution = (ar_sfft_solution){own.begin, ar_has_rows(p) ? count : 1, .certain = true,
                                   .verified = true, .samples = p->signal.shape[0]};
    int64_t together;
    if (!choose_batch(p, &together)) return false;
    solution->lines =
        ar_allocate(device, AR_PINNED, solution->spectra * p->wanted, sizeof(ar_line));
    double *totals =
        p->options.average ? ar_zeroed(device, AR_BACKEND, ar_bin_count(p), sizeof *totals) : NULL;
    ar_range *wanted = ar_allocate(device, AR_HOST, comm->ranks, sizeof *wanted);
    for (int r = 0; wanted && r < comm->ranks; r++)
        wanted[r] = samples_of(p, r);
    const void *samples;
    if (!ar_fetch_samples(p, wanted, &samples)) return false;
    for (int64_t done = 0; done < count && !ar_failed(device); done += together) {
        const ar_scope scope = ar_scope_begin(device);
        const ar_spectra spectra = transform_batch(
            p, (ar_frames){ar_offset(samples, done * hop * ar_type_bytes(p->signal.type)),
                           p->is_complex, p->length, hop, ar_min(together, count - done), 0,
                           p->length, p->factor});
        if (totals)
            add_powers(p, &spectra, totals);
        else
            solution->energy += ar_select_lines(p, spectra, solution->lines + done * p->wanted);
        ar_scope_end(device, scope);
        ar_heed_cancel(device);
    }
    if (!(totals ? select_from_average(p, totals, solution) : ar_agree(comm))) return false;
    double energy = solution->energy / (totals ? comm->ranks : (double)ar_frame_count(p));
    ar_add_doubles(comm, &energy, 1);
    solution->out_of_range = !ar_in_range(p, energy / (double)p->length / (double)p->length);
    return true;
}
