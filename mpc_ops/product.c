/* How a product of two tensors is lowered: in one word, from split factors, or as a long value. */
#include <math.h>

#include "mpc_ops/calibrated.h"
#include "mpc_ops/constant.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/softmax.h"

enum { CONSTANT_BITS = 26 };

/* Enough fraction bits for CONSTANT_BITS of the largest element and for the precision, but no more
 * than hold it exactly, or than the product with `other` has room for. */
static trf_format factor_format(const trf_lowering *l, const trf_tensor *x, trf_value other,
                                int depth_bits) {
    double largest = 0;
    int exact = 0;
    for (int64_t i = 0; i < x->count; i++) {
        double v = isfinite(x->values[i]) ? x->values[i] : 0;
        largest = fmax(largest, fabs(v));
        while (exact < TRF_ROOM && ldexp(v, exact) != floor(ldexp(v, exact)))
            exact++;
    }
    int bound = trf_bound_of(largest);
    double room = TRF_ROOM - other.frac - fmin(other.bound + bound + depth_bits, l->format.range);
    double frac =
        fmin(fmin(exact, fmax(CONSTANT_BITS - bound, l->precision)), fmax(room, l->precision));
    int range = TRF_ROOM - l->precision;
    return (trf_format){(int)frac, (int)fmin(range, TRF_ROOM - frac)};
}

static trf_value one_word_product(trf_lowering *l, const trf_contraction *axes) {
    int constant = l->node->inputs[0]->values ? 0 : 1;
    const trf_tensor *factor = l->node->inputs[constant];
    const int first = factor->values ? !constant : 1;
    trf_value x[2], product;
    x[first] = trf_operand(l, first);
    if (!factor->values && trf_softmax_times(l, x[1], axes, &product))
        return product;
    int depth_bits = axes ? trf_ceil_log2(trf_contraction_depth(axes)) : 0;
    if (factor->values) {
        trf_format format = factor_format(l, factor, x[!constant], depth_bits);
        x[constant] = trf_spread(l, constant, trf_constant_word(l, factor, format, false));
    } else {
        x[0] = trf_operand(l, 0);
    }
    int range = trf_calibrated_product_range(l, x[0], x[1], depth_bits);
    product = trf_fx_multiply(l, x[0], x[1], axes, range);
    product.bound += trf_calibrated_product_slack(l, x[0].bound + x[1].bound + depth_bits, range);
    product.nonnegative |= !axes && l->node->inputs[0] == l->node->inputs[1];
    return product;
}

/* Factor i without any top that it has, which is left in `cut`. */
static trf_split long_factor(trf_lowering *l, int i, trf_cut *cut) {
    const trf_tensor *node = l->node, *x = node->inputs[i];
    const trf_width_choice *chosen = trf_choice_of(l, node);
    if (chosen->long_factors && trf_is_long(l, x)) {
        trf_view view = trf_view_broadcast(x->shape, node->shape);
        *cut = trf_cut_operand(l, i, &view);
        return trf_fx_split(l, cut->small, false);
    }
    trf_split factor = chosen->two_words || x->values ? trf_split_operand(l, i)
                                                      : trf_fx_split(l, trf_operand(l, i), false);
    /* A top meets all the digits of the other factor in one word. */
    trf_value whole = factor.main;
    if (chosen->long_factors && trf_is_long(l, node->inputs[!i])) {
        trf_format format = trf_precise_format(l->precision);
        whole = trf_fx_limit(l, whole, format.range);
        whole = trf_fx_plus(l, whole, trf_fx_round_once(l, factor.rest, format.frac, factor.once),
                            format.range);
    }
    *cut = trf_uncut(l, whole);
    return factor;
}

static trf_long long_product(trf_lowering *l, const trf_contraction *axes) {
    trf_cut cuts[2];
    trf_split x = long_factor(l, 0, &cuts[0]), y = long_factor(l, 1, &cuts[1]);
    trf_long z = trf_long_product(l, x, y, axes);
    z.high = trf_fx_plus(l, z.high, trf_long_top_terms(l, &cuts[0], &cuts[1]),
                         trf_high_format(l->precision).range);
    return z;
}

trf_value trf_lower_product(trf_lowering *l, const trf_contraction *axes) {
    if (trf_is_long(l, l->node))
        return trf_long_result(l, long_product(l, axes));
    if (!trf_choice_of(l, l->node)->two_words)
        return one_word_product(l, axes);
    trf_split x = trf_split_operand(l, 0), y = trf_split_operand(l, 1);
    return trf_fx_precise_product(l, x, y, axes);
}
