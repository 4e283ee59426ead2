/* The operator's tables and mask, from the faces, the coefficient and the fixed nodes. */
#include "poisson/run.h"

#include "mpi/collective.h"

#include <float.h>
#include <math.h>

static bool has_cells(const ar_poisson *p) {
    return p->options.centering == ANYRANK_CELLS;
}

/* Turns a flow through unit area of a face into the operator's units. */
static double unit_of(const ar_poisson *p, int axis) {
    return p->source_factor / p->spacing[axis];
}

/* What the operator's units take as a coefficient of 1 along this axis. */
static double unit_coefficient(const ar_poisson *p, int axis) {
    return p->materials.axis_coefficient[axis] > 0 ? p->materials.axis_coefficient[axis]
                                                   : p->materials.largest_coefficient;
}

/* `column` is the face's entry in the first row. Where the coefficient and the transfer are
 * constant, the table can say all that the half cell before the face does. */
static void apply_face(const ar_poisson *p, int number, double edge, double *column) {
    const anyrank_face *face = &p->faces[number];
    const int axis = number / 2;
    const int64_t n = p->tables[axis].length;
    const double unit = unit_of(p, axis), half_cell = 2 * edge / column[AR_CELL * n],
                 value = face->value - p->offset;
    const bool fixed = face->kind == ANYRANK_FACE_FIXED,
               robin = face->kind == ANYRANK_FACE_ROBIN && face->transfer > 0;
    double conductance = robin ? face->transfer * unit : 0;
    if (!has_cells(p) && fixed) column[AR_WIDTH * n] = 0;
    if (has_cells(p) && (fixed || robin) && p->materials.axis_coefficient[axis] > 0 &&
        !ar_present(&p->transfer_arrays[number])) {
        conductance = fixed ? half_cell : conductance * (half_cell / (conductance + half_cell));
    } else if (has_cells(p) && (fixed || robin)) {
        column[AR_HALF_CELL * n] = half_cell;
        column[AR_SLOPE * n] = fixed ? half_cell * value : 0;
    }
    column[AR_REACTION * n] = conductance;
    if (conductance > 0) column[AR_INFLOW * n] = conductance * value;
    if (face->kind == ANYRANK_FACE_NEUMANN)
        column[AR_SLOPE * n] = face->value * unit * unit_coefficient(p, axis);
    if (face->kind == ANYRANK_FACE_FLUX) column[AR_INFLOW * n] = face->value * unit;
}

ar_conditions ar_conditions_of(const ar_poisson *p) {
    ar_conditions given = {.fixed_values = p->materials.fixed_values};
    for (int face = 0; face < 6; face++) {
        const anyrank_face_kind kind = p->faces[face].kind;
        const double unit = unit_of(p, face / 2);
        given.values[face] = p->faces[face].value;
        given.dirichlet[face] = kind == ANYRANK_FACE_FIXED;
        given.arrays[face] =
            (ar_face_array){p->face_arrays[face].data, kind == ANYRANK_FACE_FLUX ? unit : 0,
                            kind == ANYRANK_FACE_NEUMANN ? unit * unit_coefficient(p, face / 2) : 0,
                            kind == ANYRANK_FACE_FIXED || kind == ANYRANK_FACE_ROBIN};
    }
    return given;
}

void ar_make_tables(ar_poisson *p) {
    ar_device *device = &p->ctx->device;
    const ar_subdomain *subdomain = &p->a.subdomain;
    double finest = INFINITY, volume = 1;
    for (int axis = 0; axis < p->axes; axis++) {
        finest = fmin(finest, p->options.spacing[axis]);
        volume *= p->options.spacing[axis];
    }
    p->source_factor = finest * finest / p->materials.largest_coefficient;
    p->conductance = volume / p->source_factor;
    p->a.coefficient_scale = 1 / p->materials.largest_coefficient;
    p->a.shift = p->source_factor * (ar_present(&p->materials.shift_rows) ? 1 : p->options.shift);
    p->cells = 1;
    for (int axis = 0; axis < 3; axis++) {
        p->tables[axis] = ar_new_table(device, subdomain->n[axis], !p->widths[axis]);
        double *table = p->tables[axis].rows;
        const int64_t n = p->tables[axis].length;
        if (!table) return;
        const bool walled = n > 1 && !subdomain->periodic[axis];
        const double ratio = finest / p->spacing[axis];
        const double edge =
            n > 1 ? ratio * ratio * (unit_coefficient(p, axis) / p->materials.largest_coefficient)
                  : 0;
        ar_tabulate_widths(p, axis);
        for (int64_t i = 0; i < n - walled; i++)
            table[AR_UPPER * n + i] = table[AR_LOWER * n + (i + 1 < n ? i + 1 : 0)] =
                edge / table[AR_GAP * n + i];
        for (int upper = 0; walled && upper < 2; upper++)
            apply_face(p, 2 * axis + upper, edge, table + upper * (n - 1));
        p->cells *= (double)(subdomain->n[axis] - (walled && !has_cells(p)));
        p->a.tables[axis] = ar_upload_table(device, p->tables[axis], subdomain->n[axis], p->type);
    }
}

ar_poisson ar_grounded(const ar_poisson *p) {
    ar_poisson copy = *p;
    copy.offset = 0;
    for (int face = 0; face < 6; face++)
        copy.faces[face].value = 0, copy.face_arrays[face] = (anyrank_array){0};
    ar_make_tables(&copy);
    return copy;
}

/* Axes that share an array share its field. */
static bool place_arrays(ar_poisson *p, int depth) {
    for (int axis = 0; axis < 3; axis++) {
        const anyrank_array *rows = ar_coefficient_rows(p, axis);
        int first = 0;
        while (ar_coefficient_rows(p, first) != rows)
            first++;
        if (first == axis && !ar_from_rows(p, rows, depth, &p->a.coefficients[axis])) return false;
        p->a.coefficients[axis] = p->a.coefficients[first];
    }
    ar_ghosted_array fixed, labels;
    if (!ar_from_rows(p, &p->materials.shift_rows, depth, &p->a.shifts) ||
        !ar_from_rows(p, &p->materials.fixed_rows, 0, &fixed) ||
        !ar_from_rows(p, &p->materials.electrode_rows, 0, &labels))
        return false;
    p->materials.fixed_values = fixed.own, p->materials.electrode_labels = labels.own;
    return true;
}

static bool make_mask(ar_poisson *p, int depth) {
    ar_device *device = &p->ctx->device;
    uint8_t *mask = ar_new_field(device, &p->a.subdomain, depth, 1);
    ar_exchange ghosts = ar_plan_ghosts(p, (ar_halo){depth, .corners = depth > 1}, 1);
    if (!ar_agree(&p->ctx->comm)) return false;
    p->steps->mark_node(device, &(ar_start){AR_OVER(p), .given = ar_conditions_of(p), .out = mask});
    ar_exchange_run(&p->ctx->comm, &ghosts, mask, mask);
    p->a.fixed = mask;
    return !p->materials.has_zeros || ar_find_regions(p, &ghosts);
}

static void widen(ar_extent *extent, double value) {
    *extent = (ar_extent){fmin(extent->least, value), fmax(extent->most, value)};
}

/* The values that tie u down: the fixed ones or, without any, those beyond the Robin faces. */
static ar_extent anchoring_values(const ar_poisson *p) {
    ar_extent fixed = p->materials.fixed_extent, ambient = {INFINITY, -INFINITY};
    for (const anyrank_face *face = p->faces; face < p->faces + 6; face++) {
        if (face->kind == ANYRANK_FACE_FIXED) widen(&fixed, face->value);
        if (face->kind == ANYRANK_FACE_ROBIN && face->transfer > 0) widen(&ambient, face->value);
    }
    if (p->materials.largest_shift > 0) widen(&fixed, 0);
    return fixed.least <= fixed.most ? fixed : ambient;
}

/* Jacobi's bits are fixed by its definition, so it gets none. Floating regions and the faces'
 * arrays have no place for one. */
static double choose_offset(const ar_poisson *p, ar_extent values) {
    const double nearest = values.least > 0 ? values.least : values.most < 0 ? values.most : 0;
    if (!(values.least <= values.most) || p->materials.has_zeros || ar_has_face_arrays(p) ||
        p->options.method == ANYRANK_POISSON_JACOBI || values.most - values.least >= fabs(nearest))
        return 0;
    return p->type == ANYRANK_F32 ? (float)nearest : nearest;
}

bool ar_poisson_build_operator(ar_poisson *p) {
    const ar_extent values = anchoring_values(p);
    p->connectivity.singular = !(values.least <= values.most) && !p->materials.has_zeros;
    p->offset = choose_offset(p, values);
    p->a = (ar_operator){p->a.subdomain, ar_form_of(p), .stretched = ar_is_stretched(p),
                         .weighs_cells = ar_is_stretched(p) && has_cells(p)};
    for (int face = 0; face < 6; face++)
        p->a.transfers[face] = p->transfer_arrays[face].data;
    if (ar_check_units(p)) ar_make_tables(p);
    p->connectivity.live_cells = p->cells;
    p->steps = AR_KERNELS(node, &p->ctx->device, p->type);
    p->tallies = ar_allocate(&p->ctx->device, AR_BACKEND, 1, sizeof *p->tallies);
    p->found = ar_allocate(&p->ctx->device, AR_PINNED, 1, sizeof *p->found);
    if (!ar_agree(&p->ctx->comm)) return false;
    if (!ar_is_nodal(p)) return true;
    const int sweeps = p->options.method == ANYRANK_POISSON_JACOBI ? ar_jacobi_depth(p, false) : 1;
    const int depth = (int)ar_max(sweeps, p->options.gradient ? 2 : 1);
    return place_arrays(p, depth) && make_mask(p, depth);
}
