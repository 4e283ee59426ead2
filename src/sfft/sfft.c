/* The transform from end to end: check, choose a method, fall back if need be, report. */
#include "sfft/problem.h"

#include "mpi/collective.h"
#include "runtime/call.h"
#include "runtime/strides.h"
#include "sfft/options.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* Below the first two lengths a dense transform is quicker than sums in bands. Below the third, a
 * vain search for steady tones would add over a tenth to a lone GPU's time. */
enum { LEAST_FOR_CPU_BANDS = 1 << 19, LEAST_FOR_GPU_BANDS = 1 << 25, LEAST_TO_SEARCH = 90000000 };
/* Beyond it the Bessel function overflows. */
enum { MOST_BETA = 700 };

static bool check_options(ar_device *device, const anyrank_sfft_options *o) {
    if (o->count < !o->spectrogram)
        return ar_refuse(device, "`count` must be at least 1, not %" PRId64, o->count);
    if (!isfinite(o->center)) return ar_refuse(device, "`center` must be finite");
    if (!(o->rate > 0 && isfinite(o->rate)))
        return ar_refuse(device, "`rate` must be positive, not %g", o->rate);
    if (!(o->band[0] <= o->band[1]))
        return ar_refuse(device, "`band` %g:%g is empty", o->band[0], o->band[1]);
    if (o->min_separation > 0 && !o->peaks)
        return ar_refuse(device, "`min_separation` applies to `peaks` only");
    if (o->hop && !o->frame) return ar_refuse(device, "`hop` needs `frame`");
    if (o->average && !o->frame) return ar_refuse(device, "`average` needs `frame`");
    if (o->spectrogram && !o->frame) return ar_refuse(device, "`spectrogram` needs `frame`");
    if ((unsigned)o->window > ANYRANK_WINDOW_KAISER)
        return ar_refuse(device, "`window` is unknown");
    if (!(o->kaiser_beta >= 0 && o->kaiser_beta <= MOST_BETA))
        return ar_refuse(device, "the beta of Kaiser's `window` must be from 0 to %d", MOST_BETA);
    if (o->peaks && o->window > ANYRANK_WINDOW_HANN && (o->average || o->spectrogram))
        return ar_refuse(device, "`peaks` keeps the Hann window, so a density under another "
                                 "`window` takes a run without it");
    if (o->method == ANYRANK_SFFT_SPARSE && o->frame)
        return ar_refuse(device, "`frame` needs the dense method; leave `method` at auto");
    return true;
}

static bool check_signal(ar_device *device, const anyrank_array *signal,
                         const anyrank_sfft_options *o) {
    const int64_t frame = o->frame;
    if (!ar_present(signal) || !ar_is_floating(signal->type) || signal->row_starts)
        return ar_refuse(device, "the signal must be a dense array of real or complex numbers");
    if (signal->shape[0] < 1 || ar_row_items(signal) < 1)
        return ar_refuse(device, "the signal is empty");
    if (o->channels && signal->axes > 2)
        return ar_refuse(device, "`channels` takes a table with a column for each, not %s",
                         ar_shape_text(signal).text);
    if (ar_row_items(signal) > 1 && !o->channels)
        return ar_refuse(device,
                         "the signal must be one column, but it is %s; pick one with `columns`, or "
                         "several with `channels`",
                         ar_shape_text(signal).text);
    if (signal->shape[0] > AR_MOST_ITEMS)
        return ar_refuse(device, "the signal is beyond the limit of 2^44 samples");
    if (frame > signal->shape[0])
        return ar_refuse(device,
                         "a frame of %" PRId64 " is longer than the signal's %" PRId64 " samples",
                         frame, signal->shape[0]);
    return true;
}

/* A bin that lies on the band's edge belongs to it, however the edge was rounded. */
static int64_t band_edge(const ar_sfft *p, double frequency, bool upper) {
    const double n = (double)p->length, center = p->options.center;
    const double bin = fmax(-n, fmin((frequency - center) / p->options.rate * n, n));
    const double slack =
        fmin(4 * DBL_EPSILON * (fabs(bin) + fabs(center) / p->options.rate * n), 0.25);
    return (int64_t)(upper ? floor(bin + slack) : ceil(bin - slack));
}

static bool take_inputs(ar_sfft *p, const anyrank_array *signal) {
    anyrank_context *ctx = p->ctx;
    anyrank_sfft_options *o = &p->options;
    if (check_options(&ctx->device, o)) check_signal(&ctx->device, signal, o);
    ar_strided_rows view;
    if (!ar_agree(&ctx->comm) || !ar_view_rows(ctx, signal, "the signal", o->strides, &view))
        return false;
    p->signal = view.array, p->starts = view.starts, p->name = "samples";
    p->signal.data = ar_packed(&ctx->device, ar_transposed(view)).data;
    p->signal.memory = ctx->device.backend->memory;
    p->channels = o->channels ? ar_row_items(signal) : 0;
    p->length = o->frame ? o->frame : signal->shape[0];
    if (o->peaks && o->window > ANYRANK_WINDOW_HANN)
        ar_notify(ctx, ANYRANK_NOTE, "`peaks` keeps the Hann window");
    if (o->peaks || p->length == 1)
        o->window = o->peaks ? ANYRANK_WINDOW_HANN : ANYRANK_WINDOW_NONE;
    ar_take_window(p);
    /* A complex signal's mean is a tone like any other, at the centre frequency. */
    o->remove_mean |= o->detrend || (o->peaks && !ar_is_complex(signal->type));
    p->signal.axes = 1;
    p->kernels = AR_KERNELS(sfft, &ctx->device, signal->type);
    p->dense = AR_KERNELS(spectrum, &ctx->device, signal->type);
    p->tables = AR_KERNELS(table, &ctx->device, signal->type);
    p->is_complex = ar_is_complex(signal->type);
    if (!o->hop) o->hop = p->length;
    p->wanted = ar_min(o->count, ar_bin_count(p));
    p->lowest = band_edge(p, o->band[0], false);
    p->highest = band_edge(p, o->band[1], true);
    p->rounding = ar_precision(signal->type) == ANYRANK_F32 ? 1e-6 : 1e-12;
    p->factor = 1;
    return ar_agree(&ctx->comm);
}

/* Names a sample that is not finite; otherwise finds the scale for huge or tiny ones. */
static bool check_range(ar_sfft *p) {
    ar_extent extent;
    if (!ar_require_values(p->ctx, &p->signal, p->name, AR_FINITE, "finite", &extent)) return false;
    const double largest = fmax(extent.most, -extent.least);
    if (largest > 0x1p30 || (largest > 0 && largest < 0x1p-30))
        p->factor = ldexp(1, -ilogb(fmax(largest, DBL_MIN)));
    p->range_checked = true;
    return true;
}

static int64_t least_for_bands(const ar_sfft *p) {
    if (p->signal.memory == ANYRANK_HOST) return LEAST_FOR_CPU_BANDS;
    return p->ctx->comm.ranks > 1 || ar_is_narrow_band(p) ? LEAST_FOR_GPU_BANDS : LEAST_TO_SEARCH;
}

static bool try_sparsely(const ar_sfft *p, bool may_give_up, ar_sfft_solution *solution) {
    const bool long_enough = !may_give_up || p->length >= least_for_bands(p);
    if (long_enough && p->options.window <= ANYRANK_WINDOW_HANN &&
        (p->options.peaks || (ar_is_narrow_band(p) && !p->options.skip_verify)))
        return ar_transform_in_bands(p, may_give_up, solution);
    return p->options.peaks || ar_transform_sparsely(p, may_give_up, solution);
}

static bool find(const ar_sfft *p, ar_sfft_solution *solution, anyrank_sfft_result *result) {
    const anyrank_sfft_options *o = &p->options;
    *solution = (ar_sfft_solution){0};
    result->method = ANYRANK_SFFT_SPARSE;
    if (o->method != ANYRANK_SFFT_DENSE && !o->frame) {
        const bool may_give_up = o->method == ANYRANK_SFFT_AUTO;
        if (!try_sparsely(p, may_give_up, solution)) return false;
        if (solution->certain || solution->out_of_range || !may_give_up) return true;
        /* Asking what is free takes longer than a sparse transform, so it is asked only now. */
        if (!ar_dense_fits(p)) return try_sparsely(p, false, solution);
    } else if (!o->frame && !ar_reserve_dense(p)) {
        return false;
    }
    result->method = ANYRANK_SFFT_DENSE;
    ar_begin_phase(&p->ctx->device, AR_PHASE_DENSE);
    return o->frame ? ar_transform_frames(p, solution, result) : ar_transform_densely(p, solution);
}

/* A frame's energy shows whether its samples are finite. The others must be so too. */
static bool check_unframed(const ar_sfft *p) {
    const int64_t first = ar_first_unframed(p);
    anyrank_array rest = p->signal;
    const int64_t skipped = ar_min(ar_max(first - rest.first_row, 0), rest.rows);
    rest.data = ar_offset(rest.data, skipped * ar_type_bytes(rest.type));
    rest.first_row += skipped, rest.rows -= skipped;
    return first == rest.shape[0] ||
           ar_require_values(p->ctx, &rest, p->name, AR_FINITE, "finite", NULL);
}

bool ar_transform_signal(ar_sfft *p, ar_sfft_solution *solution, anyrank_sfft_result *result) {
    if (!ar_begin_results(p, false, result) || !find(p, solution, result)) return false;
    if (solution->out_of_range && !(check_range(p) && find(p, solution, result))) return false;
    if (p->options.frame && !p->range_checked && !check_unframed(p)) return false;
    if (!solution->certain && !p->range_checked && !p->options.skip_verify &&
        !ar_require_values(p->ctx, &p->signal, p->name, AR_FINITE, "finite", NULL))
        return false;
    if (!solution->certain) result->outcome.stop = ANYRANK_STOP_NOT_SPARSE;
    return ar_report_solution(p, solution, result);
}

static void run(ar_sfft *p, const anyrank_array *signal, anyrank_sfft_result *result) {
    if (!take_inputs(p, signal)) return;
    const double start = ar_clock_start(p->ctx);
    if (!(p->channels ? ar_transform_channels(p, result)
                      : ar_transform_signal(p, &(ar_sfft_solution){0}, result)))
        return;
    result->outcome.seconds = ar_clock_stop(p->ctx, start);
    if (!ar_end_results(p, result) || result->outcome.stop != ANYRANK_STOP_NOT_SPARSE) return;
    ar_notify(
        p->ctx, ANYRANK_WARNING,
        "the signal is not sparse enough, so the coefficients found may not be the largest; %s",
        p->options.method == ANYRANK_SFFT_SPARSE
            ? "the dense method would tell"
            : "a dense transform does not fit in the ranks' memory; use more of them");
}

void anyrank_sfft_options_init(anyrank_sfft_options *options, size_t size) {
    ar_initialise(AR_SFFT_OPTIONS.defaults, options, size);
}

void anyrank_sfft_result_init(anyrank_sfft_result *result, size_t size) {
    ar_initialise(&(anyrank_sfft_result)ANYRANK_SFFT_RESULT, result, size);
}

anyrank_status anyrank_sfft(anyrank_context *ctx, const anyrank_array *signal,
                            const anyrank_sfft_options *given, anyrank_sfft_result *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_sfft p = {.ctx = ctx};
    anyrank_sfft_result result = ANYRANK_SFFT_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    if (ar_take_options(ctx, &AR_SFFT_OPTIONS, given, &p.options)) run(&p, signal, &result);
    return ar_leave_with_result(ctx, scope, &AR_SFFT_RESULTS, &result, out);
}

void anyrank_sfft_free(anyrank_context *ctx, anyrank_sfft_result *result) {
    ar_free_result(ctx, &AR_SFFT_RESULTS, result);
}
