#include "bench_checks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool on_all_ranks(const cli_job *job, bool holds) {
    int all = holds;
    combine(job, &all, 1, MPI_INT, MPI_MIN);
    return all;
}

static const char *option_value(const cli_job *job, const char *option) {
    for (int i = 1; i + 1 < job->argc; i++)
        if (strcmp(job->argv[i], option) == 0) return job->argv[i + 1];
    return NULL;
}

/* A rank's rows on the host, as doubles, with room for one more row on each side. */
typedef struct {
    double *block, *own;
    int64_t width, rows;
} host_rows;

static bool fetch(const cli_job *job, const anyrank_array *array, host_rows *out) {
    *out = (host_rows){.width = 1, .rows = array->rows};
    for (int axis = 1; axis < array->axes; axis++)
        out->width *= array->shape[axis];
    const int64_t count = out->rows * out->width;
    out->block = calloc(count + 2 * out->width, sizeof(double));
    out->own = out->block ? out->block + out->width : NULL;
    if (!on_all_ranks(job, out->own) || !out->own || anyrank_copy_rows(job->ctx, array, out->own))
        return false;
    for (int64_t i = count - 1; array->type == ANYRANK_F32 && i >= 0; i--) {
        float narrow;
        memcpy(&narrow, (char *)out->own + i * sizeof narrow, sizeof narrow);
        out->own[i] = narrow;
    }
    return true;
}

/* An absent source gives an absent array. */
static bool generate(const cli_job *job, const char *source, anyrank_array *array) {
    *array = (anyrank_array){0};
    return !source ||
           anyrank_read(job->ctx, source, &job->settings.read, array, NULL) == ANYRANK_OK;
}

/* Ranks without rows come last. */
static void fetch_neighbours(const cli_job *job, const anyrank_array *array, host_rows *u) {
    if (is_alone(job)) return;
    const int below = array->rows && job->rank ? job->rank - 1 : MPI_PROC_NULL;
    const int above =
        array->first_row + array->rows < array->shape[0] ? job->rank + 1 : MPI_PROC_NULL;
    const int count = (int)u->width;
    double *end = u->own + u->rows * u->width;
    MPI_Sendrecv(u->own, count, MPI_DOUBLE, below, 0, end, count, MPI_DOUBLE, above, 0, job->comm,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(end - count, count, MPI_DOUBLE, above, 0, u->block, count, MPI_DOUBLE, below, 0,
                 job->comm, MPI_STATUS_IGNORE);
}

/* On a square or cube whose faces are 0, gives the 2-norms of h^2 f + (the neighbours' sum) less
 * 2 axes x `centre`, and of h^2 f, over the inner nodes. With u for `centre` that is the residual;
 * with the next Jacobi iterate, it is 0. A face that is not 0 counts against it. */
static bool measure_stencil(const cli_job *job, const anyrank_array *u_array,
                            const anyrank_array *f_array, const anyrank_array *centre_array,
                            double norms[2]) {
    host_rows u = {0}, f = {0}, other = {0};
    const bool fetched = fetch(job, u_array, &u) && (!f_array->type || fetch(job, f_array, &f)) &&
                         (centre_array == u_array || fetch(job, centre_array, &other));
    const int64_t n = u_array->shape[0], strides[] = {1, n, n * n};
    const int axes = u_array->axes;
    norms[0] = norms[1] = 0;
    if (fetched) fetch_neighbours(job, u_array, &u);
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
    combine(job, norms, 2, MPI_DOUBLE, MPI_SUM);
    norms[0] = sqrt(norms[0]), norms[1] = sqrt(norms[1]);
    free(u.block), free(f.block), free(other.block);
    return fetched;
}

bool check_residual(const cli_job *job) {
    const anyrank_array *u = job->datasets[0].array;
    anyrank_array f;
    double norms[2];
    return generate(job, option_value(job, "--rhs"), &f) && measure_stencil(job, u, &f, u, norms) &&
           norms[0] <= 1.1e-8 * norms[1];
}

static bool amplitudes_are_within(const cli_job *job, double least, double most) {
    bool right = false;
    for (const anyrank_dataset *d = job->datasets; d < job->datasets + job->dataset_count; d++) {
        if (strcmp(d->name, "amplitudes") != 0) continue;
        const double *amplitudes = d->array->data;
        right = d->array->shape[0] > 0;
        for (int64_t i = 0; i < d->array->rows * (d->array->axes > 1 ? d->array->shape[1] : 1); i++)
            right &= amplitudes[i] > least && amplitudes[i] < most;
    }
    return on_all_ranks(job, right);
}

/* Every peak must be one of the generator's cosines, whose amplitude is 1. */
bool check_cosines(const cli_job *job) {
    return amplitudes_are_within(job, 0.97, 1.03);
}

/* Without a window, the nearest bin has at least 2 / pi of that, give or take what others leak. */
bool check_frame_bins(const cli_job *job) {
    return amplitudes_are_within(job, 0.6, 1.1);
}

/* What enters at the left must leave at the right. */
bool check_fluxes(const cli_job *job) {
    const json_t *flux = json_object_get(json_object_get(job->report, "result"), "flux");
    return fabs(number_at(flux, "left") + number_at(flux, "right")) <
           1e-3 * number_at(flux, "left");
}

/* The row's reference shows that its sweeps are single ones in turn; this, that one is right. */
bool check_next_sweep(const cli_job *job) {
    const anyrank_array *u = job->datasets[0].array;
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
    return generate(job, option_value(job, "--rhs"), &f) &&
           anyrank_poisson(job->ctx, &options, &next) == ANYRANK_OK &&
           measure_stencil(job, u, &f, &next.u, norms) &&
           norms[0] <= rounding * pow((double)u->shape[0], u->axes / 2.0);
}

/* The matrix is that of a line or a cube, and the solution all ones. So the error starts at 1, and
 * each sweep gives it the mean of its neighbours, with 0 beyond the ends. Every rank does it all.
 */
bool check_matrix_sweeps(const cli_job *job) {
    const anyrank_array *x_array = job->datasets[0].array;
    const bool cube = strstr(job->arguments.operands[0], "laplace");
    const int64_t n = cube ? llround(cbrt((double)x_array->shape[0])) : x_array->shape[0];
    const int64_t row = n + 2, plane = row * row, lines = cube ? n * n : 1;
    const int64_t padded = cube ? plane * row : row;
    double *both = calloc(2 * padded, sizeof *both), largest = 0;
    host_rows x = {0};
    const bool ready = on_all_ranks(job, both) && both && fetch(job, x_array, &x);
    for (int64_t sweep = 0; ready && sweep <= job->outcome.iterations; sweep++) {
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
            for (int64_t i = 0; sweep == job->outcome.iterations && i < n; i++) {
                const int64_t own = line * n + i - x_array->first_row;
                const double error = own >= 0 && own < x.rows ? fabs(1 - next[i] - x.own[own]) : 0;
                if (!(error <= largest) && !isnan(largest)) largest = error;
            }
        }
    }
    free(both), free(x.block);
    return on_all_ranks(job, ready && largest <= (x_array->type == ANYRANK_F32 ? 1e-3 : 1e-12));
}

/* The matrix is that of a square or a cube. Each rank takes all of x. */
bool check_matrix_residual(const cli_job *job) {
    const anyrank_array *x_array = job->datasets[0].array;
    const int64_t order = x_array->shape[0],
                  n = strtol(strchr(job->arguments.operands[0], '=') + 1, NULL, 10);
    double *x = calloc(order, sizeof *x), norms[2] = {0, 0};
    anyrank_array b_array;
    host_rows b = {0};
    const bool ready =
        on_all_ranks(job, x) && x && generate(job, option_value(job, "--rhs"), &b_array) &&
        fetch(job, &b_array, &b) && !anyrank_copy_rows(job->ctx, x_array, x + x_array->first_row);
    if (ready) combine(job, x, (int)order, MPI_DOUBLE, MPI_SUM);
    for (int64_t own = 0; ready && own < b.rows; own++) {
        const int64_t i = b_array.first_row + own;
        double r = b.own[own];
        for (int64_t stride = 1; stride < order; stride *= n)
            r += ((i / stride % n > 0 ? x[i - stride] : 0) - x[i]) +
                 ((i / stride % n < n - 1 ? x[i + stride] : 0) - x[i]);
        norms[0] += r * r, norms[1] += b.own[own] * b.own[own];
    }
    combine(job, norms, 2, MPI_DOUBLE, MPI_SUM);
    free(x), free(b.block);
    return ready && sqrt(norms[0]) <= 1.1e-8 * sqrt(norms[1]);
}

bool check_norms(const cli_job *job) {
    anyrank_array array;
    host_rows a = {0};
    const bool fetched =
        generate(job, job->arguments.operands[0], &array) && fetch(job, &array, &a);
    double *columns = fetched ? calloc(a.width, sizeof *columns) : NULL;
    bool right = on_all_ranks(job, columns) && columns;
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
    if (right) combine(job, columns, (int)a.width, MPI_DOUBLE, MPI_SUM);
    for (int64_t column = 0; right && column < a.width; column++)
        norms[ONE] = fmax(norms[ONE], columns[column]);
    combine(job, norms, FRO, MPI_DOUBLE, MPI_MAX);
    combine(job, &norms[FRO], 1, MPI_DOUBLE, MPI_SUM);
    norms[FRO] = sqrt(norms[FRO]);
    const json_t *result = json_object_get(job->report, "result");
    for (int i = 0; i < COUNT(names); i++)
        right &= fabs(number_at(result, names[i]) - norms[i]) <= 1e-10 * norms[i];
    free(columns), free(a.block);
    return right;
}
