/* A job's inputs: files, or the arrays that its caller has given in their place. */
#include "job/job.h"

#include "mpi/collective.h"

#include <stdio.h>
#include <string.h>

static ar_text names_text(const char *const *names) {
    ar_text out = {""};
    for (size_t used = 0; names && *names && used < sizeof out.text; names++)
        used += snprintf(out.text + used, sizeof out.text - used, "%s%s", used ? ", " : "", *names);
    return out;
}

/* What a rank's share has in common with all the others. */
typedef struct {
    anyrank_array array;
    uint64_t names;
    ar_text names_text;
} share;

static share share_of(const ar_input *input) {
    share own = {input->given, .names_text = names_text(input->column_names)};
    for (const char *const *name = input->column_names; name && *name; name++)
        own.names = own.names * 31 + ar_hash_text(*name);
    return own;
}

/* An empty share has no columns to pick from or to name, but must hold the same names. */
static bool share_names(ar_comm *comm, ar_input *input, int root) {
    const int64_t count = ar_count_texts(input->column_names);
    int64_t sizes[] = {count, 0};
    for (int64_t i = 0; i < count; i++)
        sizes[1] += (int64_t)strlen(input->column_names[i]) + 1;
    if (!ar_broadcast(comm, sizes, sizeof sizes, root)) return false;
    if (sizes[0] == 0) input->column_names = NULL;
    if (sizes[0] == 0) return true;
    const char **names = ar_zeroed(comm->device, AR_HOST, sizes[0] + 1, sizeof *names);
    char *text = ar_allocate(comm->device, AR_HOST, sizes[1], 1), *end = text;
    if (!ar_agree(comm) || !names || !text) return false;
    for (int64_t i = 0; comm->rank == root && i < count; i++)
        end = stpcpy(end, input->column_names[i]) + 1;
    if (!ar_broadcast(comm, text, sizes[1], root)) return false;
    for (int64_t i = 0; i < sizes[0]; text += strlen(text) + 1)
        names[i++] = text;
    input->column_names = names;
    return true;
}

/* The first rank with rows is the model for the others. */
static bool join(ar_comm *comm, ar_input *input) {
    anyrank_array *own = &input->given;
    int64_t root = own->rows ? comm->rank : comm->ranks;
    ar_reduce(comm, &root, 1, AR_WORDS, AR_LEAST);
    root %= comm->ranks;
    const share mine = share_of(input);
    share model = mine;
    ar_broadcast(comm, &model, sizeof model, (int)root);
    if (own->rows == 0) {
        own->type = model.array.type, own->axes = model.array.axes;
        memcpy(own->shape, model.array.shape, sizeof own->shape);
    } else if (mine.names != model.names) {
        ar_refuse(comm->device, "the ranks' columns of %s differ: [%s] and [%s]",
                  input->field->option, model.names_text.text, mine.names_text.text);
    }
    return ar_agree(comm) && (!model.names || share_names(comm, input, (int)root));
}

bool ar_join_shares(anyrank_job *job) {
    ar_comm *comm = &job->ctx->comm;
    for (ar_input *input = job->inputs; input < job->inputs + job->input_count; input++) {
        anyrank_array *own = &input->given;
        if (!ar_present(own) || (job->plan && !input->field->of_each_solve)) continue;
        if (comm->ranks > 1 && !join(comm, input)) return false;
        own->replicated = input->field->is_whole;
        own->first_row = own->replicated ? 0 : ar_count_before(comm, own->rows);
        own->shape[0] = own->replicated ? own->rows : ar_count(comm, own->rows);
    }
    return true;
}

static bool take_array(anyrank_context *ctx, const ar_input *input,
                       const anyrank_read_options *options, anyrank_array *array,
                       anyrank_source_info *info) {
    if (options->rows || options->columns || options->exclude)
        return ar_refuse(
            &ctx->device,
            "`rows`, `columns` and `exclude` pick from files; index an array yourself");
    const char *name = input->field->option;
    *array = input->given;
    const bool by_name = options->names && input->column_names;
    if (by_name &&
        anyrank_pick_columns(ctx, &input->given, name, input->column_names, options->names, array))
        return false;
    if (info)
        *info = (anyrank_source_info){
            sizeof *info, .column_names = by_name ? options->names : input->column_names,
            .row_step = 1};
    if (options->vector && array->axes == 2 && array->shape[1] == 1 && !array->row_starts)
        array->axes = 1;
    if (!options->precision || ar_is_narrow(array->type) ||
        ar_precision(array->type) == options->precision)
        return true;
    const anyrank_array original = *array;
    return !anyrank_convert(ctx, &original, name, array);
}

bool ar_read_input(anyrank_job *job, const ar_input *input, const anyrank_read_options *options,
                   anyrank_array *array, anyrank_source_info *info) {
    anyrank_context *ctx = job->ctx;
    if (info) info->size = sizeof *info;
    return ar_present(&input->given) ? take_array(ctx, input, options, array, info)
                                     : !anyrank_read_files(ctx, input->sources, input->source_count,
                                                           options, array, info);
}

bool ar_read_main(anyrank_job *job, const anyrank_array *member) {
    ar_input *input = ar_input_of(member);
    return !input || ar_read_input(job, input, &job->read, &input->array, &job->input);
}

bool ar_read_extra(anyrank_job *job, const anyrank_array *member, anyrank_read_options options,
                   anyrank_source_info *info) {
    ar_input *input = ar_input_of(member);
    options.size = sizeof options;
    options.header = job->read.header == ANYRANK_OFF ? ANYRANK_OFF : ANYRANK_AUTO;
    options.header_if_in_doubt |= job->read.header == ANYRANK_ON;
    options.thousands = job->read.thousands;
    return !input || ar_read_input(job, input, &options, &input->array, info);
}

bool ar_check_strides(anyrank_job *job, const anyrank_array *member, const int64_t strides[2]) {
    if (strides[0] && (ar_source_of(member) || job->read.precision))
        ar_refuse(&job->ctx->device, "`strides` describe an array, and take no `precision`");
    return ar_agree(&job->ctx->comm);
}

const char *ar_join_lists(anyrank_job *job, const char *first, const char *second) {
    if (!first || !second) return first ? first : second;
    const int64_t bytes = (int64_t)(strlen(first) + strlen(second) + 2);
    char *joined = ar_allocate(&job->ctx->device, AR_HOST, bytes, 1);
    if (joined) snprintf(joined, bytes, "%s,%s", first, second);
    return joined;
}
