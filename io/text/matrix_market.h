#ifndef AR_IO_MATRIX_MARKET_H
#define AR_IO_MATRIX_MARKET_H

#include "io/core/parsed.h"
#include "io/text/lines.h"

/* Collective. */
bool ar_parse_matrix_market(ar_source *, const ar_text_file *, ar_parsed *);

#endif
