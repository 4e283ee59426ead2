/* Building sparse matrices: the steps, and Gustavson's product with a dense accumulator. */
#include "base/cpu/loops.h"
#include "sparse/slice_steps.h"
#include "sparse/steps.h"

enum { ROWS_AT_ONCE = 512, COMPARED_AT_ONCE = 16 };

AR_SPARSE_STEPS(DEFINE_STEP)
AR_SPARSE_COUNTS(DEFINE_COUNT)

static int64_t width_of(const ar_sparse_product *p) {
    return p->out.numbering.own + p->out.numbering.ghost_count;
}

/* Each thread has an item for every column. Together they take no more memory than the factors. */
static int threads_of(const ar_device *device, const ar_sparse_product *p) {
    const int64_t entries = p->x.entries + p->y.own.entries;
    return (int)ar_min(threads_for(device, STEP_WORK * entries), 1 + entries / (1 + width_of(p)));
}

/* The calling thread's part of a table by column, cleared. */
static void *own_part(const ar_sparse_product *p, char *table, int64_t size) {
    char *part = table + omp_get_thread_num() * width_of(p) * size;
    memset(part, 0, width_of(p) * size);
    return part + p->out.numbering.below * size;
}

/* A column's mark is 1 more than the last row that had it. */
static int64_t measure_row(const ar_sparse_product *p, int64_t row, int32_t *restrict marks) {
    const int32_t mark = (int32_t)row + 1;
    int64_t length = 0;
    for (int64_t entry = p->x.starts[row]; entry < p->x.starts[row + 1]; entry++) {
        const ar_row y = ar_ghosted_row(&p->y, p->x.columns[entry]);
        for (int32_t i = 0; i < y.length; i++) {
            length += marks[y.columns[i]] != mark;
            marks[y.columns[i]] = mark;
        }
    }
    return length;
}

static int64_t measure_product(ar_device *device, const ar_sparse_product *p) {
    const int threads = threads_of(device, p);
    char *all_marks = ar_allocate(device, AR_BACKEND, threads * width_of(p), sizeof(int32_t));
    int64_t longest = 0;
    if (!all_marks) return 0;
#pragma omp parallel num_threads(threads) reduction(max : longest)
    {
        int32_t *marks = own_part(p, all_marks, sizeof *marks);
#pragma omp for schedule(dynamic, ROWS_AT_ONCE)
        for (int64_t row = 0; row < p->x.rows; row++)
            longest = ar_max(longest, p->out.starts[row] = measure_row(p, row, marks));
    }
    ar_free(device, all_marks);
    return longest;
}

/* `found` has room for some columns more than the row has, which spares branches. */
static void fill_row(const ar_sparse_product *p, int64_t row, int32_t *restrict marks,
                     real *restrict sums, int32_t *restrict found) {
    const int32_t mark = (int32_t)row + 1;
    int32_t length = 0;
    for (int64_t entry = p->x.starts[row]; entry < p->x.starts[row + 1]; entry++) {
        const ar_row y = ar_ghosted_row(&p->y, p->x.columns[entry]);
        const real factor = ar_value_of(&p->x, entry);
        for (int32_t i = 0; i < y.length; i++) {
            const int32_t column = found[length] = y.columns[i];
            length += marks[column] != mark;
            marks[column] = mark;
            sums[column] = ar_fma(factor, y.values[i], sums[column]);
        }
    }
    const int32_t compared = p->sorted && length <= AR_LONGEST_SORTED ? length : 0;
    for (int32_t i = 0; i < COMPARED_AT_ONCE; i++)
        found[length + i] = INT32_MAX;
    for (int32_t i = 0; i < length; i++) {
        int32_t place = compared ? 0 : i;
        for (const int32_t *others = found; others < found + compared; others += COMPARED_AT_ONCE)
#pragma omp simd reduction(+ : place)
            for (int other = 0; other < COMPARED_AT_ONCE; other++)
                place += others[other] < found[i];
        p->out.columns[p->out.starts[row] + place] = found[i];
        ((real *)p->out.values)[p->out.starts[row] + place] = sums[found[i]];
        sums[found[i]] = 0;
    }
}

static void fill_product(ar_device *device, const ar_sparse_product *p, int64_t longest) {
    const ar_scope scope = ar_scope_begin(device);
    const int threads = threads_of(device, p);
    const int64_t room = longest + 64; /* so that threads share no cache line */
    char *all_marks = ar_allocate(device, AR_BACKEND, threads * width_of(p), sizeof(int32_t));
    char *all_sums = ar_allocate(device, AR_BACKEND, threads * width_of(p), sizeof(real));
    int32_t *found = ar_allocate(device, AR_BACKEND, threads * room, sizeof *found);
    if (ar_failed(device)) return;
#pragma omp parallel num_threads(threads)
    {
        int32_t *marks = own_part(p, all_marks, sizeof *marks);
        real *sums = own_part(p, all_sums, sizeof *sums);
#pragma omp for schedule(dynamic, ROWS_AT_ONCE)
        for (int64_t row = 0; row < p->x.rows; row++)
            fill_row(p, row, marks, sums, found + omp_get_thread_num() * room);
    }
    ar_scope_end(device, scope);
}

const ar_sparse_kernels AR_VARIANT(ar_sparse_kernels) = {
    AR_SPARSE_STEPS(AR_NAME_STEP) AR_SPARSE_COUNTS(AR_NAME_STEP) measure_product, fill_product};
