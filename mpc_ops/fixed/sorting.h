/* Batcher's sorting networks. Which pairs are compared follows from the length of a line alone. */
#ifndef TRF_MPC_OPS_FIXED_SORTING_H
#define TRF_MPC_OPS_FIXED_SORTING_H

#include "mpc_ops/fixed/value.h"
#include "mpc_ops/ops.h"

typedef struct trf_sorting {
    trf_lines lines; /* of the keys; first, as for the other ops along an axis */
    enum trf_sorting_network {
        TRF_SORT_ANY,   /* merge exchange */
        TRF_SORT_VALLEY /* a bitonic merge, for lines that fall and then rise */
    } network;
    int descending; /* TRF_SORT_ANY only */
} trf_sorting;

/* A pass orders elements i and i + distance, for each i with (i & block) == first. No element is in
 * two of its pairs. A block of 0 ends the network. */
typedef struct trf_pass {
    int64_t block, first, distance;
    int64_t reach; /* the next pass of this block has the distance reach - block */
} trf_pass;

trf_pass trf_first_pass(const trf_sorting *s);
trf_pass trf_next_pass(const trf_sorting *s, trf_pass pass);

/* x in the order of the keys. Both are finished, and x has a whole number of elements for each key.
 * Calls with the same keys share their comparisons, none of which is blurred. */
trf_value trf_fx_sort_by(trf_lowering *l, trf_value x, trf_value keys, const trf_sorting *s);

#endif
