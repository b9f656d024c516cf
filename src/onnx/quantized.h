/* Quantized values: integers that stand for the reals (integer - zero) * scale.
 *
 * Every node is built as written, so a model that reads the integers gets them. But a quantized
 * activation also keeps a second form: its reals, saturated and not rounded. Whatever dequantizes
 * it builds on that form, so that the integers, their accumulators and the divisions by a scale
 * never reach a plan. docs/quantized.md has the reasons. */
#ifndef TRF_ONNX_QUANTIZED_H
#define TRF_ONNX_QUANTIZED_H

#include "onnx/model.h"

struct trf_call;

/* Both broadcast to the quantized tensor. */
typedef struct trf_grid {
    trf_tensor *scale;
    trf_tensor *zero; /* NULL: 0 */
} trf_grid;

typedef struct trf_quantized {
    trf_tensor *real; /* NULL: the value has no second form */
    trf_grid grid;
} trf_quantized;

/* A value's `sums`: whether it holds the sums of MatMulInteger or ConvInteger that are yet to be
 * scaled. They are still integers, or are cast to reals, or have only their activation's scale. */
enum { TRF_SUMS_INTEGER = 1, TRF_SUMS_REAL = 2, TRF_SUMS_HALF_SCALED = 4 };

/* Those of a node's outputs, from those of its inputs. */
unsigned trf_quantized_sums(const trf_onnx_node *node);

/* Whether a node's input is quantized numbers, a scale or a zero point. `result` says whether one
 * of its outputs is. */
bool trf_quantized_input(const trf_onnx_node *node, size_t index, bool result);

/* Whether the model has a node that reads such an input. */
bool trf_quantized_model(const trf_model *model);

/* A scale or a zero point, or NULL, shaped to broadcast: a vector goes along `axis` of `rank`. */
trf_tensor *trf_quantized_along(trf_tensor *x, int axis, int rank);

/* The grid whose scale is that input, and whose zero point is the next. */
trf_grid trf_quantized_grid(const struct trf_call *call, size_t scale, int axis, int rank);

/* The reals for which one of a call's inputs stands. */
trf_tensor *trf_dequantize(const struct trf_call *call, size_t input, trf_grid grid);

/* x as integers of a type, and their second form in the call's first output. If x is `saturated`,
 * it is known to lie between the reals that the type's ends stand for. */
trf_tensor *trf_quantize(struct trf_call *call, trf_tensor *x, trf_grid grid,
                         const trf_element *type, bool saturated);

/* Prepares `plain` for the operator of that name, with the call's attributes and some of its
 * inputs. The caller puts reals in their place. */
bool trf_quantized_open(struct trf_call *plain, const struct trf_call *call, const char *name,
                        const size_t *inputs, size_t count);

/* For a Mul that scales the result of MatMulInteger or ConvInteger: the product of the dequantized
 * operands. NULL for any other. */
trf_tensor *trf_quantized_fuse(const struct trf_call *call);

#endif
