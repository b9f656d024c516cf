/* Proving from a graph's data flow that it keeps its rows apart. */
#ifndef TRF_MPC_OPS_ROWS_FLOW_H
#define TRF_MPC_OPS_ROWS_FLOW_H

#include "graph/node.h"

typedef struct trf_row_flow {
    /* A hash of what is done for one row. Graphs for different numbers of rows that have the same
     * hash give each row the same result. It means nothing outside this process. */
    uint64_t hash;
    int64_t largest; /* the elements that one row has in the largest tensor */
} trf_row_flow;

/* Fails with TRF_ERROR_INPUT unless each row of the outputs depends on that row alone of the secret
 * inputs. With `alike`, it must also be the same function for every row; else there is no hash. */
trf_status trf_follow_rows(const trf_graph *graph, int64_t rows, bool alike, trf_row_flow *result,
                           trf_error *error);

#endif
