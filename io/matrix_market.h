#ifndef AR_IO_MATRIX_MARKET_H
#define AR_IO_MATRIX_MARKET_H

#include "io/lines.h"

/* Collective. */
bool ar_load_matrix_market(ar_source *, const ar_text_file *, anyrank_array *);

#endif
