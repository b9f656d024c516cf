/* What the passes that choose widths know of each tensor. */
#ifndef TRF_MPC_OPS_WIDTHS_ANALYSIS_H
#define TRF_MPC_OPS_WIDTHS_ANALYSIS_H

#include <string.h>

#include "mpc_ops/widths/widths.h"

/* A constant counts as an epsilon up to this size. */
#define TRF_LARGEST_EPSILON 0x1p-20

/* What an op does with the size and the digits of its operands. */
typedef enum trf_width_role {
    TRF_ROLE_OTHER, /* it gets ordinary operands, and gives an ordinary result */
    TRF_ROLE_SOURCE,
    TRF_ROLE_MOVE,
    TRF_ROLE_ADD,
    TRF_ROLE_SUM,
    TRF_ROLE_SCALE,
    TRF_ROLE_CHOICE,
    TRF_ROLE_SHORT_CHOICE, /* it takes no long operand */
    TRF_ROLE_PRODUCT,
    TRF_ROLE_DIVISION,
    TRF_ROLE_POWER,
    TRF_ROLE_LOGARITHM,
    TRF_ROLE_FLOOR,
    TRF_ROLE_COMPARISON
} trf_width_role;

/* Where a tensor's values come from. A result has the last origin of any of its operands. */
typedef enum trf_origin {
    TRF_FROM_BITS,
    TRF_FROM_WEIGHTS,     /* constants, and weights that are not being trained */
    TRF_FROM_INPUTS,      /* they are in the user's units, which may be of any size */
    TRF_FROM_LARGE_LAYER, /* and so is this, but only as far as its activation */
    TRF_FROM_HIDDEN,      /* a model's inner values, which are near 1 */
} trf_origin;

typedef struct trf_facts {
    trf_width_role role;
    trf_origin origin;
    double factor;    /* of a scaling */
    bool fed;         /* an owner or a client encodes it, and it has only been moved since */
    bool is_weight;   /* a real weight or parameter, which has only been moved */
    bool has_digits;  /* below the ordinary step */
    bool is_power;    /* a root or a reciprocal, moved or scaled */
    bool may_be_long; /* a product of two values that are no weights, or linear in one */
    bool paired;      /* the same, of two values in the user's units */
    bool squares;     /* the same, of a value with itself; or a sum that is `paired` */
    bool summed;      /* squares that have been added up */
    bool wants_digits, wants_range;
} trf_facts;

/* The arrays are by tensor. */
typedef struct trf_analysis {
    trf_width_choice *chosen;
    trf_facts *facts;
    int precision;
} trf_analysis;

/* roles.c. A scaling also gives its factor. */
trf_width_role trf_role_of(const trf_tensor *x, double *factor);

/* Whether a product is small enough to be done from split factors. */
bool trf_is_cheap_product(const trf_tensor *x);

/* supply.c: fills in x's facts, from those of its operands. */
void trf_find_supply(const trf_analysis *a, const trf_tensor *x);

/* demand.c: chooses x's width from what its users want, and says what it wants of its operands. */
void trf_meet_demand(const trf_analysis *a, const trf_tensor *x);

static inline const trf_tensor *trf_input_of(const trf_tensor *x, int i) {
    return trf_stand_in(x->inputs[i], TRF_TO_LOWER);
}

static inline int trf_input_count(const trf_tensor *x) {
    return trf_inputs_that_matter(x, TRF_TO_LOWER);
}

static inline trf_facts *trf_input_facts(const trf_analysis *a, const trf_tensor *x, int i) {
    return &a->facts[trf_input_of(x, i)->id];
}

static inline trf_width_choice *trf_input_choice(const trf_analysis *a, const trf_tensor *x,
                                                 int i) {
    return &a->chosen[trf_input_of(x, i)->id];
}

static inline bool trf_is_op(const trf_tensor *x, const char *name) {
    return !strcmp(x->op->name, name);
}

/* A gradient and a stored parameter have formats of their own, and ask nothing of operands. */
static inline bool trf_has_own_format(const trf_tensor *x) {
    return x->fine || x->op->flags & TRF_EXACT;
}

static inline bool trf_in_users_units(const trf_facts *f) {
    return f->origin == TRF_FROM_INPUTS || f->origin == TRF_FROM_LARGE_LAYER;
}

#endif
