/* Reading an array where it lies, in place of a view's copy of it.
 *
 * A place in the copy is a mixed-radix number, with a digit for each axis of the view. A walk over
 * the copy is also a strided walk over the original if it never carries from one digit into the
 * next. Axes that span several digits are split. */
#ifndef TRF_BASE_COMPOSE_H
#define TRF_BASE_COMPOSE_H

#include "base/shape.h"

/* For a contraction whose first or `second` operand is the copy that a simplified view makes: gives
 * the one that reads the original instead, or returns false if there is none. */
bool trf_contraction_through(const trf_view *view, const trf_contraction *axes, bool second,
                             trf_contraction *through);

/* The same for a view of that copy. */
bool trf_view_through(const trf_view *view, const trf_view *outer, trf_view *through);

#endif
