/* A column of texts. Each text stays in the heap of the rank that parsed it, while a row of numbers
 * that refers to it travels as any row does. So memory goes by the texts' total length. */
#ifndef AR_IO_TEXTS_H
#define AR_IO_TEXTS_H

#include "runtime/context.h"

typedef struct {
    double rank, offset, length;
} ar_text_reference;

typedef struct ar_text_heap {
    int rank;
    char *bytes;
    int64_t used, capacity;
} ar_text_heap;

/* Local. Its memory belongs to the present scope. */
ar_text_heap ar_new_text_heap(anyrank_context *);
/* Local. With `quoted`, two quotes stand for one. */
ar_text_reference ar_store_text(ar_device *, ar_text_heap *, const char *text, int64_t length,
                                bool quoted);

/* These are collective, and replace the array. */
/* From references to their texts, ragged and on the host. */
bool ar_collect_texts(anyrank_context *, const ar_text_heap *, anyrank_array *);
/* From the bits of unsigned integers to their digits, likewise. */
bool ar_spell_unsigned(anyrank_context *, anyrank_array *);
/* From ragged texts to rows that are padded with zeros, in the back end's memory. */
bool ar_pad_texts(anyrank_context *, anyrank_array *);

#endif
