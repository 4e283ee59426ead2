/* Moving points between cluster sums that are too large for shared memory.
 *
 * An atomic addition for each coordinate of each point would cost more than scoring it. So the
 * moves are first sorted by cluster, by counting. A thread then follows one column through a run of
 * them, keeps the exact total in registers, and touches a cluster's limbs once. */
#include "gpu/kmeans/kmeans.cuh"

namespace {

constexpr int RUN = 128, IN_FLIGHT = 8, SCANNERS = 1024;

struct alignas(8) Entry {
    int cluster;
    int signed_row; /* within the batch, from 1; negative where the point leaves */
};

struct Moves {
    ar_points points;
    ar_range rows;
    const int32_t *fresh;
    int32_t *labels;
    ar_cluster_sums sums;
    Entry *entries;
    int *cursors; /* for each cluster, and then the number of entries */
};

template <bool PLACING> __global__ void sort_kernel(const __grid_constant__ Moves m) {
    if (is_set(m.sums.halted)) return;
    int moved = 0;
    for (int i = int(thread_index()); i < m.rows.end - m.rows.begin; i += int(thread_count())) {
        const int to = m.fresh[i], from = m.labels[m.rows.begin + i];
        if (to == from) continue;
        const int arrival = atomicAdd(m.cursors + to, 1),
                  leaving = from < 0 ? 0 : atomicAdd(m.cursors + from, 1);
        if (!PLACING) continue;
        m.entries[arrival] = {to, i + 1};
        if (from >= 0) m.entries[leaving] = {from, -i - 1};
        m.labels[m.rows.begin + i] = to;
        moved++;
    }
    if (PLACING) add_to_word(m.sums.words + int64_t(m.sums.clusters) * m.sums.stride, moved);
}

/* One block turns the counts into starts. The order of the clusters does not matter. */
__global__ void start_kernel(int *cursors, int clusters) {
    __shared__ int total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    int own = 0;
    for (int j = threadIdx.x; j < clusters; j += SCANNERS)
        own += cursors[j];
    int start = atomicAdd(&total, own);
    for (int j = threadIdx.x; j < clusters; j += SCANNERS) {
        const int count = cursors[j];
        cursors[j] = start, start += count;
    }
    __syncthreads();
    if (threadIdx.x == 0) cursors[clusters] = total;
}

/* A total may outgrow the limbs that one value needs. The top limb then takes what lies above it.
 */
__device__ __noinline__ void add_exactly(int64_t *words, ar_limb_span span, double value) {
    const ar_limb_split split = ar_split_into_limbs(value, span.lowest);
    for (int i = 0; i < 3; i++) {
        const int limb = min(split.first + i, span.count - 1);
        if (split.amounts[i])
            ar_add_word(words + span.offset + limb,
                        split.amounts[i] * (int64_t(1) << AR_LIMB_BITS * (split.first + i - limb)));
    }
}

/* The exact total of one column over consecutive entries. */
struct Total {
    ar_pair sum = {0, 0};

    /* A double seldom rounds when it takes a float. */
    __device__ void add(int64_t *words, const ar_limb_span *span, double term) {
        const double plain = sum.high + term;
        if (AR_REAL_BITS == 32 && plain - sum.high == term && plain - term == sum.high)
            sum.high = plain;
        else if (const double rest = ar_pair_absorb(&sum.high, &sum.low, term))
            add_exactly(words, *span, rest);
    }

    __device__ void flush(int64_t *words, const ar_limb_span *span) {
        if (sum.high != 0) add_exactly(words, *span, sum.high);
        if (sum.low != 0) add_exactly(words, *span, sum.low);
        sum = {0, 0};
    }
};

/* A lane takes WIDTH columns, a warp apart. Column `columns` sums the weights. */
template <int WIDTH, bool PLAIN>
__device__ void add_run(const Moves &m, const Entry *run, int length, int first_column) {
    constexpr int ROWS = IN_FLIGHT / WIDTH;
    const ar_points &p = m.points;
    const int columns = p.columns + (!PLAIN && p.weights);
    Total totals[WIDTH];
    int count = 0;
    for (int done = 0; done < length; done += ROWS) {
        Entry entries[ROWS + 1] = {};
        int64_t item[IN_FLIGHT];
        real x[IN_FLIGHT];
        const auto row_of = [&](int i) { return m.rows.begin + abs(entries[i].signed_row) - 1; };
#pragma unroll
        for (int i = 0; i <= ROWS; i++)
            entries[i] = run[min(done + i, length - 1)];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            item[i] = ar_first_item(&p, row_of(i / WIDTH)) +
                      min(first_column + i % WIDTH * WARP, p.columns - 1);
        fetch(p, item, x);
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            if (done + i >= length) break;
            int64_t *words = m.sums.words + int64_t(entries[i].cluster) * m.sums.stride;
            const int sign = entries[i].signed_row < 0 ? -1 : 1;
            const bool ends =
                done + i + 1 == length || entries[i + 1].cluster != entries[i].cluster;
            count += sign;
#pragma unroll
            for (int w = 0; w < WIDTH; w++) {
                const int column = first_column + w * WARP;
                if (column >= columns) break;
                const ar_limb_span *span = m.sums.spans + column;
                real value = x[i * WIDTH + w];
                if (!PLAIN && column == p.columns)
                    value = 1;
                else if (!PLAIN && AR_CHANGES_VALUES(p.encoding))
                    value = mapped(p.encoding, row_of(i), column, value);
                if (!PLAIN && p.weights) {
                    const ar_pair product = ar_weighted(&p, row_of(i), value * real(sign));
                    totals[w].add(words, span, product.high);
                    totals[w].add(words, span, product.low);
                } else {
                    totals[w].add(words, span, value * real(sign));
                }
                if (ends) totals[w].flush(words, span);
            }
            if (ends && first_column == 0 && count) ar_add_word(words, count);
            if (ends) count = 0;
        }
    }
}

/* A warp takes a strip of columns of one run. PLAIN points have neither weights nor a mapping. */
template <int WIDTH, bool PLAIN>
__global__ __launch_bounds__(BLOCK) void runs_kernel(const __grid_constant__ Moves m) {
    const int entries = m.cursors[m.sums.clusters],
              columns = m.points.columns + (m.points.weights != nullptr);
    const int strips = (columns + WIDTH * WARP - 1) / (WIDTH * WARP);
    /* Few moves take shorter runs, to fill the device. */
    const int length = int(min(
        max(int64_t(entries) * strips * WARP / thread_count(), int64_t(IN_FLIGHT)), int64_t(RUN)));
    const int64_t tasks = int64_t((entries + length - 1) / length) * strips;
    for (int64_t task = thread_index() / WARP; task < tasks; task += thread_count() / WARP) {
        const int first = int(task / strips) * length,
                  column = int(task % strips) * WIDTH * WARP + threadIdx.x % WARP;
        if (column < columns)
            add_run<WIDTH, PLAIN>(m, m.entries + first, min(length, entries - first), column);
    }
}

} // namespace

void AR_VARIANT(ar_move_sorted)(ar_device *device, const ar_points *points, ar_range rows,
                                const int32_t *fresh, int32_t *labels, const ar_cluster_sums *sums,
                                void *room) {
    const int64_t count = rows.end - rows.begin, blocks = ar_ceil_div(count, BLOCK);
    Entry *entries = static_cast<Entry *>(room);
    const Moves m = {
        *points, rows, fresh, labels, *sums, entries, reinterpret_cast<int *>(entries + 2 * count)};
    ar_fill(device, m.cursors, 0, sums->clusters * int64_t(sizeof(int)));
    launch_strided(device, sort_kernel<false>, blocks, BLOCK, 0, m);
    launch(device, start_kernel, {1, SCANNERS}, m.cursors, sums->clusters);
    launch_strided(device, sort_kernel<true>, blocks, BLOCK, 0, m);
    const bool plain = !points->weights && !AR_CHANGES_VALUES(points->encoding);
    launch_strided(device,
                   points->columns <= 2 * WARP
                       ? (plain ? runs_kernel<1, true> : runs_kernel<1, false>)
                       : (plain ? runs_kernel<4, true> : runs_kernel<4, false>),
                   ar_ceil_div(count * points->columns, BLOCK), BLOCK, 0, m);
}
