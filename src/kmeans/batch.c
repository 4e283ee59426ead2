/* Many problems at once: those along the first axis, or equal runs of the columns.
 *
 * They are fitted in groups, whose iterations share their waits and reductions (lloyd.c). Runs of
 * columns keep the points' split. The problems of a batch lie whole on their ranks, and each rank
 * fits its own without the others. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <inttypes.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum { ITERATIONS, INERTIA, FIGURES };

/* The arrays of the result that gain an axis. Those with a row for each point come first. */
#define AT(member) offsetof(anyrank_kmeans_result, member)
static const size_t STACKED[] = {
    AT(labels),    AT(distances), AT(all_distances), AT(nearest_labels), AT(nearest_distances),
    AT(centroids), AT(counts),    AT(model),         AT(exemplars),      AT(column_means),
    AT(problems),  AT(history)};
enum { OF_POINTS = 5 };

typedef struct {
    anyrank_context *ctx;
    const anyrank_kmeans_options *options;
    bool by_columns;
    int64_t count;
    ar_range own; /* the problems that this rank has a part in */
    anyrank_array points, weights, centroids, model, column_means;
    anyrank_kmeans_result *result;
    int64_t current; /* the problem that a message is about */
    char warning[512];
} batch;

typedef struct {
    anyrank_kmeans_options options;
    anyrank_array points, weights, centroids, model, column_means;
    ar_store store;
} problem;

static bool check(const batch *b, const anyrank_array *points) {
    const anyrank_kmeans_options *o = b->options;
    ar_device *device = &b->ctx->device;
    const char *mode = ar_name(device, b->by_columns ? "subspaces" : "batch");
    const char *obstacle = o->batch && o->subspaces    ? "batch"
                           : ar_is_sweep(o)            ? "a range of k"
                           : o->sample                 ? "sample"
                           : o->feature_axes           ? "feature_axes"
                           : o->memory_limit           ? "memory_limit"
                           : o->row_source             ? "row_source"
                           : b->ctx->checkpoints.store ? "checkpoint"
                                                       : NULL;
    if (obstacle)
        return ar_refuse(device, "%s does not go together with %s", mode,
                         ar_name(device, obstacle));
    if (points->row_starts || points->axes != (b->by_columns ? 2 : 3) || b->count < 1)
        return ar_refuse(device, "%s needs a dense array of %spoints x columns, not %s", mode,
                         b->by_columns ? "" : "problems x ", ar_shape_text(points).text);
    return !b->by_columns || points->shape[1] % b->count == 0 ||
           ar_refuse(device, "`subspaces` %" PRId64 " does not divide the %" PRId64 " columns",
                     b->count, points->shape[1]);
}

static bool has_problem_axis(const batch *b, const anyrank_array *given, const char *field) {
    ar_device *device = &b->ctx->device;
    if (given->axes < 2 || given->shape[0] != b->count || given->row_starts)
        ar_refuse(device, "the first axis of %s must count the %" PRId64 " problems, but it is %s",
                  ar_name(device, field), b->count, ar_shape_text(given).text);
    return ar_agree(&b->ctx->comm);
}

static bool take_table(const batch *b, const anyrank_array *given, const char *field,
                       anyrank_array *whole) {
    return !ar_present(given) || (has_problem_axis(b, given, field) &&
                                  ar_replicate(b->ctx, given, field, ANYRANK_NO_TYPE, whole));
}

static bool take_inputs(batch *b, const anyrank_array *points) {
    const anyrank_kmeans_options *o = b->options;
    ar_comm *comm = &b->ctx->comm;
    anyrank_array wide = *points;
    int64_t *starts;
    if (ar_is_narrow(wide.type)) wide.type = ar_precision(wide.type);
    check(b, points);
    ar_require_same_bytes(b->ctx, &points->type, sizeof points->type, "the points' type");
    if (!ar_agree(comm) || !ar_partition_of(comm, &wide, "points", &starts)) return false;
    const ar_range rows = {starts[comm->rank], starts[comm->rank + 1]};
    b->own = b->by_columns ? (ar_range){0, b->count} : rows;
    b->points = ar_with_rows(points, rows);
    if (points->replicated)
        b->points.data = ar_offset(points->data, rows.begin * ar_row_bytes(points));
    if (b->by_columns && points->memory != comm->device->backend->memory)
        b->points.data = ar_resident_copy(comm->device, &b->points),
        b->points.memory = comm->device->backend->memory;
    if (!b->by_columns && ar_present(o->weights) &&
        !(has_problem_axis(b, o->weights, "weights") &&
          ar_redistribute(b->ctx, o->weights, "weights", ANYRANK_NO_TYPE, starts, &b->weights)))
        return false;
    return take_table(b, o->centroids, "centroids", &b->centroids) &&
           take_table(b, o->model, "model", &b->model) &&
           take_table(b, o->column_means, "column_means", &b->column_means) && ar_agree(comm);
}

/* Row `i` of an array, whole. Absent if that is. */
static const anyrank_array *slice(const anyrank_array *all, int64_t i, anyrank_array *row) {
    if (!ar_present(all)) return NULL;
    *row = (anyrank_array){all->type,
                           all->memory,
                           all->axes - 1,
                           .replicated = true,
                           .rows = all->shape[1],
                           .data = ar_offset(all->data, (i - all->first_row) * ar_row_bytes(all))};
    memcpy(row->shape, all->shape + 1, row->axes * sizeof *row->shape);
    return row;
}

static void copy_rows(ar_device *device, void *to, const void *from, ar_box_copy copy) {
    const ar_box_copy *listed = ar_upload(device, &copy, 1, sizeof copy);
    if (listed && copy.rows)
        device->backend->copy_boxes(device, to, from, listed, 1, copy.rows * copy.row_bytes,
                                    (copy.row_bytes | (intptr_t)to | (intptr_t)from) % 4 ? 1 : 4);
    ar_free(device, listed);
}

static void describe(const batch *b, int64_t i, problem *q) {
    ar_device *device = &b->ctx->device;
    *q = (problem){*b->options, .store.granule = 1};
    q->options.centroids = slice(&b->centroids, i, &q->centroids);
    q->options.model = slice(&b->model, i, &q->model);
    q->options.column_means = slice(&b->column_means, i, &q->column_means);
    if (!b->by_columns) {
        q->options.weights = slice(&b->weights, i, &q->weights);
        slice(&b->points, i, &q->points);
        return;
    }
    q->options.overwrite_points = true;
    q->points = b->points, q->points.shape[1] /= b->count;
    const int64_t bytes = ar_row_bytes(&q->points);
    q->points.data = ar_allocate(device, AR_BACKEND, q->points.rows, bytes);
    copy_rows(
        device, q->points.data, b->points.data,
        (ar_box_copy){{0, bytes, 0}, {i * bytes, b->count * bytes, 0}, bytes, q->points.rows, 1});
}

static anyrank_array *stack_of(const anyrank_kmeans_result *result, int field) {
    return ar_offset(result, (int64_t)STACKED[field]);
}

/* For this rank's problems, each of which is like `one`. The batch owns it. */
static anyrank_array new_stack(const batch *b, const anyrank_array *one, int field) {
    ar_device *device = &b->ctx->device;
    const int axis = b->by_columns && field < OF_POINTS;
    anyrank_array all = *one;
    memmove(all.shape + axis + 1, one->shape + axis, (all.axes++ - axis) * sizeof *all.shape);
    all.shape[axis] = b->count;
    if (!axis) all = ar_with_rows(&all, b->own), all.replicated = b->by_columns;
    all.data =
        ar_allocate(device, field < OF_POINTS ? AR_BACKEND : AR_HOST, all.rows, ar_row_bytes(&all));
    ar_keep(device, all.data, b);
    return all;
}

/* The histories that end sooner are filled with NaN. */
static void lengthen_histories(const batch *b, int64_t rows) {
    anyrank_array *all = &b->result->history;
    if (ar_present(all) && all->shape[1] >= rows) return;
    const anyrank_array one = {ANYRANK_F64, .axes = 2, .shape = {rows, 3}};
    const anyrank_array longer = new_stack(b, &one, OF_POINTS);
    if (!longer.data) return;
    memset(longer.data, 0xff, longer.rows * ar_row_bytes(&longer));
    for (int64_t i = 0; i < all->rows; i++)
        memcpy(ar_offset(longer.data, i * ar_row_bytes(&longer)),
               ar_offset(all->data, i * ar_row_bytes(all)), ar_row_bytes(all));
    ar_free(&b->ctx->device, all->data);
    *all = longer;
}

static void stack(const batch *b, int64_t i, anyrank_kmeans_result *one) {
    ar_device *device = &b->ctx->device;
    const double figures[] = {
        [ITERATIONS] = (double)one->outcome.iterations, [INERTIA] = one->inertia};
    one->problems = ar_values(ANYRANK_F64, figures, FIGURES);
    b->result->dropped += one->dropped, b->result->streamed |= one->streamed;
    b->result->outcome.stop = i == b->own.begin || one->outcome.stop == ANYRANK_STOP_MAX_ITERATIONS
                                  ? one->outcome.stop
                                  : b->result->outcome.stop;
    lengthen_histories(b, one->history.rows);
    for (int field = 0; field < AR_COUNT(STACKED); field++) {
        const anyrank_array *part = stack_of(one, field);
        anyrank_array *all = stack_of(b->result, field);
        if (ar_present(part) && !ar_present(all)) *all = new_stack(b, part, field);
        if (!ar_present(part) || !part->rows || ar_failed(device)) continue;
        const int64_t bytes = ar_row_bytes(part);
        if (b->by_columns && field < OF_POINTS)
            copy_rows(device, all->data, part->data,
                      (ar_box_copy){
                          {i * bytes, b->count * bytes, 0}, {0, bytes, 0}, bytes, part->rows, 1});
        else if (field < OF_POINTS)
            ar_copy(device, ar_offset(all->data, (i - b->own.begin) * ar_row_bytes(all)),
                    part->data, part->rows * bytes);
        else
            memcpy(ar_offset(all->data, (i - b->own.begin) * ar_row_bytes(all)), part->data,
                   part->rows * bytes);
    }
}

static bool fit_group(batch *b, int64_t first, int count, problem *inputs) {
    ar_kmeans group[AR_MOST_TOGETHER];
    ar_kmeans_run runs[AR_MOST_TOGETHER];
    bool fitted = true;
    int opened = 0;
    for (; fitted && opened < count; opened++) {
        problem *q = &inputs[opened];
        ar_kmeans *p = &group[opened];
        describe(b, b->current = first + opened, q);
        *p = (ar_kmeans){.ctx = b->ctx, .options = &q->options, .store = &q->store};
        fitted = ar_agree(&b->ctx->comm) && ar_kmeans_take_inputs(p, &q->points) &&
                 ar_open_store(p, false) && ar_kmeans_scale(p) && ar_open_search(p);
    }
    if (fitted) b->current = -1;
    fitted = fitted && ar_best_of_starts(group, count, runs);
    for (int i = 0; fitted && i < count; i++) {
        anyrank_kmeans_result one = ANYRANK_KMEANS_RESULT;
        b->current = first + i;
        fitted = ar_measure_outputs(&group[i], &runs[i], &one);
        if (fitted) ar_kmeans_report(&group[i], &runs[i], &one), stack(b, first + i, &one);
        fitted = fitted && ar_agree(&b->ctx->comm);
    }
    while (opened)
        ar_close_store(&group[--opened]);
    return fitted;
}

static void keep_first_warning(void *self, anyrank_level level, const char *text) {
    batch *b = self;
    if (level != ANYRANK_WARNING || *b->warning) return;
    const int used = b->current < 0 ? 0
                                    : snprintf(b->warning, sizeof b->warning,
                                               "problem %" PRId64 ": ", b->current);
    snprintf(b->warning + used, sizeof b->warning - used, "%s", text);
}

static void name_problem_in_error(const batch *b) {
    ar_error *error = &b->ctx->device.error;
    const ar_error plain = *error;
    if (plain.status == ANYRANK_ERROR_INPUT && b->current >= 0)
        snprintf(error->message, sizeof error->message, "problem %" PRId64 ": %.2000s", b->current,
                 plain.message);
}

/* A group's problems are all in memory at once. */
static int group_size(const batch *b) {
    const double bytes =
        (double)ar_row_bytes(&b->points) *
        (b->by_columns ? (double)b->points.shape[0] / b->ctx->comm.ranks / (double)b->count : 1);
    return (int)fmax(1, fmin(AR_MOST_TOGETHER, 0x1p30 / bytes));
}

static void fit_own(batch *b) {
    anyrank_context *ctx = b->ctx;
    const anyrank_options callers = ctx->options;
    const ar_comm whole = ctx->comm;
    const ar_pool lent = ctx->device.pool;
    const int size = group_size(b);
    problem *inputs = ar_allocate(&ctx->device, AR_HOST, size, sizeof *inputs);
    if (!b->by_columns)
        ctx->comm = (ar_comm){whole.device, AR_ALONE,   AR_ALONE,
                              AR_ALONE,     .ranks = 1, .give_up = whole.give_up};
    ctx->options.on_notice = keep_first_warning, ctx->options.on_progress = NULL,
    ctx->options.user = b;
    ctx->device.pool.allocate = NULL;
    bool fitted = ar_agree(&ctx->comm) && inputs;
    for (int64_t first = b->own.begin; fitted && first < b->own.end; first += size) {
        const ar_scope scope = ar_scope_begin(&ctx->device);
        fitted = fit_group(b, first, (int)ar_min(size, b->own.end - first), inputs);
        ar_scope_end(&ctx->device, scope);
        ar_show_share(&ctx->device, (double)(first + size - b->own.begin),
                      (double)ar_length(b->own));
    }
    name_problem_in_error(b);
    ctx->options = callers, ctx->device.pool.allocate = lent.allocate;
    if (!b->by_columns) ctx->comm = whole, ctx->device.error.agreed = false;
}

/* Of the ranks that have one, the lowest. */
static bool share_first(ar_comm *comm, bool has, void *bytes, int64_t count) {
    int64_t root = has ? comm->rank : comm->ranks;
    return ar_reduce(comm, &root, 1, AR_WORDS, AR_LEAST) &&
           ar_broadcast(comm, bytes, count, (int)(root % comm->ranks));
}

/* Gives every rank the tables of all problems. One without a problem learns their shapes. */
static bool join_ranks(batch *b) {
    ar_comm *comm = &b->ctx->comm;
    anyrank_kmeans_result *r = b->result, first = *r;
    int64_t most[] = {r->history.shape[1], r->outcome.stop == ANYRANK_STOP_MAX_ITERATIONS,
                      r->streamed};
    if (!ar_max_and_add(comm, most, AR_COUNT(most), &r->dropped, 1) ||
        !share_first(comm, ar_length(b->own), &first, sizeof first) ||
        !share_first(comm, *b->warning, b->warning, sizeof b->warning))
        return false;
    r->outcome.stop = most[1] ? ANYRANK_STOP_MAX_ITERATIONS : first.outcome.stop,
    r->streamed = most[2];
    lengthen_histories(b, most[0]);
    for (int field = 0; field < AR_COUNT(STACKED); field++) {
        anyrank_array *all = stack_of(r, field), one;
        if (!ar_present(all) &&
            slice(stack_of(&first, field), stack_of(&first, field)->first_row, &one))
            *all = new_stack(b, &one, field);
        if (!ar_present(all) || field < OF_POINTS) continue;
        const anyrank_array own = *all;
        const int64_t words = ar_ceil_div(b->count * ar_row_bytes(&own), sizeof(int64_t));
        all->data = ar_zeroed(comm->device, AR_HOST, words, sizeof(int64_t));
        all->replicated = true, all->first_row = 0, all->rows = b->count;
        if (!ar_agree(comm)) return false;
        memcpy(ar_offset(all->data, own.first_row * ar_row_bytes(&own)), own.data,
               own.rows * ar_row_bytes(&own));
        ar_or_words(comm, all->data, words);
    }
    return ar_agree(comm);
}

bool ar_is_batch(const anyrank_kmeans_options *o) {
    return o->batch || o->subspaces || (ar_present(o->model) && o->model->axes == 3);
}

void ar_kmeans_batch(anyrank_context *ctx, const anyrank_kmeans_options *o,
                     const anyrank_array *points, anyrank_kmeans_result *result) {
    const anyrank_array given = points ? *points : (anyrank_array){0};
    batch b = {ctx, o, o->subspaces || (!o->batch && given.axes == 2), .result = result,
               .current = -1};
    b.count = o->subspaces ? o->subspaces : b.by_columns ? o->model->shape[0] : given.shape[0];
    if (!take_inputs(&b, &given)) return;
    const double start = ar_clock_start(ctx);
    fit_own(&b);
    const bool fitted = ar_agree_now(&ctx->comm) && (b.by_columns || join_ranks(&b));
    ar_disown(&ctx->device, &b);
    if (!fitted) return;
    const double(*figures)[FIGURES] = result->problems.data;
    for (int64_t i = 0; i < b.count; i++) {
        result->inertia += figures[i][INERTIA];
        result->outcome.iterations =
            ar_max(result->outcome.iterations, (int64_t)figures[i][ITERATIONS]);
    }
    result->outcome.seconds = ar_clock_stop(ctx, start);
    if (*b.warning) ar_notify(ctx, ANYRANK_WARNING, "%s", b.warning);
}
