#include "bench_checks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool on_all_ranks(const cli_run *run, bool holds) {
    double failures = !holds;
    anyrank_reduce(run->comm, &failures, 1, false);
    return failures == 0;
}

/* A rank's rows on the host, as doubles, with room for one more row on each side. */
typedef struct {
    double *block, *own;
    int64_t width, rows;
} host_rows;

static bool fetch(const cli_run *run, const anyrank_array *array, host_rows *out) {
    *out = (host_rows){.width = 1, .rows = array->rows};
    for (int axis = 1; axis < array->axes; axis++)
        out->width *= array->shape[axis];
    const int64_t count = out->rows * out->width;
    out->block = calloc(count + 2 * out->width, sizeof(double));
    out->own = out->block ? out->block + out->width : NULL;
    if (!on_all_ranks(run, out->own) || !out->own || anyrank_copy_rows(run->ctx, array, out->own))
        return false;
    for (int64_t i = count - 1; array->type == ANYRANK_F32 && i >= 0; i--) {
        float narrow;
        memcpy(&narrow, (char *)out->own + i * sizeof narrow, sizeof narrow);
        out->own[i] = narrow;
    }
    return true;
}

/* An absent source gives an absent array. */
static bool generate(const cli_run *run, const char *source, anyrank_array *array) {
    *array = (anyrank_array){0};
    anyrank_read_options options = ANYRANK_READ_OPTIONS;
    options.precision = run->report->problem.type;
    return !source || anyrank_read(run->ctx, source, &options, array, NULL) == ANYRANK_OK;
}

/* Ranks without rows come last. */
static void fetch_neighbours(const cli_run *run, const anyrank_array *array, host_rows *u) {
    const int below = array->rows && run->rank ? run->rank - 1 : -1;
    const int above = array->first_row + array->rows < array->shape[0] ? run->rank + 1 : -1;
    const int bytes = (int)(u->width * sizeof(double));
    double *end = u->own + u->rows * u->width;
    anyrank_pass(run->comm, u->own, below, end, above, bytes);
    anyrank_pass(run->comm, end - u->width, above, u->block, below, bytes);
}

/* On a square or cube whose faces are 0, gives the 2-norms of h^2 f + (the neighbours' sum) less
 * 2 axes x `centre`, and of h^2 f, over the inner nodes. With u for `centre` that is the residual;
 * with the next Jacobi iterate, it is 0. A face that is not 0 counts against it. */
static bool measure_stencil(const cli_run *run, const anyrank_array *u_array,
                            const anyrank_array *f_array, const anyrank_array *centre_array,
                            double norms[2]) {
    host_rows u = {0}, f = {0}, other = {0};
    const bool fetched = fetch(run, u_array, &u) && (!f_array->type || fetch(run, f_array, &f)) &&
                         (centre_array == u_array || fetch(run, centre_array, &other));
    const int64_t n = u_array->shape[0], strides[] = {1, n, n * n};
    const int axes = u_array->axes;
    norms[0] = norms[1] = 0;
    if (fetched) fetch_neighbours(run, u_array, &u);
    for (int64_t start = 0; fetched && start < u.rows * u.width; start += n) {
        const int64_t line = (u_array->first_row * u.width + start) / n;
        const bool on_face = line % n == 0 || line % n == n - 1 ||
                             (axes == 3 && (line / n == 0 || line / n == n - 1));
        for (int64_t i = start; i < start + n; i++) {
            const double centre = other.own ? other.own[i] : u.own[i];
            const bool inner = !on_face && i > start && i < start + n - 1;
            const double source = inner && f.own ? f.own[i] / (double)((n - 1) * (n - 1)) : 0;
            double defect = inner ? source : centre;
            for (int axis = 0; inner && axis < axes && axis < COUNT(strides); axis++)
                defect += (u.own[i - strides[axis]] - centre) + (u.own[i + strides[axis]] - centre);
            norms[0] += defect * defect, norms[1] += source * source;
        }
    }
    anyrank_reduce(run->comm, norms, 2, false);
    norms[0] = sqrt(norms[0]), norms[1] = sqrt(norms[1]);
    free(u.block), free(f.block), free(other.block);
    return fetched;
}

bool check_residual(const cli_run *run) {
    const anyrank_array *u = &((const anyrank_poisson_result *)run->report->result)->u;
    anyrank_array f;
    double norms[2];
    return generate(run, option_value(run, "rhs"), &f) && measure_stencil(run, u, &f, u, norms) &&
           norms[0] <= 1.1e-8 * norms[1];
}

static bool amplitudes_are_within(const cli_run *run, double least, double most) {
    const anyrank_array *array = &((const anyrank_sfft_result *)run->report->result)->amplitudes;
    const double *amplitudes = array->data;
    bool right = array->shape[0] > 0;
    for (int64_t i = 0; i < array->rows * (array->axes > 1 ? array->shape[1] : 1); i++)
        right &= amplitudes[i] > least && amplitudes[i] < most;
    return on_all_ranks(run, right);
}

/* Every peak must be one of the generator's cosines, whose amplitude is 1. */
bool check_cosines(const cli_run *run) {
    return amplitudes_are_within(run, 0.97, 1.03);
}

/* Without a window, the nearest bin has at least 2 / pi of that, give or take what others leak. */
bool check_frame_bins(const cli_run *run) {
    return amplitudes_are_within(run, 0.6, 1.1);
}

/* What enters at the left must leave at the right. */
bool check_fluxes(const cli_run *run) {
    const json_t *flux = json_object_get(json_object_get(run->json, "result"), "flux");
    return fabs(number_at(flux, "left") + number_at(flux, "right")) <
           1e-3 * number_at(flux, "left");
}

/* The row's reference shows that its sweeps are single ones in turn; this, that one is right. */
bool check_next_sweep(const cli_run *run) {
    const anyrank_array *u = &((const anyrank_poisson_result *)run->report->result)->u;
    anyrank_array f;
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result next = ANYRANK_POISSON_RESULT;
    options.method = ANYRANK_POISSON_JACOBI;
    options.precision = u->type;
    options.initial = u;
    options.sources = &f;
    options.iterations = 1;
    double norms[2];
    const double rounding = u->type == ANYRANK_F32 ? 1e-6 : 2e-15;
    return generate(run, option_value(run, "rhs"), &f) &&
           anyrank_poisson(run->ctx, &options, &next) == ANYRANK_OK &&
           measure_stencil(run, u, &f, &next.u, norms) &&
           norms[0] <= rounding * pow((double)u->shape[0], u->axes / 2.0);
}

/* The matrix is that of a line or a cube, and the solution all ones. So the error starts at 1, and
 * each sweep gives it the mean of its neighbours, with 0 beyond the ends. Every rank does it all.
 */
bool check_matrix_sweeps(const cli_run *run) {
    const anyrank_array *x_array = &((const anyrank_solve_result *)run->report->result)->x;
    const bool cube = strstr(run->operand, "laplace");
    const int64_t n = cube ? llround(cbrt((double)x_array->shape[0])) : x_array->shape[0];
    const int64_t row = n + 2, plane = row * row, lines = cube ? n * n : 1;
    const int64_t padded = cube ? plane * row : row;
    double *both = calloc(2 * padded, sizeof *both), largest = 0;
    host_rows x = {0};
    const bool ready = on_all_ranks(run, both) && both && fetch(run, x_array, &x);
    for (int64_t sweep = 0; ready && sweep <= run->report->outcome.iterations; sweep++) {
        for (int64_t line = 0; line < lines; line++) {
            const int64_t start = 1 + (cube ? (line / n + 1) * plane + (line % n + 1) * row : 0);
            const double *e = both + (sweep + 1) % 2 * padded + start;
            double *next = both + sweep % 2 * padded + start;
            for (int64_t i = 0; i < n; i++)
                next[i] = sweep == 0 ? 1
                          : cube ? (e[i - 1] + e[i + 1] + e[i - row] + e[i + row] + e[i - plane] +
                                    e[i + plane]) /
                                       6
                                 : (e[i - 1] + e[i + 1]) / 2;
            for (int64_t i = 0; sweep == run->report->outcome.iterations && i < n; i++) {
                const int64_t own = line * n + i - x_array->first_row;
                const double error = own >= 0 && own < x.rows ? fabs(1 - next[i] - x.own[own]) : 0;
                if (!(error <= largest) && !isnan(largest)) largest = error;
            }
        }
    }
    free(both), free(x.block);
    return on_all_ranks(run, ready && largest <= (x_array->type == ANYRANK_F32 ? 1e-3 : 1e-12));
}

/* The matrix is that of a square or a cube. Each rank takes all of x. */
bool check_matrix_residual(const cli_run *run) {
    const anyrank_array *x_array = &((const anyrank_solve_result *)run->report->result)->x;
    const int64_t order = x_array->shape[0], n = strtol(strchr(run->operand, '=') + 1, NULL, 10);
    double *x = calloc(order, sizeof *x), norms[2] = {0, 0};
    anyrank_array b_array;
    host_rows b = {0};
    const bool ready =
        on_all_ranks(run, x) && x && generate(run, option_value(run, "rhs"), &b_array) &&
        fetch(run, &b_array, &b) && !anyrank_copy_rows(run->ctx, x_array, x + x_array->first_row);
    if (ready) anyrank_reduce(run->comm, x, (int)order, false);
    for (int64_t own = 0; ready && own < b.rows; own++) {
        const int64_t i = b_array.first_row + own;
        double r = b.own[own];
        for (int64_t stride = 1; stride < order; stride *= n)
            r += ((i / stride % n > 0 ? x[i - stride] : 0) - x[i]) +
                 ((i / stride % n < n - 1 ? x[i + stride] : 0) - x[i]);
        norms[0] += r * r, norms[1] += b.own[own] * b.own[own];
    }
    anyrank_reduce(run->comm, norms, 2, false);
    free(x), free(b.block);
    return ready && sqrt(norms[0]) <= 1.1e-8 * sqrt(norms[1]);
}

bool check_norms(const cli_run *run) {
    anyrank_array array;
    host_rows a = {0};
    const bool fetched = generate(run, run->operand, &array) && fetch(run, &array, &a);
    double *columns = fetched ? calloc(a.width, sizeof *columns) : NULL;
    bool right = on_all_ranks(run, columns) && columns;
    enum { INF, MAX, ONE, FRO };
    static const char *const names[] = {[INF] = "inf", [MAX] = "max", [ONE] = "one", [FRO] = "fro"};
    double norms[4] = {0};
    for (int64_t row = 0; right && row < a.rows; row++) {
        double sum = 0, squares = 0;
        for (int64_t column = 0; column < a.width; column++) {
            const double size = fabs(a.own[row * a.width + column]);
            sum += size, columns[column] += size, squares += size * size;
            if (size > norms[MAX]) norms[MAX] = size;
        }
        norms[INF] = fmax(norms[INF], sum), norms[FRO] += squares;
    }
    if (right) anyrank_reduce(run->comm, columns, (int)a.width, false);
    for (int64_t column = 0; right && column < a.width; column++)
        norms[ONE] = fmax(norms[ONE], columns[column]);
    anyrank_reduce(run->comm, norms, FRO, true);
    anyrank_reduce(run->comm, &norms[FRO], 1, false);
    norms[FRO] = sqrt(norms[FRO]);
    const json_t *result = json_object_get(run->json, "result");
    for (int i = 0; i < COUNT(names); i++)
        right &= fabs(number_at(result, names[i]) - norms[i]) <= 1e-10 * norms[i];
    free(columns), free(a.block);
    return right;
}
