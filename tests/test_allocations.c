/* Fails each allocation of a whole job in turn, on one rank only. Every rank must end with the same
 * message, and leave no file but whole ones. Needs at least 2 ranks. */
#include "runtime/context.h"

#include <dirent.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

/* The sanitizers slow the jobs tenfold, so there the two ranks take turns to fail. */
#ifdef __SANITIZE_ADDRESS__
enum { STEP = 2 };
#else
enum { STEP = 1 };
#endif

static anyrank_context *context;
static int rank;
static ar_backend failing;
static void *(*allocate)(ar_device *, ar_space, int64_t);
static int64_t countdown;
static anyrank_array input;

static void *allocate_or_fail(ar_device *device, ar_space space, int64_t bytes) {
    return --countdown == 0 ? NULL : allocate(device, space, bytes);
}

static anyrank_status fetch(const char *source, anyrank_read_options options) {
    options.size = sizeof options;
    return anyrank_read(context, source, &options, &input, NULL);
}

static anyrank_status store(const char *path, const anyrank_array *array, int compression) {
    const anyrank_contents contents = {.size = sizeof contents,
                                       .datasets = &(anyrank_dataset){"x", array},
                                       .dataset_count = 1,
                                       .compression = compression};
    return anyrank_write(context, path, &contents);
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const anyrank_status status = call;                                                        \
        if (status) return status;                                                                 \
    } while (0)

static anyrank_status files(void) {
    TRY(fetch("gen:uniform,shape=30x4", (anyrank_read_options){0}));
    TRY(store("a.csv", &input, 0));
    TRY(fetch("a.csv",
              (anyrank_read_options){.rows = "::-2", .columns = "1-3", .precision = ANYRANK_F32}));
    TRY(store("a.h5", &input, 1));
    TRY(fetch("a.h5", (anyrank_read_options){.columns = "2,1"}));
    TRY(store("a.npy", &input, 0));
    return fetch("a.npy", (anyrank_read_options){0});
}

/* Interrupted at its first chance, and then resumed. */
static anyrank_status kmeans(void) {
    sig_atomic_t interrupt = 1;
    anyrank_kmeans_options options = ANYRANK_KMEANS_OPTIONS;
    anyrank_kmeans_result result = ANYRANK_KMEANS_RESULT;
    options.clusters = 5;
    options.restarts = options.iterations = 2;
    options.standardize = options.distances = true;
    options.filter = ANYRANK_ON;
    TRY(fetch("gen:blobs,n=700,d=2,k=3,spread=0", (anyrank_read_options){0}));
    TRY(anyrank_use_checkpoint(context,
                               &(anyrank_checkpoint_options){sizeof(anyrank_checkpoint_options),
                                                             "state.h5", 600, &interrupt}));
    TRY(anyrank_kmeans(context, &input, &options, &result));
    interrupt = 0;
    TRY(anyrank_kmeans(context, &input, &options, &result));
    assert_int_equal(result.outcome.resumed_from, 1);
    return store("a.h5", &result.labels, 0);
}

/* So many points are seeded from a sample. */
static anyrank_status seeding(void) {
    anyrank_kmeans_options options = ANYRANK_KMEANS_OPTIONS;
    options.clusters = 2;
    options.iterations = 0;
    TRY(fetch("gen:uniform,shape=70000x1", (anyrank_read_options){0}));
    return anyrank_kmeans(context, &input, &options, &(anyrank_kmeans_result)ANYRANK_KMEANS_RESULT);
}

static anyrank_status poisson(void) {
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    TRY(fetch("gen:uniform,shape=190x180", (anyrank_read_options){0}));
    options.sources = &input;
    options.iterations = 1;
    options.gradient = true;
    TRY(anyrank_poisson(context, &options, &result));
    options.method = ANYRANK_POISSON_JACOBI;
    TRY(anyrank_poisson(context, &options, &result));
    options.method = ANYRANK_POISSON_MULTIGRID;
    options.coefficients = &input;
    return anyrank_poisson(context, &options, &result);
}

static anyrank_status images(void) {
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    TRY(fetch("gen:phases,shape=23x18,low=0", (anyrank_read_options){0}));
    options.sources = &input;
    TRY(anyrank_poisson(context, &options, &result));
    options.coefficients = &input;
    options.remove_mean = true;
    TRY(anyrank_poisson(context, &options, &result));
    options.solution = options.adjoint = &input;
    TRY(anyrank_poisson(context, &options, &result));
    options.solution = options.adjoint = options.sources = NULL;
    options.effective = ANYRANK_AS_TENSOR, options.iterations = 1;
    return anyrank_poisson(context, &options, &result);
}

static anyrank_status matrices(void) {
    anyrank_solve_result solved = ANYRANK_SOLVE_RESULT;
    anyrank_norm_result norms = ANYRANK_NORM_RESULT;
    anyrank_solve_options options = ANYRANK_SOLVE_OPTIONS;
    options.iterations = 3;
    for (int sparse = 0; sparse < 2; sparse++) {
        TRY(fetch("b.mtx", (anyrank_read_options){.keep_sparse = sparse}));
        TRY(anyrank_solve(context, &input, &options, &solved));
        TRY(anyrank_norm(
            context, &input,
            &(anyrank_norm_options){sizeof(anyrank_norm_options), &input, .spectral = sparse},
            &norms));
    }
    return ANYRANK_OK;
}

/* Its coarse levels move onto one rank. */
static anyrank_status multigrid(void) {
    anyrank_solve_options options = ANYRANK_SOLVE_OPTIONS;
    options.method = ANYRANK_SOLVE_GMRES;
    options.iterations = options.block_size = 2;
    TRY(fetch("gen:laplace,grid=2x2x1800", (anyrank_read_options){.keep_sparse = true}));
    return anyrank_solve(context, &input, &options, &(anyrank_solve_result)ANYRANK_SOLVE_RESULT);
}

static anyrank_status factors(void) {
    anyrank_solve_plan *plan;
    TRY(fetch("b.mtx", (anyrank_read_options){.keep_sparse = true}));
    TRY(anyrank_solve_plan_create(context, &input, NULL, &plan));
    TRY(fetch("gen:uniform,shape=3x2", (anyrank_read_options){0}));
    return anyrank_solve_plan_solve(plan, &input, NULL,
                                    &(anyrank_solve_result)ANYRANK_SOLVE_RESULT);
}

static anyrank_status sfft(void) {
    anyrank_sfft_options options = ANYRANK_SFFT_OPTIONS;
    anyrank_sfft_result result = ANYRANK_SFFT_RESULT;
    TRY(fetch("gen:tones,n=20011,k=2,snr=30", (anyrank_read_options){0}));
    options.count = 2;
    for (options.method = ANYRANK_SFFT_SPARSE; options.method <= ANYRANK_SFFT_DENSE;
         options.method++)
        TRY(anyrank_sfft(context, &input, &options, &result));
    options.peaks = true;
    options.method = ANYRANK_SFFT_SPARSE;
    TRY(anyrank_sfft(context, &input, &options, &result));
    options.method = ANYRANK_SFFT_AUTO;
    options.frame = 32, options.average = true;
    TRY(anyrank_sfft(context, &input, &options, &result));
    options.average = false;
    TRY(anyrank_sfft(context, &input, &options, &result));
    anyrank_array filled;
    TRY(anyrank_fill_gaps(context, &input, NULL, &filled));
    options.peaks = true;
    options.frame = 4096;
    return anyrank_sfft(context, &input, &options, &result);
}

static void clear_folder(void) {
    static const char *const whole[] = {"a.csv", "a.h5", "a.npy", "state.h5"};
    for (int i = 0; i < AR_COUNT(whole) && rank == 0; i++)
        unlink(whole[i]);
    DIR *folder = rank == 0 ? opendir(".") : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        assert_null(strstr(entry->d_name, ".part"));
    if (folder) closedir(folder);
}

/* Returns whether the job came as far as that allocation. A new context has no memory to reuse. */
static bool fail_allocation(anyrank_status (*job)(void), int victim, int64_t number) {
    assert_int_equal(anyrank_create(MPI_COMM_WORLD, NULL, &context), ANYRANK_OK);
    failing = *context->device.backend;
    allocate = failing.allocate;
    failing.allocate = allocate_or_fail;
    context->device.backend = &failing;
    countdown = rank == victim ? number : INT64_MAX;

    const anyrank_status status = job();
    int struck = countdown <= 0;
    MPI_Bcast(&struck, 1, MPI_INT, victim, MPI_COMM_WORLD);
    assert_int_equal(status, struck ? ANYRANK_ERROR_MACHINE : ANYRANK_OK);
    assert_true(!struck || strstr(anyrank_message(context), " memory: could not take"));
    anyrank_destroy(context);
    clear_folder();
    return struck;
}

static void fail_each_allocation(void **state) {
    for (int victim = 0; victim < 2; victim++) {
        int64_t number = 1 + victim % STEP;
        while (fail_allocation((anyrank_status(*)(void)) * state, victim, number))
            number += STEP;
        assert_true(number > 10);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char folder[] = "allocations-XXXXXX";
    if (rank == 0 && !mkdtemp(folder)) return 1;
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (chdir(folder) != 0) return 1;
    FILE *matrix = rank == 0 ? fopen("b.mtx", "w") : NULL;
    if (matrix) {
        fputs(
            "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 4\n2 2 4\n3 3 4\n3 1 1\n",
            matrix);
        fclose(matrix);
    }
    /* A rank that left a failed test would leave the others waiting. */
    setenv("CMOCKA_TEST_ABORT", "1", true);
#define JOB(job)                                                                                   \
    { #job, fail_each_allocation, NULL, NULL, (void *)(job) }
    const struct CMUnitTest tests[] = {JOB(files),     JOB(kmeans),  JOB(seeding),
                                       JOB(poisson),   JOB(images),  JOB(matrices),
                                       JOB(multigrid), JOB(factors), JOB(sfft)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (rank == 0 && (unlink("b.mtx") || chdir("..") || rmdir(folder))) return 1;
    MPI_Finalize();
    return failures;
}
