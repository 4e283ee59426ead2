#include "mpi/partition.h"

#include "base/texts.h"
#include "mpi/collective.h"

#include <inttypes.h>
#include <stdio.h>

int64_t *ar_partition_among(ar_comm *comm, int64_t rows, int holders) {
    int64_t *starts = ar_allocate(comm->device, AR_HOST, comm->ranks + 1, sizeof *starts);
    for (int r = 0; starts && r <= comm->ranks; r++)
        starts[r] = ar_share(rows, ar_ceil_div((int64_t)r * holders, comm->ranks), holders).begin;
    return starts;
}

int64_t *ar_even_partition(ar_comm *comm, int64_t rows) {
    return ar_partition_among(comm, rows, comm->ranks);
}

int ar_owner_of(const ar_comm *comm, const int64_t *starts, int64_t row) {
    int low = 0;
    for (int high = comm->ranks - 1; low < high;) {
        const int middle = (low + high) / 2;
        if (row < starts[middle + 1])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void ar_gather_partition(ar_comm *comm, int64_t rows, int64_t *starts) {
    starts[0] = 0;
    ar_gather_words(comm, rows, starts + 1);
    for (int r = 0; r < comm->ranks; r++)
        starts[r + 1] += starts[r];
}

static bool well_formed(ar_device *device, const anyrank_array *array, const char *name) {
    if (!ar_present(array)) return ar_refuse(device, "%s: no array was given", name);
    if (!(ar_is_floating(array->type) || ar_is_integer(array->type) || ar_is_narrow(array->type)) ||
        array->axes < 1 || array->axes > ANYRANK_MAX_AXES ||
        (array->row_starts && (array->axes != 2 || array->replicated)))
        return ar_refuse(device, "%s: the array has an unknown type or %d axes", name, array->axes);
    for (int axis = 0; axis < array->axes; axis++)
        if (array->shape[axis] < 0) return ar_refuse(device, "%s: a size is negative", name);
    if (array->rows < 0 || (array->replicated && array->rows != array->shape[0]))
        return ar_refuse(device, "%s: a rank cannot hold %" PRId64 " rows", name, array->rows);
    if (array->memory == ANYRANK_DEVICE && device->backend->memory != ANYRANK_DEVICE)
        return ar_refuse(device, "%s: the CPU back end cannot read GPU memory", name);
    if (array->memory != ANYRANK_HOST && array->memory != ANYRANK_DEVICE)
        return ar_refuse(device, "%s: the array lies in an unknown kind of memory", name);
    const bool lacks_data = !array->data || (array->row_starts && !array->columns);
    if (lacks_data && ar_local_items(device, array) > 0)
        return ar_refuse(device, "%s: the array's data or columns are NULL", name);
    return true;
}

uint64_t ar_hash_form(const anyrank_array *array) {
    if (!ar_present(array)) return 0;
    int64_t form[3 + ANYRANK_MAX_AXES] = {array->type, array->axes, array->row_starts != NULL};
    for (int axis = 0; axis < ar_min(array->axes, ANYRANK_MAX_AXES); axis++)
        form[3 + axis] = array->shape[axis];
    return ar_hash_bytes(form, sizeof form);
}

typedef struct {
    int64_t first_row, rows;
} run;

/* All ranks see the same runs, so they need not agree on what they find. */
static bool find_starts(ar_comm *comm, const anyrank_array *array, run *runs, int64_t *starts) {
    runs[comm->rank] = (run){array->first_row, array->rows};
    if (!AR_COLLECTIVE(comm, AR_GATHER, sizeof *runs, ar_gather_in(comm->all, runs, sizeof *runs)))
        return false;
    bool consecutive = true;
    for (int r = 0; r < comm->ranks; r++) {
        consecutive &= runs[r].first_row == starts[r] || runs[r].rows == 0;
        starts[r + 1] = starts[r] + runs[r].rows;
    }
    return consecutive && starts[comm->ranks] == array->shape[0];
}

bool ar_partition_of(ar_comm *comm, const anyrank_array *array, const char *name,
                     int64_t **starts) {
    ar_device *device = comm->device;
    *starts = well_formed(device, array, name) ? ar_even_partition(comm, array->shape[0]) : NULL;
    run *runs = ar_allocate(device, AR_HOST, comm->ranks, sizeof *runs);
    char form[256];
    if (*starts && comm->ranks > 1) {
        snprintf(form, sizeof form, "the type or shape of %s", name);
        ar_expect_equal(comm, ar_hash_form(array) + array->replicated, form);
    }
    int64_t uneven = *starts && !array->replicated &&
                     (array->first_row != (*starts)[comm->rank] ||
                      array->first_row + array->rows != (*starts)[comm->rank + 1]);
    if (!ar_max_words(comm, &uneven, 1) || !*starts || !runs) return false;
    const bool found = !uneven || find_starts(comm, array, runs, *starts);
    ar_free(device, runs);
    return found ||
           ar_refuse(device, "%s: the ranks must hold consecutive runs of its %" PRId64 " rows",
                     name, array->shape[0]);
}

static ar_range rows_of(const int64_t *starts, int rank, int64_t all) {
    return starts ? (ar_range){starts[rank], starts[rank + 1]} : (ar_range){0, all};
}

ar_exchange ar_plan_repartition(ar_comm *comm, ar_space space, const int64_t *from,
                                const int64_t *to, int64_t row_bytes) {
    ar_exchange exchange = {.space = space};
    ar_range *wanted = ar_allocate(comm->device, AR_HOST, comm->ranks, sizeof *wanted);
    if (!wanted) return exchange;
    for (int r = 0; r < comm->ranks; r++)
        wanted[r] = rows_of(to, r, from[comm->ranks]);
    ar_exchange_add_rows(comm, &exchange, from, wanted, row_bytes);
    ar_exchange_commit(comm, &exchange);
    ar_free(comm->device, wanted);
    return exchange;
}

bool ar_move_rows(ar_comm *comm, anyrank_array *array, const int64_t *from, const int64_t *to) {
    ar_device *device = comm->device;
    const ar_space space = array->memory == device->backend->memory ? AR_BACKEND : AR_HOST;
    const void *source = array->data;
    ar_exchange exchange = ar_plan_repartition(comm, space, from, to, ar_row_bytes(array));
    *array = ar_with_rows(array, rows_of(to, comm->rank, array->shape[0]));
    array->data = ar_allocate(device, space, array->rows, ar_row_bytes(array));
    if (!ar_agree(comm)) return false;
    ar_exchange_run(comm, &exchange, source, array->data);
    ar_free(device, exchange.stage);
    return exchange.under_way;
}
