/* Labels and cluster sums in one pass.
 *
 * Each warp labels a tile of points and queues those whose label changed. Once the queue could fill
 * the warp, its lanes share out the queued points' coordinates and move them between the clusters'
 * exact sums. After the first iterations few points move, and the pass costs little more than
 * reading them. */
#include "gpu/kmeans/kmeans.cuh"

namespace {

constexpr int MOST_POINTS_A_LANE = 4, QUEUE = WARP * (MOST_POINTS_A_LANE + 1);

/* A labeller gives the labels of rows first, first + WARP, ...; rows past `last` count as `last`.
 */

template <int COLUMNS> struct Narrow {
    using Row = Pack<real, COLUMNS>;
    static constexpr int POINTS = std::clamp<int>(64 / sizeof(Row), 1, MOST_POINTS_A_LANE);
    const real *centroids;
    int count;

    __device__ void operator()(const ar_points &points, int64_t first, int64_t last,
                               int *nearest) const {
        Row x[POINTS];
        real best[POINTS];
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            x[i] = static_cast<const Row *>(points.data)[min(first + i * WARP, last)];
            best[i] = INFINITY;
            nearest[i] = 0;
        }
#pragma unroll 2
        for (int j = 0; j < count; j++) {
            const Row c = reinterpret_cast<const Row *>(centroids)[j];
#pragma unroll
            for (int i = 0; i < POINTS; i++) {
                real square = 0;
#pragma unroll
                for (int column = 0; column < COLUMNS; column++)
                    square = ar_distance_step(square, x[i].item[column], c.item[column]);
                if (square < best[i]) best[i] = square, nearest[i] = j;
            }
        }
    }
};

/* For any width that is a multiple of STEP. Several centroids share each load of the point. */
template <int STEP> struct Wide {
    using Run = Pack<real, STEP>;
    static constexpr int POINTS = 1, GROUP = 8;
    const real *centroids;
    int count;

    __device__ void operator()(const ar_points &points, int64_t first, int64_t last,
                               int *nearest) const {
        const Run *x = reinterpret_cast<const Run *>(ar_point(&points, min(first, last)));
        const int runs = points.columns / STEP;
        real best = INFINITY;
        *nearest = 0;
        for (int group = 0; group < count; group += GROUP) {
            real squares[GROUP] = {};
            for (int run = 0; run < runs; run++) {
                const Run own = x[run];
#pragma unroll
                for (int j = 0; j < GROUP; j++) {
                    const Run c = reinterpret_cast<const Run *>(
                        centroids)[int64_t(min(group + j, count - 1)) * runs + run];
#pragma unroll
                    for (int i = 0; i < STEP; i++)
                        squares[j] = ar_distance_step(squares[j], own.item[i], c.item[i]);
                }
            }
#pragma unroll
            for (int j = 0; j < GROUP; j++)
                if (squares[j] < best) best = squares[j], *nearest = group + j;
        }
    }
};

struct Listed {
    static constexpr int POINTS = MOST_POINTS_A_LANE;
    const int32_t *labels;
    int64_t first_row; /* of the list */

    __device__ void operator()(const ar_points &, int64_t first, int64_t last, int *nearest) const {
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            nearest[i] = labels[min(first + i * WARP, last) - first_row];
    }
};

struct alignas(16) Move {
    int64_t row;
    int from, to;
};

/* The block's changes to the sums. Small tables sit in shared memory, in several copies so that
 * lanes do not collide, and in 32-bit halves because only those have native atomics there. Large
 * ones (copies = 0) are updated in place. */
struct Table {
    ar_cluster_sums sums;
    int copies;
    uint32_t *low, *high;

    __device__ int slots() const {
        return sums.clusters * sums.stride * copies;
    }

    /* Adding a 0 is cheaper than a branch around it, and may fall just past the low halves. */
    template <int COUNT>
    __device__ void add_shared(const int32_t *amounts, int sign, int word) const {
        const int slot = word * copies + (threadIdx.x & (copies - 1));
        uint32_t before[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            before[i] = atomicAdd(low + slot + i * copies, uint32_t(sign * amounts[i]));
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (const uint32_t carry = uint64_t(before[i] + int64_t(sign * amounts[i])) >> 32)
                atomicAdd(high + slot + i * copies, carry);
    }

    template <bool SHARED, int COUNT>
    __device__ void add(const int32_t *amounts, int sign, int cluster, int first) const {
        if (SHARED) add_shared<COUNT>(amounts, sign, cluster * sums.stride + first);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (!SHARED && amounts[i])
                ar_add_word(sums.words + int64_t(cluster) * sums.stride + first + i,
                            sign * amounts[i]);
    }

    /* Adds to words `first` on of the new cluster, and takes the same from the old one, if any. */
    template <bool SHARED, int COUNT>
    __device__ void move(const int32_t *amounts, int first, Move move) const {
        add<SHARED, COUNT>(amounts, 1, move.to, first);
        if (move.from >= 0) add<SHARED, COUNT>(amounts, -1, move.from, first);
    }

    __device__ void flush() const {
        for (int word = threadIdx.x; word * copies < slots(); word += blockDim.x) {
            uint64_t total = 0;
            for (int i = 0; i < copies; i++) {
                const int slot = word * copies + ((i + threadIdx.x) & (copies - 1));
                total += uint64_t(high[slot]) << 32 | low[slot];
            }
            if (total) ar_add_word(sums.words + word, int64_t(total));
        }
    }
};

/* The coordinates of every `step`th move in one column. Several are loaded before the first is
 * moved, or the lane would spend its time waiting. */
template <bool SHARED>
__device__ void move_column(const Move *queue, int first, int step, int count, int column,
                            const ar_points &points, const Table &table) {
    constexpr int IN_FLIGHT = 8;
    const ar_limb_span span = table.sums.spans[column];
#pragma unroll 1
    for (int entry = first; points.weights && entry < count; entry += step) {
        const Move move = queue[entry];
#pragma unroll 1
        for (ar_pair value =
                 ar_weighted(&points, move.row,
                             column < points.columns ? ar_point(&points, move.row)[column] : 1);
             value.high != 0; value = {value.low, 0}) {
            const ar_limb_split split = ar_split_into_limbs(value.high, span.lowest);
            table.move<SHARED, 3>(split.amounts, span.offset + split.first, move);
        }
    }
#pragma unroll 1
    for (int entry = first; !points.weights && entry < count; entry += IN_FLIGHT * step) {
        real x[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            x[i] = entry + i * step < count ? ar_point(&points, queue[entry + i * step].row)[column]
                                            : 0;
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (x[i] == 0) continue;
            const ar_limb_split split = ar_split_real(x[i], span.lowest);
            table.move<SHARED, sizeof(real) == 4 ? 2 : 3>(split.amounts, span.offset + split.first,
                                                          queue[entry + i * step]);
        }
    }
}

/* Lanes take the columns 32 at a time. When fewer are left, they share out the moves too. */
template <bool SHARED>
__device__ void drain(const Move *queue, int count, const ar_points &points, const Table &table) {
    const int lane = threadIdx.x % WARP, columns = points.columns + (points.weights != nullptr);
    const int32_t one = 1;
    __syncwarp();
    for (int entry = lane; entry < count; entry += WARP)
        table.move<SHARED, 1>(&one, 0, queue[entry]);
    for (int done = 0; done < columns; done += WARP) {
        const int bits = 32 - __clz(min(columns - done, WARP) - 1),
                  column = done + (lane & ((1 << bits) - 1));
        if (column < columns)
            move_column<SHARED>(queue, lane >> bits, WARP >> bits, count, column, points, table);
    }
    __syncwarp();
}

template <typename Labeller>
__global__ __launch_bounds__(1024) void assign_kernel(Labeller label, ar_points points,
                                                      ar_range rows, int32_t *labels, Table table) {
    constexpr int POINTS = Labeller::POINTS;
    extern __shared__ Move queues[];
    if (is_set(table.sums.halted)) return;
    Move *queue = queues + threadIdx.x / WARP * QUEUE;
    table.low = reinterpret_cast<uint32_t *>(queues + blockDim.x / WARP * QUEUE);
    table.high = table.low + table.slots();
    for (int i = threadIdx.x; i < 2 * table.slots(); i += blockDim.x)
        table.low[i] = 0;
    __syncthreads();

    const int lane = threadIdx.x % WARP;
    const bool summing = table.sums.words;
    const int64_t step = thread_count() * POINTS;
    int queued = 0;
    int64_t moves = 0;
    for (int64_t tile = rows.begin + (thread_index() - lane) * POINTS; tile < rows.end;
         tile += step) {
        int before[POINTS], nearest[POINTS];
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            before[i] = summing ? labels[min(tile + i * WARP + lane, rows.end - 1)] : -1;
        label(points, tile + lane, rows.end - 1, nearest);
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            const int64_t row = tile + i * WARP + lane;
            const bool changed = row < rows.end && nearest[i] != before[i];
            const unsigned movers = __ballot_sync(ALL_LANES, changed && summing);
            if (changed) {
                labels[row] = nearest[i];
                if (summing)
                    queue[queued + __popc(movers & ((1u << lane) - 1))] = {row, before[i],
                                                                           nearest[i]};
            }
            queued += __popc(movers);
        }
        if (queued >= WARP || (queued && tile + step >= rows.end)) {
            table.copies ? drain<true>(queue, queued, points, table)
                         : drain<false>(queue, queued, points, table);
            moves += queued;
            queued = 0;
        }
    }
    if (lane == 0 && moves)
        ar_add_word(table.sums.words + int64_t(table.sums.clusters) * table.sums.stride, moves);
    __syncthreads();
    table.flush();
}

constexpr int QUEUE_BYTES = QUEUE * sizeof(Move);

int64_t bytes_of(const ar_cluster_sums &sums) {
    return int64_t(sums.clusters) * sums.stride * sizeof(int64_t);
}

bool fits_shared_memory(const ar_device *device, const ar_cluster_sums &sums) {
    return bytes_of(sums) + WARP * QUEUE_BYTES <= device->shared_bytes;
}

template <typename Labeller>
void assign_with(ar_device *device, Labeller label, const ar_points &points, ar_range rows,
                 int32_t *labels, const ar_cluster_sums *sums) {
    constexpr int SMALL_TABLE = 16384;
    Table table = {.sums = sums ? *sums : ar_cluster_sums{}};
    const int64_t bytes = bytes_of(table.sums);
    if (sums && fits_shared_memory(device, *sums)) {
        for (table.copies = 1; table.copies < WARP && 2 * table.copies * bytes <= SMALL_TABLE;)
            table.copies *= 2;
    }
    const int table_bytes = int(table.copies * bytes),
              threads = table_bytes > SMALL_TABLE ? 1024 : BLOCK;
    launch_strided(device, assign_kernel<Labeller>,
                   ar_ceil_div(rows.end - rows.begin, threads * Labeller::POINTS), threads,
                   threads / WARP * QUEUE_BYTES + table_bytes, label, points, rows, labels, table);
}

void move_batch(ar_device *device, const ar_points &points, ar_range rows, ar_labelled_batch batch,
                int32_t *labels, const ar_cluster_sums *sums) {
    if (fits_shared_memory(device, *sums) && !AR_IS_ENCODED(points.encoding))
        return assign_with(device, Listed{batch.fresh, rows.begin}, points, rows, labels, sums);
    AR_VARIANT(ar_move_sorted)(device, &points, rows, batch.fresh, labels, sums, batch.room);
}

void assign_filtered(ar_device *device, const ar_search *search, const real *centroids, int count,
                     int32_t *labels, const ar_cluster_sums *sums) {
    const ar_points &points = search->points;
    AR_VARIANT(ar_begin_filtering)(device, search, centroids, count, labels, sums);
    for (int64_t first = 0; first < points.rows; first += ar_filter_batch(search)) {
        const ar_range rows = {first, std::min(first + ar_filter_batch(search), points.rows)};
        const ar_labelled_batch batch = AR_VARIANT(ar_label_batch)(device, search, rows, labels);
        if (sums) move_batch(device, points, rows, batch, labels, sums);
    }
}

} // namespace

void AR_VARIANT(ar_assign)(ar_device *device, const ar_search *search, const void *given, int count,
                           int32_t *labels, const ar_cluster_sums *sums) {
    constexpr int WIDEST = 16 / sizeof(real);
    const ar_points &points = search->points;
    const real *centroids = static_cast<const real *>(given);
    const auto run = [&](auto label) {
        assign_with(device, label, points, {0, points.rows}, labels, sums);
    };
    if (search->filtered) {
        assign_filtered(device, search, centroids, count, labels, sums);
    } else if (points.columns <= 8) {
        with_constant<1, 2, 3, 4, 5, 6, 7, 8>(points.columns, [&](auto columns) {
            run(Narrow<columns>{centroids, count});
        });
    } else if (points.columns % WIDEST == 0) {
        run(Wide<WIDEST>{centroids, count});
    } else {
        run(Wide<1>{centroids, count});
    }
}

void AR_VARIANT(ar_relabel)(ar_device *device, const ar_points *points, const int32_t *fresh,
                            int32_t *labels, const ar_cluster_sums *sums) {
    const int64_t most = std::min<int64_t>(points->rows, 1 << 23);
    void *room = ar_allocate(device, AR_BACKEND, 4 * most + sums->clusters + 1, sizeof(int));
    for (int64_t first = 0; room && first < points->rows; first += most)
        move_batch(device, *points, {first, std::min(first + most, points->rows)},
                   {fresh + first, room}, labels, sums);
    ar_free(device, room);
}

void AR_VARIANT(ar_reassign)(ar_device *device, const ar_search *search, int64_t row, int cluster,
                             int32_t *labels, const ar_cluster_sums *sums) {
    const ar_scope scope = ar_scope_begin(device);
    const auto *fresh =
        static_cast<const int32_t *>(ar_upload(device, &cluster, 1, sizeof cluster));
    void *room = ar_allocate(device, AR_BACKEND, sums->clusters + 5, sizeof(int));
    if (room) AR_VARIANT(ar_move_sorted)
    (device, &search->points, {row, row + 1}, fresh, labels, sums, room);
    if (search->bounded) AR_VARIANT(ar_forget_bounds)(device, search, row);
    ar_scope_end(device, scope);
}
