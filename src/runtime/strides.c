/* Arrays that lie in memory with strides, or in a type that no kernel computes in. */
#include "runtime/strides.h"

static const char *parse_strides(const ar_field *field, const char *text, void *options) {
    double numbers[2];
    if (ar_read_numbers(text, ',', numbers, 2) != 2 || !ar_is_whole(numbers[0], 0) ||
        !ar_is_whole(numbers[1], 0))
        return "two whole numbers";
    int64_t *strides = ar_member(field, options);
    strides[0] = (int64_t)numbers[0], strides[1] = (int64_t)numbers[1];
    return NULL;
}

static bool check_strides(ar_device *device, const ar_field *field, const void *options) {
    const int64_t *strides = ar_member(field, options);
    return (strides[0] > 0 && strides[1] > 0) || (!strides[0] && !strides[1]) ||
           ar_refuse(device, "`strides` must be both positive, or both 0");
}

const ar_syntax AR_STRIDES = {ANYRANK_NUMBERS, parse_strides, check_strides, ','};

bool ar_view_rows(anyrank_context *ctx, const anyrank_array *array, const char *name,
                  const int64_t strides[2], ar_strided_rows *view) {
    anyrank_array checked = *array;
    if (array->type == ANYRANK_I16 || array->type == ANYRANK_U16) checked.type = ANYRANK_F16;
    if (array->row_starts)
        ar_refuse(&ctx->device, "%s must be dense to have strides or such a type", name);
    if (!ar_partition_of(&ctx->comm, &checked, name, &view->starts)) return false;
    const int64_t *own = view->starts + ctx->comm.rank;
    view->array = ar_with_rows(array, (ar_range){own[0], own[1]});
    view->strides[0] = strides[0] ? strides[0] : ar_row_items(array);
    view->strides[1] = strides[1] ? strides[1] : 1;
    if (array->replicated && view->array.rows)
        view->array.data =
            ar_offset(array->data, own[0] * view->strides[0] * ar_type_bytes(array->type));
    return true;
}

ar_strided_rows ar_transposed(ar_strided_rows view) {
    const int64_t rows = view.array.rows, columns = ar_row_items(&view.array);
    return (ar_strided_rows){{view.array.type, view.array.memory, 2, .shape = {columns, rows},
                              .rows = columns, .data = view.array.data},
                             {view.strides[1], view.strides[0]},
                             NULL};
}

bool ar_is_row_major(const ar_strided_rows *view) {
    const int64_t columns = ar_row_items(&view->array);
    return (columns == 1 || view->strides[1] == 1) &&
           (view->array.rows <= 1 || view->strides[0] == columns);
}

anyrank_array ar_packed(ar_device *device, ar_strided_rows view) {
    anyrank_array *a = &view.array;
    const ar_strided_rows transposed = ar_transposed(view);
    const bool crossing = a->memory != device->backend->memory;
    /* A block without gaps crosses the bus as it is, since a GPU rearranges it faster. */
    if (crossing && (ar_is_row_major(&view) || ar_is_row_major(&transposed)))
        a->data = ar_resident_copy(device, a), a->memory = device->backend->memory;
    if (ar_is_floating(a->type) && ar_is_row_major(&view) && a->data &&
        (uintptr_t)a->data % 16 == 0)
        return *a;
    const bool on_backend = a->memory == device->backend->memory;
    ar_strided_table copy = {
        ar_code_of(a->type), 1 + ar_is_complex(a->type),         a->rows,
        ar_row_items(a),     {view.strides[0], view.strides[1]}, .in = a->data};
    if (!ar_is_floating(a->type)) a->type = ar_precision(a->type);
    a->data = copy.out =
        ar_allocate(device, on_backend ? AR_BACKEND : AR_HOST, a->rows, ar_row_bytes(a));
    AR_KERNELS_ON(array, on_backend ? device->backend : ar_cpu_backend(), a->type)
        ->pack(device, &copy);
    if (!on_backend) a->data = ar_resident_copy(device, a), a->memory = device->backend->memory;
    if (crossing) ar_free(device, on_backend ? copy.in : copy.out);
    return *a;
}
