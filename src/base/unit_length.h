/* Scaling a row to length 1. */
#ifndef AR_BASE_UNIT_LENGTH_H
#define AR_BASE_UNIT_LENGTH_H

#include "base/real.h"

/* A row has length 1 after x becomes x scale / length. Only f64 squares can leave double's range.
 */
typedef struct {
    double length;
#if AR_REAL_BITS == 64
    double scale;
#endif
} ar_norm;

AR_INLINE double ar_scale_for_squares(double largest) {
    return largest > 0x1p400 ? 0x1p-600 : largest < 0x1p-400 ? 0x1p600 : 1;
}

AR_INLINE ar_norm ar_make_norm(double square, double scale) {
#if AR_REAL_BITS == 64
    const ar_norm norm = {sqrt(square), scale};
#else
    const ar_norm norm = {sqrt(square) / scale};
#endif
    return norm;
}

AR_INLINE double ar_norm_step(double square, real x, double scale) {
    return fma(x * scale, x * scale, square);
}

AR_INLINE real ar_normalised(real x, ar_norm norm) {
#if AR_REAL_BITS == 64
    x *= norm.scale;
#endif
    return (real)(x / norm.length);
}

AR_INLINE ar_norm ar_norm_of(const real *row, int columns) {
    double largest = AR_REAL_BITS == 32, square = 0;
    for (int i = 0; AR_REAL_BITS == 64 && i < columns; i++)
        largest = fmax(largest, fabs((double)row[i]));
    const double scale = ar_scale_for_squares(largest);
    for (int i = 0; i < columns; i++)
        square = ar_norm_step(square, row[i], scale);
    return ar_make_norm(square, scale);
}

/* False for a row of zeros, which is left as it is. */
AR_INLINE bool ar_normalise_row(real *row, int columns) {
    const ar_norm norm = ar_norm_of(row, columns);
    for (int i = 0; norm.length != 0 && i < columns; i++)
        row[i] = ar_normalised(row[i], norm);
    return norm.length != 0;
}

#endif
