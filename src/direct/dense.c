/* Dense factors, on the back end if it offers them and else on the host. The libraries take a
 * matrix by columns. They get the transpose, or on a cautious try the matrix itself, since the
 * entries seldom grow under both ways of pivoting. */
#include "direct/factors.h"

#include "direct/kernels.h"

/* A larger matrix goes in panels and pieces, between which the call may be cancelled. */
enum { LARGEST_AT_ONCE = 3072, LARGEST_AT_ONCE_ON_GPU = 16384, PANEL = 512, PIECE = 1024 };

typedef struct {
    ar_lu lu;
    const ar_direct_kernels *kernels;
    bool on_gpu;
    int *pivots; /* on the host, which swaps a vector's entries far sooner */
} dense_factors;

static void swap_entries(const dense_factors *d, double *vector, bool backwards) {
    for (int step = 0; step < d->lu.n; step++) {
        const int i = backwards ? d->lu.n - 1 - step : step;
        const double held = vector[i];
        vector[i] = vector[d->pivots[i] - 1], vector[d->pivots[i] - 1] = held;
    }
}

static void solve(const ar_factors *f, double *vector, bool transposed) {
    const dense_factors *d = f->library;
    const int64_t bytes = f->order * (int64_t)sizeof *vector;
    const bool backwards = transposed != d->lu.is_transposed;
    if (!backwards) swap_entries(d, vector, false);
    ar_copy(f->device, d->lu.vector, vector, bytes);
    d->kernels->solve_triangle(f->device, &d->lu, backwards, backwards);
    d->kernels->solve_triangle(f->device, &d->lu, !backwards, backwards);
    ar_fetch(f->device, vector, d->lu.vector, bytes);
    if (backwards) swap_entries(d, vector, true);
}

static bool eliminate(ar_device *device, const dense_factors *d) {
    const int64_t n = d->lu.n, piece = d->on_gpu ? n : PIECE;
    const int64_t width = n > (d->on_gpu ? LARGEST_AT_ONCE_ON_GPU : LARGEST_AT_ONCE) ? PANEL : n;
    for (int64_t first = 0; first < n && !ar_failed(device); first += width) {
        const ar_range panel = {first, ar_min(first + width, n)};
        if (!d->kernels->factor_panel(device, &d->lu, panel)) return false;
        for (int64_t column = panel.end; column < n && !ar_failed(device); column += piece) {
            d->kernels->update_columns(device, &d->lu, panel,
                                       (ar_range){column, ar_min(column + piece, n)});
            ar_heed_cancel(device);
        }
        ar_show_share(device, (double)panel.end, (double)n);
    }
    return true;
}

void ar_factor_densely(ar_factors *f, ar_factoring how, ar_direct_facts *known) {
    ar_device *device = f->device;
    const int64_t n = f->order;
    const double square = (double)n * (double)n, flops = 2 * square * (double)n / 3;
    const double bytes = square * sizeof(double);
    const ar_direct_kernels *own = AR_KERNELS(direct, device, f->type);
    if (!ar_can_afford(how, flops, bytes, known)) return;
    const bool on_gpu =
        device->backend->memory == ANYRANK_DEVICE && own->offers_lu(device, flops, bytes);
    const ar_space space = on_gpu ? AR_BACKEND : AR_HOST;
    dense_factors *d = f->library = ar_allocate(device, AR_HOST, 1, sizeof *d);
    if (!d || !(on_gpu || ar_fetch_matrix(f))) return;
    *d = (dense_factors){{(int)n, ar_allocate(device, space, n, sizeof(int)),
                          ar_allocate(device, space, n * n, sizeof(double)), !how.cautious,
                          ar_allocate(device, space, n, sizeof(double))},
                         on_gpu ? own : AR_KERNELS_ON(direct, ar_cpu_backend(), f->type),
                         on_gpu,
                         ar_allocate(device, AR_HOST, n, sizeof(int))};
    d->kernels->scale_into_lu(device, on_gpu ? &f->a : &f->host,
                              on_gpu ? f->resident_scales : f->weights, &d->lu);
    known->state = eliminate(device, d) ? AR_FACTORED : AR_ZERO_PIVOT;
    if (!ar_failed(device)) ar_fetch(device, d->pivots, d->lu.pivots, n * (int64_t)sizeof(int));
    f->solve = solve;
}
