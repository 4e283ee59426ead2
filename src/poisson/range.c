/* Refuses a problem whose numbers the precision cannot hold, before they become 0 or infinite. */
#include "poisson/problem.h"

#include <math.h>

/* A node's balance adds up to a dozen terms. */
static const double HEADROOM = 16;

/* In long double, products of the caller's doubles stay within range. */
static bool require_in_range(const ar_poisson *p, const char *field, const char *what,
                             long double value) {
    const long double size = fabsl(value);
    if (size == 0 ||
        (size >= ar_least_normal(p->type) && size <= ar_most_finite(p->type) / HEADROOM))
        return true;
    return ar_refuse(&p->ctx->device,
                     "%s%s is %Lg, beyond what %s can work with; use other units%s",
                     ar_name(&p->ctx->device, field), what, value, ar_precision_name(p->type),
                     p->type == ANYRANK_F32 ? ", or f64" : "");
}

/* Gives the largest inflow that the face drives into a node, in the operator's units. */
static long double check_face(const ar_poisson *p, int number) {
    const anyrank_face *face = &p->options.faces[number];
    const char *name = AR_FACE_NAMES[number];
    const long double unit = (long double)p->source_factor / p->options.spacing[number / 2];
    const double value = p->largest_on_face[number];
    long double inflow = 0;
    switch (face->kind) {
    case ANYRANK_FACE_FIXED:
        require_in_range(p, name, "", value);
        return fabs(value) / p->materials.contrast;
    case ANYRANK_FACE_NEUMANN: inflow = value * unit * p->materials.largest_coefficient; break;
    case ANYRANK_FACE_FLUX: inflow = value * unit; break;
    case ANYRANK_FACE_ROBIN:
        require_in_range(p, name, "'s transfer over a cell's conductance", face->transfer * unit);
        inflow = value * unit * face->transfer;
        break;
    case ANYRANK_FACE_PERIODIC: break;
    }
    require_in_range(p, name, "'s inflow over a cell's conductance", inflow);
    return fabsl(inflow);
}

bool ar_check_units(const ar_poisson *p) {
    const double *spacing = p->options.spacing;
    double finest = INFINITY, coarsest = 0;
    long double volume = 1;
    for (int axis = 0; axis < p->axes; axis++) {
        finest = fmin(finest, spacing[axis]), coarsest = fmax(coarsest, spacing[axis]);
        volume *= spacing[axis];
    }
    const long double square = (long double)finest * finest;
    ar_poisson in_f64 = *p;
    in_f64.type = ANYRANK_F64;
    return require_in_range(p, "spacing", " squared over the coefficient",
                            square / p->materials.largest_coefficient) &&
           require_in_range(p, "spacing", "'s least ratio, squared,",
                            square / coarsest / coarsest) &&
           require_in_range(p, "shift", " times spacing squared over the coefficient",
                            p->materials.largest_shift * square /
                                p->materials.largest_coefficient) &&
           require_in_range(p, "coefficient", "'s least ratio between axes",
                            square / coarsest / coarsest *
                                (p->materials.varying ? 1
                                                      : p->materials.positive_coefficients.least /
                                                            p->materials.largest_coefficient)) &&
           require_in_range(&in_f64, "spacing", " squared", square) &&
           require_in_range(&in_f64, "spacing", "'s cell volume", volume) &&
           require_in_range(&in_f64, "spacing", "'s cell conductance",
                            volume / square * p->materials.largest_coefficient);
}

/* An array may have tails that underflow. The strongest drive must keep all its digits. */
bool ar_check_drive(const ar_poisson *p, double largest_source) {
    ar_device *device = &p->ctx->device;
    const long double source = (long double)largest_source * p->source_factor;
    require_in_range(p, "source", "", largest_source);
    require_in_range(p, "fixed", "'s largest value", p->materials.largest_fixed);
    if (source > 1)
        require_in_range(p, "source", " times spacing squared over the coefficient", source);
    long double drive =
        fmaxl(source, (long double)p->materials.largest_fixed / p->materials.contrast);
    for (int face = 0; face < 2 * p->axes; face++)
        drive = fmaxl(drive, check_face(p, face));
    if (drive > 0 && drive < ar_least_normal(p->type) / ar_epsilon(p->type))
        ar_refuse(device,
                  "`source`, `fixed` and the faces change u by only %Lg from node to node, too "
                  "little for %s to work with; use other units",
                  drive, ar_precision_name(p->type));
    return !ar_failed(device);
}
