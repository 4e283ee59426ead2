/* One attempt of the sparse method: from buckets to a model of the signal. Each class of tones is
 * decoded by one rank, since rounding could lead two ranks to different decisions. */
#include "sfft/problem.h"

#include "base/phase.h"
#include "mpi/collective.h"
#include "sfft/kaiser.h"

#include <stdlib.h>
#include <string.h>

enum { MANY_TONES = 200 };
/* Chance does not leave this many times as much unexplained in one class as in another. */
static const double UNEVEN = 4;

/* The tones whose bins are `residue` modulo `count`. Their buckets hold them times `count`. */
typedef struct {
    int residue, count;
} tone_class;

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
static int unfold(const ar_sfft *p, const ar_model *model, tone_class own, ar_tone *out, int room) {
    int count = 0;
    for (int64_t i = 0; i < model->count && count + 2 <= room; i++) {
        const ar_tone tone = {model->tones[i].bin, ar_scaled(model->tones[i].value, own.count)},
                      image = {p->length - tone.bin, ar_conjugate(tone.value)};
        if (tone.bin % own.count == own.residue) out[count++] = tone;
        if (ar_multiplicity(p, tone.bin) == 2 && image.bin % own.count == own.residue)
            out[count++] = image;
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
static void estimate_errors(const ar_sfft *p, const ar_hashes *h, int classes, const ar_decoding *d,
                            ar_model *model) {
    double window_energy = 0;
    for (int i = -12; i <= 12; i++)
        window_energy += pow(ar_kaiser_gain(i / 4.0), 2) / (4.0 * classes * h->buckets);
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
static void decode(const ar_sfft *p, const ar_hashes *h, tone_class own, ar_complex *buckets,
                   const ar_model *model, ar_decoding *decoding, ar_tone *tones) {
    ar_device *device = &p->ctx->device;
    const ar_sfft_kernels *kernels = AR_KERNELS(sfft, device, ANYRANK_F64);
    const int64_t measurements = (int64_t)AR_HASHES * h->shifts, entries = ar_count_entries(h);
    const int room = 2 * h->buckets;
    char *zeros = ar_zeroed(device, AR_BACKEND,
                            2 * entries * (int64_t)sizeof(ar_complex) +
                                AR_SUM_SLOTS * (int64_t)sizeof(double) + (int64_t)sizeof *decoding,
                            1);
    ar_decoder d = {
        .hashes = *h,
        .mirrored = !p->is_complex && 2 * own.residue % own.count == 0,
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
    const int known = unfold(p, model, own, tones, room);
    if (known) ar_copy(device, &d.decoding->tones, &known, sizeof known);
    ar_copy(device, d.tones, tones, known * (int64_t)sizeof *tones);

    AR_KERNELS(spectrum, device, ANYRANK_F64)
        ->transform(device, &(ar_transforms){h->buckets, measurements, measurements, 1, true},
                    buckets, buckets);
    kernels->decode(device, &d);
    ar_fetch(device, decoding, d.decoding, sizeof *decoding);
    decoding->tones = (int)ar_min(decoding->tones, room);
    ar_fetch(device, tones, d.tones, decoding->tones * (int64_t)sizeof *tones);
    for (ar_tone *tone = tones; tone < tones + decoding->tones; tone++)
        tone->value =
            ar_scaled(tone->value, tone->bin % own.count == own.residue ? 1.0 / own.count : 0);
}

/* The figures that the classes' buckets would give if they were one set. */
static ar_decoding join_figures(const ar_decoding *list, int classes, bool *uneven) {
    const double gain = (double)classes * classes;
    ar_decoding all = {0};
    double least = INFINITY, most = 0;
    for (const ar_decoding *d = list; d < list + classes; d++) {
        all.tones += d->tones;
        all.measured += d->measured / gain / classes, all.held_out += d->held_out / gain / classes;
        all.worst = ar_max(all.worst, ar_magnitude_key(ar_from_bits(d->worst) / gain));
        least = fmin(least, d->held_out), most = fmax(most, d->held_out);
    }
    *uneven = most > UNEVEN * least;
    return all;
}

/* Packs the classes' tones, which lie `room` apart. Those of other ranks become 0, so that a sum of
 * words gathers them. */
static bool share_tones(ar_comm *comm, ar_decoding *list, int classes, ar_tone *tones,
                        int64_t room) {
    const int64_t word = sizeof(int64_t), size = sizeof *tones;
    if (!ar_add_words(comm, (int64_t *)list, classes * (int64_t)sizeof *list / word)) return false;
    int64_t count = 0;
    for (int i = 0; i < classes; count += list[i++].tones)
        if (i % comm->ranks == comm->rank)
            memmove(tones + count, tones + i * room, list[i].tones * size);
        else
            memset(tones + count, 0, list[i].tones * size);
    return ar_add_words(comm, (int64_t *)tones, count * size / word);
}

bool ar_measure_and_decode(const ar_sfft *p, const ar_segment *segment, const ar_hashes *h,
                           int classes, ar_model *model, double *measured) {
    anyrank_context *ctx = p->ctx;
    ar_device *device = &ctx->device;
    const int64_t room = 2L * h->buckets;
    ar_tone *tones = ar_allocate(device, AR_PINNED, classes * room, sizeof *tones);
    ar_decoding *list = ar_zeroed(device, AR_HOST, classes, sizeof *list);
    const ar_scope scope = ar_scope_begin(device);
    ar_complex *buckets = ar_fold_signal(p, segment, *h, classes);
    if (!buckets) return false;

    ar_begin_phase(device, AR_PHASE_DECODE);
    for (int i = ctx->comm.rank; i < classes; i += ctx->comm.ranks) {
        const ar_scope of_class = ar_scope_begin(device);
        decode(p, h, (tone_class){i, classes}, buckets + i * ar_count_entries(h), model, &list[i],
               tones + i * room);
        ar_scope_end(device, of_class);
    }
    ar_scope_end(device, scope);
    if (!ar_agree(&ctx->comm) || !share_tones(&ctx->comm, list, classes, tones, room)) return false;
    bool uneven;
    const ar_decoding decoding = join_figures(list, classes, &uneven);
    /* A GPU can read the whole signal while the host puts many promising tones in order. */
    if (!p->options.skip_verify && decoding.tones > MANY_TONES &&
        decoding.held_out < decoding.measured / 100)
        ar_queue_probes(p, segment, model);
    fold_into(p, tones, decoding.tones, model);
    estimate_errors(p, h, classes, &decoding, model);
    model->uneven = uneven;
    *measured = decoding.measured;
    return true;
}
