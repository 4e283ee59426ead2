#include "mpi/checkpoint.h"

#include "mpi/collective.h"
#include "mpi/digest.h"
#include "mpi/partition.h"

#include <inttypes.h>

enum { LOOP_PARTS = 2 };

static bool fold_shape(anyrank_context *ctx, const anyrank_array *array, uint64_t *digest) {
    const int64_t form[] = {array->type, array->shape[0], ar_row_items(array)};
    const anyrank_array values = ar_values(ANYRANK_I64, form, ar_present(array) ? 3 : 1);
    return ar_digest(ctx, &values, digest);
}

static bool fold_input(anyrank_context *ctx, const anyrank_array *array, uint64_t *digest) {
    return fold_shape(ctx, array, digest) &&
           (!ar_present(array) || ar_digest(ctx, array, digest)) &&
           (!array->row_starts || ar_digest_pattern(ctx, array, digest));
}

bool ar_name_problem(anyrank_context *ctx, const char *method, const double *settings,
                     int setting_count, const anyrank_array *inputs, int input_count) {
    ar_checkpoints *c = &ctx->checkpoints;
    if (!c->store) return true;
    const ar_phase interrupted = ctx->device.profile.current;
    ar_begin_phase(&ctx->device, AR_PHASE_CHECKPOINT);
    c->method = method;
    c->problem = 0;
    const anyrank_array values = ar_values(ANYRANK_F64, settings, setting_count);
    bool folded = ar_digest(ctx, &values, &c->problem);
    for (int i = 0; i < input_count && folded; i++)
        folded = fold_input(ctx, &inputs[i], &c->problem);

    ar_checkpoint_label stored = {.method = method};
    if (!folded || !c->store->find(ctx, &stored, &c->found)) return false;
    if (c->found && stored.problem != c->problem)
        return ar_refuse(&ctx->device,
                         "%s: the checkpoint is of another problem: the data, the precision or an "
                         "option differs; "
                         "remove it, or name another file",
                         c->path);
    c->contents = stored.contents;
    c->due_at = MPI_Wtime() + c->seconds;
    c->due = c->interrupted = false;
    ar_begin_phase(&ctx->device, interrupted);
    return true;
}

static int count_parts(const ar_state *state) {
    int count = 0;
    while (count < AR_MOST_PARTS && state->parts[count].name)
        count++;
    return count;
}

static bool refuse_damaged(anyrank_context *ctx) {
    return ar_refuse(&ctx->device, "%s: the checkpoint is damaged; remove it to start afresh",
                     ctx->checkpoints.path);
}

/* Also folds what it loads into `digest`. */
static bool load(anyrank_context *ctx, const char *name, anyrank_array *place, uint64_t *digest) {
    ar_device *device = &ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    anyrank_array stored, mine;
    int64_t *starts;
    if (!ctx->checkpoints.store->load(ctx, name, &stored) || !ar_digest(ctx, &stored, digest))
        return false;
    const bool growing = place->replicated && !place->data;
    if (growing) place->rows = place->shape[0] = stored.shape[0];
    if (stored.type != place->type || !ar_same_shape(&stored, place)) return refuse_damaged(ctx);
    if (place->replicated
            ? !ar_replicate(ctx, &stored, name, ANYRANK_NO_TYPE, &mine)
            : !ar_partition_of(ctx, place, name, &starts) ||
                  !ar_redistribute(ctx, &stored, name, ANYRANK_NO_TYPE, starts, &mine))
        return false;
    if (growing) place->data = ar_allocate(device, AR_HOST, place->rows, ar_row_bytes(place));
    if (place->data) ar_fetch(device, place->data, mine.data, place->rows * ar_row_bytes(place));
    if (!growing) ar_scope_end(device, scope);
    return ar_agree(ctx);
}

bool ar_resume(ar_loop *loop, ar_state *state) {
    anyrank_context *ctx = loop->ctx;
    ar_checkpoints *c = &ctx->checkpoints;
    if (!c->store || !c->found) return true;
    c->found = false;
    ar_begin_phase(&ctx->device, AR_PHASE_CHECKPOINT);
    uint64_t digest = 0;
    anyrank_array iteration = ar_values(ANYRANK_I64, &loop->outcome.iterations, 1);
    loop->history.data = NULL;
    bool loaded = load(ctx, "iteration", &iteration, &digest) &&
                  load(ctx, "history", &loop->history, &digest);
    for (int i = 0; i < count_parts(state) && loaded; i++)
        loaded = load(ctx, state->parts[i].name, &state->parts[i].array, &digest);
    if (!loaded) return false;
    if (digest != c->contents) return refuse_damaged(ctx);
    if (loop->outcome.iterations >= loop->limit)
        return ar_refuse(&ctx->device,
                         "%s: the checkpoint has made %" PRId64
                         " iterations already; allow more than %" PRId64 ", or remove it",
                         c->path, loop->outcome.iterations, loop->limit);
    loop->capacity = loop->history.rows;
    loop->outcome.resumed_from = loop->outcome.iterations;
    ar_notify(ctx, ANYRANK_NOTE, "resuming from iteration %" PRId64 " of %s",
              loop->outcome.iterations, c->path);
    return true;
}

bool ar_checkpoint_due(const ar_loop *loop) {
    const ar_checkpoints *c = &loop->ctx->checkpoints;
    return c->store && (c->due || c->interrupted) && ar_loop_continues(loop);
}

bool ar_save(ar_loop *loop, ar_state state) {
    anyrank_context *ctx = loop->ctx;
    ar_checkpoints *c = &ctx->checkpoints;
    ar_begin_phase(&ctx->device, AR_PHASE_CHECKPOINT);
    const ar_scope scope = ar_scope_begin(&ctx->device);
    const anyrank_array iteration = ar_values(ANYRANK_I64, &loop->outcome.iterations, 1);
    anyrank_dataset datasets[LOOP_PARTS + AR_MOST_PARTS] = {{"iteration", &iteration},
                                                            {"history", &loop->history}};
    const int count = LOOP_PARTS + count_parts(&state);
    for (int i = LOOP_PARTS; i < count; i++)
        datasets[i] =
            (anyrank_dataset){state.parts[i - LOOP_PARTS].name, &state.parts[i - LOOP_PARTS].array};

    ar_checkpoint_label label = {c->method, c->problem, 0};
    bool saved = ar_agree(ctx);
    for (int i = 0; i < count && saved; i++)
        saved = ar_digest(ctx, datasets[i].array, &label.contents);
    if (!saved || !c->store->save(ctx, &label, datasets, count)) return false;
    ar_scope_end(&ctx->device, scope);
    if (c->interrupted) ar_loop_stop(loop, ANYRANK_STOP_INTERRUPTED);
    c->due_at = MPI_Wtime() + c->seconds;
    c->due = false;
    return true;
}
