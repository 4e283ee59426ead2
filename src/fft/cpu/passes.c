#include "fft/cpu/passes.h"

#include "base/array.h"

/* As ar_odd_dft, in loops that are not unrolled. */
static void large_butterfly(const ar_fft *f, ar_point *points, ar_fft_pass pass, int64_t step) {
    const ar_twiddle *roots = f->roots;
    const int64_t radix = pass.radix, apart = pass.apart, unit = f->length / radix;
    ar_point x[AR_LARGEST_SMALL_PRIME];
    x[0] = points[0];
    for (int64_t j = 1; 2 * j < radix; j++) {
        x[j] = points[j * apart], x[radix - j] = points[(radix - j) * apart];
        ar_dft_2(x + j, x + radix - j);
        points->re += x[j].re, points->im += x[j].im;
    }
    for (int64_t k = 1; 2 * k < radix; k++) {
        ar_point even = x[0], odd = {0};
        for (int64_t j = 1, turn = k; 2 * j < radix;
             j++, turn += turn + k < radix ? k : k - radix) {
            const ar_twiddle w = roots[unit * turn];
            even = ar_point_from(even.re + x[j].re * w.re, even.im + x[j].im * w.re);
            odd = ar_point_from(odd.re - x[radix - j].im * w.im, odd.im + x[radix - j].re * w.im);
        }
        ar_dft_2(&even, &odd);
        points[k * apart] = ar_turned(even, roots[k * step]);
        points[(radix - k) * apart] = ar_turned(odd, roots[(radix - k) * step]);
    }
}

void ar_run_fft(const ar_fft *f, ar_fft_input in, ar_point *points, bool unscrambling) {
    for (int i = 0; i < f->pass_count; i++, in.values = NULL) {
        const ar_fft_pass pass = ar_pass_number(f, i, unscrambling);
        if (pass.radix % 2 == 0 || pass.radix <= AR_LARGEST_ODD_RADIX)
            ar_butterflies(f, &in, (ar_fft_buffer){.points = points}, pass, 0, 1);
        else
            for (int64_t run = 0; run < pass.runs; run++)
                for (int64_t within = 0; within < pass.apart; within++)
                    large_butterfly(f, points + run * pass.radix * pass.apart + within, pass,
                                    within * pass.runs);
    }
}
