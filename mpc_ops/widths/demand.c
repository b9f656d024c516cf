/* The backward pass: which ops want more digits or more range, and of which operands. */
#include <math.h>

#include "mpc_ops/constant.h"
#include "mpc_ops/widths/analysis.h"

/* A constant factor magnifies from the one size on, and needs more digits below the other. */
#define MAGNIFYING_SIZE 64.0
#define TINY_SIZE 0x1p-8

/* Whether the op's result has the digits of its operands. */
static bool passes_on(trf_width_role role) {
    return role == TRF_ROLE_MOVE || role == TRF_ROLE_ADD || role == TRF_ROLE_SUM ||
           role == TRF_ROLE_SCALE || role == TRF_ROLE_CHOICE || role == TRF_ROLE_SHORT_CHOICE;
}

/* A hidden layer's values are near 1, and more digits of them would cost all the way back. */
static void ask_if_cheap(trf_facts *f) {
    f->wants_digits |= f->origin != TRF_FROM_HIDDEN || f->is_power;
}

static double largest_of(const trf_tensor *constant) {
    double largest = 0;
    for (int64_t i = 0; i < constant->count; i++)
        largest = fmax(largest, fabs(constant->values[i]));
    return largest;
}

/* Whether factor i may be far smaller or far larger than 1, while the other is the opposite. */
static bool is_unbalanced(const trf_analysis *a, const trf_tensor *x, int i) {
    const trf_facts *f = trf_input_facts(a, x, i);
    const trf_tensor *factor = trf_input_of(x, i);
    bool large = factor->values && largest_of(factor) >= MAGNIFYING_SIZE;
    bool weighs = f->origin == TRF_FROM_WEIGHTS && (f->has_digits || large);
    return (weighs && trf_in_users_units(trf_input_facts(a, x, !i))) ||
           (f->is_power && x->op->each);
}

/* A large product is still done in two words if it scales the inputs element by element, or if a
 * public factor shows that it must be. */
static bool is_affordable(const trf_analysis *a, const trf_tensor *x) {
    bool affordable = trf_is_cheap_product(x);
    for (int i = 0; !affordable && i < 2; i++) {
        const trf_tensor *factor = trf_input_of(x, i);
        affordable = x->op->each && trf_input_facts(a, x, i)->origin == TRF_FROM_WEIGHTS &&
                     trf_input_facts(a, x, !i)->origin == TRF_FROM_INPUTS;
        if (factor->values) {
            double largest = largest_of(factor);
            affordable |= largest >= MAGNIFYING_SIZE || largest < TINY_SIZE;
        }
    }
    return affordable;
}

static void ask_of_factors(const trf_analysis *a, const trf_tensor *x) {
    trf_width_choice *chosen = &a->chosen[x->id];
    bool wanted = a->facts[x->id].wants_digits || is_unbalanced(a, x, 0) || is_unbalanced(a, x, 1);
    chosen->two_words = wanted && is_affordable(a, x);
    for (int i = 0; i < 2; i++) {
        trf_facts *f = trf_input_facts(a, x, i);
        if (chosen->two_words)
            ask_if_cheap(f);
        f->wants_range |= chosen->width == TRF_LONG && chosen->long_factors;
    }
}

/* Operands are compared with all their digits if one has them anyway, or is a tiny constant. */
static void ask_of_compared(const trf_analysis *a, const trf_tensor *x) {
    trf_width_choice *chosen = &a->chosen[x->id];
    bool approximate = false, with_zero = x->input_count == 1;
    for (int i = 0; i < trf_input_count(x); i++) {
        const trf_width_choice *its = trf_input_choice(a, x, i);
        double number;
        bool tiny =
            trf_is_uniform(trf_input_of(x, i), &number) && fabs(number) <= TRF_LARGEST_EPSILON;
        chosen->reads_digits |= its->width >= TRF_PRECISE || (tiny && number != 0);
        approximate |= its->approximate;
        with_zero |= tiny;
    }
    chosen->has_margin = approximate && !with_zero;
    chosen->reads_digits |= chosen->has_margin;
    for (int i = 0; i < trf_input_count(x); i++)
        trf_input_facts(a, x, i)->wants_digits |= chosen->reads_digits;
}

static void pass_demands_on(const trf_analysis *a, const trf_tensor *x) {
    const trf_facts *f = &a->facts[x->id];
    trf_width_choice *chosen = &a->chosen[x->id];
    bool magnifying = f->role == TRF_ROLE_SCALE && fabs(f->factor) >= MAGNIFYING_SIZE;
    chosen->reads_digits = chosen->width >= TRF_PRECISE || (magnifying && x->kind == TRF_REAL);
    for (int i = 0; i < trf_input_count(x); i++) {
        trf_facts *from = trf_input_facts(a, x, i);
        from->wants_digits |= f->wants_digits && chosen->width != TRF_ORDINARY;
        from->wants_range |= chosen->width == TRF_LONG;
        if (magnifying)
            ask_if_cheap(from);
    }
}

static void ask_of_operands(const trf_analysis *a, const trf_tensor *x) {
    trf_width_role r = a->facts[x->id].role;
    if (passes_on(r)) {
        pass_demands_on(a, x);
    } else if (r == TRF_ROLE_PRODUCT) {
        ask_of_factors(a, x);
    } else if (r == TRF_ROLE_COMPARISON) {
        ask_of_compared(a, x);
    } else if (r == TRF_ROLE_FLOOR) {
        const trf_width_choice *its = trf_input_choice(a, x, 0);
        trf_input_facts(a, x, 0)->wants_digits |= its->approximate;
        a->chosen[x->id].reads_digits = its->approximate || its->width >= TRF_PRECISE;
    } else if (r == TRF_ROLE_DIVISION || r == TRF_ROLE_POWER || r == TRF_ROLE_LOGARITHM) {
        trf_facts *last = trf_input_facts(a, x, x->input_count - 1),
                  *first = trf_input_facts(a, x, 0);
        last->wants_digits = last->wants_range = first->wants_range = true;
        ask_if_cheap(first);
    }
}

void trf_meet_demand(const trf_analysis *a, const trf_tensor *x) {
    const trf_facts *f = &a->facts[x->id];
    trf_width_choice *chosen = &a->chosen[x->id];
    if (f->wants_range && f->may_be_long)
        chosen->width = TRF_LONG;
    else if (f->wants_digits && f->has_digits && !x->values)
        chosen->width = f->fed ? TRF_SPLIT : TRF_PRECISE;
    if (!trf_has_own_format(x))
        ask_of_operands(a, x);
}
