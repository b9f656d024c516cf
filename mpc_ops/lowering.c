#include "mpc_ops/lowering.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "graph/order.h"
#include "mpc_ops/calibrated.h"

enum { CONSTANT_BITS = 26 };

/* Two operands' fraction bits and the range fill TRF_ROOM. */
trf_format trf_format_of(const trf_tensor *x, int precision) {
    int range = TRF_ROOM - 2 * precision, extra = x->fine ? (range < 24 ? range / 3 : 8) : 0;
    return (trf_format){x->kind == TRF_REAL ? precision + extra : 0, range - extra};
}

trf_format trf_storage_format(const trf_source *source, int precision) {
    int frac = source->bits ? source->bits : 2 * precision;
    return (trf_format){frac, TRF_ROOM - frac};
}

void trf_lowering_prepare(trf_lowering *l, const trf_order *order, const trf_sink *sinks,
                          size_t count) {
    (void)l, (void)order, (void)sinks, (void)count;
}

void trf_lowering_enter(trf_lowering *l, const trf_tensor *node) {
    l->node = node;
    l->format = trf_format_of(node, l->precision);
    trf_calibrated_enter(l);
}

static trf_value finish_value(trf_lowering *l, const trf_tensor *x, trf_value value) {
    if (value.narrow)
        return trf_calibrated_finish(l, value);
    bool exact = x->op->flags & TRF_EXACT;
    return trf_fx_round(l, value, exact ? value.frac : trf_format_of(x, l->precision).frac);
}

void trf_lowering_leave(trf_lowering *l, trf_value value, bool finish) {
    bool narrow = trf_calibrated_leave(l, &value);
    if (l->node->kind == TRF_BIT) {
        value = trf_fx_assume(value, 0);
        value.nonnegative = true;
    } else if (!narrow && !(l->node->op->flags & TRF_EXACT)) {
        value = trf_fx_limit(l, value, l->format.range);
    }
    l->values[l->node->id] = finish ? finish_value(l, l->node, value) : value;
}

static bool is_uniform(const trf_tensor *x) {
    for (int64_t i = 1; i < x->count; i++)
        if (x->values[i] != x->values[0])
            return false;
    return true;
}

/* A constant of at most 2^range in size; with `clamp`, larger elements count as that. */
static trf_value encode_constant(trf_lowering *l, const trf_tensor *x, trf_format format,
                                 bool clamp) {
    int64_t count = is_uniform(x) ? 1 : x->count;
    double most = ldexp(1, format.range), largest = 0;
    trf_value value = {.frac = format.frac, .nonnegative = true};
    uint64_t *words = calloc((size_t)count, sizeof *words);
    if (!words)
        (void)trf_fail_memory(l->c->error);
    for (int64_t i = 0; words && i < count; i++) {
        double v = x->values[i];
        if (isnan(v) || (!clamp && fabs(v) > most)) {
            trf_record(l->c->error, TRF_ERROR_RANGE,
                       "%s%s%s: element %" PRId64 " of a constant is %g; the limit is 2^%d in size",
                       trf_tensor_layer(l->node), l->node->layer ? ": " : "", l->node->op->name, i,
                       v, format.range);
            break;
        }
        v = fmax(-most, fmin(v, most));
        words[i] = trf_encode(v, format.frac);
        largest = fmax(largest, fabs(v));
        value.nonnegative &= v >= 0;
    }
    value.bound = (int)fmax(trf_bound_of(largest), -format.frac);
    trf_vec vec = !words       ? TRF_ZERO
                  : count == 1 ? trf_vec_word(l->c, words[0])
                               : trf_vec_table(l->c, words, count);
    value.share = trf_share_public(vec, x->count);
    free(words);
    return value;
}

trf_value trf_value_of(trf_lowering *l, const trf_tensor *x, int frac, bool lazy) {
    if (x->values) {
        trf_format format = {x->kind == TRF_REAL ? frac : 0, TRF_ROOM - frac};
        int range = TRF_ROOM - 2 * l->precision;
        format.range = format.range < range ? format.range : range;
        return encode_constant(l, x, format, false);
    }
    x = trf_stand_in(x, TRF_TO_LOWER);
    return lazy ? l->values[x->id] : finish_value(l, x, l->values[x->id]);
}

static trf_value spread(trf_lowering *l, int i, trf_value value) {
    const trf_tensor *node = l->node;
    if (!node->op->each)
        return value;
    trf_view view = trf_view_broadcast(node->inputs[i]->shape, node->shape);
    return trf_fx_gather(l, value, &view);
}

static bool is_spread(const trf_lowering *l, int i) {
    return l->node->op->each && l->node->inputs[i]->count < l->node->count;
}

/* Constants get the fraction bits of the finest real that they meet. */
static int constant_frac(const trf_lowering *l) {
    int frac = l->format.frac;
    for (int i = 0; i < l->node->input_count; i++) {
        int own = l->narrow ? frac : trf_format_of(l->node->inputs[i], l->precision).frac;
        frac = own > frac ? own : frac;
    }
    return frac;
}

/* A value is finished before it is repeated, not after. */
static trf_value operand(trf_lowering *l, int i, bool lazy, bool number) {
    lazy = lazy && !is_spread(l, i);
    trf_value value = trf_value_of(l, l->node->inputs[i], constant_frac(l), lazy);
    value = trf_calibrated_operand(l, value);
    if (number && value.boolean) {
        value = trf_fx_number(l, value);
        value = lazy ? value : trf_fx_round(l, value, 0);
    }
    return spread(l, i, value);
}

trf_value trf_operand(trf_lowering *l, int i) {
    return operand(l, i, false, true);
}

trf_value trf_lazy_operand(trf_lowering *l, int i) {
    return operand(l, i, true, true);
}

trf_value trf_raw_operand(trf_lowering *l, int i) {
    return operand(l, i, l->node->count <= l->node->inputs[i]->count, false);
}

trf_value trf_clamped_operand(trf_lowering *l, int i) {
    const trf_tensor *x = l->node->inputs[i];
    if (!x->values)
        return trf_lazy_operand(l, i);
    trf_format format = {x->kind == TRF_REAL ? constant_frac(l) : 0, l->format.range};
    return spread(l, i, encode_constant(l, x, format, true));
}

bool trf_uniform_operand(const trf_lowering *l, int i, double *value) {
    const trf_tensor *x = l->node->inputs[i];
    if (!x->values || !is_uniform(x) || !isfinite(x->values[0]))
        return false;
    *value = x->values[0];
    return true;
}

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

trf_value trf_lower_product(trf_lowering *l, const trf_contraction *axes) {
    int constant = l->node->inputs[0]->values ? 0 : 1;
    const trf_tensor *factor = l->node->inputs[constant];
    trf_value x[2];
    x[!constant] = trf_operand(l, !constant);
    int depth_bits = axes ? trf_ceil_log2(trf_contraction_depth(axes)) : 0;
    if (factor->values) {
        trf_format format = factor_format(l, factor, x[!constant], depth_bits);
        x[constant] = spread(l, constant, encode_constant(l, factor, format, false));
    } else {
        x[constant] = trf_operand(l, constant);
    }
    int range = trf_calibrated_product_range(l, x[0], x[1], depth_bits);
    trf_value product = trf_fx_multiply(l, x[0], x[1], axes, range);
    product.bound += trf_calibrated_product_slack(l, x[0].bound + x[1].bound + depth_bits, range);
    product.nonnegative |= !axes && l->node->inputs[0] == l->node->inputs[1];
    return product;
}
