/* Peaks, or a narrow band, without a transform of the whole signal.
 *
 * Three short frames show where the strong tones lie. The bins about each are then summed exactly,
 * and the window is applied to those sums. Parseval's theorem proves the result: no peak elsewhere
 * can have more than the energy that the summed bins leave. */
#include "sfft/problem.h"

#include "base/phase.h"
#include "mpi/collective.h"

enum {
    MOST_TONES = 32,
    MOST_BANDS = MOST_TONES + 2,
    NARROW_BANDS = 12,
    REACH = 16,
    COMPETING = 2 * REACH + 1
};
/* The window takes one more bin on each side than a peak's fit does. */
enum { MARGIN = AR_GHOST_BINS + 1, WIDTH = COMPETING + 2 * MARGIN };
enum { FRAMES = 3, LENGTH_IN_FRAMES = 128, SHORTEST_FRAME = 4096 };
/* Of a steady tone's power from frame to frame; and of the mean's square over the variance, beyond
 * which it would swamp the sums. */
static const double MOST_CHANGE = 0.25, MOST_MEAN = 1e4;
/* The share of the energy by which a frame may misjudge its tones. */
static const double DOUBT = 1e-3;
/* Away from the ends, a peak's power is at most this times that of its three bins. */
static const double INNER_GAIN = 1.01;

typedef struct {
    const ar_sfft *p;
    ar_segment segment;
    ar_frame_sums raw; /* sets the floor of rounding */
    double energy;     /* of the spectrum */
    int64_t centres[MOST_BANDS];
    int count;
    bool has_ends; /* bands cover both ends of the spectrum */
} bands;

static ar_range signed_band(const ar_sfft *p) {
    const ar_range all = {p->is_complex ? -(p->length / 2) : 0,
                          p->is_complex ? (p->length + 1) / 2 : ar_bin_count(p)};
    return ar_common_range(all, (ar_range){p->lowest, p->highest + 1});
}

bool ar_is_narrow_band(const ar_sfft *p) {
    const int64_t bins = ar_length(signed_band(p));
    return bins > 0 && bins <= (int64_t)NARROW_BANDS * COMPETING && bins < ar_bin_count(p);
}

/* The energy after the mean and the window, from sums of the samples as they are. */
static bool measure(bands *b, ar_frames samples, double *mean_square, double *variance) {
    const ar_sfft *p = b->p;
    const bool hann = p->options.window;
    const double n = (double)p->length, weights = hann ? 0.375 * n : n;
    ar_frame_sums sums;
    if (!ar_sum_signal(p, samples, hann, &sums)) return false;
    const ar_complex mean = ar_scaled(sums.sum, 1 / n), weighted = hann ? sums.moment : sums.sum;
    *mean_square = sums.energy / weights;
    *variance = *mean_square - 2 * (mean.re * weighted.re + mean.im * weighted.im) / weights +
                ar_power(mean);
    b->energy = n * weights * (p->options.remove_mean ? *variance : *mean_square);
    return true;
}

/* The sums read the samples in place, unless those need a scale, or have a trend or a large mean.
 */
static bool take_samples(bands *b, ar_sfft_solution *solution) {
    const ar_sfft *p = b->p;
    ar_frames samples = ar_own_samples(p);
    double mean_square, variance;
    if (!measure(b, samples, &mean_square, &variance)) return false;
    b->raw.energy = mean_square * (double)p->length;
    solution->out_of_range = !ar_in_range(p, mean_square);
    const bool swamped = p->options.remove_mean && !(mean_square <= MOST_MEAN * variance);
    if (solution->out_of_range || !(p->factor != 1 || p->options.detrend || swamped)) return true;

    ar_sfft unwindowed = *p;
    unwindowed.options.window = ANYRANK_WINDOW_NONE;
    void *copy =
        ar_allocate(&p->ctx->device, AR_BACKEND, samples.length, ar_type_bytes(p->signal.type));
    const ar_frame_sums *sums = ar_sum_signal(p, samples, false, &b->raw);
    if (!sums) return false;
    ar_condition_frames(&unwindowed, samples, sums, NULL, false, copy);
    b->segment.data = samples.data = copy, samples.factor = 1;
    return measure(b, samples, &mean_square, &variance);
}

/* A frame's peak, in the bins and sizes of the whole signal. Its power is 0 if there is none. */
typedef struct {
    double frequency, power, energy;
} sighting;

/* What the frames suggest for the whole spectrum. */
typedef struct {
    sighting seen[FRAMES][MOST_TONES];
    double energy;
} glimpse;

static bool look_at_frames(const ar_sfft *p, glimpse *g) {
    sighting(*seen)[MOST_TONES] = g->seen;
    ar_sfft framed = *p;
    for (framed.length = SHORTEST_FRAME; 2 * framed.length * LENGTH_IN_FRAMES <= p->length;)
        framed.length *= 2;
    if (p->length < 4 * framed.length) framed.length = p->length;
    framed.options.frame = framed.length;
    framed.options.hop = ar_max((p->length - framed.length) / (FRAMES - 1), 1);
    framed.options.min_separation = 0;
    framed.wanted = ar_min(2 * p->wanted + 8, MOST_TONES);
    framed.lowest = -framed.length, framed.highest = framed.length;
    ar_sfft_solution found;
    if (!ar_transform_frames(&framed, &found, NULL)) return false;
    if (found.out_of_range) found.spectra = 0;
    const double ratio = (double)p->length / (double)framed.length;
    for (int64_t i = 0; i < found.spectra * framed.wanted; i++) {
        const ar_line *line = &found.lines[i];
        seen[found.first + i / framed.wanted][i % framed.wanted] =
            (sighting){ratio * ((double)ar_signed_bin(&framed, line->bin) + line->offset),
                       ratio * ratio * line->power, ratio * ratio * line->energy};
    }
    ar_add_doubles(&p->ctx->comm, (double *)seen, FRAMES * sizeof seen[0] / sizeof(double));
    g->energy = ratio * ratio * found.tally.energy / (double)ar_frame_count(&framed);
    for (int64_t frame = ar_frame_count(&framed); frame < FRAMES; frame++)
        memcpy(seen[frame], seen[0], sizeof seen[0]);
    return true;
}

static bool is_among(sighting tone, const sighting *others) {
    for (int i = 0; i < MOST_TONES; i++)
        if (fabs(others[i].frequency - tone.frequency) < REACH / 2.0 &&
            fabs(others[i].power - tone.power) < MOST_CHANGE * tone.power)
            return true;
    return false;
}

/* The most power that a peak can have, if its bin is among those that hold this energy. */
static double bound_from(const bands *b, double energy) {
    return (b->has_ends ? INNER_GAIN : AR_MOST_PEAK_GAIN) *
           (energy + 10 * b->p->rounding * b->energy) / (b->p->is_complex ? 1 : 2);
}

static void cover_the_ends(bands *b) {
    b->centres[b->count++] = 0, b->has_ends = true;
    if (!b->p->is_complex) b->centres[b->count++] = b->p->length / 2;
}

/* Beyond so many products for each sample, a dense transform is quicker, unless it is spread over
 * several ranks. */
static bool promises_proof(const bands *b, double rest, double least) {
    enum { MOST_ON_CPU = 24, MOST_ON_GPU = 128 };
    const ar_sfft *p = b->p;
    return (1 + MOST_CHANGE) * bound_from(b, fabs(rest)) < least &&
           (p->ctx->comm.ranks > 1 ||
            b->count * ar_band_terms(p, WIDTH) <=
                (p->signal.memory == ANYRANK_DEVICE ? MOST_ON_GPU : MOST_ON_CPU));
}

/* Takes the strongest steady tones until they promise a proof. False if they do not, and it may
 * give up. */
static bool locate(bands *b, const glimpse *g, bool may_give_up) {
    const ar_sfft *p = b->p;
    double rest = b->energy, least = 0;
    int64_t in_band = 0;
    b->count = 0, b->has_ends = false;
    for (const sighting *tone = g->seen[1]; tone < g->seen[1] + MOST_TONES && tone->power > 0;
         tone++) {
        if (may_give_up && !(is_among(*tone, g->seen[0]) && is_among(*tone, g->seen[2]))) continue;
        const int64_t bin = b->centres[b->count++] =
            (llround(tone->frequency) + p->length) % p->length;
        rest -= tone->energy;
        if (ar_in_band(p, bin) && ++in_band == p->wanted) least = tone->power;
        if (may_give_up && promises_proof(b, fabs(rest) + DOUBT * b->energy, least)) return true;
    }
    cover_the_ends(b);
    return !may_give_up || promises_proof(b, rest, least);
}

static void cover_the_band(bands *b) {
    const ar_range band = signed_band(b->p);
    for (int64_t first = band.begin; first < band.end; first += COMPETING)
        b->centres[b->count++] = (first + REACH + b->p->length) % b->p->length;
}

/* Hann's window mixes each coefficient with its neighbours. */
static void apply_options(const ar_sfft *p, int64_t first_bin, ar_complex sums[WIDTH],
                          ar_complex values[WIDTH]) {
    for (int i = 0; i < WIDTH; i++)
        if (p->options.remove_mean && (first_bin + i) % p->length == 0)
            sums[i] = (ar_complex){0, 0};
    for (int i = 1; i < WIDTH - 1; i++)
        values[i] = p->options.window
                        ? ar_add_scaled(ar_add_scaled(ar_scaled(sums[i], 0.5), -0.25, sums[i - 1]),
                                        -0.25, sums[i + 1])
                        : sums[i];
}

/* By one of the first `count` bands. */
static bool is_covered(const bands *b, int count, int64_t bin) {
    const int64_t n = b->p->length;
    for (int band = 0; band < count; band++)
        if (((bin - b->centres[band] + REACH) % n + n) % n < COMPETING) return true;
    return false;
}

/* Lists the lines of all bands on the host, and gives the energy that their bins leave. A bin at
 * the edge counts as left, since it may raise a peak beside it. */
static double list_lines(const bands *b, ar_complex *sums, ar_line *lines, int64_t *count) {
    const ar_sfft *p = b->p;
    double rest = b->energy;
    for (int band = 0; band < b->count; band++) {
        ar_complex values[WIDTH];
        ar_spectra s = ar_describe_spectra(p, values + MARGIN, 1, &b->raw);
        s.first = ((b->centres[band] - REACH) % p->length + p->length) % p->length;
        s.bins = COMPETING, s.ghosted = true, s.lines = lines + *count;
        apply_options(p, s.first - MARGIN, sums + (int64_t)band * WIDTH, values);
        for (int place = 0; place < COMPETING; place++) {
            const int64_t bin = (s.first + place) % p->length;
            if (bin >= ar_bin_count(p) || place >= p->length || is_covered(b, band, bin)) continue;
            const bool at_edge = (place == 0 && !is_covered(b, b->count, bin - 1)) ||
                                 (place == COMPETING - 1 && !is_covered(b, b->count, bin + 1));
            if (!at_edge) rest -= ar_power(values[MARGIN + place]) * ar_multiplicity(p, bin);
            lines[(*count)++] = (ar_line){.bin = bin};
        }
        AR_KERNELS_ON(spectrum, ar_cpu_backend(), ANYRANK_F64)
            ->describe_line(&p->ctx->device, &s, lines + *count - s.lines);
    }
    return rest;
}

bool ar_transform_in_bands(const ar_sfft *p, bool may_give_up, ar_sfft_solution *solution) {
    ar_device *device = &p->ctx->device;
    bands b = {p, .segment = {p->signal.data, p->signal.first_row, p->signal.rows, p->length,
                              p->is_complex}};
    *solution = (ar_sfft_solution){.spectra = 1, .samples = p->length};
    if (may_give_up && p->wanted > MOST_TONES && !ar_is_narrow_band(p)) return true;
    solution->lines = ar_allocate(device, AR_HOST, p->wanted, sizeof *solution->lines);
    ar_begin_phase(device, AR_PHASE_HASH);
    glimpse g = {0};
    const bool narrow = ar_is_narrow_band(p);
    if (!narrow && !look_at_frames(p, &g)) return false;
    b.energy = g.energy;
    /* Most signals that will not do show that before a pass over all samples. */
    if (!narrow && !locate(&b, &g, may_give_up)) return true;
    if (!take_samples(&b, solution)) return false;
    if (solution->out_of_range) return true;
    if (narrow)
        cover_the_band(&b);
    else if (!locate(&b, &g, may_give_up))
        b.count = 0, b.has_ends = false;

    ar_begin_phase(device, AR_PHASE_VERIFY);
    ar_complex sums[MOST_BANDS * WIDTH];
    ar_line lines[MOST_BANDS * COMPETING];
    int64_t count = 0;
    if (b.count && !ar_sum_bands(p, &b.segment, b.centres, b.count, WIDTH, sums)) return false;
    const double rest = list_lines(&b, sums, lines, &count);
    ar_sort_lines(lines, count);
    ar_choose_lines(p, lines, count, solution->lines);
    solution->tally.energy = b.energy;
    solution->certain = solution->verified =
        narrow || bound_from(&b, fmax(rest, 0)) < solution->lines[p->wanted - 1].power;
    if (b.segment.data != p->signal.data) ar_free(device, b.segment.data);
    return ar_agree(&p->ctx->comm);
}
