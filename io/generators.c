/* "gen:" sources. Each rank fills its own rows in the back end's memory. */
#include "io/core/words.h"
#include "io/readers.h"

#include "base/laplacian.h"
#include "base/phase.h"
#include "base/random.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/row_source.h"

enum { USUAL_TOPICS = 20000 };

typedef struct {
    ar_source *source;
    const anyrank_row_source **deferred;
    int64_t seed, n, d, k, shape[3];
    int axes;
    double spread, snr, low, noise;
} parameters;

static bool make_room(const parameters *r, anyrank_array like, anyrank_type natural,
                      anyrank_array *array) {
    like.type = natural;
    return ar_new_input(r->source, like, false, array);
}

/* Rows that are made again whenever they are wanted. */
typedef struct {
    anyrank_row_source base;
    ar_device *device;
    ar_generator generator;
    anyrank_array array;
} generated_rows;

static void generate_rows(const anyrank_row_source *source, ar_range rows, void *out,
                          ar_space space) {
    const generated_rows *g = (const generated_rows *)source;
    const ar_backend *backend = space == AR_BACKEND ? g->device->backend : ar_cpu_backend();
    const int64_t columns = g->generator.columns;
    AR_KERNELS_ON(array, backend, g->array.type)
        ->generate(g->device, &g->generator, (g->array.first_row + rows.begin) * columns,
                   (rows.end - rows.begin) * columns, out);
    ar_wait(g->device);
}

static bool fill(const parameters *r, ar_pattern pattern, anyrank_array like,
                 anyrank_array *array) {
    like.type = ANYRANK_F64;
    if (!ar_new_input(r->source, like, true, array)) return false;
    ar_device *device = &r->source->ctx->device;
    const generated_rows rows = {{generate_rows},
                                 device,
                                 {pattern, r->seed, like.shape[0], ar_row_items(array), r->k,
                                  r->spread, like.axes == 3 ? like.shape[2] : 0},
                                 *array};
    generated_rows *kept = array->data ? NULL : ar_allocate(device, AR_HOST, 1, sizeof rows);
    if (kept) *kept = rows, *r->deferred = &kept->base;
    if (array->data) generate_rows(&rows.base, (ar_range){0, array->rows}, array->data, AR_BACKEND);
    return true;
}

static bool make_topics(const parameters *given, anyrank_array *array) {
    parameters r = *given;
    if (r.k == 0) r.k = USUAL_TOPICS;
    return fill(&r, AR_TOPICS, (anyrank_array){.axes = 2, .shape = {r.n, r.d}}, array);
}

static bool make_blobs(const parameters *r, anyrank_array *array) {
    if (r->k < 1) return ar_refuse_source(r->source, "k must be at least 1");
    return fill(r, AR_BLOBS, (anyrank_array){.axes = 2, .shape = {r->n, r->d}}, array);
}

static bool make_discs(const parameters *r, anyrank_array *array) {
    return fill(r, AR_DISCS, (anyrank_array){.axes = 2, .shape = {r->n, 4}}, array);
}

static bool make_field(const parameters *r, ar_pattern pattern, anyrank_array *array) {
    return fill(r, pattern,
                (anyrank_array){.axes = r->axes, .shape = {r->shape[0], r->shape[1], r->shape[2]}},
                array);
}

static bool make_uniform(const parameters *r, anyrank_array *array) {
    return make_field(r, AR_UNIFORM, array);
}

static bool make_phases(const parameters *given, anyrank_array *array) {
    parameters r = *given;
    r.spread = r.low;
    return make_field(&r, AR_PHASES_FIELD, array);
}

static bool make_lognormal(const parameters *r, anyrank_array *array) {
    return make_field(r, AR_LOGNORMAL_FIELD, array);
}

/* The tones have whole numbers of cycles in `period` samples, from `lowest` on. */
static bool plant_tones(const parameters *r, ar_tone_generator generator, int64_t lowest,
                        int64_t choices, anyrank_array *array) {
    ar_device *device = &r->source->ctx->device;
    const int64_t period = generator.length;
    if (r->k > choices)
        return ar_refuse_source(r->source, "there are too many tones for so few samples");
    if (!make_room(r, (anyrank_array){.axes = 1, .shape = {r->n}},
                   generator.real_parts ? ANYRANK_F64 : ANYRANK_C128, array))
        return false;
    int64_t *bins = ar_allocate(device, AR_HOST, 3 * r->k + 1, sizeof *bins);
    ar_planted_tone *tones = ar_allocate(device, AR_HOST, r->k, sizeof *tones);
    if (tones) ar_draw_distinct(r->seed, AR_DRAW_TONE, r->k, choices, bins);
    for (int64_t i = 0; tones && i < r->k; i++) {
        const ar_complex phase = ar_turn(ar_uniform(ar_draw(r->seed, AR_DRAW_TONE, 1, i), 0));
        tones[i].bin = lowest + bins[i];
        for (int t = 0; t < AR_TONE_RUN; t++)
            tones[i].start[t] = ar_product(phase, ar_root(tones[i].bin, t % period, period));
    }
    generator.tones = ar_upload(device, tones, r->k, sizeof *tones);
    if (!ar_agree(&r->source->ctx->comm)) return false;
    AR_KERNELS(array, device, array->type)
        ->generate_tones(device, &generator, array->first_row, array->rows, array->data);
    return true;
}

static bool make_tones(const parameters *r, anyrank_array *array) {
    const double noise = sqrt((double)r->k / 2 * pow(10, -r->snr / 10));
    return plant_tones(r, (ar_tone_generator){r->seed, r->n, r->k, .noise = noise}, 0, r->n, array);
}

static bool make_cosines(const parameters *r, anyrank_array *array) {
    enum { STEPS_A_BIN = 64 };
    const int64_t period = ar_times(STEPS_A_BIN, r->n);
    return plant_tones(r, (ar_tone_generator){r->seed, period, r->k, .noise = r->noise, true},
                       STEPS_A_BIN, period / 2 - 2L * STEPS_A_BIN, array);
}

static bool make_laplacian(const parameters *r, anyrank_array *array) {
    anyrank_context *ctx = r->source->ctx;
    ar_laplacian l = {.axes = r->axes, .sizes = {1, 1, 1}};
    memcpy(l.sizes, r->shape, r->axes * sizeof *l.sizes);
    const int64_t order = ar_times(ar_times(l.sizes[0], l.sizes[1]), l.sizes[2]);
    if (order < 1 || order > INT64_C(1) << 48)
        return ar_refuse_source(r->source, "the order must be from 1 to 2^48");
    if (!r->source->options.keep_sparse)
        return ar_refuse_source(r->source, "this sparse matrix serves solve and norm only");
    const ar_range rows = ar_share(order, ctx->comm.rank, ctx->comm.ranks);
    const int64_t entries =
        ar_laplacian_entries_before(&l, rows.end) - ar_laplacian_entries_before(&l, rows.begin);
    *array = (anyrank_array){.type = ar_delivered_type(&r->source->options, ANYRANK_F64),
                             .memory = ctx->device.backend->memory,
                             .axes = 2,
                             .shape = {order, order},
                             .first_row = l.first_row = rows.begin,
                             .rows = l.rows = rows.end - rows.begin};
    if (!ar_reserve(ctx, AR_BACKEND,
                    (double)(entries * (8 + ar_type_bytes(array->type)) + 8 * l.rows),
                    r->source->path))
        return false;
    array->row_starts = l.row_starts =
        ar_allocate(&ctx->device, AR_BACKEND, l.rows + 1, sizeof(int64_t));
    array->columns = l.columns = ar_allocate(&ctx->device, AR_BACKEND, entries, sizeof(int64_t));
    array->data = l.values =
        ar_allocate(&ctx->device, AR_BACKEND, entries, ar_type_bytes(array->type));
    if (!ar_agree(&ctx->comm)) return false;
    AR_KERNELS(array, &ctx->device, array->type)->generate_laplacian(&ctx->device, &l);
    return true;
}

bool ar_generate(ar_source *source, const char *text, anyrank_array *array,
                 const anyrank_row_source **deferred) {
    parameters r = {
        .source = source, .deferred = deferred, .spread = 1, .snr = INFINITY, .low = 1e-6};
    const ar_setting seed = {"seed", .counts = &r.seed},
                     n = {"n", .counts = &r.n, .required = true};
    const ar_setting k = {"k", .counts = &r.k, .required = true};
    const ar_setting shape = {"shape", .counts = r.shape, .most = 3, .required = true};
    struct {
        const char *name;
        bool (*make)(const parameters *, anyrank_array *);
        int count;
        ar_setting settings[5];
    } generators[] = {
        {"blobs",
         make_blobs,
         5,
         {n, {"d", .counts = &r.d, .required = true}, k, {"spread", .number = &r.spread}, seed}},
        {"topics",
         make_topics,
         4,
         {n, {"d", .counts = &r.d, .required = true}, {"k", .counts = &r.k}, seed}},
        {"discs", make_discs, 2, {n, seed}},
        {"uniform", make_uniform, 2, {shape, seed}},
        {"phases", make_phases, 3, {shape, {"low", .number = &r.low}, seed}},
        {"lognormal", make_lognormal, 2, {shape, seed}},
        {"tones", make_tones, 4, {n, k, {"snr", .number = &r.snr}, seed}},
        {"cosines", make_cosines, 4, {n, k, {"noise", .number = &r.noise}, seed}},
        {"tridiag", make_laplacian, 2, {{"n", .counts = r.shape, .required = true}, seed}},
        {"laplace",
         make_laplacian,
         2,
         {{"grid", .counts = r.shape, .most = 3, .required = true}, seed}},
    };
    if (ar_selects(source))
        return ar_refuse_source(
            source, "rows and columns are picked from files only; convert it to one first");
    const size_t length = strcspn(text, ",");
    for (int i = 0; i < AR_COUNT(generators); i++) {
        if (strlen(generators[i].name) != length || strncmp(generators[i].name, text, length) != 0)
            continue;
        if (!ar_parse_settings(source, text + length, generators[i].settings, generators[i].count))
            return false;
        r.axes = generators[i].settings[0].found;
        return generators[i].make(&r, array);
    }
    return ar_refuse_source(source, "the generators are blobs, topics, discs, uniform, phases, "
                                    "lognormal, tones, cosines, tridiag and laplace");
}
