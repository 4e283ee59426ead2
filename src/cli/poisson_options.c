/* The options of anyrank poisson. */
#include "poisson.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool read_sizes(const char *text, double least, int64_t out[3]) {
    double sizes[3] = {0};
    const int count = read_numbers(text, 'x', sizes, 3);
    bool whole = count > 0;
    for (int axis = 0; axis < 3; axis++) {
        whole &= axis >= count || (sizes[axis] >= least && sizes[axis] < 0x1p62 &&
                                   sizes[axis] == floor(sizes[axis]));
        out[axis] = whole ? (int64_t)sizes[axis] : 0;
    }
    return whole;
}

static const char *parse_grid(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    return read_sizes(text, 3, field) ? NULL : "one to three sizes of at least 3, as in 257x129";
}

static const char *parse_decomposition(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    int64_t *parts = memset(field, 0, 3 * sizeof *parts);
    if (strcmp(text, "slabs") == 0) parts[0] = ANYRANK_SLABS;
    return parts[0] || strcmp(text, "auto") == 0 || read_sizes(text, 1, parts)
               ? NULL
               : "auto, slabs, or the ranks along each axis, as in 4x2";
}

static const char *parse_spacing(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    double *spacing = memset(field, 0, 3 * sizeof *spacing);
    const int count = read_numbers(text, ',', spacing, 3);
    if (count == 1) spacing[1] = spacing[2] = spacing[0];
    return count && spacing[0] > 0 && spacing[count - 1] > 0
               ? NULL
               : "one positive number, or one for each axis";
}

/* What follows a prefix, and is no number, names a file. */
const char *parse_face(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    static const char expected[] = "a value, neumann[:G], flux:Q, robin:H,U or periodic; a file "
                                   "may stand for the value, G or Q";
    static const struct {
        const char *prefix;
        anyrank_face_kind kind;
        int numbers;
    } forms[] = {{"neumann", ANYRANK_FACE_NEUMANN, 0},   {"neumann:", ANYRANK_FACE_NEUMANN, 1},
                 {"flux:", ANYRANK_FACE_FLUX, 1},        {"robin:", ANYRANK_FACE_ROBIN, 2},
                 {"periodic", ANYRANK_FACE_PERIODIC, 0}, {"", ANYRANK_FACE_FIXED, 1}};
    for (int i = 0; i < COUNT(forms); i++) {
        const int count = forms[i].numbers;
        const char *rest = text + strlen(forms[i].prefix);
        if (strncmp(text, forms[i].prefix, rest - text) != 0 || (count == 0 && *rest)) continue;
        double numbers[2] = {0};
        char *end;
        (void)strtod(rest, &end);
        const bool is_file = count == 1 && *end && strpbrk(rest, "./:<@");
        if (count && !is_file && read_numbers(rest, ',', numbers, count) != count) return expected;
        *(given_face *)field =
            (given_face){is_file ? rest : NULL,
                         .face = {forms[i].kind, numbers[count == 2], count == 2 ? numbers[0] : 0}};
        return NULL;
    }
    return expected;
}

/* The list grows if the option is given again. */
static const char *parse_labels(const option_spec *spec, const char *text, void *field) {
    (void)spec;
    given_labels *labels = field;
    for (char *end; labels->count < MOST_LABELS; text = end + 1) {
        const bool rest = strncmp(text, "else=", 5) == 0;
        const double label = strtod(text, &end);
        if (!rest && (end == text || *end != '=' || !isfinite(label))) break;
        text = strchr(text, '=') + 1;
        labels->list[labels->count++] = (anyrank_labelled){rest ? NAN : label, strtod(text, &end)};
        if (end == text || (*end && *end != ',')) break;
        if (!*end) return NULL;
    }
    return "up to 1024 pairs such as 1=5,2=0.5, and else=0 for all other labels";
}

#define AT(field) offsetof(poisson_state, field)

const option_spec POISSON_OPTIONS[] = {
    {"grid", parse_grid, AT(options.nodes), "NX[xNY[xNZ]]",
     "nodes, the boundary's included, or cells; an array can give them", 0},
    {"centering", parse_switch, AT(options.centering), "node|cell",
     "cell: values are pixels, half a step from the faces (default with --effective)", 0},
    {"spacing", parse_spacing, AT(options.spacing), "H[,HY[,HZ]]",
     "default: whatever makes the longest side 1", 0},
    {"rhs", parse_source, AT(rhs), "VALUE|FILE", "the source f (default 0)", 0},
    {"coefficient", parse_source, AT(coefficient), "VALUE|FILE",
     "the coefficient a (default 1); 0 in a file is an insulator", 0},
    {"coefficient-x", parse_source, AT(axis_coefficient[0]), "VALUE|FILE", "replaces it along x",
     0},
    {"coefficient-y", parse_source, AT(axis_coefficient[1]), "VALUE|FILE", "along y", 0},
    {"coefficient-z", parse_source, AT(axis_coefficient[2]), "VALUE|FILE", "along z", 0},
    {"phases", parse_labels, AT(phases), "LABEL=A,...",
     "the coefficient's file holds these labels; else=A for the rest", 0},
    {"shift", parse_source, AT(shift), "VALUE|FILE", "c, which is not negative (default 0)", 0},
    {"effective", parse_switch, AT(effective), "x|y|z|all",
     "find the effective coefficient along an axis, and the tortuosity", 0},
    {"electrodes", parse_source, AT(electrode_source), "FILE",
     "hold the nodes of each label above 0 at one value", 0},
    {"voltages", parse_labels, AT(voltages), "LABEL=V,...", "those values (default 0)", 0},
    {"capacitance", parse_flag, AT(options.capacitance), NULL,
     "also find the electrodes' capacitance matrix", 0},
    {"fixed", parse_source, AT(fixed_source), "FILE",
     "hold nodes at its values; NaN where they are free", 0},
    {"initial", parse_source, AT(initial_source), "FILE", "start from this guess", 0},
    {"left", parse_face, AT(faces[ANYRANK_LEFT]), "FACE",
     "x = 0: a value or file, neumann[:G], flux:Q, robin:H,U or periodic", 0},
    {"right", parse_face, AT(faces[ANYRANK_RIGHT]), "FACE",
     "the far end of x; every face defaults to the value 0", 0},
    {"bottom", parse_face, AT(faces[ANYRANK_BOTTOM]), "FACE", "y = 0", 0},
    {"top", parse_face, AT(faces[ANYRANK_TOP]), "FACE", "the far end of y", 0},
    {"front", parse_face, AT(faces[ANYRANK_FRONT]), "FACE", "z = 0", 0},
    {"back", parse_face, AT(faces[ANYRANK_BACK]), "FACE", "the far end of z", 0},
    {"remove-mean", parse_flag, AT(options.remove_mean), NULL,
     "balance the source when nothing is fixed", 0},
    {"gradient", parse_flag, AT(options.gradient), NULL, "also write the gradient of u", 0},
    {"method", parse_choice, AT(method), "auto|direct|multigrid|amg|jacobi",
     "auto: direct on a plain box, amg where a jumps, else multigrid", 0},
    {"rtol", parse_size, AT(options.tolerance), "T",
     "residual over that of a zero start (default 1e-8; f32 1e-4)", 0},
    {"omega", parse_size, AT(options.omega), "W", "Jacobi's damping (default 1)", 0},
    {"max-update", parse_size, AT(options.max_update), "T",
     "stop Jacobi on the largest change of a sweep instead", 0},
    {"check-every", parse_positive, AT(options.check_every), "N",
     "Jacobi sweeps between stop tests (default 240)", 0},
    {"block", parse_positive, AT(options.block), "N",
     "most sweeps for each trip to memory; same bits for any", 0},
    {"decomposition", parse_decomposition, AT(options.decomposition), "auto|slabs|PXxPY[xPZ]",
     "ranks along each axis; auto makes the halos smallest", 0},
    {0}};

const field_name POISSON_NAMES[] = {{"nodes", "--grid"},
                                    {"spacing", "--spacing"},
                                    {"source", "--rhs"},
                                    {"sources", "--rhs"},
                                    {"coefficient", "--coefficient"},
                                    {"coefficients", "--coefficient"},
                                    {"fixed", "--fixed"},
                                    {"axis_coefficients[0]", "--coefficient-x"},
                                    {"axis_coefficients[1]", "--coefficient-y"},
                                    {"axis_coefficients[2]", "--coefficient-z"},
                                    {"axis_coefficient", "a coefficient along an axis"},
                                    {"axis_coefficients", "a coefficient along an axis"},
                                    {"face_values", "a face's file"},
                                    {"centering", "--centering"},
                                    {"shift", "--shift"},
                                    {"shifts", "--shift"},
                                    {"phases", "--phases"},
                                    {"effective", "--effective"},
                                    {"electrodes", "--electrodes"},
                                    {"voltages", "--voltages"},
                                    {"capacitance", "--capacitance"},
                                    {"decomposition", "--decomposition"},
                                    {"remove_mean", "--remove-mean"},
                                    {"max_update", "--max-update"},
                                    {"left", "--left"},
                                    {"right", "--right"},
                                    {"bottom", "--bottom"},
                                    {"top", "--top"},
                                    {"front", "--front"},
                                    {"back", "--back"},
                                    {0}};
