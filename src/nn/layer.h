/* What the layers' builders share. */
#ifndef TRF_NN_LAYER_H
#define TRF_NN_LAYER_H

#include "mpc_ops/ops.h"
#include "trefoil/nn.h"

/* A layer while it is being built. Its nodes, errors and costs carry its name. */
typedef struct trf_layer {
    trf_graph *graph;
    const char *name;
    trf_layer_options options; /* with the defaults filled in */
    int32_t outer;             /* the graph's layer before it */
} trf_layer;

/* False, with the mistake recorded, if the layer cannot be built. Else trf_layer_end must follow.
 */
bool trf_layer_begin(trf_layer *layer, trf_tensor *x, const char *name,
                     const trf_layer_options *options);

/* Returns y. */
trf_tensor *trf_layer_end(const trf_layer *layer, trf_tensor *y);

/* The parameter NAME.part. */
trf_tensor *trf_layer_parameter(const trf_layer *layer, const char *part, trf_shape shape,
                                const trf_parameter_options *options);

/* The same with the layer's options for weights and for biases. Without biases, one is NULL. */
trf_tensor *trf_layer_weight(const trf_layer *layer, const char *part, trf_shape shape);
trf_tensor *trf_layer_bias(const trf_layer *layer, const char *part, trf_shape shape);

/* x + bias, or x if the bias is NULL. */
trf_tensor *trf_add_bias(trf_tensor *x, trf_tensor *bias);

/* A [channels] tensor in the shape that broadcasts along axis 1 of x. NULL stays NULL. */
trf_tensor *trf_along_channels(trf_tensor *values, const trf_tensor *x);

/* Whether x is NULL or has this shape; else it records a mistake that names `op` and `what`. */
bool trf_check_shape(const trf_tensor *x, trf_shape shape, const char *op, const char *what);

/* Hard or soft labels as class indices without the axis, or as given if they are soft. NULL, with
 * the mistake recorded, if they do not fit the scores. `axis` is not negative. */
trf_tensor *trf_fit_labels(const trf_tensor *scores, trf_tensor *labels, int axis, const char *op);

#endif
