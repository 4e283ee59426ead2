/* The transform from end to end: check, choose a method, fall back if need be, report. */
#include "sfft/problem.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static const int64_t LONGEST = INT64_C(1) << 34;

static bool check_options(ar_device *device, const anyrank_sfft_options *o) {
    if (o->count < 1) return ar_refuse(device, "k must be at least 1, not %" PRId64, o->count);
    if (o->method > ANYRANK_SFFT_DENSE || o->window > ANYRANK_WINDOW_HANN)
        return ar_refuse(device, "unknown method or window");
    if (!(o->rate > 0 && isfinite(o->rate)))
        return ar_refuse(device, "the sample rate must be positive, not %g", o->rate);
    if (!(o->band[0] <= o->band[1]))
        return ar_refuse(device, "the band %g:%g is empty", o->band[0], o->band[1]);
    if (!(o->min_separation >= 0) || (o->min_separation > 0 && !o->peaks))
        return ar_refuse(device,
                         "a least separation applies to peaks only, and cannot be negative");
    if (o->frame < 0 || o->hop < 0 || (o->hop && !o->frame))
        return ar_refuse(device, "a hop needs a frame length, and both must be positive");
    if (o->method == ANYRANK_SFFT_SPARSE && (o->peaks || o->frame))
        return ar_refuse(device,
                         "peaks and frames need the dense method; leave the method at auto");
    return true;
}

static bool check_signal(ar_device *device, const anyrank_array *signal, int64_t frame) {
    if (!ar_present(signal) || signal->type >= ANYRANK_I32 || signal->row_starts)
        return ar_refuse(device, "the signal must be a dense array of real or complex numbers");
    if (signal->shape[0] < 1 || ar_row_items(signal) < 1)
        return ar_refuse(device, "the signal is empty");
    if (ar_row_items(signal) > 1)
        return ar_refuse(device,
                         "the signal must be one column, but it is %s; pick one with --columns",
                         ar_shape_text(signal).text);
    if (signal->shape[0] > LONGEST)
        return ar_refuse(device, "the signal is beyond the limit of 2^34 samples");
    if (frame > signal->shape[0])
        return ar_refuse(device,
                         "a frame of %" PRId64 " is longer than the signal's %" PRId64 " samples",
                         frame, signal->shape[0]);
    return true;
}

/* A bin that lies on the band's edge belongs to it, however the edge was rounded. */
static int64_t band_edge(const ar_sfft *p, double frequency, bool upper) {
    const double n = (double)p->length, bin = fmax(-n, fmin(frequency / p->options.rate * n, n));
    const double slack = 4 * DBL_EPSILON * fabs(bin);
    return (int64_t)(upper ? floor(bin + slack) : ceil(bin - slack));
}

static bool take_inputs(ar_sfft *p, const anyrank_array *signal) {
    anyrank_context *ctx = p->ctx;
    anyrank_sfft_options *o = &p->options;
    if (check_options(&ctx->device, o)) check_signal(&ctx->device, signal, o->frame);
    if (!ar_agree(ctx) || !ar_partition_of(ctx, signal, "the signal", &p->starts) ||
        !ar_redistribute(ctx, signal, "the signal", ANYRANK_NO_TYPE, p->starts, &p->signal))
        return false;
    if (o->peaks) o->remove_mean = true, o->window = ANYRANK_WINDOW_HANN;
    p->signal.axes = 1;
    p->kernels = ar_kernels_for(&ctx->device, signal->type)->sfft;
    p->is_complex = ar_is_complex(signal->type);
    p->length = o->frame ? o->frame : signal->shape[0];
    if (!o->hop) o->hop = p->length;
    p->wanted = ar_min(o->count, p->is_complex ? p->length : p->length / 2 + 1);
    p->lowest = band_edge(p, o->band[0], false);
    p->highest = band_edge(p, o->band[1], true);
    p->rounding = ar_precision(signal->type) == ANYRANK_F32 ? 1e-6 : 1e-12;
    p->factor = 1;
    return true;
}

/* Names a sample that is not finite; otherwise finds the scale for huge or tiny ones. */
static bool check_range(ar_sfft *p) {
    ar_extent extent;
    if (!ar_require_values(p->ctx, &p->signal, "samples", AR_FINITE, "finite", &extent))
        return false;
    const double largest = fmax(extent.most, -extent.least);
    if (largest > 0x1p30 || (largest > 0 && largest < 0x1p-30))
        p->factor = ldexp(1, -ilogb(fmax(largest, DBL_MIN)));
    p->range_checked = true;
    return true;
}

static bool find(const ar_sfft *p, ar_sfft_solution *solution, anyrank_sfft_method *method) {
    const anyrank_sfft_options *o = &p->options;
    *solution = (ar_sfft_solution){0};
    *method = ANYRANK_SFFT_SPARSE;
    if (o->method != ANYRANK_SFFT_DENSE && !o->peaks && !o->frame) {
        const bool may_give_up = o->method == ANYRANK_SFFT_AUTO;
        if (!ar_transform_sparsely(p, may_give_up, solution)) return false;
        if (solution->certain || solution->out_of_range || !may_give_up) return true;
        /* Asking what is free takes longer than a sparse transform, so it is asked only now. */
        if (!ar_dense_fits(p)) return ar_transform_sparsely(p, false, solution);
    }
    *method = ANYRANK_SFFT_DENSE;
    ar_begin_phase(&p->ctx->device, AR_PHASE_DENSE);
    return ar_transform_densely(p, solution);
}

static void run(ar_sfft *p, const anyrank_array *signal, anyrank_sfft_result *result) {
    if (!take_inputs(p, signal)) return;
    const double start = ar_clock_start(p->ctx);
    ar_sfft_solution solution;
    /* Frames may leave samples out, and those must be finite too. */
    if ((p->options.frame && !check_range(p)) || !find(p, &solution, &result->method)) return;
    if (solution.out_of_range && !(check_range(p) && find(p, &solution, &result->method))) return;
    if (!solution.certain && !p->range_checked && !p->options.skip_verify &&
        !ar_require_values(p->ctx, &p->signal, "samples", AR_FINITE, "finite", NULL))
        return;
    result->outcome.seconds = ar_clock_stop(p->ctx, start);
    ar_report_lines(p, &solution, result);
    if (solution.certain) return;
    result->outcome.stop = ANYRANK_STOP_NOT_SPARSE;
    ar_notify(
        p->ctx, ANYRANK_WARNING,
        "the signal is not sparse enough, so the coefficients found may not be the largest; %s",
        p->options.method == ANYRANK_SFFT_SPARSE
            ? "the dense method would tell"
            : "a dense transform does not fit in one rank's memory");
}

#define ARRAYS_OF(r)                                                                               \
    {                                                                                              \
        &(r)->bins, &(r)->values, &(r)->frequencies, &(r)->amplitudes, &(r)->phases,               \
            &(r)->bin_set, &(r)->times                                                             \
    }

anyrank_status anyrank_sfft(anyrank_context *ctx, const anyrank_array *signal,
                            const anyrank_sfft_options *given, anyrank_sfft_result *out) {
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_sfft p = {.ctx = ctx, .options = ANYRANK_SFFT_OPTIONS};
    anyrank_sfft_result result = ANYRANK_SFFT_RESULT;
    ar_copy_sized(&p.options, given);
    run(&p, signal, &result);
    anyrank_array *const arrays[] = ARRAYS_OF(&result);
    const anyrank_status status = ar_leave_with(ctx, scope, arrays, AR_COUNT(arrays));
    ar_copy_sized(out, &result);
    return status;
}

void anyrank_sfft_free(anyrank_context *ctx, anyrank_sfft_result *result) {
    anyrank_array *const arrays[] = ARRAYS_OF(result);
    ar_free_arrays(ctx, arrays, AR_COUNT(arrays));
}
