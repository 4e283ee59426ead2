#include "io/names.h"

#include "mpi/collective.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    ar_device *device;
    char *text; /* a path and a detail for each file, each with its terminator */
    int64_t capacity;
    struct {
        int64_t bytes, count, many;
    } sizes;
    const char *output; /* if set, a list that is this file is entered too */
} listing;

static bool exists(const char *path) {
    ar_refresh_name(path);
    return access(path, F_OK) == 0;
}

/* Splits FILE:DETAIL at the last colon that leaves an existing file. Returns whether there is one.
 */
static bool split(const char *text, char path[PATH_MAX], const char **detail) {
    snprintf(path, PATH_MAX, "%s", text);
    *detail = "";
    for (char *colon; !exists(path); *colon = '\0') {
        if (!(colon = strrchr(path, ':'))) return false;
        *detail = text + (colon - path) + 1;
    }
    return true;
}

static bool add_file(listing *l, const char *path, const char *detail) {
    if (++l->sizes.count > AR_MOST_FILES)
        return ar_refuse(l->device, "%s: there are more files than the limit of 100,000", path);
    const int64_t bytes = (int64_t)(strlen(path) + strlen(detail)) + 2;
    if (!ar_grow(l->device, &l->text, &l->capacity, l->sizes.bytes + bytes, 1)) return false;
    stpcpy(stpcpy(l->text + l->sizes.bytes, path) + 1, detail);
    l->sizes.bytes += bytes;
    return true;
}

static int in_natural_order(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool is_slice(const char *path) {
    return ar_has_suffix(path, ".tif") || ar_has_suffix(path, ".tiff");
}

/* Whether two names differ only in one number. If so, it gives both, and their lengths. */
static bool differ_in_a_number(const char *const names[2], int64_t numbers[2], size_t digits[2]) {
    size_t at = 0;
    while (names[0][at] && names[0][at] == names[1][at])
        at++;
    while (at > 0 && isdigit((unsigned char)names[0][at - 1]))
        at--;
    for (int i = 0; i < 2; i++)
        digits[i] = strspn(names[i] + at, "0123456789"),
        numbers[i] = strtoll(names[i] + at, NULL, 10);
    return digits[0] && digits[1] &&
           strcmp(names[0] + at + digits[0], names[1] + at + digits[1]) == 0;
}

/* A stack that lacks a slice would be joined without a trace. Every second or tenth may be meant.
 */
static void check_steps(ar_device *device, const char *const *paths, size_t count) {
    int64_t numbers[2], least = INT64_MAX, most = 0;
    size_t digits[2], widest = 0;
    for (size_t i = 1; i < count; i++) {
        if (!is_slice(paths[i]) || !differ_in_a_number(paths + i - 1, numbers, digits)) return;
        const int64_t step = numbers[1] - numbers[0];
        if (step > most) most = step, widest = i;
        least = ar_min(least, step);
    }
    if (most > least)
        ar_refuse(device,
                  "slices are missing between %s and %s; to join them all the same, name them in a "
                  "list, as @FILE",
                  paths[widest - 1], paths[widest]);
}

/* A shell puts 10 before 2, which shuffles a stack or a signal. */
static void check_order(ar_device *device, const char *const *paths, int count,
                        bool order_matters) {
    int64_t numbers[2];
    size_t digits[2];
    for (int i = 1; i < count; i++)
        if ((order_matters || is_slice(paths[i])) &&
            differ_in_a_number(paths + i - 1, numbers, digits) && digits[0] > digits[1])
            ar_refuse(device,
                      "%s comes before %s, as a shell orders them; quote the pattern to join the "
                      "files by "
                      "their numbers, or name them in a list, as @FILE",
                      paths[i - 1], paths[i]);
}

static bool add_matches(listing *l, const char *text, const char *detail) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s", text);
    glob_t found;
    for (char *colon; glob(pattern, GLOB_NOSORT, NULL, &found) != 0; *colon = '\0') {
        globfree(&found);
        if (!(colon = strrchr(pattern, ':')))
            return ar_refuse(l->device, "%s: no file has this name or matches this pattern", text);
        detail = text + (colon - pattern) + 1;
    }
    l->sizes.many = true;
    qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, in_natural_order);
    if (!l->output) check_steps(l->device, (const char *const *)found.gl_pathv, found.gl_pathc);
    for (size_t i = 0; i < found.gl_pathc && add_file(l, found.gl_pathv[i], detail); i++)
        ;
    globfree(&found);
    return !ar_failed(l->device);
}

/* A file that has the literal name wins. Most names need no look at the disk. */
static bool add_name(listing *l, const char *text, const char *detail) {
    char path[PATH_MAX];
    const char *own;
    if (!strpbrk(text, ":*?[")) return add_file(l, text, detail);
    if (!split(text, path, &own) && strpbrk(text, "*?[")) return add_matches(l, text, detail);
    return add_file(l, path, *own ? own : detail);
}

static bool leads_to_a_file(const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)strcspn(text, ":"), text);
    glob_t found = {0};
    const bool leads = split(text, (char[PATH_MAX]){""}, &(const char *){NULL}) ||
                       glob(path, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return leads;
}

/* Without its blanks; empty for a comment. */
static char *trimmed(char *line) {
    if (strncmp(line, "\xef\xbb\xbf", 3) == 0) line += 3;
    line += strspn(line, " \t");
    for (size_t length = strlen(line); length && isspace((unsigned char)line[length - 1]);)
        line[--length] = '\0';
    if (*line == '#' && access(line, F_OK) != 0) *line = '\0';
    return line;
}

/* Names count from the working folder or, if the first is not there, from the list's own. */
static void add_lines(listing *l, FILE *file, const char *list, const char *detail) {
    char line[2 * PATH_MAX], name[3 * PATH_MAX];
    int folder = -1;
    for (long at = 0, number = 1; !ar_failed(l->device) && fgets(line, sizeof line, file);
         at = ftell(file), number++) {
        if ((long)strlen(line) != ftell(file) - at || strlen(line) == sizeof line - 1 ||
            strcspn(line, "\r") + 3 < strlen(line)) {
            ar_refuse(l->device,
                      "%s: line %ld is not a name; a list is UTF-8 text with a file on each line",
                      list, number);
            return;
        }
        const char *text = trimmed(line);
        if (!*text) continue;
        if (folder < 0 && *text != '/')
            folder = leads_to_a_file(text) ? 0 : (int)(basename(list) - list);
        snprintf(name, sizeof name, "%.*s%s", *text == '/' ? 0 : folder, list, text);
        add_name(l, name, detail);
    }
    if (ferror(file)) ar_fail(l->device, "%s: cannot read: %s", list, strerror(errno));
}

static void add_list(listing *l, const char *text) {
    char list[PATH_MAX];
    const char *detail;
    struct stat status;
    split(text, list, &detail);
    if (l->output && ar_same_file(list, l->output)) add_file(l, list, "");
    errno = EINVAL;
    FILE *file = stat(list, &status) == 0 && S_ISREG(status.st_mode) ? fopen(list, "re") : NULL;
    const int64_t before = l->sizes.count;
    if (file)
        add_lines(l, file, list, detail), fclose(file);
    else
        ar_refuse(l->device, "%s: cannot open the list: %s", list,
                  errno == EINVAL ? "it is not a regular file" : strerror(errno));
    if (l->sizes.count == before) ar_refuse(l->device, "%s: the list names no file", list);
    l->sizes.many = true;
}

static void add_source(listing *l, const char *text) {
    if (strncmp(text, "gen:", 4) == 0)
        ar_refuse(l->device, "%s: a generator cannot be joined to other inputs", text);
    else if (*text == '@' && !split(text, (char[PATH_MAX]){""}, &(const char *){NULL}))
        add_list(l, text + 1);
    else
        add_name(l, text, "");
}

static void forgive_bad_input(ar_device *device) {
    if (device->error.status == ANYRANK_ERROR_INPUT) device->error = (ar_error){0};
}

static bool in_one_folder(const char *first, const char *second) {
    const ptrdiff_t length = basename(first) - first;
    return basename(second) - second == length && memcmp(first, second, length) == 0;
}

static bool expand(anyrank_context *ctx, const char *const *sources, int count, const char *output,
                   ar_names *names) {
    listing l = {.device = &ctx->device, .sizes.many = count > 1, .output = output};
    for (int i = 0; ctx->comm.rank == 0 && i < count && !ar_failed(l.device); i++) {
        add_source(&l, sources[i]);
        if (output) forgive_bad_input(l.device);
    }
    if (!ar_agree(&ctx->comm)) return false;
    l.sizes.count = ar_min(l.sizes.count, AR_MOST_FILES);
    if (!ar_broadcast(&ctx->comm, &l.sizes, sizeof l.sizes, 0)) return false;
    const bool own = !l.sizes.many && l.sizes.count == 1;
    if (ctx->comm.rank > 0 && own) {
        char path[PATH_MAX];
        const char *detail;
        split(sources[0], path, &detail);
        l = (listing){.device = l.device};
        add_file(&l, path, detail);
    } else if (ctx->comm.rank > 0) {
        l.text = ar_allocate(l.device, AR_HOST, l.sizes.bytes, 1);
    }
    *names = (ar_names){l.sizes.count, l.sizes.many,
                        ar_allocate(l.device, AR_HOST, l.sizes.count, sizeof(char *)),
                        ar_allocate(l.device, AR_HOST, l.sizes.count, sizeof(char *))};
    if (!ar_agree(&ctx->comm) || !names->details) return false;
    if (!own && !ar_broadcast(&ctx->comm, l.text, l.sizes.bytes, 0)) return false;
    const char *at = l.text;
    for (int64_t i = 0; at && i < names->count; i++, at += strlen(at) + 1) {
        if (i == 0 || !in_one_folder(names->paths[i - 1], at)) ar_refresh_name(at);
        names->paths[i] = at;
        at += strlen(at) + 1;
        names->details[i] = *at ? at : NULL;
    }
    return true;
}

bool ar_expand_names(anyrank_context *ctx, const char *const *sources, int count,
                     bool order_matters, ar_names *names) {
    check_order(&ctx->device, sources, count, order_matters);
    return expand(ctx, sources, count, NULL, names);
}

void ar_name_source(ar_source *source, anyrank_context *ctx, const anyrank_read_options *options,
                    const ar_names *names, int64_t file) {
    *source = (ar_source){.ctx = ctx,
                          .options = *options,
                          .detail = names->details[file],
                          .one_of_many = names->many,
                          .file = -1};
    snprintf(source->path, sizeof source->path, "%s", names->paths[file]);
}

bool ar_draws_on(anyrank_context *ctx, const char *const *sources, int count, const char *path) {
    ar_names names;
    if (!expand(ctx, sources, count, path, &names)) return false;
    const ar_range share = ar_share(names.count, ctx->comm.rank, ctx->comm.ranks);
    bool draws = false;
    for (int64_t file = share.begin; file < share.end && !draws; file++) {
        const ar_scope scope = ar_scope_begin(&ctx->device);
        ar_source source;
        ar_name_source(&source, ctx, &(anyrank_read_options){0}, &names, file);
        draws = ar_source_draws_on(&source, path);
        forgive_bad_input(&ctx->device);
        ar_scope_end(&ctx->device, scope);
    }
    return draws;
}
