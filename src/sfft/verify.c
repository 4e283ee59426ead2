/* Whether the tones that the samples gave are the largest of the whole signal.
 *
 * Samples cannot see an event that none of them hit, nor order near-ties. So one pass measures what
 * the tones leave over (sfft/probes.h). If that is rounding, they are the signal. If it is the
 * noise that the samples showed, the tones that could be among the largest are summed directly,
 * and the held-out hash bounds the rest. If it is more, only Parseval's theorem can still prove
 * them: no coefficient that was not summed can exceed the energy that the summed ones leave. */
#include "sfft/problem.h"

#include "base/random.h"
#include "mpi/collective.h"
#include "sfft/probes.h"

enum { SUMMED_TOGETHER = 128, SUMS_WORTH_MAKING = 64 };
/* The probes' mean square exceeds the truth by this factor once in 1e8 runs. */
static const double MOST_PROBE_SCATTER = 8;
/* In standard errors: of an estimate, and what an event too faint for the probes could add. */
static const double ESTIMATE_MARGIN = 8, EVENT_MARGIN = 4;

bool ar_in_band(const ar_sfft *p, int64_t bin) {
    return ar_signed_bin(p, bin) >= p->lowest && ar_signed_bin(p, bin) <= p->highest;
}

double ar_size_at(const ar_sfft *p, const ar_model *model, int64_t place) {
    for (int64_t i = 0; i < model->count; i++)
        if (ar_in_band(p, model->tones[i].bin) && place-- == 0)
            return sqrt(ar_power(model->tones[i].value));
    return 0;
}

bool ar_holds_the_largest(const ar_sfft *p, const ar_model *model) {
    const double unseen = model->bound + EVENT_MARGIN * model->standard_error;
    return model->exact || fmax(model->bound / 0.8, unseen) < ar_size_at(p, model, p->wanted - 1);
}

static ar_chirp draw_chirp(const ar_sfft *p, int64_t *inverse_rate) {
    const int64_t n = p->length;
    ar_chirp chirp;
    uint64_t draws = 0;
    for (int i = 0; i < AR_PROBES; i++)
        chirp.bins[i] = ar_below(ar_draw(p->options.seed, AR_DRAW_PROBE, 0, draws++), n);
    do {
        chirp.rate = ar_below(ar_draw(p->options.seed, AR_DRAW_PROBE, 0, draws++), n);
        *inverse_rate = ar_inverse_mod(chirp.rate, n);
    } while (n > 1 && *inverse_rate == 0);
    if (chirp.rate % 2 && n % 2) chirp.rate += n;
    return chirp;
}

/* The model's probe, but for the factor that all share: the sum of the chirp itself. */
static ar_complex predict(const ar_sfft *p, const ar_model *model, const ar_chirp *chirp,
                          int64_t inverse_rate, int probe) {
    const int64_t n = p->length;
    ar_complex sum = {0, 0};
    for (const ar_tone *tone = model->tones; tone < model->tones + model->count; tone++) {
        for (int mirrored = 0; mirrored < ar_multiplicity(p, tone->bin); mirrored++) {
            const int64_t bin = mirrored ? n - tone->bin : tone->bin;
            const int64_t centre = ar_multiply_mod(bin + n - chirp->bins[probe], inverse_rate, n);
            sum = ar_add_product(sum, mirrored ? ar_conjugate(tone->value) : tone->value,
                                 ar_conjugate(ar_chirp_at(chirp, centre, n)));
        }
    }
    return sum;
}

void ar_queue_probes(const ar_sfft *p, const ar_segment *segment, ar_model *model) {
    if (model->probes) return;
    int64_t inverse_rate;
    const ar_chirp chirp = draw_chirp(p, &inverse_rate);
    model->probes = ar_zeroed(&p->ctx->device, AR_BACKEND, 1, sizeof *model->probes);
    if (model->probes) p->kernels->probe(&p->ctx->device, segment, &chirp, model->probes);
}

/* The signal's mean power, and an estimate of that of the signal less the model. */
static bool probe(const ar_sfft *p, const ar_segment *segment, ar_model *model, double *power,
                  double *left_over) {
    ar_device *device = &p->ctx->device;
    const double n = (double)p->length;
    int64_t inverse_rate;
    const ar_chirp chirp = draw_chirp(p, &inverse_rate);
    ar_probing probing = {0};
    ar_queue_probes(p, segment, model);
    ar_complex predicted[AR_PROBES];
    for (int i = 0; i < AR_PROBES; i++)
        predicted[i] = predict(p, model, &chirp, inverse_rate, i);
    if (model->probes) ar_fetch(device, &probing, model->probes, sizeof probing);
    ar_add_doubles(&p->ctx->comm, (double *)&probing, sizeof probing / sizeof(double));
    *power = (probing.energy + probing.energy_rest) / n;

    /* The chirp's sum is a Gauss sum: the root of n times one of the eighth roots of unity. */
    *left_over = INFINITY;
    for (int eighth = 0; eighth < 8; eighth++) {
        const ar_complex negated = ar_scaled(ar_turn(eighth / 8.0), -sqrt(n));
        double squares = 0;
        for (int i = 0; i < AR_PROBES; i++)
            squares += ar_power(ar_add_product(probing.sums[i], negated, predicted[i]));
        *left_over = fmin(*left_over, squares / AR_PROBES / n);
    }
    return ar_agree(&p->ctx->comm);
}

/* Tones `first` to `count` get their exact values, and take their places among those before. */
static bool sum_directly(const ar_sfft *p, const ar_segment *segment, ar_model *model,
                         int64_t first, int64_t count) {
    for (int64_t done = first; done < count; done += SUMMED_TOGETHER) {
        const int together = (int)ar_min(SUMMED_TOGETHER, count - done);
        int64_t bins[SUMMED_TOGETHER];
        ar_complex values[SUMMED_TOGETHER];
        for (int i = 0; i < together; i++)
            bins[i] = model->tones[done + i].bin;
        if (!ar_sum_bands(p, segment, bins, together, 1, values)) return false;
        for (int i = 0; i < together; i++) {
            ar_tone *tone = &model->tones[done + i];
            const ar_complex exact = ar_scaled(values[i], 1 / (double)p->length);
            model->explained +=
                (ar_power(exact) - ar_power(tone->value)) * ar_multiplicity(p, tone->bin);
            tone->value = exact;
        }
    }
    ar_sort_tones(&(ar_model){.tones = model->tones, .count = count});
    return true;
}

/* The tones that could be among the largest, to judge by the first `known`. */
static int64_t count_candidates(const ar_sfft *p, const ar_model *model, int64_t known) {
    const ar_model first = {.tones = model->tones, .count = known};
    const double threshold =
        ar_size_at(p, &first, p->wanted - 1) - ESTIMATE_MARGIN * model->standard_error;
    int64_t count = known < model->count ? known : 0;
    while (count < model->count && sqrt(ar_power(model->tones[count].value)) >= threshold)
        count++;
    return count;
}

static bool proved_by_parseval(const ar_sfft *p, const ar_model *model, double power) {
    double rest = power * (1 + p->rounding);
    for (const ar_tone *tone = model->tones; tone < model->tones + model->count; tone++)
        rest -= ar_power(tone->value) * ar_multiplicity(p, tone->bin);
    return sqrt(fmax(rest, 0)) < ar_size_at(p, model, p->wanted - 1);
}

bool ar_verify(const ar_sfft *p, const ar_segment *segment, bool may_give_up, ar_model *model,
               ar_sfft_solution *solution) {
    const int64_t most_sums = may_give_up ? SUMS_WORTH_MAKING : INT64_MAX;
    int64_t summed = 0, wanted = model->exact ? 0 : count_candidates(p, model, model->count);
    solution->certain = false;
    if (wanted > most_sums) return true;
    ar_begin_phase(&p->ctx->device, AR_PHASE_VERIFY);
    double power, left_over;
    if (!probe(p, segment, model, &power, &left_over)) return false;
    solution->out_of_range = !ar_in_range(p, power);
    solution->tally.energy = power * (double)p->length * (double)p->length;
    if (solution->out_of_range) return true;

    bool as_sampled =
        left_over <= MOST_PROBE_SCATTER * (model->unexplained + p->rounding * p->rounding * power);
    if (!as_sampled) wanted = model->count;
    while (summed < wanted) {
        if (wanted > most_sums) return true;
        if (!sum_directly(p, segment, model, summed, wanted)) return false;
        summed = wanted;
        if (summed < model->count) wanted = count_candidates(p, model, summed);
    }
    as_sampled &= power - model->explained <= 1.5 * model->unexplained + p->rounding * power;
    if (summed) model->count = summed;
    solution->certain = solution->verified = (as_sampled && ar_holds_the_largest(p, model)) ||
                                             (summed && proved_by_parseval(p, model, power));
    if (solution->verified) model->standard_error = 0;
    return true;
}
