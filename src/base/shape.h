/* Shapes, and the strided index patterns that layouts, reductions and products are made of. */
#ifndef TRF_BASE_SHAPE_H
#define TRF_BASE_SHAPE_H

#include "trefoil/types.h"

#define TRF_MAX_AXES 16

/* Whether a shape has a dimension of 0, and is otherwise within the limits. No tensor has such a
 * shape, but an array or a value of an ONNX model may. */
bool trf_shape_is_empty(trf_shape shape);

/* trf_shape_count, but 0 for those. */
int64_t trf_array_count(trf_shape shape);

/* A row-major walk over `rank` axes that visits position offset + sum(index * stride) of another
 * array. Strides may be zero or negative and positions may repeat. The axes past `rank` are zero,
 * so that equal views have equal bytes. */
typedef struct trf_view {
    int64_t rank, offset;
    struct {
        int64_t size, stride;
    } axes[TRF_MAX_AXES];
} trf_view;

/* c[sum(index * c)] = the sum of a[a_offset + sum(index * a)] * b[b_offset + sum(index * b)] over
 * the axes whose c is 0. The other axes reach every element of c exactly once. Batched and
 * transposed matrix products and convolutions of any kind are all contractions. */
typedef struct trf_contraction {
    int64_t rank, a_offset, b_offset;
    struct trf_contraction_axis {
        int64_t size, a, b, c;
    } axes[TRF_MAX_AXES];
} trf_contraction;

/* The result of NumPy broadcasting; false if the shapes do not fit together. */
bool trf_shape_broadcast(trf_shape a, trf_shape b, trf_shape *result);

/* The view that reads a dense array of `shape` in its own order, with one axis a dimension. */
trf_view trf_view_dense(trf_shape shape);

/* The view that reads a dense array of shape `from` as if broadcast to `to`. */
trf_view trf_view_broadcast(trf_shape from, trf_shape to);

/* The view that reads `count` of an array's `size` steps along a middle axis, from `first` on. */
trf_view trf_view_range(int64_t outer, int64_t size, int64_t inner, int64_t first, int64_t count);

/* Appends an innermost axis. The caller keeps within TRF_MAX_AXES. */
void trf_view_add(trf_view *view, int64_t size, int64_t stride);

int64_t trf_view_count(const trf_view *view);

/* At most how many times the walk visits one place. */
int64_t trf_view_overlap(const trf_view *view);

/* The same walk without axes of size 1 and with adjacent axes joined; its rank is at least 1. */
trf_view trf_view_simplify(const trf_view *view);

/* If `slice` reads a run of whole steps of the first axis of `view`, gives the one view that does
 * both. Both are simplified. */
bool trf_view_slice(const trf_view *view, const trf_view *slice, trf_view *both);

/* Whether the walk reads each of `count` elements once and in order. */
bool trf_view_is_identity(const trf_view *view, int64_t count);

/* The position that the walk visits at step `index`. */
int64_t trf_view_position(const trf_view *view, int64_t index);

/* A view's walk, one step at a time. Start it as {.view = v, .position = v->offset}. */
typedef struct trf_odometer {
    const trf_view *view;
    int64_t position, index[TRF_MAX_AXES];
} trf_odometer;

/* Returns the current position and moves on. */
static inline int64_t trf_odometer_next(trf_odometer *walk) {
    int64_t position = walk->position;
    for (int64_t i = walk->view->rank - 1; i >= 0; i--) {
        walk->position += walk->view->axes[i].stride;
        if (++walk->index[i] < walk->view->axes[i].size)
            break;
        walk->position -= walk->index[i] * walk->view->axes[i].stride;
        walk->index[i] = 0;
    }
    return position;
}

/* The same contraction with its operands in the other order. */
trf_contraction trf_contraction_swap(const trf_contraction *contraction);

/* The number of elements of c, and the number of products summed into each. */
int64_t trf_contraction_count(const trf_contraction *contraction);
int64_t trf_contraction_depth(const trf_contraction *contraction);

#endif
