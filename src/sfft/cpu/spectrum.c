/* The steps about a dense transform. */
#include "base/cpu/loops.h"
#include "sfft/cpu/frames.h"
#include "sfft/cpu/top_lines.h"
#include "sfft/four_step.h"
#include "sfft/picking.h"

AR_SPECTRUM_STEPS(DEFINE_LONG_STEP)

AR_TUNED(ar_spectrum_kernels, transform);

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
    AR_SPECTRUM_STEPS(AR_NAME_STEP) condition, rank_group, pick_lines, AR_VARIANT(ar_transform),
    sum_frames};
