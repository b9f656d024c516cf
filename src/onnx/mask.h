/* Attention masks, which models spell as additions or choices of huge negative numbers.
 *
 * Such numbers cannot enter the ring. Every node is still built as written, but a masked value also
 * gets a second form, in which the mask is a tensor of bits. Softmax builds on that form, so that
 * nothing needs the first and it never reaches a plan. */
#ifndef TRF_ONNX_MASK_H
#define TRF_ONNX_MASK_H

#include "trefoil/graph.h"

struct trf_call;
struct trf_onnx_operand;

/* The least size of a number that masks. Models use 1e4, which is 9984 in bfloat16. */
#define TRF_MASK_FILL 9000.0

/* From this size on, a fill swallows whatever is added to it, in float32 as in the ring. */
#define TRF_MASK_HUGE 0x1p24

/* The value `base` where `keep` holds, and about `fill` elsewhere. Both tensors broadcast. */
typedef struct trf_mask {
    trf_tensor *keep; /* NULL: nothing is masked */
    trf_tensor *base; /* NULL: zero */
    double fill;
    bool added; /* elsewhere it is exactly base + fill */
} trf_mask;

/* The second form of one of a call's inputs, masked or not. */
trf_mask trf_mask_of(const struct trf_call *call, size_t input);

trf_mask trf_mask_add(trf_mask a, trf_mask b);

/* Gives the first output of a node that has been built its second form, if it has one. */
void trf_mask_follow(struct trf_call *call);

/* The same scores, where the huge negative fills of an owner's weights among their terms mask too.
 * Which elements those are, and whether there are any, stays secret. */
trf_mask trf_mask_with_weights(trf_mask mask);

/* The softmax of a tensor of `shape` whose mask has a negative fill, or keeps everything. */
struct trf_onnx_operand trf_mask_softmax(trf_mask mask, trf_shape shape, int axis);

/* Scores within the range of values that have the same softmax. The masked ones lie so far below
 * the largest that float32 gives them no weight. */
trf_tensor *trf_mask_scores(trf_mask mask, trf_shape shape, int axis);

/* A softmax's result with `value` in the rows that are NaN in floating point. */
trf_tensor *trf_mask_guard(const struct trf_onnx_operand *softmax, double value);

#endif
