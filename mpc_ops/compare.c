/* Comparisons, logic, and the choices that follow from them. */
#include <math.h>

#include "mpc_ops/calibrated.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

/* ---- Comparisons. Each is a set of the outcomes of a - b. ---- */

enum outcome { BELOW = 1, SAME = 2, ABOVE = 4 };

/* The bits x > 0. */
static trf_value above_zero(trf_lowering *l, trf_value x) {
    return trf_fx_at_least(l, x, ldexp(1, -x.frac), x.frac);
}

static trf_value differ(trf_lowering *l, trf_value a, trf_value b) {
    a.share = trf_share_add(l, a.share, b.share);
    a.boolean = true;
    return a;
}

/* Operands are compared as they would be read, so they are finished first. A huge constant is cut
 * down, but stays beyond all that the other can be. */
static void read_compared(trf_lowering *l, trf_value x[2]) {
    int second = !l->node->inputs[0]->values, range = l->format.range;
    x[!second] = trf_operand(l, !second);
    l->format.range = (int)fmax(range, x[!second].bound + 1);
    x[second] =
        l->node->inputs[second]->values ? trf_clamped_operand(l, second) : trf_operand(l, second);
    l->format.range = range;
}

static double compare_each(const trf_tensor *node, const double *x) {
    int outcome = x[0] < x[1] ? BELOW : x[0] == x[1] ? SAME : ABOVE;
    return (*(const int *)node->attributes & outcome) != 0;
}

/* A word with the sign of operand 0, less operand 1 if there is one. */
static trf_value difference_of(trf_lowering *l) {
    const trf_tensor *node = l->node;
    bool two = node->input_count == 2;
    if (trf_is_long(l, node->inputs[0]) || (two && trf_is_long(l, node->inputs[1]))) {
        trf_long a = trf_long_operand(l, 0, true);
        return trf_long_cut(l, two ? trf_long_sub(l, a, trf_long_operand(l, 1, true)) : a).word;
    }
    if (!two)
        return trf_operand(l, 0);
    trf_value x[2];
    read_compared(l, x);
    return trf_fx_sub(l, x[0], x[1]);
}

/* A quotient within half a step of the other operand counts as equal to it. */
static trf_value compare_lower(trf_lowering *l, const trf_tensor *node) {
    int wanted = *(const int *)node->attributes, outcomes = wanted & BELOW ? ~wanted & 7 : wanted;
    trf_value difference = difference_of(l);
    int frac = difference.frac;
    double margin = trf_choice_of(l, node)->has_margin ? ldexp(0.5, -l->precision) : 0;
    double above = frac > l->precision ? margin + ldexp(1, -frac) : ldexp(1, -frac);
    double same = frac > l->precision ? -margin : 0;
    trf_value bit = trf_fx_at_least(l, difference, outcomes == ABOVE ? above : same, frac);
    if (outcomes == SAME)
        bit = differ(l, bit, trf_fx_at_least(l, difference, above, frac));
    return wanted & BELOW ? trf_fx_not(l, bit) : bit;
}

#define COMPARISON(name, outcomes)                                                                 \
    trf_tensor *trf_##name(trf_tensor *a, trf_tensor *b) {                                         \
        static const trf_op op = {#name, 0, compare_each, NULL, trf_no_gradient, compare_lower};   \
        return trf_elementwise(&op, TRF_INPUTS(a, b), TRF_BIT, &(int){outcomes}, sizeof(int));     \
    }
COMPARISON(less, BELOW)
COMPARISON(less_equal, BELOW | SAME)
COMPARISON(greater, ABOVE)
COMPARISON(greater_equal, ABOVE | SAME)
COMPARISON(equal, SAME)
COMPARISON(not_equal, BELOW | ABOVE)

/* ---- Logic ---- */

static double and_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] != 0 && x[1] != 0;
}

static trf_value and_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    trf_value a = trf_raw_operand(l, 0), b = trf_raw_operand(l, 1);
    a.share = trf_share_and(l, a.share, b.share);
    a.boolean = true;
    return a;
}

static double xor_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] != x[1];
}

static trf_value xor_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    trf_value a = trf_raw_operand(l, 0);
    return differ(l, a, trf_raw_operand(l, 1));
}

static trf_tensor *logic(const trf_op *op, trf_tensor *a, trf_tensor *b) {
    return trf_elementwise(op, TRF_INPUTS(trf_cast(a, TRF_BIT), trf_cast(b, TRF_BIT)), TRF_BIT,
                           NULL, 0);
}

trf_tensor *trf_and(trf_tensor *a, trf_tensor *b) {
    static const trf_op op = {"and", 0, and_each, NULL, trf_no_gradient, and_lower};
    return logic(&op, a, b);
}

trf_tensor *trf_xor(trf_tensor *a, trf_tensor *b) {
    static const trf_op op = {"xor", 0, xor_each, NULL, trf_no_gradient, xor_lower};
    return logic(&op, a, b);
}

trf_tensor *trf_not(trf_tensor *x) {
    static const trf_op op = {"not", 0, xor_each, NULL, trf_no_gradient, xor_lower};
    return x ? logic(&op, x, trf_constant(x->graph, TRF_SCALAR, TRF_BOOL, &(uint8_t){1})) : NULL;
}

trf_tensor *trf_or(trf_tensor *a, trf_tensor *b) {
    static const trf_op op = {.name = "or"};
    return trf_composite(&op, TRF_INPUTS(a, b), trf_not(trf_and(trf_not(a), trf_not(b))), NULL, 0);
}

/* ---- Choices ---- */

/* Operand `then` where the bit holds, and else the next one, for a node that is long. */
static trf_value choose_long(trf_lowering *l, trf_value bit, int then, bool clamp) {
    trf_long a = trf_long_finish(l, trf_long_operand(l, then, clamp));
    trf_long b = trf_long_finish(l, trf_long_operand(l, then + 1, clamp));
    trf_value high = trf_fx_choose(l, bit, a.high, b.high);
    return trf_long_result(l, (trf_long){high, trf_fx_choose(l, bit, a.low, b.low)});
}

static double where_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] != 0 ? x[1] : x[2];
}

static trf_tensor *where_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    trf_tensor *then = trf_mul(node->inputs[0], upstream);
    return input == 1 ? then : trf_sub(upstream, then);
}

static trf_value where_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value bit = trf_raw_operand(l, 0);
    if (trf_is_long(l, node))
        return choose_long(l, bit, 1, false);
    trf_value then = trf_operand(l, 1);
    return trf_fx_choose(l, bit, then, trf_operand(l, 2));
}

/* A narrow value's fill lies so far below it that a softmax gives it no weight. */
static trf_value mask_lower(trf_lowering *l, const trf_tensor *node) {
    const double most_passed = 1.8, no_weight = 25; /* times its bound by the guard; e^-25 */
    trf_value bit = trf_raw_operand(l, 0), then = trf_operand(l, 1);
    if (!l->narrow)
        return trf_fx_choose(l, bit, then, trf_clamped_operand(l, 2));
    double lowest = -ldexp(1, trf_bound_of(ldexp(most_passed, then.bound) + no_weight));
    return trf_fx_choose(l, bit, then, trf_fx_constant(l, lowest, then.frac, node->count));
}

static trf_tensor *where(const trf_op *op, trf_tensor *condition, trf_tensor *then,
                         trf_tensor *otherwise) {
    bool bits = trf_tensor_kind(then) == TRF_BIT && trf_tensor_kind(otherwise) == TRF_BIT;
    return trf_elementwise(op, TRF_INPUTS(trf_cast(condition, TRF_BIT), then, otherwise),
                           bits ? TRF_BIT : trf_promote(then, otherwise), NULL, 0);
}

trf_tensor *trf_where(trf_tensor *condition, trf_tensor *then, trf_tensor *otherwise) {
    static const trf_op op = {"where", TRF_NARROW, where_each, NULL, where_gradient, where_lower};
    return where(&op, condition, then, otherwise);
}

trf_tensor *trf_mask_low(trf_tensor *x, trf_tensor *keep) {
    static const trf_op op = {"where", TRF_MASKS, where_each, NULL, where_gradient, mask_lower};
    if (!x)
        return NULL;
    trf_tensor *lowest = trf_number(x->graph, -1e30);
    trf_tensor *y = where(&op, keep, x, x->kind == TRF_REAL ? lowest : trf_floor(lowest));
    /* Only the lowering knows the end of the range, so an owner could not share the result. */
    if (y && y->folded) {
        y->folded = false;
        y->owner = 0;
    }
    return y;
}

static double positive_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] > 0;
}

static trf_value positive_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return above_zero(l, difference_of(l));
}

trf_tensor *trf_positive(trf_tensor *x) {
    static const trf_op op = {"positive", 0, positive_each, NULL, trf_no_gradient, positive_lower};
    return trf_elementwise(&op, TRF_INPUTS(x), TRF_BIT, NULL, 0);
}

static double relu_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] > 0 || isnan(x[0]) ? x[0] : 0;
}

static trf_tensor *relu_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    return trf_mul(trf_positive(node->inputs[input]), upstream);
}

static trf_long long_relu(trf_lowering *l) {
    trf_value positive = above_zero(l, difference_of(l));
    return trf_long_select(l, positive, trf_long_operand(l, 0, false));
}

/* max(x, 0), except that an x below 2^-frac may count as 0. */
static trf_value positive_part(trf_lowering *l, trf_value x, int frac) {
    if (x.nonnegative)
        return x;
    trf_value y = trf_fx_select(l, trf_fx_at_least(l, x, ldexp(1, -frac), frac), x);
    y.nonnegative = true;
    return y;
}

static trf_value relu_lower(trf_lowering *l, const trf_tensor *node) {
    if (trf_is_long(l, node))
        return trf_long_result(l, long_relu(l));
    trf_value x = trf_operand(l, 0);
    int frac = l->narrow ? (int)fmin(trf_calibrated_compared_frac(l), x.frac) : x.frac;
    return positive_part(l, x, frac);
}

static const trf_op relu_op = {"relu", TRF_NARROW, relu_each, NULL, relu_gradient, relu_lower};

trf_tensor *trf_relu(trf_tensor *x) {
    return trf_elementwise(&relu_op, TRF_INPUTS(x), trf_promote(x, x), NULL, 0);
}

trf_tensor *trf_relu_operand(trf_tensor *x) {
    return x && x->op == &relu_op ? x->inputs[0] : NULL;
}

static double abs_each(const trf_tensor *node, const double *x) {
    (void)node;
    return fabs(x[0]);
}

static trf_tensor *abs_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    trf_tensor *x = node->inputs[input], *below = trf_less(x, trf_integer(x->graph, 0));
    return trf_sub(trf_mul(trf_positive(x), upstream), trf_mul(below, upstream));
}

static trf_value abs_lower(trf_lowering *l, const trf_tensor *node) {
    if (trf_is_long(l, node)) {
        trf_long above = long_relu(l);
        trf_long below = trf_long_sub(l, trf_long_operand(l, 0, false), above);
        return trf_long_result(l, trf_long_sub(l, above, below));
    }
    /* Every bit is compared, or a small x would come out negative. */
    trf_value x = trf_operand(l, 0), half = positive_part(l, x, x.frac);
    trf_value y = trf_fx_assume(trf_fx_sub(l, trf_fx_add(l, half, half), x), x.bound);
    y.nonnegative = true;
    return y;
}

trf_tensor *trf_abs(trf_tensor *x) {
    static const trf_op op = {"abs", TRF_NARROW, abs_each, NULL, abs_gradient, abs_lower};
    return trf_elementwise(&op, TRF_INPUTS(x), trf_promote(x, x), NULL, 0);
}

/* Of two equal operands, the first is taken. */
static bool is_maximum(const trf_tensor *node) {
    return *(const bool *)node->attributes;
}

static double extreme_each(const trf_tensor *node, const double *x) {
    return (is_maximum(node) ? x[0] < x[1] : x[0] > x[1]) || isnan(x[1]) ? x[1] : x[0];
}

static trf_tensor *extreme_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    trf_tensor *a = node->inputs[0], *b = node->inputs[1];
    trf_tensor *first = is_maximum(node) ? trf_greater_equal(a, b) : trf_less_equal(a, b);
    return trf_mul(input ? trf_not(first) : first, upstream);
}

static trf_value extreme_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value difference = difference_of(l), x[2];
    trf_value first = is_maximum(node) ? trf_fx_at_least(l, difference, 0, difference.frac)
                                       : trf_fx_not(l, above_zero(l, difference));
    if (trf_is_long(l, node))
        return choose_long(l, first, 0, true);
    read_compared(l, x);
    trf_value a = x[0], b = x[1], y = trf_fx_choose(l, first, a, b);
    y.nonnegative |= is_maximum(node) && (a.nonnegative || b.nonnegative);
    return y;
}

trf_tensor *trf_maximum(trf_tensor *a, trf_tensor *b) {
    static const trf_op op = {"maximum", TRF_NARROW,       extreme_each,
                              NULL,      extreme_gradient, extreme_lower};
    return trf_elementwise(&op, TRF_INPUTS(a, b), trf_promote(a, b), &(bool){true}, sizeof(bool));
}

trf_tensor *trf_minimum(trf_tensor *a, trf_tensor *b) {
    static const trf_op op = {"minimum", TRF_NARROW,       extreme_each,
                              NULL,      extreme_gradient, extreme_lower};
    return trf_elementwise(&op, TRF_INPUTS(a, b), trf_promote(a, b), &(bool){false}, sizeof(bool));
}
