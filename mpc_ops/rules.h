/* The ops that score tree ensembles. docs/trees.md has the method.
 *
 * They work on exact integers that may pass the ordinary range, and on weights that the importer
 * has made. So the caller vouches for each size, and the guard has nothing to test. Ops that
 * move elements would hold them to that range, so shapes are settled beforehand.
 *
 * A large integer weight comes as digits: its first axis runs over the powers of 2^TRF_DIGIT_BITS,
 * from the top. */
#ifndef TRF_MPC_OPS_RULES_H
#define TRF_MPC_OPS_RULES_H

#include "trefoil/graph.h"

#define TRF_DIGIT_BITS 16

/* The integers x * 2^bits, rounded, for an x that must be at most 2^range in size. */
trf_tensor *trf_to_steps(trf_tensor *x, int bits, int range);

/* The reals steps / 2^bits. */
trf_tensor *trf_from_steps(trf_tensor *steps, int bits);

/* Such integers x, with `size` times the constant signs, 1 or -1, where `missing` holds. */
trf_tensor *trf_fill_steps(trf_tensor *x, trf_tensor *missing, trf_tensor *signs, int64_t size);

/* trf_one_hot of a weight, which is made once, at the setup, even if no party owns the weight. */
trf_tensor *trf_one_hot_weight(trf_tensor *indices, int64_t depth);

/* The [rows, G * N] bits that say whether the sum over c of x[row, g, c] * weights[g, n, c] is at
 * least bounds[g, n]. x is [rows, G * C], and the weights are [G, N, C], or [1, N, C] for all
 * groups. The bounds are digits. Each sum must be less than 2^bits from its bound. */
trf_tensor *trf_sums_reach(trf_tensor *x, trf_tensor *weights, trf_tensor *bounds, int bits);

/* The [rows, K] sums of those of the N rows of `values` that the bits [rows, N] choose. The values
 * are digits, of [N, K] each. Each sum must be at most 2^bits in size, where bits <= 60. */
trf_tensor *trf_sum_chosen(trf_tensor *chosen, trf_tensor *values, int bits);

#endif
