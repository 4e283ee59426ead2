/* One stored number, as base/unpack_kernels.h describes it. */
#ifndef AR_BASE_UNPACK_H
#define AR_BASE_UNPACK_H

#include "base/portable.h"
#include "base/unpack_kernels.h"

AR_INLINE float ar_float_from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Without branches, so that it vectorises, and without subnormal operands, which are slow. */
AR_INLINE float ar_from_half(uint32_t half) {
#ifdef __CUDACC__
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((uint16_t)half));
    return x;
#else
    const uint32_t exponent = half & 0x7c00, rebias = (127 - 15) << 23;
    const uint32_t bits = ((half & 0x7fff) << 13) + rebias + (exponent == 0x7c00 ? rebias : 0) +
                          (exponent == 0 ? 1 << 23 : 0);
    const float size = ar_float_from_bits(bits) - (exponent == 0 ? 0x1p-14f : 0.0f);
    return half & 0x8000 ? -size : size;
#endif
}

AR_INLINE int64_t ar_stored_integer(ar_code code, const void *in, int64_t i) {
    switch (code) {
    case AR_U8: return ((const uint8_t *)in)[i];
    case AR_I8: return ((const int8_t *)in)[i];
    case AR_U16: return ((const uint16_t *)in)[i];
    case AR_I16: return ((const int16_t *)in)[i];
    case AR_U32: return ((const uint32_t *)in)[i];
    case AR_I32: return ((const int32_t *)in)[i];
    default: return ((const int64_t *)in)[i];
    }
}

AR_INLINE double ar_stored_number(ar_code code, const void *in, int64_t i) {
    switch (code) {
    case AR_U64: return (double)((const uint64_t *)in)[i];
    case AR_F16: /* a GPU's conversion drops the sign of a NaN */
        return copysignf(ar_from_half(((const uint16_t *)in)[i]), ((const int16_t *)in)[i]);
    case AR_BF16: return ar_float_from_bits((uint32_t)((const uint16_t *)in)[i] << 16);
    case AR_F32: return ((const float *)in)[i];
    case AR_F64: return ((const double *)in)[i];
    default: return (double)ar_stored_integer(code, in, i);
    }
}

AR_INLINE void ar_place_unchanged(const ar_unpacking *u, int64_t from, int64_t to) {
    if (u->kept_bytes == 1)
        ((uint8_t *)u->out)[to] = ((const uint8_t *)u->in)[from];
    else
        ((uint16_t *)u->out)[to] = ((const uint16_t *)u->in)[from];
}

/* Whether a double, or with `integers` an int64_t, cannot hold the stored number. */
AR_INLINE bool ar_is_rounded(ar_code code, bool integers, const void *in, int64_t i) {
    if (code != AR_U64 && code != AR_I64) return false;
    const int64_t word = ((const int64_t *)in)[i];
    if (integers) return code == AR_U64 && word < 0;
    const uint64_t size = code == AR_I64 && word < 0 ? -(uint64_t)word : (uint64_t)word;
    const uint64_t lowest_bit = size & -size;
    return size >> 53 >= lowest_bit && size != 0;
}

AR_INLINE double ar_unpacked(const ar_packing *p, double x) {
    int64_t low = 0;
    for (int64_t span = p->missing_count; span > 1; span -= span / 2)
        low += p->missing[low + span / 2] <= x ? span / 2 : 0;
    const bool absent = x < p->least || x > p->most || (p->missing_count && p->missing[low] == x);
    return absent ? NAN : (x * p->scale + p->offset) / p->divisor;
}

AR_INLINE void ar_widen_magnitudes(int64_t *most, int64_t *least_from_top, double x) {
    const int64_t key = ar_magnitude_key(x);
    const bool counts = (key > 0) & (key <= ar_bits(DBL_MAX));
    *most = ar_larger(*most, counts ? key : 0);
    *least_from_top = ar_larger(*least_from_top, counts ? INT64_MAX - key : 0);
}

#endif
