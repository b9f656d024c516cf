#include "mpc_ops/update.h"

#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/functions.h"
#include "mpc_ops/lowering.h"

enum { RATE_BITS = 16, RATIO_FRAC = 24, INVERSE_FRAC = 30 };

static double number_of(const trf_tensor *node, int i) {
    return ((const double *)node->attributes)[i];
}

/* A node with the shape of its first input and up to two numbers. */
static trf_tensor *apply(const trf_op *op, trf_tensor *const *inputs, size_t count, double first,
                         double second) {
    const double numbers[] = {first, second};
    return trf_apply(op, inputs, count, trf_tensor_shape(inputs[0]), TRF_REAL, numbers,
                     sizeof numbers);
}

static trf_value spread(trf_lowering *l, trf_value scalar) {
    return trf_fx_gather(l, scalar, &(trf_view){1, 0, {{l->node->count, 0}}});
}

/* ---- Steps and running sums ---- */

/* Each bit of a factor costs three bits of traffic an element. */
static trf_value less_scaled(trf_lowering *l, trf_value x, trf_value y, double factor) {
    int exponent;
    factor = ldexp(round(ldexp(frexp(factor, &exponent), RATE_BITS)), -RATE_BITS);
    if (factor == 0)
        return x;
    return trf_fx_sub(l, x, trf_fx_scale(l, y, ldexp(factor, exponent), x.frac));
}

static trf_value descend_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value stored = trf_operand(l, 0);
    return less_scaled(l, stored, trf_lazy_operand(l, 1), number_of(node, 0));
}

trf_tensor *trf_descend(trf_tensor *stored, trf_tensor *direction, double rate) {
    static const trf_op op = {.name = "descend", .flags = TRF_EXACT, .lower = descend_lower};
    return apply(&op, TRF_INPUTS(stored, direction), rate, 0);
}

/* What is taken away is at most the value itself, so rounding never changes its sign. */
static trf_value decayed(trf_lowering *l, trf_value stored) {
    return trf_fx_assume(less_scaled(l, stored, stored, 1 - number_of(l->node, 0)), stored.bound);
}

static trf_value sum_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    trf_value kept = decayed(l, trf_operand(l, 0));
    return trf_fx_add(l, kept, trf_fx_round(l, trf_lazy_operand(l, 1), kept.frac));
}

trf_tensor *trf_decayed_sum(trf_tensor *stored, trf_tensor *x, double keep) {
    static const trf_op op = {.name = "decayed_sum", .flags = TRF_EXACT, .lower = sum_lower};
    return apply(&op, TRF_INPUTS(stored, x), keep, 0);
}

/* The change has a gradient's format: as the count grows, it falls below the ordinary precision. */
static trf_value mean_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value mean = trf_operand(l, 0), last = trf_operand(l, 1), count = trf_operand(l, 2);
    trf_value change = trf_fx_round(l, trf_fx_sub(l, last, mean), l->format.frac);
    count = trf_fx_round(l, count, 0);
    count.nonnegative = true;
    change = trf_fx_divide(l, trf_fx_limit(l, change, l->format.range), count,
                           &(trf_view){1, 0, {{node->count, 0}}}, l->format);
    return trf_fx_add(l, mean, trf_fx_round(l, change, mean.frac));
}

trf_tensor *trf_running_mean(trf_tensor *stored, trf_tensor *last, trf_tensor *count) {
    static const trf_op op = {
        .name = "running_mean", .flags = TRF_EXACT | TRF_FINE, .lower = mean_lower};
    return apply(&op, TRF_INPUTS(stored, last, count), 0, 0);
}

/* ---- Sums of several runs' gradients ---- */

trf_sum_format trf_gradient_sum_format(int precision, int terms, bool exact) {
    int range = trf_gradient_format(precision).range;
    int growth = trf_ceil_log2(terms);
    return exact ? (trf_sum_format){TRF_ROOM - range, range - growth}
                 : (trf_sum_format){TRF_ROOM - range - growth, range};
}

static trf_value summand_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value x = trf_fx_limit(l, trf_lazy_operand(l, 0), (int)number_of(node, 1));
    return trf_fx_round(l, x, (int)number_of(node, 0));
}

trf_tensor *trf_summand(trf_tensor *gradient, trf_sum_format format) {
    static const trf_op op = {.name = "summand", .flags = TRF_EXACT, .lower = summand_lower};
    return apply(&op, TRF_INPUTS(gradient), format.frac, format.range);
}

/* ---- Sums of squares ----
 *
 * Squares of gradients span some 90 bits, so each sum is kept in two words. The coarse one never
 * wraps. The fine one does, and is used only where the coarse one shows that it has not. */

enum { ROOT_BITS = 57, COARSE_RANGE = ROOT_BITS - TRF_COARSE_SQUARE_BITS, NORM_BITS = 41 };

typedef struct wide_sum {
    trf_value fine, coarse, is_large;
    int gap; /* the fine word, read as a coarse one, is too large by 2^(2 * gap) */
} wide_sum;

static trf_value choose(trf_lowering *l, trf_value bit, trf_value then, trf_value otherwise) {
    return trf_fx_add(l, otherwise, trf_fx_select(l, bit, trf_fx_sub(l, then, otherwise)));
}

/* x * x, exactly, with at most `frac` fraction bits. */
static trf_value square(trf_lowering *l, trf_value x, int frac, const trf_contraction *axes) {
    int range = TRF_ROOM - frac / 2 * 2;
    int depth = axes ? trf_ceil_log2(trf_contraction_depth(axes)) : 0;
    x = trf_fx_round(l, x, frac / 2);
    if (frac > TRF_COARSE_SQUARE_BITS)
        x.bound = (range - depth) / 2 - 1; /* it may wrap: plaintext mode must not object */
    return trf_fx_multiply(l, x, x, axes, range);
}

static wide_sum wide(trf_lowering *l, trf_value fine, trf_value coarse) {
    trf_fx_require(l, coarse, 0, ldexp(1, COARSE_RANGE),
                   "needs a sum of squared gradients of at most 2^42");
    coarse = trf_fx_assume(coarse, COARSE_RANGE);
    int unit = ROOT_BITS - fine.frac - 4;
    return (wide_sum){fine, coarse, trf_fx_at_least(l, coarse, ldexp(15, unit), -unit),
                      (fine.frac - coarse.frac) / 2};
}

/* The sum to the power 0.5 or -0.5. Unless it is large, the result is off by 2^(2 * gap * power).
 */
static trf_value wide_root(trf_lowering *l, const wide_sum *sum, double power, trf_format format) {
    trf_value word = choose(l, sum->is_large, sum->coarse, trf_fx_shift(sum->fine, 2 * sum->gap));
    word.bound = COARSE_RANGE;
    return trf_fx_power(l, word, power, TRF_ANY_SIZE, format);
}

/* ---- Adam ---- */

/* A fine word that has wrapped decays to nonsense. That is harmless if the sum stays large, but a
 * sum that keeps less than this may not. Its coarse word is then a third input, and stands in. */
#define FAST_DECAY (1.0 / 16)

static trf_value squares_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value stored = trf_operand(l, 0), kept = decayed(l, stored);
    if (node->input_count == 3) {
        wide_sum before = wide(l, stored, trf_operand(l, 2));
        kept = choose(l, before.is_large, decayed(l, before.coarse), kept);
    }
    trf_value sum = trf_fx_add(l, kept, square(l, trf_operand(l, 1), kept.frac, NULL));
    double term = fmax(pow(number_of(node, 1), 2), ldexp(1, -TRF_FINE_SQUARE_BITS));
    return trf_fx_add(l, sum, trf_fx_constant(l, term, kept.frac, node->count));
}

static wide_sum wide_operands(trf_lowering *l, int first) {
    trf_value fine = trf_operand(l, first);
    return wide(l, fine, trf_operand(l, first + 1));
}

/* While the sum is large, the fine word follows the coarse one modulo its range. So it is right
 * again when the sum has decayed. */
static trf_value follow_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    wide_sum squares = wide_operands(l, 0);
    trf_value fine = choose(l, squares.is_large, squares.coarse, squares.fine);
    return trf_fx_assume(fine, ROOT_BITS - fine.frac);
}

/* The bias correction: the root of the squares' weight over the gradients' weight. */
static trf_value correction(trf_lowering *l, trf_value sum_weight, trf_value squares_weight) {
    enum { WEIGHT_RANGE = 14 };
    trf_format format = {RATIO_FRAC, WEIGHT_RANGE / 2};
    trf_value root = trf_fx_power(l, trf_fx_assume(squares_weight, WEIGHT_RANGE), 0.5, 0, format);
    trf_value inverse = trf_fx_power(l, trf_fx_assume(sum_weight, WEIGHT_RANGE), -1, 0, format);
    return trf_fx_round(l, trf_fx_multiply(l, root, inverse, NULL, format.range), RATIO_FRAC);
}

static trf_value direction_lower(trf_lowering *l, const trf_tensor *node) {
    enum { FRAC = TRF_FINE_SQUARE_BITS / 2 };
    wide_sum squares = wide_operands(l, 1);
    trf_value sum = trf_operand(l, 0), large = trf_fx_round(l, sum, FRAC);
    trf_value small = trf_fx_round(l, trf_fx_shift(sum, squares.gap), FRAC);
    sum = choose(l, squares.is_large, large, small);
    trf_value inverse =
        wide_root(l, &squares, -0.5, (trf_format){INVERSE_FRAC, TRF_COARSE_SQUARE_BITS / 2 + 1});
    trf_value ratio = trf_fx_multiply(l, sum, inverse, NULL, trf_bound_of(number_of(node, 0)));
    ratio = trf_fx_round(l, ratio, RATIO_FRAC);
    trf_value factor = spread(l, correction(l, trf_operand(l, 3), trf_operand(l, 4)));
    return trf_fx_multiply(l, ratio, factor, NULL, ratio.bound + factor.bound);
}

trf_tensor *trf_adam_direction(trf_moments *m, trf_tensor *gradient, double beta1, double beta2,
                               double epsilon) {
    static const trf_op squares = {"adam_squares", TRF_EXACT, .lower = squares_lower},
                        follow = {"adam_follow", TRF_EXACT | TRF_ABREAST, .lower = follow_lower},
                        direction = {"adam_direction", TRF_EXACT | TRF_ABREAST,
                                     .lower = direction_lower};
    trf_tensor *one = trf_number(trf_tensor_graph(gradient), 1);
    trf_tensor *fine_inputs[] = {m->fine_squares, gradient, m->coarse_squares};
    trf_tensor *fine = apply(&squares, fine_inputs, beta2 < FAST_DECAY ? 3 : 2, beta2, epsilon);
    m->coarse_squares = apply(&squares, TRF_INPUTS(m->coarse_squares, gradient), beta2, epsilon);
    m->fine_squares = apply(&follow, TRF_INPUTS(fine, m->coarse_squares), 0, 0);
    m->sum = trf_decayed_sum(m->sum, gradient, beta1);
    m->sum_weight = trf_decayed_sum(m->sum_weight, one, beta1);
    m->squares_weight = trf_decayed_sum(m->squares_weight, one, beta2);
    /* The most that the sum can be over the root of the squares, by Cauchy and Schwarz, with a
     * margin for rounding. */
    double most = 1.5 / sqrt(1 - beta1 * beta1 / beta2);
    return apply(&direction,
                 TRF_INPUTS(m->sum, fine, m->coarse_squares, m->sum_weight, m->squares_weight),
                 most, 0);
}

/* ---- Clipping by norm ---- */

static trf_value all_squares(trf_lowering *l, const trf_tensor *node, int frac) {
    trf_value sum = trf_fx_constant(l, 0, frac, 1);
    for (int i = 0; i < node->input_count; i++) {
        trf_contraction dot = {1, 0, 0, {{node->inputs[i]->count, 1, 1, 0}}};
        sum = trf_fx_add(l, sum, square(l, trf_operand(l, i), frac, &dot));
    }
    return trf_fx_round(l, sum, frac);
}

/* limit / max(norm, limit) */
static trf_value shrinkage_lower(trf_lowering *l, const trf_tensor *node) {
    trf_format format = {20, COARSE_RANGE / 2};
    trf_value fine = all_squares(l, node, NORM_BITS);
    wide_sum squares = wide(l, fine, all_squares(l, node, TRF_COARSE_SQUARE_BITS));
    trf_value root = trf_fx_round(l, wide_root(l, &squares, 0.5, format), format.frac);
    trf_value norm = choose(l, squares.is_large, root, trf_fx_shift(root, -squares.gap));
    norm = trf_fx_assume(norm, root.bound);

    trf_value excess = trf_fx_scale(l, norm, 1 / number_of(node, 0), format.frac);
    trf_value one = trf_fx_constant(l, 1, format.frac, 1);
    trf_value exceeds = trf_fx_at_least(l, excess, 1, excess.frac);
    trf_value divisor = trf_fx_assume(choose(l, exceeds, excess, one), excess.bound + 1);
    return trf_fx_round(l, trf_fx_power(l, divisor, -1, 0, (trf_format){36, 0}), 36);
}

static trf_value shrink_lower(trf_lowering *l, const trf_tensor *node) {
    int bound = trf_bound_of(number_of(node, 0)) + 1;
    trf_value gradient = trf_operand(l, 0), factor = trf_operand(l, 1);
    bound = trf_least(bound, l->format.range);
    int room = TRF_ROOM - gradient.frac - bound;
    factor = trf_fx_round(l, factor, trf_least(room, factor.frac));
    return trf_fx_multiply(l, gradient, spread(l, factor), NULL, bound);
}

void trf_clip_norm(trf_tensor **gradients, size_t count, double limit) {
    static const trf_op shrinkage = {"clip_norm", TRF_EXACT, .lower = shrinkage_lower},
                        shrink = {"shrink", TRF_FINE, .lower = shrink_lower};
    trf_tensor *factor =
        trf_apply(&shrinkage, gradients, count, TRF_SCALAR, TRF_REAL, &limit, sizeof limit);
    for (size_t i = 0; i < count; i++)
        gradients[i] = apply(&shrink, TRF_INPUTS(gradients[i], factor), limit, 0);
}
