/* The ops in float64, written from their definitions and sharing no code with the library.
 * Arrays last until ref_release. */
#ifndef TESTS_MPC_OPS_REFERENCE_H
#define TESTS_MPC_OPS_REFERENCE_H

#include "trefoil/ops.h"

/* An absent array has no values. */
typedef struct ref {
    trf_shape shape;
    int64_t count;
    double *v;
} ref;

ref ref_zeros(trf_shape shape);
ref ref_number(double value);
void ref_release(void);

ref ref_map(ref x, double (*function)(double));

/* With broadcasting. `op` is one of + - * / < > =, l (<=), g (>=), ! (!=), & | ^, M (the larger)
 * and m (the smaller). */
ref ref_zip(ref a, char op, ref b);
ref ref_with(ref a, char op, double b);
ref ref_where(ref condition, ref then, ref otherwise);

/* Over the axes whose bits are set, which stay with size 1: + M m, or a for the average. */
ref ref_reduce(ref x, char op, unsigned axes);
ref ref_argmax(ref x, int axis);
ref ref_top_k(ref x, int64_t k, int axis, bool largest, bool indices);
ref ref_log_softmax(ref x, int axis);
ref ref_softmax(ref x, int axis);
ref ref_variance(ref x, unsigned axes);
ref ref_normalize(ref x, unsigned axes, bool centre, double epsilon);

ref ref_as(ref x, trf_shape shape);
ref ref_permute(ref x, const int *order);
ref ref_range(ref x, int axis, int64_t first, int64_t count, int64_t step);
ref ref_join(ref a, ref b, int axis);
ref ref_pad(ref x, const int64_t *before, const int64_t *after);
ref ref_one_hot(ref ids, int64_t depth);
ref ref_take(ref x, ref indices, int axis);

/* Both of rank 2 or more. */
ref ref_matmul(ref a, ref b);

/* The caller gives the result's shape, and all strides, dilations and groups. */
ref ref_conv(ref x, ref weights, const trf_window *window, trf_shape result, bool transposed);
ref ref_pool(ref x, char op, const trf_window *window, trf_shape result);

/* `order` spells the gates as they stand in the weights, with r z n for a GRU and i f g o for an
 * LSTM. The result is all outputs, then the last state and any last cell, joined along the steps.
 */
typedef struct ref_recurrence {
    const char *order;
    ref input_bias, hidden_bias, lengths, initial, cell, peepholes;
    bool reverse, reset_first;
} ref_recurrence;
ref ref_recurrent(ref x, ref input_weights, ref hidden_weights, const ref_recurrence *r);

double ref_sigmoid(double x);
double ref_silu(double x);
double ref_softplus(double x);
double ref_rsqrt(double x);
double ref_gelu(double x);
double ref_gelu_tanh(double x);

#endif
