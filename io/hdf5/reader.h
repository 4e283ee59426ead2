#ifndef AR_IO_HDF5_READER_H
#define AR_IO_HDF5_READER_H

#include "runtime/context.h"

/* Collective. A text attribute of a file's root. An absent one leaves `text` alone.
 */
bool ar_read_attribute(anyrank_context *, const char *path, const char *name, bool required,
                       char *text, size_t capacity);

#endif
