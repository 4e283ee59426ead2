/* From stored rows to working points. */
#include "gpu/base/loops.cuh"
#include "gpu/kmeans/kmeans.cuh"

namespace {

__global__ void norms_kernel(const __grid_constant__ ar_points p, ar_norm *norms,
                             int64_t *zero_from_end) {
    int64_t zero = 0;
    for (int64_t first = thread_index() / WARP * WARP; first < p.rows; first += thread_count()) {
        const int64_t row = first + threadIdx.x % WARP, own = min(row, p.rows - 1);
        const auto itself = [](int, int, real x) { return x; };
        double largest = AR_REAL_BITS == 32, square = 0;
        if (AR_REAL_BITS == 64)
            walk_rows(p, own, itself, [&](real x) { largest = fmax(largest, fabs(double(x))); });
        const double scale = ar_scale_for_squares(largest);
        walk_rows(p, own, itself, [&](real x) { square = ar_norm_step(square, x, scale); });

        if (row < p.rows) norms[row] = ar_make_norm(square, scale);
        if (square == 0) zero = max(zero, p.rows - row);
    }
    raise_word(zero_from_end, zero);
}

} // namespace

void AR_VARIANT(ar_decode)(ar_device *device, const ar_points *points, const int64_t *rows,
                           const int64_t *slots, int64_t count, void *out) {
    for_cells(device, count, points->columns, [=, p = *points] __device__(int64_t i, int column) {
        static_cast<real *>(out)[(slots ? slots[i] : i) * p.columns + column] =
            ar_decoded(&p, rows ? rows[i] : i, column);
    });
}

int64_t AR_VARIANT(ar_find_norms)(ar_device *device, const ar_points *points, void *norms) {
    int64_t *zero = begin_result<int64_t>(device);
    launch_strided(device, norms_kernel, ar_ceil_div(points->rows, WALKERS), WALKERS, 0, *points,
                   static_cast<ar_norm *>(norms), zero);
    const int64_t from_end = end_result(device, zero);
    return from_end ? points->rows - from_end : -1;
}

void AR_VARIANT(ar_count_missing)(ar_device *device, const ar_points *points, int64_t *counts,
                                  uint8_t *marks) {
    for_cells(device, points->rows, points->columns,
              [=, p = *points] __device__(int64_t row, int column) {
                  if (isnan(ar_decoded(&p, row, column)))
                      ar_add_atomically(counts + column, 1), marks[row] = 1;
              });
}
