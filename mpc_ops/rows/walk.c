#include "mpc_ops/rows/walk.h"

trf_row_walk trf_row_walk_of_view(const trf_view *view, int array) {
    trf_row_walk walk = {.rank = view->rank};
    walk.offset[array] = view->offset;
    for (int64_t i = view->rank - 1, dense = 1; i >= 0; i--) {
        walk.axes[i].size = view->axes[i].size;
        walk.axes[i].stride[array] = view->axes[i].stride;
        walk.axes[i].stride[!array] = dense;
        dense *= view->axes[i].size;
    }
    return walk;
}

static bool continues(const trf_row_walk_axis *outer, const trf_row_walk_axis *inner) {
    for (int array = 0; array < TRF_WALK_ARRAYS; array++)
        if (outer->stride[array] != inner->stride[array] * inner->size)
            return false;
    return true;
}

trf_row_walk trf_row_walk_simplify(const trf_row_walk *walk) {
    trf_row_walk simple = {0};
    for (int array = 0; array < TRF_WALK_ARRAYS; array++)
        simple.offset[array] = walk->offset[array];
    for (int i = 0; i < walk->rank; i++) {
        trf_row_walk_axis axis = walk->axes[i];
        if (axis.size == 1)
            continue;
        if (simple.rank && continues(&simple.axes[simple.rank - 1], &axis))
            axis.size *= simple.axes[--simple.rank].size;
        simple.axes[simple.rank++] = axis;
    }
    return simple;
}

/* The axis that goes through all of the result's rows, with `steps` steps in each; else -1. */
static int axis_of_rows(const trf_row_walk *walk, int64_t rows, int64_t stride, int64_t *steps) {
    for (int i = 0; i < walk->rank; i++) {
        int64_t step = walk->axes[i].stride[0];
        if (step > 0 && stride % step == 0 && walk->axes[i].size % (stride / step * rows) == 0) {
            *steps = stride / step;
            return i;
        }
    }
    return -1;
}

/* Checks that only the axis of rows ever moves an array to another row, and gives the array the
 * offset and strides of one row's part. Each other axis must leap over all rows or stay in one. */
static bool confine(trf_row_walk *walk, int array, int axis, int64_t steps, int64_t rows) {
    int64_t step = walk->axes[axis].stride[array], stride = step * steps, leap = stride * rows;
    int64_t lowest = walk->offset[array] % leap, highest = lowest + (steps - 1) * step;
    walk->offset[array] = walk->offset[array] / leap * stride + lowest;
    for (int i = 0; i < walk->rank; i++) {
        int64_t *other = &walk->axes[i].stride[array];
        if (i == axis)
            continue;
        if (*other % leap == 0)
            *other /= rows;
        else if (*other < 0)
            lowest += *other * (walk->axes[i].size - 1);
        else
            highest += *other * (walk->axes[i].size - 1);
    }
    return lowest >= 0 && highest < stride;
}

bool trf_row_walk_one_row(trf_row_walk *walk, int64_t rows, const int64_t *counts,
                          int64_t *strides) {
    int64_t steps = 0;
    int axis = axis_of_rows(walk, rows, strides[0], &steps);
    if (axis < 0)
        return false;
    for (int array = 0; array < TRF_WALK_ARRAYS; array++) {
        int64_t stride = strides[array] = walk->axes[axis].stride[array] * steps;
        if (stride < 0 || (stride && (counts[array] % (stride * rows) ||
                                      !confine(walk, array, axis, steps, rows))))
            return false;
    }
    walk->axes[axis].size /= rows;
    return true;
}
