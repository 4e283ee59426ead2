/* From a file to the reader for it. Functions are local unless they say otherwise. */
#ifndef AR_IO_READERS_H
#define AR_IO_READERS_H

#include "io/core/source.h"

/* Opens the path, and has the right reader open it. Close it either way, the last opened first. */
bool ar_open_source(ar_source *);
/* Whether `path` is the source's file, or one that it takes data from. */
bool ar_source_draws_on(ar_source *, const char *path);

/* generators.c. Collective. `parameters` is what follows "gen:". It sets a row source where it
 * makes no data. */
bool ar_generate(ar_source *, const char *parameters, anyrank_array *, const anyrank_row_source **);

#endif
