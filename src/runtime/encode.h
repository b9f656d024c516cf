/* Checking an owner's values against their port's format, and turning them into words. Errors give
 * positions, never values. */
#ifndef TRF_RUNTIME_ENCODE_H
#define TRF_RUNTIME_ENCODE_H

#include "runtime/rounding_loss.h"

/* Refuses a value that the format cannot hold. They are the port's elements from `first` on. */
trf_status trf_check_values(const trf_port *port, const double *values, size_t first, size_t count,
                            trf_error *error);

/* Refuses a weight of these sizes if rounding it loses too much. */
trf_status trf_check_weight(const trf_port *port, trf_extent sizes, trf_error *error);

/* The values with `frac` fraction bits or, unless `rest_frac` is 0, what that leaves over of them,
 * with so many. */
void trf_encode_words(const double *values, size_t count, int frac, int rest_frac, uint64_t *words);

/* The same in the port's format. */
void trf_port_encode(const trf_port *port, bool rest, const double *values, size_t count,
                     uint64_t *words);

#endif
