#include "kmeans/options.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *parse_clusters(const ar_field *field, const char *text, void *options) {
    ar_kmeans_request *r = options;
    anyrank_kmeans_options *o = &r->options;
    o->clusters = o->last_clusters = o->cluster_step = o->cluster_list_length = 0;
    if (!strpbrk(text, ":,")) return AR_POSITIVE_WHOLE.parse(field, text, options);
    const bool listed = strchr(text, ',');
    double numbers[AR_LONGEST_CLUSTER_LIST];
    const int count =
        ar_read_numbers(text, listed ? ',' : ':', numbers, listed ? AR_COUNT(numbers) : 3);
    int64_t *values = memset(r->cluster_list, 0, sizeof r->cluster_list);
    bool whole = count > 1;
    for (int i = 0; i < count && (whole &= ar_is_whole(numbers[i], 1)); i++)
        values[i] = (int64_t)numbers[i];
    if (listed)
        o->cluster_list = values, o->cluster_list_length = count;
    else
        o->clusters = values[0], o->last_clusters = values[1], o->cluster_step = values[2];
    return whole ? NULL : "a whole number from 1, a range A:B[:STEP] or a list A,B,C of up to 256";
}

static const char INITS[] = "kmeans++|random|first", METRICS[] = "euclidean|cosine";

/* Anything but one of those words names a file. */
static const char *parse_init(const ar_field *field, const char *text, void *options) {
    ar_kmeans_request *r = options;
    const int number = ar_find_choice(INITS, text);
    r->has_init = true;
    if (number < 0) return AR_SOURCE.parse(field, text, options);
    r->options.init = (anyrank_init)number;
    ar_set_source(field, options, NULL);
    return NULL;
}

/* In powers of 1024, as SLURM counts. */
static const char *parse_bytes(const ar_field *field, const char *text, void *options) {
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1)), end += 1 + (end[1] == 'i');
    if (end[*end == 'B' || *end == 'b'] || !(bytes >= 1 && bytes < 0x1p62))
        return "a size such as 200M or 8G";
    *(int64_t *)ar_member(field, options) = (int64_t)bytes;
    return NULL;
}

static const char *parse_share(const ar_field *field, const char *text, void *options) {
    return AR_NOT_NEGATIVE.parse(field, text, options) || *(double *)ar_member(field, options) > 1
               ? "a share from 0 to 1"
               : NULL;
}

static const char *parse_feature_axes(const ar_field *field, const char *text, void *options) {
    const char *wanted = AR_WHOLE.parse(field, text, options);
    int64_t *axes = ar_member(field, options);
    if (*axes == 0) *axes = ANYRANK_NO_FEATURE_AXES;
    return wanted;
}

static const char *parse_table_path(const ar_field *field, const char *text, void *options) {
    return ar_holds_one_array(text) ? AR_PATH.parse(field, text, options)
                                    : "a name that ends in .csv or .npy";
}

static const char *parse_wide_flag(const ar_field *field, const char *text, void *options) {
    (void)text;
    *(int64_t *)ar_member(field, options) = 1;
    return NULL;
}

static const ar_syntax CLUSTERS = {ANYRANK_NUMBERS, .parse = parse_clusters, .separator = ','},
                       INIT = {ANYRANK_ARRAY, .parse = parse_init},
                       BYTES = {ANYRANK_TEXT, .parse = parse_bytes},
                       SHARE = {ANYRANK_NUMBER, .parse = parse_share},
                       AXES = {ANYRANK_INTEGER, .parse = parse_feature_axes},
                       TABLE_PATH = {ANYRANK_PATH, .parse = parse_table_path},
                       WIDE_FLAG = {ANYRANK_FLAG, .parse = parse_wide_flag};

#define MEMBER(name) AR_MEMBER(anyrank_kmeans_options, name)
#define REQUEST(name) AR_REQUEST(ar_kmeans_request, name)

const ar_options_type AR_KMEANS_OPTIONS = {
    &(const anyrank_kmeans_options)ANYRANK_KMEANS_OPTIONS,
    (const ar_field[]){
        {REQUEST(points), AR_MAIN_INPUT("points")},
        {MEMBER(clusters),
         AR_OPTION("clusters", CLUSTERS, "K|A:B[:STEP]|A,B",
                   "number of clusters; a range or list fits each and keeps the best"),
         .letter = 'k', .as_keyword = "k"},
        {MEMBER(centroids),
         AR_INPUT("init", INIT, "HOW", "kmeans++ (default), random, first, or a FILE of centroids"),
         .is_whole = true},
        {MEMBER(restarts),
         AR_OPTION("n_init", AR_POSITIVE_WHOLE, "N", "keep the best of N starts (default 1)")},
        {MEMBER(tolerance),
         AR_OPTION("tol", AR_NOT_NEGATIVE, "T",
                   "stop at this squared shift over the variance (default 1e-4)")},
        {MEMBER(label_tolerance),
         AR_OPTION("tol_labels", SHARE, "S",
                   "stop instead when at most this share of labels changes")},
        {MEMBER(inertia_tolerance),
         AR_OPTION("tol_inertia", SHARE, "T",
                   "also stop when the inertia falls by less than this share")},
        {MEMBER(sample),
         AR_OPTION("sample", AR_POSITIVE_WHOLE, "N", "fit on N random rows, then label all")},
        {MEMBER(max_size),
         AR_OPTION("max_size", AR_POSITIVE_WHOLE, "N", "no cluster takes more than N points")},
        {MEMBER(batch),
         AR_OPTION("batch", AR_FLAG, NULL, "the first axis counts separate problems")},
        {MEMBER(subspaces),
         AR_OPTION("subspaces", AR_POSITIVE_WHOLE, "M",
                   "cluster M equal runs of the columns apart: a product quantiser")},
        {MEMBER(memory_limit), AR_OPTION("memory_limit", BYTES, "SIZE",
                                         "a rank's budget for points, as in 8G; the rest streams")},
        {MEMBER(missing), AR_OPTION("missing", AR_CHOICE, "refuse|drop|mean",
                                    "what to do with gaps; a dropped row gets the label -1")},
        {MEMBER(feature_axes), AR_OPTION("feature_axes", AXES, "N",
                                         "the last N axes are features, and the others points")},
        {REQUEST(id_column),
         AR_OPTION("id", AR_TEXT, "COLUMN", "names the rows in --labels-out, and is no feature")},
        {REQUEST(weight_column),
         AR_OPTION("weight_column", AR_TEXT, "COLUMN", "weighs the points, and is no feature")},
        {MEMBER(weights), AR_INPUT("weights", AR_SOURCE, "FILE", "one weight for each point")},
        {MEMBER(standardize),
         AR_OPTION("standardize", AR_FLAG, NULL, "give each column mean 0 and deviation 1")},
        {MEMBER(metric),
         AR_OPTION("metric", AR_CHOICE, METRICS, "cosine scales rows and centroids to length 1")},
        {MEMBER(model),
         AR_INPUT("model", AR_SOURCE, "FILE", "only label, with an earlier output's centroids"),
         .is_whole = true},
        {MEMBER(column_means), AR_INPUT("column_means", AR_SOURCE, "FILE", NULL), .is_whole = true},
        {MEMBER(distances),
         AR_OPTION("distances", AR_FLAG, NULL, "also write each point's distance to its centroid")},
        {MEMBER(all_distances), AR_OPTION("all_distances", WIDE_FLAG, NULL,
                                          "also write each point's distance to every centroid")},
        {MEMBER(nearest), AR_OPTION("nearest", AR_POSITIVE_WHOLE, "N",
                                    "also write each point's N nearest centroids")},
        {MEMBER(exemplars),
         AR_OPTION("exemplars", AR_FLAG, NULL, "also write the row nearest each centroid")},
        {REQUEST(labels_out),
         AR_OPTION("labels_out", TABLE_PATH, "FILE", "write the labels as .csv or .npy")},
        {REQUEST(centroids_out),
         AR_OPTION("centroids_out", TABLE_PATH, "FILE", "write the centroids as .csv or .npy")},
        {MEMBER(bounds), AR_OPTION("bounds", AR_CHOICE, "auto|on|off",
                                   "skip pairs that cannot matter; same labels either way")},
        {MEMBER(filter),
         AR_OPTION("filter", AR_CHOICE, "auto|on|off",
                   "narrow candidates by a matrix product; same labels either way")},
        {MEMBER(init), .syntax = &AR_CHOICE, .form = INITS},
        {MEMBER(max_iterations), .syntax = &AR_WHOLE},
        {MEMBER(cluster_step), .syntax = &AR_WHOLE},
        {MEMBER(iterations)},
        {MEMBER(seed)},
        {MEMBER(precision)},
        {MEMBER(last_clusters)},
        {MEMBER(cluster_list_length)},
        {MEMBER(cluster_list), .agreement = AR_MAY_DIFFER},
        {MEMBER(overwrite_points), .agreement = AR_MAY_DIFFER},
        {MEMBER(row_source), .agreement = AR_MAY_DIFFER},
        {"keep_missing", .option = "--missing drop or mean", .as_keyword = "missing drop or mean"},
        {0}}};

#define AT(member, sort) .offset = offsetof(ar_kmeans_answer, member), .kind = ANYRANK_##sort
#define RESULT(member, sort) #member, AT(result.member, sort)

const ar_result_type AR_KMEANS_RESULTS = {
    sizeof(anyrank_kmeans_result),
    (const ar_result_field[]){
        {RESULT(centroids, ARRAY), .digested = true},
        {RESULT(labels, ARRAY), .digested = true},
        {"inertia_bits", AT(inertia, ARRAY), .digested = true, .hidden = true},
        {RESULT(inertia, NUMBER)},
        {RESULT(counts, ARRAY), .listed = true},
        {RESULT(history, ARRAY)},
        {RESULT(distances, ARRAY), .optional = true},
        {RESULT(all_distances, ARRAY), .optional = true},
        {RESULT(nearest_labels, ARRAY), .optional = true},
        {RESULT(nearest_distances, ARRAY), .optional = true},
        {RESULT(exemplars, ARRAY), .optional = true},
        {RESULT(sweep, ARRAY), .optional = true},
        {RESULT(problems, ARRAY), .optional = true},
        {RESULT(model, ARRAY)},
        {RESULT(column_means, ARRAY), .optional = true},
        {"k", AT(k, INTEGER)},
        {"metric", AT(metric, CHOICE), METRICS},
        {RESULT(streamed, FLAG)},
        {RESULT(dropped, INTEGER)},
        {"columns", .kind = ANYRANK_TEXTS, .optional = true},
        {0}}};
