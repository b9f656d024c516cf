#include "runtime/rounding_loss.h"

#include <math.h>

/* Values between these sizes are never to blame, since a low precision is the user's own choice. */
#define SMALL 0x1p-10
#define LARGE 0x1p12

/* Too much to lose: a part of the largest value, and an error in a product. */
#define RELATIVE_LOSS 0x1p-8
#define PRODUCT_ERROR 0x1p-7

/* Calibrated values this many bits below their range are not what the format was made for. An
 * input's range has headroom. */
enum { WEIGHT_SHORTFALL = 6, INPUT_SHORTFALL = 10 };

static double small_size(const trf_port *port) {
    const trf_tensor *x = port->tensor;
    if (!x->calibrated.given)
        return port->chosen.magnified ? SMALL : 0;
    return ldexp(1, x->calibrated.range - (x->per_run ? INPUT_SHORTFALL : WEIGHT_SHORTFALL));
}

/* A precise quotient is off by some four of its steps, which this factor makes 16 ordinary ones. */
static double largest_factor_of_quotient(int precision) {
    return ldexp(4, precision);
}

void trf_extent_add(trf_extent *sizes, const trf_port *port, const double *values, size_t count) {
    double small = small_size(port);
    if (small == 0 && !port->chosen.magnifies)
        return;
    double scale = ldexp(1, port->format.frac * (port->chosen.width == TRF_SPLIT ? 2 : 1));
    for (size_t i = 0; i < count; i++) {
        double size = !port->needs || port->needs[i] == TRF_CELL_SHARED ? fabs(values[i]) : 0;
        sizes->largest = size > sizes->largest ? size : sizes->largest;
        if (sizes->largest < small)
            sizes->largest_error =
                fmax(sizes->largest_error, fabs(size - round(size * scale) / scale));
    }
}

static bool too_small(const trf_port *port, trf_extent sizes) {
    return sizes.largest < small_size(port) && sizes.largest_error > RELATIVE_LOSS * sizes.largest;
}

const char *trf_loss_of_weight(const trf_port *port, trf_extent sizes) {
    if (too_small(port, sizes) && port->tensor->calibrated.given)
        return "its values are far too small for its format: calibrate again";
    if (too_small(port, sizes) && port->chosen.width == TRF_ORDINARY)
        return "its values are too small to keep their digits: scale them up and the data down, "
               "raise --precision, or run trefoil calibrate";
    if (port->chosen.magnifies && sizes.largest > largest_factor_of_quotient(port->format.frac))
        return "it is so large that it magnifies the rounding of a quotient: bring the data's "
               "columns to like sizes before they are divided";
    return NULL;
}

const char *trf_loss_of_input(const trf_port *port, trf_extent sizes) {
    if (too_small(port, sizes) && port->tensor->calibrated.given)
        return "its values are far too small for its format: calibrate on data like this";
    if (too_small(port, sizes))
        return "its values are so small that they lose their digits: scale them up, raise "
               "--precision, or run trefoil calibrate";
    if (port->chosen.magnifies && sizes.largest > LARGE &&
        ldexp(sizes.largest, -port->format.frac - 1) > PRODUCT_ERROR)
        return "its values are so large that they magnify the rounding of the weights: scale "
               "them down or, for inference, run trefoil calibrate";
    return NULL;
}
