#include "runtime/options.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

#include <string.h>

bool ar_require_size(ar_device *device, const void *sized, size_t size, const char *name) {
    return !sized || ar_stated_size(sized) == size ||
           ar_refuse(device,
                     "the size of %s is %zu, where anyrank %s has %zu; start from its macro, and "
                     "recompile the program with this release's headers",
                     name, ar_stated_size(sized), ANYRANK_VERSION, size);
}

void ar_copy_sized(void *to, const void *from) {
    if (ar_stated_size(to) == ar_stated_size(from)) memcpy(to, from, ar_stated_size(from));
}

void ar_initialise(const void *defaults, void *sized, size_t size) {
    if (!sized || size < sizeof size) return;
    *(size_t *)memset(sized, 0, size) = size;
    ar_copy_sized(sized, defaults);
}

static bool all_zero(const void *start, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i++)
        if (((const char *)start)[i]) return false;
    return true;
}

static bool is_unset(const ar_options_type *type, const void *given) {
    bool unset = ar_stated_size(given) == 0;
    for (const ar_field *field = type->fields; given && unset && ar_is_row(field); field++)
        unset = all_zero(ar_offset(given, field->offset), field->bytes);
    return unset;
}

static uint64_t hash_field(const ar_field *field, const void *options) {
    const void *value = ar_member(field, options);
    switch (field->agreement) {
    case AR_SAME_VALUE: return ar_hash_bytes(value, field->bytes);
    case AR_SAME_TEXT: return ar_hash_text(*(const char *const *)value);
    case AR_SAME_SHAPE: return ar_hash_form(*(const anyrank_array *const *)value);
    default: return 0;
    }
}

void ar_require_same_bytes(anyrank_context *ctx, const void *start, int64_t bytes,
                           const char *name) {
    ar_expect_equal(&ctx->comm, start ? ar_hash_bytes(start, bytes) : 0, name);
}

void ar_require_same_text(anyrank_context *ctx, const char *text, const char *name) {
    ar_require_same_bytes(ctx, text, text ? (int64_t)strlen(text) : 0, name);
}

bool ar_take_options(anyrank_context *ctx, const ar_options_type *type, const void *given,
                     void *options) {
    const size_t size = ar_stated_size(type->defaults);
    const bool usable =
        !is_unset(type, given) && ar_require_size(&ctx->device, given, size, "the options");
    memcpy(options, usable ? given : type->defaults, size);
    for (const ar_field *field = type->fields; ar_is_row(field); field++) {
        if (!field->bytes) continue;
        if (ctx->comm.ranks > 1)
            ar_expect_equal(&ctx->comm, hash_field(field, options), field->member);
        if (field->syntax && field->syntax->check)
            field->syntax->check(&ctx->device, field, options);
    }
    return ar_agree(&ctx->comm);
}

bool ar_check_damping(ar_device *device, double omega, bool by_jacobi) {
    if (!(omega > 0 && omega < 2))
        return ar_refuse(device, "`omega` must lie between 0 and 2, not at %g", omega);
    return omega == 1 || by_jacobi || ar_refuse(device, "`omega` applies to `method` jacobi only");
}

double ar_usual_tolerance(anyrank_type precision) {
    return precision == ANYRANK_F32 ? 1e-4 : 1e-8;
}
