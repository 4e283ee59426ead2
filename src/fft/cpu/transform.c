/* Transforms of lines. A thread copies as many lines as its vector unit has lanes. */
#include "base/cpu/loops.h"
#include "fft/cpu/passes.h"
#include "fft/line_transform.h"
#include "fft/tridiagonal.h"

AR_TRANSFORM_STEPS(DEFINE_STEP)

/* Neighbouring modes take a vector's lanes. */
AR_INLINE void take_modes(const ar_chains *c, ar_segment first, const double *leaks, int modes,
                          bool filling) {
#pragma GCC ivdep
    for (int i = 0; i < modes; i++) {
        const ar_segment s = {first.nodes + i, first.ends + i,  leaks[i],
                              first.edges,     first.holds_end, 0};
        filling ? ar_fill_in(c, s, false) : ar_condense(c, s, false);
    }
}

AR_INLINE void for_segments(const ar_chains *given, int64_t count, bool filling) {
    enum { RUN = 64 };
    const ar_chains c = *given;
    const int64_t runs = ar_ceil_div(c.modes, RUN);
    const ar_range share = thread_share(count / c.modes * runs);
    for (int64_t run = share.begin; run < share.end; run++) {
        const int64_t mode = run % runs * RUN;
        const int modes = (int)ar_min(c.modes - mode, RUN);
        const ar_segment s = ar_segment_at(&c, run / runs * c.modes + mode);
        double leaks[RUN];
        for (int i = 0; i < modes; i++)
            leaks[i] = ar_mode_leak(&c, mode + i);
        if (s.edges < AR_SEGMENT_EDGES || s.holds_end)
            take_modes(&c, s, leaks, modes, filling);
        else /* with constants, it needs no masks */
            take_modes(&c, (ar_segment){s.nodes, s.ends, .edges = AR_SEGMENT_EDGES}, leaks, modes,
                       filling);
    }
}

static void condense_segment(ar_device *device, const ar_chains *c, int64_t count) {
    if (ar_failed(device)) return;
#pragma omp parallel num_threads(threads_for(device, LONG_STEP_WORK *count))
    for_segments(c, count, false);
}

static void fill_segment(ar_device *device, const ar_chains *c, int64_t count) {
    if (ar_failed(device)) return;
#pragma omp parallel num_threads(threads_for(device, LONG_STEP_WORK *count))
    for_segments(c, count, true);
}

static void transform_chirp(ar_device *device, const ar_line_transform *t) {
    ar_twiddle *spectrum = t->spectrum;
    ar_point *points = ar_zeroed(device, AR_BACKEND, t->fft.length, sizeof *points);
    if (!points) return;
    for (int32_t s = 0; s < t->fft.length; s++)
        points[s].re[0] = spectrum[s].re, points[s].im[0] = spectrum[s].im;
    ar_run_fft(&t->fft, (ar_fft_input){0}, points, false);
    for (int32_t s = 0; s < t->fft.length; s++)
        spectrum[s] = (ar_twiddle){points[s].re[0], points[s].im[0]};
    ar_free(device, points);
}

static void transform_batch(const ar_line_transform *t, ar_lanes *values, ar_fft_buffer b) {
    ar_run_fft(&t->fft, ar_fft_input_of(t, values, 1), b.points, false);
    for (int32_t s = 0; t->spectrum && s < t->fft.length; s++)
        ar_convolve_point(t, b, s);
    if (t->spectrum) ar_run_fft(&t->fft, (ar_fft_input){0}, b.points, true);
    for (int32_t q = 0; q < t->ends.n; q++)
        values[q] = ar_result_at(t, b, q);
}

/* Spare lanes repeat the last line. */
static void transform_lines(ar_device *device, const ar_lines *l) {
    const int64_t n = l->t.ends.n, batches = ar_ceil_div(l->count, AR_LANES),
                  room = n + 2L * l->t.fft.length;
    const int threads = (int)ar_min(threads_for(device, 16 * n * l->count), batches);
    ar_lanes *all = batches ? ar_allocate(device, AR_BACKEND, threads * room, sizeof *all) : NULL;
    if (!all) return;
#pragma omp parallel for num_threads(threads)
    for (int64_t batch = 0; batch < batches; batch++) {
        ar_lanes *values = all + omp_get_thread_num() * room;
        real *lines[AR_LANES];
        for (int lane = 0; lane < AR_LANES; lane++)
            lines[lane] = ar_line_start(l, ar_min(batch * AR_LANES + lane, l->count - 1));
        for (int64_t j = 0; j < n; j++)
            for (int lane = 0; lane < AR_LANES; lane++)
                values[j][lane] = lines[lane][j * l->stride];
        transform_batch(&l->t, values, (ar_fft_buffer){.points = (ar_point *)(values + n)});
        for (int64_t j = 0; j < n; j++)
            for (int lane = 0; lane < AR_LANES; lane++)
                lines[lane][j * l->stride] = values[j][lane];
    }
    ar_free(device, all);
}

const ar_transform_kernels AR_VARIANT(ar_transform_kernels) = {
    AR_TRANSFORM_STEPS(AR_NAME_STEP) condense_segment, fill_segment, transform_chirp,
    transform_lines};
