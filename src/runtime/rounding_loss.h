/* What an owner can see in the clear: that its values are so small or so large that a product of
 * them loses too much. No text tells a value. */
#ifndef TRF_RUNTIME_ROUNDING_LOSS_H
#define TRF_RUNTIME_ROUNDING_LOSS_H

#include "runtime/plan.h"

/* Start one as {0}. */
typedef struct trf_extent {
    double largest, largest_error; /* of a value, and of its rounding */
} trf_extent;

/* Takes in some more of a port's values, which are in range. */
void trf_extent_add(trf_extent *sizes, const trf_port *port, const double *values, size_t count);

/* The trouble and its remedy, or NULL if there is none. */
const char *trf_loss_of_weight(const trf_port *port, trf_extent sizes);
const char *trf_loss_of_input(const trf_port *port, trf_extent sizes);

#endif
