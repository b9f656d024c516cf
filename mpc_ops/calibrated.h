/* Lowering tensors that have a format of their own, from trf_graph_use_formats.
 *
 * An op with the flag TRF_NARROW works in those formats. Any other sees its operands and gives its
 * result in the default ones, and only then is the result narrowed. */
#ifndef TRF_MPC_OPS_CALIBRATED_H
#define TRF_MPC_OPS_CALIBRATED_H

#include "mpc_ops/fixed/value.h"

/* The format in which an owner shares x, if x is calibrated; else `usual`. */
trf_format trf_calibrated_source_format(const trf_tensor *x, trf_format usual);

/* Sets `narrow` and `format` for the current node, if its op can work that way. */
void trf_calibrated_enter(trf_lowering *l);

/* A narrow value, ready for a product. */
trf_value trf_calibrated_finish(trf_lowering *l, trf_value x);

/* The fraction bits on which a ReLU or a maximum compares, if the current node is narrow. */
int trf_calibrated_compared_frac(const trf_lowering *l);

/* An operand, as the current node may see it. */
trf_value trf_calibrated_operand(trf_lowering *l, trf_value x);

/* Whether the current node's value is a narrow one. If so, this holds it to its format. */
bool trf_calibrated_leave(trf_lowering *l, trf_value *value);

/* The bound to give a product in the current node, which sums 2^depth_bits terms. */
int trf_calibrated_product_range(const trf_lowering *l, trf_value x, trf_value y, int depth_bits);

/* The bits to add to a product's `proven` bound: 1 if nothing tests that, and the guard may have
 * passed both factors at nearly twice their bounds. */
int trf_calibrated_product_slack(const trf_lowering *l, int proven, int range);

/* x * factor, unfinished. False if that would not fit a narrow word. */
bool trf_calibrated_times(trf_lowering *l, trf_value *x, double factor);

#endif
