/* The forward pass: which tensors have more digits to give, and which may need more range. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/constant.h"
#include "mpc_ops/fixed/long.h"
#include "mpc_ops/widths/analysis.h"

static void describe_source(const trf_analysis *a, const trf_tensor *x, trf_facts *f) {
    const trf_source *source = x->source;
    if (source && source->is_cache) {
        f->origin = TRF_FROM_HIDDEN;
        return;
    }
    bool parameter = source && source->kind == TRF_SOURCE_PARAMETER;
    bool once = a->chosen[x->id].once = source ? source->once : !x->per_run;
    f->origin = once || parameter ? TRF_FROM_WEIGHTS : TRF_FROM_INPUTS;
    if ((parameter && !source->options.frozen) || (source && source->kind == TRF_SOURCE_RANDOM))
        f->origin = TRF_FROM_HIDDEN;
    f->fed = (x->owner && !x->values) || (source && source->with_rest);
    f->is_weight = once || parameter;
    f->has_digits =
        f->fed || (source && (source->bits > a->precision || (parameter && !source->bits)));
    for (int64_t i = 0; x->values && !f->has_digits && i < x->count; i++) {
        double steps = ldexp(x->values[i], a->precision);
        f->has_digits = steps != floor(steps);
    }
}

static const trf_tensor *before_moves(const trf_analysis *a, const trf_tensor *x) {
    while (a->facts[x->id].role == TRF_ROLE_MOVE && x->input_count == 1)
        x = trf_input_of(x, 0);
    return x;
}

/* Whether u * v is a further power of v, as x^2 * x is. */
static bool raises(const trf_tensor *u, const trf_tensor *v) {
    for (int i = 0; trf_is_op(u, "mul") && i < trf_input_count(u); i++)
        if (trf_input_of(u, i) == v)
            return true;
    return false;
}

static void describe_product(const trf_analysis *a, const trf_tensor *x, trf_facts *f) {
    const trf_tensor *u = trf_input_of(x, 0), *v = trf_input_of(x, 1);
    const trf_facts *of_u = trf_input_facts(a, x, 0), *of_v = trf_input_facts(a, x, 1);
    trf_width_choice *chosen = &a->chosen[x->id];
    bool each = x->op->each, square = before_moves(a, u) == before_moves(a, v);
    bool of_values = of_u->origin > TRF_FROM_WEIGHTS && of_v->origin > TRF_FROM_WEIGHTS;
    chosen->long_factors = each && !raises(u, v) && !raises(v, u) && (u != v || f->summed);
    if (!chosen->long_factors)
        f->may_be_long = f->squares = f->summed = false;
    f->may_be_long |= square || (of_values && (each || trf_is_cheap_product(x)));
    f->paired = each && trf_in_users_units(of_u) && trf_in_users_units(of_v);
    f->squares |= square;
    f->summed |= square && !each && x->count * trf_contraction_depth(x->attributes) == u->count;
    f->has_digits = true;
    chosen->approximate = each && (chosen->approximate || u->values || v->values);
    if (!each && f->origin == TRF_FROM_INPUTS && !trf_is_cheap_product(x))
        f->origin = TRF_FROM_LARGE_LAYER;
}

static void inherit(const trf_analysis *a, const trf_tensor *x, trf_facts *f) {
    trf_width_choice *chosen = &a->chosen[x->id];
    chosen->once = true;
    for (int i = 0; i < trf_input_count(x); i++) {
        const trf_facts *from = trf_input_facts(a, x, i);
        const trf_width_choice *its = trf_input_choice(a, x, i);
        f->origin = trf_most(from->origin, f->origin);
        f->has_digits |= from->has_digits;
        f->may_be_long |= from->may_be_long;
        f->paired |= from->paired;
        f->squares |= from->squares;
        f->summed |= from->summed && trf_input_of(x, i)->count >= x->count;
        f->is_power |= from->is_power && (f->role == TRF_ROLE_MOVE || f->role == TRF_ROLE_SCALE);
        chosen->once &= its->once;
        chosen->approximate |= its->approximate;
    }
}

/* The other choice of a `where` may be smaller still, so only what no word can hold counts there.
 */
static double epsilon_of(const trf_analysis *a, const trf_tensor *x) {
    double largest = trf_is_op(x, "where") ? ldexp(1, -2 * a->precision) : TRF_LARGEST_EPSILON;
    bool raises_to = trf_is_op(x, "add") || trf_is_op(x, "maximum") || trf_is_op(x, "where");
    bool keeps =
        trf_is_op(x, "minimum") || (a->facts[x->id].role == TRF_ROLE_MOVE && x->input_count == 1);
    for (int i = 0; i < trf_input_count(x); i++) {
        double number, inherited = trf_input_choice(a, x, i)->epsilon;
        if (raises_to && trf_is_uniform(trf_input_of(x, i), &number) && number > 0 &&
            number <= largest)
            return number;
        if (keeps && inherited > 0)
            return inherited;
    }
    return 0;
}

static void describe_op(const trf_analysis *a, const trf_tensor *x, trf_facts *f) {
    trf_width_choice *chosen = &a->chosen[x->id];
    inherit(a, x, f);
    chosen->epsilon = epsilon_of(a, x);
    int exponent;
    switch (f->role) {
    case TRF_ROLE_MOVE:
        f->fed = x->input_count == 1 && !trf_is_op(x, "concat") && !trf_is_op(x, "pad") &&
                 trf_input_facts(a, x, 0)->fed;
        f->is_weight = trf_input_facts(a, x, 0)->is_weight;
        break;
    case TRF_ROLE_ADD: break;
    case TRF_ROLE_SUM:
        f->summed = f->squares |= f->paired;
        f->has_digits |= trf_is_op(x, "mean");
        chosen->approximate |= trf_is_op(x, "mean");
        break;
    case TRF_ROLE_SCALE:
        f->has_digits |= f->factor != floor(f->factor);
        f->may_be_long &= fabs(f->factor) <= TRF_LONG_MOST_FACTOR;
        chosen->approximate |= fabs(frexp(f->factor, &exponent)) > 0.5;
        break;
    case TRF_ROLE_CHOICE:
    case TRF_ROLE_SHORT_CHOICE:
        f->may_be_long &= f->role == TRF_ROLE_CHOICE;
        if (f->origin == TRF_FROM_LARGE_LAYER && !trf_is_op(x, "gather"))
            f->origin = TRF_FROM_HIDDEN;
        break;
    case TRF_ROLE_PRODUCT: describe_product(a, x, f); break;
    case TRF_ROLE_DIVISION:
    case TRF_ROLE_POWER:
        *f = (trf_facts){f->role,
                         trf_in_users_units(trf_input_facts(a, x, 0))
                             ? trf_input_facts(a, x, 0)->origin
                             : f->origin,
                         .has_digits = true, .is_power = f->role == TRF_ROLE_POWER};
        chosen->approximate = true;
        break;
    default:
        *f = (trf_facts){f->role,
                         .origin = f->origin > TRF_FROM_WEIGHTS ? TRF_FROM_HIDDEN : f->origin};
        chosen->approximate = false;
    }
}

void trf_find_supply(const trf_analysis *a, const trf_tensor *x) {
    trf_facts *f = &a->facts[x->id];
    f->role = trf_role_of(x, &f->factor);
    (f->role == TRF_ROLE_SOURCE ? describe_source : describe_op)(a, x, f);
    if (x->kind != TRF_REAL || trf_has_own_format(x)) {
        *f = (trf_facts){f->role, x->kind == TRF_BIT ? TRF_FROM_BITS : f->origin,
                         .factor = f->factor};
        a->chosen[x->id].approximate = false;
        a->chosen[x->id].epsilon = 0;
    }
    f->wants_range = f->summed;
}
