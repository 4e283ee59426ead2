/* Each verb's lines in the summary. */
#include "command.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void summarise_kmeans(const cli_run *run) {
    enum { MOST_SHOWN = 12 };
    const anyrank_kmeans_result *r = run->report->result;
    if (r->sweep.rows)
        printf("  %-11s%8s %14s %18s %15s\n", "sweep", "k", "inertia", "Calinski-Harabasz",
               "Davies-Bouldin");
    for (const double *row = r->sweep.data;
         row && row < (const double *)r->sweep.data + 4 * r->sweep.rows && row[0] > 0; row += 4)
        printf("  %19.0f %14.6g %18.6g %15.4g%s\n", row[0], row[1], row[2], row[3],
               row[0] == (double)r->counts.rows ? "  best" : "");
    printf("  %-11s%.12g\n  %-10s", "inertia", r->inertia,
           r->problems.rows ? "problems" : "counts");
    if (r->problems.rows) printf(" %" PRId64, r->problems.rows);
    for (int64_t i = 0; !r->problems.rows && i < r->counts.rows && i < MOST_SHOWN; i++)
        printf(" %" PRId64, ((const int64_t *)r->counts.data)[i]);
    if (!r->problems.rows && r->counts.rows > MOST_SHOWN)
        printf(" ... (%" PRId64 " clusters)", r->counts.rows);
    putchar('\n');
    if (r->dropped) printf("  %-11s%" PRId64 " rows with missing values\n", "dropped", r->dropped);
    if (r->streamed) printf("  %-11s%s\n", "memory", "the points were streamed");
    const char *const tables[] = {option_value(run, "labels-out"),
                                  option_value(run, "centroids-out")};
    for (int i = 0; i < COUNT(tables) && r->outcome.stop != ANYRANK_STOP_INTERRUPTED; i++)
        if (tables[i]) printf("  %-11s%s\n", "wrote", path_text(tables[i]).text);
}

static short_text face_text(const anyrank_face *face, bool from_file, bool transfer_from_file) {
    static const char *const conditions[] = {[ANYRANK_FACE_FIXED] = "u",
                                             [ANYRANK_FACE_NEUMANN] = "du/dn",
                                             [ANYRANK_FACE_FLUX] = "a du/dn",
                                             [ANYRANK_FACE_ROBIN] = NULL,
                                             [ANYRANK_FACE_PERIODIC] = NULL};
    short_text out = {"periodic"};
    if (conditions[face->kind])
        snprintf(out.text, sizeof out.text, "%s = %g", conditions[face->kind], face->value);
    if (face->kind != ANYRANK_FACE_ROBIN && from_file)
        snprintf(out.text, sizeof out.text, "%s from a file", conditions[face->kind]);
    else if (from_file || transfer_from_file)
        snprintf(out.text, sizeof out.text, "-a du/dn = H (u - U), with %s from a file",
                 !from_file           ? "H"
                 : transfer_from_file ? "each"
                                      : "U");
    else if (face->kind == ANYRANK_FACE_ROBIN)
        snprintf(out.text, sizeof out.text, "-a du/dn = %g (u - %g)", face->transfer, face->value);
    return out;
}

static void print_matrix(const char *name, const anyrank_array *matrix) {
    const int64_t order = matrix->rows;
    for (int64_t i = 0; order <= 6 && i < order * order; i++)
        printf("%-*s %12.6g%s", i % order ? 0 : 13, i ? "" : name,
               ((const double *)matrix->data)[i], (i + 1) % order ? "" : "\n");
}

static void summarise_properties(const anyrank_poisson_result *r) {
    const double(*electrodes)[3] = r->electrodes.data;
    const int64_t count = r->electrodes.rows;
    for (int64_t i = 0; i < count && i < 12; i++)
        printf("  %-11s%.0f at %g, inflow %.6g\n", "electrode", electrodes[i][0], electrodes[i][1],
               electrodes[i][2]);
    print_matrix("  capacitance", &r->capacitance);
    print_matrix("  tensor", &r->effective_tensor);
    for (int axis = 0; axis < 3; axis++) {
        if (isnan(r->effective[axis])) continue;
        printf("  %-11s%.7g along %c", "effective", r->effective[axis], "xyz"[axis]);
        printf(isnan(r->share) ? "\n" : ", tortuosity %.6g\n", r->tortuosity[axis]);
    }
    if (!isnan(r->share)) printf("  %-11s%.6g of the volume conducts\n", "share", r->share);
    if (r->floating_regions)
        printf("  %-11s%lld region%s with zero mean\n", "floating", (long long)r->floating_regions,
               r->floating_regions > 1 ? "s" : "");
}

void summarise_poisson(const cli_run *run) {
    static const char *const faces[] = {"left", "right", "bottom", "top", "front", "back"};
    const anyrank_poisson_options *o = anyrank_job_get_options(run->job);
    const anyrank_poisson_result *r = run->report->result;
    printf("  %-11s", "domain");
    for (int face = 0; face < 2 * r->u.axes; face += 2) {
        const int axis = face / 2;
        const int64_t cells = r->u.shape[r->u.axes - 1 - axis] -
                              (o->faces[face].kind != ANYRANK_FACE_PERIODIC &&
                               !r->effective_tensor.rows && r->centering != ANYRANK_CELLS);
        printf("%s%c from 0 to %g in steps of %g%s", axis ? ", " : "", "xyz"[axis],
               (double)cells * r -> spacing[axis], r -> spacing[axis],
               o -> widths[axis] ? " on average" : "");
    }
    putchar('\n');
    for (int face = 0; face < 2 * r->u.axes && !o->effective; face++)
        printf("  %-11s%s, inflow %.6g\n", faces[face],
               face_text(&o->faces[face], o->face_values[face], o->face_transfers[face]).text,
               r->flux[face]);
    if (o->fixed)
        printf("  %-11s%s, inflow %.6g\n", "fixed", path_text(option_value(run, "fixed")).text,
               r->flux[6]);
    summarise_properties(r);
    printf("  %-11s%s\n", "method", anyrank_report_text(run->report, "method"));
    printf("  %-11smin %.9g, max %.9g, mean %.9g\n  %-11s%.3g\n", "u", r->min, r->max, r->mean,
           "residual", r->residual);
    for (int axis = 0; run->layout.ranks > 1 && axis < r->u.axes; axis++)
        printf("%s%d%s", axis ? " x " : "  blocks     ", (int)r->decomposition[axis],
               axis == r->u.axes - 1 ? "\n" : "");
    if (!isnan(r->error_estimate))
        printf("  %-11sat most about %.2g\n", "error", r->error_estimate);
}

void summarise_solve(const cli_run *run) {
    const anyrank_solve_result *r = run->report->result;
    printf("  %-11s%s", "method", anyrank_report_text(run->report, "method"));
    if (r->preconditioner != ANYRANK_PRECONDITIONER_NONE)
        printf(" under %s", anyrank_report_text(run->report, "preconditioner"));
    printf(", since %s\n", r->reason);
    if (r->levels)
        printf("  %-11s%d, with %.2f times the matrix's entries\n", "levels", (int)r->levels,
               r->operator_complexity);
    if (r->block_size > 1) printf("  %-11s%d unknowns a node\n", "blocks", (int)r->block_size);
    printf("  %-11s%.3g relative, %.3g rms\n", "residual", r->residual, r->rms_residual);
    if (!isnan(r->error_estimate))
        printf("  %-11sat most %.1e of the largest entry\n", "bound", r->error_estimate);
    if (!isnan(r->condition)) printf("  %-11sabout %.1e\n", "condition", r->condition);
    if (!isnan(r->rms_error)) printf("  %-11s%.3g rms\n", "error", r->rms_error);
}

void summarise_norm(const cli_run *run) {
    const json_t *relative = json_object_get(json_object_get(run->json, "result"), "relative");
    static const char *const names[] = {"inf", "one", "fro", "max", "two"};
    const anyrank_norm_options *o = anyrank_job_get_options(run->job);
    for (int i = 0; i < COUNT(names) - !o->spectral; i++) {
        printf("  %-11s%.*g", names[i], i < 4 ? 16 : 10,
               anyrank_report_number(run->report, names[i]));
        if (relative) printf(" (relative %.6g)", number_at(relative, names[i]));
        putchar('\n');
    }
}

/* With frames, the first rank shows the start of its own. The lines of one frame, or of one
 * channel, are a row. */
static void print_table(const anyrank_sfft_result *r, bool by_channels) {
    enum { MOST_SHOWN = 50 };
    const anyrank_array *bins = &r->bins;
    const bool by_frames = bins->axes > 1 + by_channels;
    const int64_t width = bins->axes > 1 ? bins->shape[bins->axes - 1] : 1,
                  frames = by_channels && by_frames ? bins->shape[1] : 1;
    int64_t shown = 0;
    if (by_channels) printf("  %7s", "channel");
    if (by_frames) printf("  %12s", "time");
    printf("  %12s %16s %14s %9s %14s %14s\n", "bin", "frequency", "amplitude", "phase", "real",
           "imaginary");
    for (int64_t i = 0; i < bins->rows * frames * width && shown < MOST_SHOWN; i++) {
        const int64_t bin = ((const int64_t *)bins->data)[i],
                      frame = by_channels ? i / width % frames : i / width;
        const double *value = (const double *)r->values.data + 2 * i;
        if (bin < 0 || (by_frames && frame >= r->times.rows)) continue;
        if (by_channels) printf("  %7" PRId64, i / width / frames + 1);
        if (by_frames) printf("  %12.6g", ((const double *)r->times.data)[frame]);
        printf("  %12" PRId64 " %16.10g %14.7g %9.4f %14.7g %14.7g\n", bin,
               ((const double *)r->frequencies.data)[i], ((const double *)r->amplitudes.data)[i],
               ((const double *)r->phases.data)[i], value[0], value[1]);
        shown++;
    }
    if (shown < r->found)
        printf("  ... and %" PRId64 " more, which -o FILE keeps\n", r->found - shown);
}

void summarise_sfft(const cli_run *run) {
    const anyrank_sfft_result *r = run->report->result;
    const anyrank_array *image = &r->spectrogram;
    if (r->bins.type) {
        print_table(r, option_value(run, "channels"));
        printf("  %-11s%" PRId64 ", with %.3g of the energy left over\n", "found", r->found,
               r->unexplained);
    }
    if (image->type)
        printf("  %-11s%" PRId64 " frames of %" PRId64 " frequencies, which -o FILE keeps\n",
               "density", image->shape[image->axes - 2], image->shape[image->axes - 1]);
    if (r->method == ANYRANK_SFFT_DENSE)
        printf("  %-11sdense\n", "method");
    else if (r->verified)
        printf("  %-11ssparse, from %" PRId64 " samples, verified\n", "method", r->samples);
    else
        printf("  %-11ssparse, from %" PRId64 " samples, not verified; standard error %.3g\n",
               "method", r->samples, r->standard_error);
}
