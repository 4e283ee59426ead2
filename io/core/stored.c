#include "io/core/stored.h"

#include <math.h>
#include <string.h>

static const struct {
    char kind;
    int bytes;
    anyrank_type natural;
} CODES[] = {[AR_NO_CODE] = {0, 0, ANYRANK_NO_TYPE}, [AR_U8] = {'u', 1, ANYRANK_I64},
             [AR_I8] = {'i', 1, ANYRANK_I64},        [AR_U16] = {'u', 2, ANYRANK_I64},
             [AR_I16] = {'i', 2, ANYRANK_I64},       [AR_U32] = {'u', 4, ANYRANK_I64},
             [AR_I32] = {'i', 4, ANYRANK_I64},       [AR_U64] = {'u', 8, ANYRANK_I64},
             [AR_I64] = {'i', 8, ANYRANK_I64},       [AR_F16] = {'f', 2, ANYRANK_F32},
             [AR_BF16] = {0, 2, ANYRANK_F32},        [AR_F32] = {'f', 4, ANYRANK_F32},
             [AR_F64] = {'f', 8, ANYRANK_F64}};

ar_code ar_code_for(char kind, int64_t bytes) {
    for (int code = 0; kind && code < AR_COUNT(CODES); code++)
        if (CODES[code].kind == (kind == 'b' ? 'u' : kind) && CODES[code].bytes == bytes)
            return (ar_code)code;
    return AR_NO_CODE;
}

int ar_code_bytes(ar_code code) {
    return CODES[code].bytes;
}

bool ar_code_is_integer(ar_code code) {
    return CODES[code].natural == ANYRANK_I64;
}

int64_t ar_item_bytes(const ar_stored *stored) {
    return stored->record_bytes ? stored->record_bytes
                                : (int64_t)ar_code_bytes(stored->code) * stored->parts;
}

anyrank_type ar_natural_type(const ar_stored *stored) {
    const anyrank_type natural = CODES[stored->code].natural;
    if (stored->parts == 2) return ar_complex_of(natural);
    return stored->packed || stored->padded ? ar_precision(natural) : natural;
}

anyrank_type ar_narrow_type(const ar_stored *stored) {
    if (stored->parts != 1 || stored->packed || stored->padded) return ANYRANK_NO_TYPE;
    for (anyrank_type type = ANYRANK_F16; type <= ANYRANK_I8; type++)
        if (ar_narrow_code(type) == stored->code) return type;
    return ANYRANK_NO_TYPE;
}

void ar_begin_packing(ar_stored *stored) {
    /* Adding -0 keeps the sign of either zero. */
    if (!stored->packed) stored->packing = (ar_packing){1, -0.0, 1, -INFINITY, INFINITY, NULL, 0};
    stored->packed = true;
}

#define SWAP(bits)                                                                                 \
    for (int64_t i = 0; i < count; i++)                                                            \
    ((uint##bits##_t *)numbers)[i] = __builtin_bswap##bits(((uint##bits##_t *)numbers)[i])

void ar_swap_bytes(void *numbers, int64_t count, int bytes) {
    if (bytes == 2) SWAP(16);
    if (bytes == 4) SWAP(32);
    if (bytes == 8) SWAP(64);
}

/* Runs of one number are common, in chunks that are a column wide, and must not cost a call each.
 */
static void copy_runs(char *out, int64_t out_pitch, const char *in, int64_t in_pitch, int64_t runs,
                      int64_t bytes) {
    if (bytes == 8)
        for (int64_t i = 0; i < runs; i++)
            memcpy(out + i * out_pitch, in + i * in_pitch, 8);
    else if (bytes == 4)
        for (int64_t i = 0; i < runs; i++)
            memcpy(out + i * out_pitch, in + i * in_pitch, 4);
    else
        for (int64_t i = 0; i < runs; i++)
            memcpy(out + i * out_pitch, in + i * in_pitch, bytes);
}

void ar_copy_overlap(int axes, int64_t item_bytes, const ar_stored_box *from, const void *in,
                     const ar_stored_box *to, void *out) {
    /* Axes that both boxes span alike make one run. */
    for (; axes > 1 && from->start[axes - 1] == to->start[axes - 1] &&
           from->count[axes - 1] == to->count[axes - 1];
         axes--)
        item_bytes *= to->count[axes - 1];
    ar_stored_box shared = {.items = 1};
    for (int axis = 0; axis < axes; axis++) {
        shared.start[axis] = ar_max(from->start[axis], to->start[axis]);
        const int64_t end =
            ar_min(from->start[axis] + from->count[axis], to->start[axis] + to->count[axis]);
        shared.items *= shared.count[axis] = ar_max(end - shared.start[axis], 0);
    }
    const int last = axes - 1;
    const int64_t runs = last ? shared.count[last - 1] : 1;
    for (int64_t item = 0; item < shared.items; item += runs * shared.count[last]) {
        int64_t source = 0, target = 0, source_stride = item_bytes, target_stride = item_bytes,
                rest = item;
        for (int axis = last; axis >= 0; rest /= shared.count[axis--]) {
            const int64_t index = shared.start[axis] + rest % shared.count[axis];
            source += (index - from->start[axis]) * source_stride;
            target += (index - to->start[axis]) * target_stride;
            source_stride *= from->count[axis], target_stride *= to->count[axis];
        }
        copy_runs(ar_offset(out, target), to->count[last] * item_bytes, ar_offset(in, source),
                  from->count[last] * item_bytes, runs, shared.count[last] * item_bytes);
    }
}
