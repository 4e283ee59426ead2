/* Four norms in one pass.
 *
 * The sums are in fixed point, so they need a scale, and for equal bits the scale may depend on the
 * largest entry alone. It moves in coarse steps: a small sample nearly always guesses it, and the
 * pass, which finds the true largest entry, is repeated only if the guess was wrong. */
#include "norm/norm.h"

#include "mpi/reduction.h"
#include "norm/fixed_point.h"
#include "norm/options.h"
#include "runtime/call.h"
#include "runtime/strides.h"

enum { SCALE_STEP = 6, SAMPLE_ENTRIES = 4096, PANEL_COLUMNS = 1 << 20 };
/* A pass over so few entries costs about as much as a sample. */
static const int64_t UNSAMPLED_ENTRIES[] = {
    [ANYRANK_HOST] = SAMPLE_ENTRIES, [ANYRANK_DEVICE] = 1 << 22};
static const double USUAL_TOLERANCE = 1e-6;

typedef struct {
    anyrank_context *ctx;
    const ar_norm_kernels *kernels;
    void (*measure)(ar_device *, const ar_norm_panel *);
    ar_norm_panel panel;  /* the first. Its tally and its totals lie in one block, */
    int64_t bytes;        /* which is this long */
    ar_norm_tally *found; /* pinned */
    int excess_bits;      /* by which the entries outnumber those that a total has room for */
} norm_pass;

/* The steps fall at 8, 512, ..., where common data seldom has its largest entry. */
static double scale_for(const norm_pass *s, int64_t largest_key) {
    const double largest = ar_from_bits(largest_key);
    int exponent = 0;
    if (isfinite(largest)) frexp(largest, &exponent);
    const int above = SCALE_STEP * (int)ceil((exponent - 3.0) / SCALE_STEP) + 3;
    return ldexp(1, (int)ar_min(-above - 1 - s->excess_bits, DBL_MAX_EXP - 1));
}

static ar_norm_operand operand_of(const anyrank_array *array) {
    if (!array) return (ar_norm_operand){0};
    return (ar_norm_operand){array->data, array->row_starts, array->columns,
                             ar_is_complex(array->type)};
}

ar_norm_panel ar_whole_panel(const anyrank_array *matrix, const anyrank_array *minus) {
    return (ar_norm_panel){operand_of(matrix), operand_of(minus), matrix->rows,
                           .columns = ar_row_items(matrix), .pitch = ar_row_items(matrix)};
}

static bool prepare(norm_pass *s, const anyrank_array *matrix, int64_t pitch,
                    const anyrank_array *minus) {
    ar_device *device = &s->ctx->device;
    ar_norm_panel *p = &s->panel;
    *p = ar_whole_panel(matrix, minus);
    const bool dense =
        !matrix->row_starts && (!minus || (!minus->row_starts && minus->type == matrix->type));
    p->pitch = pitch,
    p->code = ar_is_floating(matrix->type) ? AR_NO_CODE : ar_code_of(matrix->type);
    s->kernels =
        AR_KERNELS(norm, device, ar_type_bytes(matrix->type) <= 2 ? ANYRANK_F32 : matrix->type);
    s->measure = dense ? s->kernels->dense_panel : s->kernels->general_panel;

    const bool wide = dense && p->columns > AR_WHOLE_SUM;
    const bool whole_columns = wide && p->rows <= AR_WHOLE_SUM && s->ctx->comm.ranks == 1;
    /* Each panel visits every row of a sparse matrix, so its panels grow with its entries. */
    const int64_t entries =
        matrix->row_starts ? ar_count(&s->ctx->comm, ar_local_items(device, matrix)) : 0;
    const double all =
        matrix->row_starts ? (double)entries : (double)matrix->shape[0] * (double)p->columns;
    s->excess_bits = (int)fmax(logb(all) + 1 - AR_TERM_BITS, 0);
    const int64_t widest = ar_max(PANEL_COLUMNS, entries / s->ctx->comm.ranks / 2);
    p->width = whole_columns ? p->columns : ar_min(p->columns, widest);
    const int64_t rows = wide ? p->rows : 0, columns = whole_columns ? 0 : p->width;
    s->bytes = (int64_t)sizeof *p->tally + (rows + columns) * (int64_t)sizeof(ar_fixed_total);
    p->tally = ar_allocate(device, AR_BACKEND, s->bytes, 1);
    s->found = ar_allocate(device, AR_PINNED, 1, sizeof *s->found);
    if (p->tally && wide) p->row_totals = (ar_fixed_total *)(p->tally + 1);
    if (p->tally && columns) p->column_totals = (ar_fixed_total *)(p->tally + 1) + rows;
    return ar_agree(&s->ctx->comm);
}

static ar_norm_tally combine(const norm_pass *s) {
    ar_fetch(&s->ctx->device, s->found, s->panel.tally, sizeof *s->found);
    ar_norm_tally tally = *s->found;
    tally.squares = ar_carried(tally.squares);
    ar_max_and_add(&s->ctx->comm, (int64_t *)&tally,
                   offsetof(ar_norm_tally, squares) / sizeof(int64_t), tally.squares.words,
                   AR_TOTAL_WORDS);
    return tally;
}

static double guess_scale(const norm_pass *s) {
    ar_norm_panel sample = s->panel;
    sample.width = ar_min(sample.width, AR_WHOLE_SUM);
    sample.rows = ar_min(sample.rows, SAMPLE_ENTRIES / sample.width);
    sample.row_totals = sample.column_totals = NULL;
    ar_fill(&s->ctx->device, sample.tally, 0, sizeof *sample.tally);
    s->measure(&s->ctx->device, &sample);
    return scale_for(s, combine(s).part);
}

static ar_norm_tally pass(const norm_pass *s) {
    ar_device *device = &s->ctx->device;
    const int64_t total_bytes = sizeof(ar_fixed_total);
    ar_norm_panel p = s->panel;
    ar_fill(device, p.tally, 0, s->bytes);
    for (; p.first < p.columns; p.first += p.width) {
        p.width = ar_min(p.width, p.columns - p.first);
        if (p.column_totals && p.first) ar_fill(device, p.column_totals, 0, p.width * total_bytes);
        s->measure(device, &p);
        if (!p.column_totals) continue;
        if (s->excess_bits) s->kernels->carry_column(device, &p, p.width);
        ar_add_buffer(&s->ctx->comm, AR_WORDS, p.column_totals, p.width * AR_TOTAL_WORDS);
        s->kernels->largest_total(device, p.column_totals, p.width, &p.tally->column);
    }
    if (p.row_totals) s->kernels->largest_total(device, p.row_totals, p.rows, &p.tally->row);
    return combine(s);
}

static double unscaled(anyrank_context *ctx, const char *name, double value, double scale) {
    return ar_in_units(ctx, name, value, 1 / (long double)scale, ANYRANK_F64);
}

static bool measure(anyrank_context *ctx, const anyrank_array *matrix, int64_t pitch,
                    const anyrank_array *minus, anyrank_norms *norms) {
    if (matrix->shape[0] == 0 || ar_row_items(matrix) == 0) return true;
    norm_pass s = {.ctx = ctx};
    if (!prepare(&s, matrix, pitch, minus)) return false;
    const bool sampled = ar_times(matrix->shape[0], ar_row_items(matrix)) >
                         UNSAMPLED_ENTRIES[ctx->device.backend->memory];
    s.panel.scale = sampled ? guess_scale(&s) : scale_for(&s, ar_magnitude_key(1));
    ar_norm_tally tally = pass(&s);

    const double part = ar_from_bits(tally.part), scale = scale_for(&s, tally.part);
    if (!isfinite(part) || part == 0) {
        *norms = (anyrank_norms){part, part, part, part};
        return true;
    }
    if (scale != s.panel.scale) {
        s.panel.scale = scale;
        tally = pass(&s);
    }
    *norms = (anyrank_norms){
        .inf = unscaled(ctx, "the norm inf", ar_from_bits(tally.row), scale),
        .one = unscaled(ctx, "the norm one", ar_from_bits(tally.column), scale),
        .fro = unscaled(ctx, "the norm fro", sqrt(ar_total_value(tally.squares)), scale),
        .max = tally.modulus ? unscaled(ctx, "the norm max", ar_from_bits(tally.modulus), scale)
                             : part};
    return true;
}

/* A sparse matrix cannot change its split, so a dense operand follows it. */
static bool redistribute_pair(anyrank_context *ctx, const anyrank_array *matrix,
                              const anyrank_array *minus, anyrank_array *a, anyrank_array *b) {
    int64_t *starts;
    if (!ar_partition_of(&ctx->comm, minus->row_starts ? minus : matrix, "the matrix", &starts))
        return false;
    const anyrank_type precision =
        ar_precision(matrix->type) == ar_precision(minus->type) ? ANYRANK_NO_TYPE : ANYRANK_F64;
    if (!ar_redistribute(ctx, matrix, "the matrix", precision, starts, a) ||
        !ar_redistribute(ctx, minus, ar_name(&ctx->device, "minus"), precision, starts, b))
        return false;
    if (a->shape[0] != b->shape[0] || ar_row_items(a) != ar_row_items(b) ||
        (a->axes > 2 && b->axes > 2 && !ar_same_shape(a, b)))
        ar_refuse(&ctx->device, "cannot subtract a %s array from a %s one", ar_shape_text(b).text,
                  ar_shape_text(a).text);
    if (a->rows != b->rows) ar_refuse(&ctx->device, "two sparse matrices must be split alike");
    return ar_agree(&ctx->comm);
}

static void measure_operands(anyrank_context *ctx, const anyrank_array *matrix,
                             const anyrank_norm_options *o, anyrank_norm_result *result) {
    const anyrank_array *minus = ar_present(o->minus) ? o->minus : NULL;
    anyrank_array a, b;
    if (!(minus ? redistribute_pair(ctx, matrix, minus, &a, &b)
                : ar_redistribute(ctx, matrix, "the matrix", ANYRANK_NO_TYPE, NULL, &a)))
        return;

    const double start = ar_clock_start(ctx);
    ar_begin_phase(&ctx->device, AR_PHASE_SUM);
    anyrank_array *taken = minus ? &b : NULL;
    anyrank_norms of_b = {0};
    const anyrank_norms *n = &result->norms;
    if (!ar_drop_empty_columns(ctx, &a, taken) ||
        !measure(ctx, &a, ar_row_items(&a), taken, &result->norms) ||
        (minus && !measure(ctx, &b, ar_row_items(&b), NULL, &of_b)))
        return;
    if (minus)
        result->relative = (anyrank_norms){n->inf / of_b.inf, n->one / of_b.one, n->fro / of_b.fro,
                                           n->max / of_b.max};
    const double tolerance = o->tolerance > 0 ? o->tolerance : USUAL_TOLERANCE;
    double two_of_b = NAN;
    result->two = NAN;
    if (o->spectral &&
        (!ar_spectral_norm(ctx, &a, taken, n, tolerance, &result->two, &result->outcome) ||
         (minus &&
          !ar_spectral_norm(ctx, &b, NULL, &of_b, tolerance, &two_of_b, &result->outcome))))
        return;
    result->relative_two = result->two / two_of_b;
    result->outcome.seconds = ar_clock_stop(ctx, start);
}

/* Short rows with gaps between them are quicker to copy first. */
static bool suits_pass(const anyrank_context *ctx, const ar_strided_rows *v) {
    enum { SHORTEST_ROW = 32 };
    if ((uintptr_t)v->array.data % (uintptr_t)ar_type_bytes(v->array.type)) return false;
    return ar_is_row_major(v) || (v->strides[1] == 1 && ar_row_items(&v->array) >= SHORTEST_ROW &&
                                  v->array.memory == ctx->device.backend->memory);
}

/* A lone rank measures a transpose as it lies, and trades two of the norms. */
static void measure_in_place(anyrank_context *ctx, ar_strided_rows v, anyrank_norm_result *result) {
    const bool transposing = ctx->comm.ranks == 1 && !ar_is_row_major(&v) && v.strides[0] == 1;
    if (transposing) v = ar_transposed(v);
    const int64_t pitch =
        v.array.rows > 1 && suits_pass(ctx, &v) ? v.strides[0] : ar_row_items(&v.array);
    if (!suits_pass(ctx, &v))
        v.array = ar_packed(&ctx->device, v);
    else if (v.array.memory != ctx->device.backend->memory)
        v.array.data = ar_resident_copy(&ctx->device, &v.array);
    const double start = ar_clock_start(ctx);
    ar_begin_phase(&ctx->device, AR_PHASE_SUM);
    anyrank_norms n = {0};
    if (!measure(ctx, &v.array, pitch, NULL, &n)) return;
    result->norms = transposing ? (anyrank_norms){n.one, n.inf, n.fro, n.max} : n;
    result->two = result->relative_two = NAN;
    result->outcome.seconds = ar_clock_stop(ctx, start);
}

static void run(anyrank_context *ctx, const anyrank_array *matrix, const anyrank_norm_options *o,
                anyrank_norm_result *result) {
    if (o->tolerance > 0 && !o->spectral) ar_refuse(&ctx->device, "`tolerance` is for `spectral`");
    if (!ar_present(matrix) || (ar_present(o->minus) && !ar_is_floating(o->minus->type)))
        ar_refuse(&ctx->device,
                  "`matrix` must be an array, and `minus` one of real or complex numbers");
    if (!ar_agree(&ctx->comm)) return;
    if (matrix->row_starts && ar_is_floating(matrix->type) && !o->strides[0]) {
        measure_operands(ctx, matrix, o, result);
        return;
    }
    ar_strided_rows view;
    if (!ar_view_rows(ctx, matrix, "the matrix", o->strides, &view)) return;
    if (!o->spectral && !ar_present(o->minus)) {
        measure_in_place(ctx, view, result);
        return;
    }
    const anyrank_array packed = ar_packed(&ctx->device, view);
    if (ar_agree(&ctx->comm)) measure_operands(ctx, &packed, o, result);
}

void anyrank_norm_options_init(anyrank_norm_options *options, size_t size) {
    ar_initialise(AR_NORM_OPTIONS.defaults, options, size);
}

void anyrank_norm_result_init(anyrank_norm_result *result, size_t size) {
    ar_initialise(&(anyrank_norm_result)ANYRANK_NORM_RESULT, result, size);
}

anyrank_status anyrank_norm(anyrank_context *ctx, const anyrank_array *matrix,
                            const anyrank_norm_options *given, anyrank_norm_result *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    anyrank_norm_options options;
    anyrank_norm_result result = ANYRANK_NORM_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    if (ar_take_options(ctx, &AR_NORM_OPTIONS, given, &options))
        run(ctx, matrix, &options, &result);
    return ar_leave_with_result(ctx, scope, &AR_NORM_RESULTS, &result, out);
}
