/* Prefix sums, and a radix sort. */
#include "base/cpu/kernels.h"
#include "sparse/kernels.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static int64_t scan(ar_device *device, int64_t *items, int64_t count) {
    if (ar_failed(device)) return 0;
    int64_t total = 0;
#pragma omp parallel num_threads(threads_for(device, count))
    {
        const ar_range own = thread_share(count);
        int64_t sum = 0, before = 0;
        for (int64_t i = own.begin; i < own.end; i++)
            sum += items[i];
#pragma omp for ordered schedule(static, 1)
        for (int thread = 0; thread < omp_get_num_threads(); thread++)
#pragma omp ordered
            before = total, total += sum;
        for (int64_t i = own.begin; i < own.end; i++) {
            const int64_t item = items[i];
            items[i] = before;
            before += item;
        }
    }
    return items[count] = total;
}

typedef struct {
    int64_t *keys;
    double *values;
} pairs;

/* Inside a parallel region. `places` has a row of digits for each thread. */
static void sort_by_digit(pairs from, pairs to, int64_t count, int shift, int64_t mask,
                          int64_t (*places)[DIGITS]) {
    const ar_range own = thread_share(count);
    int64_t *mine = memset(places[omp_get_thread_num()], 0, sizeof *places);
    for (int64_t i = own.begin; i < own.end; i++)
        mine[from.keys[i] >> shift & mask]++;
#pragma omp barrier
#pragma omp single
    for (int64_t digit = 0, place = 0; digit <= mask; digit++)
        for (int thread = 0; thread < omp_get_num_threads(); thread++) {
            const int64_t found = places[thread][digit];
            places[thread][digit] = place;
            place += found;
        }
    for (int64_t i = own.begin; i < own.end; i++) {
        const int64_t place = mine[from.keys[i] >> shift & mask]++;
        to.keys[place] = from.keys[i], to.values[place] = from.values[i];
    }
#pragma omp barrier
}

/* An even number of passes ends where it began. */
static void sort(ar_device *device, int64_t *keys, double *values, int64_t count, int first_bit,
                 int bits) {
    const ar_scope scope = ar_scope_begin(device);
    const int threads = threads_for(device, count);
    const int passes = 2 * (int)ar_ceil_div(bits, 2L * DIGIT_BITS);
    const pairs sides[] = {{keys, values},
                           {ar_allocate(device, AR_BACKEND, count, sizeof *keys),
                            ar_allocate(device, AR_BACKEND, count, sizeof *values)}};
    int64_t(*places)[DIGITS] = ar_allocate(device, AR_BACKEND, threads, sizeof *places);
    if (ar_failed(device)) return;
#pragma omp parallel num_threads(threads)
    for (int pass = 0; pass < passes; pass++) {
        const ar_range digit = ar_share(bits, pass, passes);
        sort_by_digit(sides[pass % 2], sides[1 - pass % 2], count, first_bit + (int)digit.begin,
                      (1L << (digit.end - digit.begin)) - 1, places);
    }
    ar_scope_end(device, scope);
}

const ar_index_kernels AR_VARIANT(ar_index_kernels) = {.scan = scan, .sort = sort};
