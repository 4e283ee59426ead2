/* Dense transforms through FFTW, and the steps about them. */
#include "base/cpu/loops.h"
#include "sfft/cpu/frames.h"
#include "sfft/four_step.h"
#include "sfft/picking.h"

#include <fftw3.h>

#if AR_REAL_BITS == 32
#define FFTW(name) fftwf_##name
#else
#define FFTW(name) fftw_##name
#endif

AR_SPECTRUM_STEPS(DEFINE_LONG_STEP)
DEFINE_LONG_STEP(pick_lines, ar_spectra)

/* FFTW aborts when it cannot allocate, so as much as it may take is tried for first. A large prime
 * factor makes it convolve, in buffers of twice the length. */
static bool has_room_for_fftw(ar_device *device, const ar_transforms *t, int threads) {
    const int64_t numbers =
        (ar_has_large_factor(t->length) ? 10 : 1) * t->length * ar_min(t->count, threads);
    const int64_t bytes = 2 * numbers * (int64_t)sizeof(real) + (8 << 20);
    void *room = FFTW(malloc)(bytes);
    FFTW(free)(room);
    return room || ar_fail(device, "out of host memory: FFTW may need another %s",
                           ar_bytes_text((double)bytes).text);
}

static void transform(ar_device *device, const ar_transforms *t, const void *in, void *out) {
    const int threads = threads_for(device, t->length * t->count / 8);
    if (ar_failed(device) || t->count == 0) return;
    if (!has_room_for_fftw(device, t, threads)) return;
    const FFTW(iodim64) along = {t->length, t->stride, t->stride};
    const FFTW(iodim64) across = {t->count, t->apart, t->is_complex ? t->apart : t->length / 2 + 1};
    FFTW(init_threads)();
    FFTW(plan_with_nthreads)(threads);
    FFTW(plan)
    plan = t->is_complex
               ? FFTW(plan_guru64_dft)(1, &along, 1, &across, (void *)in, out, FFTW_FORWARD,
                                       FFTW_ESTIMATE)
               : FFTW(plan_guru64_dft_r2c)(1, &along, 1, &across, (void *)in, out, FFTW_ESTIMATE);
    FFTW(plan_with_nthreads)(1);
    if (!plan) {
        ar_fail(device, "FFTW could not plan a transform");
        return;
    }
    FFTW(execute)(plan);
    FFTW(destroy_plan)(plan);
}

/* Nearly always a group's best is its largest bin. Knowing that size spares most branches. */
static void rank_group(ar_device *device, const ar_spectra *given, int64_t count) {
    if (ar_failed(device)) return;
#pragma omp parallel num_threads(threads_for(device, count * given->group_size))
    {
        ar_spectra s = *given;
        s.along = 1;
        const ar_range items = thread_share(count);
        real unit = 0;
        for (int64_t item = items.begin; item < items.end; item++) {
            const int64_t spectrum = item / s.groups, group = item % s.groups;
            if (group == 0 || item == items.begin) unit = ar_unit_of(&s, spectrum);
            const ar_real_pair *values = (const ar_real_pair *)s.values + spectrum * s.bins;
            const int64_t end = ar_min((group + 1) * s.across, s.bins);
            ar_real_bits most = 0;
            for (int64_t i = group * s.across; i < end; i++) {
                const ar_real_bits bits = bits_of(ar_share_of(values[i], unit));
                most = bits > most ? bits : most;
            }
            s.maxima[item] = ar_group_above(&s, spectrum, group, unit, real_of(most - (most > 0)));
            if (s.maxima[item].best.bin < 0 && most > 0) ar_rank_group(given, item);
        }
    }
}

const ar_spectrum_kernels AR_VARIANT(ar_spectrum_kernels) = {
    AR_SPECTRUM_STEPS(AR_NAME_STEP) condition, rank_group, pick_lines, transform, sum_frames};
