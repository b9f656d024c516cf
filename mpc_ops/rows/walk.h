/* Which elements of its operands each element of an op's result depends on.
 *
 * An array "has its rows at stride s" if it is [any, rows, s] in row-major order. Its part for one
 * row is then the array [any, s]. Stride 0 means that it has no rows: each row sees all of it. */
#ifndef TRF_MPC_OPS_ROWS_WALK_H
#define TRF_MPC_OPS_ROWS_WALK_H

#include "base/shape.h"

/* Array 0 is the result, and the others are operands. */
enum { TRF_WALK_ARRAYS = 3 };

typedef struct trf_row_walk_axis {
    int64_t size, stride[TRF_WALK_ARRAYS];
} trf_row_walk_axis;

/* A nest of loops, each step of which pairs an element of the result with one of each operand.
 * Arrays that take no part have offsets and strides of zero. */
typedef struct trf_row_walk {
    int64_t rank, offset[TRF_WALK_ARRAYS];
    trf_row_walk_axis axes[TRF_MAX_AXES];
} trf_row_walk;

/* The walk that follows `view` in one of arrays 0 and 1, and goes through the other in order. */
trf_row_walk trf_row_walk_of_view(const trf_view *view, int array);

/* The same steps without axes of size 1, and with adjacent axes joined. Equal walks then have equal
 * bytes. */
trf_row_walk trf_row_walk_simplify(const trf_row_walk *walk);

/* For arrays of counts[i] elements and a result with its rows at strides[0]: finds the operands'
 * strides at which each row reads only its own parts, and in the same way as every other row. The
 * walk becomes that of one row. False if there are no such strides. */
bool trf_row_walk_one_row(trf_row_walk *walk, int64_t rows, const int64_t *counts,
                          int64_t *strides);

#endif
