#include "mpc_ops/rules.h"

#include <math.h>

#include "mpc_ops/fixed/long.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

/* ---- Integers that count steps ---- */

typedef struct step_format {
    int bits, range;
} step_format;

static double to_steps_each(const trf_tensor *node, const double *x) {
    return round(ldexp(x[0], ((const step_format *)node->attributes)->bits));
}

static trf_value to_steps_lower(trf_lowering *l, const trf_tensor *node) {
    const step_format *format = node->attributes;
    trf_value x = trf_fx_limit(l, trf_operand(l, 0), format->range);
    return trf_fx_shift(trf_fx_round(l, x, format->bits), format->bits);
}

trf_tensor *trf_to_steps(trf_tensor *x, int bits, int range) {
    static const trf_op op = {"to_steps", TRF_EXACT,       to_steps_each,
                              NULL,       trf_no_gradient, to_steps_lower};
    step_format format = {bits, range};
    return trf_elementwise(&op, TRF_INPUTS(x), TRF_INTEGER, &format, sizeof format);
}

static double from_steps_each(const trf_tensor *node, const double *x) {
    return ldexp(x[0], -*(const int *)node->attributes);
}

static trf_value from_steps_lower(trf_lowering *l, const trf_tensor *node) {
    return trf_fx_shift(trf_lazy_operand(l, 0), -*(const int *)node->attributes);
}

trf_tensor *trf_from_steps(trf_tensor *steps, int bits) {
    static const trf_op op = {"from_steps",    0, from_steps_each, NULL, trf_no_gradient,
                              from_steps_lower};
    return trf_elementwise(&op, TRF_INPUTS(steps), TRF_REAL, &bits, sizeof bits);
}

static double fill_each(const trf_tensor *node, const double *x) {
    return x[1] != 0 ? x[2] * (double)*(const int64_t *)node->attributes : x[0];
}

static trf_value fill_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value x = trf_operand(l, 0), missing = trf_raw_operand(l, 1);
    trf_value filler =
        trf_fx_times(l, trf_operand(l, 2), *(const int64_t *)node->attributes, TRF_ROOM);
    return trf_fx_choose(l, missing, filler, x);
}

trf_tensor *trf_fill_steps(trf_tensor *x, trf_tensor *missing, trf_tensor *signs, int64_t size) {
    static const trf_op op = {"fill_steps", TRF_EXACT,       fill_each,
                              NULL,         trf_no_gradient, fill_lower};
    return trf_elementwise(&op, TRF_INPUTS(x, missing, signs), TRF_INTEGER, &size, sizeof size);
}

/* ---- A weight as one-hot rows ---- */

static int64_t last_size(const trf_tensor *x) {
    return x->shape.dims[x->shape.rank - 1];
}

/* A row is the difference of the neighbouring bits [index >= place]. */
static trf_value one_hot_lower(trf_lowering *l, const trf_tensor *node) {
    const int64_t depth = last_size(node), count = node->inputs[0]->count, places = depth + 1;
    trf_value index = trf_operand(l, 0);
    trf_fx_require(l, index, 0, (double)(depth - 1), "is outside the rows that it chooses from");
    index = trf_fx_gather(l, index, &(trf_view){2, 0, {{count, 1}, {places, 0}}});
    trf_share place = trf_share_public(trf_vec_counter(l->c, count, places, 1), count * places);
    trf_value reached = {trf_share_at_least(l, trf_share_sub(l, index.share, place), 0, 0,
                                            trf_ceil_log2(places) + 2),
                         .boolean = true};
    const trf_view own = trf_view_range(count, places, 1, 0, depth),
                   next = trf_view_range(count, places, 1, 1, depth);
    trf_value hot = trf_fx_gather(l, reached, &own);
    hot.share = trf_share_add(l, hot.share, trf_share_gather(l, reached.share, &next));
    return trf_fx_number(l, hot);
}

trf_tensor *trf_one_hot_weight(trf_tensor *indices, int64_t depth) {
    static const trf_op op = {.name = "one_hot", .flags = TRF_OWNER_SIDE, .lower = one_hot_lower};
    trf_tensor *rows = trf_one_hot(indices, depth);
    if (!rows || rows->owner || rows->values)
        return rows;
    return trf_composite(&op, TRF_INPUTS(indices), rows, NULL, 0);
}

/* ---- Rows times weights ---- */

static double joined(const trf_tensor *digits, const double *values, int64_t place) {
    const int64_t each = digits->count / digits->shape.dims[0];
    double number = 0;
    for (int64_t at = place; at < digits->count; at += each)
        number = ldexp(number, TRF_DIGIT_BITS) + values[at];
    return number;
}

/* The integers whose digits are operand i. */
static trf_share joined_operand(trf_lowering *l, int i) {
    const int64_t places = l->node->inputs[i]->shape.dims[0];
    const trf_share digits = trf_operand(l, i).share;
    trf_share number = {0};
    for (int64_t place = 0; place < places; place++) {
        const trf_view view = trf_view_range(1, places, digits.count / places, place, 1);
        trf_share digit = trf_share_gather(l, digits, &view);
        number = place ? trf_share_add(l, trf_share_times(l, number, 1U << TRF_DIGIT_BITS), digit)
                       : digit;
    }
    return number;
}

static trf_share for_each_row(trf_lowering *l, trf_share x) {
    return trf_share_gather(l, x, &(trf_view){2, 0, {{l->node->shape.dims[0], 0}, {x.count, 1}}});
}

static void reach_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const trf_tensor *weights = node->inputs[1];
    const int64_t depth = last_size(weights), width = weights->shape.dims[1];
    for (int64_t i = 0; i < node->count; i++) {
        const int64_t column = i % last_size(node);
        const double *x = inputs[0] + i / width * depth;
        const double *w = inputs[1] + column * depth % weights->count;
        double sum = 0;
        for (int64_t c = 0; c < depth; c++)
            sum += x[c] * w[c];
        out[i] = sum >= joined(node->inputs[2], inputs[2], column);
    }
}

static trf_value reach_lower(trf_lowering *l, const trf_tensor *node) {
    const trf_tensor *weights = node->inputs[1];
    const int64_t depth = last_size(weights), width = weights->shape.dims[1];
    const int64_t groups = last_size(node) / width;
    const trf_contraction axes = {
        4, .axes = {{groups, depth, weights->shape.dims[0] > 1 ? width * depth : 0, width},
                    {node->shape.dims[0], groups * depth, 0, groups * width},
                    {depth, 1, 1, 0},
                    {width, 0, depth, 1}}};
    const trf_share x = trf_operand(l, 0).share, w = trf_operand(l, 1).share;
    const trf_share bounds = for_each_row(l, joined_operand(l, 2));
    const trf_share excess = trf_share_sub(l, trf_share_multiply(l, x, w, &axes), bounds);
    return (trf_value){trf_share_at_least(l, excess, 0, 0, *(const int *)node->attributes + 1),
                       .boolean = true};
}

trf_tensor *trf_sums_reach(trf_tensor *x, trf_tensor *weights, trf_tensor *bounds, int bits) {
    static const trf_op op = {"sums_reach", 0, NULL, reach_evaluate, trf_no_gradient, reach_lower};
    if (!TRF_USABLE(x, weights, bounds))
        return NULL;
    const int64_t columns = last_size(x) / last_size(weights) * weights->shape.dims[1];
    return trf_apply(&op, TRF_INPUTS(x, weights, bounds), TRF_SHAPE(x->shape.dims[0], columns),
                     TRF_BIT, &bits, sizeof bits);
}

static void chosen_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const int64_t choices = last_size(node->inputs[0]), width = last_size(node);
    for (int64_t i = 0; i < node->inputs[0]->count; i++)
        for (int64_t k = 0; inputs[0][i] != 0 && k < width; k++)
            out[i / choices * width + k] +=
                joined(node->inputs[1], inputs[1], i % choices * width + k);
}

/* For one column, selects send a third less than making numbers of the bits does. */
static trf_value chosen_lower(trf_lowering *l, const trf_tensor *node) {
    const int64_t rows = node->shape.dims[0], choices = last_size(node->inputs[0]);
    const int64_t width = last_size(node);
    const trf_share values = joined_operand(l, 1);
    trf_value sum = {.bound = *(const int *)node->attributes};
    if (width == 1) {
        const trf_share bits = trf_raw_operand(l, 0).share;
        const trf_share terms = trf_share_select(l, bits, for_each_row(l, values));
        sum.share =
            trf_share_scatter(l, &terms, &(trf_view){2, 0, {{rows, 1}, {choices, 0}}}, 1, rows);
    } else {
        const trf_contraction axes = {
            3, .axes = {{rows, choices, 0, width}, {choices, 1, width, 0}, {width, 0, 1, 1}}};
        sum.share = trf_share_multiply(l, trf_operand(l, 0).share, values, &axes);
    }
    /* Moved to the top of its word and back, which is exact, the sum is read in only its own bits.
     * All messages above are then cut to those. */
    const int spare = TRF_ROOM - sum.bound;
    const bool mask_dependent = sum.share.mask_dependent;
    sum.share = trf_share_rescale(l, trf_share_times(l, sum.share, (uint64_t)1 << spare), 1, spare);
    sum.share.mask_dependent = mask_dependent;
    sum.finished = true;
    return sum;
}

trf_tensor *trf_sum_chosen(trf_tensor *chosen, trf_tensor *values, int bits) {
    static const trf_op op = {"sum_chosen",    TRF_EXACT,       NULL,
                              chosen_evaluate, trf_no_gradient, chosen_lower};
    if (!TRF_USABLE(chosen, values))
        return NULL;
    return trf_apply(&op, TRF_INPUTS(chosen, values),
                     TRF_SHAPE(chosen->shape.dims[0], last_size(values)), TRF_INTEGER, &bits,
                     sizeof bits);
}
