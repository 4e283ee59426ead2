/* A checkpoint is an HDF5 file with a dataset for each part, and its label in the root. */
#include "io/output.h"
#include "io/source.h"
#include "mpi/checkpoint.h"
#include "mpi/collective.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { METHOD, PROBLEM, CONTENTS, LABEL_TEXTS, LONGEST_TEXT = 64 };
static const char *const ATTRIBUTES[LABEL_TEXTS] = {"checkpoint_of", "problem_digest",
                                                    "contents_digest"};

static ar_output output_to(anyrank_context *ctx) {
    return (ar_output){
        .ctx = ctx, .path = ctx->checkpoints.path, .is_checkpoint = true, .file = -1};
}

static bool save(anyrank_context *ctx, const ar_checkpoint_label *label,
                 const anyrank_dataset *datasets, int count) {
    char problem[LONGEST_TEXT], contents[LONGEST_TEXT];
    snprintf(problem, sizeof problem, "%016" PRIx64, label->problem);
    snprintf(contents, sizeof contents, "%016" PRIx64, label->contents);
    const anyrank_attribute attributes[] = {{ATTRIBUTES[METHOD], label->method},
                                            {ATTRIBUTES[PROBLEM], problem},
                                            {ATTRIBUTES[CONTENTS], contents}};
    ar_output out = output_to(ctx);
    out.contents = (anyrank_contents){.datasets = datasets,
                                      .dataset_count = count,
                                      .attributes = attributes,
                                      .attribute_count = LABEL_TEXTS};
    return ar_write_output(&out);
}

/* Only a file that is surely absent counts as none, or a slow disk would cost the work so far. */
static bool look_for(anyrank_context *ctx, bool *found) {
    const char *path = ctx->checkpoints.path;
    const bool exists = ctx->rank == 0 && access(path, F_OK) == 0;
    if (ctx->rank == 0 && !exists && errno != ENOENT)
        ar_fail(&ctx->device, "%s: cannot open: %s", path, strerror(errno));
    *found = ar_count(ctx, exists) > 0;
    return ar_agree(ctx);
}

static bool read_label(anyrank_context *ctx, char texts[LABEL_TEXTS][LONGEST_TEXT]) {
    ar_error *error = &ctx->device.error;
    for (int i = 0; i < LABEL_TEXTS; i++) {
        if (ar_read_attribute(ctx, ctx->checkpoints.path, ATTRIBUTES[i], texts[i], LONGEST_TEXT))
            continue;
        const size_t length = strlen(error->message);
        if (error->status == ANYRANK_ERROR_INPUT)
            snprintf(error->message + length, sizeof error->message - length,
                     "; it is not a checkpoint, and is left as it is");
        return false;
    }
    return true;
}

static bool find(anyrank_context *ctx, ar_checkpoint_label *label, bool *found) {
    char texts[LABEL_TEXTS][LONGEST_TEXT];
    if (!look_for(ctx, found) || (*found && !read_label(ctx, texts))) return false;
    if (!*found) return true;
    label->problem = strtoull(texts[PROBLEM], NULL, 16);
    label->contents = strtoull(texts[CONTENTS], NULL, 16);
    return !label->method || strcmp(texts[METHOD], label->method) == 0 ||
           ar_refuse(&ctx->device, "%s: the checkpoint is of another problem: of %s, not of %s",
                     ctx->checkpoints.path, texts[METHOD], label->method);
}

static bool load(anyrank_context *ctx, const char *name, anyrank_array *array) {
    ar_source source = {.ctx = ctx, .options = {.keep_integers = true}, .detail = name};
    snprintf(source.path, sizeof source.path, "%s", ctx->checkpoints.path);
    return ar_load_file(&source, array);
}

static const ar_checkpoint_store FILES = {save, find, load};

static bool use(anyrank_context *ctx, const anyrank_checkpoint_options *options) {
    ar_checkpoints *c = &ctx->checkpoints;
    if (!options->path || strlen(options->path) >= sizeof c->path || !(options->seconds >= 0))
        return ar_refuse(&ctx->device,
                         "a checkpoint needs a path, and an interval that is not negative");
    *c = (ar_checkpoints){.seconds = options->seconds, .interrupt = options->interrupt};
    snprintf(c->path, sizeof c->path, "%s", options->path);
    ar_output out = output_to(ctx);
    return ar_try_output(&out) && find(ctx, &(ar_checkpoint_label){0}, &c->found);
}

anyrank_status anyrank_use_checkpoint(anyrank_context *ctx,
                                      const anyrank_checkpoint_options *given) {
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECKPOINT);
    anyrank_checkpoint_options options = ANYRANK_CHECKPOINT_OPTIONS;
    ar_copy_sized(&options, given);
    ctx->checkpoints.store = given && use(ctx, &options) ? &FILES : NULL;
    return ar_leave(ctx, scope);
}

anyrank_status anyrank_remove_checkpoint(anyrank_context *ctx) {
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    const ar_checkpoints *c = &ctx->checkpoints;
    if (c->store && ctx->rank == 0 && unlink(c->path) != 0 && errno != ENOENT)
        ar_fail(&ctx->device, "%s: cannot remove: %s", c->path, strerror(errno));
    return ar_leave(ctx, scope);
}
