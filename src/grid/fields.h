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

/* An axis's table on the host. That of a long, uniform axis leaves out most of its equal entries.
 */
typedef struct {
    double *rows;
    int64_t length;
} ar_host_table;

static inline double *ar_table_row(ar_host_table table, int row) {
    return table.rows + row * table.length;
}

/* It is zeroed. */
ar_host_table ar_new_table(ar_device *, int64_t nodes, bool uniform);
/* A copy with an entry for every node. */
double *ar_whole_table(ar_device *, ar_host_table, int64_t nodes);
/* The same in the back end's memory and this precision. */
const void *ar_upload_table(ar_device *, ar_host_table, int64_t nodes, anyrank_type);

#endif
