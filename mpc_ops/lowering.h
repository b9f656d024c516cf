/* Lowering a graph's nodes one by one, and how an op's lowering gets at its operands.
 *
 * The operands of an op that has `each` come broadcast to its shape. */
#ifndef TRF_MPC_OPS_LOWERING_H
#define TRF_MPC_OPS_LOWERING_H

#include "graph/order.h"
#include "mpc_ops/wide.h"

/* The format that a tensor has at a precision, unless widths/widths.h gives it a wider one. */
trf_format trf_format_of(const trf_tensor *x, int precision);
trf_format trf_gradient_format(int precision);

/* The format in which a parameter, or the weight that initializes it, is stored. */
trf_format trf_storage_format(const trf_source *source, int precision);

/* Looks at the whole graph before its first node is lowered. */
void trf_lowering_prepare(trf_lowering *l, const trf_order *order, const trf_sink *sinks,
                          size_t count);

/* Makes `node` the one being lowered. */
void trf_lowering_enter(trf_lowering *l, const trf_tensor *node);

/* Holds `value` as the current node's, within its range. With `finish`, it is brought to the node's
 * format now; else its one user may take it as it is. */
void trf_lowering_leave(trf_lowering *l, trf_value value, bool finish);

/* A lowered tensor, or a constant with `frac` fraction bits. Unless `lazy`, it is finished. */
trf_value trf_value_of(trf_lowering *l, const trf_tensor *x, int frac, bool lazy);

/* The same of the current node, as it leaves the plan. It sets the lowering's format to the one in
 * which it does: the ordinary one, but with all the range of the word if it is long. */
trf_value trf_result_of(trf_lowering *l, int frac, bool lazy);

/* A value of operand i's shape, broadcast if the current node's op has `each`. */
trf_value trf_spread(trf_lowering *l, int i, trf_value value);

/* Operand i of the current node, as a number in its own format. */
trf_value trf_operand(trf_lowering *l, int i);

/* The same, but possibly unfinished: for linear ops, which pass that on. */
trf_value trf_lazy_operand(trf_lowering *l, int i);

/* The same again, but a bit may be boolean: for conditions and for ops that only move elements. */
trf_value trf_raw_operand(trf_lowering *l, int i);

/* trf_lazy_operand, but a constant beyond the range counts as the end of the range. */
trf_value trf_clamped_operand(trf_lowering *l, int i);

/* product.c: the product of operands 0 and 1. A constant gets as many fraction bits as serve. */
trf_value trf_lower_product(trf_lowering *l, const trf_contraction *axes);

#endif
