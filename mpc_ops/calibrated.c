#include "mpc_ops/calibrated.h"

#include <math.h>

#include "base/integers.h"
#include "graph/order.h"

enum {
    /* A proven bound this near to the range is kept, since testing for less would save nothing. */
    SPARE_BITS = 4,
    /* A finished value keeps so many extra fraction bits, which cost less than dropping them. */
    SPARE_FRACTION = 2,
    SHARP_BITS = 8, /* a format with no more bits than this is compared on all of them */
    WIDEST_PRODUCT = 50
};

/* A sample may happen to mask nothing, so what it says of a masking is not used. */
static bool has_format(const trf_tensor *x) {
    return x->calibrated.given && !(x->op->flags & TRF_MASKS);
}

static trf_format own_format(const trf_tensor *x) {
    return (trf_format){x->calibrated.frac, x->calibrated.range};
}

/* Data beyond its range is left to the guard, since a refusal would show the peers where it is. */
trf_format trf_calibrated_source_format(const trf_tensor *x, trf_format usual) {
    if (!x->calibrated.given)
        return usual;
    trf_format format = own_format(x);
    if (x->per_run)
        format.range = (int)fmin(trf_most(usual.range, format.range), TRF_ROOM - 4 - format.frac);
    return format;
}

/* Without a format of its own, a node that only moves or masks elements takes its operands'. */
static bool inherits(const trf_lowering *l, trf_format *format) {
    const trf_tensor *x = l->node;
    bool any = false;
    if (x->kind != TRF_REAL || !(x->op->flags & (TRF_LAYOUT | TRF_MASKS)) ||
        x->op->flags & TRF_FINE)
        return false;
    for (int i = 0; i < trf_inputs_that_matter(x, TRF_TO_LOWER); i++) {
        const trf_tensor *input = trf_stand_in(x->inputs[i], TRF_TO_LOWER);
        trf_value value = l->values[input->id];
        if (input->kind == TRF_BIT || (input->values && x->op->flags & TRF_MASKS))
            continue;
        if (!value.narrow)
            return false;
        format->frac = any ? trf_most(format->frac, value.narrow_frac) : value.narrow_frac;
        format->range = any ? trf_most(format->range, value.bound) : value.bound;
        any = true;
    }
    return any && format->frac + format->range <= WIDEST_PRODUCT;
}

void trf_calibrated_enter(trf_lowering *l) {
    const trf_tensor *x = l->node;
    trf_format format = own_format(x);
    l->narrow = has_format(x) ? x->op->flags & (TRF_NARROW | TRF_LAYOUT) : inherits(l, &format);
    if (l->narrow)
        l->format = format;
}

trf_value trf_calibrated_finish(trf_lowering *l, trf_value x) {
    bool keep = x.finished && x.frac <= x.narrow_frac + SPARE_FRACTION;
    return trf_fx_narrow(l, x, keep ? x.frac : x.narrow_frac);
}

/* Only a near tie can go wrong, which is rarer the more bits there are. */
int trf_calibrated_compared_frac(const trf_lowering *l) {
    return l->format.frac - trf_most(l->format.frac + l->format.range - SHARP_BITS, 0) / 4;
}

trf_value trf_calibrated_operand(trf_lowering *l, trf_value x) {
    if (!x.narrow || l->narrow)
        return x;
    x = trf_fx_limit(l, trf_calibrated_finish(l, x), TRF_ROOM - 2 * l->precision);
    x.narrow = false;
    return trf_fx_round(l, x, l->precision);
}

bool trf_calibrated_leave(trf_lowering *l, trf_value *value) {
    const trf_tensor *x = l->node;
    value->narrow = false;
    if (!has_format(x) && !l->narrow)
        return false;
    trf_format format = has_format(x) ? own_format(x) : l->format;
    if (has_format(x)) {
        bool near = value->bound <= format.range + SPARE_BITS;
        *value = trf_fx_limit_loosely(
            l, *value, near ? trf_most(value->bound - 1, format.range) : format.range);
    }
    value->narrow = true;
    value->narrow_frac = format.frac;
    return true;
}

/* The node's own limit comes later, and is cheaper. */
int trf_calibrated_product_range(const trf_lowering *l, trf_value x, trf_value y, int depth_bits) {
    int proven = x.bound + y.bound + depth_bits;
    return l->narrow && x.frac + y.frac + proven <= TRF_ROOM ? proven : l->format.range;
}

/* A weight's owner refuses one that is out of range. */
static bool is_within_bound(const trf_tensor *x) {
    return x->values || (x->owner && !x->per_run);
}

int trf_calibrated_product_slack(const trf_lowering *l, int proven, int range) {
    trf_tensor *const *factors = l->node->inputs;
    return proven <= range && !is_within_bound(factors[0]) && !is_within_bound(factors[1]);
}

/* The factor's rounding moves the result by less than a step. */
bool trf_calibrated_times(trf_lowering *l, trf_value *x, double factor) {
    int shift = trf_most(l->format.frac + x->bound, 1 - trf_bound_of(factor));
    if (shift + trf_bound_of(factor) > WIDEST_PRODUCT)
        return false;
    int64_t mantissa = (int64_t)trf_encode(factor, shift);
    for (; mantissa % 2 == 0; shift--)
        mantissa /= 2;
    int growth = trf_bound_of((double)mantissa);
    if (x->frac + x->bound + growth > WIDEST_PRODUCT)
        *x = trf_fx_narrow(l, *x, l->format.frac + trf_bound_of(factor) + 1);
    if (x->frac + x->bound + growth > TRF_ROOM)
        return false;
    *x = trf_fx_shift(trf_fx_times(l, *x, mantissa, x->bound + growth), -shift);
    return true;
}
