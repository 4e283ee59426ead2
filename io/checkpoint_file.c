/* A checkpoint is an HDF5 file with a dataset for each part, and its label in the root. */
#include "io/hdf5/reader.h"
#include "io/reading.h"
#include "io/write/output.h"
#include "mpi/collective.h"
#include "runtime/call.h"
#include "runtime/checkpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The root's attributes. Release 0.2.0 wrote the first three. */
enum { METHOD, PROBLEM, CONTENTS, SETTINGS, ARRAYS, LABEL_TEXTS, DIGEST_BYTES = 17 };
static const char *const ATTRIBUTES[LABEL_TEXTS] = {"checkpoint_of", "problem_digest",
                                                    "contents_digest", "settings", "arrays"};

static ar_output output_to(anyrank_context *ctx) {
    return (ar_output){
        .ctx = ctx, .path = ctx->checkpoints.path, .is_checkpoint = true, .file = -1};
}

static bool save(anyrank_context *ctx, const ar_checkpoint_label *label,
                 const anyrank_dataset *datasets, int count) {
    char problem[DIGEST_BYTES], contents[DIGEST_BYTES];
    snprintf(problem, sizeof problem, "%016" PRIx64, label->problem);
    snprintf(contents, sizeof contents, "%016" PRIx64, label->contents);
    const anyrank_attribute attributes[] = {{ATTRIBUTES[METHOD], label->method},
                                            {ATTRIBUTES[PROBLEM], problem},
                                            {ATTRIBUTES[CONTENTS], contents},
                                            {ATTRIBUTES[SETTINGS], label->settings},
                                            {ATTRIBUTES[ARRAYS], label->arrays}};
    ar_output out = output_to(ctx);
    out.contents = (anyrank_contents){.datasets = datasets,
                                      .dataset_count = count,
                                      .attributes = attributes,
                                      .attribute_count = LABEL_TEXTS};
    return ar_write_outputs(&out, 1);
}

/* Only a file that is surely absent counts as none, or a slow disk would cost the work so far. */
static bool look_for(anyrank_context *ctx, bool *found) {
    const char *path = ctx->checkpoints.path;
    ar_refresh_name(path);
    const bool exists = ctx->comm.rank == 0 && access(path, F_OK) == 0;
    if (ctx->comm.rank == 0 && !exists && errno != ENOENT)
        ar_fail(&ctx->device, "%s: cannot open: %s", path, strerror(errno));
    *found = ar_count(&ctx->comm, exists) > 0;
    return ar_agree(&ctx->comm);
}

static bool read_text(anyrank_context *ctx, int attribute, bool required, char *text, size_t size) {
    if (ar_read_attribute(ctx, ctx->checkpoints.path, ATTRIBUTES[attribute], required, text, size))
        return true;
    ar_error *error = &ctx->device.error;
    const size_t length = strlen(error->message);
    if (error->status == ANYRANK_ERROR_INPUT)
        snprintf(error->message + length, sizeof error->message - length,
                 "; it is not a checkpoint, and is left as it is");
    return false;
}

static bool find(anyrank_context *ctx, ar_checkpoint_label *label, bool *found) {
    char problem[DIGEST_BYTES], contents[DIGEST_BYTES];
    *label = (ar_checkpoint_label){0};
    if (!look_for(ctx, found)) return false;
    if (!*found) return true;
    if (!read_text(ctx, METHOD, true, label->method, sizeof label->method) ||
        !read_text(ctx, PROBLEM, true, problem, sizeof problem) ||
        !read_text(ctx, CONTENTS, true, contents, sizeof contents) ||
        !read_text(ctx, SETTINGS, false, label->settings, sizeof label->settings) ||
        !read_text(ctx, ARRAYS, false, label->arrays, sizeof label->arrays))
        return false;
    label->problem = strtoull(problem, NULL, 16);
    label->contents = strtoull(contents, NULL, 16);
    return true;
}

static bool load(anyrank_context *ctx, const char *name, anyrank_array *array) {
    const char *path = ctx->checkpoints.path;
    ar_reading reading = {ctx, {.keep_integers = true}, {1, false, &path, &name}, .array = array};
    return ar_read_names(&reading);
}

static const ar_checkpoint_store FILES = {save, find, load};

#define MEMBER(name) AR_MEMBER(anyrank_checkpoint_options, name)

static const ar_options_type OPTIONS = {
    &(const anyrank_checkpoint_options)ANYRANK_CHECKPOINT_OPTIONS,
    (const ar_field[]){{MEMBER(path), .agreement = AR_SAME_TEXT},
                       {MEMBER(seconds), .syntax = &AR_NOT_NEGATIVE},
                       {MEMBER(interrupt), .agreement = AR_MAY_DIFFER},
                       {0}}};

void anyrank_checkpoint_options_init(anyrank_checkpoint_options *options, size_t size) {
    ar_initialise(OPTIONS.defaults, options, size);
}

static bool use(anyrank_context *ctx, const anyrank_checkpoint_options *options) {
    ar_checkpoints *c = &ctx->checkpoints;
    if (!options->path || strlen(options->path) >= sizeof c->path)
        return ar_refuse(&ctx->device, "a checkpoint needs a `path` of less than %d bytes",
                         PATH_MAX);
    *c = (ar_checkpoints){.seconds = options->seconds};
    snprintf(c->path, sizeof c->path, "%s", options->path);
    ar_output out = output_to(ctx);
    return ar_try_output(&out) && find(ctx, &c->stored, &c->found) && ar_agree_now(&ctx->comm);
}

anyrank_status anyrank_use_checkpoint(anyrank_context *ctx,
                                      const anyrank_checkpoint_options *given) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECKPOINT);
    anyrank_checkpoint_options options;
    ar_require_same_text(ctx, given ? "" : NULL, "whether options are given");
    const bool used =
        ar_take_options(ctx, &OPTIONS, given, &options) && given && use(ctx, &options);
    ctx->checkpoints.store = used ? &FILES : NULL;
    ctx->comm.alarms = (ar_alarms){.armed = used, .interrupt = options.interrupt};
    return ar_leave(ctx, scope);
}

anyrank_status anyrank_remove_checkpoint(anyrank_context *ctx) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    const ar_checkpoints *c = &ctx->checkpoints;
    if (c->store && ctx->comm.rank == 0 && unlink(c->path) != 0 && errno != ENOENT)
        ar_fail(&ctx->device, "%s: cannot remove: %s", c->path, strerror(errno));
    return ar_leave(ctx, scope);
}
