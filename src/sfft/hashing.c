/* The sparse method's measurements: its hashes, and the fold of the signal into their buckets.
 *
 * If m divides the length n, shifts by multiples of n / m turn a tone by an angle that depends only
 * on its bin modulo m. So a transform across m such measurements parts the tones into m *classes*,
 * each of which needs an m-th of the buckets and can be decoded on a rank of its own. */
#include "sfft/problem.h"

#include "base/phase.h"
#include "base/random.h"
#include "mpi/reduction.h"

/* The classes depend on the problem alone, so one GPU decodes them in turn. Fewer buckets would not
 * keep it busy. */
enum { LEAST_CLASS_BUCKETS = 1 << 14 };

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

int ar_choose_classes(const ar_sfft *p, int buckets) {
    int classes = (int)ar_max(buckets / LEAST_CLASS_BUCKETS, 1);
    while (p->length % classes)
        classes--;
    return classes;
}

ar_complex *ar_fold_signal(const ar_sfft *p, const ar_segment *segment, ar_hashes h, int classes) {
    ar_device *device = &p->ctx->device;
    const int64_t entries = ar_count_entries(&h);
    double *window = ar_allocate(device, AR_BACKEND, 4L * h.buckets, sizeof *window);
    ar_complex *buckets = ar_allocate(device, AR_BACKEND, classes * entries, sizeof *buckets);
    if (!ar_agree(&p->ctx->comm)) return NULL;
    ar_begin_phase(device, AR_PHASE_HASH);
    for (int shift = 0; shift < classes; shift++) {
        p->kernels->fold(device, segment, &h, window, buckets + shift * entries);
        for (int i = 0; i < AR_HASHES * h.shifts; i++)
            h.offsets[i] = (h.offsets[i] + p->length / classes) % p->length;
    }
    if (classes > 1)
        AR_KERNELS(spectrum, device, ANYRANK_F64)
            ->transform(device, &(ar_transforms){classes, entries, entries, 1, true}, buckets,
                        buckets);
    ar_add_buffer(&p->ctx->comm, AR_DOUBLES, buckets, 2 * entries * classes);
    return buckets;
}
