/* Generators, conversions and digests. base/array_steps.h has the formulas. */
#include "base/arithmetic.h"
#include "base/array_steps.h"
#include "base/exact_sum.h"
#include "base/loops.h"
#include "base/unpack.h"

enum { DRAW_WORK = 16 };

static ar_arithmetic_fault check_arithmetic(ar_device *device, ar_test_operands operands) {
    return (ar_arithmetic_fault)LARGEST(device, i, 1, 1, ar_find_arithmetic_fault(operands));
}

static void generate(ar_device *device, const ar_generator *generator, int64_t first, int64_t count,
                     void *out) {
    const ar_generator g = *generator;
    real *values = (real *)out;
    FOR_EACH(device, i, count, DRAW_WORK, values[i] = ar_generated_item(&g, first + i));
    if (g.pattern != AR_TOPICS || count == 0) return;
    const int64_t columns = g.columns, rows = count / columns;
    for (int64_t apart = 1; apart < columns; apart *= 2)
        FOR_CELLS(device, row, rows, column, (int)columns,
                  ar_turn_pair(values + row * columns, columns, column, apart));
    FOR_EACH(device, row, rows, columns, ar_normalise_row(values + row * columns, (int)columns));
}

static void generate_tones(ar_device *device, const ar_tone_generator *generator, int64_t first,
                           int64_t count, void *out) {
    const ar_tone_generator g = *generator;
    const int64_t first_run = first / AR_TONE_RUN;
    const int64_t runs = count ? ar_ceil_div(first + count, AR_TONE_RUN) - first_run : 0;
    FOR_EACH(device, i, runs, (int64_t)DRAW_WORK * AR_TONE_RUN,
             ar_generate_tone_run(&g, first_run + i, first, count, (real *)out));
}

static void generate_laplacian(ar_device *device, const ar_laplacian *laplacian) {
    const ar_laplacian l = *laplacian;
    FOR_EACH(device, row, l.rows + 1, 64, ar_laplacian_row(&l, row));
}

static void convert(ar_device *device, const void *in, int64_t count, void *out) {
    FOR_EACH(device, i, count, 1, ((real *)out)[i] = (real)((const other_real *)in)[i]);
}

static void widen(ar_device *device, anyrank_type type, const void *in, int64_t count, void *out) {
    const ar_code code = ar_narrow_code(type);
    FOR_EACH(device, i, count, 1, ((real *)out)[i] = (real)ar_stored_number(code, in, i));
}

static void scale(ar_device *device, const void *in, int64_t count, double factor, void *out) {
    FOR_EACH(device, i, count, 1, ((real *)out)[i] = (real)(((const real *)in)[i] * factor));
}

static void add(ar_device *device, int64_t count, void *values, double amount, const void *more) {
    FOR_EACH(device, i, count, 1,
             ((real *)values)[i] += (real)amount + (more ? ((const real *)more)[i] : 0));
}

static uint64_t digest(ar_device *device, const void *in, int64_t first, int64_t count,
                       bool integers) {
    return WORD_SUM(device, i, count, 1,
                    ar_digest_item(((const real *)in)[i], first + i, integers));
}

static void carry(ar_device *device, ar_sum *sums, int count) {
    FOR_EACH(device, i, count, 1, ar_carry(sums + i));
}

DEFINE_STEP(relabel, ar_relabelling)
DEFINE_STEP(next_label, ar_relabelling)

const ar_array_kernels AR_VARIANT(ar_array_kernels) = {
    .check_arithmetic = check_arithmetic,
    .generate = generate,
    .generate_tones = generate_tones,
    .generate_laplacian = generate_laplacian,
    .convert = convert,
    .widen = widen,
    .pack = AR_VARIANT(ar_pack),
    .find_magnitudes = AR_VARIANT(ar_find_magnitudes),
    .scale = scale,
    .add = add,
    .find_extremes = AR_VARIANT(ar_find_extremes),
    .digest = digest,
    .carry = carry,
    .stream = AR_VARIANT(ar_stream),
    .relabel = relabel,
    .next_label = next_label,
};
