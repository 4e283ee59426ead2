/* A libFuzzer target for the parsers, built once for each: FUZZ_PREFIX starts every input, and so
 * chooses the reader. With FUZZ_NAMES the input is instead a generator's settings and a choice of
 * rows and columns. docs/architecture.md says how to run them. */
#include <anyrank.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static anyrank_context *context;
static int file;
static char path[64];

static void close_context(void) {
    anyrank_destroy(context);
    MPI_Finalize();
}

static void open_context(void) {
    MPI_Init(NULL, NULL);
    anyrank_options options = ANYRANK_OPTIONS;
    options.threads = 1;
    if (anyrank_create(MPI_COMM_WORLD, &options, &context) != ANYRANK_OK) abort();
    file = memfd_create("input", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    atexit(close_context);
}

static void fill_file(const char *prefix, const uint8_t *bytes, size_t count) {
    const off_t skip = (off_t)strlen(prefix);
    if (ftruncate(file, 0) != 0 || pwrite(file, prefix, skip, 0) < 0 ||
        pwrite(file, bytes, count, skip) < 0)
        abort();
}

/* Whatever the input, there is an array or a message. */
static void try_reading(const char *source, anyrank_read_options options) {
    anyrank_array array;
    options.size = sizeof options;
    if (anyrank_read(context, source, &options, &array, NULL) == ANYRANK_OK
            ? !array.type
            : !*anyrank_message(context))
        abort();
    anyrank_free(context, &array);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    if (!context) open_context();
#ifdef FUZZ_NAMES
    char text[128], source[256];
    snprintf(text, sizeof text, "%.*s", (int)count, (const char *)bytes);
    fill_file("a,b,c\n1,2,3\n4,5,6\n7,8,9\n", bytes, 0);
    try_reading(path, (anyrank_read_options){.rows = text});
    try_reading(path, (anyrank_read_options){.columns = text, .exclude = text + strlen(text) / 2});
    snprintf(source, sizeof source, "%s:%s", path, text);
    try_reading(source, (anyrank_read_options){0});
    snprintf(source, sizeof source, "%s:u8,cols=3", path);
    try_reading(source, (anyrank_read_options){.rows = text});
#else
    fill_file(FUZZ_PREFIX, bytes, count);
    try_reading(path, (anyrank_read_options){
                          .keep_sparse = count % 2, .vector = count % 3, .header = count % 7 % 3});
#endif
    return 0;
}
