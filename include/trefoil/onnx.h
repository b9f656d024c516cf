/* Importing ONNX models. docs/onnx.md lists the operators. */
#ifndef TREFOIL_ONNX_H
#define TREFOIL_ONNX_H

#include "trefoil/graph.h"

typedef struct trf_model trf_model;

/* Reads and checks a model, whole or stripped. If it has unsupported nodes, the one error names
 * them all. Unless `with_weights`, the values of its secret weights are not kept, and external data
 * is read only for public tensors. NULL on failure. */
TRF_API trf_model *trf_model_load(const char *path, bool with_weights, trf_error *error);

/* Free a model only after the plans that were built from it have been set up. */
TRF_API void trf_model_free(trf_model *model);

/* Why a stored tensor is secret or public. docs/onnx.md has the rules. */
typedef enum trf_stored_reason {
    TRF_STORED_WEIGHT = 0,    /* secret */
    TRF_STORED_EXPOSED = 1,   /* secret, but this stripped copy, of format 1, holds its values */
    TRF_STORED_SHAPE = 2,     /* it decides a shape, or has no elements */
    TRF_STORED_SCALAR = 3,    /* it has rank 0 */
    TRF_STORED_POSITIONS = 4, /* integers that only choose elements or name classes */
    TRF_STORED_PATTERN = 5,   /* its values follow a rule, as position ids do */
    TRF_STORED_MASK = 6,      /* an attention mask whose fill cannot be shared */
    TRF_STORED_CHOSEN = 7     /* it was made public */
} trf_stored_reason;

/* The same in a few words. */
TRF_API const char *trf_stored_reason_text(trf_stored_reason reason);

/* One of a model's inputs, outputs or stored tensors. It lasts as the model. */
typedef struct trf_model_value {
    const char *name;
    trf_dtype dtype;                     /* the nearest type to the declared one */
    trf_kind kind;                       /* what trf_input_kind needs for it */
    trf_shape shape;                     /* -1 for a dynamic dimension; rank -1 if undeclared */
    const char *dim_names[TRF_MAX_RANK]; /* a dynamic dimension's name, or NULL */
    bool secret;                         /* stored tensors only: a weight, not architecture */
    bool irregular; /* public by the rules, but large and of no pattern, so it may hold data */
    /* An input has TRF_STORED_SHAPE if its values decide a shape, a branch or a number of steps.
     * Its tensor must then be a constant. */
    trf_stored_reason reason;
    bool text; /* an input of strings. Its tensor holds integers: see trf_model_text_code. */
    bool raw;  /* an input of text, or one that may have gaps or very large values in places */
} trf_model_value;

/* Each returns NULL past the last one. Stored tensors are initializers and Constant nodes; those in
 * the model's Nth branch or loop body are named branchN/NAME. */
TRF_API const trf_model_value *trf_model_input(const trf_model *model, size_t index);
TRF_API const trf_model_value *trf_model_output(const trf_model *model, size_t index);
TRF_API const trf_model_value *trf_model_stored(const trf_model *model, size_t index);

/* The integer that stands for a string in the tensor of a text input. It is 0 for every string that
 * the model does not name. */
TRF_API int64_t trf_model_text_code(const trf_model *model, const char *text);

/* Moves a stored tensor between the secret weights and the public architecture. */
TRF_API TRF_CHECKED trf_status trf_model_set_secret(trf_model *model, const char *name, bool secret,
                                                    trf_error *error);

/* Makes public the weights that stripped copies of format 1 hold: integers, and all in branches.
 * The sharings and checkpoints that were made beside such copies lack them, and have the digest
 * that the model has afterwards. It changes nothing in a copy of a later format. */
TRF_API TRF_CHECKED trf_status trf_model_use_format_1(trf_model *model, trf_error *error);

/* A hash of all that is public in the model: the same for it and for its stripped copy. */
TRF_API void trf_model_digest(const trf_model *model, uint8_t digest[32]);

/* Start from TRF_IMPORT_OPTIONS(...). */
typedef struct trf_import_options {
    size_t size;
    trf_parties owner; /* of the weights; default TRF_PARTY(0) */
    bool trainable;    /* weights become parameters of the same names, frozen unless real */
    bool training;     /* dropout and batch norm behave as in training */
    /* If set, it supplies each secret weight instead, for instance from shares. It may give NULL
     * for one that is TRF_STORED_EXPOSED, which is then a constant. */
    trf_tensor *(*weight)(void *user, trf_graph *graph, const trf_model_value *stored);
    void *user;
    /* No tensor of a graph is without elements, so such an input or output is NULL. These list a
     * shape for each of the model's inputs and outputs, and without them there can be none such. */
    const trf_shape *input_shapes; /* read only where the input is NULL */
    trf_shape *output_shapes;      /* all are written */
} trf_import_options;

#define TRF_IMPORT_OPTIONS(...)                                                                    \
    (&(trf_import_options){.size = sizeof(trf_import_options), __VA_ARGS__})

/* Adds the model to `graph`, with one layer a node. `inputs` has a tensor for each of the model's
 * inputs, in order, whose shapes settle the dynamic dimensions; `outputs` receives one for each
 * output. Errors stick to the graph. The model is not changed, so threads may share it. */
TRF_API TRF_CHECKED trf_status trf_model_build(const trf_model *model, trf_graph *graph,
                                               trf_tensor *const *inputs, trf_tensor **outputs,
                                               const trf_import_options *options);

/* The values of a stored tensor as doubles, and their replacement, as after training. */
TRF_API TRF_CHECKED trf_status trf_model_get(const trf_model *model, const char *name,
                                             double *values, size_t count, trf_error *error);
TRF_API TRF_CHECKED trf_status trf_model_set(trf_model *model, const char *name,
                                             const double *values, size_t count, trf_error *error);

/* Writes an ordinary ONNX file or, with `strip`, the copy without its secret weights. */
TRF_API TRF_CHECKED trf_status trf_model_save(const trf_model *model, const char *path, bool strip,
                                              trf_error *error);

#endif
