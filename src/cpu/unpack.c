/* Stored numbers to values, on the calling thread. A box is taken a plane of its last two axes at a
 * time, and each code has loops of its own, which the compiler vectorises. */
#include "numerics/unpack.h"
#include "cpu/kernels.h"

/* Columns of a transposed plane that are read together; their cache lines must all stay near. */
enum { STRIP = 32 };

typedef struct {
    int64_t from, to, count, step; /* in numbers; the step is that of the stored ones */
} run;

AR_INLINE void convert_run(const ar_unpacking *u, ar_code code, run r, ar_losses *seen) {
    const void *restrict in = u->in;
    real *restrict out = (real *)u->out + r.to;
    if (u->integers)
        for (int64_t i = 0; i < r.count; i++)
            ((int64_t *)u->out)[r.to + i] = ar_stored_integer(code, in, r.from + i * r.step);
    else if (u->packed)
        for (int64_t i = 0; i < r.count; i++)
            out[i] =
                (real)ar_unpacked(&u->packing, ar_stored_number(code, in, r.from + i * r.step));
    else if (r.step == 1)
        for (int64_t i = 0; i < r.count; i++)
            out[i] = (real)ar_stored_number(code, in, r.from + i);
    else
        for (int64_t i = 0; i < r.count; i++)
            out[i] = (real)ar_stored_number(code, in, r.from + i * r.step);
    if (!u->losses) return;
    int64_t most = seen->magnitudes.most, least = seen->magnitudes.least_from_top, rounded = 0;
    for (int64_t i = 0; i < r.count; i++) {
        const double x = ar_stored_number(code, in, r.from + i * r.step);
        if (AR_REAL_BITS == 32)
            ar_widen_magnitudes(&most, &least, u->packed ? ar_unpacked(&u->packing, x) : x);
        else
            rounded |= ar_is_rounded(code, u->integers, in, r.from + i * r.step);
    }
    *seen = (ar_losses){{most, least}, seen->rounded | rounded};
}

AR_INLINE void convert_plane(const ar_unpacking *u, ar_code code, int64_t from, int64_t to,
                             ar_losses *seen) {
    const int last = u->axes - 1, parts = u->parts;
    const int64_t width = u->count[last], step = u->from[last];
    const bool by_items = u->slots || u->to[last] != 1 || (parts > 1 && step != 1);
    const int64_t strip = by_items || step == 1 ? width : STRIP, stride = by_items ? 1 : strip;
    for (int64_t left = 0; left < width; left += strip)
        for (int64_t row = 0; row < u->count[last - 1]; row++)
            for (int64_t i = left; i < ar_min(left + strip, width); i += stride) {
                const int64_t slot = u->slots ? u->slots[i] : i;
                const run r = {(from + row * u->from[last - 1] + i * step) * parts,
                               (to + row * u->to[last - 1] + slot * u->to[last]) * parts,
                               ar_min(stride, width - i) * parts, parts > 1 ? 1 : step};
                if (slot >= 0) convert_run(u, code, r, seen);
            }
}

#define FOR_CODE(code)                                                                             \
    case code: convert_plane(u, code, from, to, &seen); break

static void unpack(ar_device *device, const ar_unpacking *u) {
    (void)device;
    ar_losses seen = {0};
    int64_t planes = 1;
    for (int axis = 0; axis < u->axes - 2; axis++)
        planes *= u->count[axis];
    for (int64_t plane = 0; plane < planes; plane++) {
        int64_t from = 0, to = 0, rest = plane;
        for (int axis = u->axes - 3; axis >= 0; rest /= u->count[axis--]) {
            from += rest % u->count[axis] * u->from[axis];
            to += rest % u->count[axis] * u->to[axis];
        }
        switch (u->code) {
            FOR_CODE(AR_U8);
            FOR_CODE(AR_I8);
            FOR_CODE(AR_U16);
            FOR_CODE(AR_I16);
            FOR_CODE(AR_U32);
            FOR_CODE(AR_I32);
            FOR_CODE(AR_U64);
            FOR_CODE(AR_I64);
            FOR_CODE(AR_F16);
            FOR_CODE(AR_BF16);
            FOR_CODE(AR_F32);
            FOR_CODE(AR_F64);
        case AR_NO_CODE: break;
        }
    }
    if (!u->losses) return;
#pragma omp critical(anyrank_merge)
    *u->losses =
        (ar_losses){{ar_max(u->losses->magnitudes.most, seen.magnitudes.most),
                     ar_max(u->losses->magnitudes.least_from_top, seen.magnitudes.least_from_top)},
                    u->losses->rounded | seen.rounded};
}

const ar_unpack_kernels AR_VARIANT(ar_unpack_kernels) = {.unpack = unpack};
