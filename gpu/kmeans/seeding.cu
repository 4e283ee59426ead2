/* The trials of greedy k-means++. */
#include "gpu/kmeans/pairs.cuh"

void AR_VARIANT(ar_weigh_trials)(ar_device *device, const ar_trials *trials, double unit,
                                 int64_t *gains) {
    for_all_pairs(device, trials->sample, trials->trials, trials->count,
                  [=, t = *trials] __device__(int64_t row, int j, real square) {
                      if (const int64_t gain = ar_trial_gain(&t, row, square, unit))
                          ar_add_atomically(gains + j, gain);
                  });
}

/* The bits of squares rise with them. */
void AR_VARIANT(ar_take_trials)(ar_device *device, const ar_trials *trials) {
    using Bits = std::conditional_t<sizeof(real) == 4, unsigned, unsigned long long>;
    for_all_pairs(
        device, trials->sample, trials->trials, trials->count,
        [kept = static_cast<Bits *>(trials->squares)] __device__(int64_t row, int, real square) {
            Bits bits;
            memcpy(&bits, &square, sizeof bits);
            if (bits < kept[row]) atomicMin(kept + row, bits);
        });
}
