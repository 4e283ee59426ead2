/* Scales the matrix, and chooses the library. The choice does not depend on how the matrix is
 * stored. */
#include "direct/factors.h"

#include "base/host_memory.h"
#include "direct/kernels.h"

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

/* The copy outlives a failed attempt's memory. */
bool ar_fetch_matrix(ar_factors *f) {
    ar_device *device = f->device;
    const ar_csr *a = &f->a;
    if (f->host.starts) return true;
    const ar_scope scope = ar_scope_begin(device);
    f->host = *a;
    f->host.starts = on_host(device, a->starts, a->rows + 1, sizeof *a->starts);
    f->host.columns = on_host(device, a->columns, a->entries, sizeof *a->columns);
    f->host.values = on_host(device, a->values, a->entries, ar_type_bytes(f->type));
    ar_scope_keep(device, scope, &f->host);
    return !ar_failed(device);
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
    if (!ar_fetch_matrix(f)) return;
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

ar_factors *ar_make_factors(ar_comm *comm, const ar_csr *a, anyrank_type type, bool is_complex,
                            double most_flops, ar_direct_facts *known) {
    ar_device *device = comm->device;
    const int64_t n = a->rows;
    ar_factors *f = ar_allocate(device, AR_HOST, 1, sizeof *f);
    double *scales = ar_zeroed(device, AR_HOST, 4 * n, sizeof *scales);
    double *resident = ar_zeroed(device, AR_BACKEND, 2 * n, sizeof *scales);
    if (!f || !scales || !resident) return NULL;
    *f = (ar_factors){comm,
                      device,
                      type,
                      is_complex,
                      n,
                      AR_KERNELS(direct, device, type)->find_scales(device, a, resident),
                      *a,
                      .weights = scales,
                      scales + n,
                      resident,
                      scales + 2 * n,
                      scales + 3 * n};
    ar_fetch(device, scales, resident, 2 * n * (int64_t)sizeof *scales);
    if (!ar_failed(device)) choose_and_factor(f, most_flops, known);
    ar_free_owned(device, &f->host);
    return f;
}
