/* The public calls that write, and the choice of format. */
#include "io/write/output.h"

#include "io/names.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <stdio.h>
#include <unistd.h>

static bool is_hdf5(const ar_output *out) {
    return out->is_checkpoint ||
           (!ar_has_suffix(out->path, ".npy") && !ar_has_suffix(out->path, ".csv"));
}

bool ar_try_output(ar_output *out) {
    ar_begin_output(out, is_hdf5(out));
    ar_close_output(out, false);
    ar_end_outputs(out, 1, false);
    return ar_agree_now(&out->ctx->comm);
}

/* Neither need exist yet. */
static bool lead_to_one_file(const char *first, const char *second) {
    char paths[2][PATH_MAX];
    ar_resolve_path(first, paths[0]);
    ar_resolve_path(second, paths[1]);
    return strcmp(paths[0], paths[1]) == 0 || ar_same_file(paths[0], paths[1]);
}

/* HDF5 under such a name would replace a file that was meant to stay, and open nowhere. */
static void check_ending(const ar_output *out) {
    static const struct {
        const char *endings, *advice;
    } others[] = {
        {".png .jpg .jpeg .svg .pdf .gif .bmp .webp .eps .html ",
         "anyrank-plot draws a picture from an HDF5 result"},
        {".parquet .arrow .feather .xlsx .xls .ods .tsv .txt .json .jsonl .xml .mtx .md .docx .gz "
         ".bz2 .xz .zst .zip .tar ",
         "anyrank convert writes .csv, which pandas and spreadsheets read"},
        {".npz .safetensors .pt .pth .pkl .mat .nc .h5ad .tif .tiff .nii .nrrd .mhd .wav .flac "
         ".mp3 .fvecs .ivecs .bvecs .fbin .sigmf-data .sigmf-meta ",
         "anyrank convert writes .npy, which numpy reads"},
        {".vtk .vti .vtu .vtr .vts ", "ParaView opens a poisson result that is named .vtkhdf"}};
    const char *dot = strrchr(basename(out->path), '.');
    char ending[16];
    snprintf(ending, sizeof ending, "%s ", dot ? dot : "none");
    for (int i = 0; i < AR_COUNT(others); i++)
        if (strcasestr(others[i].endings, ending))
            ar_refuse(&out->ctx->device, "%s: anyrank does not write %s files, so name it .h5; %s",
                      out->path, dot, others[i].advice);
}

/* Gives an output for each path, or NULL once the ranks have agreed on an error. */
static ar_output *name_outputs(anyrank_context *ctx, const char *const *paths, int count) {
    ar_output *outs = ar_allocate(&ctx->device, AR_HOST, count, sizeof *outs);
    for (int i = 0;
         outs && i < count && ar_require_pointer(ctx, paths ? paths[i] : NULL, "path") && paths;
         i++) {
        outs[i] = (ar_output){.ctx = ctx, .path = paths[i], .file = -1};
        check_ending(&outs[i]);
        if (ctx->checkpoints.store && lead_to_one_file(paths[i], ctx->checkpoints.path))
            ar_refuse_output(&outs[i], "it is also the checkpoint");
        for (int j = 0; j < i; j++)
            if (lead_to_one_file(paths[i], paths[j]))
                ar_refuse(&ctx->device, "the outputs %s and %s name the same file", paths[j],
                          paths[i]);
    }
    return ar_agree_now(&ctx->comm) ? outs : NULL;
}

anyrank_status anyrank_check_outputs(anyrank_context *ctx, const char *const *paths, int count,
                                     const char *const *sources, int source_count) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    for (int i = 0; i < source_count; i++)
        ar_require_pointer(ctx, sources ? sources[i] : NULL, "a source");
    ar_output *outs = name_outputs(ctx, paths, count);
    for (int i = 0; outs && i < count; i++) {
        if (ar_count(&ctx->comm, access(outs[i].path, F_OK) == 0) &&
            ar_draws_on(ctx, sources, source_count, outs[i].path))
            ar_refuse_output(&outs[i], "it is also an input");
        if (!ar_try_output(&outs[i])) break;
    }
    return ar_leave(ctx, scope);
}

anyrank_status anyrank_check_output(anyrank_context *ctx, const char *path,
                                    const char *const *sources, int source_count) {
    return anyrank_check_outputs(ctx, &path, 1, sources, source_count);
}

static bool write_contents(ar_output *out) {
    const anyrank_contents *contents = &out->contents;
    const bool is_table = contents->header && !is_hdf5(out) && ar_has_suffix(out->path, ".csv");
    for (int i = 0; i < contents->dataset_count; i++) {
        const anyrank_dataset *dataset = &contents->datasets[i];
        if (!ar_present(dataset->array)) continue;
        int64_t *starts;
        anyrank_array checked = *dataset->array;
        /* Only there is text welcome. */
        if (checked.type == ANYRANK_U8 && is_table &&
            (!checked.row_starts || checked.memory == ANYRANK_HOST))
            checked.type = ANYRANK_I32, checked.row_starts = NULL;
        if (!ar_partition_of(&out->ctx->comm, &checked, dataset->name, &starts)) return false;
        if (checked.row_starts) return ar_refuse_output(out, "sparse matrices are not written");
    }
    if (is_hdf5(out)) return ar_write_hdf5(out);
    if (contents->dataset_count < 1 || (contents->dataset_count > 1 && !is_table) ||
        !ar_present(contents->datasets->array) || contents->compression)
        return ar_refuse_output(out, ".npy and .csv files hold one array, uncompressed");
    return ar_has_suffix(out->path, ".npy") ? ar_write_npy(out, contents->datasets->array)
                                            : ar_write_csv(out);
}

bool ar_write_outputs(ar_output *outs, int count) {
    bool whole = true;
    /* The first rank stores all compressed chunks, so MPI-IO has no part in those. */
    for (ar_output *out = outs; whole && out < outs + count; out++)
        whole =
            ar_close_output(out, ar_begin_output(out, is_hdf5(out) && !out->contents.compression) &&
                                     write_contents(out));
    ar_end_outputs(outs, count, whole);
    if (count && !ar_agree_now(&outs->ctx->comm)) return false;
    for (int i = 0; i < count; i++)
        ar_refresh_name(outs[i].path); /* for whatever runs next on this rank's node */
    return true;
}

#define MEMBER(name) AR_MEMBER(anyrank_contents, name)
#define LIST(name) MEMBER(name), .agreement = AR_MAY_DIFFER

static const ar_options_type CONTENTS = {
    &(const anyrank_contents){.size = sizeof(anyrank_contents)},
    (const ar_field[]){{LIST(datasets)},
                       {MEMBER(dataset_count)},
                       {LIST(attributes)},
                       {MEMBER(attribute_count)},
                       {MEMBER(compression)},
                       {LIST(spacing)},
                       {LIST(lists)},
                       {MEMBER(list_count)},
                       {LIST(header)},
                       {MEMBER(numbered)},
                       {MEMBER(of_cells)},
                       {LIST(voxel_size)},
                       {0}}};

/* The lists are compared item by item, since each rank has them at an address of its own. */
static bool check_contents(anyrank_context *ctx, const anyrank_contents *c) {
    for (int i = 0; i < c->dataset_count; i++) {
        const anyrank_dataset dataset = c->datasets ? c->datasets[i] : (anyrank_dataset){0};
        if (!c->datasets || ar_present(dataset.array))
            ar_require_pointer(ctx, dataset.name, "datasets and their names");
        ar_require_same_text(ctx, ar_present(dataset.array) ? dataset.name : NULL, "datasets");
    }
    for (int i = 0; i < c->attribute_count; i++)
        if (!c->attributes || !c->attributes[i].name || !c->attributes[i].text)
            ar_refuse(&ctx->device, "attributes, their names and their texts must not be NULL");
    for (int i = 0; i < c->list_count; i++)
        if (!c->lists || !c->lists[i].name || (!c->lists[i].texts && c->lists[i].count))
            ar_refuse(&ctx->device, "lists, their names and their texts must not be NULL");
    ar_require_same_text(ctx, c->header ? "" : NULL, "header");
    return ar_agree_now(&ctx->comm);
}

anyrank_status anyrank_write_files(anyrank_context *ctx, const char *const *paths,
                                   const anyrank_contents *contents, int count) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_WRITE);
    ar_require_pointer(ctx, contents, "contents");
    ar_output *outs = name_outputs(ctx, paths, count);
    bool sound = outs && contents;
    for (int i = 0; sound && i < count; i++) {
        ar_require_same_text(ctx, strrchr(outs[i].path, '.'), "the ending of path");
        sound = ar_take_options(ctx, &CONTENTS, &contents[i], &outs[i].contents) &&
                check_contents(ctx, &outs[i].contents);
    }
    if (sound) ar_write_outputs(outs, count);
    return ar_leave(ctx, scope);
}

anyrank_status anyrank_write(anyrank_context *ctx, const char *path,
                             const anyrank_contents *contents) {
    return anyrank_write_files(ctx, &path, contents, 1);
}
