/* Builders that other ops are made of, beside the public ones. */
#ifndef TRF_MPC_OPS_OPS_H
#define TRF_MPC_OPS_OPS_H

#include "graph/node.h"
#include "trefoil/ops.h"

/* A tensor as [outer, size, inner] around one of its axes. */
typedef struct trf_lines {
    int64_t outer, size, inner;
} trf_lines;
trf_lines trf_lines_of(trf_shape shape, int axis);

/* The view that repeats an [outer, inner] array along the lines. */
trf_view trf_view_along(trf_lines lines);

/* The elements of x that `view` visits, as a tensor of `shape`. */
trf_tensor *trf_gather_view(trf_tensor *x, const trf_view *view, trf_shape shape);

/* Its adjoint: zeros of `shape`, to which each element of x is added where `view` says. */
trf_tensor *trf_scatter_view(trf_tensor *x, const trf_view *view, trf_shape shape);
trf_tensor *trf_contract_axes(trf_tensor *a, trf_tensor *b, const trf_contraction *axes,
                              trf_shape shape);

/* The adjoint of a contraction in its first operand: what a tensor of `shape` gets when `c`
 * is contracted with `b` back along the same axes. */
trf_tensor *trf_contract_back(trf_tensor *c, trf_tensor *b, const trf_contraction *axes,
                              trf_shape shape);

/* x with a gradient's format: 8 more fraction bits at the default precision, and as many fewer
 * for its range. Whatever is computed from it has that format too. */
trf_tensor *trf_refine(trf_tensor *x);

/* x where `keep` holds, and elsewhere the lowest value in range. */
trf_tensor *trf_mask_low(trf_tensor *x, trf_tensor *keep);

/* The bits x > 0, by the same comparison that trf_relu(x) makes. */
trf_tensor *trf_positive(trf_tensor *x);

/* The operand of x if it is a ReLU, else NULL. */
trf_tensor *trf_relu_operand(trf_tensor *x);

/* t / sqrt(mean(x^2) + epsilon), where the mean is over the last axis and t has the shape of x. */
trf_tensor *trf_rms_divide(trf_tensor *t, trf_tensor *x, double epsilon);

/* That mean, with the last axis kept. Beside trf_rms_divide by the same x it is nearly free. */
trf_tensor *trf_mean_square(trf_tensor *x);

/* Whether a normalization can take this epsilon; else the mistake is recorded. */
bool trf_check_epsilon(trf_graph *graph, double epsilon);

/* line * size + index, for trf_gather: one more dimension of a row-major position. A negative index
 * counts from the end of its line. The result may pass the range of integers. */
trf_tensor *trf_nest_index(trf_tensor *line, int64_t size, trf_tensor *indices);

/* `chosen` as the op in which each index picks from its own line of x along an axis. In all other
 * dimensions x and the indices are alike. */
trf_tensor *trf_as_gather_elements(trf_tensor *x, trf_tensor *indices, int axis,
                                   trf_tensor *chosen);

/* a and b, which each rise along `axis`, as one line that rises. It is far cheaper than a sort. */
trf_tensor *trf_merge(trf_tensor *a, trf_tensor *b, int axis);

/* The constant integers 0, 1, ... count - 1. */
trf_tensor *trf_counting(trf_graph *graph, int64_t count);

#endif
