/* Arithmetic, comparisons, logic and casts. */
#include <math.h>

#include "onnx/cells.h"

/* No value in the ring is this large, so a bound of this size never binds. */
#define BEYOND_RING 0x1p40

static bool is_real(trf_tensor *x) {
    return trf_tensor_kind(x) == TRF_REAL;
}

static trf_tensor *zero_like(trf_tensor *x) {
    return x ? trf_integer(trf_tensor_graph(x), 0) : NULL;
}

static trf_tensor *is_negative(trf_tensor *x) {
    return trf_less(x, zero_like(x));
}

static trf_tensor *sign(trf_tensor *x) {
    return trf_cast(trf_sub(trf_greater(x, zero_like(x)), is_negative(x)), trf_tensor_kind(x));
}

static trf_tensor *nearest(trf_tensor *x) {
    return trf_floor(trf_offset(x, 0.5));
}

static trf_tensor *floor_real(trf_tensor *x) {
    return trf_cast(trf_floor(x), TRF_REAL);
}

static trf_tensor *ceil_real(trf_tensor *x) {
    return trf_neg(floor_real(trf_neg(x)));
}

trf_tensor *trf_onnx_round(trf_tensor *x) {
    trf_tensor *up = nearest(x), *even = trf_scale(trf_floor(trf_scale(up, 0.5)), 2);
    return trf_where(trf_equal(trf_offset(x, 0.5), up), even, trf_cast(up, TRF_REAL));
}

/* floor(a / b), exactly. Division on shares is approximate, so the remainder corrects it. */
static trf_tensor *floor_quotient(trf_tensor *a, trf_tensor *b) {
    trf_tensor *q = nearest(trf_div(a, b));
    q = trf_add(q, nearest(trf_div(trf_sub(a, trf_mul(q, b)), b)));
    return trf_sub(q, is_negative(trf_mul(trf_sub(a, trf_mul(q, b)), sign(b))));
}

static trf_tensor *whole_quotient(trf_tensor *a, trf_tensor *b) {
    trf_tensor *size = floor_quotient(trf_abs(a), trf_abs(b));
    return trf_where(trf_xor(is_negative(a), is_negative(b)), trf_neg(size), size);
}

static trf_tensor *divide(trf_tensor *a, trf_tensor *b) {
    return is_real(a) || is_real(b) ? trf_div(a, b) : whole_quotient(a, b);
}

static trf_tensor *build_mod(trf_call *call) {
    trf_tensor *a = call->in[0], *b = call->in[1];
    bool toward_zero = trf_call_int(call, "fmod", 0);
    return trf_sub(a, trf_mul((toward_zero ? whole_quotient : floor_quotient)(a, b), b));
}

static trf_tensor *constant_power(trf_call *call, trf_shape shape) {
    const double *base = trf_tensor_constant(trf_broadcast_to(call->in[0], shape));
    const double *exponent = trf_tensor_constant(trf_broadcast_to(call->in[1], shape));
    int64_t count = trf_shape_count(shape);
    double *values = trf_call_scratch(call, count, sizeof *values);
    if (!base || !exponent || !values)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        values[i] = pow(base[i], exponent[i]);
    return trf_constant(call->graph, shape, TRF_F64, values);
}

static trf_tensor *build_pow(trf_call *call) {
    trf_shape shape = trf_call_broadcast(call);
    trf_tensor *x = call->in[0], *y;
    double number;
    if (trf_tensor_constant(x) && trf_tensor_constant(call->in[1]))
        y = constant_power(call, shape);
    else if (trf_onnx_uniform(call->in[1], &number))
        y = trf_onnx_power(x, number);
    else if (trf_onnx_uniform(x, &number) && number > 0 && is_real(x))
        y = trf_exp(trf_scale(call->in[1], log(number)));
    else
        return trf_call_refuse(call);
    return trf_broadcast_to(trf_cast(y, is_real(x) ? TRF_REAL : TRF_INTEGER), shape);
}

/* Combines inputs [first, end) as a balanced tree, which takes the fewest rounds. */
static trf_tensor *combine(trf_call *call, trf_tensor *(*op)(trf_tensor *, trf_tensor *),
                           size_t first, size_t end) {
    if (end - first == 1)
        return call->in[first];
    size_t middle = (first + end) / 2;
    trf_tensor *left = combine(call, op, first, middle);
    return op(left, combine(call, op, middle, end));
}

static trf_tensor *build_sum(trf_call *call) {
    return combine(call, trf_add, 0, call->node->input_count);
}

static trf_tensor *build_mean(trf_call *call) {
    return trf_scale(build_sum(call), 1 / (double)call->node->input_count);
}

/* Whether `bound` is too far in `direction` for x to reach. */
static bool never_binds(trf_tensor *x, trf_tensor *bound, double direction) {
    double number;
    return !trf_tensor_constant(x) && trf_onnx_uniform(bound, &number) &&
           number * direction >= BEYOND_RING;
}

static trf_tensor *larger(trf_tensor *a, trf_tensor *b) {
    return never_binds(a, b, -1) ? a : never_binds(b, a, -1) ? b : trf_maximum(a, b);
}

static trf_tensor *smaller(trf_tensor *a, trf_tensor *b) {
    return never_binds(a, b, 1) ? a : never_binds(b, a, 1) ? b : trf_minimum(a, b);
}

static trf_tensor *build_extreme(trf_call *call) {
    trf_tensor *y = combine(call, trf_onnx_is(call->node, "Max") ? larger : smaller, 0,
                            call->node->input_count);
    return trf_broadcast_to(y, trf_call_broadcast(call));
}

/* The two comparisons share their rounds. */
trf_tensor *trf_onnx_clip(trf_tensor *x, trf_tensor *low, trf_tensor *high) {
    return trf_add(trf_sub(trf_relu(trf_sub(x, low)), trf_relu(trf_sub(x, high))), low);
}

static trf_tensor *clip_bound(trf_call *call, size_t input, const char *attribute) {
    const Trf__Pb__Attribute *bound = trf_onnx_attribute(call->node, attribute);
    return bound ? trf_number(call->graph, bound->f) : call->in[input];
}

static trf_tensor *build_clip(trf_call *call) {
    trf_tensor *x = call->in[0], *low = clip_bound(call, 1, "min"),
               *high = clip_bound(call, 2, "max");
    double a, b;
    if (!trf_tensor_constant(x) && trf_onnx_uniform(low, &a) && trf_onnx_uniform(high, &b) &&
        -BEYOND_RING < a && a <= b && b < BEYOND_RING)
        return trf_onnx_clip(x, low, high);
    x = low ? larger(x, low) : x;
    return high ? smaller(x, high) : x;
}

/* A choice of Where, without its gaps if the condition passes over just those. */
static trf_tensor *choice_of(const trf_call *call, size_t input) {
    const trf_onnx_node *test = call->node->inputs[0]->producer;
    bool negated = trf_onnx_is(test, "Not");
    test = negated ? test->inputs[0]->producer : test;
    bool fills = trf_onnx_is(test, "IsNaN") && test->inputs[0] == call->node->inputs[input] &&
                 input == (negated ? 1 : 2);
    return fills ? trf_cells_present(call, input) : call->in[input];
}

static trf_tensor *build_where(trf_call *call) {
    double condition;
    if (!trf_onnx_uniform(call->in[0], &condition)) {
        trf_tensor *then = choice_of(call, 1);
        return trf_where(call->in[0], then, choice_of(call, 2));
    }
    return trf_broadcast_to(call->in[condition != 0 ? 1 : 2], trf_call_broadcast(call));
}

/* The ring holds neither NaN nor infinity, except as a mask or an owner's bit stands for them. */
static trf_tensor *build_is_nan(trf_call *call) {
    trf_tensor *x = call->in[0], *rows = trf_call_operand(call, 0)->nan_rows;
    if (trf_tensor_constant(x))
        return trf_not(trf_equal(x, x));
    trf_tensor *found = rows ? trf_broadcast_to(rows, call->shape[0]) : trf_cells_missing(call, 0);
    return found ? found : trf_call_bits(call, false, call->shape[0]);
}

static trf_tensor *build_is_inf(trf_call *call) {
    trf_tensor *x = call->in[0], *found = trf_call_bits(call, false, call->shape[0]);
    trf_mask mask = trf_call_operand(call, 0)->mask;
    for (int negative = 0; negative < 2; negative++) {
        double infinity = negative ? -INFINITY : INFINITY;
        if (!trf_call_int(call, negative ? "detect_negative" : "detect_positive", 1))
            continue;
        if (trf_tensor_constant(x))
            found = trf_or(found, trf_equal(x, trf_number(call->graph, infinity)));
        else if (mask.keep && mask.fill == infinity)
            found = trf_or(found, trf_not(mask.keep));
    }
    return found;
}

static trf_tensor *convert(trf_call *call, trf_kind kind) {
    if (!call->in[0])
        return trf_call_expand(call, trf_cast(trf_integer(call->graph, 0), kind), call->shape[0]);
    const trf_onnx_operand *operand = trf_call_operand(call, 0);
    if (kind == TRF_REAL && operand->real && operand->tensor == call->in[0])
        return operand->real;
    if (kind == TRF_INTEGER && operand->kind == TRF_REAL && trf_cells_wanted(call)) {
        trf_tensor *whole = trf_truncate_cells(call->in[0]);
        if (whole)
            return whole;
    }
    return trf_tensor_kind(call->in[0]) == kind ? call->in[0] : trf_cast(call->in[0], kind);
}

static bool refuses_cast(const trf_onnx_node *node) {
    return !trf_element_find(trf_onnx_int(node, "to", 0));
}

static trf_tensor *build_cast(trf_call *call) {
    return convert(call, trf_element_find(trf_call_int(call, "to", 0))->kind);
}

static trf_tensor *build_cast_like(trf_call *call) {
    return convert(call, trf_call_operand(call, 1)->kind);
}

#define BOTH (TRF_IN(0) | TRF_IN(1))
#define CHOICES (TRF_IN(1) | TRF_IN(2))

const trf_onnx_operator trf_onnx_arithmetic[] = {
    {"Abs", .unary = trf_abs, .inputs = 1},
    {"Add", .binary = trf_add, .inputs = 2, .mask_inputs = BOTH},
    {"And", .binary = trf_and, .inputs = 2},
    {"Cast", build_cast, .inputs = 1, .attributes = "to saturate round_mode",
     .moved_inputs = TRF_IN(0), .empty_inputs = TRF_IN(0), .refuses = refuses_cast,
     .refusal = "the new type is a string, a complex number or narrower than ONNX's basic types"},
    {"CastLike", build_cast_like, .inputs = 2, .attributes = "saturate round_mode",
     .moved_inputs = TRF_IN(0), .empty_inputs = TRF_IN(0), .shape_inputs = TRF_IN(1)},
    {"Ceil", .unary = ceil_real, .inputs = 1},
    {"Clip", build_clip, .inputs = 1, .attributes = "min max", .literal_inputs = CHOICES},
    {"Cos", .unary = trf_cos, .inputs = 1},
    {"Div", .binary = divide, .inputs = 2, .mask_inputs = TRF_IN(0)},
    {"Equal", .binary = trf_equal, .inputs = 2},
    {"Erf", .unary = trf_erf, .inputs = 1},
    {"Exp", .unary = trf_exp, .inputs = 1},
    {"Floor", .unary = floor_real, .inputs = 1},
    {"Greater", .binary = trf_greater, .inputs = 2},
    {"GreaterOrEqual", .binary = trf_greater_equal, .inputs = 2},
    {"IsInf", build_is_inf, .inputs = 1, .attributes = "detect_negative detect_positive"},
    {"IsNaN", build_is_nan, .inputs = 1, .cell_inputs = TRF_IN(0)},
    {"Less", .binary = trf_less, .inputs = 2},
    {"LessOrEqual", .binary = trf_less_equal, .inputs = 2},
    {"Log", .unary = trf_log, .inputs = 1},
    {"Max", build_extreme, .inputs = 1, .mask_inputs = BOTH},
    {"Mean", build_mean, .inputs = 1},
    {"Min", build_extreme, .inputs = 1},
    {"Mod", build_mod, .inputs = 2, .attributes = "fmod"},
    {"Mul", .binary = trf_mul, .inputs = 2, .mask_inputs = BOTH},
    {"Neg", .unary = trf_neg, .inputs = 1},
    {"Not", .unary = trf_not, .inputs = 1},
    {"Or", .binary = trf_or, .inputs = 2},
    {"Pow", build_pow, .inputs = 2, .literal_inputs = TRF_IN(1),
     .refusal = "neither the exponent nor a positive base is one public number"},
    {"Reciprocal", .unary = trf_reciprocal, .inputs = 1},
    {"Round", .unary = trf_onnx_round, .inputs = 1},
    {"Sign", .unary = sign, .inputs = 1},
    {"Sin", .unary = trf_sin, .inputs = 1},
    {"Sqrt", .unary = trf_sqrt, .inputs = 1},
    {"Sub", .binary = trf_sub, .inputs = 2, .mask_inputs = BOTH},
    {"Sum", build_sum, .inputs = 1},
    {"Where", build_where, .inputs = 3, .moved_inputs = CHOICES, .literal_inputs = CHOICES},
    {"Xor", .binary = trf_xor, .inputs = 2},
    {0}};
