/* Plans the transform of an axis. fft/line_transform.h has the mathematics. */
#include "fft/box.h"

static void make_tables(ar_device *device, anyrank_type type, ar_line_transform *t) {
    const ar_transform_kernels *kernels = AR_KERNELS(transform, device, type);
    const ar_axis_ends *e = &t->ends;
    const int64_t complex_bytes = 2 * ar_type_bytes(type);
    t->paired = e->periodic || (t->inverse ? !e->cells : e->fixed[0] == e->fixed[1]);
    if (!t->paired || t->spectrum) {
        t->loads = ar_allocate(device, AR_BACKEND, t->fft.length, complex_bytes);
        kernels->make_load(device, t, t->fft.length);
    }
    t->stores =
        ar_allocate(device, AR_BACKEND, e->n, 2 * (complex_bytes + (int64_t)sizeof(int32_t)));
    kernels->make_store(device, t, e->n);
}

void ar_plan_line_transforms(ar_device *device, anyrank_type type, ar_axis_ends ends,
                             ar_line_transform *forward, ar_line_transform *inverse) {
    const ar_transform_kernels *kernels = AR_KERNELS(transform, device, type);
    const int64_t complex_bytes = 2 * ar_type_bytes(type);
    const int64_t period = ends.periodic ? ends.n / (2 - ends.n % 2) : ends.n - !ends.cells;
    ar_line_transform t = {ends, .period = (int32_t)period};
    const bool convolving = !ar_factorise(&t.fft, t.period, AR_LARGEST_ODD_RADIX);
    /* The chirp is even, so its two far ends may share a point. */
    if (convolving) ar_factorise(&t.fft, ar_quick_length(2L * t.period - 2), AR_LARGEST_ODD_RADIX);
    t.fft.roots = ar_allocate(device, AR_BACKEND, t.fft.length, complex_bytes);
    kernels->make_root(device, &t.fft, t.fft.length);
    if (convolving) {
        t.spectrum = ar_allocate(device, AR_BACKEND, t.fft.length, complex_bytes);
        kernels->make_chirp(device, &t, t.fft.length);
        kernels->transform_chirp(device, &t);
    }
    *forward = *inverse = t;
    forward->eigenvalues = ar_allocate(device, AR_BACKEND, ends.n, sizeof(double));
    inverse->inverse = true;
    make_tables(device, type, forward), make_tables(device, type, inverse);
}
