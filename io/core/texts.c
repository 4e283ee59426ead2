#include "io/core/texts.h"

#include "mpi/all_to_all.h"
#include "mpi/collective.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

ar_text_heap ar_new_text_heap(anyrank_context *ctx) {
    return (ar_text_heap){ctx->comm.rank, ar_allocate(&ctx->device, AR_HOST, 1, 1), 0, 1};
}

ar_text_reference ar_store_text(ar_device *device, ar_text_heap *heap, const char *text,
                                int64_t length, bool quoted) {
    const int64_t start = heap->used;
    if (ar_grow(device, &heap->bytes, &heap->capacity, start + length, 1))
        for (int64_t i = 0; i < length; i += 1 + (quoted && text[i] == '"'))
            heap->bytes[heap->used++] = text[i];
    return (ar_text_reference){heap->rank, (double)start, (double)(heap->used - start)};
}

/* Takes the array's items to the host, and leaves it as ragged rows that have yet to be filled. */
static void *begin_ragged(ar_device *device, anyrank_array *array) {
    void *items = ar_allocate(device, AR_HOST, array->rows, ar_row_bytes(array));
    if (items) ar_fetch(device, items, array->data, array->rows * ar_row_bytes(array));
    ar_free(device, array->data);
    array->type = ANYRANK_U8, array->memory = ANYRANK_HOST, array->data = NULL;
    array->axes = 2, array->shape[1] = 0;
    array->row_starts = ar_zeroed(device, AR_HOST, array->rows + 1, sizeof(int64_t));
    return items;
}

/* Answers the requests that have come, which are in the order of the ranks that they name. */
static char *answer(ar_comm *comm, const ar_text_heap *heap, const ar_text_reference *requests,
                    int64_t count) {
    int64_t *bytes = ar_zeroed(comm->device, AR_HOST, comm->ranks, sizeof *bytes), total = 0;
    for (int64_t i = 0; i < count; i++)
        total += (int64_t)requests[i].length;
    char *texts = ar_allocate(comm->device, AR_HOST, total, 1), *at = texts;
    for (const ar_text_reference *r = requests; texts && r < requests + count; r++) {
        at = mempcpy(at, heap->bytes + (int64_t)r->offset, (size_t)r->length);
        bytes[(int)r->rank] += (int64_t)r->length;
    }
    return ar_all_to_all(comm, texts, bytes, &total);
}

bool ar_collect_texts(anyrank_context *ctx, const ar_text_heap *heap, anyrank_array *array) {
    ar_comm *comm = &ctx->comm;
    ar_device *device = &ctx->device;
    const int64_t rows = array->rows;
    const ar_text_reference *wanted = begin_ragged(device, array);
    ar_text_reference *requests = ar_allocate(device, AR_HOST, rows, sizeof *requests);
    int64_t *bytes = ar_zeroed(device, AR_HOST, 3 * (comm->ranks + 1L), sizeof *bytes), arrived;
    if (!ar_agree(comm) || !bytes) return false;

    /* For each holder, the place of its next request and of its next text. */
    int64_t *next_request = bytes + comm->ranks + 1, *next_text = next_request + comm->ranks + 1;
    for (int64_t row = 0; row < rows; row++) {
        const int holder = (int)wanted[row].rank;
        bytes[holder] += sizeof *requests, next_request[holder + 1]++;
        next_text[holder + 1] += (int64_t)wanted[row].length;
        array->row_starts[row + 1] = array->row_starts[row] + (int64_t)wanted[row].length;
    }
    for (int holder = 1; holder < comm->ranks; holder++)
        next_request[holder] += next_request[holder - 1],
            next_text[holder] += next_text[holder - 1];
    for (const ar_text_reference *w = wanted; w < wanted + rows; w++)
        requests[next_request[(int)w->rank]++] =
            (ar_text_reference){comm->rank, w->offset, w->length};

    const void *asked = ar_all_to_all(comm, requests, bytes, &arrived);
    const char *texts = answer(comm, heap, asked, arrived / (int64_t)sizeof *requests);
    if (!ar_agree_now(comm)) return false;
    char *at = array->data = ar_allocate(device, AR_HOST, array->row_starts[rows], 1);
    for (const ar_text_reference *w = wanted; at && w < wanted + rows; w++) {
        at = mempcpy(at, texts + next_text[(int)w->rank], (size_t)w->length);
        next_text[(int)w->rank] += (int64_t)w->length;
    }
    return ar_agree(comm);
}

bool ar_spell_unsigned(anyrank_context *ctx, anyrank_array *array) {
    enum { MOST_DIGITS = 20 };
    const uint64_t *numbers = begin_ragged(&ctx->device, array);
    char *text = array->data = ar_allocate(&ctx->device, AR_HOST, array->rows + 1, MOST_DIGITS);
    int64_t *starts = array->row_starts;
    for (int64_t row = 0; text && row < array->rows; row++)
        starts[row + 1] =
            starts[row] + snprintf(text + starts[row], MOST_DIGITS + 1, "%" PRIu64, numbers[row]);
    return ar_agree(&ctx->comm);
}

bool ar_pad_texts(anyrank_context *ctx, anyrank_array *array) {
    const int64_t *starts = array->row_starts;
    int64_t width = 1;
    for (int64_t row = 0; row < array->rows; row++)
        width = ar_max(width, starts[row + 1] - starts[row] + 1);
    ar_max_words(&ctx->comm, &width, 1);
    if (!ar_reserve(ctx, AR_HOST, 2.0 * (double)array->rows * (double)width, "the texts"))
        return false;
    char *rows = ar_zeroed(&ctx->device, AR_HOST, array->rows, width);
    for (int64_t row = 0; rows && row < array->rows; row++)
        memcpy(rows + row * width, ar_offset(array->data, starts[row]),
               starts[row + 1] - starts[row]);
    array->shape[1] = width, array->row_starts = NULL;
    array->memory = ctx->device.backend->memory;
    array->data = ar_upload(&ctx->device, rows, array->rows, width);
    return ar_agree(&ctx->comm);
}
