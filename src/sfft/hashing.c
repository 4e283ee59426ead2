/* One attempt of the sparse method: draw hashes, fold the signal into buckets, decode them. */
#include "sfft/problem.h"

#include "base/phase.h"
#include "base/random.h"
#include "mpi/reduction.h"
#include "sfft/kaiser.h"

#include <stdlib.h>

enum { MANY_TONES = 200 };

/* Euclid's algorithm. */
int64_t ar_inverse_mod(int64_t value, int64_t n) {
    int64_t a = n, b = value, x = 0, y = 1;
    while (b) {
        const int64_t quotient = a / b, rest = a - quotient * b, next = x - quotient * y;
        a = b, b = rest, x = y, y = next;
    }
    return a == 1 ? (x + n) % n : 0;
}

/* Shifts grow about fourfold, or beyond 2^36 samples faster, from a third of the buckets to a
 * quarter of the length: the first tells where in its bucket a tone is without ambiguity, and the
 * last tells adjacent bins apart. */
ar_hashes ar_draw_hashes(const ar_sfft *p, int buckets, int attempt) {
    const int64_t n = p->length;
    const double longest = fmax((double)n / 4, 1), shortest = fmin(buckets / 3.0, longest);
    ar_hashes h = {.length = n,
                   .buckets = buckets,
                   .shifts =
                       (int)fmin(2 + fmax(1, ceil(log2(longest / shortest) / 2)), AR_MOST_SHIFTS)};
    uint64_t draws = 0;
#define NEXT_DRAW ar_draw(p->options.seed, AR_DRAW_HASH, attempt, draws++)
    for (int i = 1; i < h.shifts; i++) {
        const double step = shortest * pow(longest / shortest, (i - 1.0) / (h.shifts - 2));
        h.steps[i] = ar_max(llround(step * (0.9 + 0.2 * ar_uniform(NEXT_DRAW, 0))), 1) % n;
    }
    for (int hash = 0; hash < AR_HASHES; hash++) {
        while (n > 1 && h.inverses[hash] == 0) {
            h.multipliers[hash] = ar_below(NEXT_DRAW, n);
            h.inverses[hash] = ar_inverse_mod(h.multipliers[hash], n);
        }
        const int64_t origin = ar_below(NEXT_DRAW, n);
        for (int i = 0; i < h.shifts; i++)
            h.offsets[hash * h.shifts + i] =
                hash < AR_DECODING_HASHES
                    ? (origin + ar_multiply_mod(h.multipliers[hash], h.steps[i], n)) % n
                    : ar_below(NEXT_DRAW, n);
    }
#undef NEXT_DRAW
    return h;
}

static int by_size(const void *first, const void *second) {
    const ar_tone *a = first, *b = second;
    const double x = ar_power(a->value), y = ar_power(b->value);
    return x != y ? (x > y ? -1 : 1) : (a->bin > b->bin) - (a->bin < b->bin);
}

static int by_bin(const void *first, const void *second) {
    const ar_tone *a = first, *b = second;
    return (a->bin > b->bin) - (a->bin < b->bin);
}

void ar_sort_tones(ar_model *model) {
    qsort(model->tones, model->count, sizeof *model->tones, by_size);
}

/* The decoder works on both members of a real signal's conjugate pairs. */
static int unfold(const ar_sfft *p, const ar_model *model, ar_tone *out, int room) {
    int count = 0;
    for (int64_t i = 0; i < model->count && count + 2 <= room; i++) {
        const ar_tone tone = out[count++] = model->tones[i];
        if (ar_multiplicity(p, tone.bin) == 2)
            out[count++] = (ar_tone){p->length - tone.bin, ar_conjugate(tone.value)};
    }
    return count;
}

/* Leaves out the dropped tones, and averages each conjugate pair into its lower member. */
static void fold_into(const ar_sfft *p, ar_tone *tones, int count, ar_model *model) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        ar_tone tone = tones[i];
        if (!p->is_complex && 2 * tone.bin > p->length)
            tone = (ar_tone){p->length - tone.bin, ar_conjugate(tone.value)};
        if (!p->is_complex && ar_multiplicity(p, tone.bin) == 1) tone.value.im = 0;
        if (ar_power(tone.value) > 0) tones[kept++] = tone;
    }
    if (!p->is_complex) qsort(tones, kept, sizeof *tones, by_bin);
    *model = (ar_model){.tones = tones, .probes = model->probes};
    for (int i = 0; i < kept; i++) {
        ar_tone tone = tones[i];
        if (i + 1 < kept && tones[i + 1].bin == tone.bin)
            tone.value = ar_scaled(ar_add_scaled(tone.value, 1, tones[++i].value), 0.5);
        model->explained += ar_power(tone.value) * ar_multiplicity(p, tone.bin);
        tones[model->count++] = tone;
    }
    ar_sort_tones(model);
}

/* What the held-out hash, which no fit has seen, says of the model. The bound is statistical: a
 * tone leaves at least 0.62 of its power in two adjacent buckets. The factor 1.35 is empirical. */
static void estimate_errors(const ar_sfft *p, const ar_hashes *h, const ar_decoding *d,
                            ar_model *model) {
    double window_energy = 0;
    for (int i = -12; i <= 12; i++)
        window_energy += pow(ar_kaiser_gain(i / 4.0), 2) / (4.0 * h->buckets);
    model->unexplained = d->held_out / window_energy;
    model->bound = sqrt(ar_from_bits(d->worst) / 0.62);
    model->standard_error = 1.35 * sqrt(d->held_out / (AR_DECODING_HASHES * h->shifts));
    model->exact =
        model->unexplained <= p->rounding * p->rounding * (model->unexplained + model->explained);
}

static void *carve(char **block, int64_t count, int64_t size) {
    void *part = *block;
    *block += count * size;
    return part;
}

/* Whatever starts as zeros is carved from one block, so that an
 * attempt makes few calls to the device. */
static void decode(const ar_sfft *p, const ar_hashes *h, ar_complex *buckets, const ar_model *model,
                   ar_decoding *decoding, ar_tone *tones, int room) {
    ar_device *device = &p->ctx->device;
    const ar_sfft_kernels *kernels = AR_KERNELS(sfft, device, ANYRANK_F64);
    const int64_t measurements = (int64_t)AR_HASHES * h->shifts,
                  entries = measurements * h->buckets;
    char *zeros = ar_zeroed(device, AR_BACKEND,
                            2 * entries * (int64_t)sizeof(ar_complex) +
                                AR_SUM_SLOTS * (int64_t)sizeof(double) + (int64_t)sizeof *decoding,
                            1);
    ar_decoder d = {
        .hashes = *h,
        .mirrored = !p->is_complex,
        .epsilon = p->rounding / 100,
        .room = room,
        .tones = ar_allocate(device, AR_BACKEND, room, sizeof(ar_tone)),
        .columns = ar_allocate(device, AR_BACKEND, room, sizeof(ar_column)),
        .residual = buckets,
        .powers = ar_allocate(device, AR_BACKEND, (int64_t)AR_HASHES * h->buckets, sizeof(double)),
        .candidates = ar_allocate(device, AR_BACKEND, 2L * room, sizeof(int64_t)),
        .known = ar_allocate(device, AR_BACKEND, 2L * room, sizeof(int64_t))};
    if (ar_failed(device)) return;
    d.images[0] = carve(&zeros, entries, sizeof(ar_complex));
    d.images[1] = carve(&zeros, entries, sizeof(ar_complex));
    d.sums = carve(&zeros, AR_SUM_SLOTS, sizeof(double));
    d.decoding = carve(&zeros, 1, sizeof *decoding);
    const int known = unfold(p, model, tones, room);
    if (known) ar_copy(device, &d.decoding->tones, &known, sizeof known);
    ar_copy(device, d.tones, tones, known * (int64_t)sizeof *tones);

    AR_KERNELS(spectrum, device, ANYRANK_F64)
        ->transform(device, &(ar_transforms){h->buckets, measurements, measurements, 1, true},
                    buckets, buckets);
    kernels->decode(device, &d);
    ar_fetch(device, decoding, d.decoding, sizeof *decoding);
    decoding->tones = (int)ar_min(decoding->tones, room);
    ar_fetch(device, tones, d.tones, decoding->tones * (int64_t)sizeof *tones);
}

/* Only the first rank decodes: rounding could otherwise lead ranks to different decisions. */
bool ar_measure_and_decode(const ar_sfft *p, const ar_segment *segment, const ar_hashes *h,
                           ar_model *model, double *measured) {
    anyrank_context *ctx = p->ctx;
    ar_device *device = &ctx->device;
    const int room = 2 * h->buckets;
    const int64_t entries = (int64_t)AR_HASHES * h->shifts * h->buckets;
    ar_tone *tones = ar_allocate(device, AR_PINNED, room, sizeof *tones);
    const ar_scope scope = ar_scope_begin(device);
    double *window = ar_allocate(device, AR_BACKEND, 4L * h->buckets, sizeof *window);
    ar_complex *buckets = ar_allocate(device, AR_BACKEND, entries, sizeof *buckets);
    if (!ar_agree(&ctx->comm)) return false;
    ar_begin_phase(device, AR_PHASE_HASH);
    p->kernels->fold(device, segment, h, window, buckets);
    ar_add_buffer(&ctx->comm, AR_DOUBLES, buckets, 2 * entries);

    ar_begin_phase(device, AR_PHASE_DECODE);
    ar_decoding decoding = {0};
    if (ctx->comm.rank == 0) decode(p, h, buckets, model, &decoding, tones, room);
    ar_scope_end(device, scope);
    if (!ar_agree(&ctx->comm)) return false;
    ar_broadcast(&ctx->comm, &decoding, sizeof decoding, 0);
    ar_broadcast(&ctx->comm, tones, decoding.tones * (int64_t)sizeof *tones, 0);
    /* A GPU can read the whole signal while the host puts many promising tones in order. */
    if (!p->options.skip_verify && decoding.tones > MANY_TONES &&
        decoding.held_out < decoding.measured / 100)
        ar_queue_probes(p, segment, model);
    fold_into(p, tones, decoding.tones, model);
    estimate_errors(p, h, &decoding, model);
    *measured = decoding.measured;
    return true;
}
