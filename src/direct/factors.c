/* Scales the matrix, and chooses the library. The choice does not depend on how the matrix is
 * stored. */
#include "direct/factors.h"

#include "base/host_memory.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* KLU makes factors of up to this many operations in the time that MUMPS needs to start. */
static const double MOST_FLOPS_FOR_KLU = 0x1p25;
enum { MOST_ENTRIES_FOR_KLU = 1 << 19, DENSE_SHARE = 8, SMALLEST_DENSE = 64 };

typedef void (*library)(ar_factors *, ar_factoring, ar_direct_facts *);

bool ar_has_room_for(double bytes) {
    return bytes < 1e8 || bytes <= (double)ar_min(ar_host_free_bytes(), ar_process_free_bytes());
}

bool ar_can_afford(ar_factoring how, double flops, double bytes, ar_direct_facts *known) {
    known->flops = flops, known->bytes = bytes;
    known->state = flops > how.most_flops || ar_has_room_for(bytes) ? AR_ANALYSED : AR_TOO_LARGE;
    return flops <= how.most_flops && known->state == AR_ANALYSED;
}

static void *on_host(ar_device *device, void *items, int64_t count, int64_t size) {
    if (!items || device->backend->memory == ANYRANK_HOST) return items;
    void *copy = ar_allocate(device, AR_HOST, count, size);
    if (copy) ar_fetch(device, copy, items, count * size);
    return copy;
}

static double reciprocal_power(double size) {
    return ldexp(1, -(int)fmin(logb(fmax(size, DBL_MIN)), DBL_MAX_EXP - 2));
}

static void find_scales(ar_factors *f) {
    const ar_csr *m = &f->host;
    double *largest = f->column_scales;
    int64_t nonzeros = 0;
#pragma omp parallel for reduction(+ : nonzeros) num_threads(m->entries > 1 << 18 ? f->device->threads : 1)
    for (int64_t row = 0; row < f->order; row++) {
        double norm = 0;
        for (int64_t entry = m->starts[row]; entry < m->starts[row + 1]; entry++) {
            const double size = fabs(ar_get(m->values, f->type, entry));
            norm += size, nonzeros += size != 0;
        }
        f->weights[row] = reciprocal_power(norm);
    }
    f->nonzeros = nonzeros;
    for (int64_t row = 0; row < f->order; row++)
        for (int64_t entry = m->starts[row]; entry < m->starts[row + 1]; entry++) {
            const double size = fabs(ar_get(m->values, f->type, entry)) * f->weights[row];
            double *so_far = &largest[ar_host_column(f, row, entry)];
            *so_far = size > *so_far ? size : *so_far;
        }
    for (int64_t i = 0; i < f->order; i++)
        f->column_scales[i] = reciprocal_power(largest[i]);
}

/* Leaves nothing behind unless refinement can use the factors, or this is the last try. */
static void attempt(ar_factors *f, library factor, ar_factoring how, ar_direct_facts *known) {
    const ar_scope scope = ar_scope_begin(f->device);
    memcpy(f->left, f->weights, f->order * sizeof *f->left);
    memcpy(f->right, f->column_scales, f->order * sizeof *f->right);
    factor(f, how, known);
    known->singular = known->state == AR_ZERO_PIVOT;
    const bool factored = known->state == AR_FACTORED && !ar_failed(f->device);
    if (factored) ar_try_refinement(f, known);
    if (!factored || !(known->contracts || known->singular || how.cautious))
        ar_scope_end(f->device, scope);
}

static void factor_by(ar_factors *f, library factor, double most_flops, ar_direct_facts *known) {
    attempt(f, factor, (ar_factoring){most_flops, false}, known);
    if (known->state == AR_FACTORED && !known->contracts && !known->singular)
        attempt(f, factor, (ar_factoring){INFINITY, true}, known);
}

static void choose_and_factor(ar_factors *f, double most_flops, ar_direct_facts *known) {
    if (f->order >= SMALLEST_DENSE && DENSE_SHARE * f->nonzeros / f->order >= f->order) {
        factor_by(f, ar_factor_densely, most_flops, known);
        return;
    }
#ifdef AR_HAVE_MUMPS
    const bool small = f->nonzeros <= MOST_ENTRIES_FOR_KLU;
    if (small) factor_by(f, ar_factor_by_klu, fmin(most_flops, MOST_FLOPS_FOR_KLU), known);
    if (!small || (known->state == AR_ANALYSED && known->flops > MOST_FLOPS_FOR_KLU))
        factor_by(f, ar_factor_by_fronts, most_flops, known);
#else
    (void)MOST_FLOPS_FOR_KLU;
    factor_by(f, ar_factor_by_klu, most_flops, known);
#endif
}

ar_factors *ar_make_factors(ar_device *device, const ar_csr *a, anyrank_type type, bool is_complex,
                            double most_flops, ar_direct_facts *known) {
    const int64_t n = a->rows;
    ar_factors *f = ar_allocate(device, AR_HOST, 1, sizeof *f);
    double *scales = ar_zeroed(device, AR_HOST, 4 * n, sizeof *scales);
    const ar_csr host = {.entries = a->entries,
                         on_host(device, a->starts, n + 1, sizeof *a->starts),
                         on_host(device, a->columns, a->entries, sizeof *a->columns),
                         on_host(device, a->values, a->entries, ar_type_bytes(type))};
    if (!f || !scales || !host.starts || !host.values || ar_failed(device)) return NULL;
    *f = (ar_factors){device,         type,          is_complex, n,
                      .a = *a,        host,          scales,     .column_scales = scales + n,
                      scales + 2 * n, scales + 3 * n};
    find_scales(f);
    f->resident_weights = ar_upload(device, f->weights, n, sizeof *f->weights);
    choose_and_factor(f, most_flops, known);
    if (host.values != a->values) ar_free_csr(device, &f->host);
    return f;
}
