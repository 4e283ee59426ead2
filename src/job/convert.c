/* The verb convert, which only reads and writes. */
#include "job/job.h"

typedef struct {
    size_t size;
    const anyrank_array *input;
    int64_t compression;
    enum { REFUSE, KEEP } missing;
    bool sparse;
} request;

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    anyrank_array data;
} answer;

#define REQUEST(name) AR_REQUEST(request, name)

static const ar_options_type OPTIONS = {
    &(const request){.size = sizeof(request)},
    (const ar_field[]){
        {REQUEST(input), AR_MAIN_INPUT("input")},
        {REQUEST(compression),
         AR_OPTION("compress", AR_WHOLE, "LEVEL", "deflate an HDF5 output, from 1 (fastest) to 9")},
        {REQUEST(missing), AR_OPTION("missing", AR_CHOICE, "refuse|nan",
                                     "what to do with a table's empty and NA cells")},
        {REQUEST(sparse), AR_OPTION("keep_sparse", AR_FLAG, NULL, NULL)},
        {0}}};

static const ar_result_type RESULTS = {
    sizeof(answer),
    (const ar_result_field[]){{"data", offsetof(answer, data), .kind = ANYRANK_ARRAY}, {0}}};

static bool read_input(anyrank_job *job) {
    const request *r = job->request;
    if (r->compression > 9)
        return ar_refuse(&job->ctx->device, "`compress` needs a level from 0 to 9");
    job->read.keep_integers = true;
    job->read.keep_missing = r->missing == KEEP;
    job->read.keep_sparse = r->sparse;
    return ar_read_main(job, r->input);
}

static bool solve(anyrank_job *job) {
    ((answer *)job->report->answer)->data = *((const request *)job->request)->input;
    return true;
}

static void describe(anyrank_job *job) {
    const request *r = job->request;
    ar_set_work(job->report, r->input, 0, "");
    ar_set_columns(job->report, &job->ctx->device, job->input.column_names, r->input->shape[1]);
    job->contents.compression = (int)r->compression;
    job->contents.voxel_size = job->input.voxel_size[0] != 0 ? job->input.voxel_size : NULL;
}

const ar_verb AR_CONVERT_VERB = {
    .name = "convert",
    .purpose = "Write any input as HDF5 (dataset /data), .npy or .csv",
    .headings = 1 << AR_OF_FILES,
    .options = &OPTIONS,
    .results = &RESULTS,
    .request_bytes = sizeof(request),
    .answer_bytes = sizeof(answer),
    .read = read_input,
    .solve = solve,
    .describe = describe,
};
