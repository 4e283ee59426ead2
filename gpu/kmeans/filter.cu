/* The filter's memory, its half-precision copies, and the order of its kernels. */
#include "gpu/kmeans/filter.cuh"

#include <cuda_fp16.h>

namespace {

__host__ __device__ int64_t round_up(int64_t count, int unit) {
    return (count + unit - 1) / unit * unit;
}

/* The rows to copy: `count` from `first` on. With `listed`, as many of `list` as that says, or none
 * if it is beyond `count`. */
struct Rows {
    ar_points points;
    int64_t first, count;
    const int32_t *list;
    const int *listed;
    int tile, padding;
};

/* Eight adjacent numbers, in loads as wide as they allow. */
__device__ void fetch_eight(const ar_points &p, int64_t first_item, int column, real (&x)[8]) {
    const auto as = [&](auto stored, ar_code code) {
        const auto run = *reinterpret_cast<const Pack<decltype(stored), 8> *>(
            static_cast<const decltype(stored) *>(p.data) + first_item + column);
#pragma unroll
        for (int i = 0; i < 8; i++)
            x[i] = ar_widened(code, run.item, i);
    };
    if (p.columns % 8 == 0) switch (p.encoding.code) {
        case AR_U8: return as(uint8_t(), AR_U8);
        case AR_I8: return as(int8_t(), AR_I8);
        case AR_F16: return as(uint16_t(), AR_F16);
        case AR_BF16: return as(uint16_t(), AR_BF16);
        default: return as(real(), AR_NO_CODE);
        }
    int64_t item[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        item[i] = first_item + min(column + i, p.columns - 1);
    fetch(p, item, x);
}

/* A warp copies 8 rows into their tile, and reports each one's length. */
template <typename Report>
__global__ __launch_bounds__(BLOCK) void copy_kernel(const __grid_constant__ Rows rows,
                                                     const __grid_constant__ ar_filter f,
                                                     real scale, char *tiles, Report report) {
    const ar_points &p = rows.points;
    const int64_t count = !rows.listed                ? rows.count
                          : *rows.listed > rows.count ? 0
                                                      : max(*rows.listed, 0);
    const int lane = threadIdx.x % WARP;
    if (is_set(f.halted)) return;
    for (int64_t place = thread_index() / WARP * 8 + lane % 8;
         place < round_up(count, rows.padding); place += thread_count() / 4) {
        const int64_t own = min(place, count - 1),
                      row = rows.first + (rows.list ? rows.list[own] : own);
        const int64_t first_item = ar_first_item(&p, row), within = place & (rows.tile - 1);
        auto *out =
            reinterpret_cast<Pack<__half, 8> *>(tiles) + (place - within) * 2 * f.steps + within;
        float squared = 0, error = 0;
#pragma unroll 2
        for (int group = lane / 8; group < 2 * f.steps; group += 4) {
            real x[8];
            fetch_eight(p, first_item, min(8 * group, (p.columns - 1) / 8 * 8), x);
            if (AR_CHANGES_VALUES(p.encoding))
#pragma unroll
                for (int i = 0; i < 8; i++)
                    x[i] = mapped(p.encoding, row, min(8 * group + i, p.columns - 1), x[i]);
            const auto centre = static_cast<const Pack<real, 8> *>(f.centre)[group];
            Pack<__half, 8> copy;
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const int c = 8 * group + i;
                const real exact =
                    place < count && c < p.columns ? (x[i] - centre.item[i]) * scale : 0;
                copy.item[i] = __float2half_rn(float(exact));
                const float kept = __half2float(copy.item[i]), lost = float(exact - kept);
                squared = fmaf(kept, kept, squared);
                error = fmaf(lost, lost, error);
            }
            out[group * rows.tile] = copy;
        }
        for (int apart = 8; apart < WARP; apart *= 2) {
            squared += __shfl_xor_sync(ALL_LANES, squared, apart);
            error += __shfl_xor_sync(ALL_LANES, error, apart);
        }
        /* The centring rounded too, and the smallest squares above may have vanished. */
        error = sqrtf(error) * (1 + f.errors.product) + float(AR_EPSILON) * sqrtf(squared) + 1e-15f;
        if (lane < 8) report(place, place < count, ar_copy_length{squared, error});
    }
}

template <typename Report>
void copy_rows(ar_device *device, const ar_filter &f, const Rows &rows, double scale, char *tiles,
               Report report) {
    launch_strided(device, copy_kernel<Report>,
                   ar_ceil_div(4 * round_up(rows.count, rows.padding), BLOCK), BLOCK, 0, rows, f,
                   real(scale), tiles, report);
}

void copy_points(ar_device *device, const ar_filter &f, Rows rows, ar_point_copies to) {
    rows.tile = AR_POINT_TILE, rows.padding = AR_PADDED_POINTS;
    copy_rows(
        device, f, rows, f.scale, to.tiles,
        [=] __device__(int64_t place, bool, ar_copy_length length) { to.lengths[place] = length; });
}

/* Negated, so that the products subtract. Padding scores far beyond any limit. */
void copy_centroids(ar_device *device, const ar_filter &f, Rows rows, ar_centroid_copies to) {
    rows.tile = rows.padding = f.tile;
    copy_rows(device, f, rows, -f.scale, to.tiles,
              [=, error = &f.counts->centroid_error, in_parts = f.on_hopper,
               widest = static_cast<const real *>(rows.points.data) + f.widest,
               columns = rows.points.columns] __device__(int64_t place, bool exists,
                                                         ar_copy_length length) {
                  const float term = exists ? length.squared / 2 : 0x1p100f;
                  const auto pair = [=](int part) {
                      return ar_bfloat_part(term, part) >> 16 | AR_BFLOAT_ONE << 16;
                  };
                  if (in_parts)
                      to.terms[place] = {pair(0), pair(1), pair(2), 0};
                  else
                      reinterpret_cast<float *>(to.terms)[place] = term;
                  if (to.positions && exists)
                      static_cast<real *>(to.positions)[place] = widest[place * columns];
                  if (length.error > __ldcg(error))
                      atomicMax(reinterpret_cast<int *>(error), __float_as_int(length.error));
              });
}

template <typename T> T *allocate(ar_device *device, int64_t count) {
    return static_cast<T *>(ar_allocate(device, AR_BACKEND, count, sizeof(T)));
}

int steps_for(int columns) {
    return int(ar_ceil_div(columns, AR_STEP_COLUMNS));
}

int64_t batch_rows(const ar_search *search) {
    return round_up(std::min(search->most_rows, ar_filter_batch(search)), AR_PADDED_POINTS);
}

int most_stale(int64_t rows) {
    return int(round_up(int64_t(AR_MOST_STALE * double(rows)), AR_PADDED_POINTS));
}

ar_filter &filter_of(const ar_search *search) {
    return *static_cast<ar_filter *>(search->state);
}

} // namespace

double AR_VARIANT(ar_filter_bytes)(const ar_search *search) {
    const double copy = 32.0 * steps_for(search->points.columns) + sizeof(ar_copy_length);
    const double all = double(search->most_rows),
                 batch = double(std::min(search->most_rows, ar_filter_batch(search)));
    const double plain = all * copy + batch * (4 * sizeof(ar_candidates) + sizeof(int32_t));
    return plain + (search->bounded ? (all + batch) * sizeof(ar_bounds) +
                                          AR_MOST_STALE * batch * (copy + sizeof(int32_t))
                                    : 0);
}

void AR_VARIANT(ar_open_filter)(ar_device *device, ar_search *search) {
    search->state = ar_allocate(device, AR_HOST, 1, sizeof(ar_filter));
    if (!search->state) return;
    const int columns = search->points.columns, steps = steps_for(columns);
    const int64_t batch = batch_rows(search),
                  count = round_up(search->most_centroids, 2 * AR_CENTROID_TILE);
    const auto for_points = [&](int64_t rows) {
        return ar_point_copies{allocate<char>(device, rows * steps * 32),
                               allocate<ar_copy_length>(device, rows)};
    };
    const auto for_centroids = [&] {
        return ar_centroid_copies{allocate<char>(device, count * steps * 32),
                                  allocate<uint4>(device, count)};
    };
    ar_filter &f = filter_of(search) = {};
    f.steps = steps, f.widest = search->widest, f.scale = ar_filter_scale(search->reach);
    f.centre = allocate<real>(device, steps * AR_STEP_COLUMNS);
    f.on_hopper = ar_scores_use_hopper(device);
    /* Tensor cores truncate. Hopper's add 16 products at once and keep two more bits, and so lose
     * at most 21/64 of a float's spacing a column; older ones 3/2. The lengths lose 1/8. */
    f.errors = ar_errors_of_filter(steps * AR_STEP_COLUMNS, f.scale, 0x1p-10, 0x1p-24,
                                   (f.on_hopper ? 0.5 : 2) * FLT_EPSILON);
    f.points = for_points(round_up(search->most_rows, AR_PADDED_POINTS));
    f.all = for_centroids(), f.all.positions = allocate<real>(device, count);
    f.counts = allocate<ar_pass_counts>(device, 1);
    f.candidates = allocate<ar_candidates>(device, 4 * batch + count); /* then the moves' room */
    f.fresh = allocate<int32_t>(device, batch);
    if (search->bounded) {
        f.gathered = for_points(most_stale(batch));
        f.movers = for_centroids();
        f.bounds = allocate<ar_bounds>(device, search->most_rows);
        f.against_movers = allocate<ar_bounds>(device, batch);
        f.stale = allocate<int32_t>(device, most_stale(batch));
        f.mover_labels = allocate<int32_t>(device, count);
        f.drifts = allocate<float>(device, count);
        f.previous = ar_zeroed(device, AR_BACKEND, count * columns, sizeof(real));
    }
    for_each(device, steps * AR_STEP_COLUMNS,
             [=, to = static_cast<real *>(f.centre), from = search->centre] __device__(int64_t c) {
                 to[c] = c < columns ? real(from[c]) : 0;
             });
}

void AR_VARIANT(ar_load_filter)(ar_device *device, const ar_search *search) {
    ar_filter &f = filter_of(search);
    f.halted = nullptr;
    copy_points(device, f, {search->points, 0, search->points.rows}, f.points);
}

void AR_VARIANT(ar_begin_filtering)(ar_device *device, const ar_search *search,
                                    const real *centroids, int count, const int32_t *labels,
                                    const ar_cluster_sums *sums) {
    ar_filter &f = filter_of(search);
    const bool wide = f.on_hopper && f.steps > AR_SHORT_STEPS && count > AR_CENTROID_TILE;
    f.centroids = centroids, f.count = count, f.tile = (1 + wide) * AR_CENTROID_TILE;
    for (f.band_bits = 2; f.bands_repeat() && f.band_bits < AR_MOST_BAND_BITS;)
        f.band_bits++;
    f.labels = sums && search->bounded && search->points.rows ? labels : nullptr;
    f.halted = sums ? sums->halted : nullptr;
    f.lists_labels = sums;

    const ar_points rows = {.data = centroids, .rows = count, .columns = search->points.columns};
    ar_fill(device, &f.counts->centroid_error, 0, sizeof(float));
    copy_centroids(device, f, {rows, 0, count}, f.all);
    if (!f.labels) return;
    AR_VARIANT(ar_plan_pass)(device, f, search->points);
    copy_centroids(device, f, {rows, 0, count, f.mover_labels, &f.counts->movers}, f.movers);
}

ar_labelled_batch AR_VARIANT(ar_label_batch)(ar_device *device, const ar_search *search,
                                             ar_range rows, int32_t *labels) {
    ar_filter f = filter_of(search);
    f.rows = int(rows.end - rows.begin), f.most_stale = most_stale(f.rows);
    f.points.tiles += rows.begin * f.steps * 32, f.points.lengths += rows.begin;
    if (!f.lists_labels) f.fresh = labels + rows.begin;
    if (f.labels) {
        f.labels += rows.begin, f.bounds += rows.begin;
        ar_score_movers(device, f);
        AR_VARIANT(ar_carry_bounds)(device, f);
        copy_points(device, f,
                    {search->points, rows.begin, f.most_stale, f.stale, &f.counts->stale},
                    f.gathered);
    }
    ar_score_batch(device, f);
    AR_VARIANT(ar_settle)(device, f, search->points, rows.begin);
    return {f.fresh, f.candidates};
}

void AR_VARIANT(ar_filter_neighbours)(ar_device *device, const ar_search *search,
                                      const void *centroids, int count, const ar_neighbours *out) {
    constexpr int64_t BATCH = AR_PADDED_POINTS << 10, LISTED = 4 * AR_LISTED_A_QUARTER;
    const int64_t rows = search->points.rows;
    AR_VARIANT(ar_begin_filtering)
    (device, search, static_cast<const real *>(centroids), count, nullptr, nullptr);
    ar_filter f = filter_of(search);
    f.wanted = out->width, f.listed = allocate<int32_t>(device, std::min(rows, BATCH) * LISTED);
    for (int64_t first = 0; first < rows && f.listed; first += BATCH) {
        f.rows = int(std::min(rows - first, BATCH));
        ar_fill(device, f.listed, 0xff, f.rows * LISTED * int64_t(sizeof *f.listed));
        ar_list_candidates(device, f);
        AR_VARIANT(ar_pick_listed)(device, f, search->points, first, *out);
        f.points.tiles += BATCH * f.steps * 32, f.points.lengths += BATCH;
    }
    ar_free(device, f.listed);
}

void AR_VARIANT(ar_forget_bounds)(ar_device *device, const ar_search *search, int64_t row) {
    const ar_bounds none = {INFINITY, 0};
    ar_copy(device, filter_of(search).bounds + row, &none, sizeof none);
}
