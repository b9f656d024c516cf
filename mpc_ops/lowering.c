#include "mpc_ops/lowering.h"

#include "base/integers.h"
#include "mpc_ops/calibrated.h"
#include "mpc_ops/constant.h"
#include "mpc_ops/positions.h"

/* Two operands' fraction bits and the range fill TRF_ROOM. */
static trf_format real_format(int precision) {
    return (trf_format){precision, TRF_ROOM - 2 * precision};
}

trf_format trf_gradient_format(int precision) {
    int range = real_format(precision).range, extra = range < 24 ? range / 3 : 8;
    return (trf_format){precision + extra, range - extra};
}

trf_format trf_format_of(const trf_tensor *x, int precision) {
    trf_format real = x->fine ? trf_gradient_format(precision) : real_format(precision);
    return (trf_format){x->kind == TRF_REAL ? real.frac : 0,
                        trf_most(real.range, trf_position_bits(x))};
}

trf_format trf_storage_format(const trf_source *source, int precision) {
    if (source->is_cache)
        return real_format(precision);
    int frac = source->bits ? source->bits : 2 * precision;
    return (trf_format){frac, TRF_ROOM - frac};
}

void trf_lowering_prepare(trf_lowering *l, const trf_order *order, const trf_sink *sinks,
                          size_t count) {
    trf_arena *arena = &l->c->arena;
    size_t tensors = order->count ? order->items[0]->graph->tensors.count : 1;
    struct trf_widths widths = {trf_choose_widths(order, sinks, count, l->precision, arena),
                                trf_arena_alloc(arena, tensors, sizeof(trf_value))};
    l->widths = trf_arena_copy(arena, &widths, 1, sizeof widths);
}

/* The format of a tensor's first word. */
static trf_format word_format(const trf_lowering *l, const trf_tensor *x) {
    return trf_choice_of(l, x)->width >= TRF_PRECISE ? trf_precise_format(l->precision)
                                                     : trf_format_of(x, l->precision);
}

void trf_lowering_enter(trf_lowering *l, const trf_tensor *node) {
    l->node = node;
    l->format = word_format(l, node);
    trf_calibrated_enter(l);
}

static trf_value finish_value(trf_lowering *l, const trf_tensor *x, trf_value value, int frac) {
    if (value.narrow)
        return trf_calibrated_finish(l, value);
    return trf_fx_round(l, value, x->op->flags & TRF_EXACT ? value.frac : frac);
}

void trf_lowering_leave(trf_lowering *l, trf_value value, bool finish) {
    bool narrow = trf_calibrated_leave(l, &value);
    if (l->node->kind == TRF_BIT) {
        value = trf_fx_assume(value, 0);
        value.nonnegative = true;
    } else if (!narrow && !(l->node->op->flags & TRF_EXACT)) {
        value = trf_fx_limit(l, value, l->format.range);
    }
    if (finish && trf_is_long(l, l->node)) {
        trf_long both = {*trf_second_word(l, l->node), value};
        value = trf_long_result(l, trf_long_finish(l, both));
    } else if (finish) {
        value = finish_value(l, l->node, value, l->format.frac);
    }
    l->values[l->node->id] = value;
}

static bool reads_digits(const trf_lowering *l) {
    return trf_choice_of(l, l->node)->reads_digits;
}

/* The fraction bits with which the current node reads a finished operand. */
static int frac_as_read(const trf_lowering *l, const trf_tensor *x) {
    bool digits = reads_digits(l) && trf_choice_of(l, x)->width != TRF_ORDINARY;
    return digits ? 2 * l->precision : trf_format_of(x, l->precision).frac;
}

trf_value trf_value_of(trf_lowering *l, const trf_tensor *x, int frac, bool lazy) {
    if (x->values) {
        trf_format format = {x->kind == TRF_REAL ? frac : 0, TRF_ROOM - frac};
        int range = TRF_ROOM - 2 * l->precision;
        format.range = trf_least(format.range, range);
        return trf_constant_word(l, x, format, false);
    }
    x = trf_stand_in(x, TRF_TO_LOWER);
    trf_value value =
        reads_digits(l) || trf_is_long(l, x) ? trf_digits_of(l, x) : trf_first_word(l, x);
    return lazy ? value : finish_value(l, x, value, frac_as_read(l, x));
}

trf_value trf_result_of(trf_lowering *l, int frac, bool lazy) {
    const trf_tensor *x = trf_stand_in(l->node, TRF_TO_LOWER);
    const trf_width_choice *chosen = trf_choice_of(l, x);
    l->format = trf_format_of(x, l->precision);
    if (x->values)
        return trf_value_of(l, x, frac, lazy);
    trf_value value = l->values[x->id];
    if (chosen->width == TRF_LONG && chosen->is_output) {
        l->format.range = TRF_ROOM - l->format.frac;
        value = trf_long_join(l, (trf_long){*trf_second_word(l, x), value}, l->format);
    } else if (chosen->width == TRF_LONG) {
        value = trf_digits_of(l, x);
    }
    return lazy ? value : finish_value(l, x, value, l->format.frac);
}

trf_value trf_spread(trf_lowering *l, int i, trf_value value) {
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
    int frac = reads_digits(l) ? 2 * l->precision : l->format.frac;
    for (int i = 0; i < l->node->input_count; i++) {
        int own = l->narrow ? frac : trf_format_of(l->node->inputs[i], l->precision).frac;
        frac = trf_most(own, frac);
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
    return trf_spread(l, i, value);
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
    return trf_spread(l, i, trf_constant_word(l, x, format, true));
}
