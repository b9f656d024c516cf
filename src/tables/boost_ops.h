/* The four ops of a boosted tree that the public ones would do at a much higher cost. */
#ifndef TRF_TABLES_BOOST_OPS_H
#define TRF_TABLES_BOOST_OPS_H

#include "trefoil/ops.h"

/* x in the ordinary format, which the guard holds to a size of 2^bound. Later ops then need fewer
 * bits and fewer tests. If x has more fraction bits, it may move by 1.5 steps. */
trf_tensor *trf_limited(trf_tensor *x, int bound);

/* The bits x >= 0, where x is known to be at most 2^bound in size. Only so many bits are sent. */
trf_tensor *trf_not_negative(trf_tensor *x, int bound);

/* For values [m, rows] and bins [columns, rows or more], the result [m, tails] has the exact sums
 * over the rows whose bin in column[k] is at least first[k]. Bins are fed once, and they and
 * `first` are from 0 to 2^bits. The guard holds the sums to 2^TRF_SUM_BOUND.
 *
 * The setup makes the 0/1 matrix of tails by rows, and keeps one word of each element for all such
 * ops on the same bins. */
#define TRF_SUM_BOUND 23
trf_tensor *trf_tail_sums(trf_tensor *values, trf_tensor *bins, trf_tensor *column,
                          trf_tensor *first, int bits);

/* For g and h of the shape [2 sides, nodes, splits], with h >= 2^TRF_LEAST_HESSIAN: the one-hot
 * rows [nodes, splits] of the split with the largest sum of g^2 / h. Split 0 wins unless another
 * is better by more than their rounding errors. */
#define TRF_LEAST_HESSIAN (-12)
trf_tensor *trf_best_split(trf_tensor *g, trf_tensor *h);

#endif
