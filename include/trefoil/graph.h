/* Graphs of tensor ops: their inputs, outputs, parameters and gradients.
 *
 * Tensors belong to their graph. A builder that fails returns NULL and its error sticks to the
 * graph; a builder given NULL returns NULL. So calls nest without checks, and trf_compile reports
 * the first mistake. Names are copied. One thread at a time builds a graph; once built, it can be
 * compiled by several. */
#ifndef TREFOIL_GRAPH_H
#define TREFOIL_GRAPH_H

#include "trefoil/types.h"

typedef struct trf_graph trf_graph;
typedef struct trf_tensor trf_tensor;

#define TRF_MAX_NODES 1000000

/* What a tensor's elements are. Arithmetic promotes bits to integers and integers to reals. */
typedef enum trf_kind { TRF_REAL = 0, TRF_INTEGER = 1, TRF_BIT = 2 } trf_kind;

/* NULL if there is no memory. Plans keep their graph alive, so it can be freed at any time. */
TRF_API trf_graph *trf_graph_new(void);
TRF_API void trf_graph_free(trf_graph *graph);

/* The graph's first error; its status is TRF_OK if there is none. Never NULL. */
TRF_API const trf_error *trf_graph_error(const trf_graph *graph);

/* Names the layer that the tensors built from now on belong to, in errors and in costs. */
TRF_API void trf_graph_layer(trf_graph *graph, const char *name);

/* ---- Where values come from. `owner` is one party, or TRF_PUBLIC if all of them know it. ---- */

/* Real numbers that the owner feeds before each run. */
TRF_API trf_tensor *trf_input(trf_graph *graph, const char *name, trf_shape shape,
                              trf_parties owner);

/* The same for any kind: token ids and class indices are TRF_INTEGER, masks TRF_BIT. */
TRF_API trf_tensor *trf_input_kind(trf_graph *graph, const char *name, trf_shape shape,
                                   trf_parties owner, trf_kind kind);

/* A value that is already shared, with `fraction_bits` (0 for integers and bits). Each party feeds
 * its shares with trf_feed_shares: before each run or, with `once`, before the setup only. */
TRF_API trf_tensor *trf_input_shared(trf_graph *graph, const char *name, trf_shape shape,
                                     trf_kind kind, int fraction_bits, bool once);

/* A value that never changes and is shared once, at setup. The owner gives `data`, which is copied;
 * the others give NULL, and the same name. Ops on one owner's weights alone are done by that owner
 * in floating point. Integer types give an integer tensor, TRF_BOOL one of bits. */
TRF_API trf_tensor *trf_weight(trf_graph *graph, const char *name, trf_shape shape,
                               trf_parties owner, trf_dtype dtype, const void *data);

/* The same without the copy: `data` must last until every plan of the graph has been set up. */
TRF_API trf_tensor *trf_weight_borrowed(trf_graph *graph, const char *name, trf_shape shape,
                                        trf_parties owner, trf_dtype dtype, const void *data);

/* Says that this graph's weights, and its shared inputs that are fed `once`, have the same values
 * as those of the same name, shape and owner in every other graph with the label `model`. A plan
 * then uses the shares that another plan of its party holds, and its setup neither sends nor stores
 * them again. Nothing compares the values, so new values need a new label. Call it before or after
 * adding them; NULL or "" takes the label away. The weights that trf_model_build supplies need no
 * label, and ignore it. */
TRF_API void trf_graph_weights_of(trf_graph *graph, const char *model);

/* Public values that are part of the plan. Ops on constants alone are done in floating point. */
TRF_API trf_tensor *trf_constant(trf_graph *graph, trf_shape shape, trf_dtype dtype,
                                 const void *data);

/* A constant scalar: a real, and an integer. */
TRF_API trf_tensor *trf_number(trf_graph *graph, double value);
TRF_API trf_tensor *trf_integer(trf_graph *graph, int64_t value);

/* Uniform in [0, 1), in steps of 2^-bits (1 to 24); new in each run and known to no party. */
TRF_API trf_tensor *trf_random(trf_graph *graph, trf_shape shape, int bits);

/* ---- Where values go ---- */

/* Reveals `x` to the parties `to`, who read it by name after each run. */
TRF_API void trf_output(trf_tensor *x, const char *name, trf_parties to);

/* Reveals nothing: each party reads fresh shares of `x` with trf_read_shares. */
TRF_API void trf_output_shared(trf_tensor *x, const char *name);

/* ---- The guard, which notices on shares that a value has left its range ---- */

/* The secret bit, of shape [1], that says whether this run has overflowed. trf_read heeds it by
 * itself, except for an output that is computed from it. Shared outputs and parameters are guarded
 * only through it: hand it out beside them, or keep it in a parameter. With no_guard, only
 * trf_overflow_if sets it. In plaintext mode it is 0, since an overflow makes the run fail. */
TRF_API trf_tensor *trf_overflowed(trf_graph *graph);

/* Makes each run in which `bit`, of one element, is set count as one that overflowed. */
TRF_API void trf_overflow_if(trf_tensor *bit);

/* ---- Parameters: values that stay shared at the parties between runs and between plans ---- */

typedef enum trf_init {
    TRF_INIT_CONSTANT = 0, /* every element is `value` */
    TRF_INIT_ARRAY = 1,    /* `data`, of `dtype`, which `owner` gives and the others leave NULL */
    TRF_INIT_XAVIER = 2,   /* uniform in +-sqrt(6 / (fan in + fan out)), known to no party */
    TRF_INIT_UNIFORM = 3,  /* uniform in +-`value`, known to no party */
    TRF_INIT_EXISTING = 4  /* the party must hold the parameter by the time of the setup */
} trf_init;

/* Start from TRF_PARAMETER_OPTIONS(.dtype = ...). */
typedef struct trf_parameter_options {
    size_t size;
    trf_dtype dtype; /* required, TRF_F32 or TRF_F64: the type of `data` and of the parameter */
    trf_init init;
    double value;
    const void *data;
    trf_parties owner;
    bool frozen;                 /* optimizers leave it alone */
    bool no_clip;                /* gradient clipping leaves it out */
    bool model_average;          /* optimizers also keep the running mean of its values */
    bool distributed;            /* kept and reported only: every parameter is shared here */
    double learning_rate_factor; /* multiplies the optimizer's rate; 0 means 1 */
    double l1, l2;               /* regularizers: l1 * sign(w) + l2 * w joins its gradient */
    /* Of its storage, up to 50; its values may be up to 2^(60 - bits) in size. The default, twice
     * the precision, lets small updates add up, but each run that reads it must truncate it. */
    int fraction_bits;
} trf_parameter_options;

#define TRF_PARAMETER_OPTIONS(...)                                                                 \
    (&(trf_parameter_options){.size = sizeof(trf_parameter_options), __VA_ARGS__})

/* The parameter `name`, of rank 1 or more. A party initializes it the first time that it sets up a
 * plan that uses the name. Asking a graph for a name again gives the same tensor. */
TRF_API trf_tensor *trf_parameter(trf_graph *graph, const char *name, trf_shape shape,
                                  const trf_parameter_options *options);

/* Makes `value` the parameter's value at the end of each run that succeeds. */
TRF_API void trf_assign(trf_tensor *parameter, trf_tensor *value);

/* ---- Gradients ---- */

/* Sets gradients[i] to the gradient of sum(y * upstream) by xs[i]. A NULL `upstream` means ones.
 * Where no gradient flows, such as to ids or through trf_stop_gradient, it is NULL. */
TRF_API void trf_gradients(trf_tensor *y, trf_tensor *upstream, trf_tensor *const *xs, size_t count,
                           trf_tensor **gradients);

/* Replaces every composite op built so far, such as softmax and its gradient, by primitive ops.
 * Gradients taken afterwards follow the primitives' rules. */
TRF_API void trf_graph_decompose(trf_graph *graph);

/* ---- Looking at a graph ---- */

/* Lists the tensors that the outputs and assignments need, each after its inputs. It returns how
 * many there are and writes the first `capacity`. */
TRF_API size_t trf_graph_list(trf_graph *graph, trf_tensor **tensors, size_t capacity);

TRF_API trf_graph *trf_tensor_graph(const trf_tensor *x);
TRF_API trf_shape trf_tensor_shape(const trf_tensor *x);
TRF_API trf_kind trf_tensor_kind(const trf_tensor *x);
TRF_API bool trf_tensor_is_secret(const trf_tensor *x);

/* The op's name, such as "matmul"; the tensor's layer, or ""; and the name of an input, weight or
 * parameter, or "". */
TRF_API const char *trf_tensor_op(const trf_tensor *x);
TRF_API const char *trf_tensor_layer(const trf_tensor *x);
TRF_API const char *trf_tensor_name(const trf_tensor *x);

/* The values of a tensor that follows from constants alone, else NULL. They last as its graph. */
TRF_API const double *trf_tensor_constant(trf_tensor *x);

#endif
