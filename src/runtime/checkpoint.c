#include "runtime/checkpoint.h"

#include "base/portable.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/digest.h"
#include "runtime/migrations.h"

#include <inttypes.h>
#include <omp.h>
#include <stdio.h>

enum { LONGEST_WORD = 64 };

/* A label's lists are words, each after a space. */
static void append(char list[AR_LABEL_BYTES], const char *word) {
    const size_t used = strlen(list);
    snprintf(list + used, AR_LABEL_BYTES - used, " %s", word);
}

static bool next_word(const char **list, char word[LONGEST_WORD]) {
    int length = 0;
    const bool found = sscanf(*list, "%63s%n", word, &length) == 1;
    *list += length;
    return found;
}

static bool lists(const char *list, const char *wanted) {
    for (char word[LONGEST_WORD]; next_word(&list, word);)
        if (strcmp(word, wanted) == 0) return true;
    return false;
}

static void append_setting(ar_checkpoint_label *label, const char *name, uint64_t bits) {
    char word[LONGEST_WORD];
    snprintf(word, sizeof word, "%s=%016" PRIx64, name, bits);
    if (bits) append(label->settings, word);
}

static bool make_label(anyrank_context *ctx, const ar_problem *p, ar_checkpoint_label *label) {
    *label = (ar_checkpoint_label){0};
    snprintf(label->method, sizeof label->method, "%s", p->method);
    for (int i = 0; i < p->setting_count; i++)
        append_setting(label, p->settings[i].name, ar_bits(p->settings[i].value));
    for (int i = 0; i < p->input_count; i++) {
        const anyrank_array *input = &p->inputs[i].array;
        uint64_t own = 0;
        if (ar_present(input) && !ar_digest_input(ctx, input, i ? NULL : p->first_hashes, &own))
            return false;
        append_setting(label, p->inputs[i].name, own);
    }
    const anyrank_array text =
        ar_values(ANYRANK_I64, label->settings, AR_LABEL_BYTES / sizeof(int64_t));
    return ar_digest(ctx, &text, &label->problem);
}

/* Gives the name of the first setting in `some` that `others` lacks. */
static bool find_difference(const char *some, const char *others, char name[LONGEST_WORD]) {
    while (next_word(&some, name)) {
        if (lists(others, name)) continue;
        name[strcspn(name, "=.")] = '\0';
        return true;
    }
    return false;
}

static bool check_stored(anyrank_context *ctx) {
    const ar_checkpoints *c = &ctx->checkpoints;
    const ar_checkpoint_label *ours = &c->current, *stored = &c->stored;
    char name[LONGEST_WORD] = "the data or an option";
    if (strcmp(stored->method, ours->method) != 0)
        return ar_refuse(&ctx->device, "%s: the checkpoint is of another problem: of %s, not of %s",
                         c->path, stored->method, ours->method);
    const bool differs = !*stored->settings ||
                         find_difference(ours->settings, stored->settings, name) ||
                         find_difference(stored->settings, ours->settings, name);
    return !differs || ar_refuse(&ctx->device,
                                 "%s: the checkpoint is of another problem, in which %s differs; "
                                 "remove it, or name another file",
                                 c->path, ar_name(&ctx->device, name));
}

static void set_alarm(anyrank_context *ctx) {
    ctx->comm.alarms.due_at = omp_get_wtime() + ctx->checkpoints.seconds;
    ctx->comm.alarms.due = false;
}

bool ar_name_problem(anyrank_context *ctx, const ar_problem *problem) {
    ar_checkpoints *c = &ctx->checkpoints;
    if (!c->store) return true;
    const ar_phase interrupted = ctx->device.profile.current;
    ar_begin_phase(&ctx->device, AR_PHASE_CHECKPOINT);
    if (!make_label(ctx, problem, &c->current) || !c->store->find(ctx, &c->stored, &c->found) ||
        (c->found && !(ar_migrate_label(ctx, problem) && check_stored(ctx))))
        return false;
    set_alarm(ctx);
    ctx->comm.alarms.interrupted = false;
    ar_begin_phase(&ctx->device, interrupted);
    return true;
}

bool ar_refuse_damaged_checkpoint(anyrank_context *ctx) {
    return ar_refuse(&ctx->device, "%s: the checkpoint is damaged; remove it to start afresh",
                     ctx->checkpoints.path);
}

static bool copy_into(anyrank_context *ctx, const anyrank_array *stored, ar_part *part,
                      const ar_row_mapping *mapping) {
    anyrank_array *place = &part->array, mine;
    int64_t *starts;
    if (place->replicated && !place->data) {
        place->rows = place->shape[0] = stored->shape[0];
        place->data = ar_allocate(&ctx->device, AR_HOST, place->rows, ar_row_bytes(place));
    }
    if (stored->type != place->type || !ar_same_shape(stored, place))
        return ar_refuse_damaged_checkpoint(ctx);
    const ar_scope scope = ar_scope_begin(&ctx->device);
    if (place->replicated
            ? !ar_replicate(ctx, stored, part->name, ANYRANK_NO_TYPE, &mine)
            : !ar_partition_of(&ctx->comm, place, part->name, &starts) ||
                  !ar_redistribute(ctx, stored, part->name, ANYRANK_NO_TYPE, starts, &mine))
        return false;
    if (!mapping || place->replicated)
        ar_fetch(&ctx->device, place->data, mine.data, place->rows * ar_row_bytes(place));
    else if (!mapping->from_rows(mapping->self, &mine, place->data))
        return false;
    ar_scope_end(&ctx->device, scope);
    return ar_agree(&ctx->comm);
}

/* Every stored array goes into the digest, and those that `parts` names into their places. */
static bool load(anyrank_context *ctx, const char *arrays, ar_part *const *parts, int count,
                 const ar_row_mapping *mapping) {
    uint64_t digest = 0;
    int placed = 0;
    for (char name[LONGEST_WORD]; next_word(&arrays, name);) {
        anyrank_array stored;
        if (!ctx->checkpoints.store->load(ctx, name, &stored) || !ar_digest(ctx, &stored, &digest))
            return false;
        for (int i = 0; i < count; i++) {
            if (strcmp(parts[i]->name, name) != 0) continue;
            if (!copy_into(ctx, &stored, parts[i], mapping)) return false;
            placed++;
        }
        anyrank_free(ctx, &stored);
    }
    return (digest == ctx->checkpoints.stored.contents && placed == count) ||
           ar_refuse_damaged_checkpoint(ctx);
}

/* Lists the monitor's parts, which `own` holds, and the state's present ones. */
static int list_parts(ar_monitor *monitor, ar_state *state, ar_part own[2], ar_part **parts,
                      char names[AR_LABEL_BYTES]) {
    own[0] = ar_count_part("iteration", &monitor->outcome.iterations);
    own[1] = (ar_part){"history", monitor->history};
    int count = 0;
    *names = '\0';
    for (int i = -2; i < AR_MOST_PARTS; i++) {
        ar_part *part = i < 0 ? &own[2 + i] : &state->parts[i];
        if (!ar_present(&part->array)) continue;
        append(names, part->name);
        parts[count++] = part;
    }
    return count;
}

bool ar_resume_arrays(ar_monitor *monitor, ar_state *state, const char *arrays) {
    anyrank_context *ctx = monitor->ctx;
    ar_checkpoints *c = &ctx->checkpoints;
    c->found = false;
    ar_begin_phase(&ctx->device, AR_PHASE_CHECKPOINT);
    ar_part own[2], *parts[2 + AR_MOST_PARTS];
    char names[AR_LABEL_BYTES];
    monitor->history.data = NULL;
    const int count = list_parts(monitor, state, own, parts, names);
    if (!load(ctx, *arrays ? arrays : names, parts, count, state->mapping)) return false;
    monitor->history = own[1].array;
    monitor->capacity = monitor->history.rows;
    if (monitor->outcome.iterations >= monitor->limit)
        return ar_refuse(&ctx->device,
                         "%s: the checkpoint has made %" PRId64
                         " iterations already; allow more than %" PRId64 ", or remove it",
                         c->path, monitor->outcome.iterations, monitor->limit);
    monitor->outcome.resumed_from = monitor->outcome.iterations;
    ar_notify(ctx, ANYRANK_NOTE, "resuming from iteration %" PRId64 " of %s",
              monitor->outcome.iterations, c->path);
    return true;
}

bool ar_checkpoint_lists(const anyrank_context *ctx, const char *name) {
    return ar_will_resume(ctx) && lists(ctx->checkpoints.stored.arrays, name);
}

bool ar_resume_part(anyrank_context *ctx, ar_part part, const ar_row_mapping *mapping) {
    anyrank_array stored;
    if (!ar_checkpoint_lists(ctx, part.name)) return true;
    if (!ctx->checkpoints.store->load(ctx, part.name, &stored)) return false;
    const bool copied = copy_into(ctx, &stored, &part, mapping);
    anyrank_free(ctx, &stored);
    return copied;
}

bool ar_resume(ar_monitor *monitor, ar_state *state) {
    const ar_checkpoints *c = &monitor->ctx->checkpoints;
    return !ar_will_resume(monitor->ctx) || ar_resume_arrays(monitor, state, c->stored.arrays);
}

bool ar_checkpoint_due(const ar_monitor *monitor) {
    const ar_alarms *alarms = &monitor->ctx->comm.alarms;
    return alarms->armed && (alarms->due || alarms->interrupted) && ar_monitor_continues(monitor);
}

bool ar_save(ar_monitor *monitor, ar_state state) {
    anyrank_context *ctx = monitor->ctx;
    ar_checkpoint_label *label = &ctx->checkpoints.current;
    ar_begin_phase(&ctx->device, AR_PHASE_CHECKPOINT);
    const ar_scope scope = ar_scope_begin(&ctx->device);
    ar_part own[2], *parts[2 + AR_MOST_PARTS];
    anyrank_dataset datasets[AR_COUNT(parts)];
    for (int i = 0; i < monitor->outer_count; i++)
        state.parts[AR_MOST_PARTS - 1 - i] = monitor->outer_parts[i];
    const int count = list_parts(monitor, &state, own, parts, label->arrays);
    label->contents = 0;
    bool saved = ar_agree(&ctx->comm);
    for (int i = 0; i < count && saved; i++) {
        datasets[i] = (anyrank_dataset){parts[i]->name, &parts[i]->array};
        if (state.mapping && !parts[i]->array.replicated)
            saved = state.mapping->to_rows(state.mapping->self, &parts[i]->array);
        saved = saved && ar_digest(ctx, &parts[i]->array, &label->contents);
    }
    if (!saved || !ctx->checkpoints.store->save(ctx, label, datasets, count)) return false;
    ar_scope_end(&ctx->device, scope);
    if (ctx->comm.alarms.interrupted) ar_monitor_stop(monitor, ANYRANK_STOP_INTERRUPTED);
    set_alarm(ctx);
    return true;
}
