/* Points with values that are missing, or not finite. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <inttypes.h>
#include <math.h>

/* On the host: the NaN in each column over all ranks, and a mark for each of this rank's points. */
static bool count_missing(const ar_kmeans *p, int64_t **counts, uint8_t **marks) {
    ar_device *device = &p->ctx->device;
    const int64_t rows = p->points.rows, bytes = (p->columns + 1) * (int64_t)sizeof **counts;
    char *found = ar_zeroed(device, AR_BACKEND, bytes + rows, 1),
         *host = ar_allocate(device, AR_HOST, bytes + rows, 1);
    if (!ar_agree(&p->ctx->comm) || !found) return false;
    for (ar_chunk chunk = ar_chunks(p, AR_AS_STORED); ar_next_chunk(&chunk);)
        p->kernels->count_missing(device, &chunk.points, (int64_t *)found,
                                  ar_part_for(&chunk, found + bytes, 1));
    if (p->points.weights)
        p->kernels->count_missing(
            device, &(ar_points){.data = p->points.weights, .rows = rows, .columns = 1},
            (int64_t *)found + p->columns, (uint8_t *)found + bytes);
    ar_fetch(device, host, found, bytes + rows);
    ar_free(device, found);
    *counts = (int64_t *)host, *marks = (uint8_t *)host + bytes;
    ar_add_words(&p->ctx->comm, *counts, p->columns + 1);
    return ar_agree(&p->ctx->comm);
}

static bool drop_rows(ar_kmeans *p, const uint8_t *marks) {
    ar_device *device = &p->ctx->device;
    int64_t *places = ar_allocate(device, AR_HOST, p->points.rows, sizeof *places), kept = 0;
    for (int64_t row = 0; places && row < p->points.rows; row++)
        if (!marks[row]) places[kept++] = row;
    p->points.weights = ar_weights_of(p, places, kept);
    p->places = p->points.encoding.picks = ar_upload(device, places, kept, sizeof *places);
    p->host_places = p->store->picks = places;
    if (!ar_agree(&p->ctx->comm)) return false;
    const int64_t all = p->rows;
    p->rows = ar_count(&p->ctx->comm, kept);
    p->points.rows = kept, p->points.first_row = ar_count_before(&p->ctx->comm, kept);
    if (p->rows == 0)
        return ar_refuse(device, "every row has a missing value, so none is left; `exclude` the "
                                 "columns that are mostly empty, or set `missing` to mean");
    if (p->fitting && p->rows < p->clusters)
        return ar_refuse(device,
                         "`clusters` is %d, but only %" PRId64 " rows have no missing value",
                         p->clusters, p->rows);
    ar_notify(p->ctx, ANYRANK_NOTE,
              "dropping %" PRId64 " of the %" PRId64 " rows, which have missing values",
              all - p->rows, all);
    return true;
}

/* Unless a model brings them, the means are first taken with zeros in the gaps. */
static bool fill_with_means(ar_kmeans *p, const int64_t *missing) {
    ar_device *device = &p->ctx->device;
    if (!p->column_means && ar_present(p->options->model))
        return ar_refuse(
            device, "the model has no column means to fill the gaps with; fit it again, starting "
                    "from its centroids with `centroids`, or set `missing` to drop");
    for (int c = 0; c < p->columns && !p->column_means; c++)
        if (missing[c] == p->rows)
            return ar_refuse(device,
                             "column %d of the %d in use (counting from 1) has no value, and so no "
                             "mean; `exclude` it",
                             c + 1, p->columns);
    double *fill = ar_zeroed(device, AR_BACKEND, p->columns, sizeof *fill),
           *means = ar_allocate(device, AR_HOST, p->columns, sizeof *means);
    p->points.encoding.fill = fill;
    if (!p->store->scratch)
        p->store->scratch =
            ar_allocate(device, AR_BACKEND, p->store->chunk_rows, ar_centroid_bytes(p, 1));
    if (!ar_find_ranges(p) || !means) return false;
    if (!isfinite(ar_largest_coordinate(p))) return ar_refuse_bad_point(p);
    if (!p->column_means) {
        if (!ar_column_moments(p, NULL, means)) return false;
        for (int c = 0; c < p->columns; c++)
            means[c] *= (double)p->rows / (double)(p->rows - missing[c]);
        p->column_means = means;
    }
    ar_copy(device, fill, p->column_means, p->columns * (int64_t)sizeof *fill);
    return true;
}

bool ar_close_gaps(ar_kmeans *p) {
    int64_t *counts, missing = 0;
    uint8_t *marks;
    if (p->options->missing == ANYRANK_MISSING_REFUSE) return true;
    if (!count_missing(p, &counts, &marks)) return false;
    for (int c = 0; c <= p->columns; c++)
        missing += counts[c];
    if (missing && !(p->options->missing == ANYRANK_MISSING_DROP ? drop_rows(p, marks)
                                                                 : fill_with_means(p, counts)))
        return false;
    ar_free(&p->ctx->device, counts);
    return ar_decode_for_good(p);
}

bool ar_refuse_bad_point(const ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const anyrank_array *input = &p->store->stored;
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);) {
        const ar_extremes found = AR_KERNELS(array, device, p->type)
                                      ->find_extremes(device, chunk.points.data, 0,
                                                      chunk.points.rows * p->columns, AR_FINITE);
        if (found.negated_violation == INT64_MIN) continue;
        const int64_t item = -found.negated_violation, point = chunk.offset + item / p->columns;
        const int64_t row = input->first_row + (p->host_places ? p->host_places[point] : point);
        union {
            float f32;
            double f64;
        } bad = {0};
        ar_fetch(device, &bad, ar_offset(chunk.points.data, item * ar_type_bytes(p->type)),
                 ar_type_bytes(p->type));
        const double value = p->type == ANYRANK_F32 ? bad.f32 : bad.f64;
        ar_refuse(device,
                  isnan(value) ? "points must be finite, but %s (counting from 0) is %g; `missing` "
                                 "can drop or fill such gaps"
                               : "points must be finite, but %s (counting from 0) is %g",
                  ar_position_text(input, row * p->columns + item % p->columns).text,
                  isnan(value) ? NAN : value);
    }
    ar_agree(&p->ctx->comm);
    return false;
}
