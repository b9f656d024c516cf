/* Two passes over a graph. The first goes forward and finds what each tensor could supply: more
 * fraction bits, or more range. The second goes back from the ops that want them. */
#include "mpc_ops/widths.h"

#include <math.h>
#include <string.h>

#include "mpc_ops/fixed/long.h"
#include "mpc_ops/lowering.h"

/* A product gets more than one word only if it has at most this many multiply-adds a row. */
#define CHEAP_WORK 0x1p16

/* A constant is a guard up to this size, and magnifies from that one on. */
#define GUARD_SIZE 0x1p-20
#define MAGNIFYING_SIZE 64.0

/* What an op does with the size and the digits of its operands. */
typedef enum role {
    OTHER,
    SOURCE,
    MOVE,
    ADD,
    SUM,
    SCALE,
    CHOICE,
    PICK, /* a choice that takes no long operand */
    PRODUCT,
    DIVISION,
    POWER,
    LOGARITHM,
    FLOOR,
    COMPARISON
} role;

/* Where a tensor's values come from. A result has the last origin of any of its operands. */
typedef enum origin {
    BITS,
    WEIGHTS,  /* constants, and weights that are not being trained */
    INPUTS,   /* they are in the user's units, which may be of any size */
    LAYER,    /* and so is a linear layer of them */
    COMPUTED, /* anything past an activation */
} origin;

typedef struct facts {
    role role;
    origin origin;
    double factor;    /* of a SCALE */
    bool fed;         /* an owner encodes it, and it has only been moved since */
    bool has_digits;  /* below the ordinary step */
    bool is_power;    /* a root or a reciprocal, moved or scaled */
    bool may_be_long; /* a product of two values that are no weights, or linear in one */
    bool paired;      /* the same, of two inputs */
    bool squares;     /* the same, of a value with itself; or a sum that is `paired` */
    bool summed;      /* squares that have been added up */
    bool wants_digits, wants_range;
} facts;

typedef struct planner {
    trf_width_choice *chosen;
    facts *facts;
    int precision;
} planner;

static const trf_tensor *operand(const trf_tensor *x, int i) {
    return trf_stand_in(x->inputs[i], TRF_TO_LOWER);
}

static int operand_count(const trf_tensor *x) {
    return trf_inputs_that_matter(x, TRF_TO_LOWER);
}

static facts *facts_of(const planner *p, const trf_tensor *x, int i) {
    return &p->facts[operand(x, i)->id];
}

static bool is_named(const trf_tensor *x, const char *name) {
    return !strcmp(x->op->name, name);
}

bool trf_is_uniform(const trf_tensor *x, double *value) {
    if (!x->values || !isfinite(x->values[0]))
        return false;
    for (int64_t i = 1; i < x->count; i++)
        if (x->values[i] != x->values[0])
            return false;
    *value = x->values[0];
    return true;
}

/* ---- Roles ---- */

static role role_of_mul(const trf_tensor *x, double *factor) {
    if (trf_is_uniform(operand(x, 0), factor) || trf_is_uniform(operand(x, 1), factor))
        return SCALE;
    return operand(x, 0)->kind == TRF_BIT || operand(x, 1)->kind == TRF_BIT ? CHOICE : PRODUCT;
}

/* An op that is not listed gets ordinary operands, and gives an ordinary result. */
static role role_of(const trf_tensor *x, double *factor) {
    static const struct {
        const char *name;
        role role;
    } roles[] = {{"add", ADD},
                 {"sub", ADD},
                 {"sum", SUM},
                 {"mean", SUM},
                 {"where", CHOICE},
                 {"relu", CHOICE},
                 {"abs", CHOICE},
                 {"maximum", CHOICE},
                 {"minimum", CHOICE},
                 {"max", PICK},
                 {"matmul", PRODUCT},
                 {"contract", PRODUCT},
                 {"div", DIVISION},
                 {"sqrt", POWER},
                 {"rsqrt", POWER},
                 {"reciprocal", POWER},
                 {"log", LOGARITHM},
                 {"floor", FLOOR},
                 {"less", COMPARISON},
                 {"less_equal", COMPARISON},
                 {"greater", COMPARISON},
                 {"greater_equal", COMPARISON},
                 {"equal", COMPARISON},
                 {"not_equal", COMPARISON},
                 {"positive", COMPARISON}};
    if (!operand_count(x))
        return SOURCE;
    if (x->op->flags & TRF_LAYOUT)
        return MOVE;
    if (x->op->flags & TRF_MASKS)
        return PICK;
    if (is_named(x, "mul"))
        return role_of_mul(x, factor);
    if (is_named(x, "scale")) {
        *factor = *(const double *)x->attributes;
        return SCALE;
    }
    if (is_named(x, "gather"))
        return operand(x, 1)->values ? PICK : OTHER;
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        if (is_named(x, roles[i].name))
            return roles[i].role;
    return OTHER;
}

/* Whether the op's result has the digits of its operands. */
static bool passes_on(role r) {
    return r >= MOVE && r <= PICK;
}

/* A gradient and a stored parameter have formats of their own, and ask nothing of operands. */
static bool has_own_format(const trf_tensor *x) {
    return x->fine || x->op->flags & TRF_EXACT;
}

static bool is_raw(const facts *f) {
    return f->origin == INPUTS || f->origin == LAYER;
}

static bool is_contraction(const trf_tensor *x) {
    return !x->op->each;
}

static double work_of(const trf_tensor *x) {
    return (double)x->count *
           (is_contraction(x) ? (double)trf_contraction_depth(x->attributes) : 1);
}

/* By the row, so that the size of a batch changes no format. */
static bool is_cheap(const trf_tensor *x) {
    return work_of(x) <= CHEAP_WORK * (x->shape.rank ? (double)x->shape.dims[0] : 1);
}

/* ---- Forward ---- */

static void describe_source(const planner *p, const trf_tensor *x, facts *f) {
    const trf_source *source = x->source;
    bool parameter = source && source->kind == TRF_SOURCE_PARAMETER;
    bool once = p->chosen[x->id].once = source ? source->once : !x->per_run;
    f->origin = once || parameter ? WEIGHTS : INPUTS;
    if ((parameter && !source->options.frozen) || (source && source->kind == TRF_SOURCE_RANDOM))
        f->origin = COMPUTED;
    f->fed = x->owner && !x->values;
    f->has_digits =
        f->fed || (source && (source->bits > p->precision || (parameter && !source->bits)));
    for (int64_t i = 0; x->values && !f->has_digits && i < x->count; i++) {
        double steps = ldexp(x->values[i], p->precision);
        f->has_digits = steps != floor(steps);
    }
}

static const trf_tensor *before_moves(const planner *p, const trf_tensor *x) {
    while (p->facts[x->id].role == MOVE && x->input_count == 1)
        x = operand(x, 0);
    return x;
}

/* Whether a * b is a further power of b, as x^2 * x is. */
static bool raises(const trf_tensor *a, const trf_tensor *b) {
    for (int i = 0; is_named(a, "mul") && i < operand_count(a); i++)
        if (operand(a, i) == b)
            return true;
    return false;
}

static void describe_product(const planner *p, const trf_tensor *x, facts *f) {
    const trf_tensor *a = operand(x, 0), *b = operand(x, 1);
    const facts *of_a = facts_of(p, x, 0), *of_b = facts_of(p, x, 1);
    trf_width_choice *chosen = &p->chosen[x->id];
    bool each = !is_contraction(x), square = before_moves(p, a) == before_moves(p, b);
    bool of_values = of_a->origin > WEIGHTS && of_b->origin > WEIGHTS;
    chosen->long_factors = each && !raises(a, b) && !raises(b, a) && (a != b || f->summed);
    if (!chosen->long_factors)
        f->may_be_long = f->squares = f->summed = false;
    f->may_be_long |= square || (of_values && (each || is_cheap(x)));
    f->paired = each && is_raw(of_a) && is_raw(of_b);
    f->squares |= square;
    f->summed |= square && !each && work_of(x) == (double)a->count;
    f->has_digits = true;
    chosen->approximate = each && (chosen->approximate || a->values || b->values);
    if (!each && f->origin == INPUTS)
        f->origin = LAYER;
}

static void inherit(const planner *p, const trf_tensor *x, facts *f) {
    trf_width_choice *chosen = &p->chosen[x->id];
    chosen->once = true;
    for (int i = 0; i < operand_count(x); i++) {
        const facts *from = facts_of(p, x, i);
        const trf_width_choice *its = &p->chosen[operand(x, i)->id];
        f->origin = from->origin > f->origin ? from->origin : f->origin;
        f->has_digits |= from->has_digits;
        f->may_be_long |= from->may_be_long;
        f->paired |= from->paired;
        f->squares |= from->squares;
        f->summed |= from->summed && operand(x, i)->count >= x->count;
        f->is_power |= from->is_power && (f->role == MOVE || f->role == SCALE);
        chosen->once &= its->once;
        chosen->approximate |= its->approximate;
    }
}

static double guard_of(const planner *p, const trf_tensor *x) {
    bool raises_to = is_named(x, "add") || is_named(x, "maximum") || is_named(x, "where");
    bool keeps = is_named(x, "minimum") || (p->facts[x->id].role == MOVE && x->input_count == 1);
    for (int i = 0; i < operand_count(x); i++) {
        double number, inherited = p->chosen[operand(x, i)->id].guard;
        if (raises_to && trf_is_uniform(operand(x, i), &number) && number > 0 &&
            number <= GUARD_SIZE)
            return number;
        if (keeps && inherited > 0)
            return inherited;
    }
    return 0;
}

static void describe_op(const planner *p, const trf_tensor *x, facts *f) {
    trf_width_choice *chosen = &p->chosen[x->id];
    inherit(p, x, f);
    chosen->guard = guard_of(p, x);
    int exponent;
    switch (f->role) {
    case MOVE:
        f->fed = x->input_count == 1 && !is_named(x, "concat") && !is_named(x, "pad") &&
                 facts_of(p, x, 0)->fed;
        break;
    case ADD: break;
    case SUM:
        f->summed = f->squares |= f->paired;
        f->has_digits |= is_named(x, "mean");
        chosen->approximate |= is_named(x, "mean");
        break;
    case SCALE:
        f->has_digits |= f->factor != floor(f->factor);
        f->may_be_long &= fabs(f->factor) <= TRF_LONG_MOST_FACTOR;
        chosen->approximate |= fabs(frexp(f->factor, &exponent)) > 0.5;
        break;
    case CHOICE:
    case PICK:
        f->may_be_long &= f->role == CHOICE;
        if (f->origin == LAYER && !is_named(x, "gather"))
            f->origin = COMPUTED;
        break;
    case PRODUCT: describe_product(p, x, f); break;
    case DIVISION:
    case POWER:
        *f = (facts){f->role, is_raw(facts_of(p, x, 0)) ? facts_of(p, x, 0)->origin : f->origin,
                     .has_digits = true, .is_power = f->role == POWER};
        chosen->approximate = true;
        break;
    default:
        *f = (facts){f->role, .origin = f->origin > WEIGHTS ? COMPUTED : f->origin};
        chosen->approximate = false;
    }
}

static void describe(const planner *p, const trf_tensor *x) {
    facts *f = &p->facts[x->id];
    f->role = role_of(x, &f->factor);
    (f->role == SOURCE ? describe_source : describe_op)(p, x, f);
    if (x->kind != TRF_REAL || has_own_format(x)) {
        *f = (facts){f->role, x->kind == TRF_BIT ? BITS : f->origin, .factor = f->factor};
        p->chosen[x->id].approximate = false;
        p->chosen[x->id].guard = 0;
    }
    f->wants_range = f->summed;
}

/* ---- Backward ---- */

/* A hidden layer's values are near 1, and more digits of them would cost all the way back. */
static void ask_if_cheap(facts *f) {
    f->wants_digits |= f->origin != COMPUTED || f->is_power;
}

static bool magnifies(const trf_tensor *x) {
    for (int64_t i = 0; x->values && i < x->count; i++)
        if (fabs(x->values[i]) >= MAGNIFYING_SIZE)
            return true;
    return false;
}

/* Whether factor i may be far smaller or far larger than 1, while the other is the opposite. */
static bool is_unbalanced(const planner *p, const trf_tensor *x, int i) {
    const facts *f = facts_of(p, x, i);
    bool weighs = f->origin == WEIGHTS && (f->has_digits || magnifies(operand(x, i)));
    return (weighs && is_raw(facts_of(p, x, !i))) || (f->is_power && !is_contraction(x));
}

static void ask_of_factors(const planner *p, const trf_tensor *x) {
    trf_width_choice *chosen = &p->chosen[x->id];
    bool wanted = p->facts[x->id].wants_digits || is_unbalanced(p, x, 0) || is_unbalanced(p, x, 1);
    chosen->two_words = wanted && is_cheap(x);
    for (int i = 0; i < 2; i++) {
        facts *f = facts_of(p, x, i);
        if (chosen->two_words)
            ask_if_cheap(f);
        f->wants_range |= chosen->width == TRF_LONG && chosen->long_factors;
    }
}

/* Operands are compared with all their digits if one has them anyway, or is a tiny constant. */
static void ask_of_compared(const planner *p, const trf_tensor *x) {
    trf_width_choice *chosen = &p->chosen[x->id];
    bool approximate = false, with_zero = x->input_count == 1;
    for (int i = 0; i < operand_count(x); i++) {
        const trf_width_choice *its = &p->chosen[operand(x, i)->id];
        double number;
        bool tiny = trf_is_uniform(operand(x, i), &number) && fabs(number) <= GUARD_SIZE;
        chosen->reads_digits |= its->width >= TRF_PRECISE || (tiny && number != 0);
        approximate |= its->approximate;
        with_zero |= tiny;
    }
    chosen->has_margin = approximate && !with_zero;
    chosen->reads_digits |= chosen->has_margin;
    for (int i = 0; i < operand_count(x); i++)
        facts_of(p, x, i)->wants_digits |= chosen->reads_digits;
}

static void pass_demands_on(const planner *p, const trf_tensor *x) {
    const facts *f = &p->facts[x->id];
    trf_width_choice *chosen = &p->chosen[x->id];
    bool magnifying = f->role == SCALE && fabs(f->factor) >= MAGNIFYING_SIZE;
    chosen->reads_digits = chosen->width >= TRF_PRECISE || (magnifying && x->kind == TRF_REAL);
    for (int i = 0; i < operand_count(x); i++) {
        facts *from = facts_of(p, x, i);
        from->wants_digits |= f->wants_digits && chosen->width != TRF_ORDINARY;
        from->wants_range |= chosen->width == TRF_LONG;
        if (magnifying)
            ask_if_cheap(from);
    }
}

static void ask_of_operands(const planner *p, const trf_tensor *x) {
    role r = p->facts[x->id].role;
    if (passes_on(r)) {
        pass_demands_on(p, x);
    } else if (r == PRODUCT) {
        ask_of_factors(p, x);
    } else if (r == COMPARISON) {
        ask_of_compared(p, x);
    } else if (r == FLOOR) {
        const trf_width_choice *its = &p->chosen[operand(x, 0)->id];
        facts_of(p, x, 0)->wants_digits |= its->approximate;
        p->chosen[x->id].reads_digits = its->approximate || its->width >= TRF_PRECISE;
    } else if (r == DIVISION || r == POWER || r == LOGARITHM) {
        facts *last = facts_of(p, x, x->input_count - 1), *first = facts_of(p, x, 0);
        last->wants_digits = last->wants_range = first->wants_range = true;
        ask_if_cheap(first);
    }
}

static bool takes_long(const planner *p, const trf_tensor *x) {
    const trf_width_choice *chosen = &p->chosen[x->id];
    role r = p->facts[x->id].role;
    if (chosen->width == TRF_LONG)
        return r != PRODUCT || chosen->long_factors;
    return r == DIVISION || r == POWER || r == LOGARITHM || r == COMPARISON;
}

static void tell_operands(const planner *p, const trf_tensor *x) {
    const facts *f = &p->facts[x->id];
    bool magnified = p->chosen[x->id].magnified;
    bool magnifying = !x->fine && (f->role == PRODUCT || f->role == DIVISION);
    for (int i = 0; i < operand_count(x); i++) {
        trf_width_choice *its = &p->chosen[operand(x, i)->id];
        bool passed = f->role == MOVE || (f->role == ADD && facts_of(p, x, i)->origin == INPUTS);
        its->magnified |= magnifying || (magnified && passed);
        its->must_be_short |= !takes_long(p, x);
    }
}

static void choose(const planner *p, const trf_tensor *x) {
    const facts *f = &p->facts[x->id];
    trf_width_choice *chosen = &p->chosen[x->id];
    if (f->wants_range && f->may_be_long)
        chosen->width = TRF_LONG;
    else if (f->wants_digits && f->has_digits && !x->values)
        chosen->width = f->fed ? TRF_SPLIT : TRF_PRECISE;
    if (!has_own_format(x))
        ask_of_operands(p, x);
}

trf_width_choice *trf_choose_widths(const trf_order *order, const trf_sink *sinks, size_t count,
                                     int precision, trf_arena *arena) {
    size_t tensors = order->count ? order->items[0]->graph->tensors.count : 1;
    planner p = {trf_arena_alloc(arena, tensors, sizeof *p.chosen),
                 trf_arena_alloc(arena, tensors, sizeof *p.facts), precision};
    if (!p.chosen || !p.facts)
        return NULL;
    for (size_t at = 0; at < order->count; at++)
        if (order->items[at]->calibrated.given)
            return p.chosen; /* calibration has chosen every format */
    for (size_t at = 0; at < order->count; at++)
        describe(&p, order->items[at]);
    for (size_t i = 0; i < count; i++) {
        int32_t id = trf_stand_in(sinks[i].value, TRF_TO_LOWER)->id;
        bool output = sinks[i].kind == TRF_SINK_REVEAL || sinks[i].kind == TRF_SINK_SHARES;
        p.chosen[id].is_output |= output;
        p.chosen[id].must_be_short |= sinks[i].kind == TRF_SINK_ASSIGN;
        p.facts[id].wants_range |= output && p.facts[id].squares;
    }
    /* The second time, comparisons see which of their operands have become precise. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t at = order->count; at-- > 0;)
            choose(&p, order->items[at]);
    for (size_t at = order->count; at-- > 0;)
        tell_operands(&p, order->items[at]);
    return p.chosen;
}

int trf_range_of(const trf_tensor *x, const trf_width_choice *chosen, int precision) {
    if (x->calibrated.given)
        return x->calibrated.range;
    if (chosen->width != TRF_LONG || chosen->must_be_short)
        return trf_format_of(x, precision).range;
    return chosen->is_output ? TRF_ROOM - precision : trf_high_format(precision).range;
}
