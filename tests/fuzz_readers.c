/* A libFuzzer target for the parsers, built once for each. FUZZ_PREFIX starts every input and
 * FUZZ_FILE names it, which together choose the reader. With FUZZ_NAMES the input is instead a
 * source's name, a list of files, and a choice of rows and columns. It writes in the working
 * folder. docs/testing.md says how to run them. */
#include <anyrank.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static anyrank_context *context;

static void close_context(void) {
    anyrank_destroy(context);
    MPI_Finalize();
}

static void fill_file(const char *name, const char *prefix, const uint8_t *bytes, size_t count) {
    FILE *file = fopen(name, "wb");
    if (!file || fputs(prefix, file) < 0 || fwrite(bytes, 1, count, file) != count ||
        fclose(file) != 0)
        abort();
}

static void open_context(void) {
    MPI_Init(NULL, NULL);
    anyrank_options options = ANYRANK_OPTIONS;
    options.threads = 1;
    if (anyrank_create(MPI_COMM_WORLD, &options, &context) != ANYRANK_OK) abort();
    fill_file("a.sigmf-data", "", (const uint8_t[48]){1}, 48);
    atexit(close_context);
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
    fill_file("a", "a,b,c\n1,2,3\n4,5,6\n7,8,9\n", bytes, 0);
    try_reading("a", (anyrank_read_options){.rows = text});
    try_reading("[a]", (anyrank_read_options){.rows = text, .thousands = count % 2 ? text : NULL});
    try_reading("a", (anyrank_read_options){.columns = text, .exclude = text + strlen(text) / 2});
    snprintf(source, sizeof source, "a:%s", text);
    try_reading(source, (anyrank_read_options){0});
    try_reading("a:u8,cols=3", (anyrank_read_options){.rows = text});
    fill_file("list", "", bytes, count);
    /* The names stay within the working folder. */
    if (!memchr(bytes, '/', count)) try_reading("@list", (anyrank_read_options){0});
#else
    static const char *const marks[] = {NULL, NULL, ".", ",", " "};
    fill_file(FUZZ_FILE, FUZZ_PREFIX, bytes, count);
    try_reading(FUZZ_FILE, (anyrank_read_options){.keep_sparse = count % 2,
                                                  .vector = count % 3,
                                                  .header = count % 7 % 3,
                                                  .thousands = marks[count % 5],
                                                  .keep_missing = count % 11 < 4,
                                                  .rows = count % 13 ? NULL : "::-2"});
#endif
    return 0;
}
