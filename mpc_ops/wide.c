#include "mpc_ops/wide.h"

#include "mpc_ops/constant.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/positions.h"

const trf_width_choice *trf_choice_of(const trf_lowering *l, const trf_tensor *x) {
    return &l->widths->chosen[trf_stand_in(x, TRF_TO_LOWER)->id];
}

bool trf_is_long(const trf_lowering *l, const trf_tensor *x) {
    return trf_choice_of(l, x)->width == TRF_LONG;
}

trf_value *trf_second_word(const trf_lowering *l, const trf_tensor *x) {
    return &l->widths->second_words[trf_stand_in(x, TRF_TO_LOWER)->id];
}

bool trf_is_wide(const trf_lowering *l) {
    bool wide = trf_choice_of(l, l->node)->width != TRF_ORDINARY;
    for (int i = 0; i < l->node->input_count; i++)
        wide |= trf_choice_of(l, l->node->inputs[i])->width != TRF_ORDINARY;
    return wide;
}

trf_value trf_digits_of(trf_lowering *l, const trf_tensor *x) {
    const trf_width_choice *chosen = trf_choice_of(l, x);
    trf_format format = trf_precise_format(l->precision);
    trf_value first = trf_first_word(l, x), second = *trf_second_word(l, x);
    if (chosen->width == TRF_LONG)
        return trf_long_join(l, (trf_long){second, first}, format);
    if (chosen->width != TRF_SPLIT)
        return first;
    second = trf_fx_round_once(l, second, format.frac, chosen->once);
    return trf_fx_assume(trf_fx_add(l, first, second), first.bound);
}

/* ---- Operands ---- */

/* x in one word with at most the precise format. */
static trf_value precise_of(trf_lowering *l, const trf_tensor *x) {
    trf_format format = trf_precise_format(l->precision);
    bool ordinary = trf_choice_of(l, x)->width == TRF_ORDINARY;
    trf_value value = ordinary ? trf_value_of(l, x, 0, false) : trf_digits_of(l, x);
    value = trf_fx_limit(l, trf_fx_number(l, value), format.range);
    return value.frac > format.frac ? trf_fx_round(l, value, format.frac) : value;
}

static trf_split split_of(trf_lowering *l, const trf_tensor *x) {
    const trf_width_choice *chosen = trf_choice_of(l, x);
    if (x->values)
        return trf_constant_split(l, x);
    if (chosen->width == TRF_SPLIT)
        return (trf_split){trf_first_word(l, x), *trf_second_word(l, x), chosen->once};
    return trf_fx_split(l, precise_of(l, x), chosen->once);
}

trf_split trf_split_operand(trf_lowering *l, int i) {
    trf_split x = split_of(l, l->node->inputs[i]);
    x.main = trf_spread(l, i, x.main);
    x.rest = trf_spread(l, i, x.rest);
    return x;
}

static trf_long long_of(trf_lowering *l, const trf_tensor *x, bool clamp) {
    if (x->values)
        return trf_constant_long(l, x, clamp);
    if (trf_is_long(l, x))
        return (trf_long){*trf_second_word(l, x), trf_first_word(l, x)};
    return trf_long_of(l, precise_of(l, x));
}

trf_long trf_long_operand(trf_lowering *l, int i, bool clamp) {
    trf_long x = long_of(l, l->node->inputs[i], clamp);
    if (l->node->inputs[i]->count < l->node->count)
        x = trf_long_finish(l, x);
    x.high = trf_spread(l, i, x.high);
    x.low = trf_spread(l, i, x.low);
    return x;
}

trf_cut trf_cut_operand(trf_lowering *l, int i, const trf_view *view) {
    trf_long x = long_of(l, l->node->inputs[i], false);
    trf_cut cut = trf_fx_is_nothing(x.high) ? trf_uncut(l, trf_fx_round(l, x.low, x.low.frac))
                                            : trf_long_cut(l, x);
    trf_value *words[] = {&cut.large, &cut.top, &cut.small, &cut.coarse, &cut.word};
    for (size_t k = 0; view && k < sizeof words / sizeof *words; k++)
        *words[k] = trf_fx_gather(l, *words[k], view);
    return cut;
}

/* ---- Results ---- */

trf_value trf_long_result(trf_lowering *l, trf_long x) {
    *trf_second_word(l, l->node) = x.high;
    return x.low;
}

void trf_move_second_word(trf_lowering *l, const trf_view *view) {
    trf_value word = *trf_second_word(l, l->node->inputs[0]);
    if (trf_choice_of(l, l->node)->width == TRF_SPLIT)
        *trf_second_word(l, l->node) = view ? trf_fx_gather(l, word, view) : word;
}

/* Looking at a value asks nothing of the guard. */
static trf_value sampled(trf_lowering *l, trf_value word, const trf_view *view) {
    word.doubt = NULL;
    return trf_fx_gather(l, word, view);
}

int trf_sample_words(trf_lowering *l, const trf_view *view, trf_value words[2]) {
    const trf_tensor *x = l->node;
    trf_width width = trf_choice_of(l, x)->width;
    trf_value first = trf_fx_number(l, sampled(l, trf_first_word(l, x), view));
    int frac = first.narrow ? first.narrow_frac : l->format.frac;
    frac = width >= TRF_PRECISE ? trf_precise_format(l->precision).frac : frac;
    words[0] = trf_fx_round(l, first, x->op->flags & TRF_EXACT ? first.frac : frac);
    if (width != TRF_SPLIT && width != TRF_LONG)
        return 1;
    trf_value second = sampled(l, *trf_second_word(l, x), view);
    words[1] = trf_fx_round(l, second, second.frac);
    return 2;
}
