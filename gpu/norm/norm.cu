/* The norms' one pass over a panel.
 *
 * A warp walks down a strip of up to 256 columns. `across` lanes share each row, with COLUMNS
 * columns a lane, so a narrow matrix puts several rows in one warp. Column sums stay in registers
 * until the end of the walk. Row sums are joined by shuffles as they pass, or where they are plain
 * doubles, through shared memory for several rows at a time. */
#include "base/unpack.h"
#include "gpu/base/loops.cuh"
#include "gpu/norm/row_ring.cuh"
#include "gpu/norm/short_terms.cuh"
#include "norm/steps.h"

namespace {

constexpr int THREADS = 128;
/* With so few rows, every warp's atomics would queue on the same few totals. */
constexpr int PRIVATE_ROWS = 64;

struct Walks {
    int across;
    bool aligned; /* so that a lane can take its columns in runs */
    int64_t strips, count, height;
};

__device__ void merge_tally(ar_norm_tally *all, const ar_norm_tally &mine) {
    raise_word(&all->part, mine.part);
    raise_word(&all->modulus, mine.modulus);
    raise_word(&all->row, mine.row);
    raise_word(&all->column, mine.column);
#pragma unroll
    for (int i = 0; i < AR_TOTAL_WORDS; i++)
        add_to_word(&all->squares.words[i], mine.squares.words[i]);
}

__device__ int64_t word_of(const ar_fixed_total &total, int i) {
    return i < 2 ? (i ? total.words[1] : total.words[0]) : i == 2 ? total.words[2] : total.words[3];
}

/* The total over runs of this many lanes. */
__device__ double joined(double sum, int lanes) {
    for (int apart = lanes / 2; apart; apart /= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, apart);
    return sum;
}

constexpr int resident(int columns, int numbers_an_entry) {
    return columns > 1 && numbers_an_entry == 1 ? 4 : 1;
}

/* Calls `body` with an item of the type in which the numbers are stored, and what widens it. */
template <bool CODED, typename Entry, typename Body>
__device__ void with_storage(ar_code code, Body body) {
    const auto convert = [](auto x) { return Entry{real(x)}; };
    if constexpr (!CODED)
        body(Entry(), [](Entry x) { return x; });
    else if constexpr (sizeof(real) == 8)
        code == AR_I32 ? body(int32_t(), convert) : body(int64_t(), convert);
    else if (code == AR_F16)
        body(uint16_t(), [](uint16_t x) { return Entry{ar_from_half(x)}; });
    else if (code == AR_BF16)
        body(uint16_t(), [](uint16_t x) { return Entry{__uint_as_float(uint32_t(x) << 16)}; });
    else if (code == AR_U16 || code == AR_I16)
        code == AR_U16 ? body(uint16_t(), convert) : body(int16_t(), convert);
    else
        code == AR_U8 ? body(uint8_t(), convert) : body(int8_t(), convert);
}

template <int COLUMNS, int PARTS, bool SUBTRACTING, bool CODED>
__global__ __launch_bounds__(THREADS, resident(COLUMNS, PARTS << SUBTRACTING)) void dense_kernel(
    ar_norm_panel p, Walks walks) {
    using Entry = Pack<real, PARTS>;
    constexpr bool SHORT = sizeof(real) == 4 && PARTS == 1 && !SUBTRACTING && COLUMNS > 1;
    constexpr int ROWS = std::max(1, 16 / (COLUMNS * PARTS * (1 + SUBTRACTING)));
    __shared__ ar_fixed_total private_totals[THREADS / WARP][PRIVATE_ROWS];
    constexpr bool DEFERRED = SHORT && COLUMNS == 8;
    /* Narrow numbers need a smaller ring, which leaves room for more sums. */
    constexpr int SHARERS = CODED ? 2 : 4, WAITING = WARP / SHARERS;
    __shared__ double all_lane_sums[THREADS / WARP][DEFERRED ? WAITING : 1][WARP + SHARERS];
    auto &lane_sums = all_lane_sums[threadIdx.x / WARP];
    const int lane = threadIdx.x % WARP, across = COLUMNS == 8 ? WARP : walks.across;
    const int down = WARP / across;
    int64_t *own_words = private_totals[threadIdx.x / WARP]->words;
    const bool privately = COLUMNS == 8 && p.row_totals && p.rows <= PRIVATE_ROWS;
    for (int i = lane; privately && i < p.rows * AR_TOTAL_WORDS; i += WARP)
        own_words[i] = 0;
    __syncwarp();

    ar_norm_tally tally = {};
    /* What changes only once a walk stays out of the registers, which are scarce. */
    __shared__ ar_fixed_total all_squares[THREADS];
    __shared__ ar_fixed_maximum best_columns[THREADS];
    ar_fixed_total &own_squares = all_squares[threadIdx.x] = {};
    ar_fixed_maximum best_row = {}, &best_column = best_columns[threadIdx.x] = {};
    for (int64_t walk = thread_index() / WARP; walk < walks.count; walk += thread_count() / WARP) {
        const bool in_runs = DEFERRED && walks.aligned;
        const int64_t first =
            walk % walks.strips * (WARP * COLUMNS) + (in_runs ? lane * RUN : lane % across);
        const int64_t top = walk / walks.strips * walks.height;
        const int height = int(min(walks.height, p.rows - top));
        const int width = int(min(p.width - first, int64_t(WARP * COLUMNS)));
        ar_fixed columns[COLUMNS] = {}, squares = {};
        ShortSums<COLUMNS> short_sums(p.scale);
        RowRing<THREADS, ROWS, CODED ? 2 : 4> ring;
        /* `sharers` lanes have the same sum. */
        const auto end_row = [&](int row, ar_fixed sum, int sharers) {
            if (!p.row_totals) return ar_raise_maximum(&best_row, sum);
            for (int i = lane % sharers; row < height && i < AR_TOTAL_WORDS; i += sharers) {
                const int64_t word = word_of(ar_widen(sum), i);
                if (privately)
                    own_words[(top + row) * AR_TOTAL_WORDS + i] += word;
                else if (word)
                    ar_add_atomically(&p.row_totals[top + row].words[i], word);
            }
        };
        const auto end_deferred_rows = [&](int last) {
            const int row = last / WAITING * WAITING + lane / SHARERS;
            double sums[2] = {};
            __syncwarp();
#pragma unroll
            for (int i = 0; i < WAITING; i++)
                sums[i % 2] +=
                    lane_sums[DEFERRED ? lane / SHARERS : 0][i * SHARERS + lane % SHARERS];
            const double sum = joined(sums[0] + sums[1], SHARERS);
            if (row <= last) end_row(row, short_sums.scaled(sum), SHARERS);
            __syncwarp();
        };
        for (int step = 0; step < height; step += ROWS * down) {
            if (DEFERRED && step && step % WAITING == 0) end_deferred_rows(step - 1);
            Entry a[ROWS][COLUMNS] = {}, b[ROWS][COLUMNS] = {};
            const auto part_of = [&](int i) {
                const int r = i / PARTS / COLUMNS, c = i / PARTS % COLUMNS;
                const double part = a[r][c].item[i % PARTS];
                return SUBTRACTING ? part - b[r][c].item[i % PARTS] : part;
            };
            with_storage<CODED, Entry>(p.code, [&](auto item, auto widened) {
                using Item = decltype(item);
                const int64_t start = top * p.pitch + p.first + first;
                const Item *own = static_cast<const Item *>(p.matrix.values) + start;
                const auto take = [&](int r, int c, Item x) { a[r][c] = widened(x); };
                if constexpr (DEFERRED)
                    if (in_runs)
                        return ring.advance(step / ROWS, own, p.pitch, height, width, take);
                Item stored[ROWS][COLUMNS] = {};
#pragma unroll
                for (int r = 0; r < ROWS; r++) {
                    const int row = step + r * down + lane / across;
                    const int64_t at = row * p.pitch;
#pragma unroll
                    for (int c = 0; c < COLUMNS; c++) {
                        if (row >= height || c * across >= width) continue;
                        stored[r][c] = (own + at)[c * across];
                        if (SUBTRACTING)
                            b[r][c] = (static_cast<const Entry *>(p.minus.values) + start +
                                       at)[c * across];
                    }
                }
#pragma unroll
                for (int i = 0; i < ROWS * COLUMNS; i++)
                    take(i / COLUMNS, i % COLUMNS, stored[i / COLUMNS][i % COLUMNS]);
            });
            if constexpr (SHORT) {
                unsigned most = 0, least = UINT_MAX;
#pragma unroll
                for (int i = 0; i < ROWS * COLUMNS; i++) {
                    const unsigned bits =
                        __float_as_uint(a[i / COLUMNS][i % COLUMNS].item[0]) & INT_MAX;
                    most = max(most, bits), least = min(least, bits - 1);
                }
                tally.part = max(tally.part, ar_magnitude_key(__uint_as_float(most)));
                if (__all_sync(ALL_LANES, short_sums.can_take(least))) {
#pragma unroll
                    for (int r = 0; r < ROWS; r++) {
                        double sum = 0;
#pragma unroll
                        for (int c = 0; c < COLUMNS; c++) {
                            const double magnitude = fabs(a[r][c].item[0]);
                            short_sums.add(c, magnitude), sum += magnitude;
                        }
                        if constexpr (DEFERRED) {
                            lane_sums[step % WAITING + r][lane] = sum;
                        } else {
                            end_row(step + r * down + lane / across,
                                    short_sums.scaled(joined(sum, across)), across);
                        }
                    }
                    continue;
                }
            }
            /* Few entries are the largest so far, and a comparison costs less than a key. */
            bool rises = false;
#pragma unroll
            for (int i = 0; !SHORT && i < ROWS * COLUMNS * PARTS; i++)
                rises |= !(fabs(part_of(i)) <= ar_from_bits(tally.part));
            if (rises)
#pragma unroll
                for (int i = 0; i < ROWS * COLUMNS * PARTS; i++)
                    tally.part = max(tally.part, ar_magnitude_key(part_of(i)));
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                ar_fixed sum = {};
#pragma unroll
                for (int c = 0; c < COLUMNS; c++) {
                    const int i = (r * COLUMNS + c) * PARTS;
                    const double magnitude = ar_norm_magnitude(part_of(i), part_of(i + PARTS - 1),
                                                               PARTS == 2, p.scale, &tally.modulus);
                    const ar_fixed term = ar_fixed_term(magnitude);
                    ar_fixed_add(&sum, term);
                    ar_fixed_add(&columns[c], term);
                    ar_fixed_add(&squares, ar_fixed_square(magnitude));
                }
                for (int apart = across / 2; apart; apart /= 2)
                    ar_fixed_add(&sum, {__shfl_xor_sync(ALL_LANES, sum.high, apart),
                                        __shfl_xor_sync(ALL_LANES, sum.low, apart)});
                end_row(step + r * down + lane / across, sum, across);
                if (DEFERRED) lane_sums[step % WAITING + r][lane] = 0;
            }
        }

        if (DEFERRED) end_deferred_rows(height - 1);
        if (SHORT) short_sums.add_to(columns, &squares);
        ar_total_add(&own_squares, squares);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            if (!p.column_totals) {
                ar_raise_maximum(&best_column, columns[c]);
                continue;
            }
            ar_fixed_total total = ar_widen(columns[c]);
            for (int apart = across; apart < WARP; apart *= 2)
#pragma unroll
                for (int64_t &word : total.words)
                    word += __shfl_xor_sync(ALL_LANES, word, apart);
            const int column = in_runs ? c / RUN * ring.SECOND_RUN + c % RUN : c * across;
            if (lane < across && column < width)
                ar_total_add_atomically(&p.column_totals[first + column], total);
        }
    }

    __syncwarp();
    for (int i = lane; privately && i < p.rows * AR_TOTAL_WORDS; i += WARP)
        ar_add_atomically(p.row_totals->words + i, own_words[i]);
    tally.squares = own_squares;
    tally.row = best_row.key;
    tally.column = best_column.key;
    merge_tally(p.tally, tally);
}

template <int COLUMNS, int PARTS, bool SUBTRACTING, bool CODED = false>
void launch_dense(ar_device *device, const ar_norm_panel &p) {
    const auto kernel = dense_kernel<COLUMNS, PARTS, SUBTRACTING, CODED>;
    const bool aligned =
        (p.pitch | p.first | p.width) % RUN == 0 && uintptr_t(p.matrix.values) % 16 == 0;
    Walks walks = {.across = 1, .aligned = aligned, .strips = ar_ceil_div(p.width, WARP * COLUMNS)};
    while (walks.across < WARP && (COLUMNS == 8 || walks.across * COLUMNS < p.width))
        walks.across *= 2;

    /* Walks are as long as a thread's sums allow, then shortened to fill the last wave of warps. */
    const int64_t warps = resident_blocks(device, kernel, THREADS) * (THREADS / WARP);
    int64_t stacks = ar_ceil_div(p.rows, AR_FIXED_TERMS / COLUMNS * (WARP / walks.across));
    if (p.column_totals || walks.strips == 1)
        stacks = std::max(stacks, ar_ceil_div(stacks * walks.strips, warps) * warps / walks.strips);
    walks.height = std::max<int64_t>(ar_ceil_div(p.rows, stacks), 8 * WARP / walks.across);
    walks.count = walks.strips * ar_ceil_div(p.rows, walks.height);
    launch_strided(device, kernel, ar_ceil_div(walks.count, THREADS / WARP), THREADS, 0, p, walks);
}

void dense_panel(ar_device *device, const ar_norm_panel *p) {
    if (p->rows == 0) return;
    with_constant<1, 4, 8>(p->width < 8      ? 1
                           : p->width <= 128 ? 4
                                             : 8,
                           [&](auto columns) {
                               if (p->code)
                                   return launch_dense<columns, 1, false, true>(device, *p);
                               with_constant<1, 2>(1 + p->matrix.complex_values, [&](auto parts) {
                                   if (p->minus.values)
                                       launch_dense<columns, parts, true>(device, *p);
                                   else
                                       launch_dense<columns, parts, false>(device, *p);
                               });
                           });
}

__global__ void general_kernel(ar_norm_panel p) {
    ar_norm_tally mine = {};
    for (int64_t row = thread_index(); row < p.rows; row += thread_count())
        ar_norm_general_row(&p, row, &mine);
    merge_tally(p.tally, mine);
}

void general_panel(ar_device *device, const ar_norm_panel *p) {
    launch_strided(device, general_kernel, ar_ceil_div(p->rows, BLOCK), BLOCK, 0, *p);
}

void largest_total(ar_device *device, const ar_fixed_total *totals, int64_t count,
                   int64_t *largest) {
    raise_each(device, count, largest,
               [=] __device__(int64_t i) { return ar_magnitude_key(ar_total_value(totals[i])); });
}

AR_NORM_STEPS(DEFINE_STEP)

} // namespace

const ar_norm_kernels AR_VARIANT(ar_norm_kernels) = {dense_panel, general_panel, largest_total,
                                                     AR_NORM_STEPS(AR_NAME_STEP)};
