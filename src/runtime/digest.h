/* Hashes of arrays that ignore the split. All are collective, fold the hash into *digest, and end
 * in an agreement. */
#ifndef AR_RUNTIME_DIGEST_H
#define AR_RUNTIME_DIGEST_H

#include "runtime/context.h"

/* Of the values; for a sparse matrix, of its entries. */
bool ar_digest(anyrank_context *, const anyrank_array *, uint64_t *digest);
/* Of where the entries lie in a sparse matrix, which must be in the back end's memory. */
bool ar_digest_pattern(anyrank_context *, const anyrank_array *, uint64_t *digest);

/* The same as ar_digest, from what the digest kernel gave for this rank's rows. */
bool ar_digest_hashes(anyrank_context *, uint64_t sum, uint64_t *digest);
/* Of an input's type, shape, values and pattern. `hashes`, unless NULL, stands for the values. */
bool ar_digest_input(anyrank_context *, const anyrank_array *, const uint64_t *hashes,
                     uint64_t *digest);

#endif
