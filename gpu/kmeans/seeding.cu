/* The local steps of k-means|| and of greedy k-means++. */
#include "gpu/kmeans/pairs.cuh"
#include "kmeans/seeding_steps.h"

namespace {

ar_sum keep_nearer(ar_device *device, const ar_points *points, ar_nearest fresh, int offset,
                   ar_nearest nearest) {
    return sum_each(device, points->rows, [=, p = *points] __device__(int64_t row) {
        return ar_keep_nearer(&p, row, fresh, offset, nearest);
    });
}

int64_t draw(ar_device *device, const ar_points *points, const void *squares, ar_sampling sampling,
             int64_t *rows, int64_t room) {
    auto *drawn = begin_result<unsigned long long>(device);
    for_each(device, points->rows, [=, p = *points] __device__(int64_t row) {
        if (!ar_is_drawn(&p, row, static_cast<const real *>(squares), sampling)) return;
        const int64_t slot = int64_t(atomicAdd(drawn, 1));
        if (slot < room) rows[slot] = row;
    });
    return int64_t(end_result(device, drawn));
}

void tally(ar_device *device, const ar_points *points, const int32_t *labels, const void *factors,
           double unit, int64_t *tallies) {
    for_each(device, points->rows, [=, p = *points] __device__(int64_t row) {
        ar_add_atomically(tallies + labels[row], ar_weight_in_units(&p, row, factors, unit));
    });
}

void weigh_trials(ar_device *device, const ar_trials *trials, double unit, int64_t *gains) {
    for_all_pairs(device, trials->sample, trials->trials, trials->count,
                  [=, t = *trials] __device__(int64_t row, int j, real square) {
                      if (const int64_t gain = ar_trial_gain(&t, row, square, unit))
                          ar_add_atomically(gains + j, gain);
                  });
}

/* The bits of squares rise with them. */
void take_trials(ar_device *device, const ar_trials *trials) {
    using Bits = std::conditional_t<sizeof(real) == 4, unsigned, unsigned long long>;
    for_all_pairs(
        device, trials->sample, trials->trials, trials->count,
        [kept = static_cast<Bits *>(trials->squares)] __device__(int64_t row, int, real square) {
            Bits bits;
            memcpy(&bits, &square, sizeof bits);
            if (bits < kept[row]) atomicMin(kept + row, bits);
        });
}

} // namespace

const ar_seeding_kernels AR_VARIANT(ar_seeding_kernels) = {
    .keep_nearer = keep_nearer,
    .draw = draw,
    .tally = tally,
    .weigh_trials = weigh_trials,
    .take_trials = take_trials,
};
