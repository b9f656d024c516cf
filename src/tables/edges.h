/* The edges between a column's bins, and the bin of a number: by one owner, and on shares.
 *
 * Numbers are compared as float32, by their keys, and a bin starts at its edge. The rule is
 * XGBoost's. In a column with at most bins + 1 distinct values, each but the least is an edge, for
 * as many as there are. Otherwise, the edges cut the cells that have neither the least nor the
 * greatest value into equal parts. Edges that are left over are infinite, or repeat another. */
#ifndef TRF_TABLES_EDGES_H
#define TRF_TABLES_EDGES_H

#include "trefoil/ops.h"

/* A real below 2^15 in size that rises with the nearest float32, in steps of 2^-TRF_KEY_SHIFT.
 * That of NaN, which is a gap, is the step above infinity's. */
#define TRF_KEY_SHIFT 16
double trf_bin_key(double number);

/* Cuts a column into at most `bins`, and gives the least key and the size of each. Those left over
 * get the key of infinity and the size 0. It sorts the keys, and leaves gaps out. */
void trf_cut_column(double *keys, int64_t count, int64_t bins, double *least, double *sizes);

/* How many of the rising edges a key reaches, or one more than all for a gap. */
int64_t trf_bin_of(double key, const double *edges, int64_t count);

/* The edges [columns, bins - 1] of columns that several owners have parts of. Each has cut its
 * parts finely, and their results stand side by side in `least` and `sizes`: [columns, pieces]. */
trf_tensor *trf_joint_edges(trf_tensor *least, trf_tensor *sizes, int64_t bins);

/* trf_bin_of for keys [columns, rows] and edges [columns, bins - 1]. */
trf_tensor *trf_secret_bins(trf_tensor *keys, trf_tensor *edges);

#endif
