#include "runtime/options.h"

#include "mpi/collective.h"

#include <string.h>

enum { MOST_FIELDS = 64 };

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

void ar_initialise(const ar_struct_type *type, void *sized, size_t size) {
    if (!sized || size < sizeof size) return;
    *(size_t *)memset(sized, 0, size) = size;
    ar_copy_sized(sized, type->defaults);
}

static bool all_zero(const void *start, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i++)
        if (((const char *)start)[i]) return false;
    return true;
}

static bool is_unset(const ar_struct_type *type, const void *given) {
    bool unset = ar_stated_size(given) == 0;
    for (const ar_field *field = type->fields; given && unset && field->name; field++)
        unset = all_zero(ar_offset(given, field->offset), field->bytes);
    return unset;
}

/* FNV-1a. */
static uint64_t hash_bytes(const void *start, size_t bytes) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)start)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t hash_text(const char *text) {
    return text ? hash_bytes(text, strlen(text)) : 0;
}

static uint64_t hash_array(const anyrank_array *array) {
    if (!ar_present(array)) return 0;
    int64_t form[3 + ANYRANK_MAX_AXES] = {array->type, array->axes, array->row_starts != NULL};
    for (int axis = 0; axis < ar_min(array->axes, ANYRANK_MAX_AXES); axis++)
        form[3 + axis] = array->shape[axis];
    return hash_bytes(form, sizeof form);
}

static uint64_t hash_field(const ar_field *field, const void *options) {
    const void *value = ar_offset(options, field->offset);
    switch (field->kind) {
    case AR_FIELD_VALUE: return hash_bytes(value, field->bytes);
    case AR_FIELD_TEXT: return hash_text(*(const char *const *)value);
    case AR_FIELD_ARRAY: return hash_array(*(const anyrank_array *const *)value);
    default: return 0;
    }
}

static void refuse_difference(anyrank_context *ctx, const char *name) {
    ar_refuse(&ctx->device, "ranks 0 and %d differ on %s, which must be the same on all",
              ctx->comm.rank, ar_name(&ctx->device, name));
}

void ar_require_same_bytes(anyrank_context *ctx, const void *start, int64_t bytes,
                           const char *name) {
    const uint64_t own = start ? hash_bytes(start, bytes) : 0;
    uint64_t first = own;
    ar_broadcast(&ctx->comm, &first, sizeof first, 0);
    if (first != own) refuse_difference(ctx, name);
}

void ar_require_same_text(anyrank_context *ctx, const char *text, const char *name) {
    ar_require_same_bytes(ctx, text, text ? (int64_t)strlen(text) : 0, name);
}

bool ar_take_options(anyrank_context *ctx, const ar_struct_type *type, const void *given,
                     void *options) {
    const size_t size = ar_stated_size(type->defaults);
    const bool usable =
        !is_unset(type, given) && ar_require_size(&ctx->device, given, size, "the options");
    memcpy(options, usable ? given : type->defaults, size);
    uint64_t first[MOST_FIELDS] = {0};
    int count = 0;
    for (const ar_field *field = type->fields; field->name; field++)
        first[count++] = hash_field(field, options);
    ar_broadcast(&ctx->comm, first, count * (int64_t)sizeof *first, 0);
    for (int i = 0; i < count; i++)
        if (first[i] != hash_field(&type->fields[i], options))
            refuse_difference(ctx, type->fields[i].name);
    return ar_agree(&ctx->comm);
}

bool ar_require_choice(ar_device *device, const char *field, unsigned value, int choices) {
    return value < (unsigned)choices ||
           ar_refuse(device, "%s has the unknown value %d", ar_name(device, field), (int)value);
}

bool ar_require_not_negative(ar_device *device, const char *field, double value) {
    return value >= 0 ||
           ar_refuse(device, "%s must be 0 or more, not %g", ar_name(device, field), value);
}

bool ar_check_damping(ar_device *device, double omega, bool by_jacobi) {
    if (!(omega > 0 && omega < 2))
        return ar_refuse(device, "`omega` must lie between 0 and 2, not at %g", omega);
    return omega == 1 || by_jacobi || ar_refuse(device, "`omega` applies to `method` jacobi only");
}

double ar_usual_tolerance(anyrank_type precision) {
    return precision == ANYRANK_F32 ? 1e-4 : 1e-8;
}
