/* Jobs, as a C program runs them. Needs 3 ranks. */
#include <anyrank.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static anyrank_context *context;
static int rank;

/* The settings are pairs of a name and a text, up to a NULL. */
static anyrank_job *new_job(const char *verb, const char *const *settings) {
    anyrank_job *job = anyrank_job_create(verb, NULL);
    assert_non_null(job);
    for (; *settings; settings += 2)
        anyrank_job_set(job, settings[0], settings[1]);
    return job;
}

#define NEW_JOB(verb, ...) new_job(verb, (const char *const[]){__VA_ARGS__, NULL})

static void assert_refused(anyrank_job *job, const char *words) {
    anyrank_report *report;
    assert_int_equal(anyrank_job_run(job, context, &report), ANYRANK_ERROR_INPUT);
    assert_null(report);
    if (!strstr(anyrank_job_message(job), words)) fail_msg("%s", anyrank_job_message(job));
    anyrank_job_destroy(job);
}

static void uneven_and_empty_shares_make_one_array(void **state) {
    (void)state;
    double rows[3][2] = {{1, -2}, {3, 4}, {-5, 6}};
    const int first[] = {0, 1, 1}, count[] = {1, 0, 2};
    const anyrank_array own = {ANYRANK_F64,         ANYRANK_HOST,
                               .axes = 2,           .shape = {count[rank], 2},
                               .rows = count[rank], .data = rows[first[rank]]};
    anyrank_job *job = anyrank_job_create("norm", NULL);
    anyrank_report *report;
    assert_int_equal(anyrank_job_set_array(job, "matrix", &own, NULL), ANYRANK_OK);
    assert_int_equal(anyrank_job_run(job, context, &report), ANYRANK_OK);
    assert_true(anyrank_report_number(report, "inf") == 11);
    assert_true(anyrank_report_number(report, "one") == 12);
    assert_true(isnan(anyrank_report_number(report, "two")));
    assert_true(((const anyrank_norm_result *)report->result)->norms.max == 6);
    char *json = anyrank_report_json(report);
    assert_non_null(strstr(json, anyrank_report_text(report, "digest")));
    free(json);
    anyrank_report_free(report);
    assert_refused(job, "once");
}

static void a_planned_job_takes_new_right_sides(void **state) {
    (void)state;
    anyrank_job *job = NEW_JOB("poisson", "grid", "5", "spacing", "1");
    assert_int_equal(anyrank_job_plan(job, context), ANYRANK_OK);
    for (int f = 1; f <= 2; f++) {
        double values[5] = {f, f, f, f, f};
        const anyrank_array own = {ANYRANK_F64, ANYRANK_HOST, .axes = 1, .rows = rank == 1 ? 5 : 0,
                                   .data = values};
        anyrank_report *report;
        assert_int_equal(anyrank_job_set_array(job, "rhs", &own, NULL), ANYRANK_OK);
        assert_int_equal(anyrank_job_run(job, context, &report), ANYRANK_OK);
        /* u = f x (4 - x) / 2 */
        assert_true(fabs(anyrank_report_number(report, "max") - 2 * f) < 1e-12);
        anyrank_report_free(report);
    }
    anyrank_job_set(job, "left", "1");
    assert_refused(job, "left");

    job = NEW_JOB("poisson", "grid", "5", "rhs", "1");
    assert_int_equal(anyrank_job_plan(job, context), ANYRANK_OK);
    anyrank_job_set(job, "rhs", "2");
    assert_refused(job, "an array or a file");
}

static void a_missed_tolerance_has_a_report(void **state) {
    (void)state;
    anyrank_job *job =
        NEW_JOB("solve", "matrix", "gen:laplace,grid=20x20", "method", "jacobi", "max_iter", "3");
    anyrank_report *report;
    assert_int_equal(anyrank_job_run(job, context, &report), ANYRANK_NOT_MET);
    assert_string_equal(anyrank_report_text(report, "stop"), "max_iterations");
    anyrank_report_free(report);
    anyrank_job_destroy(job);
}

static void one_ranks_mistake_is_the_error_of_all(void **state) {
    (void)state;
    const char *points = "gen:uniform,shape=30x2";
    assert_refused(NEW_JOB("kmeans", "points", points, rank == 2 ? "kay" : "clusters", "3"), "kay");
    assert_refused(NEW_JOB("kmeans", "points", points, "clusters", rank == 1 ? "few" : "3"), "few");
    assert_refused(NEW_JOB("kmeans", "points", points, "clusters", rank == 1 ? "4" : "3"),
                   "differ");
    assert_refused(NEW_JOB("kmeans", "clusters", "3"), "points");
}

static void null_and_unknown_names_are_refused(void **state) {
    (void)state;
    anyrank_report *report;
    anyrank_description description;
    assert_null(anyrank_job_create("cluster", NULL));
    assert_null(anyrank_job_create("norm", &(anyrank_job_options){.size = 8}));
    assert_false(anyrank_describe_option("cluster", 0, &description));
    assert_false(anyrank_describe_verb(-1, &description));
    assert_int_equal(anyrank_job_set(NULL, "clusters", "3"), ANYRANK_ERROR_INPUT);
    assert_int_equal(anyrank_job_run(NULL, context, &report), ANYRANK_ERROR_INPUT);
    assert_refused(NEW_JOB("norm", "matrix", NULL), "matrix");
    assert_refused(anyrank_job_create(NULL, NULL), "verb");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const struct CMUnitTest tests[] = {cmocka_unit_test(uneven_and_empty_shares_make_one_array),
                                       cmocka_unit_test(a_planned_job_takes_new_right_sides),
                                       cmocka_unit_test(a_missed_tolerance_has_a_report),
                                       cmocka_unit_test(one_ranks_mistake_is_the_error_of_all),
                                       cmocka_unit_test(null_and_unknown_names_are_refused)};
    const int failures =
        anyrank_create(MPI_COMM_WORLD, NULL, &context) || cmocka_run_group_tests(tests, NULL, NULL);
    anyrank_destroy(context);
    MPI_Finalize();
    return failures;
}
