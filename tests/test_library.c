/* What only a caller of the library can do: bring its own rows, in its own split. Needs 3 ranks. */
#include <anyrank.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { ROWS = 41, COLUMNS = 7 };

/* The first has an empty rank in the middle. */
static const int64_t SPLITS[][4] = {{0, 38, 38, ROWS}, {0, 1, 2, ROWS}, {0, 0, 0, ROWS}};
static double table[ROWS][COLUMNS];
static anyrank_context *context;
static int rank;

static anyrank_array rows_of(const int64_t *split) {
    return (anyrank_array){.type = ANYRANK_F64,
                           .axes = 2,
                           .shape = {ROWS, COLUMNS},
                           .first_row = split[rank],
                           .rows = split[rank + 1] - split[rank],
                           .data = split[rank + 1] > split[rank] ? table[split[rank]] : NULL};
}

static uint64_t digest_of(const anyrank_array *array) {
    uint64_t digest = 0;
    assert_int_equal(anyrank_digest(context, array, &digest), ANYRANK_OK);
    return digest;
}

static void any_split_gives_the_same_clusters(void **state) {
    (void)state;
    uint64_t digests[3];
    for (int i = 0; i < 3; i++) {
        const anyrank_array points = rows_of(SPLITS[i]);
        const uint64_t before = digest_of(&points);
        anyrank_kmeans_options options = ANYRANK_KMEANS_OPTIONS;
        anyrank_kmeans_result result = ANYRANK_KMEANS_RESULT;
        options.clusters = 5;
        options.standardize = true;
        assert_int_equal(anyrank_kmeans(context, &points, &options, &result), ANYRANK_OK);
        assert_int_equal(result.labels.rows, points.rows);
        assert_int_equal(digest_of(&points), before);
        digests[i] = digest_of(&result.labels) ^ digest_of(&result.centroids);
        assert_int_equal(digests[i], digests[0]);
        anyrank_kmeans_free(context, &result);
    }
}

static void a_plan_serves_arrays_in_other_splits(void **state) {
    (void)state;
    const anyrank_array coefficients = rows_of(SPLITS[0]);
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    options.coefficients = options.sources = &coefficients;
    assert_int_equal(anyrank_poisson(context, &options, &result), ANYRANK_OK);
    const uint64_t expected = digest_of(&result.u);

    anyrank_poisson_plan *plan;
    assert_int_equal(anyrank_poisson_plan_create(context, &options, &plan), ANYRANK_OK);
    for (int i = 0; i < 3; i++) {
        const anyrank_array sources = rows_of(SPLITS[i]);
        anyrank_poisson_free(context, &result);
        assert_int_equal(anyrank_poisson_plan_solve(plan, &sources, NULL, &result), ANYRANK_OK);
        assert_int_equal(digest_of(&result.u), expected);
    }
    anyrank_poisson_plan_destroy(plan);
}

/* u is inversely proportional to the coefficient, and linear in the source. */
static void a_plan_takes_new_values_and_gives_derivatives(void **state) {
    (void)state;
    const anyrank_array sources = rows_of(SPLITS[1]), whole = rows_of(SPLITS[2]);
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result before = ANYRANK_POISSON_RESULT, after = before, derived = before;
    anyrank_poisson_plan *plan;
    options.nodes[0] = COLUMNS, options.nodes[1] = ROWS;
    assert_int_equal(anyrank_poisson_plan_create(context, &options, &plan), ANYRANK_OK);
    assert_int_equal(anyrank_poisson_plan_solve(plan, &sources, NULL, &before), ANYRANK_OK);
    options.coefficient = 4;
    assert_int_equal(anyrank_poisson_plan_update(plan, &options), ANYRANK_OK);
    options.coefficient = -1;
    assert_int_equal(anyrank_poisson_plan_update(plan, &options), ANYRANK_ERROR_INPUT);
    assert_int_equal(anyrank_poisson_plan_solve(plan, &sources, NULL, &after), ANYRANK_OK);
    assert_true(fabs(4 * after.max / before.max - 1) < 1e-12);

    /* The operator is symmetric, so the loss f . u has the derivative u by f. */
    assert_int_equal(anyrank_poisson_plan_differentiate(plan, &after.u, &whole, &derived),
                     ANYRANK_OK);
    double u[ROWS * COLUMNS], by_source[ROWS * COLUMNS];
    assert_int_equal(derived.source_gradient.rows, after.u.rows);
    assert_int_equal(anyrank_copy_rows(context, &after.u, u), ANYRANK_OK);
    assert_int_equal(anyrank_copy_rows(context, &derived.source_gradient, by_source), ANYRANK_OK);
    for (int64_t i = 0; i < after.u.rows * COLUMNS; i++)
        assert_true(fabs(by_source[i] - u[i]) < 1e-9 * after.max);
    anyrank_poisson_plan_destroy(plan);
}

static void assert_is_table_over(const anyrank_array *x, double divisor) {
    double rows[ROWS][COLUMNS];
    assert_int_equal(x->shape[1], COLUMNS);
    assert_int_equal(anyrank_copy_rows(context, x, rows), ANYRANK_OK);
    for (int64_t row = 0; row < x->rows; row++)
        for (int column = 0; column < COLUMNS; column++)
            assert_true(rows[row][column] == table[x->first_row + row][column] / divisor);
}

static void a_matrix_plan_takes_a_new_matrix_and_survives_a_bad_one(void **state) {
    (void)state;
    static double entries[ROWS][ROWS];
    const anyrank_array columns = rows_of(SPLITS[0]);
    anyrank_array matrix = rows_of(SPLITS[1]);
    anyrank_solve_result result = ANYRANK_SOLVE_RESULT;
    anyrank_solve_plan *plan;
    matrix.shape[1] = ROWS, matrix.data = entries[matrix.first_row];
    for (int i = 0; i < ROWS; i++)
        entries[i][i] = 2;
    assert_int_equal(anyrank_solve_plan_create(context, &matrix, NULL, &plan), ANYRANK_OK);
    for (int i = 0; i < ROWS; i++)
        entries[i][i] = 4;
    assert_int_equal(anyrank_solve_plan_precondition(plan, &columns, &result), ANYRANK_OK);
    assert_is_table_over(&result.x, 2);
    anyrank_solve_free(context, &result);

    assert_int_equal(anyrank_solve_plan_update(plan, &matrix), ANYRANK_OK);
    entries[ROWS - 1][0] = NAN;
    assert_int_equal(anyrank_solve_plan_update(plan, &matrix), ANYRANK_ERROR_INPUT);
    assert_int_equal(anyrank_solve_plan_solve(plan, &columns, NULL, &result), ANYRANK_OK);
    assert_is_table_over(&result.x, 4);
    anyrank_solve_plan_destroy(plan);
}

/* Each rank makes the whole array alone, which on a GPU leaves it on the device, and brings a part.
 */
static void rows_in_the_back_ends_memory_serve_in_any_split(void **state) {
    (void)state;
    anyrank_context *alone;
    anyrank_array whole, even;
    const char *source = "gen:uniform,shape=41x7";
    assert_int_equal(anyrank_create(MPI_COMM_SELF, NULL, &alone), ANYRANK_OK);
    assert_int_equal(anyrank_read(alone, source, NULL, &whole, NULL), ANYRANK_OK);
    assert_int_equal(anyrank_read(context, source, NULL, &even, NULL), ANYRANK_OK);
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    options.coefficients = options.sources = &even;
    assert_int_equal(anyrank_poisson(context, &options, &result), ANYRANK_OK);
    const uint64_t expected = digest_of(&result.u);
    for (int i = 0; i < 3; i++) {
        anyrank_array part = rows_of(SPLITS[i]);
        part.memory = whole.memory;
        part.data = (double *)whole.data + part.first_row * COLUMNS;
        options.sources = &part;
        assert_int_equal(anyrank_poisson(context, &options, &result), ANYRANK_OK);
        assert_int_equal(digest_of(&result.u), expected);
    }
    anyrank_destroy(alone);
}

static void one_ranks_mistake_reaches_all_and_spoils_nothing(void **state) {
    (void)state;
    anyrank_array matrix = rows_of(SPLITS[1]);
    anyrank_norm_result result = ANYRANK_NORM_RESULT;
    matrix.shape[1] += rank == 2;
    assert_int_equal(anyrank_norm(context, &matrix, NULL, &result), ANYRANK_ERROR_INPUT);
    assert_non_null(strstr(anyrank_message(context), "ranks 0 and 2 differ"));
    matrix = rows_of(SPLITS[1]);
    assert_int_equal(anyrank_norm(context, &matrix, NULL, &result), ANYRANK_OK);
    assert_true(result.norms.max == 3);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            table[row][column] = 2 + cos(row * row + 3.0 * column);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_split_gives_the_same_clusters),
        cmocka_unit_test(a_plan_serves_arrays_in_other_splits),
        cmocka_unit_test(a_plan_takes_new_values_and_gives_derivatives),
        cmocka_unit_test(a_matrix_plan_takes_a_new_matrix_and_survives_a_bad_one),
        cmocka_unit_test(rows_in_the_back_ends_memory_serve_in_any_split),
        cmocka_unit_test(one_ranks_mistake_reaches_all_and_spoils_nothing)};
    const int failures = anyrank_create(MPI_COMM_WORLD, NULL, &context)
                             ? 1
                             : cmocka_run_group_tests(tests, NULL, NULL);
    anyrank_destroy(context);
    MPI_Finalize();
    return failures;
}
