/* What an operator's builder is given, and the helpers that builders share.
 *
 * As with the graph's own builders, a failure sticks to the graph: a helper then returns NULL or an
 * empty list, and the caller need check only before it indexes with the result. */
#ifndef TRF_ONNX_CALL_H
#define TRF_ONNX_CALL_H

#include "onnx/mask.h"
#include "onnx/operator.h"
#include "onnx/quantized.h"
#include "trefoil/ops.h"

/* The most elements of a list that the importer fills in itself, such as a range, and of a
 * constant that it broadcasts, such as a mask. */
#define TRF_ONNX_MAX_LISTED ((int64_t)1 << 22)
#define TRF_ONNX_MAX_EXPANDED ((int64_t)1 << 26)

/* Why any operator may refuse a node while it is built. */
#define TRF_ONNX_NOT_PUBLIC "must follow from shapes and public constants"
#define TRF_ONNX_TRAINED_SCALE "is the scale of quantized numbers, and cannot be trained"
#define TRF_ONNX_NOT_SCALES "it scales an integer product, but not directly by its operands' scales"
#define TRF_ONNX_EMPTY "has no elements"

/* A value in one build of a model. */
typedef struct trf_onnx_operand {
    trf_tensor *tensor; /* NULL if it has no elements */
    trf_shape shape;
    bool built;
    trf_kind kind;
    const trf_element *type; /* in the model; it may be NULL unless the value is real */
    trf_tensor *real;        /* an integer weight as the reals that it is held in, or NULL */
    trf_mask mask;           /* another form of the value, if it is masked */
    trf_quantized quantized; /* another form of the value, if it is quantized */
    trf_tensor *nan_rows;    /* after a softmax: the rows that are NaN in floating point */
    double flat;             /* what those rows hold here */
} trf_onnx_operand;

struct trf_call {
    trf_graph *graph;
    trf_arena *arena;
    const trf_import_options *options;
    int64_t opset;
    trf_onnx_operand *operands; /* of the whole model, by value index */
    struct trf_onnx_build *build;
    const trf_onnx_node *node;
    /* At least eight of each. An input that is left out is NULL, with a scalar's shape. */
    trf_tensor **in;
    trf_shape *shape;
    trf_onnx_operand *out;
};

/* Prepares `call` for a node whose inputs have been built. */
bool trf_call_open(trf_call *call, const trf_call *context, const trf_onnx_node *node);

/* Runs the node's builder. Changing `in` and running it again gives a variant of its result. */
trf_tensor *trf_call_run(trf_call *call);

/* Each fails the graph in the node's name and returns NULL; the second, for the table's reason. */
trf_tensor *trf_call_fail(const trf_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
trf_tensor *trf_call_refuse(const trf_call *call);
bool trf_call_failed(const trf_call *call);

/* How a user makes a value public that must be, as the start of a sentence. */
const char *trf_call_how_to_publish(const trf_call *call, const trf_onnx_value *value);

/* Sets an output other than the first, if the node has it. */
void trf_call_yield(trf_call *call, size_t output, trf_tensor *tensor);

/* Makes an output a tensor without elements, of the first input's kind, and returns NULL. */
trf_tensor *trf_call_empty(trf_call *call, size_t output, trf_shape shape);

/* The operand of an input that is given. */
trf_onnx_operand *trf_call_operand(const trf_call *call, size_t input);

/* Zeroed memory that lasts until the node is built, for at most TRF_ONNX_MAX_LISTED items. */
void *trf_call_scratch(const trf_call *call, int64_t count, size_t size);

/* ---- Arguments. Integers are clipped to +-2^40, so that their sums cannot overflow. ---- */

#define TRF_NO_INPUT SIZE_MAX

typedef struct trf_ints {
    int64_t count;
    int64_t *items;
    bool given;
} trf_ints;

/* A list that is an attribute in some opsets and a public input in others. Either may be none. */
trf_ints trf_call_ints(const trf_call *call, size_t input, const char *attribute);

/* The only element of a public input; `otherwise` if the input is left out. */
double trf_call_number(const trf_call *call, size_t input, double otherwise);
int64_t trf_call_int(const trf_call *call, const char *attribute, int64_t otherwise);
int64_t trf_onnx_whole(double value);

/* An axis in [0, rank), from one that may be negative; -1 on failure. */
int trf_call_axis(const trf_call *call, int64_t axis, int rank);

/* The same for the `axis` attribute and the first input. */
int trf_call_main_axis(const trf_call *call, int64_t otherwise);

/* The set of the distinct axes in a list; 0 on failure. */
trf_axes trf_call_axes(const trf_call *call, trf_ints axes, int rank);

/* A list as a shape, whose dimensions are not checked. */
trf_shape trf_call_shape(const trf_call *call, trf_ints dims);

/* The shape to which all of the inputs broadcast. */
trf_shape trf_call_broadcast(const trf_call *call);

/* Whether the first input's rank is within bounds. */
bool trf_call_rank(const trf_call *call, int least, int most);

/* ---- Tensors ---- */

/* The integers 0 to size - 1, along `axis` of a constant of `rank` whose other dimensions are 1. */
trf_tensor *trf_call_iota(const trf_call *call, int64_t size, int axis, int rank);

/* A constant of bits that all have one value. */
trf_tensor *trf_call_bits(const trf_call *call, bool value, trf_shape shape);

/* x broadcast to a shape that may have no elements, as the call's first output. */
trf_tensor *trf_call_expand(trf_call *call, trf_tensor *x, trf_shape shape);

/* A classifier's labels at `positions`, or those themselves if it lacks that list of integers. */
trf_tensor *trf_call_labels(const trf_call *call, const char *attribute, trf_tensor *positions);

/* x at `count` positions along an axis. */
trf_tensor *trf_onnx_take(trf_tensor *x, int axis, const int64_t *positions, int64_t count);

/* Whether x is a constant whose elements all equal one number, which is then written. */
bool trf_onnx_uniform(trf_tensor *x, double *number);

/* Whether x follows from constants and one owner's weights, so that work on it sends nothing. */
bool trf_onnx_is_fixed(const trf_tensor *x);

/* A vector as [size, 1, ...], to broadcast along `axis` of a tensor of `rank`. */
trf_tensor *trf_onnx_along(trf_tensor *vector, int axis, int rank);

/* A shape with one more axis, for which it must have room; and tensors joined along such an axis.
 * The second overwrites `parts`. */
trf_shape trf_onnx_with_axis(trf_shape shape, int axis, int64_t size);
trf_tensor *trf_onnx_stack(trf_tensor **parts, size_t count, int axis);

/* Moves `axes` to the end, in order, and gives the transposition that undoes it. */
trf_tensor *trf_onnx_move_last(trf_tensor *x, trf_axes axes, int *undo);

/* The nearest whole numbers, as reals. Halves go to the even neighbour. */
trf_tensor *trf_onnx_round(trf_tensor *x);

/* x held between two bounds, of which the first is not the larger. */
trf_tensor *trf_onnx_clip(trf_tensor *x, trf_tensor *low, trf_tensor *high);

/* x^exponent. Unless the exponent is whole, x may not be negative. */
trf_tensor *trf_onnx_power(trf_tensor *x, double exponent);

/* Each row divided by its largest element or by a norm, unless that is zero. */
typedef enum trf_norm { TRF_NORM_MAX, TRF_NORM_1, TRF_NORM_2 } trf_norm;
trf_tensor *trf_onnx_unit_rows(trf_tensor *x, int axis, trf_norm norm);

/* The product of dimensions [first, end). */
int64_t trf_onnx_span(trf_shape shape, int first, int end);

/* x + b and x * b for an optional b. */
trf_tensor *trf_onnx_plus(trf_tensor *x, trf_tensor *b);
trf_tensor *trf_onnx_times(trf_tensor *x, trf_tensor *b);

#endif
