/* anyrank kmeans */
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    anyrank_kmeans_options options;
    const char *init, *weights_source, *model_source;
    bool all_distances;
    anyrank_array points, centroids, weights, model;
    anyrank_kmeans_result result;
} state;

static const char *parse_share(const option_spec *spec, const char *text, void *field) {
    return parse_number(spec, text, field) || *(double *)field < 0 || *(double *)field > 1
               ? "a share from 0 to 1"
               : NULL;
}

#define AT(field) offsetof(state, field)

static const option_spec OPTIONS[] = {
    {"clusters", parse_positive, AT(options.clusters), "K", "number of clusters", 'k'},
    {"init", parse_source, AT(init), "HOW",
     "kmeans++ (default), random, first, or a FILE of centroids", 0},
    {"n-init", parse_positive, AT(options.restarts), "N", "keep the best of N starts (default 1)",
     0},
    {"tol", parse_number, AT(options.tolerance), "T",
     "stop at this squared shift over the variance (default 1e-4)", 0},
    {"tol-labels", parse_share, AT(options.label_tolerance), "S",
     "stop instead when at most this share of labels changes", 0},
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
    {"filter", parse_choice, AT(options.filter), "auto|on|off",
     "narrow candidates by a matrix product; same labels either way", 0},
    {0}};

static bool read_model(cli_job *job) {
    state *s = job->state;
    static char text[60001];
    const bool is_file = !find_given(job, s->model_source);
    if (s->init || s->options.standardize || (is_file && s->options.metric != ANYRANK_EUCLIDEAN) ||
        job->settings.iterations > 0)
        return refuse(job, "--model brings its own centroids, scaling and metric, and only labels");
    if (!is_file) return read_extra(job, s->model_source, (anyrank_read_options){0}, &s->model);
    if (!check(job, anyrank_read_attribute(job->ctx, s->model_source, "report", text, sizeof text)))
        return false;
    json_t *report = json_loads(text, 0, NULL);
    const char *metric = NULL;
    json_unpack(report, "{s{ss}}", "result", "metric", &metric);
    if (metric && strcmp(metric, "cosine") == 0) s->options.metric = ANYRANK_COSINE;
    json_decref(report);
    if (!metric) return refuse(job, "%s is not an output of anyrank kmeans", s->model_source);
    return read_extra(job, s->model_source, (anyrank_read_options){.usual_dataset = "/model"},
                      &s->model);
}

static bool read_inputs(cli_job *job) {
    static const option_spec ways = {.value = "kmeans++|random|first"};
    state *s = job->state;
    anyrank_kmeans_options *o = &s->options;
    const char *start = s->init && parse_choice(&ways, s->init, &o->init) ? s->init : NULL;
    if (!o->clusters && !start && !s->model_source)
        return refuse(job, "kmeans needs -k, --init FILE or --model FILE");
    if ((s->model_source && !read_model(job)) || !read_main(job, NULL, &s->points)) return false;
    o->centroids = &s->centroids;
    o->weights = &s->weights;
    o->model = &s->model;
    o->seed = job->settings.seed;
    o->iterations = job->settings.iterations;
    o->max_iterations = job->settings.max_iterations;
    o->overwrite_points = job->settings.repeat == 0 && !find_given(job, job->arguments.operands[0]);
    o->all_distances = s->all_distances;
    const anyrank_type type = s->points.type == ANYRANK_F32 ? ANYRANK_F32 : ANYRANK_F64;
    return read_extra(job, start,
                      (anyrank_read_options){.precision = type, .usual_dataset = "/centroids"},
                      &s->centroids) &&
           read_extra(job, s->weights_source,
                      (anyrank_read_options){.precision = type, .vector = true}, &s->weights);
}

static bool solve(cli_job *job) {
    state *s = job->state;
    anyrank_kmeans_free(job->ctx, &s->result);
    const anyrank_status status = anyrank_kmeans(job->ctx, &s->points, &s->options, &s->result);
    job->outcome = s->result.outcome;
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
    add_dataset(job, "model", &r->model);
    job->in_digest_only = (anyrank_array){.type = ANYRANK_F64,
                                          .axes = 1,
                                          .replicated = true,
                                          .shape = {1},
                                          .rows = 1,
                                          .data = (void *)&r->inertia};

    json_t *counts = json_array();
    for (int64_t i = 0; i < r->counts.rows; i++)
        json_array_append_new(counts, json_integer(((const int64_t *)r->counts.data)[i]));
    job->result = json_pack("{so so sI ss}", "inertia", json_number(r->inertia), "counts", counts,
                            "k", (json_int_t)r->counts.rows, "metric",
                            s->options.metric == ANYRANK_COSINE ? "cosine" : "euclidean");
    job->shape = (anyrank_array){
        .type = s->points.type, .axes = 2, .shape = {s->points.shape[0], r->centroids.shape[1]}};
    job->work = (double)s->points.shape[0] * fmax((double)r->outcome.iterations, 1);
    job->work_unit = "points";
}

static void summarise(const cli_job *job) {
    enum { MOST_SHOWN = 12 };
    const anyrank_kmeans_result *r = &((const state *)job->state)->result;
    printf("  %-11s%.12g\n  %-10s", "inertia", r->inertia, "counts");
    for (int64_t i = 0; i < r->counts.rows && i < MOST_SHOWN; i++)
        printf(" %" PRId64, ((const int64_t *)r->counts.data)[i]);
    if (r->counts.rows > MOST_SHOWN) printf(" ... (%" PRId64 " clusters)", r->counts.rows);
    putchar('\n');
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
                                         {0}};

const cli_verb kmeans_verb = {
    .name = "kmeans",
    .operand = "POINTS",
    .purpose = "Cluster the rows of a table by Lloyd's algorithm",
    .examples =
        "  mpirun -n 4 anyrank kmeans points.h5:/x -k 100 -o clusters.h5\n"
        "  anyrank kmeans table.csv --exclude id -k 5 --standardize --n-init 10 -o clusters.h5\n"
        "  anyrank kmeans new.csv --exclude id --model clusters.h5 --distances -o labels.h5\n",
    .takes = TAKES_FILES | TAKES_SOLVING | TAKES_ITERATIONS,
    .options = OPTIONS,
    .names = FIELD_NAMES,
    .defaults = &(const state){.options = ANYRANK_KMEANS_OPTIONS, .result = ANYRANK_KMEANS_RESULT},
    .state_size = sizeof(state),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
    .summarise = summarise,
};
