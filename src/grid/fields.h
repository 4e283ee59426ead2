/* The memory of a rank's block of a grid. All of these are local. */
#ifndef AR_GRID_FIELDS_H
#define AR_GRID_FIELDS_H

#include "grid/kernels.h"
#include "mpi/blocks.h"

/* `margin` is the room for ghosts within a plane. */
ar_subdomain ar_subdomain_of(const ar_blocks *, int rank, int margin);
/* What a field has in memory, its ghost planes too. */
double ar_field_nodes(const ar_subdomain *);
void *ar_new_field(ar_device *, const ar_subdomain *, int depth, int64_t item_bytes);
/* An axis's table, from the host to the back end's memory and this precision. */
const void *ar_upload_table(ar_device *, const double *table, int64_t length, anyrank_type);

#endif
