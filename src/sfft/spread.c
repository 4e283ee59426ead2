/* The four-step transform. The signal is a matrix, stored by rows. Its columns are transformed,
 * then turned by roots of unity, and then its rows are transformed; the result lies by columns. A
 * rank holds whole columns or whole rows in turn, with an all-to-all between.
 *
 * A length that does not factor becomes a convolution of a length that does (Bluestein). */
#include "sfft/spread.h"

#include "mpi/blocks.h"
#include "mpi/collective.h"
#include "sfft/spectrum_kernels.h"

#include <math.h>

static int64_t padded_length(int64_t length) {
    if (!ar_has_large_factor(length)) return length;
    /* A small multiple of a power of two wastes at most a quarter. */
    int64_t unit = 1;
    while (8 * unit < 2 * length)
        unit *= 2;
    return ar_ceil_div(2 * length - 1, unit) * unit;
}

static void choose_sides(int64_t length, int64_t sides[2]) {
    const int64_t padded = padded_length(length);
    for (sides[0] = (int64_t)sqrt((double)padded); padded % sides[0];)
        sides[0]--;
    sides[1] = padded / sides[0];
}

static int64_t largest_share(const int64_t sides[2], int ranks) {
    return ar_max(ar_ceil_div(sides[0], ranks) * sides[1], ar_ceil_div(sides[1], ranks) * sides[0]);
}

/* Two arrays, the chirp's, and either an exchange's buffer or the local transform's work. */
double ar_spread_bytes(anyrank_type type, int64_t length, int ranks) {
    int64_t sides[2];
    choose_sides(length, sides);
    return (3.0 + ar_has_large_factor(length)) * (double)largest_share(sides, ranks) *
           (double)ar_type_bytes(type);
}

static void *new_share(const ar_spread_transform *t) {
    return ar_allocate(t->comm->device, AR_BACKEND, largest_share(t->sides, t->comm->ranks),
                       ar_type_bytes(t->type));
}

void ar_plan_spread_transform(ar_spread_transform *t, ar_comm *comm, anyrank_type type,
                              int64_t length) {
    *t = (ar_spread_transform){comm, type, .length = length};
    choose_sides(length, t->sides);
    const int64_t each = comm->ranks + 1;
    int64_t *lists = ar_allocate(comm->device, AR_HOST, 4 * each, sizeof *lists);
    if (!lists) return;
    t->cuts[0] = lists, t->cuts[1] = lists + each;
    t->sample_starts = lists + 2 * each, t->bin_starts = lists + 3 * each;
    /* Each transform exchanges the sides, and a convolution makes two in a row. */
    const int last = ar_has_large_factor(length) ? 0 : 1;
    for (int r = 0; r < each; r++) {
        for (int side = 0; side < 2; side++)
            t->cuts[side][r] =
                r < comm->ranks ? ar_share(t->sides[side], r, comm->ranks).begin : t->sides[side];
        t->sample_starts[r] = ar_min(t->cuts[0][r] * t->sides[1], length);
        t->bin_starts[r] = ar_min(t->cuts[last][r] * t->sides[!last], length);
    }
    t->data = new_share(t);
}

/* From `data` to `spare`, between whole rows and whole columns. */
static bool redistribute(const ar_spread_transform *t, int rows, bool to_columns) {
    ar_comm *comm = t->comm;
    const int64_t all_rows[] = {0, t->sides[rows]}, all_columns[] = {0, t->sides[!rows]},
                  one[] = {0, 1};
    const ar_blocks splits[] = {{{1, comm->ranks, 1}, {all_columns, t->cuts[rows], one}, {0}},
                                {{comm->ranks, 1, 1}, {t->cuts[!rows], all_rows, one}, {0}}};
    const ar_blocks *from = &splits[!to_columns], *to = &splits[to_columns];
    const ar_scope scope = ar_scope_begin(comm->device);
    ar_exchange exchange =
        ar_plan_move(comm, from, ar_storage_of(ar_block_of(from, comm->rank)), to,
                     ar_storage_of(ar_block_of(to, comm->rank)), ar_type_bytes(t->type));
    if (!ar_agree(comm)) return false;
    ar_exchange_run(comm, &exchange, t->data, t->spare);
    ar_scope_end(comm->device, scope);
    return true;
}

/* Takes `data` as a share of the rows, of which there are sides[rows], and leaves the transform
 * there as a share of the rows of the transposed matrix. */
static bool four_steps(const ar_spread_transform *t, int rows) {
    ar_device *device = t->comm->device;
    const ar_spectrum_kernels *kernels = AR_KERNELS(spectrum, device, t->type);
    const int64_t *row_cuts = t->cuts[rows] + t->comm->rank,
                  *column_cuts = t->cuts[!rows] + t->comm->rank;
    const int64_t height = t->sides[rows], width = t->sides[!rows],
                  columns = column_cuts[1] - column_cuts[0];
    ar_matrix_part part = {t->data, NULL, height, columns, column_cuts[0], height * width};
    if (!redistribute(t, rows, true)) return false;
    kernels->transform(device, &(ar_transforms){height, columns, columns, 1, true}, t->spare,
                       t->data);
    kernels->twiddle(device, &part, height * columns);
    if (!redistribute(t, rows, false)) return false;
    kernels->transform(device, &(ar_transforms){width, row_cuts[1] - row_cuts[0], 1, width, true},
                       t->spare, t->data);
    if (!redistribute(t, rows, true)) return false;
    part.data = t->spare, part.out = t->data;
    kernels->transpose(device, &part, height * columns);
    return true;
}

static void convolution_stage(const ar_spread_transform *t, ar_chirp_stage stage, int rows,
                              const void *chirp) {
    const int64_t *cuts = t->cuts[rows] + t->comm->rank, width = t->sides[!rows];
    const ar_convolution task = {stage,           t->data,   chirp,
                                 cuts[0] * width, t->length, t->sides[0] * t->sides[1]};
    AR_KERNELS(spectrum, t->comm->device, t->type)
        ->convolve(t->comm->device, &task, (cuts[1] - cuts[0]) * width);
}

static bool convolve(const ar_spread_transform *t) {
    ar_spread_transform chirp = *t;
    chirp.data = new_share(t);
    convolution_stage(&chirp, AR_MAKE_CHIRP, 0, NULL);
    convolution_stage(t, AR_APPLY_CHIRP, 0, NULL);
    if (!four_steps(&chirp, 0) || !four_steps(t, 0)) return false;
    convolution_stage(t, AR_CONVOLVE, 1, chirp.data);
    ar_free(t->comm->device, chirp.data);
    if (!four_steps(t, 1)) return false;
    convolution_stage(t, AR_REMOVE_CHIRP, 0, NULL);
    return true;
}

bool ar_transform_spread(ar_spread_transform *t) {
    t->spare = new_share(t);
    if (!ar_agree(t->comm) || !(ar_has_large_factor(t->length) ? convolve(t) : four_steps(t, 0)))
        return false;
    ar_free(t->comm->device, t->spare);
    return ar_agree(t->comm);
}
