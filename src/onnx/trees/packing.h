/* A loaded model holds an ensemble's node packed: its trees are secret tensors in its attributes,
 * whose shapes show only its size. Stripping, sharing and the digest then treat them as they do any
 * weight. The node is unpacked again only to save an ordinary file. */
#ifndef TRF_ONNX_TREES_PACKING_H
#define TRF_ONNX_TREES_PACKING_H

#include "onnx/trees/blocks.h"

/* The attributes that stay, and are public. */
#define TRF_TREES_PUBLIC                                                                           \
    "aggregate_function classlabels_int64s classlabels_strings n_targets post_transform"

/* Packs the node of a parsed file, unless the file has it so. `proto` is the node's. */
trf_status trf_trees_pack(const trf_onnx_node *node, Trf__Pb__Node *proto, trf_error *error);

/* Checks the layout of a packed node whose tensors have been read, and all of their shapes. */
trf_status trf_trees_check(const trf_onnx_node *node, trf_error *error);

bool trf_trees_are_perfect(const trf_onnx_node *node);

/* Fails if the model has trees, since calibrated formats would move their thresholds. */
trf_status trf_trees_refuse_formats(const trf_model *model, trf_error *error);

/* The ordinary node for a checked one, to be freed with trf_wire_release. NULL on failure. */
Trf__Pb__Node *trf_trees_unpack(const trf_onnx_node *node, trf_error *error);

#endif
