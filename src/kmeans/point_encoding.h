/* From a stored number to a working coordinate, as ar_encoding in kmeans/kernels.h describes.
 * Each step rounds to the precision, so decoding once gives the bits of decoding at each use. */
#ifndef AR_KMEANS_POINT_ENCODING_H
#define AR_KMEANS_POINT_ENCODING_H

#include "base/unit_length.h"
#include "base/unpack.h"
#include "kmeans/kernels.h"

/* The index of a point's first stored number. */
AR_INLINE int64_t ar_first_item(const ar_points *p, int64_t row) {
    return (p->encoding.picks ? p->encoding.picks[row] - p->encoding.first_stored : row) *
           p->columns;
}

/* Every narrow number is exactly a float. */
AR_INLINE real ar_widened(ar_code code, const void *data, int64_t item) {
    switch (code) {
    case AR_U8: return ((const uint8_t *)data)[item];
    case AR_I8: return ((const int8_t *)data)[item];
    case AR_F16: return ar_from_half(((const uint16_t *)data)[item]);
    case AR_BF16: return ar_float_from_bits((uint32_t)((const uint16_t *)data)[item] << 16);
    default: return ((const real *)data)[item];
    }
}

AR_INLINE real ar_mapped(const ar_encoding *e, int64_t row, int column, real x) {
    if (e->fill) x = x == x ? x : (real)e->fill[column];
    if (e->shift) x = (real)((x - e->shift[column]) / e->divisor[column]);
    if (e->norms) x = ar_normalised(x, ((const ar_norm *)e->norms)[row]);
    return e->unit != 0 ? (real)(x / e->unit) : x;
}

AR_INLINE real ar_decoded(const ar_points *p, int64_t row, int column) {
    return ar_mapped(&p->encoding, row, column,
                     ar_widened(p->encoding.code, p->data, ar_first_item(p, row) + column));
}

#endif
