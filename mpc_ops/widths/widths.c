#include "mpc_ops/widths/widths.h"

#include "mpc_ops/fixed/long.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/widths/analysis.h"

static bool takes_long(const trf_analysis *a, const trf_tensor *x) {
    const trf_width_choice *chosen = &a->chosen[x->id];
    trf_width_role r = a->facts[x->id].role;
    if (chosen->width == TRF_LONG)
        return r != TRF_ROLE_PRODUCT || chosen->long_factors;
    return r == TRF_ROLE_DIVISION || r == TRF_ROLE_POWER || r == TRF_ROLE_LOGARITHM ||
           r == TRF_ROLE_COMPARISON;
}

/* An input's rounding is magnified by any factor, and a weight's by data in the user's units. */
static void note_magnification(const trf_analysis *a, const trf_tensor *x, int i) {
    const trf_width_choice *product = &a->chosen[x->id];
    const trf_facts *other = trf_input_facts(a, x, !i);
    const trf_tensor *other_factor = trf_input_of(x, !i);
    trf_width_choice *its = trf_input_choice(a, x, i);
    if (trf_input_facts(a, x, i)->origin == TRF_FROM_WEIGHTS) {
        its->magnified |= trf_in_users_units(other);
        its->magnifies |= product->two_words && x->op->each && other_factor->secret &&
                          a->chosen[trf_input_of(x, !i)->id].approximate;
    } else {
        its->magnified = true;
        its->magnifies |= !product->two_words && other->is_weight && other_factor->secret;
    }
}

static void tell_operands(const trf_analysis *a, const trf_tensor *x) {
    const trf_width_choice *chosen = &a->chosen[x->id];
    trf_width_role r = a->facts[x->id].role;
    for (int i = 0; i < trf_input_count(x); i++) {
        trf_width_choice *its = trf_input_choice(a, x, i);
        its->must_be_short |= !takes_long(a, x);
        if (r == TRF_ROLE_PRODUCT && !x->fine)
            note_magnification(a, x, i);
        its->magnified |=
            r == TRF_ROLE_DIVISION && trf_input_facts(a, x, i)->origin == TRF_FROM_INPUTS;
        if (r == TRF_ROLE_MOVE ||
            (r == TRF_ROLE_ADD && a->facts[x->id].origin == TRF_FROM_INPUTS && !its->once)) {
            its->magnified |= chosen->magnified;
            its->magnifies |= chosen->magnifies;
        }
    }
}

trf_width_choice *trf_choose_widths(const trf_order *order, const trf_sink *sinks, size_t count,
                                    int precision, trf_arena *arena) {
    size_t tensors = order->count ? order->items[0]->graph->tensors.count : 1;
    trf_analysis a = {trf_arena_alloc(arena, tensors, sizeof *a.chosen),
                      trf_arena_alloc(arena, tensors, sizeof *a.facts), precision};
    if (!a.chosen || !a.facts)
        return NULL;
    for (size_t at = 0; at < order->count; at++)
        if (order->items[at]->calibrated.given || order->items[at]->graph->ordinary_formats)
            return a.chosen; /* every format has been chosen */
    for (size_t at = 0; at < order->count; at++)
        trf_find_supply(&a, order->items[at]);
    for (size_t i = 0; i < count; i++) {
        int32_t id = trf_stand_in(sinks[i].value, TRF_TO_LOWER)->id;
        bool output = trf_sink_is_read(&sinks[i]) || sinks[i].kind == TRF_SINK_SHARES;
        a.chosen[id].is_output |= output;
        a.chosen[id].must_be_short |= sinks[i].kind == TRF_SINK_ASSIGN;
        a.facts[id].wants_range |= output && a.facts[id].squares;
    }
    /* The second time, comparisons see which of their operands have become precise. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t at = order->count; at-- > 0;)
            trf_meet_demand(&a, order->items[at]);
    for (size_t at = order->count; at-- > 0;)
        tell_operands(&a, order->items[at]);
    return a.chosen;
}

int trf_range_of(const trf_tensor *x, const trf_width_choice *chosen, int precision) {
    if (x->calibrated.given)
        return x->calibrated.range;
    if (x->kind == TRF_INTEGER && x->op->flags & TRF_EXACT)
        return TRF_ROOM;
    if (chosen->width != TRF_LONG || chosen->must_be_short)
        return trf_format_of(x, precision).range;
    return chosen->is_output ? TRF_ROOM - precision : trf_high_format(precision).range;
}
