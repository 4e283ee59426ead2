/* Dense transforms of any length, built on the FFT of fft/cpu/passes.h, which takes a line in each
 * lane of a vector.
 *
 * A long line is a matrix, whose columns take the lanes twice over (the four-step transform). A
 * length with a large prime factor becomes a convolution (Bluestein). Real samples pair up as
 * complex ones if their number is even. */
#include "base/cpu/kernels.h"
#include "fft/cpu/passes.h"
#include "sfft/spectrum_kernels.h"

/* Beyond the first, a vector of lines leaves the cache. From the second on, lanes should not idle.
 */
enum { LONGEST_IN_LANES = 8192, SHORTEST_MATRIX = 1024, TILE = 8, FINE_ROOTS = 256 };

/* Number t of line c is item c x apart + t x stride. */
typedef struct {
    void *data;
    int64_t apart, stride;
    bool is_real;
} lines;

typedef struct {
    int64_t length, count, kept; /* the last: the first results of each, which are stored */
    lines in, out;
} batch;

/* exp(-2 pi i k / n) is coarse[k / FINE_ROOTS] fine[k % FINE_ROOTS]. */
typedef struct {
    ar_complex fine[FINE_ROOTS], *coarse;
} root_table;

typedef struct {
    ar_fft fft;
    int32_t *places;          /* where it leaves each frequency */
    const root_table *turns;  /* if not NULL, result k of line c is turned by its root c k */
    ar_point *turns_of_lanes; /* for the first lines */
} plan;

static void make_roots(ar_device *device, root_table *t, int64_t n) {
    t->coarse = ar_allocate(device, AR_BACKEND, n / FINE_ROOTS + 1, sizeof *t->coarse);
    for (int64_t k = 0; k < ar_min(n, FINE_ROOTS); k++)
        t->fine[k] = ar_portable_root(-k, n);
#pragma omp parallel for num_threads(threads_for(device, n / 8))
    for (int64_t k = 0; k <= (t->coarse ? n / FINE_ROOTS : -1); k++)
        t->coarse[k] = ar_portable_root(-k * FINE_ROOTS, n);
}

AR_INLINE ar_twiddle root_at(const root_table *t, uint64_t k) {
    return ar_twiddle_from(ar_product(t->coarse[k / FINE_ROOTS], t->fine[k % FINE_ROOTS]));
}

static plan make_plan(ar_device *device, int64_t length) {
    plan p = {.places = ar_allocate(device, AR_BACKEND, length, sizeof *p.places)};
    root_table roots;
    make_roots(device, &roots, length);
    ar_factorise(&p.fft, length, AR_LARGEST_SMALL_PRIME);
    ar_twiddle *table = p.fft.roots = ar_allocate(device, AR_BACKEND, length, sizeof *table);
    for (int32_t k = 0; table && k < length; k++)
        table[k] = root_at(&roots, k), p.places[k] = ar_scrambled(&p.fft, k);
    return p;
}

AR_INLINE ar_twiddle number_at(lines l, int64_t line, int64_t t) {
    const real *x = (const real *)l.data + (line * l.apart + t * l.stride) * (2 - l.is_real);
    return (ar_twiddle){x[0], l.is_real ? 0 : x[1]};
}

AR_INLINE void set_number(lines l, int64_t line, int64_t t, ar_twiddle z) {
    memcpy((real *)l.data + 2 * (line * l.apart + t * l.stride), &z, sizeof z);
}

/* A point's room first holds its lanes' numbers as they lie in memory. */
typedef union {
    ar_point point;
    real parts[2][AR_LANES];
    ar_twiddle numbers[AR_LANES];
} slot;

AR_INLINE ar_point split_parts(const ar_twiddle *restrict numbers) {
    slot s;
#pragma omp simd
    for (int lane = 0; lane < AR_LANES; lane++)
        s.parts[0][lane] = numbers[lane].re, s.parts[1][lane] = numbers[lane].im;
    return s.point;
}

AR_INLINE void join_parts(ar_twiddle *restrict numbers, ar_point z) {
    const slot s = {z};
#pragma omp simd
    for (int lane = 0; lane < AR_LANES; lane++)
        numbers[lane].re = s.parts[0][lane], numbers[lane].im = s.parts[1][lane];
}

/* Lines that do not lie side by side are read a cache line at a time. Spare lanes repeat a line. */
static void load(lines in, int64_t length, int64_t first, int lanes, slot *slots) {
    if (in.apart == 1 && lanes == AR_LANES && !in.is_real) {
        for (int64_t t = 0; t < length; t++) {
            const ar_twiddle *row = (const ar_twiddle *)in.data + first + t * in.stride;
            __builtin_prefetch(row + TILE * in.stride),
                __builtin_prefetch(row + TILE * in.stride + AR_LANES / 2);
            slots[t].point = split_parts(row);
        }
        return;
    }
    int64_t done = 0;
    for (; in.stride == 1 && !in.is_real && lanes == AR_LANES && done + TILE <= length;
         done += TILE)
        for (int lane = 0; lane < AR_LANES; lane++)
            for (int t = 0; t < TILE; t++)
                memcpy(&slots[done + t].numbers[lane],
                       (ar_twiddle *)in.data + (first + lane) * in.apart + done + t,
                       sizeof(ar_twiddle));
    for (int64_t t = done; t < length; t++)
        for (int lane = 0; lane < AR_LANES; lane++)
            slots[t].numbers[lane] = number_at(in, first + (lane < lanes ? lane : 0), t);
    for (int64_t t = 0; t < length; t++)
        slots[t].point = split_parts(slots[t].numbers);
}

static void store(const plan *p, lines out, int64_t kept, int64_t first, int lanes, slot *slots) {
    const bool side_by_side = out.apart == 1 && lanes == AR_LANES;
    for (int64_t k = 0; k < kept; k++) {
        slot *s = &slots[p->places[k]];
        ar_point z = s->point;
        if (p->turns) {
            const ar_point w = ar_turned(p->turns_of_lanes[k], root_at(p->turns, first * k));
            z = ar_point_from(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re);
        }
        join_parts(side_by_side ? (ar_twiddle *)out.data + first + k * out.stride : s->numbers, z);
    }
    for (int64_t tile = 0; !side_by_side && tile < kept; tile += TILE) {
        const ar_twiddle *from[TILE];
        const int64_t count = ar_min(kept - tile, TILE);
        for (int k = 0; k < TILE; k++)
            from[k] = slots[p->places[tile + (k < count ? k : 0)]].numbers;
        for (int lane = 0; lane < lanes; lane++)
            for (int k = 0; k < TILE; k++)
                if (k < count) set_number(out, first + lane, tile + k, from[k][lane]);
    }
}

/* It may work in place. */
static void in_lanes(ar_device *device, const plan *p, batch b) {
    const int64_t vectors = ar_ceil_div(b.count, AR_LANES);
    const int threads = (int)ar_min(threads_for(device, b.length * b.count), vectors);
    slot *all = ar_allocate(device, AR_BACKEND, threads * b.length, sizeof *all);
    if (!all) return;
#pragma omp parallel for num_threads(threads)
    for (int64_t first = 0; first < b.count; first += AR_LANES) {
        slot *slots = all + omp_get_thread_num() * b.length;
        const int lanes = (int)ar_min(b.count - first, AR_LANES);
        load(b.in, b.length, first, lanes, slots);
        ar_run_fft(&p->fft, (ar_fft_input){0}, &slots->point, false);
        store(p, b.out, b.kept, first, lanes, slots);
    }
    ar_free(device, all);
}

/* The columns' transforms are turned and stored as rows. Those of the new columns are the result.
 */
static void as_matrices(ar_device *device, batch b) {
    int64_t rows = (int64_t)sqrt((double)b.length);
    while (b.length % rows)
        rows--;
    const int64_t columns = b.length / rows;
    root_table turns;
    make_roots(device, &turns, b.length);
    plan down = make_plan(device, rows), across = make_plan(device, columns);
    down.turns = &turns,
    down.turns_of_lanes = ar_allocate(device, AR_BACKEND, rows, sizeof(ar_point));
    ar_twiddle *whole =
        b.kept < b.length ? ar_allocate(device, AR_BACKEND, b.length, sizeof *whole) : NULL;
    for (int64_t k = 0; k < rows && !ar_failed(device); k++) {
        ar_twiddle of_lanes[AR_LANES];
        for (int lane = 0; lane < AR_LANES; lane++)
            of_lanes[lane] = root_at(&turns, k * lane % b.length);
        down.turns_of_lanes[k] = split_parts(of_lanes);
    }
    for (int64_t line = 0; line < b.count && !ar_failed(device); line++) {
        const lines in = {(real *)b.in.data + line * b.in.apart * (2 - b.in.is_real), 1, columns,
                          b.in.is_real};
        ar_twiddle *out = (ar_twiddle *)b.out.data + line * b.out.apart,
                   *work = whole ? whole : out;
        const lines transposed = {work, .apart = 1, .stride = rows};
        in_lanes(device, &down,
                 (batch){rows, columns, rows, in, {work, .apart = rows, .stride = 1}});
        in_lanes(device, &across, (batch){columns, rows, columns, transposed, transposed});
        if (whole) ar_copy(device, out, whole, b.kept * (int64_t)sizeof *out);
    }
}

static void transform_smooth(ar_device *device, batch b) {
    const ar_scope scope = ar_scope_begin(device);
    if (b.in.stride == 1 && b.in.data != b.out.data &&
        b.length > (b.count < AR_LANES / 2 ? SHORTEST_MATRIX : LONGEST_IN_LANES)) {
        as_matrices(device, b);
    } else {
        const plan p = make_plan(device, b.length);
        in_lanes(device, &p, b);
    }
    ar_scope_end(device, scope);
}

AR_INLINE ar_twiddle times(ar_twiddle a, ar_twiddle b) {
    return (ar_twiddle){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

AR_INLINE ar_twiddle conjugate(ar_twiddle z) {
    return (ar_twiddle){z.re, -z.im};
}

/* The formulas are those of ar_convolve. As many lines as fill some megabytes go at a time. */
static void convolve(ar_device *device, batch b) {
    const int64_t n = b.length, padded = ar_quick_length(2 * n - 1),
                  most = ar_min(b.count, 1 + (1 << 20) / padded);
    root_table roots;
    make_roots(device, &roots, 2 * n);
    ar_twiddle *chirp = ar_allocate(device, AR_BACKEND, n + (1 + 2 * most) * padded, sizeof *chirp);
    if (!chirp) return;
    ar_twiddle *spectrum = chirp + n, *x = spectrum + padded, *y = x + most * padded;
    batch forward = {padded, 1, padded, {x, padded, .stride = 1}, {spectrum, padded, .stride = 1}};
    memset(x, 0, padded * sizeof *x);
#pragma omp parallel for num_threads(threads_for(device, most *padded))
    for (int64_t t = 0; t < n; t++) {
        chirp[t] = root_at(&roots, ar_multiply_mod(t, t, 2 * n));
        x[t] = x[t ? padded - t : 0] =
            (ar_twiddle){chirp[t].re / (real)padded, -chirp[t].im / (real)padded};
    }
    transform_smooth(device, forward);
    forward.out.data = y;
    for (int64_t first = 0; first < b.count && !ar_failed(device); first += most) {
        const int64_t count = forward.count = ar_min(most, b.count - first);
#pragma omp parallel for collapse(2) num_threads(threads_for(device, most *padded))
        for (int64_t c = 0; c < count; c++)
            for (int64_t t = 0; t < padded; t++)
                x[c * padded + t] =
                    t < n ? times(number_at(b.in, first + c, t), chirp[t]) : (ar_twiddle){0, 0};
        transform_smooth(device, forward);
#pragma omp parallel for collapse(2) num_threads(threads_for(device, most *padded))
        for (int64_t c = 0; c < count; c++)
            for (int64_t k = 0; k < padded; k++)
                x[c * padded + k] = conjugate(times(y[c * padded + k], spectrum[k]));
        transform_smooth(device, forward);
#pragma omp parallel for collapse(2) num_threads(threads_for(device, most *padded))
        for (int64_t c = 0; c < count; c++)
            for (int64_t k = 0; k < b.kept; k++)
                set_number(b.out, first + c, k, times(conjugate(y[c * padded + k]), chirp[k]));
    }
}

/* Z is the transform of the `half` pairs. With E and O those of the even and the odd samples, which
 * Z[k] and Z[half - k] give, bin k is E + w^k O, and bin half - k the conjugate of E - w^k O. */
static void separate_pairs(ar_device *device, ar_twiddle *all, int64_t half, int64_t count) {
    const int64_t end = half / 2 + 1, runs = ar_ceil_div(end, FINE_ROOTS);
    root_table roots;
    make_roots(device, &roots, 2 * half);
    if (ar_failed(device)) return;
    ar_twiddle fine[FINE_ROOTS];
    for (int i = 0; i < ar_min(end, FINE_ROOTS); i++)
        fine[i] = ar_twiddle_from(roots.fine[i]);
#pragma omp parallel for num_threads(threads_for(device, half *count))
    for (int64_t run = 0; run < count * runs; run++) {
        const int64_t first = run % runs * FINE_ROOTS, length = ar_min(end - first, FINE_ROOTS);
        ar_twiddle *z = all + run / runs * (half + 1), mirrored[FINE_ROOTS];
        const ar_twiddle coarse = ar_twiddle_from(roots.coarse[run % runs]);
        if (first == 0) z[half] = z[0];
        for (int64_t i = 0; i < length; i++)
            memcpy(mirrored + i, z + half - first - i, sizeof *z);
#pragma omp simd
        for (int64_t i = 0; i < length; i++) {
            const ar_twiddle a = z[first + i], b = conjugate(mirrored[i]);
            const ar_twiddle even = {(a.re + b.re) / 2, (a.im + b.im) / 2},
                             odd = times((ar_twiddle){(a.im - b.im) / 2, (b.re - a.re) / 2},
                                         times(coarse, fine[i]));
            z[first + i].re = even.re + odd.re, z[first + i].im = even.im + odd.im;
            mirrored[i].re = even.re - odd.re, mirrored[i].im = odd.im - even.im;
        }
        for (int64_t i = 0; i < length; i++)
            memcpy(z + half - first - i, mirrored + i, sizeof *z);
    }
}

void AR_VARIANT(ar_transform)(ar_device *device, const ar_transforms *t, const void *in,
                              void *out) {
    if (ar_failed(device) || t->count == 0) return;
    const ar_scope scope = ar_scope_begin(device);
    const int paired = !t->is_complex && t->length % 2 == 0;
    const int64_t length = t->length >> paired, bins = t->is_complex ? length : t->length / 2 + 1;
    const batch b = {length,
                     t->count,
                     ar_min(length, bins),
                     {(void *)in, t->apart >> paired, t->stride, !t->is_complex && !paired},
                     {out, t->is_complex ? t->apart : bins, .stride = t->stride}};
    (ar_has_large_factor(length) ? convolve : transform_smooth)(device, b);
    if (paired) separate_pairs(device, out, length, t->count);
    ar_scope_end(device, scope);
}
