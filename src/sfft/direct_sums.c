/* Coefficients of the whole signal, summed directly in one pass.
 *
 * Within a row of samples, a bin near a centre differs from it by a factor exp(-i z (1 + u)), with
 * u from -1 to 1 and a small z. That is a short series in Chebyshev's polynomials of u, whose
 * weights are Bessel functions of z. So a few moments of each row serve a whole band. */
#include "sfft/problem.h"

#include "base/phase.h"
#include "mpi/collective.h"

/* Bounds the memory of one batch of rows. */
enum { MOST_MOMENTS = 1 << 23 };

static double half_turn_of(const ar_sfft *p, int bins_off) {
    return M_PI * bins_off * (double)ar_min(AR_ROW_SAMPLES, p->length) / (double)p->length;
}

/* What the next term would add is about as large as rounding. */
int ar_band_terms(const ar_sfft *p, int width) {
    const double z = half_turn_of(p, width / 2);
    int terms = 1;
    while (terms <= z || 2 * fabs(jn(terms, z)) > 4 * p->rounding)
        terms++;
    return terms;
}

static const ar_complex *make_weights(const ar_sfft *p, int width, int terms) {
    ar_complex *weights =
        ar_allocate(&p->ctx->device, AR_HOST, (int64_t)width * terms, sizeof *weights);
    for (int place = 0; weights && place < width; place++) {
        const double z = half_turn_of(p, place - width / 2);
        ar_complex turn = {cos(z), -sin(z)};
        for (int term = 0; term < terms; term++, turn = (ar_complex){turn.im, -turn.re})
            weights[place * terms + term] = ar_scaled(turn, (term ? 2 : 1) * jn(term, z));
    }
    return ar_upload(&p->ctx->device, weights, (int64_t)width * terms, sizeof *weights);
}

bool ar_sum_bands(const ar_sfft *p, const ar_segment *segment, const int64_t *centres, int bands,
                  int width, ar_complex *sums) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    const int terms = ar_band_terms(p, width);
    const int64_t size = ar_type_bytes(ar_complex_of(p->signal.type)),
                  columns = (int64_t)bands * terms, count = (int64_t)bands * width;
    const int64_t rows =
        ar_min(MOST_MOMENTS / columns, ar_ceil_div(segment->count, AR_ROW_SAMPLES));
    ar_band_sums task = {*segment, ar_upload(device, centres, bands, sizeof *centres), bands, width,
                         .terms = terms};
    task.weights = make_weights(p, width, terms);
    task.roots =
        ar_allocate(device, AR_BACKEND, columns * AR_ROW_SAMPLES * (1 + p->is_complex), size);
    task.moments = ar_allocate(device, AR_BACKEND, columns * rows, size);
    task.parts = ar_allocate(device, AR_BACKEND, count * ar_ceil_div(rows, AR_ROWS_A_PART),
                             sizeof *task.parts);
    double *totals = ar_zeroed(device, AR_BACKEND, count, sizeof *sums);
    p->kernels->make_band_root(device, &task, columns * AR_ROW_SAMPLES);
    for (int64_t done = 0; done < segment->count; done += task.segment.count) {
        task.segment.data = ar_offset(segment->data, done * ar_type_bytes(p->signal.type));
        task.segment.first = segment->first + done;
        task.segment.count = ar_min(rows * AR_ROW_SAMPLES, segment->count - done);
        const int64_t parts =
            ar_ceil_div(task.segment.count, (int64_t)AR_ROW_SAMPLES * AR_ROWS_A_PART);
        p->kernels->multiply_rows(device, &task);
        p->kernels->sum_band(device, &task, parts * count);
        p->dense->add_rows(device, &(ar_row_sums){(double *)task.parts, parts, 2 * count, totals},
                           2 * count);
    }
    if (totals) ar_fetch(device, sums, totals, count * (int64_t)sizeof *sums);
    ar_scope_end(device, scope);
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_add_doubles(&p->ctx->comm, (double *)sums, 2 * (int)count);
    return true;
}
