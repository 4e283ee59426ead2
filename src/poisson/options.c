#include "poisson/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool read_sizes(const char *text, double least, int64_t out[3]) {
    double sizes[3] = {0};
    const int count = ar_read_numbers(text, 'x', sizes, 3);
    bool whole = count > 0;
    for (int axis = 0; axis < 3; axis++) {
        whole &= axis >= count || ar_is_whole(sizes[axis], least);
        out[axis] = whole ? (int64_t)sizes[axis] : 0;
    }
    return whole;
}

static const char *parse_grid(const ar_field *field, const char *text, void *options) {
    return read_sizes(text, 3, ar_member(field, options))
               ? NULL
               : "one to three sizes of at least 3, as in 257x129";
}

static const char *parse_decomposition(const ar_field *field, const char *text, void *options) {
    int64_t *parts = memset(ar_member(field, options), 0, field->bytes);
    if (strcmp(text, "slabs") == 0) parts[0] = ANYRANK_SLABS;
    return parts[0] || strcmp(text, "auto") == 0 || read_sizes(text, 1, parts)
               ? NULL
               : "auto, slabs, or the ranks along each axis, as in 4x2";
}

static const char *parse_spacing(const ar_field *field, const char *text, void *options) {
    double *spacing = memset(ar_member(field, options), 0, field->bytes);
    const int count = ar_read_numbers(text, ',', spacing, 3);
    if (count == 1) spacing[1] = spacing[2] = spacing[0];
    return count && spacing[0] > 0 && spacing[count - 1] > 0
               ? NULL
               : "one positive number, or one for each axis";
}

static const char *parse_direction(const ar_field *field, const char *text, void *options) {
    const int number = ar_find_choice(field->form, text);
    *(int *)ar_member(field, options) = number < 0 ? 0 : 1 << number;
    return number < 0 ? field->form : NULL;
}

/* A number goes to the partner, and anything else names a file. */
static const char *parse_field(const ar_field *field, const char *text, void *options) {
    char *end;
    const double number = strtod(text, &end);
    if (!*text || *end) return *text ? NULL : "a number or a file";
    *(double *)ar_offset(options, field->partner) = number;
    ar_set_source(field, options, NULL);
    return NULL;
}

/* There, 0 would mean that it is not given. */
static const char *parse_axis_field(const ar_field *field, const char *text, void *options) {
    const char *wanted = parse_field(field, text, options);
    return wanted || *(void **)ar_member(field, options) ||
                   *(double *)ar_offset(options, field->partner) != 0
               ? wanted
               : "a positive number or a file";
}

/* A text that is no number names a file, if it looks like a name. Otherwise `source` becomes NULL.
 */
static bool parse_value(const char *text, double *value, const char **source) {
    char *end;
    *value = strtod(text, &end);
    *source = *end && strpbrk(text, "./:@") ? text : NULL;
    if (*source) *value = 0;
    return *source || ar_read_numbers(text, ',', value, 1) == 1;
}

/* The row of a face's transfer coefficients follows the face's own. */
static bool parse_robin(const ar_field *field, const char *text, ar_poisson_request *r) {
    anyrank_face *face = ar_offset(r, field->partner);
    char *transfer = r->transfer_sources[face - r->options.faces];
    const char *comma = strrchr(text, ','), *sources[2];
    double number;
    if (comma && ar_read_numbers(comma + 1, ',', &number, 1) != 1) comma = strchr(text, ',');
    if (!comma || comma - text >= PATH_MAX) return false;
    *stpncpy(transfer, text, comma - text) = '\0';
    *face = (anyrank_face){.kind = ANYRANK_FACE_ROBIN};
    if (!parse_value(transfer, &face->transfer, &sources[1]) ||
        !parse_value(comma + 1, &face->value, &sources[0]))
        return false;
    ar_set_source(field, r, sources[0]), ar_set_source(field + 1, r, sources[1]);
    return true;
}

static const char *parse_face(const ar_field *field, const char *text, void *options) {
    static const char expected[] = "a value, neumann[:G], flux:Q, robin:H,U or periodic; a file "
                                   "may stand for any of those numbers";
    static const struct {
        const char *prefix;
        anyrank_face_kind kind;
        bool has_value;
    } forms[] = {{"neumann", ANYRANK_FACE_NEUMANN, false},
                 {"neumann:", ANYRANK_FACE_NEUMANN, true},
                 {"flux:", ANYRANK_FACE_FLUX, true},
                 {"periodic", ANYRANK_FACE_PERIODIC, false},
                 {"", ANYRANK_FACE_FIXED, true}};
    if (strncmp(text, "robin:", 6) == 0)
        return parse_robin(field, text + 6, options) ? NULL : expected;
    for (int i = 0; i < AR_COUNT(forms); i++) {
        const size_t length = strlen(forms[i].prefix);
        if (strncmp(text, forms[i].prefix, length) != 0 || (!forms[i].has_value && text[length]))
            continue;
        anyrank_face face = {.kind = forms[i].kind};
        const char *source = NULL;
        if (forms[i].has_value && !parse_value(text + length, &face.value, &source)) break;
        *(anyrank_face *)ar_offset(options, field->partner) = face;
        ar_set_source(field, options, source), ar_set_source(field + 1, options, NULL);
        return NULL;
    }
    return expected;
}

static const char *add_labels(const char *text, anyrank_labelled *list, int64_t *count) {
    for (char *end; *count < AR_MOST_LISTED_LABELS; text = end + 1) {
        const bool rest = strncmp(text, "else=", 5) == 0;
        const double label = strtod(text, &end);
        if (!rest && (end == text || *end != '=' || !isfinite(label))) break;
        text = strchr(text, '=') + 1;
        list[(*count)++] = (anyrank_labelled){rest ? NAN : label, strtod(text, &end)};
        if (end == text || (*end && *end != ',')) break;
        if (!*end) return NULL;
    }
    return "up to 1024 pairs such as 1=5,2=0.5, and else=0 for all other labels";
}

static const char *parse_labels(const ar_field *field, const char *text, void *options) {
    ar_poisson_request *r = options;
    anyrank_poisson_options *o = &r->options;
    o->phases = r->phases, o->voltages = r->voltages;
    return ar_member(field, o) == &o->phases ? add_labels(text, r->phases, &o->phase_count)
                                             : add_labels(text, r->voltages, &o->voltage_count);
}

static const ar_syntax GRID = {ANYRANK_NUMBERS, .parse = parse_grid, .separator = 'x'},
                       PARTS = {ANYRANK_NUMBERS, .parse = parse_decomposition, .separator = 'x'},
                       SPACING = {ANYRANK_NUMBERS, .parse = parse_spacing, .separator = ','},
                       DIRECTION = {ANYRANK_CHOICE, .parse = parse_direction},
                       NUMBER_OR_FILE = {ANYRANK_ARRAY, .parse = parse_field},
                       POSITIVE_OR_FILE = {ANYRANK_ARRAY, .parse = parse_axis_field},
                       CONDITION = {ANYRANK_ARRAY, .parse = parse_face, .separator = ','},
                       LABELS = {ANYRANK_MAPPING, .parse = parse_labels};

static const char METHODS[] = "multigrid|jacobi|direct|amg|auto";

#define MEMBER(name) AR_MEMBER(anyrank_poisson_options, name)
/* An array, and the number that serves without it. */
#define FIELD(array, number, name, sort, help)                                                     \
    {MEMBER(array), AR_INPUT(name, sort, "VALUE|FILE", help),                                      \
     .partner = offsetof(anyrank_poisson_options, number)},                                        \
    {                                                                                              \
        MEMBER(number), .option = (name)                                                           \
    }
#define FACE(i, name, help)                                                                        \
    {MEMBER(face_values[i]), AR_INPUT(name, CONDITION, "FACE", help), .is_whole = true,            \
     .sets_next = true, .partner = offsetof(anyrank_poisson_options, faces[i])},                   \
        {MEMBER(face_transfers[i]), AR_INPUT(name "_transfer", AR_SOURCE, "FILE", NULL),           \
         .is_whole = true},                                                                        \
        {MEMBER(faces[i].kind)}, {MEMBER(faces[i].value)}, {                                       \
        MEMBER(faces[i].transfer)                                                                  \
    }

const ar_options_type AR_POISSON_OPTIONS = {
    &(const anyrank_poisson_options)ANYRANK_POISSON_OPTIONS,
    (const ar_field[]){
        {MEMBER(nodes),
         AR_OPTION("grid", GRID, "NX[xNY[xNZ]]",
                   "nodes, the boundary's included, or cells; an array can give them")},
        {MEMBER(centering),
         AR_OPTION(
             "centering", AR_SWITCH, "node|cell",
             "cell: values are pixels, half a step from the faces (default with --effective)")},
        {MEMBER(spacing), AR_OPTION("spacing", SPACING, "H[,HY[,HZ]]",
                                    "default: whatever makes the longest side 1")},
        {MEMBER(widths[0]), .is_whole = true,
         AR_INPUT("widths_x", AR_SOURCE, "FILE",
                  "each cell's width along x or, for nodes, each gap")},
        {MEMBER(widths[1]), .is_whole = true, AR_INPUT("widths_y", AR_SOURCE, "FILE", "along y")},
        {MEMBER(widths[2]), .is_whole = true, AR_INPUT("widths_z", AR_SOURCE, "FILE", "along z")},
        {MEMBER(sources), AR_INPUT("rhs", NUMBER_OR_FILE, "VALUE|FILE", "the source f (default 0)"),
         .partner = offsetof(anyrank_poisson_options, source), .of_each_solve = true},
        {MEMBER(source), .option = "rhs"},
        FIELD(coefficients, coefficient, "coefficient", NUMBER_OR_FILE,
              "the coefficient a (default 1); 0 in a file is an insulator"),
        FIELD(axis_coefficients[0], axis_coefficient[0], "coefficient_x", POSITIVE_OR_FILE,
              "replaces it along x"),
        FIELD(axis_coefficients[1], axis_coefficient[1], "coefficient_y", POSITIVE_OR_FILE,
              "along y"),
        FIELD(axis_coefficients[2], axis_coefficient[2], "coefficient_z", POSITIVE_OR_FILE,
              "along z"),
        {MEMBER(phases), .agreement = AR_MAY_DIFFER,
         AR_OPTION("phases", LABELS, "LABEL=A,...",
                   "the coefficient's file holds these labels; else=A for the rest")},
        FIELD(shifts, shift, "shift", NUMBER_OR_FILE, "c, which is not negative (default 0)"),
        {MEMBER(effective),
         AR_OPTION(
             "effective", DIRECTION, "x|y|z|all|tensor",
             "find the effective coefficient and the tortuosity; tensor: of a periodic cell")},
        {MEMBER(electrodes), AR_INPUT("electrodes", AR_SOURCE, "FILE",
                                      "hold the nodes of each label above 0 at one value")},
        {MEMBER(voltages), .agreement = AR_MAY_DIFFER,
         AR_OPTION("voltages", LABELS, "LABEL=V,...", "those values (default 0)")},
        {MEMBER(capacitance),
         AR_OPTION("capacitance", AR_FLAG, NULL, "also find the electrodes' capacitance matrix")},
        {MEMBER(fixed),
         AR_INPUT("fixed", AR_SOURCE, "FILE", "hold nodes at its values; NaN where they are free")},
        {MEMBER(initial), AR_INPUT("initial", AR_SOURCE, "FILE", "start from this guess"),
         .of_each_solve = true},
        {MEMBER(adjoint), .of_each_solve = true,
         AR_INPUT("adjoint", AR_SOURCE, "FILE", "a loss's derivative by u; find those by f and a")},
        {MEMBER(solution), .of_each_solve = true,
         AR_INPUT("solution", AR_SOURCE, "FILE", "the u at which they are taken")},
        FACE(ANYRANK_LEFT, "left",
             "x = 0: a value or file, neumann[:G], flux:Q, robin:H,U or periodic"),
        FACE(ANYRANK_RIGHT, "right", "the far end of x; every face defaults to the value 0"),
        FACE(ANYRANK_BOTTOM, "bottom", "y = 0"),
        FACE(ANYRANK_TOP, "top", "the far end of y"),
        FACE(ANYRANK_FRONT, "front", "z = 0"),
        FACE(ANYRANK_BACK, "back", "the far end of z"),
        {MEMBER(remove_mean),
         AR_OPTION("remove_mean", AR_FLAG, NULL, "balance the source when nothing is fixed")},
        {MEMBER(gradient), AR_OPTION("gradient", AR_FLAG, NULL, "also write the gradient of u")},
        {MEMBER(method),
         AR_OPTION("method", AR_CHOICE, METHODS,
                   "auto (default): direct on a plain box, amg where a jumps, else multigrid")},
        {MEMBER(tolerance),
         AR_OPTION("rtol", AR_POSITIVE, "T",
                   "residual over that of a zero start (default 1e-8; f32 1e-4)")},
        {MEMBER(omega), AR_OPTION("omega", AR_POSITIVE, "W", "Jacobi's damping (default 1)")},
        {MEMBER(max_update), AR_OPTION("max_update", AR_POSITIVE, "T",
                                       "stop Jacobi on the largest change of a sweep instead")},
        {MEMBER(check_every), AR_OPTION("check_every", AR_POSITIVE_WHOLE, "N",
                                        "Jacobi sweeps between stop tests (default 240)")},
        {MEMBER(block), AR_OPTION("block", AR_POSITIVE_WHOLE, "N",
                                  "most sweeps for each trip to memory; same bits for any")},
        {MEMBER(decomposition), AR_OPTION("decomposition", PARTS, "auto|slabs|PXxPY[xPZ]",
                                          "ranks along each axis; auto makes the halos smallest")},
        {MEMBER(max_iterations), .syntax = &AR_WHOLE},
        {MEMBER(iterations)},
        {MEMBER(precision)},
        {MEMBER(voxel_size)},
        {MEMBER(phase_count)},
        {MEMBER(voltage_count)},
        {0}}};

#define AT(member, sort) .offset = offsetof(ar_poisson_answer, member), .kind = ANYRANK_##sort
#define RESULT(member, sort) #member, AT(result.member, sort)

/* The digest starts from the one that the result has of u. */
const ar_result_type AR_POISSON_RESULTS = {
    sizeof(anyrank_poisson_result),
    (const ar_result_field[]){
        {RESULT(u, ARRAY)},
        {RESULT(capacitance, ARRAY), .optional = true, .digested = true},
        {RESULT(effective_tensor, ARRAY), .optional = true, .digested = true, .listed = true},
        {"rhs_gradient", AT(result.source_gradient, ARRAY), .optional = true},
        {RESULT(coefficient_gradient, ARRAY), .optional = true, .digested = true},
        {"all_effective", AT(all_effective, ARRAY), .digested = true, .hidden = true},
        {RESULT(gradient, ARRAY), .optional = true},
        {RESULT(history, ARRAY)},
        {"widths_x", AT(result.widths[0], ARRAY), .optional = true},
        {"widths_y", AT(result.widths[1], ARRAY), .optional = true},
        {"widths_z", AT(result.widths[2], ARRAY), .optional = true},
        {RESULT(residual, NUMBER)},
        {RESULT(error_estimate, NUMBER)},
        {RESULT(min, NUMBER)},
        {RESULT(max, NUMBER)},
        {RESULT(mean, NUMBER)},
        {"flux", AT(flux, MAPPING), "left|right|bottom|top|front|back|fixed"},
        {RESULT(source, NUMBER)},
        {RESULT(absorbed, NUMBER)},
        {"spacing", AT(spacing, NUMBERS)},
        {RESULT(floating_regions, INTEGER)},
        {RESULT(centering, CHOICE), "auto|node|cell"},
        {RESULT(method, CHOICE), METHODS},
        {"effective", AT(effective, MAPPING), "x|y|z", .optional = true},
        {"tortuosity", AT(tortuosity, MAPPING), "x|y|z", .optional = true},
        {RESULT(share, NUMBER), .optional = true},
        {RESULT(electrodes, RECORDS), "label|voltage|flux", .optional = true},
        {0}}};
