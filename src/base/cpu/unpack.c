/* Stored numbers to values, on the calling thread. A box is taken a plane of its last two axes at a
 * time, and each code has loops of its own, which the compiler vectorises. */
#include "base/unpack.h"
#include "base/cpu/kernels.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { ROWS_AHEAD = 4, BLOCK_ROWS = 128, NARROW = 32, LINE = 64 / sizeof(real) };

typedef struct {
    int64_t from, to, count, from_step, to_step; /* in numbers */
} run;

/* The rows of a transposed tile lie far apart, and fetching their lines only to overwrite them
 * would take longer than all else. */
AR_INLINE void gather_past_cache(ar_code code, const void *restrict in, run r, real *restrict out) {
    int64_t i = 0;
#ifdef __SSE2__
    for (; (uintptr_t)(out + i) % 64; i++)
        out[i] = (real)ar_stored_number(code, in, r.from + i * r.from_step);
    for (; i + LINE <= r.count; i += LINE) {
        _Alignas(64) real line[LINE];
        AR_UNROLL
        for (int j = 0; j < LINE; j++)
            line[j] = (real)ar_stored_number(code, in, r.from + (i + j) * r.from_step);
        for (int j = 0; j < 4; j++)
            _mm_stream_si128((__m128i *)(out + i) + j, _mm_load_si128((const __m128i *)line + j));
    }
#endif
    for (; i < r.count; i++)
        out[i] = (real)ar_stored_number(code, in, r.from + i * r.from_step);
}

AR_INLINE void convert_run(const ar_unpacking *u, ar_code code, run r, ar_losses *seen) {
    const void *restrict in = u->in;
    real *restrict out = (real *)u->out + r.to;
    if (u->integers)
        for (int64_t i = 0; i < r.count; i++)
            ((int64_t *)u->out)[r.to + i * r.to_step] =
                ar_stored_integer(code, in, r.from + i * r.from_step);
    else if (u->packed)
        for (int64_t i = 0; i < r.count; i++)
            out[i * r.to_step] = (real)ar_unpacked(
                &u->packing, ar_stored_number(code, in, r.from + i * r.from_step));
    else if (r.from_step == 1 && r.to_step == 1)
        for (int64_t i = 0; i < r.count; i++)
            out[i] = (real)ar_stored_number(code, in, r.from + i);
    else if (r.to_step == 1 && r.count >= 2L * LINE)
        gather_past_cache(code, in, r, out);
    else
        AR_UNROLL
    for (int64_t i = 0; i < r.count; i++)
        out[i * r.to_step] = (real)ar_stored_number(code, in, r.from + i * r.from_step);
    if (!u->losses) return;
    int64_t most = seen->magnitudes.most, least = seen->magnitudes.least_from_top, rounded = 0;
    for (int64_t i = 0; i < r.count; i++) {
        const double x = ar_stored_number(code, in, r.from + i * r.from_step);
        if (AR_REAL_BITS == 32)
            ar_widen_magnitudes(&most, &least, u->packed ? ar_unpacked(&u->packing, x) : x);
        else
            rounded |= ar_is_rounded(code, u->integers, in, r.from + i * r.from_step);
    }
    *seen = (ar_losses){{most, least}, seen->rounded | rounded};
}

/* The runs of a block lie along its rows if those are wide, and otherwise down its columns. Rows
 * that are far apart defeat the hardware's prefetcher, so the lines at the next ones' ends are
 * asked for. */
AR_INLINE void convert_plane(const ar_unpacking *u, ar_code code, int64_t from, int64_t to,
                             ar_losses *seen) {
    const int last = u->axes - 1;
    const int64_t parts = u->parts, height = u->count[last - 1], width = u->count[last];
    const int64_t from_row = u->from[last - 1] * parts, to_row = u->to[last - 1] * parts;
    const int64_t from_column = u->from[last] * parts, to_column = u->to[last] * parts;
    const bool down = u->slots || (width < NARROW && height > width);
    const bool contiguous = !down && from_column == parts && to_column == parts;
    const int64_t block = down ? BLOCK_ROWS : 1;
    for (int64_t top = 0; top < height; top += block) {
        const int64_t from_top = from * parts + top * from_row, to_top = to * parts + top * to_row;
        for (int end = 0; end < 2 && !down && !contiguous && top + ROWS_AHEAD < height; end++)
            __builtin_prefetch(
                (real *)u->out + to_top + ROWS_AHEAD * to_row + end * (width * parts - 1), 1);
        for (int64_t i = 0; i < (down ? width : 1); i++) {
            const int64_t slot = u->slots ? u->slots[i] : i;
            for (int64_t part = 0; slot >= 0 && part < (contiguous ? 1 : parts); part++) {
                run r = {from_top + i * from_column + part, to_top + slot * to_column + part, width,
                         from_column, to_column};
                if (down)
                    r.count = ar_min(block, height - top), r.from_step = from_row,
                    r.to_step = to_row;
                if (contiguous) r.count = width * parts, r.from_step = r.to_step = 1;
                convert_run(u, code, r, seen);
            }
        }
    }
}

static void place_plane(ar_unpacking u, int64_t from, int64_t to) {
    const int rows = u.axes - 2, last = u.axes - 1;
    for (int64_t row = 0; row < u.count[rows]; row++, from += u.from[rows], to += u.to[rows])
        for (int64_t i = 0; i < u.count[last]; i++) {
            const int64_t slot = u.slots ? u.slots[i] : i;
            if (slot >= 0) ar_place_unchanged(&u, from + i * u.from[last], to + slot * u.to[last]);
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
        switch (u->kept_bytes ? AR_NO_CODE : u->code) {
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
        case AR_NO_CODE: place_plane(*u, from, to);
        }
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST); /* for the stores that passed the cache */
    if (!u->losses) return;
#pragma omp critical(anyrank_merge)
    *u->losses =
        (ar_losses){{ar_max(u->losses->magnitudes.most, seen.magnitudes.most),
                     ar_max(u->losses->magnitudes.least_from_top, seen.magnitudes.least_from_top)},
                    u->losses->rounded | seen.rounded};
}

const ar_unpack_kernels AR_VARIANT(ar_unpack_kernels) = {.unpack = unpack};
