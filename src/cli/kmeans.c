/* anyrank kmeans */
#include "kmeans.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef kmeans_state state;

static const char *parse_clusters(const option_spec *spec, const char *text, void *field) {
    cluster_choice *choice = memset(field, 0, sizeof *choice);
    if (!strpbrk(text, ":,")) return parse_positive(spec, text, choice->values);
    const bool listed = strchr(text, ',');
    double numbers[LONGEST_CLUSTER_LIST];
    const int count = read_numbers(text, listed ? ',' : ':', numbers, listed ? COUNT(numbers) : 3);
    bool whole = count > 1;
    for (int i = 0; i < count && (whole &= numbers[i] >= 1 && numbers[i] < 0x1p62 &&
                                           numbers[i] == floor(numbers[i]));
         i++)
        choice->values[i] = (int64_t)numbers[i];
    choice->length = listed ? count : 0;
    return whole ? NULL : "a whole number from 1, a range A:B[:STEP] or a list A,B,C of up to 256";
}

/* In powers of 1024, as SLURM counts. */
static const char *parse_bytes(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1)), end += 1 + (end[1] == 'i');
    if (end[*end == 'B' || *end == 'b'] || !(bytes >= 1 && bytes < 0x1p62))
        return "a size such as 200M or 8G";
    *(int64_t *)field = (int64_t)bytes;
    return NULL;
}

static const char *parse_share(const option_spec *spec, const char *text, void *field) {
    return parse_number(spec, text, field) || *(double *)field < 0 || *(double *)field > 1
               ? "a share from 0 to 1"
               : NULL;
}

#define AT(field) offsetof(state, field)

static const option_spec OPTIONS[] = {
    {"clusters", parse_clusters, AT(clusters), "K|A:B[:STEP]|A,B",
     "number of clusters; a range or list fits each and keeps the best", 'k'},
    {"init", parse_source, AT(init), "HOW",
     "kmeans++ (default), random, first, or a FILE of centroids", 0},
    {"n-init", parse_positive, AT(options.restarts), "N", "keep the best of N starts (default 1)",
     0},
    {"tol", parse_number, AT(options.tolerance), "T",
     "stop at this squared shift over the variance (default 1e-4)", 0},
    {"tol-labels", parse_share, AT(options.label_tolerance), "S",
     "stop instead when at most this share of labels changes", 0},
    {"tol-inertia", parse_share, AT(options.inertia_tolerance), "T",
     "also stop when the inertia falls by less than this share", 0},
    {"sample", parse_positive, AT(options.sample), "N", "fit on N random rows, then label all", 0},
    {"memory-limit", parse_bytes, AT(options.memory_limit), "SIZE",
     "a rank's budget for points, as in 8G; the rest streams", 0},
    {"missing", parse_choice, AT(options.missing), "refuse|drop|mean",
     "what to do with gaps; a dropped row gets the label -1", 0},
    {"feature-axes", parse_count, AT(feature_axes), "N",
     "the last N axes are features, and the others points", 0},
    {"id", parse_text, AT(id_column), "COLUMN", "names the rows in --labels-out, and is no feature",
     0},
    {"weight-column", parse_text, AT(weight_column), "COLUMN",
     "weighs the points, and is no feature", 0},
    {"weights", parse_source, AT(weights_source), "FILE", "one weight for each point", 0},
    {"standardize", parse_flag, AT(options.standardize), NULL,
     "give each column mean 0 and deviation 1", 0},
    {"metric", parse_choice, AT(options.metric), "euclidean|cosine",
     "cosine scales rows and centroids to length 1", 0},
    {"model", parse_source, AT(model_source), "FILE",
     "only label, with an earlier output's centroids", 0},
    {"distances", parse_flag, AT(options.distances), NULL,
     "also write each point's distance to its centroid", 0},
    {"all-distances", parse_flag, AT(all_distances), NULL,
     "also write each point's distance to every centroid", 0},
    {"nearest", parse_positive, AT(options.nearest), "N",
     "also write each point's N nearest centroids", 0},
    {"exemplars", parse_flag, AT(options.exemplars), NULL,
     "also write the row nearest each centroid", 0},
    {"labels-out", parse_table_path, AT(labels_out), "FILE", "write the labels as .csv or .npy", 0},
    {"centroids-out", parse_table_path, AT(centroids_out), "FILE",
     "write the centroids as .csv or .npy", 0},
    {"bounds", parse_choice, AT(options.bounds), "auto|on|off",
     "skip pairs that cannot matter; same labels either way", 0},
    {"filter", parse_choice, AT(options.filter), "auto|on|off",
     "narrow candidates by a matrix product; same labels either way", 0},
    {0}};

static bool solve(cli_job *job) {
    state *s = job->state;
    anyrank_kmeans_free(job->ctx, &s->result);
    const anyrank_status status = anyrank_kmeans(job->ctx, &s->points, &s->options, &s->result);
    job->outcome = s->result.outcome;
    int64_t *exemplars = s->result.exemplars.data;
    for (int64_t i = 0; i < s->result.exemplars.rows; i++)
        if (exemplars[i] >= 0) exemplars[i] = number_in_input(job, exemplars[i]);
    return check(job, status);
}

static void describe(cli_job *job) {
    const state *s = job->state;
    const anyrank_kmeans_result *r = &s->result;
    add_dataset(job, "centroids", &r->centroids);
    add_dataset(job, "labels", &r->labels);
    job->digested = job->dataset_count;
    add_dataset(job, "counts", &r->counts);
    add_dataset(job, "history", &r->history);
    add_dataset(job, "distances", &r->distances);
    add_dataset(job, "all_distances", &r->all_distances);
    add_dataset(job, "nearest_labels", &r->nearest_labels);
    add_dataset(job, "nearest_distances", &r->nearest_distances);
    add_dataset(job, "exemplars", &r->exemplars);
    add_dataset(job, "sweep", &r->sweep);
    add_dataset(job, "model", &r->model);
    add_dataset(job, "column_means", &r->column_means);
    job->in_digest_only = (anyrank_array){.type = ANYRANK_F64,
                                          .axes = 1,
                                          .replicated = true,
                                          .shape = {1},
                                          .rows = 1,
                                          .data = (void *)&r->inertia};

    json_t *counts = json_array();
    for (int64_t i = 0; i < r->counts.rows; i++)
        json_array_append_new(counts, json_integer(((const int64_t *)r->counts.data)[i]));
    job->result = json_pack("{so so sI ss sb sI}", "inertia", json_number(r->inertia), "counts",
                            counts, "k", (json_int_t)r->counts.rows, "metric",
                            s->options.metric == ANYRANK_COSINE ? "cosine" : "euclidean",
                            "streamed", r->streamed, "dropped", (json_int_t)r->dropped);
    json_t *names = job->input.column_names ? json_array() : NULL;
    for (int64_t c = 0; names && c < r->centroids.shape[1]; c++)
        json_array_append_new(names, json_text(job->input.column_names[c]));
    if (names) json_object_set_new(job->result, "columns", names);
    int64_t points = 1;
    for (int axis = 0; axis < r->labels.axes; axis++)
        points *= r->labels.shape[axis];
    job->shape = (anyrank_array){
        .type = r->centroids.type, .axes = 2, .shape = {points, r->centroids.shape[1]}};
    job->work = (double)points * fmax((double)r->outcome.iterations, 1);
    job->work_unit = "points";
}

static void summarise(const cli_job *job) {
    enum { MOST_SHOWN = 12 };
    const state *s = job->state;
    const anyrank_kmeans_result *r = &s->result;
    if (r->sweep.rows)
        printf("  %-11s%8s %14s %18s %15s\n", "sweep", "k", "inertia", "Calinski-Harabasz",
               "Davies-Bouldin");
    for (const double *row = r->sweep.data;
         row && row < (const double *)r->sweep.data + 4 * r->sweep.rows && row[0] > 0; row += 4)
        printf("  %19.0f %14.6g %18.6g %15.4g%s\n", row[0], row[1], row[2], row[3],
               row[0] == (double)r->counts.rows ? "  best" : "");
    printf("  %-11s%.12g\n  %-10s", "inertia", r->inertia, "counts");
    for (int64_t i = 0; i < r->counts.rows && i < MOST_SHOWN; i++)
        printf(" %" PRId64, ((const int64_t *)r->counts.data)[i]);
    if (r->counts.rows > MOST_SHOWN) printf(" ... (%" PRId64 " clusters)", r->counts.rows);
    putchar('\n');
    if (r->dropped) printf("  %-11s%" PRId64 " rows with missing values\n", "dropped", r->dropped);
    if (r->streamed) printf("  %-11s%s\n", "memory", "the points were streamed");
    const char *const tables[] = {s->labels_out, s->centroids_out};
    for (int i = 0; i < COUNT(tables) && r->outcome.stop != ANYRANK_STOP_INTERRUPTED; i++)
        if (tables[i]) printf("  %-11s%s\n", "wrote", path_text(tables[i]).text);
}

static const field_name FIELD_NAMES[] = {{"clusters", "-k"},
                                         {"init", "--init"},
                                         {"centroids", "--init"},
                                         {"model", "--model"},
                                         {"restarts", "--n-init"},
                                         {"weights", "--weights"},
                                         {"standardize", "--standardize"},
                                         {"metric", "--metric"},
                                         {"tolerance", "--tol"},
                                         {"label_tolerance", "--tol-labels"},
                                         {"filter", "--filter"},
                                         {"inertia_tolerance", "--tol-inertia"},
                                         {"sample", "--sample"},
                                         {"nearest", "--nearest"},
                                         {"memory_limit", "--memory-limit"},
                                         {"missing", "--missing"},
                                         {"keep_missing", "--missing drop or mean"},
                                         {"feature_axes", "--feature-axes"},
                                         {0}};

const cli_verb kmeans_verb = {
    .name = "kmeans",
    .operand = "POINTS",
    .purpose = "Cluster the rows of a table by Lloyd's algorithm",
    .examples =
        "  mpirun -n 4 anyrank kmeans points.h5:/x -k 100 -o clusters.h5\n"
        "  anyrank kmeans table.csv --id id -k 2:10 --standardize --labels-out labels.csv\n"
        "  anyrank kmeans 'part-*.npy' -k 4096 --metric cosine --memory-limit 8G -o clusters.h5\n"
        "  anyrank kmeans new.csv --exclude id --model clusters.h5 --distances -o labels.h5\n",
    .takes = TAKES_FILES | TAKES_SOLVING | TAKES_ITERATIONS,
    .options = OPTIONS,
    .names = FIELD_NAMES,
    .defaults = &(const state){.options = ANYRANK_KMEANS_OPTIONS,
                               .feature_axes = -1,
                               .result = ANYRANK_KMEANS_RESULT},
    .state_size = sizeof(state),
    .read = read_kmeans_inputs,
    .solve = solve,
    .describe = describe,
    .summarise = summarise,
    .name_files = name_kmeans_tables,
    .write = write_kmeans_tables,
};
