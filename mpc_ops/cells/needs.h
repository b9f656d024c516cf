/* What a graph needs of each cell. One that only a tree reads may be a gap or of any size, while
 * its neighbour in the same input must fit the ring. */
#ifndef TRF_MPC_OPS_CELLS_NEEDS_H
#define TRF_MPC_OPS_CELLS_NEEDS_H

#include "mpc_ops/cells/selection.h"

enum {
    TRF_CELL_READ = 1,
    TRF_CELL_IN_RANGE = 2, /* unless it is a gap */
    TRF_CELL_NO_GAP = 4,
    TRF_CELL_PARTS_IN_RANGE = 8, /* see trf_high_part */
    TRF_CELL_SHARED = 15         /* all of them: it may be computed with on shares */
};

/* Start one as {0}, and end with trf_arena_free. */
typedef struct trf_cell_needs {
    trf_arena arena;
    uint8_t **masks; /* by tensor and element; NULL unless the graph has ops on cells */
} trf_cell_needs;

/* What the graph's results need. */
trf_status trf_find_needs(const trf_graph *graph, trf_cell_needs *needs, trf_error *error);

/* The cells that a node of trf_category_op reads, for those of its elements that `all` needs. */
trf_status trf_find_needs_of(const trf_tensor *node, const trf_cell_needs *all,
                             trf_cell_needs *needs, trf_error *error);

/* A mask for each element of x, or NULL if all are TRF_CELL_SHARED. */
const uint8_t *trf_needs_of(const trf_cell_needs *needs, const trf_tensor *x);

#endif
