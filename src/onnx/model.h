/* A loaded model: one list of nodes, in order, whose names have been resolved to values. */
#ifndef TRF_ONNX_MODEL_H
#define TRF_ONNX_MODEL_H

#include "base/arena.h"
#include "onnx/stored.h"

enum {
    TRF_ONNX_MAX_NODES = 200000,
    TRF_ONNX_MAX_NESTING = 8,
    TRF_ONNX_MAX_ATTRIBUTES = 64,
    TRF_ONNX_MAX_PASSES = 128,
    TRF_ONNX_NEWEST_OPSET = 29
};

/* An input, a stored tensor, a node's output or a body's parameter. */
typedef struct trf_onnx_value {
    const char *name;
    size_t index;
    const struct trf_onnx_node *producer;
    trf_onnx_stored *stored;
    struct trf_onnx_value *shadowed; /* what its name means outside its body, or NULL */
    size_t uses;
    bool from_input; /* it depends on the values of the model's inputs, not only on their shapes */
    bool from_shape; /* it is computed from a shape or a Range */
    bool raw;        /* it goes on to an operator that takes raw cells: see cells.h */
    bool text;       /* it holds the codes of strings: see text.h */
    unsigned sums;   /* see quantized.h */
    unsigned roles;  /* see secrecy.c */
} trf_onnx_value;

/* A branch of an If, or the body of a Loop or a Scan. */
typedef struct trf_onnx_body {
    const struct trf_onnx_node *first; /* NULL if it has none */
    trf_onnx_value **parameters, **results;
    size_t parameter_count, result_count;
    trf_model_value *declared; /* for each result of a Loop's or a Scan's */
} trf_onnx_body;

typedef struct trf_onnx_node {
    const Trf__Pb__Node *proto;
    const char *name;
    const struct trf_onnx_operator *op; /* NULL if there is none of its type */
    trf_onnx_value **inputs, **outputs; /* an optional one that is left out is NULL */
    size_t input_count, output_count;
    const struct trf_onnx_node *next; /* in its graph or body */
    /* NULL, or an If's `then` and `else` branches, or a loop's one body. In the model's list their
     * nodes come before this one, and their results are the last of its inputs. */
    trf_onnx_body *bodies;
} trf_onnx_node;

/* One of the model's inputs or outputs. */
typedef struct trf_onnx_port {
    trf_model_value declared;
    const trf_onnx_value *value;
    const trf_element *type; /* inputs only */
} trf_onnx_port;

/* A body's graph, and the attribute that holds it as bytes. */
typedef struct trf_onnx_branch {
    Trf__Pb__Graph *graph; /* without the values of the listed tensors */
    trf_onnx_location place;
} trf_onnx_branch;

struct trf_model {
    trf_arena arena;
    uint64_t number; /* from 1; no other model of this process ever has it */
    const char *path;
    int folder;
    Trf__Pb__Model *proto;              /* without the values of the listed tensors */
    TRF_LIST(trf_onnx_branch) branches; /* each after the one that it lies in */
    int64_t opset;
    TRF_LIST(trf_onnx_value *) values;
    TRF_LIST(trf_onnx_node *) nodes;
    const trf_onnx_node *first; /* of the main graph */
    TRF_LIST(trf_onnx_stored *) listed;
    TRF_LIST(trf_onnx_port) inputs;
    TRF_LIST(trf_onnx_port) outputs;
    TRF_LIST(ProtobufCBinaryData) texts; /* by code, from 1 */
};

/* trf_model_load. Unless `proto` is NULL, it is taken over, and stands for the file. */
trf_model *trf_onnx_load(Trf__Pb__Model *proto, const char *path, bool with_weights,
                         trf_error *error);

/* The steps of loading. The first leaves every value that is in the file itself in memory. Each
 * needs an `error` that holds no failure. */
trf_model *trf_onnx_read(Trf__Pb__Model *proto, const char *path, trf_error *error);
trf_status trf_onnx_check_support(const trf_model *model, trf_error *error);
trf_status trf_onnx_trace_inputs(trf_model *model, trf_error *error);
trf_status trf_onnx_trace_cells(trf_model *model, trf_error *error);
trf_status trf_onnx_find_secrets(trf_model *model, bool with_weights, trf_error *error);

/* Has `trace` pass facts on through each node, in order or backwards, and say whether it changed
 * any. Loops hand values back, so it starts again for as long as one did. */
trf_status trf_onnx_trace(trf_model *model, bool (*trace)(const trf_onnx_node *node),
                          bool backwards, trf_error *error);

/* The listed tensor of that name, or NULL. */
trf_onnx_stored *trf_onnx_find_stored(const trf_model *model, const char *name);

/* Whether optimizers leave a secret tensor of reals alone. */
bool trf_onnx_is_untrainable(const trf_model *model, const trf_onnx_stored *stored);

/* A node's attribute: NULL, or `otherwise`, if it has none of that name. */
const Trf__Pb__Attribute *trf_onnx_attribute(const trf_onnx_node *node, const char *name);
int64_t trf_onnx_int(const trf_onnx_node *node, const char *name, int64_t otherwise);
double trf_onnx_float(const trf_onnx_node *node, const char *name, double otherwise);

/* The position of a string among `choices`, which are separated by spaces, or -1. */
int trf_onnx_word(ProtobufCBinaryData word, const char *choices);
int trf_onnx_name(const char *name, const char *choices);

/* The same for a string attribute, whose default is the first choice. */
int trf_onnx_choice(const trf_onnx_node *node, const char *name, const char *choices);

/* Whether a node is given that input, and whether anything reads that output. */
bool trf_onnx_has_input(const trf_onnx_node *node, size_t index);
bool trf_onnx_needs_output(const trf_onnx_node *node, size_t index);

#endif
