/* Calls that go wrong must end in one error on all ranks, never in a hang or a crash. Needs 3
 * ranks. */
#include <anyrank.h>

#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include <cmocka.h>

static anyrank_context *context;
static anyrank_array points, matrix, grid;
static int rank;

#define assert_refused(call, words)                                                                \
    do {                                                                                           \
        assert_int_equal(call, ANYRANK_ERROR_INPUT);                                               \
        if (!strstr(anyrank_message(context), words)) fail_msg("%s", anyrank_message(context));    \
    } while (0)

static anyrank_status cluster(const anyrank_kmeans_options *options) {
    anyrank_kmeans_result result = ANYRANK_KMEANS_RESULT;
    const anyrank_status status = anyrank_kmeans(context, &points, options, &result);
    anyrank_kmeans_free(context, &result);
    return status;
}

static void options_that_differ_between_ranks_are_named(void **state) {
    (void)state;
    anyrank_kmeans_options k = ANYRANK_KMEANS_OPTIONS;
    k.clusters = 3 + (rank == 1);
    assert_refused(cluster(&k), "ranks 0 and 1 differ on clusters");
    k.clusters = 3;
    k.weights = rank == 2 ? &points : NULL;
    assert_refused(cluster(&k), "ranks 0 and 2 differ on weights");

    anyrank_solve_options s = ANYRANK_SOLVE_OPTIONS;
    anyrank_solve_result x = ANYRANK_SOLVE_RESULT;
    s.tolerance = rank == 2 ? 1e-3 : 1e-9;
    assert_refused(anyrank_solve(context, &matrix, &s, &x), "differ on tolerance");
    s.tolerance = 0;
    s.method = rank ? ANYRANK_SOLVE_CG : ANYRANK_SOLVE_JACOBI;
    assert_refused(anyrank_solve(context, &matrix, &s, &x), "differ on method");

    anyrank_poisson_options p = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result u = ANYRANK_POISSON_RESULT;
    anyrank_poisson_plan *plan;
    p.nodes[0] = 9 + rank;
    assert_refused(anyrank_poisson(context, &p, &u), "differ on nodes");
    p.nodes[0] = 9;
    p.faces[1].value = rank;
    assert_refused(anyrank_poisson_plan_create(context, &p, &plan),
                   "differ on faces[ANYRANK_RIGHT].value");
    p = (anyrank_poisson_options)ANYRANK_POISSON_OPTIONS;
    p.sources = &grid;
    assert_int_equal(anyrank_poisson_plan_create(context, &p, &plan), ANYRANK_OK);
    assert_refused(anyrank_poisson_plan_solve(plan, rank ? &grid : NULL, NULL, &u), "on sources");

    anyrank_array other = points;
    other.shape[1] -= rank == 1;
    assert_refused(anyrank_norm(context, &other, NULL, &(anyrank_norm_result)ANYRANK_NORM_RESULT),
                   "shape");
    anyrank_sfft_options f = ANYRANK_SFFT_OPTIONS;
    f.count = 1 + rank;
    assert_refused(anyrank_sfft(context, &points, &f, &(anyrank_sfft_result)ANYRANK_SFFT_RESULT),
                   "on count");
    anyrank_read_options r = ANYRANK_READ_OPTIONS;
    r.rows = rank ? "1:" : "2:";
    assert_refused(anyrank_read(context, "table.csv", &r, &other, NULL), "differ on rows");

    anyrank_options o = ANYRANK_OPTIONS;
    anyrank_context *second;
    o.backend = rank ? ANYRANK_BACKEND_CPU : ANYRANK_BACKEND_AUTO;
    assert_int_equal(anyrank_create(MPI_COMM_WORLD, &o, &second), ANYRANK_ERROR_INPUT);
    assert_non_null(strstr(anyrank_message(second), "differ on backend"));
    anyrank_destroy(second);
}

static void sizes_are_checked(void **state) {
    (void)state;
    anyrank_kmeans_options zeroed = {0};
    zeroed.clusters = 3;
    assert_refused(cluster(&zeroed), "start from its macro");
    zeroed.size = SIZE_MAX - 7;
    assert_refused(cluster(&zeroed), "recompile");

    struct {
        anyrank_kmeans_options known;
        int64_t from_a_later_release;
    } longer;
    anyrank_kmeans_options_init(&longer.known, sizeof longer);
    longer.known.clusters = 3;
    assert_refused(cluster(&longer.known), "recompile");

    assert_refused(anyrank_norm(context, &points, NULL, &(anyrank_norm_result){0}), "result is 0");
    anyrank_norm_result norms = ANYRANK_NORM_RESULT;
    assert_int_equal(anyrank_norm(context, &points, &(anyrank_norm_options){0}, &norms),
                     ANYRANK_OK);
}

static void a_result_of_another_size_is_left_alone(void **state) {
    (void)state;
    anyrank_solve_result x, before;
    memset(&x, 0x5a, sizeof x);
    anyrank_solve_result_init(&x, offsetof(anyrank_solve_result, history));
    memcpy(&before, &x, sizeof x);
    assert_refused(anyrank_solve(context, &matrix, NULL, &x), "recompile");
    anyrank_solve_free(context, &x);
    assert_memory_equal(&x, &before, sizeof x);
}

#define assert_initialises(name, macro, field)                                                     \
    do {                                                                                           \
        const name expected = macro;                                                               \
        name made;                                                                                 \
        name##_init(memset(&made, 1, sizeof made), sizeof made);                                   \
        assert_true(made.size == expected.size && made.field == expected.field);                   \
    } while (0)

static void init_functions_equal_the_macros(void **state) {
    (void)state;
    assert_initialises(anyrank_options, ANYRANK_OPTIONS, gpu);
    assert_initialises(anyrank_read_options, ANYRANK_READ_OPTIONS, channel);
    assert_initialises(anyrank_checkpoint_options, ANYRANK_CHECKPOINT_OPTIONS, seconds);
    assert_initialises(anyrank_kmeans_options, ANYRANK_KMEANS_OPTIONS, tolerance);
    assert_initialises(anyrank_kmeans_result, ANYRANK_KMEANS_RESULT, model.data);
    assert_initialises(anyrank_poisson_options, ANYRANK_POISSON_OPTIONS, omega);
    assert_initialises(anyrank_poisson_result, ANYRANK_POISSON_RESULT, error_estimate);
    assert_initialises(anyrank_solve_options, ANYRANK_SOLVE_OPTIONS, iterations);
    assert_initialises(anyrank_solve_result, ANYRANK_SOLVE_RESULT, x.data);
    assert_initialises(anyrank_norm_options, ANYRANK_NORM_OPTIONS, minus);
    assert_initialises(anyrank_norm_result, ANYRANK_NORM_RESULT, relative.max);
    assert_initialises(anyrank_sfft_options, ANYRANK_SFFT_OPTIONS, band[1]);
    assert_initialises(anyrank_sfft_result, ANYRANK_SFFT_RESULT, times.data);
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", ANYRANK_VERSION_MAJOR, ANYRANK_VERSION_MINOR,
             ANYRANK_VERSION_PATCH);
    assert_string_equal(version, anyrank_version());
}

/* Only the last rank passes NULL. */
static void null_is_refused(void **state) {
    (void)state;
#define MAYBE(pointer) (rank == 2 ? NULL : (pointer))
    anyrank_kmeans_options k = ANYRANK_KMEANS_OPTIONS;
    anyrank_kmeans_result clusters = ANYRANK_KMEANS_RESULT;
    anyrank_array hollow = points, array;
    uint64_t digest = 0;
    char text[8];
    k.clusters = 2;
    hollow.data = MAYBE(hollow.data);
    assert_refused(anyrank_kmeans(context, MAYBE(&points), &k, &clusters), "no array");
    assert_refused(anyrank_kmeans(context, &hollow, &k, &clusters), "NULL");
    assert_refused(anyrank_kmeans(context, &points, &k, MAYBE(&clusters)),
                   "result must not be NULL");
    assert_refused(anyrank_kmeans(context, &points, NULL, &clusters), "clusters must be");
    hollow = matrix;
    hollow.columns = MAYBE(hollow.columns);
    assert_refused(
        anyrank_solve(context, &hollow, NULL, &(anyrank_solve_result)ANYRANK_SOLVE_RESULT), "NULL");
    assert_refused(anyrank_solve(context, NULL, NULL, &(anyrank_solve_result)ANYRANK_SOLVE_RESULT),
                   "matrix");
    assert_refused(anyrank_norm(context, NULL, NULL, &(anyrank_norm_result)ANYRANK_NORM_RESULT),
                   "matrix");
    assert_refused(anyrank_sfft(context, NULL, NULL, &(anyrank_sfft_result)ANYRANK_SFFT_RESULT),
                   "count");
    assert_refused(anyrank_poisson(context, NULL, &(anyrank_poisson_result)ANYRANK_POISSON_RESULT),
                   "nodes");
    assert_refused(anyrank_poisson_plan_create(context, NULL, NULL), "plan must not be NULL");
    assert_refused(anyrank_read(context, MAYBE("a.h5"), NULL, &array, NULL), "NULL");
    assert_refused(anyrank_read(context, "a.h5", NULL, MAYBE(&array), NULL), "NULL");
    assert_refused(anyrank_read_attribute(context, "a.h5", MAYBE("x"), text, sizeof text), "NULL");
    assert_refused(anyrank_check_output(context, MAYBE("a.h5"), NULL, 0), "NULL");
    assert_refused(anyrank_write(context, "a.h5", NULL), "NULL");
    assert_refused(anyrank_write(context, "a.h5",
                                 &(anyrank_contents){sizeof(anyrank_contents), .dataset_count = 1}),
                   "NULL");
    assert_refused(anyrank_digest(context, &points, MAYBE(&digest)), "NULL");
    assert_refused(anyrank_digest(context, MAYBE(&points), &digest), "no array");
    assert_refused(anyrank_copy_rows(context, &points, NULL), "NULL");
    assert_refused(anyrank_measure_roof(context, 4096, NULL), "NULL");
    assert_refused(
        anyrank_use_checkpoint(context, &(anyrank_checkpoint_options)ANYRANK_CHECKPOINT_OPTIONS),
        "path");

    assert_int_equal(anyrank_kmeans(NULL, &points, &k, &clusters), ANYRANK_ERROR_INPUT);
    assert_int_equal(anyrank_create(MPI_COMM_WORLD, NULL, NULL), ANYRANK_ERROR_INPUT);
    anyrank_kmeans_free(NULL, &clusters);
    anyrank_kmeans_free(context, NULL);
    anyrank_free(context, NULL);
    anyrank_get_layout(context, NULL);
    anyrank_options_init(NULL, sizeof(anyrank_options));
    assert_int_equal(cluster(&k), ANYRANK_OK);
}

static void a_destroyed_plan_is_refused_and_its_result_lives(void **state) {
    (void)state;
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT, again = ANYRANK_POISSON_RESULT;
    anyrank_poisson_plan *plan;
    uint64_t before = 0, after = 0;
    options.sources = &grid;
    assert_int_equal(anyrank_poisson_plan_create(context, &options, &plan), ANYRANK_OK);
    assert_int_equal(anyrank_poisson_plan_solve(plan, &grid, NULL, &result), ANYRANK_OK);
    anyrank_digest(context, &result.u, &before);
    anyrank_poisson_plan_destroy(plan);
    anyrank_poisson_plan_destroy(plan);
    options.source = 1, options.sources = NULL, options.initial = &grid;
    assert_int_equal(anyrank_poisson(context, &options, &again), ANYRANK_OK);
    assert_refused(anyrank_poisson_plan_solve(plan, &grid, NULL, &again), "destroyed");
    assert_int_equal(anyrank_poisson_plan_solve(NULL, &grid, NULL, &again), ANYRANK_ERROR_INPUT);
    anyrank_digest(context, &result.u, &after);
    assert_int_equal(before, after);
    anyrank_poisson_free(context, &result);
    anyrank_poisson_free(context, &result);
}

/* Each rank has two samples of the line 2 t, at t = 3 rank and one later. */
static void gaps_are_filled_across_ranks_or_refused(void **state) {
    (void)state;
    double values[] = {6.0 * rank, 6.0 * rank + 2};
    int64_t places[] = {3L * rank, 3L * rank + 1};
    const anyrank_array signal = {.data = values,
                                  .type = ANYRANK_F64,
                                  .axes = 1,
                                  .shape = {6},
                                  .first_row = 2L * rank,
                                  .rows = 2};
    anyrank_array filled;
    if (rank == 1) values[0] = values[1] = NAN;
    assert_int_equal(anyrank_fill_gaps(context, &signal, places, &filled), ANYRANK_OK);
    assert_true(filled.shape[0] == 8 && filled.rows == (rank ? 3 : 2));
    for (int64_t i = 0; i < filled.rows; i++)
        assert_true(fabs(((double *)filled.data)[i] - 2.0 * (double)(filled.first_row + i)) <
                    1e-14);
    anyrank_free(context, &filled);

    assert_refused(anyrank_fill_gaps(context, &signal, places, MAYBE(&filled)), "NULL");
    assert_refused(anyrank_fill_gaps(context, MAYBE(&signal), places, &filled), "signal");
    anyrank_array integers = signal;
    integers.type = ANYRANK_I64;
    assert_refused(anyrank_fill_gaps(context, &integers, NULL, &filled), "real or complex");
    assert_refused(anyrank_fill_gaps(context, &signal, MAYBE(places), &filled), "places");
    if (rank == 2) places[1] = INT64_MAX;
    assert_refused(anyrank_fill_gaps(context, &signal, places, &filled), "is a time wrong?");
    if (rank == 2) places[0] = 4;
    assert_refused(anyrank_fill_gaps(context, &signal, places, &filled), "must rise");
    if (rank == 0) values[0] = NAN;
    assert_refused(anyrank_fill_gaps(context, &signal, NULL, &filled), "gap at one end");
}

/* The source's far field is subnormal, and the grid is large enough for both threads. */
static uint64_t digest_of_sweeps(void) {
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    options.nodes[0] = options.nodes[1] = 400;
    options.precision = ANYRANK_F32;
    options.faces[ANYRANK_LEFT].value = 0.1;
    options.method = ANYRANK_POISSON_JACOBI;
    options.iterations = 90;
    uint64_t digest = 0;
    assert_int_equal(anyrank_poisson(context, &options, &result), ANYRANK_OK);
    assert_int_equal(anyrank_digest(context, &result.u, &digest), ANYRANK_OK);
    return digest;
}

static void the_callers_rounding_changes_nothing_and_is_restored(void **state) {
    (void)state;
    enum { FLUSH_TO_ZERO = 0x8040 };
    const uint64_t usual = digest_of_sweeps();
#pragma omp parallel num_threads(2)
    {
        fesetround(FE_UPWARD);
#ifdef __SSE2__
        _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO);
#endif
    }
    const uint64_t upward = digest_of_sweeps();
    int restored = 0;
#pragma omp parallel num_threads(2) reduction(+ : restored)
    {
        restored = fegetround() == FE_UPWARD;
#ifdef __SSE2__
        restored &= (_mm_getcsr() & FLUSH_TO_ZERO) == FLUSH_TO_ZERO;
#endif
        fesetenv(FE_DFL_ENV);
    }
    assert_int_equal(upward, usual);
    assert_int_equal(restored, 2);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_that_differ_between_ranks_are_named),
        cmocka_unit_test(sizes_are_checked),
        cmocka_unit_test(a_result_of_another_size_is_left_alone),
        cmocka_unit_test(init_functions_equal_the_macros),
        cmocka_unit_test(null_is_refused),
        cmocka_unit_test(a_destroyed_plan_is_refused_and_its_result_lives),
        cmocka_unit_test(gaps_are_filled_across_ranks_or_refused),
        cmocka_unit_test(the_callers_rounding_changes_nothing_and_is_restored)};
    anyrank_options options = ANYRANK_OPTIONS;
    anyrank_read_options sparse = ANYRANK_READ_OPTIONS;
    options.threads = 2;
    sparse.keep_sparse = true;
    const int failures = anyrank_create(MPI_COMM_WORLD, &options, &context) ||
                         anyrank_read(context, "gen:uniform,shape=30x2", NULL, &points, NULL) ||
                         anyrank_read(context, "gen:uniform,shape=9x8", NULL, &grid, NULL) ||
                         anyrank_read(context, "gen:laplace,grid=4x5", &sparse, &matrix, NULL) ||
                         cmocka_run_group_tests(tests, NULL, NULL);
    anyrank_destroy(context);
    MPI_Finalize();
    return failures;
}
