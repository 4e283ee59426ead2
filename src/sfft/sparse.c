/* The sparse method.
 *
 * Reading x[s j + T] for a random multiplier s permutes the spectrum. A short window and a fold
 * then sum it into B buckets, each ruled by at most one tone, whose phase turns with the offset T.
 * So a few hashes at a few offsets give the tones (sfft/decoder.h) from O(k log n) samples. An
 * attempt that leaves too much unexplained is repeated with four times the buckets.
 *
 * verify.c then holds the tones against the whole signal. */
#include "sfft/problem.h"

#include "base/phase.h"
#include "mpi/collective.h"

enum { LEAST_BUCKETS = 256, MOST_BUCKETS = 1 << 20 };
/* Beyond these a dense transform is cheaper: the share of the signal that attempts may read, with
 * an attempt's fixed cost counted in samples; and on a GPU, the length.
 */
enum { SHARE_WORTH_READING = 28, ATTEMPT_SAMPLES = 1 << 14, LEAST_GPU_LENGTH = 1 << 22 };

/* A copy with the mean removed, the window applied and the scale set, if any is asked for. */
static bool condition(const ar_sfft *p, ar_segment *segment, double *removed) {
    ar_device *device = &p->ctx->device;
    if (!ar_is_conditioned(p)) return true;
    void *copy = ar_allocate(device, AR_BACKEND, segment->count, ar_type_bytes(p->signal.type));
    ar_frame_sums total;
    const ar_frame_sums *sums = ar_sum_signal(p, ar_own_samples(p), false, &total);
    if (!sums) return false;
    if (p->options.remove_mean) *removed = ar_power(ar_scaled(total.sum, 1 / (double)p->length));
    ar_condition_frames(p, ar_own_samples(p), sums, NULL, false, copy);
    segment->data = copy;
    return true;
}

static int round_buckets(int64_t least, int64_t most) {
    int buckets = LEAST_BUCKETS;
    while (buckets < least && 2L * buckets <= most)
        buckets *= 2;
    return buckets;
}

static bool try_hashes(const ar_sfft *p, const ar_segment *segment, ar_hashes h, int classes,
                       ar_model *model, ar_sfft_solution *solution) {
    double measured;
    if (!ar_measure_and_decode(p, segment, &h, classes, model, &measured)) return false;
    solution->samples += 4 * ar_count_entries(&h) * classes;
    solution->out_of_range = !ar_in_range(p, measured);
    solution->certain = !solution->out_of_range && ar_holds_the_largest(p, model);
    return true;
}

/* The tones of a comb may crowd into a few classes. Then they are decoded as one. */
static bool make_attempt(const ar_sfft *p, const ar_segment *segment, const ar_hashes *whole,
                         int attempt, ar_model *model, ar_sfft_solution *solution) {
    const int classes = ar_choose_classes(p, whole->buckets);
    if (classes > 1) {
        const ar_model before = *model;
        const int buckets = round_buckets(whole->buckets / classes, whole->buckets);
        if (!try_hashes(p, segment, ar_draw_hashes(p, buckets, attempt), classes, model, solution))
            return false;
        if (solution->certain || !model->uneven) return true;
        *model = (ar_model){before.tones, before.count, .probes = model->probes};
    }
    return try_hashes(p, segment, *whole, 1, model, solution);
}

static bool search(const ar_sfft *p, const ar_segment *segment, bool may_give_up, ar_model *model,
                   ar_sfft_solution *solution) {
    const int64_t tones = p->wanted * (p->is_complex ? 1 : 2);
    if (may_give_up && p->signal.memory == ANYRANK_DEVICE && p->length < LEAST_GPU_LENGTH)
        return true;
    int64_t budget = may_give_up ? p->length / SHARE_WORTH_READING : ar_max(p->length / 2, 1 << 21);
    /* A bin times the buckets must fit in a word. */
    const int64_t most = ar_min(MOST_BUCKETS, INT64_MAX / 2 / p->length);
    int buckets = round_buckets(4 * tones, most);
    for (int attempt = 0; buckets <= most && !solution->certain; attempt++, buckets *= 4) {
        const ar_hashes hashes = ar_draw_hashes(p, buckets, attempt);
        budget -= 4 * ar_count_entries(&hashes) + ATTEMPT_SAMPLES;
        if (budget < 0 && (may_give_up || attempt > 0)) break;
        if (!make_attempt(p, segment, &hashes, attempt, model, solution)) return false;
        if (solution->out_of_range) break;
    }
    return true;
}

static void list_lines(const ar_sfft *p, const ar_model *model, double removed,
                       ar_sfft_solution *solution) {
    const double n = (double)p->length;
    ar_line *sorted = ar_allocate(&p->ctx->device, AR_HOST, model->count, sizeof *sorted);
    solution->lines = ar_allocate(&p->ctx->device, AR_HOST, p->wanted, sizeof *sorted);
    if (!solution->lines) return;
    if (solution->tally.energy == 0)
        solution->tally.energy = (model->explained + model->unexplained) * n * n;
    const double floor = p->rounding * p->rounding * (solution->tally.energy + removed * n * n);
    int64_t count = 0;
    for (const ar_tone *tone = model->tones; tone < model->tones + model->count; tone++) {
        const ar_complex value = ar_scaled(tone->value, n);
        if (ar_in_band(p, tone->bin) && ar_power(value) > floor)
            sorted[count++] = (ar_line){value,
                                        0,
                                        tone->bin,
                                        ar_power(value),
                                        0,
                                        atan2(value.im, value.re),
                                        ar_power(value) * ar_multiplicity(p, tone->bin)};
    }
    ar_choose_lines(p, sorted, count, solution->lines);
    solution->standard_error = model->standard_error * n;
}

bool ar_transform_sparsely(const ar_sfft *p, bool may_give_up, ar_sfft_solution *solution) {
    ar_segment segment = {p->signal.data, p->signal.first_row, p->signal.rows, p->length,
                          p->is_complex};
    ar_model model = {0};
    double removed = 0;
    *solution = (ar_sfft_solution){.spectra = 1};
    if (!condition(p, &segment, &removed) || !search(p, &segment, may_give_up, &model, solution))
        return false;
    if (solution->certain && !p->options.skip_verify &&
        !ar_verify(p, &segment, may_give_up, &model, solution))
        return false;
    if (solution->certain && !solution->verified && !model.exact &&
        ar_size_at(p, &model, p->wanted - 1) - ar_size_at(p, &model, p->wanted) <
            4 * model.standard_error)
        ar_notify(p->ctx, ANYRANK_WARNING,
                  "the last coefficient is within noise of the next, so without "
                  "verifying, the set is not certain");
    list_lines(p, &model, removed, solution);
    if (segment.data != p->signal.data) ar_free(&p->ctx->device, segment.data);
    return ar_agree(&p->ctx->comm);
}
