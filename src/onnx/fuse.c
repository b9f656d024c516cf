#include "onnx/fuse.h"

#include <math.h>

#include "onnx/cells.h"
#include "onnx/logarithm.h"

enum { MOST_CASTS = 8, FORMULA_DEPTH = 9, ARGUMENT_DEPTH = 3 };

static const trf_onnx_operand *operand(const trf_call *call, const trf_onnx_value *value) {
    return &call->operands[value->index];
}

const trf_onnx_value *trf_onnx_before_casts(const trf_call *call, const trf_onnx_value *value) {
    for (int i = 0; i < MOST_CASTS && trf_onnx_is(value->producer, "Cast CastLike Identity"); i++) {
        const trf_onnx_value *source = value->producer->inputs[0];
        trf_tensor *from = operand(call, source)->tensor, *to = operand(call, value)->tensor;
        if (!from || trf_tensor_kind(from) < trf_tensor_kind(to))
            break;
        value = source;
    }
    return value;
}

/* The producer of a node's input, if it is one of `names`. */
static const trf_onnx_node *source(const trf_call *call, const trf_onnx_node *node, size_t input,
                                   const char *names) {
    if (!node)
        return NULL;
    const trf_onnx_node *producer = trf_onnx_before_casts(call, node->inputs[input])->producer;
    return trf_onnx_is(producer, names) ? producer : NULL;
}

static trf_tensor *argument(const trf_call *call, const trf_onnx_node *node, size_t input) {
    return operand(call, node->inputs[input])->tensor;
}

static bool is_scalar(const trf_call *call, const trf_onnx_value *value, double *number) {
    return trf_shape_count(operand(call, value)->shape) == 1 &&
           trf_onnx_uniform(operand(call, value)->tensor, number);
}

static bool is_number(const trf_call *call, const trf_onnx_value *value, double expected) {
    double number;
    return is_scalar(call, value, &number) && number == expected;
}

/* ---- Functions of one argument. Their spellings are too many to list, so a formula is evaluated
 * at some points and compared with the function. ---- */

#define FORMULA_OPERATORS "Mul Add Div Sub Pow Erf Tanh Exp Reciprocal Sigmoid"

static double evaluate(const trf_call *call, const trf_onnx_node *node, const trf_onnx_value *x,
                       double at, int depth) {
    int op = node && depth ? trf_onnx_name(node->op->name, FORMULA_OPERATORS) : -1;
    double v[2] = {0};
    for (size_t i = 0; op >= 0 && i < node->op->inputs; i++) {
        const trf_onnx_value *input = trf_onnx_before_casts(call, node->inputs[i]);
        if (trf_tensor_kind(argument(call, node, i)) != TRF_REAL && !trf_onnx_is(node, "Pow"))
            return NAN;
        if (input == x)
            v[i] = at;
        else if (!is_scalar(call, input, &v[i]))
            v[i] = evaluate(call, input->producer, x, at, depth - 1);
        if (isnan(v[i]))
            return NAN;
    }
    const double a = v[0], b = v[1];
    const double results[] = {a * b,  a + b,   a / b,  a - b, pow(a, b),
                              erf(a), tanh(a), exp(a), 1 / a, 1 / (1 + exp(-a))};
    return op < 0 ? NAN : results[op];
}

static double gelu(double x) {
    return x * (1 + erf(x * M_SQRT1_2)) / 2;
}

static double gelu_tanh(double x) {
    return x * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x))) / 2;
}

static double silu(double x) {
    return x / (1 + exp(-x));
}

static double falling_sigmoid(double x) {
    return 1 / (1 + exp(x));
}

static trf_tensor *build_falling_sigmoid(trf_tensor *x) {
    return trf_sigmoid(trf_neg(x));
}

static const struct function {
    double (*value)(double x);
    trf_tensor *(*build)(trf_tensor *x);
} FUNCTIONS[] = {{gelu, trf_gelu},
                 {gelu_tanh, trf_gelu_tanh},
                 {silu, trf_silu},
                 {falling_sigmoid, build_falling_sigmoid}};

/* The tolerance admits constants rounded to float16, and tells the two GELUs apart at 2.7. */
static bool computes(const trf_call *call, const trf_onnx_value *x, const struct function *f) {
    static const double POINTS[] = {2.7, -2.7, 1.9, -1.3, 0.6, -0.3, 0, 4.5, -4.5, 60, -60};
    for (size_t i = 0; i < sizeof POINTS / sizeof *POINTS; i++) {
        double got = evaluate(call, call->node, x, POINTS[i], FORMULA_DEPTH);
        if (!(fabs(got - f->value(POINTS[i])) < 1e-4))
            return false;
    }
    return true;
}

/* Tries each value a few nodes back as the argument. */
static trf_tensor *fuse_function(const trf_call *call, const trf_onnx_node *node, int depth) {
    for (size_t i = 0; depth && trf_onnx_is(node, FORMULA_OPERATORS) && i < node->op->inputs; i++) {
        const trf_onnx_value *x = trf_onnx_before_casts(call, node->inputs[i]);
        if (trf_tensor_constant(operand(call, x)->tensor))
            continue;
        for (size_t f = 0; f < sizeof FUNCTIONS / sizeof *FUNCTIONS; f++)
            if (computes(call, x, &FUNCTIONS[f]))
                return FUNCTIONS[f].build(operand(call, x)->tensor);
        trf_tensor *fused = fuse_function(call, x->producer, depth - 1);
        if (fused)
            return fused;
    }
    return NULL;
}

/* ---- d / sqrt(mean(d^2) + epsilon), where d may be x - mean(x) ---- */

/* The axes that a ReduceMean averages, or 0 if it drops them. */
static trf_axes mean_axes(const trf_call *call, const trf_onnx_node *mean) {
    trf_shape from = operand(call, mean->inputs[0])->shape;
    trf_shape to = operand(call, mean->outputs[0])->shape;
    trf_axes axes = 0;
    for (int i = 0; i < to.rank && to.rank == from.rank; i++)
        axes |= to.dims[i] != from.dims[i] ? TRF_AXIS(i) : 0;
    return axes;
}

/* The x of a value that is x - mean(x) over `axes`, else NULL. */
static trf_tensor *centred(const trf_call *call, const trf_onnx_node *node, size_t input,
                           trf_axes axes) {
    const trf_onnx_node *sub = source(call, node, input, "Sub");
    const trf_onnx_node *mean = source(call, sub, 1, "ReduceMean");
    return mean && mean_axes(call, mean) == axes &&
                   argument(call, mean, 0) == argument(call, sub, 0)
               ? argument(call, sub, 0)
               : NULL;
}

/* The Add under the root by which a node divides its other input. */
static const trf_onnx_node *radicand(const trf_call *call, size_t side) {
    const trf_onnx_node *node = call->node;
    if (trf_onnx_is(node, "Div"))
        return side ? source(call, source(call, node, 1, "Sqrt"), 0, "Add") : NULL;
    const trf_onnx_node *factor = source(call, node, side, "Reciprocal Div Pow");
    if (trf_onnx_is(factor, "Pow"))
        return is_number(call, factor->inputs[1], -0.5) ? source(call, factor, 0, "Add") : NULL;
    bool quotient = trf_onnx_is(factor, "Div");
    if (quotient && !is_number(call, factor->inputs[0], 1))
        return NULL;
    return source(call, source(call, factor, quotient, "Sqrt"), 0, "Add");
}

static bool is_square(const trf_call *call, const trf_onnx_node *node) {
    if (trf_onnx_is(node, "Pow"))
        return is_number(call, node->inputs[1], 2);
    return node && argument(call, node, 0) == argument(call, node, 1);
}

static trf_tensor *fuse_norm(const trf_call *call, size_t side) {
    const trf_onnx_node *add = radicand(call, side);
    size_t term = source(call, add, 1, "ReduceMean") != NULL;
    const trf_onnx_node *mean = source(call, add, term, "ReduceMean");
    const trf_onnx_node *square = source(call, mean, 0, "Pow Mul");
    double epsilon;
    if (!is_square(call, square) || !is_scalar(call, add->inputs[!term], &epsilon) || epsilon < 0)
        return NULL;
    trf_axes axes = mean_axes(call, mean);
    trf_tensor *x = centred(call, square, 0, axes);
    bool standard = x && x == centred(call, call->node, !side, axes);
    if (!axes || (!standard && call->in[!side] != argument(call, square, 0)))
        return NULL;
    int undo[TRF_MAX_RANK], first = -__builtin_popcount(axes);
    trf_tensor *rows = trf_onnx_move_last(standard ? x : call->in[!side], axes, undo);
    return trf_transpose((standard ? trf_standardize : trf_rms_normalize)(rows, first, epsilon),
                         undo);
}

/* ---- (q * a) @ (k * b), which is how attention is scaled ---- */

/* A matmul's input without its scalar factor, which joins `factor`. */
static trf_tensor *unscaled(const trf_call *call, size_t input, double *factor) {
    const trf_onnx_node *node = source(call, call->node, input, "Mul Div");
    double number;
    if (!node || !is_scalar(call, node->inputs[1], &number) ||
        trf_tensor_kind(argument(call, node, 0)) != TRF_REAL ||
        !trf_shape_equal(operand(call, node->inputs[0])->shape, call->shape[input]))
        return NULL;
    *factor *= trf_onnx_is(node, "Div") ? 1 / number : number;
    return argument(call, node, 0);
}

/* The one number s, if a matmul's input is x * Sqrt(s). */
static trf_tensor *under_root(const trf_call *call, size_t input, trf_tensor **x) {
    const trf_onnx_node *product = source(call, call->node, input, "Mul");
    const trf_onnx_node *root = source(call, product, 1, "Sqrt");
    if (!root || trf_shape_count(operand(call, root->inputs[0])->shape) != 1 ||
        !trf_shape_equal(operand(call, product->inputs[0])->shape, call->shape[input]))
        return NULL;
    *x = argument(call, product, 0);
    return argument(call, root, 0);
}

/* The scale is a secret weight if the exporter derives it from a stored [1.0]. Where the keys
 * include a cache, the queries take all of it, so that no step truncates the whole cache. */
static trf_tensor *scale_queries(const trf_call *call) {
    trf_tensor *q, *k, *scale = under_root(call, 0, &q);
    if (!scale || scale != under_root(call, 1, &k) ||
        trf_shape_count(call->shape[0]) >= trf_shape_count(call->shape[1]))
        return NULL;
    return trf_matmul(trf_mul(q, scale), k);
}

/* One scale replaces two. Heads of 16 or 64 make it a power of two, which is free. */
static trf_tensor *fuse_scales(const trf_call *call) {
    double factor = 1;
    trf_tensor *a = unscaled(call, 0, &factor), *b = unscaled(call, 1, &factor);
    if (!a || !b)
        return scale_queries(call);
    if (!(factor > 0x1p-8 && factor <= 1))
        return NULL;
    double power = exp2(round(log2(factor)));
    return trf_scale(trf_matmul(a, b), fabs(factor / power - 1) < 1e-6 ? power : factor);
}

/* ---- What follows a softmax, or looks at a mask ---- */

static trf_tensor *fuse_guard(const trf_call *call) {
    const trf_onnx_node *test = source(call, call->node, 0, "IsNaN");
    double value;
    if (!test || argument(call, test, 0) != call->in[2] || trf_tensor_constant(call->in[2]) ||
        !trf_onnx_uniform(call->in[1], &value) || trf_cells_missing(call, 2))
        return NULL;
    return trf_mask_guard(trf_call_operand(call, 2), value);
}

static trf_tensor *fuse_mask_test(const trf_call *call) {
    trf_mask mask = trf_call_operand(call, 0)->mask;
    double number;
    if (!mask.keep || !trf_onnx_uniform(call->in[1], &number))
        return NULL;
    if (fabs(number) >= TRF_MASK_FILL)
        return number == mask.fill && (!mask.base || isinf(number)) ? trf_not(mask.keep) : NULL;
    trf_tensor *base = mask.base ? mask.base : trf_number(call->graph, 0);
    return fabs(mask.fill) < TRF_MASK_HUGE ? NULL
                                           : trf_and(mask.keep, trf_equal(base, call->in[1]));
}

static trf_tensor *fuse_elementwise(const trf_call *call) {
    trf_tensor *fused = NULL;
    if (trf_onnx_is(call->node, "Mul"))
        fused = trf_quantized_fuse(call);
    if (trf_onnx_is(call->node, "Where"))
        return fuse_guard(call);
    if (trf_onnx_is(call->node, "Equal"))
        return fuse_mask_test(call);
    if (trf_onnx_is(call->node, "Log"))
        return trf_onnx_fuse_logarithm(call);
    for (size_t side = 0; !fused && side < 2 && trf_onnx_is(call->node, "Mul Div"); side++)
        fused = fuse_norm(call, side);
    return fused ? fused : fuse_function(call, call->node, ARGUMENT_DEPTH);
}

trf_tensor *trf_onnx_fuse(const trf_call *call) {
    if (trf_onnx_is(call->node, "MatMul"))
        return fuse_scales(call);
    if (!trf_onnx_is(call->node, "Mul Div Reciprocal Log Where Equal"))
        return NULL;
    trf_tensor *fused = fuse_elementwise(call);
    /* Constants in the run may have added dimensions. */
    return fused ? trf_broadcast_to(fused, trf_call_broadcast(call)) : NULL;
}
