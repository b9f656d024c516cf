/* Handing an elementwise function down through a selection of cells. */
#ifndef TRF_MPC_OPS_CELLS_SELECTION_H
#define TRF_MPC_OPS_CELLS_SELECTION_H

#include "graph/node.h"
#include "mpc_ops/cells.h"

/* What a tensor does with its inputs. */
typedef enum trf_selecting {
    TRF_SELECTS_NOTHING, /* it computes */
    TRF_SELECTS_MOVING,  /* each element is one of an input's, at a public position */
    TRF_SELECTS_CAST,
    TRF_SELECTS_WHERE,
    TRF_SELECTS_JOIN, /* trf_join_rows */
    TRF_SELECTS_GAPS  /* trf_with_gaps_of: the inputs are `source` and `present` */
} trf_selecting;

trf_selecting trf_selecting_of(const trf_tensor *x);

typedef struct trf_cell_function {
    /* Its result where a selection starts: at a tensor that has an owner, or one that computes.
     * Either may give NULL, for `blank`. */
    trf_tensor *(*at_start)(const struct trf_cell_function *f, trf_tensor *x);
    /* Its result for trf_with_gaps_of, given that for the source. Without it, that is a start. */
    trf_tensor *(*past_gaps)(trf_tensor *x, trf_tensor *of_source);
    /* What NULL stands for beside another result. Without it, any NULL makes the whole NULL. */
    trf_tensor *(*blank)(trf_tensor *x);
    int64_t of_zero; /* its value at 0 */
    const void *attributes;
    size_t attribute_bytes;
} trf_cell_function;

/* f of each element of x. It is NULL if f gave NULL at every start. */
trf_tensor *trf_map_cells(trf_tensor *x, const trf_cell_function *f);

/* Whether x is a constant or has an owner. */
bool trf_is_in_clear(const trf_tensor *x);

/* The ops that owners do on cells. */
extern const trf_op trf_missing_op, trf_present_op, trf_truncate_op, trf_part_op, trf_key_op,
    trf_category_op;

/* For a node of trf_category_op. */
trf_unseen trf_unseen_of(const trf_tensor *node);
bool trf_lists_category(const trf_tensor *node, double value);

#endif
