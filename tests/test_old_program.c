/* A program compiled against the headers of 0.2.0, in release_0_2/, and run on today's library. Its
 * structs have dirty padding, and end where a page begins that may be neither read nor written. The
 * digests are those that 0.2.0 gives. */
#include <anyrank.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#ifdef ANYRANK_VERSION_MAJOR
#error "this must be compiled against the old headers"
#endif

static anyrank_context *context;
static int rank;

static void *guarded(size_t size) {
    const size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    return memset(pages + page - size, 0xa5 + rank, size);
}

/* `last` is the struct's last field, after which the dirt stays. */
#define DIRTY(type, name, last, ...)                                                               \
    const type name##_clean = __VA_ARGS__;                                                         \
    __typeof__(type) *(name) = memcpy(guarded(sizeof(type)), &name##_clean,                        \
                                      offsetof(type, last) + sizeof name##_clean.last)

static anyrank_array generated(const char *source) {
    DIRTY(anyrank_read_options, options, channel, ANYRANK_READ_OPTIONS);
    DIRTY(anyrank_source_info, info, sample_rate, {.size = sizeof(anyrank_source_info)});
    anyrank_array *array = guarded(sizeof *array);
    options->keep_sparse = true;
    assert_int_equal(anyrank_read(context, source, options, array, info), ANYRANK_OK);
    return *array;
}

static uint64_t digest_of(const anyrank_array *array) {
    uint64_t digest = 0;
    assert_int_equal(anyrank_digest(context, array, &digest), ANYRANK_OK);
    return digest;
}

/* Its row numbers draw a warning, which dirt in the place of `strict` would make an error. */
static void kmeans(void **state) {
    (void)state;
    double rows[12][2];
    for (int i = 0; i < 12; i++)
        rows[i][0] = i, rows[i][1] = i * i % 7;
    const anyrank_array points = {ANYRANK_F64,      .axes = 2,  .replicated = true,
                                  .shape = {12, 2}, .rows = 12, .data = rows};
    DIRTY(anyrank_kmeans_options, options, overwrite_points, ANYRANK_KMEANS_OPTIONS);
    DIRTY(anyrank_kmeans_result, result, model, ANYRANK_KMEANS_RESULT);
    options->clusters = 3;
    options->init = ANYRANK_INIT_FIRST;
    assert_int_equal(anyrank_kmeans(context, &points, options, result), ANYRANK_OK);
    assert_int_equal(digest_of(&result->centroids), 0x1a47edb817766007);
    anyrank_kmeans_free(context, result);
}

static void poisson(void **state) {
    (void)state;
    const anyrank_array sources = generated("gen:uniform,shape=21x23");
    DIRTY(anyrank_poisson_options, options, block, ANYRANK_POISSON_OPTIONS);
    DIRTY(anyrank_poisson_result, result, history, ANYRANK_POISSON_RESULT);
    options->sources = &sources;
    memset(options->faces, 0xa5 + rank, sizeof options->faces);
    for (int i = 0; i < 6; i++) {
        options->faces[i].kind = ANYRANK_FACE_FIXED;
        options->faces[i].value = options->faces[i].transfer = i == ANYRANK_TOP;
    }
    anyrank_poisson_plan *plan;
    assert_int_equal(anyrank_poisson_plan_create(context, options, &plan), ANYRANK_OK);
    assert_int_equal(anyrank_poisson_plan_solve(plan, &sources, NULL, result), ANYRANK_OK);
    const double mean = result->mean;
    anyrank_poisson_plan_destroy(plan);
    anyrank_poisson_free(context, result);

    options->method = ANYRANK_POISSON_JACOBI;
    assert_int_equal(anyrank_poisson(context, options, result), ANYRANK_OK);
    assert_int_equal(digest_of(&result->u), 0xa58aa6c735323ed4);
    assert_true(fabs(result->mean - mean) < 1e-6);
    anyrank_poisson_free(context, result);
}

static void solve_and_norm(void **state) {
    (void)state;
    const anyrank_array matrix = generated("gen:laplace,grid=7x9");
    DIRTY(anyrank_solve_options, options, block, ANYRANK_SOLVE_OPTIONS);
    DIRTY(anyrank_solve_result, result, history, ANYRANK_SOLVE_RESULT);
    assert_int_equal(anyrank_solve(context, &matrix, options, result), ANYRANK_OK);
    assert_true(result->method == ANYRANK_SOLVE_CG && result->rms_error < 1e-8);
    options->method = ANYRANK_SOLVE_JACOBI;
    assert_int_equal(anyrank_solve(context, &matrix, options, result), ANYRANK_OK);
    assert_int_equal(digest_of(&result->x), 0x9bcd5c7c800031fa);
    anyrank_solve_free(context, result);

    DIRTY(anyrank_norm_options, norm_options, minus, ANYRANK_NORM_OPTIONS);
    DIRTY(anyrank_norm_result, norms, relative, ANYRANK_NORM_RESULT);
    assert_int_equal(anyrank_norm(context, &matrix, norm_options, norms), ANYRANK_OK);
    assert_true(norms->norms.inf == 8 && norms->norms.max == 4);
}

static void sfft(void **state) {
    (void)state;
    const anyrank_array signal = generated("gen:tones,n=5000,k=4");
    DIRTY(anyrank_sfft_options, options, hop, ANYRANK_SFFT_OPTIONS);
    DIRTY(anyrank_sfft_result, result, times, ANYRANK_SFFT_RESULT);
    options->count = 4;
    assert_int_equal(anyrank_sfft(context, &signal, options, result), ANYRANK_OK);
    assert_int_equal(digest_of(&result->bin_set), 0xc81a9ea95389cd74);
    anyrank_sfft_free(context, result);
}

static void descriptions(void **state) {
    (void)state;
    DIRTY(anyrank_layout, layout, why_no_gpu, {.size = sizeof(anyrank_layout)});
    DIRTY(anyrank_placement, placement, uuid, {.size = sizeof(anyrank_placement)});
    DIRTY(anyrank_phase, phase, bytes_copied, {.size = sizeof(anyrank_phase)});
    DIRTY(anyrank_roof, roof, read_rate, {.size = sizeof(anyrank_roof)});
    anyrank_get_layout(context, layout);
    anyrank_get_placement(context, placement);
    assert_true(placement->rank < layout->ranks && anyrank_get_phase(context, 0, phase));
    assert_string_equal(phase->name, "read");
    assert_int_equal(anyrank_measure_roof(context, 4096, roof), ANYRANK_OK);
    assert_true(roof->copy_rate > 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    DIRTY(anyrank_options, options, profile, ANYRANK_OPTIONS);
    const struct CMUnitTest tests[] = {cmocka_unit_test(kmeans), cmocka_unit_test(poisson),
                                       cmocka_unit_test(solve_and_norm), cmocka_unit_test(sfft),
                                       cmocka_unit_test(descriptions)};
    const int failures = anyrank_create(MPI_COMM_WORLD, options, &context)
                             ? 1
                             : cmocka_run_group_tests(tests, NULL, NULL);
    anyrank_destroy(context);
    MPI_Finalize();
    return failures;
}
