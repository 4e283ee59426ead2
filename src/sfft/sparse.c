/* The sparse method.
 *
 * Reading x[s j + T] for a random multiplier s permutes the spectrum. A short window and a fold
 * then sum it into B buckets, each ruled by at most one tone, whose phase turns with the offset T.
 * So a few hashes at a few offsets give the tones (numerics/decoder.h) from O(k log n) samples. An
 * attempt that leaves too much unexplained is repeated with four times the buckets.
 *
 * Samples cannot see an event that none of them hit, nor order near-ties. One pass over the whole
 * signal therefore checks the energy and a few bins, and where there is noise, direct sums give the
 * exact values. */
#include "sfft/problem.h"

#include "mpi/collective.h"
#include "numerics/phase.h"
#include "numerics/random.h"

enum { LEAST_BUCKETS = 256, MOST_BUCKETS = 1 << 20, SUMMED_TOGETHER = 128 };
/* Beyond these a dense transform is cheaper: the share of the signal that attempts may read, with
 * an attempt's fixed cost counted in samples; on a GPU, the length; and the number of direct sums.
 */
enum {
    SHARE_WORTH_READING = 28,
    ATTEMPT_SAMPLES = 1 << 14,
    LEAST_GPU_LENGTH = 1 << 22,
    SUMS_WORTH_MAKING = 64
};

static bool in_band(const ar_sfft *p, int64_t bin) {
    return ar_signed_bin(p, bin) >= p->lowest && ar_signed_bin(p, bin) <= p->highest;
}

/* The size of the in-band tone at this place, from 0, or 0 if there are fewer. */
static double size_at(const ar_sfft *p, const ar_model *model, int64_t place) {
    for (int64_t i = 0; i < model->count; i++)
        if (in_band(p, model->tones[i].bin) && place-- == 0)
            return sqrt(ar_power(model->tones[i].value));
    return 0;
}

static bool holds_the_largest(const ar_sfft *p, const ar_model *model) {
    return model->exact || model->bound < 0.8 * size_at(p, model, p->wanted - 1);
}

/* A copy with the mean removed, the window applied and the scale set, if any is asked for. */
static bool condition(const ar_sfft *p, ar_segment *segment, double *removed) {
    ar_device *device = &p->ctx->device;
    if (!p->options.remove_mean && !p->options.window && p->factor == 1) return true;
    void *copy = ar_allocate(device, AR_BACKEND, segment->count, ar_type_bytes(p->signal.type));
    ar_frame_sums *sums = ar_zeroed(device, AR_BACKEND, 1, sizeof *sums), total = {0};
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_frames frames = {*segment, segment->count, 0, 1};
    p->kernels->condition(device, &frames, &(ar_conditioning){.factor = p->factor}, copy);
    frames.segment.data = segment->data = copy;
    if (p->options.remove_mean) {
        p->kernels->sum_frames(device, &frames, sums);
        ar_add_buffers(&p->ctx->comm, AR_DOUBLES, sums, sums, sizeof total / sizeof(double));
        ar_fetch(device, &total, sums, sizeof total);
        *removed = ar_power(ar_scaled(total.sum, 1 / (double)p->length));
    }
    p->kernels->condition(device, &frames,
                          &(ar_conditioning){sums, 1, p->options.window, segment->first, p->length},
                          copy);
    return true;
}

static bool search(const ar_sfft *p, const ar_segment *segment, bool may_give_up, ar_model *model,
                   ar_sfft_solution *solution) {
    const int64_t tones = p->wanted * (p->is_complex ? 1 : 2);
    if (may_give_up && p->signal.memory == ANYRANK_DEVICE && p->length < LEAST_GPU_LENGTH)
        return true;
    int64_t budget = may_give_up ? p->length / SHARE_WORTH_READING : ar_max(p->length / 2, 1 << 21);
    int buckets = LEAST_BUCKETS;
    while (buckets < 4 * tones && buckets < MOST_BUCKETS)
        buckets *= 2;
    for (int attempt = 0; buckets <= MOST_BUCKETS && !solution->certain; attempt++, buckets *= 4) {
        const ar_hashes hashes = ar_draw_hashes(p, buckets, attempt);
        const int64_t samples = 4L * AR_HASHES * hashes.shifts * buckets;
        budget -= samples + ATTEMPT_SAMPLES;
        if (budget < 0 && (may_give_up || attempt > 0)) break;
        double measured;
        if (!ar_measure_and_decode(p, segment, &hashes, model, &measured)) return false;
        solution->samples += samples;
        solution->out_of_range = !ar_in_range(p, measured);
        if (solution->out_of_range) break;
        solution->certain = holds_the_largest(p, model);
    }
    return true;
}

/* The signal's mean power, and whether a few random bins are as the model has them. */
static bool probe(const ar_sfft *p, const ar_segment *segment, const ar_model *model,
                  double *power) {
    const double n = (double)p->length;
    int64_t bins[AR_PROBES];
    for (int i = 0; i < AR_PROBES; i++)
        bins[i] = ar_below(ar_draw(p->options.seed, AR_DRAW_PROBE, 0, i),
                           p->is_complex ? p->length : p->length / 2 + 1);
    ar_probing probing = p->kernels->probe(&p->ctx->device, segment, bins);
    ar_add_doubles(&p->ctx->comm, (double *)&probing, sizeof probing / sizeof(double));
    *power = (probing.energy + probing.energy_rest) / n;

    bool agrees = true;
    for (int i = 0; i < AR_PROBES; i++) {
        ar_complex error = ar_scaled(probing.sums[i], 1 / n);
        for (int64_t j = 0; j < model->count; j++)
            if (model->tones[j].bin == bins[i])
                error = ar_add_scaled(error, -1, model->tones[j].value);
        agrees &= ar_power(error) <=
                  (model->exact ? p->rounding * p->rounding * *power : model->bound * model->bound);
    }
    return agrees;
}

/* The tones that could be among the largest get their exact values; the others keep their
 * estimates. */
static int64_t count_candidates(const ar_sfft *p, const ar_model *model) {
    const double threshold = size_at(p, model, p->wanted - 1) - 8 * model->standard_error;
    int64_t count = 0;
    while (count < model->count && sqrt(ar_power(model->tones[count].value)) >= threshold)
        count++;
    return count;
}

static bool sum_directly(const ar_sfft *p, const ar_segment *segment, ar_model *model,
                         int64_t count) {
    ar_device *device = &p->ctx->device;
    for (int64_t done = 0; done < count; done += SUMMED_TOGETHER) {
        const int together = (int)ar_min(SUMMED_TOGETHER, count - done);
        const ar_scope scope = ar_scope_begin(device);
        int64_t bins[SUMMED_TOGETHER];
        ar_complex values[SUMMED_TOGETHER] = {{0}};
        for (int i = 0; i < together; i++)
            bins[i] = model->tones[done + i].bin;
        const int64_t *uploaded = ar_upload(device, bins, together, sizeof *bins);
        ar_complex *sums = ar_zeroed(device, AR_BACKEND, together, sizeof *sums);
        if (sums) p->kernels->add_direct_sums(device, segment, uploaded, together, sums);
        if (sums) ar_fetch(device, values, sums, together * (int64_t)sizeof *sums);
        ar_scope_end(device, scope);
        if (!ar_agree(&p->ctx->comm)) return false;
        ar_add_doubles(&p->ctx->comm, (double *)values, 2 * together);
        for (int i = 0; i < together; i++) {
            ar_tone *tone = &model->tones[done + i];
            const ar_complex exact = ar_scaled(values[i], 1 / (double)p->length);
            model->explained +=
                (ar_power(exact) - ar_power(tone->value)) * ar_multiplicity(p, tone->bin);
            tone->value = exact;
        }
    }
    model->count = count;
    ar_sort_tones(model);
    return true;
}

static bool verify(const ar_sfft *p, const ar_segment *segment, bool may_give_up, ar_model *model,
                   ar_sfft_solution *solution) {
    const int64_t candidates = model->exact ? 0 : count_candidates(p, model);
    solution->certain = !may_give_up || candidates <= SUMS_WORTH_MAKING;
    if (!solution->certain) return true;
    ar_begin_phase(&p->ctx->device, AR_PHASE_VERIFY);
    double power;
    solution->certain = probe(p, segment, model, &power);
    solution->out_of_range = !ar_in_range(p, power);
    solution->energy = power * (double)p->length * (double)p->length;
    if (solution->certain && candidates && !sum_directly(p, segment, model, candidates))
        return false;
    solution->certain &=
        power - model->explained <= 1.5 * model->unexplained + p->rounding * power &&
        holds_the_largest(p, model);
    solution->verified = solution->certain;
    if (solution->verified) model->standard_error = 0;
    return ar_agree(&p->ctx->comm);
}

static void list_lines(const ar_sfft *p, const ar_model *model, double removed,
                       ar_sfft_solution *solution) {
    const double n = (double)p->length;
    ar_line *sorted = ar_allocate(&p->ctx->device, AR_HOST, model->count, sizeof *sorted);
    solution->lines = ar_allocate(&p->ctx->device, AR_HOST, p->wanted, sizeof *sorted);
    if (!solution->lines) return;
    int64_t count = 0;
    for (int64_t i = 0; i < model->count; i++)
        if (in_band(p, model->tones[i].bin))
            sorted[count++] =
                (ar_line){.value = ar_scaled(model->tones[i].value, n), .bin = model->tones[i].bin};
    if (solution->energy == 0) solution->energy = (model->explained + model->unexplained) * n * n;
    ar_choose_lines(p, sorted, count,
                    p->rounding * p->rounding * (solution->energy + removed * n * n),
                    solution->lines);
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
        !verify(p, &segment, may_give_up, &model, solution))
        return false;
    if (solution->certain && !solution->verified && !model.exact &&
        size_at(p, &model, p->wanted - 1) - size_at(p, &model, p->wanted) <
            4 * model.standard_error)
        ar_notify(p->ctx, ANYRANK_WARNING,
                  "the last coefficient is within noise of the next, so without "
                  "verifying, the set is not certain");
    list_lines(p, &model, removed, solution);
    if (segment.data != p->signal.data) ar_free(&p->ctx->device, segment.data);
    return ar_agree(&p->ctx->comm);
}
