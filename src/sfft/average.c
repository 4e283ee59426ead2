/* Welch's average of the frames' powers, for each of a rank's channels. */
#include "sfft/problem.h"

#include "mpi/collective.h"

#include <math.h>

enum { POWER_SUMS = 1 << 18, REDUCED_TOGETHER = 1 << 27 };

void ar_add_to_average(const ar_sfft *p, const ar_spectra *s, int64_t channels, double *totals) {
    ar_device *device = &p->ctx->device;
    const int64_t frames = s->count / channels, columns = channels * s->bins,
                  parts = ar_min(frames, p->signal.memory == ANYRANK_DEVICE
                                             ? ar_ceil_div(POWER_SUMS, columns)
                                             : ar_ceil_div(frames, 32));
    const ar_power_sums task = {
        s->values, channels, frames,
        s->bins,   parts,    ar_allocate(device, AR_BACKEND, parts * columns, sizeof(double))};
    p->dense->add_powers(device, &task, parts * columns);
    p->dense->add_rows(device, &(ar_row_sums){task.parts, parts, columns, totals}, columns);
}

/* The lines are picked from the roots of the mean powers, in f64. */
static void pick_lines(const ar_sfft *p, ar_sfft_solution *solution) {
    ar_device *device = &p->ctx->device;
    const int64_t bins = ar_bin_count(p), count = solution->spectra;
    ar_complex *roots = ar_allocate(device, AR_HOST, count * bins, sizeof *roots);
    ar_frame_sums *sums = ar_zeroed(device, AR_HOST, count, sizeof *sums);
    solution->lines = ar_allocate(device, AR_HOST, count * p->wanted, sizeof(ar_line));
    if (ar_failed(device)) return;
    for (int64_t spectrum = 0, i = 0; spectrum < count; spectrum++) {
        double total = 0;
        for (int64_t bin = 0; bin < bins; bin++, i++) {
            roots[i] = (ar_complex){sqrt(solution->mean_powers[i]), 0};
            total += solution->mean_powers[i] * ar_multiplicity(p, bin);
        }
        sums[spectrum].energy = total / (double)p->length;
    }
    ar_sfft wide = *p;
    wide.dense = AR_KERNELS(spectrum, device, ANYRANK_F64), wide.signal.type = ANYRANK_F64;
    const ar_spectra s =
        ar_describe_spectra(p, ar_upload(device, roots, count * bins, sizeof *roots), count,
                            ar_upload(device, sums, count, sizeof *sums));
    solution->tally.energy = ar_pick_from_lists(&wide, s, solution->lines);
    ar_tally_lines(solution->lines, count * p->wanted, &solution->tally);
}

bool ar_finish_average(const ar_sfft *p, const double *totals, ar_sfft_solution *solution) {
    ar_comm *comm = &p->ctx->comm;
    solution->spectra = ar_own_channels(p);
    const int64_t count = solution->spectra * ar_bin_count(p);
    double *powers = solution->mean_powers =
        ar_allocate(comm->device, AR_HOST, count, sizeof *powers);
    if (powers) ar_fetch(comm->device, powers, totals, count * (int64_t)sizeof *powers);
    if (!ar_agree(comm) || !powers) return false;
    for (int64_t done = 0; !p->channels && done < count; done += REDUCED_TOGETHER)
        ar_add_doubles(comm, powers + done, (int)ar_min(count - done, REDUCED_TOGETHER));
    for (int64_t i = 0; i < count; i++)
        powers[i] /= (double)ar_frame_count(p);
    solution->tally = (ar_spectra_tally){.squares = solution->tally.squares};
    if (p->wanted) pick_lines(p, solution);
    if (p->channels) ar_add_doubles(comm, &solution->tally.energy, 3);
    return ar_agree(comm);
}
