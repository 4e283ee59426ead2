/* The steps between the local transforms of src/sfft/spread.c. */
#ifndef AR_SFFT_FOUR_STEP_H
#define AR_SFFT_FOUR_STEP_H

#include "sfft/frames.h"

AR_INLINE void ar_twiddle(const ar_matrix_part *m, int64_t item) {
    const ar_complex root =
        ar_root(item / m->columns, m->first_column + item % m->columns, m->length);
    ar_set_item(m->data, item, ar_product(ar_item(m->data, item, true), ar_conjugate(root)));
}

/* Items go through bands of rows, so that a cache line serves several of them on both sides. */
AR_INLINE void ar_transpose(const ar_matrix_part *m, int64_t item) {
    enum { BAND = 8 };
    const int64_t top = item / (BAND * m->columns) * BAND, height = ar_smaller(BAND, m->rows - top);
    const int64_t within = item - top * m->columns, row = top + within % height,
                  column = within / height;
    ((ar_real_pair *)m->out)[column * m->rows + row] =
        ((const ar_real_pair *)m->data)[row * m->columns + column];
}

/* With c(t) = exp(pi i t^2 / n), the transform is conj(c) times the convolution of x conj(c) with
 * c. The inverse transform within it is a forward one between two conjugations. */
AR_INLINE void ar_convolve(const ar_convolution *c, int64_t item) {
    const int64_t at = c->first + item,
                  t = c->stage == AR_MAKE_CHIRP ? ar_smaller(at, c->padded - at) : at;
    ar_complex z = {0, 0};
    if (c->stage == AR_CONVOLVE) {
        z = ar_product(ar_item(c->data, item, true), ar_item(c->chirp, item, true));
        z = ar_scaled(ar_conjugate(z), 1 / (double)c->padded);
    } else if (t < c->length) {
        z = ar_root(t, t, 2 * c->length);
        if (c->stage == AR_APPLY_CHIRP)
            z = ar_product(ar_item(c->data, item, true), ar_conjugate(z));
        if (c->stage == AR_REMOVE_CHIRP)
            z = ar_conjugate(ar_product(ar_item(c->data, item, true), z));
    }
    ar_set_item(c->data, item, z);
}

#endif
