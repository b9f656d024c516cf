/* The table of operators. Loading, secrecy, building and docs/onnx.md all follow from its rows. */
#ifndef TRF_ONNX_OPERATOR_H
#define TRF_ONNX_OPERATOR_H

#include "onnx/model.h"

typedef struct trf_call trf_call;

/* A set of a node's inputs. The last bit stands for all the rest too. */
typedef uint8_t trf_input_set;
#define TRF_IN(index) ((trf_input_set)(1U << ((index) < 7 ? (index) : 7)))
#define TRF_IN_ALL ((trf_input_set)0xff)

typedef struct trf_onnx_operator {
    const char *name;
    /* It is built by one of these. `build` returns the first output and yields any others. */
    trf_tensor *(*build)(trf_call *call);
    trf_tensor *(*unary)(trf_tensor *x);
    trf_tensor *(*binary)(trf_tensor *a, trf_tensor *b);
    const char *attributes; /* all that it may have, separated by spaces */
    const char *tensors;    /* those of them that hold stored tensors, which follow its inputs */
    const char *refusal;    /* when a node is refused, as the docs and the errors put it */
    bool (*refuses)(const trf_onnx_node *node); /* the part of that which shows without shapes */
    uint8_t inputs;                             /* how many it needs at least */
    trf_input_set public_inputs;                /* they decide a shape or a layout */
    trf_input_set shape_inputs;                 /* only their shapes and types are read */
    trf_input_set position_inputs;  /* they say which elements of the first input are meant */
    trf_input_set moved_inputs;     /* the output is made of their elements, unchanged */
    trf_input_set literal_inputs;   /* a whole number here is part of a formula, not a weight */
    trf_input_set mask_inputs;      /* an attention mask may enter here */
    trf_input_set empty_inputs;     /* they may have no elements, as public and shape inputs may */
    trf_input_set quantized_inputs; /* quantized numbers, scales and zero points: all secret */
    trf_input_set cell_inputs;      /* they take gaps and numbers of any size: see cells.h */
    bool trees;                     /* it is an ensemble: see trees/packing.h */
    bool ml;                        /* its domain is ai.onnx.ml */
    bool microsoft;                 /* its domain is com.microsoft */
} trf_onnx_operator;

/* The table's sections, one a file in operators/. Each ends with an empty row. */
extern const trf_onnx_operator trf_onnx_arithmetic[], trf_onnx_activations[], trf_onnx_reductions[],
    trf_onnx_products[], trf_onnx_attention[], trf_onnx_normalizations[], trf_onnx_constants[],
    trf_onnx_layouts[], trf_onnx_indexing[], trf_onnx_windows[], trf_onnx_resizing[],
    trf_onnx_recurrent[], trf_onnx_classical[], trf_onnx_control_flow[], trf_onnx_quantizers[],
    trf_onnx_integer_products[];
extern const trf_onnx_operator trf_onnx_encoders[], trf_onnx_trees[];

/* Whether a node's output is made of that input's elements. */
bool trf_onnx_selects(const trf_onnx_node *node, size_t input);

/* The table's rows in order; NULL past the last. */
const trf_onnx_operator *trf_onnx_operator_at(size_t index);

/* NULL if there is none. */
const trf_onnx_operator *trf_onnx_operator_find(const char *domain, const char *name);

/* Whether a node is of one of the supported operators in `names`, separated by spaces. */
bool trf_onnx_is(const trf_onnx_node *node, const char *names);

#endif
