/* A rank's frames, of all its channels, are transformed in batches. Each gives a row of lines or of
 * the spectrogram, or adds its powers to Welch's average. */
#include "sfft/problem.h"

#include "mpi/collective.h"

#include <math.h>

/* A CPU's batch stays near its caches. A GPU's needs enough frames to fill it. */
enum { CPU_BATCH = 1 << 18, GPU_BATCH = 1 << 27, LEAST_FOR_A_THREAD = 16 };
enum { CPU_TALLIES = 64, GPU_TALLIES = 8192 };

typedef struct {
    const ar_sfft *p;
    ar_sfft_solution *solution;
    anyrank_sfft_result *result; /* NULL if the lines are to stay in the solution */
    const void *weights;
    double *powers; /* for `average`: their sums over the frames, by channel */
    ar_spectra_tally *tallies;
    int64_t tally_count;
} batches;

static ar_range samples_of(const ar_sfft *p, int rank) {
    const ar_range frames = ar_frames_of(p, rank);
    if (frames.begin == frames.end) return (ar_range){0, 0};
    return (ar_range){frames.begin * p->options.hop, (frames.end - 1) * p->options.hop + p->length};
}

static bool shares_frames(const ar_sfft *p) {
    return p->ctx->comm.ranks > 1 && !p->channels;
}

/* A length with a large prime factor is transformed as a convolution of at least twice the length.
 */
static double bytes_needed(const ar_sfft *p, int64_t together) {
    const double size = (double)ar_type_bytes(p->signal.type);
    const double work = ar_has_large_factor(p->length)
                            ? 10 * (double)ar_type_bytes(ar_complex_of(p->signal.type))
                            : size * (!p->is_complex && p->length % 2 ? 3 : 1);
    const double lines = (double)(p->wanted + 2L * AR_END_BINS * p->options.peaks) *
                         (sizeof(ar_line) + sizeof(ar_pick));
    const int copies = 1 + (p->options.frame || p->channels || ar_is_conditioned(p));
    return (shares_frames(p) ? (double)ar_length(samples_of(p, p->ctx->comm.rank)) * size : 0) +
           (double)p->length * size * (p->options.window > ANYRANK_WINDOW_HANN) +
           (double)together * ((double)p->length * (copies * size + work) + lines);
}

double ar_one_frame_bytes(const ar_sfft *p) {
    return bytes_needed(p, 1);
}

/* A CPU's threads each take a vector of short frames, or share a long one. */
static bool choose_batch(const ar_sfft *p, int64_t *together) {
    const int64_t threads = p->ctx->device.threads, all = ar_spectra_on_first_rank(p);
    const int64_t samples =
        p->signal.memory == ANYRANK_DEVICE
            ? GPU_BATCH
            : threads * ar_max(CPU_BATCH, LEAST_FOR_A_THREAD * ar_min(p->length, CPU_BATCH / 2));
    *together =
        (int64_t)ar_largest(&p->ctx->comm, (double)ar_min(ar_max(samples / p->length, 1), all));
    for (; *together > 1; *together = ar_ceil_div(*together, 4))
        if (ar_fits(p->ctx, AR_BACKEND, bytes_needed(p, *together))) return true;
    return !(p->options.frame || p->channels) ||
           ar_reserve(p->ctx, AR_BACKEND, bytes_needed(p, 1), "a frame's transform");
}

static ar_spectra transform_batch(const batches *b, ar_frames frames) {
    const ar_sfft *p = b->p;
    ar_device *device = &p->ctx->device;
    const int64_t size = ar_type_bytes(p->signal.type);
    ar_frame_sums *sums = ar_zeroed(device, AR_BACKEND, frames.count, sizeof *sums);
    void *values = ar_allocate(device, AR_BACKEND, frames.count * ar_bin_count(p),
                               ar_type_bytes(ar_complex_of(p->signal.type)));
    const bool adjacent = frames.count == 1 ||
                          (frames.hop == p->length &&
                           (!frames.per_channel || frames.pitch == frames.per_channel * p->length));
    /* cuFFT reads real samples in aligned pairs. */
    const bool as_they_are =
        !ar_is_conditioned(p) && adjacent && (uintptr_t)frames.data % (2 * size) == 0;
    void *copy =
        as_they_are ? NULL : ar_allocate(device, AR_BACKEND, frames.count * p->length, size);
    p->dense->sum_frames(device, &frames, false, sums);
    if (copy) ar_condition_frames(p, frames, sums, b->weights, false, copy);
    p->dense->transform(device,
                        &(ar_transforms){p->length, frames.count, 1, p->length, p->is_complex},
                        copy ? copy : frames.data, values);
    ar_free(device, copy);
    return ar_describe_spectra(p, values, frames.count, sums);
}

/* `row` is the number of the first spectrum among the rank's. */
static void take_lines(const batches *b, ar_spectra *s, int64_t row) {
    const ar_sfft *p = b->p;
    ar_device *device = &p->ctx->device;
    ar_line *lines = b->result ? NULL : b->solution->lines + row * p->wanted;
    if (ar_picks_in_place(p)) {
        ar_pick_in_place(p, s);
        if (lines) ar_copy(device, lines, s->lines, s->count * p->wanted * (int64_t)sizeof *lines);
        if (!lines) ar_tabulate(p, s->lines, row, s->count, false, b->result);
        return;
    }
    if (!lines) lines = ar_allocate(device, AR_HOST, s->count * p->wanted, sizeof *lines);
    if (!lines) return;
    b->solution->tally.energy += ar_pick_from_lists(p, *s, lines);
    ar_tally_lines(lines, s->count * p->wanted, &b->solution->tally);
    if (b->result) ar_tabulate(p, lines, row, s->count, true, b->result);
}

static void take_batch(const batches *b, ar_frames frames, int64_t channel, int64_t row) {
    const ar_sfft *p = b->p;
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    ar_spectra s = transform_batch(b, frames);
    if (p->options.spectrogram)
        p->tables->find_density(
            device, &s, ar_density_scale(p),
            ar_offset(p->spectrogram, row * s.bins * ar_type_bytes(ar_precision(p->signal.type))));
    if (b->powers)
        ar_add_to_average(p, &s, frames.per_channel ? frames.count / frames.per_channel : 1,
                          b->powers + channel * s.bins);
    else if (p->wanted)
        take_lines(b, &s, row);
    p->tables->tally(device, &s, ar_most_square(p), b->tallies, b->tally_count);
    ar_scope_end(device, scope);
    ar_heed_cancel(device);
}

/* A batch is a run of one channel's frames, or all frames of several channels. */
static void take_all(const batches *b, const void *samples, int64_t together) {
    const ar_sfft *p = b->p;
    const int64_t frames = ar_length(ar_frames_of(p, p->ctx->comm.rank)), hop = p->options.hop,
                  channels = ar_own_channels(p), across = ar_max(together / ar_max(frames, 1), 1);
    for (int64_t channel = 0; channel < channels; channel += across)
        for (int64_t done = 0; done < frames && !ar_failed(&p->ctx->device); done += together) {
            const int64_t each = ar_min(together, frames - done),
                          now = ar_min(across, channels - channel);
            take_batch(b,
                       (ar_frames){ar_offset(samples, (channel * p->signal.rows + done * hop) *
                                                          ar_type_bytes(p->signal.type)),
                                   p->is_complex, p->length, hop, now * each, 0, p->length,
                                   p->factor, now > 1 ? each : 0, p->signal.rows},
                       channel, channel * frames + done);
        }
}

static bool fetch_samples(const ar_sfft *p, const void **samples) {
    const ar_comm *comm = &p->ctx->comm;
    *samples = p->signal.data;
    if (!shares_frames(p)) return true;
    ar_range *wanted = ar_allocate(comm->device, AR_HOST, comm->ranks, sizeof *wanted);
    for (int r = 0; wanted && r < comm->ranks; r++)
        wanted[r] = samples_of(p, r);
    return ar_fetch_samples(p, wanted, samples);
}

/* This is where the host waits. */
static bool add_tallies(const batches *b) {
    enum { MEMBERS = sizeof(ar_spectra_tally) / sizeof(double) };
    const ar_sfft *p = b->p;
    double *all = ar_allocate(&p->ctx->device, AR_PINNED, b->tally_count, sizeof *b->tallies),
           *total = (double *)&b->solution->tally;
    if (all)
        ar_fetch(&p->ctx->device, all, b->tallies, b->tally_count * (int64_t)sizeof *b->tallies);
    if (!ar_agree(&p->ctx->comm) || !all) return false;
    for (int64_t i = 0; i < b->tally_count; i++)
        for (int member = 0; member < MEMBERS; member++)
            total[member] += all[i * MEMBERS + member];
    ar_add_doubles(&p->ctx->comm, total, MEMBERS);
    return true;
}

bool ar_transform_frames(const ar_sfft *p, ar_sfft_solution *solution,
                         anyrank_sfft_result *result) {
    ar_device *device = &p->ctx->device;
    const ar_range own = ar_frames_of(p, p->ctx->comm.rank);
    const int64_t count = ar_own_channels(p) * ar_length(own), channels = ar_max(p->channels, 1);
    *solution = (ar_sfft_solution){own.begin, count, .certain = true, .verified = true,
                                   .samples = p->signal.shape[0] * channels};
    int64_t together;
    const void *samples;
    if (!choose_batch(p, &together) || !fetch_samples(p, &samples)) return false;
    batches b = {p, solution, result,
                 .tally_count = ar_min(together, p->signal.memory == ANYRANK_DEVICE ? GPU_TALLIES
                                                                                    : CPU_TALLIES)};
    b.tallies = ar_zeroed(device, AR_BACKEND, b.tally_count, sizeof *b.tallies);
    if (p->options.window && (p->options.frame || p->channels))
        b.weights = ar_weigh_samples(p, (ar_frames){.length = p->length, .period = p->length});
    if (p->options.average)
        b.powers =
            ar_zeroed(device, AR_BACKEND, ar_own_channels(p) * ar_bin_count(p), sizeof *b.powers);
    else if (!result)
        solution->lines = ar_allocate(device, AR_PINNED, count * p->wanted, sizeof(ar_line));
    take_all(&b, samples, together);
    if (!add_tallies(&b)) return false;
    const double all = (double)channels * (double)ar_frame_count(p) * (double)p->length;
    solution->out_of_range =
        p->channels ? solution->tally.strays > 0 : !ar_in_range(p, solution->tally.squares / all);
    if (solution->out_of_range) return true;
    for (int64_t i = 0; solution->lines && i < count; i++)
        ar_sort_lines(solution->lines + i * p->wanted, p->wanted);
    return !b.powers || ar_finish_average(p, b.powers, solution);
}
