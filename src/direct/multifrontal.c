/* Large sparse factors by MUMPS. A process of its own predicts their cost, so that the choice to
 * factor does not depend on the ranks. It also makes them, unless all ranks do. */
#include "direct/factors.h"

#include "direct/server.h"
#include "direct/team.h"

#include <float.h>
#include <math.h>

/* Fewer operations take less time than a second analysis. */
static const double FEWEST_FLOPS_FOR_TEAM = 0x1p34;
/* Refinement mends what assembly has rounded differently in the two triangles. */
static const double SYMMETRY_SLACK = 64 * DBL_EPSILON;

static void conjugate(const ar_factors *f, double *vector) {
    for (int64_t i = 1; f->is_complex && i < f->order; i += 2)
        vector[i] = -vector[i];
}

static bool has_succeeded(const ar_factors *f, ar_front_reply reply) {
    if (reply.status < 0)
        ar_fail(f->device, "MUMPS has failed with its error %d", (int)reply.status);
    return reply.status == AR_FRONTS_READY;
}

static void solve_by_server(const ar_factors *f, double *vector, bool transposed) {
    if (transposed) conjugate(f, vector);
    ar_solve_by_server(f->library, vector, f->order, transposed);
    if (transposed) conjugate(f, vector);
}

static void solve_as_team(const ar_factors *f, double *vector, bool transposed) {
    if (transposed) conjugate(f, vector);
    if (!has_succeeded(f, ar_solve_as_team(f->comm, *(ar_joint **)f->library, vector, transposed)))
        ar_fail(f->device, "out of host memory");
    if (transposed) conjugate(f, vector);
}

static double scaled_value_at(const ar_factors *f, int64_t row, int64_t column) {
    int64_t low = f->host.starts[row];
    for (int64_t high = f->host.starts[row + 1]; low < high;) {
        const int64_t middle = (low + high) / 2, found = ar_host_column(f, row, middle);
        if (found == column) return ar_scaled_value(f, row, middle);
        found < column ? (low = middle + 1) : (high = middle);
    }
    return 0;
}

/* A complex matrix is read from its even rows, and its scales go by pairs. */
static void set_scales(ar_factors *f, bool symmetric) {
    for (int64_t i = 0; i < f->order; i++) {
        const int64_t first = i - (f->is_complex && i % 2);
        f->left[i] = symmetric ? ldexp(1, ilogb(f->weights[first]) / 2) : f->weights[first];
        f->right[i] = symmetric ? f->left[i] : f->column_scales[first];
    }
}

static bool is_symmetric(const ar_factors *f) {
    const int64_t width = 1 + f->is_complex;
    for (int64_t row = 0; row < f->order; row += width)
        for (int64_t entry = f->host.starts[row]; entry < f->host.starts[row + 1]; entry++) {
            const int64_t column = ar_host_column(f, row, entry), part = column & (width - 1);
            const double value = ar_scaled_value(f, row, entry);
            if (value != 0 &&
                !(fabs(value - scaled_value_at(f, column - part, row + part)) <= SYMMETRY_SLACK))
                return false;
        }
    return true;
}

/* MUMPS adds up entries with equal indices, so the parts of a complex number may come apart. */
static ar_front_entries list_entries(const ar_factors *f, ar_front_request *request) {
    const int shift = f->is_complex;
    int32_t *rows = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *rows),
            *columns = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *columns);
    double *values = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *values);
    if (!rows || !columns || !values) return (ar_front_entries){0};
    int64_t count = 0;
    for (int64_t row = 0; row < f->order; row += 1 + shift)
        for (int64_t entry = f->host.starts[row]; entry < f->host.starts[row + 1]; entry++) {
            const int64_t column = ar_host_column(f, row, entry), imaginary = column & shift;
            const double value = ar_scaled_value(f, row, entry);
            if (value == 0 || (request->symmetric && column - imaginary > row)) continue;
            rows[count] = (int32_t)(row >> shift) + 1,
            columns[count] = (int32_t)(column >> shift) + 1;
            if (shift) values[2 * count + !imaginary] = 0;
            values[(count++ << shift) + imaginary] = imaginary ? -value : value;
        }
    request->count = count;
    return (ar_front_entries){rows, columns, values};
}

static bool is_ready(const ar_factors *f, ar_front_reply reply, ar_direct_facts *known) {
    if (reply.status == AR_FRONTS_SINGULAR) known->state = AR_ZERO_PIVOT;
    if (reply.status == AR_FRONTS_TOO_LARGE)
        known->state = AR_TOO_LARGE, known->bytes = reply.bytes;
    return has_succeeded(f, reply);
}

static void release(void *block) {
    (*(ar_joint **)block)->released = true;
}

/* False if there is no team after all. */
static bool factor_as_team(ar_factors *f, const ar_front_request *request, ar_front_entries entries,
                           ar_direct_facts *known) {
    ar_front_reply reply;
    ar_joint **joint = f->library = ar_allocate(f->device, AR_HOST, 1, sizeof(ar_joint *));
    if (!joint || !(*joint = ar_factor_as_team(f->comm, request, entries, &reply))) return false;
    ar_on_release(f->device, joint, release);
    if (is_ready(f, reply, known))
        known->state = AR_FACTORED, known->bytes = reply.bytes, f->solve = solve_as_team;
    return true;
}

/* False if it leaves the work to the team. */
static bool factor_by_server(ar_factors *f, ar_factoring how, ar_front_request request,
                             ar_front_entries entries, double most_flops, ar_direct_facts *known) {
    ar_front_reply reply;
    request.most_flops = fmin(how.most_flops, most_flops);
    if (!(f->library = ar_start_server(f->device)) ||
        !ar_analyse_by_server(f->library, request, entries, &reply) || !is_ready(f, reply, known))
        return true;
    const bool affordable = ar_can_afford(how, reply.flops, reply.bytes, known);
    if (reply.flops > most_flops && reply.flops <= how.most_flops) {
        ar_free(f->device, f->library);
        return false;
    }
    if (affordable && ar_factor_by_server(f->library, &reply) && is_ready(f, reply, known))
        known->state = AR_FACTORED, f->solve = solve_by_server;
    return true;
}

void ar_factor_by_fronts(ar_factors *f, ar_factoring how, ar_direct_facts *known) {
    set_scales(f, true);
    ar_front_request request = {f->order >> f->is_complex, .is_complex = f->is_complex,
                                !how.cautious && is_symmetric(f), how.cautious, how.most_flops};
    set_scales(f, request.symmetric);
    const ar_front_entries entries = list_entries(f, &request);
    const double most_alone = ar_may_have_team(f->comm) ? FEWEST_FLOPS_FOR_TEAM : INFINITY;
    if (!factor_by_server(f, how, request, entries, most_alone, known) &&
        !factor_as_team(f, &request, entries, known))
        factor_by_server(f, how, request, entries, INFINITY, known);
    ar_free(f->device, entries.rows), ar_free(f->device, entries.columns);
    ar_free(f->device, entries.values);
}
