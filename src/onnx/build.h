/* What the operators that have bodies need of the build that they are part of. */
#ifndef TRF_ONNX_BUILD_H
#define TRF_ONNX_BUILD_H

#include "onnx/call.h"

enum { TRF_ONNX_MAX_UNROLLED = 200000, TRF_ONNX_MAX_REHEARSED = 2000000 };

typedef struct trf_onnx_build {
    const trf_model *model;
    int loops;              /* around the node that is being built */
    int64_t nodes_left;     /* that loops may still be unrolled into */
    size_t rehearsed;       /* tensors that were built only to find the shapes of empty ones */
    int64_t constants_left; /* elements that may still be computed */
    int64_t reread;         /* elements of constants that nodes in loops have read */
    size_t counted;         /* the graph's tensors whose constants have been subtracted */
    int64_t clock, *set_at; /* for each value, when its operand was last changed; 0 for never */
    int32_t *layers;        /* for each node's first output, its layer of the graph, or 0 */
} trf_onnx_build;

/* Builds the nodes of a graph or a body, from its first. One whose inputs are as they were when it
 * was last built keeps its results, so a loop's work on its weights is done and shared once. */
void trf_build_nodes(const trf_call *context, const trf_onnx_node *first);

/* Gives a body's parameter its operand. */
void trf_build_bind(const trf_call *context, const trf_onnx_value *value, trf_onnx_operand operand);

/* The elements of the constants that a graph has gained since it had `*counted` tensors. */
int64_t trf_build_new_constants(const trf_graph *graph, size_t *counted);

/* What a node counts for against TRF_ONNX_MAX_UNROLLED: more than 1 if it has many inputs. */
int64_t trf_build_size(const trf_onnx_node *node);

#endif
